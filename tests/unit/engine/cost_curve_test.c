/* Tests the fit of the cost curve, which predicts a unit's time from its moments. */
#include "common/base/random.h"
#include "server/scheduler/cost_curve.h"
#include "tests/support/support.h"

#include <math.h>

/* Fits 64 units whose time is proportional to the moment of `degree`, within 5%. */
static struct fps_cost_curve fit_power(int degree, double offset_seconds)
{
    struct fps_random random = fps_random_stream(1, 0, 0);
    struct fps_cost_curve_samples samples = {0};
    for (int u = 0; u < 64; u++) {
        struct fps_unit unit = {0};
        double typical = 2 + 60 * fps_random_real(&random);
        for (uint64_t p = 20 + fps_random_below(&random, 200); p > 0; p--)
            fps_moments_add(unit.moments, ceil(-typical * log(1 - fps_random_real(&random))));
        fps_cost_curve_sample(&samples, &unit,
                              offset_seconds + 1e-6 * unit.moments[degree] *
                                                   (0.95 + 0.1 * fps_random_real(&random)));
    }
    return fps_cost_curve_fit(&samples);
}

START_TEST(the_fit_finds_the_true_degree_and_no_higher_one)
{
    struct fps_cost_curve curve = fit_power(_i, 0);
    ck_assert_double_eq_tol(curve.terms[_i + 1], 1e-6, 5e-8);
    for (int term = _i + 2; term < FPS_COST_CURVE_TERMS; term++)
        ck_assert_double_eq(curve.terms[term], 0);
}
END_TEST

START_TEST(no_term_is_negative)
{
    struct fps_cost_curve curve = fit_power(1, -5e-5);
    ck_assert_double_gt(curve.terms[2], 0);
    for (int term = 0; term < FPS_COST_CURVE_TERMS; term++)
        ck_assert_double_ge(curve.terms[term], 0);
}
END_TEST

START_TEST(identical_units_are_predicted_at_their_mean)
{
    struct fps_unit unit = {.moments = {10, 100, 1000, 10000}};
    struct fps_cost_curve_samples samples = {0};
    fps_cost_curve_sample(&samples, &unit, 1.99);
    fps_cost_curve_sample(&samples, &unit, 2.01);
    struct fps_cost_curve curve = fps_cost_curve_fit(&samples);
    ck_assert_double_eq_tol(fps_cost_curve_seconds(&curve, &unit), 2, 1e-3);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cost curve");
    TCase *tcase = test_case(suite, "curve");
    tcase_add_loop_test(tcase, the_fit_finds_the_true_degree_and_no_higher_one, 0, FPS_MOMENTS);
    tcase_add_test(tcase, no_term_is_negative);
    tcase_add_test(tcase, identical_units_are_predicted_at_their_mean);
    return suite;
}
