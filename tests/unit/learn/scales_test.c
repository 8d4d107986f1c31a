/* Tests that learners are right on columns with large offsets and unlike scales. */
#include "apps/learn/pipeline/fitted.h"
#include "tests/unit/learn/raw_tables.h"
#include "tests/unit/learn/trained.h"

#include <math.h>

#define IN_ORDER ((const unsigned[]){0, 1, 2, 3})
#define CLASSES ((struct raw_column){0})

static const struct raw_column layouts[][RAW_COLUMNS] = {
    /* Seconds within minutes, a month as yyyymm, an income, and a rare fraction */
    {{1.7e9, 200, 1}, {202406, 3, 1}, {5e4, 2e4, 1}, {0, 0.05, 0.2}},
    /* Nanoseconds, a latitude, a rare amount, and a tiny rate */
    {{1.7e18, 1e16, 1}, {47.37, 1e-4, 1}, {0, 1e7, 0.1}, {0, 1e-6, 1}},
};

static const struct setup {
    const char *solver;
    bool is_logistic;
    double l2, l1, tolerance;
} setups[] = {
    {"'lbfgs'", true, 1, 0, 1e-6},
    {"'lbfgs'", true, 0, 2, 1e-4},
    {"'lbfgs'", false, 0, 0, 1e-6},
    {"'lbfgs'", false, 3, 0, 1e-6},
    {"'exact'", false, 0, 0, 1e-6},
    {"'exact'", false, 3, 0, 1e-6},
    {"'block', 'block': 2", false, 3, 0, 1e-6},
    {"'sgd', 'batch': 8", true, 1, 0, 0.03},
    {"'sgd', 'batch': 8", false, 3, 0, 0.03},
};

static void read_weights(const trained *model, bool is_libsvm, long double *weights)
{
    for (unsigned c = 0; c < RAW_COLUMNS; c++)
        weights[c] =
            trained_number(model, "weights.tsv", test_format("%s%u", is_libsvm ? "" : "c", c + 1));
    weights[RAW_COLUMNS] = trained_number(model, "weights.tsv", "(intercept)");
}

/* The saved weights are applied to the raw table, and predict must agree with them. */
START_TEST(every_solver_reaches_the_optimum_on_raw_columns)
{
    const struct setup *setup = &setups[_i / 8];
    bool is_libsvm = _i / 4 % 2;
    struct raw_table table;
    raw_table_draw(&table, layouts[_i % 2],
                   setup->is_logistic ? CLASSES : (struct raw_column){_i % 2 ? 500 : 1.6e9, 2, 1},
                   (uint64_t)_i);
    struct raw_problem problem = {&table, setup->is_logistic, _i / 2 % 2, setup->l2, setup->l1};
    const char *path = raw_table_write(&table, "raw", is_libsvm ? ':' : ',', IN_ORDER);
    g_auto(trained) model =
        trained_new("linear", path,
                    test_format("'iterations': %d, 'params': {'loss': '%s', 'l2': %g, 'l1': %g, "
                                "'intercept': %s, 'solver': %s}",
                                setup->tolerance > 0.01 ? 80 : 1000,
                                setup->is_logistic ? "logistic" : "squared", setup->l2, setup->l1,
                                problem.intercept ? "true" : "false", setup->solver));
    long double weights[RAW_COLUMNS + 1];
    read_weights(&model, is_libsvm, weights);
    double objective = raw_objective(&problem, weights), predicted[RAW_RECORDS];
    ck_assert_double_eq_tol(objective / raw_optimum(&problem), 1, setup->tolerance);
    ck_assert_double_eq_tol(model.run->driver.metrics[0] / objective, 1, 1e-4);
    ck_assert(setup->tolerance > 0.01 || strcmp(model.run->driver.stop_reason, "converged") == 0);
    trained_predict(&model, path, setup->is_logistic, predicted, RAW_RECORDS);
    for (unsigned r = 0; r < RAW_RECORDS; r++) {
        double output = (double)raw_output(&table, weights, r);
        ck_assert_double_eq_tol(predicted[r], setup->is_logistic ? 1 / (1 + exp(-output)) : output,
                                1e-3);
    }
}
END_TEST

