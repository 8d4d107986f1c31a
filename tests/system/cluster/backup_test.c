/* flexpsctl backup of a busy coordinator: the copy restores, is incremental, and survives kills. */
#include "tests/support/system/backups.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/recording_proxy.h"
#include "tests/support/system/tls_cluster.h"

#include <stdatomic.h>
#include <sys/stat.h>

#define FILLER_SQL                                                                                 \
    "CREATE TABLE filler (data);"                                                                  \
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000) "              \
    "INSERT INTO filler SELECT randomblob(1000) FROM n"

enum {
    FILLER_BYTES = 4000 * 1000,
    COUNTED_ROWS = 100000,
    KILLS = 12,
    MAX_LENGTH = 16,
};

/* A client that keeps adding 1 to all rows of "counts" and flushing, so that its checkpoints are
 * compacted and removed all the time. */
struct counter {
    flexps_table *table;
    atomic_int flushed;
    atomic_bool should_stop;
    GThread *thread;
};

static void *keep_counting(void *data)
{
    struct counter *counter = data;
    g_autofree float *ones = g_new(float, COUNTED_ROWS);
    for (size_t i = 0; i < COUNTED_ROWS; i++)
        ones[i] = 1;
    for (; !counter->should_stop; counter->flushed++) {
        size_t rows = counter->flushed % 4 == 0 ? COUNTED_ROWS : 1;
        MUST(flexps_push(counter->table, RANGE(counter->table, 0, rows), ones, NULL));
        MUST(flexps_flush(counter->table, NULL));
    }
    return NULL;
}

static void start_counter(struct counter *counter, const struct cluster *cluster)
{
    counter->table =
        client_create(cluster, "counts", (struct flexps_spec){1, .rows = COUNTED_ROWS});
    counter->thread = g_thread_new("counter", keep_counting, counter);
    AWAIT(counter->flushed > 0);
}

static void stop_counter(struct counter *counter)
{
    counter->should_stop = true;
    g_thread_join(counter->thread);
    flexps_close(counter->table);
}

/* Prunes every run that has ended, and starts a short one on new input. */
static void prune_and_submit(const struct cluster *cluster, unsigned number)
{
    ctl_run(cluster, 0, "prune --max-size 0 --unfetched");
    const char *job = job_tiny();
    test_write("tiny.txt", test_format(TINY_EDGES "ada v%u\n", number));
    cluster_submit(cluster, job);
}

START_TEST(a_backup_under_load_restores_to_the_same_digest)
{
    struct cluster cluster = cluster_start(1, NULL);
    struct counter counter = {0};
    start_counter(&counter, &cluster);
    const char *id = NULL, *digest = NULL;
    int flushed = 0;
    for (unsigned length = 1; id == NULL; length *= 2) {
        ck_assert_msg(length <= MAX_LENGTH, "no backup caught a checkpoint of a running job");
        const char *candidate = cluster_submit(&cluster, job_checkpointed(_i, length));
        cluster_await_checkpoint(&cluster, candidate, 0);
        flushed = counter.flushed;
        struct command *prune = ctl_start(&cluster, "prune");
        ctl_run(&cluster, 0, "backup copy");
        command_finish(prune, 0);
        id = backup_has("copy", test_format("checkpoints/%s", candidate)) &&
                     *fps_json_text_at(ctl_json(&cluster, "show %s", candidate), "model_digest") ==
                         '\0'
                 ? candidate
                 : NULL;
    }
    stop_counter(&counter);
    digest = summary_digest(ctl_json(&cluster, "wait %s", id));

    struct cluster restored = backup_restore("copy");
    cluster_start_worker(&restored, 1, NULL);
    ck_assert_str_eq(summary_digest(ctl_json(&restored, "wait %s", id)), digest);
    ck_assert_double_gt(fps_json_number_at(cluster_event(&restored, id, "job_restarted"), "round"),
                        0);
    ck_assert_ptr_null(cluster_event(&restored, id, "checkpoint_damaged"));
    ck_assert_float_ge(backup_count_of(&restored, "counts"), (float)flushed);
}
END_TEST

/* Returns the table's count. */
static float assert_usable(const char *folder, const char *endless, unsigned number)
{
    const char *promoted = test_format("promoted%u", number);
    folder_copy(folder, promoted);
    command_run(0, "flexpsctl promote %s", promoted);
    struct cluster restored = backup_restore(folder);
    ck_assert_str_eq(backup_sql(restored.state_dir, "PRAGMA integrity_check"), "ok");
    const json_t *jobs = ctl_json(&restored, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        assert_member(job, "error", "");
        if (*fps_json_text_at(job, "model_digest") != '\0')
            ctl_run(&restored, 0, "fetch %s --output out%u-%zu", fps_json_text_at(job, "id"),
                    number, i);
    }
    ck_assert_uint_gt(folder_count(test_format("%s/checkpoints/%s", restored.state_dir, endless)),
                      0);
    float count = backup_count_of(&restored, "counts");
    command_kill(restored.server);
    return count;
}

