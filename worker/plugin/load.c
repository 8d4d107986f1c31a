#include "worker/plugin/load.h"

#include "common/base/digest.h"
#include "common/base/settings.h"
#include "common/base/text.h"
#include "worker/plugin/sandbox.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>

static const char *const app_keys[] = {FPS_PLUGIN_APP_KEYS, NULL};

static bool report_missing(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *file = g_path_get_basename(path);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;)
        if (g_str_has_suffix(name, ".so"))
            g_strv_builder_add(builder, name);
    g_auto(GStrv) files = g_strv_builder_end(builder);
    g_autofree char *suggestion = files[0] != NULL
                                      ? fps_text_suggest(file, (const char *const *)files)
                                      : g_strdup("it holds no plug-ins");
    return fps_fail(error, FPS_FAILED, "no %s in the plug-in folder %s; %s", file, folder,
                    suggestion);
}

static bool digest_file(const char *path, struct fps_digest *digest, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return report_missing(path, error);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (file == NULL)
        return false;
    g_autoptr(GBytes) contents = g_mapped_file_get_bytes(file);
    *digest = fps_digest_of_bytes(contents);
    return true;
}

static bool open_plugin(const char *path, const struct flexps_plugin **plugin, GError **error)
{
    void *library = dlopen(path, RTLD_NOW);
    if (library == NULL)
        return fps_fail(error, FPS_FAILED, "cannot load it as a shared object: %s", dlerror());
    *plugin = dlsym(library, "flexps_plugin");
    if (*plugin == NULL)
        return fps_fail(error, FPS_FAILED, "%s does not define the symbol flexps_plugin", path);
    if ((*plugin)->abi != FLEXPS_PLUGIN_ABI)
        return fps_fail(error, FPS_FAILED,
                        "built for ABI version %" PRIu32 ", but this worker has version %d; "
                        "build it again with this worker's flexps-plugin.h",
                        (*plugin)->abi, FLEXPS_PLUGIN_ABI);
    return (*plugin)->update != NULL || fps_fail(error, FPS_FAILED, "it has no update function");
}

/* Appends to `names`, which is zeroed and large enough. */
static bool declare(const char **names, const char *name, const char *noun, GError **error)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    if (length == 0 || length > FPS_MAX_NAME_BYTES || name[length] != '\0')
        return fps_fail(error, FPS_FAILED,
                        "the name of its %s \"%s\" is not 1 to %d letters, digits and underscores",
                        noun, name, FPS_MAX_NAME_BYTES);
    if (g_strv_contains(names, name))
        return fps_fail(error, FPS_FAILED, "the name of its %s \"%s\" is taken", noun, name);
    names[g_strv_length((char **)names)] = name;
    return true;
}

static bool name_metrics(const struct flexps_plugin *plugin, struct fps_plugin_shm *shm,
                         GError **error)
{
    const char *names[FLEXPS_MOST_METRICS + 1] = {0};
    for (size_t i = 0; i < FLEXPS_MOST_METRICS && plugin->metrics[i] != NULL; i++)
        if (!declare(names, plugin->metrics[i], "metric", error))
            return false;
    g_autofree char *joined = g_strjoinv(" ", (char **)names);
    g_strlcpy(shm->metric_names, joined, sizeof shm->metric_names);
    return true;
}

static bool read_param(const struct flexps_param *param, json_t *given, double *value,
                       GError **error)
{
    *value = param->fallback;
    if (given == NULL || json_is_null(given))
        return true;
    if (!json_is_number(given))
        return fps_setting_expected("a number", given, error);
    *value = json_number_value(given);
    if (param->least >= param->most || (*value >= param->least && *value <= param->most))
        return true;
    g_autofree char *range = g_strdup_printf("a number from %g to %g", param->least, param->most);
    return fps_setting_expected(range, given, error);
}

static bool check_keys(json_t *given, const char *const *names, GError **error)
{
    for (void *at = json_object_iter(given); at != NULL; at = json_object_iter_next(given, at)) {
        const char *key = json_object_iter_key(at);
        if (!g_strv_contains(names, key)) {
            g_autofree char *suggestion = fps_text_suggest(key, names);
            return fps_fail(error, FPS_FAILED, "params.%.80s: unknown key; %s", key, suggestion);
        }
    }
    return true;
}

static bool read_params(const char *text, struct fps_loaded_plugin *loaded, GError **error)
{
    g_autoptr(json_t) given = json_loads(text, 0, NULL);
    if (given == NULL)
        return fps_fail(error, FPS_FAILED, "cannot read its params");
    const char *names[G_N_ELEMENTS(app_keys) + FLEXPS_MOST_PARAMS] = {0};
    memcpy((void *)names, (const void *)app_keys, sizeof app_keys);
    for (size_t i = 0; i < FLEXPS_MOST_PARAMS && loaded->plugin->params[i].name != NULL; i++) {
        const struct flexps_param *param = &loaded->plugin->params[i];
        if (!declare(names, param->name, "param", error))
            return false;
        if (!read_param(param, json_object_get(given, param->name), &loaded->params[i], error))
            return fps_fail_within(error, "params.%s: ", param->name);
    }
    return check_keys(given, names, error);
}

static bool check_width(const struct flexps_plugin *plugin, uint64_t width, GError **error)
{
    return plugin->width == 0 || plugin->width == width ||
           fps_fail(error, FPS_FAILED, "params.width: it needs %" PRIu32 ", not %" PRIu64,
                    plugin->width, width);
}

bool fps_plugin_load(const char *path, const char *own_params,
                     const struct fps_plugin_access *access, struct fps_plugin_shm *shm,
                     struct fps_loaded_plugin *loaded, GError **error)
{
    return digest_file(path, &shm->file_digest, error) &&
           (access->sandbox == FPS_SANDBOX_OFF || fps_sandbox_enter(path, access, error)) &&
           open_plugin(path, &loaded->plugin, error) && read_params(own_params, loaded, error) &&
           check_width(loaded->plugin, shm->width, error) &&
           name_metrics(loaded->plugin, shm, error);
}
