#include "server/users/user_registry.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "server/catalog/catalog_service.h"
#include "server/cluster/server_registry.h"
#include "server/users/user_files.h"

#include <inttypes.h>

enum {
    ACCOUNT_CHECK_SECONDS = 10
};

struct fps_user_registry {
    fps_server *server;
    GMutex lock; /* held during a change */
    _Atomic int64_t check_at_us;
};

/* Returns the new revision, or 0. */
static uint64_t commit(fps_user_registry *registry, fps_users_edit_fn *edit, void *self,
                       uint32_t spared, GError **error)
{
    fps_server *server = registry->server;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    g_autoptr(fps_users) current = fps_service_users(server->service);
    g_autoptr(fps_users) users = fps_users_copy(current);
    const char *folder = server->config->state_dir;
    if (!edit(self, users, error) || !fps_user_files_save(folder, users, error))
        return 0;
    if (!fps_user_files_save_tokens(folder, users, error)) {
        fps_user_files_save(folder, current, NULL);
        return 0;
    }
    users->revision++;
    fps_service_set_users(server->service, users, spared);
    return users->revision;
}

bool fps_user_registry_change(fps_user_registry *registry, fps_users_edit_fn *edit, void *self,
                              const fps_request *request, GError **error)
{
    uint64_t revision =
        commit(registry, edit, self, request != NULL ? request->peer.connection : 0, error);
    if (revision != 0)
        fps_heartbeat_service_spread_users(&registry->server->servers->heartbeats, revision);
    return revision != 0;
}

struct new_account {
    uint64_t uid;
    char *name; /* of the account, or NULL; afterwards of the user that was added, or NULL */
};

/* A user of the same name may be another person, so the account then goes by its uid. */
static bool add_account(void *self, fps_users *users, GError **error)
{
    struct new_account *account = self;
    g_autofree char *name = g_steal_pointer(&account->name);
    if (fps_users_find_uid(users, account->uid) != NULL)
        return true;
    if (name == NULL || !fps_check_user_name(name, NULL) || fps_users_find(users, name) != NULL) {
        g_free(name);
        name = g_strdup_printf("uid-%" PRIu64, account->uid);
    }
    if (fps_users_find(users, name) != NULL || users->all.count >= FPS_MAX_USERS)
        return fps_fail(error, FPS_DENIED,
                        "uid %" PRIu64 " is no user's; ask for flexpsctl users add NAME --uid",
                        account->uid);
    fps_user_set_uid(fps_users_add(users, name, FPS_ROLE_USER, FPS_ADDED_USER), account->uid);
    account->name = g_steal_pointer(&name);
    return true;
}

static bool register_uid(void *self, uint64_t uid, GError **error)
{
    fps_user_registry *registry = self;
    struct new_account account = {uid, fps_account_name(uid)};
    bool ok = fps_user_registry_change(registry, add_account, &account, NULL, error);
    g_autofree char *name = account.name;
    if (ok && name != NULL)
        fps_catalog_service_event(registry->server->catalog_service, NULL, "user_added",
                                  json_pack("{ss ss}", "user", name, "by", name),
                                  "%s became a user by calling as uid %" PRIu64, name, uid);
    return ok;
}

static bool drop_stale_uids(G_GNUC_UNUSED void *self, fps_users *users,
                            G_GNUC_UNUSED GError **error)
{
    fps_users_drop_stale_uids(users);
    return true;
}

