/* Tests the optimizers of clients' tables against their formulas as the papers give them. */
#include "tests/unit/engine/table_fixture.h"

struct plain_row {
    double weight, first, second, steps;
};

/* The textbook optimizers, with a rate of 0.1 and a momentum of 0.9. */
static void reference_step(uint64_t optimizer, struct plain_row *row, double gradient)
{
    row->steps++;
    if (optimizer == FLEXPS_MOMENTUM)
        gradient = row->first = 0.9 * row->first + gradient;
    if (optimizer == FLEXPS_ADAGRAD || optimizer == FLEXPS_FTRL)
        gradient /= sqrt(row->first += gradient * gradient);
    if (optimizer == FLEXPS_ADAM) {
        row->first = 0.9 * row->first + 0.1 * gradient;
        row->second = 0.999 * row->second + 0.001 * gradient * gradient;
        gradient = row->first / (1 - pow(0.9, row->steps)) /
                   sqrt(row->second / (1 - pow(0.999, row->steps)));
    }
    row->weight -= 0.1 * gradient;
}

/* Each round has repeated keys and, in a dense table, ranges that overlap the keys and each
 * other. */
START_TEST(an_optimizer_takes_one_step_on_each_rows_sum)
{
    enum {
        KEYS = 40,
        COUNT = 12
    };
    uint64_t optimizer = (uint64_t)_i / 2, rows = _i % 2 ? KEYS : 0;
    struct flexps_spec spec = {1, rows, .optimizer = optimizer, .learning_rate = 0.1,
                               .sync = FLEXPS_BARRIER};
    g_autoptr(table_fixture) table = fixture_of_client(spec, SERVERS(2));
    struct plain_row plain[KEYS] = {0};
    struct fps_random random = {1};
    for (uint64_t clock = 0; clock < 10; clock++) {
        double sums[KEYS] = {0};
        struct fps_accepted names[3];
        for (size_t p = 0; p < G_N_ELEMENTS(names); p++) {
            bool range = rows > 0 && p > 0;
            uint64_t keys[COUNT], first = range ? fps_random_below(&random, KEYS - COUNT) : 0;
            float values[COUNT];
            fps_random_normals(&random, 1, values, COUNT);
            for (size_t i = 0; i < COUNT; i++)
                sums[keys[i] = range ? first + i : fps_random_below(&random, KEYS)] += values[i];
            names[p] = (struct fps_accepted){1, .sequence = 3 * clock + p + 1};
            fixture_push(table, PUSH(names[p].sequence, .mode = FPS_AWAIT_ROUND),
                         ROWS(COUNT, .first = first), range ? NULL : keys, values, NULL);
        }
        for (int repeats = 0; repeats < 2; repeats++) {
            table->client.round = clock;
            fixture_commit(table, (struct fps_commit){.accepted = {names, 3}}, NULL);
        }
        for (size_t row = 0; row < KEYS; row++)
            if (sums[row] != 0)
                reference_step(optimizer, &plain[row], sums[row]);
    }
    for (size_t row = 0; row < KEYS; row++)
        ck_assert_double_eq_tol(fixture_get(table, row), plain[row].weight, 1e-5);
}
END_TEST

struct ftrl_row {
    double weight, z, n;
};

/* Algorithm 1 of McMahan et al. 2013, with a β of 0. */
static void published_ftrl_step(const struct flexps_spec *spec, struct ftrl_row *row, double g)
{
    double alpha = spec->learning_rate, sigma = (sqrt(row->n + g * g) - sqrt(row->n)) / alpha;
    row->z += g - sigma * row->weight;
    row->n += g * g;
    row->weight = fabs(row->z) <= spec->l1
                      ? 0
                      : -(row->z - copysign(spec->l1, row->z)) / (sqrt(row->n) / alpha + spec->l2);
}

START_TEST(ftrl_follows_the_published_rule)
{
    enum {
        KEYS = 20
    };
    struct flexps_spec spec = {1,
                               _i & 1 ? KEYS : 0,
                               .optimizer = FLEXPS_FTRL,
                               .learning_rate = 0.3,
                               .l1 = _i & 2 ? 4 : 0,
                               .l2 = _i & 4 ? 2 : 0};
    g_autoptr(table_fixture) table = fixture_of_client(spec, ONE_SERVER);
    struct ftrl_row plain[KEYS] = {0};
    struct fps_random random = {7};
    size_t zeros = 0;
    for (uint64_t sequence = 1; sequence <= 2000; sequence++) {
        uint64_t key = fps_random_below(&random, KEYS);
        float gradient =
            (float)(plain[key].weight - 0.1 * (double)key + fps_random_normal(&random));
        fixture_push(table, PUSH(sequence), ROWS(1), &key, &gradient, NULL);
        published_ftrl_step(&spec, &plain[key], gradient);
        ck_assert_double_eq_tol(fixture_get(table, key), plain[key].weight, 1e-4);
        zeros += fixture_get(table, key) == 0;
    }
    ck_assert((zeros > 0) == (spec.l1 > 0));
}
END_TEST

/* Momentum's state is one float32 for a row of one. */
START_TEST(the_optimizers_state_is_only_assigned_and_only_if_it_is_finite)
{
    g_autoptr(table_fixture) table = fixture_of_client(
        (struct flexps_spec){1, .optimizer = FLEXPS_MOMENTUM, .learning_rate = 0.1}, ONE_SERVER);
    g_autoptr(table_fixture) stateless =
        fixture_of_client((struct flexps_spec){.width = 1}, ONE_SERVER);
    struct fps_chunk state = ROWS(1, .column = 1);
    const uint64_t key = 5;
    GError *errors[4] = {0};
    fixture_push(table, PUSH(1), state, &key, &(float){1}, &errors[0]);
    fixture_push(stateless, PUSH(1, .assign = true), state, &key, &(float){1}, &errors[1]);
    fixture_push(table, PUSH(1, .assign = true), state, &key, &(float){NAN}, &errors[2]);
    fixture_push(table, PUSH(1, .assign = true), state, &key, &(float){-10}, NULL);
    ck_assert_double_eq(fixture_get(table, key), 0);
    fixture_push(table, PUSH(2), ROWS(1), &key, &(float){0}, NULL);
    ck_assert_double_eq_tol(fixture_get(table, key), 0.9, 1e-6);

    fixture_push(table, PUSH(3, .mode = FPS_AWAIT_SENDER), ROWS(1, .part = 1), &key, &(float){0},
                 NULL);
    fixture_push(table, PUSH(3, .mode = FPS_AWAIT_SENDER, .assign = true), state, &key, &(float){1},
                 &errors[3]);
    for (size_t i = 0; i < G_N_ELEMENTS(errors); i++) {
        assert_error(errors[i], FPS_INVALID, "");
        g_error_free(errors[i]);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("clients' optimizers");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, an_optimizer_takes_one_step_on_each_rows_sum, 2 * FLEXPS_SGD,
                        2 * FLEXPS_FTRL + 2);
    tcase_add_loop_test(all, ftrl_follows_the_published_rule, 0, 8);
    tcase_add_test(all, the_optimizers_state_is_only_assigned_and_only_if_it_is_finite);
    return suite;
}
