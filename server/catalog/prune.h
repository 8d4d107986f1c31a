/* Pruning: removes old runs, and garbage-collects the blobs that no kept run needs. */
#pragma once

#include "common/base/json.h"
#include "server/server.h"

/* Records the event `pruned` for a result of fps_prune. `by` is a user, or "retention". */
void fps_prune_announce(fps_server *server, const json_t *result, const char *by);

/* The caller holds the store's lock exclusively, or else asks for a dry run, whose result is then
 * only an estimate. The `spared` blobs are always kept. Returns what was done, as
 * `flexpsctl prune --json` prints it. */
json_t *fps_prune(fps_server *server, fps_catalog *catalog, const struct fps_prune_request *request,
                  const struct fps_blob_query *spared, GError **error);
