/* Removes from a copy what the coordinator has removed. What the coordinator has only lost is kept,
 * since the copy may be all that is left of it, and is reported as damage. */
#include "common/base/text.h"
#include "common/store/atomic_file.h"
#include "ctl/commands/backup/chain.h"
#include "ctl/commands/backup/pass.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define LOST "it is gone from the coordinator, which may still need it; the copy keeps its own"

enum {
    MAX_QUERY_DIGESTS = 65536
};

static void add_lost(fps_pass *pass, const char *folder, const char *name)
{
    g_autofree char *path = fps_backup_path(folder, name);
    fps_pass_add_damage(pass, path, LOST);
}

/* Newest first, so that no checkpoint outlasts its parent. */
static void remove_surplus(fps_pass *pass, const struct fps_difference *folder)
{
    g_autoptr(GList) names = g_hash_table_get_keys(folder->surplus);
    names = g_list_reverse(g_list_sort(names, (GCompareFunc)strcmp));
    for (const GList *name = names; name != NULL; name = name->next) {
        g_autofree char *path = fps_backup_path(folder->path, name->data);
        const struct fps_damage *damage = g_hash_table_lookup(pass->backup->damage, path);
        if (damage == NULL || !damage->is_current)
            g_ptr_array_add(pass->removals, g_steal_pointer(&path));
    }
}

static bool wants_newer_than(const struct fps_difference *folder, const char *name)
{
    FPS_EACH (file, folder->wanted)
        if (fps_backup_kind_of(folder->path, file->name) == FPS_BACKUP_CHECKPOINT &&
            (name == NULL || strcmp(file->name, name) > 0))
            return true;
    return false;
}

/* Whether the copy merely has later checkpoints of the same chain. */
static bool is_ahead(const fps_copy *copy, const fps_folder_listing *ours, const char *theirs)
{
    const char *newest = fps_chain_newest(ours, NULL);
    g_autoptr(GHashTable) chain = g_hash_table_new(g_str_hash, g_str_equal);
    return newest != theirs && fps_chain_follow(copy, ours, newest, chain) &&
           g_hash_table_contains(chain, theirs);
}

/* Nothing goes unless the copy has the coordinator's newest checkpoint whole. */
static void plan_checkpoints(fps_pass *pass, const struct fps_difference *folder,
                             const fps_folder_listing *ours)
{
    const fps_copy *copy = pass->backup->copy;
    const char *newest = fps_chain_newest(ours, folder->surplus);
    g_autoptr(GHashTable) chain = g_hash_table_new(g_str_hash, g_str_equal);
    if (newest == NULL || wants_newer_than(folder, newest) ||
        !fps_chain_follow(copy, ours, newest, chain) || is_ahead(copy, ours, newest))
        return;
    FPS_EACH (file, ours->files)
        if (g_hash_table_contains(chain, file->name) &&
            g_hash_table_contains(folder->surplus, file->name))
            add_lost(pass, folder->path, file->name);
    remove_surplus(pass, folder);
}

