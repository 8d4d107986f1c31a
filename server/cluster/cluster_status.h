/* Cluster status as JSON, for `flexpsctl status` and `workers`. `jobs` holds fps_live_job. */
#pragma once

#include "server/jobs/job.h"

json_t *fps_cluster_status(const struct fps_job_owner *owner, const GPtrArray *jobs);
json_t *fps_cluster_status_workers(const struct fps_membership *membership, const GPtrArray *jobs);
