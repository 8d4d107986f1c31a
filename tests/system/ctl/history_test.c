/* What is recorded of a run, and history and prune. */
#include "tests/support/hosts.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/plugins.h"

#include "common/base/digest.h"
#include "proto/rpc/client.h"
#include "server/catalog/catalog.h"

static json_t *run_local(const char *arguments)
{
    return system_json(
        command_run(0, "flexpsctl run %s --local --state-dir state --json", arguments)->out);
}

static json_t *ctl_on_state(const char *arguments)
{
    return system_json(command_run(0, "flexpsctl %s --state-dir state --json", arguments)->out);
}

/* The names of the runs that `history` lists, in order. */
static const char *listed(const char *filters)
{
    const json_t *runs = ctl_on_state(test_format("history %s", filters));
    const char *names = "";
    for (size_t i = 0; i < json_array_size(runs); i++)
        names = test_format("%s%s%s", names, i > 0 ? " " : "",
                            fps_json_text_at(json_array_get(runs, i), "name"));
    return names;
}

static double store_bytes(void)
{
    return fps_json_number_at(ctl_on_state("prune --dry-run"), "kept_bytes");
}

static void age_run(const char *name)
{
    g_autoptr(fps_catalog) catalog = fps_catalog_open("state", NULL);
    g_auto(fps_catalog_job) job = {0};
    ck_assert(catalog != NULL &&
              fps_catalog_find_job(catalog, FPS_JOB_NAME, name, NULL, NULL, &job, NULL));
    json_t *summary = system_json(job.record.summary);
    json_object_set_new(summary, "ended", json_string("2020-01-01T00:00:00.000Z"));
    g_autofree char *text = fps_json_line(json_incref(summary));
    ck_assert(
        fps_catalog_update_job(catalog, job.record.submission.id, text, &job.record.result, NULL));
}

START_TEST(a_run_records_what_it_used)
{
    const char *job = plugins_job("labels", TINY_EDGES);
    run_local(test_format("%s --plugin-dir %s --workers 2", job, plugins_install("plugins")));
    const json_t *summary = json_array_get(ctl_on_state("history"), 0);
    g_autoptr(GMappedFile) plugin = g_mapped_file_new("plugins/labels.so", FALSE, NULL);
    struct fps_digest digest =
        fps_digest_of(g_mapped_file_get_contents(plugin), g_mapped_file_get_length(plugin));
    struct fps_digest_text text = fps_digest_text(&digest);
    assert_member(summary, "plugin_digest", text.hex);
    assert_contains(command_run(0, "flexpsctl --version")->out,
                    test_format(" %s\n", fps_json_text_at(summary, "flexps_version")));
    const json_t *input = system_json_find(fps_json_at(summary, "inputs"), "key", "input.path");
    assert_number(input, "bytes", strlen(TINY_EDGES));
    ck_assert(json_is_true(fps_json_at(input, "kept")));
    const json_t *worker = system_json_find(fps_json_at(summary, "workers"), "name", "w2");
    ck_assert_str_ne(fps_json_text_at(worker, "cpu"), "");
    ck_assert_double_gt(fps_json_number_at(summary, "seconds.cpu"), 0);
    ck_assert_str_ge(fps_json_text_at(summary, "ended"), fps_json_text_at(summary, "submitted"));
}
END_TEST

START_TEST(input_is_kept_compressed_and_once_unless_a_job_opts_out)
{
    const char *job = job_generated(13);
    double input_bytes = fps_json_number_at(
        json_array_get(
            fps_json_at(run_local(test_format("%s --set keep_input=false", job)), "inputs"), 0),
        "bytes");
    double without = store_bytes();
    run_local(job);
    double with = store_bytes();
    ck_assert_double_gt(with - without, input_bytes / 20);
    ck_assert_double_lt(with - without, input_bytes); /* for the copy and the units together */
    test_write("renamed.txt",
               test_read(fps_json_text_at(system_json(test_read("generated.json")), "input.path")));
    run_local(test_format("%s --set input.path=renamed.txt", job));
    ck_assert_double_lt(store_bytes() - with, 1000);
}
END_TEST

