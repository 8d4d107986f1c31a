/* Ids get the same numbers however many runs their dictionary has. */
#include "common/base/parallel.h"
#include "common/base/random.h"
#include "common/input/formats/corpus/term_buffer.h"
#include "common/input/ids/id_remap.h"
#include "tests/support/support.h"

enum {
    THREADS = 3,
    LOOKUPS = 40000, /* of each thread */
    SMALL_RUN_BYTES = 40 << 10,
};

struct reading {
    char texts[THREADS][LOOKUPS][16 + FPS_PADDING_BYTES];
    uint32_t numbers[THREADS][LOOKUPS];
    struct fps_lookups lookups[THREADS];
};

/* Numeric ids, long numbers and words, each of which comes about four times. */
static bool look_up(void *context, size_t index, G_GNUC_UNUSED unsigned thread,
                    G_GNUC_UNUSED GError **error)
{
    static const char *const prefixes[] = {"", "900000000", "w"};
    struct reading *reading = context;
    struct fps_random random = {index + 1};
    for (size_t i = 0; i < LOOKUPS; i++) {
        char *text = reading->texts[index][i];
        const char *prefix = prefixes[fps_random_below(&random, 3)];
        g_snprintf(text, 16, "%s%d", prefix, (int)fps_random_below(&random, 10000));
        fps_lookups_add(&reading->lookups[index], fps_text_field(text),
                        &reading->numbers[index][i]);
    }
    fps_lookups_flush(&reading->lookups[index]);
    return true;
}

static GBytes *numbered_ids(fps_dictionary *dictionary)
{
    g_autofree struct reading *reading = g_new0(struct reading, 1);
    for (size_t t = 0; t < THREADS; t++)
        fps_lookups_start(&reading->lookups[t], dictionary);
    fps_parallel_for(THREADS, THREADS, look_up, reading, NULL);
    g_autoptr(fps_ids) ids = NULL;
    g_autoptr(fps_id_remap) remap = fps_id_remap_new(dictionary, &ids, NULL);
    for (size_t t = 0; t < THREADS; t++) {
        fps_id_remap_apply(remap, reading->numbers[t], LOOKUPS, 1);
        for (size_t i = 0; i < LOOKUPS; i++)
            g_assert(fps_field_equal(fps_ids_field(ids, reading->numbers[t][i]),
                                     fps_text_field(reading->texts[t][i])));
    }
    return fps_ids_pack(ids, NULL);
}

START_TEST(many_runs_give_the_ids_of_one)
{
    g_autoptr(fps_dictionary) whole = fps_dictionary_new();
    g_autoptr(fps_dictionary) in_runs = fps_dictionary_new_with_runs(SMALL_RUN_BYTES);
    g_autoptr(GBytes) expected = numbered_ids(whole);
    g_autoptr(GBytes) ids = numbered_ids(in_runs);
    ck_assert_uint_eq(fps_dictionary_run(whole), 0);
    ck_assert_uint_gt(fps_dictionary_run(in_runs), 50);
    ck_assert(g_bytes_equal(ids, expected));
}
END_TEST

START_TEST(a_document_that_spans_runs_has_one_term_for_each_word)
{
    enum {
        WORDS = 26 * 26 * 26
    };
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 2 * WORDS; i++)
        g_string_append_printf(text, "%c%c%c ", 'a' + i % 26, 'a' + i / 26 % 26,
                               'a' + i / 676 % 26);
    struct fps_corpus_reader reader = {.word_rule = fps_topic_word_rule(FPS_TEXT_VERSION)};
    g_autoptr(fps_dictionary) dictionary = fps_dictionary_new_with_runs(SMALL_RUN_BYTES);
    struct fps_term_buffer *buffer = fps_term_buffer_new(&reader, dictionary);
    ck_assert(fps_term_buffer_add_text(buffer, 1, (struct fps_field){0}, fps_text_field(text->str),
                                       NULL));
    ck_assert_uint_gt(fps_dictionary_run(dictionary), 1);
    ck_assert_uint_eq(buffer->block_count, WORDS);
    ck_assert_uint_eq(buffer->block[0].count, 2);
    fps_term_buffer_free(buffer);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dictionary");
    TCase *tcase = test_case(suite, "runs");
    tcase_add_test(tcase, many_runs_give_the_ids_of_one);
    tcase_add_test(tcase, a_document_that_spans_runs_has_one_term_for_each_word);
    return suite;
}
