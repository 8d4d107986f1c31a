#include "common/input/text/json_lines.h"

#include "common/base/json.h"
#include "common/input/text/tokenizer.h"

/* Calls `on_value` for each string, number, boolean, null and array of strings in a value. */
struct walk {
    GString *key;
    void (*on_value)(const struct walk *walk, json_t *value);
    void *context;
};

/* NOLINTNEXTLINE(misc-no-recursion): jansson limits the depth */
static void walk_members(const struct walk *walk, json_t *value)
{
    size_t length = walk->key->len, index = 0;
    const char *key = NULL, *dot = length > 0 ? "." : "";
    json_t *member = NULL;
    if (json_is_object(value)) {
        json_object_foreach (value, key, member) {
            g_string_append(g_string_append(g_string_truncate(walk->key, length), dot), key);
            walk_members(walk, member);
        }
    } else if (json_is_array(value) && !json_is_string(json_array_get(value, 0))) {
        json_array_foreach (value, index, member) {
            g_string_append_printf(g_string_truncate(walk->key, length), "%s%zu", dot, index);
            walk_members(walk, member);
        }
    } else {
        walk->on_value(walk, value);
    }
}

/* Python writes a missing number as NaN, which JSON lacks. */
static json_t *parse_with_nan(struct fps_field line)
{
    static const char outside_strings[] = "\"(?:\\\\.|[^\"\\\\])*+\"(*SKIP)(*FAIL)|NaN";
    static GRegex *nan;
    if (g_once_init_enter(&nan))
        g_once_init_leave(&nan, g_regex_new(outside_strings, G_REGEX_RAW, 0, NULL));
    g_autofree char *text =
        g_regex_replace_literal(nan, line.text, (gssize)line.size, 0, "null", 0, NULL);
    return text != NULL ? json_loads(text, JSON_REJECT_DUPLICATES, NULL) : NULL;
}

static json_t *parse_line(struct fps_field line)
{
    size_t mark =
        g_str_has_prefix(line.text, FPS_BYTE_ORDER_MARK) ? strlen(FPS_BYTE_ORDER_MARK) : 0;
    line = (struct fps_field){line.text + mark, line.size - mark};
    g_autoptr(json_t) value = memmem(line.text, line.size, "NaN", 3) != NULL
                                  ? parse_with_nan(line)
                                  : json_loadb(line.text, line.size, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(value) ? g_steal_pointer(&value) : NULL;
}

/* Moves `at` past the next line that is not blank. At the end of `head` the line is empty. */
static struct fps_field take_line(const struct fps_text_block *head, const char **at)
{
    while (*at < head->end && g_ascii_isspace(**at))
        ++*at;
    struct fps_field line = {*at, *at < head->end ? strcspn(*at, "\n") : 0};
    *at += line.size;
    return line;
}

bool fps_json_lines_detect(const struct fps_text_block *head)
{
    const char *at = head->start;
    struct fps_field line = take_line(head, &at);
    g_autoptr(json_t) object = line.size > 0 ? parse_line(line) : NULL;
    return json_object_size(object) > 0;
}

static void add_key(const struct walk *walk, G_GNUC_UNUSED json_t *value)
{
    fps_json_keys *keys = walk->context;
    if (g_hash_table_contains(keys->columns, walk->key->str))
        return;
    char *name = g_strdup(walk->key->str);
    g_ptr_array_add(keys->names, name);
    g_hash_table_insert(keys->columns, name, GUINT_TO_POINTER(keys->names->len));
}

fps_json_keys *fps_json_keys_find(const struct fps_text_block *head, size_t records)
{
    fps_json_keys *keys = g_new(fps_json_keys, 1);
    *keys = (fps_json_keys){g_ptr_array_new_null_terminated(1, g_free, TRUE),
                            g_hash_table_new(g_str_hash, g_str_equal)};
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(json_t) objects = json_array();
    const char *at = head->start;
    json_t *fullest = NULL;
    for (struct fps_field line; records-- > 0 && (line = take_line(head, &at)).size > 0;) {
        json_t *object = parse_line(line);
        fullest = json_object_size(object) > json_object_size(fullest) ? object : fullest;
        json_array_append_new(objects, object);
    }
    json_array_insert(objects, 0, fullest);
    for (size_t i = 0; i < json_array_size(objects); i++)
        walk_members(&(struct walk){g_string_truncate(key, 0), add_key, keys},
                     json_array_get(objects, i));
    return keys;
}

void fps_json_keys_free(fps_json_keys *keys)
{
    g_hash_table_unref(keys->columns);
    g_ptr_array_unref(keys->names);
    g_free(keys);
}

/* A real gets the digits that it was most likely written with, since it may be an id. */
static void append_scalar(GString *text, const json_t *value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    double real = json_real_value(value);
    if (json_is_string(value))
        g_string_append(text, json_string_value(value));
    else if (json_is_integer(value))
        g_string_append_printf(text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_boolean(value))
        g_string_append(text, json_is_true(value) ? "true" : "false");
    else if (json_is_real(value))
        g_string_append(text, g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, "%.15g", real),
                                             NULL) == real
                                  ? digits
                                  : g_ascii_dtostr(digits, sizeof digits, real));
}

static void set_field(const struct walk *walk, json_t *value)
{
    fps_tokenizer *tokenizer = walk->context;
    struct fps_record *record = &tokenizer->record;
    size_t number =
        GPOINTER_TO_UINT(g_hash_table_lookup(tokenizer->dialect.keys->columns, walk->key->str));
    if (number == 0 && tokenizer->dialect.refuses_new_keys && !json_is_null(value)) {
        record->error = "is a key that the first records lack; add it to the first as null, or "
                        "list the others in input.columns.features";
        record->fields[record->count - 1] =
            fps_tokenizer_keep(tokenizer, g_string_assign(tokenizer->scratch, walk->key->str));
    }
    if (number == 0 || record->error != NULL)
        return;
    GString *text = g_string_truncate(tokenizer->scratch, 0);
    append_scalar(text, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        append_scalar(g_string_append(text, i > 0 ? " " : ""), json_array_get(value, i));
    g_string_truncate(text, strlen(g_strstrip(text->str)));
    record->fields[number - 1] = fps_tokenizer_keep(tokenizer, text);
}

void fps_json_lines_split(fps_tokenizer *tokenizer, struct fps_field line)
{
    struct fps_record *record = &tokenizer->record;
    if (fps_json_lines_split_flat(tokenizer, line))
        return;
    for (size_t column = 0; column < record->count; column++)
        record->fields[column] = (struct fps_field){line.text, 0};
    g_autoptr(json_t) object = parse_line(line);
    g_autoptr(GString) key = g_string_new(NULL);
    if (object != NULL) {
        walk_members(&(struct walk){key, set_field, tokenizer}, object);
        return;
    }
    record->fields[0] = line;
    record->count = 1;
    record->error = "is not one JSON object with distinct keys, and numbers of 64 bits";
}
