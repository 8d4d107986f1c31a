/* Tests whole LDA jobs in one process, and predictions from their output files. */
#include "apps/lda/generate.h"
#include "apps/lda/model.h"
#include "apps/lda/unit.h"
#include "tests/support/app_runner.h"
#include "tests/support/data/corpora.h"
#include "tests/support/data/likelihood.h"
#include "tests/support/support.h"

#define FIVE_TOPICS "\"iterations\": 60, \"params\": {\"topics\": 5}"

static app_runner *train(const char *job)
{
    g_autoptr(GError) error = NULL;
    app_runner *run = app_runner_new(job, &error);
    assert_ok(run != NULL && app_runner_run(run, test_path("out"), &error), error);
    return run;
}

static count_matrix read_counts(const app_runner *run, const char *name)
{
    const struct fps_lda_params *params = run->job->params;
    return count_matrix_parse(test_read(test_path(test_format("out/%s.tsv", name))),
                              params->topics);
}

static double recompute_likelihood(const app_runner *run)
{
    g_auto(count_matrix) words = read_counts(run, "word_topic");
    g_auto(count_matrix) documents = read_counts(run, "doc_topic");
    double likelihood = likelihood_per_token(&words, &documents, 0.1, 0.01);
    ck_assert_double_eq_tol(run->driver.metrics[0], likelihood, 1e-9);
    return likelihood;
}

static void assert_row_sums(const count_matrix *matrix, const int32_t *expected)
{
    size_t wrong = 0;
    for (size_t row = 0; row < matrix->rows; row++) {
        int32_t sum = 0;
        for (size_t k = 0; k < matrix->topics; k++)
            sum += abs(matrix->cells[row * matrix->topics + k]);
        wrong += sum != expected[row];
    }
    ck_assert_uint_eq(wrong, 0);
}

START_TEST(the_counts_are_those_of_the_tokens_and_the_likelihood_is_exact)
{
    static const int topics[] = {1, 7, 300};
    g_autoptr(app_runner) run = train(
        planted_job(test_format("\"iterations\": 5, \"params\": {\"topics\": %d}", topics[_i])));
    g_auto(count_matrix) words = read_counts(run, "word_topic");
    g_auto(count_matrix) documents = read_counts(run, "doc_topic");
    g_autofree int32_t *frequencies = g_new0(int32_t, words.rows);
    int32_t lengths[PLANTED_DOCUMENTS] = {0};
    ck_assert(run->builder->plan.units.count == 64 && documents.rows == PLANTED_DOCUMENTS);
    for (size_t u = 0; u < run->builder->plan.units.count; u++) {
        struct fps_lda_unit unit =
            fps_lda_unit_view(g_bytes_get_data(app_runner_unit(run, u), NULL));
        for (uint32_t d = 0, token = 0; d < unit.head.documents; d++)
            for (; token < unit.ends[d]; token++, lengths[unit.head.first_document + d]++)
                frequencies[unit.words[token]]++;
    }
    assert_row_sums(&words, frequencies);
    assert_row_sums(&documents, lengths);
    recompute_likelihood(run);
}
END_TEST

START_TEST(planted_topics_are_recovered)
{
    g_autoptr(app_runner) run = train(planted_job(FIVE_TOPICS));
    g_auto(GStrv) lines = g_strsplit(test_read(test_path("out/topics.tsv")), "\n", -1);
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t k = 1; k <= PLANTED_TOPICS; k++) {
        g_auto(GStrv) words = g_strsplit(strrchr(lines[k], '\t') + 1, " ", -1);
        for (size_t i = 0; i < 10; i++)
            ck_assert_msg(strncmp(words[i], words[0], 2) == 0, "a mixed topic: %s", lines[k]);
        g_hash_table_add(found, g_strndup(words[0], 2));
        assert_contains(run->headline->str, words[0]);
    }
    ck_assert_uint_eq(g_hash_table_size(found), PLANTED_TOPICS);
}
END_TEST

