/* The coordinator's memory ledger, and the inputs that a worker keeps in memory. */
#include "server/cluster/memory_ledger.h"
#include "tests/support/support.h"
#include "worker/cache/resident_units.h"

static const struct fps_memory_limits capped = {{{1, 300}, {10, 1000}}};
static const struct fps_memory_limits beside = {{{2, 1000}, {10, 1000}}};
static const struct fps_memory_limits elsewhere = {{{3, 1000}, {11, 1000}}};

START_TEST(daemons_on_one_host_share_it_and_others_do_not)
{
    fps_ledger *ledger = fps_ledger_new();
    fps_ledger_add_daemon(ledger, &capped, FPS_WORKERS, 10);
    fps_ledger_add_daemon(ledger, &beside, FPS_WORKERS, 10);
    fps_ledger_add_daemon(ledger, &elsewhere, FPS_WORKERS, 10);
    ck_assert_uint_eq(fps_ledger_share(ledger, &capped, FPS_WORKERS), 290);
    ck_assert_uint_eq(fps_ledger_share(ledger, &beside, FPS_WORKERS), 490);
    ck_assert_uint_eq(fps_ledger_share(ledger, &beside, FPS_ONE_DAEMON), 980);
    size_t mark = fps_ledger_mark(ledger);
    fps_ledger_reserve(ledger, &beside, 900);
    ck_assert_uint_eq(fps_ledger_share(ledger, &capped, FPS_ONE_DAEMON), 80);
    fps_ledger_reserve(ledger, &beside, UINT64_MAX);
    ck_assert_uint_eq(fps_ledger_share(ledger, &capped, FPS_ONE_DAEMON), 0);
    ck_assert_uint_eq(fps_ledger_share(ledger, &elsewhere, FPS_WORKERS), 990);
    fps_ledger_undo(ledger, mark);
    ck_assert_uint_eq(fps_ledger_share(ledger, &beside, FPS_ONE_DAEMON), 980);
    fps_ledger_free(ledger);
}
END_TEST

/* Uses ten units of 100 bytes in turn, and returns how many were in memory. */
static unsigned run_round(fps_resident_units *units, uint8_t job)
{
    unsigned hits = 0;
    for (uint8_t unit = 0; unit < 10; unit++) {
        struct fps_digest digest = {{unit, job}};
        g_autoptr(GBytes) found = fps_resident_units_get(units, &digest);
        g_autoptr(GBytes) loaded = g_bytes_new_take(g_malloc0(100), 100);
        if (found == NULL)
            fps_resident_units_offer(units, &digest, loaded);
        hits += found != NULL;
    }
    return hits;
}

START_TEST(rounds_over_more_inputs_than_fit_keep_those_that_do)
{
    fps_resident_units *units = fps_resident_units_new();
    fps_resident_units_set_limit(units, 650);
    ck_assert_uint_eq(run_round(units, 1), 0);
    ck_assert_uint_eq(run_round(units, 1), 6);
    ck_assert_uint_eq(run_round(units, 1), 6);
    ck_assert(fps_resident_units_set_limit(units, 300));
    ck_assert_uint_eq(run_round(units, 1), 3);
    fps_resident_units_free(units);
}
END_TEST

START_TEST(inputs_that_are_no_longer_used_give_way)
{
    fps_resident_units *units = fps_resident_units_new();
    fps_resident_units_set_limit(units, 1000);
    run_round(units, 1);
    run_round(units, 2);
    run_round(units, 2);
    ck_assert_uint_eq(run_round(units, 2), 10);
    fps_resident_units_forget(units, &(struct fps_digest){{0, 2}});
    ck_assert_uint_eq(run_round(units, 2), 9);
    fps_resident_units_free(units);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("memory");
    TCase *tcase = test_case(suite, "budgets");
    tcase_add_test(tcase, daemons_on_one_host_share_it_and_others_do_not);
    tcase_add_test(tcase, rounds_over_more_inputs_than_fit_keep_those_that_do);
    tcase_add_test(tcase, inputs_that_are_no_longer_used_give_way);
    return suite;
}
