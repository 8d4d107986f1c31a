/* When a named table loses pushes, both its clients and the event log are told; and only then. */
#include "common/store/atomic_file.h"
#include "tests/support/system/disk.h"
#include "tests/support/system/events.h"
#include "tests/support/system/filled_table.h"
#include "tests/support/system/jobs.h"

#include <signal.h>
#include <sys/mount.h>
#include <unistd.h>

START_TEST(closing_a_table_flushes_it)
{
    struct cluster cluster = client_cluster(1, NULL);
    MUST(flexps_close(filled_table_create(&cluster, _i)));
    cluster_kill_and_restart(&cluster);
    g_autoptr(flexps_table) table = filled_table_open(&cluster);
    ck_assert_uint_eq(filled_table_missing(table).count, 0);
}
END_TEST

START_TEST(a_clean_restart_reports_nothing)
{
    struct cluster cluster = client_cluster(2, NULL);
    g_autoptr(flexps_table) writer = filled_table_create(&cluster, _i);
    g_autoptr(flexps_table) reader = filled_table_open(&cluster);
    for (int restarts = 0; restarts < 2; restarts++) {
        ck_assert_uint_eq(filled_table_missing(reader).count, 0);
        command_stop(cluster.server);
        cluster_start_server(&cluster);
    }
    ck_assert_uint_eq(filled_table_missing(reader).count, 0);
    ck_assert_uint_eq(filled_table_missing(writer).count, 0);
    ck_assert_uint_eq(events_count(&cluster, "table_rolled_back", ""), 0);
}
END_TEST

START_TEST(a_crash_is_reported_to_a_client_that_has_only_pulled)
{
    struct cluster cluster = client_cluster(1, NULL);
    g_autoptr(flexps_table) writer = filled_table_create(&cluster, _i);
    g_autoptr(flexps_table) reader = filled_table_open(&cluster);
    g_autoptr(flexps_table) idle = filled_table_open(&cluster);
    MUST(filled_table_pull(reader));
    cluster_kill_and_restart(&cluster);
    events_await(&cluster, "table_rolled_back", "table t goes back");
    ck_assert_int_eq(filled_table_pull(reader), FLEXPS_LOST);
    ck_assert_int_eq(flexps_flush(writer, NULL), FLEXPS_LOST);
    MUST(filled_table_pull(idle));
    ck_assert_uint_eq(filled_table_missing(reader).count, FILLED_ROWS);
    ck_assert_uint_eq(events_count(&cluster, "table_rolled_back", ""), 1);
}
END_TEST

/* The copy is of a stopped server, so nothing in it says that it is old. */
START_TEST(a_restored_folder_is_reported_to_a_client_that_has_flushed)
{
    struct cluster cluster = client_cluster(1, NULL);
    g_autoptr(flexps_table) table = client_create(&cluster, "t", (struct flexps_spec){.width = 1});
    MUST(client_add(table, 7, 1));
    command_stop(cluster.server);
    folder_copy(cluster.state_dir, "older");
    cluster_start_server(&cluster);
    MUST(client_add(table, 7, 1));
    MUST(flexps_flush(table, NULL));
    command_stop(cluster.server);
    fps_remove_tree(cluster.state_dir);
    folder_copy("older", cluster.state_dir);
    cluster_start_server(&cluster);
    ck_assert_int_eq(client_add(table, 7, 1), FLEXPS_LOST);
    ck_assert_float_eq(client_get(table, 7), 1);
    events_await(&cluster, "table_rolled_back", "as when a backup is restored");
}
END_TEST

/* Sends SIGTERM to a coordinator whose table has rows that its disk has no room for. */
static flexps_table *stop_on_full_disk(struct cluster *cluster, const char *filler)
{
    disk_mount_small(cluster->state_dir, 24);
    cluster_start_server(cluster);
    flexps_table *table = filled_table_create(cluster, false);
    disk_fill(filler);
    test_process_signal(cluster->server->process, SIGTERM);
    return table;
}

