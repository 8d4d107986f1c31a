/* Lists the jobs of a federation by merging the lists of its replicas. A Byzantine replica may hide
 * a job, but cannot forge one. */
#pragma once

#include "proto/federation/signed_job.h"

/* The signed jobs, as fps_signed_job, oldest first. */
GPtrArray *fps_federation_list_jobs(const fps_local_member *local_member, GError **error);

/* `reference` is an id, a unique prefix of one, or a name, which means the newest of that name. */
GBytes *fps_federation_find_job(const fps_local_member *local_member, const char *reference,
                                GError **error);