START_TEST(a_killed_backup_leaves_a_usable_folder)
{
    struct cluster cluster = cluster_start(1, NULL);
    struct counter counter = {0};
    start_counter(&counter, &cluster);
    const char *endless =
        cluster_submit(&cluster, test_format("%s --set checkpoint_seconds=0.01", job_endless()));
    cluster_await_checkpoint(&cluster, endless, 0);
    double seconds = fps_json_number_at(ctl_json(&cluster, "backup copy"), "seconds");
    float count = 0;
    for (unsigned i = 0; i < KILLS; i++) {
        prune_and_submit(&cluster, i);
        struct command *backup = ctl_start(&cluster, "backup copy --follow");
        g_usleep((gulong)(g_random_double_range(0, 1.5 * seconds) * G_USEC_PER_SEC));
        command_kill(backup);
        float now = assert_usable("copy", endless, i);
        ck_assert_float_ge(now, count);
        count = now;
    }
    stop_counter(&counter);
    ctl_run(&cluster, 0, "backup copy");
    ck_assert_float_eq(assert_usable("copy", endless, KILLS), (float)counter.flushed);
    ctl_run(&cluster, 0, "cancel %s", endless);
}
END_TEST

/* The limit on the size of files ends it between two of its writes into the catalog. */
START_TEST(a_catalog_that_was_half_updated_opens_whole)
{
    struct cluster cluster = cluster_start(1, NULL);
    backup_sql(cluster.state_dir, FILLER_SQL);
    ctl_run(&cluster, 0, "backup copy");
    const char *id = fps_json_text_at(ctl_json(&cluster, "run %s", job_tiny()), "id");
    backup_sql(cluster.state_dir, "UPDATE filler SET data = 'new' WHERE rowid = 4000");
    command_run(1, "!sh -c 'trap \"\" XFSZ; ulimit -f 2000; exec %s --server %s backup copy'",
                test_build_path("flexpsctl"), cluster.url);
    ck_assert(backup_has("copy", "catalog.db-wal"));
    for (int is_repeated = 0; is_repeated <= 1; is_repeated++) {
        struct cluster restored = backup_restore("copy");
        ctl_run(&restored, 0, "fetch %s --output out%d", id, is_repeated);
        ck_assert_str_eq(backup_sql(restored.state_dir, "PRAGMA integrity_check"), "ok");
        ck_assert_str_eq(
            backup_sql(restored.state_dir, "SELECT data FROM filler WHERE rowid = 4000"), "new");
        ctl_run(&cluster, 0, "backup copy");
        ck_assert(!backup_has("copy", "catalog.db-wal"));
    }
}
END_TEST

/* Returns the traffic. */
static GBytes *back_up_over_tcp(const struct cluster *cluster, json_t **result)
{
    recording_proxy *proxy = recording_proxy_open(cluster->tcp_url);
    *result =
        system_json(command_run(0, "flexpsctl %s backup copy --json",
                                tls_cluster_options(cluster, recording_proxy_url(proxy), "admin"))
                        ->out);
    return recording_proxy_close(proxy, &(size_t){0});
}

START_TEST(a_second_backup_copies_only_what_has_changed)
{
    struct cluster cluster = cluster_start(1, NULL);
    backup_sql(cluster.state_dir, FILLER_SQL);
    cluster_digest(&cluster, job_generated(12));
    g_autoptr(flexps_table) table = backup_create_table(&cluster, "counts");
    json_t *result = NULL;
    g_autoptr(GBytes) first = back_up_over_tcp(&cluster, &result);
    ck_assert_uint_gt(g_bytes_get_size(first), FILLER_BYTES);

    backup_count_up(table);
    cluster_digest(&cluster, job_tiny());
    g_autoptr(GBytes) second = back_up_over_tcp(&cluster, &result);
    ck_assert_double_gt(fps_json_number_at(result, "catalog_bytes"), 0);
    ck_assert_uint_lt(g_bytes_get_size(second), FILLER_BYTES / 25);

    AWAIT(fps_json_number_at(ctl_json(&cluster, "backup copy"), "catalog_bytes") == 0);
    g_autoptr(GBytes) idle = back_up_over_tcp(&cluster, &result);
    assert_number(result, "copied_files", 0);
    ck_assert_uint_lt(g_bytes_get_size(idle), 8192);
    struct cluster restored = backup_restore("copy");
    ck_assert_uint_eq(json_array_size(ctl_json(&restored, "jobs")), 2);
    ck_assert_float_eq(backup_count_of(&restored, "counts"), 1);
}
END_TEST

