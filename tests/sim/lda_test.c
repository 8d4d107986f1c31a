/* Tests that LDA's units move between workers with their state, on virtual time. */
#include "tests/sim/sim.h"
#include "tests/support/data/corpora.h"
#include "tests/support/support.h"

START_TEST(units_leave_a_slow_worker_with_their_state_and_the_model_is_the_same)
{
    g_autoptr(app_runner) job = app_runner_new(
        planted_job(test_format("\"iterations\": 5, \"params\": {\"topics\": %d}", _i ? 300 : 5)),
        NULL);
    ck_assert(job != NULL && app_runner_prepare(job, NULL));
    g_autoptr(sim) alone = sim_new(job, (struct sim_options){0});
    sim_add_worker(alone, 1, 1);
    sim_run_to_end(alone);

    g_autoptr(sim) cluster = sim_new(job, (struct sim_options){.seed = 1, .repeat = 0.05});
    sim_add_worker(cluster, 1, 1);
    sim_add_worker(cluster, 1, 2);
    size_t slow = sim_add_worker(cluster, 1, 1);
    sim_run_rounds(cluster, 3); /* after which only its owner has the state of a unit */
    sim_set_speed(cluster, slow, 0.2);
    sim_run_rounds(cluster, 12);
    ck_assert_uint_le(sim_units_of(cluster, slow), 8);
    sim_run_to_end(cluster);
    ck_assert_uint_gt(sim_history(cluster)->states_pulled, 0);
    ck_assert_uint_eq(sim_history(cluster)->restarts, 0);
    ck_assert_str_eq(sim_model_digest(cluster), sim_model_digest(alone));
}
END_TEST

/* The first round only assigns random topics, and is too short to measure. */
START_TEST(units_leave_a_slow_worker_within_the_first_sweep)
{
    g_autoptr(app_runner) job =
        app_runner_new(planted_job("\"iterations\": 2, \"params\": {\"topics\": 5}"), NULL);
    ck_assert(job != NULL && app_runner_prepare(job, NULL));
    g_autoptr(sim) cluster = sim_new(job, (struct sim_options){0});
    sim_add_worker(cluster, 1, 1);
    size_t slow = sim_add_worker(cluster, 1, 1);
    sim_run_rounds(cluster, 1);
    sim_set_speed(cluster, slow, 0.1);
    sim_run_rounds(cluster, 1);
    const struct fps_round_record *rounds = sim_history(cluster)->rounds.at;
    ck_assert_double_lt(rounds[1].seconds, 3 * rounds[0].seconds);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lda placement");
    TCase *tcase = test_case(suite, "moves");
    tcase_add_test(tcase, units_leave_a_slow_worker_within_the_first_sweep);
    tcase_add_loop_test(tcase, units_leave_a_slow_worker_with_their_state_and_the_model_is_the_same,
                        0, 2);
    return suite;
}
