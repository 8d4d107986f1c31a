/* Tests the reader of ratings: each variant of a file gives the clean file's model, or a clear
 * error. */
#include "tests/support/data/ratings.h"

#define QUICK "'iterations': 1, 'params': {'rank': 2}"
#define IMPLICIT "'iterations': 1, 'params': {'rank': 2, 'implicit': true}"
#define CLEAN "1 1 4.5\n1 2 3\n2 1 3\n3 3 -1\n"
#define ONES "1 1 1\n1 2 1\n2 1 1\n3 3 1\n"
#define BANNER "%%MatrixMarket matrix coordinate "

static const struct {
    const char *name, *text, *clean, *rest;
} variants[] = {
    {"r.csv", "userId,movieId,rating,timestamp\n1,1,4.5,9\n1,2,3,9\n2,1,3,9\n3,3,-1,9", CLEAN,
     QUICK},
    {"r.csv", "Stars,ITEM_ID,User ID\r\n-1,3,3\r\n4.5,1,1\r\n3,2,1\r\n3,1,2\r\n", CLEAN, QUICK},
    {"r.csv", "\xef\xbb\xbfMy films\nuser;item;rating\n1;1;4,5\n1;2;3\n\n2;1;3\n3;3;-1\n", CLEAN,
     QUICK},
    {"r.dat", "1::1::4.5::9\n1::2::3::9\n2::1::3::9\n3::3::-1::9\n", CLEAN, QUICK},
    {"r.txt", "# hello\n1|1|4.5|\n 1 | 2 | 3 |\n\"2\"|1|3e0|\n3|3|-1|\n", CLEAN, QUICK},
    {"r.mtx", BANNER "real general\n3 9 4\n1 1 4.5\n1 02 3\n2 1 3\n3 3 -1\n", CLEAN, QUICK},
    {"r.mtx", BANNER "real symmetric\n3 3 3\n1 1 4.5\n2 1 3\n3 3 -1\n", CLEAN, QUICK},
    {"r.mtx", BANNER "pattern symmetric\n3 3 3\n1 1\n2 1\n3 3\n", ONES, IMPLICIT},
    {"r.txt", "1 1\n1 2\n2 1\n3 3\n", ONES, IMPLICIT},
    {"r.csv", "user,item,timestamp\n1,1,99\n1,2,98\n2,1,97\n3,3,96\n", ONES, IMPLICIT},
    {"r.txt", "1 1 4\n1 2 3\n2 1 3\n3 3 -1\n1 1 0.5\n", CLEAN, IMPLICIT},
};

START_TEST(each_variant_gives_the_clean_model)
{
    app_runner_free(ratings_train(test_write("clean", variants[_i].clean), variants[_i].rest, "a"));
    app_runner_free(
        ratings_train(test_write(variants[_i].name, variants[_i].text), variants[_i].rest, "b"));
    ck_assert_str_eq(ratings_model("a"), ratings_model("b"));
}
END_TEST

static const struct {
    const char *name, *text, *rest, *message;
} bad_files[] = {
    {"r", "1,1,4\n1,2,4.5x\n", "", "r:2: \"4.5x\" is not a number (column 3, rating)"},
    {"r", "1 1 4\n1 2 nan\n", "", "r:2: \"nan\" is not a number"},
    {"r", "1 1 4\n1 2 1e60\n", "", "r:2: \"1e60\" is out of the range"},
    {"r", "1 1\n1 2\n", "", "r:1: \"1 1\" has no rating"},
    {"r", "user,item,rating\n", "", "no records"},
    {"r.mtx", BANNER "real general\n3 2 1\n1 3 4\n", "",
     "r.mtx:3: \"3\" is not an index from 1 to 2"},
    {"r.mtx", BANNER "real general\n3 2 2\n1 2 4\n", "", "declares 2 entries"},
    {"r.mtx", BANNER "real symmetric\n3 2 1\n1 2 4\n", "", "needs a square matrix"},
    {"r", CLEAN, HOLDOUT, "holds nothing out of 4 records"},
    {"r", CLEAN, "'params': {'alpha': 2}", "params.alpha: does not apply"},
    {"r", CLEAN, "'units': 40000", "at most 32768"},
};

START_TEST(an_error_gives_its_line_and_cause)
{
    ratings_refuse(test_write(bad_files[_i].name, bad_files[_i].text), bad_files[_i].rest,
                   FPS_INVALID, bad_files[_i].message);
}
END_TEST

/* The files hold several blocks of text each, and the budget makes every spool spill. */
START_TEST(holdout_follows_input_order_across_files_and_threads)
{
    const char *text = test_read(ratings_generate("r", 900, 300, 90000));
    const char *middle = strchr(text + 700001, '\n') + 1;
    test_write_bytes("parts/1", text, (size_t)(middle - text));
    test_write("parts/2", middle);
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) held =
        app_runner_new(ratings_job(test_path("parts"), QUICK ", " HOLDOUT), NULL);
    held->resources.threads = 3;
    held->resources.memory_bytes = 300000;
    assert_ok(app_runner_run(held, test_path("a"), &error), error);
    const char *test = test_write("test", ratings_tenth(text, true));
    g_autoptr(app_runner) from_file =
        ratings_train(test_write("train", ratings_tenth(text, false)),
                      test_format(QUICK ", 'test': {'path': '%s'}", test), "b");
    ck_assert(strcmp(ratings_model("a"), ratings_model("b")) == 0);
    ck_assert_double_eq(held->driver.metrics[1], from_file->driver.metrics[1]);
}
END_TEST

START_TEST(each_repeat_of_an_explicit_rating_counts)
{
    g_autoptr(app_runner) run = ratings_train(test_write("r", "a x 1\na x 1\na x 4\n"), "", "o");
    ck_assert_double_eq_tol(run->driver.metrics[0], sqrt(2), 1e-6);
}
END_TEST

START_TEST(an_unknown_user_with_a_space_is_not_taken_for_a_known_one)
{
    g_autoptr(app_runner) run =
        ratings_train(test_write("r", "Ann Lee,x,1\nAnn,y,4\nBo,x,2\n"), "", "o");
    assert_contains(ratings_predict(run, "o", "Ann Smith\n", 1, NULL), "Ann Smith\t1\t");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mf input");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, each_variant_gives_the_clean_model, 0, G_N_ELEMENTS(variants));
    tcase_add_loop_test(all, an_error_gives_its_line_and_cause, 0, G_N_ELEMENTS(bad_files));
    tcase_add_test(all, holdout_follows_input_order_across_files_and_threads);
    tcase_add_test(all, each_repeat_of_an_explicit_rating_counts);
    tcase_add_test(all, an_unknown_user_with_a_space_is_not_taken_for_a_known_one);
    return suite;
}
