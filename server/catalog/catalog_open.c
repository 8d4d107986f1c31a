/* Opening the catalog: creating, migrating or refusing it, and choosing its journal.
 *
 * A WAL is fast, but its index is shared memory, so it works within one host only. While the file
 * catalog.shared exists, the catalog has a rollback journal instead. A file says so because the
 * host that exports a folder sees it as local. */
#include "common/os/file_lock.h"
#include "server/catalog/catalog_private.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHARED_MARKER "catalog.shared"

enum {
    OPENING_BUSY_MS = 10000 /* less than flexpsctl waits for a local server, to tell it why */
};

bool fps_catalog_set_shared(const char *folder, bool shared, GError **error)
{
    g_autofree char *marker = g_build_filename(folder, SHARED_MARKER, NULL);
    if (shared)
        return g_file_set_contents_full(marker, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, error);
    return unlink(marker) == 0 || errno == ENOENT ||
           fps_fail_errno(error, FPS_FAILED, "cannot remove %s", marker);
}

static bool is_shared(const fps_catalog *catalog)
{
    g_autofree char *marker = g_build_filename(catalog->folder, SHARED_MARKER, NULL);
    return g_file_test(marker, G_FILE_TEST_EXISTS);
}

/* This precedes SQLite, which would delete the WAL of an empty file. */
static bool check_present(const fps_catalog *catalog, GError **error)
{
    struct stat info;
    bool exists = stat(catalog->path, &info) == 0;
    if (!exists && errno != ENOENT)
        return fps_fail_errno(error, FPS_FAILED, "%s", catalog->path);
    return (exists && info.st_size > 1) || !fps_catalog_folder_is_used(catalog->folder) ||
           fps_fail(error, FPS_FAILED, "%s is %s, but the folder has been used", catalog->path,
                    exists ? "empty" : "missing");
}

/* Closing would otherwise move the WAL into a file that may have been refused, and delete it. */
static void leave_files_on_close(fps_catalog *catalog, bool leave)
{
    sqlite3_db_config(catalog->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, leave, NULL);
}

/* Under exclusive locking, SQLite opens a WAL without shared memory, and only if nobody else has it
 * open. */
static bool connect_cautiously(fps_catalog *catalog, bool exclusively, GError **error)
{
    if (!fps_catalog_connect(catalog, error))
        return false;
    leave_files_on_close(catalog, true);
    sqlite3_busy_timeout(catalog->db, OPENING_BUSY_MS);
    return !exclusively || execute(catalog, "PRAGMA locking_mode = EXCLUSIVE", error);
}

static bool check_format(fps_catalog *catalog, int64_t *format, GError **error)
{
    int64_t checksums = 0;
    if (!fps_catalog_integer(catalog, "PRAGMA user_version", format, error))
        return false;
    if (*format > FPS_CATALOG_FORMAT)
        return fps_fail(error, FPS_UNSUPPORTED,
                        "%s has format %d, which this flexps cannot read; upgrade it",
                        catalog->path, (int)*format);
    if (*format == FPS_CATALOG_FORMAT)
        return fps_catalog_check_tables(catalog, error);
    if (!fps_catalog_integer(catalog,
                             "SELECT count(*) FROM sqlite_schema WHERE sql LIKE '%checksum%'",
                             &checksums, error))
        return false;
    if (*format < 0 || checksums > 0)
        return fps_catalog_fail_damaged(catalog, NULL, error);
    return *format > 0 || !fps_catalog_folder_is_used(catalog->folder) ||
           fps_fail(error, FPS_FAILED, "%s has no tables, but the folder has been used",
                    catalog->path);
}

/* The journal's file persists, since an NFS client may not see at once that a file has appeared. */
static bool choose_journal(fps_catalog *catalog, bool shared, GError **error)
{
    leave_files_on_close(catalog, false);
    return execute(catalog,
                   shared ? "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = PERSIST;"
                            "PRAGMA journal_size_limit = 1048576; PRAGMA locking_mode = NORMAL;"
                            "PRAGMA user_version" /* which releases the lock */
                          : "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL",
                   error);
}

