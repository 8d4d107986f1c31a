/* flexpsctl report, on real and made-up output folders, and as a browser reads it. */
#include "tests/support/system/cluster.h"
#include "tests/support/system/jobs.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MARKUP "<img src=x>'&"
#define MARKUP_AS_TEXT "&lt;img src=x&gt;'&amp;"
#define WORKER_ROW "<tr class='worker'>"

enum {
    MAX_PAGE_BYTES = 1000000
};

static unsigned count_of(const char *text, const char *part)
{
    unsigned count = 0;
    for (; (text = strstr(text, part)) != NULL; text++)
        count++;
    return count;
}

static const char *report(const char *folder)
{
    const json_t *result = system_json(command_run(0, "flexpsctl report %s --json", folder)->out);
    const char *page = test_read(fps_json_text_at(result, "report"));
    assert_number(result, "bytes", (double)strlen(page));
    ck_assert_uint_lt(strlen(page), MAX_PAGE_BYTES);
    ck_assert(!g_regex_match_simple("[^a-z](nan|inf)(?![a-z])", page, 0, 0));
    return page;
}

/* The page as Chromium holds it after loading. */
static const char *browse(const char *folder)
{
    g_autofree char *url =
        g_filename_to_uri(test_path(test_format("%s/report.html", folder)), NULL, NULL);
    const char *argv[] = {"chromium",
                          "--headless",
                          "--disable-gpu",
                          "--disable-quic",
                          "--no-first-run",
                          "--disable-background-networking",
                          "--disable-component-update",
                          "--disable-sync",
                          "--host-resolver-rules=MAP * ~NOTFOUND",
                          test_format("--user-data-dir=%s", test_path("browser")),
                          "--dump-dom",
                          url,
                          geteuid() == 0 ? "--no-sandbox" : NULL,
                          NULL};
    const char *environment[] = {test_format("HOME=%s", test_path("home")), "XDG_CONFIG_HOME",
                                 "XDG_CACHE_HOME", NULL};
    struct test_launch launch = {.argv = argv, .environment = environment, .out_path = "dom.html"};
    struct test_exit exit;
    g_autoptr(GError) error = NULL;
    assert_ok(test_process_run(&launch, AWAIT_TIMEOUT_SECONDS, &exit, &error), error);
    ck_assert_int_eq(exit.status, 0);
    system_reap_orphans();
    return test_read("dom.html");
}

static void write_summary(unsigned rounds)
{
    test_write("made/summary.json",
               test_format("{\"version\": 1, \"name\": \"</title>" MARKUP
                           "\", \"model_digest\": \"d\", \"files\": [], "
                           "\"rounds\": %u, \"workers\": [{\"name\": \"idle\", \"units\": 0}]}",
                           rounds));
    test_write("made/events.jsonl", "");
}

/* Worker w misses round w, and each is slower than the last. `metrics` are appended to one metric
 * that decreases. */
static void make_folder(unsigned workers, unsigned rounds, const char *metrics)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    for (unsigned r = 1; r <= rounds; r++) {
        g_string_append_printf(lines, "{\"seconds\":2,\"metrics\":{\"fall\":%g%s},\"workers\":[",
                               1.0 / r, metrics);
        for (unsigned w = 0; w < workers; w++)
            if (w != r)
                g_string_append_printf(
                    lines,
                    "%s{\"name\":\"%s%u\",\"predicted_seconds\":1.5,\"measured_seconds\":%g,"
                    "\"pull_seconds\":0.25,\"compute_seconds\":0.5,\"push_seconds\":0.25}",
                    w > 0 ? "," : "", w == 0 ? MARKUP : "w", w, 1 + w * 1e-5);
        g_string_append(lines, "]}\n");
    }
    write_summary(rounds);
    test_write("made/rounds.jsonl", lines->str);
}

static void add_events(void)
{
    test_write("made/events.jsonl",
               "{\"type\":\"move\",\"after_round\":1,\"message\":\"moving " MARKUP "\"}\n"
               "{\"type\":\"handover\",\"after_round\":2,\"from\":\"w1\",\"to\":\"w2\"}\n"
               "{\"type\":\"move_refused\",\"after_round\":3,\"message\":\"it does not pay\"}\n"
               "{\"type\":\"capacity\",\"curve\":[0.001,0,0,2e-6,0],"
               "\"workers\":[{\"name\":\"" MARKUP "\",\"rate\":4,\"slowness\":2}],"
               "\"samples\":[{\"worker\":0,\"moments\":[5,9,2000,7],\"cpu_seconds\":0.008},"
               "{\"worker\":99,\"moments\":[]}]}\n");
}

