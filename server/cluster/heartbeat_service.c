#include "server/cluster/heartbeat_service.h"

#include "proto/net/address.h"
#include "proto/rpc/heartbeat.h"
#include "server/catalog/catalog_service.h"

void fps_heartbeat_service_event(const struct fps_heartbeat_service *muster, const char *name,
                                 const char *type, const char *news)
{
    const char *noun = fps_membership_noun(&muster->roster);
    g_autofree char *whole_type = g_strjoin("_", noun, type, NULL);
    fps_catalog_service_event(muster->server->desk, NULL, whole_type, json_pack("{ss}", noun, name),
                              "%s %s %s", noun, name, news);
}

static void on_change(void *self, struct fps_worker_entry *entry, enum fps_membership_change change)
{
    static const struct {
        const char *type, *news;
    } words[] = {
        [FPS_MEMBERSHIP_JOINED] = {"joined", "joined"},
        [FPS_MEMBERSHIP_SUSPECTED] = {"suspect", "has gone quiet"},
        [FPS_MEMBERSHIP_RECOVERED] = {"recovered", "is back"},
        [FPS_MEMBERSHIP_DIED] = {"dead", "is given up for dead"},
        [FPS_MEMBERSHIP_LEFT] = {"left", "left"},
    };
    const struct fps_heartbeat_service *muster = self;
    fps_heartbeat_service_event(muster, entry->name, words[change].type, words[change].news);
    muster->changed(muster->self, entry, change);
}

static bool try_beat(void *self, fps_request *request, bool last_chance)
{
    const struct fps_heartbeat_service *muster = self;
    const struct fps_heartbeat_request *beat = request->body;
    const struct fps_worker_entry *entry = fps_membership_find(&muster->roster, beat);
    if (entry == NULL) {
        fps_request_refuse(request, FPS_STALE, "it is no longer on the roster");
        return true;
    }
    struct fps_heartbeat_reply reply =
        entry->duty == FPS_DRAINED ? (struct fps_heartbeat_reply){0} : *muster->news;
    reply.id = entry->id;
    reply.gaugings = entry->gaugings;
    reply.generation ^= entry->id ^ entry->gaugings << 32;
    if (!last_chance && reply.generation == beat->generation)
        return false;
    const struct fps_tokens *tokens = &muster->server->tokens;
    if (muster->roster.of_servers) {
        reply.worker_token = fps_token_encrypt(&tokens->worker, &tokens->admin);
        reply.user_token = fps_token_encrypt(&tokens->user, &tokens->admin);
    }
    fps_request_reply(request, &reply);
    return true;
}

static void beat(void *self, fps_request *request)
{
    struct fps_heartbeat_service *muster = self;
    const struct fps_heartbeat_request *heard = request->body;
    GError *error = NULL;
    if ((!muster->roster.of_servers || fps_address_check(heard->name, &error)) &&
        fps_membership_heartbeat(&muster->roster, heard, request->peer.connection,
                                 g_get_monotonic_time(), &error))
        fps_long_polls_serve(&muster->beats, request,
                             MIN(heard->wait_ms, fps_membership_heartbeat_ms(&muster->roster)));
    else
        fps_request_fail(request, error);
}

static void leave(void *self, fps_request *request)
{
    fps_membership_leave(&((struct fps_heartbeat_service *)self)->roster, request->body);
    fps_request_reply(request, NULL);
}

void fps_heartbeat_service_start(struct fps_heartbeat_service *muster, bool of_servers)
{
    fps_server *server = muster->server;
    muster->roster =
        (struct fps_membership){(int64_t)(server->config->lease_seconds * 1e6), fps_unique_number(),
                                on_change, muster, .of_servers = of_servers};
    muster->beats = (struct fps_long_polls){.answer = try_beat, .self = muster};
    fps_service_route(server->service, of_servers ? FPS_SERVER_HEARTBEAT : FPS_WORKER_HEARTBEAT,
                      server->control_lane, beat, muster);
    fps_service_route(server->service, of_servers ? FPS_SERVER_LEAVE : FPS_WORKER_LEAVE,
                      server->control_lane, leave, muster);
}

void fps_heartbeat_service_tick(struct fps_heartbeat_service *muster, int64_t now_us)
{
    fps_membership_expire_leases(&muster->roster, now_us);
    fps_long_polls_expire(&muster->beats, now_us);
}

void fps_heartbeat_service_clear(struct fps_heartbeat_service *muster)
{
    fps_long_polls_refuse_all(&muster->beats, FPS_UNREACHABLE, "it is stopping");
    fps_membership_clear(&muster->roster);
}