static bool create(fps_catalog *catalog, GError **error)
{
    bool ok =
        fps_catalog_begin(catalog, FPS_DURABLE, error) && fps_catalog_create_tables(catalog, error);
    return fps_catalog_commit(catalog, FPS_DURABLE, ok, error);
}

/* A server of the earlier version would go on writing rows without checksums, so none may have the
 * file open. */
static bool migrate(fps_catalog *catalog, bool shared, GError **error)
{
    g_autofree char *evidence = NULL;
    bool ok =
        connect_cautiously(catalog, true, error) &&
        execute(catalog, "CREATE TABLE IF NOT EXISTS drained (name TEXT PRIMARY KEY)", error) &&
        fps_catalog_rebuild(catalog, 1, false, &evidence, error) &&
        fps_catalog_connect(catalog, error) && choose_journal(catalog, shared, error) &&
        fps_catalog_check_complete(catalog, 0, error);
    return ok || fps_fail_within(error, "cannot upgrade the catalog, which needs room for two more "
                                        "copies, and no earlier flexps using it: ");
}

static bool add_advice(const fps_catalog *catalog, GError **error)
{
    int code = catalog->db != NULL ? sqlite3_errcode(catalog->db) : SQLITE_OK;
    if (code == SQLITE_BUSY)
        return fps_fail_within(error, "try again when the other runs in this folder have ended: ");
    if (error == NULL || fps_error_status(*error) != FPS_FAILED || code == SQLITE_FULL ||
        !fps_catalog_folder_is_used(catalog->folder))
        return false;
    g_autoptr(GError) cause = g_steal_pointer(error);
    return fps_fail(error, FPS_FAILED,
                    "%s; nothing was removed; restore a copy made by flexpsctl backup, or start "
                    "afresh by moving catalog.*, store and checkpoints out of %s, which keeps the "
                    "old models from prune",
                    cause->message, catalog->folder);
}

/* Pruning is to shrink the file, which must be decided before it has a page. */
static bool prepare_new_file(fps_catalog *catalog, GError **error)
{
    return execute(catalog, "PRAGMA auto_vacuum = FULL", error);
}

static bool open_locked(fps_catalog *catalog, GError **error)
{
    int64_t format = 0;
    fps_folder_revalidate(catalog->folder);
    int64_t stamp = fps_catalog_read_stamp(catalog->folder);
    bool shared = is_shared(catalog);
    if (!check_present(catalog, error) || !connect_cautiously(catalog, shared, error) ||
        !check_format(catalog, &format, error) ||
        (format > 0 && !fps_catalog_check_complete(catalog, stamp, error)))
        return add_advice(catalog, error);
    if (format == 0)
        return prepare_new_file(catalog, error) && choose_journal(catalog, shared, error) &&
               create(catalog, error);
    return choose_journal(catalog, shared, error) &&
           (format == FPS_CATALOG_FORMAT || migrate(catalog, shared, error));
}

fps_catalog *fps_catalog_open(const char *folder, GError **error)
{
    g_autoptr(fps_catalog) catalog = g_new0(fps_catalog, 1);
    catalog->folder = g_strdup(folder);
    catalog->path = g_build_filename(folder, "catalog.db", NULL);
    catalog->lock_fd = fps_lock_file_open(folder, "catalog.lock");
    if (catalog->lock_fd < 0 || !fps_file_lock(catalog->lock_fd, FPS_OPENING_LOCK, FPS_EXCLUSIVE)) {
        fps_set_errno(error, FPS_FAILED, "cannot lock %s", catalog->path);
        return NULL;
    }
    if (!open_locked(catalog, error))
        return NULL;
    sqlite3_busy_timeout(catalog->db, FPS_CATALOG_BUSY_MS);
    fps_file_lock(catalog->lock_fd, FPS_OPENING_LOCK, FPS_UNLOCKED);
    return g_steal_pointer(&catalog);
}

void fps_catalog_close(fps_catalog *catalog)
{
    sqlite3_close(catalog->db);
    if (catalog->lock_fd >= 0)
        close(catalog->lock_fd);
    g_free(catalog->folder);
    g_free(catalog->path);
    g_free(catalog);
}
