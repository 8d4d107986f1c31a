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

static fps_named_table *acquire(fps_table_service *service, const char *key, bool creating,
                                GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    fps_named_table *table = g_hash_table_lookup(service->tables, key);
    if (table == NULL && creating && g_hash_table_size(service->tables) >= FPS_MAX_NAMED_TABLES) {
        fps_set_error(error, FPS_FULL, "there are %d tables already", FPS_MAX_NAMED_TABLES);
        return NULL;
    }
    if (table == NULL) {
        table = fps_named_table_new(service, key);
        g_hash_table_insert(service->tables, table->key, table);
    }
    table->users++;
    return table;
}

static void release(fps_named_table *table)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    if (--table->users == 0 && !fps_named_table_exists(table))
        g_hash_table_remove(table->service->tables, table->key);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_named_table, release)

/* The caller holds the lock. */
static GList *all_tables(fps_table_service *service)
{
    return g_hash_table_get_values(service->tables);
}

static bool has_table(fps_table_service *service, const char *key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    const fps_named_table *table = g_hash_table_lookup(service->tables, key);
    return table != NULL && fps_named_table_exists(table);
}

/* The table need not exist. A refusal does not tell whether it does. */
static fps_named_table *acquire_for(fps_table_service *service, const struct fps_principal *caller,
                                    const char *reference, enum fps_access needs, bool creating,
                                    GError **error)
{
    g_auto(fps_table_name) name = {0};
    if (!fps_table_name_parse(reference, caller, &name, error) ||
        !fps_check_access(fps_users_access(caller->users, caller->user, name), needs, name, error))
        return NULL;
    bool is_unowned = fps_owner_has_unowned_tables(name.owner) && has_table(service, name.name) &&
                      (caller->role == FPS_ROLE_ADMIN || strcmp(name.owner, FPS_DEFAULT_USER) == 0);
    g_autofree char *key = is_unowned ? g_strdup(name.name) : fps_table_key(name);
    return acquire(service, key, creating, error);
}

static enum fps_access access_to(const fps_named_table *table, const struct fps_principal *caller)
{
    return fps_users_access(caller->users, caller->user, table->name);
}

static int by_name(const void *a, const void *b)
{
    const fps_named_table *first = a, *second = b;
    int order = strcmp(first->name.name, second->name.name);
    return order != 0 ? order : strcmp(first->name.owner, second->name.owner);
}

/* Of the tables that the caller may read. */
static GStrv list_keys(fps_table_service *service, const struct fps_principal *caller)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    g_autoptr(GList) all = g_list_sort(all_tables(service), by_name);
    g_autoptr(GStrvBuilder) keys = g_strv_builder_new();
    for (const GList *link = all; link != NULL; link = link->next)
        if (fps_named_table_exists(link->data) && access_to(link->data, caller) > FPS_NO_ACCESS)
            g_strv_builder_add(keys, ((const fps_named_table *)link->data)->key);
    return g_strv_builder_end(keys);
}

static void suggest_name(fps_table_service *service, const struct fps_principal *caller,
                         const char *name, GError **error)
{
    g_auto(GStrv) names = list_keys(service, caller);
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
    query->only_checks_spec = access_to(table, &request->caller) < FPS_OWNS;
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
    g_autoptr(fps_named_table) table =
        acquire_for(service, &request->caller, query->name, needs, query->create, &error);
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
    g_autoptr(fps_named_table) table = acquire_for(
        service, &request->caller, ((const struct fps_sync_request *)request->body)->name,
        FPS_MAY_WRITE, false, &error);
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
static json_t *describe(fps_named_table *table, const char *name)
{
    g_mutex_lock(&table->service->lock);
    g_autoptr(fps_table_run) run = table->run != NULL ? fps_table_run_ref(table->run) : NULL;
    struct flexps_spec spec = table->record.spec;
    uint64_t rows = table->record.rows;
    json_t *json = NULL;
    if (table->damage != NULL)
        json = json_pack("{ss ss so}", "name", name, "state", "damaged", "error",
                         fps_json_text(table->damage->message));
    else if (table->record.id != 0)
        json = json_pack("{ss ss so so ss}", "name", name, "state", run != NULL ? "open" : "stored",
                         "spec", fps_spec_json(&spec), "clients",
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

static json_t *shares_json(const fps_users *users, const fps_named_table *table)
{
    json_t *json = json_object();
    size_t count = 0;
    const struct fps_share *shares = fps_users_shares_of(users, table->name, &count);
    for (size_t i = 0; i < count; i++)
        json_object_set_new(json, shares[i].user,
                            json_string(shares[i].may_write ? "write" : "read"));
    return json;
}

static void list(void *service, fps_request *request)
{
    const struct fps_principal *caller = &request->caller;
    g_auto(GStrv) keys = list_keys(service, caller);
    json_t *tables = json_array();
    for (char **key = keys; *key != NULL; key++) {
        g_autoptr(fps_named_table) table = acquire(service, *key, false, NULL);
        g_autofree char *name = fps_table_reference(*key, fps_user_as_owner(caller->user));
        json_t *json = describe(table, name);
        json_object_update_new(json, json_pack("{ss ss so}", "owner", table->name.owner, "folder",
                                               *key, "shares", shares_json(caller->users, table)));
        json_array_append_new(tables, json);
    }
    fps_request_reply_json(request, tables);
}

bool fps_table_service_find_own(fps_table_service *service, const struct fps_principal *caller,
                                const char *reference, struct fps_object *table)
{
    g_autoptr(fps_named_table) found =
        acquire_for(service, caller, reference, FPS_OWNS, false, NULL);
    return found != NULL && has_table(service, found->key) &&
           fps_table_name_of_key(found->key, table);
}

bool fps_table_service_load(fps_table_service *service, const char *key, char **losses)
{
    g_autoptr(GError) ignored = NULL;
    g_autoptr(fps_named_table) table =
        has_table(service, key) ? acquire(service, key, false, NULL) : NULL;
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
        g_auto(fps_table_name) parts = {0};
        fps_named_table *table =
            fps_table_name_of_key(name, &parts) ? acquire(service, name, false, NULL) : NULL;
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
    g_autoptr(GList) all = all_tables(service);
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
