#include "tests/bench/support/trial.h"

#include <math.h>

#define STEADY_WITHIN 1.1
#define FAIR_SHARE 0.85

static double relative_error(double predicted, double measured)
{
    return fabs(predicted - measured) / measured;
}

static double capacity_of(const struct phase *phase)
{
    double cores = 0;
    for (size_t w = 0; w < THROTTLED_WORKERS; w++)
        cores += phase->percents[w] / 100.0;
    return cores;
}

static void add_round(struct iteration *iteration, const json_t *round, const struct phase *phase,
                      struct bench_samples *errors)
{
    iteration->seconds += fps_json_number_at(round, "seconds");
    const json_t *workers = fps_json_at(round, "workers");
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i);
        size_t w = (size_t)(fps_json_text_at(worker, "name")[1] - '1');
        iteration->limit_seconds += fps_json_number_at(worker, "cpu_seconds") / capacity_of(phase);
        iteration->shares[w] +=
            fps_json_number_at(worker, "cpu_seconds") * 100 / MAX(phase->percents[w], 1);
        if (json_is_number(fps_json_at(worker, "predicted_seconds")))
            bench_add(errors, relative_error(fps_json_number_at(worker, "predicted_seconds"),
                                             fps_json_number_at(worker, "measured_seconds")));
    }
}

static size_t iteration_of(const json_t *round)
{
    return (size_t)fps_json_number_at(round, "iteration") - 1;
}

static void read_rounds(struct trial *trial, const json_t *rounds, const struct phase *phases,
                        const double *changed_at)
{
    struct bench_samples errors = {0};
    for (size_t r = 0, phase = 0; r < json_array_size(rounds); r++) {
        const json_t *round = json_array_get(rounds, r);
        if (phase + 1 < trial->phases && fps_json_number_at(round, "ended") > changed_at[phase + 1])
            trial->starts[++phase] = (unsigned)iteration_of(round);
        add_round(&trial->iterations[iteration_of(round)], round, &phases[phase], &errors);
    }
    for (struct iteration *iteration = trial->iterations;
         iteration < trial->iterations + trial->starts[trial->phases]; iteration++)
        for (size_t w = 0; w < THROTTLED_WORKERS; w++)
            iteration->shares[w] /= iteration->limit_seconds;
    trial->round_error = errors.values.count > 0 ? bench_median(&errors) : NAN;
}

static double records_of(const json_t *sample)
{
    return json_number_value(json_array_get(fps_json_at(sample, "moments"), 1));
}

static void read_samples(struct trial *trial, const json_t *samples)
{
    double seconds[THROTTLED_WORKERS] = {0}, records[THROTTLED_WORKERS] = {0};
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *sample = json_array_get(samples, i);
        seconds[(size_t)fps_json_number_at(sample, "worker")] +=
            fps_json_number_at(sample, "cpu_seconds");
        records[(size_t)fps_json_number_at(sample, "worker")] += records_of(sample);
    }
    struct bench_samples ours = {0}, proportional = {0};
    for (size_t i = 0; i < json_array_size(samples); i++) {
        const json_t *sample = json_array_get(samples, i);
        size_t w = (size_t)fps_json_number_at(sample, "worker");
        double measured = fps_json_number_at(sample, "cpu_seconds");
        bench_add(&ours, relative_error(fps_json_number_at(sample, "predicted_seconds"), measured));
        bench_add(&proportional,
                  relative_error(records_of(sample) * seconds[w] / records[w], measured));
    }
    trial->unit_error = bench_median(&ours);
    trial->proportional_error = bench_median(&proportional);
}

static void read_events(struct trial *trial, const json_t *events, const json_t *rounds)
{
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        if (strcmp(fps_json_text_at(event, "type"), "capacity") == 0)
            read_samples(trial, fps_json_at(event, "samples"));
        if (strcmp(fps_json_text_at(event, "type"), "handover") == 0 ||
            strcmp(fps_json_text_at(event, "type"), "rescue") == 0) {
            const json_t *round =
                json_array_get(rounds, (size_t)fps_json_number_at(event, "after_round"));
            trial->iterations[iteration_of(round)].moved_units +=
                fps_json_number_at(event, "units");
        }
    }
}

