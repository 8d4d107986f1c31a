/* The coordinator's client of the servers that hold one run's shards. It keeps the shard map. Every
 * function blocks until the servers have answered. The owner supplies the transport, which may
 * repeat a call, and numbers the servers as it likes. */
#pragma once

#include "proto/rpc/methods.h"

#include <stdatomic.h>

struct fps_table_hooks {
    /* As fps_shard_registry_serve. Calls may come at once, unless `serial`. */
    bool (*call)(void *self, size_t server, enum fps_method method, const void *request,
                 void *reply, GError **error);
    /* Optional: takes or releases a lock. Commits, snapshots and changes of the map are under it.
     */
    void (*pause)(void *self, bool paused);
    /* Optional: the map has changed. Called while paused. */
    void (*publish)(void *self);
    bool serial;
};

typedef struct fps_table_client {
    const struct fps_table_hooks *hooks;
    void *self;
    struct fps_open definition; /* the run and its tables */
    struct fps_shardings shardings;
    char *names[FPS_MAX_TABLES + 1]; /* of the shardings */

    bool is_indivisible; /* every commit needs all shards on one server */
    uint8_t *owners;     /* by shard */
    uint64_t map_version;
    _Atomic uint64_t round, sequence;
    atomic_bool is_sealed;
    atomic_bool is_broken; /* a server may serve other shards than the map says */
} fps_table_client;

/* A snapshot on all servers, between two commits. */
typedef struct fps_table_snapshot {
    uint64_t id, round;
    uint8_t *owners; /* as they were then */
    GBytes *shards;  /* as in its request */
    struct fps_snapshot_reply counts;
} fps_table_snapshot;

struct fps_image_sink {
    bool (*take)(void *self, const struct fps_image *image, GError **error);
    void *self;
};

struct fps_byte_sink {
    bool (*append)(void *self, GBytes *bytes, GError **error);
    void *self;
};

/* table_client.c */

/* These fill the client but for its hooks, and deal the shards out to the first `servers`. */
void fps_table_client_init_job(fps_table_client *client, uint64_t run, const struct fps_plan *plan,
                               bool has_states, size_t servers);
void fps_table_client_init_named(fps_table_client *client, uint64_t run, const char *name,
                                 const struct flexps_spec *spec, size_t servers);
void fps_table_client_clear(fps_table_client *client);

/* Marks the servers that have shards, and returns how many there are. */
size_t fps_owning_servers(const fps_table_client *client, const uint8_t *owners,
                          bool owning[FPS_MAX_SERVERS]);

/* Tells the servers of their shards, which start with their initial rows, and of the definition.
 * `client->round` is the open round. Never during a move. */
bool fps_table_client_open(fps_table_client *client, GError **error);

/* Has them refuse all callers, and itself all steps. Never during a move. */
bool fps_table_client_seal(fps_table_client *client, GError **error);

/* These set rows, before the first commit. The second takes every cell of a dense table. */
bool fps_table_client_load(fps_table_client *client, const struct fps_chunks *chunks,
                           GError **error);
bool fps_table_client_load_table(fps_table_client *client, size_t table, GBytes *cells,
                                 GError **error);

/* Sets the commit's run, and for a client's table its round. `stats` may be NULL. */
bool fps_table_client_commit(fps_table_client *client, struct fps_commit *commit,
                             struct fps_optimizer_stats *stats, GError **error);

/* Adds up the replies of all servers in the order of the shards, so that the result does not depend
 * on which server has which. */
bool fps_optimizer_stats_sum(const fps_table_client *client, const struct fps_step *step,
                             const struct fps_commit_reply *replies,
                             struct fps_optimizer_stats *stats, GError **error);

/* Takes a snapshot of what `request` says, which is all shards unless it names some. What changes
 * later has a version after `snapshot->round`. Release it even on failure. */
bool fps_table_client_snapshot(fps_table_client *client, struct fps_snapshot_request request,
                               fps_table_snapshot *snapshot, GError **error);
bool fps_table_client_read(fps_table_client *client, const fps_table_snapshot *snapshot,
                           struct fps_image_sink sink, GError **error);
void fps_table_client_release(fps_table_client *client, fps_table_snapshot *snapshot);

/* Gives a job's table as the store keeps it. No commit may come meanwhile. */
bool fps_table_client_copy_table(fps_table_client *client, size_t table, struct fps_byte_sink sink,
                                 GError **error);

/* For move.c. The caller has paused, except for the first. */
bool fps_table_client_open_on(fps_table_client *client, size_t server, const uint8_t *moving,
                              enum fps_shard_role role, GError **error);
void fps_table_client_pause(fps_table_client *client, bool paused);
bool fps_table_client_snapshot_paused(fps_table_client *client, struct fps_snapshot_request request,
                                      fps_table_snapshot *snapshot, GError **error);

/* move.c */

struct fps_shard_move {
    size_t from, to, count;
    GBytes *shards; /* a byte for each, which is 0 unless it moves */
};

/* The next move towards equal shares of each table for the `targets`, of which there is at least
 * one. False if they have those. The caller unrefs the move's shards. */
bool fps_plan_shard_move(const fps_table_client *client, const bool targets[FPS_MAX_SERVERS],
                         struct fps_shard_move *move);

/* Moves the shards while they are in use, one move at a time. After a failure they are where they
 * were, unless the client `is_broken`. */
bool fps_table_client_move(fps_table_client *client, const struct fps_shard_move *move,
                           GError **error);
