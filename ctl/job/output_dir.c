#include "ctl/job/output_dir.h"

#include "common/base/text.h"
#include "ctl/ui/interrupt.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SUMMARY "summary.json"
#define STAGING ".flexps-"
#define MOVING STAGING "moving" /* the staging folder, while its files move out */

enum {
    FORMAT = 1
};

struct fps_output_dir {
    char *path;
    char *staging; /* inside the folder if that exists, and otherwise beside it */
    bool existed;
};

static GPtrArray *list_names(const char *path)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) dir = g_dir_open(path, 0, NULL);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;)
        if (!g_str_has_prefix(name, STAGING))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, fps_text_compare);
    return names;
}

json_t *fps_output_dir_summary(const char *path)
{
    g_autofree char *file = g_build_filename(path, SUMMARY, NULL);
    return json_load_file(file, 0, NULL);
}

static bool check_format(const char *path, bool reading, GError **error)
{
    g_autoptr(json_t) summary = fps_output_dir_summary(path);
    g_autofree char *moving = g_build_filename(path, MOVING, NULL);
    if (reading && g_file_test(moving, G_FILE_TEST_EXISTS))
        return fps_fail(error, FPS_INVALID,
                        "%s was cut off while it was being replaced; run or fetch its job again",
                        path);
    double format = fps_json_number_at(summary, "version");
    return format <= FORMAT || fps_json_at(summary, "model_digest") == NULL ||
           fps_fail(error, FPS_INVALID,
                    "%s has format %g, which this flexps cannot read; upgrade it", path, format);
}

bool fps_output_dir_check_format(const char *path, GError **error)
{
    return check_format(path, true, error);
}

/* The files that flexps wrote into a folder, or NULL if it is not an output folder. */
static json_t *our_files(const char *path)
{
    g_autoptr(json_t) summary = fps_output_dir_summary(path);
    json_t *files = json_object_get(summary, "files");
    return *fps_json_text_at(summary, "model_digest") != '\0' && json_is_array(files)
               ? json_incref(files)
               : NULL;
}

bool fps_output_dir_check_readable(const char *path, GError **error)
{
    g_autoptr(json_t) files = our_files(path);
    if (files == NULL)
        return fps_fail(error, FPS_INVALID, "%s is not an output folder of flexps", path);
    return fps_output_dir_check_format(path, error);
}

bool fps_output_dir_check(const char *path, GError **error)
{
    if (*path == '\0' || strcmp(path, "-") == 0)
        return fps_fail(error, FPS_INVALID, "the output is a folder, and needs a name");
    if (!check_format(path, false, error))
        return false;
    g_autoptr(GPtrArray) names = list_names(path);
    g_autoptr(json_t) files = our_files(path);
    if (g_file_test(path, G_FILE_TEST_EXISTS) &&
        (!g_file_test(path, G_FILE_TEST_IS_DIR) || (names->len > 0 && files == NULL)))
        return fps_fail(error, FPS_INVALID,
                        "%s exists and flexps did not write it; choose another --output", path);
    g_autofree char *parent = g_canonicalize_filename(path, NULL);
    while (access(parent, F_OK) != 0 && errno == ENOENT) {
        g_autofree char *child = parent;
        parent = g_path_get_dirname(child);
    }
    g_autofree char *inside = g_build_filename(parent, ".", NULL);
    return access(inside, W_OK | X_OK) == 0 ||
           fps_fail_errno(error, FPS_INVALID, "cannot write %s", path);
}

static void remove_folder(const char *path)
{
    g_autoptr(GPtrArray) names = list_names(path);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *file = g_build_filename(path, names->pdata[i], NULL);
        unlink(file);
    }
    rmdir(path);
}

static void remove_staging(void *folder)
{
    remove_folder(((const fps_output_dir *)folder)->staging);
}

fps_output_dir *fps_output_dir_begin(const char *path, GError **error)
{
    if (!fps_output_dir_check(path, error))
        return NULL;
    bool existed = g_file_test(path, G_FILE_TEST_IS_DIR);
    g_autofree char *resolved = existed ? g_strdup(path) : g_canonicalize_filename(path, NULL);
    g_autofree char *parent = existed ? g_strdup(path) : g_path_get_dirname(resolved);
    g_autofree char *staging = g_build_filename(parent, STAGING "XXXXXX", NULL);
    if (g_mkdir_with_parents(parent, 0777) != 0 || g_mkdtemp_full(staging, 0777) == NULL) {
        fps_set_errno(error, FPS_FAILED, "cannot write %s", path);
        return NULL;
    }
    fps_output_dir *folder = g_new(fps_output_dir, 1);
    *folder = (fps_output_dir){g_steal_pointer(&resolved), g_steal_pointer(&staging), existed};
    fps_interrupt_add(remove_staging, folder);
    return folder;
}

