/* A lost or damaged catalog costs no model and no checkpoint, and several hosts can share one. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include "common/os/file_lock.h"
#include "server/catalog/catalog.h"
#include "server/host_claim.h"

#include <sqlite3.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static const char *in_state(const struct cluster *cluster, const char *name)
{
    return test_format("%s/%s", cluster->state_dir, name);
}

/* Every file that holds data, with a digest of it. */
static const char *data_files(const struct cluster *cluster)
{
    return command_run(
               0, "!find %s -type f -size +0 -not -name *-shm -not -name ballast -exec cksum {} +",
               cluster->state_dir)
        ->out;
}

static void assert_start_is_refused(const struct cluster *cluster, const char *reason)
{
    const char *before = data_files(cluster);
    assert_refused(1, reason, "flexps-server --state-dir %s --listen %s", cluster->state_dir,
                   cluster->url);
    assert_refused(1, "restore a copy made by flexpsctl backup",
                   "flexpsctl prune --max-size 0 --state-dir %s", cluster->state_dir);
    ck_assert_str_eq(data_files(cluster), before);
}

/* Gives the cluster a model, and a running job that has a checkpoint. Returns that job's id. */
static const char *use(const struct cluster *cluster)
{
    ctl_run(cluster, 0, "run %s", job_tiny());
    const char *id =
        cluster_submit(cluster, test_format("%s --set checkpoint_seconds=0.02", job_endless()));
    cluster_await_checkpoint(cluster, id, 0);
    return id;
}

static const struct {
    const char *command, *reason;
} losses[] = {
    {"rm", "is missing"},
    {"truncate --size 0", "is empty"},
    {"truncate --size 8192", "catalog.db is"},
    {"truncate --size -100", "is truncated"},
    {"shred --iterations 0 --zero", "is damaged"},
};

START_TEST(a_lost_catalog_is_not_taken_for_a_new_one)
{
    struct cluster cluster = cluster_start(1, NULL);
    use(&cluster);
    command_stop(cluster.server);
    command_run(0, "!cp %s intact.db", in_state(&cluster, "catalog.db"));
    for (size_t i = 0; i < G_N_ELEMENTS(losses); i++) {
        command_run(0, "!%s %s", losses[i].command, in_state(&cluster, "catalog.db"));
        assert_start_is_refused(&cluster, losses[i].reason);
        command_run(0, "!cp intact.db %s", in_state(&cluster, "catalog.db"));
    }
    cluster_start_server(&cluster);
    ctl_run(&cluster, 0, "fetch tiny");
}
END_TEST

START_TEST(the_advice_to_start_afresh_works)
{
    struct cluster cluster = cluster_start(1, NULL);
    ctl_run(&cluster, 0, "run %s", job_tiny());
    command_kill(cluster.server);
    ck_assert_int_eq(truncate(in_state(&cluster, "catalog.db"), 0), 0);
    assert_start_is_refused(&cluster, "by moving catalog.*, store and checkpoints out of");
    command_run(0, "!sh -c 'mkdir old && cd %s && mv catalog.* store ../old'", cluster.state_dir);
    cluster_start_server(&cluster);
    ck_assert_uint_eq(json_array_size(ctl_json(&cluster, "jobs")), 0);
}
END_TEST

START_TEST(a_lost_wal_is_noticed_and_unknown_checkpoints_stay)
{
    struct cluster cluster = cluster_start(1, NULL);
    command_stop(cluster.server); /* which moves the tables from the WAL into the file */
    cluster_start_server(&cluster);
    const char *id = use(&cluster);
    command_kill(cluster.server);
    command_run(0, "!cp %s intact.db", in_state(&cluster, "catalog.db"));
    ck_assert_int_eq(truncate(in_state(&cluster, "catalog.db"), 8192), 0);
    assert_start_is_refused(&cluster, "is truncated");
    command_run(0, "!cp intact.db %s", in_state(&cluster, "catalog.db"));
    ck_assert_int_eq(unlink(in_state(&cluster, "catalog.db-wal")), 0);
    assert_start_is_refused(&cluster, "lacks its latest changes");

    ck_assert_int_eq(unlink(in_state(&cluster, "catalog.stamp")), 0);
    cluster_start_server(&cluster);
    ctl_run(&cluster, 4, "show %s", id);
    ctl_run(&cluster, 0, "prune --max-size 0 --unfetched");
    ck_assert_uint_gt(folder_count(in_state(&cluster, test_format("checkpoints/%s", id))), 0);
}
END_TEST

