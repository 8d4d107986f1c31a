#include "server/table/clients/table_service.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/store/atomic_file.h"
#include "proto/wire/spec_json.h"
#include "server/table/clients/named_table.h"

#include <inttypes.h>

enum {
    OWN_PAUSE_SECONDS = 1
};

static fps_named_table *acquire(fps_table_service *service, const char *name, bool creating,
                                GError **error)
{
    if (!fps_check_table_name(name, error))
        return NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    fps_named_table *table = g_hash_table_lookup(service->tables, name);
    if (table == NULL && creating && g_hash_table_size(service->tables) >= FPS_MAX_NAMED_TABLES) {
        fps_set_error(error, FPS_FULL, "there are %d tables already", FPS_MAX_NAMED_TABLES);
        return NULL;
    }
    if (table == NULL) {
        table = fps_named_table_new(service, name);
        g_hash_table_insert(service->tables, table->name, table);
    }
    table->users++;
    return table;
}

static void release(fps_named_table *table)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    if (--table->users == 0 && !fps_named_table_exists(table))
        g_hash_table_remove(table->service->tables, table->name);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_named_table, release)

/* The caller holds the lock. */
static GList *all_tables(fps_table_service *service)
{
    return g_hash_table_get_values(service->tables);
}

static GPtrArray *list_names(fps_table_service *service)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    g_autoptr(GList) keys =
        g_list_sort(g_hash_table_get_keys(service->tables), (GCompareFunc)strcmp);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const GList *key = keys; key != NULL; key = key->next)
        if (fps_named_table_exists(g_hash_table_lookup(service->tables, key->data)))
            g_ptr_array_add(names, g_strdup(key->data));
    g_ptr_array_add(names, NULL);
    return names;
}

static void suggest_name(fps_table_service *service, const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = list_names(service);
    const char *nearest = fps_text_nearest(name, (const char *const *)names->pdata);
    if (nearest != NULL) {
        g_clear_error(error);
        fps_set_error(error, FPS_NOT_FOUND, "no such table; did you mean \"%s\"?", nearest);
    }
}

static void serve_table(void *service, fps_request *request)
{
    const struct fps_table_query *query = request->body;
    struct fps_table_description description = {0};
    GError *error = NULL;
    g_autoptr(fps_named_table) table = acquire(service, query->name, query->create, &error);
    if (table != NULL && request->method == FPS_TABLES_OPEN)
        fps_named_table_open(table, query, &description, &error);
    else if (table != NULL && request->method == FPS_TABLES_SNAPSHOT)
        fps_named_table_snapshot(table, query, &description, &error);
    else if (table != NULL && request->method == FPS_TABLES_FLUSH)
        fps_named_table_flush(table, query, request->arrived_us, &error);
    else if (table != NULL)
        fps_named_table_drop(table, query->id, &error);
    if (fps_error_status(error) == FPS_NOT_FOUND && query->id == 0)
        suggest_name(service, query->name, &error);
    fps_request_finish(request, &description, error);
    fps_wire_clear(&fps_table_description_schema, &description);
}

/* Called and returns with the lock held. Returns whether there was a step to commit. If that fails
 * the run is over, which is what the members are told. */
static bool commit_step(fps_named_table *table)
{
    struct fps_commit commit = {0};
    uint64_t clock = 0;
    if (table->is_committing || !fps_group_next_step(&table->group, &commit, &clock))
        return false;
    fps_table_run *run = fps_table_run_ref(table->run);
    uint64_t id = run->id;
    table->is_committing = true;
    g_mutex_unlock(&table->service->lock);
    g_autoptr(GError) ignored = NULL;
    bool ok = fps_table_client_commit(&run->client, &commit, NULL, &ignored);
    fps_table_run_unref(run);
    g_mutex_lock(&table->service->lock);
    table->is_committing = false;
    if (ok && table->run != NULL && table->run->id == id)
        fps_group_end_step(&table->group, clock, commit.round + 1);
    fps_wire_clear(&fps_commit_schema, &commit);
    g_cond_broadcast(&table->changed);
    return true;
}

