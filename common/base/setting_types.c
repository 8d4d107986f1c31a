/* The built-in setting types that settings.h declares. */
#include "common/base/settings.h"
#include "common/base/text.h"

#include <math.h>
#include <string.h>

static bool parse_flag(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                       G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                       GError **error)
{
    *(bool *)field = json_is_true(value);
    return json_is_boolean(value) || fps_setting_expected("true or false", value, error);
}

static json_t *dump_flag(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    return json_boolean(*(const bool *)field);
}

static bool check_number(const struct fps_setting *setting, json_t *value, bool whole,
                         GError **error)
{
    double number = json_number_value(value);
    if (json_is_number(value) && number >= setting->min && number <= setting->max &&
        (!whole || number == floor(number)))
        return true;
    g_autofree char *what = g_strdup_printf("a %snumber from %.16g to %.16g", whole ? "whole " : "",
                                            setting->min, setting->max);
    return fps_setting_expected(what, value, error);
}

static bool parse_count(const struct fps_setting *setting, json_t *value,
                        G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                        GError **error)
{
    if (!check_number(setting, value, true, error))
        return false;
    *(uint64_t *)field = json_is_integer(value) ? (uint64_t)json_integer_value(value)
                                                : (uint64_t)json_real_value(value);
    return true;
}

static json_t *dump_count(const struct fps_setting *setting, const void *field)
{
    uint64_t count = *(const uint64_t *)field;
    return (double)count < setting->min ? NULL : json_integer((json_int_t)count);
}

static bool parse_integer(const struct fps_setting *setting, json_t *value,
                          G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                          GError **error)
{
    if (!check_number(setting, value, true, error))
        return false;
    *(int64_t *)field = (int64_t)json_number_value(value);
    return true;
}

static json_t *dump_integer(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    return json_integer(*(const int64_t *)field);
}

static bool parse_optional(const struct fps_setting *setting, json_t *value,
                           const struct fps_setting_origin *origin, void *field, GError **error)
{
    struct fps_optional *optional = field;
    optional->is_set = true;
    return parse_count(setting, value, origin, &optional->value, error);
}

static json_t *dump_optional(const struct fps_setting *setting, const void *field)
{
    const struct fps_optional *optional = field;
    return optional->is_set ? dump_count(setting, &optional->value) : NULL;
}

static bool parse_optional_flag(const struct fps_setting *setting, json_t *value,
                                const struct fps_setting_origin *origin, void *field,
                                GError **error)
{
    bool flag = false;
    bool ok = parse_flag(setting, value, origin, &flag, error);
    *(struct fps_optional *)field = (struct fps_optional){.is_set = true, .value = flag};
    return ok;
}

static json_t *dump_optional_flag(G_GNUC_UNUSED const struct fps_setting *setting,
                                  const void *field)
{
    const struct fps_optional *optional = field;
    return optional->is_set ? json_boolean(optional->value) : NULL;
}

static bool parse_real(const struct fps_setting *setting, json_t *value,
                       G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                       GError **error)
{
    *(double *)field = json_number_value(value);
    return check_number(setting, value, false, error);
}

static json_t *dump_real(const struct fps_setting *setting, const void *field)
{
    double real = *(const double *)field;
    return real < setting->min ? NULL : json_real(real);
}

static bool parse_text(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                       G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                       GError **error)
{
    /* `--set name=2024` arrives as a number. */
    if (json_is_integer(value))
        *(char **)field = json_dumps(value, JSON_ENCODE_ANY);
    else if (json_string_length(value) > 0)
        *(char **)field = g_strdup(json_string_value(value));
    else
        return fps_setting_expected("some text in quotes", value, error);
    return true;
}

static json_t *dump_text(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    const char *text = *(char *const *)field;
    return text != NULL ? fps_json_text(text) : NULL;
}

static void clear_text(G_GNUC_UNUSED const struct fps_setting *setting, void *field)
{
    g_clear_pointer((char **)field, g_free);
}

static bool parse_choice(const struct fps_setting *setting, json_t *value,
                         const struct fps_setting_origin *origin, void *field, GError **error)
{
    if (!parse_text(setting, value, origin, field, error))
        return false;
    const char *choice = *(char **)field;
    if (g_strv_contains(setting->choices, choice))
        return true;
    g_autofree char *suggestion = fps_text_suggest(choice, setting->choices);
    return fps_fail(error, FPS_INVALID, "unknown value \"%.60s\"; %s", choice, suggestion);
}

static bool parse_option(const struct fps_setting *setting, json_t *value,
                         const struct fps_setting_origin *origin, void *field, GError **error)
{
    g_autofree char *choice = NULL;
    if (!parse_choice(setting, value, origin, &choice, error))
        return false;
    for (unsigned *index = field; strcmp(setting->choices[*index], choice) != 0;)
        ++*index;
    return true;
}

static json_t *dump_option(const struct fps_setting *setting, const void *field)
{
    return json_string(setting->choices[*(const unsigned *)field]);
}