START_TEST(an_emptied_catalog_of_format_1_is_refused_too)
{
    struct cluster cluster = cluster_new(NULL);
    folder_copy(test_source_path("tests/fixtures/state-1"), cluster.state_dir);
    ck_assert_int_eq(truncate(in_state(&cluster, "catalog.db"), 0), 0);
    assert_start_is_refused(&cluster, "is empty");
}
END_TEST

/* The first start leaves an empty file, then one without tables, and then one without a stamp. */
START_TEST(a_crash_during_the_first_start_locks_nobody_out)
{
    test_write("state/catalog.db", "");
    sqlite3 *db = NULL;
    if (_i == 1)
        ck_assert(sqlite3_open("state/catalog.db", &db) == SQLITE_OK &&
                  sqlite3_exec(db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_close(db);
    if (_i == 2) {
        fps_catalog_close(fps_catalog_open("state", NULL));
        test_write("state/catalog.stamp", "");
    }
    command_run(0, "flexpsctl run %s --local --state-dir state", job_tiny());
}
END_TEST

/* Flips a bit in each copy of `text`. */
static void damage(const char *path, const char *text)
{
    g_autofree char *data = NULL;
    gsize size_bytes = 0;
    ck_assert(g_file_get_contents(path, &data, &size_bytes, NULL));
    ck_assert_ptr_nonnull(memmem(data, size_bytes, text, strlen(text)));
    for (char *at; (at = memmem(data, size_bytes, text, strlen(text))) != NULL;)
        *at ^= 1;
    ck_assert(g_file_set_contents(path, data, (gssize)size_bytes, NULL));
}

static void count_repair(void *count, G_GNUC_UNUSED const char *what, bool repaired)
{
    *(unsigned *)count += repaired;
}

START_TEST(a_damaged_job_stops_only_itself_and_prune)
{
    struct cluster cluster = cluster_start(1, NULL);
    ctl_run(&cluster, 0, "run %s", job_tiny());
    const json_t *newer = ctl_json(&cluster, "run tiny.json --set params.damping=0.5");
    const char *id = fps_json_text_at(newer, "id");
    command_stop(cluster.server);
    damage(in_state(&cluster, "catalog.db"), summary_digest(newer));
    cluster_start_server(&cluster);
    AWAIT(cluster_event(&cluster, "", "catalog_damaged") != NULL);
    const char *message = test_format("the record of job %s", id);
    assert_refused(1, message, "%s", ctl_line(&cluster, "fetch tiny"));
    assert_member(system_json_find(ctl_json(&cluster, "jobs"), "id", id), "state", "damaged");
    ctl_run(&cluster, 0, "run %s", job_ring(2));
    unsigned blobs = folder_count(in_state(&cluster, "store/blobs")), repairs = 0;
    assert_refused(1, message, "%s", ctl_line(&cluster, "prune --max-size 0 --unfetched"));

    g_autoptr(fps_catalog) catalog = fps_catalog_open(cluster.state_dir, NULL);
    ck_assert(fps_catalog_verify(catalog, true, count_repair, &repairs, NULL) && repairs == 1);
    assert_refused(1, "set aside", "%s", ctl_line(&cluster, "fetch tiny"));
    assert_refused(1, "--unfetched gives it up", "%s", ctl_line(&cluster, "prune --max-size 0"));
    ck_assert_uint_eq(folder_count(in_state(&cluster, "store/blobs")), blobs);
    assert_number(ctl_json(&cluster, "prune --unfetched"), "kept", 2);
    ctl_run(&cluster, 0, "fetch tiny");
    assert_tiny_ranks("tiny-out");
}
END_TEST

/* The marker is what a local server on a network file system leaves. */
START_TEST(a_folder_that_hosts_share_uses_no_shared_memory)
{
    command_run(0, "flexpsctl run %s --local --state-dir state", job_tiny());
    test_write("state/catalog.shared", "");
    struct command *endless =
        command_start("flexpsctl run %s --local --state-dir state", job_endless());
    AWAIT(strstr(command_run(0, "flexpsctl jobs --state-dir state")->out, "running") != NULL);
    struct command *runs[3];
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++)
        runs[i] =
            command_start("flexpsctl run tiny.json --local --state-dir state --output o%zu", i);
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++)
        command_finish(runs[i], 0);
    ck_assert(!g_file_test("state/catalog.db-shm", G_FILE_TEST_EXISTS));
    const json_t *jobs =
        system_json(command_run(0, "flexpsctl jobs --state-dir state --json")->out);
    ck_assert_uint_eq(json_array_size(jobs), 5);
    assert_member(json_array_get(jobs, 1), "state", "running");
    command_interrupt(endless);
}
END_TEST

