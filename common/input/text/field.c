#include "common/input/text/field.h"

enum {
    EXACT_DIGITS = 15, /* a double holds every whole number this long */
    MAX_NUMBER_BYTES = 400,
};

static size_t count_digits(const char *at, const char *end)
{
    const char *start = at;
    while (at < end && *at >= '0' && *at <= '9')
        at++;
    return (size_t)(at - start);
}

const char *fps_read_count(const char *at, const char *end, uint64_t *value)
{
    size_t digits = count_digits(at, end);
    *value = 0;
    for (size_t i = 0; i < digits; i++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, at[i] - '0', value))
            return NULL;
    return digits > 0 ? at + digits : NULL;
}

bool fps_field_count(struct fps_field field, uint64_t *value)
{
    uint32_t small = 0;
    bool is_small = fps_field_digits(field, &small);
    *value = small;
    const char *end = field.text + field.size;
    return is_small || (field.size > 0 && fps_read_count(field.text, end, value) == end);
}

bool fps_field_is_integer(struct fps_field field)
{
    size_t sign = field.size > 1 && field.text[0] == '-';
    return field.size > 0 &&
           sign + count_digits(field.text + sign, field.text + field.size) == field.size;
}

static const char *skip_sign(const char *at, const char *end)
{
    return at < end && (*at == '-' || *at == '+') ? at + 1 : at;
}

static bool parse_in_full(struct fps_field field, char point, double *value)
{
    char text[MAX_NUMBER_BYTES + 1];
    if (field.size > MAX_NUMBER_BYTES)
        return false;
    memcpy(text, field.text, field.size);
    text[field.size] = '\0';
    char *mark = strchr(text, point);
    if (mark != NULL)
        *mark = '.';
    char *end = NULL;
    *value = g_ascii_strtod(text, &end);
    return *end == '\0';
}

bool fps_field_real(struct fps_field field, char point, double *value)
{
    static const double powers[EXACT_DIGITS + 1] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const char *end = field.text + field.size, *start = skip_sign(field.text, end), *at = start;
    const char *mark = NULL;
    uint64_t whole = 0;
    for (; at < end; at++) {
        if (*at >= '0' && *at <= '9')
            whole = whole * 10 + (uint64_t)(*at - '0');
        else if (*at == point && mark == NULL)
            mark = at;
        else
            break;
    }
    size_t digits = (size_t)(at - start) - (mark != NULL);
    if (digits == 0 || (at < end && *at != 'e' && *at != 'E'))
        return false;
    if (at < end || digits > EXACT_DIGITS)
        return parse_in_full(field, point, value);

    /* Both terms are exact, so the quotient is rounded once, as strtod would round it. */
    *value = (double)(field.text[0] == '-' ? -(int64_t)whole : (int64_t)whole) /
             powers[mark != NULL ? end - mark - 1 : 0];
    return true;
}

bool fps_field_is_number(struct fps_field field)
{
    double value = 0;
    return fps_field_real(field, '.', &value) || fps_field_real(field, ',', &value);
}

bool fps_field_may_be_grouped(struct fps_field field, char mark)
{
    const char *end = field.text + field.size;
    const char *start = skip_sign(field.text, end);
    size_t digits = count_digits(start, end);
    return digits >= 1 && digits <= 3 && *start != '0' && start + digits + 4 == end &&
           start[digits] == mark && count_digits(end - 3, end) == 3;
}

struct fps_field fps_field_decimal(uint64_t value, char digits[FPS_DECIMAL_BYTES])
{
    size_t start = FPS_DECIMAL_BYTES;
    do {
        digits[--start] = (char)('0' + value % 10);
        value /= 10;
    } while (value > 0);
    return (struct fps_field){digits + start, FPS_DECIMAL_BYTES - start};
}

bool fps_field_among(struct fps_field field, char *const *words)
{
    for (; words != NULL && *words != NULL; words++)
        if (fps_field_equal(field, (struct fps_field){*words, strlen(*words)}))
            return true;
    return false;
}

bool fps_field_among_any_case(struct fps_field field, const char *const *words)
{
    for (; *words != NULL; words++)
        if (strlen(*words) == field.size &&
            g_ascii_strncasecmp(*words, field.text, field.size) == 0)
            return true;
    return false;
}

bool fps_field_is_missing_marker(struct fps_field field)
{
    static const char *const markers[] = {"na",   "n/a", "#n/a", "<na>", "nan", "null",
                                          "none", "?",   "\\n",  ".",    NULL};
    return field.size <= 4 && !g_ascii_isdigit(field.text[0]) &&
           fps_field_among_any_case(field, markers);
}

struct fps_excerpt fps_field_excerpt(struct fps_field field)
{
    const char *end = field.text + field.size;
    const char *cut = field.text;
    for (int i = 0; i < FPS_EXCERPT_CHARACTERS && cut < end && *cut != '\n'; i++)
        cut = g_utf8_next_char(cut);
    struct fps_excerpt excerpt;
    g_snprintf(excerpt.text, sizeof excerpt.text, "%.*s%s", (int)(MIN(cut, end) - field.text),
               field.text, cut < end ? "..." : "");
    return excerpt;
}

bool fps_field_has_decimal_comma(struct fps_field field)
{
    double value = 0;
    return memchr(field.text, ',', field.size) != NULL && fps_field_real(field, ',', &value) &&
           !fps_field_may_be_grouped(field, ',');
}
