/* Every solver of least squares on every shape, and how the one that `auto` picks compares. An
 * argument keeps the shapes whose name holds it. */
#include "tests/bench/support/shapes.h"

#include <math.h>
#include <stdio.h>

#define CLOSE_TO_BEST 1.25
#define SAME_OBJECTIVE 1e-5
#define ENOUGH_SECONDS 1.0 /* of a solver's repeats on one shape */

enum {
    SOLVERS = 4,
    MAX_REPEATS = 5,
};

static const struct shape shapes[] = {
    {2000, 20, 0, 2, INDEPENDENT},       {200000, 50, 0, 2, INDEPENDENT},
    {50000, 300, 0, 2, LATENT_FACTORS},  {20000, 1000, 0, 10, INDEPENDENT},
    {10000, 1500, 0, 2, LATENT_FACTORS}, {15000, 3000, 0, 2, INDEPENDENT},
    {15000, 3000, 0, 2, AUTOCORRELATED}, {1000, 5000, 0, 2, INDEPENDENT},
    {200000, 300, 20, 2, INDEPENDENT},   {100000, 1500, 40, 10, AUTOCORRELATED},
    {50000, 4000, 20, 2, INDEPENDENT},   {100000, 4000, 40, 2, AUTOCORRELATED},
    {10000, 100000, 20, 2, INDEPENDENT},
};

static const struct solver {
    const char *name, *params;
} solvers[SOLVERS] = {
    {"lbfgs", "\"lbfgs\""},
    {"exact", "\"exact\""},
    {"block of 256", "\"block\", \"block\": 256"},
    {"block of 1024", "\"block\", \"block\": 1024"},
};

struct result {
    bool is_feasible; /* the planner considered it, and did not rule it out */
    double predicted_seconds, seconds, objective, iterations;
};

/* Under `operators`, no run finds an earlier one's Gram matrix. */
static void write_job(const char *input, const char *solver)
{
    bench_write(
        "job.json",
        bench_format("{\"app\": \"linear\", %s, \"optimize\": \"operators\", "
                     "\"keep_input\": false, \"iterations\": 10000, \"params\": {\"loss\": "
                     "\"squared\", \"classify\": true, \"tolerance\": 1e-8, \"solver\": %s}}",
                     input, solver));
}

static size_t solver_named(const json_t *alternative)
{
    size_t s = 0;
    while (strcmp(solvers[s].name, fps_json_text_at(alternative, "choice")) != 0)
        s++;
    return s;
}

/* Fills in each solver's predicted time, and returns the solver that the planner chose. */
static size_t read_plan(const char *input, struct result *results)
{
    write_job(input, "\"auto\"");
    g_autoptr(json_t) report = bench_flexpsctl(ARGV("check", "job.json"), NULL);
    const json_t *learner = json_array_get(fps_json_at(report, "plan.steps"), 1),
                 *rejected = fps_json_at(learner, "rejected");
    double seconds = fps_json_number_at(learner, "predicted_seconds");
    results[solver_named(learner)] = (struct result){true, .predicted_seconds = seconds};
    for (size_t i = 0; i < json_array_size(rejected); i++) {
        const json_t *alternative = json_array_get(rejected, i);
        results[solver_named(alternative)] = (struct result){
            *fps_json_text_at(alternative, "obstacle") == '\0',
            .predicted_seconds = seconds + fps_json_number_at(alternative, "slower_seconds")};
    }
    return solver_named(learner);
}

static void measure(const char *input, const struct solver *solver, struct result *result)
{
    struct bench_samples times = {0};
    write_job(input, solver->params);
    for (double spent = 0; spent < ENOUGH_SECONDS && times.values.count < MAX_REPEATS;) {
        g_autoptr(json_t) summary =
            bench_flexpsctl(ARGV("run", "job.json", "--local", "--state-dir", "state"), NULL);
        bench_add(&times, fps_json_number_at(summary, "seconds.train"));
        spent += fps_json_number_at(summary, "seconds.train");
        result->objective = fps_json_number_at(summary, "metrics.objective");
        result->iterations = fps_json_number_at(summary, "iterations");
    }
    result->seconds = bench_median(&times);
    printf("    %-14s %8.3f s, predicted %8.3f; %4.0f iterations to %.9g\n", solver->name,
           result->seconds, result->predicted_seconds, result->iterations, result->objective);
}

struct totals {
    unsigned shapes, close, wins[SOLVERS];
    double worst_ratio, worst_gap;
};

static void compare(const struct shape *shape, struct totals *totals)
{
    printf("  %s\n", shape_name(shape));
    bench_remove("state");
    const char *input = shape_write(shape);
    struct result results[SOLVERS] = {0};
    size_t chosen = read_plan(input, results), best = chosen;
    double min = INFINITY, max = 0;
    for (size_t s = 0; s < SOLVERS; s++)
        if (results[s].is_feasible)
            measure(input, &solvers[s], &results[s]);
    for (size_t s = 0; s < SOLVERS; s++) {
        if (!results[s].is_feasible)
            continue;
        best = results[s].seconds < results[best].seconds ? s : best;
        min = fmin(min, results[s].objective);
        max = fmax(max, results[s].objective);
    }
    double ratio = results[chosen].seconds / results[best].seconds;
    printf("    auto picks %s: %.2f of the fastest\n", solvers[chosen].name, ratio);
    totals->shapes++;
    totals->close += ratio <= CLOSE_TO_BEST;
    totals->wins[best]++;
    totals->worst_ratio = fmax(totals->worst_ratio, ratio);
    totals->worst_gap = fmax(totals->worst_gap, max / min - 1);
}

int main(int argc, char **argv)
{
    bench_start("Solvers of least squares on two cores");
    struct totals totals = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++)
        if (argc < 2 || strstr(shape_name(&shapes[i]), argv[1]) != NULL)
            compare(&shapes[i], &totals);
    printf("  wins: lbfgs %u, exact %u, block %u\n", totals.wins[0], totals.wins[1],
           totals.wins[2] + totals.wins[3]);
    printf("  auto's worst choice takes %.2f of the fastest\n", totals.worst_ratio);
    printf("  objectives differ by at most %.2g (target: %g)\n", totals.worst_gap, SAME_OBJECTIVE);
    bench_report("shapes where auto is over 1.25 of the fastest", "", totals.shapes - totals.close,
                 totals.shapes, 0.1);
    return 0;
}
