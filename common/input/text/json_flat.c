/* The fast path of JSON Lines. Most lines are one flat object, with the keys in the order of the
 * columns and no escapes, and their fields are slices of the line. jansson takes ten times as long,
 * and reads every other line. */
#include "common/input/text/json_lines.h"
#include "common/input/text/tokenizer.h"

static const char *skip_spaces(const char *at)
{
    while (*at == ' ')
        at++;
    return at;
}

static const char *skip_digits(const char *at)
{
    while (g_ascii_isdigit(*at))
        at++;
    return at;
}

/* This and the next two return what follows the value at `at`, or NULL. */
static const char *take_string(const char *at, struct fps_field *field)
{
    const char *end = ++at;
    while ((uint8_t)*end >= ' ' && *end != '"' && *end != '\\')
        end++;
    *field = (struct fps_field){at, (size_t)(end - at)};
    return *end == '"' && *at != ' ' && end[-1] != ' ' ? end + 1 : NULL;
}

const char *fps_json_take_number(const char *at, struct fps_field *field)
{
    const char *digits = at + (*at == '-'), *point = skip_digits(digits), *end = point;
    if (point == digits || (*digits == '0' && point > digits + 1))
        return NULL;
    if (*point == '.' && g_ascii_isdigit(point[1]))
        end = skip_digits(point + 1);
    const char *last = end;
    if (*end == 'e' || *end == 'E') {
        const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');
        last = end = skip_digits(exponent);
        if (end == exponent)
            return NULL;
    } else {
        while (last > point && (last[-1] == '0' || last[-1] == '.'))
            last--;
    }
    *field = (struct fps_field){at, (size_t)(last - at)};
    return end;
}

static const char *take_value(const char *at, struct fps_field *field)
{
    if (*at == '"')
        return take_string(at, field);
    if (!g_ascii_isalpha(*at))
        return fps_json_take_number(at, field);
    size_t size = *at == 'f' ? strlen("false") : strlen("true");
    *field = (struct fps_field){at, *at == 'n' ? 0 : size};
    return strncmp(at,
                   *at == 'f'   ? "false"
                   : *at == 'n' ? "null"
                                : "true",
                   size) == 0
               ? at + size
               : NULL;
}

bool fps_json_lines_split_flat(fps_tokenizer *tokenizer, struct fps_field line)
{
    const GPtrArray *names = tokenizer->dialect.keys->names;
    const char *at = line.text;
    for (size_t column = 0; column < names->len; column++) {
        struct fps_field key;
        if (*at != (column == 0 ? '{' : ',') || *(at = skip_spaces(at + 1)) != '"' ||
            (at = take_string(at, &key)) == NULL || *at != ':' ||
            !fps_field_equal(key, fps_text_field(names->pdata[column])) ||
            (at = take_value(skip_spaces(at + 1), &tokenizer->record.fields[column])) == NULL)
            return false;
    }
    return names->len > 0 && *at == '}' && at + 1 + (at[1] == '\r') == line.text + line.size;
}
