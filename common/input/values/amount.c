#include "common/input/values/amount.h"

#include "common/base/settings.h"
#include "common/base/text.h"
#include "common/input/values/date.h"

#include <math.h>

#define MINUS_SIGN "\u2212"
#define EURO "\u20ac"

enum {
    MAX_AMOUNT_BYTES = 64,
    MAX_SHORT_WORD = 3, /* in a unit of two words, such as sq ft */
};

static const char *const currencies[] = {"usd", "eur", "gbp", "chf", "jpy", "cny", "inr", "cad",
                                         "aud", "brl", "sek", "nok", "dkk", "pln", "rs",  NULL};

/* Units that people write with no space before them. */
static const char *const measures[] = {
    "g",  "kg", "mg", "lb",  "oz",  "mm",  "cm",  "m",   "km", "in", "ft", "mi",  "l",
    "ml", "s",  "ms", "sec", "min", "h",   "hr",  "yr",  "k",  "bn", "kb", "mb",  "gb",
    "tb", "hz", "hp", "kw",  "kwh", "mhz", "ghz", "mph", "cc", "px", "kr", "mah", NULL};

/* A cursor over a copy of the field, which ends with a NUL. */
static bool take(const char **at, const char *text)
{
    bool is_there = g_str_has_prefix(*at, text);
    *at += is_there ? strlen(text) : 0;
    return is_there;
}

static bool take_space(const char **at)
{
    return take(at, " ") || take(at, "\u00a0") || take(at, "\u202f") || take(at, "\u2009");
}

static bool take_minus(const char **at)
{
    return !take(at, "+") && (take(at, "-") || take(at, MINUS_SIGN));
}

static bool is_currency_sign(const char *at)
{
    return g_unichar_type(g_utf8_get_char(at)) == G_UNICODE_CURRENCY_SYMBOL;
}

/* Moves past a currency such as $, R$, USD or Rs., and appends it to `unit`. */
static void take_currency(const char **at, char *unit)
{
    const char *end = *at;
    while (g_ascii_isalpha(*end) && end - *at <= MAX_SHORT_WORD)
        end++;
    if (is_currency_sign(end))
        end = g_utf8_next_char(end);
    else if (!fps_field_among_any_case((struct fps_field){*at, (size_t)(end - *at)}, currencies))
        return;
    memcpy(unit, *at, (size_t)(end - *at));
    *at = end + (*end == '.' && g_ascii_isalpha(end[-1]));
    take_space(at);
}

/* Copies digits and the marks between them, with a space for each mark that can only group. */
static void take_digits(const char **at, char *out)
{
    for (const char *start = *at;; out++) {
        const char *next = *at;
        bool groups =
            next > start && (take_space(&next) || take(&next, "'") || take(&next, "\u2019"));
        if (!groups && (*next == '.' || *next == ','))
            next++;
        if (!g_ascii_isdigit(*next))
            break;
        if (next > *at)
            *out++ = *(groups ? " " : *at);
        *out = *next;
        *at = next + 1;
    }
    *out = '\0';
}

/* Groups have three digits, or two before the last one as in India. */
static double value_of(const char *digits, char point)
{
    char plain[MAX_AMOUNT_BYTES], *out = plain, mark = 0;
    for (size_t group = 0;; group++) {
        size_t size = strspn(digits, "0123456789");
        bool is_last = digits[size] == '\0' || digits[size] == point;
        bool fits = group == 0 ? is_last || (size >= 1 && size <= 3 && *digits != '0')
                               : size == 3 || (size == 2 && !is_last && mark == ',');
        if (!fits || (!is_last && mark != 0 && digits[size] != mark))
            return NAN;
        out = mempcpy(out, digits, size);
        digits += size;
        if (is_last)
            break;
        mark = *digits++;
    }
    out = stpcpy(out, digits);
    double value = 0;
    return fps_field_real((struct fps_field){plain, (size_t)(out - plain)}, point, &value) ? value
                                                                                           : NAN;
}

/* `word` is the start of the unit. */
static bool is_unit_character(const char *word, const char *at)
{
    gunichar c = g_utf8_get_char(at);
    if (c == '/') /* as in $9/month, but not in 4/5 */
        return at > word || g_ascii_isalpha(at[1]);
    if (g_ascii_isdigit(*at) && memchr(word, '/', (size_t)(at - word)) != NULL)
        return true;
    return g_unichar_isalpha(c) || g_unichar_type(c) == G_UNICODE_CURRENCY_SYMBOL || c == '%' ||
           c == 0xb0 || c == 0x2030 || c == 0x2103 || c == '"' || c == '\'' || c == '+' ||
           c == '*' || (at > word && (c == '.' || c == '2' || c == '3' || c == 0xb2 || c == 0xb3));
}

/* Appends the rest of the text to the amount's unit, if it is one word or two short ones. */
static bool take_unit(const char *at, struct fps_amount *amount)
{
    bool is_apart = take_space(&at);
    size_t size = strlen(amount->unit), start = size;
    for (const char *word = at; *at != '\0';) {
        if (at - word <= MAX_SHORT_WORD && strlen(at) <= MAX_SHORT_WORD + 1 && take_space(&at))
            continue;
        size_t bytes = (size_t)(g_utf8_next_char(at) - at);
        if (!is_unit_character(word, at) || size + bytes >= FPS_UNIT_BYTES)
            return false;
        memcpy(amount->unit + size, at, bytes);
        size += bytes;
        at += bytes;
    }
    size -= size > start + 2 && amount->unit[size - 1] == 's';
    amount->unit[size] = '\0';
    struct fps_field unit = {amount->unit, size};
    /* Neither 3rd, "1998 Q1" nor "2002 Feb" is an amount. */
    if (fps_field_among_any_case(unit, is_apart ? FPS_WORDS("q2", "q3")
                                                : FPS_WORDS("st", "nd", "rd", "th")) ||
        fps_month_of_name(unit) != 0)
        return false;
    amount->has_unknown_unit =
        strchr(amount->unit, '+') != NULL ||
        (start == 0 && !is_apart && g_ascii_isalpha(*unit.text) &&
         !fps_field_among_any_case(unit, measures) && !fps_field_among_any_case(unit, currencies));
    return true;
}

