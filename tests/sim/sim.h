/* A cluster on virtual time. The coordinator's core, the shards, the workers'
 * workspaces and the codec are the product's own; only the network, the clocks
 * and the speed of the workers are made up, all from one seed. */
#pragma once

#include "proto/methods.h"
#include "server/round/run.h"
#include "tests/support/direct.h"

/* The coordinator's call to the shards, which has no RPC method of its own. */
#define SIM_COMMIT FPS_METHOD_COUNT

struct sim_options {
    uint64_t seed;
    double drop, repeat, delay; /* the chance of each, for every message */
    double bytes_per_second;    /* of each worker's link; 0 for a fast one */
    double noise;               /* each attempt's time is off by up to this fraction */
    /* CPU seconds of a unit at speed 1. NULL: 10 ms, whatever it holds. */
    double (*unit_seconds)(const struct fps_unit *unit);
};

/* What happened, for tests to look at. */
struct sim_history {
    FPS_LIST(struct fps_round_record) rounds; /* of the latest run */
    FPS_LIST(struct fps_notice) notices;      /* likewise */
    unsigned restarts;
    uint64_t dropped, repeated, delayed;
    uint64_t states_pulled;
    double longest_step_seconds; /* of real CPU time in the coordinator's core */
};

typedef struct sim sim;

/* `job` has been prepared, and must outlive the simulation. */
sim *sim_new(direct *job, struct sim_options options);
void sim_free(sim *cluster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sim, sim_free)

/* Workers are numbered from 0, and named w0, w1 and so on. */
size_t sim_add_worker(sim *cluster, double speed, unsigned threads);
void sim_set_speed(sim *cluster, size_t worker, double speed);

/* The worker stops at once, and the coordinator learns of it a lease later. */
void sim_kill(sim *cluster, size_t worker);

/* The coordinator gives the worker up at once, but the worker carries on. */
void sim_disown(sim *cluster, size_t worker);

/* Loses the next request, or the next reply, of a method. */
void sim_drop_next(sim *cluster, enum fps_method method, bool reply);

/* Each runs until that has happened or the job has ended, and fails the test if the cluster is
 * stuck. */
void sim_run_events(sim *cluster, uint64_t count);
void sim_run_rounds(sim *cluster, uint64_t count);
void sim_run_to_end(sim *cluster);

/* Workers of one thread, with speeds from 0.25 to 1. */
void sim_add_drifting_workers(sim *cluster, size_t count);

/* Changes every speed by about 1% and runs a round. Returns its time over the limit: the
 * time that it would take if its work were split exactly by capacity. */
double sim_run_drifting_round(sim *cluster);

const fps_run *sim_run(const sim *cluster);
const struct sim_history *sim_history(const sim *cluster);
size_t sim_units_of(const sim *cluster, size_t worker);

/* Of a job that has finished. The strings last until the test ends. */
const char *sim_model_digest(const sim *cluster);
GBytes *sim_table(const sim *cluster, size_t table);
