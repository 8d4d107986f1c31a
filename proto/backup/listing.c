#include "proto/backup/listing.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A folder may change twice within one tick of its file system's clock, which is at most this. */
#define CLOCK_TICK_US (2 * FPS_US_PER_SECOND)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

static uint64_t short_hash(const void *data, size_t size_bytes, uint64_t seed)
{
    uint64_t key[2] = {seed}, hash = 0;
    crypto_shorthash((uint8_t *)&hash, size_bytes > 0 ? data : "", size_bytes, (uint8_t *)key);
    return hash;
}

uint64_t fps_listing_hash_of(const struct fps_backup_file *file)
{
    uint64_t hash = short_hash(file->name, strlen(file->name), 0);
    size_t size_bytes = 0;
    const void *data = file->content != NULL ? g_bytes_get_data(file->content, &size_bytes) : NULL;
    return size_bytes > 0 ? hash ^ (short_hash(data, size_bytes, hash) << 8) : hash;
}

static void clear_listing(void *data)
{
    fps_folder_listing *listing = data;
    FPS_EACH (file, listing->files) {
        g_free(file->name);
        g_clear_pointer(&file->content, g_bytes_unref);
    }
    FPS_EACH (damage, listing->unreadable) {
        g_free(damage->path);
        g_free(damage->why);
    }
    fps_list_clear(listing->files);
    fps_list_clear(listing->unreadable);
    g_ptr_array_unref(listing->subfolders);
    g_free(listing->path);
}

fps_folder_listing *fps_listing_ref(fps_folder_listing *listing)
{
    return g_rc_box_acquire(listing);
}

void fps_listing_unref(fps_folder_listing *listing)
{
    g_rc_box_release_full(listing, clear_listing);
}

static void add_file(fps_folder_listing *listing, const char *name, GBytes *content)
{
    struct fps_backup_file *file = fps_list_add(listing->files);
    *file = (struct fps_backup_file){g_strdup(name), .content = content};
    file->hash = fps_listing_hash_of(file);
    listing->sums[(uint8_t)file->hash] += file->hash;
    listing->sum += file->hash;
}

/* Sets errno on failure. EFBIG is for whatever is not a small file. */
static GBytes *read_small_file(DIR *dir, const char *name)
{
    int fd = openat(dirfd(dir), name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct stat info;
    bool is_small = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) &&
                    info.st_size <= FPS_BACKUP_MAX_SMALL_BYTES;
    size_t size_bytes = is_small ? (size_t)info.st_size : 0;
    g_autofree char *data = g_malloc(size_bytes);
    int cause = !is_small ? EFBIG : fps_file_read(fd, data, size_bytes, 0) ? 0 : errno;
    close(fd);
    GBytes *content = cause == 0 ? g_bytes_new_take(g_steal_pointer(&data), size_bytes) : NULL;
    errno = cause;
    return content;
}

/* Refs are replaced by renaming. Any other small file may change without its folder doing so. */
static void add_small_file(fps_folder_listing *listing, DIR *dir, const char *name)
{
    GBytes *content = read_small_file(dir, name);
    int cause = errno;
    listing->is_reusable &= content != NULL && strcmp(listing->path, FPS_BACKUP_REFS) == 0;
    if (content != NULL)
        add_file(listing, name, content);
    else if (cause != ENOENT && cause != EFBIG)
        *fps_list_add(listing->unreadable) = (struct fps_backup_damage){
            fps_backup_path(listing->path, name),
            g_strconcat("the coordinator cannot read it: ", g_strerror(cause), NULL)};
}

static unsigned type_of(DIR *dir, const struct dirent *entry)
{
    struct stat info;
    if (entry->d_type != DT_UNKNOWN && entry->d_type != DT_LNK)
        return entry->d_type;
    return fstatat(dirfd(dir), entry->d_name, &info, 0) == 0 ? IFTODT(info.st_mode) : DT_UNKNOWN;
}

