/* How `predict` reads a file that is laid out unlike the training file, and that its lines stay
 * beside their records. */
#include "tests/support/system/cluster.h"

#define TFIDF "'app': 'linear', 'pipeline': [{'op': 'tokenize'}, {'op': 'tfidf'}], "
#define LDA "'app': 'lda', 'params': {'topics': 1, 'min_documents': 1}, "
#define SPAM_HAM "1\tspam\n2\tham\n"
#define ONE "\t1.00000e+00\n"

static void train(const char *members, const char *file, const char *records)
{
    g_autofree char *json = g_strdelimit(g_strdup_printf("{%s}", members), "'", '"');
    test_write("job.json", json);
    test_write(file, records);
    command_run(0, "flexpsctl run job.json --local");
}

/* The file "-" is stdin. */
static struct command *predict(const char *file, const char *records, const char *options,
                               int status)
{
    const char *path = test_write(*file == '-' ? "piped" : file, records);
    return command_finish(
        command_launch((struct test_launch){.in_path = path},
                       test_format("flexpsctl predict job-out %s %s", file, options)),
        status);
}

#define assert_predicts(file, records, options, expected)                                          \
    ck_assert_str_eq(predict(file, records, options, 0)->out, expected)

static const struct {
    const char *members, *file, *records;
} text_models[] = {
    {TFIDF
     "'input': {'path': 'in.csv', 'header': true, 'separator': ',', 'columns': {'text': 'sms'}}",
     "in.csv", "sms,kind\nwin a prize,spam\nlunch at noon,ham\n"},
    {TFIDF "'input': {'path': 'in.txt', 'format': 'csv', 'header': false, 'columns': {'text': 2, "
           "'label': 1}}",
     "in.txt", "spam;win a prize\nham;lunch at noon\n"},
    {TFIDF "'input': {'path': 'in.txt', 'format': 'labelled-text', 'header': true}", "in.txt",
     "v1\tv2\nspam\twin a prize\nham\tlunch at noon\n"},
};

START_TEST(a_text_model_takes_lines_labelled_text_and_tables)
{
    train(text_models[_i].members, text_models[_i].file, text_models[_i].records);
    assert_predicts("-", text_models[_i].records, "", SPAM_HAM);
    assert_predicts("-", "Well, win a prize\n", "", "1\tspam\n");
    assert_predicts("-", "prize\nlunch\n", "", SPAM_HAM);
    assert_predicts("-", "?\twin a prize\n?\tat noon\n", "", SPAM_HAM);
    assert_predicts("new.tsv", "label\ttext\nham\twin a prize\nham\tat noon\n", "", SPAM_HAM);
    assert_predicts("new.csv", "win a prize\nlunch, at noon\n", "", SPAM_HAM);
    assert_predicts("new.csv", "text;n\nwin a prize;1\nlunch;2\n", "", SPAM_HAM);
    assert_predicts("-", "id\tbody\nq\twin a prize\nr\tlunch\n", "", "q\tspam\nr\tham\n");
}
END_TEST

START_TEST(either_setting_that_a_refusal_names_is_enough)
{
    train(text_models[0].members, text_models[0].file, text_models[0].records);
    const char *records = "1,2,win a prize\n3,4,lunch at noon\n";
    const char *message = predict("new.csv", records, "", 2)->err;
    assert_contains(message, "input.columns.text");
    assert_contains(message, "--set input.format=labelled-text");
    assert_predicts("new.csv", records, "--set input.columns.text=3", SPAM_HAM);
    assert_predicts("new.csv", records, "--set input.format=labelled-text", SPAM_HAM);
}
END_TEST

START_TEST(a_blank_line_of_text_gets_a_prediction)
{
    train(TFIDF "'input': {'path': 'in.txt', 'format': 'labelled-text'}", "in.txt",
          "spam\twin a prize\nham\tlunch\nham\tnoon\nham\ttea\n");
    assert_predicts("new.txt", "\nlunch\r\n \r\n\t\ntea\n\n", "",
                    "1\tham\n2\tham\n3\tham\n4\tham\n5\tham\n6\tham\n");
    train(LDA "'input': {'path': 'in.csv'}", "in.csv", "id,text\na,win a prize\n");
    assert_predicts("-", "win\n\nwin, a prize\n", "", "1" ONE "2" ONE "3" ONE);
}
END_TEST

