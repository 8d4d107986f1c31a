/* Tests the optimizers of jobs against their formulas as the papers give them. */
#include "tests/unit/engine/table_fixture.h"

#include <math.h>

#define RATE 0.1
#define MOMENTUM 0.8

enum {
    BITS = 30
};

static void stage(table_fixture *job, uint64_t attempt, double gradient)
{
    int64_t terms[] = {llround(ldexp(gradient, BITS)), llround(ldexp(gradient, BITS))};
    fixture_push(job, ATTEMPT(attempt), TERMS(2), NULL, terms, NULL);
}

static struct fps_commit commit_of(uint64_t round, struct fps_optimizer_step optimizer,
                                   struct fps_accepted *accepted, size_t count)
{
    optimizer.steps = round;
    optimizer.penalized = 1;
    return (struct fps_commit){
        .round = round,
        .step = {.tables = {{.combine = FPS_APPLY_GRADIENT, .fraction_bits = BITS}},
                 .optimizer = optimizer},
        .accepted = {accepted, count}};
}

static bool apply_gradient(table_fixture *job, uint64_t round, struct fps_optimizer_step optimizer,
                           double gradient, GError **error)
{
    stage(job, round + 1, gradient);
    struct fps_accepted accepted = {.sender = round + 1};
    return fixture_commit(job, commit_of(round, optimizer, &accepted, 1), error);
}

static table_fixture *new_job(void)
{
    return fixture_of_job((struct fps_table){.type = FPS_F32, .rows = 2, .width = 1, .slots = 2},
                          ONE_SERVER);
}

struct reference {
    double w, m, v, z;
};

static void reference_step(struct reference *state, enum fps_optimizer_kind kind, double g,
                           double t)
{
    double before = state->v;
    state->v = kind == FPS_OPTIMIZER_ADAM ? 0.999 * state->v + 0.001 * g * g : state->v + g * g;
    state->m = MOMENTUM * state->m + (kind == FPS_OPTIMIZER_ADAM ? 1 - MOMENTUM : 1) * g;
    state->z += g - (sqrt(state->v) - sqrt(before)) / RATE * state->w;
    double by_kind[] = {
        [FPS_OPTIMIZER_SGD] = state->w - RATE * g,
        [FPS_OPTIMIZER_MOMENTUM] = state->w - RATE * state->m,
        [FPS_OPTIMIZER_ADAGRAD] = state->w - RATE * g / sqrt(state->v),
        [FPS_OPTIMIZER_ADAM] = state->w - RATE * state->m / (1 - pow(MOMENTUM, t)) /
                                              sqrt(state->v / (1 - pow(0.999, t))),
        [FPS_OPTIMIZER_FTRL] = -state->z * RATE / sqrt(state->v),
    };
    state->w = by_kind[kind];
}

START_TEST(each_optimizer_follows_its_formula)
{
    g_autoptr(table_fixture) job = new_job();
    struct reference state = {0};
    for (uint64_t round = 0; round < 20; round++) {
        double gradient = sin((double)round + 1) + 0.3;
        ck_assert(apply_gradient(
            job, round,
            (struct fps_optimizer_step){(uint64_t)_i, .rate = RATE, .momentum = MOMENTUM}, gradient,
            NULL));
        reference_step(&state, (enum fps_optimizer_kind)_i, gradient, (double)round + 1);
        ck_assert_double_eq_tol(fixture_get(job, 0), state.w, 1e-5);
    }
}
END_TEST

/* After t steps, w minimizes Σ(g·w + σ/2 × (w − w then)²) + t × (l2/2 × w² + l1 × |w|). */
START_TEST(a_jobs_ftrl_counts_the_penalties_with_each_gradient)
{
    g_autoptr(table_fixture) job = new_job();
    struct fps_optimizer_step optimizer = {FPS_OPTIMIZER_FTRL, .l2 = 0.5, .l1 = 0.4, .rate = RATE};
    struct reference state = {0};
    for (uint64_t round = 0; round < 50; round++) {
        double t = (double)round + 1, gradient = sin(t) + 0.02 * t;
        ck_assert(apply_gradient(job, round, optimizer, gradient, NULL));
        reference_step(&state, FPS_OPTIMIZER_FTRL, gradient, t);
        state.w = -copysign(fmax(fabs(state.z) - t * optimizer.l1, 0), state.z) /
                  (sqrt(state.v) / RATE + t * optimizer.l2);
        ck_assert_double_eq_tol(fixture_get(job, 0), state.w, 1e-5);
    }
}
END_TEST

