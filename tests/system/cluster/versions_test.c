/* Mixed software: a model is called bit-identical only if one flexps and one BLAS computed it, and
 * programs of the first release are turned away. */
#include <config.h>

#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include "proto/rpc/blobs.h"
#include "server/round/provenance.h"

/* Kernels of OpenBLAS that every CPU of the architecture runs. */
#ifdef __x86_64__
#define ONE "Prescott"
#define OTHER "Nehalem"
#else
#define ONE "armv8"
#define OTHER "cortexa53"
#endif

static struct command *start_worker(const struct cluster *cluster, const char *kernels)
{
    return command_start("OPENBLAS_CORETYPE=%s flexps-worker --server %s --name %s --threads 1 "
                         "--cache-dir cache-%s",
                         kernels, cluster->url, kernels, kernels);
}

static void assert_bit_identical(const json_t *summary)
{
    assert_member(summary, "state", "succeeded");
    ck_assert(json_is_true(fps_json_at(summary, "bit_identical")));
    ck_assert(json_is_null(fps_json_at(summary, "bit_identical_reason")));
}

static void assert_not_bit_identical(const json_t *summary, const char *reason)
{
    assert_member(summary, "state", "succeeded");
    ck_assert(json_is_false(fps_json_at(summary, "bit_identical")));
    assert_contains(fps_json_text_at(summary, "bit_identical_reason"), reason);
}

static const char *job_mf(void)
{
    return test_format("%s --set iterations=3", job_checkpointed(JOB_MF, 1));
}

START_TEST(different_kernels_matter_only_to_a_job_that_uses_them)
{
    struct cluster cluster = cluster_start(0, NULL);
    start_worker(&cluster, ONE);
    assert_bit_identical(ctl_json(&cluster, "run %s", job_mf()));
    start_worker(&cluster, OTHER);
    const char *out = ctl_run(&cluster, 0, "run %s --set min_workers=2", job_mf())->out;
    assert_contains(out, "not bit-identical from run to run, because its workers used different");
    json_t *summary = system_json(test_read("mf-out/summary.json"));
    assert_not_bit_identical(summary, ONE);
    assert_not_bit_identical(summary, OTHER);
    assert_contains(
        fps_json_text_at(system_json_find(fps_json_at(summary, "workers"), "name", OTHER), "blas"),
        OTHER);

    summary = ctl_json(&cluster, "run %s --set min_workers=2 --set balance=static", job_ring(3));
    assert_bit_identical(summary);
    ck_assert(json_is_null(fps_json_at(summary, "blas")));
}
END_TEST

/* No two workers are ever there at once. With `_i`, the coordinator restarts between them. */
START_TEST(the_kernels_of_a_worker_that_has_left_still_count)
{
    struct cluster cluster = cluster_start(0, NULL);
    struct command *first = start_worker(&cluster, ONE);
    const char *id = cluster_submit(&cluster, job_checkpointed(JOB_MF, 1000000));
    cluster_await_checkpoint(&cluster, id, 1);
    command_stop(first);
    if (_i == 1) {
        command_kill(cluster.server);
        cluster_start_server(&cluster);
    }
    start_worker(&cluster, OTHER);
    AWAIT(json_is_false(fps_json_at(ctl_json(&cluster, "show %s", id), "bit_identical")));
    const char *reason =
        fps_json_text_at(ctl_json(&cluster, "cancel %s", id), "bit_identical_reason");
    assert_contains(reason, ONE " and ");
    assert_contains(reason, OTHER);
}
END_TEST

static json_t *run_locally(const char *kernels, const char *arguments)
{
    return system_json(
        command_run(0, "OPENBLAS_CORETYPE=%s flexpsctl %s --local --json", kernels, arguments)
            ->out);
}

START_TEST(the_kernels_that_fitted_a_reused_step_still_count)
{
    command_run(0, "flexpsctl generate table --output table.csv --records 300");
    test_write("job.json",
               "{\"app\": \"linear\", \"input\": {\"path\": \"table.csv\"}, \"params\": "
               "{\"solver\": \"lbfgs\"}, \"pipeline\": [{\"op\": \"pca\", \"components\": 3, "
               "\"method\": \"exact\"}]}");
    assert_bit_identical(run_locally(ONE, "run job.json"));
    assert_not_bit_identical(run_locally(OTHER, "run job.json"), "reused steps");
    assert_not_bit_identical(run_locally(OTHER, "run job.json"), "reused steps");
    assert_bit_identical(run_locally(ONE, "run job.json"));
}
END_TEST

START_TEST(a_job_that_was_begun_by_another_version_is_not_bit_identical)
{
    struct cluster cluster = cluster_new(NULL);
    folder_copy(test_source_path("tests/fixtures/checkpoint-1"), cluster.state_dir);
    cluster_start_server(&cluster);
    cluster_start_worker(&cluster, 1, NULL);
    assert_not_bit_identical(ctl_json(&cluster, "wait pets"), "0.1.0 and " PACKAGE_VERSION);
}
END_TEST

START_TEST(a_version_that_is_not_given_matches_none)
{
    struct fps_provenance provenance = {0};
    fps_provenance_add_version(&provenance, "");
    fps_provenance_add_version(&provenance, "");
    g_autofree char *mismatch = fps_provenance_mismatch(&provenance);
    assert_contains(mismatch, "did not give its version");
}
END_TEST

