/* Checkpoints on the coordinator's disk: stopping, damage, a full disk, and restoring a backup
 * elsewhere. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/disk.h"
#include "tests/support/system/jobs.h"

#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

#define RARE_CHECKPOINTS "--set checkpoint_seconds=1000"

enum {
    ENDLESS = 1000000 /* as a job's length */
};

static GStrv checkpoints_of(const struct cluster *cluster, const char *id)
{
    return folder_paths(test_format("%s/checkpoints/%s", cluster->state_dir, id));
}

static double round_in(const char *path)
{
    return g_ascii_strtod(strrchr(path, '/') + 1, NULL);
}

static json_t *await_restart(const struct cluster *cluster, const char *id)
{
    json_t *event;
    AWAIT((event = cluster_event(cluster, id, "job_restarted")) != NULL);
    return event;
}

START_TEST(sigterm_loses_no_round)
{
    struct cluster cluster = cluster_start(2, NULL);
    struct command *shards = cluster_start_shard_server(&cluster);
    const char *id =
        cluster_submit(&cluster, test_format("%s " RARE_CHECKPOINTS,
                                             job_checkpointed((enum job_app)(_i / 2), ENDLESS)));
    bool stops_coordinator = _i % 2 == 1;
    json_t *before = cluster_await_rounds(&cluster, id, 5);
    assert_number(before, "servers", 2);
    assert_number(before, "checkpoint_round", 0);
    command_stop(stops_coordinator ? cluster.server : shards);
    if (stops_coordinator)
        cluster_start_server(&cluster);
    double round = stops_coordinator
                       ? fps_json_number_at(await_restart(&cluster, id), "round")
                       : fps_json_number_at(ctl_json(&cluster, "show %s", id), "rounds");
    ck_assert_double_ge(round, fps_json_number_at(before, "rounds"));
    json_t *after = cluster_await_rounds(&cluster, id, round + 5);
    if (!stops_coordinator) {
        assert_number(after, "servers", 1);
        ck_assert_ptr_null(cluster_event(&cluster, id, "job_restarted"));
    }
    ck_assert_double_gt(fps_json_number_at(after, "seconds.train"),
                        fps_json_number_at(before, "seconds.train"));
}
END_TEST

/* Leaves a stopped coordinator with an unfinished job that has at least two checkpoints. */
static const char *interrupt(struct cluster *cluster, enum job_app app, unsigned *length)
{
    for (*length = 1;; *length *= 2) {
        const char *id = cluster_submit(cluster, job_checkpointed(app, *length));
        json_t *first = cluster_await_checkpoint(cluster, id, 0);
        cluster_await_checkpoint(cluster, id, fps_json_number_at(first, "checkpoint_round"));
        command_stop(cluster->server);
        g_auto(GStrv) paths = checkpoints_of(cluster, id);
        if (paths[0] != NULL) {
            ck_assert_uint_ge(g_strv_length(paths), 2);
            return id;
        }
        cluster_start_server(cluster);
    }
}

static bool has_only_damaged_checkpoints(const struct cluster *cluster)
{
    g_auto(GStrv) paths = disk_files(test_format("%s/checkpoints", cluster->state_dir));
    for (char **path = paths; *path != NULL; path++)
        if (!g_str_has_suffix(*path, ".damaged"))
            return false;
    return true;
}

static void assert_ends_undisturbed(const struct cluster *cluster, const char *id, const char *job)
{
    const char *digest = summary_digest(ctl_json(cluster, "wait %s", id));
    ck_assert_str_eq(digest, cluster_digest(cluster, test_format("%s " RARE_CHECKPOINTS, job)));
    AWAIT(has_only_damaged_checkpoints(cluster));
}

static void damage(const char *path, bool truncated)
{
    g_autofree char *data = NULL;
    gsize size_bytes = 0;
    ck_assert(g_file_get_contents(path, &data, &size_bytes, NULL));
    data[size_bytes - 1] ^= 1;
    test_write_bytes(path, data, truncated ? size_bytes / 2 : size_bytes);
}

