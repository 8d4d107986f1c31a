/* Tests that the man pages, the job schema and the examples keep up with the programs. */
#include "common/base/json.h"
#include "proto/rpc/methods.h"
#include "server/options.h"
#include "tests/support/support.h"
#include "worker/options.h"

#include <glob.h>

static const struct {
    const struct fps_daemon *daemon;
    const char *config, *unit;
} daemons[] = {
    {&fps_server_daemon, "conf/server.json", "systemd/flexps-server.service.in"},
    {&fps_worker_daemon, "conf/worker.json", "systemd/flexps-worker@.service.in"},
};

/* What one of our programs prints. It must succeed. */
#define OUTPUT_OF(...) output_of((const char *[]){__VA_ARGS__, NULL})

static const char *output_of(const char **argv)
{
    g_autofree char *out = NULL;
    g_autofree char *err = NULL;
    g_autoptr(GError) error = NULL;
    int status = 0;
    g_unsetenv("FLEXPS_SERVER");
    g_unsetenv("FLEXPS_TOKEN_FILE");
    g_unsetenv("FLEXPS_TLS_DIR");
    argv[0] = test_build_path(argv[0]);
    assert_ok(g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_DEFAULT, NULL, NULL, &out, &err,
                           &status, &error),
              error);
    ck_assert_msg(status == 0, "%s %s failed: %.1500s", argv[0], argv[1], err);
    return test_format("%s", out);
}

/* The first group of every match. There must be one, or the caller would check nothing. */
static GStrv find_all(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();
    g_autoptr(GMatchInfo) match = NULL;
    ck_assert_msg(g_regex_match(regex, text, 0, &match), "nothing matches %s", pattern);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *word = g_match_info_fetch(match, 1);
        g_strv_builder_add(found, word);
    }
    return g_strv_builder_end(found);
}

/* A mention in passing is not enough: the word must head a list item. */
static void assert_entry(const char *page, const char *macro, const char *word)
{
    g_autofree char *literal = g_regex_escape_string(word, -1);
    const char *pattern = test_format("^\\.It (.* )?%s %s( |$)", macro, literal);
    const char *text = test_read(test_source_path(page));
    ck_assert_msg(g_regex_match_simple(pattern, text, G_REGEX_MULTILINE, 0),
                  "%s has no entry \".It %s %s\"", page, macro, word);
}

static void assert_flags(const char *page, const char *help)
{
    g_auto(GStrv) flags = find_all("^  (?:-\\w, )?-(-[\\w-]+)", help);
    for (char **flag = flags; *flag != NULL; flag++)
        assert_entry(page, "Fl", *flag);
}

static void assert_keys(const json_t *schema, const char *prefix)
{
    json_t *keys = json_object_get(schema, "properties");
    for (void *at = json_object_iter(keys); at != NULL; at = json_object_iter_next(keys, at)) {
        const char *key = test_format("%s%s", prefix, json_object_iter_key(at));
        assert_entry("man/flexps-job.5", "Cm", key);
        assert_keys(json_object_iter_value(at), test_format("%s.", key));
    }
}

START_TEST(every_command_and_its_flags_are_in_the_manual)
{
    const char *help = OUTPUT_OF("flexpsctl", "--help");
    assert_flags("man/flexpsctl.1", help);
    g_auto(GStrv) commands = find_all("^  ([a-z]+) (?!\\[OPTION)", help);
    for (char **command = commands; *command != NULL; command++) {
        assert_entry("man/flexpsctl.1", "Cm", *command);
        assert_flags("man/flexpsctl.1", OUTPUT_OF("flexpsctl", *command, "--help"));
    }
}
END_TEST

/* The keys come from the table, because --check-config leaves out those that are unset. */
START_TEST(every_flag_and_key_of_a_daemon_is_in_its_manual)
{
    const struct fps_daemon *daemon = daemons[_i].daemon;
    assert_flags(test_format("man/%s.8", daemon->name), OUTPUT_OF(daemon->name, "--help"));
    for (const struct fps_setting *setting = daemon->settings; setting->name != NULL; setting++)
        assert_entry(test_format("man/%s.json.5", daemon->name), "Cm", setting->name);
    for (const struct fps_flag *flag = daemon->flags; flag->name != NULL; flag++)
        if (flag->environment != NULL)
            assert_entry(test_format("man/%s.8", daemon->name), "Ev", flag->environment);
}
END_TEST

START_TEST(every_credential_of_a_unit_is_in_its_manual)
{
    const char *unit = test_read(test_source_path(daemons[_i].unit));
    g_auto(GStrv) files = find_all("^LoadCredential=.*:(.*)", unit);
    for (char **file = files; *file != NULL; file++)
        assert_entry(test_format("man/%s.8", daemons[_i].daemon->name), "(Pa|,)", *file);
}
END_TEST

