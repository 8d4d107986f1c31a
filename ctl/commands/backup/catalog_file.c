#include "ctl/commands/backup/catalog_file.h"

#include "common/os/file.h"
#include "common/store/atomic_file.h"
#include "ctl/commands/backup/page_log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIGESTS FPS_BACKUP_STATE "/catalog.digests"

enum {
    PAGE_SIZE_OFFSET = 16, /* in SQLite's header: two bytes, big-endian, with 1 for 65536 */
};

/* clang-format off */
static FPS_WIRE_SCHEMA(fps_catalog_digests,
    FPS_FIELD("page_bytes", fps_catalog_digests, page_bytes, UINT),
    FPS_PACKED("groups", fps_catalog_digests, groups),
    FPS_FIELD("stamp", fps_catalog_digests, stamp, PLAIN));
/* clang-format on */

void fps_catalog_file_close(fps_catalog_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    fps_list_clear(file->digests.groups);
    g_free(file);
}

static bool reopen(fps_catalog_file *file, GError **error)
{
    g_autofree char *path = fps_copy_path(file->copy, FPS_BACKUP_CATALOG);
    if (file->fd >= 0)
        close(file->fd);
    return (file->fd = open(path, O_RDWR | O_CLOEXEC)) >= 0 || errno == ENOENT ||
           fps_fail_errno(error, FPS_FAILED, "cannot open %s", path);
}

static void take_stamp(fps_catalog_file *file)
{
    struct stat info = {0};
    if (file->fd >= 0)
        fstat(file->fd, &info);
    uint64_t *stamp = file->digests.stamp;
    stamp[0] = (uint64_t)info.st_size;
    stamp[1] = (uint64_t)info.st_mtim.tv_sec * 1000000000 + (uint64_t)info.st_mtim.tv_nsec;
    stamp[2] = info.st_ino;
}

size_t fps_catalog_file_hash_group(const fps_catalog_file *file, uint64_t group,
                                   struct fps_digest *digests)
{
    size_t page_bytes = file->digests.page_bytes, count = 0;
    g_autofree void *page = g_malloc(page_bytes);
    memset(digests, 0, FPS_BACKUP_GROUP_PAGES * sizeof *digests);
    while (page_bytes > 0 && count < FPS_BACKUP_GROUP_PAGES &&
           fps_file_read(file->fd, page, page_bytes,
                         (group * FPS_BACKUP_GROUP_PAGES + count) * page_bytes))
        digests[count++] = fps_digest_of(page, page_bytes);
    return count;
}

static uint64_t read_page_size(const fps_catalog_file *file)
{
    uint8_t field[2];
    if (file->fd < 0 || !fps_file_read(file->fd, field, sizeof field, PAGE_SIZE_OFFSET))
        return 0;
    uint64_t size_bytes = (uint64_t)field[0] << 8 | (uint64_t)field[1] << 16;
    return fps_is_page_size(size_bytes) && file->digests.stamp[0] % size_bytes == 0 ? size_bytes
                                                                                    : 0;
}

static void hash_all(fps_catalog_file *file)
{
    uint64_t page_bytes = file->digests.page_bytes = read_page_size(file);
    uint64_t pages = page_bytes > 0 ? file->digests.stamp[0] / page_bytes : 0;
    fps_list_reset(file->digests.groups, fps_backup_group_count(pages));
    for (size_t group = 0; group < file->digests.groups.count; group++) {
        struct fps_digest digests[FPS_BACKUP_GROUP_PAGES];
        size_t count = fps_catalog_file_hash_group(file, group, digests);
        file->digests.groups.at[group] = fps_backup_digest_of_all(digests, count);
    }
}

