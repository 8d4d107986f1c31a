#include "server/users/user_service.h"

#include "common/base/text.h"
#include "server/catalog/catalog_service.h"
#include "server/users/quota.h"
#include "server/users/user_files.h"
#include "server/users/user_registry.h"

#include <inttypes.h>

#define MIN_WEIGHT 1e-3
#define MAX_WEIGHT 1e6

struct change {
    const fps_request *request;
    char *name;       /* of the user that it has changed */
    const char *type; /* of its event */
    GString *what;    /* the rest of the event's message, after who did it */
};

static json_t *limit_json(uint64_t limit)
{
    return limit > 0 ? fps_json_count(limit) : json_null();
}

/* Others learn a user's name and weight, which they need in order to share, and no more. */
static json_t *user_json(fps_server *server, const struct fps_user *user, bool in_full)
{
    json_t *json = json_pack("{ss ss so sb}", "name", user->name, "role", fps_role_name(user->role),
                             "weight", fps_json_real(user->weight), "revoked", user->is_revoked);
    if (in_full)
        json_object_update_new(
            json, json_pack("{sb so so so so}", "has_token", fps_digest_is_set(&user->token.key),
                            "uid", user->has_uid ? fps_json_count(user->uid) : json_null(),
                            "max_jobs", limit_json(user->max_jobs), "max_bytes",
                            limit_json(user->max_bytes), "used_bytes",
                            user->role == FPS_ROLE_USER
                                ? fps_json_count(fps_quota_used_bytes(server, user->name))
                                : json_null()));
    return json;
}

static void list(void *server, fps_request *request)
{
    const struct fps_principal *caller = &request->caller;
    json_t *all = json_array();
    FPS_EACH (user, caller->users->all)
        json_array_append_new(
            all, user_json(server, user, caller->role == FPS_ROLE_ADMIN || user == caller->user));
    fps_request_reply_json(request, all);
}

struct fps_user *fps_find_named_user(const fps_users *users, const char *name, GError **error)
{
    struct fps_user *found = fps_users_find(users, fps_users_as_owner(users, name));
    if (found != NULL)
        return found;
    g_autofree const char **names = g_new0(const char *, users->all.count + 1);
    FPS_EACH (user, users->all)
        names[user - users->all.at] = user->name;
    const char *nearest = fps_text_nearest(name, names);
    g_autofree char *advice = nearest != NULL ? g_strdup_printf("did you mean \"%s\"?", nearest)
                                              : g_strdup("flexpsctl users lists them");
    fps_set_error(error, FPS_NOT_FOUND, "no user is named \"%.200s\"; %s", name, advice);
    return NULL;
}

static bool check_not_account(const struct fps_user *user, GError **error)
{
    return user->origin != FPS_ACCOUNT_USER ||
           fps_fail(error, FPS_INVALID, "%s is %s, and has the role %s for as long as that is so",
                    user->name,
                    user->role == FPS_ROLE_ADMIN ? "root or the server's own account"
                                                 : "the server's worker_account",
                    fps_role_name(user->role));
}

static bool set_role(struct fps_user *user, const char *name, GError **error)
{
    enum fps_role role = *name != '\0' ? fps_role_parse(name) : (enum fps_role)user->role;
    if (role == FPS_ROLE_NONE) {
        g_autofree char *advice = fps_text_suggest(name, fps_role_names);
        return fps_fail(error, FPS_INVALID, "unknown role \"%.200s\"; %s", name, advice);
    }
    if (role != user->role && user->origin == FPS_TOKEN_FILE_USER)
        return fps_fail(error, FPS_INVALID, "the user of %s.token keeps its role", user->name);
    user->role = role;
    user->max_bytes = role == FPS_ROLE_USER ? user->max_bytes : 0;
    return true;
}

/* A revoked user gives its uid up to the next who needs it. */
static bool set_uid(const fps_users *users, struct fps_user *user, uint64_t uid, GError **error)
{
    struct fps_user *holder = fps_users_find_uid(users, uid);
    if (uid >= UINT32_MAX)
        return fps_fail(error, FPS_INVALID, "a uid is below %" PRIu32, UINT32_MAX);
    if (holder != NULL && holder != user && !holder->is_revoked)
        return check_not_account(holder, error) &&
               fps_fail(error, FPS_CONFLICT, "uid %" PRIu64 " is the user %s; revoke that first",
                        uid, holder->name);
    if (holder != NULL)
        holder->has_uid = false;
    fps_user_set_uid(user, uid);
    return true;
}

static void set_token(struct fps_user *user, struct fps_token_secret secret)
{
    user->token = fps_token_of(&secret);
    if (user->origin == FPS_TOKEN_FILE_USER)
        user->unsaved_secret = secret;
}

static bool set_sent_token(const fps_request *request, struct fps_user *user, GError **error)
{
    const struct fps_user_addition *asked = request->body;
    struct fps_token_secret secret = {0};
    if (!fps_decrypt(&asked->secret, fps_request_token_key(request), &fps_token_secret_schema,
                     &secret, error))
        return false;
    set_token(user, secret);
    return fps_digest_is_set(&secret.random) ||
           fps_fail(error, FPS_INVALID, "the token's secret is missing");
}

static void describe_addition(struct change *change, const struct fps_user *user, bool is_new)
{
    const struct fps_user_addition *asked = change->request->body;
    change->type = is_new ? "user_added" : "user_changed";
    g_string_printf(change->what, "%s %s, with the role %s", is_new ? "added" : "changed",
                    user->name, fps_role_name(user->role));
    if (asked->has_uid)
        g_string_append_printf(change->what, ", the uid %" PRIu64, asked->uid);
    if (fps_size_of(asked->secret.data) > 0)
        g_string_append(change->what, " and a new token");
}

