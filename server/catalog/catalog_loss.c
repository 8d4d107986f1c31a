/* Tells a catalog that has lost data from a new one. SQLite takes an empty file for a new database,
 * and one without its write-ahead log (WAL) for an earlier state of itself. */
#include "common/os/file.h"
#include "server/catalog/catalog_private.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAMP "catalog.stamp"

/* From SQLite's file format. A frame's header starts with the number of its page. */
enum {
    WAL_HEADER_BYTES = 32,
    FRAME_HEADER_BYTES = 24,
    LOCK_BYTE_OFFSET = 1 << 30, /* its page is never written */
};

/* Little-endian. A stamp whose halves disagree is damaged, and is ignored. */
struct stamp {
    uint32_t commits, complement;
};

static bool has_entries(const char *folder, const char *subfolder)
{
    g_autofree char *path = g_build_filename(folder, subfolder, NULL);
    g_autoptr(GDir) dir = g_dir_open(path, 0, NULL);
    return dir != NULL && g_dir_read_name(dir) != NULL;
}

/* Each of these is written only once the catalog is on the disk. */
bool fps_catalog_folder_is_used(const char *folder)
{
    g_autofree char *stamp = g_build_filename(folder, STAMP, NULL);
    return g_file_test(stamp, G_FILE_TEST_EXISTS) || has_entries(folder, "store/blobs") ||
           has_entries(folder, "checkpoints");
}

int64_t fps_catalog_read_stamp(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, STAMP, NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    struct stamp stamp;
    bool valid = fps_file_read(fd, &stamp, sizeof stamp, 0) && stamp.commits == ~stamp.complement;
    close(fd);
    return valid ? GUINT32_FROM_LE(stamp.commits) : 0;
}

/* A stamp that lags does no harm, so it is not synced, and a failure is ignored. */
void fps_catalog_write_stamp(const char *folder, int64_t commits)
{
    g_autofree char *path = g_build_filename(folder, STAMP, NULL);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return;
    uint32_t stored = GUINT32_TO_LE((uint32_t)commits);
    fps_file_write(fd, &(struct stamp){stored, ~stored}, sizeof(struct stamp), 0);
    close(fd);
}

static int64_t pages_in_file(const fps_catalog *catalog, int64_t page_bytes)
{
    struct stat info;
    return stat(catalog->path, &info) == 0 ? info.st_size / page_bytes : 0;
}

/* The numbers of the pages of which the WAL holds a copy. */
static GHashTable *pages_in_wal(const fps_catalog *catalog, int64_t page_bytes)
{
    GHashTable *pages = g_hash_table_new(NULL, NULL);
    g_autofree char *path = g_strconcat(catalog->path, "-wal", NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pages;
    uint32_t number = 0;
    for (uint64_t at = WAL_HEADER_BYTES; fps_file_read(fd, &number, sizeof number, at);
         at += FRAME_HEADER_BYTES + (uint64_t)page_bytes)
        g_hash_table_add(pages, GUINT_TO_POINTER(GUINT32_FROM_BE(number)));
    close(fd);
    return pages;
}

/* The file may be shorter than the database only by pages that are in the WAL. SQLite notices
 * neither a cut within the last page, nor any cut while there is a WAL. Another process may be
 * moving pages into the file, so its size is read again after the WAL. */
static bool check_length(fps_catalog *catalog, GError **error)
{
    int64_t pages = 0, page_bytes = 0;
    if (!fps_catalog_integer(catalog, "PRAGMA page_count", &pages, error) ||
        !fps_catalog_integer(catalog, "PRAGMA page_size", &page_bytes, error))
        return false;
    if (pages_in_file(catalog, page_bytes) >= pages)
        return true;
    g_autoptr(GHashTable) logged = pages_in_wal(catalog, page_bytes);
    int64_t unused = LOCK_BYTE_OFFSET / page_bytes + 1;
    for (int64_t page = pages_in_file(catalog, page_bytes) + 1; page <= pages; page++)
        if (page != unused && !g_hash_table_contains(logged, GUINT_TO_POINTER((guint)page)))
            return fps_fail(error, FPS_FAILED, "%s is truncated", catalog->path);
    return true;
}

static bool check_commits(fps_catalog *catalog, int64_t stamp, GError **error)
{
    int64_t commits = 0;
    if (!fps_catalog_integer(catalog, "PRAGMA application_id", &commits, error))
        return false;
    if (stamp == 0)
        fps_catalog_write_stamp(catalog->folder, MAX(commits, 0));
    return stamp == 0 || commits >= stamp ||
           fps_fail(error, FPS_FAILED,
                    "%s lacks its latest changes, because catalog.db-wal is lost or it is an old "
                    "copy (remove " STAMP " to accept that; prune then removes the models of the "
                    "jobs that it has forgotten)",
                    catalog->path);
}

bool fps_catalog_check_complete(fps_catalog *catalog, int64_t stamp, GError **error)
{
    return end_reading(catalog, begin_reading(catalog, error) && check_length(catalog, error) &&
                                    check_commits(catalog, stamp, error));
}
