#include "ctl/commands/backup/inventory.h"

#include "common/store/atomic_file.h"
#include "ctl/commands/backup/chain.h"

/* The names in `folder` that are about to be removed. The set borrows them. */
static GHashTable *removals_in(const fps_pass *pass, const char *folder)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *prefix = fps_backup_path(folder, "");
    for (guint i = 0; i < pass->removals->len; i++)
        if (g_str_has_prefix(pass->removals->pdata[i], prefix))
            g_hash_table_add(names, (char *)pass->removals->pdata[i] + strlen(prefix));
    return names;
}

static bool have_blobs_changed(const fps_pass *pass)
{
    FPS_EACH (folder, pass->differences)
        if (strcmp(folder->path, FPS_BACKUP_BLOBS) == 0)
            return true;
    return !pass->backup->has_saved_blobs;
}

static bool save_blobs(fps_pass *pass, GError **error)
{
    const fps_folder_listing *blobs = g_hash_table_lookup(pass->backup->tree, FPS_BACKUP_BLOBS);
    g_autoptr(GHashTable) removed = removals_in(pass, FPS_BACKUP_BLOBS);
    FPS_LIST(struct fps_digest) digests = {0};
    for (size_t i = 0; blobs != NULL && i < blobs->files.count; i++)
        if (!g_hash_table_contains(removed, blobs->files.at[i].name))
            *fps_list_add(digests) = fps_backup_digest_in(blobs->files.at[i].name);
    bool ok = fps_copy_write(pass->backup->copy, FPS_COPY_BLOBS, digests.at,
                             digests.count * sizeof *digests.at, error);
    fps_list_clear(digests);
    return pass->backup->has_saved_blobs = ok;
}

/* A folder's newest checkpoint stands for its chain. Refs only save time, and are not recorded. */
static void add_files(const fps_pass *pass, const fps_folder_listing *listing, json_t *paths)
{
    if (!listing->has_checkpoints && strchr(listing->path, '/') != NULL)
        return;
    g_autoptr(GHashTable) removed = removals_in(pass, listing->path);
    const char *newest = fps_chain_newest(listing, removed);
    FPS_EACH (file, listing->files) {
        if (listing->has_checkpoints ? file->name != newest
                                     : g_hash_table_contains(removed, file->name))
            continue;
        g_autofree char *path = fps_backup_path(listing->path, file->name);
        json_array_append_new(paths, fps_json_text(path));
    }
}

static json_t *list_files(const fps_pass *pass)
{
    json_t *paths = json_array();
    g_autoptr(GHashTable) removed = removals_in(pass, "");
    g_autoptr(GPtrArray) listings = fps_listing_tree_sorted(pass->backup->tree);
    for (guint i = 0; i < listings->len; i++)
        if (!g_hash_table_contains(removed, ((const fps_folder_listing *)listings->pdata[i])->path))
            add_files(pass, listings->pdata[i], paths);
    return paths;
}

static void add_path(void *path, G_GNUC_UNUSED void *damage, void *paths)
{
    json_array_append_new(paths, fps_json_text(path));
}

static bool mark_finished(const fps_copy *copy, GError **error)
{
    g_autofree char *marker = fps_copy_path(copy, FPS_BACKUP_UNFINISHED);
    return !g_file_test(marker, G_FILE_TEST_EXISTS) ||
           (fps_copy_unlink(copy, FPS_BACKUP_UNFINISHED, error) &&
            fps_sync_parent_dir(marker, error));
}

bool fps_inventory_save(fps_pass *pass, GError **error)
{
    const fps_copy *copy = pass->backup->copy;
    json_t *damaged = json_array();
    g_hash_table_foreach(pass->backup->damage, add_path, damaged);
    json_object_set_new(copy->record, "damaged", damaged);
    json_object_set_new(copy->record, "files", list_files(pass));
    return (!have_blobs_changed(pass) || save_blobs(pass, error)) &&
           fps_copy_save_record(copy, error) && (!pass->has_catalog || mark_finished(copy, error));
}

static void check_file(const fps_copy *copy, const char *path, GPtrArray *faults)
{
    g_autofree char *whole = fps_copy_path(copy, path);
    if (!g_file_test(whole, G_FILE_TEST_EXISTS))
        g_ptr_array_add(faults, g_strdup_printf("%s is missing", whole));
}

static void check_blobs(const fps_copy *copy, GPtrArray *faults)
{
    g_autofree char *list = fps_copy_path(copy, FPS_COPY_BLOBS);
    g_autofree char *digests = NULL;
    gsize size_bytes = 0;
    if (!g_file_get_contents(list, &digests, &size_bytes, NULL))
        g_ptr_array_add(faults, g_strdup_printf("%s cannot be read", list));
    for (size_t i = 0; i < size_bytes / sizeof(struct fps_digest); i++) {
        struct fps_digest_text name = fps_digest_text((const struct fps_digest *)digests + i);
        g_autofree char *path = fps_backup_path(FPS_BACKUP_BLOBS, name.hex);
        check_file(copy, path, faults);
    }
}

static bool check_chains(const fps_copy *copy, GPtrArray *faults, GError **error)
{
    g_autoptr(GHashTable) tree = fps_listing_tree_new();
    g_autoptr(GHashTable) none = fps_listing_tree_new();
    if (!fps_listing_tree_read(tree, copy->dir, "checkpoints", none, error) ||
        !fps_listing_tree_read(tree, copy->dir, "tables", none, error))
        return false;
    g_autoptr(GPtrArray) listings = fps_listing_tree_sorted(tree);
    for (guint i = 0; i < listings->len; i++) {
        const fps_folder_listing *listing = listings->pdata[i];
        const char *newest = fps_chain_newest(listing, NULL);
        g_autoptr(GHashTable) chain = g_hash_table_new(g_str_hash, g_str_equal);
        if (newest != NULL && !fps_chain_follow(copy, listing, newest, chain))
            g_ptr_array_add(faults, g_strdup_printf("%s/%s/%s builds on a file that is missing",
                                                    copy->dir, listing->path, newest));
    }
    return true;
}

bool fps_inventory_check(const fps_copy *copy, GPtrArray *faults, GError **error)
{
    g_autoptr(fps_catalog_file) catalog = fps_catalog_file_open(copy, true, error);
    if (catalog == NULL)
        return false;
    if (!catalog->is_as_saved)
        g_ptr_array_add(faults, g_strdup_printf("%s/" FPS_BACKUP_CATALOG " is %s", copy->dir,
                                                catalog->fd < 0 ? "missing" : "damaged"));
    const json_t *paths = json_object_get(copy->record, "files");
    if (paths == NULL)
        g_ptr_array_add(faults, g_strdup_printf("%s has no record of its files", copy->dir));
    for (size_t i = 0; i < json_array_size(paths); i++)
        if (json_is_string(json_array_get(paths, i)))
            check_file(copy, json_string_value(json_array_get(paths, i)), faults);
    check_blobs(copy, faults);
    return check_chains(copy, faults, error);
}
