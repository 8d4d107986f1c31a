/* The server registry: the servers that can hold shards, which are the coordinator and the shard
 * servers that have joined it, and the runs that have shards on them. Coordinator queue only,
 * except where a function says otherwise. */
#pragma once

#include "proto/rpc/client.h"
#include "server/cluster/heartbeat_service.h"
#include "server/cluster/memory_ledger.h"

struct fps_table_run;

/* Reference-counted. Any thread may use it. */
typedef struct fps_server_entry {
    uint64_t id; /* 0 for the coordinator */
    char *name;
    char *url;          /* empty for the coordinator */
    fps_client *client; /* NULL for the coordinator; closed once the server is dead */
    struct fps_memory_limits limits;
    _Atomic uint64_t capacity_bytes, free_bytes; /* for runs, if there were none, and now */
    atomic_bool is_suspect, is_dead, is_draining, is_stopping;
} fps_server_entry;

void fps_server_entry_unref(fps_server_entry *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_server_entry, fps_server_entry_unref)

bool fps_server_entry_answers(const fps_server_entry *server);

/* Where a run's shards may be. */
struct fps_shard_demand {
    uint64_t memory_bytes; /* of which each server gets an equal share */
    bool on_one_server, on_coordinator;
    bool is_alone; /* only to ask whether it would fit if there were no other runs */
};

struct fps_server_registry {
    struct fps_heartbeat_service heartbeats;
    /* Set by the owner, as are `heartbeats.server` and `heartbeats.reply`: */
    GHashTable *drained;           /* the names of daemons that the administrator has drained */
    void (*on_change)(void *self); /* of the runs, or of the servers */
    void *self;

    struct fps_worker_entry own;  /* the coordinator's */
    bool is_coordinator_draining; /* and still has shards */
    GMutex lock;
    GPtrArray *servers; /* the coordinator first */
    GPtrArray *runs;
};

void fps_server_registry_start(struct fps_server_registry *registry);

/* Also has the runs move their shards, and ends drains. */
void fps_server_registry_tick(struct fps_server_registry *registry, int64_t now_us);

/* Ends the calls to shard servers that are under way. */
void fps_server_registry_cancel_calls(struct fps_server_registry *registry);
void fps_server_registry_clear(struct fps_server_registry *registry);

/* False if no server has the name. */
bool fps_server_registry_drain(struct fps_server_registry *registry, const char *name, bool undo);

/* The servers, as `flexpsctl servers` lists them. */
json_t *fps_server_registry_json(struct fps_server_registry *registry);

/* Adds the ids of the runs. */
void fps_server_registry_list_runs(struct fps_server_registry *registry,
                                   struct fps_heartbeat_reply *reply);

/* Enter the servers in a ledger. The second also sets what each has reserved and available. */
void fps_server_registry_add_daemons(const struct fps_server_registry *registry,
                                     fps_ledger *ledger);
void fps_server_registry_count_memory(struct fps_server_registry *registry, const fps_ledger *idle,
                                      fps_ledger *reserved);

/* The rest is for any thread. */

/* A run is added before any server is called for it. */
void fps_server_registry_add_run(struct fps_server_registry *registry, struct fps_table_run *run);
void fps_server_registry_remove_run(struct fps_server_registry *registry,
                                    struct fps_table_run *run);

/* A new reference to the run of the job with this id, or else of the named table. NULL if it has
 * none. */
struct fps_table_run *fps_server_registry_find_run(struct fps_server_registry *registry,
                                                   const char *job, const char *table);

/* As many servers as have memory for an equal share, which may be none. If one is wanted, that with
 * the id `current` is preferred. `run` is NULL unless it has shards already. The caller unrefs the
 * array. */
GPtrArray *fps_server_registry_choose(struct fps_server_registry *registry,
                                      struct fps_shard_demand demand, struct fps_table_run *run,
                                      uint64_t current);
size_t fps_server_registry_usable_count(struct fps_server_registry *registry);

/* The most memory that equal shares on the usable servers add up to. Any thread. */
uint64_t fps_server_registry_memory_bytes(struct fps_server_registry *registry);

/* Calls a method of a server's shard registry. Blocks, and retries a silent server for one lease.
 * FPS_UNREACHABLE if the server is lost, or has lost the run. */
bool fps_server_registry_call(fps_server *server, const fps_server_entry *target,
                              const atomic_bool *cancelled, enum fps_method method,
                              const void *request, void *reply, GError **error);