/* The loss is (w − 3)² / 2. With both penalties at 1 its lowest point is 1, and with l1 at 4, 0. */
START_TEST(each_optimizer_finds_the_penalized_minimum)
{
    for (int l1 = 1; l1 <= 4; l1 += 3) {
        g_autoptr(table_fixture) job = new_job();
        struct fps_optimizer_step optimizer = {
            (uint64_t)_i, .l2 = 1, .l1 = l1,
            .rate = _i == FPS_OPTIMIZER_ADAGRAD || _i == FPS_OPTIMIZER_FTRL ? 1 : 0.01,
            .momentum = MOMENTUM};
        for (uint64_t round = 0; round < 1000; round++)
            g_assert(apply_gradient(job, round, optimizer, fixture_get(job, 0) - 3, NULL));
        ck_assert_double_eq_tol(fixture_get(job, 0), l1 == 1, l1 == 1 ? 0.02 : 1e-30);
        ck_assert_double_gt(fixture_get(job, 1), 3); /* it has no penalty */
    }
}
END_TEST

START_TEST(attempts_are_weighted_and_a_carried_over_one_outlasts_a_commit)
{
    g_autoptr(table_fixture) job = new_job();
    struct fps_optimizer_step optimizer = {FPS_OPTIMIZER_SGD, .rate = 1};
    for (uint64_t attempt = 1; attempt <= 3; attempt++)
        stage(job, attempt, (double)attempt);
    struct fps_accepted accepted[] = {{.sender = 1}, {3, .weight = 0.5}, {.sender = 2}};
    struct fps_commit commit = commit_of(0, optimizer, accepted, 2);
    commit.scale = 2;
    commit.kept.at = &accepted[2].sender;
    commit.kept.count = 1;
    fixture_commit(job, commit, NULL);
    ck_assert_double_eq(fixture_get(job, 0), -5);
    commit = commit_of(1, optimizer, accepted + 2, 1);
    fixture_commit(job, commit, NULL);
    ck_assert_double_eq(fixture_get(job, 0), -7);
}
END_TEST

START_TEST(a_step_to_nan_or_infinity_fails_its_commit)
{
    g_autoptr(table_fixture) job = new_job();
    g_autoptr(GError) error = NULL;
    g_autoptr(table_fixture) restored = new_job();
    ck_assert(
        apply_gradient(job, 0, (struct fps_optimizer_step){FPS_OPTIMIZER_SGD, .rate = 1}, 1, NULL));
    fps_table_snapshot snapshot = fixture_snapshot(job, 0);
    ck_assert(!apply_gradient(
        job, 1, (struct fps_optimizer_step){FPS_OPTIMIZER_SGD, .rate = _i ? NAN : 1e39}, 1,
        &error));
    assert_error(error, FPS_FAILED, "has diverged");
    ck_assert_uint_eq(job->client.round, 1);
    fixture_restore(restored, job, snapshot); /* as a checkpoint that is under way would */
    ck_assert_double_eq(fixture_get(restored, 0), -1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("optimizers");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, each_optimizer_follows_its_formula, 0, FPS_OPTIMIZER_MEASURE);
    tcase_add_loop_test(all, each_optimizer_finds_the_penalized_minimum, 0, FPS_OPTIMIZER_MEASURE);
    tcase_add_test(all, a_jobs_ftrl_counts_the_penalties_with_each_gradient);
    tcase_add_test(all, attempts_are_weighted_and_a_carried_over_one_outlasts_a_commit);
    tcase_add_loop_test(all, a_step_to_nan_or_infinity_fails_its_commit, 0, 2);
    return suite;
}