static void add_entry(fps_folder_listing *listing, DIR *dir, const struct dirent *entry)
{
    unsigned type = type_of(dir, entry);
    if (type == DT_DIR) {
        g_autofree char *path = fps_backup_path(listing->path, entry->d_name);
        if (fps_backup_includes_folder(path))
            g_ptr_array_add(listing->subfolders, g_steal_pointer(&path));
    }
    enum fps_backup_kind kind =
        type == DT_REG ? fps_backup_kind_of(listing->path, entry->d_name) : FPS_BACKUP_LEFT_OUT;
    listing->has_checkpoints |= kind == FPS_BACKUP_CHECKPOINT;
    if (kind == FPS_BACKUP_SMALL)
        add_small_file(listing, dir, entry->d_name);
    else if (kind != FPS_BACKUP_LEFT_OUT)
        add_file(listing, entry->d_name, NULL);
}

static bool add_entries(fps_folder_listing *listing, DIR *dir)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(dir);
        if (entry == NULL)
            break;
        add_entry(listing, dir, entry);
    }
    if (errno != 0 && errno != ENOENT)
        return false;
    if (listing->has_checkpoints)
        qsort(listing->files.at, listing->files.count, sizeof *listing->files.at, fps_text_compare);
    return true;
}

static fps_folder_listing *new_listing(const char *path, int64_t modified_ns,
                                       const fps_folder_listing *earlier)
{
    fps_folder_listing *listing = g_rc_box_new0(fps_folder_listing);
    int64_t now_us = g_get_monotonic_time();
    listing->path = g_strdup(path);
    listing->subfolders = g_ptr_array_new_with_free_func(g_free);
    listing->modified_ns = modified_ns;
    listing->modified_seen_us =
        earlier != NULL && earlier->modified_ns == modified_ns ? earlier->modified_seen_us : now_us;
    listing->is_reusable = now_us - listing->modified_seen_us > CLOCK_TICK_US && *path != '\0';
    return listing;
}

fps_folder_listing *fps_listing_read(const char *root, const char *path,
                                     fps_folder_listing *earlier, GError **error)
{
    g_autofree char *folder = g_build_filename(root, path, NULL);
    g_autoptr(DIR) dir = opendir(folder);
    if (dir == NULL && errno == ENOENT && *path != '\0')
        return new_listing(path, 0, NULL);
    struct stat info;
    if (dir != NULL && fstat(dirfd(dir), &info) == 0) {
        int64_t modified_ns = info.st_ctim.tv_sec * INT64_C(1000000000) + info.st_ctim.tv_nsec;
        if (earlier != NULL && earlier->is_reusable && earlier->modified_ns == modified_ns)
            return fps_listing_ref(earlier);
        g_autoptr(fps_folder_listing) listing = new_listing(path, modified_ns, earlier);
        if (add_entries(listing, dir))
            return g_steal_pointer(&listing);
    }
    fps_set_errno(error, FPS_FAILED, "cannot list %s", folder);
    return NULL;
}

GHashTable *fps_listing_tree_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)fps_listing_unref);
}

void fps_listing_tree_put(GHashTable *tree, fps_folder_listing *listing)
{
    g_hash_table_replace(tree, listing->path, listing);
}

bool fps_listing_tree_read(GHashTable *tree, const char *root, const char *path,
                           GHashTable *earlier, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    g_ptr_array_add(paths, (char *)path);
    for (guint i = 0; i < paths->len; i++) {
        fps_folder_listing *listing = fps_listing_read(
            root, paths->pdata[i], g_hash_table_lookup(earlier, paths->pdata[i]), error);
        if (listing == NULL)
            return false;
        fps_listing_tree_put(tree, listing);
        g_ptr_array_extend(paths, listing->subfolders, NULL, NULL);
    }
    return true;
}

static int by_path(const void *a, const void *b)
{
    return strcmp((*(fps_folder_listing *const *)a)->path, (*(fps_folder_listing *const *)b)->path);
}

GPtrArray *fps_listing_tree_sorted(GHashTable *tree)
{
    GPtrArray *listings = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, tree);
    for (void *listing; g_hash_table_iter_next(&each, NULL, &listing);)
        g_ptr_array_add(listings, listing);
    g_ptr_array_sort(listings, by_path);
    return listings;
}
