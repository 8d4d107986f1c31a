/* Tests the one tokenizer, by the rules of LDA and of pipelines. */
#include "common/base/random.h"
#include "common/input/values/unicode.h"
#include "common/input/values/words.h"
#include "tests/support/support.h"

#define ACUTE "\u0301"
#define SOFT_HYPHEN "\u00ad"

/* Each word, followed by a space. */
static const char *split(struct fps_word_rule rule, const char *text)
{
    g_autoptr(GString) words = g_string_new(NULL);
    fps_words_split_by(&rule, fps_text_field(text), words);
    for (size_t i = 0; i < words->len; i++)
        words->str[i] = (char)(words->str[i] == '\0' ? ' ' : words->str[i]);
    return test_format("%s", words->str);
}

static const char *tokens(enum fps_text_version version, const char *text)
{
    return split((struct fps_word_rule){version, 2, .max_characters = SIZE_MAX}, text);
}

static const struct {
    const char *text, *tokens, *topic_words; /* the last is NULL if it equals the tokens */
} examples[] = {
    {"A b2b_Deal, 42 x", "b2b_Deal 42 ", "b2b deal "},
    {"Café Cafe" ACUTE " Ｃａｆé", "Café Café Café ", "café café café "},
    {"ﬁne Acme™ don´t", "fine Acme don ", "fine acme don "},
    {"sil" SOFT_HYPHEN "ben\u200bfrei \ufeffso\u200e", "silbenfrei so ", NULL},
    {"the" SOFT_HYPHEN ACUTE "e", "thée ", NULL},
    {"我爱北京。好", "我爱 爱北 北京 好 ", NULL},
    {"iPhone手机15Pro版", "iPhone 手机 15Pro 版 ", "iphone 手机 15pro 版 "},
    {"葛\U000e0100城 𠮷野", "葛城 𠮷野 ", NULL},
    {"ｺｰﾋｰを ｶﾞｽ か\u3099す 人々", "コー ーヒ ヒー ーを ガス がす 人々 ", NULL},
    {"กินข้าว", "กิน นข้ ข้า าว ", NULL},
    {"ພາສາ ភាសា မြန်မာ", "ພາ າສ ສາ ភាសា မြန် န်မာ ", NULL},
    {"हिन्दी भाषा क्\u200dष", "हिन्दी भाषा क्ष ", NULL},
    {"كِتَاب كتـــاب ﻛﺘﺎﺏ می\u200cروم", "كِتَاب كتاب كتاب میروم ", NULL},
    {"한국어 \u1112\u1161\u11ab\u1100\u1173\u11af", "한국어 한글 ", NULL},
    {"ok\U0001f44d\ufe0fgo " ACUTE ACUTE, "ok go ", NULL},
};

START_TEST(text_gives_these_words)
{
    const char *topic_words = examples[_i].topic_words;
    ck_assert_str_eq(tokens(FPS_TEXT_VERSION, examples[_i].text), examples[_i].tokens);
    ck_assert_str_eq(split(fps_topic_word_rule(FPS_TEXT_VERSION), examples[_i].text),
                     topic_words != NULL ? topic_words : examples[_i].tokens);
}
END_TEST

START_TEST(the_first_version_splits_as_it_did)
{
    const char *text = "Cafe" ACUTE " iPhone手机 好 sil" SOFT_HYPHEN "ben don´t";
    ck_assert_str_eq(tokens(FPS_TEXT_VERSION_1, text), "Cafe" ACUTE " iPhone手机 sil ben don ");
    ck_assert_str_eq(split(fps_topic_word_rule(FPS_TEXT_VERSION_1), text),
                     "café iphone手机 sil ben don " ACUTE "t ");
}
END_TEST

START_TEST(a_minimum_length_leaves_pairs_alone)
{
    struct fps_word_rule rule = {FPS_TEXT_VERSION, 4, .max_characters = SIZE_MAX};
    ck_assert_str_eq(split(rule, "the 新手机 phone 好"), "新手 手机 phone 好 ");
}
END_TEST

/* Normalization goes run by run, and must not differ from that of the whole text. */
START_TEST(every_form_of_a_text_has_the_same_normal_form)
{
    static const gunichar blocks[] = {0x40,   0xc0,   0x300,  0x380,  0x900,  0x9c0,  0xbc0, 0xe00,
                                      0x1100, 0x1160, 0x11a0, 0x1ea0, 0x3080, 0xac00, 0xff60};
    struct fps_random random = {17};
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        while (text->len < 24) {
            gunichar character = blocks[(size_t)(fps_random_real(&random) * G_N_ELEMENTS(blocks))] +
                                 (gunichar)(fps_random_real(&random) * 64);
            g_string_append_unichar(text, character);
        }
        g_autofree char *expected = g_utf8_normalize(text->str, -1, G_NORMALIZE_NFKC);
        g_autofree char *decomposed = g_utf8_normalize(text->str, -1, G_NORMALIZE_NFD);
        g_autofree char *ours =
            fps_unicode_normalize(fps_text_field(round % 2 ? text->str : decomposed));
        if (strcmp(ours, expected) != 0)
            ck_abort_msg("round %d: \"%s\" became \"%s\"", round, text->str, ours);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("words");
    TCase *tests = test_case(suite, "words");
    tcase_add_loop_test(tests, text_gives_these_words, 0, G_N_ELEMENTS(examples));
    tcase_add_test(tests, the_first_version_splits_as_it_did);
    tcase_add_test(tests, a_minimum_length_leaves_pairs_alone);
    tcase_add_test(tests, every_form_of_a_text_has_the_same_normal_form);
    return suite;
}
