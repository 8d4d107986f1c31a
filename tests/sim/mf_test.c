/* Tests load balancing of matrix factorization, on virtual time. */
#include "tests/sim/sim.h"
#include "tests/support/data/ratings.h"

static sim *run_on(app_runner *job, double last_speed)
{
    sim *cluster = sim_new(job, (struct sim_options){0});
    for (size_t worker = 0; worker < 4; worker++)
        sim_add_worker(cluster, worker < 3 ? 1 : last_speed, 1);
    sim_run_to_end(cluster);
    return cluster;
}

START_TEST(user_and_item_units_leave_a_slow_worker_and_the_model_is_the_same)
{
    g_autoptr(GError) error = NULL;
    const char *rest = test_format("'params': {'rank': 4, 'implicit': %s}", _i ? "true" : "false");
    g_autoptr(app_runner) job =
        app_runner_new(ratings_job(ratings_generate("r", 300, 200, 6000), rest), NULL);
    assert_ok(app_runner_prepare(job, &error), error);
    g_autoptr(sim) even = run_on(job, 1);
    g_autoptr(sim) uneven = run_on(job, 0.25);
    ck_assert_str_eq(sim_model_digest(uneven), sim_model_digest(even));
    /* Left with its 16 units of either side, the slow worker would make that round last 0.64 s. */
    const struct sim_history *history = sim_history(uneven);
    for (size_t back = 1; back <= 2; back++)
        ck_assert_double_lt(history->rounds.at[history->rounds.count - back].seconds, 0.3);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("mf placement");
    tcase_add_loop_test(test_case(suite, "all"),
                        user_and_item_units_leave_a_slow_worker_and_the_model_is_the_same, 0, 2);
    return suite;
}
