/* Tests a job's rounds on the servers: staged pushes, folds and commits. */
#include "apps/api/contribution.h"
#include "tests/support/app_runner.h"
#include "tests/unit/engine/table_fixture.h"

enum {
    CELLS = 20000 /* several shards */
};

static const struct fps_table integers = {.type = FPS_I32, .rows = CELLS, .width = 1};
static const struct fps_step add = {.tables = {{.combine = FPS_ADD}}};

/* Adds `term` to every cell from `first` on, which is also the number of this part of the push. */
static bool push(table_fixture *job, uint64_t attempt, uint64_t first, int64_t term, GError **error)
{
    static int64_t terms[CELLS];
    for (size_t i = 0; i < CELLS; i++)
        terms[i] = term;
    return fixture_push(job, ATTEMPT(attempt), TERMS(CELLS - first, .first = first, .part = first),
                        NULL, terms, error);
}

static bool commit(table_fixture *job, uint64_t attempt, GError **error)
{
    struct fps_accepted accepted = {.sender = attempt};
    return fixture_commit(job, (struct fps_commit){.step = add, .accepted = {&accepted, 1}}, error);
}

START_TEST(only_accepted_attempts_count_and_only_once)
{
    g_autoptr(table_fixture) job = fixture_of_job(integers, SERVERS(2));
    ck_assert_uint_gt(job->client.shardings.shards, 3);
    uint64_t idle_bytes = fixture_bytes(job);
    push(job, 1, 0, 5, NULL);
    push(job, 1, 0, 5, NULL);
    push(job, 1, 100, 1, NULL);
    push(job, 2, 0, 1000, NULL);
    ck_assert_double_eq(fixture_get(job, 0), 0);
    commit(job, 1, NULL);
    job->client.round--;
    commit(job, 1, NULL);
    commit(job, 2, NULL);
    ck_assert(fixture_get(job, 99) == 5 && fixture_get(job, 100) == 6);
    ck_assert_double_eq(fixture_get(job, CELLS - 1), 6);
    ck_assert_uint_eq(fixture_bytes(job), idle_bytes);
}
END_TEST

START_TEST(late_pushes_and_pulls_and_early_commits_are_stale)
{
    g_autoptr(table_fixture) job = fixture_of_job(integers, ONE_SERVER);
    g_autoptr(GError) error = NULL;
    commit(job, 1, NULL);
    job->client.round = _i == 2 ? 2 : 0;
    ck_assert(_i == 0   ? !push(job, 1, 0, 5, &error)
              : _i == 1 ? !fixture_serve(job, 0, FPS_TABLE_PULL, &(struct fps_pull){0},
                                         &(struct fps_rows_reply){0}, &error)
                        : !commit(job, 1, &error));
    assert_error(error, FPS_STALE, "is not open");
}
END_TEST

START_TEST(a_push_to_the_wrong_server_is_refused_whole)
{
    g_autoptr(table_fixture) job = fixture_of_job(integers, SERVERS(2));
    g_autoptr(GError) error = NULL;
    job->client.owners[1] = 0;
    ck_assert(!push(job, 1, 0, 5, &error));
    assert_error(error, FPS_MOVED, "another server");
    commit(job, 1, NULL);
    ck_assert_double_eq(fixture_get(job, 0), 0);
}
END_TEST

START_TEST(a_sum_that_overflows_its_cell_fails)
{
    g_autoptr(table_fixture) job = fixture_of_job(integers, ONE_SERVER);
    g_autoptr(GError) error = NULL;
    push(job, 1, 0, INT64_C(1) << 31, NULL);
    ck_assert(!commit(job, 1, &error));
    assert_error(error, FPS_FAILED, "overflowed");
}
END_TEST

START_TEST(a_commit_with_an_impossible_scale_is_refused)
{
    g_autoptr(table_fixture) job = fixture_of_job(integers, ONE_SERVER);
    struct fps_commit request = {
        .step.tables = {{.combine = FPS_ADD, .fraction_bits = _i == 0 ? 1 : INT64_MIN}}};
    g_autoptr(GError) error = NULL;
    ck_assert(!fixture_commit(job, request, &error));
    assert_error(error, FPS_INVALID, "scale");
}
END_TEST

enum {
    ATTEMPTS = 12,
    PUSHED_ROWS = 3000,
    WIDTH = 8,
};

static const struct fps_table trained[] = {
    {.type = FPS_F64, .rows = 4000, .width = WIDTH},
    {.type = FPS_F32, .rows = 4000, .width = WIDTH, .sparse = true},
    {.type = FPS_F32, .rows = 4000, .width = WIDTH, .slots = 2},
    {.type = FPS_F32, .rows = 4000, .width = WIDTH, .slots = 2, .lazy = true},
    {.type = FPS_F32, .rows = 4000, .width = WIDTH, .slots = 2, .lazy = true, .sparse = true},
};

static void push_random(table_fixture *job, uint64_t attempt)
{
    static uint64_t keys[PUSHED_ROWS];
    static int64_t terms[PUSHED_ROWS * WIDTH];
    struct fps_random random = fps_random_stream(1, job->client.round, attempt);
    for (size_t i = 0; i < PUSHED_ROWS; i++)
        keys[i] = fps_random_below(&random, job->table.rows);
    for (size_t i = 0; i < G_N_ELEMENTS(terms); i++)
        terms[i] = (int64_t)fps_random_next(&random) / (1 << 22);
    fixture_push(job, ATTEMPT(attempt), TERMS(PUSHED_ROWS), keys, terms, NULL);
}

struct outcome {
    uint64_t hash, peak_staged_bytes;
    struct fps_optimizer_stats stats;
};