START_TEST(reproduce_compares_metrics_under_another_blas)
{
    run_locally(ONE, test_format("run %s", job_mf()));
    ck_assert(
        json_is_true(fps_json_at(run_locally(ONE, "reproduce mf"), "reproduction.should_match")));
    ck_assert(json_is_false(
        fps_json_at(run_locally(OTHER, "reproduce mf"), "reproduction.should_match")));
    const char *out =
        command_run(0, "OPENBLAS_CORETYPE=" OTHER " flexpsctl reproduce mf --local")->out;
    assert_contains(out, "Comparing metrics, since the first run used OpenBLAS");
    assert_contains(out, "\ntrain_rmse ");
}
END_TEST

START_TEST(reproduce_compares_metrics_for_a_run_of_another_version)
{
    const char *line = test_format("flexpsctl reproduce %s --local",
                                   test_source_path("tests/fixtures/bundle-1.tar"));
    const char *out = command_run(0, "%s", line)->out;
    assert_contains(
        out,
        "Comparing metrics, since the first run used flexps 0.1.0 and the second " PACKAGE_VERSION);
    assert_contains(out, "\nresidual ");
    ck_assert(json_is_false(fps_json_at(system_json(command_run(0, "%s --json", line)->out),
                                        "reproduction.should_match")));
}
END_TEST

START_TEST(a_peer_of_protocol_1_is_told_to_upgrade)
{
    static const char *const first_calls[] = {"worker.beat", "server.beat", "auth.hello",
                                              "tables.open", "rows.push"};
    struct cluster cluster = cluster_start(0, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_channel) channel = fps_channel_new();
    assert_ok(fps_channel_dial(channel, cluster.url, &error), error);
    struct fps_request_header request = {1, (char *)first_calls[_i], FPS_QUICK_MS};
    fps_frame *frame = fps_frame_new(&fps_request_header_schema, &request, NULL, NULL, &error);
    assert_ok(frame != NULL, error);
    g_autoptr(GBytes) message =
        fps_channel_await(channel, fps_channel_send(channel, frame), FPS_BULK_MS, &error);
    struct fps_reply_header reply = {0};
    assert_ok(message != NULL &&
                  fps_wire_decode(&fps_reply_header_schema, message, &(size_t){0}, &reply, &error),
              error);
    g_autofree char *advice = reply.message;
    ck_assert_uint_eq(reply.status, FPS_UNSUPPORTED);
    assert_contains(advice, "speaks protocol 2 and the caller 1; upgrade the older one");
}
END_TEST

/* The fixture's store has a plan and a preparation of the same job by flexps 0.1.0. */
START_TEST(a_plan_of_the_first_release_is_neither_taken_nor_reused)
{
    struct cluster cluster = cluster_new(NULL);
    folder_copy(test_source_path("tests/fixtures/state-1"), cluster.state_dir);
    cluster_start_server(&cluster);
    g_autoptr(fps_client) client = fps_client_new(cluster.url, NULL);
    g_autoptr(GError) error = NULL;
    struct fps_job_record record = {0};
    assert_ok(fps_client_call(client, FPS_JOB_SHOW, &(struct fps_job_query){.id = (char *)"tiny"},
                              &record, FPS_BULK_MS, &error),
              error);
    fps_client_call(client, FPS_JOB_SUBMIT, &record.submission, NULL, FPS_BULK_MS, &error);
    assert_error(error, FPS_UNSUPPORTED, "prepare the job again");
    fps_wire_clear(&fps_job_record_schema, &record);

    cluster_start_worker(&cluster, 1, NULL);
    assert_bit_identical(ctl_json(&cluster, "run %s --set units=2", job_tiny()));
}
END_TEST

START_TEST(a_plan_of_format_2_keeps_its_decisions_and_its_bytes)
{
    g_autoptr(GMappedFile) file =
        g_mapped_file_new(test_source_path("tests/fixtures/plan-2"), FALSE, NULL);
    g_autoptr(GBytes) blob = g_mapped_file_get_bytes(file);
    g_autoptr(GError) error = NULL;
    struct fps_plan plan = {0};
    assert_ok(fps_plan_decode(blob, &plan, &error), error);
    bool has_decision = false;
    FPS_EACH (note, plan.notes)
        has_decision |= note->is_decision;
    ck_assert(has_decision && !plan.is_format_1);
    g_autoptr(GBytes) again = fps_plan_encode(&plan);
    ck_assert(g_bytes_equal(again, blob));
    fps_plan_clear(&plan);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("versions");
    TCase *claim = system_case(suite, "bit_identical");
    tcase_add_test(claim, different_kernels_matter_only_to_a_job_that_uses_them);
    tcase_add_loop_test(claim, the_kernels_of_a_worker_that_has_left_still_count, 0, 2);
    tcase_add_test(claim, the_kernels_that_fitted_a_reused_step_still_count);
    tcase_add_test(claim, a_job_that_was_begun_by_another_version_is_not_bit_identical);
    tcase_add_test(claim, a_version_that_is_not_given_matches_none);

    TCase *reproduce = system_case(suite, "reproduce");
    tcase_add_test(reproduce, reproduce_compares_metrics_under_another_blas);
    tcase_add_test(reproduce, reproduce_compares_metrics_for_a_run_of_another_version);

    TCase *upgrade = system_case(suite, "upgrade");
    tcase_add_loop_test(upgrade, a_peer_of_protocol_1_is_told_to_upgrade, 0, 5);
    tcase_add_test(upgrade, a_plan_of_the_first_release_is_neither_taken_nor_reused);
    tcase_add_test(upgrade, a_plan_of_format_2_keeps_its_decisions_and_its_bytes);
    return suite;
}
