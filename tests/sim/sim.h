/* Deterministic simulation of a cluster, on virtual time. The coordinator's core, the shards, their
 * moves and checkpoints, the clients' group, the workers' run state and the codec are the product's
 * own. Only the network, the clocks and the speed of the workers are simulated, all from one seed.
 */
#pragma once

#include "proto/rpc/methods.h"
#include "server/round/run.h"
#include "tests/support/app_runner.h"

enum {
    SIM_MAX_SERVERS = 8, /* that ever join, the coordinator included */
    SIM_KEYS = 40,       /* the rows that clients push to */
};

struct sim_options {
    uint64_t seed;
    double drop, repeat, delay; /* the chance of each, for every message */
    double bytes_per_second;    /* of each worker's link; 0 for a fast one */
    double noise;               /* each attempt's time is off by up to this fraction */
    /* CPU seconds of a unit at speed 1. NULL: 10 ms, whatever it holds. */
    double (*unit_seconds)(const struct fps_unit *unit);
    uint64_t memory_bytes;       /* of each worker; 0 for no limit */
    unsigned checkpoint_rounds;  /* between checkpoints; 0 for none */
    double stall, stall_seconds; /* the chance that an attempt stalls, and for how long */
    const struct fps_replay_log *replay_log; /* or NULL */
    /* Of each server's link, in each direction; 0 for a fast one. Messages queue for it. */
    double server_bytes_per_second;
};

/* What happened, for tests to look at. */
struct sim_history {
    FPS_LIST(struct fps_round_record) rounds; /* of the latest run */
    FPS_LIST(struct fps_notice) notices;      /* of the latest run */
    unsigned restarts, restores;              /* a restore is a restart from a checkpoint */
    unsigned checkpoints, deltas;             /* the latter are among the former */
    unsigned moves, failed_moves, folds;
    uint64_t redirects; /* calls that came to a shard which had moved */
    uint64_t max_server_bytes;
    uint64_t steps; /* see sim_inject */
    uint64_t dropped, repeated, delayed;
    uint64_t states_pulled, masks_sent;
    uint64_t stalls;
    uint64_t aborted; /* attempts that workers stopped on being cancelled */
    uint64_t pushed_bytes;
    double longest_step_seconds; /* of real CPU time in the coordinator's core */
};

typedef struct sim sim;

/* `job` has been prepared, and must outlive the simulation. */
sim *sim_new(app_runner *job, struct sim_options options);

/* A named table of int64 in place of a job. It has a client for each column, which adds 1 to that
 * column of the rows sim_key(0), sim_key(1) and so on, `steps` times. Steps that are lost in
 * barrier mode stay lost. `checkpoint_rounds` counts the steps of all clients. */
sim *sim_new_table(struct flexps_spec spec, uint64_t steps, struct sim_options options);
uint64_t sim_key(const sim *cluster, size_t index);

void sim_free(sim *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sim, sim_free)

/* Workers are numbered from 0, and named w0, w1 and so on. */
size_t sim_add_worker(sim *cluster, double speed, unsigned threads);
void sim_set_speed(sim *cluster, size_t worker, double speed);

/* A worker that holds a unit of a federated job, which must outlive the simulation. */
size_t sim_add_site(sim *cluster, double speed, const struct fps_site_unit *unit);

/* Makes a worker Byzantine: `tamper` changes its pushes and its report. NULL
 * makes it honest. */
typedef void sim_tamper_fn(struct fps_chunks *pushes, struct fps_report *report);
void sim_set_tamper(sim *cluster, size_t worker, sim_tamper_fn *tamper);

/* The worker stops at once, and the coordinator learns of it a lease later. */
void sim_kill(sim *cluster, size_t worker);

/* The coordinator declares the worker dead at once, but the worker keeps running. */
void sim_evict(sim *cluster, size_t worker);

void sim_drain(sim *cluster, size_t worker, bool undo);

/* Servers are numbered from 0, which is the coordinator. Shards move to a new one, and off one
 * that drains. */
size_t sim_add_server(sim *cluster);
void sim_drain_server(sim *cluster, size_t server);
size_t sim_shards_on(const sim *cluster, size_t server);

/* The server stops at once and loses its memory. The coordinator notices a shard server's death a
 * lease later. The coordinator itself restarts a lease later, with nothing but its checkpoints. */
void sim_kill_server(sim *cluster, size_t server);

/* Injects a fault: calls `inject` after this many more steps. A step is a message that arrives, or
 * a timer. */
void sim_inject(sim *cluster, uint64_t steps, void (*inject)(sim *cluster, size_t target),
                size_t target);

/* Loses the next request, or the next reply, of a method. */
void sim_drop_next(sim *cluster, enum fps_method method, bool reply);

/* Each runs until its count is reached or the job has ended, and fails the test if the cluster is
 * stuck. */
void sim_run_events(sim *cluster, uint64_t count);
void sim_run_rounds(sim *cluster, uint64_t count);
void sim_run_to_end(sim *cluster);
bool sim_has_ended(const sim *cluster);

/* Adds a server, kills worker 1 after `rounds` rounds, kills `server` once there is a checkpoint,
 * and runs to the end. */
void sim_run_through_crashes(sim *cluster, uint64_t rounds, size_t server);

/* Workers of one thread, with speeds from 0.25 to 1. */
void sim_add_drifting_workers(sim *cluster, size_t count);

/* Changes every speed by about 1% and runs a round. Returns the round's time divided by the ideal
 * time, in which its work is split exactly by capacity. */
double sim_run_drifting_round(sim *cluster);

const fps_run *sim_run(const sim *cluster);
const struct sim_history *sim_history(const sim *cluster);
size_t sim_units_of(const sim *cluster, size_t worker);

/* These need a job that has finished. The strings last until the test ends. */
const char *sim_model_digest(const sim *cluster);
double sim_metric(const sim *cluster, size_t metric);
double sim_train_seconds(const sim *cluster);
GBytes *sim_table(const sim *cluster, size_t table);
