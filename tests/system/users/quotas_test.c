/* Quotas of jobs and bytes. */
#include "tests/support/system/identities.h"
#include "tests/support/system/jobs.h"

enum {
    QUOTA_BYTES = 1000000,
    WIDTH = 64,
    ROW_BYTES = WIDTH * sizeof(float),
    BATCH_ROWS = 100,
};

static struct cluster cluster, ada, bo;

static void start(unsigned workers, const char *quota)
{
    cluster = identities_cluster(workers, NULL);
    ada = identity_add(&cluster, "ada");
    bo = identity_add(&cluster, "bo");
    ctl_run(&cluster, 0, "users set ada %s", quota);
}

static double used_bytes(const char *user)
{
    return fps_json_number_at(identity_status(&cluster, user), "used_bytes");
}

START_TEST(max_jobs_counts_a_users_unfinished_jobs)
{
    start(0, "--max-jobs 2");
    const char *job = job_tiny();
    cluster_submit(&bo, job);
    const char *first = cluster_submit(&ada, job);
    cluster_submit(&ada, job);
    assert_contains(ctl_run(&ada, 1, "run --detach %s", job)->err, "quota of 2 unfinished jobs");
    cluster_kill_and_restart(&cluster);
    assert_contains(ctl_run(&ada, 1, "run --detach %s", job)->err, "quota of 2 unfinished jobs");
    ctl_run(&ada, 0, "cancel %s", first);
    cluster_submit(&ada, job);
    ctl_run(&cluster, 0, "users set ada --max-jobs 0");
    cluster_submit(&ada, job);
    ck_assert_uint_eq(json_array_size(ctl_json(&cluster, "jobs")), 5);
}
END_TEST

START_TEST(an_input_past_max_bytes_is_refused_until_a_prune_makes_room)
{
    start(1, "--max-bytes 0");
    const char *job = job_generated(10);
    ctl_run(&bo, 0, "run %s", job);
    ck_assert_double_eq(used_bytes("ada"), 0);
    ctl_run(&ada, 0, "run %s", job);
    double one_run = used_bytes("ada");
    ck_assert_double_eq(one_run, used_bytes("bo"));
    ctl_run(&cluster, 0, "users set ada --max-bytes %.0f", 1.2 * one_run);
    assert_contains(ctl_run(&ada, 1, "run %s --set units=3", job)->err, "ada has a quota of");
    ck_assert_double_le(used_bytes("ada"), 1.2 * one_run);
    cluster_kill_and_restart(&cluster);
    ck_assert_double_ge(used_bytes("ada"), one_run);

    ctl_run(&cluster, 0, "prune --user ada --older-than 0s");
    ck_assert_double_eq(used_bytes("ada"), 0);
    ctl_run(&bo, 0, "fetch generated --output bos");
    ctl_run(&ada, 0, "run %s --set units=3", job);
}
END_TEST

static enum fps_status put_first_byte(fps_client *client, uint64_t upload, uint64_t size_bytes)
{
    g_autoptr(GBytes) byte = g_bytes_new("x", 1);
    return identity_try(
        client, FPS_STORE_PUT,
        &(struct fps_blob_chunk){.size_bytes = size_bytes, .data = byte, .upload = upload});
}

START_TEST(uploads_that_are_under_way_count_with_their_whole_size)
{
    start(0, "--max-bytes 1M");
    g_autoptr(fps_client) owner = identity_client(&cluster, "ada");
    g_autoptr(fps_client) other = identity_client(&cluster, "bo");
    ck_assert_int_eq(put_first_byte(owner, 1, UINT64_MAX), FPS_FULL);
    ck_assert_int_eq(put_first_byte(owner, 1, QUOTA_BYTES * 2 / 3), FPS_OK);
    ck_assert_int_eq(put_first_byte(owner, 2, QUOTA_BYTES * 2 / 3), FPS_FULL);
    ck_assert_int_eq(put_first_byte(other, 1, 1), FPS_DENIED);
}
END_TEST

static flexps_status create_dense(const char *name, uint64_t size_bytes)
{
    g_autoptr(flexps) connection = identity_connect(&cluster, "ada");
    g_autoptr(flexps_table) table = NULL;
    return flexps_create(connection, name,
                         &(struct flexps_spec){.width = WIDTH, .rows = size_bytes / ROW_BYTES},
                         &table);
}

