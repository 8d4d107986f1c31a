/* Tests that federated sites reach a shared schema, and keep their records private. */
#include "apps/api/site_data.h"
#include "tests/support/data/tabular.h"

#define CSV "'format': 'csv'"
#define COLOURS CSV ", 'columns': {'categorical': 'c', 'label': 'y'}"
#define PLAIN "a,b,y\n1,2,0\n3,4,1\n"

static app_runner *federated_job(const char *input, const char *more)
{
    g_autoptr(GError) error = NULL;
    app_runner *run = tabular_job(test_format("'dataset': 'd', %s", input), more, &error);
    assert_ok(run != NULL, error);
    return run;
}

/* Sites are named by their paths, which end in /site1 and so on. */
static bool federate(app_runner *run, const char *const texts[3], GError **error)
{
    const char *paths[4] = {0};
    for (size_t i = 0; i < 3 && texts[i] != NULL; i++)
        paths[i] = test_write(test_format("site%zu", i + 1), texts[i]);
    return app_runner_prepare_federated(run, paths, error);
}

static const struct {
    const char *input, *sites[3], *expected;
} mergeable[] = {
    {COLOURS,
     {"a,c,y\n1,red,cat\n", "Y;C;A\ndog;blue;2,5\n"},
     "cat a:1 c=red:1;dog a:2.5 c=blue:1;"},
    {CSV, {"a,y\n1,0\n", ",a,y\n0,,1.0\n"}, "0 a:1;1 a=:1;"},
    {CSV, {"1,2,0\n", "3,4,1\n"}, "0 1:1 2:2;1 1:3 2:4;"},
    {CSV, {"a,y\n1,0\n", "a,y\n2,1\n", "z,a,y\n9,3,1\n"}, "0 a:1;1 a:2;1 a:3;"},
    {"'scale': 2", {"1 7:1\n", "-1 2:1 9:2\n"}, "1 7:2;-1 2:2 9:4;"},
};

START_TEST(sites_that_differ_get_one_shared_schema)
{
    g_autoptr(app_runner) run = federated_job(mergeable[_i].input, NULL);
    g_autoptr(GError) error = NULL;
    assert_ok(federate(run, mergeable[_i].sites, &error), error);
    g_autoptr(fps_tabular_schema) schema = tabular_schema(run);
    const char *text = "";
    FPS_EACH (site, run->sites)
        text = test_format("%s%s;", text, show_unit(site->input, schema));
    ck_assert_str_eq(text, mergeable[_i].expected);
}
END_TEST

static const char *const mismatches[][2] = {
    {"a,y\n1,0\n", "it has no column \"b\""},
    {"a,y,b\n1,0,1\n", "its label is the column \"b\", not \"y\""},
    {"1,2,0\n", "its data is a table without a header"},
};

START_TEST(a_site_that_does_not_fit_is_named)
{
    g_autoptr(app_runner) run = federated_job(CSV, NULL);
    g_autoptr(GError) error = NULL;
    ck_assert(!federate(run, (const char *[]){mismatches[_i][0], PLAIN, PLAIN}, &error));
    assert_contains(error->message, "site1: it does not match site ");
    assert_contains(error->message, mismatches[_i][1]);
}
END_TEST

START_TEST(held_out_and_skipped_records_are_counted)
{
    g_autoptr(app_runner) run =
        federated_job(CSV ", 'on_error': 'skip'", "'test': {'holdout_every': 3}");
    g_autoptr(GError) error = NULL;
    assert_ok(federate(run, (const char *[]){PLAIN "5,6,0\n7,0\n", PLAIN, NULL}, &error), error);
    ck_assert_uint_eq(run->builder->plan.records_read, 5);
    ck_assert_uint_eq(run->builder->plan.records_skipped, 1);
    ck_assert_uint_eq(run->sites.at[0].records, 2);
}
END_TEST

START_TEST(a_test_file_is_read_with_the_shared_schema)
{
    const char *path = test_write("test.csv", "y,c\n1,red\n2,green\n");
    g_autoptr(app_runner) run = federated_job(COLOURS, test_format("'test': {'path': '%s'}", path));
    g_autoptr(GError) error = NULL;
    assert_ok(federate(run, (const char *[]){"c,y\nblue,0\n", "c,y\nred,1\n", NULL}, &error),
              error);
    g_autoptr(fps_tabular_schema) schema = tabular_schema(run);
    ck_assert_str_eq(show_unit(app_runner_unit(run, FPS_MAX_SITES), schema),
                     "test 1 c=red:1 | test ?");
}
END_TEST