START_TEST(a_damaged_checkpoint_falls_back_and_says_so)
{
    struct cluster cluster = cluster_start(1, NULL);
    unsigned length = 0;
    const char *id = interrupt(&cluster, JOB_LDA, &length);
    g_auto(GStrv) paths = checkpoints_of(&cluster, id);
    guint newest = g_strv_length(paths) - 1;
    damage(paths[newest], false);
    for (guint older = 0; _i == 1 && older < newest; older++)
        damage(paths[older], true);
    cluster_start_server(&cluster);
    assert_number(await_restart(&cluster, id), "round", _i == 1 ? 0 : round_in(paths[newest - 1]));
    assert_number(cluster_event(&cluster, id, "checkpoint_damaged"), "round",
                  round_in(paths[newest]));
    command_await_text(cluster.server, "is damaged; falling back");
    assert_ends_undisturbed(&cluster, id, job_checkpointed(JOB_LDA, length));
    ck_assert(disk_has_set_aside(paths[newest]));
}
END_TEST

START_TEST(a_backup_resumes_elsewhere_with_another_number_of_servers)
{
    struct cluster old = cluster_start(1, NULL);
    ctl_run(&old, 0, "run %s", job_tiny());
    cluster_start_shard_server(&old);
    unsigned length = 0;
    const char *id = interrupt(&old, (enum job_app)_i, &length);

    struct cluster new = cluster_new(NULL);
    folder_copy(old.state_dir, new.state_dir);
    ck_assert_int_eq(rename(old.state_dir, "lost"), 0);
    cluster_start_server(&new);
    unsigned servers = _i == JOB_LDA ? 3 : 1; /* the other two jobs have only two shards */
    for (unsigned started = 1; started < servers; started++)
        cluster_start_shard_server(&new);
    new.worker_count = old.worker_count;
    cluster_start_worker(&new, 2, NULL);
    ck_assert_double_gt(fps_json_number_at(await_restart(&new, id), "round"), 0);
    assert_ends_undisturbed(&new, id, job_checkpointed((enum job_app)_i, length));
    assert_number(ctl_json(&new, "show %s", id), "servers", servers);
    ctl_run(&new, 0, "fetch tiny --output again");
    assert_tiny_ranks("again");
}
END_TEST

START_TEST(a_killed_coordinator_resumes_its_queue_too)
{
    struct cluster cluster = cluster_start(1, "\"max_running_jobs\": 1");
    const char *running = cluster_submit(&cluster, job_endless());
    cluster_await_rounds(&cluster, running, 1);
    struct command *queued = ctl_start(&cluster, "run %s", job_tiny());
    cluster_await_rounds(&cluster, "tiny", 0);
    command_kill(cluster.server);
    cluster_start_server(&cluster);
    assert_contains(fps_json_text_at(await_restart(&cluster, running), "message"),
                    "the coordinator was restarted");
    assert_member(ctl_json(&cluster, "show tiny"), "state", "queued");
    ctl_run(&cluster, 0, "cancel %s", running);
    command_finish(queued, 0);
    assert_tiny_ranks("tiny-out");
}
END_TEST

START_TEST(a_full_disk_fails_clearly_and_harms_nothing)
{
    struct cluster cluster = cluster_new(NULL);
    disk_mount_small(cluster.state_dir, 24);
    cluster_start_server(&cluster);
    cluster_start_worker(&cluster, 1, NULL);
    ctl_run(&cluster, 0, "run %s", job_tiny());
    const char *id = cluster_submit(&cluster, job_checkpointed(JOB_LDA, ENDLESS));
    double round =
        fps_json_number_at(cluster_await_checkpoint(&cluster, id, 0), "checkpoint_round");
    const char *filler = test_format("%s/filler", cluster.state_dir);
    AWAIT((disk_fill(filler),
           strstr(ctl_run(&cluster, 0, "jobs")->out, "checkpoints are failing") != NULL));
    command_await_text(cluster.server, "No space left on device");
    disk_fill(filler);
    assert_contains(ctl_run(&cluster, 1, "run %s", job_generated(16))->err,
                    "No space left on device");
    cluster_await_rounds(&cluster, id,
                         fps_json_number_at(ctl_json(&cluster, "show %s", id), "rounds") + 5);

    command_kill(cluster.server);
    ck_assert_int_eq(unlink(filler), 0);
    cluster_start_server(&cluster);
    ck_assert_double_ge(fps_json_number_at(await_restart(&cluster, id), "round"), round);
    ck_assert_ptr_null(cluster_event(&cluster, id, "checkpoint_damaged"));
    ctl_run(&cluster, 0, "fetch tiny --output again");
    assert_tiny_ranks("again");
    command_stop(cluster.server);
    ck_assert_int_eq(umount(cluster.state_dir), 0);
}
END_TEST

