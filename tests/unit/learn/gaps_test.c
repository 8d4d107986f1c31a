/* Tests that an empty numeric cell stands for the training mean, at federated sites too. */
#include "apps/learn/tabular/encoding/encoding.h"
#include "tests/support/data/tabular.h"
#include "tests/unit/learn/trained.h"

#include <math.h>

/* Every fourth record is held out, and has a year that would spoil the mean of 1990. */
static const char *write_houses(void)
{
    g_autoptr(GString) text = g_string_new("year,rooms,label\n");
    for (unsigned r = 0; r < 80; r++) {
        unsigned year = r % 4 == 3 ? 2500 : 1980 + r % 4 * 10;
        g_string_append_printf(text, "%u,%u,%d\n", year, 1 + r % 7, year + 4 * (r % 7) > 2000);
    }
    return test_write("houses.csv", text->str);
}

static const char *const learners[][2] = {
    {"linear", "'seed': 1"},
    {"linear", "'params': {'solver': 'sgd'}"},
    {"linear", "'params': {'intercept': false}"},
    {"mlp", "'params': {'hidden': 4}"},
    {"bayes", "'seed': 1"},
    {"linear", "'pipeline': [{'op': 'standardize'}, {'op': 'cosine', 'features': 8}]"},
    {"linear", "'pipeline': [{'op': 'impute'}]"},
    {"linear", "'pipeline': [{'op': 'normalize'}], 'params': {'l2': 1e-4}"},
};

START_TEST(a_gap_that_training_lacked_is_predicted_as_the_training_mean)
{
    g_auto(trained) model =
        trained_new(learners[_i][0], write_houses(),
                    test_format("'test': {'holdout_every': 4}, %s", learners[_i][1]));
    double predicted[3];
    trained_predict(&model, test_write("new.csv", "year,rooms\n1990,3\n,3\n0,3\n"), true, predicted,
                    3);
    ck_assert_double_eq_tol(predicted[1], predicted[0], 1e-7);
    ck_assert_double_ne_tol(predicted[2], predicted[0], 1e-5);
}
END_TEST