START_TEST(kos_reaches_the_reference_likelihood)
{
    g_autoptr(app_runner) run =
        train(test_format("{\"app\": \"lda\", \"name\": \"kos\", \"params\": {\"topics\": 50}, "
                          "\"input\": {\"format\": \"uci\", \"path\": \"%s\"}}",
                          test_data_path("text/docword.kos.txt")));
    ck_assert_uint_eq(run->driver.iterations, 200);
    ck_assert_double_eq(fps_plan_metadata(&run->builder->plan, FPS_META_TOKENS), 467714);
    ck_assert_double_ge(recompute_likelihood(run), -8.17);
}
END_TEST

static const char *predict(const app_runner *run, const char *format, const char *documents)
{
    g_autofree char *path = g_strdup(test_write("new", documents));
    g_autofree char *format_copy = g_strdup(format);
    struct fps_input input = {.path = (char *[]){path, NULL}, .format = format_copy};
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_source) source = fps_source_open(&input, &run->resources, &error);
    struct fps_predict_request query = {run->job, test_path("out"), source, .header = true,
                                        .out = fopen(test_path("predicted"), "we")};
    assert_ok(run->job->app->predict(&query, &error), error);
    fclose(query.out);
    return test_read(test_path("predicted"));
}

START_TEST(predict_finds_the_topic_of_a_new_document_at_any_position)
{
    g_autoptr(app_runner) run = train(planted_job(FIVE_TOPICS));
    g_auto(GStrv) topics = g_strsplit(test_read(test_path("out/topics.tsv")), "\n", -1);
    const char *third = strrchr(topics[3], '\t') + 1;
    const char *table = test_format("text,id\n%s,z\nunheard of,y\n%s,x\n", third, third);
    g_auto(GStrv) lines = g_strsplit(predict(run, "csv", table), "\n", -1);
    ck_assert_str_eq(lines[0], "id\ttopic1\ttopic2\ttopic3\ttopic4\ttopic5");
    g_auto(GStrv) cells = g_strsplit(lines[1], "\t", -1);
    double sum = 0;
    for (size_t k = 1; cells[k] != NULL; k++)
        sum += g_ascii_strtod(cells[k], NULL);
    ck_assert_str_eq(cells[0], "z");
    ck_assert_double_eq_tol(sum, 1, 1e-5);
    ck_assert_double_gt(g_ascii_strtod(cells[3], NULL), 0.9);
    assert_contains(lines[2], "y\t2.00000e-01\t2.00000e-01");
    ck_assert_str_eq(lines[3] + 1, lines[1] + 1);
    assert_contains(predict(run, "text", third), test_format("\n1%s\n", lines[1] + 1));
}
END_TEST

static const char *small_job(const char *name, const char *text, const char *input,
                             const char *params)
{
    return test_format("{\"app\": \"lda\", \"name\": \"small\", \"iterations\": 2, \"input\": "
                       "{\"path\": \"%s\"%s}, \"params\": {\"topics\": 1%s}}",
                       test_write(name, text), input, params);
}

START_TEST(numbered_words_get_names_and_predict_needs_no_vocabulary)
{
    const char *names = test_write("names", "ant\r\nbee\r\ncat\r\ndog\r\nspare");
    g_autoptr(app_runner) run =
        train(small_job("a.ldac", "2 0:2 3:1\n0\n1 3:4\n",
                        test_format(", \"vocabulary_file\": \"%s\"", names), ""));
    ck_assert_str_eq(test_read(test_path("out/word_topic.tsv")),
                     "id\ttopic1\nant\t2\nbee\t0\ncat\t0\ndog\t5\n");
    ck_assert_str_eq(test_read(test_path("out/doc_topic.tsv")), "id\ttopic1\n1\t3\n2\t0\n3\t4\n");
    ck_assert_int_eq(remove(names), 0);
    assert_contains(predict(run, "ldac", "2 3:1 9:1\n"), "\n1\t1.00000e+00\n");
}
END_TEST

static const char *const choices[][2] = {
    {"", "cat\t3\ndog\t2\n"},
    {", \"min_documents\": 1", "cat\t3\ndog\t2\nemu\t2\n"},
    {", \"stop_words\": \"none\"", "cat\t3\ndog\t2\nthe\t2\n"},
    {", \"stop_words\": [\"Dog\"]", "cat\t3\nthe\t2\n"},
    {", \"max_share\": 0.7", "dog\t2\n"},
};

