/* Internals of the simulation. */
#pragma once

#include "server/table/clients/group.h"
#include "server/table/control/checkpoint.h"
#include "tests/sim/sim.h"
#include "worker/run/run_state.h"

typedef void sim_event_fn(sim *cluster, void *data);

struct sim_route {
    size_t server; /* that is called */
    bool from_coordinator;
};

/* The client end of an RPC. A caller has one call pending at a time, and resends it until it is
 * answered. */
struct sim_caller {
    uint64_t call; /* a reply to any other call is late, and ignored */
    enum fps_method method;
    GBytes *request; /* NULL while no call is pending */
    void (*on_reply)(sim *cluster, struct sim_caller *caller, enum fps_status status, GBytes *body);
    struct sim_worker *worker; /* NULL for a fiber */
    struct sim_route route;
    bool is_answered;
};

struct sim_message {
    struct sim_caller *caller;
    uint64_t call;
    enum fps_method method;
    enum fps_status status;
    GBytes *body;
    struct sim_route route;
};

struct sim_worker {
    uint64_t id;
    char *name;
    double speed;
    unsigned threads;
    bool dead, evicted, drained;
    const struct fps_site_unit *site; /* or NULL */
    sim_tamper_fn *tamper;            /* or NULL */

    uint64_t run;
    fps_run_state *run_state;
    struct sim_caller task_caller, prefetch_caller;
    struct sim_caller aside_caller; /* for the map, and for its turn to push */
    struct sim_caller shard_callers[SIM_MAX_SERVERS];
    struct fps_chunks sent[SIM_MAX_SERVERS]; /* in their pending calls */
    struct fps_shard_map map;
    bool is_pushing;
    size_t busy;             /* servers with a pull or push pending */
    enum fps_status refusal; /* of one of those */
    struct sim_message task_poll, prefetch_poll, push_poll; /* its long polls, at the server */
    uint64_t push_attempt;                                  /* that the last of those is for */
    struct fps_task task;
    struct fps_report report;
    app_runner *job;
    int64_t lap_start_us;
    uint64_t computing; /* the number of the computation under way, or 0 */
    int64_t stall_end_us;
    uint64_t cancelled; /* the cancelled attempt that its pending poll names */
    struct fps_prefetch_request prefetch;
    GHashTable *loaded_units; /* a set of unit numbers, each plus one */
};

struct sim_server {
    fps_shard_registry *registry; /* NULL while it is down */
    bool evicted, drained;
    double busy_until[2]; /* its link, for what it receives and what it sends, in seconds */
};

/* The tables of one run. */
struct sim_tables {
    sim *cluster;
    fps_table_client client;
    struct fps_shard_map map; /* as callers are told; its servers are the cluster's */
    bool may_commit, is_moving, is_checkpointing, is_committing;
};

struct sim {
    app_runner *job; /* NULL for a named table */
    const struct fps_plan *plan;
    struct sim_options options;
    struct fps_random random;
    struct sim_history history;

    int64_t now_us;
    GSequence *events;
    uint64_t last_number; /* of events, calls and runs */
    int drops_pending[FPS_METHOD_COUNT][2];
    bool has_forced_drops;

    struct {
        uint64_t step; /* 0 for none */
        void (*inject)(sim *cluster, size_t target);
        size_t target;
    } fault;

    GPtrArray *workers;
    FPS_LIST(struct sim_server) servers;

    FPS_LIST(struct sim_fiber *) fibers;
    bool is_ending;

    struct flexps_spec spec;
    FPS_LIST(struct sim_client *) clients;
    uint64_t client_steps, client_calls;
    struct fps_group group;
    bool have_joined; /* all at once, since no lease runs out here */

    uint64_t run_id;           /* 0 between runs */
    struct sim_tables *tables; /* NULL between runs */
    FPS_LIST(struct sim_tables *) all_tables;
    bool active;
    fps_run *run; /* the latest */
    uint64_t checkpoint_round;
    GPtrArray *checkpoint; /* a base and its deltas */
    bool saved;
    GBytes *model[FPS_MAX_TABLES];
};

/* network.c */
void sim_after(sim *cluster, double seconds, sim_event_fn *handler, void *data,
               GDestroyNotify free_data);
void sim_next_event(sim *cluster);
G_NORETURN void sim_abort(const sim *cluster, const char *why);
void sim_free_events(sim *cluster);
void sim_call(sim *cluster, struct sim_caller *caller, enum fps_method method, const void *request);
void sim_cancel_call(struct sim_caller *caller);
void sim_reply(sim *cluster, const struct sim_message *request, enum fps_status status,
               const void *reply);
double sim_transfer_seconds(const sim *cluster, uint64_t bytes);

/* coordinator.c */
void sim_serve(sim *cluster, const struct sim_message *request);
void sim_step(sim *cluster, struct fps_event event);
void sim_register_worker(sim *cluster, struct sim_worker *worker);

/* Ends the run, if there is one, and schedules the opening of the next unless the coordinator is
 * down. */
void sim_restart_run(sim *cluster);
void sim_activate(sim *cluster, const struct fps_checkpoint_meta *from);
void sim_clear_run(sim *cluster);

/* fibers.c */
void sim_spawn(sim *cluster, sim_event_fn *body, void *data);

/* Runs a fiber until it waits. False if all are waiting. */
bool sim_run_fiber(sim *cluster);

/* Ends every wait at once, until the fibers have returned. */
void sim_end_fibers(sim *cluster);

/* These are for fibers. `reply` may be NULL. */
void sim_await(const bool *flag);
void sim_sleep(sim *cluster, double seconds);
enum fps_status sim_call_and_wait(sim *cluster, struct sim_route route, enum fps_method method,
                                  const void *request, void *reply);

/* tables.c. The first three are bodies of fibers, and two of them take the run's tables. */
sim_event_fn sim_open_tables, sim_write_checkpoint, sim_save_tables;

/* For a fiber. False if the run is over. */
bool sim_commit(struct sim_tables *tables, struct fps_commit *commit,
                struct fps_optimizer_stats *stats);
void sim_rebalance(sim *cluster);
void sim_free_tables(sim *cluster);

/* clients.c */
void sim_add_client(sim *cluster);
void sim_serve_client(sim *cluster, const struct sim_message *request, const void *body);

/* Starts a checkpoint if one is due, or saves the table once all clients are done. */
void sim_tend_named_table(sim *cluster);

/* worker.c */
void sim_worker_join(sim *cluster, struct sim_worker *worker);
void sim_worker_clear(struct sim_worker *worker);
