/* Settling a federated job: its sites' surveys become a schema, tables and a whole plan. */
#pragma once

#include "server/jobs/submitted_job.h"
#include "server/server.h"

/* See fps_site_profiles_new. */
GArray *fps_site_profiles_of(const fps_run *run);

/* The order with its whole plan, which is in the store. It may take long. */
fps_submitted_job *fps_schema_merge(const fps_server *server, const fps_submitted_job *submitted,
                                    GArray *profiles, GError **error);
