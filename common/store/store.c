/* Layout, version 1:
 *
 *     format        "flexps store 1"
 *     blobs/HEX     a blob's bytes
 *     blobs/HEX.damaged  one that did not match its name
 *     links/HEX     the 32 bytes of the digest that this key leads to
 *     partial/blob-XXXXXX  a blob being written
 *     lock          locked against garbage collection, or for it
 *     kept          present if this is the only copy, and so is never trimmed
 */
#include "common/os/file.h"
#include "common/os/memory/hugepage.h"
#include "common/store/damage.h"
#include "common/store/store_private.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FORMAT "flexps store 1\n"

struct fps_store_writer {
    struct fps_hasher hasher;
    const fps_store *store;
    fps_atomic_file *file;
};

bool fps_store_write_format(const fps_store *store, GError **error)
{
    g_autofree char *path = g_build_filename(store->folder, "format", NULL);
    return g_file_set_contents_full(path, FORMAT, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

bool fps_store_check_format(const fps_store *store, GError **error)
{
    g_autofree char *path = g_build_filename(store->folder, "format", NULL);
    g_autofree char *found = NULL;
    if (!g_file_get_contents(path, &found, NULL, NULL))
        return fps_store_write_format(store, error);
    return strcmp(found, FORMAT) == 0 ||
           fps_fail(error, FPS_UNSUPPORTED,
                    "%s holds \"%.40s\", which this flexps cannot read; upgrade it, or if the file "
                    "is damaged, remove it",
                    path, g_strchomp(found));
}

fps_store *fps_store_open(const char *folder, enum fps_durability durability, GError **error)
{
    static const char *const subfolders[] = {"blobs", "links", "partial"};
    for (size_t i = 0; i < G_N_ELEMENTS(subfolders); i++) {
        g_autofree char *path = g_build_filename(folder, subfolders[i], NULL);
        if (g_mkdir_with_parents(path, 0700) != 0) {
            fps_set_errno(error, FPS_FAILED, "cannot create %s", folder);
            return NULL;
        }
    }
    g_autofree char *marker = g_build_filename(folder, "kept", NULL);
    if (!fps_store_check_format(&(fps_store){.folder = (char *)folder}, error) ||
        (durability == FPS_SYNCED &&
         !g_file_set_contents_full(marker, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, error)))
        return NULL;
    fps_store *store = g_new(fps_store, 1);
    *store = (fps_store){g_strdup(folder), durability};
    fps_store_gc_partial(store);
    return store;
}

void fps_store_free(fps_store *store)
{
    g_free(store->folder);
    g_free(store);
}

bool fps_store_has(const fps_store *store, const struct fps_digest *digest)
{
    g_autofree char *path = fps_store_path(store, "blobs", digest);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool fps_store_is_only_copy(const fps_store *store)
{
    g_autofree char *marker = g_build_filename(store->folder, "kept", NULL);
    return g_file_test(marker, G_FILE_TEST_EXISTS);
}

static bool fail_missing(const char *path, GError **error)
{
    return fps_fail(error, FPS_NOT_FOUND, "%s is missing; running the job again stores it anew",
                    path);
}

GBytes *fps_store_read(const fps_store *store, const struct fps_digest *digest, uint64_t offset,
                       uint64_t max_bytes, uint64_t *size_bytes, GError **error)
{
    g_autofree char *path = fps_store_path(store, "blobs", digest);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info = {0};
    bool ok = fd >= 0 && fstat(fd, &info) == 0;
    *size_bytes = (uint64_t)info.st_size;
    size_t count = MIN(*size_bytes - MIN(offset, *size_bytes), max_bytes);
    g_autofree char *data = g_malloc(MAX(count, 1));
    fps_prefer_huge_pages(data, count);
    ok = ok && fps_file_read(fd, data, count, offset);
    if (!ok && errno == ENOENT)
        fail_missing(path, error);
    else if (!ok)
        fps_set_errno(error, FPS_FAILED, "%s", path);
    if (fd >= 0)
        close(fd);
    return ok ? g_bytes_new_take(g_steal_pointer(&data), count) : NULL;
}

/* Marks the blob as used, if it has that digest. */
static bool accept(const fps_store *store, const struct fps_digest *digest,
                   const struct fps_digest *found, GError **error)
{
    g_autofree char *path = fps_store_path(store, "blobs", digest);
    if (fps_digest_equal(found, digest)) {
        utimensat(AT_FDCWD, path, NULL, 0);
        return true;
    }
    bool is_only_copy = fps_store_is_only_copy(store);
    if (is_only_copy)
        fps_file_set_aside(path);
    else
        unlink(path);
    return fps_fail(error, FPS_NOT_FOUND, "%s was damaged and has been %s", path,
                    is_only_copy ? "set aside" : "removed");
}

GBytes *fps_store_load(const fps_store *store, const struct fps_digest *digest, GError **error)
{
    g_autoptr(GBytes) blob = fps_store_read(store, digest, 0, UINT64_MAX, &(uint64_t){0}, error);
    if (blob == NULL)
        return NULL;
    struct fps_digest found = fps_digest_of_bytes(blob);
    return accept(store, digest, &found, error) ? g_steal_pointer(&blob) : NULL;
}

bool fps_store_check(const fps_store *store, const struct fps_digest *digest, GError **error)
{
    g_autofree char *path = fps_store_path(store, "blobs", digest);
    struct fps_digest found;
    if (!fps_store_has(store, digest))
        return fail_missing(path, error);
    return fps_file_digest(path, NULL, &found, error) && accept(store, digest, &found, error);
}

GBytes *fps_store_get(const fps_store *store, const struct fps_digest *digest, GError **error)
{
    g_autofree char *path = fps_store_path(store, "blobs", digest);
    g_autoptr(GMappedFile) file =
        fps_store_check(store, digest, error) ? g_mapped_file_new(path, FALSE, error) : NULL;
    return file != NULL ? g_mapped_file_get_bytes(file) : NULL;
}

fps_store_writer *fps_store_begin(const fps_store *store, GError **error)
{
    g_autofree char *folder = g_build_filename(store->folder, "partial", NULL);
    fps_atomic_file *file = fps_atomic_file_begin(folder, store->durability, error);
    if (file == NULL)
        return NULL;
    fps_store_writer *writer = g_aligned_alloc0(1, sizeof *writer, _Alignof(fps_store_writer));
    fps_hasher_start(&writer->hasher);
    writer->store = store;
    writer->file = file;
    return writer;
}

bool fps_store_append(fps_store_writer *writer, const void *data, size_t size_bytes, GError **error)
{
    fps_hasher_add(&writer->hasher, data, size_bytes);
    return fps_atomic_file_append(writer->file, data, size_bytes, error);
}

static bool commit_blob(fps_store_writer *writer, const struct fps_digest *digest, GError **error)
{
    g_autofree char *path = fps_store_path(writer->store, "blobs", digest);
    if (writer->store->durability == FPS_SYNCED && fps_atomic_file_is_remote(writer->file)) {
        bool linked = false;
        if (!fps_atomic_file_link(writer->file, path, &linked, error))
            return false;
        g_autoptr(GBytes) intact = linked ? NULL : fps_store_get(writer->store, digest, NULL);
        if (linked || intact != NULL)
            return true;
    }
    return fps_atomic_file_finish(writer->file, path, error);
}

bool fps_store_finish(fps_store_writer *writer, struct fps_digest *digest, GError **error)
{
    *digest = fps_hasher_finish(&writer->hasher);
    return commit_blob(writer, digest, error);
}

void fps_store_writer_free(fps_store_writer *writer)
{
    fps_atomic_file_free(writer->file);
    g_aligned_free(writer);
}

bool fps_store_put_as(const fps_store *store, GBytes *blob, const struct fps_digest *digest,
                      GError **error)
{
    g_autoptr(fps_store_writer) writer = fps_store_begin(store, error);
    return writer != NULL &&
           fps_atomic_file_append(writer->file, g_bytes_get_data(blob, NULL),
                                  g_bytes_get_size(blob), error) &&
           commit_blob(writer, digest, error);
}

bool fps_store_put(const fps_store *store, GBytes *blob, struct fps_digest *digest, GError **error)
{
    *digest = fps_digest_of_bytes(blob);
    return fps_store_put_as(store, blob, digest, error);
}

void fps_store_remove(const fps_store *store, const struct fps_digest *digest)
{
    g_autofree char *path = fps_store_path(store, "blobs", digest);
    unlink(path);
}

uint64_t fps_store_size(const fps_store *store, const struct fps_digest *digest)
{
    g_autofree char *path = fps_store_path(store, "blobs", digest);
    struct stat info;
    return stat(path, &info) == 0 ? (uint64_t)info.st_size : 0;
}
