/* The three programs under ulimit -v and -d, and under a CPU quota. */
#include "tests/support/quota.h"
#include "tests/support/system/jobs.h"

static const char *const resources[] = {"as", "data"};
static const char *const options[] = {"ulimit -v allows", "ulimit -d allows"};

static const char *limited(int resource, unsigned mib, const char *program)
{
    return test_format("!prlimit --%s=%u %s", resources[resource], mib << 20,
                       test_build_path(program));
}

/* mf uses OpenBLAS, which needs a large buffer for each call at once. */
START_TEST(a_local_run_works_under_a_sensible_limit)
{
    command_run(0, "flexpsctl generate ratings --output ratings.txt");
    test_write("job.json",
               "{\"app\": \"mf\", \"iterations\": 2, \"input\": {\"path\": \"ratings.txt\"}}");
    const char *arguments = "run job.json --local --workers 1 --threads 8 --json";
    const char *out = command_run(0, "%s %s", limited(_i, 400, "flexpsctl"), arguments)->out;
    ck_assert_str_eq(fps_json_text_at(system_json(out), "model_digest"),
                     fps_json_text_at(system_json(command_run(0, "flexpsctl %s", arguments)->out),
                                      "model_digest"));
}
END_TEST

START_TEST(a_client_without_address_space_says_so_and_cleans_up)
{
    test_write("huge.mtx", "%%MatrixMarket matrix coordinate pattern general\n"
                           "10000000 10000000 1\n1 2\n");
    test_write("job.json", "{\"app\": \"pagerank\", \"input\": {\"path\": \"huge.mtx\"}}");
    ck_assert_int_eq(g_mkdir_with_parents("temporary", 0700), 0);
    struct command *run = command_run(1, "TMPDIR=%s %s run job.json --local --json",
                                      test_path("temporary"), limited(0, 250, "flexpsctl"));
    assert_contains(run->err, "flexpsctl: out of memory: ");
    assert_contains(run->err, "ulimit -v allows 250 MiB");
    assert_number(system_json(run->out), "status", 1);
    ck_assert_uint_eq(folder_count("temporary"), 0);
}
END_TEST

START_TEST(a_worker_that_cannot_start_its_threads_says_so)
{
    struct command *run = command_run(1, "%s run %s --local --workers 1 --threads 250",
                                      limited(_i, 200, "flexpsctl"), job_tiny());
    assert_contains(run->err, "out of memory: cannot start a thread");
    assert_contains(run->err, options[_i]);
}
END_TEST

START_TEST(a_worker_without_room_for_openblas_says_so)
{
    test_write("ratings.txt", "a x 1\nb y 2\na y 3\n");
    test_write("job.json", "{\"app\": \"mf\", \"input\": {\"path\": \"ratings.txt\"}}");
    assert_contains(command_run(1, "%s run job.json --local", limited(1, 120, "flexpsctl"))->err,
                    "OpenBLAS needs 129 MiB more");
}
END_TEST

START_TEST(default_threads_obey_a_cpu_quota)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(test_quota) quota = test_quota_new(70, &error);
    assert_ok(quota != NULL, error);
    struct command *check = command_launch((struct test_launch){.cgroup = test_quota_folder(quota)},
                                           "flexps-worker --check-config");
    assert_number(system_json(command_finish(check, 0)->out), "threads", 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("process limits");
    TCase *tcase = system_case(suite, "limits");
    const struct test_skip *skip = test_under_sanitizer("it needs terabytes of address space");
    if (skip == NULL)
        skip = test_lacks_programs("prlimit");
    test_add_loop_unless(skip, tcase, a_local_run_works_under_a_sensible_limit, 0, 2);
    test_add_unless(skip, tcase, a_client_without_address_space_says_so_and_cleans_up);
    test_add_loop_unless(skip, tcase, a_worker_that_cannot_start_its_threads_says_so, 0, 2);
    test_add_unless(skip, tcase, a_worker_without_room_for_openblas_says_so);
    test_add_unless(test_lacks_quotas(), tcase, default_threads_obey_a_cpu_quota);
    return suite;
}
