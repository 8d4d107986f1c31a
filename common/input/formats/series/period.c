#include "common/input/formats/series/period.h"

#include "common/base/settings.h"

#include <math.h>
#include <time.h>

enum {
    MAX_TOKENS = 6,
    MAX_PERIOD_BYTES = 40,
};

/* A field as its numbers and words. `shape` has a letter for each: N for a number, M for the name
 * of a month, and W for another word. "FY" is left out. */
struct tokens {
    char shape[MAX_TOKENS + 1];
    struct fps_field at[MAX_TOKENS];
    bool is_fiscal;
};

static struct tokens split(struct fps_field field)
{
    struct tokens tokens = {0};
    size_t count = 0;
    for (const char *at = field.text, *end = at + field.size; at < end;) {
        struct fps_field token = {at++, 1};
        bool is_number = g_ascii_isdigit(*token.text);
        if (strchr(" -/._:,'#", *token.text) != NULL)
            continue;
        if (count == MAX_TOKENS || !g_ascii_isalnum(*token.text))
            return (struct tokens){0};
        for (; at < end && (is_number ? g_ascii_isdigit(*at) : g_ascii_isalpha(*at)); at++)
            token.size++;
        if (fps_field_among_any_case(token, FPS_WORDS("fy", "cy"))) {
            tokens.is_fiscal = true;
            continue;
        }
        tokens.shape[count] = (char)(is_number ? 'N' : fps_month_of_name(token) > 0 ? 'M' : 'W');
        tokens.at[count++] = token;
    }
    return tokens;
}

static bool has_shape(const struct tokens *tokens, const char *shape)
{
    return strcmp(tokens->shape, shape) == 0;
}

static struct fps_field slice(struct fps_field field, size_t start, size_t size)
{
    return (struct fps_field){field.text + start, size};
}

/* -1 if there are too many digits. */
static int number_of(struct fps_field digits)
{
    int value = 0;
    for (size_t i = 0; i < MIN(digits.size, 9); i++)
        value = 10 * value + digits.text[i] - '0';
    return digits.size <= 9 ? value : -1;
}

/* 0 if it is none. */
static int year_of(struct fps_field digits)
{
    int value = number_of(digits);
    return digits.size == 2                                     ? fps_full_year(value)
           : digits.size == 4 && value >= 1000 && value <= 2999 ? value
                                                                : 0;
}

static int span_end(struct fps_field first, struct fps_field second)
{
    int next = year_of(first) + 1;
    return next > 1 && number_of(second) == (second.size == 2 ? next % 100 : next) ? next : 0;
}

/* A part of a year, and the words that name it. */
struct unit {
    int per_year;
    const char *const *words;
};

static const struct unit units[] = {
    [FPS_AS_HALF] = {2, FPS_WORDS("h", "s", "half")},
    [FPS_AS_QUARTER] = {4, FPS_WORDS("q", "qtr", "quarter", "t", "k")},
    [FPS_AS_MONTH] = {12, FPS_WORDS("m", "month")},
    [FPS_AS_WEEK] = {53, FPS_WORDS("w", "wk", "week", "cw", "kw")},
};

struct period {
    int year, index;
};

static struct period with_unit_word(const struct tokens *tokens)
{
    const struct fps_field *at = tokens->at;
    if (has_shape(tokens, "NWN") && at[0].size > 1 && at[2].size <= 2)
        return (struct period){year_of(at[0]), number_of(at[2])};
    if (has_shape(tokens, "NWN"))
        return (struct period){year_of(at[2]), number_of(at[0])};
    if (has_shape(tokens, "WNN"))
        return (struct period){year_of(at[2]), number_of(at[1])};
    if (has_shape(tokens, "NNWN"))
        return (struct period){span_end(at[0], at[1]), number_of(at[3])};
    if (has_shape(tokens, "WNNN"))
        return (struct period){span_end(at[2], at[3]), number_of(at[1])};
    return (struct period){0};
}

static struct period without_unit_word(const struct tokens *tokens, enum fps_notation notation)
{
    const struct fps_field *at = tokens->at;
    size_t digits = notation == FPS_AS_QUARTER ? 1 : 2, year = at[0].size != 4;
    if (notation == FPS_AS_MONTH && (has_shape(tokens, "MN") || has_shape(tokens, "NM"))) {
        year = *tokens->shape == 'M';
        return (struct period){year_of(at[year]), fps_month_of_name(at[!year])};
    }
    if (notation != FPS_AS_HALF && has_shape(tokens, "NN") && at[year].size == 4 &&
        at[!year].size <= digits)
        return (struct period){year_of(at[year]), number_of(at[!year])};
    if (notation != FPS_AS_HALF && has_shape(tokens, "N") && at->size == 4 + digits)
        return (struct period){year_of(slice(*at, 0, 4)), number_of(slice(*at, 4, digits))};
    return (struct period){0};
}

double fps_week_start(int year, int week)
{
    double fourth = fps_date_of(year, 1, 4) / FPS_DAY_SECONDS; /* is always in week 1 */
    double monday = 7 * floor((fourth + 3) / 7) - 3;
    return FPS_DAY_SECONDS * (monday + 7 * (week - 1));
}

static double parse_part_of_year(const struct tokens *tokens, enum fps_notation notation)
{
    const struct unit *unit = &units[notation];
    const char *word = strchr(tokens->shape, 'W');
    if (word != NULL && !fps_field_among_any_case(tokens->at[word - tokens->shape], unit->words))
        return NAN;
    struct period period =
        word != NULL ? with_unit_word(tokens) : without_unit_word(tokens, notation);
    if (period.index < (notation != FPS_AS_WEEK || word == NULL) || period.index > unit->per_year)
        return NAN;
    return notation == FPS_AS_WEEK
               ? fps_week_start(period.year, period.index)
               : fps_date_of(period.year, 1 + (period.index - 1) * 12 / unit->per_year, 1);
}

