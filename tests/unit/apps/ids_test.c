/* Tests that 27 and 27.0 are one id in every file of a job, and what becomes of unknown ids. */
#include "tests/support/data/ratings.h"
#include "tests/unit/apps/graphs.h"
#include "tests/unit/input/graph_fixture.h"

static const char *const graphs[][3] = {
    {"1,2.0\n2,1.0\n10.0,9\n", "1 2 9 10", "1>2 2>1 10>9"},
    {"3.0 20.0\n100.0 3.0\n", "3 20 100", "3>20 100>3"},
    {"007.0 7\n7.0 007\n", "7 007", "7>007 007>7"},
    {"9007199254740993123.0 9007199254740993124\n9007199254740993123 5\n",
     "5 9007199254740993123 9007199254740993124",
     "9007199254740993123>5 9007199254740993123>9007199254740993124"},
    {"1.0 1.10\n1 1.1\n", "1 1.0 1.1 1.10", "1>1.1 1.0>1.10"},
};

START_TEST(point_zero_is_dropped_if_all_ids_are_whole)
{
    struct read_result result = read_text(graphs[_i][0], (struct read_options){0});
    assert_arcs(result, graphs[_i][2]);
    ck_assert_str_eq(result.ids, graphs[_i][1]);
}
END_TEST

START_TEST(personalize_and_init_match_either_spelling)
{
    const char *path = test_write("g", "1 2\n2 3\n3 1\n3 2\n");
    app_runner_free(job_run(path, "'params': {'personalize': [2, 3]}"));
    g_autoptr(GHashTable) expected = ranks_read(test_path("out/ranks.tsv"));
    test_write("old/ranks.tsv", "id\trank\n2.0\t0.5\n1.0\t0.25\n3.0\t0.25\n");
    app_runner_free(job_run(path, "'params': {'personalize': ['2.0', 3.0]}"));
    ck_assert_double_eq(distance_from(expected), 0);
    g_autoptr(app_runner) run = job_run(path, test_format("'init': '%s'", test_path("old")));
    const struct fps_plan *plan = &run->builder->plan;
    assert_contains(plan->notes.at[plan->notes.count - 1].text, "3 of 3 vertices; 0 no longer");
}
END_TEST

/* Each of `users` users from `first_user` on rates the items 1 to 6. */
static const char *ratings_text(unsigned first_user, unsigned users, const char *ending)
{
    g_autoptr(GString) text = g_string_new("user,item,rating\n");
    for (unsigned user = first_user; user < first_user + users; user++)
        for (unsigned item = 1; item <= 6; item++)
            g_string_append_printf(text, "%u%s,%u%s,%u\n", user, ending, item, ending,
                                   1 + user * item % 5);
    return test_format("%s", text->str);
}

static const char *test_file(const char *text)
{
    return test_format("'test': {'path': '%s'}", test_write("test.csv", text));
}

START_TEST(ratings_give_one_model_in_either_spelling)
{
    const char *plain = ratings_text(1, 20, ""), *ended = ratings_text(1, 20, ".0");
    g_autoptr(app_runner) a = ratings_train(test_write("a.csv", plain), test_file(ended), "a");
    g_autoptr(app_runner) b = ratings_train(test_write("b.csv", ended), test_file(plain), "b");
    ck_assert(strcmp(ratings_model("a"), ratings_model("b")) == 0);
    ck_assert_double_eq_tol(a->driver.metrics[1], a->driver.metrics[0], 1e-6);
    ck_assert_double_eq(a->driver.metrics[1], b->driver.metrics[1]);
}
END_TEST

/* A model as release 0.1.0 wrote it, with the ending. Its mean is 3. */
static app_runner *model_with_endings(void)
{
    app_runner *run = ratings_train(test_write("r.csv", ratings_text(1, 3, "")), "", "o");
    test_write("o/model.json",
               "{\"version\": 1, \"app\": \"mf\", \"rank\": 1, \"implicit\": false,"
               "\"users\": 3, \"items\": 1, \"mean\": 3, \"lowest\": 1, \"highest\": 5}");
    test_write("o/users.tsv", "id\tbias\tf1\n27\t-1\t0\n8.0\t0.5\t0\n27.0\t1\t0\n");
    test_write("o/items.tsv", "id\tbias\tf1\n4.0\t0.25\t0\n");
    test_write_bytes("o/seen.bin", (uint32_t[]){0, 0, 0}, 3 * sizeof(uint32_t));
    return run;
}

