/* A worker as a federated site. It opens only the path that its own operator gave. */
#pragma once

#include "apps/app.h"
#include "proto/messages.h"
#include "worker/datasets.h"

struct fps_site_reading {
    const fps_job *job;
    const struct fps_datasets *datasets;
    unsigned threads;
    const char *spill_dir;
    /* Once the survey has been settled; before that, NULL: */
    const struct fps_plan *plan;
    GBytes *agreement;
};

/* The digest of the plan's attachment that is to be the agreement. */
const struct fps_digest *fps_site_agreement(const fps_job *job, const struct fps_plan *plan,
                                            GError **error);

/* Sets `news`, and with a plan `input`. The message of a failure is fit to leave the site.
 * FPS_CANCELLED if it does not hold the job's dataset. */
bool fps_site_read(const struct fps_site_reading *reading, struct fps_site_news *news,
                   GBytes **input, GError **error);
