/* Profiles or loads a federated site's dataset. It opens only the path that the site's own operator
 * gave. */
#pragma once

#include "apps/app.h"
#include "proto/wire/messages.h"
#include "worker/federation/datasets.h"

struct fps_site_input {
    const fps_job *job;
    const struct fps_datasets *datasets;
    unsigned threads;
    const char *spill_dir;
    /* Once the sites' profiles have been merged; before that, NULL: */
    const struct fps_plan *plan;
    GBytes *schema;
};

/* The digest of the plan's artifact that holds the shared schema. */
const struct fps_digest *fps_site_schema_digest(const fps_job *job, const struct fps_plan *plan,
                                                GError **error);

/* Sets `report`, and with a plan also `input`. A failure's message quotes no data, so it may leave
 * the site. FPS_CANCELLED if the site does not have the job's dataset. */
bool fps_site_input_read(const struct fps_site_input *source, struct fps_site_report *report,
                         GBytes **input, GError **error);
