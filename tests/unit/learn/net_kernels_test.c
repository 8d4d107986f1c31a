/* Tests the kernels of linear and mlp against reference loops and finite differences. */
#include "apps/learn/net/kernels_f32.h"
#include "apps/learn/net/kernels_f64.h"
#include "apps/learn/net/loss.h"
#include "apps/learn/net/vecmath.h"
#include "tests/support/support.h"
#include "tests/unit/learn/nets.h"

#include <math.h>

enum {
    VARIANTS = TEST_LOSSES * TEST_LAYOUTS
};

static const struct fps_hidden hiddens[] = {{0}, {3, {9, 1, 4}}, {2, {10, 6}}};

static void assert_scores(const struct fps_score *score, const struct fps_score *expected,
                          double tolerance)
{
    ck_assert_double_eq(score->records, expected->records);
    assert_near(score->loss, expected->loss, tolerance);
    assert_near(score->smooth_loss, expected->smooth_loss, tolerance);
}

static void assert_test_score(const test_net *t, const struct fps_score *score, double tolerance)
{
    struct fps_score expected = test_net_score(t, 3, t->examples.records + TEST_HELD_OUT, 0);
    assert_scores(score, &expected, tolerance);
    ck_assert_double_eq(score->correct, expected.correct);
    assert_near(score->log_loss, expected.log_loss, tolerance);
}

static void check_f64(struct test_shape shape, double smoothing)
{
    g_auto(test_net) t = test_net_new(shape);
    g_autofree double *gradient = g_new(double, t.cells);
    for (size_t cell = 0; cell < t.cells; cell++)
        gradient[cell] = 1;
    struct fps_score score = {0}, tested = {0};
    ck_assert(fps_f64_load(&t.net, NULL));
    fps_f64_gradient(&t.net, &t.examples, t.local, smoothing, gradient, &score);
    struct fps_score expected = test_net_score(&t, 0, shape.records, smoothing);
    assert_scores(&score, &expected, 1e-13);
    for (size_t cell = 0; cell < t.cells; cell++) {
        bool moves = t.net.intercept || cell < fps_net_penalized_cells(&t.net);
        assert_near(gradient[cell] - 1, moves ? test_net_slope(&t, cell, smoothing) : 0, 2e-6);
    }
    fps_f64_score(&t.net, &t.examples, t.local, 3, shape.records + TEST_HELD_OUT, &tested);
    assert_test_score(&t, &tested, 1e-13);
}

START_TEST(f64_gradient_matches_finite_differences)
{
    for (int variant = 0; variant < VARIANTS; variant++) {
        struct test_shape shape = test_shape_of(variant);
        check_f64(shape, 0);
        shape.records = 261; /* more than a block */
        shape.columns = 5;
        shape.params.intercept = variant % 2;
        check_f64(shape, 0.5);
    }
}
END_TEST

START_TEST(f64_gradient_does_not_depend_on_alignment)
{
    for (int variant = 0; variant < VARIANTS; variant++) {
        struct test_shape shape = test_shape_of(variant);
        shape.columns = 67;
        g_auto(test_net) t = test_net_new(shape);
        g_autofree double *first = g_new0(double, t.cells);
        fps_f64_gradient(&t.net, &t.examples, t.local, 0, first, &(struct fps_score){0});
        for (size_t shift = 1; shift < 8; shift++) {
            g_autofree double *buffer = g_new0(double, 2 * t.cells + shift);
            double *local = memcpy(buffer + shift, t.local, t.cells * sizeof *local);
            fps_f64_gradient(&t.net, &t.examples, local, 0, local + t.cells,
                             &(struct fps_score){0});
            ck_assert_mem_eq(local + t.cells, first, t.cells * sizeof *first);
        }
    }
}
END_TEST

START_TEST(squares_are_those_of_the_training_records)
{
    g_auto(test_net) t = test_net_new(test_shape_of(_i * TEST_LOSSES + 1));
    g_autofree double *squares = g_new0(double, t.cells);
    fps_f64_squares(&t.net, &t.examples, squares);
    for (size_t cell = 0; cell < t.cells; cell++) {
        size_t column = cell / t.net.widths[0], columns = t.examples.columns;
        double sum = 0;
        for (size_t r = 0; r < t.examples.records; r++)
            sum += column < columns ? pow(t.matrix[r * columns + column], 2) : 1;
        assert_near(squares[cell], sum, 1e-14);
    }
}
END_TEST

