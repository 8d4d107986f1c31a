/* Tests the change log, and the pulls and snapshots that have only what changed. */
#include "server/table/changes.h"
#include "tests/unit/engine/table_model.h"

static struct table_model model;

/* Mostly few rows, and now and then more than a log holds. */
static size_t draw_count(struct fps_random *random, size_t rows)
{
    return 1 + fps_random_below(random, fps_random_below(random, 12) == 0 ? rows / 2 : rows / 50);
}

/* The odd seeds cross 2^32, since an entry has only the low bits of its version. */
START_TEST(the_log_names_each_row_that_changed_after_its_horizon_once)
{
    enum {
        COUNT = 500
    };
    struct fps_random random = {(uint64_t)_i};
    struct fps_changes changes = {0};
    uint64_t version = _i % 2 ? UINT32_MAX - 100 : 1, changed_in[COUNT] = {0}, answered = 0;
    fps_changes_add_all(&changes, version - 1);
    for (int step = 0; step < 2000; step++, version += fps_random_below(&random, 2)) {
        uint32_t picked[COUNT];
        struct fps_selection selection = {step % 3 ? picked : NULL,
                                          fps_random_below(&random, COUNT / 2),
                                          draw_count(&random, COUNT)};
        for (size_t i = 0; i < selection.count; i++) {
            picked[i] = (uint32_t)fps_random_below(&random, COUNT);
            changed_in[fps_selected(selection, i)] = version;
        }
        fps_changes_add(&changes, version, selection, COUNT);
        g_assert(changes.rows.count <= COUNT / 4 && changes.latest == version);
        if (changes.horizon == version || fps_random_below(&random, 2) == 0)
            continue;
        uint64_t since = version - fps_random_below(&random, version - changes.horizon);
        size_t count = 0, times[COUNT] = {0};
        g_autofree uint32_t *rows = fps_changes_rows(&changes, since, COUNT, &count);
        for (size_t i = 0; i < count; i++)
            times[rows[i]]++;
        for (size_t row = 0; row < COUNT; row++)
            g_assert_cmpuint(times[row], ==, changed_in[row] >= since);
        answered++;
    }
    ck_assert_uint_gt(answered, 500);
    fps_changes_clear(&changes);
}
END_TEST

/* A reader's copy of a dense table. */
struct reader {
    uint64_t since;
    float values[MODEL_ROWS];
    size_t whole, partial; /* replies */
};

static void pull_changes(table_fixture *table, struct reader *reader)
{
    const struct fps_sharding *sharding = table->client.shardings.at;
    for (uint64_t shard = 0; shard < sharding->shards; shard++) {
        struct fps_chunk asked =
            ROWS(fps_shard_rows(sharding, shard), .shard = shard, .since = reader->since);
        struct fps_rows_reply reply = {0};
        fixture_serve(table, table->client.owners[shard], FPS_TABLE_PULL,
                      &(struct fps_pull){.chunks = {&asked, 1}}, &reply, NULL);
        FPS_EACH (chunk, reply.chunks) {
            const float *values = fps_data_of(chunk->data);
            for (size_t i = 0; i < chunk->count; i++)
                reader->values[fps_chunk_dense_row(chunk, sharding, i)] = values[i * MODEL_WIDTH];
            ++*(chunk->since != 0 ? &reader->partial : &reader->whole);
        }
        fps_chunks_clear(&reply.chunks);
    }
    reader->since = table->client.round + 1;
}

/* One reader pulls after each version and the other seldom. Shards move meanwhile. */
START_TEST(pulls_of_what_has_changed_add_up_to_the_table)
{
    static struct reader readers[2];
    model_init(&model, false, (uint64_t)_i);
    g_autoptr(table_fixture) table = fixture_of_client(model.spec, ONE_SERVER);
    for (unsigned step = 1; step <= 200; step++) {
        model_push(&model, table, draw_count(&model.random, MODEL_ROWS));
        if (step % 30 == 0)
            fixture_rebalance(table, step / 30);
        if (fps_random_below(&model.random, 3) > 0)
            fixture_commit(table, (struct fps_commit){0}, NULL);
        for (size_t r = 0; r < (step % 17 == 0 ? 2 : 1); r++) {
            pull_changes(table, &readers[r]);
            ck_assert_mem_eq(readers[r].values, model.values, sizeof model.values);
        }
    }
    ck_assert(readers[0].partial > 3 * readers[0].whole && readers[1].whole > MODEL_SHARDS);
}
END_TEST

START_TEST(a_base_and_its_deltas_add_up_to_the_table)
{
    model_init(&model, _i % 2, (uint64_t)_i);
    g_autoptr(table_fixture) table = fixture_of_client(model.spec, SERVERS(2));
    g_autoptr(table_fixture) copy = fixture_of_client(model.spec, SERVERS(3));
    model_fill(&model, table);
    size_t small = 0, large = 0;
    for (uint64_t n = 0, since = 0, base_bytes = 0; n < 60; n++) {
        fps_table_snapshot snapshot = fixture_snapshot(table, since);
        since = snapshot.round + 1;
        uint64_t size_bytes = fixture_restore(copy, table, snapshot);
        model_check(&model, copy);
        base_bytes = MAX(base_bytes, size_bytes);
        ++*(size_bytes < base_bytes / 5 ? &small : &large);
        for (uint64_t pushes = fps_random_below(&model.random, 6); pushes > 0; pushes--) {
            model_push(&model, table, draw_count(&model.random, MODEL_ROWS));
            if (pushes % 3 == 0)
                fixture_commit(table, (struct fps_commit){0}, NULL);
        }
        if (n % 20 == 10)
            fixture_rebalance(table, n == 30 ? 1 << 3 : 7);
    }
    ck_assert(small > 30 && large > 3);
}
END_TEST

START_TEST(a_delta_of_a_hundredth_of_the_rows_is_under_three_hundredths_of_the_table)
{
    model_init(&model, _i, 1);
    g_autoptr(table_fixture) table = fixture_of_client(model.spec, ONE_SERVER);
    g_autoptr(table_fixture) copy = fixture_of_client(model.spec, ONE_SERVER);
    model_fill(&model, table);
    uint64_t base_bytes = fixture_restore(copy, table, fixture_snapshot(table, 0));
    for (int deltas = 0; deltas < 100; deltas++) {
        uint64_t since = table->client.round + 1;
        model_push(&model, table, MODEL_ROWS / 100);
        ck_assert_uint_lt(fixture_restore(copy, table, fixture_snapshot(table, since)),
                          3 * base_bytes / 100);
    }
    model_check(&model, copy);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("change log");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, the_log_names_each_row_that_changed_after_its_horizon_once, 0, 4);
    tcase_add_loop_test(all, pulls_of_what_has_changed_add_up_to_the_table, 0, 2);
    tcase_add_loop_test(all, a_base_and_its_deltas_add_up_to_the_table, 0, 4);
    tcase_add_loop_test(
        all, a_delta_of_a_hundredth_of_the_rows_is_under_three_hundredths_of_the_table, 0, 2);
    return suite;
}
