/* The inside of the simulation: network.c, cluster.c, coordinator.c, errands.c and worker.c. */
#pragma once

#include "server/table/checkpoint.h"
#include "tests/sim/sim.h"
#include "worker/run/run_state.h"

typedef void sim_event_fn(sim *cluster, void *data);

/* One caller's end of RPC. It has one call out at a time, and repeats it until it is answered. */
struct sim_caller {
    uint64_t call; /* a reply to any other is late, and ignored */
    enum fps_method method;
    GBytes *request; /* NULL while no call is out */
    void (*on_reply)(sim *cluster, struct sim_caller *caller, enum fps_status status, GBytes *body);
    struct sim_worker *worker; /* NULL for the coordinator */
    size_t server;             /* that it calls */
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
    bool dead, disowned, drained;
    const struct fps_site_unit *site; /* or NULL */
    sim_lie *lie;                     /* or NULL */

    uint64_t run;
    fps_run_state *workspace;
    struct sim_caller rounds, inputs;
    struct sim_caller shards[SIM_MAX_SERVERS]; /* by place in the run */
    size_t servers;
    size_t busy;                              /* how many of them are pulling or pushing */
    bool refused;                             /* one of them was */
    struct sim_message held_task, held_fetch; /* its long polls, at the server */
    struct fps_task task;
    struct fps_report report;
    GBytes **task_inputs;
    struct fps_pushes pushes[SIM_MAX_SERVERS];
    size_t pushed[SIM_MAX_SERVERS];
    int64_t mark_us;
    uint64_t computing; /* the number of the computation under way, or 0 */
    int64_t thaws_us;
    uint64_t cancelled; /* as in its held poll */
    struct fps_prefetch_request fetched;
    GHashTable *inputs_held; /* units, plus one */
};

struct sim_server {
    fps_shard_registry *holdings; /* NULL while it is down */
    bool given_up;
};

enum sim_errand {
    SIM_NO_ERRAND,
    SIM_OPEN,
    SIM_CHECKPOINT,
    SIM_SAVE,
};

struct sim {
    direct *job;
    const struct fps_plan *plan;
    struct sim_options options;
    struct fps_random random;
    struct sim_history history;

    int64_t now_us;
    GSequence *events;
    uint64_t last_number; /* of events, calls and runs */
    int doomed[FPS_METHOD_COUNT][2];
    bool drops_ordered;

    struct {
        uint64_t step; /* 0 for none */
        void (*strike)(sim *cluster, size_t victim);
        size_t victim;
    } blow;

    GPtrArray *workers;
    FPS_LIST(struct sim_server) servers;

    enum sim_errand errand; /* that is due; it runs between events, and lets others happen */
    uint64_t run_id;        /* 0 between runs */
    bool active;
    fps_run *run; /* the latest */
    size_t team[SIM_MAX_SERVERS];
    struct fps_shard_client holders;
    struct sim_caller committers[SIM_MAX_SERVERS];
    size_t unanswered;
    struct fps_commit_reply measured[SIM_MAX_SERVERS];
    struct fps_checkpoint_meta frozen;
    bool checkpointing;
    uint64_t checkpoint_round;
    GBytes *checkpoint;
    bool saved;
    GBytes *model[FPS_MAX_TABLES];
};

/* network.c */
void sim_after(sim *cluster, double seconds, sim_event_fn *happen, void *data,
               GDestroyNotify free_data);
void sim_next_event(sim *cluster);
void sim_pass_time(sim *cluster, double seconds);
void sim_forget_events(sim *cluster);
void sim_call(sim *cluster, struct sim_caller *caller, enum fps_method method, const void *request);
void sim_hang_up(struct sim_caller *caller);
void sim_reply(sim *cluster, const struct sim_message *request, enum fps_status status,
               const void *reply);
double sim_transfer_seconds(const sim *cluster, uint64_t bytes);

/* coordinator.c */
void sim_serve(sim *cluster, const struct sim_message *request);
void sim_step(sim *cluster, struct fps_event event);
void sim_introduce(sim *cluster, struct sim_worker *worker);

/* Ends the run, if there is one, and has the next opened unless the coordinator is down. */
void sim_go_back(sim *cluster);
void sim_activate(sim *cluster, const struct fps_checkpoint_meta *from);
void sim_forget_run(sim *cluster);

/* errands.c */
void sim_run_errand(sim *cluster);

/* worker.c */
void sim_worker_join(sim *cluster, struct sim_worker *worker);
void sim_worker_clear(struct sim_worker *worker);
