/* A named table's life: saved, closed, and dropped. table_open.c creates and opens it. */
#include "server/table/clients/named_table.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/store/atomic_file.h"
#include "server/catalog/catalog_service.h"
#include "server/users/user_registry.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

static void clear_record(struct fps_table_record *record)
{
    g_free(record->saved);
    fps_list_clear(record->runs);
    *record = (struct fps_table_record){0};
}

fps_named_table *fps_named_table_new(struct fps_table_service *service, const char *key)
{
    fps_named_table *table = g_new0(fps_named_table, 1);
    table->service = service;
    table->key = g_strdup(key);
    fps_table_name_of_key(key, &table->name);
    table->reference = fps_table_reference(key, FPS_ADMIN);
    table->folder = g_build_filename(service->server->config->state_dir, "tables", key, NULL);
    fps_named_table_read_record(table);
    return table;
}

void fps_named_table_free(fps_named_table *table)
{
    g_assert(table->run == NULL);
    clear_record(&table->record);
    g_clear_error(&table->damage);
    g_free(table->losses);
    g_free(table->unsaved_losses);
    g_free(table->folder);
    g_free(table->key);
    g_free(table->reference);
    fps_table_name_clear(&table->name);
    g_free(table);
}

static void announce(const fps_named_table *table, const char *type, const char *by,
                     const char *news)
{
    fps_catalog_service_event(
        table->service->server->catalog_service, NULL, type,
        json_pack("{ss ss ss*}", "table", table->name.name, "owner", table->name.owner, "by", by),
        "table %s %s", table->reference, news);
}

void fps_named_table_announce(const fps_named_table *table, const char *type, const char *format,
                              ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *news = g_strdup_vprintf(format, args);
    va_end(args);
    announce(table, type, NULL, news);
}

void fps_named_table_announce_rollback(fps_named_table *table, const char *why)
{
    table->has_rolled_back = true;
    fps_named_table_announce(table, "table_rolled_back",
                             "goes back to its checkpoint of %s, because %s", table->record.saved,
                             why);
}

static bool is_over(const fps_named_table *table)
{
    const fps_table_run *run = table->run;
    return run != NULL && (run->has_ended || run->is_stranded || run->client.is_broken ||
                           table->service->stopping);
}

bool fps_named_table_check(const fps_named_table *table, uint64_t id, uint64_t run, GError **error)
{
    if (table->service->stopping)
        return fps_fail(error, FPS_UNREACHABLE, "it is stopping");
    if (table->damage != NULL)
        return fps_fail(error, fps_error_status(table->damage), "%s", table->damage->message);
    if (table->record.id == 0 || (id != 0 && id != table->record.id))
        return fps_fail(error, FPS_NOT_FOUND, id != 0 ? "it has been dropped" : "no such table");
    return run == 0 || (table->run != NULL && table->run->id == run && !is_over(table)) ||
           fps_fail(error, FPS_STALE, "the table has been opened anew");
}

void fps_named_table_replace_run(fps_named_table *table, fps_table_run *run)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    const struct flexps_spec *spec = &table->record.spec;
    g_clear_pointer(&table->run, fps_table_run_close);
    table->run = run;
    table->quota_bytes = run != NULL ? run->client.definition.quota_bytes : 0;
    table->counted_rows = table->record.rows;
    table->save_due_us = g_get_monotonic_time() + (int64_t)(spec->checkpoint_seconds * 1e6);
    fps_group_clear(&table->group);
    table->group = (struct fps_group){
        spec->sync, spec->staleness,
        .lease_us = (int64_t)(table->service->server->config->lease_seconds * 1e6)};
    g_cond_broadcast(&table->changed);
}

static bool seal(fps_table_run *run, GError **error)
{
    run->has_ended = true;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->move_lock);
    return !run->client.is_broken &&
           (run->client.is_sealed || fps_table_client_seal(&run->client, error));
}

/* A table that cannot be saved keeps its run, and so its rows, for as long as the servers last. */
bool fps_named_table_close_if_over(fps_named_table *table, GError **error)
{
    fps_server *server = table->service->server;
    if (!is_over(table))
        return true;
    if (!seal(table->run, error) || !fps_named_table_save_last(table, error)) {
        if (!table->run->client.is_broken)
            return fps_fail_within(error, "it cannot be saved: ");
        g_clear_error(error);
        server->has_lost_data |= table->service->stopping;
        if (table->service->stopping) /* the next start records the event */
            fps_log("table %s loses its pushes since %s", table->reference, table->record.saved);
        else
            fps_named_table_announce_rollback(table, "a server was lost");
    }
    fps_named_table_replace_run(table, NULL);
    return true;
}

uint64_t fps_spec_rows_bytes(const struct flexps_spec *spec, uint64_t rows)
{
    struct fps_shardings shardings;
    fps_shardings_of_spec(&shardings, spec, "");
    return rows * fps_row_cost_bytes(shardings.at);
}