/* It looks at a copy first, so that it writes only when there is a change. */
static void check_accounts(void *self, G_GNUC_UNUSED void *data)
{
    fps_user_registry *registry = self;
    g_autoptr(fps_users) current = fps_service_users(registry->server->service);
    g_autoptr(fps_users) copy = fps_users_copy(current);
    g_autoptr(GError) error = NULL;
    if (fps_users_drop_stale_uids(copy) &&
        !fps_user_registry_change(registry, drop_stale_uids, NULL, NULL, &error))
        fps_log("%s", error->message);
    for (size_t i = 0; error == NULL && i < copy->all.count; i++) {
        const struct fps_user *user = &current->all.at[i];
        if (user->has_uid && !copy->all.at[i].has_uid)
            fps_catalog_service_event(registry->server->catalog_service, NULL, "user_changed",
                                      json_pack("{ss}", "user", user->name),
                                      "%s has lost uid %" PRIu64
                                      ", which is no longer the account %s",
                                      user->name, user->uid, user->account);
    }
    registry->check_at_us = g_get_monotonic_time() + ACCOUNT_CHECK_SECONDS * FPS_US_PER_SECOND;
}

void fps_user_registry_tick(fps_user_registry *registry)
{
    if (g_get_monotonic_time() < registry->check_at_us)
        return;
    registry->check_at_us = INT64_MAX;
    fps_work_queue_post(registry->server->blocking_queue, check_accounts, registry, NULL);
}

fps_user_registry *fps_user_registry_new(fps_server *server)
{
    fps_user_registry *registry = g_new0(fps_user_registry, 1);
    registry->server = server;
    fps_service_on_unknown_uid(server->service, server->blocking_queue, register_uid, registry);
    check_accounts(registry, NULL);
    return registry;
}

void fps_user_registry_free(fps_user_registry *registry)
{
    g_free(registry);
}

static bool unshare_table(void *table, fps_users *users, G_GNUC_UNUSED GError **error)
{
    fps_users_unshare(users, *(const struct fps_object *)table);
    return true;
}

bool fps_user_registry_unshare_table(fps_user_registry *registry, struct fps_object table,
                                     GError **error)
{
    g_autoptr(fps_users) users = fps_service_users(registry->server->service);
    size_t count = 0;
    return fps_users_shares_of(users, table, &count) == NULL ||
           fps_user_registry_change(registry, unshare_table, &table, NULL, error);
}

/* The first share from `index` on whose job is in the set, or the count. */
static size_t next_share_of(const fps_users *users, GHashTable *ids, size_t index)
{
    while (index < users->shares.count &&
           !(users->shares.at[index].object.is_job &&
             g_hash_table_contains(ids, users->shares.at[index].object.name)))
        index++;
    return index;
}

static bool unshare_jobs(void *ids, fps_users *users, G_GNUC_UNUSED GError **error)
{
    for (size_t i = 0; (i = next_share_of(users, ids, i)) < users->shares.count;)
        fps_users_unshare(users, users->shares.at[i].object);
    return true;
}

/* A share that remains names an owner too, so it gives no access to another's job. */
void fps_user_registry_unshare_jobs(fps_user_registry *registry, const json_t *ids)
{
    g_autoptr(GHashTable) set = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(ids); i++)
        g_hash_table_add(set, (char *)json_string_value(json_array_get(ids, i)));
    g_autoptr(fps_users) users = fps_service_users(registry->server->service);
    g_autoptr(GError) error = NULL;
    if (next_share_of(users, set, 0) < users->shares.count &&
        !fps_user_registry_change(registry, unshare_jobs, set, NULL, &error))
        fps_log("%s", error->message);
}

GStrv fps_user_registry_damaged_files(fps_user_registry *registry)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    g_autoptr(fps_users) users = fps_service_users(registry->server->service);
    return fps_user_files_compare(registry->server->config->state_dir, users);
}

bool fps_user_registry_rewrite(fps_user_registry *registry, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry->lock);
    g_autoptr(fps_users) users = fps_service_users(registry->server->service);
    return fps_user_files_save(registry->server->config->state_dir, users, error);
}

struct fps_token fps_admin_token(const fps_server *server)
{
    g_autoptr(fps_users) users = fps_service_users(server->service);
    const struct fps_user *admin = fps_users_find(users, FPS_ADMIN);
    return admin != NULL ? admin->token : (struct fps_token){0};
}
