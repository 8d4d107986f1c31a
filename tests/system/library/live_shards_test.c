/* Named tables while servers join, drain and die, and while rows are erased. */
#include "tests/support/system/adders.h"

enum {
    ROWS = 3000,
    WIDTH = 256, /* so that a dense table has three shards */
};

START_TEST(sums_are_exact_while_servers_join_drain_and_stop)
{
    struct cluster cluster = client_cluster(1, "\"name\": \"head\"");
    struct adders *adders = adders_start(&cluster, (struct flexps_options){.server = cluster.url},
                                         _i ? FLEXPS_BARRIER : FLEXPS_ASYNC, INT_MAX);
    adders_await_pushes(adders);
    struct command *first = cluster_start_named_server(&cluster, "s1");
    cluster_start_named_server(&cluster, "s2");
    cluster_await_shards_on(&cluster, "s1");
    cluster_await_shards_on(&cluster, "s2");
    for (const char *const *name = (const char *const[]){"s1", "head", NULL}; *name; name++) {
        adders_await_pushes(adders);
        assert_number(ctl_json(&cluster, "drain %s", *name), "shards", 0);
        adders_await_pushes(adders);
        ctl_run(&cluster, 0, "undrain %s", *name);
        cluster_await_shards_on(&cluster, *name);
    }
    command_stop(first);
    adders_await_pushes(adders);
    adders_stop(adders);
    ck_assert_ptr_null(cluster_event(&cluster, "", "table_rolled_back"));
    ck_assert_ptr_null(cluster_event(&cluster, "", "shard_move_failed"));
    adders_assert_sums(adders, &cluster);
    cluster_kill_and_restart(&cluster);
    adders_assert_sums(adders, &cluster);
    adders_free(adders);
}
END_TEST

START_TEST(sums_are_exact_when_the_coordinator_stops_while_shards_move)
{
    struct cluster cluster = client_cluster(2, NULL);
    cluster_start_named_server(&cluster, "s1");
    cluster_await_servers(&cluster, 3);
    struct adders *adders = adders_start(&cluster, (struct flexps_options){.server = cluster.url},
                                         _i ? FLEXPS_BARRIER : FLEXPS_ASYNC, INT_MAX);
    for (int restarts = 0; restarts < 2; restarts++) {
        adders_await_pushes(adders);
        ctl_run(&cluster, 0, "drain s1");
        ctl_run(&cluster, 0, "undrain s1");
        cluster_await_shards_on(&cluster, "s1");
        command_stop(cluster.server);
        cluster_start_server(&cluster);
        cluster_await_servers(&cluster, 3);
    }
    adders_await_pushes(adders);
    adders_stop(adders);
    adders_assert_sums(adders, &cluster);
    adders_free(adders);
}
END_TEST

/* A table of ROWS rows, all of whose cells a test treats alike. A sparse one has `keys`. */
struct subject {
    flexps_table *table;
    uint64_t *keys;
};

static struct subject create(const struct cluster *cluster, bool sparse, struct flexps_spec spec)
{
    spec.width = WIDTH;
    spec.rows = sparse ? 0 : ROWS;
    return (struct subject){client_create(cluster, "t", spec), sparse ? client_keys(ROWS) : NULL};
}

static void finish(struct subject subject)
{
    flexps_close(subject.table);
    g_free(subject.keys);
}

#define SOME_ROWS(subject, first, count)                                                           \
    ((subject).keys != NULL ? KEYS((subject).table, (subject).keys + (first), count)               \
                            : RANGE((subject).table, first, count))

static flexps_status add(struct subject subject, size_t first, size_t count, float amount)
{
    static float values[ROWS * WIDTH];
    for (size_t i = 0; i < count * WIDTH; i++)
        values[i] = amount;
    return flexps_push(subject.table, SOME_ROWS(subject, first, count), values, NULL);
}

static void assert_rows(struct subject subject, size_t first, size_t count, float expected)
{
    static float values[ROWS * WIDTH];
    MUST(flexps_pull(subject.table, SOME_ROWS(subject, first, count), values, NULL));
    for (size_t i = 0; i < count * WIDTH; i++)
        if (values[i] != expected)
            ck_abort_msg("row %zu: %g, not %g", first + i / WIDTH, values[i], expected);
}

static flexps_status take_step(struct subject subject, float amount)
{
    flexps_status status = add(subject, 0, ROWS, amount);
    return status != FLEXPS_OK ? status : flexps_clock(subject.table, NULL);
}

/* The checkpoint has one push from before a move and one from after it. */
START_TEST(a_killed_server_takes_its_table_back_to_exactly_the_checkpoint)
{
    struct cluster cluster = client_cluster(1, "\"lease_seconds\": 1");
    bool has_steps = _i / 2 == 1;
    struct subject subject = create(
        &cluster, _i % 2, (struct flexps_spec){.sync = has_steps ? FLEXPS_BARRIER : FLEXPS_ASYNC});
    MUST(flexps_join(subject.table, 0, 1, NULL));
    MUST(take_step(subject, 1));
    struct command *doomed = cluster_start_named_server(&cluster, "s1");
    cluster_await_shards_on(&cluster, "s1");
    MUST(take_step(subject, 10));
    MUST(flexps_flush(subject.table, NULL));
    MUST(take_step(subject, 100));
    command_kill(doomed);
    assert_status(take_step(subject, 0), FLEXPS_LOST, "checkpoint");
    assert_rows(subject, 0, ROWS, 11);
    MUST(take_step(subject, 1000));
    assert_rows(subject, 0, ROWS, 1011);
    finish(subject);
}
END_TEST

