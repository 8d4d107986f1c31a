/* Tests the readers of text corpora (text, CSV, UCI and LDA-C), on the variants that people
 * have. */
#include "apps/app.h"
#include "common/input/formats/corpus/corpus.h"
#include "tests/support/support.h"

struct example {
    const char *input; /* members of the job's input besides the path */
    const char *files[2];
    const char *expected; /* the documents, or a part of the message */
};

#define CSV "\"format\": \"csv\""
#define UCI "\"format\": \"uci\""
#define LDAC "\"format\": \"ldac\""
#define TEXT "\"format\": \"text\""
#define TABLE "a: cat cat dog; b:; c: emu; "
#define COUNTED "1: 1 1 3; 2:; 3: 2; "

static const struct example variants[] = {
    {TEXT, {"Cat dog, cat.\n42 x\nemu\n"}, "1: cat cat dog; 2:; 3: emu; "},
    {TEXT, {"\xef\xbb\xbf# cat\r\n\r\n% \"dog\r\n", "emu\""}, "1: cat; 3: dog; 4: emu; "},
    {TEXT, {"CAFÉ cafe\xcc\x81—Straße STRASSE Мир b2b"}, "1: b2b café café мир strasse strasse; "},
    {CSV, {"id,text\na,cat dog cat\nb,\nc,emu\n"}, TABLE},
    {CSV,
     {"Export\r\n\r\nText;N;Doc_ID\r\n\"cat;\r\n\"\"dog\"\" cat\";1;a\r\n;2;b\r\n#emu;3;c"},
     TABLE},
    {CSV, {"id\tbody\na\t\"cat, dog, cat\nb\t\n", "body,id\nemu,c\n"}, TABLE},
    {CSV, {"id|text\na|cat dog cat\n", "b|\nc|emu\n"}, TABLE},
    {CSV ", \"columns\": {\"id\": \"k\", \"text\": \"words\"}, \"missing\": \"NA\"",
     {"K,text,Words\na,no,cat dog cat\nb,no,NA\nc,no,emu\n"},
     TABLE},
    {CSV ", \"columns\": {\"text\": 2}", {"ham\tcat, dog\nspam\temu\n"}, "1: cat dog; 2: emu; "},
    {CSV, {"text\n\"cat, dog\"\nemu\n"}, "1: cat dog; 2: emu; "},
    {UCI, {"3\n3\n3\n1 1 2\n1 3 1\n3 2 1\n"}, COUNTED},
    {UCI, {"# made up\r\n3\r\n3\r\n\r\n3\r\n3\t2\t1\r\n", "1 3 1.0\n 1  1 2"}, COUNTED},
    {UCI, {"2\n3\n2\n1 1 2\n1 3 1\n", "1\n3\n1\n1 2 1\n"}, COUNTED},
    {LDAC, {"2 1:2 3:1\n0\n", "# more\r\n1 2:1 \r\n"}, COUNTED},
    {LDAC ", \"on_error\": \"skip\"", {"2 1:2 3:1\n2 9:1 x\n0\n1 2:1\n"}, "1: 1 1 3; 3:; 4: 2; "},
};

static const struct example mistakes[] = {
    {TEXT, {"\n \n"}, "no records"},
    {TEXT, {"cat\nd\xf6g\n"}, "0:2: "},
    {TEXT ", \"comment\": \"#\"", {"cat\n"}, "input.comment: does not apply"},
    {TEXT ", \"columns\": {\"text\": 1}", {"cat\n"}, "input.columns.text: does not apply"},
    {CSV ", \"vocabulary_file\": \"v\"", {"text\ncat\n"}, "vocabulary_file: does not apply"},
    {CSV, {"a,b\n1,cat\n"}, "set input.columns.text"},
    {CSV ", \"columns\": {\"id\": \"k\"}", {"id,text\n1,cat\n"}, "no column is named \"k\""},
    {CSV, {"id,text\n1,cat\n2,dog, emu\n"}, "0:3: \"emu\" makes more than the 2 fields"},
    {CSV, {"id,text\n1,cat\n2,\"dog\n"}, "0:3: "},
    {CSV, {"id,text\n,cat\n"}, "0:2: "},
    {UCI, {"1\n2\n2\n1 1 1\n"}, "0:3: the header declares 2 entries, but there are 1"},
    {UCI, {"1\n2\n1\n1 3 1\n"}, "0:4: \"3\" is not a whole number from 1 to 2 (column 2, word)"},
    {UCI, {"1\n2\n1\n2 1 1\n"}, "0:4: \"2\" is not a whole number from 1 to 1"},
    {UCI, {"1 1 1\n1 2 1\n2 1 1\n"}, "0:1: expected the number of documents"},
    {LDAC, {"1 0:1\n2 0:1\n"}, "0:2: the line declares 2 terms, but has 1"},
    {LDAC, {"1 0:1.5\n"}, "0:1: \"0:1.5\" is not WORD:COUNT"},
};