START_TEST(a_table_keeps_its_files_of_format_1_until_it_has_been_saved_anew)
{
    struct cluster cluster = cluster_new(NULL);
    const char *disk = test_format("%s/tables", cluster.state_dir);
    const char *filler = test_format("%s/filler", disk);
    const char *manifest = test_format("%s/sparse/manifest", disk);
    disk_mount_small(disk, 24);
    folder_copy(test_source_path("tests/fixtures/tables-1"), cluster.state_dir);
    cluster_start_server(&cluster);
    disk_fill(filler);
    const char *rows = ctl_run(&cluster, 0, "tables save sparse -")->out;
    command_await_text(cluster.server, "No space left on device");
    ck_assert(g_file_test(manifest, G_FILE_TEST_EXISTS));
    ck_assert_int_eq(unlink(filler), 0);
    for (int restarts = 0; restarts < 2; restarts++) {
        cluster_kill_and_restart(&cluster);
        ck_assert_str_eq(ctl_run(&cluster, 0, "tables save sparse -")->out, rows);
        ck_assert(!g_file_test(manifest, G_FILE_TEST_EXISTS));
    }
    command_stop(cluster.server);
    ck_assert_int_eq(umount(disk), 0);
}
END_TEST

static void assert_waits_for(const struct cluster *cluster, const char *id, const char *cause)
{
    const char *message = ctl_run(cluster, 1, "wait %s", id)->err;
    assert_contains(message, cause);
    assert_contains(message, "resumes once that is fixed");
}

/* What is in the way is a file where a folder should be, or the reverse, which stops even root. */
START_TEST(a_job_waits_until_its_checkpoints_can_be_read_and_its_model_stored)
{
    struct cluster cluster = cluster_start(1, NULL);
    unsigned length = 0;
    const char *id = interrupt(&cluster, JOB_PAGERANK, &length);
    const char *unreadable =
        test_format("%s/checkpoints/%s/999999999999-%064d", cluster.state_dir, id, 0);
    const char *partial = test_format("%s/store/partial", cluster.state_dir);
    ck_assert_int_eq(g_mkdir_with_parents(unreadable, 0700), 0);
    cluster_start_server(&cluster);
    assert_waits_for(&cluster, id, "its checkpoints cannot be read");
    ck_assert(rmdir(partial) == 0 && rmdir(unreadable) == 0);
    ck_assert_double_gt(fps_json_number_at(await_restart(&cluster, id), "round"), 0);
    assert_waits_for(&cluster, id, "its model cannot be stored");
    ck_assert_uint_gt(folder_count(test_format("%s/checkpoints/%s", cluster.state_dir, id)), 0);
    ck_assert_int_eq(g_mkdir_with_parents(partial, 0700), 0);
    AWAIT(cluster_event(&cluster, id, "job_succeeded") != NULL);
    assert_ends_undisturbed(&cluster, id, job_checkpointed(JOB_PAGERANK, length));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("checkpoints");
    TCase *tcase = system_case(suite, "checkpoints");
    tcase_add_loop_test(tcase, sigterm_loses_no_round, 0, 2 * JOB_APPS);
    tcase_add_loop_test(tcase, a_damaged_checkpoint_falls_back_and_says_so, 0, 2);
    tcase_add_loop_test(tcase, a_backup_resumes_elsewhere_with_another_number_of_servers, 0,
                        JOB_APPS);
    tcase_add_test(tcase, a_killed_coordinator_resumes_its_queue_too);
    test_add_unless(test_lacks_mounts(), tcase, a_full_disk_fails_clearly_and_harms_nothing);
    test_add_unless(test_lacks_mounts(), tcase,
                    a_table_keeps_its_files_of_format_1_until_it_has_been_saved_anew);
    tcase_add_test(tcase, a_job_waits_until_its_checkpoints_can_be_read_and_its_model_stored);
    return suite;
}
