/* Tests the scheduler's load balancing and work stealing, on virtual time. A unit takes 10 ms at
 * speed 1 unless a test says otherwise. */
#include "tests/sim/sim.h"
#include "tests/sim/toy.h"
#include "tests/support/support.h"

#include <math.h>

static sim *cluster_of(app_runner *job, struct sim_options options, const double *speeds)
{
    sim *cluster = sim_new(job, options);
    for (; *speeds > 0; speeds++)
        sim_add_worker(cluster, *speeds, 1);
    return cluster;
}

static double last_round_seconds(const sim *cluster)
{
    const struct sim_history *history = sim_history(cluster);
    return history->rounds.at[history->rounds.count - 1].seconds;
}

static size_t count_notices(const sim *cluster, enum fps_notice_kind kind)
{
    size_t count = 0;
    FPS_EACH (notice, sim_history(cluster)->notices)
        count += notice->kind == kind;
    return count;
}

static const double one_slow[] = {0.4, 0.4, 0.4, 0.1, 0};
static const double equal[] = {1, 1, 1, 1, 0};

START_TEST(work_leaves_a_slow_worker_within_the_first_round)
{
    g_autoptr(app_runner) job = toy_job(_i == 0 ? "toy" : "stateless-toy", "");
    g_autoptr(sim) cluster = cluster_of(job, (struct sim_options){0}, one_slow);
    sim_run_rounds(cluster, 1);
    ck_assert_double_lt(last_round_seconds(cluster), 1.3 * 0.64 / 1.3);
    const struct fps_notice *notice = &sim_history(cluster)->notices.at[0];
    ck_assert_int_eq(notice->kind, FPS_NOTICE_STEAL);
    ck_assert_str_eq(notice->from, "w3");
    ck_assert_double_eq_tol(notice->slowdown, 4, 0.1);
    sim_run_rounds(cluster, 5);
    ck_assert_double_lt(last_round_seconds(cluster), 1.07 * 0.64 / 1.3);
}
END_TEST

/* Units with state move only between rounds. Stateless units also move within a round. */
START_TEST(work_leaves_a_worker_that_slows_down_and_the_notice_says_why)
{
    g_autoptr(app_runner) job = toy_job(_i == 0 ? "toy" : "stateless-toy", "\"iterations\": 20");
    g_autoptr(sim) cluster = cluster_of(job, (struct sim_options){0}, equal);
    sim_run_rounds(cluster, 5);
    ck_assert_uint_eq(sim_history(cluster)->notices.count, 0);
    sim_set_speed(cluster, 3, 0.25);
    sim_run_rounds(cluster, 1);
    ck_assert_int_eq(last_round_seconds(cluster) < 0.35, _i == 1);
    sim_run_rounds(cluster, 3);
    ck_assert_uint_le(sim_units_of(cluster, 3), 5);
    ck_assert_double_lt(last_round_seconds(cluster), 1.07 * 0.64 / 3.25);
    const struct fps_notice *notice = &sim_history(cluster)->notices.at[0];
    ck_assert_int_eq(notice->kind, FPS_NOTICE_MOVE);
    ck_assert_str_eq(notice->from, "w3");
    ck_assert_double_eq_tol(notice->slowdown, 4, 0.1);
    if (_i == 0)
        ck_assert_double_eq_tol(notice->after_seconds, last_round_seconds(cluster), 0.02);
}
END_TEST

START_TEST(work_is_stolen_from_a_slightly_late_worker_but_it_keeps_its_units)
{
    g_autoptr(app_runner) job = toy_job("stateless-toy", "");
    g_autoptr(sim) cluster = cluster_of(job, (struct sim_options){0}, equal);
    sim_run_rounds(cluster, 5);
    ck_assert_uint_eq(fps_run_moves(sim_run(cluster)).temporary, 0);
    sim_set_speed(cluster, 3, 0.7);
    sim_run_rounds(cluster, 1);
    ck_assert_double_lt(last_round_seconds(cluster), 0.85 * 0.16 / 0.7);
    ck_assert_uint_gt(fps_run_moves(sim_run(cluster)).temporary, 0);
    ck_assert_uint_eq(sim_units_of(cluster, 3), 16);
}
END_TEST

