/* Storage and pruning of a tree's blobs: artifacts, weights and optimizer slots. */
#include "proto/federation/tree.h"

#include <string.h>
#include <unistd.h>

#define PREFIX "tree-"

static char *name_of(const struct fps_digest *digest)
{
    struct fps_digest_text text = fps_digest_text(digest);
    return g_strconcat(PREFIX, text.hex, NULL);
}

static char *path_of(const char *folder, const struct fps_digest *digest)
{
    g_autofree char *name = name_of(digest);
    return g_build_filename(folder, name, NULL);
}

static void add_node(fps_digests *blobs, const struct fps_model_node *node, bool with_slots)
{
    *fps_list_add(*blobs) = node->weights;
    if (with_slots && fps_digest_is_set(&node->slots))
        *fps_list_add(*blobs) = node->slots;
}

fps_digests fps_tree_blobs(const fps_tree *tree, bool with_slots)
{
    fps_digests blobs = {0};
    FPS_EACH (artifact, tree->artifacts)
        *fps_list_add(blobs) = *artifact;
    FPS_EACH (index, tree->kept)
        add_node(&blobs, &tree->nodes.at[*index].model, with_slots);
    for (size_t index = tree->fresh; index < tree->nodes.count; index++)
        if (!tree->nodes.at[index].was_head)
            add_node(&blobs, &tree->nodes.at[index].model, with_slots);
    return blobs;
}

bool fps_tree_has(const fps_tree *tree, const struct fps_digest *digest)
{
    g_autofree char *path = path_of(tree->folder != NULL ? tree->folder : "", digest);
    return tree->folder != NULL ? access(path, F_OK) == 0
                                : g_hash_table_contains(tree->blobs, path);
}

GBytes *fps_tree_get(const fps_tree *tree, const struct fps_digest *digest, GError **error)
{
    g_autofree char *path = path_of(tree->folder != NULL ? tree->folder : "", digest);
    if (!fps_tree_has(tree, digest)) {
        fps_set_error(error, FPS_NOT_FOUND, "%s is missing", path);
        return NULL;
    }
    if (tree->folder == NULL)
        return g_bytes_ref(g_hash_table_lookup(tree->blobs, path));
    char *data = NULL;
    size_t size_bytes = 0;
    if (!g_file_get_contents(path, &data, &size_bytes, error))
        return NULL;
    struct fps_digest found = fps_digest_of(data, size_bytes);
    if (fps_digest_equal(&found, digest))
        return g_bytes_new_take(data, size_bytes);
    g_free(data);
    if (tree->is_writable)
        unlink(path);
    fps_set_error(error, FPS_INVALID, "%s is damaged", path);
    return NULL;
}

static bool write_blob(const char *folder, const struct fps_digest *digest, GBytes *blob,
                       enum fps_durability durability, GError **error)
{
    g_autofree char *path = path_of(folder, digest);
    g_autoptr(fps_atomic_file) file = fps_atomic_file_begin(folder, durability, error);
    return file != NULL &&
           fps_atomic_file_append(file, g_bytes_get_data(blob, NULL), g_bytes_get_size(blob),
                                  error) &&
           fps_atomic_file_finish(file, path, error);
}

bool fps_tree_put(fps_tree *tree, const struct fps_digest *digest, GBytes *blob, GError **error)
{
    if (tree->folder == NULL)
        g_hash_table_insert(tree->blobs, name_of(digest), g_bytes_ref(blob));
    return fps_tree_has(tree, digest) ||
           write_blob(tree->folder, digest, blob, tree->durability, error);
}

static gboolean is_unwanted(void *name, G_GNUC_UNUSED void *blob, void *wanted)
{
    return g_str_has_prefix(name, FPS_ATOMIC_FILE_PREFIX) ||
           (g_str_has_prefix(name, PREFIX) && !g_hash_table_contains(wanted, name));
}

void fps_tree_prune(fps_tree *tree)
{
    g_autoptr(GHashTable) wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    fps_digests blobs = fps_tree_blobs(tree, true);
    FPS_EACH (digest, blobs)
        g_hash_table_add(wanted, name_of(digest));
    fps_list_clear(blobs);
    g_hash_table_foreach_remove(tree->blobs, is_unwanted, wanted);
    g_autoptr(GDir) dir = tree->folder != NULL ? g_dir_open(tree->folder, 0, NULL) : NULL;
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;) {
        g_autofree char *path = g_build_filename(tree->folder, name, NULL);
        if (is_unwanted((char *)name, NULL, wanted))
            unlink(path);
    }
}

bool fps_tree_copy_blobs(const fps_tree *tree, const char *folder, GError **error)
{
    fps_digests blobs = fps_tree_blobs(tree, false);
    bool ok = true;
    FPS_EACH (digest, blobs) {
        if (!ok || !fps_tree_has(tree, digest))
            continue;
        g_autoptr(GBytes) blob = fps_tree_get(tree, digest, error);
        g_autofree char *path = path_of(folder, digest);
        ok = blob != NULL &&
             g_file_set_contents_full(path, g_bytes_get_data(blob, NULL),
                                      (gssize)g_bytes_get_size(blob), 0, 0666, error);
    }
    fps_list_clear(blobs);
    return ok;
}