/* Profiles a site's data or, given a schema, loads the data. */
static bool load_site(app_runner *run, const char *text, GBytes *schema, GError **error)
{
    struct fps_data data = {0};
    struct fps_site_unit unit = {0};
    ck_assert(
        fps_site_open_data(run->job, test_write("secret", text), run->resources, &data, NULL));
    g_autoptr(GBytes) profile =
        schema == NULL ? fps_tabular_profile(run->job, &data, true, error) : NULL;
    bool ok = schema == NULL ? profile != NULL
                             : fps_tabular_load_site(run->job, &data, true, schema, &unit, error);
    g_bytes_unref(unit.input);
    fps_data_clear(&data);
    return ok;
}

static const char *const late_sites[][2] = {
    {"a,b,y\n1,2,7\n", "it has the class \"7\", which the job started without"},
    {"a,y\n1,0\n", "it has no column \"b\""},
};

START_TEST(a_late_site_that_does_not_fit_says_why)
{
    g_autoptr(app_runner) run = federated_job(CSV, NULL);
    g_autoptr(GError) error = NULL;
    assert_ok(federate(run, (const char *[]){PLAIN, NULL, NULL}, &error), error);
    GBytes *schema = fps_plan_builder_artifact(run->builder, FPS_SCHEMA_ARTIFACT, NULL);
    ck_assert(!load_site(run, late_sites[_i][0], schema, &error));
    assert_error(error, FPS_CONFLICT, late_sites[_i][1]);
}
END_TEST

#define FIVE(name) "1," name "a\n1," name "b\n1," name "c\n1," name "d\n1," name "e\n"

static const struct {
    const char *input, *text;
    enum fps_status status;
    const char *message;
} refusals[] = {
    {CSV, "name,y\nsecret,0\nsecret,1\n", FPS_CONFLICT, "the column \"name\" holds words"},
    {COLOURS, "1,secret,0\n1,secret,1\n", FPS_CONFLICT, "no column is named \"y\""},
    {CSV ", 'header': true", "1,secret,secret\n2,secret,x\n", FPS_CONFLICT, "could be a record"},
    {CSV ", 'header': true", "31.5,62,0\n2,3,1\n", FPS_CONFLICT, "could be a record"},
    {CSV ", 'columns': {'categorical': 1}", "secret,flu\nx,cold\nx,cold\n", FPS_CONFLICT,
     "set input.header"},
    {CSV, "a,name\n" FIVE("secret") FIVE("p") FIVE("q") FIVE("r"), FPS_CONFLICT,
     "a label of their own"},
    {"'header': true", "1 1:secret\n", FPS_CONFLICT, "input.header: does not apply"},
    {CSV, PLAIN "secret,1,0\n", FPS_INVALID, "secret:4: \"secret\" is not a number"},
    {CSV, "secret,1,0\n1,2,1\n", FPS_INVALID, "secret:1: \"secret\" is not a number"},
    {CSV ", 'classes': [0, 1]", PLAIN "1,1,secret\n", FPS_INVALID, "is not in input.classes"},
};

START_TEST(what_a_site_sends_quotes_no_record_or_path)
{
    g_autoptr(app_runner) run = federated_job(refusals[_i].input, NULL);
    g_autoptr(GError) error = NULL;
    ck_assert(!load_site(run, refusals[_i].text, NULL, &error));
    assert_error(error, refusals[_i].status, refusals[_i].message);
    ck_assert(refusals[_i].status != FPS_CONFLICT || strstr(error->message, "secret") == NULL);
}
END_TEST

START_TEST(a_damaged_profile_is_a_mismatch)
{
    g_autoptr(app_runner) run = federated_job(CSV, NULL);
    g_autoptr(GBytes) bytes = g_bytes_new_static("{}", 2);
    struct fps_site_profile profile = {"a", .description = bytes};
    ck_assert(!fps_tabular_merge_profiles(run->job, &profile, 1, true,
                                          (struct fps_encoding_policy){0}, run->builder, NULL));
    assert_contains(profile.mismatch, "damaged");
    g_free(profile.mismatch);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tabular sites");
    TCase *tcase = test_case(suite, "sites");
    tcase_add_loop_test(tcase, sites_that_differ_get_one_shared_schema, 0, G_N_ELEMENTS(mergeable));
    tcase_add_loop_test(tcase, a_site_that_does_not_fit_is_named, 0, G_N_ELEMENTS(mismatches));
    tcase_add_test(tcase, held_out_and_skipped_records_are_counted);
    tcase_add_test(tcase, a_test_file_is_read_with_the_shared_schema);
    tcase_add_loop_test(tcase, a_late_site_that_does_not_fit_says_why, 0, G_N_ELEMENTS(late_sites));
    tcase_add_loop_test(tcase, what_a_site_sends_quotes_no_record_or_path, 0,
                        G_N_ELEMENTS(refusals));
    tcase_add_test(tcase, a_damaged_profile_is_a_mismatch);
    return suite;
}
