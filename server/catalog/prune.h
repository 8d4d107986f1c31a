/* Pruning: removes old runs, and garbage-collects the blobs that no kept run needs. */
#pragma once

#include "common/base/json.h"
#include "common/store/store.h"
#include "server/catalog/catalog.h"

/* The caller holds the store's lock exclusively. The `spared` blobs are always kept. Returns what
 * was done, as `flexpsctl prune --json` prints it. */
json_t *fps_prune(const fps_store *store, fps_catalog *catalog,
                  const struct fps_prune_request *request, const struct fps_blob_query *spared,
                  GError **error);