/* Under momentum, a row that had kept its optimizer state would move without a gradient. */
START_TEST(erased_rows_stay_erased_through_a_move_and_a_restart)
{
    enum {
        FIRST = 500,
        ERASED = 700 /* over two shards, and too few for a new base */
    };
    struct cluster cluster = client_cluster(1, "\"name\": \"head\"");
    struct subject subject = create(
        &cluster, _i,
        (struct flexps_spec){.optimizer = FLEXPS_MOMENTUM, .learning_rate = 1, .momentum = 0.5});
    MUST(add(subject, 0, ROWS, -2));
    MUST(flexps_flush(subject.table, NULL));
    client_await_base(&cluster, "t");
    MUST(flexps_erase(subject.table, SOME_ROWS(subject, FIRST, ERASED), NULL));
    for (int stage = 0; stage < 4; stage++) {
        assert_rows(subject, 0, FIRST, 2);
        assert_rows(subject, FIRST, ERASED, 0);
        assert_rows(subject, FIRST + ERASED, ROWS - FIRST - ERASED, 2);
        assert_number(client_table_status(&cluster, "t"), "rows", _i ? ROWS - ERASED : ROWS);
        if (stage == 1) {
            cluster_start_shard_server(&cluster);
            assert_number(ctl_json(&cluster, "drain head"), "shards", 0);
        } else if (stage < 3) {
            MUST(flexps_flush(subject.table, NULL));
            cluster_kill_and_restart(&cluster);
        }
    }
    MUST(add(subject, 0, ROWS, 0));
    assert_rows(subject, 0, FIRST, 3);
    assert_rows(subject, FIRST, ERASED, 0);
    finish(subject);
}
END_TEST

START_TEST(erasing_rows_makes_room_for_others)
{
    struct cluster cluster = client_cluster(2, NULL);
    struct subject subject =
        create(&cluster, true, (struct flexps_spec){.memory_bytes = sizeof(float) * WIDTH * 2500});
    MUST(add(subject, 0, 2000, 1));
    assert_status(add(subject, 2000, 1000, 1), FLEXPS_FULL, "its limit of");
    MUST(flexps_erase(subject.table, SOME_ROWS(subject, 0, 1000), NULL));
    MUST(add(subject, 2000, 1000, 1));
    assert_rows(subject, 1000, 2000, 1);
    g_autofree uint64_t *keys = NULL;
    uint64_t count = 0;
    MUST(flexps_keys(subject.table, &keys, &count));
    ck_assert_uint_eq(count, 2000);
    finish(subject);
}
END_TEST

/* A server of 32 MiB has 18 for runs, and a quarter of that holds 2,281 of these rows. */
START_TEST(a_full_table_with_the_default_limit_is_helped_by_adding_a_server)
{
    struct cluster cluster = client_cluster(1, "\"memory\": 32");
    g_autoptr(flexps_table) table =
        client_create(&cluster, "t", (struct flexps_spec){.width = 512});
    g_autofree uint64_t *keys = client_keys(3000);
    g_autofree float *values = g_new0(float, (size_t)2000 * 512);
    MUST(flexps_push(table, KEYS(table, keys, 2000), values, NULL));
    assert_status(flexps_push(table, KEYS(table, keys + 2000, 1000), values, NULL), FLEXPS_FULL,
                  "add a server");
    command_start("flexps-server --join %s --listen ipc://shards.sock --memory 32", cluster.url);
    AWAIT(flexps_push(table, KEYS(table, keys + 2000, 1000), values, NULL) == FLEXPS_OK);
    assert_number(client_table_status(&cluster, "t"), "rows", 3000);
    assert_number(client_table_status(&cluster, "t"), "spec.memory_bytes", 9 << 20);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("live shards");
    TCase *moves = system_case(suite, "moves");
    tcase_add_loop_test(moves, sums_are_exact_while_servers_join_drain_and_stop, 0, 2);
    tcase_add_loop_test(moves, sums_are_exact_when_the_coordinator_stops_while_shards_move, 0, 2);
    tcase_add_loop_test(moves, a_killed_server_takes_its_table_back_to_exactly_the_checkpoint, 0,
                        4);
    TCase *room = system_case(suite, "room");
    tcase_add_loop_test(room, erased_rows_stay_erased_through_a_move_and_a_restart, 0, 2);
    tcase_add_test(room, erasing_rows_makes_room_for_others);
    tcase_add_test(room, a_full_table_with_the_default_limit_is_helped_by_adding_a_server);
    return suite;
}