const char *fps_output_dir_staging(const fps_output_dir *folder)
{
    return folder->staging;
}

bool fps_output_dir_write(fps_output_dir *folder, const char *name, const char *text,
                          GError **error)
{
    g_autofree char *path = g_build_filename(folder->staging, name, NULL);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0666, error);
}

static bool sync_files(const fps_output_dir *folder, const GPtrArray *names, GError **error)
{
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder->staging, names->pdata[i], NULL);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        bool synced = (fd >= 0 && fdatasync(fd) == 0) ||
                      fps_fail_errno(error, FPS_FAILED, "cannot write %s", folder->path);
        if (fd >= 0)
            close(fd);
        if (!synced)
            return false;
    }
    return true;
}

static bool contains(const json_t *files, const char *name)
{
    for (size_t i = 0; i < json_array_size(files); i++)
        if (g_strcmp0(json_string_value(json_array_get(files, i)), name) == 0)
            return true;
    return false;
}

/* The folder itself stays, with its mode and its user's own files: it may be a mount
 * point, or someone's current folder. The summary moves last. */
static bool replace(fps_output_dir *folder, const GPtrArray *names, const json_t *files,
                    GError **error)
{
    g_autoptr(json_t) old = our_files(folder->path);
    g_autoptr(GPtrArray) present = list_names(folder->path);
    g_autofree char *moving = g_build_filename(folder->path, MOVING, NULL);
    bool resuming = g_file_test(moving, G_FILE_TEST_EXISTS);
    for (guint i = 0; i < present->len && !resuming; i++)
        if (contains(files, present->pdata[i]) && !contains(old, present->pdata[i]))
            return fps_fail(error, FPS_INVALID, "%s/%s is in the way, and flexps did not write it",
                            folder->path, (const char *)present->pdata[i]);
    remove_folder(moving);
    bool moved = rename(folder->staging, moving) == 0;
    for (guint i = 0; moved && i < present->len; i++) {
        g_autofree char *stale = g_build_filename(folder->path, present->pdata[i], NULL);
        if (contains(old, present->pdata[i]) && !contains(files, present->pdata[i]))
            unlink(stale);
    }
    for (guint i = 0; moved && i < names->len; i++) {
        g_autofree char *from = g_build_filename(moving, names->pdata[i], NULL);
        g_autofree char *to = g_build_filename(folder->path, names->pdata[i], NULL);
        moved = rename(from, to) == 0;
    }
    return (moved && rmdir(moving) == 0) ||
           fps_fail_errno(error, FPS_FAILED, "cannot replace %s", folder->path);
}

bool fps_output_dir_finish(fps_output_dir *folder, json_t *summary, GError **error)
{
    g_autoptr(GPtrArray) names = list_names(folder->staging);
    g_ptr_array_add(names, g_strdup(SUMMARY));
    json_t *files = json_array();
    for (guint i = 0; i < names->len; i++)
        json_array_append_new(files, fps_json_text(names->pdata[i]));
    json_object_set_new(summary, "files", files);
    g_autofree char *pretty = fps_json_pretty(summary);
    g_autofree char *text = g_strconcat(pretty, "\n", NULL);
    if (!fps_output_dir_write(folder, SUMMARY, text, error) ||
        (folder->existed && !sync_files(folder, names, error)))
        return false;
    fps_interrupt_defer();
    bool ok = folder->existed
                  ? replace(folder, names, files, error)
                  : rename(folder->staging, folder->path) == 0 ||
                        fps_fail_errno(error, FPS_FAILED, "cannot write %s", folder->path);
    fps_interrupt_allow();
    return ok;
}

void fps_output_dir_free(fps_output_dir *folder)
{
    fps_interrupt_remove(folder);
    remove_staging(folder);
    g_free(folder->path);
    g_free(folder->staging);
    g_free(folder);
}
