/* Stored data: old formats still open, newer ones are refused, and damage is repaired or
 * reported. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include "proto/wire/messages.h"

#include <sqlite3.h>

static void copy_fixture(const char *name, const char *to)
{
    folder_copy(test_source_path(test_format("tests/fixtures/%s", name)), to);
}

START_TEST(a_state_folder_of_format_1_still_serves)
{
    struct cluster cluster = cluster_new(NULL);
    copy_fixture("state-1", cluster.state_dir);
    cluster_start_server(&cluster);
    assert_member(ctl_json(&cluster, "fetch tiny --output old"), "owner", "demo");
    assert_tiny_ranks("old");
    ck_assert_ptr_nonnull(cluster_event(&cluster, "tiny", "job_succeeded"));

    cluster_start_worker(&cluster, 1, NULL);
    ctl_run(&cluster, 0, "run %s --set units=2", job_tiny());
    assert_tiny_ranks("tiny-out");
    ck_assert_uint_eq(json_array_size(ctl_json(&cluster, "jobs")), 2);
}
END_TEST

START_TEST(kept_input_of_format_1_outlasts_pruning_and_runs_again)
{
    copy_fixture("records-1", "state");
    command_run(0, "flexpsctl prune --state-dir state");
    assert_contains(command_run(0, "flexpsctl reproduce tiny --local --state-dir state")->out,
                    "The digest matched");
    assert_tiny_ranks("tiny-reproduced");
}
END_TEST

static size_t count_unfetched(void)
{
    const char *out =
        command_run(0, "flexpsctl prune --older-than 0s --dry-run --state-dir state --json")->out;
    return json_array_size(fps_json_at(system_json(out), "unfetched"));
}

static void edit_catalog(const char *sql)
{
    sqlite3 *catalog = NULL;
    ck_assert_int_eq(sqlite3_open("state/catalog.db", &catalog), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(catalog, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(catalog);
}

/* The fixture's job ran under --local, and a cluster's jobs are resumable. */
START_TEST(of_format_1_only_local_runs_count_as_fetched)
{
    copy_fixture("state-1", "state");
    edit_catalog(test_format("UPDATE jobs SET resumable = %d", _i));
    ck_assert_uint_eq(count_unfetched(), (size_t)_i);
}
END_TEST

START_TEST(a_catalog_of_format_2_still_serves)
{
    struct cluster cluster = cluster_new(NULL);
    copy_fixture("state-2", "state");
    ck_assert_uint_eq(count_unfetched(), 1);
    cluster.state_dir = "state";
    cluster_start_server(&cluster);
    ctl_run(&cluster, 0, "prune");
    ctl_run(&cluster, 0, "fetch tiny");
    assert_tiny_ranks("tiny-out");
    assert_contains(test_read("tiny-out/rounds.jsonl"), "\"round\":1,");
    ck_assert_ptr_nonnull(cluster_event(&cluster, "tiny", "job_succeeded"));
    ctl_run(&cluster, 0, "fetch films");
    ck_assert_uint_gt(strlen(test_read("films-out/seen.bin")), 0);
}
END_TEST

START_TEST(a_job_resumes_from_a_checkpoint_of_format_1)
{
    struct cluster cluster = cluster_new(NULL);
    copy_fixture("checkpoint-1", cluster.state_dir);
    cluster_start_server(&cluster);
    cluster_start_shard_server(&cluster);
    cluster_start_worker(&cluster, 1, NULL);
    assert_number(ctl_json(&cluster, "wait pets"), "iterations", 30);
    ck_assert_double_gt(
        fps_json_number_at(cluster_event(&cluster, "pets", "job_restarted"), "round"), 0);
    assert_contains(ctl_run(&cluster, 0, "fetch pets")->out, "kitten");
}
END_TEST

/* Runs the fixture's job to its end from the checkpoint after `round`, and returns its summary. */
static json_t *resume(const char *fixture, const char *job, double round)
{
    struct cluster cluster = cluster_new(NULL);
    copy_fixture(fixture, cluster.state_dir);
    cluster_start_server(&cluster);
    cluster_start_worker(&cluster, 1, NULL);
    json_t *summary = ctl_json(&cluster, "wait %s", job);
    assert_number(cluster_event(&cluster, job, "job_restarted"), "round", round);
    return summary;
}

