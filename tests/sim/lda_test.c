/* LDA on virtual time: its units move with their state. */
#include "tests/sim/sim.h"
#include "tests/support/support.h"
#include "tests/unit/corpora.h"

START_TEST(units_leave_a_slow_worker_with_their_state_and_the_model_is_the_same)
{
    g_autoptr(direct) job = direct_new(
        planted_job(test_format("\"iterations\": 5, \"params\": {\"topics\": %d}", _i ? 300 : 5)),
        NULL);
    ck_assert(job != NULL && direct_prepare(job, NULL));
    g_autoptr(sim) alone = sim_new(job, (struct sim_options){0});
    sim_add_worker(alone, 1, 1);
    sim_run_to_end(alone);

    g_autoptr(sim) cluster = sim_new(job, (struct sim_options){.seed = 1, .repeat = 0.05});
    sim_add_worker(cluster, 1, 1);
    sim_add_worker(cluster, 1, 2);
    size_t slow = sim_add_worker(cluster, 1, 1);
    sim_run_rounds(cluster, 1); /* after which every unit has state */
    sim_set_speed(cluster, slow, 0.2);
    sim_run_rounds(cluster, 12);
    ck_assert_uint_le(sim_units_of(cluster, slow), 8);
    sim_run_to_end(cluster);
    ck_assert_uint_gt(sim_history(cluster)->states_pulled, 0);
    ck_assert_uint_eq(sim_history(cluster)->restarts, 0);
    ck_assert_str_eq(sim_model_digest(cluster), sim_model_digest(alone));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lda placement");
    tcase_add_loop_test(test_case(suite, "moves"),
                        units_leave_a_slow_worker_with_their_state_and_the_model_is_the_same, 0, 2);
    return suite;
}
