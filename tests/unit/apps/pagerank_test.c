/* Tests PageRank as its users see it: params, init and output. */
#include "tests/unit/apps/graphs.h"

#include <math.h>
#include <string.h>

static const char *cycle(void)
{
    return test_write("cycle.txt", "a b\nb c\nc a\n");
}

static const struct {
    const char *keys;
    struct reference_options reference;
    double distance;
} variants[] = {
    {"", {0.85, 200, false, NULL}, 1e-5},
    {"'params': {'damping': 0.5}", {0.5, 200, false, NULL}, 1e-5},
    {"'params': {'damping': 0}", {0, 1, false, NULL}, 1e-7},
    {"'params': {'damping': 1, 'tolerance': 0}, 'iterations': 5", {1, 5, false, NULL}, 1e-6},
    {"'params': {'tolerance': 0}, 'iterations': 1", {0.85, 1, false, NULL}, 1e-7},
    {"'params': {'tolerance': 1e-12}", {0.85, 200, false, NULL}, 1e-11},
    {"'params': {'weighted': true}", {0.85, 200, true, NULL}, 1e-5},
    {"'params': {'weighted': true, 'tolerance': 1e-12}", {0.85, 200, true, NULL}, 1e-11},
    {"'units': 1", {0.85, 200, false, NULL}, 1e-5},
};

START_TEST(ranks_match_a_plain_loop)
{
    g_autoptr(GArray) graph = graph_random(1000, 6000, 1);
    app_runner_free(job_run(graph_write(graph, "graph.txt"), variants[_i].keys));
    g_autoptr(GHashTable) expected = graph_ranks(graph, variants[_i].reference);
    ck_assert_double_lt(distance_from(expected), variants[_i].distance);
}
END_TEST

START_TEST(undirected_edges_link_both_ways)
{
    g_autoptr(GArray) graph = graph_random(300, 900, 2);
    app_runner_free(job_run(graph_write(graph, "g.txt"), "'params': {'undirected': true}"));
    for (size_t i = graph->len; i-- > 0;) {
        struct fps_weighted_arc arc = g_array_index(graph, struct fps_weighted_arc, i);
        if (arc.source != arc.target)
            graph_add(graph, arc.target, arc.source, arc.weight);
    }
    g_autoptr(GHashTable) expected =
        graph_ranks(graph, (struct reference_options){0.85, 200, false, NULL});
    ck_assert_double_lt(distance_from(expected), 1e-5);
}
END_TEST

START_TEST(extreme_weights_count_by_their_proportions)
{
    static const float sizes[] = {1e-44F, 1e-30F, 1, 1e30F, 1e38F};
    g_autoptr(GArray) graph = graph_random(200, 2000, 3);
    for (size_t i = 0; i < graph->len; i++) {
        struct fps_weighted_arc *arc = &g_array_index(graph, struct fps_weighted_arc, i);
        arc->weight *= sizes[(arc->source == 1 ? i : arc->source) % G_N_ELEMENTS(sizes)];
    }
    app_runner_free(job_run(graph_write(graph, "g.txt"), "'params': {'weighted': true}"));
    g_autoptr(GHashTable) expected =
        graph_ranks(graph, (struct reference_options){0.85, 200, true, NULL});
    ck_assert_double_lt(distance_from(expected), 1e-5);
}
END_TEST

/* A star is the worst case: the hub adds equal terms, and errors swing from side to side. */
START_TEST(a_hub_converges_to_its_exact_rank)
{
    const uint32_t leaves = 300000;
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t leaf = 1; leaf <= leaves; leaf++)
        g_string_append_printf(text, "0 %u\n", leaf);
    g_autoptr(app_runner) run = job_run(test_write("star.txt", text->str),
                                        "'params': {'undirected': true}, 'iterations': 120");
    ck_assert_str_eq(run->driver.stop_reason, "converged");
    double hub =
        g_ascii_strtod(test_read(test_path("out/ranks.tsv")) + strlen("id\trank\n0"), NULL);
    ck_assert_double_eq_tol(hub, (0.85 + 0.15 / (leaves + 1)) / 1.85, 5e-7);
}
END_TEST

static const struct {
    const char *value;
    double teleport[100];
} personal[] = {
    {"[3, '70', 3]", {[3] = 0.5, [70] = 0.5}},
    {"{'3': 1, '70': 3, '9': 0}", {[3] = 0.25, [70] = 0.75}},
    {"{'3': 1.5e308, '70': 1.5e308}", {[3] = 0.5, [70] = 0.5}},
};