START_TEST(the_copy_follows_removals_and_a_shrinking_catalog)
{
    struct cluster cluster = cluster_start(1, NULL);
    backup_sql(cluster.state_dir, FILLER_SQL);
    cluster_digest(&cluster, job_tiny());
    const char *id =
        cluster_submit(&cluster, test_format("%s --set checkpoint_seconds=0.01", job_endless()));
    cluster_await_checkpoint(&cluster, id, 0);
    flexps_close(backup_create_table(&cluster, "dropped"));
    flexps_table *table = backup_create_table(&cluster, "damaged");
    for (int i = 0; i < 3; i++)
        backup_count_up(table);
    flexps_close(table);
    ctl_run(&cluster, 0, "backup copy");

    ctl_run(&cluster, 0, "cancel %s", id);
    AWAIT(!backup_has(cluster.state_dir, test_format("checkpoints/%s", id)));
    ctl_run(&cluster, 0, "prune --max-size 0 --unfetched");
    ctl_run(&cluster, 0, "tables drop dropped");
    ctl_run(&cluster, 0, "tables drop damaged");
    table = backup_create_table(&cluster, "damaged");
    backup_count_up(table);
    flexps_close(table);
    backup_sql(cluster.state_dir, "DROP TABLE filler; VACUUM");
    ctl_run(&cluster, 0, "backup copy");
    ck_assert_uint_eq(folder_count("copy/store/blobs") + folder_count("copy/store/links") +
                          folder_count("copy/checkpoints"),
                      0);
    struct cluster restored = backup_restore("copy");
    ck_assert_uint_eq(json_array_size(ctl_json(&restored, "tables")), 1);
    ck_assert_float_eq(backup_count_of(&restored, "damaged"), 1);
    ck_assert_str_eq(backup_sql(restored.state_dir, "PRAGMA integrity_check"), "ok");
}
END_TEST

static unsigned mode_of(const char *path)
{
    struct stat info;
    ck_assert_int_eq(stat(path, &info), 0);
    return info.st_mode & 0777;
}

START_TEST(tokens_arrive_private_and_never_in_clear)
{
    struct tls_cluster tls = tls_cluster_start("ipc://events.sock");
    const struct cluster *cluster = &tls.cluster;
    json_t *result = NULL;
    g_autoptr(GBytes) traffic = back_up_over_tcp(cluster, &result);
    command_run(0, "flexpsctl tls issue ca root --role admin --output admin");
    command_run(0, "flexpsctl %s backup over-tls",
                tls_cluster_options(cluster, tls.tls_url, "admin"));
    ck_assert_uint_eq(mode_of("copy"), 0700);
    for (const char *const *role = (const char *[]){"admin", "user", "worker", NULL}; *role != NULL;
         role++) {
        const char *token = test_read(test_format("%s/%s.token", cluster->state_dir, *role));
        ck_assert_str_eq(test_read(test_format("copy/%s.token", *role)), token);
        ck_assert_str_eq(test_read(test_format("over-tls/%s.token", *role)), token);
        ck_assert_uint_eq(mode_of(test_format("copy/%s.token", *role)), 0600);
        ck_assert_ptr_null(
            memmem(g_bytes_get_data(traffic, NULL), g_bytes_get_size(traffic), token, 32));
    }
    assert_refused(6, "may not call backup.begin", "flexpsctl %s backup by-user",
                   tls_cluster_options(cluster, cluster->tcp_url, "user"));
}
END_TEST

START_TEST(unknown_small_files_are_copied_and_scratch_files_are_not)
{
    static const char *const left_out[] = {
        "presence",      "ballast",     "catalog.db.damaged",       "damaged/file",
        "store/damaged", "term.A1B2C3", "store/partial/blob-A1B2C3"};
    struct cluster cluster = cluster_start(0, NULL);
    for (size_t i = 2; i < G_N_ELEMENTS(left_out); i++)
        test_write(test_format("%s/%s%s", cluster.state_dir, left_out[i], i == 4 ? "/file" : ""),
                   "x");
    for (const char *const *text = (const char *[]){"one", "two", NULL}; *text != NULL; text++) {
        test_write(test_format("%s/notes.txt", cluster.state_dir), *text);
        ctl_run(&cluster, 0, "backup copy");
        ck_assert_str_eq(test_read("copy/notes.txt"), *text);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(left_out); i++)
        ck_assert_msg(!backup_has("copy", left_out[i]), "%s was copied", left_out[i]);
    backup_remove(cluster.state_dir, "notes.txt");
    ctl_run(&cluster, 0, "backup copy");
    ck_assert(!backup_has("copy", "notes.txt"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("backup");
    TCase *load = system_case(suite, "load"), *tcase = system_case(suite, "backup");
    tcase_add_loop_test(load, a_backup_under_load_restores_to_the_same_digest, JOB_MF, JOB_APPS);
    tcase_add_test(load, a_killed_backup_leaves_a_usable_folder);
    tcase_add_test(tcase, a_catalog_that_was_half_updated_opens_whole);
    tcase_add_test(tcase, a_second_backup_copies_only_what_has_changed);
    tcase_add_test(tcase, the_copy_follows_removals_and_a_shrinking_catalog);
    tcase_add_test(tcase, tokens_arrive_private_and_never_in_clear);
    tcase_add_test(tcase, unknown_small_files_are_copied_and_scratch_files_are_not);
    return suite;
}
