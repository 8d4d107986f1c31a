/* The shard registry: the shards that one server holds for all its runs, behind the methods
 * table.*. It does no I/O. Any thread may call. */
#pragma once

#include "proto/rpc/authenticator.h"

typedef struct fps_shard_registry fps_shard_registry;

/* One call may use `threads`. The tables of clients may take most of the `memory_bytes` that
 * jobs have not reserved. */
fps_shard_registry *fps_shard_registry_new(unsigned threads, uint64_t memory_bytes);
void fps_shard_registry_free(fps_shard_registry *registry);

/* How much of that memory other daemons leave. */
void fps_shard_registry_set_available(fps_shard_registry *registry, uint64_t available_bytes);

/* Call once a second. It drops the pushes and snapshots that their owners have abandoned. */
void fps_shard_registry_tick(fps_shard_registry *registry);

/* Space for the reply of any of the methods. */
union fps_table_reply {
    struct fps_rows_reply rows;
    struct fps_commit_reply commit;
    struct fps_snapshot_reply snapshot;
    struct fps_image image;
};

/* The caller clears the zeroed `reply`, whether or not this succeeded. FPS_STALE if the run is not
 * open here for `role`: a worker reaches only the tables of jobs, and a user those of clients. */
bool fps_shard_registry_serve(fps_shard_registry *registry, enum fps_role role,
                              enum fps_method method, const void *request, void *reply,
                              GError **error);

/* Whether an ordinary user may make the call, given whose table its run is. */
bool fps_shard_registry_check_user(fps_shard_registry *registry, const struct fps_principal *caller,
                                   enum fps_method method, const void *request, GError **error);

/* Does nothing if the run is not open. */
void fps_shard_registry_close(fps_shard_registry *registry, uint64_t run);

/* How many times a run has been opened, and how many are open. */
uint64_t fps_shard_registry_opened(fps_shard_registry *registry);
size_t fps_shard_registry_count(fps_shard_registry *registry);
uint64_t fps_shard_registry_bytes(const fps_shard_registry *registry);
uint64_t fps_shard_registry_client_bytes(const fps_shard_registry *registry);

/* Closes the runs that `reply` does not list, unless they were opened after the first `opened`. */
void fps_shard_registry_prune(fps_shard_registry *registry, uint64_t opened,
                              const struct fps_heartbeat_reply *reply);
