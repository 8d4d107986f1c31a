#include "server/muster.h"

#include "proto/address.h"
#include "proto/heartbeat.h"
#include "server/desk.h"

void fps_muster_announce(const struct fps_muster *muster, const char *name, const char *type,
                         const char *news)
{
    const char *noun = fps_roster_noun(&muster->roster);
    g_autofree char *whole_type = g_strjoin("_", noun, type, NULL);
    fps_desk_event(muster->server->desk, NULL, whole_type, json_pack("{ss}", noun, name),
                   "%s %s %s", noun, name, news);
}

static void on_change(void *self, struct fps_worker_entry *entry, enum fps_roster_change change)
{
    static const struct {
        const char *type, *news;
    } words[] = {
        [FPS_ROSTER_JOINED] = {"joined", "joined"},
        [FPS_ROSTER_SUSPECTED] = {"suspect", "has gone quiet"},
        [FPS_ROSTER_RECOVERED] = {"recovered", "is back"},
        [FPS_ROSTER_DIED] = {"dead", "is given up for dead"},
        [FPS_ROSTER_LEFT] = {"left", "left"},
    };
    const struct fps_muster *muster = self;
    fps_muster_announce(muster, entry->name, words[change].type, words[change].news);
    muster->changed(muster->self, entry, change);
}

static bool try_beat(void *self, fps_request *request, bool last_chance)
{
    const struct fps_muster *muster = self;
    const struct fps_beat *beat = request->body;
    const struct fps_worker_entry *entry = fps_roster_find(&muster->roster, beat);
    if (entry == NULL) {
        fps_request_refuse(request, FPS_STALE, "it is no longer on the roster");
        return true;
    }
    struct fps_beat_reply reply =
        entry->duty == FPS_DRAINED ? (struct fps_beat_reply){0} : *muster->news;
    reply.id = entry->id;
    reply.gaugings = entry->gaugings;
    reply.generation ^= entry->id ^ entry->gaugings << 32;
    if (!last_chance && reply.generation == beat->generation)
        return false;
    const struct fps_tokens *tokens = &muster->server->tokens;
    if (muster->roster.of_servers) {
        reply.worker_token = fps_token_seal(&tokens->worker, &tokens->admin);
        reply.user_token = fps_token_seal(&tokens->user, &tokens->admin);
    }
    fps_request_reply(request, &reply);
    return true;
}

static void beat(void *self, fps_request *request)
{
    struct fps_muster *muster = self;
    const struct fps_beat *heard = request->body;
    GError *error = NULL;
    if ((!muster->roster.of_servers || fps_address_check(heard->name, &error)) &&
        fps_roster_beat(&muster->roster, heard, request->peer.connection, g_get_monotonic_time(),
                        &error))
        fps_polls_serve(&muster->beats, request,
                        MIN(heard->wait_ms, fps_roster_beat_ms(&muster->roster)));
    else
        fps_request_fail(request, error);
}

static void leave(void *self, fps_request *request)
{
    fps_roster_leave(&((struct fps_muster *)self)->roster, request->body);
    fps_request_reply(request, NULL);
}

void fps_muster_start(struct fps_muster *muster, bool of_servers)
{
    fps_server *server = muster->server;
    muster->roster =
        (struct fps_roster){(int64_t)(server->config->lease_seconds * 1e6), fps_unique_number(),
                            on_change, muster, .of_servers = of_servers};
    muster->beats = (struct fps_polls){.answer = try_beat, .self = muster};
    fps_service_route(server->service, of_servers ? FPS_SERVER_BEAT : FPS_WORKER_BEAT,
                      server->control_lane, beat, muster);
    fps_service_route(server->service, of_servers ? FPS_SERVER_LEAVE : FPS_WORKER_LEAVE,
                      server->control_lane, leave, muster);
}

void fps_muster_tick(struct fps_muster *muster, int64_t now_us)
{
    fps_roster_check(&muster->roster, now_us);
    fps_polls_expire(&muster->beats, now_us);
}

void fps_muster_clear(struct fps_muster *muster)
{
    fps_polls_dismiss(&muster->beats, FPS_UNREACHABLE, "it is stopping");
    fps_roster_clear(&muster->roster);
}
