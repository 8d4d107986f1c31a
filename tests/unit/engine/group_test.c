/* Tests the sync group of a named table (ranks, clocks, barriers and leases), on virtual time. Rank
 * r is sender r + 1 unless a test says otherwise. */
#include "server/table/clients/group.h"
#include "tests/support/support.h"

enum {
    LEASE = 100
};

static struct fps_group groups[2], *group = groups; /* of two tables, and the one in use */
static struct fps_sync_reply reply;
static int64_t now;

static bool send_request(struct fps_sync_request request, int64_t requested_us, GError **error)
{
    request.sender = request.sender != 0 ? request.sender : request.rank + 1;
    request.clients = request.clients != 0 ? request.clients : 2;
    request.process = request.sender;
    reply.passed = false;
    bool ok = fps_group_hear(group, &request, requested_us, now, &reply, error);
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
    *group = (struct fps_group){sync, .lease_us = LEASE};
    ck_assert(!passes(JOIN(.rank = 0)));
    ck_assert(passes(JOIN(.rank = 1)));
    ck_assert(passes(JOIN(.rank = 0)));
}

/* Takes the step that is due, and returns the senders of its pushes as decimal digits. */
static uint64_t end_step(void)
{
    struct fps_commit commit = {0};
    uint64_t clock = 0, senders = 0;
    ck_assert(fps_group_next_step(group, &commit, &clock));
    fps_group_end_step(group, clock, group->version + 1);
    FPS_EACH (name, commit.accepted)
        senders = 10 * senders + name->sender;
    fps_wire_clear(&fps_commit_schema, &commit);
    return senders;
}

START_TEST(a_step_takes_each_push_once_in_the_order_of_ranks)
{
    join_both(FLEXPS_BARRIER);
    struct fps_sync_request first = AT(CLOCK, .rank = 0, .pushes = {(uint64_t[]){1, 2}, 2});
    struct fps_sync_request second = AT(CLOCK, .rank = 1, .pushes = {(uint64_t[]){1}, 1});
    ck_assert(!passes(second) && !passes(second));
    ck_assert(!fps_group_next_step(group, &(struct fps_commit){0}, &(uint64_t){0}));
    ck_assert(!passes(first));
    ck_assert_uint_eq(end_step(), 112);
    ck_assert(passes(first) && passes(second) && reply.clocks == 1);
    ck_assert(!passes(AT(CLOCK, .rank = 0, .clocks = 1)) &&
              !passes(AT(CLOCK, .rank = 1, .clocks = 1)));
    ck_assert_uint_eq(end_step(), 0);
    fps_group_clear(group);
}
END_TEST

START_TEST(a_newcomer_that_is_first_after_a_restart_goes_on_from_the_survivors_clock)
{
    *group = (struct fps_group){FLEXPS_BARRIER, .lease_us = LEASE};
    struct fps_sync_request survivor =
        AT(CLOCK, .rank = 0, .clocks = 7, .pushes = {(uint64_t[]){1}, 1});
    ck_assert(!passes(JOIN(.rank = 1)) && !passes(survivor) && !passes(JOIN(.rank = 1)));
    now += LEASE + 1;
    ck_assert(!passes(survivor) && fps_group_expire(group, now) == 1);
    ck_assert_uint_eq(end_step(), 1);
    ck_assert(passes(JOIN(.rank = 1)) && reply.clocks == 8);
    fps_group_clear(group);
}
END_TEST

START_TEST(a_lease_ends_on_time_unless_it_is_renewed)
{
    join_both(FLEXPS_ASYNC);
    now = LEASE;
    ck_assert(!passes(AT(BARRIER, .rank = 0)));
    ck_assert_int_eq(fps_group_expire(group, now), -1);
    ck_assert_int_eq(fps_group_expire(group, ++now), 1);
    ck_assert(passes(AT(BARRIER, .rank = 0)) && reply.clients == 1);
    g_autoptr(GError) error = NULL;
    send_request(AT(NOTHING, .rank = 1), now, &error);
    assert_error(error, FPS_DATA_LOST, "past its lease");
    ck_assert(passes(JOIN(.rank = 1, .sender = 9)) && reply.barriers == 1);
    fps_group_clear(group);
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
    fps_group_clear(group);
}
END_TEST

START_TEST(after_all_clients_die_new_ones_start_afresh)
{
    join_both(FLEXPS_BARRIER);
    now = 10;
    ck_assert(!passes(AT(CLOCK, .rank = 1)));
    ck_assert_int_eq(fps_group_expire(group, now = LEASE + 1), 0);
    ck_assert(!passes(JOIN(.rank = 0, .sender = 8)) && fps_group_members(group) == 1);
    ck_assert_int_eq(fps_group_expire(group, now += 10), 1);
    ck_assert(!passes(JOIN(.rank = 0, .sender = 8)) && !passes(JOIN(.rank = 1, .sender = 9)));
    ck_assert_uint_eq(end_step(), 0);
    ck_assert(passes(JOIN(.rank = 0, .sender = 8)) && reply.clocks == 0);
    fps_group_clear(group);
}
END_TEST

