/* Tests the sync group of a named table (ranks, clocks, barriers and leases), on virtual time. Rank
 * r is sender r + 1 unless a test says otherwise. */
#include "server/table/named/group.h"
#include "tests/support/support.h"

enum {
    LEASE = 100
};

static struct fps_cohort group;
static struct fps_sync_reply reply;
static int64_t now;

static bool send_request(struct fps_sync_request request, int64_t requested_us, GError **error)
{
    request.sender = request.sender != 0 ? request.sender : request.rank + 1;
    request.clients = request.clients != 0 ? request.clients : 2;
    reply.passed = false;
    bool ok = fps_cohort_hear(&group, &request, requested_us, now, &reply, error);
    g_clear_pointer(&reply.awaited, g_free);
    return ok;
}

static bool passes(struct fps_sync_request request)
{
    ck_assert(send_request(request, now, NULL));
    return reply.passed;
}

#define JOIN(...) ((struct fps_sync_request){.awaits = FPS_AWAIT_ALL, __VA_ARGS__})
#define AT(what, ...)                                                                              \
    ((struct fps_sync_request){.joined = true, .awaits = FPS_AWAIT_##what, __VA_ARGS__})

static void join_both(uint64_t sync)
{
    group = (struct fps_cohort){sync, .lease_us = LEASE};
    ck_assert(!passes(JOIN(.rank = 0)));
    ck_assert(passes(JOIN(.rank = 1)));
    ck_assert(passes(JOIN(.rank = 0)));
}

/* Ends the round, and returns the senders of its pushes as decimal digits. */
static uint64_t end_round(void)
{
    struct fps_round_end end = {0};
    ck_assert(fps_cohort_next_round(&group, &end));
    fps_cohort_round_ended(&group, &end);
    uint64_t senders = 0;
    FPS_EACH (name, end.accepted)
        senders = 10 * senders + name->sender;
    fps_list_clear(end.accepted);
    return senders;
}

START_TEST(a_round_takes_each_push_once_in_the_order_of_ranks)
{
    join_both(FLEXPS_BARRIER);
    struct fps_sync_request first = AT(CLOCK, .rank = 0, .pushes = {(uint64_t[]){1, 2}, 2});
    struct fps_sync_request second = AT(CLOCK, .rank = 1, .pushes = {(uint64_t[]){1}, 1});
    ck_assert(!passes(second) && !passes(second));
    ck_assert(!fps_cohort_next_round(&group, &(struct fps_round_end){0}));
    ck_assert(!passes(first));
    ck_assert_uint_eq(end_round(), 112);
    ck_assert(passes(first) && passes(second) && reply.clocks == 1);
    ck_assert(!passes(AT(CLOCK, .rank = 0, .clocks = 1)) &&
              !passes(AT(CLOCK, .rank = 1, .clocks = 1)));
    ck_assert_uint_eq(end_round(), 0);
    fps_cohort_clear(&group);
}
END_TEST

START_TEST(a_lease_ends_on_time_unless_it_is_renewed)
{
    join_both(FLEXPS_ASYNC);
    now = LEASE;
    ck_assert(!passes(AT(BARRIER, .rank = 0)));
    ck_assert_int_eq(fps_cohort_expire(&group, now), -1);
    ck_assert_int_eq(fps_cohort_expire(&group, ++now), 1);
    ck_assert(passes(AT(BARRIER, .rank = 0)) && reply.clients == 1);
    g_autoptr(GError) error = NULL;
    send_request(AT(NOTHING, .rank = 1), now, &error);
    assert_error(error, FPS_DATA_LOST, "past its lease");
    ck_assert(passes(JOIN(.rank = 1, .sender = 9)) && reply.barriers == 1);
    fps_cohort_clear(&group);
}
END_TEST

START_TEST(a_rank_is_refused_only_once_its_owner_is_seen_alive)
{
    join_both(FLEXPS_ASYNC);
    ck_assert(!passes(JOIN(.rank = 1, .sender = 9)));
    now++;
    ck_assert(passes(AT(NOTHING, .rank = 1)));
    g_autoptr(GError) taken = NULL;
    g_autoptr(GError) larger = NULL;
    send_request(JOIN(.rank = 1, .sender = 9), 0, &taken);
    assert_error(taken, FPS_CONFLICT, "has the rank 1");
    ck_assert(passes(AT(NOTHING, .rank = 0)));
    send_request(JOIN(.rank = 2, .clients = 3), 0, &larger);
    assert_error(larger, FPS_CONFLICT, "a group of 2");
    fps_cohort_clear(&group);
}
END_TEST

START_TEST(after_all_clients_die_new_ones_start_afresh)
{
    join_both(FLEXPS_BARRIER);
    now = 10;
    ck_assert(!passes(AT(CLOCK, .rank = 1)));
    ck_assert_int_eq(fps_cohort_expire(&group, now = LEASE + 1), 0);
    ck_assert(!passes(JOIN(.rank = 0, .sender = 8)) && fps_cohort_members(&group) == 1);
    ck_assert_int_eq(fps_cohort_expire(&group, now += 10), 1);
    ck_assert(!passes(JOIN(.rank = 0, .sender = 8)) && !passes(JOIN(.rank = 1, .sender = 9)));
    ck_assert_uint_eq(end_round(), 0);
    ck_assert(passes(JOIN(.rank = 0, .sender = 8)) && reply.clocks == 0);
    fps_cohort_clear(&group);
}
END_TEST

START_TEST(a_lost_group_waits_one_lease_for_its_former_clients)
{
    group = (struct fps_cohort){FLEXPS_STALE, .lease_us = LEASE};
    ck_assert(!passes(AT(CLOCK, .rank = 0, .clients = 3, .clocks = 7)));
    now = LEASE;
    ck_assert(!passes(AT(CLOCK, .rank = 2, .clients = 3, .clocks = 6)));
    ck_assert(!passes(AT(CLOCK, .rank = 0, .clients = 3, .clocks = 7)));
    ck_assert_int_eq(fps_cohort_expire(&group, ++now), 1);
    ck_assert(passes(AT(CLOCK, .rank = 2, .clients = 3, .clocks = 6)) && reply.slowest == 7);
    ck_assert(!passes(AT(CLOCK, .rank = 0, .clients = 3, .clocks = 7)));
    fps_cohort_clear(&group);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sync group");
    TCase *all = test_case(suite, "sync group");
    tcase_add_test(all, a_round_takes_each_push_once_in_the_order_of_ranks);
    tcase_add_test(all, a_lease_ends_on_time_unless_it_is_renewed);
    tcase_add_test(all, a_rank_is_refused_only_once_its_owner_is_seen_alive);
    tcase_add_test(all, after_all_clients_die_new_ones_start_afresh);
    tcase_add_test(all, a_lost_group_waits_one_lease_for_its_former_clients);
    return suite;
}
