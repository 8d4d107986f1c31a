/* The answers to `flexpsctl status` and `flexpsctl workers`. `jobs` holds fps_live_job. */
#pragma once

#include "server/job.h"

json_t *fps_overview_status(const struct fps_job_owner *owner, const GPtrArray *jobs);
json_t *fps_overview_workers(const struct fps_roster *roster, const GPtrArray *jobs);
