#include "common/input/text/json_object.h"

#include "common/input/text/json_lines.h"
#include "common/input/text/tokenizer.h"

struct fps_field fps_json_take_line(const struct fps_text_block *head, const char **at)
{
    while (*at < head->end && g_ascii_isspace(**at))
        ++*at;
    struct fps_field line = {*at, *at < head->end ? strcspn(*at, "\n") : 0};
    *at += line.size;
    return line;
}

static const char *skip_string(const char *at, const char *end)
{
    for (at++; at < end && *at != '"'; at++)
        at += *at == '\\';
    return MIN(at + 1, end);
}

json_t *fps_json_object_parse(struct fps_field line)
{
    const char *at = line.text, *end = at + line.size;
    at += g_str_has_prefix(at, FPS_BYTE_ORDER_MARK) ? strlen(FPS_BYTE_ORDER_MARK) : 0;
    g_autoptr(GString) text = g_string_sized_new(2 * line.size);
    for (const char *next; at < end; at = next) {
        struct fps_field token = {at, 1};
        char digits[FPS_DECIMAL_BYTES];
        bool is_number = *at == '-' || g_ascii_isdigit(*at);
        if (is_number) {
            if ((next = fps_json_take_number(at, &token)) == NULL)
                return NULL;
            token = fps_field_decimal((uint32_t)(at - line.text), digits);
        } else if (g_str_has_prefix(at, "NaN")) {
            next = at + strlen("NaN");
            token = fps_text_field("null");
        } else {
            next = *at == '"' ? skip_string(at, end) : at + 1;
            token.size = (size_t)(next - at);
        }
        g_string_append_len(text, token.text, (gssize)token.size);
        if (is_number)
            g_string_append_c(text, ' '); /* or 1-2 would become one number */
    }
    g_autoptr(json_t) value = json_loadb(text->str, text->len, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(value) ? g_steal_pointer(&value) : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): jansson limits the depth */
static void walk_members(const struct fps_json_walk *walk, json_t *value, size_t array_bytes)
{
    size_t length = walk->key->len, index = 0;
    const char *key = NULL, *dot = length > 0 ? "." : "";
    json_t *member = NULL;
    if (json_is_object(value)) {
        json_object_foreach (value, key, member) {
            g_string_append(g_string_truncate(walk->key, length), dot);
            g_string_append(walk->key, key);
            walk_members(walk, member, array_bytes);
        }
    } else if (json_is_array(value) && !json_is_string(json_array_get(value, 0))) {
        json_array_foreach (value, index, member) {
            g_string_append_printf(g_string_truncate(walk->key, length), "%s%zu", dot, index);
            walk_members(walk, member, array_bytes > 0 ? array_bytes : length);
        }
    } else {
        walk->on_value(walk, value, array_bytes);
    }
}

void fps_json_object_walk(json_t *object,
                          void (*on_value)(const struct fps_json_walk *, json_t *, size_t),
                          void *context)
{
    g_autoptr(GString) key = g_string_new(NULL);
    walk_members(&(struct fps_json_walk){key, on_value, context}, object, 0);
}