static unsigned count_workers(const struct phase *phase)
{
    unsigned count = 0;
    for (size_t w = 0; w < THROTTLED_WORKERS; w++)
        count += phase->percents[w] > 0;
    return count;
}

struct trial trial_run(struct throttled_cluster *cluster, const char *job, const char *policy,
                       unsigned iterations, const struct phase phases[MAX_PHASES])
{
    struct trial trial = {.phases = 1};
    throttled_cluster_set_workers(cluster, phases[0].percents);
    throttled_cluster_await_workers(cluster, count_workers(&phases[0]));
    g_autoptr(json_t) submitted =
        bench_flexpsctl(ARGV("--server", THROTTLED_URL, "run", job, "--detach", "--set",
                             bench_format("balance=%s", policy), "--set",
                             bench_format("iterations=%u", iterations)),
                        NULL);
    const char *id = fps_json_text_at(submitted, "id");
    double changed_at[MAX_PHASES] = {0};
    for (; trial.phases < MAX_PHASES && phases[trial.phases].iteration > 0; trial.phases++) {
        throttled_cluster_await_count(cluster, id, "iterations", phases[trial.phases].iteration);
        throttled_cluster_set_workers(cluster, phases[trial.phases].percents);
        changed_at[trial.phases] = (double)g_get_real_time() / 1e6;
    }
    throttled_cluster_await_count(cluster, id, "iterations", UINT32_MAX);
    throttled_cluster_set_workers(cluster, (const unsigned[THROTTLED_WORKERS]){0});

    g_autoptr(json_t) summary =
        bench_flexpsctl(ARGV("--server", THROTTLED_URL, "fetch", id, "--output", "out"), NULL);
    if (fps_json_number_at(summary, "iterations") != iterations)
        bench_die("%s did not run every iteration", job);
    trial.train_seconds = fps_json_number_at(summary, "seconds.train");
    trial.moved_units = fps_json_number_at(summary, "moves.units");
    trial.refused_units = fps_json_number_at(summary, "moves.refused");
    trial.lent_units = fps_json_number_at(summary, "moves.lent");
    trial.digest = bench_format("%s", fps_json_text_at(summary, "model_digest"));
    trial.starts[trial.phases] = iterations;
    g_autoptr(json_t) rounds = fps_json_from_lines(bench_read("out/rounds.jsonl"));
    g_autoptr(json_t) events = fps_json_from_lines(bench_read("out/events.jsonl"));
    read_rounds(&trial, rounds, phases, changed_at);
    read_events(&trial, events, rounds);
    return trial;
}

static double ratio_of(const struct iteration *iteration)
{
    return iteration->seconds / iteration->limit_seconds;
}

static unsigned middle_of(const struct trial *trial, size_t phase)
{
    return (trial->starts[phase] + trial->starts[phase + 1]) / 2;
}

double trial_steady_ratio(const struct trial *trial, size_t phase)
{
    struct bench_samples ratios = {0};
    for (unsigned i = middle_of(trial, phase); i < trial->starts[phase + 1]; i++)
        bench_add(&ratios, ratio_of(&trial->iterations[i]));
    return bench_median(&ratios);
}

double trial_steady_share(const struct trial *trial, size_t phase, size_t worker)
{
    struct bench_samples shares = {0};
    for (unsigned i = middle_of(trial, phase); i < trial->starts[phase + 1]; i++)
        bench_add(&shares, trial->iterations[i].shares[worker]);
    return bench_median(&shares);
}

double trial_time_to_steady(const struct trial *trial, size_t phase)
{
    double threshold = STEADY_WITHIN * trial_steady_ratio(trial, phase);
    unsigned first = trial->starts[phase] + (phase > 0);
    unsigned i = first;
    while (i + 1 < trial->starts[phase + 1] && ratio_of(&trial->iterations[i]) > threshold)
        i++;
    return i - first + 1;
}

double trial_time_to_share(const struct trial *trial, size_t phase, size_t worker)
{
    unsigned i = trial->starts[phase] + 1;
    while (i < trial->starts[phase + 1] && trial->iterations[i].shares[worker] < FAIR_SHARE)
        i++;
    return i - trial->starts[phase];
}
