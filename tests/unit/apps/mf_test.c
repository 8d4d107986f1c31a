/* Tests matrix factorization as its users see it: accuracy, params, init and predict. */
#include "tests/support/data/ratings.h"

#define SMALL "ann x 5\nann y 1\nbo x 4\nbo z 2\ncy w 5\ncy x 5\n"

static double last_number(const char *line)
{
    return g_ascii_strtod(strrchr(line, '\t') + 1, NULL);
}

/* `held` has a user, an item and a rating on each line, with this separator. */
static double predicted_rmse(const app_runner *run, const char *held, const char *separator)
{
    g_auto(GStrv) truths = ratings_lines(held);
    g_auto(GStrv) answers = ratings_lines(ratings_predict(run, "o", held, 0, NULL));
    ck_assert_uint_eq(g_strv_length(answers), g_strv_length(truths));
    double sum = 0;
    for (size_t i = 0; truths[i] != NULL; i++) {
        g_auto(GStrv) fields = g_strsplit(truths[i], separator, -1);
        sum += pow(last_number(answers[i]) - g_ascii_strtod(fields[2], NULL), 2);
    }
    return sqrt(sum / g_strv_length(truths));
}

static const struct {
    const char *file, *separator;
    double rmse;
} public_ratings[] = {
    {"ratings/ml-latest-small/ratings.csv", ",", 0.845},
    {"ratings/movietweetings-100k/ratings.dat", "::", 1.555},
};

START_TEST(defaults_reach_the_reference_rmse_and_predict_reproduces_it)
{
    const char *path = test_data_path(public_ratings[_i].file), *text = test_read(path);
    g_autoptr(app_runner) run = ratings_train(path, HOLDOUT, "o");
    ck_assert_double_le(run->driver.metrics[1], public_ratings[_i].rmse);
    const char *held = ratings_tenth(g_ascii_isdigit(*text) ? text : strchr(text, '\n') + 1, true);
    ck_assert_double_eq_tol(predicted_rmse(run, held, public_ratings[_i].separator),
                            run->driver.metrics[1], 1e-6);
}
END_TEST

START_TEST(defaults_come_near_the_noise_floor_of_planted_ratings)
{
    const char *path = ratings_generate("r", 600, 500, 100000);
    g_autoptr(app_runner) run = ratings_train(path, HOLDOUT, "o");
    ck_assert_double_le(run->driver.metrics[1], 1.1 * PLANTED_NOISE);
    ck_assert_double_eq_tol(predicted_rmse(run, ratings_tenth(test_read(path), true), " "),
                            run->driver.metrics[1], 1e-6);
}
END_TEST

/* The share of held-out pairs, in CSV, that are among their users' top ten. */
static double recall(const char *path, const char *held, const char *params)
{
    g_autoptr(app_runner) run = ratings_train(
        path, test_format(HOLDOUT ", 'iterations': 5, 'params': {'implicit': true%s}", params),
        "o");
    g_auto(GStrv) tops = ratings_lines(ratings_predict(run, "o", held, 10, NULL));
    g_autoptr(GHashTable) pairs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **line = tops; *line != NULL; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, "\t", -1);
        g_hash_table_add(pairs, g_strjoin(",", fields[0], fields[2], NULL));
    }
    g_auto(GStrv) truths = ratings_lines(held);
    double hits = 0;
    for (char **line = truths; *line != NULL; line++)
        hits += g_hash_table_contains(pairs, *line);
    return hits / g_strv_length(truths);
}

/* Without values, and with the factors and confidence weights near zero, a score is the item's
 * popularity. */
static void assert_beats_popularity(const char *pairs)
{
    const char *path = test_write("pairs", pairs), *held = ratings_tenth(pairs, true);
    double popular = recall(path, held, ", 'rank': 1, 'l2': 1e9, 'alpha': 1e-6");
    ck_assert_double_gt(popular, 0.03);
    ck_assert_double_gt(recall(path, held, ""), 1.3 * popular);
}