uint64_t fps_named_table_stored_bytes(const fps_named_table *table)
{
    const struct fps_table_record *record = &table->record;
    return table->run == NULL && record->id != 0 ? fps_spec_rows_bytes(&record->spec, record->rows)
                                                 : 0;
}

/* A table that is not open has nothing unsaved. */
json_t *fps_named_table_json(const fps_named_table *table)
{
    const struct fps_table_record *record = &table->record;
    int64_t since_us = MAX(table->save_began_us, table->service->server->started_us);
    double age_seconds = table->run != NULL ? fps_seconds(g_get_monotonic_time() - since_us) : 0;
    return json_pack(
        "{ss so so so so sb}", "name", table->reference, "rows", fps_json_count(record->rows),
        "bytes", fps_json_count(fps_spec_rows_bytes(&record->spec, record->rows)), "limit_bytes",
        fps_json_count(record->spec.memory_bytes), "checkpoint_age_seconds",
        fps_json_seconds(age_seconds), "checkpoint_failing", table->save_fails);
}

static uint64_t default_limit(const fps_named_table *table)
{
    return fps_default_memory_bytes(table->service->server->job_memory_bytes);
}

uint64_t fps_table_record_saved_version(const struct fps_table_record *record, uint64_t run)
{
    FPS_EACH (saved, record->runs)
        if (saved->run == run)
            return saved->version;
    return 0;
}

/* Flushes that wait for the same checkpoint share the next one. */
bool fps_named_table_flush(fps_named_table *table, const struct fps_table_query *query,
                           int64_t asked_us, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->life);
    if (!fps_named_table_check(table, query->id, MAX(query->run, 1), error))
        return false;
    /* The caller's version must be recorded as kept, even if it has changed no row. */
    bool is_behind = fps_table_record_saved_version(&table->record, query->run) < query->version;
    return (table->save_began_us > asked_us && !is_behind) ||
           fps_named_table_save(table, table->run, table->record,
                                is_behind ? FPS_SAVE_ALWAYS : FPS_SAVE_CHANGES, error);
}

static bool limit_has_grown(const fps_named_table *table)
{
    return table->record.has_default_limit && !table->save_fails &&
           default_limit(table) > table->record.spec.memory_bytes;
}

bool fps_named_table_needs_tending(const fps_named_table *table)
{
    int64_t now_us = g_get_monotonic_time();
    return table->run != NULL && now_us >= table->retry_us &&
           (is_over(table) || now_us >= table->save_due_us || table->run->needs_base ||
            limit_has_grown(table));
}

void fps_named_table_tend(fps_named_table *table)
{
    g_autoptr(GError) ignored = NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->life);
    struct flexps_spec spec = table->record.spec;
    spec.memory_bytes = default_limit(table);
    if (table->run != NULL && !is_over(table) && limit_has_grown(table))
        fps_named_table_amend(table, spec, true, &ignored);
    else if (table->run != NULL && !is_over(table))
        fps_named_table_save(table, table->run, table->record, FPS_SAVE_OR_COMPACT, &ignored);
    g_clear_error(&ignored);
    fps_named_table_close_if_over(table, &ignored);
    g_autoptr(GMutexLocker) service_locker = g_mutex_locker_new(&table->service->lock);
    table->save_due_us = g_get_monotonic_time() + (int64_t)(spec.checkpoint_seconds * 1e6);
    table->retry_us = table->save_fails ? g_get_monotonic_time() + FPS_US_PER_SECOND : 0;
}

/* The folder is renamed first, so that a crash leaves the table whole or gone. */
static bool erase(const fps_named_table *table, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(table->folder);
    g_autofree char *aside =
        g_strdup_printf("%s/" FPS_DROPPED_PREFIX "%" PRIx64, parent, fps_unique_number());
    if (rename(table->folder, aside) != 0 && errno != ENOENT)
        return fps_fail_errno(error, FPS_FAILED, "cannot remove %s", table->folder);
    fps_sync_parent_dir(aside, NULL);
    fps_remove_tree(aside);
    return true;
}

/* Sealing the shards sends the table's clients to the coordinator at once. */
bool fps_named_table_drop(fps_named_table *table, uint64_t id, const char *by, GError **error)
{
    g_autoptr(GError) ignored = NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->life);
    if ((table->damage == NULL && !fps_named_table_check(table, id, 0, error)) ||
        !erase(table, error))
        return false;
    g_mutex_lock(&table->service->lock);
    clear_record(&table->record);
    g_clear_error(&table->damage);
    g_clear_pointer(&table->losses, g_free);
    g_mutex_unlock(&table->service->lock);
    if (table->run != NULL)
        seal(table->run, &ignored);
    fps_named_table_replace_run(table, NULL);
    g_autofree char *news = g_strconcat("was dropped by ", by, NULL);
    announce(table, "table_dropped", by, news);
    g_clear_error(&ignored);
    fps_user_registry_unshare_table(table->service->server->user_registry, table->name, &ignored);
    return true;
}
