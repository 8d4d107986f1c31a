/* Output folders of the learners, in each version of their schema. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include <math.h>

static const struct {
    const char *folder, *records;
    const char *pipeline; /* if not NULL, a job of linear starts from the folder */
} models[] = {
    {"learners-1/gaps", "new-gaps.csv", "[]"},
    {"learners-1/whole", "new.csv", NULL},
    {"learners-1/mlp", "new-gaps.csv", NULL},
    {"learners-1/kmeans", "new-gaps.csv", NULL},
    {"learners-1/standardize", "new-gaps.csv", "[{\"op\": \"standardize\"}]"},
    {"learners-1/impute", "new-gaps.csv", "[{\"op\": \"impute\"}, {\"op\": \"standardize\"}]"},
    {"learners-2/whole", "new-gaps.csv", NULL},
    {"learners-2/standardize", "new-gaps.csv", "[{\"op\": \"standardize\"}]"},
};

static const char *fixture(const char *name)
{
    return test_source_path(test_format("tests/fixtures/%s", name));
}

/* Compares with what the version that wrote the model printed. */
static void assert_predicts_as_before(const char *folder, int model, double tolerance)
{
    char *expected =
        (char *)test_read(fixture(test_format("%s/predictions.txt", models[model].folder)));
    char *printed = (char *)command_run(0, "flexpsctl predict %s %s/%s", folder,
                                        fixture("learners-1"), models[model].records)
                        ->out;
    for (int number = 0; number < 6; number++) {
        double value = g_ascii_strtod(expected, &expected);
        ck_assert_double_eq_tol(g_ascii_strtod(printed, &printed), value,
                                tolerance * (1 + fabs(value)));
    }
    ck_assert_str_eq(printed, "\n");
}

START_TEST(a_model_predicts_as_it_did_and_so_does_a_job_that_starts_from_it)
{
    assert_predicts_as_before(fixture(models[_i].folder), _i, 1e-8);
    if (models[_i].pipeline == NULL)
        return;
    test_write(
        "job.json",
        test_format(
            "{\"app\": \"linear\", \"input\": {\"path\": \"%s\"}, \"init\": \"%s\", "
            "\"pipeline\": %s, \"params\": {\"loss\": \"squared\", \"learning_rate\": 1e-20}}",
            fixture("learners-1/gaps.csv"), fixture(models[_i].folder), models[_i].pipeline));
    command_run(0, "flexpsctl run job.json --local --output out");
    assert_predicts_as_before("out", _i, 1e-4);
}
END_TEST

START_TEST(a_model_without_means_refuses_a_gap_that_its_training_lacked)
{
    assert_refused(2, "the column \"year\" has an empty cell", "flexpsctl predict %s %s",
                   fixture("learners-1/whole"), fixture("learners-1/new-gaps.csv"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("old models");
    TCase *tcase = system_case(suite, "all");
    tcase_add_loop_test(tcase, a_model_predicts_as_it_did_and_so_does_a_job_that_starts_from_it, 0,
                        G_N_ELEMENTS(models));
    tcase_add_test(tcase, a_model_without_means_refuses_a_gap_that_its_training_lacked);
    return suite;
}