static void unmount(const struct cluster *cluster, flexps_table *table)
{
    MUST(flexps_close(table));
    command_stop(cluster->server);
    ck_assert_int_eq(umount(cluster->state_dir), 0);
}

START_TEST(stopping_waits_for_space_and_loses_nothing)
{
    struct cluster cluster = cluster_new("\"stop_seconds\": 3600");
    const char *filler = test_format("%s/filler", cluster.state_dir);
    flexps_table *table = stop_on_full_disk(&cluster, filler);
    command_await_text(cluster.server, "table t could not be saved");
    ck_assert_int_eq(unlink(filler), 0);
    command_finish(cluster.server, 0);
    cluster_start_server(&cluster);
    ck_assert_uint_eq(filled_table_missing(table).count, 0);
    ck_assert_uint_eq(events_count(&cluster, "table_rolled_back", ""), 0);
    unmount(&cluster, table);
}
END_TEST

START_TEST(stopping_without_space_fails_and_is_reported)
{
    struct cluster cluster = cluster_new("\"stop_seconds\": 0.5");
    const char *filler = test_format("%s/filler", cluster.state_dir);
    flexps_table *table = stop_on_full_disk(&cluster, filler);
    assert_contains(command_finish(cluster.server, 1)->err, "table t loses its pushes");
    ck_assert_int_eq(unlink(filler), 0);
    cluster_start_server(&cluster);
    events_await(&cluster, "table_rolled_back", "table t goes back");
    ck_assert_int_eq(filled_table_pull(table), FLEXPS_LOST);
    unmount(&cluster, table);
}
END_TEST

START_TEST(a_loss_on_a_full_disk_reaches_the_event_log_once_there_is_space)
{
    struct cluster cluster = cluster_new(NULL);
    const char *filler = test_format("%s/filler", cluster.state_dir);
    disk_mount_small(cluster.state_dir, 24);
    cluster_start_server(&cluster);
    flexps_table *table = filled_table_create(&cluster, false);
    command_kill(cluster.server);
    disk_fill(filler);
    cluster_start_server(&cluster);
    ck_assert_int_eq(filled_table_pull(table), FLEXPS_LOST);
    ck_assert_int_eq(unlink(filler), 0);
    events_await(&cluster, "table_rolled_back", "table t goes back");
    unmount(&cluster, table);
}
END_TEST

START_TEST(so_does_the_loss_of_a_shard_server)
{
    struct cluster cluster = cluster_new("\"lease_seconds\": 2");
    const char *filler = test_format("%s/filler", cluster.state_dir);
    disk_mount_small(cluster.state_dir, 24);
    cluster_start_server(&cluster);
    struct command *shards = cluster_start_shard_server(&cluster);
    flexps_table *table = filled_table_create(&cluster, false);
    disk_fill(filler);
    command_kill(shards);
    command_await_text(cluster.server, "table t goes back");
    ck_assert_int_eq(filled_table_pull(table), FLEXPS_LOST);
    ctl_run(&cluster, 0, "events"); /* which is answered after the attempt to write the event */
    ck_assert_int_eq(unlink(filler), 0);
    events_await(&cluster, "table_rolled_back", "a server was lost");
    unmount(&cluster, table);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rollbacks");
    TCase *restarts = system_case(suite, "restarts");
    tcase_add_loop_test(restarts, closing_a_table_flushes_it, 0, 2);
    tcase_add_loop_test(restarts, a_clean_restart_reports_nothing, 0, 2);
    tcase_add_loop_test(restarts, a_crash_is_reported_to_a_client_that_has_only_pulled, 0, 2);
    tcase_add_test(restarts, a_restored_folder_is_reported_to_a_client_that_has_flushed);
    TCase *full = system_case(suite, "full disk");
    const struct test_skip *skip = test_lacks_mounts();
    test_add_unless(skip, full, stopping_waits_for_space_and_loses_nothing);
    test_add_unless(skip, full, stopping_without_space_fails_and_is_reported);
    test_add_unless(skip, full, a_loss_on_a_full_disk_reaches_the_event_log_once_there_is_space);
    test_add_unless(skip, full, so_does_the_loss_of_a_shard_server);
    return suite;
}
