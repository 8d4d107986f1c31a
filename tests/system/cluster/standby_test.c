/* A standby: backup --follow keeps its folder current, and promote makes it the coordinator. */
#include "common/os/daemon.h"
#include "tests/support/system/backups.h"
#include "tests/support/system/jobs.h"

#include <signal.h>

static struct command *start_follower(const struct cluster *cluster, const char *folder)
{
    struct command *follower = ctl_start(cluster, "backup %s --follow", folder);
    command_await_text(follower, "Following");
    return follower;
}

static void await_table(const struct cluster *cluster, const char *folder, const char *table)
{
    AWAIT(backup_has(folder, backup_newest_checkpoint(cluster->state_dir, table)));
}

static bool has_checkpoint(const char *folder, const char *id)
{
    return folder_count(test_format("%s/checkpoints/%s", folder, id)) > 0;
}

struct caught_job {
    const char *arguments, *id;
    struct command *run; /* which waits for it */
};

/* A job that has a checkpoint, and that cannot end until the worker is thawed. */
static struct caught_job catch_job(const struct cluster *cluster, struct command *worker)
{
    for (unsigned length = 1;; length *= 2) {
        const char *name = test_format("length%u", length);
        struct caught_job job = {.arguments = job_checkpointed(JOB_LDA, length)};
        job.run = ctl_start(cluster, "run %s --set name=%s --output %s --json", job.arguments, name,
                            name);
        job.id = fps_json_text_at(cluster_await_checkpoint(cluster, name, 0), "id");
        command_freeze(worker);
        if (fps_json_number_at(ctl_json(cluster, "show %s", job.id), "iterations") < 400 * length)
            return job;
        command_thaw(worker);
        command_finish(job.run, 0);
    }
}

START_TEST(a_job_survives_the_loss_of_its_coordinator_and_state_folder)
{
    struct cluster old = cluster_start(0, NULL), standby = cluster_new(NULL), both = old;
    both.url = test_format("%s,%s", old.url, standby.url);
    struct command *follower = start_follower(&old, standby.state_dir);
    cluster_start_named_server(&both, "shards");
    cluster_await_servers(&old, 2);
    struct command *worker = cluster_start_worker(&both, 1, NULL);
    g_autoptr(flexps_table) table = backup_create_table(&both, "counts");
    backup_count_up(table);
    struct caught_job job = catch_job(&both, worker);
    await_table(&old, standby.state_dir, "counts");
    AWAIT(has_checkpoint(standby.state_dir, job.id));

    command_kill(old.server);
    folder_copy(old.state_dir, "returning");
    backup_remove(old.state_dir, "");
    command_thaw(worker);
    const json_t *promoted =
        system_json(command_run(0, "flexpsctl promote %s --json", standby.state_dir)->out);
    assert_number(promoted, "term", 1);
    command_finish(follower, 0);
    cluster_start_server(&standby);

    const char *digest = summary_digest(system_json(command_finish(job.run, 0)->out));
    ck_assert_double_gt(
        fps_json_number_at(cluster_event(&standby, job.id, "job_restarted"), "round"), 0);
    ck_assert_str_eq(digest, cluster_digest(&both, job.arguments));
    cluster_await_servers(&standby, 2);
    backup_count_up(table);
    ck_assert_float_eq(client_get(table, 0), 2);

    const char *line = test_format("flexps-server --state-dir returning --listen %s", old.url);
    assert_contains(command_run(FPS_EXIT_BAD_CONFIG, "%s", line)->err,
                    "a standby has been promoted");
    assert_refused(1, "may not serve again", "%s", line);
    backup_count_up(table);
    ck_assert_float_eq(backup_count_of(&standby, "counts"), 3);
}
END_TEST