START_TEST(figures_follow_from_the_folder)
{
    make_folder(3, 4, "");
    add_events();
    const char *page = report("made");
    assert_contains(page, "Waiting</dt><dd><b>50%</b><small>transfer takes 25%");
    assert_contains(page, "Prediction error</dt><dd><b>50%");
    assert_contains(page, "cost of a unit = 1 ms + 2 µs × Σx²<");
    assert_contains(page, "median error is 25%"); /* 5 ms fitted, and 8 ms / 2 measured */
    assert_contains(page, "1 made and 1 refused");
    assert_contains(page, "it does not pay");
    assert_contains(strstr(page, ">w1<"), "<use href='#lost' x='50.0%'");
    assert_contains(strstr(page, ">w2<"), "<use href='#gained' x='50.0%'");
    ck_assert_uint_eq(count_of(page, "<use "), 2);
}
END_TEST

START_TEST(a_browser_finds_every_section_and_names_are_escaped)
{
    make_folder(50, 4, ",\"" MARKUP "\":1");
    add_events();
    report("made");
    const char *dom = browse("made");
    static const char *const ids[] = {"headline", "timeline", "rounds",
                                      "capacity", "moves",    "convergence"};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        assert_contains(dom, test_format("<section id=\"%s\">", ids[i]));
    ck_assert_uint_eq(count_of(dom, "<tr class=\"worker\">"), 51);
    assert_contains(dom, "<h1>&lt;/title&gt;" MARKUP_AS_TEXT "</h1>");
    assert_contains(dom, ">" MARKUP_AS_TEXT "0</div></th>");
    assert_contains(dom, "default-src 'none'");
    ck_assert_uint_eq(count_of(dom, "<img src=\"") + count_of(dom, "<script"), 0);
}
END_TEST

static const struct {
    unsigned workers, rounds;
    const char *metrics, *expected;
} shapes[] = {
    {1, 0, "", "No round reported a metric"},
    {1, 1, "", "recorded no capacity model"},
    {2, 3, ",\"below\":-7.5,\"absent\":null,\"huge\":1e308", "ends at -7.5"},
    {1000, 12, "", "mean of 901 more"},
    {2, 5000, "", "log scale"},
};

START_TEST(any_shape_of_job_gives_a_small_page)
{
    make_folder(shapes[_i].workers, shapes[_i].rounds, shapes[_i].metrics);
    assert_contains(report("made"), shapes[_i].expected);
}
END_TEST

START_TEST(a_damaged_or_foreign_folder_is_refused)
{
    assert_refused(2, "not an output folder", "flexpsctl report logs");
    write_summary(1);
    assert_refused(2, "rounds.jsonl is missing", "flexpsctl report made");
    test_write("made/rounds.jsonl", "{\"seconds\":1,\"workers\":[]}\n{\"seconds\":");
    assert_refused(2, "rounds.jsonl:2: ", "flexpsctl report made");
    test_write("made/rounds.jsonl", "[]\n");
    assert_refused(2, "rounds.jsonl:1: a round needs", "flexpsctl report made");
    ck_assert_uint_eq(folder_count("made"), 3);
}
END_TEST

START_TEST(a_later_run_drops_the_report)
{
    struct cluster cluster = cluster_start(2, NULL);
    ctl_run(&cluster, 0, "run %s --output out", job_tiny());
    const char *page = report("out");
    ck_assert_uint_eq(count_of(page, WORKER_ROW), 2);
    ck_assert(strcmp(report("out"), page) == 0);
    ck_assert_uint_eq(count_of(test_read("out/summary.json"), "report.html"), 1);
    ctl_run(&cluster, 0, "run tiny.json --output out");
    ck_assert(!g_file_test("out/report.html", G_FILE_TEST_EXISTS));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("report");
    TCase *tcase = system_case(suite, "page");
    tcase_add_test(tcase, figures_follow_from_the_folder);
    tcase_add_loop_test(tcase, any_shape_of_job_gives_a_small_page, 0, G_N_ELEMENTS(shapes));
    tcase_add_test(tcase, a_damaged_or_foreign_folder_is_refused);
    tcase_add_test(tcase, a_later_run_drops_the_report);
    test_add_unless(test_lacks_programs("chromium"), system_case(suite, "browser"),
                    a_browser_finds_every_section_and_names_are_escaped);
    return suite;
}
