#include "common/input/detect/profile.h"

#include "common/input/values/words.h"

#include <math.h>

enum {
    MIN_SENTENCE_WORDS = 3,
    SENTENCE_START_BYTES = 200, /* enough to hold that many */
    MIN_SPACELESS_BYTES = 12,   /* of a sentence in a script without spaces */
};

/* From 1989 to 2039. */
#define MIN_UNIX_SECONDS 6e8
#define MAX_UNIX_SECONDS 2.2e9

static void add_amount(struct fps_column_profile *profile, struct fps_field field,
                       const struct fps_amount *amount)
{
    double value = isnan(amount->with_point) ? amount->with_comma : amount->with_point;
    profile->min = profile->numbers == 0 || value < profile->min ? value : profile->min;
    profile->max = profile->numbers == 0 || value > profile->max ? value : profile->max;
    profile->numbers++;
    profile->integers += fps_field_is_integer(field);
    profile->hundreds += field.size == 3 && value >= 100;
    profile->fractions += value != floor(value);
    profile->codes += fps_field_is_code(field);
    profile->decimal |= fps_amount_decimal(amount);
    profile->unclear += isnan(fps_amount_value(amount, FPS_DECIMAL_UNKNOWN)) != 0;
    if (*amount->unit == '\0')
        return;
    if (profile->with_unit++ == 0)
        memcpy(profile->unit, amount->unit, sizeof profile->unit);
    profile->with_unknown_unit += amount->has_unknown_unit;
    profile->has_other_units |= g_ascii_strcasecmp(profile->unit, amount->unit) != 0;
}

/* Words joined by hyphens or dots make a name, so ASCII text needs spaces too. */
static bool is_sentence(struct fps_field field)
{
    const char *end = field.text;
    size_t spaces = 0, other_bytes = 0, count = 0;
    for (; end < field.text + MIN(field.size, SENTENCE_START_BYTES); end = g_utf8_next_char(end)) {
        spaces += *end == ' ';
        other_bytes += (*end & 0x80) != 0 ? (size_t)g_utf8_skip[(uint8_t)*end] : 0;
    }
    if (spaces + 1 >= MIN_SENTENCE_WORDS || other_bytes < MIN_SPACELESS_BYTES)
        return spaces + 1 >= MIN_SENTENCE_WORDS;
    g_autoptr(GString) words = g_string_new(NULL);
    fps_words_split((struct fps_field){field.text, (size_t)(end - field.text)}, words);
    for (size_t i = 0; i < words->len; i++)
        count += words->str[i] == '\0';
    return count >= MIN_SENTENCE_WORDS;
}

static bool has_digit(struct fps_field field)
{
    for (size_t i = 0; i < field.size; i++)
        if (g_ascii_isdigit(field.text[i]))
            return true;
    return false;
}

void fps_column_profile_add(struct fps_column_profile *profile, struct fps_field field,
                            char *const *missing)
{
    if (field.size == 0 || fps_field_among(field, missing) || fps_field_is_missing_marker(field))
        return;
    struct fps_amount amount;
    if (!has_digit(field)) {
        if (fps_field_among_any_case(field, FPS_WORDS("-", "inf", "-inf")))
            return;
    } else if (fps_amount_parse(field, &amount)) {
        add_amount(profile, field, &amount);
        return;
    } else if (fps_date_evidence_add(&profile->date_evidence, field)) {
        profile->dates++;
        return;
    }
    profile->words++;
    profile->with_digits += has_digit(field);
    profile->compounds += fps_amount_is_compound(field);
    profile->sentences += is_sentence(field);
}

struct fps_column_profile fps_column_profile_of(const fps_record_sample *sample, size_t first,
                                                size_t column, char *const *missing)
{
    struct fps_column_profile profile = {0};
    for (size_t row = first; row < sample->records.count; row++)
        fps_column_profile_add(&profile, fps_record_sample_field(sample, row, column), missing);
    return profile;
}

enum fps_column_type fps_column_profile_type(const struct fps_column_profile *profile)
{
    /* 2WD and 4WD are names beside AWD, and so is 12H beside 7F. */
    bool is_mixed = profile->has_other_units || profile->words > 0;
    uint64_t names =
        is_mixed && 4 * profile->with_unknown_unit >= profile->with_unit ? profile->with_unit : 0;
    uint64_t numbers = profile->numbers - names, words = profile->words + names;
    if (fps_column_profile_filled(profile) == 0)
        return FPS_COLUMN_BLANK;
    /* Neither "2h 30m", nor "Free" among prices, may turn amounts into categories. */
    bool has_prices = profile->fractions > 1 && profile->with_digits == 0 &&
                      10 * (profile->with_unit - profile->with_unknown_unit) >= words;
    if (words > numbers + profile->dates + 2 * profile->compounds && !has_prices)
        return 2 * profile->sentences >= words ? FPS_COLUMN_TEXT : FPS_COLUMN_WORD;
    if (profile->dates > numbers) /* the season 2011-12 is no month beside 2012-13 */
        return 10 * profile->with_digits > profile->dates + 10 ? FPS_COLUMN_WORD : FPS_COLUMN_DATE;
    return profile->codes > 0 && profile->fractions == 0 ? FPS_COLUMN_WORD : FPS_COLUMN_NUMBER;
}

struct fps_column_notation fps_column_profile_notation(const struct fps_column_profile *profile,
                                                       const struct fps_input *input)
{
    struct fps_column_notation notation = {input->decimal != FPS_DECIMAL_UNKNOWN ? input->decimal
                                                                                 : profile->decimal,
                                           .date_order = input->dates};
    enum fps_date_order order = FPS_DATES_AUTO;
    if (notation.date_order == FPS_DATES_AUTO && profile->dates > 0 &&
        fps_date_evidence_order(&profile->date_evidence, &order, NULL))
        notation.date_order = order;
    /* One 4.5x among plain numbers is a typo, and not their unit. */
    if (profile->with_unit > 1 || 2 * profile->with_unit > profile->numbers)
        memcpy(notation.unit, profile->unit, sizeof notation.unit);
    return notation;
}

bool fps_column_profile_is_times(const struct fps_column_profile *profile)
{
    return fps_column_profile_is_timestamps(profile) ||
           (profile->fractions == 0 && profile->min >= 19700101 && profile->max <= 20391231);
}

bool fps_column_profile_is_timestamps(const struct fps_column_profile *profile)
{
    double unit = pow(1000, floor(log(profile->min / MIN_UNIX_SECONDS) / log(1000)));
    return profile->min >= MIN_UNIX_SECONDS && unit <= 1e9 &&
           profile->max <= MAX_UNIX_SECONDS * unit;
}
