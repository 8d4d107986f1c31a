#include "ctl/commands/backup/pass.h"

#include "common/base/clock.h"
#include "ctl/commands/backup/chain.h"
#include "ctl/commands/backup/inventory.h"
#include "proto/rpc/term.h"

#include <inttypes.h>

enum {
    RETRY_DAMAGED_SECONDS = 30
};

static void free_damage(void *damage)
{
    g_free(((struct fps_damage *)damage)->why);
    g_free(damage);
}

void fps_backup_init(fps_backup *backup, fps_copy *copy, fps_client *client)
{
    backup->copy = copy;
    backup->client = client;
    backup->tree = fps_listing_tree_new();
    backup->damage = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_damage);
}

void fps_backup_clear(fps_backup *backup)
{
    g_clear_pointer(&backup->tree, g_hash_table_unref);
    g_clear_pointer(&backup->damage, g_hash_table_unref);
}

void fps_pass_add_damage(fps_pass *pass, const char *path, const char *why)
{
    const struct fps_damage *known = g_hash_table_lookup(pass->backup->damage, path);
    struct fps_damage damage = {g_strdup(why), g_get_monotonic_time(), .is_current = true,
                                .was_reported = known != NULL && known->was_reported};
    g_hash_table_insert(pass->backup->damage, g_strdup(path), g_memdup2(&damage, sizeof damage));
}

bool fps_pass_skips(fps_pass *pass, const char *path)
{
    struct fps_damage *damage = g_hash_table_lookup(pass->backup->damage, path);
    if (damage == NULL)
        return false;
    return damage->is_current |=
           fps_seconds(g_get_monotonic_time() - damage->found_us) < RETRY_DAMAGED_SECONDS;
}

static void mark_past(G_GNUC_UNUSED void *path, void *damage, G_GNUC_UNUSED void *data)
{
    ((struct fps_damage *)damage)->is_current = false;
}

static gboolean is_past(G_GNUC_UNUSED void *path, void *damage, G_GNUC_UNUSED void *data)
{
    return !((const struct fps_damage *)damage)->is_current;
}

static bool list_copy(fps_backup *backup, GError **error)
{
    g_autoptr(GHashTable) earlier = backup->tree;
    backup->tree = fps_listing_tree_new();
    return fps_listing_tree_read(backup->tree, backup->copy->dir, "", earlier, error);
}

static bool take_snapshot(fps_pass *pass, const fps_catalog_file *catalog, GError **error)
{
    struct fps_backup_begin request = {
        fps_backup_digest_of_all(catalog->digests.groups.at, catalog->digests.groups.count),
        .pins_store = pass->is_retry};
    g_autoptr(GPtrArray) listings = fps_listing_tree_sorted(pass->backup->tree);
    for (guint i = 0; i < listings->len; i++) {
        const char *newest = fps_chain_newest(listings->pdata[i], NULL);
        if (newest != NULL)
            *fps_list_add(request.newest) = fps_backup_digest_in(newest);
    }
    bool ok = fps_pass_call(pass, FPS_BACKUP_BEGIN, &request, &pass->snapshot, error);
    fps_list_clear(request.newest);
    pass->has_catalog = true;
    FPS_EACH (damage, pass->snapshot.damaged) {
        fps_pass_add_damage(pass, damage->path, damage->why);
        pass->has_catalog &= strcmp(damage->path, FPS_BACKUP_CATALOG) != 0;
    }
    return ok;
}

/* A promotion is the operator's choice of one copy over all others, and a restore is not. */
static bool check_not_older(const fps_pass *pass, const char *url, GError **error)
{
    const fps_copy *copy = pass->backup->copy;
    const struct fps_backup_snapshot *theirs = &pass->snapshot;
    uint64_t term = 0;
    if (!fps_term_read(copy->dir, &term, error))
        return fps_error_recode(error, FPS_INVALID);
    if (theirs->term < term)
        return fps_fail(error, FPS_INVALID,
                        "%s is a backup of a promoted standby (term %" PRIu64
                        "), which has replaced the coordinator at %s (term %" PRIu64 ")",
                        copy->dir, term, url, theirs->term);
    return theirs->term > term ||
           theirs->restored == fps_json_number_at(copy->record, "restored") ||
           theirs->restored >= fps_json_number_at(copy->record, "time") ||
           fps_fail(error, FPS_INVALID,
                    "the coordinator at %s was restored from a backup that is older than %s; "
                    "promote that, or back up into another folder",
                    url, copy->dir);
}

