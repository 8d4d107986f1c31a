#include "common/input/text/words.h"

enum {
    MIN_CHARACTERS = 2,
    MAX_CHARACTERS = 64,
};

static bool is_ascii(struct fps_field text)
{
    unsigned bits = 0;
    for (size_t i = 0; i < text.size; i++)
        bits |= (uint8_t)text.text[i];
    return bits < 0x80;
}

/* Copies the run of word characters at `*at`, and moves past it and the character that ends it.
 * Returns the end of the copy, which is `out` if the run is not a word. */
static char *copy_word(const char **at, const char *end, char *out)
{
    char *next = out;
    size_t characters = 0;
    bool has_letter = false;
    for (; *at < end; characters++) {
        const char *start = (*at)++;
        if ((uint8_t)*start < 0x80) {
            if (!g_ascii_isalnum(*start))
                break;
            has_letter |= *start > '9';
            *next++ = (char)(*start | ('a' - 'A')); /* digits have that bit already */
            continue;
        }
        gunichar character = g_utf8_get_char(start);
        *at = g_utf8_next_char(start);
        if (!g_unichar_isalnum(character) && !g_unichar_ismark(character))
            break;
        has_letter |= g_unichar_isalpha(character) != FALSE;
        next = mempcpy(next, start, (size_t)(*at - start));
    }
    *next++ = '\0';
    return has_letter && characters >= MIN_CHARACTERS && characters <= MAX_CHARACTERS ? next : out;
}

void fps_words_split(struct fps_field text, GString *words)
{
    g_autofree char *folded = NULL;
    if (!is_ascii(text)) {
        g_autofree char *normal = g_utf8_normalize(text.text, (gssize)text.size, G_NORMALIZE_NFKC);
        folded = g_utf8_casefold(normal, -1);
        text = (struct fps_field){folded, strlen(folded)};
    }
    size_t used = words->len;
    char *out = g_string_set_size(words, used + text.size + 1)->str + used;
    for (const char *at = text.text, *end = at + text.size; at < end;)
        out = copy_word(&at, end, out);
    g_string_truncate(words, (size_t)(out - words->str));
}