START_TEST(params_choose_the_words)
{
    g_autoptr(app_runner) run =
        train(small_job("a.txt", "cat, the\nThe Cat dog\ncat dog emu emu\n", "", choices[_i][0]));
    ck_assert_str_eq(test_read(test_path("out/word_topic.tsv")) + strlen("id\ttopic1\n"),
                     choices[_i][1]);
}
END_TEST

static const char *const refusals[][5] = {
    {"a.txt", "the and\nof\n", "", "", "no word of the corpus is left"},
    {"a.ldac", "1 0:1\n", "", ", \"stop_words\": \"english\"", "params.stop_words: does not apply"},
    {"a.ldac", "2 0:2000000000 1:2000000000\n", "", "", "4000000000 tokens"},
    {"a.ldac", "1 0:1\n", ", \"vocabulary_file\": \"gone\"", "", "input.vocabulary_file: "},
};

START_TEST(a_job_that_cannot_work_is_refused)
{
    const char *const *row = refusals[_i];
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = app_runner_new(small_job(row[0], row[1], row[2], row[3]), &error);
    ck_assert(run != NULL && !app_runner_prepare(run, &error));
    assert_error(error, FPS_INVALID, row[4]);
}
END_TEST

START_TEST(a_vocabulary_that_is_too_short_is_refused)
{
    const char *input = test_format(", \"vocabulary_file\": \"%s\"", test_write("names", "ant\n"));
    g_autoptr(GError) error = NULL;
    g_autoptr(app_runner) run = app_runner_new(small_job("a.ldac", "1 2:1\n", input, ""), &error);
    ck_assert(run != NULL && !app_runner_prepare(run, &error));
    assert_error(error, FPS_INVALID, "has 1 word, but the corpus needs 3");
}
END_TEST

START_TEST(units_do_not_depend_on_threads_or_spilling)
{
    const char *job = planted_job(FIVE_TOPICS);
    g_autoptr(app_runner) in_memory = app_runner_new(job, NULL);
    g_autoptr(app_runner) spilled = app_runner_new(job, NULL);
    spilled->resources = (struct fps_resources){3, 1024, test_path("spill")};
    ck_assert(app_runner_prepare(in_memory, NULL) && app_runner_prepare(spilled, NULL));
    for (size_t unit = 0; unit < in_memory->builder->plan.units.count; unit++)
        ck_assert(g_bytes_equal(app_runner_unit(in_memory, unit), app_runner_unit(spilled, unit)));
}
END_TEST

START_TEST(generator_settings_out_of_range_are_refused)
{
    g_autoptr(GError) error = NULL;
    uint64_t records = 0;
    ck_assert(!fps_generate_corpus(&(struct fps_corpus_generator){10, 3, 4, 10, 1}, stdout,
                                   &records, &error));
    assert_error(error, FPS_INVALID, "words must be from 4");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lda");
    TCase *tests = test_case(suite, "jobs");
    tcase_add_loop_test(tests, the_counts_are_those_of_the_tokens_and_the_likelihood_is_exact, 0,
                        3);
    tcase_add_test(tests, planted_topics_are_recovered);
    tcase_add_test(tests, predict_finds_the_topic_of_a_new_document_at_any_position);
    tcase_add_test(tests, numbered_words_get_names_and_predict_needs_no_vocabulary);
    tcase_add_loop_test(tests, params_choose_the_words, 0, G_N_ELEMENTS(choices));
    tcase_add_loop_test(tests, a_job_that_cannot_work_is_refused, 0, G_N_ELEMENTS(refusals));
    tcase_add_test(tests, a_vocabulary_that_is_too_short_is_refused);
    tcase_add_test(tests, units_do_not_depend_on_threads_or_spilling);
    tcase_add_test(tests, generator_settings_out_of_range_are_refused);
    test_add_unless(test_lacks_data(), test_case(suite, "kos"),
                    kos_reaches_the_reference_likelihood);
    return suite;
}
