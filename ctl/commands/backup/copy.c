#include "ctl/commands/backup/copy.h"

#include "common/base/clock.h"
#include "common/store/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROMOTING FPS_BACKUP_STATE "/promoting"

enum {
    RECORD_VERSION = 1,
    STOP_SECONDS = 60, /* that a backup gets to stop for promote */
    LOCK_RETRY_MS = 10,
};

void fps_copy_close(fps_copy *copy)
{
    if (copy->lock_fd >= 0)
        close(copy->lock_fd);
    if (copy->promoting_fd >= 0)
        close(copy->promoting_fd);
    json_decref(copy->record);
    g_free(copy);
}

static fps_copy *new_copy(const char *dir)
{
    return g_memdup2(&(fps_copy){dir, .lock_fd = -1, .promoting_fd = -1}, sizeof(fps_copy));
}

static bool has(const fps_copy *copy, const char *path)
{
    g_autofree char *whole = fps_copy_path(copy, path);
    return g_file_test(whole, G_FILE_TEST_EXISTS);
}

bool fps_copy_write(const fps_copy *copy, const char *path, const void *data, size_t size_bytes,
                    GError **error)
{
    g_autofree char *partial = fps_copy_path(copy, FPS_COPY_PARTIAL);
    g_autofree char *whole = fps_copy_path(copy, path);
    g_autoptr(fps_atomic_file) file = fps_atomic_file_begin(partial, FPS_SYNCED, error);
    return file != NULL && fps_atomic_file_append(file, data, size_bytes, error) &&
           fps_atomic_file_finish(file, whole, error);
}

bool fps_copy_save_record(const fps_copy *copy, GError **error)
{
    g_autofree char *text = fps_json_pretty(copy->record);
    return fps_copy_write(copy, FPS_BACKUP_RECORD, text, strlen(text), error);
}

bool fps_copy_unlink(const fps_copy *copy, const char *path, GError **error)
{
    g_autofree char *whole = fps_copy_path(copy, path);
    return unlink(whole) == 0 || errno == ENOENT ||
           fps_fail_errno(error, FPS_FAILED, "cannot remove %s", whole);
}

bool fps_copy_records(const fps_copy *copy, const char *key, const char *text)
{
    const json_t *texts = json_object_get(copy->record, key);
    for (size_t i = 0; i < json_array_size(texts); i++)
        if (g_strcmp0(json_string_value(json_array_get(texts, i)), text) == 0)
            return true;
    return false;
}

/* A record that is missing or damaged reads as an empty one. */
static bool read_record(fps_copy *copy, GError **error)
{
    g_autofree char *path = fps_copy_path(copy, FPS_BACKUP_RECORD);
    json_decref(copy->record);
    copy->record = json_load_file(path, 0, NULL);
    double version = fps_json_number_at(copy->record, "version");
    if (version > RECORD_VERSION)
        return fps_fail(error, FPS_INVALID,
                        "%s has format %.0f, which this flexps cannot read; upgrade it", path,
                        version);
    if (version < 1) {
        json_decref(copy->record);
        copy->record = json_pack("{si}", "version", RECORD_VERSION);
    }
    return true;
}

/* Otherwise the server could not read the files that we write. */
static bool check_owner(const char *dir, GError **error)
{
    struct stat info;
    if (stat(dir, &info) != 0)
        return fps_fail_errno(error, FPS_INVALID, "%s", dir);
    if (!S_ISDIR(info.st_mode))
        return fps_fail(error, FPS_INVALID, "%s is not a folder", dir);
    return info.st_uid == geteuid() ||
           fps_fail(error, FPS_INVALID, "%s belongs to user %u; run the command as that user", dir,
                    (unsigned)info.st_uid);
}

static bool is_ours(const fps_copy *copy, const char *name)
{
    static const char *const always[] = {"lock", "lost+found", FPS_BACKUP_STATE, NULL};
    static const char *const catalog[] = {FPS_BACKUP_CATALOG, FPS_BACKUP_CATALOG "-wal",
                                          FPS_BACKUP_CATALOG "-shm", NULL};
    return g_strv_contains(always, name) ||
           (json_object_get(copy->record, "cluster") != NULL &&
            (g_strv_contains(catalog, name) || fps_backup_includes_folder(name) ||
             fps_copy_records(copy, "top", name)));
}

