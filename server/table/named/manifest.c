/* The file is the digest of what follows, and then the struct as a message. */
#include "server/table/named/manifest.h"

#include <errno.h>
#include <unistd.h>

enum {
    VERSION = 1
};

/* clang-format off */
static FPS_WIRE_SCHEMA(fps_manifest,
    FPS_FIELD("version", fps_manifest, version, UINT),
    FPS_FIELD("id", fps_manifest, id, UINT),
    FPS_NESTED("spec", fps_manifest, spec, STRUCT, flexps_spec),
    FPS_FIELD("servers", fps_manifest, servers, UINT),
    FPS_FIELD("rows", fps_manifest, rows, UINT),
    FPS_FIELD("saved", fps_manifest, saved, TEXT),
    FPS_PACKED("shards", fps_manifest, shards),
    FPS_NESTED("receipts", fps_manifest, receipts, LIST, fps_receipt));
/* clang-format on */

void fps_manifest_clear(struct fps_manifest *manifest)
{
    fps_wire_clear(&fps_manifest_schema, manifest);
}

static char *path_in(const char *folder)
{
    return g_build_filename(folder, "manifest", NULL);
}

static bool decode(GBytes *file, struct fps_manifest *manifest, GError **error)
{
    size_t size_bytes = 0, offset = FPS_DIGEST_BYTES;
    const char *bytes = g_bytes_get_data(file, &size_bytes);
    if (size_bytes < offset ||
        memcmp(bytes, fps_digest_of(bytes + offset, size_bytes - offset).bytes, offset) != 0)
        return fps_fail(error, FPS_FAILED,
                        "is damaged; restore it from a backup, or drop the table");
    if (!fps_wire_decode(&fps_manifest_schema, file, &offset, manifest, error))
        return false;
    return manifest->version == VERSION
               ? fps_spec_apply_defaults(&manifest->spec, error)
               : fps_fail(error, FPS_UNSUPPORTED,
                          "was written by a newer flexps; upgrade this one");
}

bool fps_manifest_read(const char *folder, struct fps_manifest *manifest, GError **error)
{
    g_autofree char *path = path_in(folder);
    char *bytes = NULL;
    gsize size_bytes = 0;
    if (!g_file_get_contents(path, &bytes, &size_bytes, error))
        return fps_error_recode(error, g_error_matches(*error, G_FILE_ERROR, G_FILE_ERROR_NOENT)
                                           ? FPS_NOT_FOUND
                                           : FPS_FAILED);
    g_autoptr(GBytes) file = g_bytes_new_take(bytes, size_bytes);
    return decode(file, manifest, error) || fps_fail_within(error, "%s: ", path);
}

static guint hash_digest(const void *digest)
{
    return (guint)fps_key_at(digest, 0);
}

static gboolean are_same_digest(const void *a, const void *b)
{
    return fps_digest_equal(a, b);
}

static bool is_named(void *named, const struct fps_digest *digest)
{
    return g_hash_table_contains(named, digest);
}

bool fps_manifest_write(const char *folder, const fps_store *store, struct fps_manifest *manifest,
                        GError **error)
{
    manifest->version = VERSION;
    g_autofree char *path = path_in(folder);
    g_autoptr(GBytes) body = fps_wire_to_bytes(&fps_manifest_schema, manifest);
    struct fps_digest digest = fps_digest_of_bytes(body);
    g_autofree char *partial = g_build_filename(folder, "partial", NULL);
    g_autoptr(fps_atomic_file) landing = fps_atomic_file_begin(partial, FPS_SYNCED, error);
    if (landing == NULL || !fps_atomic_file_append(landing, &digest, sizeof digest, error) ||
        !fps_atomic_file_append(landing, g_bytes_get_data(body, NULL), g_bytes_get_size(body),
                                error) ||
        !fps_atomic_file_finish(landing, path, error))
        return false;
    g_autoptr(GHashTable) named = g_hash_table_new(hash_digest, are_same_digest);
    FPS_EACH (shard, manifest->shards)
        g_hash_table_add(named, shard);
    fps_store_gc_blobs(store, &(struct fps_store_gc){is_named, .self = named}, NULL);
    return true;
}

bool fps_manifest_erase(const char *folder, GError **error)
{
    g_autofree char *path = path_in(folder);
    if (unlink(path) != 0 && errno != ENOENT)
        return fps_fail_errno(error, FPS_FAILED, "cannot remove %s", path);
    fps_sync_parent_dir(path, NULL);
    fps_remove_tree(folder);
    return true;
}