/* Steps on every training record, last to first, `repeats` times over. */
static struct fps_score step_on_all(fps_f32_kernels *kernels, test_net *t, size_t repeats,
                                    float rate)
{
    size_t count = t->examples.records * repeats;
    g_autofree uint32_t *records = g_new(uint32_t, count);
    for (size_t i = 0; i < count; i++)
        records[i] = (uint32_t)((count - 1 - i) % t->examples.records);
    struct fps_score score = {0};
    fps_f32_kernels_step(kernels, &t->examples, (struct fps_minibatch){records, count}, rate,
                         t->floats, &score);
    return score;
}

static void check_f32(struct test_shape shape)
{
    g_auto(test_net) t = test_net_new(shape);
    g_autoptr(fps_f32_kernels) kernels = fps_f32_kernels_new(&t.net, NULL);
    struct fps_score tested = {0}, expected = test_net_score(&t, 0, shape.records, 0);
    fps_f32_kernels_score(kernels, &t.examples, t.floats, 3, shape.records + TEST_HELD_OUT,
                          &tested);
    assert_test_score(&t, &tested, 1e-5);
    struct fps_score score = step_on_all(kernels, &t, 1, 0.25F);
    assert_scores(&score, &expected, 1e-5);
    assert_near(score.squared_loss, expected.squared_loss, 1e-5);
    for (size_t cell = 0; cell < t.cells; cell++) {
        bool moves = t.net.intercept || cell < fps_net_penalized_cells(&t.net);
        assert_near((t.local[cell] - t.floats[cell]) * 4, moves ? test_net_slope(&t, cell, 0) : 0,
                    2e-5);
    }
}

START_TEST(f32_step_matches_finite_differences)
{
    for (int variant = 0; variant < VARIANTS; variant++) {
        struct test_shape shape = test_shape_of(variant);
        shape.params.hidden = hiddens[_i];
        shape.params.intercept = variant % 5 != 0;
        check_f32(shape);
    }
}
END_TEST

START_TEST(batch_beyond_the_scratch_space_is_still_one_step)
{
    struct test_shape shape = test_shape_of(_i * TEST_LOSSES);
    shape.params.hidden = (struct fps_hidden){1, {2000}};
    g_auto(test_net) once = test_net_new(shape);
    g_auto(test_net) repeated = test_net_new(shape);
    g_autoptr(fps_f32_kernels) kernels = fps_f32_kernels_new(&once.net, NULL);
    step_on_all(kernels, &once, 1, 0.064F);
    step_on_all(kernels, &repeated, 64, 0.001F);
    double worst = 0;
    for (size_t cell = 0; cell < once.cells; cell++)
        worst = fmax(worst, fabsf(once.floats[cell] - repeated.floats[cell]));
    ck_assert_double_lt(worst, 1e-4);
}
END_TEST

START_TEST(sparse_step_leaves_other_rows_alone)
{
    struct test_shape shape = test_shape_of(TEST_SPARSE * TEST_LOSSES);
    shape.params.hidden = hiddens[_i];
    g_auto(test_net) t = test_net_new(shape);
    size_t width = t.net.widths[0];
    const double *record = t.matrix + shape.columns;
    for (size_t cell = 0; cell < shape.columns * width; cell++)
        t.floats[cell] = record[cell / width] == 0 ? NAN : t.floats[cell];
    g_autoptr(fps_f32_kernels) kernels = fps_f32_kernels_new(&t.net, NULL);
    fps_f32_kernels_step(kernels, &t.examples, (struct fps_minibatch){(uint32_t[]){1}, 1}, 1,
                         t.floats, &(struct fps_score){0});
    for (size_t cell = 0; cell < shape.columns * width; cell++)
        ck_assert_int_eq(isnan(t.floats[cell]) != 0, record[cell / width] == 0);
}
END_TEST

START_TEST(weight_that_is_nan_shows_in_the_loss)
{
    for (int variant = 0; variant < VARIANTS; variant++) {
        struct test_shape shape = test_shape_of(variant);
        shape.params.hidden = hiddens[_i];
        g_auto(test_net) t = test_net_new(shape);
        t.floats[t.net.widths[0] - 1] = NAN;
        g_autoptr(fps_f32_kernels) kernels = fps_f32_kernels_new(&t.net, NULL);
        ck_assert_double_nan(step_on_all(kernels, &t, 1, 1).loss);
    }
}
END_TEST

