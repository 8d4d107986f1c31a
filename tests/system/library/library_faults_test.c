/* Named tables through dropped connections, restarts and lost servers. */
#include "common/base/random.h"
#include "tests/support/system/adders.h"
#include "tests/support/system/recording_proxy.h"

START_TEST(eight_clients_add_exactly_through_dropped_connections_and_a_kill)
{
    struct cluster cluster = client_cluster(1, NULL);
    recording_proxy *proxy = recording_proxy_open_flaky(cluster.tcp_url, 40);
    struct adders *adders = adders_start(
        &cluster,
        (struct flexps_options){recording_proxy_url(proxy),
                                .token_file = test_format("%s/admin.token", cluster.state_dir)},
        FLEXPS_ASYNC, 24);
    adders_finish(adders);
    ck_assert_uint_gt(recording_proxy_drops(proxy), 50);
    g_bytes_unref(recording_proxy_close(proxy, &(size_t){0}));
    adders_assert_sums(adders, &cluster);
    cluster_kill_and_restart(&cluster);
    adders_assert_sums(adders, &cluster);
    adders_free(adders);
}
END_TEST

/* Pushes are under way at each stop, so some are in the checkpoint only in part. */
START_TEST(servers_that_stop_cleanly_lose_no_push)
{
    struct cluster cluster = client_cluster(2, NULL);
    struct command *third = cluster_start_shard_server(&cluster);
    struct adders *adders = adders_start(&cluster, (struct flexps_options){.server = cluster.url},
                                         FLEXPS_ASYNC, INT_MAX);
    adders_await_pushes(adders);
    command_stop(third);
    for (int restarts = 0; restarts < 2; restarts++) {
        adders_await_pushes(adders);
        command_stop(cluster.server);
        cluster_start_server(&cluster);
    }
    adders_await_pushes(adders);
    adders_stop(adders);
    assert_number(client_table_status(&cluster, "sparse"), "servers", 2);
    adders_assert_sums(adders, &cluster);
    adders_free(adders);
}
END_TEST

START_TEST(only_a_client_whose_pushes_were_lost_gets_an_error_and_only_once)
{
    struct cluster cluster = client_cluster(1, NULL);
    struct flexps_spec spec = {.width = 1};
    g_autoptr(flexps_table) flushed = client_create(&cluster, "t", spec);
    g_autoptr(flexps_table) lucky = client_create(&cluster, "t", spec);
    g_autoptr(flexps_table) unlucky = client_create(&cluster, "t", spec);
    MUST(client_add(lucky, 1, 1));
    MUST(client_add(unlucky, 1, 10));
    MUST(client_add(flushed, 1, 100));
    MUST(flexps_flush(flushed, NULL));
    MUST(client_add(unlucky, 1, 1000));
    cluster_kill_and_restart(&cluster);
    ck_assert_float_eq(client_get(flushed, 1), 111);
    MUST(client_add(flushed, 2, 1));
    MUST(flexps_flush(flushed, NULL));
    cluster_kill_and_restart(&cluster);
    MUST(flexps_flush(lucky, NULL));
    assert_status(flexps_flush(unlucky, NULL), FLEXPS_LOST,
                  "lacks some of what this handle has pushed");
    MUST(client_add(unlucky, 1, 1000));
    ck_assert_float_eq(client_get(unlucky, 1), 1111);
}
END_TEST

