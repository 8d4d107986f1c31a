/* `predict` and `stream` take each form of a table, and read it with the types of training. */
#include "tests/support/data/table_forms.h"
#include "tests/support/system/command.h"

#define REVIEWS                                                                                    \
    "id\ttext\tlabel\nr7\tgood tea, good jam\tglad\nr2\tbad egg, bad ham\tsad\n"                   \
    "r4\tgood jam and tea\tglad\n"
#define NEW_REVIEWS "text\tid\nbad ham, bad\tn1\n\tn2\ngood tea\tn3\n"

/* `members` have ' for ", and begin inside the job's input, after its path. */
static void write_job(const char *table, const char *members)
{
    g_autofree char *job = g_strdup_printf(
        "{'input': {'path': '%s'%s}", table_form_write("in", table, FORM_COMMAS, NULL), members);
    test_write("job.json", g_strdelimit(job, "'", '"'));
}

static const struct {
    const char *members, *training, *asked;
    const char *expected; /* a pattern for all that is printed */
} models[] = {
    /* No cell that is asked for shows that it is a code, has its day first, or has a decimal comma
     */
    {"}, 'app': 'linear', 'params': {'loss': 'squared', 'l2': 1e-9}",
     "zip\tday\tkg\ty\n01067\t13/01/2024\t0,5\t14\n80331\t20/01/2024\t2\t124\n"
     "01067\t01/02/2024\t4\t40\n80331\t15/01/2024\t1,5\t118\n80331\t02/01/2024\t3\t108\n",
     "kg\tday\tzip\n1,250\t01/02/2024\t80331\n2,125\t05/01/2024\t80331\n",
     "^1\t134\\.(5|49)[0-9]*\n2\t109\\.2(5|49)[0-9]*\n$"},
    {", 'columns': {'text': 'text'}}, 'app': 'linear', "
     "'pipeline': [{'op': 'tokenize'}, {'op': 'tfidf'}], 'params': {'l2': 0.01}",
     REVIEWS, NEW_REVIEWS, "^n1\tsad\nn2\t.*\nn3\tglad\n$"},
    {"}, 'app': 'lda', 'iterations': 5, 'params': {'topics': 2, 'min_documents': 1}", REVIEWS,
     NEW_REVIEWS, "^n1\t.*\nn2\t.*\nn3\t.*\n$"},
    {"}, 'app': 'mf', 'iterations': 2, 'params': {'rank': 2}",
     "user\titem\trating\nann\t7\t5\nann\t8\t1\nbo\t7\t4\n", "item\tuser\n8\tbo\n7\tann\n",
     "^bo\t8\t.*\nann\t7\t.*\n$"},
};

START_TEST(predict_prints_the_same_for_each_form)
{
    write_job(models[_i].training, models[_i].members);
    command_run(0, "flexpsctl run job.json --local");
    const char *expected = NULL;
    for (enum table_form form = FORM_COMMAS; form <= FORM_JSON_LINES; form++) {
        const char *path = table_form_write("new", models[_i].asked, form, NULL);
        const char *out = command_run(0, "flexpsctl predict job-out %s", path)->out;
        expected = expected != NULL ? expected : out;
        ck_assert_str_eq(out, expected);
        struct command *piped =
            command_launch((struct test_launch){.in_path = path}, "flexpsctl predict job-out -");
        ck_assert_str_eq(command_finish(piped, 0)->out, expected);
    }
    ck_assert_msg(g_regex_match_simple(models[_i].expected, expected, 0, 0), "%s", expected);
}
END_TEST

#define HISTORY                                                                                    \
    "date\theat\tvalue\n2024-01-01\t3\t10.5\n2024-01-02\t5\t12\n2024-01-03\t9\t11\n"               \
    "2024-01-04\t2\t14\n2024-01-05\t7\t13.25\n2024-01-06\t4\t17\n2024-01-07\t6\t15\n"              \
    "2024-01-08\t1\t19\n2024-01-09\t3\t18\n2024-01-10\t8\t21\n"

/* A new state folder makes each stream start from the history. */
static struct command *stream(const char *lines)
{
    static unsigned count;
    const char *path = test_write("live", g_strdelimit((char *)test_format("%s", lines), "'", '"'));
    return command_finish(
        command_launch((struct test_launch){.in_path = path},
                       test_format("flexpsctl stream job.json --state-dir state%u", ++count)),
        0);
}

static const struct {
    const char *lines;
    unsigned left_out;
} streams[] = {
    {"value\tdate\theat\n20.5\t2024-01-11\t2\n24\t2024-01-12\t\n22\t2024-01-13\t9\n", 0},
    {"2024-01-11,2,20.5\n# moved\nHeat;Value;Site;Date\n;24;x;2024-01-12\n9;22;x;2024-01-13\n", 0},
    {"{'value': 20.5, 'heat': 2, 'date': '2024-01-11'}\n"
     "{'date': '2024-01-12', 'heat': null, 'value': 24, 'site': {'id': 4}}\n"
     "2024-01-13,9,22\n",
     0},
    {"{'date': '2024-01-11', 'heat': 2, 'value': 20.5}\n{'date': '2024-01-12', 'hea\n"
     "{'status': 'ok'}\n2024-01-12,,24\n{'date': '2024-01-13', 'heat': 9, 'value': 22}\n",
     2},
};

START_TEST(a_stream_forecasts_the_same_from_headers_and_json_lines)
{
    write_job(HISTORY, "}, 'app': 'forecast', 'iterations': 2, 'params': {'lags': 2, 'hidden': 3, "
                       "'window': 20, 'placement': 'edge'}");
    const char *expected = stream("2024-01-11,2,20.5\n2024-01-12,,24\n2024-01-13,9,22\n")->out;
    assert_contains(expected, "\n2024-01-14\t");
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++) {
        struct command *other = stream(streams[i].lines);
        ck_assert_msg(strcmp(other->out, expected) == 0, "stream %zu: %s", i, other->err);
        assert_contains(other->err, test_format("3 forecasts, %u record", streams[i].left_out));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("table forms");
    TCase *tests = system_case(suite, "forms");
    tcase_add_loop_test(tests, predict_prints_the_same_for_each_form, 0, G_N_ELEMENTS(models));
    tcase_add_test(tests, a_stream_forecasts_the_same_from_headers_and_json_lines);
    return suite;
}
