/* The servers that hold one run's shards, as its coordinator uses them. Every function blocks
 * until they have answered. How a call gets there is up to the caller: it may be repeated. */
#pragma once

#include "proto/rpc/methods.h"

struct fps_shard_client {
    uint64_t run;
    const struct fps_plan *plan;
    size_t count;
    /* As fps_shard_registry_serve. Calls to different servers may come at once, unless `serial`. */
    bool (*call)(void *self, size_t server, enum fps_method method, void *request, void *reply,
                 GError **error);
    void *self;
    bool serial;
    uint64_t loads[FPS_MAX_SERVERS];
};

/* Takes parcels of at most a chunk. */
struct fps_sink {
    bool (*take)(void *self, const struct fps_chunk_batch *batch, GError **error);
    void *self;
};

/* Has them make shards of zeros, with `round` open. */
bool fps_shard_client_open(const struct fps_shard_client *shard_client, uint64_t round,
                           GError **error);

/* Sets cells and states, from a parcel of at most a chunk. */
bool fps_shard_client_load(struct fps_shard_client *shard_client,
                           const struct fps_chunk_batch *batch, GError **error);

/* Sets every cell of a dense table. */
bool fps_shard_client_load_table(struct fps_shard_client *shard_client, size_t table, GBytes *cells,
                                 GError **error);

/* `commits` has one for each server. */
bool fps_shard_client_commit(const struct fps_shard_client *shard_client,
                             struct fps_commit *commits, struct fps_optimizer_stats *measures,
                             GError **error);

/* In the order of the shards, so that the sums do not depend on who holds which. */
bool fps_optimizer_stats_sum(const struct fps_plan *plan, const struct fps_step *step,
                             const struct fps_commit_reply *replies, size_t servers,
                             struct fps_optimizer_stats *measures, GError **error);

/* Calls shard.freeze or shard.thaw on all. */
bool fps_shard_client_broadcast(const struct fps_shard_client *shard_client, enum fps_method method,
                                uint64_t round, GError **error);

/* Read what was frozen at `round`: a table's shards in order, one to a parcel, or all unit state.
 * Tables and their slots go in order too, and before the states. */
bool fps_shard_client_read_table(const struct fps_shard_client *shard_client, uint64_t round,
                                 size_t table, uint64_t slot, struct fps_sink sink, GError **error);
bool fps_shard_client_read_states(const struct fps_shard_client *shard_client, uint64_t round,
                                  struct fps_sink sink, GError **error);
