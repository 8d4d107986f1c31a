#include "server/table/named/table_service.h"

#include "common/base/text.h"
#include "server/table/named/keeper.h"

struct fps_table_service {
    fps_server *server;
    GMutex lock;
    GHashTable *entries; /* by name */
    bool stopping;
};

/* A name has one keeper for as long as it has a table, or a call that concerns it. */
typedef struct entry {
    fps_table_service *service;
    fps_keeper *keeper;
    unsigned users;
} entry;

static void free_entry(void *data)
{
    entry *found = data;
    fps_keeper_free(found->keeper);
    g_free(found);
}

static entry *add_entry(fps_table_service *service, const char *name)
{
    entry *added = g_new(entry, 1);
    *added = (entry){service, .keeper = fps_keeper_new(service->server, name)};
    g_hash_table_insert(service->entries, added->keeper->name, added);
    return added;
}

static entry *acquire(fps_table_service *service, const char *name, bool creating, GError **error)
{
    if (!fps_check_table_name(name, error))
        return NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    entry *found = g_hash_table_lookup(service->entries, name);
    if (service->stopping) {
        fps_set_error(error, FPS_UNREACHABLE, "it is stopping");
        return NULL;
    }
    if (found == NULL && creating && g_hash_table_size(service->entries) >= FPS_MAX_NAMED_TABLES) {
        fps_set_error(error, FPS_FULL, "there are %d tables already", FPS_MAX_NAMED_TABLES);
        return NULL;
    }
    found = found != NULL ? found : add_entry(service, name);
    found->users++;
    return found;
}

static void release(entry *found)
{
    fps_table_service *service = found->service;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    if (--found->users == 0 && !fps_keeper_exists(found->keeper))
        g_hash_table_remove(service->entries, found->keeper->name);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(entry, release)

static int by_name(const void *a, const void *b)
{
    return strcmp((*(entry *const *)a)->keeper->name, (*(entry *const *)b)->keeper->name);
}

static GPtrArray *acquire_all(fps_table_service *service)
{
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)release);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    GHashTableIter at;
    g_hash_table_iter_init(&at, service->entries);
    for (entry *found; g_hash_table_iter_next(&at, NULL, (void **)&found); found->users++)
        g_ptr_array_add(all, found);
    return all;
}

static void suggest_name(fps_table_service *service, const char *name, GError **error)
{
    g_autoptr(GPtrArray) all = acquire_all(service);
    g_autofree const char **names = g_new0(const char *, all->len + 1);
    for (guint i = 0, count = 0; i < all->len; i++)
        if (fps_keeper_exists(((entry *)all->pdata[i])->keeper))
            names[count++] = ((entry *)all->pdata[i])->keeper->name;
    const char *nearest = fps_text_nearest(name, names);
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
    g_autoptr(entry) found = acquire(service, query->name, query->create, &error);
    if (found != NULL && request->method == FPS_TABLES_OPEN)
        fps_keeper_open(found->keeper, query, &description, &error);
    else if (found != NULL && request->method == FPS_TABLES_FLUSH)
        fps_keeper_flush(found->keeper, query, request->arrived_us, &error);
    else if (found != NULL)
        fps_keeper_drop(found->keeper, query->id, &error);
    if (fps_error_status(error) == FPS_NOT_FOUND && query->id == 0)
        suggest_name(service, query->name, &error);
    fps_request_finish(request, &description, error);
    fps_wire_clear(&fps_table_description_schema, &description);
}

static void serve_group(void *service, fps_request *request)
{
    const struct fps_sync_request *sync = request->body;
    struct fps_sync_reply reply = {0};
    GError *error = NULL;
    g_autoptr(entry) found = acquire(service, sync->name, false, &error);
    if (found != NULL && request->method == FPS_GROUP_WAIT)
        fps_keeper_gather(found->keeper, sync, request->arrived_us,
                          fps_request_hold_until_us(request, sync->wait_ms), &reply, &error);
    else if (found != NULL)
        fps_keeper_leave(found->keeper, sync);
    fps_request_finish(request, &reply, error);
    g_free(reply.awaited);
}

static void list(void *service, fps_request *request)
{
    g_autoptr(GPtrArray) all = acquire_all(service);
    g_ptr_array_sort(all, by_name);
    json_t *tables = json_array();
    for (guint i = 0; i < all->len; i++)
        json_array_append_new(tables, fps_keeper_json(((entry *)all->pdata[i])->keeper));
    g_autofree char *json = fps_json_line(tables);
    fps_request_reply(request, &(struct fps_json_reply){json});
}

