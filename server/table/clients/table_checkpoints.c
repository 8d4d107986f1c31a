/* A named table's checkpoints: saving it, and restoring it from files that may be damaged. */
#include "common/base/text.h"
#include "proto/backup/layout.h"
#include "server/table/clients/named_table.h"
#include "server/table/control/checkpoint_damage.h"

enum {
    MAX_SAVED_RUNS = 256
};

void fps_named_table_read_record(fps_named_table *table)
{
    g_auto(fps_checkpoint_head) head = {0};
    if (fps_checkpoint_store_peek(table->folder, &head, &table->damage)) {
        table->record = head.table;
        head.table = (struct fps_table_record){0};
    } else if (fps_error_status(table->damage) == FPS_NOT_FOUND) {
        g_clear_error(&table->damage);
        fps_format_1_read_record(table->folder, &table->record, &table->damage);
    }
    if (fps_error_status(table->damage) == FPS_NOT_FOUND)
        g_clear_error(&table->damage);
}

static bool write_checkpoint(fps_named_table *table, fps_table_run *run,
                             struct fps_table_record record, const fps_table_snapshot *snapshot,
                             GError **error)
{
    g_auto(fps_checkpoint_head) head = {
        .table = {record.id, record.spec, record.has_default_limit, !run->client.is_sealed,
                  snapshot->counts.rows, fps_table_run_server_count(run), .saved = fps_text_now()}};
    *fps_list_add(head.table.runs) = (struct fps_saved_run){run->id, snapshot->round};
    FPS_EACH (earlier, record.runs)
        if (earlier->run != run->id && head.table.runs.count < MAX_SAVED_RUNS)
            *fps_list_add(head.table.runs) = *earlier;
    if (!fps_checkpoint_store_write(table->folder, &table->chain, &head, &run->client, snapshot,
                                    &(uint64_t){0}, error))
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    record = table->record;
    table->record = head.table;
    head.table = record;
    return true;
}

/* It precedes the first checkpoint that lacks the rows. */
static bool save_losses(fps_named_table *table, GError **error)
{
    g_autofree char *path = g_build_filename(table->folder, FPS_BACKUP_LOSSES, NULL);
    if (table->unsaved_losses != NULL &&
        !g_file_set_contents_full(path, table->unsaved_losses, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  0600, error))
        return false;
    g_clear_pointer(&table->unsaved_losses, g_free);
    return true;
}

static bool save_snapshot(fps_named_table *table, fps_table_run *run,
                          struct fps_table_record record, enum fps_saving saving, GError **error)
{
    bool is_repair = run->needs_base;
    if (is_repair)
        table->chain = (struct fps_checkpoint_chain){0};
    uint64_t since = fps_checkpoint_chain_since(&table->chain, saving == FPS_SAVE_OR_COMPACT);
    fps_table_snapshot snapshot = {0};
    bool ok = save_losses(table, error) && fps_table_run_snapshot(run, since, &snapshot, error) &&
              ((since > 0 && snapshot.counts.changed == 0 && saving != FPS_SAVE_ALWAYS) ||
               write_checkpoint(table, run, record, &snapshot, error));
    fps_table_run_release(run, &snapshot);
    if (ok && is_repair) {
        fps_checkpoint_store_set_aside(table->folder);
        run->needs_base = false;
        fps_named_table_announce(table, "checkpoint_rewritten",
                                 "has a new checkpoint in place of a damaged one");
    }
    return ok;
}

bool fps_named_table_save(fps_named_table *table, fps_table_run *run,
                          struct fps_table_record record, enum fps_saving saving, GError **error)
{
    int64_t began_us = g_get_monotonic_time();
    bool ok = save_snapshot(table, run, record, saving, error);
    if (ok)
        table->save_began_us = began_us;
    else if (!table->save_fails && !run->client.is_broken && table->record.id != 0)
        fps_named_table_announce(table, "checkpoint_failed", "could not be saved: %s",
                                 (*error)->message);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    table->save_fails = !ok;
    if (ok && saving != FPS_SAVE_OR_COMPACT && fps_checkpoint_chain_since(&table->chain, true) == 0)
        table->save_due_us = 0;
    return ok;
}

static bool can_be_read_back(const fps_named_table *table)
{
    g_autoptr(GError) ignored = NULL;
    g_auto(fps_found_checkpoint) found = {0};
    return fps_checkpoint_store_find(table->folder, false, &found, &ignored) &&
           found.paths != NULL && fps_digest_equal(&found.chain.last, &table->chain.last);
}

/* A table without changes loses nothing if the disk is too full to record that it was closed. */
bool fps_named_table_save_last(fps_named_table *table, GError **error)
{
    g_autoptr(GError) ignored = NULL;
    if (!fps_named_table_save(table, table->run, table->record, FPS_SAVE_ALWAYS, &ignored) &&
        !save_snapshot(table, table->run, table->record, FPS_SAVE_CHANGES, error))
        return false;
    if (can_be_read_back(table))
        return true;
    fps_named_table_announce(table, "checkpoint_damaged", "has a damaged checkpoint in %s",
                             table->folder);
    table->run->needs_base = true;
    return fps_named_table_save(table, table->run, table->record, FPS_SAVE_ALWAYS, error);
}

/* No earlier run counts as kept then, so that every client of one is told. */
static void report_losses(fps_named_table *table, const char *losses)
{
    fps_named_table_announce(table, "checkpoint_damaged",
                             "has been opened with older values, or none, for %s", losses);
    fps_named_table_announce_rollback(table, "part of it is damaged");
    g_autofree char *now = fps_text_now();
    g_free(table->unsaved_losses);
    table->unsaved_losses = g_strdup_printf("%s: %s\n", now, losses);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    table->record.runs.count = 0;
    g_free(table->losses);
    table->losses = g_strdup(losses);
}

static bool load(fps_named_table *table, fps_table_run *run, GError **error)
{
    g_auto(fps_found_checkpoint) found = {0};
    g_autoptr(GString) losses = g_string_new(NULL);
    if (!fps_checkpoint_store_find(table->folder, false, &found, error))
        return false;
    table->chain = found.chain;
    run->needs_base = found.damaged_round != 0;
    bool ok = run->needs_base
                  ? fps_checkpoint_store_salvage(table->folder, &run->client, losses, error)
                  : fps_checkpoint_store_restore(&found, &run->client, error) &&
                        (found.paths != NULL || table->record.id == 0 ||
                         fps_format_1_load_table(table->folder, &run->client, losses, error));
    if (ok && losses->len > 0)
        report_losses(table, losses->str);
    return ok;
}

/* The first checkpoint of a run records that the table is open. An existing table opens without it,
 * so that it can be read while the disk is full. */
bool fps_named_table_restore(fps_named_table *table, fps_table_run *run,
                             struct fps_table_record record, GError **error)
{
    if (!load(table, run, error)) /* if a file was damaged meanwhile, the next try salvages it */
        return fps_error_status(*error) == FPS_STALE && fps_error_recode(error, FPS_UNREACHABLE);
    record.runs = table->record.runs;
    if (!fps_named_table_save(table, run, record, FPS_SAVE_ALWAYS, error)) {
        if (table->record.id == 0 || run->client.is_broken)
            return false;
        g_clear_error(error);
        return true;
    }
    g_autofree char *manifest = g_build_filename(table->folder, "manifest", NULL);
    if (g_file_test(manifest, G_FILE_TEST_EXISTS) && can_be_read_back(table))
        fps_format_1_remove_table(table->folder);
    return true;
}