static void break_cycles(fps_named_table *table, size_t rank)
{
    g_autoptr(GList) all = all_tables(table->service);
    for (const GList *link = all; link != NULL; link = link->next) {
        fps_named_table *other = link->data;
        uint64_t before = other->group.changes;
        if (other != table && (table->group.has_rejoined || other->group.has_rejoined))
            fps_group_break_cycles(&table->group, rank, &other->group);
        if (other->group.changes != before)
            g_cond_broadcast(&other->changed);
    }
}

/* Holds a member's call until its wait is over, or its time. The first member that finds a step due
 * has the servers commit it. */
static bool await(fps_named_table *table, const fps_request *request, struct fps_sync_reply *reply,
                  GError **error)
{
    const struct fps_sync_request *member = request->body;
    int64_t until_us = fps_request_hold_until_us(request, member->wait_ms);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    for (bool last = false; fps_named_table_check(table, member->id, MAX(member->run, 1), error);) {
        uint64_t before = table->group.changes;
        g_clear_pointer(&reply->awaited, g_free);
        if (!fps_group_hear(&table->group, member, request->arrived_us, g_get_monotonic_time(),
                            reply, error))
            return false;
        if (!reply->passed)
            break_cycles(table, member->rank);
        if (table->group.changes != before)
            g_cond_broadcast(&table->changed);
        if (reply->passed || last)
            return true;
        if (!commit_step(table) && table->group.changes == before)
            last = !g_cond_wait_until(&table->changed, &table->service->lock, until_us);
    }
    return false;
}

static void serve_group(void *self, fps_request *request)
{
    fps_table_service *service = self;
    struct fps_sync_reply reply = {0};
    GError *error = NULL;
    g_autoptr(fps_named_table) table =
        acquire(service, ((const struct fps_sync_request *)request->body)->name, false, &error);
    if (table != NULL && request->method == FPS_GROUP_WAIT) {
        await(table, request, &reply, &error);
    } else if (table != NULL) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
        fps_group_leave(&table->group, request->body);
        g_cond_broadcast(&table->changed);
    }
    fps_request_finish(request, &reply, error);
    g_free(reply.awaited);
}

/* NULL if there is no table. */
static json_t *describe(fps_named_table *table)
{
    g_mutex_lock(&table->service->lock);
    g_autoptr(fps_table_run) run = table->run != NULL ? fps_table_run_ref(table->run) : NULL;
    struct flexps_spec spec = table->record.spec;
    uint64_t rows = table->record.rows;
    json_t *json = NULL;
    if (table->damage != NULL)
        json = json_pack("{ss ss so}", "name", table->name, "state", "damaged", "error",
                         fps_json_text(table->damage->message));
    else if (table->record.id != 0)
        json = json_pack("{ss ss so so ss}", "name", table->name, "state",
                         run != NULL ? "open" : "stored", "spec", fps_spec_json(&spec), "clients",
                         fps_json_count(fps_group_members(&table->group)), "saved",
                         table->record.saved);
    g_mutex_unlock(&table->service->lock);
    if (spec.width == 0)
        return json;
    if (run != NULL && spec.rows == 0)
        fps_table_run_count_rows(run, &rows);
    json_object_update_new(
        json,
        json_pack("{so so so}", "servers",
                  fps_json_count(run != NULL ? fps_table_run_server_count(run) : 0), "rows",
                  fps_json_count(rows), "bytes", fps_json_count(fps_spec_rows_bytes(&spec, rows))));
    return json;
}

static void list(void *service, fps_request *request)
{
    g_autoptr(GPtrArray) names = list_names(service);
    json_t *tables = json_array();
    for (char **name = (char **)names->pdata; *name != NULL; name++) {
        g_autoptr(fps_named_table) table = acquire(service, *name, false, NULL);
        json_array_append_new(tables, describe(table));
    }
    g_autofree char *json = fps_json_line(tables);
    fps_request_reply(request, &(struct fps_json_reply){json});
}

bool fps_table_service_load(fps_table_service *service, const char *name, char **losses)
{
    g_autoptr(GError) ignored = NULL;
    g_autoptr(fps_named_table) table = acquire(service, name, false, &ignored);
    struct fps_table_description description = {0};
    bool ok =
        table != NULL && fps_named_table_open(table, &(struct fps_table_query){.name = table->name},
                                              &description, &ignored);
    *losses = g_steal_pointer(&description.losses);
    fps_wire_clear(&fps_table_description_schema, &description);
    return ok;
}

