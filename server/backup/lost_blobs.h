/* Tells the blobs that the store has lost from those that were pruned. */
#pragma once

#include "common/store/store.h"
#include "server/catalog/catalog.h"

/* Adds to `lost` those `candidates` that a recorded run needs and the store lacks. */
bool fps_find_lost_blobs(const fps_store *store, fps_catalog *catalog,
                         const struct fps_blob_query *candidates, struct fps_blob_query *lost,
                         GError **error);
