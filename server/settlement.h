/* Settling a federated job: its sites' surveys become a schema, tables and a whole plan. */
#pragma once

#include "server/order.h"
#include "server/server.h"

/* See fps_surveys_new. */
GArray *fps_surveys_of(const fps_run *run);

/* The order with its whole plan, which is in the store. It may take long. */
fps_order *fps_settle(const fps_server *server, const fps_order *order, GArray *surveys,
                      GError **error);
