/* A named table's checkpoint: freeze every portion, store what has changed, replace the manifest.
 */
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "server/table/named/keeper.h"

enum {
    MAX_KEPT_RECEIPTS = 65536 /* so that the manifest stays within what a message may declare */
};

struct saving {
    fps_keeper *keeper;
    fps_table_run *run;
    bool seal;
    struct fps_portion_snapshot views[FPS_MAX_SERVERS];
    struct fps_manifest next;
};

static bool freeze_portion(void *context, size_t server, G_GNUC_UNUSED unsigned thread,
                           GError **error)
{
    struct saving *saving = context;
    struct fps_portion_snapshot_request freezing = {
        saving->run->id, saving->run->saved_epochs[server], saving->seal};
    return fps_table_run_call(saving->run, server, FPS_PORTION_SNAPSHOT, &freezing,
                              &saving->views[server], error);
}

static bool store_portion(void *context, size_t server, G_GNUC_UNUSED unsigned thread,
                          GError **error)
{
    struct saving *saving = context;
    FPS_EACH (shard, saving->views[server].changed) {
        struct fps_shard_image image = {0};
        if (!fps_table_run_call(saving->run, server, FPS_PORTION_READ,
                                &(struct fps_shard_image){saving->run->id, .shard = *shard}, &image,
                                error))
            return false;
        g_autoptr(GBytes) data = image.data;
        if (!fps_store_put(saving->keeper->store, data, &saving->next.shards.at[*shard], error))
            return false;
    }
    return true;
}

static void thaw(struct saving *saving, size_t server)
{
    g_autoptr(GError) ignored = NULL;
    struct fps_shard_image none = {0};
    if (saving->views[server].changed.count > 0)
        fps_table_run_call(saving->run, server, FPS_PORTION_READ,
                           &(struct fps_shard_image){saving->run->id, .shard = UINT64_MAX}, &none,
                           &ignored);
    g_bytes_unref(none.data);
}

static void keep_receipt(struct fps_manifest *next, const struct fps_receipt *receipt)
{
    if (next->receipts.count < MAX_KEPT_RECEIPTS) {
        *fps_list_add(next->receipts) = *receipt;
        g_bytes_ref(receipt->parts);
    }
}

/* Returns whether any shard has changed. */
static bool draft(struct saving *saving)
{
    const struct fps_manifest *last = &saving->keeper->manifest;
    struct fps_manifest *next = &saving->next;
    size_t servers = saving->run->members->len, changed = 0;
    *next = (struct fps_manifest){.id = last->id, .spec = last->spec, .servers = servers};
    if (last->spec.rows > 0 || last->servers == servers)
        fps_list_copy(next->shards, last->shards);
    for (const struct fps_portion_snapshot *view = saving->views; view < saving->views + servers;
         view++) {
        next->rows += view->rows;
        changed += view->changed.count;
        FPS_EACH (shard, view->changed)
            while (next->shards.count <= *shard)
                (void)fps_list_add(next->shards);
        FPS_EACH (receipt, view->receipts)
            keep_receipt(next, receipt);
    }
    FPS_EACH (receipt, last->receipts)
        if (receipt->run != saving->run->id)
            keep_receipt(next, receipt);
    return changed > 0;
}

bool fps_keeper_record(fps_keeper *keeper, struct fps_manifest *next, GError **error)
{
    next->saved = fps_text_now();
    bool ok = fps_manifest_write(keeper->folder, keeper->store, next, error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&keeper->lock);
    fps_manifest_clear(ok ? &keeper->manifest : next);
    if (ok)
        keeper->manifest = *next;
    *next = (struct fps_manifest){0};
    return ok;
}

static bool save(struct saving *saving, GError **error)
{
    fps_table_run *run = saving->run;
    unsigned servers = run->members->len;
    g_mutex_lock(&run->turn);
    bool frozen = (!run->broken || fps_fail(error, FPS_UNREACHABLE, "a server was lost")) &&
                  fps_parallel_for(servers, servers, freeze_portion, saving, error);
    g_mutex_unlock(&run->turn);
    return frozen &&
           (!draft(saving) || (fps_parallel_for(servers, servers, store_portion, saving, error) &&
                               fps_keeper_record(saving->keeper, &saving->next, error)));
}

bool fps_keeper_save(fps_keeper *keeper, fps_table_run *run, bool seal, GError **error)
{
    int64_t began_us = g_get_monotonic_time();
    g_autofree struct saving *saving = g_new(struct saving, 1);
    *saving = (struct saving){keeper, run, .seal = seal};
    bool ok = save(saving, error);
    for (guint server = 0; server < run->members->len; server++) {
        if (ok)
            run->saved_epochs[server] = saving->views[server].epoch;
        thaw(saving, server);
        fps_wire_clear(&fps_portion_snapshot_schema, &saving->views[server]);
    }
    fps_manifest_clear(&saving->next);
    if (ok)
        keeper->save_began_us = began_us;
    else if (!keeper->save_fails && !run->broken)
        fps_keeper_announce(keeper, "checkpoint_failed", "could not be saved: %s",
                            (*error)->message);
    keeper->save_fails = !ok;
    return ok;
}
