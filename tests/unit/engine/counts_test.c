/* Tests tables of sparse counts, from a contribution through the shards to a worker's row cache. */
#include "apps/api/contribution.h"
#include "proto/wire/outbox.h"
#include "tests/unit/engine/table_fixture.h"
#include "worker/cache/row_cache.h"

static struct fps_table table = {.type = FPS_COUNTS};
static const struct fps_step step = {.tables = {{.read = true, .combine = FPS_ADD}}};

static void add_changes(fps_contribution *out, const struct fps_count_change *changes, size_t count)
{
    memcpy(fps_contribution_changes(out, 0, count), changes, count * sizeof *changes);
    fps_contribution_changed(out, 0, count);
}

/* Two threads share the changes, and each chunk is pushed by itself. */
static bool commit(table_fixture *job, const struct fps_count_change *changes, size_t count,
                   bool folds, GError **error)
{
    g_autoptr(fps_contributions) all = fps_contributions_new(&job->plan, &step, 2);
    add_changes(fps_contributions_of(all, 0), changes, count / 2);
    add_changes(fps_contributions_of(all, 1), changes + count / 2, count - count / 2);
    struct fps_chunks whole = {0};
    struct fps_commit request = {.step = step,
                                 .accepted = {&(struct fps_accepted){.sender = 1}, 1}};
    bool ok = fps_contributions_drain(all, &whole, error);
    FPS_EACH (chunk, whole) {
        ck_assert_uint_le(fps_chunk_bytes(chunk), FPS_MAX_PAYLOAD_BYTES);
        chunk->part = (uint64_t)(chunk - whole.at);
        fixture_send(job, (struct fps_push){.chunks = {chunk, 1}, ATTEMPT(1)}, NULL);
    }
    fps_chunks_clear(&whole);
    if (folds)
        fixture_commit(
            job, (struct fps_commit){.accepted = {request.accepted.at, 1}, .folds = true}, NULL);
    return ok && fixture_commit(job, request, error);
}

/* Returns the number of replies. */
static size_t pull_all(table_fixture *job, struct fps_row_cache *cache)
{
    uint64_t round = job->client.round;
    struct fps_task task = {.round = round, .step = step, .versions = {round}};
    struct fps_outbox outbox = {.shardings = &job->client.shardings};
    ck_assert(fps_row_cache_begin(cache, &task, (struct fps_unit_inputs){0}, &outbox, NULL));
    size_t replies = 0;
    for (size_t done = 0; done < outbox.chunks.count; replies++) {
        struct fps_pull pull = {0, round,
                                .chunks = {outbox.chunks.at + done, outbox.chunks.count - done}};
        struct fps_rows_reply reply = {0};
        fixture_serve(job, 0, FPS_TABLE_PULL, &pull, &reply, NULL);
        ck_assert_uint_le(fps_wire_encode(&fps_rows_reply_schema, &reply, NULL),
                          FPS_MAX_MESSAGE_BYTES);
        FPS_EACH (chunk, reply.chunks)
            ck_assert(fps_row_cache_insert(cache, &outbox.chunks.at[done++], chunk, round));
        fps_chunks_clear(&reply.chunks);
    }
    fps_outbox_clear(&outbox);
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
    g_autoptr(table_fixture) job = fixture_of_job(table, ONE_SERVER);
    g_autofree int32_t *dense = g_new0(int32_t, fps_table_cells(&table));
    g_autofree struct fps_count_change *changes = g_new(struct fps_count_change, count);
    struct fps_row_cache cache;
    fps_row_cache_init(&cache, &(fps_job){.app = &(struct fps_app){0}}, &job->plan,
                       &job->client.shardings, (struct fps_worker_limits){0});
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
        ck_assert(commit(job, changes, count, round % 3 == 0, NULL));
        size_t now = pull_all(job, &cache);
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
    g_autoptr(table_fixture) job = fixture_of_job(table, ONE_SERVER);
    struct fps_count_change changes[] = {{1, 1, INT32_MAX}, {1, 1, 1}};
    g_autoptr(GError) error = NULL;
    ck_assert(commit(job, changes, 1, false, NULL));
    ck_assert(!commit(job, changes, _i == 0 ? 1 : 2, false, &error));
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
