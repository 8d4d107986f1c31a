#include "server/table/clients/table_directory.h"

#include "proto/wire/spec_json.h"

fps_named_table *fps_table_directory_acquire(fps_table_service *service, const char *key,
                                             bool creating, GError **error)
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

void fps_table_directory_release(fps_named_table *table)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->service->lock);
    if (--table->users == 0 && !fps_named_table_exists(table))
        g_hash_table_remove(table->service->tables, table->key);
}

bool fps_table_directory_has(fps_table_service *service, const char *key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    const fps_named_table *table = g_hash_table_lookup(service->tables, key);
    return table != NULL && fps_named_table_exists(table);
}

/* Any account could use the tables from before there were users. Its program would start from an
 * empty table without noticing. */
static bool check_not_hiding(fps_table_service *service, const struct fps_user *user,
                             fps_table_name name, const char *key, GError **error)
{
    return fps_digest_is_set(&user->token.key) || strcmp(user->name, name.owner) != 0 ||
           !fps_table_directory_has(service, name.name) || fps_table_directory_has(service, key) ||
           fps_fail(error, FPS_CONFLICT,
                    "a table of that name is from before there were users; have an administrator "
                    "share it and open " FPS_DEFAULT_USER "/%s, or choose another name",
                    name.name);
}

fps_named_table *fps_table_directory_acquire_for(fps_table_service *service,
                                                 const struct fps_principal *caller,
                                                 const char *reference, enum fps_access needs,
                                                 bool creating, GError **error)
{
    g_auto(fps_table_name) name = {0};
    if (!fps_table_name_parse(reference, caller, &name, error) ||
        !fps_check_access(fps_users_access(caller->users, caller->user, name), needs, name, error))
        return NULL;
    bool is_unowned = fps_owner_has_unowned_tables(name.owner) &&
                      fps_table_directory_has(service, name.name) &&
                      (caller->role == FPS_ROLE_ADMIN || strcmp(name.owner, FPS_DEFAULT_USER) == 0);
    g_autofree char *key = is_unowned ? g_strdup(name.name) : fps_table_key(name);
    if (creating && !is_unowned && !check_not_hiding(service, caller->user, name, key, error))
        return NULL;
    return fps_table_directory_acquire(service, key, creating, error);
}

static int by_name(const void *a, const void *b)
{
    const fps_named_table *first = a, *second = b;
    int order = strcmp(first->name.name, second->name.name);
    return order != 0 ? order : strcmp(first->name.owner, second->name.owner);
}

GStrv fps_table_directory_keys(fps_table_service *service, const struct fps_principal *caller)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(service->tables), by_name);
    g_autoptr(GStrvBuilder) keys = g_strv_builder_new();
    for (const GList *link = all; link != NULL; link = link->next)
        if (fps_named_table_exists(link->data) &&
            fps_named_table_access(link->data, caller) > FPS_NO_ACCESS)
            g_strv_builder_add(keys, ((const fps_named_table *)link->data)->key);
    return g_strv_builder_end(keys);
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

void fps_table_directory_list(void *service, fps_request *request)
{
    const struct fps_principal *caller = &request->caller;
    g_auto(GStrv) keys = fps_table_directory_keys(service, caller);
    json_t *tables = json_array();
    for (char **key = keys; *key != NULL; key++) {
        g_autoptr(fps_named_table) table = fps_table_directory_acquire(service, *key, false, NULL);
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
        fps_table_directory_acquire_for(service, caller, reference, FPS_OWNS, false, NULL);
    return found != NULL && fps_table_directory_has(service, found->key) &&
           fps_table_name_of_key(found->key, table);
}
