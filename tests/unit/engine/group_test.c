/* A table's group, on virtual time. Rank r is sender r + 1 unless a test says otherwise. */
#include "server/table/named/group.h"
#include "tests/support/support.h"

enum {
    LEASE = 100
};

static struct fps_cohort cohort;
static struct fps_sync_reply news;
static int64_t now;

static bool hear(struct fps_sync_request member, int64_t asked, GError **error)
{
    member.sender = member.sender != 0 ? member.sender : member.rank + 1;
    member.clients = member.clients != 0 ? member.clients : 2;
    news.passed = false;
    bool ok = fps_cohort_hear(&cohort, &member, asked, now, &news, error);
    g_clear_pointer(&news.awaited, g_free);
    return ok;
}

static bool passes(struct fps_sync_request member)
{
    ck_assert(hear(member, now, NULL));
    return news.passed;
}

#define JOIN(...) ((struct fps_sync_request){.awaits = FPS_AWAIT_ALL, __VA_ARGS__})
#define AT(what, ...)                                                                              \
    ((struct fps_sync_request){.joined = true, .awaits = FPS_AWAIT_##what, __VA_ARGS__})

static void assemble(uint64_t sync)
{
    cohort = (struct fps_cohort){sync, .lease_us = LEASE};
    ck_assert(!passes(JOIN(.rank = 0)));
    ck_assert(passes(JOIN(.rank = 1)));
    ck_assert(passes(JOIN(.rank = 0)));
}

/* Returns the senders of its pushes as decimal digits. */
static uint64_t end_round(void)
{
    struct fps_round_end end = {0};
    ck_assert(fps_cohort_next_round(&cohort, &end));
    fps_cohort_round_ended(&cohort, &end);
    uint64_t senders = 0;
    FPS_EACH (name, end.accepted)
        senders = 10 * senders + name->sender;
    fps_list_clear(end.accepted);
    return senders;
}

START_TEST(a_round_takes_each_push_once_in_the_order_of_ranks)
{
    assemble(FLEXPS_BARRIER);
    struct fps_sync_request first = AT(CLOCK, .rank = 0, .pushes = {(uint64_t[]){1, 2}, 2});
    struct fps_sync_request second = AT(CLOCK, .rank = 1, .pushes = {(uint64_t[]){1}, 1});
    ck_assert(!passes(second) && !passes(second));
    ck_assert(!fps_cohort_next_round(&cohort, &(struct fps_round_end){0}));
    ck_assert(!passes(first));
    ck_assert_uint_eq(end_round(), 112);
    ck_assert(passes(first) && passes(second) && news.clocks == 1);
    ck_assert(!passes(AT(CLOCK, .rank = 0, .clocks = 1)) &&
              !passes(AT(CLOCK, .rank = 1, .clocks = 1)));
    ck_assert_uint_eq(end_round(), 0);
    fps_cohort_clear(&cohort);
}
END_TEST

START_TEST(a_lease_ends_on_time_unless_it_is_renewed)
{
    assemble(FLEXPS_ASYNC);
    now = LEASE;
    ck_assert(!passes(AT(BARRIER, .rank = 0)));
    ck_assert_int_eq(fps_cohort_expire(&cohort, now), -1);
    ck_assert_int_eq(fps_cohort_expire(&cohort, ++now), 1);
    ck_assert(passes(AT(BARRIER, .rank = 0)) && news.clients == 1);
    g_autoptr(GError) error = NULL;
    hear(AT(NOTHING, .rank = 1), now, &error);
    assert_error(error, FPS_DATA_LOST, "past its lease");
    ck_assert(passes(JOIN(.rank = 1, .sender = 9)) && news.barriers == 1);
    fps_cohort_clear(&cohort);
}
END_TEST

START_TEST(a_rank_is_refused_only_once_its_holder_is_seen_alive)
{
    assemble(FLEXPS_ASYNC);
    ck_assert(!passes(JOIN(.rank = 1, .sender = 9)));
    now++;
    ck_assert(passes(AT(NOTHING, .rank = 1)));
    g_autoptr(GError) taken = NULL;
    g_autoptr(GError) larger = NULL;
    hear(JOIN(.rank = 1, .sender = 9), 0, &taken);
    assert_error(taken, FPS_CONFLICT, "has the rank 1");
    ck_assert(passes(AT(NOTHING, .rank = 0)));
    hear(JOIN(.rank = 2, .clients = 3), 0, &larger);
    assert_error(larger, FPS_CONFLICT, "a group of 2");
    fps_cohort_clear(&cohort);
}
END_TEST

START_TEST(after_all_were_killed_newcomers_start_afresh)
{
    assemble(FLEXPS_BARRIER);
    now = 10;
    ck_assert(!passes(AT(CLOCK, .rank = 1)));
    ck_assert_int_eq(fps_cohort_expire(&cohort, now = LEASE + 1), 0);
    ck_assert(!passes(JOIN(.rank = 0, .sender = 8)) && fps_cohort_members(&cohort) == 1);
    ck_assert_int_eq(fps_cohort_expire(&cohort, now += 10), 1);
    ck_assert(!passes(JOIN(.rank = 0, .sender = 8)) && !passes(JOIN(.rank = 1, .sender = 9)));
    ck_assert_uint_eq(end_round(), 0);
    ck_assert(passes(JOIN(.rank = 0, .sender = 8)) && news.clocks == 0);
    fps_cohort_clear(&cohort);
}
END_TEST

START_TEST(a_forgotten_group_waits_one_lease_for_those_who_were_in_it)
{
    cohort = (struct fps_cohort){FLEXPS_STALE, .lease_us = LEASE};
    ck_assert(!passes(AT(CLOCK, .rank = 0, .clients = 3, .clocks = 7)));
    now = LEASE;
    ck_assert(!passes(AT(CLOCK, .rank = 2, .clients = 3, .clocks = 6)));
    ck_assert(!passes(AT(CLOCK, .rank = 0, .clients = 3, .clocks = 7)));
    ck_assert_int_eq(fps_cohort_expire(&cohort, ++now), 1);
    ck_assert(passes(AT(CLOCK, .rank = 2, .clients = 3, .clocks = 6)) && news.slowest == 7);
    ck_assert(!passes(AT(CLOCK, .rank = 0, .clients = 3, .clocks = 7)));
    fps_cohort_clear(&cohort);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("group");
    TCase *all = test_case(suite, "group");
    tcase_add_test(all, a_round_takes_each_push_once_in_the_order_of_ranks);
    tcase_add_test(all, a_lease_ends_on_time_unless_it_is_renewed);
    tcase_add_test(all, a_rank_is_refused_only_once_its_holder_is_seen_alive);
    tcase_add_test(all, after_all_were_killed_newcomers_start_afresh);
    tcase_add_test(all, a_forgotten_group_waits_one_lease_for_those_who_were_in_it);
    return suite;
}
