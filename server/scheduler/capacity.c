/* Wall time per unit is bursty under a CPU quota or a busy neighbour, so the cost of units is
 * learnt from thread CPU time. A worker's rate is then the product of its `slowness` (its CPU
 * seconds per second of cost) and its wall-to-CPU ratio.
 *
 * All workers share one curve. Each sees only a few percent of the units, too few to fit five terms
 * without the noise that makes a scheduler move units needlessly. */
#include "server/scheduler/capacity.h"

#include <math.h>
#include <stdlib.h>

#define TINY_SECONDS 1e-9
#define GAIN 0.3      /* the weight of a new window against the past */
#define MIN_GAIN 0.15 /* the least that noise can lower GAIN to */
#define QUIET_NOISE 0.04
#define FIRST_NOISE 0.12 /* assumed until a prediction has been checked */
#define MIN_JUMP 0.5     /* an error above this and three times the noise is a change of speed */
#define BURST_SECONDS 0.025

enum {
    FIRST_FIT_PASSES = 3
};

struct unit {
    double cost;
    double measured; /* CPU seconds with the worker's slowness divided out, smoothed */
    unsigned windows;
    /* In the open window, on its latest worker: */
    fps_worker_rank rank;
    double cpu_seconds, runs;
    struct fps_unit_sample sample;
};

struct window {
    double tasks, attempts, records; /* a probe is one task, of several attempts */
    double cpu_seconds, compute_seconds, thread_seconds, fixed_seconds, fetch_cpu_seconds;
};

struct worker {
    struct fps_speed_model speed;
    double slowness;
    unsigned windows; /* since its last change of speed */
    unsigned checks;  /* of a prediction against a window */
    double jumps;     /* changes of speed, fading with each window */
    double error;     /* in the window being closed */
    struct window window;
    bool sat_out;                     /* it ran nothing in the last window */
    double rate_change, fixed_change; /* factors, in the model's latest update; 0 if none */
    double seen_cpu, seen_cost;       /* scratch for measure_slowness */
};

struct fps_capacity {
    const struct fps_plan *plan;
    struct unit *units;
    FPS_LIST(struct worker) workers;
    struct fps_speed_model median;
    struct fps_cost_curve curve;
    bool fitted;
};

fps_capacity *fps_capacity_new(const struct fps_plan *plan)
{
    fps_capacity *model = g_new0(fps_capacity, 1);
    model->plan = plan;
    model->units = g_new0(struct unit, plan->units.count);
    return model;
}

void fps_capacity_free(fps_capacity *model)
{
    g_free(model->units);
    fps_list_clear(model->workers);
    g_free(model);
}

static struct worker *worker_at(fps_capacity *model, fps_worker_rank rank)
{
    while (model->workers.count <= rank)
        fps_list_add(model->workers)->slowness = 1;
    return &model->workers.at[rank];
}

static void add_to_window(const struct fps_plan *plan, struct window *window,
                          const struct fps_timing *timing)
{
    window->tasks += !timing->continues;
    window->attempts += timing->continues ? 0 : timing->passes;
    window->compute_seconds += timing->compute_seconds;
    window->fetch_cpu_seconds += timing->fetch_cpu_seconds;
    window->thread_seconds += timing->compute_seconds * (double)MIN(timing->threads, timing->count);
    window->fixed_seconds +=
        timing->continues ? 0 : fmax(timing->elapsed_seconds - timing->compute_seconds, 0);
    for (size_t i = 0; i < timing->count; i++) {
        window->cpu_seconds += timing->cpu_seconds[i];
        window->records += fps_unit_records(&plan->units.at[timing->units[i]]) * timing->passes;
    }
}

void fps_capacity_observe(fps_capacity *model, fps_worker_rank rank,
                          const struct fps_timing *timing)
{
    add_to_window(model->plan, &worker_at(model, rank)->window, timing);
    for (size_t i = 0; i < timing->count; i++) {
        struct unit *unit = &model->units[timing->units[i]];
        if (unit->rank != rank)
            unit->cpu_seconds = unit->runs = 0;
        unit->rank = rank;
        unit->cpu_seconds += timing->cpu_seconds[i];
        unit->runs++;
    }
}

static void measure_slowness(fps_capacity *model)
{
    FPS_EACH (worker, model->workers)
        worker->seen_cpu = worker->seen_cost = 0;
    for (struct unit *unit = model->units; unit < model->units + model->plan->units.count; unit++) {
        if (unit->runs > 0) {
            model->workers.at[unit->rank].seen_cpu += unit->cpu_seconds;
            model->workers.at[unit->rank].seen_cost += unit->cost * unit->runs;
        }
    }
    FPS_EACH (worker, model->workers)
        if (worker->seen_cpu > 0 && worker->seen_cost > 0)
            worker->slowness = worker->seen_cpu / worker->seen_cost;
}