START_TEST(implicit_feedback_beats_popularity_on_planted_preferences)
{
    g_autoptr(GString) pairs = g_string_new(NULL);
    struct fps_random random = fps_random_stream(1, 0, 0);
    for (unsigned user = 0; user < 400; user++)
        for (unsigned item = 0; item < 200; item++)
            if (fps_random_real(&random) < (item % 5 == user % 5 ? 0.6 : 0.04) * (1 - item / 300.0))
                g_string_append_printf(pairs, "%u,%u\n", user, item);
    assert_beats_popularity(pairs->str);
}
END_TEST

START_TEST(implicit_feedback_beats_popularity_on_movielens)
{
    g_auto(GStrv) lines = ratings_lines(test_read(test_data_path(public_ratings[0].file)));
    g_autoptr(GString) pairs = g_string_new(NULL);
    for (char **line = lines + 1; *line != NULL; line++) {
        *strchr(strchr(*line, ',') + 1, ',') = '\0';
        g_string_append_printf(pairs, "%s\n", *line);
    }
    assert_beats_popularity(pairs->str);
}
END_TEST

/* Each first job must fit the training ratings more closely than the second. */
static const char *const tighter[][2] = {
    {"'rank': 4", "'rank': 1"},
    {"'l2': 1", ""},
    {"", "'l2_per_rating': 1"},
    {"", "'l2_bias': 1000"},
    {"'implicit': true, 'alpha': 10", "'implicit': true"},
    {"", "'tolerance': 0.5"},
};

START_TEST(each_param_moves_the_fit_its_own_way)
{
    const char *path = ratings_generate("r", 80, 60, 2400);
    g_autoptr(app_runner) a =
        ratings_train(path, test_format("'params': {%s}", tighter[_i][0]), "a");
    g_autoptr(app_runner) b =
        ratings_train(path, test_format("'params': {%s}", tighter[_i][1]), "b");
    ck_assert_double_lt(a->driver.metrics[0], b->driver.metrics[0]);
    ck_assert_uint_eq(a->driver.rounds, 20);
    ck_assert(isnan(a->driver.metrics[1]));
}
END_TEST

START_TEST(a_solve_that_fails_says_what_to_do)
{
    ratings_refuse(test_write("r", SMALL), "'params': {'l2': 0, 'l2_per_rating': 0}", FPS_FAILED,
                   "raise params.l2");
    ratings_refuse(test_write("r", "1 1 3e38\n1 2 -3e38\n2 1 -3e38\n"), "", FPS_FAILED,
                   "the ratings reach 3e+38; check input.columns.rating");
}
END_TEST

START_TEST(init_goes_on_where_the_earlier_job_stopped)
{
    const char *path = ratings_generate("r", 80, 60, 2400);
    const char *init = test_format("'init': '%s'", test_path("half"));
    app_runner_free(ratings_train(path, "'iterations': 4", "whole"));
    app_runner_free(ratings_train(path, "'iterations': 2", "half"));
    app_runner_free(ratings_train(path, test_format("'iterations': 2, %s", init), "rest"));
    ck_assert(strcmp(ratings_model("whole"), ratings_model("rest")) == 0);

    const char *more = test_write("more", test_format("%s0 0 4\n0 1 2\n", test_read(path)));
    g_autoptr(app_runner) cold = ratings_train(more, "'iterations': 1", "cold");
    g_autoptr(app_runner) warm =
        ratings_train(more, test_format("'iterations': 1, %s", init), "warm");
    ck_assert_double_lt(warm->driver.metrics[0], 0.9 * cold->driver.metrics[0]);
    assert_contains(test_read(test_path("warm/items.tsv")), "\n0\t");

    ratings_refuse(path, test_format("%s, 'params': {'rank': 8}", init), FPS_INVALID,
                   "has rank 32, but params.rank is 8");
    ratings_refuse(test_write("other", SMALL), init, FPS_INVALID, "none of this job's items");
}
END_TEST

