#include "worker/federation/datasets.h"

#include "common/input/detect/format_spec.h"
#include "common/input/reader/projection.h"
#include "proto/wire/messages.h"

#include <string.h>

static const struct fps_setting settings[] = {
    FPS_SETTING(struct fps_dataset, path, path, .help = "a file, a folder of parts or a glob"),
    FPS_SETTING(struct fps_dataset, columns, texts, .help = "the columns that jobs may use"),
    {0},
};

const struct fps_dataset *fps_datasets_find(const struct fps_datasets *datasets, const char *name)
{
    FPS_EACH (dataset, datasets->all)
        if (g_strcmp0(dataset->name, name) == 0)
            return dataset;
    return NULL;
}

bool fps_datasets_check(const struct fps_datasets *datasets, GError **error)
{
    FPS_EACH (dataset, datasets->all)
        if (dataset->columns != NULL &&
            !fps_projection_check(
                &(struct fps_projection_request){dataset->path, .columns = dataset->columns},
                error))
            return fps_fail_within(error, "datasets: %s: ", dataset->name);
    return true;
}

/* Stricter than fps_type_texts, where null would allow all columns, and a number pass for a name.
 */
static bool is_list_of_names(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return json_array_size(value) > 0;
}

static bool parse_object(struct fps_dataset *dataset, json_t *object,
                         const struct fps_setting_origin *origin, GError **error)
{
    json_t *columns = json_object_get(object, "columns");
    if (columns != NULL && !is_list_of_names(columns))
        return fps_setting_expected("a list of one or more names in columns", columns, error);
    if (!fps_settings_parse(settings, object,
                            &(struct fps_setting_origin){"", origin->folder, NULL}, dataset, error))
        return false;
    for (char **name = dataset->columns; name != NULL && *name != NULL; name++)
        if (fps_names_find(name + 1, *name) != FPS_NO_COLUMN)
            return fps_fail(error, FPS_INVALID, "columns: \"%.200s\" is listed twice", *name);
    return dataset->path != NULL || fps_fail(error, FPS_INVALID, "path: missing");
}

static bool add(struct fps_datasets *datasets, const char *name, json_t *value,
                const struct fps_setting_origin *origin, GError **error)
{
    if (*name == '\0' || strchr(name, ' ') != NULL || strlen(name) > FPS_MAX_WORKER_NAME_BYTES)
        return fps_fail(error, FPS_INVALID,
                        "a name has 1 to %d bytes and no space, unlike \"%.200s\"",
                        FPS_MAX_WORKER_NAME_BYTES, name);
    if (fps_datasets_find(datasets, name) != NULL)
        return fps_fail(error, FPS_INVALID,
                        "\"%s\" is given twice; for several files, name their folder", name);
    if (datasets->all.count == FPS_MAX_DATASETS)
        return fps_fail(error, FPS_INVALID, "a worker holds at most %d", FPS_MAX_DATASETS);
    g_autofree char *others = datasets->names;
    datasets->names = g_strjoin(" ", name, others, NULL);
    struct fps_dataset *dataset = fps_list_add(datasets->all);
    dataset->name = g_strdup(name);
    return (json_is_object(value)
                ? parse_object(dataset, value, origin, error) ||
                      fps_fail_within(error, "%s: ", name)
                : fps_type_path.parse(NULL, value, origin, &dataset->path, error)) &&
           (strcmp(dataset->path, "-") != 0 ||
            fps_fail(error, FPS_INVALID, "each job reads \"%s\" anew, so it cannot be stdin",
                     name));
}

static bool add_pair(struct fps_datasets *datasets, json_t *pair,
                     const struct fps_setting_origin *origin, GError **error)
{
    const char *text = json_string_value(pair), *equals = text != NULL ? strchr(text, '=') : NULL;
    if (equals == NULL)
        return fps_setting_expected("NAME=PATH", pair, error);
    g_autofree char *name = g_strndup(text, (size_t)(equals - text));
    g_autoptr(json_t) path = json_string(equals + 1);
    return add(datasets, name, path, origin, error);
}

static bool parse(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                  const struct fps_setting_origin *origin, void *field, GError **error)
{
    bool ok = json_is_object(value) || json_is_array(value) ||
              fps_setting_expected("an object of names and paths", value, error);
    for (size_t i = 0; ok && i < json_array_size(value); i++)
        ok = add_pair(field, json_array_get(value, i), origin, error);
    for (void *at = json_object_iter(value); ok && at != NULL;
         at = json_object_iter_next(value, at))
        ok = add(field, json_object_iter_key(at), json_object_iter_value(at), origin, error);
    return ok;
}

static json_t *dump(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    const struct fps_datasets *datasets = field;
    json_t *paths = datasets->all.count > 0 ? json_object() : NULL;
    FPS_EACH (dataset, datasets->all)
        json_object_set_new(paths, dataset->name,
                            dataset->columns != NULL ? fps_settings_dump(settings, dataset)
                                                     : fps_json_text(dataset->path));
    return paths;
}

static void clear(G_GNUC_UNUSED const struct fps_setting *setting, void *field)
{
    struct fps_datasets *datasets = field;
    FPS_EACH (dataset, datasets->all) {
        g_free(dataset->name);
        fps_settings_clear(settings, dataset);
    }
    fps_list_clear(datasets->all);
    g_free(datasets->names);
}

const struct fps_setting_type fps_type_datasets = {parse, dump, clear,
                                                   "{\"type\": [\"object\", \"array\"]}"};
