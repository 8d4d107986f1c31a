/* Internals of the simulation, shared by network.c, cluster.c, coordinator.c, shard_ops.c and
 * worker.c. */
#pragma once

#include "server/table/checkpoint.h"
#include "tests/sim/sim.h"
#include "worker/run/run_state.h"

typedef void sim_event_fn(sim *cluster, void *data);

/* The client end of an RPC. A caller has one call pending at a time, and resends it until it is
 * answered. */
struct sim_caller {
    uint64_t call; /* a reply to any other call is late, and ignored */
    enum fps_method method;
    GBytes *request; /* NULL while no call is pending */
    void (*on_reply)(sim *cluster, struct sim_caller *caller, enum fps_status status, GBytes *body);
    struct sim_worker *worker; /* NULL for the coordinator */
    size_t server;             /* the server that is called */
};

struct sim_message {
    struct sim_caller *caller;
    uint64_t call;
    enum fps_method method;
    enum fps_status status;
    GBytes *body;
    size_t server;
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
    struct sim_caller shard_callers[SIM_MAX_SERVERS]; /* by the server's index in the run */
    size_t servers;
    size_t busy;                                 /* servers with a pull or push pending */
    bool refused;                                /* a server refused a pull or push */
    struct sim_message task_poll, prefetch_poll; /* its long polls, at the server */
    struct fps_task task;
    struct fps_report report;
    GBytes **task_inputs;
    struct fps_pushes pushes[SIM_MAX_SERVERS];
    size_t pushed[SIM_MAX_SERVERS];
    int64_t lap_start_us;
    uint64_t computing; /* the number of the computation under way, or 0 */
    int64_t stall_end_us;
    uint64_t cancelled; /* the cancelled attempt that its pending poll names */
    struct fps_prefetch_request prefetch;
    GHashTable *loaded_units; /* a set of unit numbers, each plus one */
};

struct sim_server {
    fps_shard_registry *registry; /* NULL while it is down */
    bool evicted;
};

enum sim_shard_op {
    SIM_NO_SHARD_OP,
    SIM_OPEN,
    SIM_CHECKPOINT,
    SIM_SAVE,
};

struct sim {
    app_runner *job;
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

    enum sim_shard_op shard_op; /* the next to run; it lets events happen meanwhile */
    uint64_t run_id;            /* 0 between runs */
    bool active;
    fps_run *run; /* the latest */
    size_t shard_group[SIM_MAX_SERVERS];
    struct fps_shard_client shard_client;
    struct sim_caller committers[SIM_MAX_SERVERS];
    size_t pending_replies;
    struct fps_commit_reply commit_replies[SIM_MAX_SERVERS];
    struct fps_checkpoint_meta snapshot_meta;
    bool checkpointing;
    uint64_t checkpoint_round;
    GBytes *checkpoint;
    bool saved;
    GBytes *model[FPS_MAX_TABLES];
};

/* network.c */
void sim_after(sim *cluster, double seconds, sim_event_fn *handler, void *data,
               GDestroyNotify free_data);
void sim_next_event(sim *cluster);
void sim_pass_time(sim *cluster, double seconds);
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

/* shard_ops.c */
void sim_run_shard_op(sim *cluster);

/* worker.c */
void sim_worker_join(sim *cluster, struct sim_worker *worker);
void sim_worker_clear(struct sim_worker *worker);
