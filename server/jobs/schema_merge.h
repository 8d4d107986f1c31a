/* Schema merging for a federated job: its sites' profiles become a schema, tables and a full
 * plan. */
#pragma once

#include "server/jobs/submitted_job.h"
#include "server/server.h"

/* The profiles of the run's sites. See fps_site_profiles_new. */
GArray *fps_site_profiles_of(const fps_run *run);

/* A copy of `submitted` with its full plan, which is put in the store. May take long. */
fps_submitted_job *fps_schema_merge(const fps_server *server, const fps_submitted_job *submitted,
                                    GArray *profiles, GError **error);
