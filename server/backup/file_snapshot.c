#include "server/backup/file_snapshot.h"

#include "common/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LISTINGS = 200, /* of a folder that keeps changing */
    DESCRIPTOR_SHARE = 8,
    FILE_OVERHEAD_BYTES = 128, /* in a reply */
};

static void close_descriptor(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

fps_file_snapshot *fps_file_snapshot_new(const char *state_dir)
{
    fps_file_snapshot *snapshot = g_new(fps_file_snapshot, 1);
    *snapshot = (fps_file_snapshot){
        state_dir, fps_listing_tree_new(),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_descriptor)};
    return snapshot;
}

void fps_file_snapshot_free(fps_file_snapshot *snapshot)
{
    g_hash_table_unref(snapshot->tree);
    g_hash_table_unref(snapshot->descriptors);
    g_free(snapshot);
}

static int open_file(const fps_file_snapshot *snapshot, const char *path)
{
    g_autofree char *whole = g_build_filename(snapshot->state_dir, path, NULL);
    return open(whole, O_RDONLY | O_CLOEXEC);
}

/* `newest` is the set of the digests of the copy's newest files, in hexadecimal. Files beyond our
 * share of descriptors are opened when they are read; the copy tries again if they are gone. */
static void open_new_files(fps_file_snapshot *snapshot, const fps_folder_listing *listing,
                           GHashTable *newest)
{
    size_t first = listing->files.count;
    for (const char *dash; first > 0; first--)
        if ((dash = strchr(listing->files.at[first - 1].name, '-')) != NULL &&
            g_hash_table_contains(newest, dash + 1))
            break;
    long max_open = sysconf(_SC_OPEN_MAX) / DESCRIPTOR_SHARE;
    for (size_t i = first;
         i < listing->files.count && g_hash_table_size(snapshot->descriptors) < max_open; i++) {
        g_autofree char *path = fps_backup_path(listing->path, listing->files.at[i].name);
        int fd =
            g_hash_table_contains(snapshot->descriptors, path) ? -1 : open_file(snapshot, path);
        if (fd >= 0)
            g_hash_table_insert(snapshot->descriptors, g_steal_pointer(&path), GINT_TO_POINTER(fd));
    }
}

static bool is_prefix(const fps_folder_listing *first, const fps_folder_listing *second)
{
    for (size_t i = 0; first != second && i < first->files.count; i++)
        if (i == second->files.count || first->files.at[i].hash != second->files.at[i].hash)
            return false;
    return true;
}

/* Reading a folder is not atomic. A listing stands if the next one, made after its files were
 * opened, only adds newer files to it. */
static bool settle(fps_file_snapshot *snapshot, fps_folder_listing *listing, GHashTable *newest,
                   GError **error)
{
    for (int tries = 0; tries < MAX_LISTINGS; tries++) {
        open_new_files(snapshot, listing, newest);
        g_autoptr(fps_folder_listing) next =
            fps_listing_read(snapshot->state_dir, listing->path, listing, error);
        if (next == NULL ||
            (is_prefix(listing, next) && listing->has_checkpoints == next->has_checkpoints))
            return next != NULL;
        fps_listing_tree_put(snapshot->tree, listing = g_steal_pointer(&next));
    }
    return fps_fail(error, FPS_CONFLICT, "%s changes too fast to be listed", listing->path);
}

bool fps_file_snapshot_add_checkpoints(fps_file_snapshot *snapshot, GHashTable *earlier,
                                       const struct fps_backup_begin *request, GError **error)
{
    g_autoptr(GHashTable) newest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FPS_EACH (digest, request->newest) {
        struct fps_digest_text text = fps_digest_text(digest);
        g_hash_table_add(newest, g_strdup(text.hex));
    }
    bool ok =
        fps_listing_tree_read(snapshot->tree, snapshot->state_dir, "checkpoints", earlier, error) &&
        fps_listing_tree_read(snapshot->tree, snapshot->state_dir, "tables", earlier, error);
    g_autoptr(GPtrArray) listings = fps_listing_tree_sorted(snapshot->tree);
    for (guint i = 0; ok && i < listings->len; i++) {
        fps_folder_listing *listing = listings->pdata[i];
        if (!g_str_has_suffix(listing->path, "/blobs") || listing->has_checkpoints)
            ok = settle(snapshot, listing, newest, error);
    }
    return ok;
}

