#include "server/cluster/heartbeat_service.h"

#include "common/base/clock.h"
#include "proto/net/address.h"
#include "proto/rpc/heartbeat.h"
#include "server/catalog/catalog_service.h"

enum {
    SPREAD_MS = 2000
};

void fps_heartbeat_service_event(const struct fps_heartbeat_service *heartbeats, const char *name,
                                 const char *type, const char *message)
{
    const char *noun = fps_membership_noun(&heartbeats->membership);
    g_autofree char *whole_type = g_strjoin("_", noun, type, NULL);
    fps_catalog_service_event(heartbeats->server->catalog_service, NULL, whole_type,
                              json_pack("{ss}", noun, name), "%s %s %s", noun, name, message);
}

static void on_change(void *self, struct fps_worker_entry *entry, enum fps_membership_change change)
{
    static const struct {
        const char *type, *message;
    } words[] = {
        [FPS_MEMBERSHIP_JOINED] = {"joined", "joined"},
        [FPS_MEMBERSHIP_SUSPECTED] = {"suspect", "has gone quiet"},
        [FPS_MEMBERSHIP_RECOVERED] = {"recovered", "is back"},
        [FPS_MEMBERSHIP_DIED] = {"dead", "is given up for dead"},
        [FPS_MEMBERSHIP_LEFT] = {"left", "left"},
    };
    const struct fps_heartbeat_service *heartbeats = self;
    fps_heartbeat_service_event(heartbeats, entry->name, words[change].type, words[change].message);
    heartbeats->changed(heartbeats->self, entry, change);
}

static void list_runs(const struct fps_heartbeat_service *heartbeats,
                      const struct fps_worker_entry *entry, struct fps_heartbeat_reply *reply)
{
    FPS_EACH (run, heartbeats->reply->runs)
        if (heartbeats->may_know == NULL || heartbeats->may_know(heartbeats->self, entry, *run))
            *fps_list_add(reply->runs) = *run;
}

static bool try_heartbeat(void *self, fps_request *request, bool last_chance)
{
    const struct fps_heartbeat_service *heartbeats = self;
    const struct fps_heartbeat_request *heartbeat = request->body;
    const struct fps_worker_entry *entry = fps_membership_find(&heartbeats->membership, heartbeat);
    if (entry == NULL) {
        fps_request_refuse(request, FPS_STALE,
                           "the sender has left the cluster, or its lease expired");
        return true;
    }
    bool is_drained = entry->drain_state == FPS_DRAINED;
    struct fps_heartbeat_reply reply = {entry->id,
                                        (is_drained ? 0 : heartbeats->reply->generation) ^
                                            entry->id ^ entry->calibration_epoch << 32,
                                        .calibration_epoch = entry->calibration_epoch,
                                        .available_bytes = entry->available_bytes,
                                        .store_epoch = heartbeats->server->store_epoch};
    g_autoptr(fps_users) users = fps_service_users(heartbeats->server->service);
    bool lacks_users =
        heartbeats->membership.of_servers && heartbeat->users_revision != users->revision;
    if (!last_chance && !lacks_users && reply.generation == heartbeat->generation)
        return false;
    if (!is_drained)
        list_runs(heartbeats, entry, &reply);
    if (lacks_users)
        reply.users = fps_encrypt(&fps_users_schema, users, fps_request_token_key(request));
    fps_request_reply(request, &reply);
    fps_wire_clear(&fps_heartbeat_reply_schema, &reply);
    return true;
}

static void count_revisions(struct fps_heartbeat_service *heartbeats)
{
    uint64_t oldest = UINT64_MAX;
    FPS_EACH (entry, heartbeats->membership.workers)
        if (entry->health == FPS_ALIVE)
            oldest = MIN(oldest, entry->users_revision);
    heartbeats->oldest_users_revision = oldest;
}

static void wake(void *self, G_GNUC_UNUSED void *data)
{
    struct fps_heartbeat_service *heartbeats = self;
    count_revisions(heartbeats);
    fps_long_polls_wake(&heartbeats->polls);
}

