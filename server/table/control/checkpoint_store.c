#include "server/table/control/checkpoint_store.h"

#include "common/store/atomic_file.h"
#include "common/store/damage.h"
#include "server/table/control/checkpoint_files.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define NAME_PATTERN "^[0-9]{12}-[0-9a-f]{64}$" /* which sorts by round */

enum {
    MAX_DELTAS = 4096,
    MIN_DELTA_BYTES = 64 << 10, /* that one counts for, since each file costs a restore some time */
    MIN_COMPACTED_BYTES = 1 << 20,
};

char *fps_checkpoint_store_folder(const char *state_dir, const char *job)
{
    return g_build_filename(state_dir, "checkpoints", job, NULL);
}

char *fps_checkpoint_name(uint64_t round, struct fps_digest digest)
{
    struct fps_digest_text text = fps_digest_text(&digest);
    return g_strdup_printf("%012" PRIu64 "-%s", round, text.hex);
}

uint64_t fps_checkpoint_round(const char *name)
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
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;)
        if (g_regex_match(regex, name, 0, NULL))
            g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, last_first);
    return names;
}

GPtrArray *fps_checkpoint_names(const char *folder)
{
    return list_names(folder, NAME_PATTERN);
}

void fps_checkpoint_set_aside(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    fps_file_set_aside(path);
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

GBytes *fps_checkpoint_map(const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    return file != NULL ? g_mapped_file_get_bytes(file) : NULL;
}

bool fps_checkpoint_is_named(const char *name, const struct fps_digest *digest)
{
    struct fps_digest_text text = fps_digest_text(digest);
    return g_str_has_suffix(name, text.hex);
}

bool fps_checkpoint_verify(const char *folder, const char *name, bool *is_intact,
                           struct fps_digest *digest, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct fps_digest found;
    if (!fps_file_digest(path, NULL, &found, error))
        return false;
    *is_intact = fps_checkpoint_is_named(name, &found);
    if (digest != NULL)
        *digest = found;
    return true;
}

/* Removes the files before `round`, once the newest base has been read back. */
static void remove_old(const char *folder, const char *newest, uint64_t round)
{
    g_autoptr(GPtrArray) names = fps_checkpoint_names(folder);
    if (names->len == 0 || fps_checkpoint_round(names->pdata[names->len - 1]) >= round)
        return;
    bool is_intact = false;
    if (!fps_checkpoint_verify(folder, newest, &is_intact, NULL, NULL) || !is_intact)
        return;
    for (guint i = 0; i < names->len; i++)
        if (fps_checkpoint_round(names->pdata[i]) < round)
            remove_file(folder, names->pdata[i]);
}

uint64_t fps_checkpoint_chain_since(const struct fps_checkpoint_chain *chain, bool may_compact)
{
    bool is_long = chain->deltas >= MAX_DELTAS ||
                   chain->delta_bytes >= MAX(chain->base_bytes / 2, MIN_COMPACTED_BYTES);
    return fps_digest_is_set(&chain->last) && !(is_long && may_compact) ? chain->round + 1 : 0;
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

static void count_file(struct fps_checkpoint_chain *chain, bool is_base, uint64_t round,
                       uint64_t size_bytes)
{
    chain->deltas += !is_base;
    chain->delta_bytes += is_base ? 0 : MAX(size_bytes, MIN_DELTA_BYTES);
    chain->base_bytes = is_base ? size_bytes : chain->base_bytes;
    chain->base_round = is_base ? round : chain->base_round;
}

/* A snapshot that has every shard whole is a base, whatever was asked for. */
bool fps_checkpoint_store_write(const char *folder, struct fps_checkpoint_chain *chain,
                                fps_checkpoint_head *head, fps_table_client *client,
                                const fps_table_snapshot *snapshot, uint64_t *size_bytes,
                                GError **error)
{
    bool is_base = snapshot->counts.partial == 0;
    head->parent = is_base ? (struct fps_digest){0} : chain->last;
    g_autoptr(fps_atomic_file) file =
        (fps_digest_is_set(&chain->last) || make_folder(folder, error))
            ? fps_atomic_file_begin(folder, FPS_SYNCED, error)
            : NULL;
    struct writer writer = {.file = file};
    fps_hasher_start(&writer.hasher);
    if (file == NULL || !fps_checkpoint_write(head, client, snapshot,
                                              (struct fps_byte_sink){append, &writer}, error))
        return false;
    struct fps_digest digest = fps_hasher_finish(&writer.hasher);
    g_autofree char *name = fps_checkpoint_name(snapshot->round, digest);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (!fps_atomic_file_finish(file, path, error))
        return false;
    g_autofree char *base =
        is_base ? g_strdup(name) : fps_checkpoint_name(chain->round, chain->last);
    if (chain->deltas == 0)
        remove_old(folder, base, chain->base_round);
    if (is_base)
        *chain = (struct fps_checkpoint_chain){0};
    chain->last = digest;
    chain->round = snapshot->round;
    count_file(chain, is_base, snapshot->round, *size_bytes = writer.size_bytes);
    return true;
}

void fps_found_checkpoint_clear(fps_found_checkpoint *found)
{
    g_clear_pointer(&found->paths, g_ptr_array_unref);
    fps_checkpoint_head_clear(&found->head);
    found->chain = (struct fps_checkpoint_chain){0};
}

/* Follows the chain that ends at the file `*index` back, and leaves that at the last one examined.
 * Leaves `found->paths` NULL if the chain is damaged. A read error fails, since it may be intact.
 */
static bool follow_chain(const char *folder, const GPtrArray *names, guint *index,
                         fps_found_checkpoint *found, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    struct fps_digest_text parent = {""};
    for (guint i = *index; i < names->len; i++) {
        const char *name = names->pdata[i];
        if (!g_str_has_suffix(name, parent.hex))
            continue;
        *index = i;
        bool is_intact = false;
        if (!fps_checkpoint_verify(folder, name, &is_intact,
                                   paths->len == 0 ? &found->chain.last : NULL, error))
            return false;
        if (!is_intact)
            return true;
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autoptr(GBytes) bytes = fps_checkpoint_map(path, error);
        g_auto(fps_checkpoint_head) earlier = {0};
        fps_checkpoint_head *head = paths->len == 0 ? &found->head : &earlier;
        if (bytes == NULL)
            return false;
        if (!fps_checkpoint_read_head(bytes, head, error))
            return fps_fail_within(error, "%s: ", path);
        count_file(&found->chain, !fps_digest_is_set(&head->parent), head->round,
                   fps_size_of(bytes));
        g_ptr_array_insert(paths, 0, g_steal_pointer(&path));
        parent = fps_digest_text(&head->parent);
        if (!fps_digest_is_set(&head->parent)) {
            found->chain.round = found->head.round;
            found->paths = g_steal_pointer(&paths);
            break;
        }
    }
    return true;
}

bool fps_checkpoint_store_find(const char *folder, bool falls_back, fps_found_checkpoint *found,
                               GError **error)
{
    if (access(folder, R_OK | X_OK) != 0 && errno != ENOENT)
        return fps_fail_errno(error, FPS_FAILED, "%s", folder);
    remove_all(folder, "^" FPS_ATOMIC_FILE_PREFIX); /* what a crash left */
    g_autoptr(GPtrArray) names = fps_checkpoint_names(folder);
    for (guint first = 0, last = 0; first < names->len; last = first) {
        if (!follow_chain(folder, names, &last, found, error))
            return false;
        if (found->paths != NULL)
            break;
        fps_found_checkpoint_clear(found);
        found->damaged_round = MAX(found->damaged_round, fps_checkpoint_round(names->pdata[first]));
        for (; first <= last; first++)
            if (falls_back)
                fps_checkpoint_set_aside(folder, names->pdata[first]);
    }
    return true;
}

bool fps_checkpoint_store_restore(const fps_found_checkpoint *found, fps_table_client *client,
                                  GError **error)
{
    client->round = found->head.round;
    bool ok = fps_table_client_open(client, error);
    for (guint i = 0; ok && found->paths != NULL && i < found->paths->len; i++) {
        g_autoptr(GBytes) bytes = fps_checkpoint_map(found->paths->pdata[i], error);
        ok = bytes != NULL && fps_checkpoint_load(bytes, client, error);
    }
    return ok;
}

void fps_checkpoint_store_erase(const char *folder)
{
    remove_all(folder, NAME_PATTERN "|^" FPS_ATOMIC_FILE_PREFIX);
    rmdir(folder);
}