static const fps_folder_listing *add_folder(fps_file_snapshot *snapshot, const char *path,
                                            GHashTable *earlier, GError **error)
{
    fps_folder_listing *listing =
        fps_listing_read(snapshot->state_dir, path, g_hash_table_lookup(earlier, path), error);
    if (listing != NULL)
        fps_listing_tree_put(snapshot->tree, listing);
    return listing;
}

bool fps_file_snapshot_add_store(fps_file_snapshot *snapshot, GHashTable *earlier, GError **error)
{
    const fps_folder_listing *store = add_folder(snapshot, "store", earlier, error);
    bool ok = store != NULL && add_folder(snapshot, "", earlier, error) != NULL;
    for (guint i = 0; ok && i < store->subfolders->len; i++)
        ok = strcmp(store->subfolders->pdata[i], FPS_BACKUP_BLOBS) == 0 ||
             fps_listing_tree_read(snapshot->tree, snapshot->state_dir, store->subfolders->pdata[i],
                                   earlier, error);
    return ok && add_folder(snapshot, FPS_BACKUP_BLOBS, earlier, error) != NULL;
}

bool fps_file_snapshot_list(const fps_file_snapshot *snapshot,
                            const struct fps_backup_list *request, struct fps_backup_files *files,
                            GError **error)
{
    const fps_folder_listing *listing = g_hash_table_lookup(snapshot->tree, request->path);
    if (listing == NULL)
        return fps_fail(error, FPS_INVALID, "the snapshot has no folder \"%.200s\"", request->path);
    size_t sizes[FPS_BACKUP_BUCKETS] = {0}, size_bytes = 0;
    bool is_sent[FPS_BACKUP_BUCKETS] = {0};
    FPS_EACH (file, listing->files)
        sizes[(uint8_t)file->hash] +=
            FILE_OVERHEAD_BYTES + (file->content != NULL ? g_bytes_get_size(file->content) : 0);
    for (files->next = request->first;
         files->next < FPS_BACKUP_BUCKETS && size_bytes < FPS_MAX_PAYLOAD_BYTES; files->next++) {
        if (!(is_sent[files->next] = request->sums[files->next] != listing->sums[files->next]))
            continue;
        *fps_list_add(files->buckets) = (uint8_t)files->next;
        size_bytes += sizes[files->next];
    }
    FPS_EACH (file, listing->files)
        if (is_sent[(uint8_t)file->hash])
            *fps_list_add(files->files) = *file;
    return true;
}

/* Sets errno on failure. */
static bool read_piece(int fd, uint64_t offset, size_t max_bytes, struct fps_backup_piece *piece)
{
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return false;
    uint64_t left_bytes = (uint64_t)info.st_size - MIN(offset, (uint64_t)info.st_size);
    size_t size_bytes = MIN(left_bytes, max_bytes);
    g_autofree void *data = g_malloc(size_bytes);
    if (!fps_file_read(fd, data, size_bytes, offset))
        return false;
    piece->data = g_bytes_new_take(g_steal_pointer(&data), size_bytes);
    piece->ends_file = size_bytes == left_bytes;
    return true;
}

static struct fps_backup_piece answer(const fps_file_snapshot *snapshot,
                                      const struct fps_backup_piece *asked, size_t max_bytes)
{
    struct fps_backup_piece piece = {.ends_file = true};
    void *held = NULL;
    bool is_held = g_hash_table_lookup_extended(snapshot->descriptors, asked->path, NULL, &held);
    int fd = is_held ? GPOINTER_TO_INT(held) : open_file(snapshot, asked->path);
    if (!read_piece(fd, asked->offset, max_bytes, &piece) && !(piece.is_gone = errno == ENOENT))
        piece.failure = g_strconcat("the coordinator cannot read it: ", g_strerror(errno), NULL);
    if (!is_held && fd >= 0)
        close(fd);
    return piece;
}

bool fps_file_snapshot_read(const fps_file_snapshot *snapshot,
                            const struct fps_backup_pieces *request,
                            struct fps_backup_pieces *reply, GError **error)
{
    size_t size_bytes = 0;
    FPS_EACH (asked, request->pieces) {
        if (!fps_backup_is_immutable(asked->path))
            return fps_fail(error, FPS_INVALID, "\"%.200s\" is no blob or checkpoint", asked->path);
        struct fps_backup_piece piece = answer(snapshot, asked, FPS_MAX_PAYLOAD_BYTES - size_bytes);
        *fps_list_add(reply->pieces) = piece;
        size_bytes += FILE_OVERHEAD_BYTES + (piece.data != NULL ? g_bytes_get_size(piece.data) : 0);
        if (size_bytes >= FPS_MAX_PAYLOAD_BYTES)
            break;
    }
    return true;
}
