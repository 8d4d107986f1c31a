/* Checkpoints of format 3, of a job and of named tables, keep opening. */
#include "tests/support/system/client.h"
#include "tests/support/system/events.h"
#include "tests/support/system/jobs.h"

static struct cluster start_on_fixture(const char *name)
{
    struct cluster cluster = cluster_new(NULL);
    folder_copy(test_source_path(test_format("tests/fixtures/%s", name)), cluster.state_dir);
    cluster_start_server(&cluster);
    ctl_run(&cluster, 0, "verify");
    return cluster;
}

/* Only the base has the fitted pipeline, and only the delta the latest weights and Adam's state. */
START_TEST(a_job_resumes_from_a_base_and_a_delta)
{
    struct cluster cluster = start_on_fixture("checkpoint-3");
    cluster_start_worker(&cluster, 1, NULL);
    json_t *summary = ctl_json(&cluster, "wait scaled");
    assert_number(cluster_event(&cluster, "scaled", "job_restarted"), "round", 188);
    assert_number(summary, "rounds", 303);
    ck_assert_double_eq_tol(fps_json_number_at(summary, "metrics.objective"), 17.6516409809794,
                            1e-6);
}
END_TEST

/* Each table's first delta has had a gradient of -2 at the keys 1, 2 and 3, under a momentum of
 * 0.5. Its second has that once more at the key 2, and the removal of the key 3. */
START_TEST(tables_open_from_their_base_and_deltas)
{
    static const float stored[] = {2, 5, 0}, after_a_step[] = {3, 6.5F, 0};
    struct cluster cluster = start_on_fixture("tables-3");
    const char *name = _i ? "sparse" : "dense";
    g_autoptr(flexps_table) table =
        client_open((struct flexps_options){.server = cluster.url}, name);
    assert_number(client_table_status(&cluster, name), "rows", _i ? 2 : 4);
    for (uint64_t key = 1; key <= 3; key++) {
        ck_assert_float_eq(client_get(table, key), stored[key - 1]);
        MUST(client_add(table, key, 0));
        ck_assert_float_eq(client_get(table, key), after_a_step[key - 1]);
    }
    ck_assert_uint_eq(events_count(&cluster, "table_rolled_back", ""), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("checkpoint format 3");
    TCase *tcase = system_case(suite, "formats");
    tcase_add_test(tcase, a_job_resumes_from_a_base_and_a_delta);
    tcase_add_loop_test(tcase, tables_open_from_their_base_and_deltas, 0, 2);
    return suite;
}