bool fps_pass_keep_checkpoints(fps_pass *pass, const char *folder, GError **error)
{
    const fps_folder_listing *ours = g_hash_table_lookup(pass->backup->tree, folder);
    const char *newest = ours != NULL ? fps_chain_newest(ours, NULL) : NULL;
    if (newest == NULL)
        return true;
    g_autofree char *from = fps_copy_path(pass->backup->copy, folder);
    g_autofree char *kept =
        g_strdup_printf("%s/" FPS_BACKUP_KEPT "/%.*s", from, (int)strcspn(newest, "-"), newest);
    if (g_mkdir_with_parents(kept, 0700) != 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot create %s", kept);
    FPS_EACH (file, ours->files) {
        g_autofree char *path = g_build_filename(from, file->name, NULL);
        g_autofree char *kept_path = g_build_filename(kept, file->name, NULL);
        if (link(path, kept_path) != 0 && errno != EEXIST)
            return fps_fail_errno(error, FPS_FAILED, "cannot create %s", kept_path);
        if (file->name == newest && !fps_sync_parent_dir(kept_path, error))
            return false;
    }
    g_autofree char *why =
        g_strconcat("the table has lost rows; its earlier checkpoint is kept in ", kept, NULL);
    fps_pass_add_damage(pass, folder, why);
    return fps_sync_parent_dir(kept, error);
}

static bool ask_which_are_lost(fps_pass *pass, struct fps_blob_query *query, bool *any,
                               GError **error)
{
    struct fps_blob_query lost = {0};
    bool ok =
        query->digests.count == 0 || fps_pass_call(pass, FPS_BACKUP_LOST, query, &lost, error);
    FPS_EACH (digest, lost.digests) {
        struct fps_digest_text name = fps_digest_text(digest);
        add_lost(pass, FPS_BACKUP_BLOBS, name.hex);
        *any = true;
    }
    fps_list_clear(lost.digests);
    fps_list_clear(query->digests);
    return ok;
}

static bool find_lost_blobs(fps_pass *pass, const struct fps_difference *blobs, bool *any,
                            GError **error)
{
    g_autoptr(GList) names = g_hash_table_get_keys(blobs->surplus);
    for (const GList *name = names; name != NULL; name = name->next) {
        g_autofree char *path = fps_backup_path(blobs->path, name->data);
        *any |= fps_pass_skips(pass, path);
    }
    struct fps_blob_query query = {0};
    for (const GList *name = *any ? NULL : names; name != NULL; name = name->next) {
        *fps_list_add(query.digests) = fps_backup_digest_in(name->data);
        if (query.digests.count == MAX_QUERY_DIGESTS &&
            !ask_which_are_lost(pass, &query, any, error))
            return false;
    }
    return ask_which_are_lost(pass, &query, any, error);
}

static const struct fps_difference *difference_in(const fps_pass *pass, const char *path)
{
    FPS_EACH (folder, pass->differences)
        if (strcmp(folder->path, path) == 0)
            return folder;
    return NULL;
}

/* A lost blob may be a plan, which alone tells what else is needed. So none goes while one is lost.
 */
static bool plan_store(fps_pass *pass, GError **error)
{
    const struct fps_difference *refs = difference_in(pass, FPS_BACKUP_REFS);
    const struct fps_difference *blobs = difference_in(pass, FPS_BACKUP_BLOBS);
    bool any_is_lost = false;
    if (blobs != NULL && !find_lost_blobs(pass, blobs, &any_is_lost, error))
        return false;
    if (refs != NULL && !any_is_lost)
        remove_surplus(pass, refs);
    if (blobs != NULL && !any_is_lost)
        remove_surplus(pass, blobs);
    return true;
}

static bool has_table(const fps_pass *pass, const char *name, bool *has, GError **error)
{
    struct fps_json_reply reply = {0};
    if (!fps_pass_call(pass, FPS_TABLES_LIST, NULL, &reply, error))
        return false;
    g_autofree char *text = reply.json;
    g_autoptr(json_t) tables = json_loads(text, 0, NULL);
    for (size_t i = 0; i < json_array_size(tables); i++)
        *has |= strcmp(fps_json_text_at(json_array_get(tables, i), "folder"), name) == 0;
    return true;
}

static bool has_live_job(const fps_pass *pass, const char *id, bool *has, GError **error)
{
    struct fps_job_record record = {0};
    g_autoptr(GError) cause = NULL;
    if (!fps_pass_call(pass, FPS_JOB_SHOW, &(struct fps_job_query){.id = (char *)id}, &record,
                       &cause))
        return fps_error_status(cause) == FPS_NOT_FOUND ||
               fps_fail(error, fps_error_status(cause), "%s", cause->message);
    g_autoptr(json_t) summary = json_loads(record.summary, 0, NULL);
    *has = g_strv_contains((const char *[]){"queued", "running", NULL},
                           fps_json_text_at(summary, "state"));
    fps_wire_clear(&fps_job_record_schema, &record);
    return true;
}

/* A table may have been dropped and made anew since the snapshot, so it gets a second look. */
static bool plan_folder(fps_pass *pass, const fps_folder_listing *ours, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(ours->path),
                    *name = g_path_get_basename(ours->path);
    const fps_folder_listing *above = g_hash_table_lookup(pass->backup->tree, parent);
    if (strchr(parent, '/') != NULL && !above->has_checkpoints)
        return true; /* the rows of a table of format 1, whose first checkpoint has not arrived */
    bool is_in_use = strcmp(parent, "store") == 0;
    if ((strcmp(parent, "tables") == 0 && !has_table(pass, name, &is_in_use, error)) ||
        (strcmp(parent, "checkpoints") == 0 && !has_live_job(pass, name, &is_in_use, error)))
        return false;
    if (!is_in_use)
        g_ptr_array_add(pass->removals, g_strdup(ours->path));
    else if (ours->files.count > 0 && !pass->is_retry)
        pass->must_repeat = true;
    else if (ours->files.count > 0)
        fps_pass_add_damage(pass, ours->path, LOST);
    return true;
}

static bool plan_folders(fps_pass *pass, GError **error)
{
    g_autoptr(GHashTable) theirs = g_hash_table_new(g_str_hash, g_str_equal);
    FPS_EACH (folder, pass->snapshot.folders)
        g_hash_table_add(theirs, folder->path);
    g_autoptr(GPtrArray) listings = fps_listing_tree_sorted(pass->backup->tree);
    for (guint i = 0; i < listings->len; i++) {
        const fps_folder_listing *ours = listings->pdata[i];
        g_autofree char *parent = g_path_get_dirname(ours->path);
        if (!g_hash_table_contains(theirs, ours->path) && g_hash_table_contains(theirs, parent) &&
            (!fps_pass_skips(pass, ours->path) && !plan_folder(pass, ours, error)))
            return false;
    }
    return true;
}

/* Without the snapshot's catalog, the copy's own may still need any job's checkpoints and blobs. */
bool fps_pass_plan_removals(fps_pass *pass, GError **error)
{
    FPS_EACH (folder, pass->differences) {
        const fps_folder_listing *ours = g_hash_table_lookup(pass->backup->tree, folder->path);
        if (ours == NULL || g_hash_table_size(folder->surplus) == 0)
            continue;
        if (ours->has_checkpoints)
            plan_checkpoints(pass, folder, ours);
        else if (strchr(folder->path, '/') == NULL && pass->has_catalog)
            remove_surplus(pass, folder);
    }
    return !pass->has_catalog || (plan_folders(pass, error) && plan_store(pass, error));
}

/* The folder is renamed first, so that it is whole or gone. */
static bool remove_folder(const fps_copy *copy, const char *folder, GError **error)
{
    g_autofree char *aside = fps_copy_path(copy, FPS_COPY_PARTIAL "/removed");
    if (rename(folder, aside) != 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot remove %s", folder);
    bool ok = fps_sync_parent_dir(folder, error);
    fps_remove_tree(aside);
    return ok;
}

/* Each folder is synced before anything is removed from the next. */
bool fps_pass_remove(fps_pass *pass, GError **error)
{
    fps_backup *backup = pass->backup;
    for (guint i = 0; i < pass->removals->len; i++) {
        const char *path = pass->removals->pdata[i];
        g_autofree char *whole = fps_copy_path(backup->copy, path);
        const fps_folder_listing *folder = g_hash_table_lookup(backup->tree, path);
        bool ends_folder =
            i + 1 == pass->removals->len || !fps_share_folder(path, pass->removals->pdata[i + 1]);
        if (!(folder != NULL ? remove_folder(backup->copy, whole, error)
                             : fps_copy_unlink(backup->copy, path, error)) ||
            (ends_folder && !fps_sync_parent_dir(whole, error)))
            return false;
        backup->removed_files += folder != NULL ? folder->files.count : 1;
    }
    return true;
}
