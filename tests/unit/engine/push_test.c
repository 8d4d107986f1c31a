/* Tests pushes to a client's table: repeats, limits, threads, and chunks that are malformed. */
#include "common/base/parallel.h"
#include "tests/unit/engine/table_fixture.h"

#include <float.h>

#define STAGED(sequence) PUSH(sequence, .mode = FPS_AWAIT_SENDER)

static const float ones[] = {1, 1, 1, 1};

START_TEST(a_repeated_late_or_unfinished_push_never_counts_twice_or_in_part)
{
    g_autoptr(table_fixture) table =
        fixture_of_client((struct flexps_spec){.width = 1}, ONE_SERVER);
    const uint64_t key = 5;
    for (int repeats = 0; repeats < 2; repeats++) {
        fixture_push(table, PUSH(1), ROWS(1), &key, ones, NULL);
        for (uint64_t i = 0; i < 4; i++)
            fixture_push(table, STAGED(2), ROWS(1, .part = 1 - i % 2), &key, ones, NULL);
        ck_assert_double_eq(fixture_get(table, key), repeats == 0 ? 1 : 3);
        fixture_apply(table, 2, NULL);
    }
    uint64_t applied_bytes = fixture_bytes(table);
    fixture_push(table, STAGED(3), ROWS(1), &(uint64_t){6}, ones, NULL);
    uint64_t staged_bytes = fixture_bytes(table);
    for (int seconds = 0; seconds < 1000; seconds++)
        fps_shard_registry_tick(table->servers[0]);
    ck_assert_uint_lt(fixture_bytes(table), staged_bytes);
    fixture_push(table, STAGED(3), ROWS(1, .part = 1), &key, ones, NULL);
    for (int repeats = 0; repeats < 2; repeats++) {
        g_autoptr(GError) error = NULL;
        fixture_apply(table, 3, &error);
        assert_error(error, FPS_DATA_LOST, "gave the push up");
    }
    ck_assert(fixture_get(table, key) == 3 && fixture_get(table, 6) == 0);
    for (int seconds = 0; seconds < 25 * 3600; seconds++)
        fps_shard_registry_tick(table->servers[0]);
    ck_assert_uint_eq(fixture_bytes(table), applied_bytes);
}
END_TEST

START_TEST(a_repeated_push_counts_once_after_a_move_or_a_restore)
{
    struct flexps_spec spec = {1, .rows = _i & 1 ? 100 : 0, .sync = _i & 2 ? FLEXPS_BARRIER : 0};
    g_autoptr(table_fixture) table = fixture_of_client(spec, ONE_SERVER);
    g_autoptr(table_fixture) restored = fixture_of_client(spec, SERVERS(3));
    struct fps_push_head head = PUSH(1, .mode = _i & 2 ? FPS_AWAIT_ROUND : FPS_APPLY_NOW);
    struct fps_commit step = {.accepted = {&(struct fps_accepted){1, .sequence = 1}, 1}};
    for (int place = 0; place < 3; place++) {
        table_fixture *now = place < 2 ? table : restored;
        if (place == 1)
            fixture_rebalance(table, 1 << 1);
        if (place == 2)
            fixture_restore(restored, table, fixture_snapshot(table, 0));
        fixture_push(now, head, ROWS(2), (uint64_t[]){5, 70}, ones, NULL);
        fixture_commit(now, step, NULL);
        ck_assert(fixture_get(now, 5) == 1 && fixture_get(now, 70) == 1);
    }
}
END_TEST

START_TEST(the_limit_counts_a_repeated_key_once_and_keeps_what_is_staged)
{
    struct flexps_spec spec = {.width = 1};
    struct fps_shardings shardings = {0};
    fps_shardings_of_spec(&shardings, &spec, "");
    spec.memory_bytes = 3 * fps_row_cost_bytes(shardings.at);
    g_autoptr(table_fixture) table = fixture_of_client(spec, ONE_SERVER);
    fixture_push(table, STAGED(1), ROWS(4), (uint64_t[]){7, 8, 7, 8}, ones, NULL);
    g_autoptr(GError) error = NULL;
    fixture_push(table, PUSH(2), ROWS(2), (uint64_t[]){1, 2}, ones, &error);
    assert_error(error, FPS_FULL, "allows 3 rows");
    fixture_apply(table, 1, NULL);
    fixture_push(table, PUSH(3), ROWS(2), (uint64_t[]){2, 8}, ones, NULL);
    ck_assert(fixture_get(table, 1) == 0 && fixture_get(table, 2) == 1 &&
              fixture_get(table, 8) == 3);

    fixture_push(table, PUSH(4, .assign = true), ROWS(1, .encoding = FPS_REMOVAL), &(uint64_t){8},
                 NULL, NULL);
    fixture_push(table, PUSH(5), ROWS(1), &(uint64_t){1}, ones, NULL);
    ck_assert(fixture_get(table, 1) == 1 && fixture_get(table, 8) == 0);
}
END_TEST

