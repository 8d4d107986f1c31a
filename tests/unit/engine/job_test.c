/* Tests job files: defaults, error messages, overrides and preparation keys. */
#include "apps/app.h"
#include "common/base/text.h"
#include "tests/support/support.h"

#define PAGERANK "\"app\": \"pagerank\", \"input\": {\"path\": \"g.txt\"}"

static fps_job *load(const char *text, const char *override, GError **error)
{
    return fps_job_load(test_write("jobs/wiki.json", text), (const char *const[]){override, NULL},
                        error);
}

START_TEST(only_the_app_and_the_input_are_needed)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_job) job = load("\xef\xbb\xbf{" PAGERANK "}\r\n", NULL, &error);
    assert_ok(job != NULL, error);
    ck_assert_str_eq(job->name, "wiki");
    ck_assert_str_eq(job->input.path[0], test_path("jobs/g.txt"));
    ck_assert_str_eq(job->balance, "adaptive");
    ck_assert(job->iterations == 100 && job->seed == 1 && job->min_workers == 1);
}
END_TEST

static const char *const mistakes[][2] = {
    {"{" PAGERANK ", \"params\": {\"dampnig\": 1}}",
     "wiki.json: params.dampnig: unknown key; did you mean \"damping\"?"},
    {"{" PAGERANK ", \"iters\": 1}", "iters: unknown key"},
    {"{" PAGERANK ", \"path\": \"g\"}", "did you mean \"input.path\"?"},
    {"{" PAGERANK ", \"damping\": 0.9}", "did you mean \"params.damping\"?"},
    {"{" PAGERANK ", \"iterations\": 2.5}", "iterations: expected a whole number"},
    {"{" PAGERANK ", \"iterations\": \"5\"}", "not \"5\""},
    {"{" PAGERANK ", \"version\": 2}", "version: expected"},
    {"{" PAGERANK ", \"balance\": \"adaptiv\"}", "did you mean \"adaptive\"?"},
    {"{" PAGERANK ", \"name\": \"../x\"}", "name: expected"},
    {"{" PAGERANK ", \"seed\": 1, \"seed\": 2}", "duplicate object key"},
    {"{" PAGERANK ",}", "wiki.json:1:"},
    {"{\"app\": \"pagernak\"}", "did you mean \"pagerank\"?"},
    {"{\"app\": \"pagerank\"}", "input.path: missing"},
    {"{\"app\": \"pagerank\", \"input\": \"g.txt\"}", "input: expected an object"},
    {"{" PAGERANK ", \"test\": {\"holdout_every\": 10}}", "test: does not apply"},
    {"{}", "app: missing"},
    {"[]", "expected a JSON object"},
};

START_TEST(a_mistake_is_named_with_its_key)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(load(mistakes[_i][0], NULL, &error));
    assert_error(error, FPS_INVALID, mistakes[_i][1]);
}
END_TEST

START_TEST(an_override_is_json_or_text_with_paths_from_the_working_folder)
{
    g_autoptr(fps_job) counted = load("{" PAGERANK "}", "iterations=1e3", NULL);
    ck_assert_uint_eq(counted->iterations, 1000);
    g_autoptr(fps_job) moved = load("{" PAGERANK "}", "input.path=other.txt", NULL);
    g_autofree char *here = g_canonicalize_filename("other.txt", NULL);
    ck_assert_str_eq(moved->input.path[0], here);
}
END_TEST

START_TEST(a_resolved_job_resolves_to_itself)
{
    g_autoptr(fps_job) job = load("{" PAGERANK "}", "params.damping=0.12345678901234568", NULL);
    g_autofree char *resolved = fps_job_resolved(job);
    assert_contains(resolved, "0.12345678901234568");
    g_autoptr(fps_job) again = fps_job_parse(resolved, NULL);
    g_autofree char *twice = fps_job_resolved(again);
    ck_assert_str_eq(twice, resolved);
}
END_TEST

static struct fps_digest preparation_key(const char *override)
{
    test_write("jobs/g.txt", "1 2\n");
    g_autoptr(fps_job) job = load("{" PAGERANK "}", override, NULL);
    struct fps_data data = {0};
    struct fps_digest key;
    ck_assert(fps_job_open_data(job, (struct fps_resources){.threads = 1}, &data, NULL) &&
              fps_job_preparation_key(job, &data, &key, NULL));
    fps_data_clear(&data);
    return key;
}

static bool shares_preparation(const char *override)
{
    struct fps_digest keys[] = {preparation_key(NULL), preparation_key(override)};
    return fps_digest_equal(&keys[0], &keys[1]);
}

START_TEST(jobs_share_a_preparation_only_if_it_would_be_the_same)
{
    ck_assert(shares_preparation("params.damping=0.5") && shares_preparation("iterations=3"));
    ck_assert(!shares_preparation("params.undirected=true") &&
              !shares_preparation("params.weighted=true") && !shares_preparation("units=7"));
}
END_TEST

START_TEST(terminal_control_characters_are_escaped)
{
    g_autofree char *printable = fps_text_printable("a\x1b[2J\n\xc2\x9b\xff\xc3\xa9");
    ck_assert_str_eq(printable, "a\\x1b[2J\\x0a\\x9b\xef\xbf\xbd\xc3\xa9");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("job files");
    TCase *tcase = test_case(suite, "job");
    tcase_add_test(tcase, only_the_app_and_the_input_are_needed);
    tcase_add_loop_test(tcase, a_mistake_is_named_with_its_key, 0, G_N_ELEMENTS(mistakes));
    tcase_add_test(tcase, an_override_is_json_or_text_with_paths_from_the_working_folder);
    tcase_add_test(tcase, a_resolved_job_resolves_to_itself);
    tcase_add_test(tcase, jobs_share_a_preparation_only_if_it_would_be_the_same);
    tcase_add_test(tcase, terminal_control_characters_are_escaped);
    return suite;
}
