#include "server/verify/verify.h"

#include "common/base/text.h"

#include <sys/stat.h>

void fps_verify_report(struct fps_verification *pass, bool repaired, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    json_array_append_new(pass->damage,
                          json_pack("{so sb}", "what", fps_json_text(what), "repaired", repaired));
}

char *fps_verify_file(struct fps_verification *pass, const char *path)
{
    g_autoptr(GError) error = NULL;
    struct fps_digest digest;
    struct stat info;
    if (stat(path, &info) == 0) {
        pass->files++;
        pass->size_bytes += (uint64_t)info.st_size;
    }
    if (!fps_file_digest(path, &pass->pace, &digest, &error))
        return fps_error_status(error) == FPS_FAILED ? g_strdup(error->message) : NULL;
    struct fps_digest_text text = fps_digest_text(&digest);
    return !g_str_has_suffix(path, text.hex) ? g_strconcat(path, " is damaged", NULL) : NULL;
}

GPtrArray *fps_verify_list(struct fps_verification *pass, const char *folder)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) dir = g_dir_open(folder, 0, &error);
    if (dir == NULL && g_file_test(folder, G_FILE_TEST_IS_DIR))
        fps_verify_report(pass, false, "%s", error->message);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_str_has_suffix(name, FPS_DAMAGED_SUFFIX))
            json_array_append_new(pass->set_aside, fps_json_text(path));
        else if (*name != '.')
            g_ptr_array_add(names, g_strdup(name));
    }
    g_ptr_array_sort(names, fps_text_compare);
    return names;
}

void fps_verify_blobs(struct fps_verification *pass, const char *folder, bool may_repair)
{
    g_autoptr(GPtrArray) names = fps_verify_list(pass, folder);
    for (guint i = 0; i < names->len && pass->pace.goes_on(pass->pace.self); i++) {
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
        g_autofree char *problem = fps_digest_parse(names->pdata[i], &(struct fps_digest){0})
                                       ? fps_verify_file(pass, path)
                                       : NULL;
        bool repairs = problem != NULL && pass->repair && may_repair;
        if (repairs)
            fps_file_set_aside(path);
        if (problem != NULL)
            fps_verify_report(pass, repairs, "%s%s", problem,
                              repairs ? ", and has been set aside" : "");
    }
}