static bool check_source(const fps_pass *pass, GError **error)
{
    fps_copy *copy = pass->backup->copy;
    const char *url = fps_client_current_url(pass->backup->client);
    const char *ours = fps_json_text_at(copy->record, "cluster");
    struct fps_digest_text theirs = fps_digest_text(&pass->snapshot.cluster);
    if (*ours != '\0' && strcmp(ours, theirs.hex) != 0)
        return fps_fail(error, FPS_INVALID,
                        "%s is a backup of another cluster than that at %s; back up into another "
                        "folder",
                        copy->dir, url);
    if (!check_not_older(pass, url, error))
        return false;
    if (*ours != '\0' && pass->snapshot.restored == fps_json_number_at(copy->record, "restored"))
        return true;
    json_object_set_new(copy->record, "cluster", json_string(theirs.hex));
    json_object_set_new(copy->record, "restored", fps_json_real(pass->snapshot.restored));
    return fps_copy_save_record(copy, error);
}

static bool check_nothing_vanished(const fps_pass *pass, GError **error)
{
    return !pass->must_repeat ||
           fps_fail(error, FPS_STALE, "the coordinator removed files while they were being copied");
}

/* The catalog's pages come first, since no other backup can begin while they are being read. */
static bool add_files(fps_pass *pass, fps_catalog_file *catalog, GError **error)
{
    g_autoptr(fps_catalog_update) update = fps_catalog_update_fetch(pass, catalog, error);
    return update != NULL && fps_pass_compare(pass, error) &&
           fps_pass_write_small_files(pass, false, error) &&
           fps_pass_fetch(pass, FPS_BACKUP_BLOB, error) && check_nothing_vanished(pass, error) &&
           fps_pass_write_small_files(pass, true, error) &&
           fps_catalog_update_commit(update, error) &&
           fps_pass_fetch(pass, FPS_BACKUP_CHECKPOINT, error) &&
           check_nothing_vanished(pass, error);
}

static bool remove_files(fps_pass *pass, double began_seconds, GError **error)
{
    fps_backup *backup = pass->backup;
    if ((pass->differences.count > 0 && !list_copy(backup, error)) ||
        !fps_pass_plan_removals(pass, error))
        return false;
    g_hash_table_foreach_remove(backup->damage, is_past, NULL);
    if (pass->has_catalog)
        json_object_set_new(backup->copy->record, "time", json_real(began_seconds));
    return fps_inventory_save(pass, error) && fps_pass_remove(pass, error) &&
           check_nothing_vanished(pass, error);
}

static void clear_pass(fps_pass *pass)
{
    FPS_EACH (difference, pass->differences)
        fps_difference_clear(difference);
    fps_list_clear(pass->differences);
    fps_wire_clear(&fps_backup_snapshot_schema, &pass->snapshot);
    g_ptr_array_unref(pass->removals);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_pass, clear_pass)

bool fps_backup_run_pass(fps_backup *backup, bool is_retry, GError **error)
{
    g_auto(fps_pass) pass = {backup, is_retry, .removals = g_ptr_array_new_with_free_func(g_free)};
    g_hash_table_foreach(backup->damage, mark_past, NULL);
    g_autoptr(fps_catalog_file) catalog = fps_catalog_file_open(backup->copy, false, error);
    double began_seconds = fps_seconds(g_get_real_time());
    if (catalog == NULL || !list_copy(backup, error) || !take_snapshot(&pass, catalog, error))
        return false;
    bool ok = check_source(&pass, error) && add_files(&pass, catalog, error) &&
              remove_files(&pass, began_seconds, error);
    backup->has_saved_blobs &= ok;
    struct fps_backup_end end = {ok && g_hash_table_size(backup->damage) == 0};
    g_autoptr(GError) ignored = NULL; /* the snapshot also ends with the connection */
    if (ok || fps_error_status(*error) != FPS_UNREACHABLE)
        fps_client_call(backup->client, FPS_BACKUP_END, &end, NULL, FPS_QUICK_MS, &ignored);
    return ok;
}
