/* Tests lazy tables, whose rows catch up on the steps that they missed, against tables in which
 * every row takes every step. */
#include "tests/unit/engine/table_fixture.h"

enum {
    KEYS = 200,
    BITS = 30,
    BUSY_STEPS = 100, /* in which every row has a gradient */
    STEPS = 300,
};

/* After the busy steps, a row has a gradient in one step of `period`, or with 0 in none. */
static void push_gradient(table_fixture *job, uint64_t step, uint64_t period)
{
    uint64_t keys[KEYS];
    int64_t terms[KEYS];
    size_t count = 0;
    struct fps_random random = {step};
    for (uint64_t key = 0; key < KEYS; key++) {
        keys[count] = key;
        terms[count] = llround(ldexp(sin((double)key) + 0.3 * fps_random_normal(&random), BITS));
        count += step < BUSY_STEPS || (period > 0 && fps_random_below(&random, period) == 0);
    }
    fixture_push(job, ATTEMPT(1), TERMS(count), keys, terms, NULL);
}

/* Returns the statistics of the last step. */
static struct fps_optimizer_stats train(table_fixture *job, struct fps_optimizer_step optimizer,
                                        uint64_t period)
{
    struct fps_optimizer_stats stats = {0};
    optimizer.penalized = KEYS;
    for (uint64_t step = 0; step < STEPS + (uint64_t)job->table.lazy; step++) {
        optimizer.steps = step;
        optimizer.catches_up = step == STEPS;
        if (step < STEPS)
            push_gradient(job, step, period);
        struct fps_commit commit = {
            0,
            step,
            {.tables = {{true, FPS_APPLY_GRADIENT, BITS}}, .optimizer = optimizer},
            .accepted = {&(struct fps_accepted){.sender = 1}, 1}};
        fps_table_client_commit(&job->client, &commit, &stats, NULL);
        optimizer.rate -= optimizer.rate_drop;
    }
    return stats;
}

static table_fixture *new_job(bool lazy, bool sparse)
{
    return fixture_of_job(
        (struct fps_table){.rows = KEYS, .width = 1, .slots = 2, .sparse = sparse, .lazy = lazy},
        ONE_SERVER);
}

/* The Euclidean distance of two tables' weights. */
static double distance(table_fixture *a, table_fixture *b)
{
    double squares = 0;
    for (uint64_t key = 0; key < KEYS; key++)
        squares += pow(fixture_get(a, key) - fixture_get(b, key), 2);
    return sqrt(squares);
}

static struct fps_optimizer_step optimizer_of(uint64_t kind)
{
    double rate = kind == FPS_OPTIMIZER_ADAGRAD || kind == FPS_OPTIMIZER_FTRL ? 0.1
                  : kind == FPS_OPTIMIZER_MOMENTUM                            ? 0.002
                                                                              : 0.01;
    return (struct fps_optimizer_step){kind, .rate = rate, .momentum = 0.8,
                                       .rate_drop = rate / 2 / STEPS};
}

START_TEST(rows_that_miss_no_step_have_the_same_bits_as_in_an_eager_table)
{
    struct fps_optimizer_step optimizer = optimizer_of((uint64_t)_i);
    optimizer.l2 = optimizer.l1 = 0.05;
    g_autoptr(table_fixture) eager = new_job(false, false);
    g_autoptr(table_fixture) lazy = new_job(true, false);
    train(eager, optimizer, 1);
    train(lazy, optimizer, 1);
    ck_assert_double_eq(distance(eager, lazy), 0);
}
END_TEST

/* The error of catching up, as a share of what the penalty does to the eager table's weights. */
static const double tolerances[] = {[FPS_OPTIMIZER_SGD] = 0.001,
                                    [FPS_OPTIMIZER_MOMENTUM] = 0.05,
                                    [FPS_OPTIMIZER_ADAGRAD] = 0.005,
                                    [FPS_OPTIMIZER_ADAM] = 0.05,
                                    [FPS_OPTIMIZER_FTRL] = 1e-9};

START_TEST(catching_up_comes_close_to_the_steps_that_were_missed)
{
    struct fps_optimizer_step optimizer = optimizer_of((uint64_t)_i / 2);
    g_autoptr(table_fixture) unpenalized = new_job(false, false);
    g_autoptr(table_fixture) eager = new_job(false, false);
    g_autoptr(table_fixture) lazy = new_job(true, false);
    train(unpenalized, optimizer, 10);
    *(_i % 2 ? &optimizer.l1 : &optimizer.l2) = 0.05;
    train(eager, optimizer, 10);
    train(lazy, optimizer, 10);
    ck_assert_double_lt(distance(eager, lazy) / distance(eager, unpenalized),
                        tolerances[optimizer.kind]);
}
END_TEST

/* The rate is constant, and no gradient comes after the busy steps. */
START_TEST(momentum_carries_a_row_on_after_its_last_gradient)
{
    struct fps_optimizer_step optimizer =
        optimizer_of(_i ? FPS_OPTIMIZER_ADAM : FPS_OPTIMIZER_MOMENTUM);
    optimizer.rate_drop = 0;
    g_autoptr(table_fixture) eager = new_job(false, false);
    g_autoptr(table_fixture) lazy = new_job(true, false);
    train(eager, optimizer, 0);
    train(lazy, optimizer, 0);
    double carried = 4 * optimizer.rate * (_i ? 1 : 5) * sqrt(KEYS / 2.0); /* about */
    ck_assert_double_lt(distance(eager, lazy) / carried, _i ? 0.02 : 1e-4);
}
END_TEST

START_TEST(a_sparse_table_learns_the_same_and_its_running_norms_are_right)
{
    struct fps_optimizer_step optimizer = optimizer_of(FPS_OPTIMIZER_ADAM);
    optimizer.l2 = optimizer.l1 = 0.05;
    g_autoptr(table_fixture) dense = new_job(true, false);
    g_autoptr(table_fixture) sparse = new_job(true, true);
    struct fps_optimizer_stats expected = train(dense, optimizer, 10),
                               stats = train(sparse, optimizer, 10);
    ck_assert(distance(dense, sparse) == 0 && stats.squares == expected.squares);
    double squares = 0, magnitudes = 0;
    for (uint64_t key = 0; key < KEYS; key++) {
        squares += pow(fixture_get(sparse, key), 2);
        magnitudes += fabs(fixture_get(sparse, key));
    }
    ck_assert_double_eq_tol(stats.squares, squares, 1e-7);
    ck_assert_double_eq_tol(stats.magnitudes, magnitudes, 1e-7);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lazy tables");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, rows_that_miss_no_step_have_the_same_bits_as_in_an_eager_table, 0,
                        FPS_OPTIMIZER_MEASURE);
    tcase_add_loop_test(all, catching_up_comes_close_to_the_steps_that_were_missed, 0,
                        2 * FPS_OPTIMIZER_MEASURE);
    tcase_add_loop_test(all, momentum_carries_a_row_on_after_its_last_gradient, 0, 2);
    tcase_add_test(all, a_sparse_table_learns_the_same_and_its_running_norms_are_right);
    return suite;
}
