#include "server/table/checkpoint_store.h"

#include "common/store/atomic_file.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define NAME_PATTERN "^[0-9]{12}-[0-9a-f]{64}$" /* which sorts by round */

enum {
    KEPT = 2
};

char *fps_checkpoint_store_folder(const char *state_dir, const char *job)
{
    return g_build_filename(state_dir, "checkpoints", job, NULL);
}

static char *name_of(uint64_t round, struct fps_digest digest)
{
    struct fps_digest_text text = fps_digest_text(&digest);
    return g_strdup_printf("%012" PRIu64 "-%s", round, text.hex);
}

static uint64_t round_of(const char *name)
{
    return g_ascii_strtoull(name, NULL, 10);
}

static int last_first(const void *a, const void *b)
{
    return strcmp(*(char *const *)b, *(char *const *)a);
}

static GPtrArray *list_names(const char *folder, const char *pattern)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;)
        if (g_regex_match_simple(pattern, name, G_REGEX_RAW, 0))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, last_first);
    return names;
}

static void remove_file(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    unlink(path);
}

static void remove_all(const char *folder, const char *pattern)
{
    g_autoptr(GPtrArray) names = list_names(folder, pattern);
    for (guint i = 0; i < names->len; i++)
        remove_file(folder, names->pdata[i]);
}

static void remove_old(const char *folder, uint64_t round)
{
    g_autoptr(GPtrArray) names = list_names(folder, NAME_PATTERN);
    for (guint i = 0, seen = 0; i < names->len; i++)
        if (round_of(names->pdata[i]) <= round && ++seen > KEPT)
            remove_file(folder, names->pdata[i]);
}

static bool make_folder(const char *folder, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot create %s", folder);
    return fps_sync_parent_dir(folder, error) && fps_sync_parent_dir(parent, error);
}

struct writer {
    struct fps_hasher hasher;
    fps_atomic_file *file;
    uint64_t size_bytes;
};

static bool append(void *self, GBytes *bytes, GError **error)
{
    struct writer *writer = self;
    size_t size_bytes = 0;
    const void *data = g_bytes_get_data(bytes, &size_bytes);
    writer->size_bytes += size_bytes;
    fps_hasher_add(&writer->hasher, data, size_bytes);
    return fps_atomic_file_append(writer->file, data, size_bytes, error);
}

bool fps_checkpoint_store_write(const char *folder, const struct fps_checkpoint_head *head,
                                const struct fps_shard_client *shard_client, uint64_t *size_bytes,
                                GError **error)
{
    g_autoptr(fps_atomic_file) file =
        make_folder(folder, error) ? fps_atomic_file_begin(folder, FPS_SYNCED, error) : NULL;
    struct writer writer = {.file = file};
    fps_hasher_start(&writer.hasher);
    if (file == NULL ||
        !fps_checkpoint_write(head, shard_client, (struct fps_byte_sink){append, &writer}, error))
        return false;
    g_autofree char *name = name_of(head->meta.driver.rounds, fps_hasher_finish(&writer.hasher));
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (!fps_atomic_file_finish(file, path, error))
        return false;
    remove_old(folder, head->meta.driver.rounds);
    *size_bytes = writer.size_bytes;
    return true;
}

/* Leaves `found->checkpoint` NULL if the file is damaged. A read error fails, since the file may be
 * intact. */
static bool examine(const char *folder, const char *name, const struct fps_digest *plan,
                    struct fps_checkpoint_store_find *found, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    if (file == NULL)
        return false;
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    g_autofree char *expected_name = name_of(round_of(name), fps_digest_of_bytes(bytes));
    if (strcmp(name, expected_name) != 0)
        return true;
    if (!fps_checkpoint_read_head(bytes, &found->head, error))
        return fps_fail_within(error, "%s: ", path);
    if (!fps_digest_equal(&found->head.plan, plan)) {
        fps_checkpoint_head_clear(&found->head);
        return fps_fail(error, FPS_FAILED, "%s is a checkpoint of another job", path);
    }
    found->checkpoint = g_steal_pointer(&bytes);
    return true;
}

bool fps_checkpoint_store_find(const char *folder, const struct fps_digest *plan,
                               struct fps_checkpoint_store_find *found, GError **error)
{
    if (access(folder, R_OK | X_OK) != 0 && errno != ENOENT)
        return fps_fail_errno(error, FPS_FAILED, "%s", folder);
    remove_all(folder, "^" FPS_ATOMIC_FILE_PREFIX); /* what a crash left */
    g_autoptr(GPtrArray) names = list_names(folder, NAME_PATTERN);
    for (guint i = 0; i < names->len; i++) {
        if (!examine(folder, names->pdata[i], plan, found, error))
            return false;
        if (found->checkpoint != NULL)
            break;
        found->damaged_round = MAX(found->damaged_round, round_of(names->pdata[i]));
        remove_file(folder, names->pdata[i]);
    }
    return true;
}

void fps_checkpoint_store_erase(const char *folder)
{
    remove_all(folder, NAME_PATTERN "|^" FPS_ATOMIC_FILE_PREFIX);
    rmdir(folder);
}

void fps_checkpoint_store_gc(const char *state_dir, const char *const *jobs)
{
    g_autofree char *all = fps_checkpoint_store_folder(state_dir, NULL);
    g_autoptr(GPtrArray) names = list_names(all, "^[0-9a-f]+$");
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *folder = fps_checkpoint_store_folder(state_dir, names->pdata[i]);
        if (!g_strv_contains(jobs, names->pdata[i]))
            fps_checkpoint_store_erase(folder);
    }
}
