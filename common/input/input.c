/* The settings of the `input` section. */
#include "common/input/source.h"

#include <string.h>

enum {
    MOST_MARK_BYTES = 8,
    MOST_COLUMN_NUMBER = 1000000,
};

static bool parse_header(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                         G_GNUC_UNUSED const struct fps_origin *origin, void *field, GError **error)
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
                         G_GNUC_UNUSED const struct fps_origin *origin, void *field, GError **error)
{
    struct fps_column *column = field;
    json_int_t number = json_integer_value(value);
    if (json_string_length(value) > 0)
        column->name = g_strdup(json_string_value(value));
    else if (number >= 1 && number <= MOST_COLUMN_NUMBER)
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

static bool is_mark(const char *text)
{
    if (text == NULL || *text == '\0' || strlen(text) > MOST_MARK_BYTES)
        return false;
    return strpbrk(text, "\" \t\r\n") == NULL;
}

static bool parse_separator(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                            G_GNUC_UNUSED const struct fps_origin *origin, void *field,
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
                        G_GNUC_UNUSED const struct fps_origin *origin, void *field, GError **error)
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
                          const struct fps_origin *origin, void *field, GError **error)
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

#define WORDS_SCHEMA "{\"type\": [\"string\", \"array\"], \"items\": {\"type\": \"string\"}}"

static const struct fps_setting_type fps_type_header = {parse_header, dump_header, NULL,
                                                        "{\"type\": \"boolean\"}"};
static const struct fps_setting_type fps_type_column = {parse_column, dump_column, clear_column,
                                                        "{\"type\": [\"string\", \"integer\"]}"};
static const struct fps_setting_type fps_type_separator = {
    parse_separator, dump_separator, clear_separator, "{\"type\": \"string\"}"};
static const struct fps_setting_type fps_type_comment = {parse_comment, dump_words, clear_words,
                                                         WORDS_SCHEMA};
static const struct fps_setting_type fps_type_words = {parse_words, dump_words, clear_words,
                                                       WORDS_SCHEMA};

static const char *const reactions[] = {"fail", "skip", NULL};

static const struct fps_setting columns[] = {
    FPS_SETTING(struct fps_columns, source, column, .help = "the vertex that an edge leaves"),
    FPS_SETTING(struct fps_columns, target, column, .help = "the vertex that an edge enters"),
    FPS_SETTING(struct fps_columns, weight, column, .help = "the weight of an edge"),
    FPS_SETTING(struct fps_columns, user, column, .help = "who gave a rating"),
    FPS_SETTING(struct fps_columns, item, column, .help = "what was rated"),
    FPS_SETTING(struct fps_columns, rating, column,
                .help = "the rating, or the strength of implicit feedback"),
    FPS_SETTING(struct fps_columns, id, column, .help = "the name of a document"),
    FPS_SETTING(struct fps_columns, text, column, .help = "the text of a document"),
    {0},
};

const struct fps_setting fps_input_settings[] = {
    FPS_SETTING(struct fps_input, path, paths,
                .help = "a file, a folder of parts, a glob, a list of these, or - for stdin"),
    FPS_TEXT(struct fps_input, dataset,
             "in place of path: the name under which federated sites hold their own data"),
    FPS_SETTING(struct fps_input, sites, texts, .help = "the sites to wait for, by worker name"),
    FPS_TEXT(struct fps_input, format, "how the records are written; each app has a default"),
    FPS_SETTING(struct fps_input, header, header,
                .help = "whether every part starts with column names; detected by default"),
    FPS_SETTING(struct fps_input, separator, separator,
                .help = "what stands between fields: tab, space or a mark; detected by default"),
    FPS_SETTING(struct fps_input, comment, comment,
                .help = "the marks that start a comment line; # and % by default, [] for none"),
    FPS_SETTING(struct fps_input, missing, words, .help = "cells that count as empty, such as NA"),
    FPS_SETTING(struct fps_input, on_error, choice, .fallback = "\"fail\"", .choices = reactions,
                .help = "whether a bad record stops the job, or is skipped and counted"),
    FPS_SETTING(struct fps_input, vocabulary_file, path,
                .help = "the words of a corpus that gives them as numbers, one on each line"),
    FPS_SECTION(struct fps_input, columns, columns,
                "the column of each role, as a name in the header or a number from 1"),
    {0},
};

const char *fps_input_default_format(const struct fps_input *input, const char *const *formats)
{
    static const char *const wrappers[] = {"gz", "bz2", "xz", "zst", "zstd", NULL};
    g_autofree char *base = g_path_get_basename(input->path != NULL ? input->path[0] : "");
    g_autofree char *name = g_ascii_strdown(base, -1);
    char *dot = strrchr(name, '.');
    if (dot != NULL && g_strv_contains(wrappers, dot + 1)) {
        *dot = '\0';
        dot = strrchr(name, '.');
    }
    for (const char *const *format = formats; dot != NULL && *format != NULL; format++)
        if (strcmp(*format, dot + 1) == 0)
            return *format;
    return formats[0];
}

bool fps_input_refuse(const struct fps_input *input, const char *const *keys, const char *reason,
                      GError **error)
{
    g_autoptr(json_t) set = fps_settings_dump(fps_input_settings, input);
    for (; *keys != NULL; keys++)
        if (json_object_get(set, *keys) != NULL)
            return fps_fail(error, FPS_INVALID, "input.%s: does not apply, because %s", *keys,
                            reason);
    return true;
}

bool fps_input_accept_only(const struct fps_input *input, const char *const *keys, GError **error)
{
    for (const struct fps_setting *role = columns; role->name != NULL; role++)
        if (fps_column_is_set(G_STRUCT_MEMBER_P(&input->columns, role->offset)) &&
            !g_strv_contains(keys, role->name))
            return fps_fail(error, FPS_INVALID,
                            "input.columns.%s: does not apply to the format \"%s\"", role->name,
                            input->format);
    return input->vocabulary_file == NULL || g_strv_contains(keys, "vocabulary_file") ||
           fps_fail(error, FPS_INVALID,
                    "input.vocabulary_file: does not apply to the format \"%s\"", input->format);
}
