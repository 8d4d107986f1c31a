/* Models of text as users run them: in any script and normal form, and from any release. */
#include "tests/support/system/cluster.h"

#define LOWERCASE "{'op': 'lowercase'}, "
#define PIPELINE(first)                                                                            \
    "{'app': 'linear', 'input': {'path': 'in.txt', 'format': 'labelled-text'}, "                   \
    "'pipeline': [" first "{'op': 'tokenize'}, {'op': 'tfidf'}]}"
#define LDA(params) "{'app': 'lda', 'input': {'path': 'in.txt'}, 'params': {'topics': 2" params "}}"

/* The fixtures were trained on these records. */
#define RECORDS                                                                                                    \
    "sport\t足球比赛 e\u0301quipe\nsport\t足球比赛 e\u0301quipe 前锋进球\nfood\t烤箱面包 crème\n" \
    "food\t烤箱面包 crème 酵母\n"
#define NEW "足球比赛\n看足球\ne\u0301quipe\néquipe\ncrè\u00adme\n"

static void train(const char *job, const char *records, const char *options)
{
    g_autofree char *json = g_strdelimit(g_strdup(job), "'", '"');
    test_write("job.json", json);
    test_write("in.txt", records);
    command_run(0, "flexpsctl run job.json --local %s", options);
}

static const char *fixture(const char *name)
{
    return test_source_path(test_format("tests/fixtures/%s", name));
}

START_TEST(a_pipeline_knows_a_word_in_any_form)
{
    train(_i == 0 ? PIPELINE("") : PIPELINE(LOWERCASE), RECORDS, "");
    test_write("new.txt", "unseen\n看足球\ncrème\ncre\u0300\u00adme\nｃｒèｍｅ\n𝐂𝐑È𝐌𝐄\n");
    g_auto(GStrv) lines = g_strsplit(
        command_run(0, "flexpsctl predict job-out new.txt --probabilities")->out, "\n", -1);
    const char *unseen = lines[0] + 1, *cream = lines[2] + 1;
    ck_assert_double_lt(g_ascii_strtod(lines[1] + 1, NULL), g_ascii_strtod(unseen, NULL));
    ck_assert_double_gt(g_ascii_strtod(cream, NULL), g_ascii_strtod(unseen, NULL));
    ck_assert_str_eq(lines[3] + 1, cream);
    ck_assert_str_eq(lines[4] + 1, cream);
    ck_assert_str_eq(lines[5] + 1, _i == 0 ? unseen : cream);
}
END_TEST

START_TEST(stop_words_cover_pairs_of_characters)
{
    train(LDA(", 'stop_words': ['的', '我们', 'Ｔｈｅ']"), "我们的足球 the\n我们的足球 the\n", "");
    assert_contains(test_read("job-out/topics.tsv"), "足球");
    g_auto(GStrv) lines = g_strsplit(test_read("job-out/word_topic.tsv"), "\n", -1);
    ck_assert_uint_eq(g_strv_length(lines), 3);
}
END_TEST

START_TEST(blank_lines_are_counted_and_leave_the_line_numbers)
{
    train(LDA(""), "tea cake\n\n \ntea cake\n42\n", "");
    assert_contains(command_run(0, "flexpsctl check job.json")->out, "2 blank lines skipped");
    assert_contains(test_read("job-out/doc_topic.tsv"), "\n5\t0\t0\n");
    train(PIPELINE(""), "a\ttea\n\nb\tcake\n", "");
    assert_contains(command_run(0, "flexpsctl check job.json")->out, "1 blank line skipped");
}
END_TEST

#define TEXT_FIRST                                                                                 \
    "tea and cake\tfood\nbat and ball\tsport\nmore hot tea\tfood\nkick the ball\tsport\n"          \
    "cake for two\tfood\nswing the bat\tsport\n"

START_TEST(a_header_may_put_the_text_first)
{
    const char *header = (const char *[]){"review\tsentiment\n", "text\tkind\n"}[_i];
    train(PIPELINE(""), test_format("%s" TEXT_FIRST, header), "");
    test_write("new.txt", test_format("%sball\tfood\ntea\tsport\n", header));
    ck_assert_str_eq(command_run(0, "flexpsctl predict job-out new.txt")->out,
                     "1\tsport\n2\tfood\n");
    test_write("in.txt", test_format("%s" TEXT_FIRST "tea\tcake\tfood\n", header));
    assert_refused(2, "has a tab", "flexpsctl check job.json");
}
END_TEST

