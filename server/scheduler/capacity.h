/* The capacity model (a performance model) of one kind of round: what each unit costs, and how fast
 * each worker is. A worker with some units is predicted to take
 *
 *     fixed_seconds + rate × (sum of their costs) / min(threads, units)
 *
 * Timings gather in a window, and the model changes when the window is closed. */
#pragma once

#include "server/scheduler/cost_curve.h"

/* A worker's index within one run. */
typedef uint32_t fps_worker_rank;

struct fps_timing {
    size_t count;
    const uint64_t *units;
    const double *cpu_seconds; /* of each unit */
    double compute_seconds;    /* wall time, for all the units */
    double elapsed_seconds;    /* from handing out the task to its report, less any loading */
    double fetch_cpu_seconds;  /* that prefetching used on the worker meanwhile */
    unsigned threads;
    double passes;  /* the times are sums over this many */
    bool continues; /* not the worker's first attempt of the round, so it pulled nothing */
};

struct fps_speed_model {
    double fixed_seconds;      /* pulling, pushing and waking, whatever the worker holds */
    double rate;               /* wall seconds of one thread per second of cost */
    double noise;              /* the typical relative error of a prediction */
    double records_per_second; /* over its whole time, as a linear model has it */
    double slowness;           /* its CPU seconds per second of cost */
};

typedef struct fps_capacity fps_capacity;

fps_capacity *fps_capacity_new(const struct fps_plan *plan);
void fps_capacity_free(fps_capacity *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_capacity, fps_capacity_free)

void fps_capacity_observe(fps_capacity *model, fps_worker_rank rank,
                          const struct fps_timing *timing);
void fps_capacity_close_window(fps_capacity *model);

/* Learns at once from a probe, a replayed task that measures the worker but not the units. */
void fps_capacity_observe_probe(fps_capacity *model, fps_worker_rank rank,
                                const struct fps_timing *timing);

/* A worker that sits out this kind of round still speeds up and slows down. This
 * carries the latest changes of such workers over from a model that saw them work. */
void fps_capacity_follow(fps_capacity *model, const fps_capacity *leader);

/* False until the first window is closed. Costs and speeds mean nothing until then. */
bool fps_capacity_is_fitted(const fps_capacity *model);

/* CPU seconds on a typical worker. */
double fps_capacity_cost(const fps_capacity *model, uint64_t unit);

/* Before a worker's first window this is the median over the other workers. */
struct fps_speed_model fps_capacity_speed(const fps_capacity *model, fps_worker_rank rank);

/* The medians over the workers of the last window. */
struct fps_speed_model fps_capacity_median_speed(const fps_capacity *model);

struct fps_cost_curve fps_capacity_curve(const fps_capacity *model);

/* A unit's CPU seconds in the last window that ran it. */
struct fps_unit_sample {
    fps_worker_rank rank;
    double measured_seconds;
    double predicted_seconds; /* before that window; 0 if there was no model yet */
};

/* False if the unit has not run in this kind of round. */
bool fps_capacity_sample(const fps_capacity *model, uint64_t unit, struct fps_unit_sample *sample);

static inline double fps_speed_model_seconds(struct fps_speed_model speed, unsigned threads,
                                             double cost, size_t units)
{
    return units == 0 ? 0 : speed.fixed_seconds + speed.rate * cost / (double)MIN(threads, units);
}