static bool check_contents(fps_copy *copy, GError **error)
{
    if (!read_record(copy, error))
        return false;
    if (json_is_true(json_object_get(copy->record, "promoted")))
        return fps_fail(error, FPS_INVALID, "%s has been promoted; back up into another folder",
                        copy->dir);
    if (has(copy, FPS_BACKUP_CATALOG) && json_object_get(copy->record, "cluster") == NULL)
        return fps_fail(error, FPS_INVALID,
                        "%s is a server's state folder, not a backup; back up into another folder",
                        copy->dir);
    g_autoptr(GDir) dir = g_dir_open(copy->dir, 0, error);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;)
        if (!is_ours(copy, name))
            return fps_fail(error, FPS_INVALID,
                            "%s holds \"%s\", which is no part of a backup; move that away, or "
                            "back up into an empty folder",
                            copy->dir, name);
    return dir != NULL;
}

static bool open_lock(const fps_copy *copy, const char *name, int *fd, GError **error)
{
    g_autofree char *path = fps_copy_path(copy, name);
    return (*fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) >= 0 ||
           fps_fail_errno(error, FPS_FAILED, "cannot open %s", path);
}

/* A server locks the same file. */
static bool lock_now(fps_copy *copy, GError **error)
{
    if (!open_lock(copy, "lock", &copy->lock_fd, error))
        return false;
    if (flock(copy->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return fps_fail_errno(error, FPS_FAILED, "cannot lock %s", copy->dir);
    return fps_fail(error, FPS_INVALID, "a server or another backup is using %s", copy->dir);
}

static bool empty_partial(const fps_copy *copy, GError **error)
{
    g_autofree char *partial = fps_copy_path(copy, FPS_COPY_PARTIAL);
    fps_remove_tree(partial);
    return g_mkdir_with_parents(partial, 0700) == 0 ||
           fps_fail_errno(error, FPS_FAILED, "cannot create %s", partial);
}

static bool prepare(fps_copy *copy, GError **error)
{
    if (chmod(copy->dir, 0700) != 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot make %s private", copy->dir);
    g_autofree char *absolute = g_canonicalize_filename(copy->dir, NULL);
    return empty_partial(copy, error) && open_lock(copy, PROMOTING, &copy->promoting_fd, error) &&
           (json_object_get(copy->record, "time") != NULL ||
            (fps_copy_write(copy, FPS_BACKUP_UNFINISHED, "", 0, error) &&
             fps_sync_parent_dir(absolute, error)));
}

/* The first check leaves a folder that is not ours untouched. */
fps_copy *fps_copy_open_for_backup(const char *dir, GError **error)
{
    g_autoptr(fps_copy) copy = new_copy(dir);
    if (!g_file_test(dir, G_FILE_TEST_EXISTS) && g_mkdir_with_parents(dir, 0700) != 0) {
        fps_set_errno(error, FPS_INVALID, "cannot create %s", dir);
        return NULL;
    }
    return check_owner(dir, error) && check_contents(copy, error) && lock_now(copy, error) &&
                   check_contents(copy, error) && prepare(copy, error)
               ? g_steal_pointer(&copy)
               : NULL;
}

bool fps_copy_is_wanted(const fps_copy *copy)
{
    if (flock(copy->promoting_fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(copy->promoting_fd, LOCK_UN);
    return false;
}

static bool await_lock(const fps_copy *copy, int fd, GError **error)
{
    double until = fps_wall_seconds() + STOP_SECONDS;
    while (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return fps_fail_errno(error, FPS_FAILED, "cannot lock %s", copy->dir);
        if (fps_wall_seconds() > until)
            return fps_fail(error, FPS_TIMEOUT,
                            "the backup that is using %s has not stopped in %d s; kill it, which "
                            "is safe, and promote again",
                            copy->dir, STOP_SECONDS);
        g_usleep(LOCK_RETRY_MS * FPS_US_PER_MS);
    }
    return true;
}

static bool check_is_backup(const fps_copy *copy, GError **error)
{
    return has(copy, FPS_BACKUP_STATE) ||
           fps_fail(error, FPS_INVALID, "%s is not a backup%s", copy->dir,
                    has(copy, FPS_BACKUP_CATALOG) ? "; a server has already run on it" : "");
}

fps_copy *fps_copy_open_for_promotion(const char *dir, GError **error)
{
    g_autoptr(fps_copy) copy = new_copy(dir);
    return check_owner(dir, error) && check_is_backup(copy, error) &&
                   open_lock(copy, PROMOTING, &copy->promoting_fd, error) &&
                   open_lock(copy, "lock", &copy->lock_fd, error) &&
                   await_lock(copy, copy->promoting_fd, error) &&
                   await_lock(copy, copy->lock_fd, error) && check_is_backup(copy, error) &&
                   read_record(copy, error) && empty_partial(copy, error)
               ? g_steal_pointer(&copy)
               : NULL;
}
