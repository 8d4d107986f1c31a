/* The four load-balancing policies on real daemons, in every scenario. Policies take turns, and
 * each ratio is the median over repeats. Writes scheduler.md and scheduler.svg into the build
 * folder.
 *
 * Usage: scheduler [TURNS [PATTERN]], where PATTERN is a regular expression that picks rows by
 * "scenario/workload". If $BENCH_KEEP names a folder, it gets the last adaptive run's output. */
#include "tests/bench/support/chart.h"
#include "tests/bench/support/trial.h"
#include "tests/bench/support/workloads.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum policy {
    ADAPTIVE,
    STATIC,
    LINEAR,
    QUEUE,
    POLICIES,
};

enum {
    MAX_REPEATS = 15,
    DEFAULT_REPEATS = 3,
};

static const char *const policies[POLICIES] = {"adaptive", "static", "linear", "queue"};

/* One workload in one scenario. */
struct row {
    struct trial trials[MAX_REPEATS][POLICIES];
    size_t repeats;
    GString *checks;
};

/* The median over repeats of an expression in `ours`, the adaptive trial, and `all` four. */
#define MEDIAN(row, expression)                                                                    \
    __extension__({                                                                                \
        struct bench_samples samples = {0};                                                        \
        for (size_t rep = 0; rep < (row)->repeats; rep++) {                                        \
            G_GNUC_UNUSED const struct trial *all = (row)->trials[rep], *ours = &all[ADAPTIVE];    \
            bench_add(&samples, (expression));                                                     \
        }                                                                                          \
        bench_median(&samples);                                                                    \
    })

static double time_ratio(const struct row *row, enum policy other)
{
    return MEDIAN(row, ours->train_seconds / all[other].train_seconds);
}

static void check_range(struct row *row, const char *what, double value, double min, double max)
{
    bool met = value >= min && value <= max;
    g_string_append_printf(row->checks, "%s%s %.3g%s", row->checks->len > 0 ? "; " : "", what,
                           value,
                           met ? "" : bench_format(" (**missed**: %g)", value < min ? min : max));
}

static void evaluate_one_slow(struct row *row)
{
    check_range(row, "over static", time_ratio(row, STATIC), 0, 0.46);
    check_range(row, "settled over limit", MEDIAN(row, trial_steady_ratio(ours, 0)), 0, 1.15);
}

static void evaluate_graded(struct row *row)
{
    check_range(row, "settled over limit", MEDIAN(row, trial_steady_ratio(ours, 0)), 0, 1.07);
}

static double late_moves(const struct trial *trial)
{
    double units = 0;
    for (size_t i = MAX_ITERATIONS / 4; i < MAX_ITERATIONS; i++)
        units += trial->iterations[i].moved_units;
    return units;
}

static void evaluate_equal(struct row *row)
{
    check_range(row, "over static", time_ratio(row, STATIC), 0, 1.03);
    check_range(row, "units moved after iteration 5", MEDIAN(row, late_moves(ours)), 0, 0);
    check_range(row, "loans in all", MEDIAN(row, ours->lent_units), 0, INFINITY);
}

static void evaluate_change(struct row *row)
{
    check_range(row, "iterations to settle after the change",
                MEDIAN(row, trial_time_to_steady(ours, 1)), 0, 3);
    check_range(row, "after recovery", MEDIAN(row, trial_time_to_steady(ours, 2)), 0, 3);
    check_range(row, "share regained", MEDIAN(row, trial_steady_share(ours, 2, 0)), 0.85, INFINITY);
}

static void evaluate_quadratic(struct row *row)
{
    check_range(row, "error of a worker's round", MEDIAN(row, ours->round_error), 0, 0.1);
    check_range(row, "of a unit", MEDIAN(row, ours->unit_error), 0, 0.1);
    check_range(row, "over proportional", MEDIAN(row, ours->unit_error / ours->proportional_error),
                0, 0.5);
    check_range(row, "settled in iteration", MEDIAN(row, trial_time_to_steady(ours, 0)), 0, 3);
    check_range(row, "over linear", time_ratio(row, LINEAR), 0, 1);
}

static void evaluate_slow_links(struct row *row)
{
    check_range(row, "over static", time_ratio(row, STATIC), 0, 1.05);
    check_range(row, "units refused", MEDIAN(row, ours->refused_units), 1, INFINITY);
    check_range(row, "moved", MEDIAN(row, ours->moved_units), 0, INFINITY);
}

static void evaluate_join(struct row *row)
{
    check_range(row, "iterations to carry its share",
                MEDIAN(row, trial_time_to_share(ours, 1, THROTTLED_WORKERS - 1)), 0, 3);
    check_range(row, "share", MEDIAN(row, trial_steady_share(ours, 1, THROTTLED_WORKERS - 1)), 0.85,
                INFINITY);
}

#define ONE_SLOW                                                                                   \
    {                                                                                              \
        40, 40, 40, 10                                                                             \
    }
#define EQUAL                                                                                      \
    {                                                                                              \
        40, 40, 40, 40                                                                             \
    }

