/* flexpsctl backup of a coordinator with 100,000 small blobs, 1 GB of large ones and a catalog of
 * 300 MB: the first copy beside cp and sync, a pass with nothing to copy, and a follower's cost and
 * lag while a job takes checkpoints and a table is flushed. */
#include "common/base/clock.h"
#include "common/store/store.h"
#include "tests/bench/support/two_servers.h"

#include <flexps.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SMALL_BLOBS = 100000,
    SMALL_BYTES = 2048,
    LARGE_BLOBS = 60,
    LARGE_BYTES = 16 << 20,
    IDLE_PASSES = 5,
    IDLE_SECONDS = 10,
    LAGS = 20,
};

static void fill_store(unsigned count, size_t size_bytes)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_store) store = fps_store_open("state/store", FPS_UNSYNCED, &error);
    g_autofree uint64_t *data = g_malloc(size_bytes);
    randombytes_buf(data, size_bytes);
    for (unsigned i = 0; i < count && error == NULL; i++) {
        data[0] = i;
        g_autoptr(GBytes) blob = g_bytes_new_static(data, size_bytes);
        fps_store_put(store, blob, &(struct fps_digest){0}, &error);
    }
    if (error != NULL)
        bench_die("%s", error->message);
}

static void fill_catalog(void)
{
    sqlite3 *db = NULL;
    if (sqlite3_open("state/catalog.db", &db) != SQLITE_OK ||
        sqlite3_exec(db,
                     "CREATE TABLE filler (data);"
                     "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 300000) "
                     "INSERT INTO filler SELECT randomblob(1000) FROM n;"
                     "PRAGMA wal_checkpoint(TRUNCATE)",
                     NULL, NULL, NULL) != SQLITE_OK)
        bench_die("%s", sqlite3_errmsg(db));
    sqlite3_close(db);
}

static double back_up(void)
{
    return bench_run(ARGV("flexpsctl", "--server", TWO_SERVERS_URL, "backup", "copy"), NULL);
}

static void measure_single_passes(void)
{
    bench_run(ARGV("sync", "-f", "."), NULL);
    double cp_seconds = bench_run(ARGV("sh", "-c", "cp -a state plain && sync -f plain"), NULL);
    bench_report("the first copy, and cp -a with sync", "s", back_up(), cp_seconds, 2);
    struct bench_samples ours = {0}, finds = {0};
    for (int i = 0; i < IDLE_PASSES; i++) {
        bench_add(&ours, back_up());
        bench_add(&finds, bench_run(ARGV("find", "state", "copy", "-newer", "plain"), NULL));
    }
    bench_report("a backup with no change, and find on both folders", "s", bench_median(&ours),
                 bench_median(&finds), 1);
}

static double cpu_seconds(const test_process *process)
{
    clockid_t clock = 0;
    if (clock_getcpuclockid(test_process_id(process), &clock) != 0)
        bench_die("a process has ended");
    return fps_clock_seconds(clock);
}

/* The folders are listed anew until their times have been seen to stay the same. */
static void measure_idle_follower(const test_process *follower, const test_process *coordinator)
{
    g_usleep(IDLE_SECONDS / 2 * FPS_US_PER_SECOND);
    double ours = cpu_seconds(follower), theirs = cpu_seconds(coordinator);
    g_usleep(IDLE_SECONDS * FPS_US_PER_SECOND);
    printf("an idle follower uses %.2f%% of a core, and its coordinator %.2f%% in all\n",
           100 * (cpu_seconds(follower) - ours) / IDLE_SECONDS,
           100 * (cpu_seconds(coordinator) - theirs) / IDLE_SECONDS);
}

static bool copy_has_table(void)
{
    g_autoptr(GDir) dir = g_dir_open("state/tables/counts@admin", 0, NULL);
    for (const char *name; (name = g_dir_read_name(dir)) != NULL;) {
        g_autofree char *path = g_strconcat("copy/tables/counts@admin/", name, NULL);
        if (access(path, F_OK) != 0)
            return false;
    }
    return true;
}

static double lag_of_a_flush(flexps_table *table)
{
    g_usleep((gulong)g_random_int_range(0, FPS_US_PER_SECOND));
    struct flexps_rows rows = {.count = 1, .width = 1, .type = FLEXPS_FLOAT32};
    if (flexps_push(table, &rows, &(float){1}, NULL) != FLEXPS_OK ||
        flexps_flush(table, NULL) != FLEXPS_OK)
        bench_die("%s", flexps_error());
    double flushed = fps_wall_seconds();
    BENCH_AWAIT(copy_has_table());
    return fps_wall_seconds() - flushed;
}

static void measure_lag(void)
{
    flexps *cluster = NULL;
    flexps_table *table = NULL;
    if (flexps_connect(&(struct flexps_options){.server = TWO_SERVERS_URL}, &cluster) !=
            FLEXPS_OK ||
        flexps_create(cluster, "counts", &(struct flexps_spec){1, .rows = 1000}, &table) !=
            FLEXPS_OK)
        bench_die("%s", flexps_error());
    struct bench_samples lags = {0};
    double longest = 0;
    for (int i = 0; i < LAGS; i++) {
        double lag = lag_of_a_flush(table);
        bench_add(&lags, lag);
        longest = MAX(longest, lag);
    }
    printf("a flush is in the copy after %.2f s, and at most %.2f s\n", bench_median(&lags),
           longest);
    flexps_close(table);
    flexps_disconnect(cluster);
}

static void start_job(void)
{
    json_decref(bench_flexpsctl(ARGV("generate", "ratings", "--users", "200000", "--ratings",
                                     "1000000", "--output", "ratings.txt"),
                                NULL));
    bench_write("job.json", "{\"app\": \"mf\", \"input\": {\"path\": \"ratings.txt\"}, "
                            "\"iterations\": 1000000, \"checkpoint_seconds\": 1}");
    json_decref(two_servers_ctl("run", "job.json", "--detach"));
    BENCH_AWAIT(two_servers_number("job", "checkpoint_round") > 0);
}

int main(void)
{
    bench_start("Backups");
    test_process *coordinator = two_servers_start_coordinator();
    json_decref(two_servers_ctl("status"));
    fill_store(SMALL_BLOBS, SMALL_BYTES);
    fill_store(LARGE_BLOBS, LARGE_BYTES);
    fill_catalog();
    measure_single_passes();

    test_process *follower = bench_daemon((struct test_launch){
        ARGV("flexpsctl", "--server", TWO_SERVERS_URL, "backup", "copy", "--follow"),
        .err_path = "follower.log"});
    measure_idle_follower(follower, coordinator);
    test_process *worker = two_servers_start_worker("w1", "1");
    start_job();
    measure_lag();
    bench_stop(&follower, SIGTERM);
    bench_stop(&coordinator, SIGKILL);
    bench_stop(&worker, SIGKILL);
    return 0;
}
