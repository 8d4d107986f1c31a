#include "common/input/source/setting_types.h"

#include "common/input/source/source.h"

#include <string.h>

enum {
    MAX_MARK_BYTES = 8,
    MAX_COLUMN_NUMBER = 1000000,
};

static bool parse_header(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                         G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                         GError **error)
{
    *(enum fps_header *)field = json_is_true(value) ? FPS_HEADER_PRESENT : FPS_HEADER_ABSENT;
    return json_is_boolean(value) || fps_setting_expected("true or false", value, error);
}

static json_t *dump_header(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    enum fps_header header = *(const enum fps_header *)field;
    return header == FPS_HEADER_DETECT ? NULL : json_boolean(header == FPS_HEADER_PRESENT);
}

static bool parse_column(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                         G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                         GError **error)
{
    struct fps_column *column = field;
    json_int_t number = json_integer_value(value);
    if (json_string_length(value) > 0)
        column->name = g_strdup(json_string_value(value));
    else if (number >= 1 && number <= MAX_COLUMN_NUMBER)
        column->number = (uint64_t)number;
    else
        return fps_setting_expected("a name in the header or a column number from 1", value, error);
    return true;
}

static json_t *dump_column(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    const struct fps_column *column = field;
    if (column->name != NULL)
        return json_string(column->name);
    return column->number != 0 ? json_integer((json_int_t)column->number) : NULL;
}

static void clear_column(G_GNUC_UNUSED const struct fps_setting *setting, void *field)
{
    g_clear_pointer(&((struct fps_column *)field)->name, g_free);
}

static bool parse_columns(const struct fps_setting *setting, json_t *value,
                          const struct fps_setting_origin *origin, void *field, GError **error)
{
    fps_column_list *list = field;
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t i = 0; i < count; i++)
        if (!parse_column(setting, json_is_array(value) ? json_array_get(value, i) : value, origin,
                          fps_list_add(*list), error))
            return false;
    return true;
}

static json_t *dump_columns(const struct fps_setting *setting, const void *field)
{
    const fps_column_list *list = field;
    json_t *array = list->count > 0 ? json_array() : NULL;
    FPS_EACH (column, *list)
        json_array_append_new(array, dump_column(setting, column));
    return array;
}

static void clear_columns(const struct fps_setting *setting, void *field)
{
    fps_column_list *list = field;
    FPS_EACH (column, *list)
        clear_column(setting, column);
    fps_list_clear(*list);
}

static bool is_mark(const char *text)
{
    if (text == NULL || *text == '\0' || strlen(text) > MAX_MARK_BYTES)
        return false;
    return strpbrk(text, "\" \t\r\n") == NULL;
}

static bool parse_separator(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                            G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                            GError **error)
{
    const char *text = json_is_string(value) ? json_string_value(value) : "";
    /* A tab is hard to type after --set. */
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0 || strcmp(text, "\t") == 0)
        text = "\t";
    else if (strcmp(text, "space") == 0 || strcmp(text, " ") == 0)
        text = " ";
    else if (!is_mark(text) || g_ascii_isalnum(*text))
        return fps_setting_expected("\"tab\", \"space\" or a short mark such as \",\" or \"::\"",
                                    value, error);
    *(char **)field = g_strdup(text);
    return true;
}

static json_t *dump_separator(const struct fps_setting *setting, const void *field)
{
    return fps_type_text.dump(setting, field);
}

static void clear_separator(const struct fps_setting *setting, void *field)
{
    fps_type_text.clear(setting, field);
}

/* Unlike fps_type_texts, this takes an empty list and empty strings, which it leaves out. */
static bool parse_words(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                        G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                        GError **error)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    char **words = *(char ***)field = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        json_t *word = json_is_array(value) ? json_array_get(value, i) : value;
        if (json_is_integer(word))
            *words++ = json_dumps(word, JSON_ENCODE_ANY);
        else if (json_string_length(word) > 0)
            *words++ = g_strdup(json_string_value(word));
        else if (!json_is_string(word))
            return fps_setting_expected("some text in quotes, or a list of such", word, error);
    }
    return true;
}

static bool parse_comment(const struct fps_setting *setting, json_t *value,
                          const struct fps_setting_origin *origin, void *field, GError **error)
{
    if (!parse_words(setting, value, origin, field, error))
        return false;
    for (char **mark = *(char ***)field; *mark != NULL; mark++)
        if (!is_mark(*mark))
            return fps_setting_expected("short marks such as \"#\" or \"//\"", value, error);
    return true;
}

static json_t *dump_words(const struct fps_setting *setting, const void *field)
{
    return fps_type_texts.dump(setting, field);
}

static void clear_words(const struct fps_setting *setting, void *field)
{
    fps_type_texts.clear(setting, field);
}

static bool parse_categories(const struct fps_setting *setting, json_t *value,
                             const struct fps_setting_origin *origin, void *field, GError **error)
{
    json_t *categories = *(json_t **)field = json_object(), *list = NULL;
    const char *column = NULL;
    json_object_foreach (value, column, list) {
        g_auto(GStrv) words = NULL;
        if (!parse_words(setting, list, origin, &words, error))
            return false;
        json_object_set_new(categories, column, dump_words(setting, &words));
    }
    return json_is_object(value) ||
           fps_setting_expected("an object such as {\"size\": [\"S\", \"M\"]}", value, error);
}

static json_t *dump_categories(const struct fps_setting *setting, const void *field)
{
    return fps_type_object.dump(setting, field);
}

static void clear_categories(const struct fps_setting *setting, void *field)
{
    fps_type_object.clear(setting, field);
}

static bool parse_detected(const struct fps_setting *setting, json_t *value,
                           const struct fps_setting_origin *origin, void *field, GError **error)
{
    return fps_type_option.parse(setting, value, origin, field, error);
}

static json_t *dump_detected(const struct fps_setting *setting, const void *field)
{
    return *(const unsigned *)field != 0 ? fps_type_option.dump(setting, field) : NULL;
}

#define WORDS_SCHEMA "{\"type\": [\"string\", \"array\"], \"items\": {\"type\": \"string\"}}"

const struct fps_setting_type fps_type_header = {parse_header, dump_header, NULL,
                                                 "{\"type\": \"boolean\"}"};
const struct fps_setting_type fps_type_column = {parse_column, dump_column, clear_column,
                                                 "{\"type\": [\"string\", \"integer\"]}"};
const struct fps_setting_type fps_type_columns = {
    parse_columns, dump_columns, clear_columns, "{\"type\": [\"string\", \"integer\", \"array\"]}"};
const struct fps_setting_type fps_type_categories = {parse_categories, dump_categories,
                                                     clear_categories, "{\"type\": \"object\"}"};
const struct fps_setting_type fps_type_separator = {parse_separator, dump_separator,
                                                    clear_separator, "{\"type\": \"string\"}"};
const struct fps_setting_type fps_type_comment = {parse_comment, dump_words, clear_words,
                                                  WORDS_SCHEMA};
const struct fps_setting_type fps_type_words = {parse_words, dump_words, clear_words, WORDS_SCHEMA};

const struct fps_setting_type fps_type_detected = {parse_detected, dump_detected, NULL,
                                                   "{\"type\": \"string\"}"};
