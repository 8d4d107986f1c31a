#include "common/base/settings.h"

#include "common/base/sizes.h"
#include "common/base/text.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_FILE_BYTES = FPS_SIZE(8 << 20, 4 << 10)
};

static bool is_catch_all(const struct fps_setting *setting)
{
    return strcmp(setting->name, FPS_OTHER_KEYS) == 0;
}

static char *member_key(const struct fps_setting_origin *origin, const char *name)
{
    return g_strconcat(origin->key, *origin->key != '\0' ? "." : "", name, NULL);
}

/* A key in the wrong section is a common mistake, so look one level down too. */
static char *suggest_key(const struct fps_setting *table, const char *unknown, GPtrArray *names)
{
    for (const struct fps_setting *section = table; section->name != NULL; section++)
        for (const struct fps_setting *s = section->members; s != NULL && s->name != NULL; s++)
            if (strcmp(s->name, unknown) == 0)
                return g_strdup_printf("did you mean \"%s.%s\"?", section->name, unknown);
    return fps_text_suggest(unknown, (const char *const *)names->pdata);
}

/* Adds unknown keys to `others` if the table has a catch-all setting, and otherwise fails. */
static bool check_keys(const struct fps_setting *table, json_t *object,
                       const struct fps_setting_origin *origin, json_t *others, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    bool has_catch_all = false;
    for (const struct fps_setting *setting = table; setting->name != NULL; setting++) {
        has_catch_all |= is_catch_all(setting);
        if (!is_catch_all(setting))
            g_ptr_array_add(names, (char *)setting->name);
    }
    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        if (g_strv_contains((const char *const *)names->pdata, name))
            continue;
        if (!has_catch_all) {
            g_autofree char *key = member_key(origin, name);
            g_autofree char *suggestion = suggest_key(table, name, names);
            return fps_fail(error, FPS_INVALID, "%s: unknown key; %s", key, suggestion);
        }
        json_object_set(others, name, json_object_iter_value(at));
    }
    return true;
}

static bool parse_member(const struct fps_setting *setting, json_t *value,
                         const struct fps_setting_origin *parent, void *field, GError **error)
{
    g_autofree char *key = member_key(parent, setting->name);
    struct fps_setting_origin origin = *parent;
    origin.key = key;
    if (origin.overrides != NULL && g_strv_contains(origin.overrides, key))
        origin.folder = NULL;
    if (json_is_null(value))
        value = NULL;
    if (setting->type == &fps_type_section)
        return setting->type->parse(setting, value, &origin, field, error);

    g_autoptr(json_t) fallback = NULL;
    if (value == NULL && setting->default_json != NULL) {
        fallback = json_loads(setting->default_json, JSON_DECODE_ANY, NULL);
        value = fallback;
    }
    return value == NULL || setting->type->parse(setting, value, &origin, field, error) ||
           fps_fail_within(error, "%s: ", key);
}

static const char *selected_choice(const struct fps_setting *table, const void *target)
{
    return table->choices[G_STRUCT_MEMBER(unsigned, target, table->offset)];
}

static bool applies(const struct fps_setting *table, const struct fps_setting *setting,
                    const void *target)
{
    g_auto(GStrv) choices = setting->when != NULL ? g_strsplit(setting->when, " ", -1) : NULL;
    return choices == NULL ||
           g_strv_contains((const char *const *)choices, selected_choice(table, target));
}

static bool check_absent(const struct fps_setting *table, const struct fps_setting *setting,
                         json_t *value, const struct fps_setting_origin *origin, const void *target,
                         GError **error)
{
    g_autofree char *key = member_key(origin, setting->name);
    g_autofree char *selector_key = member_key(origin, table->name);
    return value == NULL || json_is_null(value) ||
           fps_fail(error, FPS_INVALID, "%s: does not apply, because %s is \"%s\"", key,
                    selector_key, selected_choice(table, target));
}

bool fps_settings_parse(const struct fps_setting *table, json_t *object,
                        const struct fps_setting_origin *origin, void *target, GError **error)
{
    if (object != NULL && !json_is_object(object)) {
        fps_setting_expected("an object in braces", object, error);
        return fps_fail_within(error, "%s: ", origin->key);
    }
    g_autoptr(json_t) others = json_object();
    if (!check_keys(table, object, origin, others, error))
        return false;
    for (const struct fps_setting *setting = table; setting->name != NULL; setting++) {
        json_t *value = is_catch_all(setting) ? others : json_object_get(object, setting->name);
        if (!(applies(table, setting, target)
                  ? parse_member(setting, value, origin, (char *)target + setting->offset, error)
                  : check_absent(table, setting, value, origin, target, error)))
            return false;
    }
    return true;
}

