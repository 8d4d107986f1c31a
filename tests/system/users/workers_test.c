/* Workers that have only the worker's role: every kind of job runs on them, and they read no more
 * than their tasks need. */
#include "tests/support/data/gaussian_blobs.h"
#include "tests/support/system/identities.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/stream_source.h"

#include <unistd.h>

/* How many blobs of the store the user's token can read. */
static unsigned count_readable(const struct cluster *cluster, const char *user)
{
    g_autoptr(fps_client) client = identity_client(cluster, user);
    g_auto(GStrv) paths = folder_paths(test_format("%s/store/blobs", cluster->state_dir));
    unsigned count = 0;
    for (char **path = paths; *path != NULL; path++) {
        struct fps_blob_chunk asked = {0};
        ck_assert(fps_digest_parse(strrchr(*path, '/') + 1, &asked.digest));
        count += identity_try(client, FPS_STORE_GET, &asked) == FPS_OK;
    }
    return count;
}

START_TEST(a_worker_reads_the_plan_and_units_of_its_running_job_and_nothing_else)
{
    struct cluster cluster = identities_cluster(1, NULL);
    struct cluster ada = identity_add(&cluster, "ada");
    ctl_run(&cluster, 0, "users add idle --role worker --output idle.token");
    ctl_run(&ada, 0, "run %s", job_tiny());
    AWAIT(count_readable(&cluster, "worker") == 0);
    const json_t *summary = cluster_await_rounds(&ada, cluster_submit(&ada, job_endless()), 1);
    ck_assert_uint_eq(count_readable(&cluster, "worker"),
                      1 + (unsigned)fps_json_number_at(summary, "units"));
    ck_assert_uint_eq(count_readable(&cluster, "idle"), 0);
    ctl_run(&ada, 0, "cancel ring");
    AWAIT(count_readable(&cluster, "worker") == 0);
}
END_TEST

/* The second worker has another token, and takes over the units and states of the first. */
START_TEST(a_job_gives_its_usual_model_on_shard_servers_and_changing_workers)
{
    const char *job = job_checkpointed(_i, 1);
    const char *expected =
        summary_digest(system_json(command_run(0, "flexpsctl run %s --local --json", job)->out));
    struct cluster cluster = identities_cluster(1, NULL);
    identities_start_shard_server(&cluster, "s1");
    struct cluster ada = identity_add(&cluster, "ada");
    ctl_run(&cluster, 0, "users add node --role worker --output node.token");
    const char *id = cluster_submit(&ada, job);
    cluster_await_rounds(&ada, id, 1);
    identity_start_worker(&cluster, "w2", "node", "");
    command_stop(cluster.workers[0]);
    ck_assert_str_eq(summary_digest(ctl_json(&ada, "wait %s", id)), expected);
    ctl_run(&ada, 0, "fetch %s", id);
}
END_TEST

static void start_site(const struct cluster *cluster, const char *name)
{
    ctl_run(cluster, 0, "users add %s --role worker --output %s.token", name, name);
    identity_start_worker(
        cluster, name, name,
        test_format("--dataset d=%s",
                    gaussian_blobs_write(test_format("%s.csv", name), 200, "ab")));
}

START_TEST(a_federated_job_runs_on_sites_with_tokens_of_their_own)
{
    struct cluster cluster = identities_cluster(1, NULL);
    struct cluster ada = identity_add(&cluster, "ada"), bo = identity_add(&cluster, "bo");
    start_site(&cluster, "north");
    start_site(&cluster, "south");
    test_write("job.json",
               gaussian_blobs_job("linear", "'input': {'dataset': 'd'}, 'iterations': 3, "
                                            "'test': {'holdout_every': 4}"));
    const json_t *summary = ctl_json(&ada, "run job.json");
    ck_assert_uint_eq(json_array_size(fps_json_at(summary, "workers")), 2);
    ctl_run(&ada, 0, "share job bo");
    ctl_run(&bo, 0, "fetch ada/job --output copy");
    cluster_kill_and_restart(&cluster);
    ctl_run(&ada, 0, "fetch job --output again");
    command_run(0, "flexpsctl predict again north.csv");

    const char *id = cluster_submit(&ada, "job.json --set iterations=1000000000");
    cluster_await_rounds(&ada, id, 1);
    ck_assert_uint_gt(count_readable(&cluster, "north"), 0);
    ck_assert_uint_eq(count_readable(&cluster, "worker"), 0);
    ctl_run(&ada, 0, "cancel %s", id);
}
END_TEST

START_TEST(a_users_stream_learns_and_takes_batches_only_from_those_who_may_write)
{
    struct cluster cluster = identities_cluster(1, NULL);
    struct cluster ada = identity_add(&cluster, "ada");
    identity_add(&cluster, "bo");
    struct stream_source source = stream_source_new("", true);
    stream_source_attach(&source, command_launch((struct test_launch){.in_path = "live.csv"},
                                                 ctl_line(&ada, "stream job.json")));
    stream_source_send(&source, WINDOW + 1);
    stream_source_await_model(&source);

    const char *id =
        fps_json_text_at(system_json_find(ctl_json(&ada, "jobs"), "state", "running"), "id");
    g_autoptr(fps_client) bo = identity_client(&cluster, "bo");
    struct fps_stream_batch empty = {.id = (char *)id};
    ck_assert_int_eq(identity_try(bo, FPS_JOB_ASK, &empty), FPS_DENIED);
    ctl_run(&ada, 0, "share %s bo", id);
    ck_assert_int_ne(identity_try(bo, FPS_JOB_ASK, &empty), FPS_DENIED);
    ck_assert_int_eq(identity_try(bo, FPS_JOB_SEND_BATCH, &empty), FPS_DENIED);
    ctl_run(&ada, 0, "share %s bo --write", id);
    AWAIT(identity_try(bo, FPS_JOB_SEND_BATCH, &empty) == FPS_OK);
    close(source.fd);
    command_finish(source.stream, 0);
    fclose(source.printed);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("workers' role");
    TCase *tcase = system_case(suite, "workers");
    tcase_add_test(tcase, a_worker_reads_the_plan_and_units_of_its_running_job_and_nothing_else);
    tcase_add_loop_test(tcase, a_job_gives_its_usual_model_on_shard_servers_and_changing_workers, 0,
                        JOB_APPS);
    tcase_add_test(tcase, a_federated_job_runs_on_sites_with_tokens_of_their_own);
    tcase_add_test(tcase, a_users_stream_learns_and_takes_batches_only_from_those_who_may_write);
    return suite;
}
