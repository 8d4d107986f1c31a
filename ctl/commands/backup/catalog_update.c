/* Fetches the catalog's changed pages, and checks them against the snapshot's digests. They become
 * a log beside the copy's catalog, or a whole file if the copy has none. */
#include "common/os/file.h"
#include "ctl/commands/backup/page_log.h"
#include "ctl/commands/backup/pass.h"

struct fps_catalog_update {
    fps_pass *pass;
    fps_catalog_file *file;
    fps_file_batch batch;
    bool is_whole;
    struct fps_page_log log;
    GBytes *held; /* the latest page, kept back because the log's last one is marked */
    uint64_t held_number;
};

void fps_catalog_update_free(fps_catalog_update *update)
{
    fps_file_batch_clear(&update->batch);
    g_clear_pointer(&update->held, g_bytes_unref);
    g_free(update);
}

static void set_damaged(fps_catalog_update *update, const char *why)
{
    fps_pass_add_damage(update->pass, FPS_BACKUP_CATALOG, why);
    update->pass->has_catalog = false;
}

static bool write_held(fps_catalog_update *update, uint64_t pages, GError **error)
{
    g_autoptr(GBytes) page = g_steal_pointer(&update->held);
    return page == NULL || fps_page_log_add(&update->log, &update->batch, update->held_number,
                                            g_bytes_get_data(page, NULL), pages, error);
}

static bool write_pages(fps_catalog_update *update, const struct fps_backup_pages *reply,
                        GError **error)
{
    size_t page_bytes = update->pass->snapshot.page_bytes;
    update->pass->backup->catalog_bytes += g_bytes_get_size(reply->data);
    if (update->is_whole)
        return fps_file_batch_append(&update->batch, reply->data, error);
    for (size_t i = 0; i < reply->numbers.count; i++) {
        if (!write_held(update, 0, error))
            return false;
        update->held = g_bytes_new_from_bytes(reply->data, i * page_bytes, page_bytes);
        update->held_number = reply->numbers.at[i];
    }
    return true;
}

/* Whether the reply's pages, which must be in order, make our groups those of the snapshot. */
static bool completes(const struct fps_backup_snapshot *snapshot, struct fps_backup_pages *request,
                      const struct fps_backup_pages *reply)
{
    if (g_bytes_get_size(reply->data) != reply->numbers.count * snapshot->page_bytes)
        return false;
    const char *data = g_bytes_get_data(reply->data, NULL);
    size_t next = 0;
    for (size_t i = 0; i < request->numbers.count; i++) {
        uint64_t group = request->numbers.at[i];
        uint64_t count = fps_backup_pages_in_group(snapshot->pages, group);
        struct fps_digest *digests = request->digests.at + i * FPS_BACKUP_GROUP_PAGES;
        for (uint64_t page = 0; page < count && next < reply->numbers.count; page++)
            if (reply->numbers.at[next] == group * FPS_BACKUP_GROUP_PAGES + page)
                digests[page] =
                    fps_digest_of(data + next++ * snapshot->page_bytes, snapshot->page_bytes);
        struct fps_digest found = fps_backup_digest_of_all(digests, count);
        if (!fps_digest_equal(&found, &snapshot->groups.at[group]))
            return false;
    }
    return next == reply->numbers.count;
}

static bool fetch_groups(fps_catalog_update *update, struct fps_backup_pages *request,
                         GError **error)
{
    struct fps_backup_pages reply = {0};
    if (!fps_pass_call(update->pass, FPS_BACKUP_PAGES, request, &reply, error))
        return false;
    if (*reply.failure != '\0')
        set_damaged(update, reply.failure);
    else if (!completes(&update->pass->snapshot, request, &reply))
        set_damaged(update, "its pages do not match their digests");
    bool ok = !update->pass->has_catalog || write_pages(update, &reply, error);
    fps_wire_clear(&fps_backup_pages_schema, &reply);
    return ok;
}