/* The names come from the source, since a server lists only the metrics that have samples. */
START_TEST(every_metric_is_in_the_manual)
{
    const char *source = test_read(test_source_path("server/monitor/metrics.c"));
    g_auto(GStrv) names = find_all("\"((?:flexps|process)_\\w+)\"", source);
    for (char **name = names; *name != NULL; name++)
        assert_entry("man/flexps-server.8", "Va", *name);
}
END_TEST

START_TEST(every_page_has_examples_and_is_named_in_the_overview)
{
    const char *overview = test_read(test_source_path("man/flexps.7"));
    glob_t pages;
    ck_assert_int_eq(glob(test_source_path("man/*.[1-8]"), 0, NULL, &pages), 0);
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        assert_contains(test_read(pages.gl_pathv[i]), "\n.Sh EXAMPLES\n");
        g_autofree char *reference = g_path_get_basename(pages.gl_pathv[i]);
        *strrchr(reference, '.') = ' ';
        if (!g_str_equal(reference, "flexps 7"))
            assert_contains(overview, test_format("\n.Xr %s", reference));
    }
    globfree(&pages);
}
END_TEST

START_TEST(every_key_of_a_job_is_in_the_manual)
{
    g_autoptr(json_t) schema = json_loads(OUTPUT_OF("flexpsctl", "schema"), 0, NULL);
    const json_t *apps = json_object_get(schema, "allOf");
    ck_assert_uint_gt(json_array_size(apps), 0);
    assert_keys(schema, "");
    for (size_t i = 0; i < json_array_size(apps); i++)
        assert_keys(json_object_get(json_array_get(apps, i), "then"), "");
}
END_TEST

START_TEST(every_method_is_in_the_protocol_page)
{
    const char *page = test_read(test_source_path("docs/protocol.md"));
    for (size_t i = 0; i < FPS_METHOD_COUNT; i++)
        assert_contains(page, test_format("| `%s` |", fps_methods[i].name));
}
END_TEST

START_TEST(every_path_in_the_architecture_page_exists)
{
    g_autoptr(GRegex) regex =
        g_regex_new("`((?:apps|common|ctl|proto|server|tests|worker)/[^`]*)`", 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    ck_assert(g_regex_match(regex, test_read(test_source_path("docs/architecture.md")), 0, &match));
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *path = g_match_info_fetch(match, 1);
        ck_assert_msg(g_file_test(test_source_path(path), G_FILE_TEST_EXISTS), "no %s", path);
    }
}
END_TEST

START_TEST(the_shipped_schema_is_current)
{
    const char *shipped = test_read(test_source_path("conf/job.schema.json"));
    ck_assert_msg(g_str_equal(shipped, OUTPUT_OF("flexpsctl", "schema")),
                  "out of date; run: build/flexpsctl schema >conf/job.schema.json");
}
END_TEST

START_TEST(every_example_job_passes_its_check)
{
    glob_t jobs;
    ck_assert_int_eq(glob(test_source_path("conf/examples/*.json"), 0, NULL, &jobs), 0);
    for (size_t i = 0; i < jobs.gl_pathc; i++)
        OUTPUT_OF("flexpsctl", "check", jobs.gl_pathv[i], "--state-dir", test_path("state"));
    globfree(&jobs);
}
END_TEST

START_TEST(an_example_config_passes_its_check)
{
    OUTPUT_OF(daemons[_i].daemon->name, "--check-config", "--config",
              test_source_path(daemons[_i].config));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("manual");
    TCase *pages = test_case(suite, "pages");
    tcase_add_test(pages, every_command_and_its_flags_are_in_the_manual);
    tcase_add_loop_test(pages, every_flag_and_key_of_a_daemon_is_in_its_manual, 0,
                        G_N_ELEMENTS(daemons));
    tcase_add_loop_test(pages, every_credential_of_a_unit_is_in_its_manual, 0,
                        G_N_ELEMENTS(daemons));
    tcase_add_test(pages, every_metric_is_in_the_manual);
    tcase_add_test(pages, every_page_has_examples_and_is_named_in_the_overview);
    tcase_add_test(pages, every_key_of_a_job_is_in_the_manual);
    tcase_add_test(pages, every_method_is_in_the_protocol_page);
    tcase_add_test(pages, every_path_in_the_architecture_page_exists);
    TCase *examples = test_case(suite, "examples");
    tcase_add_test(examples, the_shipped_schema_is_current);
    tcase_add_test(examples, every_example_job_passes_its_check);
    tcase_add_loop_test(examples, an_example_config_passes_its_check, 0, G_N_ELEMENTS(daemons));
    return suite;
}