/* Two rounds. If it `folds`, each attempt is folded, and then pushed again. */
static struct outcome train(struct fps_table table, struct fixture_size size, bool folds)
{
    g_autoptr(table_fixture) job = fixture_of_job(table, size);
    struct outcome outcome = {0};
    for (uint64_t round = 0; round < 2; round++) {
        struct fps_accepted accepted[ATTEMPTS] = {0};
        struct fps_commit commit = {.round = round, .accepted = {accepted, ATTEMPTS}};
        commit.step.tables[0] =
            (struct fps_table_use){true, table.slots > 0 ? FPS_APPLY_GRADIENT : FPS_ADD, 40};
        commit.step.optimizer = (struct fps_optimizer_step){
            FPS_OPTIMIZER_ADAM, UINT32_MAX, .l2 = 0.1, .rate = 0.1, .momentum = 0.9, round};
        uint64_t idle_bytes = fixture_bytes(job);
        for (size_t i = 0; i < ATTEMPTS; i++) {
            push_random(job, accepted[i].sender = i + 1);
            outcome.peak_staged_bytes =
                MAX(outcome.peak_staged_bytes, fixture_bytes(job) - idle_bytes);
            if (!folds)
                continue;
            struct fps_commit fold = {.accepted = {&accepted[i], 1}, .folds = true};
            fixture_commit(job, fold, NULL);
            push_random(job, i + 1);
        }
        fps_table_client_commit(&job->client, &commit, &outcome.stats, NULL);
    }
    outcome.hash = fixture_hash(job);
    return outcome;
}

START_TEST(threads_and_servers_change_no_bit)
{
    struct outcome one = train(trained[_i], ONE_SERVER, false);
    struct outcome many = train(trained[_i], (struct fixture_size){3, .threads = 7}, false);
    ck_assert_uint_eq(one.hash, many.hash);
    ck_assert_mem_eq(&one.stats, &many.stats, sizeof one.stats);
    ck_assert((one.stats.squares > 0) == (trained[_i].slots > 0));
}
END_TEST

/* A folded slice leaves its name, and those of a sparse table are too small to gain much. */
START_TEST(folding_changes_no_bit_and_bounds_what_is_staged)
{
    struct outcome staged = train(trained[_i], ONE_SERVER, false);
    struct outcome folded = train(trained[_i], SERVERS(2), true);
    ck_assert_uint_eq(staged.hash, folded.hash);
    ck_assert_mem_eq(&staged.stats, &folded.stats, sizeof staged.stats);
    ck_assert_uint_lt(folded.peak_staged_bytes,
                      staged.peak_staged_bytes / (trained[_i].sparse ? 2 : 3));
}
END_TEST

START_TEST(a_sparse_table_has_the_keys_that_were_added_to_in_their_order)
{
    enum {
        KEYS = 2000
    };
    g_autoptr(table_fixture) job = fixture_of_job(
        (struct fps_table){.type = FPS_F64, .rows = 10, .width = 1, .sparse = true}, SERVERS(3));
    struct fps_step step = {.tables = {{.combine = FPS_ADD, .fraction_bits = 8}}};
    struct {
        uint64_t key;
        double value;
    } expected[KEYS] = {0};
    for (size_t i = 0; i < KEYS; i++)
        expected[i].key = i + 1 < KEYS ? i * (UINT64_MAX / KEYS) : UINT64_MAX;
    struct fps_random random = {3};
    for (uint64_t round = 0; round < 3; round++) {
        g_autoptr(fps_contributions) all = fps_contributions_new(&job->plan, &step, 2);
        for (unsigned n = 0; n < KEYS; n++) {
            size_t i = round == 1 ? KEYS - 1 - n : fps_random_below(&random, KEYS);
            double term = 0.25 * (double)fps_random_below(&random, 5);
            expected[i].value += term;
            bool added = fps_contribution_add_keys(fps_contributions_of(all, n % 2), 0,
                                                   &expected[i].key, 1, &term, NULL);
            g_assert(added);
        }
        struct fps_push whole = {.head = ATTEMPT(1)};
        ck_assert(fps_contributions_drain(all, &whole.chunks, NULL));
        fixture_send(job, whole, NULL);
        fps_chunks_clear(&whole.chunks);
        struct fps_accepted accepted = {.sender = 1};
        fixture_commit(job, (struct fps_commit){.step = step, .accepted = {&accepted, 1}}, NULL);
    }
    g_autoptr(GBytes) copy = test_copy_table(&job->client, 0);
    ck_assert_uint_eq(fps_size_of(copy), sizeof expected);
    ck_assert_mem_eq(fps_data_of(copy), expected, sizeof expected);
    ck_assert(fps_table_accepts(&job->table, copy));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("commits");
    TCase *all = test_case(suite, "commits");
    tcase_add_test(all, only_accepted_attempts_count_and_only_once);
    tcase_add_loop_test(all, late_pushes_and_pulls_and_early_commits_are_stale, 0, 3);
    tcase_add_test(all, a_push_to_the_wrong_server_is_refused_whole);
    tcase_add_test(all, a_sum_that_overflows_its_cell_fails);
    tcase_add_loop_test(all, a_commit_with_an_impossible_scale_is_refused, 0, 2);
    tcase_add_loop_test(all, threads_and_servers_change_no_bit, 0, G_N_ELEMENTS(trained));
    tcase_add_loop_test(all, folding_changes_no_bit_and_bounds_what_is_staged, 0,
                        G_N_ELEMENTS(trained));
    tcase_add_test(all, a_sparse_table_has_the_keys_that_were_added_to_in_their_order);
    return suite;
}