static const struct scenario {
    const char *name, *title;
    const char *workloads;
    void (*evaluate)(struct row *row);
    struct phase phases[MAX_PHASES];
    unsigned iterations;
    unsigned megabits;
} scenarios[] = {
    {"one-slow",
     "Workers at 40/40/40/10%",
     "pagerank mf lda medoid",
     evaluate_one_slow,
     {{0, ONE_SLOW}},
     20,
     0},
    {"graded",
     "Workers at 40/30/20/10%",
     "mf medoid",
     evaluate_graded,
     {{0, {40, 30, 20, 10}}},
     20,
     0},
    {"equal", "Equal workers", "pagerank medoid", evaluate_equal, {{0, EQUAL}}, 20, 0},
    {"change",
     "The slow worker changes, then recovers",
     "medoid",
     evaluate_change,
     {{0, ONE_SLOW}, {6, {10, 40, 40, 40}}, {13, EQUAL}},
     20,
     0},
    {"join",
     "A fourth worker joins",
     "medoid",
     evaluate_join,
     {{0, {40, 40, 40, 0}}, {8, EQUAL}},
     20,
     0},
    {"skew-equal",
     "Skewed data, equal workers",
     "medoid-enron medoid-zipf",
     evaluate_quadratic,
     {{0, EQUAL}},
     20,
     0},
    {"skew-slow",
     "Skewed data, workers at 40/40/40/10%",
     "medoid-enron medoid-zipf",
     evaluate_quadratic,
     {{0, ONE_SLOW}},
     20,
     0},
    {"links",
     "A slow worker, 10 Mbit/s links, 5 iterations",
     "pagerank-dense",
     evaluate_slow_links,
     {{0, ONE_SLOW}},
     5,
     10},
};

struct results {
    size_t repeats;
    GString *table;
    FPS_LIST(struct chart_group) groups;
};

static void run_repeats(struct row *row, struct throttled_cluster *cluster,
                        const struct scenario *scenario, const char *job)
{
    for (size_t rep = 0; rep < row->repeats; rep++) {
        for (size_t n = 0; n < POLICIES; n++) {
            size_t p = (n + rep) % POLICIES; /* nobody always goes first */
            row->trials[rep][p] =
                trial_run(cluster, job, policies[p], scenario->iterations, scenario->phases);
            if (strcmp(row->trials[rep][p].digest, row->trials[0][ADAPTIVE].digest) != 0)
                bench_die("%s gave another model under %s", job, policies[p]);
            if (p == ADAPTIVE && g_getenv("BENCH_KEEP") != NULL)
                bench_run(ARGV("cp", "-rT", "out", bench_env_path("BENCH_KEEP")), NULL);
        }
    }
}

static void run_row(struct results *results, struct throttled_cluster *cluster,
                    const struct scenario *scenario, const char *workload)
{
    const char *job = workload_job(workload);
    if (job == NULL)
        return;
    g_autofree struct row *row = g_new0(struct row, 1);
    g_autoptr(GString) checks = row->checks = g_string_new(NULL);
    row->repeats = results->repeats;
    run_repeats(row, cluster, scenario, job);
    scenario->evaluate(row);
    check_range(
        row, "over the best baseline",
        fmax(time_ratio(row, STATIC), fmax(time_ratio(row, LINEAR), time_ratio(row, QUEUE))), 0,
        1.05);

    struct chart_group *group = fps_list_add(results->groups);
    *group = (struct chart_group){scenario->title, bench_format("%s", workload), {0}};
    size_t start = results->table->len;
    g_string_append_printf(results->table, "| %s | %s |", scenario->title, workload);
    for (size_t p = 0; p < POLICIES; p++) {
        group->values[p] = MEDIAN(row, all[p].train_seconds / all[STATIC].train_seconds);
        g_string_append_printf(results->table, " %.2f |", MEDIAN(row, all[p].train_seconds));
    }
    g_string_append_printf(results->table, " %s |\n", checks->str);
    fputs(results->table->str + start, stdout);
}

static void run_scenario(struct results *results, const struct scenario *scenario,
                         const char *pattern)
{
    g_auto(GStrv) workloads = g_strsplit(scenario->workloads, " ", -1);
    for (char **workload = workloads; *workload != NULL; workload++) {
        if (!g_regex_match_simple(pattern, bench_format("%s/%s", scenario->name, *workload), 0, 0))
            continue;
        struct throttled_cluster cluster;
        throttled_cluster_start(&cluster, scenario->megabits);
        run_row(results, &cluster, scenario, *workload);
        throttled_cluster_stop(&cluster);
    }
}

int main(int argc, char **argv)
{
    struct results results = {DEFAULT_REPEATS, g_string_new(NULL), {0}};
    if (argc > 3 || (argc > 1 && !g_ascii_string_to_unsigned(argv[1], 10, 1, MAX_REPEATS,
                                                             &results.repeats, NULL)))
        bench_die("usage: scheduler [TURNS [PATTERN]]");
    bench_start("The scheduler on real daemons: seconds of training");
    g_string_append(results.table,
                    "| Scenario | Job | adaptive | static | linear | queue | Adaptive against its "
                    "targets |\n|---|---|--:|--:|--:|--:|---|\n");
    fputs(results.table->str, stdout);
    for (size_t s = 0; s < G_N_ELEMENTS(scenarios); s++)
        run_scenario(&results, &scenarios[s], argc > 2 ? argv[2] : "");
    g_autofree char *svg = chart_svg("Training time, as a share of static hash partitioning's",
                                     policies, results.groups.at, results.groups.count, 1.25);
    bench_write(bench_build_path("scheduler.md"), results.table->str);
    bench_write(bench_build_path("scheduler.svg"), svg);
    fps_list_clear(results.groups);
    g_string_free(results.table, TRUE);
    return 0;
}
