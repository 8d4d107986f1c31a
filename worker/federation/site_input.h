/* A worker as a federated site. It opens only the path that its own operator gave. */
#pragma once

#include "apps/app.h"
#include "proto/wire/messages.h"
#include "worker/federation/datasets.h"

struct fps_site_input {
    const fps_job *job;
    const struct fps_datasets *datasets;
    unsigned threads;
    const char *spill_dir;
    /* Once the survey has been settled; before that, NULL: */
    const struct fps_plan *plan;
    GBytes *schema;
};

/* The digest of the plan's attachment that is to be the agreement. */
const struct fps_digest *fps_site_schema_digest(const fps_job *job, const struct fps_plan *plan,
                                                GError **error);

/* Sets `news`, and with a plan `input`. The message of a failure is fit to leave the site.
 * FPS_CANCELLED if it does not hold the job's dataset. */
bool fps_site_input_read(const struct fps_site_input *reading, struct fps_site_report *news,
                         GBytes **input, GError **error);