/* A user who comes back has only the token and the uid that this call gives. */
static bool add(void *self, fps_users *users, GError **error)
{
    struct change *change = self;
    const struct fps_user_addition *asked = change->request->body;
    bool has_token = fps_size_of(asked->secret.data) > 0;
    struct fps_user *user = fps_users_find(users, asked->name);
    bool is_new = user == NULL || user->is_revoked;
    if (!fps_check_user_name(asked->name, error))
        return false;
    if (!has_token && !asked->has_uid)
        return fps_fail(error, FPS_INVALID, "a user needs a token or a uid");
    if (user == NULL && users->all.count >= FPS_MAX_USERS)
        return fps_fail(error, FPS_FULL, "there are %d users already", FPS_MAX_USERS);
    if (user == NULL)
        user = fps_users_add(users, asked->name, FPS_ROLE_USER, FPS_ADDED_USER);
    user->has_uid &= !is_new;
    user->is_revoked = false;
    change->name = g_strdup(user->name);
    if (!check_not_account(user, error) || !set_role(user, asked->role, error) ||
        (asked->has_uid && !set_uid(users, user, asked->uid, error)) ||
        (has_token && !set_sent_token(change->request, user, error)))
        return false;
    describe_addition(change, user, is_new);
    return true;
}

static bool check_settings(const struct fps_user *user, const struct fps_user_change *asked,
                           GError **error)
{
    if (asked->weight != 0 && !(asked->weight >= MIN_WEIGHT && asked->weight <= MAX_WEIGHT))
        return fps_fail(error, FPS_INVALID, "a weight is from %g to %.0f", MIN_WEIGHT, MAX_WEIGHT);
    if (user->role == FPS_ROLE_WORKER)
        return fps_fail(error, FPS_INVALID, "%s is a worker, and so runs no jobs", user->name);
    return user->role == FPS_ROLE_USER || asked->max_bytes == 0 ||
           fps_fail(error, FPS_INVALID, "%s is an administrator, whose bytes are not counted",
                    user->name);
}

static bool set(void *self, fps_users *users, GError **error)
{
    struct change *change = self;
    const struct fps_user_change *asked = change->request->body;
    struct fps_user *user = fps_find_named_user(users, asked->name, error);
    if (user == NULL || !check_settings(user, asked, error))
        return false;
    user->weight = asked->weight != 0 ? asked->weight : user->weight;
    user->max_jobs = asked->sets_max_jobs ? MIN(asked->max_jobs, INT64_MAX) : user->max_jobs;
    user->max_bytes = asked->sets_max_bytes ? MIN(asked->max_bytes, INT64_MAX) : user->max_bytes;
    g_autofree char *jobs = g_strdup_printf("%" PRIu64, user->max_jobs);
    g_autofree char *size = g_format_size(user->max_bytes);
    change->name = g_strdup(user->name);
    change->type = "user_changed";
    g_string_printf(change->what, "gave %s the weight %g, and quotas of %s jobs and %s", user->name,
                    user->weight, user->max_jobs > 0 ? jobs : "unlimited",
                    user->max_bytes > 0 ? size : "unlimited bytes");
    return true;
}

/* A token file is replaced too, so that nothing can bring its token back. */
static bool revoke_user(void *self, fps_users *users, GError **error)
{
    struct change *change = self;
    const char *name = ((const struct fps_user_change *)change->request->body)->name;
    struct fps_user *user = fps_users_find(users, name);
    if (user == NULL)
        return fps_find_named_user(users, name, error) != NULL;
    if (!check_not_account(user, error))
        return false;
    if (strcmp(name, FPS_ADMIN) == 0)
        return fps_fail(error, FPS_INVALID,
                        "the servers need admin.token; flexpsctl users add admin replaces it");
    user->is_revoked = true;
    user->token = (struct fps_token){0};
    change->name = g_strdup(name);
    change->type = "user_revoked";
    g_string_printf(change->what, "revoked %s", name);
    if (user->origin == FPS_TOKEN_FILE_USER)
        set_token(user, (struct fps_token_secret){fps_auth_nonce()});
    return true;
}

static void serve_change(void *self, fps_request *request)
{
    fps_server *server = self;
    g_autoptr(GString) what = g_string_new(NULL);
    struct change change = {request, .what = what};
    GError *error = NULL;
    bool ok = fps_user_registry_change(server->user_registry,
                                       request->method == FPS_USERS_ADD   ? add
                                       : request->method == FPS_USERS_SET ? set
                                                                          : revoke_user,
                                       &change, request, &error);
    g_autofree char *name = change.name;
    if (!ok) {
        fps_request_fail(request, error);
        return;
    }
    const char *by = request->caller.user->name;
    fps_catalog_service_event(server->catalog_service, NULL, change.type,
                              json_pack("{ss ss}", "user", name, "by", by), "%s %s", by, what->str);
    g_autoptr(fps_users) users = fps_service_users(server->service);
    json_t *reply = user_json(server, fps_users_find(users, name), true);
    json_object_set_new(reply, "event", json_string(change.type));
    fps_request_reply_json(request, reply);
}

void fps_user_service_route(fps_server *server)
{
    fps_service_route(server->service, FPS_USERS_LIST, server->blocking_queue, list, server);
    for (enum fps_method method = FPS_USERS_ADD; method <= FPS_USERS_REVOKE; method++)
        fps_service_route(server->service, method, server->blocking_queue, serve_change, server);
}
