/* The ranks are right, and the same on any cluster. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

static const struct {
    const char *file, *expected, *options;
} public_graphs[] = {
    {"Wiki-Vote.txt", "Wiki-Vote", ""},
    {"Email-Enron.txt", "Email-Enron", ""},
    {"Facebook.txt", "Facebook-undirected", "--set params.undirected=true"},
    {"email-Eu-core.txt.gz", "email-Eu-core", ""},
    {"karate.mtx", "karate", ""},
};

static json_t *rank_public_graph(const char *file, const char *options)
{
    test_write("job.json", "{\"app\": \"pagerank\"}");
    g_autofree char *path = g_shell_quote(test_data_path(test_format("graphs/%s", file)));
    return system_json(
        command_run(0, "flexpsctl run job.json --local --workers 2 --json --set input.path=%s %s",
                    path, options)
            ->out);
}

START_TEST(public_graphs_match_igraph)
{
    json_t *summary = rank_public_graph(public_graphs[_i].file, public_graphs[_i].options);
    assert_member(summary, "stop_reason", "converged");
    const char *expected =
        test_read(test_data_path(test_format("expected/%s.ranks.tsv", public_graphs[_i].expected)));
    ck_assert_double_lt(ranks_compare("job-out", expected).sum, 1e-5);
}
END_TEST

static const struct {
    const char *file, *expected;
    unsigned iterations;
} graphalytics[] = {
    {"graphalytics/dir-input", "graphs/graphalytics/dir-output", 14},
    {"graphalytics/example-directed-input", "graphs/graphalytics/example-directed-PR", 2},
};

START_TEST(graphalytics_ranks_match_the_official_ones)
{
    rank_public_graph(graphalytics[_i].file,
                      test_format("--set input.format=adjacency --set params.tolerance=0 "
                                  "--set iterations=%u",
                                  graphalytics[_i].iterations));
    const char *expected = test_read(test_data_path(graphalytics[_i].expected));
    ck_assert_double_lt(ranks_compare("job-out", expected).largest_relative, 1e-4);
}
END_TEST

static json_t *run_locally(const char *job, const char *options)
{
    return system_json(command_run(0, "flexpsctl run %s --local --json %s", job, options)->out);
}

START_TEST(the_digest_ignores_workers_threads_and_balance)
{
    static const unsigned worker_counts[] = {1, 2, 5};
    static const char *const balances[] = {"static", "adaptive"};
    const char *job = job_generated(11);
    const char *digest = summary_digest(run_locally(job, "--output first --state-dir apart"));
    for (size_t w = 0; w < G_N_ELEMENTS(worker_counts); w++) {
        for (unsigned variant = 0; variant < 4; variant++) {
            const char *options =
                test_format("--workers %u --threads %u --set balance=%s", worker_counts[w],
                            1 + variant % 2, balances[variant / 2]);
            json_t *summary = run_locally(job, options);
            ck_assert_msg(g_str_equal(summary_digest(summary), digest), "%s differs", options);
            ck_assert_uint_eq(json_array_size(fps_json_at(summary, "workers")), worker_counts[w]);
            ck_assert(json_is_true(fps_json_at(summary, "bit_identical")));
        }
    }
    ck_assert(g_str_equal(test_read("generated-out/ranks.tsv"), test_read("first/ranks.tsv")));
}
END_TEST

START_TEST(one_more_round_changes_the_digest)
{
    ck_assert_str_ne(summary_digest(run_locally(job_ring(400), "")),
                     summary_digest(run_locally(job_ring(401), "")));
}
END_TEST

/* s starts the server, w a worker, and j submits the job. */
static const char *const start_orders[] = {"swwj", "wwsj", "wsjw", "sjww"};

START_TEST(daemons_start_in_any_order)
{
    const char *job = job_generated(10);
    struct cluster cluster = cluster_new(NULL);
    for (const char *step = start_orders[_i]; *step != '\0'; step++) {
        if (*step == 's')
            cluster_start_server(&cluster);
        else if (*step == 'j')
            cluster_submit(&cluster, test_format("%s --set min_workers=2", job));
        else
            command_await_text(cluster_start_worker(&cluster, 1 + cluster.worker_count, NULL),
                               cluster.server != NULL ? "joined" : "trying until it answers");
    }
    ck_assert_str_eq(summary_digest(ctl_json(&cluster, "wait generated")),
                     summary_digest(run_locally(job, "")));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("results");
    TCase *digests = system_case(suite, "digests");
    tcase_add_test(digests, the_digest_ignores_workers_threads_and_balance);
    tcase_add_test(digests, one_more_round_changes_the_digest);
    tcase_add_loop_test(digests, daemons_start_in_any_order, 0, G_N_ELEMENTS(start_orders));
    const struct test_skip *skip = test_lacks_data();
    TCase *data = system_case(suite, "data");
    test_add_loop_unless(skip, data, public_graphs_match_igraph, 0, G_N_ELEMENTS(public_graphs));
    test_add_loop_unless(skip, data, graphalytics_ranks_match_the_official_ones, 0,
                         G_N_ELEMENTS(graphalytics));
    return suite;
}