json_t *fps_settings_dump(const struct fps_setting *table, const void *source)
{
    json_t *object = json_object();
    for (const struct fps_setting *setting = table; setting->name != NULL; setting++) {
        if (!applies(table, setting, source))
            continue;
        json_t *value = setting->type->dump(setting, (const char *)source + setting->offset);
        if (value != NULL && is_catch_all(setting))
            json_object_update_new(object, value);
        else if (value != NULL)
            json_object_set_new(object, setting->name, value);
    }
    return object;
}

void fps_settings_clear(const struct fps_setting *table, void *target)
{
    for (const struct fps_setting *setting = table; setting->name != NULL; setting++)
        if (setting->type->clear != NULL)
            setting->type->clear(setting, (char *)target + setting->offset);
}

static json_t *schema_number(double value)
{
    json_int_t whole = (json_int_t)CLAMP(value, -0x1p62, 0x1p62);
    return (double)whole == value ? json_integer(whole) : json_real(value);
}

static json_t *member_schema(const struct fps_setting *setting)
{
    json_t *schema = setting->members != NULL ? fps_settings_schema(setting->members)
                                              : json_loads(setting->type->schema, 0, NULL);
    json_object_set_new(schema, "description", json_string(setting->help));
    if (setting->default_json != NULL)
        json_object_set_new(schema, "default",
                            json_loads(setting->default_json, JSON_DECODE_ANY, NULL));
    if (setting->min < setting->max) {
        json_object_set_new(schema, "minimum", schema_number(setting->min));
        json_object_set_new(schema, "maximum", schema_number(setting->max));
    }
    if (setting->choices != NULL) {
        json_t *choices = json_array();
        for (const char *const *choice = setting->choices; *choice != NULL; choice++)
            json_array_append_new(choices, json_string(*choice));
        json_object_set_new(schema, "enum", choices);
    }
    return schema;
}

json_t *fps_settings_schema(const struct fps_setting *table)
{
    json_t *properties = json_object();
    for (const struct fps_setting *setting = table; setting->name != NULL; setting++)
        json_object_set_new(properties, setting->name, member_schema(setting));
    bool open = json_object_del(properties, FPS_OTHER_KEYS) == 0;
    return json_pack("{ss so sb}", "type", "object", "properties", properties,
                     "additionalProperties", open);
}

static char *read_small_file(const char *path, size_t *size_bytes, GError **error)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (file == NULL) {
        fps_set_errno(error, FPS_INVALID, "%s", path);
        return NULL;
    }
    g_autofree char *text = g_malloc(MAX_FILE_BYTES + 1);
    *size_bytes = fread(text, 1, MAX_FILE_BYTES + 1, file);
    bool ok = !ferror(file) || fps_fail_errno(error, FPS_INVALID, "%s", path);
    if (file != stdin)
        fclose(file);
    if (ok && *size_bytes > MAX_FILE_BYTES)
        ok = fps_fail(error, FPS_INVALID, "%s: over %d MiB, which is too large for a settings file",
                      path, MAX_FILE_BYTES >> 20);
    return ok ? g_steal_pointer(&text) : NULL;
}

json_t *fps_settings_load(const char *path, GError **error)
{
    size_t size = 0;
    g_autofree char *text = read_small_file(path, &size, error);
    if (text == NULL)
        return NULL;
    size_t bom_bytes = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t json_error;
    g_autoptr(json_t) root =
        json_loadb(text + bom_bytes, size - bom_bytes, JSON_REJECT_DUPLICATES, &json_error);
    if (root == NULL)
        fps_set_error(error, FPS_INVALID, "%s:%d:%d: not valid JSON in UTF-8: %s", path,
                      json_error.line, json_error.column, json_error.text);
    else if (!json_is_object(root))
        fps_set_error(error, FPS_INVALID, "%s: expected a JSON object in braces, not a list", path);
    else
        return g_steal_pointer(&root);
    return NULL;
}

bool fps_settings_override(json_t *object, const char *key, json_t *value, GError **error)
{
    g_autoptr(json_t) owned = value;
    g_auto(GStrv) names = g_strsplit(key, ".", 8);
    if (value == NULL || names[0] == NULL || !g_utf8_validate(key, -1, NULL))
        return fps_fail(error, FPS_INVALID, "\"%s\": expected a key and a value in UTF-8", key);
    char **name = names;
    for (; name[1] != NULL; name++) {
        json_t *section = json_object_get(object, *name);
        if (section == NULL || json_is_null(section))
            json_object_set_new(object, *name, section = json_object());
        if (!json_is_object(section))
            return fps_fail(error, FPS_INVALID, "%s: \"%s\" has no keys inside it", key, *name);
        object = section;
    }
    json_object_set(object, *name, owned);
    return true;
}