START_TEST(vector_exp_and_logistic_match_the_c_library)
{
    enum {
        COUNT = 4003
    };
    static double powers[COUNT], margins[COUNT], losses[COUNT];
    for (int i = 0; i < COUNT; i++) {
        margins[i] = 700 * pow((i - 2001) / 2001.0, 3);
        powers[i] = -fabs(margins[i]);
    }
    fps_vec_exp(powers, COUNT);
    fps_vec_logistic(margins, losses, COUNT);
    double worst = 0;
    for (int i = 0; i < COUNT; i++) {
        double m = 700 * pow((i - 2001) / 2001.0, 3);
        worst = fmax(worst, fabs(powers[i] / exp(-fabs(m)) - 1));
        worst = fmax(worst, fabs(losses[i] / log1p(exp(-m)) - 1));
        worst = fmax(worst, fabs(margins[i] * (1 + exp(m)) + 1));
    }
    ck_assert_double_lt(worst, 2e-15);
}
END_TEST

START_TEST(huge_outputs_give_finite_losses)
{
    struct fps_net net = {_i == 0 ? FPS_LOSS_LOGISTIC : FPS_LOSS_SOFTMAX, .classes = 3, .layers = 1,
                          .widths = {3}};
    double values[] = {-1e300, -800, 1e300}, losses[3], probabilities[3];
    fps_loss_probabilities(&net, (double[]){-3000, -1000, -1000}, probabilities);
    ck_assert(probabilities[0] == 0 && probabilities[1] == 0.5 && probabilities[2] == 0.5);
    struct fps_score score = {0};
    fps_loss_slopes(&net, &(struct fps_outputs){1, (double[]){0}, values, losses}, 0, &score);
    ck_assert_double_eq(score.loss, 2e300);
    ck_assert(values[0] == -1 && values[1] == 0 && values[2] == 1);
}
END_TEST

START_TEST(gathering_follows_the_features_of_the_unit)
{
    struct fps_net net = {.features = 3, .layers = 2, .widths = {2, 1}};
    struct fps_examples unit = {.columns = 3, .features = (uint32_t[]){2, FPS_NO_FEATURE, 0}};
    float local[12], expected[] = {5, 6, 0, 0, 1, 2, 7, 8, 9, 10, 11, 0};
    fps_net_gather_floats(&net, &unit, (float[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0}, local);
    ck_assert_mem_eq(local, expected, sizeof local);
    net = (struct fps_net){.features = 3, .layers = 1, .widths = {1}};
    double narrow[4];
    fps_net_gather_doubles(&net, &unit, (double[]){1, 2, 3, 4}, narrow);
    ck_assert(narrow[0] == 3 && narrow[1] == 0 && narrow[2] == 1 && narrow[3] == 4);
}
END_TEST

START_TEST(impossible_counts_are_refused)
{
    static const double counts[][2] = {{-1, 2}, {1.5, 2}, {NAN, 2}, {0x1p32, 2},
                                       {5, 0},  {5, 1},   {5, 2.5}, {5, FPS_MAX_CLASSES + 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        g_autoptr(GError) error = NULL;
        ck_assert(!fps_net_init(&(struct fps_net){0},
                                &(struct fps_learner_params){.classify = true}, counts[i][0],
                                counts[i][1], &error));
        assert_error(error, FPS_INVALID, i < 4 ? "features" : "classes");
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("net kernels");
    TCase *tests = test_case(suite, "net kernels");
    tcase_add_test(tests, f64_gradient_matches_finite_differences);
    tcase_add_test(tests, f64_gradient_does_not_depend_on_alignment);
    tcase_add_loop_test(tests, squares_are_those_of_the_training_records, 0, TEST_LAYOUTS);
    tcase_add_loop_test(tests, f32_step_matches_finite_differences, 0, G_N_ELEMENTS(hiddens));
    tcase_add_loop_test(tests, batch_beyond_the_scratch_space_is_still_one_step, TEST_SPARSE,
                        TEST_BYTES);
    tcase_add_loop_test(tests, sparse_step_leaves_other_rows_alone, 0, G_N_ELEMENTS(hiddens));
    tcase_add_loop_test(tests, weight_that_is_nan_shows_in_the_loss, 0, G_N_ELEMENTS(hiddens));
    tcase_add_test(tests, vector_exp_and_logistic_match_the_c_library);
    tcase_add_loop_test(tests, huge_outputs_give_finite_losses, 0, 2);
    tcase_add_test(tests, gathering_follows_the_features_of_the_unit);
    tcase_add_test(tests, impossible_counts_are_refused);
    return suite;
}