static void add_if_changed(const fps_catalog_update *update, struct fps_backup_pages *request,
                           size_t group)
{
    const struct fps_catalog_digests *ours = &update->file->digests;
    if (!update->is_whole && group < ours->groups.count &&
        fps_digest_equal(&ours->groups.at[group], &update->pass->snapshot.groups.at[group]))
        return;
    *fps_list_add(request->numbers) = group;
    struct fps_digest *digests = fps_list_extend(request->digests, FPS_BACKUP_GROUP_PAGES);
    if (!update->is_whole)
        fps_catalog_file_hash_group(update->file, group, digests);
}

/* The last request has no groups, and so releases the catalog. */
static bool fetch_changes(fps_catalog_update *update, GError **error)
{
    const struct fps_backup_snapshot *snapshot = &update->pass->snapshot;
    bool ok = true;
    for (size_t group = 0, asked = 1; ok && asked > 0;) {
        struct fps_backup_pages request = {0};
        while (update->pass->has_catalog && group < snapshot->groups.count &&
               request.numbers.count < fps_backup_max_groups(snapshot->page_bytes))
            add_if_changed(update, &request, group++);
        asked = request.numbers.count;
        ok = fetch_groups(update, &request, error);
        fps_wire_clear(&fps_backup_pages_schema, &request);
    }
    return ok;
}

static bool fetch(fps_catalog_update *update, GError **error)
{
    const struct fps_backup_snapshot *snapshot = &update->pass->snapshot;
    const struct fps_catalog_digests *ours = &update->file->digests;
    if (!fps_is_page_size(snapshot->page_bytes) || snapshot->pages > UINT32_MAX ||
        snapshot->groups.count != fps_backup_group_count(snapshot->pages))
        return fps_fail(error, FPS_FAILED, "the server's description of its catalog is malformed");
    update->is_whole = ours->page_bytes != snapshot->page_bytes;
    return (update->is_whole || fps_page_log_begin(&update->log, &update->batch,
                                                   (uint32_t)snapshot->page_bytes, error)) &&
           fetch_changes(update, error);
}

fps_catalog_update *fps_catalog_update_fetch(fps_pass *pass, fps_catalog_file *file, GError **error)
{
    g_autoptr(fps_catalog_update) update = g_new(fps_catalog_update, 1);
    *update = (fps_catalog_update){pass, file, .batch = {pass->backup->copy, .name = "catalog"}};
    return pass->snapshot.groups.count == 0 || fetch(update, error) ? g_steal_pointer(&update)
                                                                    : NULL;
}

/* A log needs a page to commit with, also if the copy's file is merely too long. */
static bool hold_first_page(fps_catalog_update *update, GError **error)
{
    size_t page_bytes = update->log.page_bytes;
    void *page = g_malloc(page_bytes);
    update->held = g_bytes_new_take(page, page_bytes);
    return fps_file_read(update->file->fd, page, page_bytes, 0) ||
           fps_fail_errno(error, FPS_FAILED, "cannot read the catalog in %s",
                          update->file->copy->dir);
}

static bool end_log(fps_catalog_update *update, GError **error)
{
    return (update->held != NULL || hold_first_page(update, error)) &&
           write_held(update, update->pass->snapshot.pages, error);
}

bool fps_catalog_update_commit(fps_catalog_update *update, GError **error)
{
    const fps_pass *pass = update->pass;
    if (!pass->has_catalog || pass->snapshot.groups.count == 0)
        return true;
    return (update->is_whole ? fps_catalog_file_forget(update->file, error)
                             : end_log(update, error)) &&
           fps_file_batch_keep(&update->batch,
                               update->is_whole ? FPS_BACKUP_CATALOG : FPS_COPY_CATALOG_LOG,
                               error) &&
           fps_file_batch_publish(&update->batch, error) &&
           fps_catalog_file_adopt(update->file, &pass->snapshot, error);
}
