/* The answers to `flexpsctl status` and `flexpsctl workers`. `jobs` holds fps_live_job. */
#pragma once

#include "server/roster.h"
#include "server/server.h"

json_t *fps_overview_status(const fps_server *server, const struct fps_roster *roster,
                            const GPtrArray *jobs);
json_t *fps_overview_workers(const struct fps_roster *roster, const GPtrArray *jobs);