/* The checkpoint is from the second of three values of l2. Without its L-BFGS history the job would
 * take other steps, and without the sweep's best metrics it would keep another model. */
START_TEST(a_sweep_resumes_from_the_solver_state_in_a_checkpoint_of_format_1)
{
    json_t *summary = resume("checkpoint-1-lbfgs", "svm", 517);
    assert_number(summary, "rounds", 1270);
    ck_assert_double_eq_tol(fps_json_number_at(summary, "metrics.objective"), 11.8294872613865,
                            1e-9);
}
END_TEST

/* Only the base has the fitted pipeline, and only the delta the latest weights and Adam's state. */
START_TEST(a_job_resumes_from_a_base_and_a_delta_of_format_2)
{
    json_t *summary = resume("checkpoint-2", "scaled", 62);
    assert_number(summary, "rounds", 303);
    ck_assert_double_eq_tol(fps_json_number_at(summary, "metrics.objective"), 17.6516409809794,
                            1e-6);
}
END_TEST

START_TEST(an_output_folder_of_format_1_serves_as_init_and_can_be_replaced)
{
    copy_fixture("output-1", "tiny-out");
    command_run(0, "flexpsctl run %s --local --set init=tiny-out --set iterations=1", job_tiny());
    assert_number(system_json(test_read("tiny-out/summary.json")), "iterations", 1);
    assert_tiny_ranks("tiny-out");
}
END_TEST

static void assert_state_is_too_new(const char *part)
{
    assert_refused(1, part, "flexps-server --state-dir state --listen ipc://server.sock");
    assert_refused(1, "cannot read; upgrade it", "flexpsctl jobs --local --state-dir state");
}

START_TEST(a_newer_catalog_is_refused)
{
    copy_fixture("state-1", "state");
    edit_catalog("PRAGMA user_version = 99");
    assert_state_is_too_new("catalog.db has format 99");
}
END_TEST

START_TEST(a_newer_store_or_cache_is_refused)
{
    test_write("state/store/format", "flexps store 99\n");
    assert_state_is_too_new("flexps store 99");
    assert_refused(78, "flexps store 99",
                   "flexps-worker --server ipc://nobody.sock --cache-dir state/store");
}
END_TEST

START_TEST(a_newer_job_file_or_output_folder_is_refused)
{
    assert_refused(2, "version", "flexpsctl run %s --local --set version=99", job_tiny());
    copy_fixture("output-1", "newer");
    json_t *summary = system_json(test_read("newer/summary.json"));
    json_object_set_new(summary, "version", json_integer(99));
    ck_assert_int_eq(json_dump_file(summary, "newer/summary.json", 0), 0);
    assert_refused(2, "has format 99", "flexpsctl run tiny.json --local --set init=newer");
    assert_refused(2, "has format 99", "flexpsctl check tiny.json --set init=newer");
    assert_refused(2, "has format 99", "flexpsctl run tiny.json --local --output newer");
}
END_TEST

/* Which blobs to damage. Each choice is detected at a different step: a plan before all else, a
 * unit only by a worker. */
enum targets {
    EVERY_BLOB,
    ALL_BUT_PLANS,
    UNITS_ONLY,
    TARGETS_COUNT,
};

static bool is_target(enum targets targets, const char *path, GBytes *blob)
{
    g_autofree char *name = g_path_get_basename(path);
    struct fps_plan plan = {0};
    bool is_plan = fps_plan_decode(blob, &plan, NULL);
    fps_plan_clear(&plan);
    return targets == UNITS_ONLY
               ? g_file_test(test_format("cache-w1/blobs/%s", name), G_FILE_TEST_EXISTS)
               : targets == EVERY_BLOB || !is_plan;
}

static void damage_blobs(const char *store, enum targets targets)
{
    g_auto(GStrv) paths = folder_paths(test_format("%s/blobs", store));
    unsigned count = 0;
    for (char **path = paths; *path != NULL; path++) {
        g_autofree char *data = NULL;
        gsize size_bytes = 0;
        ck_assert(g_file_get_contents(*path, &data, &size_bytes, NULL) && size_bytes > 0);
        g_autoptr(GBytes) blob = g_bytes_new(data, size_bytes);
        if (!is_target(targets, *path, blob))
            continue;
        data[size_bytes / 2] ^= 1;
        test_write_bytes(*path, data, size_bytes);
        count++;
    }
    ck_assert_uint_gt(count, 0);
}

