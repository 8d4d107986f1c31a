/* Tests the LSTM's kernels against a reference LSTM in double precision. */
#include "apps/forecast/lstm.h"
#include "apps/lib/blas.h"
#include "tests/support/support.h"

#include <math.h>

enum {
    BATCH = 3,
    MAX_CELLS = 16,
    MAX_INPUTS = 5,
    MAX_STEPS = 9,
    MAX_WEIGHTS = (MAX_INPUTS + MAX_CELLS + 2) * 4 * MAX_CELLS,
};

static const struct fps_lstm nets[] = {{1, 8, 1}, {3, 8, 6}, {MAX_INPUTS, MAX_CELLS, MAX_STEPS}};

struct problem {
    struct fps_lstm net;
    _Alignas(64) float weights[MAX_WEIGHTS];
    double exact[MAX_WEIGHTS];
    float sequences[BATCH][MAX_STEPS * MAX_INPUTS], targets[BATCH];
};

static void randomize(struct problem *problem, struct fps_lstm net, double deviation)
{
    struct fps_random random = fps_random_stream(7, net.steps, 0);
    problem->net = net;
    fps_random_normals(&random, deviation, problem->weights, fps_lstm_weights(net));
    for (size_t i = 0; i < fps_lstm_weights(net); i++)
        problem->exact[i] = problem->weights[i];
    for (size_t b = 0; b < BATCH; b++)
        fps_random_normals(&random, 1, problem->sequences[b], net.steps * net.inputs);
    fps_random_normals(&random, 1, problem->targets, BATCH);
}

static double logistic(double value)
{
    return 1 / (1 + exp(-value));
}

static double plain_output(struct fps_lstm net, const double *weights, const float *sequence)
{
    size_t n = net.cells, rows = net.inputs + n + 1;
    double state[MAX_CELLS] = {0}, output[MAX_CELLS] = {0};
    for (size_t t = 0; t < net.steps; t++) {
        double sums[4 * MAX_CELLS] = {0};
        for (size_t row = 0; row < rows; row++) {
            double input = row < net.inputs ? sequence[t * net.inputs + row]
                           : row + 1 < rows ? output[row - net.inputs]
                                            : 1;
            for (size_t column = 0; column < 4 * n; column++)
                sums[column] += input * weights[row * 4 * n + column];
        }
        for (size_t c = 0; c < n; c++) {
            state[c] = logistic(sums[n + c]) * state[c] + logistic(sums[c]) * tanh(sums[3 * n + c]);
            output[c] = logistic(sums[2 * n + c]) * tanh(state[c]);
        }
    }
    const double *head = weights + rows * 4 * n;
    double sum = head[n];
    for (size_t c = 0; c < n; c++)
        sum += head[c] * output[c];
    return sum;
}

static double plain_loss(const struct problem *problem)
{
    double sum = 0;
    for (size_t b = 0; b < BATCH; b++)
        sum += pow(plain_output(problem->net, problem->exact, problem->sequences[b]) -
                       problem->targets[b],
                   2);
    return sum / 2 / BATCH;
}

START_TEST(a_forecast_matches_the_plain_lstm_even_when_its_gates_saturate)
{
    static const double deviations[] = {0.4, 100};
    struct problem problem;
    for (size_t s = 0; s < G_N_ELEMENTS(deviations); s++) {
        randomize(&problem, nets[_i], deviations[s]);
        for (size_t b = 0; b < BATCH; b++)
            ck_assert_double_eq_tol(
                fps_lstm_run(problem.net, problem.weights, problem.sequences[b]),
                plain_output(problem.net, problem.exact, problem.sequences[b]),
                s == 0 ? 1e-5 : 1e-3 * deviations[s]);
    }
}
END_TEST

START_TEST(every_gradient_matches_a_finite_difference)
{
    const double step = 1e-6;
    struct problem problem;
    randomize(&problem, nets[_i], 0.4);
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_lstm_batch) batch = fps_lstm_batch_new(problem.net, BATCH, &error);
    assert_ok(batch != NULL, error);
    for (size_t b = 0; b < BATCH; b++)
        fps_lstm_batch_load(batch, b, problem.sequences[b], problem.targets[b]);
    _Alignas(64) float gradient[MAX_WEIGHTS];
    fps_lstm_gradient(batch, problem.weights, gradient); /* must not affect the next call */
    ck_assert_double_eq_tol(fps_lstm_gradient(batch, problem.weights, gradient),
                            plain_loss(&problem), 1e-5);
    double largest = 0;
    for (size_t i = 0; i < fps_lstm_weights(problem.net); i++) {
        problem.exact[i] = problem.weights[i] + step;
        double above = plain_loss(&problem);
        problem.exact[i] = problem.weights[i] - step;
        double slope = (above - plain_loss(&problem)) / (2 * step);
        problem.exact[i] = problem.weights[i];
        ck_assert_msg(fabs(gradient[i] - slope) < 1e-6 + 1e-4 * fabs(slope),
                      "weight %zu has the gradient %g, and the slope %g", i, gradient[i], slope);
        largest = fmax(largest, i < fps_lstm_gate_weights(problem.net) ? fabs(slope) : 0);
    }
    ck_assert_double_gt(largest, 0.01);
}
END_TEST

Suite *test_suite(void)
{
    fps_blas_keep_single_threaded();
    Suite *suite = suite_create("lstm");
    TCase *tcase = test_case(suite, "kernels");
    tcase_add_loop_test(tcase, a_forecast_matches_the_plain_lstm_even_when_its_gates_saturate, 0,
                        G_N_ELEMENTS(nets));
    tcase_add_loop_test(tcase, every_gradient_matches_a_finite_difference, 0, G_N_ELEMENTS(nets));
    return suite;
}