static void append_id(GString *text, const fps_ids *ids, uint32_t number)
{
    size_t size_bytes = 0;
    const char *id = fps_ids_text(ids, number, &size_bytes);
    g_string_append_len(text, id, (gssize)size_bytes);
}

static const char *describe(const struct fps_corpus *corpus)
{
    size_t words = fps_ids_count(corpus->words), documents = fps_ids_count(corpus->documents);
    g_autofree uint32_t *counts = g_new0(uint32_t, words * documents);
    for (size_t i = 0; i < fps_spool_count(corpus->terms); i++) {
        g_autoptr(GBytes) block = fps_spool_get(corpus->terms, i, NULL);
        const struct fps_term *terms = g_bytes_get_data(block, NULL);
        for (size_t t = 0; t < g_bytes_get_size(block) / sizeof *terms; t++)
            counts[terms[t].document * words + terms[t].word] += terms[t].count;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t document = 0; document < documents; document++) {
        append_id(text, corpus->documents, document);
        g_string_append_c(text, ':');
        for (uint32_t word = 0; word < words; word++)
            for (uint32_t left = counts[document * words + word]; left > 0; left--)
                append_id(g_string_append(text, " "), corpus->words, word);
        g_string_append(text, "; ");
    }
    return test_format("%s", text->str);
}

static const char *read_example(const struct example *example, GError **error)
{
    for (int i = 0; i < 2 && example->files[i] != NULL; i++)
        test_write(test_format("parts/%d", i), example->files[i]);
    g_autoptr(fps_job) job = fps_job_parse(
        test_format("{\"app\": \"lda\", \"name\": \"x\", \"input\": {\"path\": \"%s\", %s}}",
                    test_path("parts"), example->input),
        error);
    assert_ok(job != NULL, *error);
    struct fps_resources resources = {3, 1 << 20, test_path("spill")};
    g_autoptr(fps_source) source = fps_source_open(&job->input, &resources, error);
    struct fps_corpus corpus;
    struct fps_plan plan = {0};
    const char *text = fps_corpus_read(source, &corpus, &plan, error) ? describe(&corpus) : NULL;
    fps_corpus_clear(&corpus);
    fps_plan_clear(&plan);
    return text;
}

START_TEST(each_variant_gives_the_clean_result)
{
    g_autoptr(GError) error = NULL;
    const char *documents = read_example(&variants[_i], &error);
    assert_ok(documents != NULL, error);
    ck_assert_str_eq(documents, variants[_i].expected);
}
END_TEST

START_TEST(an_error_gives_its_line_and_cause)
{
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(read_example(&mistakes[_i], &error));
    assert_error(error, FPS_INVALID, mistakes[_i].expected);
}
END_TEST

START_TEST(documents_keep_their_order_across_blocks)
{
    g_autoptr(GString) table = g_string_new("id,text\n");
    g_autoptr(GString) expected = g_string_new(NULL);
    for (int id = 30000; id > 0; id--) {
        g_string_append_printf(table, "%d,\"%100s\nw%d\"\n", id, "", id % 7);
        g_string_append_printf(expected, "%d: w%d; ", id, id % 7);
    }
    g_autoptr(GError) error = NULL;
    const char *documents = read_example(&(struct example){CSV, {table->str}, NULL}, &error);
    assert_ok(documents != NULL && strcmp(documents, expected->str) == 0, error);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("corpus");
    TCase *tests = test_case(suite, "formats");
    tcase_add_loop_test(tests, each_variant_gives_the_clean_result, 0, G_N_ELEMENTS(variants));
    tcase_add_loop_test(tests, an_error_gives_its_line_and_cause, 0, G_N_ELEMENTS(mistakes));
    tcase_add_test(tests, documents_keep_their_order_across_blocks);
    return suite;
}