/* A unit's cost is the curve's, drawn towards the unit's own timings as they add up. */
static void fit_costs(fps_capacity *model)
{
    const struct fps_plan *plan = model->plan;
    struct fps_cost_curve_samples samples = {0};
    for (size_t u = 0; u < plan->units.count; u++) {
        struct unit *unit = &model->units[u];
        if (unit->runs > 0) {
            double sample = unit->cpu_seconds / unit->runs / model->workers.at[unit->rank].slowness;
            unit->measured += fmax(GAIN, 1.0 / (unit->windows + 1)) * (sample - unit->measured);
        }
        if (unit->runs > 0 || unit->windows > 0)
            fps_cost_curve_sample(&samples, &plan->units.at[u], unit->measured);
    }
    model->curve = fps_cost_curve_fit(&samples);
    for (size_t u = 0; u < plan->units.count; u++) {
        struct unit *unit = &model->units[u];
        double expected = fps_cost_curve_seconds(&model->curve, &plan->units.at[u]);
        double trust = unit->windows / (unit->windows + 1.0);
        unit->cost = fmax(expected + trust * (unit->measured - expected), TINY_SECONDS);
    }
}

static struct fps_speed_model speed_in(const struct worker *worker, const struct window *window)
{
    double stretch =
        fmax(window->thread_seconds, TINY_SECONDS) / fmax(window->cpu_seconds, TINY_SECONDS);
    return (struct fps_speed_model){
        .fixed_seconds = fmax(window->fixed_seconds / window->attempts, TINY_SECONDS),
        .rate = worker->slowness * stretch,
        .noise = FIRST_NOISE,
        .records_per_second =
            window->records / fmax(window->fixed_seconds + window->compute_seconds, TINY_SECONDS),
        .slowness = worker->slowness,
    };
}

/* Prefetching may or may not have taken its CPU time from the updates, and it will end. So of the
 * speeds that the window allows, this keeps the one nearest to the previous estimate. */
static void discount_fetching(struct worker *worker)
{
    struct window *window = &worker->window;
    if (window->fetch_cpu_seconds == 0)
        return;
    double min = window->cpu_seconds / (window->cpu_seconds + window->fetch_cpu_seconds);
    double part = CLAMP(worker->speed.rate / speed_in(worker, window).rate, min, 1);
    window->compute_seconds *= part;
    window->thread_seconds *= part;
    if (worker->windows > 0)
        window->fixed_seconds =
            fmin(window->fixed_seconds, worker->speed.fixed_seconds * window->attempts);
}

/* The logarithm of the measured time over the predicted. */
static double error_in(const struct worker *worker, const struct window *window)
{
    struct fps_speed_model seen = speed_in(worker, window);
    double compute_seconds = window->compute_seconds / window->attempts;
    return worker->windows == 0 ? 0
                                : log((seen.fixed_seconds + compute_seconds) /
                                      (worker->speed.fixed_seconds +
                                       compute_seconds * worker->speed.rate / seen.rate));
}