static bool parse_path(const struct fps_setting *setting, json_t *value,
                       const struct fps_setting_origin *origin, void *field, GError **error)
{
    g_autofree char *path = NULL;
    if (!parse_text(setting, value, origin, &path, error))
        return false;
    g_autofree char *current = g_get_current_dir();
    const char *folder = origin->folder != NULL ? origin->folder : current;
    bool is_absolute_or_stdin = strcmp(path, "-") == 0 || g_path_is_absolute(path);
    *(char **)field = is_absolute_or_stdin ? g_strdup(path) : g_build_filename(folder, path, NULL);
    return true;
}

static bool parse_strings(const struct fps_setting *setting, json_t *value,
                          const struct fps_setting_origin *origin, void *field, GError **error)
{
    const struct fps_setting_type *item =
        setting->type == &fps_type_paths ? &fps_type_path : &fps_type_text;
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    char **strings = *(char ***)field = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        json_t *one = json_is_array(value) ? json_array_get(value, i) : value;
        if (!item->parse(setting, one, origin, &strings[i], error))
            return false;
    }
    return count > 0 || fps_setting_expected("at least one item", value, error);
}

static json_t *dump_strings(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    char *const *strings = *(char **const *)field;
    if (strings == NULL)
        return NULL;
    json_t *list = json_array();
    for (; *strings != NULL; strings++)
        json_array_append_new(list, fps_json_text(*strings));
    return list;
}

static void clear_strings(G_GNUC_UNUSED const struct fps_setting *setting, void *field)
{
    g_clear_pointer((char ***)field, g_strfreev);
}

static bool parse_object(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                         G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                         GError **error)
{
    *(json_t **)field = json_incref(value);
    return json_is_object(value) || fps_setting_expected("an object in braces", value, error);
}

static json_t *dump_object(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    return json_incref(*(json_t *const *)field);
}

static bool parse_list(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                       G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                       GError **error)
{
    *(json_t **)field = json_deep_copy(value);
    return json_is_array(value) || fps_setting_expected("a list", value, error);
}

static json_t *dump_list(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    return json_deep_copy(*(json_t *const *)field);
}

static void clear_object(G_GNUC_UNUSED const struct fps_setting *setting, void *field)
{
    g_clear_pointer((json_t **)field, json_decref);
}

static bool parse_section(const struct fps_setting *setting, json_t *value,
                          const struct fps_setting_origin *origin, void *field, GError **error)
{
    return fps_settings_parse(setting->members, value, origin, field, error);
}

static json_t *dump_section(const struct fps_setting *setting, const void *field)
{
    g_autoptr(json_t) section = fps_settings_dump(setting->members, field);
    return json_object_size(section) > 0 ? g_steal_pointer(&section) : NULL;
}

static void clear_section(const struct fps_setting *setting, void *field)
{
    fps_settings_clear(setting->members, field);
}

#define SCHEMA(type) "{\"type\": \"" type "\"}"
#define STRINGS_SCHEMA "{\"type\": [\"string\", \"array\"], \"items\": {\"type\": \"string\"}}"

const struct fps_setting_type fps_type_flag = {parse_flag, dump_flag, NULL, SCHEMA("boolean")};
const struct fps_setting_type fps_type_count = {parse_count, dump_count, NULL, SCHEMA("integer")};
const struct fps_setting_type fps_type_integer = {parse_integer, dump_integer, NULL,
                                                  SCHEMA("integer")};
const struct fps_setting_type fps_type_optional = {parse_optional, dump_optional, NULL,
                                                   SCHEMA("integer")};
const struct fps_setting_type fps_type_optional_flag = {parse_optional_flag, dump_optional_flag,
                                                        NULL, SCHEMA("boolean")};
const struct fps_setting_type fps_type_real = {parse_real, dump_real, NULL, SCHEMA("number")};
const struct fps_setting_type fps_type_text = {parse_text, dump_text, clear_text, SCHEMA("string")};
const struct fps_setting_type fps_type_choice = {parse_choice, dump_text, clear_text,
                                                 SCHEMA("string")};
const struct fps_setting_type fps_type_option = {parse_option, dump_option, NULL, SCHEMA("string")};
const struct fps_setting_type fps_type_path = {parse_path, dump_text, clear_text, SCHEMA("string")};
const struct fps_setting_type fps_type_texts = {parse_strings, dump_strings, clear_strings,
                                                STRINGS_SCHEMA};
const struct fps_setting_type fps_type_paths = {parse_strings, dump_strings, clear_strings,
                                                STRINGS_SCHEMA};
const struct fps_setting_type fps_type_object = {parse_object, dump_object, clear_object,
                                                 SCHEMA("object")};
const struct fps_setting_type fps_type_section = {parse_section, dump_section, clear_section,
                                                  SCHEMA("object")};
const struct fps_setting_type fps_type_list = {parse_list, dump_list, clear_object,
                                               SCHEMA("array")};