START_TEST(jumps_and_dangling_rank_follow_personalize)
{
    g_autoptr(GArray) graph = graph_random(100, 300, 4);
    g_autoptr(app_runner) run =
        job_run(graph_write(graph, "g.txt"),
                test_format("'params': {'personalize': %s}", personal[_i].value));
    ck_assert_double_gt(fps_plan_metadata(&run->builder->plan, "dangling"), 0);
    g_autoptr(GHashTable) expected =
        graph_ranks(graph, (struct reference_options){0.85, 200, false, personal[_i].teleport});
    ck_assert_double_lt(distance_from(expected), 1e-5);

    g_autofree char *resolved = fps_job_resolved(run->job);
    g_autoptr(fps_job) copy = fps_job_parse(resolved, NULL);
    g_autofree char *again = fps_job_resolved(copy);
    assert_contains(again, "\"70\"");
    ck_assert_str_eq(again, resolved);
}
END_TEST

static const char *const bad_params[][2] = {
    {"'personalize': ['a', 'x', 7]", "params.personalize: not in the graph: \"x\", \"7\""},
    {"'personalize': [1, 2, 3, 4, 5, 6, 7]", "\"5\" and 2 more"},
    {"'personalize': []", "at least one id"},
    {"'personalize': {'a': 0}", "at least one id"},
    {"'personalize': {'a': -1}", "\"a\": expected a weight"},
    {"'personalize': [1.5]", "expected an id"},
    {"'personalize': 'a'", "expected a list of ids"},
    {"'damping': 1.5", "params.damping"},
    {"'tolerance': -1", "params.tolerance"},
};

START_TEST(bad_params_are_refused_by_name)
{
    g_autoptr(GError) error =
        job_refusal(cycle(), test_format("'params': {%s}", bad_params[_i][0]));
    assert_error(error, FPS_INVALID, bad_params[_i][1]);
}
END_TEST

START_TEST(zero_tolerance_runs_every_iteration)
{
    g_autoptr(app_runner) converged = job_run(cycle(), "");
    ck_assert_str_eq(converged->driver.stop_reason, "converged");
    ck_assert_uint_eq(converged->driver.iterations, 1);
    g_autoptr(app_runner) run = job_run(cycle(), "'params': {'tolerance': 0, 'damping': 0.99}");
    ck_assert_str_eq(run->driver.stop_reason, "iterations");
    ck_assert_uint_eq(run->driver.iterations, 100);
    ck_assert_uint_eq(run->driver.rounds, 100);
}
END_TEST

static const char *const slow_params[] = {
    "'damping': 0.9",
    "'damping': 0.99",
    "'damping': 0.999",
    "'damping': 0.85, 'tolerance': 1e-14",
    "'damping': 0.99, 'tolerance': 1.2e-5", /* just above where cells become doubles */
};

/* Where a hub and its leaves trade their ranks, the residual starts near 2 and falls as slowly as
 * it can. */
START_TEST(the_default_limit_suffices_for_the_tolerance)
{
    g_autoptr(GString) star = g_string_new(NULL);
    for (int leaf = 0; leaf < 200; leaf++)
        g_string_append_printf(star, "hub %d\n%d hub\n", leaf, leaf);
    g_autoptr(app_runner) run =
        job_run(test_write("star.txt", star->str), test_format("'params': {%s}", slow_params[_i]));
    ck_assert_str_eq(run->driver.stop_reason, "converged");
    ck_assert_uint_gt(run->driver.iterations, 100);
}
END_TEST

START_TEST(the_residual_is_the_l1_change_and_predicts_the_end)
{
    g_autoptr(GArray) graph = graph_random(1000, 6000, 5);
    const char *path = graph_write(graph, "g.txt");
    g_autoptr(app_runner) run = job_run(path, "'iterations': 6");
    g_autoptr(GHashTable) before =
        graph_ranks(graph, (struct reference_options){0.85, 5, false, NULL});
    ck_assert_double_eq_tol(run->driver.metrics[0], distance_from(before), 1e-7);

    g_autoptr(app_runner) longer = job_new(path, "");
    ck_assert(app_runner_prepare(longer, NULL));
    double predicted = 0;
    while (longer->driver.stop_reason == NULL) {
        ck_assert(app_runner_round(longer, NULL));
        if (longer->driver.rounds == 6)
            predicted = 6 + longer->driver.rounds_left;
    }
    ck_assert_double_eq_tol(predicted, (double)longer->driver.rounds, 3);
}
END_TEST