START_TEST(the_advice_for_text_before_its_label_works)
{
    train(PIPELINE(""), TEXT_FIRST, "--set input.format=csv --set input.columns.text=1");
    test_write("new.txt", "kick a ball\tfood\nsome hot tea\tfood\n");
    ck_assert_str_eq(command_run(0, "flexpsctl predict job-out new.txt")->out,
                     "1\tsport\n2\tfood\n");
    assert_refused(2, "set input.format to \"csv\" and input.columns.text",
                   "flexpsctl check job.json");
}
END_TEST

/* Each was printed by the release that wrote the folder. */
static const struct {
    const char *folder, *options, *predictions;
} saved[] = {
    {"lda-1-unicode", "",
     "1\t7.69113e-01\t2.30887e-01\n"
     "2\t5.00000e-01\t5.00000e-01\n"
     "3\t9.16396e-01\t8.36043e-02\n"
     "4\t9.16396e-01\t8.36043e-02\n"
     "5\t5.00000e-01\t5.00000e-01\n"},
    {"pipeline-1-unicode", "--probabilities",
     "1\t0.393306535\t0.606693465\n"
     "2\t0.5\t0.5\n"
     "3\t0.393306535\t0.606693465\n"
     "4\t0.5\t0.5\n"
     "5\t0.5\t0.5\n"},
    {"lda-2", "",
     "1\t9.68649e-01\t3.13510e-02\n"
     "2\t9.16414e-01\t8.35864e-02\n"
     "3\t7.92178e-01\t2.07822e-01\n"
     "4\t7.92178e-01\t2.07822e-01\n"
     "5\t8.39002e-02\t9.16100e-01\n"},
    {"pipeline-2", "--probabilities",
     "1\t0.368867464\t0.631132536\n"
     "2\t0.420016709\t0.579983291\n"
     "3\t0.420016709\t0.579983291\n"
     "4\t0.420016709\t0.579983291\n"
     "5\t0.57293906\t0.42706094\n"},
};

START_TEST(a_saved_model_splits_text_as_its_training_did)
{
    test_write("new.txt", NEW);
    ck_assert_str_eq(command_run(0, "flexpsctl predict %s new.txt %s", fixture(saved[_i].folder),
                                 saved[_i].options)
                         ->out,
                     saved[_i].predictions);
}
END_TEST

START_TEST(a_job_splits_text_as_the_model_that_it_starts_from)
{
    train(PIPELINE(LOWERCASE), RECORDS,
          test_format("--set init=%s", fixture("pipeline-1-unicode")));
    test_write("new.txt", "足球比赛\n烤箱面包\n");
    ck_assert_str_eq(command_run(0, "flexpsctl predict job-out new.txt")->out,
                     "1\tsport\n2\tfood\n");
}
END_TEST

START_TEST(a_newer_topic_model_is_refused)
{
    train(LDA(""), RECORDS, "");
    test_write("job-out/model.json", "{\"version\": 3}");
    assert_refused(1, "newer flexps", "flexpsctl predict job-out in.txt");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("text");
    TCase *tests = system_case(suite, "text");
    tcase_add_loop_test(tests, a_pipeline_knows_a_word_in_any_form, 0, 2);
    tcase_add_test(tests, stop_words_cover_pairs_of_characters);
    tcase_add_test(tests, blank_lines_are_counted_and_leave_the_line_numbers);
    tcase_add_loop_test(tests, a_header_may_put_the_text_first, 0, 2);
    tcase_add_test(tests, the_advice_for_text_before_its_label_works);
    tcase_add_loop_test(tests, a_saved_model_splits_text_as_its_training_did, 0,
                        G_N_ELEMENTS(saved));
    tcase_add_test(tests, a_job_splits_text_as_the_model_that_it_starts_from);
    tcase_add_test(tests, a_newer_topic_model_is_refused);
    return suite;
}
