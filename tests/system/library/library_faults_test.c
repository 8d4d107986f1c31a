/* Named tables through dropped connections, restarts and lost servers. */
#include "common/base/random.h"
#include "tests/support/system/client.h"
#include "tests/support/system/recording_proxy.h"

#include <glob.h>
#include <stdatomic.h>
#include <sys/stat.h>

enum {
    CLIENTS = 8,
    WIDTH = 256,
    ROWS = 2500, /* three shards, or three messages of keys */
};

/* A client that adds small whole numbers to a dense table and a sparse one, and keeps count. */
struct adder {
    flexps_table *dense, *sparse;
    const uint64_t *keys;
    struct fps_random random;
    atomic_int pushes, max_pushes;
    float expected[ROWS];
    GThread *thread;
};

static void *keep_adding(void *data)
{
    struct adder *adder = data;
    g_autofree float *values = g_new(float, (size_t)ROWS *WIDTH);
    for (; adder->pushes < adder->max_pushes; adder->pushes++) {
        uint64_t first = fps_random_below(&adder->random, adder->pushes % 4 == 0 ? 100 : ROWS);
        uint64_t count = adder->pushes % 4 == 0 ? ROWS - first : MIN(ROWS - first, 3);
        float amount = (float)fps_random_below(&adder->random, 9) + 1;
        for (size_t i = 0; i < count * WIDTH; i++)
            values[i] = amount;
        for (size_t row = first; row < first + count; row++)
            adder->expected[row] += amount;
        MUST(flexps_push(adder->dense, RANGE(adder->dense, first, count), values, NULL));
        MUST(flexps_push(adder->sparse, KEYS(adder->sparse, adder->keys + first, count), values,
                         NULL));
    }
    return NULL;
}

struct clients {
    struct adder adders[CLIENTS];
    uint64_t *keys;
};

static struct clients *start_clients(const struct cluster *cluster, struct flexps_options options,
                                     int pushes)
{
    flexps_close(client_create(cluster, "dense", (struct flexps_spec){WIDTH, .rows = ROWS}));
    flexps_close(client_create(cluster, "sparse", (struct flexps_spec){.width = WIDTH}));
    struct clients *clients = g_new0(struct clients, 1);
    clients->keys = client_keys(ROWS);
    for (unsigned c = 0; c < CLIENTS; c++) {
        struct adder *adder = &clients->adders[c];
        g_autoptr(flexps) connection = NULL;
        AWAIT(flexps_connect(&options, &connection) == FLEXPS_OK);
        MUST(flexps_open(connection, "dense", &adder->dense));
        MUST(flexps_open(connection, "sparse", &adder->sparse));
        adder->keys = clients->keys;
        adder->random.state = c;
        adder->max_pushes = pushes;
    }
    for (unsigned c = 0; c < CLIENTS; c++)
        clients->adders[c].thread = g_thread_new("adder", keep_adding, &clients->adders[c]);
    return clients;
}

static void await_more_pushes(struct clients *clients)
{
    int before = clients->adders[0].pushes;
    AWAIT(clients->adders[0].pushes > before + 2);
}

static void finish_clients(struct clients *clients)
{
    for (struct adder *adder = clients->adders; adder < clients->adders + CLIENTS; adder++)
        g_thread_join(adder->thread);
    for (struct adder *adder = clients->adders; adder < clients->adders + CLIENTS; adder++) {
        MUST(flexps_flush(adder->dense, NULL));
        MUST(flexps_flush(adder->sparse, NULL));
        flexps_close(adder->dense);
        flexps_close(adder->sparse);
    }
}

static void assert_exact_sums(const struct cluster *cluster, const struct clients *clients)
{
    g_autofree float *values = g_new(float, (size_t)ROWS *WIDTH);
    for (int sparse = 0; sparse <= 1; sparse++) {
        g_autoptr(flexps_table) table = client_open((struct flexps_options){.server = cluster->url},
                                                    sparse ? "sparse" : "dense");
        MUST(flexps_pull(table, KEYS(table, sparse ? clients->keys : NULL, ROWS), values, NULL));
        for (size_t row = 0; row < ROWS; row++) {
            float sum = 0;
            for (unsigned c = 0; c < CLIENTS; c++)
                sum += clients->adders[c].expected[row];
            for (size_t i = row * WIDTH; i < (row + 1) * WIDTH; i++)
                if (values[i] != sum)
                    ck_abort_msg("sparse %d, row %zu: %g, not %g", sparse, row, values[i], sum);
        }
    }
}

static void free_clients(struct clients *clients)
{
    g_free(clients->keys);
    g_free(clients);
}

static void kill_and_restart(struct cluster *cluster)
{
    command_kill(cluster->server);
    cluster_start_server(cluster);
}

START_TEST(eight_clients_add_exactly_through_dropped_connections_and_a_kill)
{
    struct cluster cluster = client_cluster(1, NULL);
    recording_proxy *proxy = recording_proxy_open_flaky(cluster.tcp_url, 40);
    struct clients *clients = start_clients(
        &cluster,
        (struct flexps_options){recording_proxy_url(proxy),
                                .token_file = test_format("%s/user.token", cluster.state_dir)},
        24);
    finish_clients(clients);
    ck_assert_uint_gt(recording_proxy_drops(proxy), 50);
    g_bytes_unref(recording_proxy_close(proxy, &(size_t){0}));
    assert_exact_sums(&cluster, clients);
    kill_and_restart(&cluster);
    assert_exact_sums(&cluster, clients);
    free_clients(clients);
}
END_TEST

