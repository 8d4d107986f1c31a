/* A named table whose checkpoint is damaged, while it is open and while the server is down. Tests
 * that loop do so over a dense and a sparse table. */
#include "tests/support/system/disk.h"
#include "tests/support/system/events.h"
#include "tests/support/system/filled_table.h"
#include "tests/support/system/jobs.h"

#include <inttypes.h>
#include <unistd.h>

#define NO_BACKGROUND_PASS "\"verify_seconds\": 0"

static const char *save_and_damage(const struct cluster *cluster, flexps_table *table)
{
    const char *path = filled_table_save(cluster, table);
    ck_assert(disk_flip(path, 0.5, 4));
    return path;
}

static void assert_whole_and_set_aside(const struct cluster *cluster, flexps_table *table,
                                       const char *path)
{
    ck_assert_uint_eq(filled_table_missing(table).count, 0);
    ck_assert(disk_has_set_aside(path));
    assert_contains(ctl_run(cluster, 0, "verify")->out, test_format("%s.damaged", path));
}

START_TEST(stopping_rewrites_a_damaged_checkpoint)
{
    struct cluster cluster = client_cluster(2, NO_BACKGROUND_PASS);
    g_autoptr(flexps_table) table = filled_table_create(&cluster, _i);
    const char *path = save_and_damage(&cluster, table);
    command_stop(cluster.server);
    cluster_start_server(&cluster);
    assert_whole_and_set_aside(&cluster, table, path);
    events_await(&cluster, "checkpoint_rewritten", "table t ");
    ck_assert_uint_eq(events_count(&cluster, "table_rolled_back", ""), 0);
}
END_TEST

START_TEST(verify_names_a_damaged_checkpoint_and_has_it_rewritten)
{
    struct cluster cluster = client_cluster(1, NO_BACKGROUND_PASS);
    g_autoptr(flexps_table) table = filled_table_create(&cluster, _i);
    const char *path = save_and_damage(&cluster, table);
    assert_contains(ctl_run(&cluster, 1, "verify")->out, test_format("%s is damaged", path));
    events_await(&cluster, "checkpoint_rewritten", "table t ");
    cluster_kill_and_restart(&cluster);
    assert_whole_and_set_aside(&cluster, table, path);
}
END_TEST

START_TEST(a_repair_is_on_disk_when_verify_returns)
{
    struct cluster cluster = client_cluster(1, NO_BACKGROUND_PASS);
    g_autoptr(flexps_table) table = filled_table_create(&cluster, _i);
    const char *path = save_and_damage(&cluster, table);
    assert_contains(ctl_run(&cluster, 0, "verify --repair")->out, path);
    cluster_kill_and_restart(&cluster);
    assert_whole_and_set_aside(&cluster, table, path);
}
END_TEST

START_TEST(the_background_pass_rewrites_a_damaged_checkpoint)
{
    struct cluster cluster = client_cluster(1, "\"verify_seconds\": 0.2");
    g_autoptr(flexps_table) table = filled_table_create(&cluster, _i);
    const char *path = save_and_damage(&cluster, table);
    events_await(&cluster, "damage_found", path);
    events_await(&cluster, "checkpoint_rewritten", "table t ");
    cluster_kill_and_restart(&cluster);
    assert_whole_and_set_aside(&cluster, table, path);
}
END_TEST

START_TEST(a_deleted_base_is_noticed_and_rewritten)
{
    struct cluster cluster = client_cluster(1, "\"verify_seconds\": 0.2");
    g_autoptr(flexps_table) table = filled_table_create(&cluster, _i);
    ck_assert_int_eq(unlink(filled_table_save(&cluster, table)), 0);
    events_await(&cluster, "checkpoint_rewritten", "table t ");
    cluster_kill_and_restart(&cluster);
    ck_assert_uint_eq(filled_table_missing(table).count, 0);
}
END_TEST

START_TEST(damage_while_the_server_is_down_costs_one_shard_and_is_reported)
{
    struct cluster cluster = client_cluster(1, NO_BACKGROUND_PASS);
    g_autoptr(flexps_table) table = filled_table_create(&cluster, _i);
    const char *path = filled_table_save(&cluster, table);
    command_stop(cluster.server);
    ck_assert(disk_flip(path, 0.4, 4));
    cluster_start_server(&cluster);
    ck_assert_int_eq(filled_table_pull(table), FLEXPS_LOST);
    struct missing_rows missing = filled_table_missing(table);
    ck_assert(missing.count > 0 && missing.count <= FILLED_ROWS / 2);
    const char *message = events_await(&cluster, "checkpoint_damaged", path);
    assert_contains(message, _i ? "the keys of shard"
                                : test_format("rows %" PRIu64 " to %" PRIu64 " (1 of ",
                                              missing.first, missing.last));
    events_await(&cluster, "table_rolled_back", "table t ");
    ck_assert(disk_has_set_aside(path));
    cluster_kill_and_restart(&cluster);
    ck_assert_uint_eq(filled_table_missing(table).count, missing.count);
}
END_TEST

/* Each of these tables has one blob. */
START_TEST(a_damaged_table_of_format_1_opens_and_keeps_the_evidence)
{
    struct cluster cluster = cluster_new(NULL);
    const char *name = _i ? "sparse" : "dense";
    const char *folder = test_format("%s/tables/%s", cluster.state_dir, name);
    folder_copy(test_source_path("tests/fixtures/tables-1"), cluster.state_dir);
    const char *path = disk_largest_file(test_format("%s/blobs", folder));
    ck_assert(disk_flip(path, 0.5, 4));
    cluster_start_server(&cluster);
    assert_contains(ctl_run(&cluster, 1, "verify")->out, path);
    g_autoptr(flexps_table) table =
        client_open((struct flexps_options){.server = cluster.url}, name);
    assert_status(client_add(table, 2, 1), FLEXPS_LOST, "shard 0");
    MUST(client_add(table, 2, 1));
    assert_contains(events_await(&cluster, "checkpoint_damaged", folder), "shard");
    events_await(&cluster, "table_rolled_back", name);
    ck_assert(disk_has_set_aside(path));
    ctl_run(&cluster, 0, "verify");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("damaged tables");
    TCase *open = system_case(suite, "open");
    tcase_add_loop_test(open, stopping_rewrites_a_damaged_checkpoint, 0, 2);
    tcase_add_loop_test(open, verify_names_a_damaged_checkpoint_and_has_it_rewritten, 0, 2);
    tcase_add_loop_test(open, a_repair_is_on_disk_when_verify_returns, 0, 2);
    tcase_add_loop_test(open, the_background_pass_rewrites_a_damaged_checkpoint, 0, 2);
    tcase_add_loop_test(open, a_deleted_base_is_noticed_and_rewritten, 0, 2);
    TCase *stored = system_case(suite, "stored");
    tcase_add_loop_test(stored, damage_while_the_server_is_down_costs_one_shard_and_is_reported, 0,
                        2);
    tcase_add_loop_test(stored, a_damaged_table_of_format_1_opens_and_keeps_the_evidence, 0, 2);
    return suite;
}