START_TEST(history_filters_by_name_app_state_and_date)
{
    const char *submitted = fps_json_text_at(run_local(job_tiny()), "submitted");
    run_local(test_format("%s --set name=films", test_source_path("conf/examples/films.json")));
    command_run(5, "flexpsctl run %s --local --state-dir state --timeout 0", job_endless());
    ck_assert_str_eq(listed(""), "tiny films ring");
    ck_assert_str_eq(listed("--name films"), "films");
    ck_assert_str_eq(listed("--name \"' OR ''='\""), "");
    ck_assert_str_eq(listed("--app pagerank"), "tiny ring");
    ck_assert_str_eq(listed("--app pagerank --state cancelled"), "ring");
    ck_assert_str_eq(
        listed(test_format("--name tiny --since %.10s --until %.10s", submitted, submitted)),
        "tiny");
    ck_assert_str_eq(listed(test_format("--name tiny --until %.19s", submitted)), "tiny");
    ck_assert_str_eq(listed(test_format("--name tiny --until %.19s+01:00", submitted)), "");
    ck_assert_str_eq(listed("--since 2999-01-01"), "");
    assert_contains(command_run(0, "flexpsctl history --state-dir state")->out, "residual");
    assert_refused(2, "did you mean \"failed\"", "flexpsctl history --local --state faild");
    assert_refused(2, "did you mean \"pagerank\"", "flexpsctl history --local --app pagerenk");
    assert_refused(2, "--since: expected a date", "flexpsctl history --local --since 31/01/2026");
    assert_refused(2, "two ids", "flexpsctl history --local tiny");
}
END_TEST

START_TEST(history_compares_two_runs)
{
    run_local(job_tiny());
    test_write("copy.txt", TINY_EDGES);
    run_local("tiny.json --set name=copy --set input.path=copy.txt --workers 2");
    run_local("tiny.json --set name=damped --set params.damping=0.5");
    const json_t *same = ctl_on_state("history tiny copy");
    ck_assert(json_is_true(fps_json_at(same, "digest_matched")) &&
              json_is_true(fps_json_at(same, "should_match")));
    assert_number(same, "differences.setup.workers.second", 2);
    const json_t *other = ctl_on_state("history tiny damped");
    ck_assert(json_is_false(fps_json_at(other, "digest_matched")) &&
              json_is_false(fps_json_at(other, "should_match")));
    ck_assert_uint_eq(json_object_size(fps_json_at(other, "differences.job")), 1);
    const char *table = command_run(0, "flexpsctl history tiny damped --state-dir state")->out;
    ck_assert_msg(g_regex_match_simple("params.damping +0.85 +0.5 +-41.2%", table, 0, 0), "%s",
                  table);
}
END_TEST

START_TEST(prune_by_age_leaves_what_a_kept_run_shares)
{
    run_local(test_format("%s --set name=old", job_generated(10)));
    run_local(job_tiny());
    ck_assert_uint_eq(
        json_array_size(fps_json_at(ctl_on_state("prune --older-than 1h"), "removed")), 0);
    age_run("old");
    age_run("tiny");
    run_local("generated.json --set params.damping=0.5");
    double before = store_bytes();
    ck_assert_uint_eq(
        json_array_size(fps_json_at(ctl_on_state("prune --older-than 30d --dry-run"), "removed")),
        2);
    ck_assert_str_eq(listed(""), "old tiny generated");

    double freed = fps_json_number_at(ctl_on_state("prune --older-than 30d"), "freed_bytes");
    ck_assert(freed > 0 && store_bytes() < before);
    ck_assert_str_eq(listed(""), "generated");
    command_run(0, "flexpsctl fetch generated --state-dir state --output again");
    assert_contains(command_run(0, "flexpsctl reproduce generated --local --state-dir state")->out,
                    "The digest matched");
}
END_TEST

START_TEST(prune_by_size_removes_the_oldest_first)
{
    run_local(test_format("%s --set name=oldest", job_ring(2)));
    run_local(test_format("%s --set name=first", job_generated(11)));
    run_local(job_tiny());
    run_local(test_format("%s --set name=last", job_generated(10)));
    double max = store_bytes() * 0.75;
    run_local(test_format("%s --set name=huge", job_generated(14)));
    assert_contains(
        command_run(0, "flexpsctl prune --max-size %.0fB --dry-run --state-dir state", max)->out,
        "huge");
    ctl_on_state(test_format("prune --max-size %.0fB", max));
    ck_assert_str_eq(listed(""), "tiny last");
    ck_assert_double_le(store_bytes(), max);
    ctl_on_state("prune --max-size 0");
    ck_assert_str_eq(listed(""), "");
    ck_assert_double_eq(store_bytes(), 0);
    run_local("tiny.json");
    assert_tiny_ranks("tiny-out");
    assert_refused(2, "--max-size: expected", "flexpsctl prune --local --max-size 50");
    assert_refused(2, "--older-than: expected", "flexpsctl prune --local --older-than 30");
}
END_TEST