static bool parse_in_full(struct fps_field field, struct fps_amount *amount)
{
    char text[MAX_AMOUNT_BYTES], digits[MAX_AMOUNT_BYTES];
    bool is_debit = field.text[0] == '(' && field.text[field.size - 1] == ')';
    *(char *)mempcpy(text, field.text, field.size - is_debit) = '\0';
    const char *at = text + is_debit;
    bool is_negative = is_debit || take_minus(&at);
    take_currency(&at, amount->unit);
    is_negative = is_negative || (*amount->unit != '\0' && take_minus(&at));
    take_digits(&at, digits);
    if (!is_negative && strcmp(at, "-") == 0) /* as accounting programs write it */
        is_negative = take_minus(&at);
    if (*digits == '\0' || !take_unit(at, amount))
        return false;
    double divisor = (is_negative ? -1 : 1) * (strcmp(amount->unit, "%") == 0 ? 100 : 1);
    amount->with_point = value_of(digits, '.') / divisor;
    amount->with_comma = value_of(digits, ',') / divisor;
    /* Prices in dollars and pounds have no three decimals after a comma. */
    if (!isnan(amount->with_point) && g_strv_contains(FPS_WORDS("$", "\u00a3"), amount->unit))
        amount->with_comma = NAN;
    return !isnan(amount->with_point) || !isnan(amount->with_comma);
}

/* 3:30 may be in hours or in minutes, and is 3.5 of either. */
static bool parse_clock(struct fps_field field, struct fps_amount *amount)
{
    uint64_t whole = 0, sixtieths = 0;
    const char *colon = fps_read_count(field.text, field.text + field.size, &whole);
    if (colon == NULL || colon - field.text > 3)
        return false;
    size_t at = (size_t)(colon - field.text), parts = 1;
    double value = (double)whole;
    for (; parts < 3 && at + 3 <= field.size && field.text[at] == ':'; at += 3, parts++) {
        const char *end = field.text + at + 3;
        if (fps_read_count(end - 2, end, &sixtieths) != end || sixtieths >= 60)
            return false;
        value += (double)sixtieths / pow(60, (double)parts);
    }
    struct fps_field rest = {field.text + at, field.size - at};
    bool is_after_noon = fps_field_among_any_case(rest, FPS_WORDS("pm", " pm"));
    if (is_after_noon || fps_field_among_any_case(rest, FPS_WORDS("am", " am")))
        value = fmod(value, 12) + 12 * is_after_noon;
    else if (rest.size > 0)
        return false;
    *amount = (struct fps_amount){.with_point = value, .with_comma = value};
    g_strlcpy(amount->unit, parts == 2 ? "h:mm" : "h:mm:ss", sizeof amount->unit);
    return parts > 1;
}

bool fps_amount_parse(struct fps_field field, struct fps_amount *amount)
{
    *amount = (struct fps_amount){.with_point = NAN, .with_comma = NAN};
    if (fps_field_real(field, '.', &amount->with_point) && !fps_field_may_be_grouped(field, '.')) {
        amount->with_comma = memchr(field.text, '.', field.size) == NULL ? amount->with_point : NAN;
        return true;
    }
    if (field.size > 0 && field.size < MAX_AMOUNT_BYTES &&
        (parse_in_full(field, amount) || parse_clock(field, amount)))
        return true;
    *amount = (struct fps_amount){.with_point = NAN};
    return fps_field_real(field, ',', &amount->with_comma); /* as in 1,5E-03 */
}

static bool has_measure(struct fps_field field)
{
    struct fps_amount amount;
    return fps_amount_parse(field, &amount) &&
           (fps_field_among_any_case(fps_text_field(amount.unit), measures) ||
            g_strv_contains(FPS_WORDS("'", "\"", "hour", "minute"), amount.unit));
}

bool fps_amount_is_compound(struct fps_field field)
{
    size_t second = 0;
    while (second < field.size && g_ascii_isdigit(field.text[second]))
        second++;
    size_t end = second;
    for (; end > 0 && second < field.size && !g_ascii_isdigit(field.text[second]); second++)
        end = field.text[second] != ' ' ? second + 1 : end;
    return end > 0 && has_measure((struct fps_field){field.text, end}) &&
           has_measure((struct fps_field){field.text + second, field.size - second});
}

enum fps_decimal_mark fps_amount_decimal(const struct fps_amount *amount)
{
    return isnan(amount->with_comma)   ? FPS_DECIMAL_POINT
           : isnan(amount->with_point) ? FPS_DECIMAL_COMMA
                                       : FPS_DECIMAL_UNKNOWN;
}

double fps_amount_value(const struct fps_amount *amount, enum fps_decimal_mark decimal)
{
    enum fps_decimal_mark own = fps_amount_decimal(amount);
    decimal = own != FPS_DECIMAL_UNKNOWN ? own : decimal;
    if (decimal == FPS_DECIMAL_COMMA)
        return amount->with_comma;
    bool has_point = fabs(amount->with_point) < fabs(amount->with_comma);
    bool is_clear =
        decimal == FPS_DECIMAL_POINT || amount->with_point == amount->with_comma ||
        (decimal == FPS_DECIMAL_UNKNOWN && has_point && strcmp(amount->unit, EURO) != 0);
    return is_clear ? amount->with_point : NAN;
}