START_TEST(losing_a_server_rolls_the_table_back_to_its_checkpoint)
{
    enum {
        COUNT = 200000
    };
    struct cluster cluster = client_cluster(2, "\"lease_seconds\": 1");
    struct command *third = cluster_start_shard_server(&cluster);
    struct flexps_spec spec = {1, .optimizer = FLEXPS_MOMENTUM, .learning_rate = 1,
                               .momentum = 0.5};
    g_autoptr(flexps_table) table = client_create(&cluster, "t", spec);
    g_autofree uint64_t *keys = client_keys(COUNT);
    g_autofree float *values = g_new(float, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        values[i] = (float)i;
    MUST(flexps_push(table, KEYS(table, keys, COUNT), values, NULL));
    MUST(flexps_flush(table, NULL));
    MUST(flexps_push(table, KEYS(table, keys, COUNT), values, NULL));
    command_kill(third);
    assert_status(flexps_push(table, KEYS(table, keys, COUNT), values, NULL), FLEXPS_LOST,
                  "checkpoint");
    ck_assert_ptr_nonnull(cluster_event(&cluster, "", "table_rolled_back"));
    MUST(flexps_push(table, KEYS(table, keys, COUNT / 2), values, NULL));
    MUST(flexps_flush(table, NULL));
    cluster_kill_and_restart(&cluster);
    MUST(flexps_pull(table, KEYS(table, keys, COUNT), values, NULL));
    size_t wrong = 0;
    for (size_t i = 0; i < COUNT; i++)
        wrong += values[i] != (i < COUNT / 2 ? -2.5F : -1) * (float)i;
    ck_assert_uint_eq(wrong, 0);
    assert_number(client_table_status(&cluster, "t"), "rows", COUNT);
}
END_TEST

START_TEST(a_checkpoint_after_touching_1_percent_of_the_rows_writes_under_3_percent)
{
    enum {
        COUNT = 300000,
        WIDTH = 16,
        TOUCHED = COUNT / 100
    };
    struct cluster cluster = client_cluster(2, NULL);
    g_autoptr(flexps_table) table =
        client_create(&cluster, "t", (struct flexps_spec){WIDTH, .rows = _i ? COUNT : 0});
    g_autofree uint64_t *keys = _i ? NULL : client_keys(COUNT);
    g_autofree float *values = g_new(float, (size_t)WIDTH *COUNT);
    struct fps_random random = {1};
    fps_random_normals(&random, 1, values, (size_t)WIDTH * COUNT);
    MUST(flexps_push(table, KEYS(table, keys, COUNT), values, NULL));
    MUST(flexps_flush(table, NULL));
    client_await_base(&cluster, "t");
    for (int restarts = 0; restarts < 2; restarts++) {
        static uint64_t touched[TOUCHED];
        static float pushed[TOUCHED * WIDTH], restored[TOUCHED * WIDTH];
        for (size_t i = 0; i < TOUCHED; i++) {
            uint64_t row = fps_random_below(&random, COUNT);
            touched[i] = keys != NULL ? keys[row] : row;
        }
        MUST(flexps_push_pull(table, KEYS(table, touched, TOUCHED), values, pushed, NULL));
        MUST(flexps_flush(table, NULL));
        g_autoptr(GMappedFile) written = client_newest_checkpoint(&cluster, "t");
        ck_assert_uint_lt(g_mapped_file_get_length(written),
                          sizeof(float) * WIDTH * COUNT * 3 / 100);
        cluster_kill_and_restart(&cluster);
        MUST(flexps_pull(table, KEYS(table, touched, TOUCHED), restored, NULL));
        ck_assert(memcmp((char *)pushed, (char *)restored, sizeof pushed) == 0);
    }
}
END_TEST

START_TEST(checkpoints_are_periodic_and_a_failing_disk_is_reported)
{
    struct cluster cluster = client_cluster(1, NULL);
    g_autoptr(flexps_table) table =
        client_create(&cluster, "t", (struct flexps_spec){1, .checkpoint_seconds = 0.1});
    const char *created = fps_json_text_at(client_table_status(&cluster, "t"), "saved");
    MUST(client_add(table, 1, 1));
    AWAIT(strcmp(fps_json_text_at(client_table_status(&cluster, "t"), "saved"), created) != 0);
    cluster_kill_and_restart(&cluster);
    ck_assert_float_eq(client_get(table, 1), 1);

    const char *folder = test_format("%s/tables/t@admin", cluster.state_dir);
    ck_assert_int_eq(rename(folder, "aside"), 0);
    MUST(client_add(table, 1, 1));
    assert_status(flexps_flush(table, NULL), FLEXPS_FAILED, "cannot write");
    ck_assert_int_eq(rename("aside", folder), 0);
    MUST(flexps_flush(table, NULL));
    cluster_kill_and_restart(&cluster);
    ck_assert_float_eq(client_get(table, 1), 2);
}
END_TEST

START_TEST(retries_against_a_frozen_server_time_out)
{
    enum {
        WIDTH = 256,
        ROWS = 20000
    };
    struct cluster cluster = client_cluster(1, NULL);
    flexps_close(client_create(&cluster, "t", (struct flexps_spec){WIDTH, .rows = ROWS}));
    g_autoptr(flexps_table) table =
        client_open((struct flexps_options){cluster.url, .patience_seconds = 1}, "t");
    g_autofree float *values = g_new0(float, (size_t)ROWS *WIDTH);
    command_freeze(cluster.server);
    assert_status(flexps_push(table, RANGE(table, 0, ROWS), values, NULL), FLEXPS_UNREACHABLE,
                  "cannot reach the server");
    command_thaw(cluster.server);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("library faults");
    TCase *all = system_case(suite, "library faults");
    tcase_add_test(all, eight_clients_add_exactly_through_dropped_connections_and_a_kill);
    tcase_add_test(all, servers_that_stop_cleanly_lose_no_push);
    tcase_add_test(all, only_a_client_whose_pushes_were_lost_gets_an_error_and_only_once);
    tcase_add_test(all, losing_a_server_rolls_the_table_back_to_its_checkpoint);
    tcase_add_loop_test(
        all, a_checkpoint_after_touching_1_percent_of_the_rows_writes_under_3_percent, 0, 2);
    tcase_add_test(all, checkpoints_are_periodic_and_a_failing_disk_is_reported);
    tcase_add_test(all, retries_against_a_frozen_server_time_out);
    return suite;
}