START_TEST(output_descends_with_ties_in_id_order)
{
    g_autoptr(app_runner) run =
        job_run(test_write("g.txt", "10 top\n9 top\nb top\n"),
                "'params': {'damping': 0.5, 'tolerance': 0}, 'iterations': 1");
    ck_assert_str_eq(test_read(test_path("out/ranks.tsv")), "id\trank\n"
                                                            "top\t5.312500000e-01\n"
                                                            "9\t1.562500000e-01\n"
                                                            "b\t1.562500000e-01\n"
                                                            "10\t1.562500000e-01\n");
    assert_contains(run->headline->str, "  #  rank        id\n  1  0.53125000  top\n");
}
END_TEST

START_TEST(ranks_sum_to_one_and_the_headline_has_ten)
{
    g_autoptr(GArray) graph = graph_random(1000, 6000, 6);
    g_autoptr(app_runner) run =
        job_run(graph_write(graph, "g.txt"), "'params': {'personalize': [0]}");
    g_auto(GStrv) lines = g_strsplit(test_read(test_path("out/ranks.tsv")), "\n", -1);
    double sum = 0;
    double previous = 1;
    for (char **line = lines + 1; **line != '\0'; line++) {
        double rank = g_ascii_strtod(strchr(*line, '\t'), NULL);
        ck_assert_double_le(rank, previous);
        sum += previous = rank;
    }
    ck_assert_double_eq_tol(sum, 1, 1e-9);
    g_auto(GStrv) shown = g_strsplit(run->headline->str, "\n", -1);
    ck_assert_uint_eq(g_strv_length(shown), 12);
}
END_TEST

START_TEST(awkward_ids_survive_output_and_init)
{
    const char *path = test_write("g.csv", "source,target\n\"a\tb\",c\\d\nc\\d,\"e\nf\"\n"
                                           "\"e\nf\",\x1b[2J\n\x1b[2J,c\\d\n");
    g_autoptr(app_runner) first = job_run(path, "");
    const char *text = test_read(test_path("out/ranks.tsv"));
    assert_contains(text, "\na\\tb\t");
    assert_contains(text, "\nc\\\\d\t");
    assert_contains(text, "\ne\\nf\t");
    ck_assert_ptr_null(strpbrk(first->headline->str, "\x1b\t"));

    g_autoptr(app_runner) second = job_run(path, test_format("'init': '%s'", test_path("out")));
    ck_assert_uint_gt(first->driver.iterations, 20);
    ck_assert_uint_eq(second->driver.iterations, 1);
}
END_TEST

START_TEST(init_matches_by_id_and_renormalizes)
{
    test_write("old/ranks.tsv", "id\trank\ngone\t0.5\nb\t0.375\r\na\t0.125");
    app_runner_free(job_run(
        test_write("g.txt", "a b\nb c\nc d\nd a\n"),
        test_format("'init': '%s', 'iterations': 1, 'params': {'damping': 1}", test_path("old"))));
    g_autoptr(GHashTable) expected = ranks_read(test_write("x", "b .125\nc .375\nd .25\na .25\n"));
    ck_assert_double_lt(distance_from(expected), 1e-9);

    g_autoptr(app_runner) fewer = job_run(
        test_write("g.txt", "a b\nb a\n"),
        test_format("'init': '%s', 'iterations': 1, 'params': {'damping': 1}", test_path("old")));
    ck_assert_double_eq_tol(fewer->driver.metrics[0], 1, 1e-9);
}
END_TEST

static const char *const bad_inits[][3] = {
    {"elsewhere/ranks.tsv", "", "old: no such folder"},
    {"old/users.tsv", "", "old is not the output of a PageRank job"},
    {"old/ranks.tsv", "", "ranks.tsv:1: expected a header with the columns id, rank"},
    {"old/ranks.tsv", "id\trank\na\t0.5x\n", "ranks.tsv:2: \"0.5x\" is not a number"},
    {"old/ranks.tsv", "id\trank\na\t1\nb\tnan\n", "ranks.tsv:3: \"nan\" is not a number"},
    {"old/ranks.tsv", "id\trank\na\t-1\n", "ranks.tsv:2: a rank cannot be negative"},
    {"old/ranks.tsv", "id\trank\na\n", "ranks.tsv:2: expected 2 fields"},
    {"old/ranks.tsv", "id\trank\na\t1\t2\n", "ranks.tsv:2: expected 2 fields"},
    {"old/ranks.tsv", "id\trank\na\\\t1\n", "ranks.tsv:2: a backslash"},
    {"old/ranks.tsv", "id\trank\na\t0\nb\t0\nc\t0\n", "gives no rank to any vertex"},
};

