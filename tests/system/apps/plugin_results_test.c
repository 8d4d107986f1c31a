/* What plug-ins compute, wherever they run. */
#include "common/base/random.h"
#include "tests/support/quota.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/plugins.h"

#include <stdio.h>
#include <string.h>

enum {
    VERTICES = 200,
    ITERATIONS = 3, /* as in plugins_job */
};

/* The weight of the arc from the second index to the first; 0 where there is none. */
static double weights[VERTICES][VERTICES];

/* Vertex v has about 1 + VERTICES × density / √(v + 1) records. Its id is its index. */
static const char *draw_edges(double density, bool backwards)
{
    struct fps_random random = {7};
    g_autoptr(GString) text = g_string_new(NULL);
    for (int v = 0; v < VERTICES; v++)
        for (int u = 0; u < VERTICES; u++) {
            bool linked =
                u == (v + 1) % VERTICES || fps_random_real(&random) < density / sqrt(v + 1);
            weights[v][u] = linked ? (double)(1 + fps_random_below(&random, 4)) : 0;
            char line[64];
            snprintf(line, sizeof line, "%d %d %g\n", u, v, weights[v][u]);
            if (linked)
                g_string_insert(text, backwards ? 0 : -1, line);
        }
    return test_format("%s", text->str);
}

static const char *job_on_random_graph(const char *name, bool backwards)
{
    return test_format("%s --set params.weighted=true",
                       plugins_job(name, draw_edges(0.3, backwards)));
}

static void read_rows(const char *folder, size_t width, double *cells)
{
    char *at = strchr(test_read(test_format("%s/rows.tsv", folder)), '\n');
    for (size_t v = 0; v < VERTICES; v++) {
        ck_assert_double_eq(g_ascii_strtod(at, &at), (double)v);
        for (size_t k = 0; k < width; k++)
            cells[v * width + k] = g_ascii_strtod(at, &at);
    }
    ck_assert_str_eq(at, "\n");
}

static int reference_label(const int *labels, int v, double inertia)
{
    double votes[VERTICES] = {0};
    votes[labels[v]] = inertia;
    for (int u = 0; u < VERTICES; u++)
        votes[labels[u]] += weights[v][u];
    int best = 0;
    for (int label = 0; label < VERTICES; label++)
        best = votes[label] > votes[best] ? label : best;
    return best;
}

START_TEST(labels_match_a_reference_loop)
{
    struct cluster cluster = plugins_start_cluster(1, 2);
    json_t *summary =
        ctl_json(&cluster, "run %s --set params.inertia=2.5", job_on_random_graph("labels", false));
    int labels[ITERATIONS + 1][VERTICES];
    for (int i = 0; i <= ITERATIONS; i++)
        for (int v = 0; v < VERTICES; v++)
            labels[i][v] = i == 0 ? v : reference_label(labels[i - 1], v, 2.5);
    double rows[VERTICES];
    read_rows("labels-out", 1, rows);
    double changed = 0;
    for (int v = 0; v < VERTICES; v++) {
        ck_assert_double_eq(rows[v], labels[ITERATIONS][v]);
        changed += labels[ITERATIONS][v] != labels[ITERATIONS - 1][v];
    }
    assert_number(summary, "metrics.changed", changed);
    ck_assert_double_ge(fps_json_number_at(summary, "units"), 64);
}
END_TEST

static double reference_distance(double (*points)[2], int v, const double *point)
{
    double sum = 0;
    for (int u = 0; u < VERTICES; u++)
        sum += weights[v][u] * hypot(points[u][0] - point[0], points[u][1] - point[1]);
    return sum;
}

START_TEST(medoids_match_a_reference_loop)
{
    struct cluster cluster = plugins_start_cluster(1, 2);
    const char *job = test_format("%s --set params.width=2", job_on_random_graph("medoid", false));
    ctl_run(&cluster, 0, "run %s --set iterations=1 --output first", job);
    json_t *summary = ctl_json(&cluster, "run %s --set iterations=2", job);
    double before[VERTICES][2], after[VERTICES][2];
    read_rows("first", 2, (double *)before);
    read_rows("medoid-out", 2, (double *)after);
    double total = 0;
    for (int v = 0; v < VERTICES; v++) {
        double min = INFINITY;
        bool is_a_record = false;
        for (int u = 0; u < VERTICES; u++)
            if (weights[v][u] > 0) {
                min = fmin(min, reference_distance(before, v, before[u]));
                is_a_record |= before[u][0] == after[v][0] && before[u][1] == after[v][1];
            }
        ck_assert(is_a_record);
        ck_assert_double_eq_tol(reference_distance(before, v, after[v]), min, 1e-9);
        total += min;
    }
    ck_assert_double_gt(total, 1);
    ck_assert_double_eq_tol(fps_json_number_at(summary, "metrics.distance"), total, 1e-6);
}
END_TEST