/* Only the difference of two times tells the label, and it is a millionth of their range. */
START_TEST(lbfgs_does_not_stop_in_the_valley_of_a_start_and_an_end)
{
    struct raw_table table;
    raw_table_draw(&table,
                   (const struct raw_column[]){{0, 1, 1}, {60, 10, 1}, {0, 1, 1}, {0, 1, 1}},
                   CLASSES, (uint64_t)_i);
    for (unsigned r = 0; r < RAW_RECORDS; r++) {
        table.x[r][0] = 1.7e9 + r * 7919 % 300 * 3e4;
        table.x[r][1] = table.x[r][0] + round(table.x[r][1]);
    }
    g_auto(trained) model =
        trained_new("linear", raw_table_write(&table, "trips", ',', IN_ORDER), "'seed': 1");
    double optimum = raw_optimum(&(struct raw_problem){&table, true, true, .l2 = 1});
    ck_assert_double_eq_tol(model.run->driver.metrics[0] / optimum, 1, 1e-4);
}
END_TEST

/* The second branch holds the raw columns, so the optimum is at most that of the columns alone. */
START_TEST(raw_columns_in_a_branch_of_a_pipeline_keep_their_digits)
{
    struct raw_table table;
    raw_table_draw(&table, layouts[_i], CLASSES, 1);
    const char *path = raw_table_write(&table, "raw", ',', IN_ORDER);
    g_auto(trained) model = trained_new("linear", path,
                                        "'pipeline': [{'op': 'concat', 'branches': [[{'op': "
                                        "'standardize'}], []]}], 'params': {'l2': 300}");
    double optimum = raw_optimum(&(struct raw_problem){&table, true, true, .l2 = 300}), loss = 0,
           predicted[RAW_RECORDS];
    ck_assert_double_lt(model.run->driver.metrics[0], optimum);
    trained_predict(&model, path, true, predicted, RAW_RECORDS);
    for (unsigned r = 0; r < RAW_RECORDS; r++)
        loss -= log(table.y[r] != 0 ? predicted[r] : 1 - predicted[r]);
    for (unsigned c = 0; c < 2 * RAW_COLUMNS; c++)
        loss += 150 *
                pow(trained_number(&model, "weights.tsv",
                                   test_format("%u:c%u", c / RAW_COLUMNS + 1, c % RAW_COLUMNS + 1)),
                    2);
    ck_assert_double_eq_tol(loss / model.run->driver.metrics[0], 1, 1e-6);
}
END_TEST

static void predict_unpenalized(const struct raw_table *table, int kind, char separator,
                                const unsigned *order, double *predicted)
{
    static const char *const members[] = {
        "'params': {'l2': 0}", "'params': {'l2': 0, 'loss': 'squared', 'solver': 'exact'}",
        "'params': {'l2': 0, 'loss': 'squared', 'solver': 'lbfgs'}",
        "'params': {'l2': 0}, 'pipeline': [{'op': 'standardize'}]"};
    const char *path = raw_table_write(table, "table", separator, order);
    g_auto(trained) model = trained_new("linear", path, members[kind]);
    trained_predict(&model, path, strstr(members[kind], "squared") == NULL, predicted, RAW_RECORDS);
}

enum change {
    SHIFT,
    RESCALE,
    REORDER,
    SEPARATOR,
    CHANGES
};

