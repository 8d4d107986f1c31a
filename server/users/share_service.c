/* The method users.share. */
#include "server/catalog/catalog_service.h"
#include "server/table/clients/table_service.h"
#include "server/users/job_access.h"
#include "server/users/user_registry.h"
#include "server/users/user_service.h"

struct sharing {
    const struct fps_share_request *asked;
    struct fps_object object; /* it owns the texts */
    char *title;              /* the job's name, or the table's */
};

static bool find_job(fps_server *server, const fps_request *request, struct sharing *sharing,
                     GError **error)
{
    g_autoptr(fps_catalog) catalog = fps_catalog_open(server->config->state_dir, error);
    g_auto(fps_catalog_job) job = {0};
    if (catalog == NULL ||
        !fps_resolve_job(catalog, (struct fps_job_reference){.text = sharing->asked->object},
                         &request->caller, FPS_OWNS, &job, error))
        return false;
    const struct fps_submission *submission = &job.record.submission;
    g_autoptr(json_t) summary = json_loads(job.record.summary, 0, NULL);
    sharing->object =
        (struct fps_object){true, g_strdup(submission->owner), g_strdup(submission->id)};
    sharing->title = g_strdup(fps_json_text_at(summary, "name"));
    return true;
}

/* A table's name goes before a job's, since a job has an id too. */
static bool find_object(fps_server *server, const fps_request *request, struct sharing *sharing,
                        GError **error)
{
    const char *reference = sharing->asked->object;
    if (fps_table_service_find_own(server->table_service, &request->caller, reference,
                                   &sharing->object)) {
        sharing->title = g_strdup(sharing->object.name);
        return true;
    }
    if (find_job(server, request, sharing, error))
        return true;
    if (fps_error_status(*error) != FPS_NOT_FOUND)
        return false;
    g_clear_error(error);
    return strchr(reference, '/') != NULL && request->caller.role != FPS_ROLE_ADMIN
               ? fps_fail(error, FPS_DENIED, "only its owner may share %.200s", reference)
               : fps_fail(error, FPS_NOT_FOUND, "you have no table or job named \"%.200s\"",
                          reference);
}

static bool check_room(const fps_users *users, const char *owner, GError **error)
{
    size_t count = 0;
    FPS_EACH (share, users->shares)
        count += strcmp(share->object.owner, owner) == 0;
    return (count <= FPS_MAX_SHARES_OF_OWNER && users->shares.count <= FPS_MAX_SHARES) ||
           fps_fail(error, FPS_FULL,
                    "an owner may have %d shares, and all together %d; revoke some",
                    FPS_MAX_SHARES_OF_OWNER, FPS_MAX_SHARES);
}

static bool apply(void *self, fps_users *users, GError **error)
{
    const struct sharing *sharing = self;
    const struct fps_share_request *asked = sharing->asked;
    const struct fps_user *user = fps_find_named_user(users, asked->user, error);
    if (user == NULL)
        return false;
    if (!asked->revoke && (user->role == FPS_ROLE_WORKER || user->is_revoked))
        return fps_fail(error, FPS_INVALID, "%s %s", user->name,
                        user->is_revoked ? "has been revoked" : "is a worker, and no user");
    fps_users_share(users, sharing->object, user->name,
                    asked->revoke  ? FPS_NO_ACCESS
                    : asked->write ? FPS_MAY_WRITE
                                   : FPS_MAY_READ);
    return check_room(users, sharing->object.owner, error);
}

static json_t *details_of(const struct sharing *sharing, const char *by)
{
    const struct fps_share_request *asked = sharing->asked;
    return json_pack("{ss so ss ss ss}", sharing->object.is_job ? "job" : "table",
                     sharing->object.name, "owner", fps_json_text(sharing->object.owner), "user",
                     asked->user, "access",
                     asked->revoke  ? "none"
                     : asked->write ? "write"
                                    : "read",
                     "by", by);
}

static void announce(fps_server *server, const struct sharing *sharing, const char *by)
{
    const struct fps_share_request *asked = sharing->asked;
    fps_catalog_service_event(
        server->catalog_service, sharing->object.is_job ? sharing->object.name : NULL,
        asked->revoke ? "share_revoked" : "shared", details_of(sharing, by),
        "%s %s %s %s/%s with %s%s", by, asked->revoke ? "stopped sharing" : "shared",
        sharing->object.is_job ? "job" : "table", sharing->object.owner, sharing->title,
        asked->user, asked->write ? ", who may write" : "");
}

static void share(void *self, fps_request *request)
{
    fps_server *server = self;
    struct sharing sharing = {.asked = request->body};
    GError *error = NULL;
    if (sharing.asked->write && sharing.asked->revoke) {
        fps_request_refuse(request, FPS_INVALID, "a share is either given to write, or revoked");
    } else if (find_object(server, request, &sharing, &error) &&
               fps_user_registry_change(server->user_registry, apply, &sharing, request, &error)) {
        announce(server, &sharing, request->caller.user->name);
        json_t *reply = details_of(&sharing, request->caller.user->name);
        json_object_set_new(reply, "name", fps_json_text(sharing.title));
        fps_request_reply_json(request, reply);
    } else {
        fps_request_fail(request, error);
    }
    g_free(sharing.object.owner);
    g_free(sharing.object.name);
    g_free(sharing.title);
}

void fps_share_service_route(fps_server *server)
{
    fps_service_route(server->service, FPS_USERS_SHARE, server->blocking_queue, share, server);
}
