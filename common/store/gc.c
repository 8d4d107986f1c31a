/* Garbage collection of a store: abandoned partial files, cache eviction (LRU), and blobs and refs
 * that no run needs. */
#include "common/base/list.h"
#include "common/os/file_lock.h"
#include "common/store/store_private.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ABANDONED_SECONDS = 3600
};

struct fps_store_lock {
    int fd;
};

struct entry {
    char *path;
    uint64_t size_bytes;
    double used_at;
};

struct listing {
    FPS_LIST(struct entry) entries;
    uint64_t size_bytes;
};

static bool is_blob(const char *name)
{
    return fps_digest_parse(name, &(struct fps_digest){0});
}

static bool is_partial(const char *name)
{
    return g_str_has_prefix(name, FPS_ATOMIC_FILE_PREFIX);
}

/* Lists the files whose names pass `is_ours`. Any others are not the store's. */
static struct listing list_subfolder(const fps_store *store, const char *subfolder,
                                     bool (*is_ours)(const char *))
{
    struct listing listing = {0};
    g_autofree char *folder = g_build_filename(store->folder, subfolder, NULL);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat info;
        if (!is_ours(name) || stat(path, &info) != 0)
            continue;
        double used_at = (double)info.st_mtim.tv_sec + (double)info.st_mtim.tv_nsec * 1e-9;
        *fps_list_add(listing.entries) =
            (struct entry){g_steal_pointer(&path), (uint64_t)info.st_size, used_at};
        listing.size_bytes += (uint64_t)info.st_size;
    }
    return listing;
}

/* Removes the partial files of killed processes. Age tells them from files still being written. */
void fps_store_gc_partial(const fps_store *store)
{
    struct listing listing = list_subfolder(store, "partial", is_partial);
    FPS_EACH (entry, listing.entries) {
        if (entry->used_at < (double)(time(NULL) - ABANDONED_SECONDS))
            unlink(entry->path);
        g_free(entry->path);
    }
    fps_list_clear(listing.entries);
}

static int by_last_use(const void *a, const void *b)
{
    double first = ((const struct entry *)a)->used_at;
    double second = ((const struct entry *)b)->used_at;
    return (first > second) - (first < second);
}

uint64_t fps_store_trim(const fps_store *store, uint64_t max_bytes)
{
    g_autofree char *marker = g_build_filename(store->folder, "kept", NULL);
    if (g_file_test(marker, G_FILE_TEST_EXISTS))
        return 0;
    struct listing listing = list_subfolder(store, "blobs", is_blob);
    if (listing.size_bytes > max_bytes)
        qsort(listing.entries.at, listing.entries.count, sizeof(struct entry), by_last_use);
    FPS_EACH (entry, listing.entries) {
        if (listing.size_bytes > max_bytes && unlink(entry->path) == 0)
            listing.size_bytes -= entry->size_bytes;
        g_free(entry->path);
    }
    fps_list_clear(listing.entries);
    return listing.size_bytes;
}

/* Another host may have added or removed blobs before we got the lock. */
static fps_store_lock *hold(const fps_store *store, int fd)
{
    g_autofree char *blobs = g_build_filename(store->folder, "blobs", NULL);
    fps_folder_revalidate(blobs);
    return g_memdup2(&(fps_store_lock){fd}, sizeof(fps_store_lock));
}

/* The lock's file is empty, so it can be made on a full disk too. */
fps_store_lock *fps_store_take_lock(const fps_store *store, enum fps_store_lock_mode mode,
                                    GError **error)
{
    enum fps_lock_kind kind = mode == FPS_TRY_LOCK_EXCLUSIVE ? FPS_EXCLUSIVE : FPS_SHARED;
    int fd = fps_lock_file_open(store->folder, "lock");
    if (fd >= 0 && (mode == FPS_LOCK_SHARED ? fps_file_lock : fps_file_try_lock)(fd, 0, kind))
        return hold(store, fd);
    if (errno == EWOULDBLOCK)
        fps_set_error(error, FPS_CONFLICT, "%s",
                      mode == FPS_TRY_LOCK_EXCLUSIVE ? "a job is storing its input or its model"
                                                     : "the store is being pruned");
    else
        fps_set_errno(error, FPS_FAILED, "cannot lock %s", store->folder);
    if (fd >= 0)
        close(fd);
    return NULL;
}

void fps_store_unlock(fps_store_lock *lock)
{
    if (lock != NULL)
        close(lock->fd);
    g_free(lock);
}

static struct fps_digest digest_of(const struct entry *entry)
{
    struct fps_digest digest = {0};
    fps_digest_parse(strrchr(entry->path, '/') + 1, &digest);
    return digest;
}

void fps_store_gc_refs(const fps_store *store, struct fps_store_gc *gc)
{
    struct listing listing = list_subfolder(store, "links", is_blob);
    FPS_EACH (entry, listing.entries) {
        struct fps_digest key = digest_of(entry), target;
        bool kept = fps_store_get_ref(store, &key, &target) && gc->keeps(gc->self, &target);
        if (!kept && !gc->dry_run)
            unlink(entry->path); /* on failure it dangles, which reads as no ref */
        g_free(entry->path);
    }
    fps_list_clear(listing.entries);
}

bool fps_store_gc_blobs(const fps_store *store, struct fps_store_gc *gc, GError **error)
{
    if (!gc->dry_run)
        fps_store_gc_partial(store);
    struct listing listing = list_subfolder(store, "blobs", is_blob);
    bool ok = true;
    FPS_EACH (entry, listing.entries) {
        struct fps_digest digest = digest_of(entry);
        bool kept = gc->keeps(gc->self, &digest);
        *(kept ? &gc->kept_bytes : &gc->freed_bytes) += entry->size_bytes;
        if (ok && !kept && !gc->dry_run && unlink(entry->path) != 0 && errno != ENOENT)
            ok = fps_fail_errno(error, FPS_FAILED, "cannot remove %s", entry->path);
        g_free(entry->path);
    }
    fps_list_clear(listing.entries);
    return ok;
}