/* Pushes are under way at each stop, so some are in the checkpoint only in part. */
START_TEST(servers_that_stop_cleanly_lose_no_push)
{
    struct cluster cluster = client_cluster(2, NULL);
    struct command *third = cluster_start_shard_server(&cluster);
    struct clients *clients =
        start_clients(&cluster, (struct flexps_options){.server = cluster.url}, INT_MAX);
    await_more_pushes(clients);
    command_stop(third);
    for (int restarts = 0; restarts < 2; restarts++) {
        await_more_pushes(clients);
        command_stop(cluster.server);
        cluster_start_server(&cluster);
    }
    await_more_pushes(clients);
    for (unsigned c = 0; c < CLIENTS; c++)
        clients->adders[c].max_pushes = 0;
    finish_clients(clients);
    assert_number(client_table_status(&cluster, "sparse"), "servers", 2);
    assert_exact_sums(&cluster, clients);
    free_clients(clients);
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
    kill_and_restart(&cluster);
    ck_assert_float_eq(client_get(flushed, 1), 111);
    MUST(client_add(flushed, 2, 1));
    MUST(flexps_flush(flushed, NULL));
    kill_and_restart(&cluster);
    MUST(flexps_flush(lucky, NULL));
    assert_status(flexps_flush(unlucky, NULL), FLEXPS_LOST, "since its last flush");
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
    kill_and_restart(&cluster);
    MUST(flexps_pull(table, KEYS(table, keys, COUNT), values, NULL));
    size_t wrong = 0;
    for (size_t i = 0; i < COUNT; i++)
        wrong += values[i] != (i < COUNT / 2 ? -2.5F : -1) * (float)i;
    ck_assert_uint_eq(wrong, 0);
    assert_number(client_table_status(&cluster, "t"), "rows", COUNT);
}
END_TEST

/* Counts the table's shards on disk that have been written since the last call. */
static size_t count_new_shards(const struct cluster *cluster, size_t all)
{
    glob_t files;
    ck_assert_int_eq(glob(test_format("%s/tables/t/blobs/*", cluster->state_dir), 0, NULL, &files),
                     0);
    ck_assert_uint_eq(files.gl_pathc, all);
    size_t count = 0;
    for (size_t i = 0; i < all; i++) {
        struct stat info;
        ck_assert(stat(files.gl_pathv[i], &info) == 0 && chmod(files.gl_pathv[i], 0400) == 0);
        count += (info.st_mode & S_IWUSR) != 0;
    }
    globfree(&files);
    return count;
}

START_TEST(a_checkpoint_writes_only_the_shards_that_changed)
{
    enum {
        COUNT = 5 * 1024 - 1
    };
    struct cluster cluster = client_cluster(1, NULL);
    g_autoptr(flexps_table) table =
        client_create(&cluster, "t", (struct flexps_spec){250, .rows = _i ? COUNT : 0});
    g_autofree uint64_t *keys = _i ? NULL : client_keys(COUNT);
    g_autofree float *values = g_new(float, (size_t)250 * COUNT);
    fps_random_normals(&(struct fps_random){1}, 1, values, (size_t)250 * COUNT);
    MUST(flexps_push(table, KEYS(table, keys, COUNT), values, NULL));
    MUST(flexps_flush(table, NULL));
    ck_assert_uint_eq(count_new_shards(&cluster, 5), 5);
    for (int restarts = 0; restarts < 2; restarts++) {
        MUST(flexps_push(table, KEYS(table, keys, 10), values, NULL));
        MUST(flexps_flush(table, NULL));
        ck_assert_uint_eq(count_new_shards(&cluster, 5), 1);
        kill_and_restart(&cluster);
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
    kill_and_restart(&cluster);
    ck_assert_float_eq(client_get(table, 1), 1);

    const char *partial = test_format("%s/tables/t/partial", cluster.state_dir);
    ck_assert_int_eq(rename(partial, "aside"), 0);
    MUST(client_add(table, 1, 1));
    assert_status(flexps_flush(table, NULL), FLEXPS_FAILED, "cannot write");
    ck_assert_int_eq(rename("aside", partial), 0);
    MUST(flexps_flush(table, NULL));
    kill_and_restart(&cluster);
    ck_assert_float_eq(client_get(table, 1), 2);
}
END_TEST

START_TEST(retries_against_a_frozen_server_time_out)
{
    struct cluster cluster = client_cluster(1, NULL);
    flexps_close(
        client_create(&cluster, "t", (struct flexps_spec){WIDTH, .rows = (uint64_t)8 * ROWS}));
    g_autoptr(flexps_table) table =
        client_open((struct flexps_options){cluster.url, .patience_seconds = 1}, "t");
    g_autofree float *values = g_new0(float, (size_t)8 * ROWS * WIDTH);
    command_freeze(cluster.server);
    assert_status(flexps_push(table, RANGE(table, 0, (uint64_t)8 * ROWS), values, NULL),
                  FLEXPS_UNREACHABLE, "cannot reach the server");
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
    tcase_add_loop_test(all, a_checkpoint_writes_only_the_shards_that_changed, 0, 2);
    tcase_add_test(all, checkpoints_are_periodic_and_a_failing_disk_is_reported);
    tcase_add_test(all, retries_against_a_frozen_server_time_out);
    return suite;
}