START_TEST(a_lost_group_waits_one_lease_for_its_former_clients)
{
    *group = (struct fps_group){FLEXPS_STALE, .lease_us = LEASE};
    ck_assert(!passes(AT(CLOCK, .rank = 0, .clients = 3, .clocks = 7)));
    now = LEASE;
    ck_assert(!passes(AT(CLOCK, .rank = 2, .clients = 3, .clocks = 6)));
    ck_assert(!passes(AT(CLOCK, .rank = 0, .clients = 3, .clocks = 7)));
    ck_assert_int_eq(fps_group_expire(group, ++now), 1);
    ck_assert(passes(AT(CLOCK, .rank = 2, .clients = 3, .clocks = 6)) && reply.slowest == 7);
    ck_assert(!passes(AT(CLOCK, .rank = 0, .clients = 3, .clocks = 7)));
    fps_group_clear(group);
}
END_TEST

static void break_cycles(size_t rank)
{
    fps_group_break_cycles(&groups[0], rank, &groups[1]);
    fps_group_break_cycles(&groups[1], rank, &groups[0]);
}

/* A process that ticks the clock of each table in turn. */
struct process {
    uint64_t rank, sender;
    uint64_t clocks[2];
    size_t table; /* at whose clock it is */
    size_t passed;
};

static void take_turn(struct process *process, bool breaks_cycles)
{
    group = &groups[process->table];
    struct fps_sync_request request = AT(CLOCK, .rank = process->rank, .sender = process->sender,
                                         .clocks = process->clocks[process->table]);
    if (passes(request)) {
        process->clocks[process->table] = reply.clocks;
        process->table = !process->table;
        process->passed++;
    } else if (breaks_cycles) {
        break_cycles(process->rank);
    }
    for (group = groups; group < groups + 2; group++)
        if (group->clocks.slowest > group->committed)
            end_step();
}

/* Rank 1 dies between its two clocks, and its successor starts with the first table again. */
START_TEST(a_client_that_rejoins_between_two_tables_clocks_deadlocks_nobody)
{
    for (group = groups; group < groups + 2; group++)
        join_both(FLEXPS_BARRIER);
    struct process processes[] = {{0, .sender = 1}, {1, .sender = 2}};
    for (size_t turn = 0; processes[0].table == 0 || processes[1].table == 0; turn++)
        take_turn(&processes[turn % 2], true);
    processes[1] = (struct process){1, .sender = 9};
    now = 1;
    for (group = groups; group < groups + 2; group++) {
        fps_group_leave(group, &JOIN(.rank = 1, .sender = 2));
        ck_assert(passes(JOIN(.rank = 1, .sender = 9)));
        processes[1].clocks[group - groups] = reply.clocks;
    }
    for (size_t turn = 0; turn < 10; turn++)
        take_turn(&processes[(turn + (size_t)_i) % 2], false);
    ck_assert_uint_eq(processes[1].passed, 0);
    struct fps_random random = {(uint64_t)_i};
    for (size_t turn = 0; turn < 200; turn++)
        take_turn(&processes[fps_random_below(&random, 2)], true);
    ck_assert_uint_gt(processes[1].passed, 20);
    for (size_t table = 0; table < 2; table++) {
        ck_assert_int_le(llabs((int64_t)(processes[0].clocks[table] - processes[1].clocks[table])),
                         1);
        fps_group_clear(&groups[table]);
    }
}
END_TEST

START_TEST(clients_that_never_rejoined_sit_no_step_out)
{
    for (group = groups; group < groups + 2; group++)
        join_both(FLEXPS_BARRIER);
    struct process processes[] = {{0, .sender = 1}, {1, .sender = 2, .table = 1}};
    for (size_t turn = 0; turn < 10; turn++)
        take_turn(&processes[turn % 2], true);
    ck_assert_uint_eq(processes[0].passed + processes[1].passed, 0);
    fps_group_clear(&groups[0]);
    fps_group_clear(&groups[1]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sync group");
    TCase *all = test_case(suite, "sync group");
    tcase_add_test(all, a_step_takes_each_push_once_in_the_order_of_ranks);
    tcase_add_test(all, a_newcomer_that_is_first_after_a_restart_goes_on_from_the_survivors_clock);
    tcase_add_test(all, a_lease_ends_on_time_unless_it_is_renewed);
    tcase_add_test(all, a_rank_is_refused_only_once_its_owner_is_seen_alive);
    tcase_add_test(all, after_all_clients_die_new_ones_start_afresh);
    tcase_add_test(all, a_lost_group_waits_one_lease_for_its_former_clients);
    tcase_add_loop_test(all, a_client_that_rejoins_between_two_tables_clocks_deadlocks_nobody, 0,
                        8);
    tcase_add_test(all, clients_that_never_rejoined_sit_no_step_out);
    return suite;
}
