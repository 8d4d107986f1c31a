#include "server/cluster/heartbeat_service.h"

#include "proto/net/address.h"
#include "proto/rpc/heartbeat.h"
#include "server/catalog/catalog_service.h"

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
    struct fps_heartbeat_reply reply =
        entry->drain_state == FPS_DRAINED ? (struct fps_heartbeat_reply){0} : *heartbeats->reply;
    reply.id = entry->id;
    reply.calibration_epoch = entry->calibration_epoch;
    reply.available_bytes = entry->available_bytes;
    reply.store_epoch = heartbeats->server->store_epoch;
    reply.generation ^= entry->id ^ entry->calibration_epoch << 32;
    if (!last_chance && reply.generation == heartbeat->generation)
        return false;
    const struct fps_tokens *tokens = &heartbeats->server->tokens;
    if (heartbeats->membership.of_servers) {
        reply.worker_token = fps_token_encrypt(&tokens->worker, &tokens->admin);
        reply.user_token = fps_token_encrypt(&tokens->user, &tokens->admin);
    }
    fps_request_reply(request, &reply);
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
        fps_membership_heartbeat(&heartbeats->membership, heartbeat, request->peer.connection,
                                 g_get_monotonic_time(), &error))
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