START_TEST(the_baselines_balance_too)
{
    g_autoptr(app_runner) job =
        toy_job("toy", test_format("\"balance\": \"%s\"", _i == 0 ? "linear" : "queue"));
    g_autoptr(sim) cluster = cluster_of(job, (struct sim_options){0}, one_slow);
    sim_run_to_end(cluster);
    ck_assert(sim_units_of(cluster, 3) >= 4 && sim_units_of(cluster, 3) <= 6);
    ck_assert_double_lt(last_round_seconds(cluster), 1.2 * 0.64 / 1.3);
}
END_TEST

START_TEST(the_baselines_move_whatever_it_costs)
{
    g_autoptr(app_runner) job = toy_job(
        "stateless-toy",
        test_format("\"iterations\": 5, \"params\": {\"unit_bytes\": 4000000}, \"balance\": \"%s\"",
                    _i == 0 ? "linear" : "queue"));
    g_autoptr(sim) cluster =
        cluster_of(job, (struct sim_options){.bytes_per_second = 1.25e6}, one_slow);
    sim_run_to_end(cluster);
    ck_assert_uint_gt(count_notices(cluster, FPS_NOTICE_PROPORTIONAL_MOVE) +
                          fps_run_moves(sim_run(cluster)).units,
                      0);
}
END_TEST

START_TEST(many_drifting_workers_stay_near_the_ideal_round_time)
{
    g_autoptr(app_runner) job =
        toy_job("stateless-toy",
                "\"units\": 5000, \"iterations\": 12, \"params\": {\"width\": 1, \"scale\": 1e-6}");
    g_autoptr(sim) cluster = sim_new(job, (struct sim_options){.seed = 1, .noise = 0.01});
    sim_add_drifting_workers(cluster, 100);
    for (int round = 0; round < 12; round++)
        ck_assert_double_lt(sim_run_drifting_round(cluster), round < 3 ? 1.6 : 1.1);
}
END_TEST

START_TEST(static_placement_never_moves)
{
    g_autoptr(app_runner) job = toy_job("toy", "\"balance\": \"static\"");
    g_autoptr(sim) cluster = cluster_of(job, (struct sim_options){0}, one_slow);
    sim_run_to_end(cluster);
    ck_assert_uint_eq(sim_units_of(cluster, 3), 16);
    ck_assert_uint_eq(sim_history(cluster)->notices.count, 0);
}
END_TEST

START_TEST(noise_alone_moves_next_to_nothing)
{
    g_autoptr(app_runner) job = toy_job("stateless-toy", "\"iterations\": 100");
    g_autoptr(sim) cluster =
        cluster_of(job, (struct sim_options){.seed = (uint64_t)_i, .noise = 0.1}, equal);
    sim_run_to_end(cluster);
    ck_assert_msg(fps_run_moves(sim_run(cluster)).units <= 4,
                  "seed %d: %" G_GUINT64_FORMAT " moves", _i,
                  fps_run_moves(sim_run(cluster)).units);
}
END_TEST

START_TEST(a_move_that_cannot_pay_for_its_transfer_is_refused)
{
    g_autoptr(app_runner) job =
        toy_job("stateless-toy", "\"iterations\": 5, \"params\": {\"unit_bytes\": 4000000}");
    g_autoptr(sim) cluster =
        cluster_of(job, (struct sim_options){.bytes_per_second = 1.25e6}, one_slow);
    sim_run_to_end(cluster);
    ck_assert_uint_eq(
        count_notices(cluster, FPS_NOTICE_MOVE) + count_notices(cluster, FPS_NOTICE_STEAL), 0);
    ck_assert_uint_gt(count_notices(cluster, FPS_NOTICE_REFUSAL), 0);
    ck_assert_uint_gt(fps_run_moves(sim_run(cluster)).refused, 0);
}
END_TEST

START_TEST(the_same_move_is_made_when_many_rounds_are_left_and_stalls_none)
{
    g_autoptr(app_runner) job =
        toy_job("stateless-toy", "\"iterations\": 200, \"params\": {\"unit_bytes\": 4000000}");
    g_autoptr(sim) cluster =
        cluster_of(job, (struct sim_options){.bytes_per_second = 1.25e6}, one_slow);
    sim_run_to_end(cluster);
    ck_assert_uint_le(sim_units_of(cluster, 3), 6);
    const struct sim_history *history = sim_history(cluster);
    FPS_EACH (round, history->rounds)
        ck_assert_double_le(round->seconds, 1.01 * history->rounds.at[0].seconds);
}
END_TEST

