/* Tests a server's shards: staged pushes, commits, pulls and snapshots. */
#include "server/table/shard/shards.h"
#include "tests/support/support.h"

enum {
    CELLS = 20000 /* several shards */
};

static struct fps_table table = {
    .name = (char *)"counts", .type = FPS_I32, .rows = CELLS, .width = 1};
static struct fps_unit unit;
static const struct fps_plan plan = {.units = {&unit, 1}, .tables = {&table, 1}};

/* Adds `term` to every cell from `first` on. */
static bool push(fps_shards *shards, struct fps_push name, uint64_t first, int64_t term,
                 GError **error)
{
    int64_t *terms = g_new(int64_t, CELLS);
    for (size_t i = 0; i < CELLS; i++)
        terms[i] = term;
    *fps_list_add(name.batch.chunks) = (struct fps_chunk){
        0, first, FPS_FIXED,
        .data = g_bytes_new_take(terms, (CELLS - MIN(first, 100)) * sizeof *terms)};
    bool ok = fps_shards_stage(shards, &name, error);
    fps_chunk_batch_clear(&name.batch);
    return ok;
}

static bool commit(fps_shards *shards, uint64_t round, struct fps_accepted accepted, GError **error)
{
    struct fps_commit request = {
        .round = round, .step.tables = {{.combine = FPS_ADD}}, .accepted = {&accepted, 1}};
    return fps_shards_commit(shards, &request, error);
}

static struct fps_pull pull_of(uint64_t round, struct fps_range *range)
{
    return (struct fps_pull){.round = round, .any_round = true, .ranges = {range, 1}};
}

static int32_t take_cell(struct fps_chunk_batch *batch, uint64_t index)
{
    const int32_t *cells = g_bytes_get_data(batch->chunks.at[0].data, NULL);
    int32_t value = cells[index - batch->chunks.at[0].first];
    fps_chunk_batch_clear(batch);
    return value;
}

static int32_t cell(const fps_shards *shards, uint64_t index)
{
    struct fps_chunk_batch batch = {0};
    struct fps_pull pull =
        pull_of(0, &(struct fps_range){.shard = index / fps_table_sharding(&table).shard_cells});
    ck_assert(fps_shards_pull(shards, &pull, &batch, NULL));
    return take_cell(&batch, index);
}

/* -1 if the snapshot of `round` does not have the cell. */
static int32_t snapshot_cell(fps_shards *shards, uint64_t round, uint64_t index)
{
    struct fps_chunk_batch batch = {0};
    struct fps_pull pull = pull_of(
        round, &(struct fps_range){.shard = index / fps_table_sharding(&table).shard_cells});
    return fps_shards_read(shards, &pull, &batch, NULL) ? take_cell(&batch, index) : -1;
}

START_TEST(only_accepted_attempts_count_and_only_once)
{
    g_autoptr(fps_shards) shards =
        fps_shards_new(&plan, &(struct fps_shard_open_request){.servers = 1}, NULL);
    ck_assert_uint_gt(fps_table_sharding(&table).shards, 3);
    ck_assert(push(shards, (struct fps_push){.attempt = 1}, 0, 5, NULL));
    ck_assert(push(shards, (struct fps_push){.attempt = 1}, 0, 5, NULL));
    ck_assert(push(shards, (struct fps_push){.attempt = 1, .sequence = 1}, 100, 1, NULL));
    ck_assert(push(shards, (struct fps_push){.attempt = 2}, 0, 1000, NULL));
    ck_assert_int_eq(cell(shards, 0), 0);
    ck_assert(commit(shards, 0, (struct fps_accepted){1, .pushes = 2}, NULL));
    ck_assert(commit(shards, 0, (struct fps_accepted){1, .pushes = 2}, NULL));
    ck_assert(cell(shards, 99) == 5 && cell(shards, 100) == 6 && cell(shards, CELLS - 1) == 6);
}
END_TEST

START_TEST(late_pushes_and_pulls_are_stale)
{
    g_autoptr(fps_shards) shards =
        fps_shards_new(&plan, &(struct fps_shard_open_request){.servers = 1}, NULL);
    ck_assert(commit(shards, 0, (struct fps_accepted){1, .pushes = 0}, NULL));
    g_autoptr(GError) error = NULL;
    ck_assert(!push(shards, (struct fps_push){.round = 0, .attempt = 1}, 0, 5, &error));
    assert_error(error, FPS_STALE, "round 0");
    g_clear_error(&error);
    ck_assert(!fps_shards_pull(shards, &(struct fps_pull){.round = 0}, &(struct fps_chunk_batch){0},
                               &error));
    assert_error(error, FPS_STALE, "round 0");
}
END_TEST