START_TEST(the_digest_depends_on_the_seed_but_not_on_workers_threads_or_order)
{
    struct cluster one = plugins_start_cluster(1, 1);
    const char *digest = cluster_digest(&one, job_on_random_graph("medoid", false));
    ck_assert_str_ne(
        cluster_digest(&one, test_format("%s --set seed=9", job_on_random_graph("medoid", false))),
        digest);
    const char *job = job_on_random_graph("medoid", true);
    for (unsigned i = 0; i < 3; i++) {
        const char *line = test_format("flexpsctl run %s --local --plugin-dir plugins --json "
                                       "--workers %d --threads %d --set units=%u",
                                       job, i == 0 ? 1 : 3, i == 1 ? 1 : 2, 50 + i);
        ck_assert_str_eq(summary_digest(system_json(command_run(0, "%s", line)->out)), digest);
    }
}
END_TEST

START_TEST(init_continues_exactly_and_new_ids_get_the_initializer)
{
    struct cluster cluster = plugins_start_cluster(1, 1);
    const char *job = test_format("%s --set params.width=3", job_on_random_graph("medoid", false));
    ctl_run(&cluster, 0, "run %s --set iterations=1 --output first", job);
    ck_assert_str_eq(
        cluster_digest(&cluster, test_format("%s --set iterations=2 --set init=first", job)),
        cluster_digest(&cluster, job));
    assert_contains(ctl_run(&cluster, 2, "run %s --set init=first --set params.width=2", job)->err,
                    "rows.tsv");

    test_write("earlier/rows.tsv", "id\tv0\ngone\t1\nbo\t-0.5\n");
    ctl_run(&cluster, 0, "run %s --set init=earlier", plugins_job("trial", "ada bo\n"));
    ck_assert_str_eq(test_read("trial-out/rows.tsv"), "id\tv0\nbo\t2.5\nada\t6\n");
}
END_TEST

START_TEST(a_job_stops_when_no_row_changes_unless_told_not_to)
{
    struct cluster cluster = plugins_start_cluster(1, 1);
    const char *job = test_format("%s --set params.step=0", plugins_job("trial", TINY_EDGES));
    json_t *summary = ctl_json(&cluster, "run %s", job);
    assert_member(summary, "stop_reason", "converged");
    assert_number(summary, "iterations", 1);
    summary = ctl_json(&cluster, "run %s --set params.stop_early=false", job);
    assert_member(summary, "stop_reason", "iterations");
    assert_number(summary, "metrics.turns", 5 * ITERATIONS);
}
END_TEST

START_TEST(the_example_jobs_run_as_they_are)
{
    const char *line =
        test_format("flexpsctl run --local --plugin-dir %s %s", test_build_path("plugins"),
                    test_source_path("conf/examples/plugins"));
    command_run(0, "%s/medoid.json", line);
    command_run(0, "%s/labels.json", line);
    assert_contains(test_read("labels-out/rows.tsv"), "dot\t0\neve\t4\n");
    assert_contains(test_read("medoid-out/rows.npy"), "NUMPY");
}
END_TEST

static test_quota *quota;

/* These two run outside the test's process, so the cgroup goes even if it fails. */
static void make_quota(void)
{
    g_autoptr(GError) error = NULL;
    assert_ok((quota = test_quota_new(10, &error)) != NULL, error);
}

static void remove_quota(void)
{
    g_clear_pointer(&quota, test_quota_free);
}

START_TEST(units_leave_a_slow_worker_and_the_digest_stays)
{
    struct cluster cluster = plugins_start_cluster(1, 1);
    const char *job =
        test_format("%s --set params.width=4 --set params.stop_early=false --set iterations=12",
                    plugins_job("medoid", draw_edges(4, false)));
    const char *digest = cluster_digest(&cluster, job);
    g_autoptr(GError) error = NULL;
    assert_ok(test_quota_lift(quota, &error), error);
    plugins_start_worker(&cluster, "plugins", 1, test_quota_folder(quota));
    cluster_await_workers(&cluster, 2);
    assert_ok(test_quota_set(quota, 10, &error), error);
    json_t *summary = ctl_json(&cluster, "run %s --set min_workers=2", job);
    assert_ok(test_quota_lift(quota, &error), error);
    ck_assert_str_eq(summary_digest(summary), digest);
    ck_assert_double_gt(fps_json_number_at(summary, "moves.units"), 0);
    json_t *slow = system_json_find(fps_json_at(summary, "workers"), "name", "w2");
    ck_assert_double_lt(fps_json_number_at(slow, "units"),
                        fps_json_number_at(summary, "units") / 3);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("plugin_results");
    TCase *results = system_case(suite, "results");
    tcase_add_test(results, labels_match_a_reference_loop);
    tcase_add_test(results, medoids_match_a_reference_loop);
    tcase_add_test(results, the_digest_depends_on_the_seed_but_not_on_workers_threads_or_order);
    tcase_add_test(results, init_continues_exactly_and_new_ids_get_the_initializer);
    tcase_add_test(results, a_job_stops_when_no_row_changes_unless_told_not_to);
    tcase_add_test(results, the_example_jobs_run_as_they_are);
    TCase *stragglers = system_case(suite, "stragglers");
    const struct test_skip *skip = test_lacks_quotas();
    if (skip == NULL) {
        test_run_alone();
        tcase_add_unchecked_fixture(stragglers, make_quota, remove_quota);
    }
    test_add_unless(skip, stragglers, units_leave_a_slow_worker_and_the_digest_stays);
    return suite;
}
