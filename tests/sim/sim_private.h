/* The inside of the simulation: network.c, server.c and worker.c. */
#pragma once

#include "tests/sim/sim.h"
#include "worker/workspace.h"

typedef void sim_event_fn(sim *cluster, void *data);

/* One caller's end of RPC. It has one call out at a time, and repeats it until it is answered. */
struct sim_caller {
    uint64_t call; /* a reply to any other is late, and ignored */
    enum fps_method method;
    GBytes *request; /* NULL while no call is out */
    void (*on_reply)(sim *cluster, struct sim_caller *caller, enum fps_status status, GBytes *body);
    struct sim_worker *worker; /* NULL for the coordinator */
};

struct sim_message {
    struct sim_caller *caller;
    uint64_t call;
    enum fps_method method;
    enum fps_status status;
    GBytes *body;
};

struct sim_worker {
    uint64_t id;
    char *name;
    double speed;
    unsigned threads;
    bool dead, disowned;

    uint64_t run;
    fps_workspace *workspace;
    struct sim_caller rounds, inputs;
    struct sim_message held_task, held_fetch; /* its long polls, at the server */
    struct fps_task task;
    struct fps_report report;
    struct fps_pushes pushes;
    size_t pushed;
    int64_t mark_us;
    struct fps_fetch_request fetched;
    GHashTable *inputs_held; /* units, plus one */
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
    int doomed[SIM_COMMIT + 1][2];
    bool drops_ordered;

    GPtrArray *workers;
    uint64_t run_id;
    fps_run *run;
    fps_shards *shards;
    struct sim_caller committer;
    struct fps_commit commit;
};

/* network.c */
void sim_after(sim *cluster, double seconds, sim_event_fn *happen, void *data,
               GDestroyNotify free_data);
void sim_next_event(sim *cluster);
void sim_forget_events(sim *cluster);
void sim_call(sim *cluster, struct sim_caller *caller, enum fps_method method, const void *request);
void sim_hang_up(struct sim_caller *caller);
void sim_reply(sim *cluster, const struct sim_message *request, enum fps_status status,
               const void *reply);
double sim_transfer_seconds(const sim *cluster, uint64_t bytes);

/* server.c */
void sim_serve(sim *cluster, const struct sim_message *request);

/* worker.c */
void sim_worker_join(sim *cluster, struct sim_worker *worker);
void sim_worker_clear(struct sim_worker *worker);