START_TEST(a_server_refuses_a_nan_itself_and_no_row_overflows)
{
    enum {
        COUNT = 21
    };
    struct flexps_spec spec = {1, COUNT, .optimizer = _i ? FLEXPS_MOMENTUM : FLEXPS_SUM,
                               .learning_rate = _i};
    g_autoptr(table_fixture) table = fixture_of_client(spec, ONE_SERVER);
    float values[COUNT];
    for (size_t bad = 0; bad < COUNT; bad++) {
        g_autoptr(GError) error = NULL;
        for (size_t i = 0; i < COUNT; i++)
            values[i] = i == bad ? NAN : FLT_MAX;
        fixture_push(table, PUSH(1), ROWS(COUNT), NULL, values, &error);
        assert_error(error, FPS_INVALID, test_format("row %zu hold", bad));
    }
    ck_assert_double_eq(fixture_get(table, 0), 0);
    values[COUNT - 1] = FLT_MAX;
    for (uint64_t sequence = 1; sequence <= 3; sequence++)
        fixture_push(table, PUSH(sequence), ROWS(COUNT), NULL, values, NULL);
    ck_assert(fabs(fixture_get(table, 0)) == FLT_MAX &&
              fabs(fixture_get(table, COUNT - 1)) == FLT_MAX);
}
END_TEST

enum {
    SENDERS = 4,
    PUSHES = 30,
    KEYS = 10000,
    PUSHED_KEYS = 500,
};

static uint64_t key_of(size_t sender, uint64_t sequence, size_t index)
{
    return fps_random_stream(sender, sequence, index).state % KEYS;
}

/* Each push is sent twice, by two threads. One more takes snapshots meanwhile. */
static bool send_pushes(void *table, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    uint64_t keys[PUSHED_KEYS];
    int64_t values[PUSHED_KEYS];
    for (uint64_t sequence = 1; sequence <= PUSHES; sequence++) {
        for (size_t i = 0; i < PUSHED_KEYS; i++)
            values[i] = (int64_t)(1 + (keys[i] = key_of(index / 2, sequence, i)));
        if (index / 2 == SENDERS)
            fixture_hash(table);
        else if (!fixture_push(table, (struct fps_push_head){1 + index / 2, .sequence = sequence},
                               ROWS(PUSHED_KEYS), keys, values, error))
            return false;
    }
    return true;
}

START_TEST(pushes_from_several_threads_sum_exactly)
{
    struct flexps_spec spec = {1, _i ? KEYS : 0, .type = FLEXPS_INT64};
    g_autoptr(table_fixture) table = fixture_of_client(spec, (struct fixture_size){.threads = 2});
    g_autoptr(GError) error = NULL;
    assert_ok(fps_parallel_for(2 * SENDERS + 1, 2 * SENDERS + 1, send_pushes, table, &error),
              error);
    static uint64_t counts[KEYS];
    for (size_t sender = 0; sender < SENDERS; sender++)
        for (uint64_t sequence = 1; sequence <= PUSHES; sequence++)
            for (size_t i = 0; i < PUSHED_KEYS; i++)
                counts[key_of(sender, sequence, i)]++;
    for (uint64_t key = 0; key < KEYS; key++)
        g_assert_cmpfloat(fixture_get(table, key), ==, counts[key] * (1 + key));
}
END_TEST