START_TEST(prune_spares_a_job_that_has_not_ended)
{
    struct cluster cluster = cluster_start(0, NULL);
    ctl_run(&cluster, 0, "cancel %s", cluster_submit(&cluster, job_tiny()));
    const char *id = cluster_submit(&cluster, job_generated(12));
    assert_number(ctl_json(&cluster, "prune --max-size 20K"), "kept", 2);
    assert_contains(ctl_run(&cluster, 0, "prune --max-size 0 --older-than 0s")->err, "still above");
    cluster_start_worker(&cluster, 1, NULL);
    ctl_run(&cluster, 0, "wait %s", id);
    assert_contains(ctl_run(&cluster, 0, "reproduce %s", id)->out, "The digest matched");
    assert_refused(6, "store.prune", "flexpsctl prune --server %s --token-file %s/user.token",
                   cluster.tcp_url, cluster.state_dir);
}
END_TEST

START_TEST(prune_waits_for_a_client_that_is_storing)
{
    struct cluster cluster = cluster_start(0, NULL);
    g_autoptr(GError) error = NULL;
    fps_client *client = fps_client_new(cluster.url, NULL);
    assert_ok(
        fps_client_call(client, FPS_STORE_PIN, &(struct fps_pin){0}, NULL, FPS_BULK_MS, &error),
        error);
    assert_refused(5, "still storing", "%s", ctl_line(&cluster, "prune --timeout 0"));
    struct command *prune = ctl_start(&cluster, "prune");
    fps_client_free(client);
    command_finish(prune, 0);
}
END_TEST

START_TEST(a_full_disk_can_be_pruned)
{
    const char *script = test_format("mkdir state; mount -t tmpfs -o size=16m none state; ctl='%s "
                                     "--state-dir state'; $ctl run %s --local; "
                                     "cat /dev/zero >state/fill || true; $ctl prune --max-size 0",
                                     test_build_path("flexpsctl"), job_tiny());
    assert_contains(command_run(0, "!unshare --mount sh -ec \"%s\"", script)->out, "Removed 1 run");
}
END_TEST

/* The client is frozen at its first blob of kept input, which a restart of the server then leaves
 * unpinned. */
START_TEST(input_that_was_pruned_during_upload_is_stored_again)
{
    struct cluster cluster = cluster_start(0, NULL);
    GString *edges = g_string_new(TINY_EDGES);
    for (unsigned line = 0; edges->len < 48 << 20; line++)
        g_string_append_printf(edges, "# %0100u\n", line);
    const char *job = job_tiny();
    test_write("tiny.txt", edges->str);
    g_string_free(edges, TRUE);
    /* This job waits for a worker, so its preparation stays. */
    cluster_submit(&cluster, test_format("%s --set keep_input=false --set name=other", job));
    const char *blobs = test_format("%s/store/blobs", cluster.state_dir);
    unsigned before = folder_count(blobs);
    struct command *run = ctl_start(&cluster, "run %s", job);
    AWAIT(folder_count(blobs) > before);
    command_freeze(run);
    command_kill(cluster.server);
    cluster_start_server(&cluster);
    ctl_run(&cluster, 0, "prune");
    command_thaw(run);
    cluster_start_worker(&cluster, 1, NULL);
    command_finish(run, 0);
    ctl_run(&cluster, 0, "export tiny run.tar");
}
END_TEST

START_TEST(runs_and_prunes_may_overlap)
{
    const char *job = job_generated(11);
    struct command *runs[3];
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++)
        runs[i] = command_start(
            "flexpsctl run %s --local --state-dir state --output out%zu --set units=%zu", job, i,
            i + 2);
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++) {
        struct test_exit result;
        AWAIT((ctl_on_state("prune"), test_process_wait(runs[i]->process, 0, &result, NULL)));
        command_finish(runs[i], 0);
    }
    const json_t *history = ctl_on_state("history");
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++)
        command_run(0, "flexpsctl reproduce %s --local --state-dir state",
                    fps_json_text_at(json_array_get(history, i), "id"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("history");
    TCase *tcase = system_case(suite, "history");
    tcase_add_test(tcase, a_run_records_what_it_used);
    tcase_add_test(tcase, input_is_kept_compressed_and_once_unless_a_job_opts_out);
    tcase_add_test(tcase, history_filters_by_name_app_state_and_date);
    tcase_add_test(tcase, history_compares_two_runs);
    tcase_add_test(tcase, prune_by_age_leaves_what_a_kept_run_shares);
    tcase_add_test(tcase, prune_by_size_removes_the_oldest_first);
    tcase_add_test(tcase, prune_spares_a_job_that_has_not_ended);
    tcase_add_test(tcase, prune_waits_for_a_client_that_is_storing);
    tcase_add_test(tcase, runs_and_prunes_may_overlap);
    tcase_add_test(tcase, input_that_was_pruned_during_upload_is_stored_again);
    test_add_unless(test_lacks_mounts(), tcase, a_full_disk_can_be_pruned);
    return suite;
}
