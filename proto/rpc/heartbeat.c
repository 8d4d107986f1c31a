#include "proto/rpc/heartbeat.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/os/platform.h"

enum {
    HEARTBEAT_WAIT_MS = 1000,
    HEARTBEAT_DEADLINE_MS = 5000,
    RETRY_MS = 100,
    SHORT_CALL_MS = 500,
    /* This daemon's previous process may hold the name until the server notices its silence. */
    NAME_RETRY_SECONDS = 5,
};

struct fps_heartbeat {
    struct fps_heartbeat_options options;
    fps_client *client;
    GThread *thread;
    GError *_Atomic refusal;
    _Atomic uint64_t id; /* 0 while the server cannot be reached */
    atomic_bool leaving;

    /* Used only by the heartbeat thread: */
    struct fps_platform platform;
    struct fps_heartbeat_request request;
    bool warned;
    int64_t conflict_since_us;
};

static struct fps_heartbeat_request identity_of(const fps_heartbeat *heartbeat)
{
    return (struct fps_heartbeat_request){.name = heartbeat->request.name,
                                          .incarnation = heartbeat->request.incarnation};
}

/* If the connection has changed its token meanwhile, the next reply has the users again. */
static void take_users(fps_heartbeat *heartbeat, const struct fps_encrypted *encrypted)
{
    g_autoptr(fps_users) users = fps_users_new();
    if (!fps_decrypt(encrypted, fps_client_token_key(heartbeat->client), &fps_users_schema, users,
                     NULL))
        return;
    heartbeat->request.users_revision = users->revision;
    heartbeat->options.on_users(heartbeat->options.self, users);
}

static void on_reply(fps_heartbeat *heartbeat, const struct fps_heartbeat_reply *reply)
{
    if (heartbeat->options.on_users != NULL && fps_size_of(reply->users.data) > 0)
        take_users(heartbeat, &reply->users);
    heartbeat->options.on_reply(heartbeat->options.self, reply, identity_of(heartbeat));
    if (heartbeat->id != reply->id)
        fps_log("joined %s as %s", fps_client_current_url(heartbeat->client),
                heartbeat->request.name);
    heartbeat->id = reply->id;
    heartbeat->warned = false;
    heartbeat->conflict_since_us = 0;
    heartbeat->request.generation = reply->generation;
}

static bool is_worth_retrying(fps_heartbeat *heartbeat, const GError *error)
{
    enum fps_status status = fps_error_status(error);
    if (status == FPS_CONFLICT) {
        if (heartbeat->conflict_since_us == 0)
            heartbeat->conflict_since_us = g_get_monotonic_time();
        return g_get_monotonic_time() - heartbeat->conflict_since_us <
               NAME_RETRY_SECONDS * FPS_US_PER_SECOND;
    }
    if (status == FPS_UNREACHABLE && !heartbeat->warned) {
        fps_log("%s; trying until it answers", error->message);
        heartbeat->warned = true;
        heartbeat->id = 0;
    }
    return status == FPS_UNREACHABLE || status == FPS_STALE;
}

static void *heartbeat_loop(void *data)
{
    fps_heartbeat *heartbeat = data;
    while (!heartbeat->leaving && heartbeat->refusal == NULL) {
        struct fps_heartbeat_reply reply = {0};
        g_autoptr(GError) error = NULL;
        if (heartbeat->options.measure_load != NULL)
            heartbeat->request.load = heartbeat->options.measure_load(heartbeat->options.self);
        if (fps_client_call(heartbeat->client, heartbeat->options.method, &heartbeat->request,
                            &reply, HEARTBEAT_DEADLINE_MS, &error)) {
            on_reply(heartbeat, &reply);
        } else if (!heartbeat->leaving && is_worth_retrying(heartbeat, error)) {
            g_usleep(RETRY_MS * FPS_US_PER_MS);
        } else {
            heartbeat->refusal = g_steal_pointer(&error);
        }
        fps_wire_clear(&fps_heartbeat_reply_schema, &reply);
    }
    return NULL;
}

fps_heartbeat *fps_heartbeat_start(struct fps_heartbeat_options options)
{
    fps_heartbeat *heartbeat = g_new0(fps_heartbeat, 1);
    heartbeat->options = options;
    heartbeat->client = fps_client_new(options.url, options.credentials);
    heartbeat->platform = fps_platform_local();
    heartbeat->request = (struct fps_heartbeat_request){options.name,
                                                        fps_unique_number(),
                                                        options.threads,
                                                        options.limits,
                                                        .wait_ms = HEARTBEAT_WAIT_MS,
                                                        .version = heartbeat->platform.version,
                                                        .cpu = heartbeat->platform.cpu,
                                                        .datasets = options.datasets,
                                                        .url = options.own_url};
    heartbeat->thread = g_thread_new("heartbeat", heartbeat_loop, heartbeat);
    return heartbeat;
}

const GError *fps_heartbeat_refusal(const fps_heartbeat *heartbeat)
{
    return heartbeat->refusal;
}

bool fps_heartbeat_is_connected(const fps_heartbeat *heartbeat)
{
    return heartbeat->id != 0;
}

bool fps_heartbeat_call(fps_heartbeat *heartbeat, enum fps_method method)
{
    struct fps_heartbeat_request identity = identity_of(heartbeat);
    return fps_heartbeat_is_connected(heartbeat) &&
           fps_client_call(heartbeat->client, method, &identity, NULL, SHORT_CALL_MS, NULL);
}

void fps_heartbeat_stop(fps_heartbeat *heartbeat)
{
    heartbeat->leaving = true;
    fps_heartbeat_call(heartbeat, heartbeat->options.leave_method);
    fps_client_close(heartbeat->client);
    g_thread_join(heartbeat->thread);
    fps_client_free(heartbeat->client);
    if (heartbeat->refusal != NULL)
        g_error_free(heartbeat->refusal);
    g_free(heartbeat);
}