fps_table_service *fps_table_service_new(fps_server *server)
{
    fps_table_service *service = g_new0(fps_table_service, 1);
    service->server = server;
    service->entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_entry);
    g_autofree char *folder = g_build_filename(server->config->state_dir, "tables", NULL);
    g_autoptr(GDir) tables = g_dir_open(folder, 0, NULL);
    for (const char *name; tables != NULL && (name = g_dir_read_name(tables)) != NULL;) {
        entry *found = acquire(service, name, false, NULL);
        g_clear_pointer(&found, release);
    }
    for (enum fps_method method = FPS_TABLES_OPEN; method <= FPS_GROUP_LEAVE; method++)
        fps_service_route(server->service, method, server->blocking_queue,
                          method == FPS_TABLES_LIST  ? list
                          : method < FPS_TABLES_LIST ? serve_table
                                                     : serve_group,
                          service);
    return service;
}

static void save_in_background(void *data, G_GNUC_UNUSED void *unused)
{
    g_autoptr(entry) found = data;
    fps_keeper_save_in_passing(found->keeper);
}

static void unload(void *data, G_GNUC_UNUSED void *unused)
{
    g_autoptr(entry) found = data;
    fps_keeper_put_away(found->keeper);
}

/* Called with the keeper's lock held. Returns work to post to the blocking queue, or NULL. */
typedef fps_work_fn *visit_fn(fps_keeper *keeper, void *context);

static void visit_all(fps_table_service *service, visit_fn *visit, void *context)
{
    g_autoptr(GPtrArray) all = acquire_all(service);
    for (guint i = all->len; i-- > 0;) {
        fps_keeper *keeper = ((entry *)all->pdata[i])->keeper;
        g_mutex_lock(&keeper->lock);
        fps_work_fn *work = visit(keeper, context);
        g_mutex_unlock(&keeper->lock);
        if (work != NULL)
            fps_work_queue_post(service->server->blocking_queue, work,
                                g_ptr_array_steal_index_fast(all, i), NULL);
    }
}

static fps_work_fn *check_timers(fps_keeper *keeper, G_GNUC_UNUSED void *context)
{
    int64_t now_us = g_get_monotonic_time();
    fps_keeper_check_leases(keeper, now_us);
    if (keeper->run == NULL || now_us < keeper->save_due_us)
        return NULL;
    keeper->save_due_us = INT64_MAX;
    return save_in_background;
}

void fps_table_service_tick(fps_table_service *service)
{
    visit_all(service, check_timers, NULL);
}

struct shutdown_scope {
    bool of_all; /* or else of the runs that use this server */
    uint64_t server_id;
    bool gone;
};

static fps_work_fn *end_run(fps_keeper *keeper, void *context)
{
    const struct shutdown_scope *shutdown_scope = context;
    fps_table_run *run = keeper->run;
    keeper->stopping |= shutdown_scope->of_all;
    g_cond_broadcast(&keeper->changed);
    if (run == NULL ||
        !(shutdown_scope->of_all || fps_table_run_includes(run, shutdown_scope->server_id)))
        return shutdown_scope->of_all ? unload : NULL;
    if (shutdown_scope->gone)
        run->broken = true;
    run->ended = true;
    return unload;
}

void fps_table_service_lose_server(fps_table_service *service, uint64_t server_id, bool gone)
{
    visit_all(service, end_run, &(struct shutdown_scope){false, server_id, gone});
}

static void stop(fps_table_service *service, bool at_once)
{
    g_mutex_lock(&service->lock);
    service->stopping = true;
    g_mutex_unlock(&service->lock);
    visit_all(service, end_run, &(struct shutdown_scope){.of_all = true, .gone = at_once});
}

void fps_table_service_begin_shutdown(fps_table_service *service)
{
    stop(service, false);
}

static fps_work_fn *check_running(fps_keeper *keeper, void *running)
{
    *(bool *)running |= keeper->run != NULL;
    return NULL;
}

bool fps_table_service_can_stop(fps_table_service *service)
{
    bool running = false;
    visit_all(service, check_running, &running);
    return !running;
}

void fps_table_service_halt(fps_table_service *service)
{
    stop(service, true);
}

void fps_table_service_free(fps_table_service *service)
{
    g_hash_table_unref(service->entries);
    g_free(service);
}
