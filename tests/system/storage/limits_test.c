/* A push that a table's limit refuses changes nothing, whichever servers hold the table by then. */
#include "tests/support/system/client.h"
#include "tests/support/system/events.h"

enum {
    ROWS = 1000
};

/* Each server gets half of the limit, and one of them more than half of the keys. The handle learns
 * of the second server only when its push has been sent to the first. */
START_TEST(a_refused_push_changes_nothing_after_a_server_has_joined)
{
    struct cluster cluster = client_cluster(1, NULL);
    g_autoptr(flexps_table) table = client_create(&cluster, "t", (struct flexps_spec){.width = 1});
    g_autofree uint64_t *keys = client_keys(ROWS);
    float values[ROWS] = {0};
    MUST(client_add(table, keys[0], 1));
    double row_bytes = fps_json_number_at(client_table_status(&cluster, "t"), "bytes");
    MUST(flexps_close(client_create(
        &cluster, "t", (struct flexps_spec){1, .memory_bytes = (uint64_t)row_bytes * ROWS})));
    cluster_start_named_server(&cluster, "s1");
    events_await(&cluster, "shards_moved", "");
    ck_assert_int_eq(flexps_push(table, KEYS(table, keys, ROWS), values, NULL), FLEXPS_FULL);
    assert_number(client_table_status(&cluster, "t"), "rows", 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("table limits");
    tcase_add_test(system_case(suite, "limits"),
                   a_refused_push_changes_nothing_after_a_server_has_joined);
    return suite;
}