START_TEST(dense_tables_count_together_until_they_are_dropped)
{
    start(0, "--max-bytes 1M");
    MUST(create_dense("a", QUOTA_BYTES * 2 / 3));
    assert_status(create_dense("b", QUOTA_BYTES * 2 / 3), FLEXPS_FULL, "ada has a quota of 1.0");
    MUST(create_dense("a", QUOTA_BYTES * 2 / 3));
    cluster_kill_and_restart(&cluster);
    assert_status(create_dense("b", QUOTA_BYTES * 2 / 3), FLEXPS_FULL, "ada has a quota of 1.0");
    ctl_run(&ada, 0, "tables drop a");
    MUST(create_dense("b", QUOTA_BYTES * 2 / 3));
}
END_TEST

static flexps_status push_batch(flexps_table *table, uint64_t first)
{
    static const float values[BATCH_ROWS * WIDTH];
    uint64_t keys[BATCH_ROWS];
    for (size_t i = 0; i < BATCH_ROWS; i++)
        keys[i] = first + i;
    return flexps_push(table, KEYS(table, keys, BATCH_ROWS), values, NULL);
}

/* Returns how many rows it has taken. */
static uint64_t fill(flexps_table *table)
{
    uint64_t rows = 0;
    flexps_status status;
    while ((status = push_batch(table, rows)) == FLEXPS_OK && rows * ROW_BYTES <= QUOTA_BYTES)
        rows += BATCH_ROWS;
    assert_status(status, FLEXPS_FULL, "the quota of ada");
    return rows;
}

/* With `_i`, half of the shards are on a shard server, and the rows are another user's pushes. */
START_TEST(a_sparse_table_grows_as_far_as_its_owners_quota)
{
    start(0, "--max-bytes 1M");
    if (_i == 1)
        identities_start_shard_server(&cluster, "s1");
    flexps_close(identity_create(&cluster, "ada", "t", (struct flexps_spec){.width = WIDTH}));
    ctl_run(&ada, 0, "share t bo --write");
    g_autoptr(flexps_table) table = identity_open(&cluster, _i == 1 ? "bo" : "ada", "ada/t");
    uint64_t rows = fill(table);
    ck_assert(rows * ROW_BYTES > QUOTA_BYTES / 2 && rows * ROW_BYTES <= QUOTA_BYTES);
    MUST(push_batch(table, 0));
    AWAIT(used_bytes("ada") >= (double)(rows * ROW_BYTES));
    ck_assert_double_eq(used_bytes("bo"), 0);
    assert_status(create_dense("d", QUOTA_BYTES / 2), FLEXPS_FULL, "ada has a quota");
    ctl_run(&cluster, 0, "users set ada --max-bytes 2M");
    AWAIT(push_batch(table, rows) == FLEXPS_OK);
}
END_TEST

START_TEST(a_quota_reaches_a_table_that_is_already_open)
{
    start(0, "--max-bytes 0");
    g_autoptr(flexps_table) table =
        identity_create(&cluster, "ada", "t", (struct flexps_spec){.width = WIDTH});
    MUST(push_batch(table, 0));
    ctl_run(&cluster, 0, "users set ada --max-bytes 1K");
    uint64_t rows = 0;
    AWAIT(push_batch(table, rows += BATCH_ROWS) == FLEXPS_FULL);
    MUST(push_batch(table, 0));
    ctl_run(&cluster, 0, "users set ada --max-bytes 0");
    AWAIT(push_batch(table, rows) == FLEXPS_OK);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("quotas");
    TCase *tcase = system_case(suite, "quotas");
    tcase_add_test(tcase, max_jobs_counts_a_users_unfinished_jobs);
    tcase_add_test(tcase, an_input_past_max_bytes_is_refused_until_a_prune_makes_room);
    tcase_add_test(tcase, uploads_that_are_under_way_count_with_their_whole_size);
    tcase_add_test(tcase, dense_tables_count_together_until_they_are_dropped);
    tcase_add_loop_test(tcase, a_sparse_table_grows_as_far_as_its_owners_quota, 0, 2);
    tcase_add_test(tcase, a_quota_reaches_a_table_that_is_already_open);
    return suite;
}
