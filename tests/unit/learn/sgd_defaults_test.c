/* Tests that SGD needs no tuning on awkward tables. */
#include "apps/learn/tabular/tabular.h"
#include "tests/unit/learn/trained.h"

#include <math.h>

#define TEST "'test': {'holdout_every': 4}, 'iterations': 40"
#define SGD ", 'params': {'solver': 'sgd'}"

enum {
    RECORDS = 2000,
    OBJECTIVE = 0,
    ACCURACY = 1,
};

/* The label says whether z, which is spread evenly from -1 to 1, is above 0. */
struct column {
    double offset, growth; /* the column is offset + z, or with a growth, has a long tail */
    double outlier;        /* replaces the value of one record of class 1, unless it is 0 */
    unsigned period;       /* if set, it replaces that of one record in this many */
};

static const char *write_table(struct column column, bool is_libsvm)
{
    g_autoptr(GString) text = g_string_new(is_libsvm ? "" : "amount,noise,label\n");
    for (unsigned r = 0; r < RECORDS; r++) {
        double z = (r * 773 % RECORDS + 0.5) / RECORDS * 2 - 1, noise = sin(r);
        double x = column.growth > 0 ? exp(column.growth * pow(z, 51) + 2 * z) : column.offset + z;
        x = r % (column.period > 0 ? column.period : RECORDS) == 2 && column.outlier != 0
                ? column.outlier
                : x;
        if (is_libsvm)
            g_string_append_printf(text, "%d 1:%.12g 2:%g %u:1\n", z > 0, x, noise, 3 + r % 50);
        else
            g_string_append_printf(text, "%.12g,%g,%d\n", x, noise, z > 0);
    }
    return test_write(is_libsvm ? "in.libsvm" : "in.csv", text->str);
}

static const struct {
    const char *app;
    struct column column;
} outliers[] = {
    {"mlp", {.outlier = 7e6}},
    {"mlp", {.outlier = -7e6}},
    {"mlp", {500, .outlier = -1e15}},
    {"mlp", {.growth = 12}},
    {"linear", {.outlier = 7e6}},
    {"linear", {500, .outlier = 1e15}},
    {"mlp", {50, .outlier = 9999, .period = 31}},
};

START_TEST(outliers_do_not_hide_the_other_values)
{
    const char *app = outliers[_i / 2].app, *path = write_table(outliers[_i / 2].column, _i % 2);
    g_auto(trained) model = trained_new(app, path, strcmp(app, "mlp") == 0 ? TEST : TEST SGD);
    ck_assert_double_gt(model.run->driver.metrics[ACCURACY], 0.95);
    double predicted[RECORDS], correct = 0;
    trained_predict(&model, path, false, predicted, RECORDS);
    for (unsigned r = 0; r < RECORDS; r++)
        correct += (predicted[r] == 1) == (r * 773 % RECORDS >= RECORDS / 2);
    ck_assert_double_gt(correct, 0.95 * RECORDS);
}
END_TEST

START_TEST(linear_stays_near_the_optimum_whatever_the_class_of_an_outlier)
{
    const char *path = write_table((struct column){.outlier = _i == 0 ? 7e6 : -7e6}, false);
    g_auto(trained) exact = trained_new("linear", path, "'params': {'l2': 10}");
    g_auto(trained) sgd =
        trained_new("linear", path, "'iterations': 300, 'params': {'l2': 10, 'solver': 'sgd'}");
    ck_assert_double_lt(sgd.run->driver.metrics[OBJECTIVE],
                        1.1 * exact.run->driver.metrics[OBJECTIVE]);
}
END_TEST

START_TEST(a_table_without_outliers_is_not_clipped)
{
    g_auto(trained) model =
        trained_new("mlp", write_table((struct column){.offset = 500}, false), "'iterations': 1");
    ck_assert_double_eq(fps_plan_metadata(&model.run->builder->plan, FPS_META_CLIP_VALUE), 0);
}
END_TEST

static const double label_sizes[] = {1e-2, 1e-6, 1e-14};

static double largest_error(const trained *model, const char *path, double size)
{
    double predicted[RECORDS], largest = 0;
    trained_predict(model, path, false, predicted, RECORDS);
    for (unsigned r = 0; r < RECORDS; r++)
        largest = fmax(largest, fabs(predicted[r] / size - (3 + sin(r) * sin(r))));
    return largest;
}

START_TEST(mlp_learns_small_labels_and_init_keeps_their_scale)
{
    double size = label_sizes[_i];
    g_autoptr(GString) text = g_string_new("x,y\n");
    for (unsigned r = 0; r < RECORDS; r++)
        g_string_append_printf(text, "%.9g,%.9g\n", sin(r), size * (3 + sin(r) * sin(r)));
    const char *path = test_write("in.csv", text->str);
    g_auto(trained) first = trained_new("mlp", path, "'units': 1");
    ck_assert_double_lt(largest_error(&first, path, size), 0.1);
    g_auto(trained) second =
        trained_new("mlp", path,
                    test_format("'iterations': 1, 'params': {'learning_rate': 1e-9}, 'init': '%s'",
                                first.folder));
    ck_assert_double_eq_tol(largest_error(&second, path, size), largest_error(&first, path, size),
                            1e-3);
}
END_TEST

static const char *write_prices(unsigned records)
{
    g_autoptr(GString) text = g_string_new("area,age,price\n");
    for (unsigned r = 0; r < records; r++) {
        double area = 90 + 40 * sin(r), age = r * 7 % 50;
        g_string_append_printf(text, "%g,%g,%g\n", area, age,
                               3000 * area - 900 * age + 500 * cos(3 * r));
    }
    return test_write("prices.csv", text->str);
}

START_TEST(a_small_table_gets_enough_rounds_to_reach_the_optimum)
{
    g_auto(trained) exact = trained_new("linear", write_prices(200), "'seed': 1");
    g_auto(trained) sgd = trained_new("linear", write_prices(200), "'seed': 1" SGD);
    ck_assert_double_lt(sgd.run->driver.metrics[OBJECTIVE],
                        1.1 * exact.run->driver.metrics[OBJECTIVE]);
}
END_TEST

START_TEST(a_large_table_or_a_job_that_says_so_gets_ten_iterations)
{
    g_auto(trained) model = trained_new("linear", write_prices(_i == 0 ? 9000 : 200),
                                        _i == 0 ? "'seed': 1" SGD : "'iterations': 10" SGD);
    ck_assert_uint_eq(model.run->driver.iterations, 10);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sgd defaults");
    TCase *tcase = test_case(suite, "sgd defaults");
    tcase_add_loop_test(tcase, outliers_do_not_hide_the_other_values, 0,
                        2 * G_N_ELEMENTS(outliers));
    tcase_add_loop_test(tcase, linear_stays_near_the_optimum_whatever_the_class_of_an_outlier, 0,
                        2);
    tcase_add_test(tcase, a_table_without_outliers_is_not_clipped);
    tcase_add_loop_test(tcase, mlp_learns_small_labels_and_init_keeps_their_scale, 0,
                        G_N_ELEMENTS(label_sizes));
    tcase_add_test(tcase, a_small_table_gets_enough_rounds_to_reach_the_optimum);
    tcase_add_loop_test(tcase, a_large_table_or_a_job_that_says_so_gets_ten_iterations, 0, 2);
    return suite;
}