/* Of a table that has 100 rows of one float32, or is sparse. The keys are 0 and 100. */
static const struct {
    struct fps_chunk chunk;
    size_t key_bytes, data_bytes;
    bool sparse, may_be_pulled;
} malformed[] = {
    {{.table = 1, .count = 1}, .data_bytes = 4},
    {{.shard = 1, .count = 1}, .data_bytes = 4},
    {{.first = 100, .count = 1}, .data_bytes = 4},
    {{.first = UINT64_MAX, .count = 2}, .data_bytes = 8},
    {{.count = UINT64_C(1) << 62}, .data_bytes = 0},
    {{.count = 1, .column = 1}, .data_bytes = 4},
    {{.count = 1, .more_columns = UINT64_MAX}, .data_bytes = 0},
    {{.count = 1, .encoding = FPS_RECEIPTS + 1}, .data_bytes = 4},
    {{.count = 3}, .key_bytes = 12, .data_bytes = 12},
    {{.count = 2}, .key_bytes = 4, .data_bytes = 8},
    {{.count = 1}, .data_bytes = 4, .sparse = true},
    {{.count = 2}, .key_bytes = 16, .data_bytes = 8, .sparse = true},
    {{.count = 2}, .data_bytes = 4, .may_be_pulled = true},
    {{.count = 2, .encoding = FPS_FIXED}, .data_bytes = 8, .may_be_pulled = true},
    {{.count = 1, .encoding = FPS_SPARSE}, .data_bytes = 4, .may_be_pulled = true},
    {{.count = 1, .encoding = FPS_REMOVAL}, .may_be_pulled = true},
    {{.count = 1, .encoding = FPS_RESET}, .may_be_pulled = true},
    {{.encoding = FPS_RECEIPTS}, .data_bytes = 16, .may_be_pulled = true},
};

START_TEST(a_malformed_chunk_is_refused_with_all_of_its_push)
{
    struct flexps_spec spec = {1, .rows = malformed[_i].sparse ? 0 : 100};
    g_autoptr(table_fixture) table = fixture_of_client(spec, ONE_SERVER);
    uint64_t hash = fixture_hash(table), idle_bytes = fixture_bytes(table);
    struct fps_push push = {.head = PUSH(1)};
    fps_chunks_add_keys(&push.chunks, table->client.shardings.at, &ROWS(1, .part = 1),
                        &(uint64_t){1}, ones, NULL);
    struct fps_chunk *bad = fps_list_add(push.chunks);
    *bad = malformed[_i].chunk;
    bad->keys = g_bytes_new((uint64_t[]){0, 100}, malformed[_i].key_bytes);
    bad->data = g_bytes_new(ones, malformed[_i].data_bytes);
    g_autoptr(GError) error = NULL;
    struct fps_rows_reply reply = {0};
    fixture_serve(table, 0, FPS_TABLE_PUSH, &push, &reply, &error);
    assert_error(error, FPS_INVALID, "");
    g_clear_error(&error);
    ck_assert(fixture_hash(table) == hash && fixture_bytes(table) == idle_bytes);
    ck_assert(fixture_serve(table, 0, FPS_TABLE_PULL, &(struct fps_pull){.chunks = {bad, 1}},
                            &reply, &error) == malformed[_i].may_be_pulled);
    fps_chunks_clear(&reply.chunks);
    fps_chunks_clear(&push.chunks);
}
END_TEST

START_TEST(workers_reach_only_the_tables_of_jobs_and_users_those_of_clients)
{
    g_autoptr(table_fixture) table =
        _i ? fixture_of_client((struct flexps_spec){.width = 1}, ONE_SERVER)
           : fixture_of_job((struct fps_table){.rows = 1, .width = 1}, ONE_SERVER);
    for (int is_user = 0; is_user <= 1; is_user++)
        ck_assert_int_eq(fps_shard_registry_serve(table->servers[0],
                                                  is_user ? FPS_ROLE_USER : FPS_ROLE_WORKER,
                                                  FPS_TABLE_PULL, &(struct fps_pull){0},
                                                  &(struct fps_rows_reply){0}, NULL),
                         is_user == _i);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("pushes");
    TCase *all = test_case(suite, "pushes");
    tcase_add_test(all, a_repeated_late_or_unfinished_push_never_counts_twice_or_in_part);
    tcase_add_loop_test(all, a_repeated_push_counts_once_after_a_move_or_a_restore, 0, 4);
    tcase_add_test(all, the_limit_counts_a_repeated_key_once_and_keeps_what_is_staged);
    tcase_add_loop_test(all, a_server_refuses_a_nan_itself_and_no_row_overflows, 0, 2);
    tcase_add_loop_test(all, pushes_from_several_threads_sum_exactly, 0, 2);
    tcase_add_loop_test(all, a_malformed_chunk_is_refused_with_all_of_its_push, 0,
                        G_N_ELEMENTS(malformed));
    tcase_add_loop_test(all, workers_reach_only_the_tables_of_jobs_and_users_those_of_clients, 0,
                        2);
    return suite;
}
