/* The coordinator's client of the servers that hold one run's shards. Every function blocks until
 * they have answered. The caller supplies the transport, which may repeat a call. */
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

/* Receives chunk batches, each within the payload limit of a message. */
struct fps_sink {
    bool (*take)(void *self, const struct fps_chunk_batch *batch, GError **error);
    void *self;
};

/* Has the servers make shards of zeros, with `round` open. */
bool fps_shard_client_open(const struct fps_shard_client *shard_client, uint64_t round,
                           GError **error);

/* Sets cells and states, from a chunk batch within the payload limit of a message. */
bool fps_shard_client_load(struct fps_shard_client *shard_client,
                           const struct fps_chunk_batch *batch, GError **error);

/* Sets every cell of a dense table. */
bool fps_shard_client_load_table(struct fps_shard_client *shard_client, size_t table, GBytes *cells,
                                 GError **error);

/* `commits` has one for each server. */
bool fps_shard_client_commit(const struct fps_shard_client *shard_client,
                             struct fps_commit *commits, struct fps_optimizer_stats *stats,
                             GError **error);

/* Sums in the order of the shards, so that the result does not depend on which server has which. */
bool fps_optimizer_stats_sum(const struct fps_plan *plan, const struct fps_step *step,
                             const struct fps_commit_reply *replies, size_t servers,
                             struct fps_optimizer_stats *stats, GError **error);

/* Takes or releases a snapshot on all servers, by shard.freeze or shard.thaw. */
bool fps_shard_client_broadcast(const struct fps_shard_client *shard_client, enum fps_method method,
                                uint64_t round, GError **error);

/* These read the snapshot of `round`: a table's shards in order, one in each batch, or all unit
 * state. Read tables and their slots in order too, and before the states. */
bool fps_shard_client_read_table(const struct fps_shard_client *shard_client, uint64_t round,
                                 size_t table, uint64_t slot, struct fps_sink sink, GError **error);
bool fps_shard_client_read_states(const struct fps_shard_client *shard_client, uint64_t round,
                                  struct fps_sink sink, GError **error);
