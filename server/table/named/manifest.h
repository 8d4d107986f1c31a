/* The checkpoint manifest of a named table, on the coordinator's disk. STATE/tables/NAME is a store
 * of its shards, and the file `manifest` there names those of the last checkpoint. So a checkpoint
 * writes only the shards that have changed, and takes effect when the manifest is replaced. */
#pragma once

#include "common/store/store.h"
#include "proto/wire/named_table.h"

struct fps_manifest {
    uint64_t version;
    uint64_t id;
    struct flexps_spec spec;
    uint64_t servers; /* that the shards were saved from */
    uint64_t rows;
    char *saved; /* the time */
    /* By number. One that is unset or beyond the end has never been written. */
    FPS_LIST(struct fps_digest) shards;
    FPS_LIST(struct fps_receipt) receipts; /* of the latest runs first */
};

void fps_manifest_clear(struct fps_manifest *manifest);

/* Fills the zeroed `manifest`. FPS_NOT_FOUND if there is none. */
bool fps_manifest_read(const char *folder, struct fps_manifest *manifest, GError **error);

/* Then removes the shards that it does not name. */
bool fps_manifest_write(const char *folder, const fps_store *store, struct fps_manifest *manifest,
                        GError **error);

/* After a crash on the way, the table is either whole or has no manifest. */
bool fps_manifest_erase(const char *folder, GError **error);
