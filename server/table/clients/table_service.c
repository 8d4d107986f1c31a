#include "server/table/clients/table_service.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/store/atomic_file.h"
#include "server/table/clients/table_directory.h"

#include <inttypes.h>

enum {
    OWN_PAUSE_SECONDS = 1
};

static void suggest_name(fps_table_service *service, const struct fps_principal *caller,
                         const char *name, GError **error)
{
    g_auto(GStrv) names = fps_table_directory_keys(service, caller);
    const char *nearest = NULL;
    for (char **one = names; *one != NULL; one++) {
        g_autofree char *key = *one;
        *one = fps_table_reference(key, fps_user_as_owner(caller->user));
        if (strchr(*one, '/') != NULL && strcmp(strchr(*one, '/') + 1, name) == 0)
            nearest = *one;
    }
    nearest = nearest != NULL ? nearest : fps_text_nearest(name, (const char *const *)names);
    if (nearest != NULL) {
        g_clear_error(error);
        fps_set_error(error, FPS_NOT_FOUND, "no such table; did you mean \"%s\"?", nearest);
    }
}

/* Another user's `create` only checks the spec: it makes no table, and changes no limit. */
static bool open_table(fps_named_table *table, fps_request *request,
                       struct fps_table_description *description, GError **error)
{
    struct fps_table_query *query = request->body;
    query->only_checks_spec = fps_named_table_access(table, &request->caller) < FPS_OWNS;
    query->only_reads = fps_named_table_access(table, &request->caller) < FPS_MAY_WRITE;
    if (query->only_checks_spec) {
        query->spec.memory_bytes = 0;
        query->spec.checkpoint_seconds = 0;
    }
    return request->method == FPS_TABLES_OPEN
               ? fps_named_table_open(table, query, description, error)
               : fps_named_table_snapshot(table, query, description, error);
}

static void serve_table(void *service, fps_request *request)
{
    const struct fps_table_query *query = request->body;
    struct fps_table_description description = {0};
    GError *error = NULL;
    enum fps_access needs = request->method == FPS_TABLES_DROP    ? FPS_OWNS
                            : request->method == FPS_TABLES_FLUSH ? FPS_MAY_WRITE
                                                                  : FPS_MAY_READ;
    g_autoptr(fps_named_table) table = fps_table_directory_acquire_for(
        service, &request->caller, query->name, needs, query->create, &error);
    if (table != NULL && needs == FPS_MAY_READ)
        open_table(table, request, &description, &error);
    else if (table != NULL && request->method == FPS_TABLES_FLUSH)
        fps_named_table_flush(table, query, request->arrived_us, &error);
    else if (table != NULL)
        fps_named_table_drop(table, query->id, request->caller.user->name, &error);
    if (fps_error_status(error) == FPS_NOT_FOUND && query->id == 0)
        suggest_name(service, &request->caller, query->name, &error);
    fps_request_finish(request, &description, error);
    fps_wire_clear(&fps_table_description_schema, &description);
}

bool fps_table_service_load(fps_table_service *service, const char *key, char **losses)
{
    g_autoptr(GError) ignored = NULL;
    g_autoptr(fps_named_table) table = fps_table_directory_has(service, key)
                                           ? fps_table_directory_acquire(service, key, false, NULL)
                                           : NULL;
    struct fps_table_description description = {0};
    bool ok = table != NULL &&
              fps_named_table_open(table, &(struct fps_table_query){0}, &description, &ignored);
    *losses = g_steal_pointer(&description.losses);
    fps_wire_clear(&fps_table_description_schema, &description);
    return ok;
}

json_t *fps_table_service_json(fps_table_service *service)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    g_autoptr(GList) all = g_hash_table_get_values(service->tables);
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
        g_auto(fps_table_name) parts = {0};
        fps_named_table *table = fps_table_name_of_key(name, &parts)
                                     ? fps_table_directory_acquire(service, name, false, NULL)
                                     : NULL;
        if (table != NULL && table->record.is_open)
            fps_named_table_announce_rollback(
                table, "the coordinator did not close it; any later pushes are lost");
        server->stored_table_bytes += table != NULL ? fps_named_table_stored_bytes(table) : 0;
        g_clear_pointer(&table, fps_table_directory_release);
    }
    for (enum fps_method method = FPS_TABLES_OPEN; method <= FPS_GROUP_LEAVE; method++)
        fps_service_route(server->service, method, server->blocking_queue,
                          method == FPS_TABLES_LIST  ? fps_table_directory_list
                          : method < FPS_TABLES_LIST ? serve_table
                                                     : fps_group_service_serve,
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

static void update_quota(G_GNUC_UNUSED void *self, void *data)
{
    g_autoptr(fps_named_table) table = data;
    fps_named_table_update_quota(table);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    table->is_counted = false;
}

/* `is_posted` stays set until the call has run. */
static void post_once(fps_named_table *table, bool *is_posted, fps_work_fn *call)
{
    if (*is_posted)
        return;
    *is_posted = true;
    table->users++;
    fps_work_queue_post(table->service->server->blocking_queue, call, NULL, table);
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
    g_autoptr(GList) all = g_hash_table_get_values(service->tables);
    int64_t now_us = g_get_monotonic_time();
    g_autoptr(fps_users) users = fps_service_users(service->server->service);
    uint64_t stored_bytes = 0;
    for (const GList *link = all; link != NULL; link = link->next) {
        fps_named_table *table = link->data;
        stored_bytes += fps_named_table_stored_bytes(table);
        check_leases(table, now_us, now_us - service->checked_us);
        if (fps_named_table_needs_tending(table))
            post_once(table, &table->is_tended, tend);
        if (fps_named_table_needs_quota(table, users))
            post_once(table, &table->is_counted, update_quota);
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
    g_autoptr(GList) all = g_hash_table_get_values(service->tables);
    for (const GList *link = all; link != NULL; link = link->next)
        if (((const fps_named_table *)link->data)->run != NULL)
            return false;
    return true;
}

/* A table that is being opened gets its run later, so each is tended once more. */
void fps_table_service_halt(fps_table_service *service)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    g_autoptr(GList) all = g_hash_table_get_values(service->tables);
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