START_TEST(a_worker_that_was_given_nothing_is_probed_and_comes_back)
{
    g_autoptr(app_runner) job =
        toy_job("toy", test_format("\"iterations\": 300, \"params\": {\"groups\": %d}", _i));
    g_autoptr(sim) cluster = cluster_of(job, (struct sim_options){0}, equal);
    sim_run_rounds(cluster, 4);
    sim_set_speed(cluster, 2, 0.02);
    sim_run_rounds(cluster, 10);
    ck_assert_uint_eq(sim_units_of(cluster, 2), 0);
    sim_run_rounds(cluster, 10);
    ck_assert_double_lt(last_round_seconds(cluster), 0.23); /* probes hold up no round */
    uint64_t bytes = fps_run_moves(sim_run(cluster)).bytes;
    sim_set_speed(cluster, 2, 1);
    sim_run_rounds(cluster, 100);
    ck_assert_uint_eq(sim_units_of(cluster, 2), 16);
    ck_assert_uint_eq(fps_run_moves(sim_run(cluster)).bytes, bytes); /* it had them cached */
}
END_TEST

START_TEST(a_new_worker_gets_its_share)
{
    g_autoptr(app_runner) job = toy_job("toy", "\"iterations\": 30");
    g_autoptr(sim) cluster = cluster_of(job, (struct sim_options){0}, equal + 1);
    sim_run_rounds(cluster, 5);
    size_t newcomer = sim_add_worker(cluster, 1, 1);
    sim_run_rounds(cluster, 3);
    ck_assert_uint_eq(sim_units_of(cluster, newcomer), 16);
}
END_TEST

START_TEST(threads_count_as_capacity)
{
    g_autoptr(app_runner) job = toy_job("stateless-toy", "");
    g_autoptr(sim) cluster = sim_new(job, (struct sim_options){0});
    sim_add_worker(cluster, 1, 1);
    sim_add_worker(cluster, 1, 3);
    sim_run_to_end(cluster);
    ck_assert_uint_eq(sim_units_of(cluster, 1), 48);
}
END_TEST

static double quadratic_seconds(const struct fps_unit *unit)
{
    return 1e-7 * unit->moments[2];
}

START_TEST(units_of_equal_size_but_unequal_cost_are_evened_out)
{
    g_autoptr(app_runner) job = toy_job("stateless-toy", "\"params\": {\"skewed\": true}");
    g_autoptr(sim) cluster =
        cluster_of(job, (struct sim_options){.unit_seconds = quadratic_seconds},
                   (const double[]){1, 1, 0.5, 0.25, 0});
    sim_run_rounds(cluster, 6);
    double work = 0;
    FPS_EACH (unit, job->builder->plan.units)
        work += quadratic_seconds(unit);
    ck_assert_double_lt(last_round_seconds(cluster), 1.05 * work / 2.75);
    FPS_EACH (attempt, sim_history(cluster)->rounds.at[3].attempts)
        ck_assert_double_eq_tol(attempt->times.predicted_seconds / attempt->times.measured_seconds,
                                1, 0.02);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("simulated placement");
    TCase *tcase = test_case(suite, "placement");
    tcase_add_loop_test(tcase, work_leaves_a_slow_worker_within_the_first_round, 0, 2);
    tcase_add_loop_test(tcase, work_leaves_a_worker_that_slows_down_and_the_notice_says_why, 0, 2);
    tcase_add_loop_test(tcase, the_baselines_balance_too, 0, 2);
    tcase_add_loop_test(tcase, the_baselines_move_whatever_it_costs, 0, 2);
    tcase_add_test(tcase, many_drifting_workers_stay_near_the_ideal_round_time);
    tcase_add_test(tcase, static_placement_never_moves);
    tcase_add_loop_test(tcase, noise_alone_moves_next_to_nothing, 1, 11);
    tcase_add_test(tcase, a_move_that_cannot_pay_for_its_transfer_is_refused);
    tcase_add_test(tcase, the_same_move_is_made_when_many_rounds_are_left_and_stalls_none);
    tcase_add_loop_test(tcase, a_worker_that_was_given_nothing_is_probed_and_comes_back, 1, 3);
    tcase_add_test(tcase, a_new_worker_gets_its_share);
    tcase_add_test(tcase, threads_count_as_capacity);
    tcase_add_test(tcase, units_of_equal_size_but_unequal_cost_are_evened_out);
    tcase_add_test(tcase, work_is_stolen_from_a_slightly_late_worker_but_it_keeps_its_units);
    return suite;
}
