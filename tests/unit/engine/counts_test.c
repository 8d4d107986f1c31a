/* Tests tables of sparse counts, from a contribution through the shards to a worker's row cache. */
#include "apps/api/contribution.h"
#include "common/base/random.h"
#include "server/table/shard/shards.h"
#include "tests/support/support.h"
#include "worker/cache/row_cache.h"

static struct fps_unit unit;
static struct fps_table table = {.name = (char *)"counts", .type = FPS_COUNTS};
static const struct fps_plan plan = {.units = {&unit, 1}, .tables = {&table, 1}};
static const struct fps_step step = {.tables = {{.read = true, .combine = FPS_ADD}}};

static void add_changes(fps_contribution *out, const struct fps_count_change *changes, size_t count)
{
    memcpy(fps_contribution_changes(out, 0, count), changes, count * sizeof *changes);
    fps_contribution_changed(out, 0, count);
}

/* Two threads share the changes, and each chunk is pushed by itself. */
static bool commit(fps_shards *shards, uint64_t round, const struct fps_count_change *changes,
                   size_t count, GError **error)
{
    g_autoptr(fps_contribution) first = fps_contribution_new(&plan, &step);
    g_autoptr(fps_contribution) second = fps_contribution_new(&plan, &step);
    add_changes(first, changes, count / 2);
    add_changes(second, changes + count / 2, count - count / 2);
    struct fps_chunk_batch whole = {0};
    bool ok = fps_contribution_merge(first, second, error) &&
              fps_contribution_drain(first, &whole, error);
    struct fps_accepted accepted = {round + 1, .pushes = 0};
    FPS_EACH (chunk, whole.chunks) {
        struct fps_push push = {
            .round = round, .attempt = round + 1, .sequence = accepted.pushes++};
        ck_assert_uint_le(g_bytes_get_size(chunk->data), FPS_MAX_PAYLOAD_BYTES);
        g_bytes_ref(chunk->data);
        *fps_list_add(push.batch.chunks) = *chunk;
        ck_assert(fps_shards_stage(shards, &push, NULL));
        fps_chunk_batch_clear(&push.batch);
    }
    fps_chunk_batch_clear(&whole);
    return ok && fps_shards_commit(shards,
                                   &(struct fps_commit){0, round, step, .accepted = {&accepted, 1}},
                                   error);
}

/* Returns the number of replies. */
static size_t pull_all(const fps_shards *shards, struct fps_row_cache *cache, uint64_t round)
{
    struct fps_task task = {.step = step, .versions = {round}};
    ck_assert(fps_row_cache_begin(cache, &task, NULL, NULL));
    size_t replies = 0;
    for (struct fps_pull pull = {0}; fps_row_cache_missing(cache, 0, &pull), pull.ranges.count > 0;
         replies++) {
        struct fps_chunk_batch batch = {0};
        pull.round = round;
        ck_assert(fps_shards_pull(shards, &pull, &batch, NULL));
        ck_assert_uint_le(fps_chunk_batch_bytes(&batch), FPS_MAX_PAYLOAD_BYTES);
        FPS_EACH (chunk, batch.chunks)
            ck_assert(fps_row_cache_insert(cache, 0, chunk, NULL));
        fps_chunk_batch_clear(&batch);
        fps_wire_clear(&fps_pull_schema, &pull);
    }
    return replies;
}

static bool equals_dense(const struct fps_count_row *rows, const int32_t *dense)
{
    for (size_t row = 0; row < table.rows; row++) {
        size_t i = 0;
        for (uint32_t column = 0; column < table.width; column++, dense++)
            if (*dense != 0 && (i == rows[row].length || rows[row].counts[i].column != column ||
                                rows[row].counts[i++].count != *dense))
                return false;
        if (i != rows[row].length)
            return false;
    }
    return true;
}

static const struct {
    uint32_t rows, width;
    size_t changes, min_replies;
} sizes[] = {{1, 1, 3, 1}, {5000, 7, 300, 1}, {300, 64, 50000, 1}, {3000, 700, 600000, 2}};

START_TEST(a_row_cache_holds_the_sum_of_all_changes)
{
    table.rows = sizes[_i].rows;
    table.width = sizes[_i].width;
    size_t count = sizes[_i].changes, replies = 0;
    g_autoptr(fps_shards) shards =
        fps_shards_new(&plan, &(struct fps_shard_open_request){.servers = 1}, NULL);
    g_autofree int32_t *dense = g_new0(int32_t, fps_table_cells(&table));
    g_autofree struct fps_count_change *changes = g_new(struct fps_count_change, count);
    struct fps_row_cache cache;
    fps_row_cache_init(&cache, &(fps_job){.app = &(struct fps_app){0}}, &plan, 1, 0);
    /* The last two rounds undo the first two. */
    for (uint64_t round = 0; round < 4; round++) {
        struct fps_random random = fps_random_stream(1, round % 2, 0);
        for (size_t i = 0; i < count; i++) {
            uint64_t cell = fps_random_below(&random, fps_table_cells(&table));
            int32_t by = (i % 3 == 0 ? -1 : 2) * (round < 2 ? 1 : -1);
            changes[i] = (struct fps_count_change){(uint32_t)(cell / table.width),
                                                   (uint32_t)(cell % table.width), by};
            dense[cell] += by;
        }
        ck_assert(commit(shards, round, changes, count, NULL));
        size_t now = pull_all(shards, &cache, round + 1);
        replies = MAX(replies, now);
        ck_assert(equals_dense((const void *)cache.tables[0].cells, dense));
    }
    ck_assert_uint_ge(replies, sizes[_i].min_replies);
    fps_row_cache_clear(&cache);
}
END_TEST

START_TEST(an_overflow_fails_the_round)
{
    table.rows = table.width = 2;
    g_autoptr(fps_shards) shards =
        fps_shards_new(&plan, &(struct fps_shard_open_request){.servers = 1}, NULL);
    struct fps_count_change changes[] = {{1, 1, INT32_MAX}, {1, 1, 1}};
    g_autoptr(GError) error = NULL;
    ck_assert(commit(shards, 0, changes, 1, NULL));
    ck_assert(!commit(shards, 1, changes, _i == 0 ? 1 : 2, &error));
    assert_error(error, FPS_FAILED, "overflowed");
}
END_TEST

START_TEST(a_malformed_stream_is_refused)
{
    static const uint32_t damage[][2] = {{0, 0}, {1, 9}, {2, 3}, {4, 4}, {6, 1}, {6, 5}, {7, 0}};
    uint32_t stream[] = {1, 2, 0, 7, 3, 7, /* the second row */ 4, 1, 2, 7};
    ck_assert(fps_counts_are_valid(stream, sizeof stream, 1, 5, 4));
    ck_assert(!fps_counts_are_valid(stream, sizeof stream - 8, 1, 5, 4));
    stream[damage[_i][0]] = damage[_i][1];
    ck_assert(!fps_counts_are_valid(stream, sizeof stream, 1, 5, 4));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("counts");
    TCase *tests = test_case(suite, "counts");
    tcase_add_loop_test(tests, a_row_cache_holds_the_sum_of_all_changes, 0, G_N_ELEMENTS(sizes));
    tcase_add_loop_test(tests, an_overflow_fails_the_round, 0, 2);
    tcase_add_loop_test(tests, a_malformed_stream_is_refused, 0, 7);
    return suite;
}
