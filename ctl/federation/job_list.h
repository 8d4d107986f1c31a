/* The jobs of a federation, from the lists of its replicas. Any one of them may hide a job, but
 * none can make one up. */
#pragma once

#include "proto/federation/signed_job.h"

/* Their charters, oldest first. */
GPtrArray *fps_federation_list_jobs(const fps_local_member *local_member, GError **error);

/* `reference` is an id, a unique prefix of one, or a name, which means the newest of that name. */
GBytes *fps_federation_find_job(const fps_local_member *local_member, const char *reference,
                                GError **error);
