/* Which crashes are charged to a job. */
#include "server/jobs/crashes.h"
#include "tests/support/support.h"

#define SECOND_US INT64_C(1000000)

/* A worker dies, and is given up two seconds later. */
static void lose_worker(struct fps_crashes *crashes, int second)
{
    fps_crashes_count_death(crashes, second * SECOND_US, (second + 2) * SECOND_US);
}

START_TEST(workers_that_die_together_count_once)
{
    struct fps_crashes crashes = {0};
    for (int worker = 0; worker < 100; worker++)
        lose_worker(&crashes, 1);
    ck_assert_uint_eq(crashes.alone, 1);
    lose_worker(&crashes, 4);
    ck_assert_uint_eq(crashes.alone, 2);
    fps_crashes_count_round(&crashes, 1);
    ck_assert_uint_eq(crashes.alone, 0);
}
END_TEST

START_TEST(crashes_in_company_cost_no_retry_and_lead_to_a_trial)
{
    struct fps_crashes crashes = {.has_company = true};
    fps_crashes_count_round(&crashes, 7);
    for (int second = 10; second <= 30; second += 10) {
        ck_assert(!fps_crashes_need_trial(&crashes));
        lose_worker(&crashes, second);
        fps_crashes_count_rollback(&crashes, (second + 2) * SECOND_US);
        fps_crashes_count_round(&crashes, 7); /* again, so it has got no further */
    }
    ck_assert(fps_crashes_need_trial(&crashes) && crashes.rollbacks + crashes.alone == 0);
    fps_crashes_count_round(&crashes, 8);
    ck_assert(!fps_crashes_need_trial(&crashes));
}
END_TEST

START_TEST(a_run_that_ends_with_its_coordinator_counts_until_a_checkpoint)
{
    struct fps_crashes crashes = {0};
    for (int restarts = 0; restarts < 3; restarts++) {
        crashes.has_run = restarts != 1;
        g_autoptr(json_t) saved = fps_crashes_json(&crashes);
        crashes = fps_crashes_resume(saved);
        fps_crashes_count_round(&crashes, 5);
    }
    ck_assert_uint_eq(crashes.rollbacks, 2);
    fps_crashes_count_checkpoint(&crashes, 5);
    ck_assert_uint_eq(crashes.rollbacks, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("crashes");
    TCase *tcase = test_case(suite, "blame");
    tcase_add_test(tcase, workers_that_die_together_count_once);
    tcase_add_test(tcase, crashes_in_company_cost_no_retry_and_lead_to_a_trial);
    tcase_add_test(tcase, a_run_that_ends_with_its_coordinator_counts_until_a_checkpoint);
    return suite;
}
