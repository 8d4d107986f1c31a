/* Named tables under their owner's quota. The shards of a sparse table are told how far it may
 * grow: by its part of what the quota leaves, which is worked out anew each second. */
#include "common/base/clock.h"
#include "server/table/clients/named_table.h"
#include "server/table/clients/table_service.h"
#include "server/users/quota.h"

static bool may_grow(const fps_named_table *table)
{
    return table->run != NULL && table->record.spec.rows == 0;
}

struct usage {
    uint64_t size_bytes, growing_tables;
};

static struct usage usage_of(fps_table_service *service, const char *owner)
{
    struct usage usage = {0};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    g_autoptr(GList) all = g_hash_table_get_values(service->tables);
    for (const GList *link = all; link != NULL; link = link->next) {
        const fps_named_table *table = link->data;
        if (table->record.id == 0 || strcmp(table->name.owner, owner) != 0)
            continue;
        usage.size_bytes +=
            fps_spec_rows_bytes(&table->record.spec,
                                table->quota_bytes != 0 ? table->counted_rows : table->record.rows);
        usage.growing_tables += may_grow(table);
    }
    return usage;
}

uint64_t fps_table_service_bytes_of(fps_table_service *service, const char *owner)
{
    return usage_of(service, owner).size_bytes;
}

uint64_t fps_named_table_quota(const fps_named_table *table, const struct flexps_spec *spec,
                               uint64_t rows)
{
    uint64_t free_bytes = fps_quota_free_bytes(table->service->server, table->name.owner);
    if (free_bytes == UINT64_MAX || spec->rows > 0)
        return 0;
    uint64_t tables = usage_of(table->service, table->name.owner).growing_tables + !may_grow(table);
    return MAX(fps_spec_rows_bytes(spec, rows) + free_bytes / MAX(tables, 1), 1);
}

bool fps_named_table_needs_quota(const fps_named_table *table, const fps_users *users)
{
    if (!may_grow(table) || g_get_monotonic_time() < table->quota_due_us)
        return false;
    const struct fps_user *owner = fps_users_find(users, table->name.owner);
    return table->quota_bytes != 0 || (owner != NULL && owner->max_bytes > 0);
}

static void record_count(fps_named_table *table, uint64_t rows, uint64_t quota_bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    table->counted_rows = rows;
    table->quota_bytes = quota_bytes;
    table->quota_due_us = g_get_monotonic_time() + FPS_US_PER_SECOND;
}

void fps_named_table_update_quota(fps_named_table *table)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->life);
    fps_table_run *run = table->run;
    uint64_t rows = 0;
    if (run == NULL || run->has_ended || !fps_table_run_count_rows(run, &rows)) {
        record_count(table, table->counted_rows, table->quota_bytes);
        return;
    }
    record_count(table, rows, MAX(table->quota_bytes, 1));
    record_count(table, rows, fps_named_table_quota(table, &table->record.spec, rows));
    g_autoptr(GError) ignored = NULL;
    g_autoptr(GMutexLocker) move_locker = g_mutex_locker_new(&run->move_lock);
    if (run->client.definition.quota_bytes == table->quota_bytes)
        return;
    run->client.definition.quota_bytes = table->quota_bytes;
    fps_table_client_open(&run->client, &ignored);
}