/* A model small enough to work out by hand: mean 3, range 1 to 5, and ann has seen y. */
static app_runner *known_model(void)
{
    app_runner *run = ratings_train(test_write("r", SMALL), "", "o");
    test_write("o/model.json",
               "{\"version\": 1, \"app\": \"mf\", \"rank\": 1, \"implicit\": false,"
               "\"users\": 2, \"items\": 3, \"mean\": 3, \"lowest\": 1, \"highest\": 5}");
    test_write("o/users.tsv", "id\tbias\tf1\nann\t0.5\t1\nbo b\t-1\t-1\n");
    test_write("o/items.tsv", "id\tbias\tf1\nx\t0.25\t-1\ny\t1\t2\nz\t0\t1\n");
    test_write_bytes("o/seen.bin", (uint32_t[]){1, 1, 0}, 3 * sizeof(uint32_t));
    return run;
}

#define ANN_TOP "ann\t1\tz\t4.5\nann\t2\tx\t2.75\n"
#define BO_TOP "bo b\t1\tx\t3.25\nbo b\t2\ty\t1\n"

static const struct {
    const char *input;
    uint64_t top;
    const char *expected;
} queries[] = {
    {"ann z\nann y\nnew x\nann new\nnew new\n", 0,
     "ann\tz\t4.5\nann\ty\t5\nnew\tx\t3.25\nann\tnew\t3.5\nnew\tnew\t3\n"},
    {"item,rating,user\nz,?,ann\ny,,bo b\n", 0, "ann\tz\t4.5\nbo b\ty\t1\n"},
    {"bo b\nann\n", 2, BO_TOP ANN_TOP},
    {"userId\nann\n", 1000, ANN_TOP},
    {"user,item,rating\nann,x,1\nbo b,x,2\nann,z,3\n", 2, ANN_TOP BO_TOP},
    {"new\n", 1, "new\t1\ty\t4\n"},
};

START_TEST(predict_clips_falls_back_and_skips_seen_items)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = known_model();
    const char *answer = ratings_predict(run, "o", queries[_i].input, queries[_i].top, &error);
    assert_ok(answer != NULL, error);
    ck_assert_str_eq(answer, queries[_i].expected);
}
END_TEST

static const char *const damage[][3] = {
    {"o/seen.bin", "abcdefgh", "seen.bin is damaged"},
    {"o/items.tsv", "id\tbias\tf1\nx\t0\t1\n", "has 1 items, but model.json declares 3"},
    {"o/users.tsv", "id\tbias\tf1\nx\tnan\t1\n", "users.tsv:2"},
    {"o/model.json", "{\"app\": \"mf\", \"version\": 2}", "newer flexps"},
};

START_TEST(predict_refuses_a_damaged_folder)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = known_model();
    test_write(damage[_i][0], damage[_i][1]);
    ck_assert_ptr_null(ratings_predict(run, "o", "ann\n", 1, &error));
    assert_contains(error->message, damage[_i][2]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mf");
    TCase *all = test_case(suite, "all");
    const struct test_skip *skip = test_lacks_data();
    test_add_loop_unless(skip, all, defaults_reach_the_reference_rmse_and_predict_reproduces_it, 0,
                         2);
    test_add_unless(skip, all, implicit_feedback_beats_popularity_on_movielens);
    tcase_add_test(all, defaults_come_near_the_noise_floor_of_planted_ratings);
    tcase_add_test(all, implicit_feedback_beats_popularity_on_planted_preferences);
    tcase_add_loop_test(all, each_param_moves_the_fit_its_own_way, 0, G_N_ELEMENTS(tighter));
    tcase_add_test(all, a_solve_that_fails_says_what_to_do);
    tcase_add_test(all, init_goes_on_where_the_earlier_job_stopped);
    tcase_add_loop_test(all, predict_clips_falls_back_and_skips_seen_items, 0,
                        G_N_ELEMENTS(queries));
    tcase_add_loop_test(all, predict_refuses_a_damaged_folder, 0, G_N_ELEMENTS(damage));
    return suite;
}