START_TEST(a_bad_init_is_refused_with_its_file_and_line)
{
    test_write(bad_inits[_i][0], bad_inits[_i][1]);
    g_autoptr(GError) error = job_refusal(cycle(), test_format("'init': '%s'", test_path("old")));
    assert_error(error, FPS_INVALID, bad_inits[_i][2]);
}
END_TEST

static const char *const public_graphs[][3] = {
    {"Wiki-Vote.txt", "Wiki-Vote", ""},
    {"Email-Enron.txt", "Email-Enron", ""},
    {"Facebook.txt", "Facebook-undirected", "'params': {'undirected': true}"},
    {"email-Eu-core.txt.gz", "email-Eu-core", ""},
    {"karate.mtx", "karate", ""},
};

START_TEST(public_graphs_match_igraph)
{
    const char *const *graph = public_graphs[_i];
    g_autoptr(app_runner) run =
        job_run(test_data_path(test_format("graphs/%s", graph[0])), graph[2]);
    g_autoptr(GHashTable) expected =
        ranks_read(test_data_path(test_format("expected/%s.ranks.tsv", graph[1])));
    ck_assert_str_eq(run->driver.stop_reason, "converged");
    ck_assert_double_lt(distance_from(expected), 1e-5);
}
END_TEST

static const char *const graphalytics[][3] = {
    {"dir-input", "dir-output", "'iterations': 14"},
    {"example-directed-input", "example-directed-PR", "'iterations': 2"},
};

START_TEST(graphalytics_ranks_match_the_official_ones)
{
    const char *const *graph = graphalytics[_i];
    const char *folder = test_data_path("graphs/graphalytics");
    g_autoptr(app_runner) run = job_new(test_format("%s/%s", folder, graph[0]),
                                        test_format("%s, 'params': {'tolerance': 0}", graph[2]));
    g_free(run->job->input.format);
    run->job->input.format = g_strdup("adjacency");
    g_autoptr(GError) error = NULL;
    assert_ok(app_runner_run(run, test_path("out"), &error), error);

    g_autoptr(GHashTable) ranks = ranks_read(test_path("out/ranks.tsv"));
    g_autoptr(GHashTable) official = ranks_read(test_format("%s/%s", folder, graph[1]));
    ck_assert_uint_eq(g_hash_table_size(ranks), g_hash_table_size(official));
    g_autoptr(GList) ids = g_hash_table_get_keys(official);
    for (const GList *id = ids; id != NULL; id = id->next)
        ck_assert_double_eq_tol(ranks_get(ranks, id->data) / ranks_get(official, id->data), 1,
                                1e-4);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pagerank");
    TCase *ranks = test_case(suite, "ranks");
    tcase_add_loop_test(ranks, ranks_match_a_plain_loop, 0, G_N_ELEMENTS(variants));
    tcase_add_test(ranks, undirected_edges_link_both_ways);
    tcase_add_test(ranks, extreme_weights_count_by_their_proportions);
    tcase_add_test(ranks, a_hub_converges_to_its_exact_rank);
    tcase_add_loop_test(ranks, jumps_and_dangling_rank_follow_personalize, 0,
                        G_N_ELEMENTS(personal));
    tcase_add_loop_test(ranks, bad_params_are_refused_by_name, 0, G_N_ELEMENTS(bad_params));
    tcase_add_test(ranks, zero_tolerance_runs_every_iteration);
    tcase_add_loop_test(ranks, the_default_limit_suffices_for_the_tolerance, 0,
                        G_N_ELEMENTS(slow_params));
    tcase_add_test(ranks, the_residual_is_the_l1_change_and_predicts_the_end);

    TCase *files = test_case(suite, "files");
    tcase_add_test(files, output_descends_with_ties_in_id_order);
    tcase_add_test(files, ranks_sum_to_one_and_the_headline_has_ten);
    tcase_add_test(files, awkward_ids_survive_output_and_init);
    tcase_add_test(files, init_matches_by_id_and_renormalizes);
    tcase_add_loop_test(files, a_bad_init_is_refused_with_its_file_and_line, 0,
                        G_N_ELEMENTS(bad_inits));

    const struct test_skip *skip = test_lacks_data();
    TCase *data = test_case(suite, "data");
    test_add_loop_unless(skip, data, public_graphs_match_igraph, 0, G_N_ELEMENTS(public_graphs));
    test_add_loop_unless(skip, data, graphalytics_ranks_match_the_official_ones, 0,
                         G_N_ELEMENTS(graphalytics));
    return suite;
}