/* The log goes last, so that without one the saved digests are those of the file. */
static bool save_digests(fps_catalog_file *file, GError **error)
{
    g_autoptr(GBytes) bytes = fps_wire_to_bytes(&fps_catalog_digests_schema, &file->digests);
    g_autofree char *log = fps_copy_path(file->copy, FPS_COPY_CATALOG_LOG);
    return fps_copy_write(file->copy, DIGESTS, g_bytes_get_data(bytes, NULL),
                          g_bytes_get_size(bytes), error) &&
           fps_copy_unlink(file->copy, FPS_COPY_CATALOG_LOG, error) &&
           fps_sync_parent_dir(log, error);
}

static struct fps_catalog_digests load_digests(const fps_copy *copy)
{
    struct fps_catalog_digests saved = {0};
    g_autofree char *path = fps_copy_path(copy, DIGESTS);
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, FALSE, NULL);
    g_autoptr(GBytes) bytes = mapped != NULL ? g_mapped_file_get_bytes(mapped) : NULL;
    g_autoptr(GError) ignored = NULL;
    if (bytes != NULL)
        fps_wire_decode(&fps_catalog_digests_schema, bytes, NULL, &saved, &ignored);
    return saved;
}

static bool apply_log(fps_catalog_file *file, bool *applied, GError **error)
{
    g_autofree char *log = fps_copy_path(file->copy, FPS_COPY_CATALOG_LOG);
    if (!reopen(file, error) ||
        (file->fd >= 0 && !fps_page_log_apply(log, file->fd, applied, error)))
        return false;
    take_stamp(file);
    return true;
}

static bool have_same_groups(const struct fps_catalog_digests *a,
                             const struct fps_catalog_digests *b)
{
    struct fps_digest first = fps_backup_digest_of_all(a->groups.at, a->groups.count);
    struct fps_digest second = fps_backup_digest_of_all(b->groups.at, b->groups.count);
    return fps_digest_equal(&first, &second);
}

/* A file that was only touched, as by copying the folder, is not read again the next time. */
static bool find_digests(fps_catalog_file *file, bool verify, GError **error)
{
    struct fps_catalog_digests saved = load_digests(file->copy);
    bool is_untouched = fps_is_page_size(saved.page_bytes) &&
                        memcmp(saved.stamp, file->digests.stamp, sizeof saved.stamp) == 0;
    if (is_untouched && !verify) {
        file->digests = saved;
        return file->is_as_saved = true;
    }
    hash_all(file);
    bool is_same = have_same_groups(&saved, &file->digests);
    file->is_as_saved = file->digests.page_bytes > 0 && (is_same || saved.groups.count == 0);
    fps_list_clear(saved.groups);
    if (file->is_as_saved || !is_untouched)
        return !file->is_as_saved || is_untouched || save_digests(file, error);
    futimens(file->fd, NULL); /* so that the next backup reads it, and repairs it */
    return true;
}

fps_catalog_file *fps_catalog_file_open(const fps_copy *copy, bool verify, GError **error)
{
    g_autoptr(fps_catalog_file) file =
        g_memdup2(&(fps_catalog_file){copy, .fd = -1}, sizeof(fps_catalog_file));
    bool applied = false;
    if (!apply_log(file, &applied, error))
        return NULL;
    if (!applied)
        return find_digests(file, verify, error) ? g_steal_pointer(&file) : NULL;
    hash_all(file);
    file->is_as_saved = file->digests.page_bytes > 0;
    return save_digests(file, error) ? g_steal_pointer(&file) : NULL;
}

bool fps_catalog_file_forget(fps_catalog_file *file, GError **error)
{
    return fps_copy_unlink(file->copy, DIGESTS, error) &&
           fps_copy_unlink(file->copy, FPS_COPY_CATALOG_LOG, error);
}

bool fps_catalog_file_adopt(fps_catalog_file *file, const struct fps_backup_snapshot *snapshot,
                            GError **error)
{
    file->digests.page_bytes = snapshot->page_bytes;
    fps_list_copy(file->digests.groups, snapshot->groups);
    return apply_log(file, &(bool){false}, error) && save_digests(file, error);
}