START_TEST(a_model_with_endings_still_predicts_and_starts_a_job)
{
    g_autoptr(app_runner) run = model_with_endings();
    ck_assert_str_eq(ratings_predict(run, "o", "27.0 4.0\n27 4.0\n8 4\n", 0, NULL),
                     "27.0\t4.0\t4.25\n27\t4.0\t2.25\n8\t4\t3.75\n");
    ck_assert_str_eq(ratings_predict(run, "o", "8\n8.0\n", 1, NULL), "8\t1\t4.0\t3.75\n");
    g_autoptr(app_runner) next =
        ratings_train(test_write("r.csv", ratings_text(1, 3, ".0")),
                      test_format("'init': '%s', 'params': {'rank': 1}", test_path("o")), "next");
    const struct fps_plan *plan = &next->builder->plan;
    assert_contains(plan->notes.at[plan->notes.count - 1].text, "1 of 6 items; 0 no longer");
}
END_TEST

START_TEST(predict_counts_unknown_ids)
{
    g_autoptr(app_runner) run = model_with_endings();
    ck_assert_ptr_nonnull(freopen(test_path("log"), "w", stderr));
    ck_assert_str_eq(ratings_predict(run, "o", "5 4\n6 4\n6 9\n8 4\n", 0, NULL),
                     "5\t4\t3.25\n6\t4\t3.25\n6\t9\t3\n8\t4\t3.75\n");
    fflush(stderr);
    assert_contains(test_read(test_path("log")), "2 of 3 different users not in training");
    assert_contains(test_read(test_path("log")), "1 of 2 different items not in training");
}
END_TEST

START_TEST(a_test_file_of_other_ids_is_refused)
{
    const char *path = test_write("r.csv", ratings_text(1, 20, ""));
    ratings_refuse(
        path, test_file(ratings_text(20, 30, "")), FPS_INVALID,
        "174 of its 180 users are not in training: it has \"21\", and training has \"1\"");
    ratings_refuse(path, test_file("user,item,rating\n1,i1,3\n2,i2,3\n3,i1,4\n"), FPS_INVALID,
                   "3 of its 3 items are not in training: it has \"i1\"");
}
END_TEST

static double unknown_in_test(const char *text, const char *test, const char *side)
{
    g_autoptr(app_runner) run =
        ratings_train(test_write("r.csv", text), test_format("%s, 'units': 3", test), "o");
    return fps_plan_metadata(&run->builder->plan,
                             test_format(FPS_META_UNKNOWN_IN_TEST_PREFIX "%s", side));
}

START_TEST(new_users_and_held_out_ids_are_counted)
{
    const char *text = ratings_text(1, 20, "");
    ck_assert_double_eq(unknown_in_test(text, test_file(ratings_text(19, 10, "")), "users"), 48);
    ck_assert_double_eq(unknown_in_test(text, test_file(ratings_text(19, 10, "")), "items"), 0);
    ck_assert_double_eq(unknown_in_test(text, test_file("user,item,rating\n99,1,3\n"), "users"), 1);
    ck_assert_double_eq(unknown_in_test(text, "'test': {'holdout_every': 6}", "items"), 20);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ids");
    TCase *tcase = test_case(suite, "ids");
    tcase_add_loop_test(tcase, point_zero_is_dropped_if_all_ids_are_whole, 0, G_N_ELEMENTS(graphs));
    tcase_add_test(tcase, personalize_and_init_match_either_spelling);
    tcase_add_test(tcase, ratings_give_one_model_in_either_spelling);
    tcase_add_test(tcase, a_model_with_endings_still_predicts_and_starts_a_job);
    tcase_add_test(tcase, predict_counts_unknown_ids);
    tcase_add_test(tcase, a_test_file_of_other_ids_is_refused);
    tcase_add_test(tcase, new_users_and_held_out_ids_are_counted);
    return suite;
}