START_TEST(shifts_scales_orders_and_separators_leave_unpenalized_predictions_the_same)
{
    uint64_t seed = (uint64_t)_i;
    struct fps_random random = fps_random_stream(seed, 1, 0);
    struct raw_table table;
    raw_table_draw(&table,
                   (const struct raw_column[]){{0, 1, 1}, {9, 2, 1}, {0, 5, 0.3}, {0, 1, 1}},
                   CLASSES, seed);
    double before[RAW_RECORDS], after[RAW_RECORDS];
    int kind = _i / CHANGES % 4, change = _i % CHANGES;
    predict_unpenalized(&table, kind, ',', IN_ORDER, before);
    unsigned column = (unsigned)fps_random_below(&random, RAW_COLUMNS), order[] = {0, 1, 2, 3};
    double sign = fps_random_below(&random, 2) ? 1 : -1, size = fps_random_real(&random);
    for (unsigned r = 0; r < RAW_RECORDS && change <= RESCALE; r++)
        table.x[r][column] = change == SHIFT ? table.x[r][column] + sign * pow(10, 10 * size)
                                             : table.x[r][column] * sign * pow(10, 36 * size - 18);
    for (unsigned c = 0; change == REORDER && c < RAW_COLUMNS; c++)
        order[c] = (column + RAW_COLUMNS - c) % RAW_COLUMNS;
    predict_unpenalized(&table, kind, ",;\t|"[change == SEPARATOR ? 1 + column % 3 : 0], order,
                        after);
    for (unsigned r = 0; r < RAW_RECORDS; r++)
        ck_assert_msg(fabs(after[r] - before[r]) < 1e-4,
                      "seed %d: record %u went from %.9g to %.9g", _i, r + 1, before[r], after[r]);
}
END_TEST

static double accuracy_of(const trained *model, const struct raw_table *table, const char *path)
{
    double predicted[RAW_RECORDS], right = 0;
    trained_predict(model, path, false, predicted, RAW_RECORDS);
    for (unsigned r = 0; r < RAW_RECORDS; r++)
        right += predicted[r] == table->y[r];
    return right / RAW_RECORDS;
}

/* Noise leaves about 0.82 as the best. */
START_TEST(an_mlp_scales_its_inputs)
{
    struct raw_table table, test;
    raw_table_draw(&table, layouts[_i % 2], CLASSES, 1);
    raw_table_draw(&test, layouts[_i % 2], CLASSES, 2);
    char separator = _i / 2 ? ':' : ',';
    g_auto(trained) model = trained_new("mlp", raw_table_write(&table, "raw", separator, IN_ORDER),
                                        "'params': {'hidden': 16}, 'iterations': 30");
    ck_assert_double_gt(
        accuracy_of(&model, &test, raw_table_write(&test, "test", separator, IN_ORDER)), 0.75);
}
END_TEST

/* The second input has other offsets and spreads, and its job takes no step to speak of. */
START_TEST(init_keeps_the_predictions_of_a_model_with_another_encoding)
{
    static const char *const jobs[][2] = {
        {"mlp", "'params': {'loss': 'squared', 'hidden': [8, 4]"},
        {"linear", "'params': {'loss': 'squared', 'solver': 'sgd'"},
        {"linear", "'params': {'loss': 'squared', 'solver': 'sgd', 'intercept': false"},
        {"linear", "'pipeline': [{'op': 'impute'}], 'params': {'loss': 'squared', 'solver': 'sgd'"},
        {"mlp", "'pipeline': [{'op': 'concat', 'branches': [[{'op': 'impute'}], [{'op': "
                "'standardize'}]]}], 'params': {'loss': 'squared', 'hidden': 4"},
        {"mlp", "'pipeline': [{'op': 'standardize'}], 'params': {'loss': 'squared', 'hidden': 4"},
    };
    struct raw_table first, second;
    raw_table_draw(&first, layouts[0], (struct raw_column){1e6, 2, 1}, 1);
    raw_table_draw(&second,
                   (const struct raw_column[]){
                       {1.7e9 + 500, 900, 1}, {202410, 1, 1}, {100, 2e3, 1}, {0, 1, 1}},
                   (struct raw_column){1e6 + 9, 2, 1}, 2);
    const char *path = raw_table_write(&first, "first", ',', IN_ORDER);
    g_auto(trained) earlier = trained_new(jobs[_i][0], path, test_format("%s}", jobs[_i][1]));
    g_auto(trained) later = trained_new(
        jobs[_i][0], raw_table_write(&second, "second", ',', IN_ORDER),
        test_format("'init': '%s', %s, 'learning_rate': 1e-20}", earlier.folder, jobs[_i][1]));
    double before[RAW_RECORDS], after[RAW_RECORDS];
    trained_predict(&earlier, path, false, before, RAW_RECORDS);
    trained_predict(&later, path, false, after, RAW_RECORDS);
    for (unsigned r = 0; r < RAW_RECORDS; r++)
        ck_assert_double_eq_tol(after[r], before[r], 1e-3);
}
END_TEST

