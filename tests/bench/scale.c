/* The scheduler at sizes that two cores cannot host: the product's core, on virtual time. Speeds
 * are spread fourfold and drift in every round. Like all simulations, it runs under Check. */
#include "tests/bench/support/bench.h"
#include "tests/sim/sim.h"
#include "tests/sim/toy.h"
#include "tests/support/support.h"

#include <math.h>
#include <stdio.h>

enum {
    ITERATIONS = 20,
    UNITS_PER_WORKER = 50,
};

static const size_t sizes[] = {10, 37, 1000};
static const char *const policies[] = {"adaptive", "static", "linear", "queue"};

/* A tenth of a second for the records, and about as much again for their squares. */
static double unit_seconds(const struct fps_unit *unit)
{
    return 1e-4 * unit->moments[1] + 1e-6 * unit->moments[2];
}

struct result {
    double seconds, steady_ratio, plan_seconds;
};

static struct result simulate(size_t workers, const char *policy)
{
    g_autoptr(app_runner) job = toy_job(
        "stateless-toy",
        test_format("\"units\": %zu, \"iterations\": %d, \"balance\": \"%s\", \"params\": "
                    "{\"width\": 1, \"scale\": 1e-6, \"skewed\": true, \"unit_bytes\": 1000000}",
                    workers * UNITS_PER_WORKER, ITERATIONS, policy));
    g_autoptr(sim) cluster = sim_new(job, (struct sim_options){.seed = 1,
                                                               .noise = 0.01,
                                                               .bytes_per_second = 125e6,
                                                               .unit_seconds = unit_seconds});
    sim_add_drifting_workers(cluster, workers);
    struct result result = {0};
    struct bench_samples ratios = {0};
    for (int i = 0; i < ITERATIONS; i++) {
        double ratio = sim_run_drifting_round(cluster);
        if (i >= ITERATIONS / 2)
            bench_add(&ratios, ratio);
    }
    FPS_EACH (round, sim_history(cluster)->rounds)
        result.seconds += round->seconds;
    result.steady_ratio = bench_median(&ratios);
    result.plan_seconds = sim_history(cluster)->longest_step_seconds;
    return result;
}

START_TEST(simulated_cluster)
{
    struct result results[G_N_ELEMENTS(policies)];
    printf("Simulated: %zu workers, %zu units\n", sizes[_i], sizes[_i] * UNITS_PER_WORKER);
    for (size_t p = 0; p < G_N_ELEMENTS(policies); p++)
        results[p] = simulate(sizes[_i], policies[p]);
    bench_report("a settled round, against the limit", "x", results[0].steady_ratio, 1, 1.1);
    bench_report("the longest plan, in real CPU time", "ms", 1e3 * results[0].plan_seconds, 50, 1);
    for (size_t p = 1; p < G_N_ELEMENTS(policies); p++)
        bench_report(test_format("training time, against %s", policies[p]), "s", results[0].seconds,
                     results[p].seconds, 1.05);
    fflush(stdout);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulated scale");
    TCase *tcase = test_case(suite, "scale");
    tcase_set_timeout(tcase, 1800);
    tcase_add_loop_test(tcase, simulated_cluster, 0, G_N_ELEMENTS(sizes));
    return suite;
}