/* Runs the ring, stops the only worker, damages the store, and returns the ring's digest. */
static const char *run_and_damage(struct cluster *cluster, enum targets targets)
{
    const char *digest = cluster_digest(cluster, job_ring(5));
    command_stop(cluster->workers[0]);
    damage_blobs(test_format("%s/store", cluster->state_dir), targets);
    return digest;
}

START_TEST(a_damaged_cache_heals)
{
    struct cluster cluster = cluster_start(1, NULL);
    const char *digest = cluster_digest(&cluster, job_ring(5));
    damage_blobs("cache-w1", EVERY_BLOB);
    ck_assert_str_eq(cluster_digest(&cluster, job_ring(5)), digest);
    g_auto(GStrv) paths = folder_paths("cache-w1/blobs");
    for (char **path = paths; *path != NULL; path++) {
        g_autofree char *data = NULL;
        gsize size_bytes = 0;
        ck_assert(g_file_get_contents(*path, &data, &size_bytes, NULL));
        struct fps_digest found = fps_digest_of(data, size_bytes);
        struct fps_digest_text name = fps_digest_text(&found);
        assert_contains(*path, name.hex);
    }
}
END_TEST

START_TEST(a_damaged_store_heals_in_one_local_run)
{
    struct cluster cluster = cluster_start(1, NULL);
    const char *digest = run_and_damage(&cluster, (enum targets)_i);
    command_stop(cluster.server);
    struct command *run = command_run(0, "flexpsctl run %s --local --state-dir %s --json",
                                      job_ring(5), cluster.state_dir);
    ck_assert_str_eq(summary_digest(system_json(run->out)), digest);
}
END_TEST

START_TEST(a_damaged_store_heals_for_a_detached_job)
{
    struct cluster cluster = cluster_start(1, NULL);
    const char *digest = run_and_damage(&cluster, (enum targets)_i);
    cluster_start_worker(&cluster, 1, NULL);
    const char *id = cluster_submit(&cluster, job_ring(5));
    ck_assert_str_eq(summary_digest(ctl_json(&cluster, "wait %s", id)), digest);
    ctl_run(&cluster, 0, "fetch %s", id);
}
END_TEST

START_TEST(a_damaged_model_is_never_delivered)
{
    copy_fixture("state-1", "state");
    damage_blobs("state/store", ALL_BUT_PLANS);
    assert_refused(4, "was damaged", "flexpsctl fetch tiny --local --state-dir state");
    ck_assert(!g_file_test("tiny-out", G_FILE_TEST_EXISTS));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stored");
    TCase *formats = system_case(suite, "formats");
    tcase_add_test(formats, a_state_folder_of_format_1_still_serves);
    tcase_add_test(formats, kept_input_of_format_1_outlasts_pruning_and_runs_again);
    tcase_add_loop_test(formats, of_format_1_only_local_runs_count_as_fetched, 0, 2);
    tcase_add_test(formats, a_catalog_of_format_2_still_serves);
    tcase_add_test(formats, a_job_resumes_from_a_checkpoint_of_format_1);
    tcase_add_test(formats, a_sweep_resumes_from_the_solver_state_in_a_checkpoint_of_format_1);
    tcase_add_test(formats, a_job_resumes_from_a_base_and_a_delta_of_format_2);
    tcase_add_test(formats, an_output_folder_of_format_1_serves_as_init_and_can_be_replaced);
    tcase_add_test(formats, a_newer_catalog_is_refused);
    tcase_add_test(formats, a_newer_store_or_cache_is_refused);
    tcase_add_test(formats, a_newer_job_file_or_output_folder_is_refused);

    TCase *damage = system_case(suite, "damage");
    tcase_add_test(damage, a_damaged_cache_heals);
    tcase_add_loop_test(damage, a_damaged_store_heals_in_one_local_run, 0, TARGETS_COUNT);
    tcase_add_loop_test(damage, a_damaged_store_heals_for_a_detached_job, 0, TARGETS_COUNT);
    tcase_add_test(damage, a_damaged_model_is_never_delivered);
    return suite;
}