START_TEST(gaps_in_training_and_test_are_means_with_an_indicator)
{
    const char *test = test_write("test.csv", "a,b,y\n,,1\n");
    g_autoptr(app_runner) run = tabular_job(
        test_format("'path': '%s'",
                    test_write("a.csv", "a,b,y\n1700000001,0,0\n,3,1\n1700000005,0,1\n")),
        test_format("'test': {'path': '%s'}, 'units': 1", test), NULL);
    ck_assert(tabular_prepare(run, NULL));
    g_autoptr(fps_tabular_schema) schema = tabular_schema(run);
    struct fps_examples unit = fps_examples_view(g_bytes_get_data(app_runner_unit(run, 0), NULL));
    /* The columns are a, a= and b; and a has the offset 1700000003. */
    const float expected[] = {-2, 0, 0, 0, 1, 0.75F, 2, 0, 0, 0, 1, 0.25F};
    ck_assert(unit.columns == 3 && unit.starts == NULL && unit.values != NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        ck_assert_float_eq(unit.values[i], expected[i]);
    ck_assert_double_eq(fps_encoding_code(fps_tabular_encoding(schema), 0).mean, 1700000003);
}
END_TEST

START_TEST(kmeans_puts_a_record_with_a_gap_among_its_like)
{
    const char *path =
        test_write("people.csv", "height,mass\n170,60\n172,62\n,61\n168,90\n170,92\n");
    g_auto(trained) model = trained_new("kmeans", path, "'params': {'clusters': 2}");
    double assigned[5];
    trained_predict(&model, path, false, assigned, 5);
    ck_assert(assigned[2] == assigned[0] && assigned[3] != assigned[0]);
    ck_assert_double_eq_tol(model.run->driver.metrics[0], 8.0 / 3 + 2 + 2.0 / 3 + 4, 1e-6);
}
END_TEST

static const char *const damaged_numbers[] = {
    "[]",
    "{'b': {}}",
    "{'y': {}}",
    "{'a': {}, 'A': {}}",
    "{'a': {'exponent': 0.5}}",
    "{'a': {'exponent': 1000}}",
    "{'a': {'offset': 1e300}}",
    "{'a': {'pivot': true}}",
};

START_TEST(a_damaged_encoding_is_refused)
{
    char *text = g_strdup_printf("{'version': 2, 'numbers': %s, 'columns': [{'name': 'a', 'use': "
                                 "'number'}, {'name': 'y', 'use': 'label'}]}",
                                 damaged_numbers[_i]);
    g_autoptr(GBytes) json = g_bytes_new_take(g_strdelimit(text, "'", '"'), strlen(text));
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(fps_tabular_schema_parse(json, &error));
    assert_error(error, FPS_INVALID, "\"numbers\" is damaged");
}
END_TEST

/* The times of honest site n are 1700000000 + 100 n ± 10, and its labels are a tenth of that. */
static app_runner *federate(size_t count, const char *first_site, const char *members)
{
    const char *paths[8] = {0};
    for (size_t i = 0; i < count; i++) {
        size_t t = 1700000000 + 100 * i;
        paths[i] = test_write(test_format("site%zu.csv", i),
                              i == 0 && first_site != NULL
                                  ? first_site
                                  : test_format("t,y\n%zu,%zu\n%zu,%zu\n,%zu\n", t - 10, t / 10 - 1,
                                                t + 10, t / 10 + 1, t / 10));
    }
    g_autoptr(GError) error = NULL;
    app_runner *run = tabular_job("'dataset': 'd', 'format': 'csv'",
                                  test_format(SQUARED ", %s", members), &error);
    assert_ok(run != NULL && app_runner_prepare_federated(run, paths, &error), error);
    return run;
}

static double first_value(GBytes *unit, size_t record, const fps_tabular_schema *schema)
{
    struct fps_examples examples = fps_examples_view(g_bytes_get_data(unit, NULL));
    struct fps_feature_code code = fps_encoding_code(fps_tabular_encoding(schema), 0);
    return ldexp(examples.values[record * examples.columns], code.exponent) + code.offset;
}

START_TEST(sites_and_the_test_file_share_one_mean_and_one_scale)
{
    const char *test =
        test_write("test.csv", "t,y\n1700000007,170000001\n,170000002\n1700009000,170000900\n");
    g_autoptr(app_runner) run = federate(3, NULL, test_format("'test': {'path': '%s'}", test));
    g_autoptr(fps_tabular_schema) schema = tabular_schema(run);
    ck_assert_int_eq(fps_encoding_code(fps_tabular_encoding(schema), 0).exponent, 6);
    ck_assert_double_eq(first_value(run->sites.at[2].input, 0, schema), 1700000190);
    ck_assert_double_eq(first_value(run->sites.at[2].input, 2, schema), 1700000100);
    GBytes *unit = app_runner_unit(run, FPS_MAX_SITES);
    ck_assert_double_eq(first_value(unit, 0, schema), 1700000007);
    ck_assert_double_eq(first_value(unit, 1, schema), 1700000100);
    ck_assert_double_eq(fps_examples_view(g_bytes_get_data(unit, NULL)).labels[0] +
                            fps_tabular_encoding(schema)->label_offset,
                        170000001);
    const struct fps_plan *plan = &run->builder->plan;
    ck_assert_double_eq_tol(fps_plan_metadata(plan, FPS_META_NORM), (40600 / 4096.0 + 3) / 9, 0.01);
    ck_assert_double_eq_tol(fps_plan_metadata(plan, FPS_META_VALUE_BOUND), 3, 1.1);
    ck_assert_double_eq(fps_plan_metadata(plan, FPS_META_LABEL_SPREAD), 8);
}
END_TEST

START_TEST(one_faulty_site_cannot_spoil_the_means_and_scales)
{
    static const char *const rules[] = {"mean",      "median", "trimmed", "krum",
                                        "multikrum", "bulyan", "clipped"};
    g_autoptr(app_runner) run =
        federate(7, "t,y\n-1e30,1e20\n-3e30,5e20\n",
                 test_format("'aggregate': {'rule': '%s', 'faulty': 1}", rules[_i]));
    g_autoptr(fps_tabular_schema) schema = tabular_schema(run);
    struct fps_feature_code code = fps_encoding_code(fps_tabular_encoding(schema), 0);
    ck_assert_double_eq_tol(code.mean, 1700000300, 201);
    ck_assert_double_eq_tol(code.exponent, 7, 1.1);
    ck_assert_double_eq_tol(fps_tabular_encoding(schema)->label_offset, 170000030, 21);
    ck_assert_double_lt(fps_plan_metadata(&run->builder->plan, FPS_META_NORM), 30);
}
END_TEST

START_TEST(the_rule_of_the_job_combines_the_means)
{
    g_autoptr(app_runner) run =
        federate(5, "t,y\n1700000990,0\n1700001010,1\n",
                 test_format("'aggregate': {'rule': '%s', 'faulty': 0}", _i ? "median" : "mean"));
    g_autoptr(fps_tabular_schema) schema = tabular_schema(run);
    ck_assert_double_eq_tol(fps_encoding_code(fps_tabular_encoding(schema), 0).mean,
                            _i ? 1700000300 : 1700000400, 1e-3);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gaps");
    TCase *tcase = test_case(suite, "gaps");
    tcase_add_loop_test(tcase, a_gap_that_training_lacked_is_predicted_as_the_training_mean, 0,
                        G_N_ELEMENTS(learners));
    tcase_add_test(tcase, gaps_in_training_and_test_are_means_with_an_indicator);
    tcase_add_test(tcase, kmeans_puts_a_record_with_a_gap_among_its_like);
    tcase_add_loop_test(tcase, a_damaged_encoding_is_refused, 0, G_N_ELEMENTS(damaged_numbers));
    tcase_add_test(tcase, sites_and_the_test_file_share_one_mean_and_one_scale);
    tcase_add_loop_test(tcase, one_faulty_site_cannot_spoil_the_means_and_scales, 0, 7);
    tcase_add_loop_test(tcase, the_rule_of_the_job_combines_the_means, 0, 2);
    return suite;
}
