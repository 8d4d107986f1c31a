#include "common/input/values/unicode.h"

enum {
    CHARACTERS = 1 << 21, /* all that four bytes of UTF-8 can hold */
    IS_CLASSIFIED = 128,
    MAX_RUN_BYTES = 4096, /* GLib takes quadratic time to normalize a run */
    TATWEEL = 0x640,      /* only stretches an Arabic word */
    TRADE_MARK = 0x2122,
    SERVICE_MARK = 0x2120,
};

static bool is_between(gunichar character, gunichar first, gunichar last)
{
    return character >= first && character <= last;
}

static bool is_invisible(gunichar character)
{
    bool is_selector = is_between(character, 0xfe00, 0xfe0f) ||
                       is_between(character, 0x180b, 0x180f) ||
                       is_between(character, 0xe0100, 0xe01ef);
    bool is_grapheme_joiner = character == 0x34f;
    return g_unichar_type(character) == G_UNICODE_FORMAT || is_selector || is_grapheme_joiner ||
           character == TATWEEL;
}

/* By its class in Unicode's line breaking, which lets lines of such scripts break without spaces.
 */
static bool is_unspaced(gunichar character)
{
    GUnicodeBreakType type = g_unichar_break_type(character);
    return type == G_UNICODE_BREAK_IDEOGRAPHIC || type == G_UNICODE_BREAK_COMPLEX_CONTEXT ||
           type == G_UNICODE_BREAK_CONDITIONAL_JAPANESE_STARTER ||
           type == G_UNICODE_BREAK_NON_STARTER;
}

static bool is_unstable(gunichar character)
{
    char text[8] = {0};
    g_unichar_to_utf8(character, text);
    g_autofree char *normal = g_utf8_normalize(text, -1, G_NORMALIZE_NFKC);
    GUnicodeBreakType type = g_unichar_break_type(character);
    return g_strcmp0(normal, text) != 0 || g_unichar_ismark(character) || is_invisible(character) ||
           type == G_UNICODE_BREAK_HANGUL_V_JAMO || type == G_UNICODE_BREAK_HANGUL_T_JAMO;
}

static unsigned classify(gunichar character)
{
    unsigned classes = g_unichar_isalpha(character)   ? FPS_CHARACTER_LETTER
                       : g_unichar_isalnum(character) ? FPS_CHARACTER_DIGIT
                       : g_unichar_ismark(character)  ? FPS_CHARACTER_MARK
                                                      : 0;
    if (g_unichar_isalnum(character) && is_unspaced(character))
        classes |= FPS_CHARACTER_UNSPACED;
    return classes | (is_invisible(character) ? FPS_CHARACTER_INVISIBLE : 0) |
           (is_unstable(character) ? FPS_CHARACTER_UNSTABLE : 0);
}

uint8_t fps_character_cache[CHARACTERS];

/* Threads that race to classify a character store the same value. */
unsigned fps_character_classify(gunichar character)
{
    unsigned classes = classify(character) | IS_CLASSIFIED;
    __atomic_store_n(&fps_character_cache[character], (uint8_t)classes, __ATOMIC_RELAXED);
    return classes;
}

bool fps_field_is_ascii(struct fps_field text)
{
    unsigned bits = 0;
    for (size_t i = 0; i < text.size; i++)
        bits |= (uint8_t)text.text[i];
    return bits < 0x80;
}

static bool starts_unstable(const char *at)
{
    return (uint8_t)*at >= 0x80 && (fps_character_classes(at) & FPS_CHARACTER_UNSTABLE) != 0;
}

/* Appends the normal form of the character at `start` and the unstable ones after it. Returns
 * where they end. */
static const char *append_run(GString *out, const char *start, const char *end)
{
    size_t first = out->len;
    const char *at = start;
    do {
        gunichar character = g_utf8_get_char(at);
        /* NFKC would add "TM" to the word before. */
        if (character == TRADE_MARK || character == SERVICE_MARK)
            g_string_append_c(out, ' ');
        else if ((fps_character_classes(at) & FPS_CHARACTER_INVISIBLE) == 0)
            g_string_append_unichar(out, character);
        at = g_utf8_next_char(at);
    } while (at < end && at - start < MAX_RUN_BYTES && starts_unstable(at));
    g_autofree char *normal = g_utf8_normalize(out->str + first, -1, G_NORMALIZE_NFKC);
    g_string_append(g_string_truncate(out, first), normal != NULL ? normal : "");
    return at;
}

/* Most characters are stable, and are only copied. */
char *fps_unicode_normalize(struct fps_field text)
{
    GString *out = g_string_sized_new(text.size);
    for (const char *at = text.text, *end = at + text.size; at < end;) {
        const char *start = at, *last_stable = at;
        for (; at < end && !starts_unstable(at); at = g_utf8_next_char(at))
            last_stable = at;
        g_string_append_len(out, start, (at < end ? last_stable : end) - start);
        if (at < end)
            at = append_run(out, last_stable, end);
    }
    return g_string_free(out, FALSE);
}