json_t *fps_table_service_json(fps_table_service *service)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    g_autoptr(GList) all = all_tables(service);
    json_t *tables = json_array();
    for (const GList *link = all; link != NULL; link = link->next)
        if (((const fps_named_table *)link->data)->record.id != 0)
            json_array_append_new(tables, fps_named_table_json(link->data));
    return tables;
}

fps_table_service *fps_table_service_new(fps_server *server)
{
    fps_table_service *service = g_new0(fps_table_service, 1);
    service->server = server;
    service->checked_us = g_get_monotonic_time();
    service->tables =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)fps_named_table_free);
    g_autofree char *folder = g_build_filename(server->config->state_dir, "tables", NULL);
    g_autoptr(GDir) tables = g_dir_open(folder, 0, NULL);
    for (const char *name; tables != NULL && (name = g_dir_read_name(tables)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_str_has_prefix(name, FPS_DROPPED_PREFIX))
            fps_remove_tree(path);
        fps_named_table *table = acquire(service, name, false, NULL);
        if (table != NULL && table->record.is_open)
            fps_named_table_announce_rollback(
                table, "the coordinator did not close it; any later pushes are lost");
        server->stored_table_bytes += table != NULL ? fps_named_table_stored_bytes(table) : 0;
        g_clear_pointer(&table, release);
    }
    for (enum fps_method method = FPS_TABLES_OPEN; method <= FPS_GROUP_LEAVE; method++)
        fps_service_route(server->service, method, server->blocking_queue,
                          method == FPS_TABLES_LIST  ? list
                          : method < FPS_TABLES_LIST ? serve_table
                                                     : serve_group,
                          service);
    return service;
}

static void tend(G_GNUC_UNUSED void *self, void *data)
{
    g_autoptr(fps_named_table) table = data;
    fps_named_table_tend(table);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    table->is_tended = false;
}

/* If the server itself was stopped, the silence was not the clients'. */
static void check_leases(fps_named_table *table, int64_t now_us, int64_t gap_us)
{
    if (gap_us > OWN_PAUSE_SECONDS * FPS_US_PER_SECOND)
        fps_group_extend_leases(&table->group, gap_us);
    for (int64_t rank; (rank = fps_group_expire(&table->group, now_us)) >= 0;) {
        fps_named_table_announce(table, "client_dead",
                                 "goes on without its client of rank %" PRId64, rank);
        g_cond_broadcast(&table->changed);
    }
}

void fps_table_service_tick(fps_table_service *service)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    g_autoptr(GList) all = all_tables(service);
    int64_t now_us = g_get_monotonic_time();
    uint64_t stored_bytes = 0;
    for (const GList *link = all; link != NULL; link = link->next) {
        fps_named_table *table = link->data;
        stored_bytes += fps_named_table_stored_bytes(table);
        check_leases(table, now_us, now_us - service->checked_us);
        if (table->is_tended || !fps_named_table_needs_tending(table))
            continue;
        table->is_tended = true;
        table->users++;
        fps_work_queue_post(service->server->blocking_queue, tend, NULL, table);
    }
    service->checked_us = now_us;
    service->server->stored_table_bytes = stored_bytes;
}

void fps_table_service_begin_shutdown(fps_table_service *service)
{
    service->stopping = true;
    fps_table_service_tick(service);
}

bool fps_table_service_can_stop(fps_table_service *service)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    g_autoptr(GList) all = all_tables(service);
    for (const GList *link = all; link != NULL; link = link->next)
        if (((const fps_named_table *)link->data)->run != NULL)
            return false;
    return true;
}

/* A table that is being opened gets its run later, so each is tended once more. */
void fps_table_service_halt(fps_table_service *service)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    g_autoptr(GList) all = all_tables(service);
    service->stopping = true;
    for (const GList *link = all; link != NULL; link = link->next) {
        fps_named_table *table = link->data;
        if (table->run != NULL)
            table->run->client.is_broken = true;
        table->users++;
        fps_work_queue_post(service->server->blocking_queue, tend, NULL, table);
    }
}

void fps_table_service_free(fps_table_service *service)
{
    g_hash_table_unref(service->tables);
    g_free(service);
}
