/* Which format an input has, and which settings go with it. */
#include "common/input/source/source.h"

#include <string.h>

const char *fps_input_default_format(const struct fps_input *input, const char *const *formats)
{
    static const char *const compression_suffixes[] = {"gz", "bz2", "xz", "zst", "zstd", NULL};
    g_autofree char *base = g_path_get_basename(input->path != NULL ? input->path[0] : "");
    g_autofree char *name = g_ascii_strdown(base, -1);
    char *dot = strrchr(name, '.');
    if (dot != NULL && g_strv_contains(compression_suffixes, dot + 1)) {
        *dot = '\0';
        dot = strrchr(name, '.');
    }
    const char *extension = dot != NULL ? dot + 1 : "";
    if (g_strv_contains(FPS_WORDS("tsv", "tab", "psv"), extension))
        extension = "csv";
    if (g_strv_contains(FPS_WORDS("ndjson", "json"), extension))
        extension = "jsonl";
    for (const char *const *format = formats; *format != NULL; format++)
        if (strcmp(*format, extension) == 0)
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
    static const char *const special[] = {"vocabulary_file", "labels_file", "scale",   "classes",
                                          "categories",      "dates",       "decimal", NULL};
    g_autoptr(json_t) set = fps_settings_dump(fps_input_settings, input);
    const char *role = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(set, "columns"), role, value) {
        if (!g_strv_contains(keys, role))
            return fps_fail(error, FPS_INVALID,
                            "input.columns.%s: does not apply to the format \"%s\"", role,
                            input->format);
    }
    for (const char *const *key = special; *key != NULL; key++)
        if (json_object_get(set, *key) != NULL && !g_strv_contains(keys, *key))
            return fps_fail(error, FPS_INVALID, "input.%s: does not apply to the format \"%s\"",
                            *key, input->format);
    return true;
}
