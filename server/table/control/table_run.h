/* One run's tables on the cluster's servers, be they a job's or a client's: the shell around its
 * table client. In the background it spreads the shards over servers that join, and moves them off
 * those that drain. Any thread. It is reference-counted, and the last release drops the shards. */
#pragma once

#include "server/cluster/server_registry.h"
#include "server/table/control/table_client.h"

typedef struct fps_table_run {
    fps_server *server;
    uint64_t id;
    struct fps_shard_demand demand;
    char *job;   /* its id, for events; NULL for a named table */
    char *table; /* a named table's key, or NULL */
    fps_table_client client;

    atomic_bool has_ended;   /* nothing moves any more */
    atomic_bool is_stranded; /* a server that is stopping has shards that can go nowhere */
    atomic_bool needs_base;  /* its checkpoint is damaged, so all rows are to be written anew */
    GMutex pause_lock;
    GMutex move_lock; /* held during a move, and to open or seal the shards */

    GMutex lock;
    struct fps_server_entry *servers[FPS_MAX_SERVERS];
    uint8_t *owners; /* as callers are told */
    uint64_t map_version;
    uint64_t shard_counts[FPS_MAX_SERVERS]; /* as the map has them */
    bool is_read[FPS_MAX_SERVERS];          /* by a checkpoint */
    char *lost_server;                      /* the name of one that had shards */
    bool is_moving, has_failed_move;
    int64_t retry_us;
    uint64_t generation; /* of the servers, when it last began to move */
} fps_table_run;

/* These choose the servers, and return NULL if those are too small. */
fps_table_run *fps_table_run_of_job(fps_server *server, const char *id, const struct fps_plan *plan,
                                    bool has_states, struct fps_shard_demand demand);
fps_table_run *fps_table_run_of_named(fps_server *server, const char *key,
                                      const struct flexps_spec *spec);

/* Call once the shards are filled. They may move from then on. */
void fps_table_run_start(fps_table_run *run);

/* Makes all calls fail, and lets shard servers drop the shards. The run must not be used again. */
void fps_table_run_close(fps_table_run *run);
fps_table_run *fps_table_run_ref(fps_table_run *run);
void fps_table_run_unref(fps_table_run *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_table_run, fps_table_run_unref)

/* Fills the zeroed `map`, with the snapshot's owners or else today's. The caller clears it. */
void fps_table_run_map(fps_table_run *run, const fps_table_snapshot *snapshot,
                       struct fps_shard_map *map);
uint64_t fps_table_run_map_version(fps_table_run *run);
size_t fps_table_run_server_count(fps_table_run *run);
uint64_t fps_table_run_shards_on(fps_table_run *run, uint64_t server);
uint64_t fps_table_run_reserved_on(fps_table_run *run, uint64_t server);

/* Whether the server cannot go yet. */
bool fps_table_run_needs(fps_table_run *run, uint64_t server);

/* A checkpoint's snapshot, whose servers stay until it is released. One at a time. */
bool fps_table_run_snapshot(fps_table_run *run, uint64_t since, fps_table_snapshot *snapshot,
                            GError **error);
void fps_table_run_release(fps_table_run *run, fps_table_snapshot *snapshot);

/* False if a server does not say at once. */
bool fps_table_run_count_rows(fps_table_run *run, uint64_t *rows);

/* Breaks the run if the server had any of its shards. */
void fps_table_run_lose_server(fps_table_run *run, const fps_server_entry *server);

/* Why the run cannot go on, or NULL. The caller frees it. */
char *fps_table_run_breakage(fps_table_run *run);

/* Starts to move shards, if the servers have changed. It does not block. */
void fps_table_run_rebalance(fps_table_run *run, uint64_t generation);
