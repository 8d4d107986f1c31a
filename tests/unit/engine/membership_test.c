/* Tests membership: heartbeats, leases and the detection of dead workers. */
#include "server/cluster/membership.h"
#include "tests/support/support.h"

#define SECOND INT64_C(1000000)

static struct fps_membership membership;
static char changes[64]; /* a letter for each: Joined, Suspected, Recovered, Died, Left */
static int64_t now_us;

static void record_change(G_GNUC_UNUSED void *self, G_GNUC_UNUSED struct fps_worker_entry *worker,
                          enum fps_membership_change change)
{
    changes[strlen(changes)] = "JSRDL"[change];
}

static void set_up(void)
{
    membership = (struct fps_membership){.lease_us = 10 * SECOND, .changed = record_change};
    memset(changes, 0, sizeof changes);
    now_us = SECOND;
}

static void tear_down(void)
{
    fps_membership_clear(&membership);
}

/* The worker's id, or 0 if it is refused. */
static uint64_t heartbeat(uint64_t incarnation, GError **error)
{
    struct fps_heartbeat_request request = {
        .name = (char *)"w", .incarnation = incarnation, .threads = 1};
    return fps_membership_heartbeat(&membership, &request, 7, now_us, error)
               ? fps_membership_find(&membership, &request)->id
               : 0;
}

static void pass_seconds(int seconds)
{
    for (int tick = 0; tick < 10 * seconds; tick++)
        fps_membership_expire_leases(&membership, now_us += SECOND / 10);
}

START_TEST(silence_makes_a_worker_suspect_and_then_dead)
{
    uint64_t id = heartbeat(1, NULL);
    pass_seconds(5);
    ck_assert_uint_eq(heartbeat(1, NULL), id);
    pass_seconds(11);
    ck_assert_uint_ne(heartbeat(1, NULL), id);
    ck_assert_str_eq(changes, "JSRSDJ");
}
END_TEST

START_TEST(a_hangup_shortens_the_lease)
{
    heartbeat(1, NULL);
    fps_membership_hangup(&membership, 8, now_us);
    ck_assert_str_eq(changes, "J");
    fps_membership_hangup(&membership, 7, now_us);
    pass_seconds(3);
    ck_assert_str_eq(changes, "JSD");
}
END_TEST

START_TEST(a_name_passes_to_a_restarted_worker_but_not_to_a_duplicate)
{
    heartbeat(1, NULL);
    g_autoptr(GError) error = NULL;
    ck_assert_uint_eq(heartbeat(2, &error), 0);
    assert_error(error, FPS_CONFLICT, "another worker is named");
    fps_membership_hangup(&membership, 7, now_us);
    ck_assert_uint_ne(heartbeat(2, NULL), 0);
    ck_assert_str_eq(changes, "JSDJ");
}
END_TEST

START_TEST(a_pause_of_the_server_expires_no_lease)
{
    heartbeat(1, NULL);
    pass_seconds(1);
    now_us += 60 * SECOND;
    pass_seconds(1);
    ck_assert_str_eq(changes, "J");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("membership");
    TCase *tcase = test_case(suite, "membership");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, silence_makes_a_worker_suspect_and_then_dead);
    tcase_add_test(tcase, a_hangup_shortens_the_lease);
    tcase_add_test(tcase, a_name_passes_to_a_restarted_worker_but_not_to_a_duplicate);
    tcase_add_test(tcase, a_pause_of_the_server_expires_no_lease);
    return suite;
}