START_TEST(a_half_finished_attempt_is_never_applied_in_part)
{
    g_autoptr(fps_shards) shards =
        fps_shards_new(&plan, &(struct fps_shard_open_request){.servers = 1}, NULL);
    g_autoptr(GError) error = NULL;
    ck_assert(push(shards, (struct fps_push){.attempt = 1}, 0, 5, NULL));
    ck_assert(!commit(shards, 0, (struct fps_accepted){1, .pushes = 2}, &error));
    assert_error(error, FPS_FAILED, "never arrived");
    ck_assert_int_eq(cell(shards, 0), 0);
}
END_TEST

START_TEST(a_sum_that_overflows_its_cell_fails)
{
    g_autoptr(fps_shards) shards =
        fps_shards_new(&plan, &(struct fps_shard_open_request){.servers = 1}, NULL);
    g_autoptr(GError) error = NULL;
    ck_assert(push(shards, (struct fps_push){.attempt = 1}, 0, INT64_C(1) << 31, NULL));
    ck_assert(!commit(shards, 0, (struct fps_accepted){1, .pushes = 1}, &error));
    assert_error(error, FPS_FAILED, "overflowed");
}
END_TEST

START_TEST(a_commit_with_an_impossible_scale_is_refused)
{
    g_autoptr(fps_shards) shards =
        fps_shards_new(&plan, &(struct fps_shard_open_request){.servers = 1}, NULL);
    struct fps_commit request = {
        .step.tables = {{.combine = FPS_ADD, .fraction_bits = _i == 0 ? 1 : INT64_MIN}}};
    g_autoptr(GError) error = NULL;
    ck_assert(!fps_shards_commit(shards, &request, &error));
    assert_error(error, FPS_INVALID, "scale");
}
END_TEST

START_TEST(pushes_and_pulls_outside_a_table_are_refused)
{
    g_autoptr(fps_shards) shards =
        fps_shards_new(&plan, &(struct fps_shard_open_request){.servers = 1}, NULL);
    g_autoptr(GError) error = NULL;
    ck_assert(
        !push(shards, (struct fps_push){.attempt = 1}, _i == 0 ? 101 : UINT64_MAX, 5, &error));
    assert_error(error, FPS_INVALID, "outside");
    g_clear_error(&error);
    struct fps_range range =
        _i == 0 ? (struct fps_range){.shard = CELLS} : (struct fps_range){.table = 1};
    ck_assert(!fps_shards_pull(shards, &(struct fps_pull){.ranges = {&range, 1}},
                               &(struct fps_chunk_batch){0}, &error));
    assert_error(error, FPS_INVALID, "outside");
}
END_TEST

START_TEST(a_snapshot_outlasts_commits_and_is_released_as_it_is_read)
{
    g_autoptr(fps_shards) shards =
        fps_shards_new(&plan, &(struct fps_shard_open_request){.servers = 1}, NULL);
    for (uint64_t round = 0; round < 3; round++) {
        ck_assert_int_eq(fps_shards_freeze(shards, 1, NULL), round == 1);
        ck_assert(push(shards, (struct fps_push){.round = round, .attempt = 1}, 0, 5, NULL));
        ck_assert(commit(shards, round, (struct fps_accepted){1, .pushes = 1}, NULL));
    }
    ck_assert_int_eq(cell(shards, 0), 15);
    ck_assert(snapshot_cell(shards, 1, 0) == 5 && snapshot_cell(shards, 1, 0) == 5);
    ck_assert_int_eq(snapshot_cell(shards, 2, 0), -1);
    fps_shards_thaw(shards, 0);
    ck_assert(snapshot_cell(shards, 1, CELLS - 1) == 5 && snapshot_cell(shards, 1, 0) == -1);
    fps_shards_thaw(shards, 1);
    ck_assert_int_eq(snapshot_cell(shards, 1, CELLS - 1), -1);
}
END_TEST

START_TEST(a_push_to_the_wrong_server_fails_its_round)
{
    g_autoptr(fps_shards) shards =
        fps_shards_new(&plan, &(struct fps_shard_open_request){.servers = 2}, NULL);
    g_autoptr(GError) error = NULL;
    ck_assert(push(shards, (struct fps_push){.attempt = 1}, 0, 5, NULL));
    ck_assert(!commit(shards, 0, (struct fps_accepted){1, .pushes = 1}, &error));
    assert_error(error, FPS_FAILED, "wrong server");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shards");
    TCase *tcase = test_case(suite, "shards");
    tcase_add_test(tcase, only_accepted_attempts_count_and_only_once);
    tcase_add_test(tcase, late_pushes_and_pulls_are_stale);
    tcase_add_test(tcase, a_snapshot_outlasts_commits_and_is_released_as_it_is_read);
    tcase_add_test(tcase, a_push_to_the_wrong_server_fails_its_round);
    tcase_add_test(tcase, a_half_finished_attempt_is_never_applied_in_part);
    tcase_add_test(tcase, a_sum_that_overflows_its_cell_fails);
    tcase_add_loop_test(tcase, a_commit_with_an_impossible_scale_is_refused, 0, 2);
    tcase_add_loop_test(tcase, pushes_and_pulls_outside_a_table_are_refused, 0, 2);
    return suite;
}