START_TEST(a_follower_outlasts_restarts_and_holds_its_folder)
{
    struct cluster cluster = cluster_new(NULL);
    struct command *follower = ctl_start(&cluster, "backup copy --follow");
    command_await_text(follower, "trying again");
    cluster_start_server(&cluster);
    g_autoptr(flexps_table) table = backup_create_table(&cluster, "counts");
    backup_count_up(table);
    await_table(&cluster, "copy", "counts");
    assert_refused(2, "another backup is using", "%s", ctl_line(&cluster, "backup copy"));
    assert_refused(1, "flexpsctl promote",
                   "flexps-server --state-dir copy --listen ipc://copy.sock");
    ctl_run(&cluster, 0, "backup beside");

    cluster_kill_and_restart(&cluster);
    backup_count_up(table);
    await_table(&cluster, "copy", "counts");
    test_process_signal(follower->process, _i == 0 ? SIGTERM : SIGINT);
    command_finish(follower, 0);
    struct cluster restored = backup_restore("copy");
    ck_assert_float_eq(backup_count_of(&restored, "counts"), 2);
}
END_TEST

START_TEST(promote_stops_a_follower_whose_coordinator_is_frozen)
{
    struct cluster cluster = cluster_start(0, NULL);
    struct command *follower = start_follower(&cluster, "copy");
    command_freeze(cluster.server);
    for (int i = 0; i < 2; i++) {
        const char *out = command_run(0, "flexpsctl promote copy")->out;
        assert_contains(out, "to term 1. The copy is ");
        assert_contains(out, "flexps-server --state-dir /");
    }
    assert_contains(command_finish(follower, 0)->err, "is being promoted");
}
END_TEST

START_TEST(promote_tells_only_its_own_coordinator_to_stop)
{
    struct cluster cluster = cluster_start(0, NULL), other = cluster_start(0, NULL);
    ctl_run(&cluster, 0, "backup copy");
    folder_copy("copy", "rival");
    assert_contains(ctl_run(&other, 0, "promote copy")->err, "of another cluster");
    ctl_run(&other, 0, "status");
    assert_contains(command_run(0, "flexpsctl promote copy --server %s", cluster.tcp_url)->out,
                    "Stopped the old coordinator");
    command_finish(cluster.server, FPS_EXIT_BAD_CONFIG);
    struct cluster promoted = backup_restore("copy");
    assert_refused(1, "another copy has been promoted", "%s", ctl_line(&promoted, "promote rival"));
}
END_TEST

START_TEST(a_backup_of_format_1_is_promoted)
{
    folder_copy(test_source_path("tests/fixtures/backup-1"), "copy");
    ck_assert_str_eq(command_run(0, "flexpsctl promote copy")->err, "");
    struct cluster restored = backup_restore("copy");
    ck_assert_float_eq(backup_count_of(&restored, "counts"), 2);
}
END_TEST

START_TEST(tables_of_format_1_are_copied_before_and_after_their_migration)
{
    struct cluster cluster = cluster_new(NULL);
    folder_copy(test_source_path("tests/fixtures/tables-1"), cluster.state_dir);
    cluster_start_server(&cluster);
    for (int is_migrated = 0; is_migrated <= 1; is_migrated++) {
        ctl_run(&cluster, 0, "backup copy");
        ck_assert(backup_has("copy", "tables/dense/blobs") != is_migrated);
        struct cluster restored = backup_restore("copy");
        ck_assert_str_eq(ctl_run(&restored, 0, "tables save dense -")->out,
                         ctl_run(&cluster, 0, "tables save dense -")->out);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("standby");
    TCase *tcase = system_case(suite, "standby");
    tcase_add_test(tcase, a_job_survives_the_loss_of_its_coordinator_and_state_folder);
    tcase_add_loop_test(tcase, a_follower_outlasts_restarts_and_holds_its_folder, 0, 2);
    tcase_add_test(tcase, promote_stops_a_follower_whose_coordinator_is_frozen);
    tcase_add_test(tcase, promote_tells_only_its_own_coordinator_to_stop);
    tcase_add_test(tcase, a_backup_of_format_1_is_promoted);
    tcase_add_test(tcase, tables_of_format_1_are_copied_before_and_after_their_migration);
    return suite;
}
