#include "common/input/ids/spellings.h"

#include <math.h>

enum {
    MAX_WORDS_BESIDE_BOOLEANS = 2
};

struct fps_spellings {
    GHashTable *numbers; /* by key; FPS_NO_ID if several names have that key */
    bool has_true, has_false;
    uint32_t other_words, other_numbers;
};

bool fps_name_is_number(struct fps_field name, double *value)
{
    bool is_code = name.size > 1 && name.text[0] == '0' && g_ascii_isdigit(name.text[1]);
    return !is_code && fps_field_real(name, '.', value);
}

char *fps_whole_number_key(struct fps_field name)
{
    double value = 0;
    return fps_name_is_number(name, &value) && fabs(value) < 0x1p53 && value == floor(value)
               ? g_strdup_printf("%" G_GINT64_FORMAT, (int64_t)value)
               : NULL;
}

static bool is_ascii(struct fps_field name)
{
    for (size_t i = 0; i < name.size; i++)
        if ((uint8_t)name.text[i] >= 0x80)
            return false;
    return true;
}

static char *composed(struct fps_field name)
{
    return is_ascii(name) || !g_utf8_validate_len(name.text, name.size, NULL)
               ? g_strndup(name.text, name.size)
               : g_utf8_normalize(name.text, (gssize)name.size, G_NORMALIZE_NFC);
}

static char *folded(struct fps_field name)
{
    char *number = fps_whole_number_key(name);
    if (number != NULL)
        return number;
    if (is_ascii(name) || !g_utf8_validate_len(name.text, name.size, NULL))
        return g_ascii_strdown(name.text, (gssize)name.size);
    g_autofree char *text = composed(name);
    g_autofree char *lower = g_utf8_casefold(text, -1);
    return composed(fps_text_field(lower));
}

/* "1", "0", or NULL unless the name is a boolean. */
static const char *truth_of(struct fps_field name)
{
    static const char *const trues[] = {"true", "t", "yes", "y", "on", "1", NULL};
    static const char *const falses[] = {"false", "f", "no", "n", "off", "0", NULL};
    g_autofree char *number = fps_whole_number_key(name);
    if (number != NULL)
        name = fps_text_field(number);
    return fps_field_among_any_case(name, trues)    ? "1"
           : fps_field_among_any_case(name, falses) ? "0"
                                                    : NULL;
}

char *fps_spelling_key(struct fps_field name, enum fps_spelling_level level)
{
    g_autofree char *text = level == FPS_SPELLING_EXACT     ? g_strndup(name.text, name.size)
                            : level == FPS_SPELLING_UNICODE ? composed(name)
                            : level == FPS_SPELLING_CASE    ? folded(name)
                                                            : g_strdup(truth_of(name));
    const char prefix[] = {(char)('0' + level), '\0'};
    return text != NULL ? g_strconcat(prefix, text, NULL) : NULL;
}

fps_spellings *fps_spellings_new(void)
{
    fps_spellings *spellings = g_new0(fps_spellings, 1);
    spellings->numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return spellings;
}

void fps_spellings_free(fps_spellings *spellings)
{
    g_hash_table_unref(spellings->numbers);
    g_free(spellings);
}

static void count_kind(fps_spellings *spellings, struct fps_field name)
{
    const char *truth = truth_of(name);
    double value = 0;
    if (truth != NULL)
        *(*truth == '1' ? &spellings->has_true : &spellings->has_false) = true;
    else if (fps_name_is_number(name, &value))
        spellings->other_numbers++;
    else
        spellings->other_words++;
}

void fps_spellings_add(fps_spellings *spellings, struct fps_field name, uint32_t number)
{
    unsigned first = is_ascii(name) ? FPS_SPELLING_CASE : FPS_SPELLING_UNICODE;
    for (unsigned level = first; level < FPS_SPELLING_LEVELS; level++) {
        char *key = fps_spelling_key(name, level);
        if (key == NULL)
            continue;
        bool is_new = !g_hash_table_contains(spellings->numbers, key);
        g_hash_table_insert(spellings->numbers, key, GUINT_TO_POINTER(is_new ? number : FPS_NO_ID));
        if (is_new && level == FPS_SPELLING_CASE)
            count_kind(spellings, name);
    }
}

bool fps_spellings_are_boolean(const fps_spellings *spellings)
{
    bool has_both = spellings->has_true && spellings->has_false;
    return spellings->other_numbers == 0 &&
           spellings->other_words <= (has_both ? MAX_WORDS_BESIDE_BOOLEANS : 0);
}

uint32_t fps_spellings_find(const fps_spellings *spellings, struct fps_field name)
{
    unsigned last = fps_spellings_are_boolean(spellings) ? FPS_SPELLING_BOOLEAN : FPS_SPELLING_CASE;
    for (unsigned level = FPS_SPELLING_UNICODE; level <= last; level++) {
        g_autofree char *key = fps_spelling_key(name, level);
        void *number = NULL;
        if (key != NULL && g_hash_table_lookup_extended(spellings->numbers, key, NULL, &number))
            return GPOINTER_TO_UINT(number);
    }
    return FPS_NO_ID;
}