static const struct {
    const char *text;
    double inertia, centre, small;
} clusters[] = {
    {"t,x\n1700000001,0.25\n1700000003,0.75\n1700000021,4\n1700000023,4\n", 4.125, 1700000002, 0.5},
    {"t,x\n1e18,0.001\n1e18,0.003\n3e18,4\n3e18,4\n", NAN, 1e18, 0.002},
};

START_TEST(kmeans_writes_raw_centres_that_keep_their_digits)
{
    const char *path = test_write("times.csv", clusters[_i].text);
    g_auto(trained) first = trained_new("kmeans", path, "'params': {'clusters': 2}");
    g_auto(trained) model = trained_new(
        "kmeans", path, test_format("'init': '%s', 'params': {'clusters': 2}", first.folder));
    double assigned[4];
    trained_predict(&model, path, false, assigned, 4);
    ck_assert(assigned[0] == assigned[1] && assigned[2] == assigned[3] &&
              assigned[0] != assigned[2]);
    if (!isnan(clusters[_i].inertia))
        ck_assert_double_eq_tol(first.run->driver.metrics[0], clusters[_i].inertia, 1e-6);
    char *rest = strstr(test_read(test_format("%s/centers.tsv", model.folder)),
                        test_format("\n%g\t", assigned[0]));
    ck_assert_double_eq_tol(g_ascii_strtod(rest + 3, &rest) / clusters[_i].centre, 1,
                            _i ? 1e-7 : 1e-12);
    ck_assert_double_eq_tol(g_ascii_strtod(rest, NULL), clusters[_i].small, 1e-8);
}
END_TEST

START_TEST(standardize_keeps_one_hot_columns_sparse_and_unscaled)
{
    g_autoptr(GString) text = g_string_new("t,shop,label\n");
    for (unsigned r = 0; r < 1000; r++)
        g_string_append_printf(text, "%u,s%u,%u\n", 1700000000 + r % 2 * 600, r / 5, r % 3 == 0);
    g_auto(trained) model = trained_new("linear", test_write("shops.csv", text->str),
                                        "'pipeline': [{'op': 'standardize'}], 'iterations': 1");
    g_autoptr(fps_fitted) fitted = fps_fitted_read(model.folder, 1, NULL);
    struct fps_examples unit =
        fps_examples_view(g_bytes_get_data(app_runner_unit(model.run, 0), NULL));
    g_autoptr(fps_features) features = fps_fitted_apply(fitted, &unit, 0, NULL);
    const struct fps_examples *out = &features->examples;
    ck_assert(out->starts != NULL && out->starts[out->records] == 2 * out->records);
    for (size_t i = 0; i < out->starts[out->records]; i++)
        ck_assert_float_eq_tol(i % 2 == 0 ? fabsf(out->values[i]) : out->values[i], 1, 1e-6F);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("scales");
    TCase *tcase = test_case(suite, "scales");
    tcase_add_loop_test(tcase, every_solver_reaches_the_optimum_on_raw_columns, 0,
                        8 * G_N_ELEMENTS(setups));
    tcase_add_loop_test(tcase, lbfgs_does_not_stop_in_the_valley_of_a_start_and_an_end, 0, 4);
    tcase_add_loop_test(tcase,
                        shifts_scales_orders_and_separators_leave_unpenalized_predictions_the_same,
                        0, 16 * CHANGES);
    tcase_add_loop_test(tcase, raw_columns_in_a_branch_of_a_pipeline_keep_their_digits, 0, 2);
    tcase_add_loop_test(tcase, an_mlp_scales_its_inputs, 0, 4);
    tcase_add_loop_test(tcase, init_keeps_the_predictions_of_a_model_with_another_encoding, 0, 6);
    tcase_add_loop_test(tcase, kmeans_writes_raw_centres_that_keep_their_digits, 0,
                        G_N_ELEMENTS(clusters));
    tcase_add_test(tcase, standardize_keeps_one_hot_columns_sparse_and_unscaled);
    return suite;
}
