/* A site's part in one job of a federation, on a thread of its own. It answers whatever the latest
 * committed block asks, and keeps the job's tree. */
#pragma once

#include "proto/federation/tree.h"
#include "worker/options.h"

typedef struct fps_site_job fps_site_job;

/* Takes `tree`. NULL if the site has nothing to do in that job. */
fps_site_job *fps_site_job_start(const struct fps_worker_config *config, fps_tree *tree);

bool fps_site_job_has_ended(const fps_site_job *site_job);
void fps_site_job_stop(fps_site_job *site_job);
