/* The shard registry: the shards that one server holds for all its runs, and their RPC methods:
 * table.* and shard.* for a job's run, and rows.* and portion.* for a named table's. It does no
 * I/O. Any thread may call; the calls for one job are serialized. */
#pragma once

#include "proto/rpc/methods.h"

typedef struct fps_shard_registry fps_shard_registry;

fps_shard_registry *fps_shard_registry_new(void);
void fps_shard_registry_free(fps_shard_registry *registry);

/* Sets the memory that named tables may take, which is none at first. Call before serving. */
void fps_shard_registry_set_quota(fps_shard_registry *registry, uint64_t max_bytes);

/* Call once a second. */
void fps_shard_registry_tick(fps_shard_registry *registry);

/* Space for the reply of any of the methods. */
union fps_shard_registry_reply {
    struct fps_chunk_batch batch;
    struct fps_commit_reply commit;
    struct fps_rows_reply rows;
    struct fps_portion_snapshot view;
    struct fps_shard_image image;
};

/* May take parts of `request`. The caller clears `reply`, whether or not this succeeded.
 * FPS_STALE if the run is not open here. */
bool fps_shard_registry_serve(fps_shard_registry *registry, enum fps_method method, void *request,
                              void *reply, GError **error);

/* Does nothing if the run is not open. */
void fps_shard_registry_close(fps_shard_registry *registry, uint64_t run);

/* How many runs have ever been opened, and how many are open. */
uint64_t fps_shard_registry_opened(fps_shard_registry *registry);
size_t fps_shard_registry_count(fps_shard_registry *registry);

/* Of the first `opened` runs, closes those that `reply` does not list. */
void fps_shard_registry_prune(fps_shard_registry *registry, uint64_t opened,
                              const struct fps_heartbeat_reply *reply);