START_TEST(a_table_may_have_another_separator_and_header)
{
    train("'app': 'linear', 'input': {'path': 'in.csv', 'separator': ';', 'header': true, "
          "'missing': '-999'}",
          "in.csv", "a;b;kind\n1;0;low\n2;-999;low\n8;1;high\n9;2;high\n");
    assert_predicts("new.csv", "b,a\n0,1\n2,9\n", "", "1\tlow\n2\thigh\n");
    assert_predicts("-", "1\t0\n9\t2\n", "", "1\tlow\n2\thigh\n");
    assert_predicts("new.txt", "a;b\n1;0\n20;-999\n", "", "1\tlow\n2\thigh\n");
    assert_contains(predict("new.csv", "a,b\n1,0\n2,1\n3,1\n9,1,5\n", "", 2)->err, "new.csv:5: ");
}
END_TEST

START_TEST(ratings_without_the_training_header_keep_their_first_line)
{
    train("'app': 'mf', 'input': {'path': 'in.csv', 'header': true}", "in.csv",
          "who,what,stars\n1,7,5\n2,8,1\n");
    ck_assert(g_str_has_prefix(predict("new.csv", "1,7\n2,8\n", "", 0)->out, "1\t7\t"));
}
END_TEST

START_TEST(a_skipped_record_keeps_its_line_and_number)
{
    train("'app': 'linear', 'input': {'path': 'in.svm', 'on_error': 'skip'}", "in.svm",
          "a 1:1\nb 2:1\n");
    const char *records = "a 1:x\na 1:1\na 1:x\na 1:x\nb 2:1\na 1:x\n";
    struct command *run = predict("new.svm", records, "--header", 0);
    ck_assert_str_eq(run->out, "id\tlabel\n\n2\ta\n\n\n5\tb\n\n");
    assert_contains(run->err, "skipped 4 bad records");
    assert_contains(predict("new.svm", records, "--set input.on_error=fail", 2)->err,
                    "new.svm:1: ");
    json_t *lines = system_json(predict("new.svm", records, "--json", 0)->out);
    ck_assert_uint_eq(json_array_size(lines), 6);
    ck_assert(json_is_null(json_array_get(lines, 3)));
    assert_member(json_array_get(lines, 4), "id", "5");
}
END_TEST

START_TEST(skipped_records_keep_their_lines_across_blocks_and_parts)
{
    train("'app': 'linear', 'input': {'path': 'in.svm', 'on_error': 'skip'}", "in.svm",
          "a 1:1\nb 2:1\n");
    g_autoptr(GString) records = g_string_new(NULL);
    g_autoptr(GString) expected = g_string_new(NULL);
    for (int line = 1; line <= 60000; line++) {
        g_string_append_printf(records, "a %100s1:%s\n", "", line % 1000 == 7 ? "x" : "1");
        g_string_append_printf(expected, line % 1000 == 7 ? "\n" : "%d\ta\n", line);
    }
    test_write("parts/0", records->str);
    test_write("parts/1", "b 2:1\n");
    g_string_append(expected, "60001\tb\n");
    ck_assert(strcmp(command_run(0, "flexpsctl predict job-out parts")->out, expected->str) == 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("predict");
    TCase *tests = system_case(suite, "predict");
    tcase_add_loop_test(tests, a_text_model_takes_lines_labelled_text_and_tables, 0,
                        G_N_ELEMENTS(text_models));
    tcase_add_test(tests, either_setting_that_a_refusal_names_is_enough);
    tcase_add_test(tests, a_blank_line_of_text_gets_a_prediction);
    tcase_add_test(tests, a_table_may_have_another_separator_and_header);
    tcase_add_test(tests, ratings_without_the_training_header_keep_their_first_line);
    tcase_add_test(tests, a_skipped_record_keeps_its_line_and_number);
    tcase_add_test(tests, skipped_records_keep_their_lines_across_blocks_and_parts);
    return suite;
}