static double parse_without_year(const struct tokens *tokens, const struct unit *unit)
{
    int index = 0;
    if (has_shape(tokens, "M") && unit->per_year == 12)
        index = fps_month_of_name(*tokens->at);
    else if (has_shape(tokens, "WN") && fps_field_among_any_case(*tokens->at, unit->words))
        index = number_of(tokens->at[1]);
    return index >= 1 && index <= unit->per_year
               ? fps_date_of(1970, 1 + (index - 1) * 12 / unit->per_year, 1)
               : NAN;
}

static double parse_digits(struct fps_field digits, unsigned *traits)
{
    char text[MAX_PERIOD_BYTES];
    if (digits.size == 6)
        return fps_date_of(year_of(slice(digits, 0, 2)), number_of(slice(digits, 2, 2)),
                           number_of(slice(digits, 4, 2)));
    if ((digits.size != 10 && digits.size != 12 && digits.size != 14) ||
        abs(year_of(slice(digits, 0, 4)) - 2000) > 100)
        return NAN;
    g_snprintf(text, sizeof text, "%.8s %.*s", digits.text, (int)digits.size - 8, digits.text + 8);
    return fps_date_parse(fps_text_field(text), FPS_DATES_AUTO, traits);
}

static double parse_clock(struct fps_field field, const struct tokens *tokens)
{
    char text[2 * MAX_PERIOD_BYTES] = "1970-01-01 ", *clock = text + strlen(text);
    memcpy(clock, field.text, field.size);
    char *dash = strchr(clock, '-');
    if (strchr(clock, ':') == NULL && has_shape(tokens, "NNN") && dash == NULL)
        g_strdelimit(clock, ".", ':');
    if (dash != NULL && has_shape(tokens, "NNNN")) /* the end of a range, and not a zone */
        *dash = '\0';
    bool is_clock = strchr(clock, ':') != NULL || has_shape(tokens, "NW") ||
                    (has_shape(tokens, "N") && (field.size == 4 || field.size == 6));
    return is_clock ? fps_date_parse(fps_text_field(text), FPS_DATES_AUTO, NULL) : NAN;
}

static bool has_short_year(const struct tokens *tokens, enum fps_notation notation)
{
    if (notation == FPS_AS_DIGITS)
        return tokens->at->size == 6;
    for (size_t i = 0; tokens->shape[i] != '\0'; i++)
        if (tokens->shape[i] == 'N' && tokens->at[i].size >= 4)
            return false;
    return notation < FPS_AS_DIGITS;
}

double fps_period_parse(struct fps_field field, enum fps_notation notation,
                        enum fps_date_order order, unsigned *traits)
{
    double number = NAN;
    if (notation == FPS_AS_DATE)
        return fps_date_parse(field, order, traits);
    if (notation == FPS_AS_NUMBER)
        return fps_field_real(field, '.', &number) || fps_field_real(field, ',', &number) ? number
                                                                                          : NAN;
    if (field.size > MAX_PERIOD_BYTES)
        return NAN;
    struct tokens tokens = split(field);
    const struct fps_field *at = tokens.at;
    if (traits != NULL && has_short_year(&tokens, notation))
        *traits |= FPS_DATE_HAS_SHORT_YEAR;
    switch (notation) {
    case FPS_AS_YEAR_SPAN:
        return has_shape(&tokens, "NN") ? fps_date_of(span_end(at[0], at[1]), 1, 1) : NAN;
    case FPS_AS_YEAR:
        return has_shape(&tokens, "N") && (tokens.is_fiscal || field.size == 4)
                   ? fps_date_of(year_of(*at), 1, 1)
                   : NAN;
    case FPS_AS_DIGITS:
        return has_shape(&tokens, "N") ? parse_digits(*at, traits) : NAN;
    case FPS_AS_CLOCK:
        return parse_clock(field, &tokens);
    case FPS_AS_WEEKDAY:
        number = has_shape(&tokens, "W") ? fps_weekday_of_name(*at) : 0;
        return number > 0 ? fps_week_start(1970, 2) + (number - 1) * FPS_DAY_SECONDS : NAN;
    case FPS_AS_MONTH_NAME:
        return parse_without_year(&tokens, &units[FPS_AS_MONTH]);
    case FPS_AS_QUARTER_NAME:
        return parse_without_year(&tokens, &units[FPS_AS_QUARTER]);
    case FPS_AS_COUNT:
        return has_shape(&tokens, "WN") && at[1].size <= 9 &&
                       fps_field_among_any_case(*at, FPS_WORDS("t", "d", "w", "wk", "m", "q", "p",
                                                               "y", "day", "week", "month", "year",
                                                               "quarter", "period", "hour", "step"))
                   ? (double)number_of(at[1])
                   : NAN;
    default:
        return parse_part_of_year(&tokens, notation);
    }
}

bool fps_field_resembles_period(struct fps_field field)
{
    if (field.size > MAX_PERIOD_BYTES)
        return false;
    g_autofree char *text = g_strndup(field.text, field.size);
    return strchr(split(field).shape, 'M') != NULL ||
           (strpbrk(text, "0123456789") != NULL &&
            g_regex_match_simple("(^|[^[:alnum:]]|[a-z]{2})(19|20)\\d\\d($|\\D)|"
                                 "^\\d{1,4}([-/.: ]+\\d{1,4})*[-/:]\\d{1,4}($|[ T.])",
                                 text, G_REGEX_CASELESS | G_REGEX_RAW, 0));
}
