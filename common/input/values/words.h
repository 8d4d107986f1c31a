/* Splits text into words, for LDA and for pipelines.
 *
 * Text is first normalized: invisible characters are removed, and the rest is put in the form NFKC.
 * A word is then a run of letters and digits with their combining marks. In scripts that are
 * written without spaces, such as Han, kana and Thai, each pair of adjacent characters is a word,
 * and so is a character that stands alone. All text must be valid UTF-8 without NULs. */
#pragma once

#include "common/input/text/field.h"

/* A model has to split new text as it split its training text, so it records the version. */
enum fps_text_version {
    FPS_TEXT_VERSION_1 = 1, /* no pairs; invisible characters split; only LDA normalizes */
    FPS_TEXT_VERSION = 2,
};

/* The key of that version in a plan's metadata and in saved models. */
#define FPS_META_TEXT_VERSION "text_version"

/* The version that a stored number stands for. What stores none, which reads as 0, has the first.
 */
static inline enum fps_text_version fps_text_version_of(double stored)
{
    return stored >= FPS_TEXT_VERSION ? FPS_TEXT_VERSION : FPS_TEXT_VERSION_1;
}

struct fps_word_rule {
    enum fps_text_version version;
    size_t min_characters; /* does not apply to scripts without spaces */
    size_t max_characters;
    /* Case is folded, an underscore splits words, and a word needs a letter. */
    bool is_for_topics;
};

/* The rule of LDA, whose words have from 2 to 64 characters. */
struct fps_word_rule fps_topic_word_rule(enum fps_text_version version);

/* Appends each word of `text` to `words`, followed by a NUL. */
void fps_words_split_by(const struct fps_word_rule *rule, struct fps_field text, GString *words);

/* The same by the current rule of LDA. */
void fps_words_split(struct fps_field text, GString *words);

/* If a word is a pair of characters, returns the second, and otherwise NULL. */
const char *fps_word_second_of_pair(const char *word);
