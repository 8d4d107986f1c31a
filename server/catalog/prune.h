/* Frees space: removes old runs, and then whatever no kept run needs. */
#pragma once

#include "common/base/json.h"
#include "common/store/store.h"
#include "server/catalog/catalog.h"

/* The caller has the store's lock to itself. `spared` stay whatever the catalog says. Returns
 * what was done, as `flexpsctl prune --json` prints it. */
json_t *fps_prune(const fps_store *store, fps_catalog *catalog,
                  const struct fps_prune_request *pruning, const struct fps_blob_query *spared,
                  GError **error);