/* `common_error` is the error that all workers share. It unbalances nothing, so it is not noise. */
static void update_speed(struct worker *worker, const struct window *window, double common_error)
{
    struct fps_speed_model seen = speed_in(worker, window);
    struct fps_speed_model *speed = &worker->speed;
    double error = error_in(worker, window);
    if (worker->windows++ == 0) {
        *speed = seen;
        return;
    }
    /* Under a CPU quota a short task runs at full speed, which says nothing of a longer one. */
    bool burst = error < 0 &&
                 window->compute_seconds + window->fixed_seconds < BURST_SECONDS * window->tasks;
    double jump = fmax(MIN_JUMP, 3 * speed->noise);
    bool jumped = fabs(error) > jump && !burst;
    /* One jump is a change of speed, and the window after it may still show it. More are noise. */
    if (!jumped || worker->jumps > 1.2)
        speed->noise += fmax(GAIN, 1 / (++worker->checks + 0.5)) *
                        (fmin(fabs(error - common_error), jump) - speed->noise);
    worker->jumps = worker->jumps * (1 - MIN_GAIN) + jumped;
    if (jumped)
        worker->windows = 1; /* the past no longer applies */
    double gain =
        fmax(CLAMP(GAIN * QUIET_NOISE / speed->noise, MIN_GAIN, GAIN), 1.0 / worker->windows);
    worker->rate_change = 1 + gain * (seen.rate / speed->rate - 1);
    worker->fixed_change = 1 + gain * (seen.fixed_seconds / speed->fixed_seconds - 1);
    speed->rate *= worker->rate_change;
    speed->fixed_seconds *= worker->fixed_change;
    speed->records_per_second += gain * (seen.records_per_second - speed->records_per_second);
    speed->slowness = seen.slowness;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The lower median, over the workers of the last window, of the member at `offset`. */
static double median_of(const fps_capacity *model, size_t offset)
{
    g_autofree double *values = g_new0(double, model->workers.count + 1);
    size_t count = 0;
    FPS_EACH (worker, model->workers)
        if (!worker->sat_out)
            values[count++] = G_STRUCT_MEMBER(double, worker, offset);
    qsort(values, count, sizeof *values, ascending);
    return values[count > 0 ? (count - 1) / 2 : 0];
}

static void clear_changes(fps_capacity *model)
{
    FPS_EACH (worker, model->workers)
        worker->rate_change = worker->fixed_change = 0;
}

static void update_speeds(fps_capacity *model)
{
    size_t active = 0;
    clear_changes(model);
    FPS_EACH (worker, model->workers) {
        worker->sat_out = worker->window.attempts == 0;
        if (!worker->sat_out)
            discount_fetching(worker);
        worker->error = worker->sat_out ? 0 : error_in(worker, &worker->window);
        active += !worker->sat_out;
    }
    double common_error = active > 2 ? median_of(model, offsetof(struct worker, error)) : 0;
    FPS_EACH (worker, model->workers) {
        if (!worker->sat_out)
            update_speed(worker, &worker->window, common_error);
        worker->window = (struct window){0};
    }
}

static void keep_samples(fps_capacity *model)
{
    for (struct unit *unit = model->units; unit < model->units + model->plan->units.count; unit++)
        if (unit->runs > 0)
            unit->sample =
                (struct fps_unit_sample){unit->rank, unit->cpu_seconds / unit->runs,
                                         unit->cost * model->workers.at[unit->rank].slowness};
}

void fps_capacity_close_window(fps_capacity *model)
{
    keep_samples(model);
    /* Costs and slownesses each need the other. At first, alternate until they agree. */
    for (int pass = model->fitted ? 1 : FIRST_FIT_PASSES; pass > 0; pass--) {
        measure_slowness(model);
        fit_costs(model);
    }
    measure_slowness(model);
    model->fitted = true;

    update_speeds(model);
    for (struct unit *unit = model->units; unit < model->units + model->plan->units.count; unit++) {
        unit->windows += unit->runs > 0;
        unit->cpu_seconds = unit->runs = 0;
    }
    model->median = (struct fps_speed_model){
        median_of(model, offsetof(struct worker, speed.fixed_seconds)),
        median_of(model, offsetof(struct worker, speed.rate)),
        median_of(model, offsetof(struct worker, speed.noise)),
        median_of(model, offsetof(struct worker, speed.records_per_second)),
        median_of(model, offsetof(struct worker, speed.slowness))};
}

void fps_capacity_observe_probe(fps_capacity *model, fps_worker_rank rank,
                                const struct fps_timing *timing)
{
    clear_changes(model);
    if (!model->fitted || timing->count == 0)
        return;
    struct window window = {0};
    add_to_window(model->plan, &window, timing);
    double cost = 0;
    for (size_t i = 0; i < timing->count; i++)
        cost += model->units[timing->units[i]].cost * timing->passes;
    struct worker *worker = worker_at(model, rank);
    worker->slowness = fmax(window.cpu_seconds, TINY_SECONDS) / cost;
    update_speed(worker, &window, 0);
}

void fps_capacity_follow(fps_capacity *model, const fps_capacity *leader)
{
    for (size_t rank = 0; rank < MIN(model->workers.count, leader->workers.count); rank++) {
        struct worker *worker = &model->workers.at[rank];
        const struct worker *seen = &leader->workers.at[rank];
        if (worker->sat_out && seen->rate_change > 0) {
            worker->speed.rate *= seen->rate_change;
            worker->speed.fixed_seconds *= seen->fixed_change;
        }
    }
}

bool fps_capacity_is_fitted(const fps_capacity *model)
{
    return model->fitted;
}

double fps_capacity_cost(const fps_capacity *model, uint64_t unit)
{
    return model->units[unit].cost;
}

struct fps_speed_model fps_capacity_speed(const fps_capacity *model, fps_worker_rank rank)
{
    bool known = rank < model->workers.count && model->workers.at[rank].windows > 0;
    return known ? model->workers.at[rank].speed : model->median;
}

struct fps_speed_model fps_capacity_median_speed(const fps_capacity *model)
{
    return model->median;
}

struct fps_cost_curve fps_capacity_curve(const fps_capacity *model)
{
    return model->curve;
}

bool fps_capacity_sample(const fps_capacity *model, uint64_t unit, struct fps_unit_sample *sample)
{
    *sample = model->units[unit].sample;
    return model->units[unit].windows > 0;
}