void fps_heartbeat_service_spread_users(struct fps_heartbeat_service *heartbeats, uint64_t revision)
{
    int64_t until_us = g_get_monotonic_time() + SPREAD_MS * FPS_US_PER_MS;
    do {
        fps_work_queue_post(heartbeats->server->coordinator_queue, wake, heartbeats, NULL);
        g_usleep(FPS_US_PER_MS);
    } while (heartbeats->oldest_users_revision < revision && g_get_monotonic_time() < until_us);
}

/* Its tasks are bound to its user, so a worker that comes with another's token joins anew. */
static bool renew_lease(struct fps_heartbeat_service *heartbeats, const fps_request *request,
                        GError **error)
{
    struct fps_membership *membership = &heartbeats->membership;
    const char *user = g_intern_string(request->caller.user->name);
    const struct fps_worker_entry *known = fps_membership_find(membership, request->body);
    if (known != NULL && known->user != user && !membership->of_servers)
        fps_membership_leave(membership, request->body);
    if (!fps_membership_heartbeat(membership, request->body, request->peer.connection,
                                  g_get_monotonic_time(), error))
        return false;
    fps_membership_find(membership, request->body)->user = user;
    if (membership->of_servers)
        count_revisions(heartbeats);
    return true;
}

static bool check_server(const fps_server *coordinator,
                         const struct fps_heartbeat_request *heartbeat, GError **error)
{
    return fps_address_check(heartbeat->url, error) &&
           (strcmp(heartbeat->name, coordinator->name) != 0 ||
            fps_fail(error, FPS_CONFLICT,
                     "the coordinator is named \"%s\"; give this server its own --name",
                     coordinator->name));
}

static void serve_heartbeat(void *self, fps_request *request)
{
    struct fps_heartbeat_service *heartbeats = self;
    const struct fps_heartbeat_request *heartbeat = request->body;
    GError *error = NULL;
    if ((!heartbeats->membership.of_servers ||
         check_server(heartbeats->server, heartbeat, &error)) &&
        renew_lease(heartbeats, request, &error))
        fps_long_polls_serve(
            &heartbeats->polls, request,
            MIN(heartbeat->wait_ms, fps_membership_heartbeat_ms(&heartbeats->membership)));
    else
        fps_request_fail(request, error);
}

static void leave(void *self, fps_request *request)
{
    fps_membership_leave(&((struct fps_heartbeat_service *)self)->membership, request->body);
    fps_request_reply(request, NULL);
}

void fps_heartbeat_service_start(struct fps_heartbeat_service *heartbeats, bool of_servers)
{
    fps_server *server = heartbeats->server;
    heartbeats->membership =
        (struct fps_membership){(int64_t)(server->config->lease_seconds * 1e6), fps_unique_number(),
                                on_change, heartbeats, .of_servers = of_servers};
    heartbeats->oldest_users_revision = UINT64_MAX;
    heartbeats->polls = (struct fps_long_polls){.answer = try_heartbeat, .self = heartbeats};
    fps_service_route(server->service, of_servers ? FPS_SERVER_HEARTBEAT : FPS_WORKER_HEARTBEAT,
                      server->coordinator_queue, serve_heartbeat, heartbeats);
    fps_service_route(server->service, of_servers ? FPS_SERVER_LEAVE : FPS_WORKER_LEAVE,
                      server->coordinator_queue, leave, heartbeats);
}

void fps_heartbeat_service_tick(struct fps_heartbeat_service *heartbeats, int64_t now_us)
{
    fps_membership_expire_leases(&heartbeats->membership, now_us);
    fps_long_polls_expire(&heartbeats->polls, now_us);
}

void fps_heartbeat_service_clear(struct fps_heartbeat_service *heartbeats)
{
    fps_long_polls_refuse_all(&heartbeats->polls, FPS_UNREACHABLE, "it is stopping");
    fps_membership_clear(&heartbeats->membership);
}
