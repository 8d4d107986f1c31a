#include "common/input/values/words.h"

#include "common/input/values/unicode.h"

enum {
    MIN_TOPIC_CHARACTERS = 2,
    MAX_TOPIC_CHARACTERS = 64,
    MAX_EXPANSION = 3, /* a character is in two pairs, and each word has a NUL */
    ALPHANUMERIC = FPS_CHARACTER_LETTER | FPS_CHARACTER_DIGIT,
};

struct cursor {
    const char *at, *end;
    char *out;
};

static bool starts_pairs(const struct fps_word_rule *rule, const char *at)
{
    return (uint8_t)*at >= 0x80 && rule->version != FPS_TEXT_VERSION_1 &&
           (fps_character_classes(at) & FPS_CHARACTER_UNSPACED) != 0;
}

/* Moves past one character and its marks. */
static const char *skip_character(const char *at, const char *end)
{
    do
        at = g_utf8_next_char(at);
    while (at < end && (fps_character_classes(at) & FPS_CHARACTER_MARK) != 0);
    return at;
}

/* Copies the pairs of the run of unspaced characters at the cursor, or its only character. */
static struct cursor copy_pairs(const struct fps_word_rule *rule, struct cursor c)
{
    const char *first = c.at;
    c.at = skip_character(first, c.end);
    do {
        const char *second = c.at;
        if (second < c.end && starts_pairs(rule, second))
            c.at = skip_character(second, c.end);
        size_t size = (size_t)(c.at - first);
        if (size <= rule->max_characters ||
            (size_t)g_utf8_strlen(first, (gssize)size) <= rule->max_characters) {
            c.out = mempcpy(c.out, first, size);
            *c.out++ = '\0';
        }
        first = second;
    } while (c.at < c.end && starts_pairs(rule, c.at));
    return c;
}

static bool continues_word(const struct fps_word_rule *rule, unsigned classes, size_t characters)
{
    bool is_version_1 = rule->version == FPS_TEXT_VERSION_1;
    if ((classes & FPS_CHARACTER_MARK) != 0)
        return characters > 0 || (is_version_1 && rule->is_for_topics);
    return (classes & ALPHANUMERIC) != 0 &&
           ((classes & FPS_CHARACTER_UNSPACED) == 0 || is_version_1);
}

/* Copies the run of word characters at the cursor if it is a word. Moves past the character that
 * ends the run, unless that one starts pairs. */
static inline struct cursor copy_word(const struct fps_word_rule *rule, struct cursor c)
{
    char *next = c.out;
    size_t characters = 0;
    bool is_for_topics = rule->is_for_topics, is_word = !is_for_topics;
    char lower = is_for_topics ? 'a' - 'A' : 0; /* digits have that bit already */
    for (; c.at < c.end; characters++) {
        const char *start = c.at++;
        if ((uint8_t)*start < 0x80) {
            if (!g_ascii_isalnum(*start) && (*start != '_' || is_for_topics))
                break;
            is_word |= *start > '9';
            *next++ = (char)(*start | lower);
            continue;
        }
        unsigned classes = fps_character_classes(start);
        c.at = g_utf8_next_char(start);
        if (!continues_word(rule, classes, characters)) {
            c.at = (classes & FPS_CHARACTER_UNSPACED) != 0 ? start : c.at;
            break;
        }
        is_word |= (classes & FPS_CHARACTER_LETTER) != 0;
        next = mempcpy(next, start, (size_t)(c.at - start));
    }
    *next++ = '\0';
    if (is_word && characters >= rule->min_characters && characters <= rule->max_characters)
        c.out = next;
    return c;
}

/* The text that the rule splits, or NULL if that is `text` itself. */
static char *normalize(const struct fps_word_rule *rule, struct fps_field text)
{
    bool is_version_1 = rule->version == FPS_TEXT_VERSION_1;
    if (!rule->is_for_topics)
        return is_version_1 ? NULL : fps_unicode_normalize(text);
    g_autofree char *normal = is_version_1
                                  ? g_utf8_normalize(text.text, (gssize)text.size, G_NORMALIZE_NFKC)
                                  : fps_unicode_normalize(text);
    return g_utf8_casefold(normal, -1);
}

void fps_words_split_by(const struct fps_word_rule *rule, struct fps_field text, GString *words)
{
    g_autofree char *normal = fps_field_is_ascii(text) ? NULL : normalize(rule, text);
    if (normal != NULL)
        text = (struct fps_field){normal, strlen(normal)};
    size_t used = words->len;
    g_string_set_size(words, used + (normal != NULL ? MAX_EXPANSION : 1) * text.size + 1);
    const struct fps_word_rule local = *rule; /* which no store to `words` can alias */
    struct cursor c = {text.text, text.text + text.size, words->str + used};
    while (c.at < c.end)
        c = starts_pairs(&local, c.at) ? copy_pairs(rule, c) : copy_word(&local, c);
    g_string_truncate(words, (size_t)(c.out - words->str));
}

struct fps_word_rule fps_topic_word_rule(enum fps_text_version version)
{
    return (struct fps_word_rule){version, MIN_TOPIC_CHARACTERS, MAX_TOPIC_CHARACTERS, true};
}

void fps_words_split(struct fps_field text, GString *words)
{
    struct fps_word_rule rule = fps_topic_word_rule(FPS_TEXT_VERSION);
    fps_words_split_by(&rule, text, words);
}

const char *fps_word_second_of_pair(const char *word)
{
    if ((fps_character_classes(word) & FPS_CHARACTER_UNSPACED) == 0)
        return NULL;
    const char *second = skip_character(word, word + strlen(word));
    return *second != '\0' ? second : NULL;
}