/* To the host that exports a folder, the locks of its clients are locks of fcntl. */
START_TEST(the_locks_of_another_host_are_obeyed)
{
    command_run(0, "flexpsctl run %s --local --state-dir state", job_tiny());
    int store = fps_lock_file_open("state/store", "lock");
    ck_assert(fps_file_try_lock(store, 0, FPS_SHARED));
    assert_refused(5, "still storing", "flexpsctl prune --timeout 0 --state-dir state");
    int folder = fps_lock_file_open("state", "lock");
    ck_assert(fps_file_try_lock(folder, 0, FPS_SHARED));
    assert_refused(1, "another server", "flexps-server --state-dir state --listen ipc://s.sock");
    close(store);
    close(folder);
}
END_TEST

START_TEST(a_mount_that_hides_locks_serves_one_host_at_a_time)
{
    const char *mounts = "31 1 0:40 / /home rw - nfs head:/home rw,vers=3,nolock,proto=tcp\n"
                         "32 1 0:41 / /work rw - lustre head@tcp:/work rw,localflock\n"
                         "33 1 0:4 / /nolock rw - nfs4 head:/data rw,local_lock=none\n";
    ck_assert(fps_mount_hides_locks(mounts, makedev(0, 40)));
    ck_assert(fps_mount_hides_locks(mounts, makedev(0, 41)));
    ck_assert(!fps_mount_hides_locks(mounts, makedev(0, 4)));

    g_mkdir_with_parents("state", 0700);
    ck_assert_int_eq(symlink("another-node", "state/host"), 0);
    assert_refused(1, "another-node is using the state folder", "flexpsctl jobs --state-dir state");
    ck_assert(unlink("state/host") == 0 && symlink(g_get_host_name(), "state/host") == 0);
    command_run(0, "flexpsctl jobs --state-dir state");
    ck_assert(!g_file_test("state/host", G_FILE_TEST_IS_SYMLINK));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("catalog");
    TCase *loss = system_case(suite, "loss");
    tcase_add_test(loss, a_lost_catalog_is_not_taken_for_a_new_one);
    tcase_add_test(loss, the_advice_to_start_afresh_works);
    tcase_add_test(loss, a_lost_wal_is_noticed_and_unknown_checkpoints_stay);
    tcase_add_test(loss, an_emptied_catalog_of_format_1_is_refused_too);
    tcase_add_loop_test(loss, a_crash_during_the_first_start_locks_nobody_out, 0, 3);
    tcase_add_test(loss, a_damaged_job_stops_only_itself_and_prune);
    TCase *hosts = system_case(suite, "hosts");
    tcase_add_test(hosts, a_folder_that_hosts_share_uses_no_shared_memory);
    tcase_add_test(hosts, the_locks_of_another_host_are_obeyed);
    tcase_add_test(hosts, a_mount_that_hides_locks_serves_one_host_at_a_time);
    return suite;
}
