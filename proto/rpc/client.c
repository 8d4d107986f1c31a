#include "proto/rpc/client.h"

#include "common/base/clock.h"
#include "proto/net/address.h"

enum {
    /* A call waits this long for a server that refuses connections: it may be starting. */
    GRACE_MS = 1500,
    FIRST_REDIAL_MS = 1,
    REDIAL_GROWTH = 8, /* each pause grows by 1/8, so a server that starts is seen soon */
    MAX_REDIAL_MS = 250,
    RETRY_MS = 50,
    STATUS_TRIES = 3,
    STATUS_REDIAL_MS = 500,
};

struct fps_client {
    char *url;
    struct fps_credentials credentials;
    GThread *reconnect_thread;

    GMutex lock;
    GCond changed;
    fps_channel *channel; /* being dialled, or in use */
    bool up;              /* `channel` is connected and authenticated */
    GError *dial_error;   /* why the last dial failed; during a new dial, only a refusal is kept */
    int64_t down_since_us;
    bool closed;
};

static void send_request(struct fps_pending_call *call, const void *request)
{
    const struct fps_method_info *info = &fps_methods[call->method];
    struct fps_request_header header = {FPS_PROTOCOL_VERSION, (char *)info->name,
                                        (uint64_t)call->deadline_ms};
    fps_frame *frame =
        fps_frame_new(&fps_request_header_schema, &header, info->request, request, &call->error);
    if (frame != NULL)
        call->reply = fps_channel_send(call->channel, frame);
}

static bool receive_reply(struct fps_pending_call *call, void *reply, GError **error)
{
    if (call->error != NULL) {
        g_propagate_error(error, g_steal_pointer(&call->error));
        return false;
    }
    g_autoptr(GBytes) message =
        fps_channel_await(call->channel, call->reply, call->deadline_ms, error);
    struct fps_reply_header header = {0};
    size_t offset = 0;
    if (message == NULL ||
        !fps_wire_decode(&fps_reply_header_schema, message, &offset, &header, error))
        return false;
    g_autofree char *error_text = header.message;
    if (header.status != FPS_OK)
        return fps_fail(
            error, header.status <= FPS_LAST_STATUS ? (enum fps_status)header.status : FPS_FAILED,
            "%s", error_text);
    g_autoptr(GBytes) body =
        g_bytes_new_from_bytes(message, offset, g_bytes_get_size(message) - offset);
    return fps_wire_decode(fps_methods[call->method].reply, body, NULL, reply, error);
}

static bool call_on(fps_channel *channel, enum fps_method method, const void *request, void *reply,
                    int deadline_ms, GError **error)
{
    struct fps_pending_call call = {
        .method = method, .deadline_ms = deadline_ms, .channel = channel};
    send_request(&call, request);
    return receive_reply(&call, reply, error);
}

static bool prove_key(const struct fps_credentials *credentials, fps_channel *channel,
                      const struct fps_digest *challenge, GError **error)
{
    struct fps_auth_transcript transcript = {*challenge, fps_auth_nonce(), credentials->server_key};
    struct fps_handshake ours = {
        transcript.client_nonce, .key = credentials->identity->key,
        .signature = fps_sign(credentials->identity,
                              fps_auth_transcript_text(&transcript, FPS_CLIENT_PROVES))};
    struct fps_handshake theirs = {0};
    return call_on(channel, FPS_AUTH_PROVE, &ours, &theirs, FPS_QUICK_MS, error) &&
           (fps_signature_verify(&theirs.signature, &credentials->server_key,
                                 fps_auth_transcript_text(&transcript, FPS_SERVER_PROVES)) ||
            fps_fail(error, FPS_DENIED, "the server could not prove that it is the replica"));
}

static bool authenticate(const fps_client *client, fps_channel *channel, GError **error)
{
    if (fps_address_path(client->url) != NULL && client->credentials.identity == NULL)
        return true;
    struct fps_handshake challenge = {0};
    if (!call_on(channel, FPS_AUTH_HELLO, NULL, &challenge, FPS_QUICK_MS, error))
        return false;
    if (client->credentials.identity != NULL)
        return prove_key(&client->credentials, channel, &challenge.nonce, error);
    struct fps_handshake ours = {.nonce = fps_auth_nonce()};
    ours.proof = fps_auth_proof(&client->credentials.token, FPS_CLIENT_PROVES, &challenge.nonce,
                                &ours.nonce);
    struct fps_handshake theirs = {0};
    if (!call_on(channel, FPS_AUTH_PROVE, &ours, &theirs, FPS_QUICK_MS, error))
        return false;
    struct fps_digest expected = fps_auth_proof(&client->credentials.token, FPS_SERVER_PROVES,
                                                &challenge.nonce, &ours.nonce);
    return fps_auth_matches(&theirs.proof, &expected) ||
           fps_fail(error, FPS_DENIED, "the server could not prove that it holds the token");
}

/* Dials, and blocks for as long as the connection lasts. Called with the lock held, and returns
 * with it held. */
static bool connect_once(fps_client *client)
{
    fps_channel *channel = client->channel = fps_channel_new();
    if (fps_error_status(client->dial_error) == FPS_UNREACHABLE)
        g_clear_error(&client->dial_error);
    g_mutex_unlock(&client->lock);
    GError *dial_error = NULL;
    fps_channel_use_tls(channel, client->credentials.tls_dir);
    bool connected = fps_credentials_check(&client->credentials, client->url, &dial_error) &&
                     fps_channel_dial(channel, client->url, &dial_error) &&
                     authenticate(client, channel, &dial_error);
    if (connected) {
        g_mutex_lock(&client->lock);
        client->up = true;
        g_clear_error(&client->dial_error);
        g_cond_broadcast(&client->changed);
        g_mutex_unlock(&client->lock);
        fps_channel_await_hangup(channel);
    }
    g_mutex_lock(&client->lock);
    if (connected)
        client->down_since_us = g_get_monotonic_time();
    client->up = false;
    client->channel = NULL;
    g_clear_error(&client->dial_error);
    client->dial_error = dial_error;
    g_cond_broadcast(&client->changed);
    fps_channel_close(channel);
    fps_channel_unref(channel);
    return connected;
}

static void *keep_connected(void *data)
{
    fps_client *client = data;
    int64_t pause_us = FIRST_REDIAL_MS * FPS_US_PER_MS;
    g_mutex_lock(&client->lock);
    while (!client->closed) {
        pause_us = connect_once(client)
                       ? FIRST_REDIAL_MS * FPS_US_PER_MS
                       : MIN(pause_us + pause_us / REDIAL_GROWTH, MAX_REDIAL_MS * FPS_US_PER_MS);
        int64_t until_us = g_get_monotonic_time() + pause_us;
        while (!client->closed && g_cond_wait_until(&client->changed, &client->lock, until_us))
            ;
    }
    g_mutex_unlock(&client->lock);
    return NULL;
}

fps_client *fps_client_new(const char *url, const struct fps_credentials *credentials)
{
    fps_client *client = g_new0(fps_client, 1);
    client->url = g_strdup(url);
    if (credentials != NULL)
        client->credentials = *credentials;
    client->down_since_us = g_get_monotonic_time();
    GError *error = NULL;
    client->reconnect_thread = g_thread_try_new("reconnect", keep_connected, client, &error);
    if (client->reconnect_thread == NULL)
        client->dial_error = error;
    return client;
}

void fps_client_close(fps_client *client)
{
    g_mutex_lock(&client->lock);
    client->closed = true;
    if (client->channel != NULL)
        fps_channel_close(client->channel);
    g_cond_broadcast(&client->changed);
    g_mutex_unlock(&client->lock);
}

void fps_client_free(fps_client *client)
{
    fps_client_close(client);
    g_clear_pointer(&client->reconnect_thread, g_thread_join);
    g_clear_error(&client->dial_error);
    sodium_memzero(&client->credentials.token, sizeof client->credentials.token);
    g_free(client->url);
    g_free(client);
}

const char *fps_client_url(const fps_client *client)
{
    return client->url;
}

bool fps_client_await(fps_client *client, int timeout_ms)
{
    int64_t until_us = g_get_monotonic_time() + timeout_ms * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    while (!client->up && g_cond_wait_until(&client->changed, &client->lock, until_us))
        ;
    return client->up;
}

char *fps_client_last_error(fps_client *client)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    return client->dial_error != NULL ? g_strdup(client->dial_error->message) : NULL;
}

static bool should_fail_fast(const fps_client *client)
{
    return client->dial_error != NULL &&
           (fps_error_status(client->dial_error) != FPS_UNREACHABLE ||
            g_get_monotonic_time() - client->down_since_us > GRACE_MS * FPS_US_PER_MS);
}

static fps_channel *await_channel(fps_client *client, int deadline_ms, GError **error)
{
    int wait_ms = MIN(deadline_ms, FPS_QUICK_MS);
    int64_t until_us = g_get_monotonic_time() + wait_ms * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    while (!client->up && !client->closed && !should_fail_fast(client) &&
           g_cond_wait_until(&client->changed, &client->lock, until_us))
        ;
    if (client->up)
        return fps_channel_ref(client->channel);
    if (client->dial_error != NULL)
        g_propagate_error(error, g_error_copy(client->dial_error));
    else
        fps_set_error(error, FPS_UNREACHABLE, "no answer in %.3g s", wait_ms / 1000.0);
    return NULL;
}

struct fps_pending_call fps_client_send(fps_client *client, enum fps_method method,
                                        const void *request, int deadline_ms)
{
    struct fps_pending_call call = {client, method, .deadline_ms = deadline_ms};
    call.channel = await_channel(client, deadline_ms, &call.error);
    if (call.channel != NULL)
        send_request(&call, request);
    return call;
}

bool fps_client_receive(struct fps_pending_call *pending, void *reply, GError **error)
{
    fps_client *client = pending->client;
    g_autoptr(GError) cause = NULL;
    g_autoptr(fps_channel) channel = pending->channel;
    if (receive_reply(pending, reply, &cause))
        return true;
    enum fps_status status = fps_error_status(cause);
    if (status == FPS_UNREACHABLE) {
        /* A connection that the network dropped silently would lose every later call too. */
        if (channel != NULL)
            fps_channel_close(channel);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
        if (channel != NULL && channel == client->channel)
            client->up = false; /* now, or the next call could be given this channel */
        if (client->closed)
            return fps_fail(error, FPS_CANCELLED, "interrupted");
        g_prefix_error(&cause, "cannot reach the server at %s: ", client->url);
    } else if (status == FPS_DENIED) {
        g_prefix_error(&cause, "not authorized at %s: ", client->url);
    }
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

bool fps_client_call(fps_client *client, enum fps_method method, const void *request, void *reply,
                     int deadline_ms, GError **error)
{
    struct fps_pending_call call = fps_client_send(client, method, request, deadline_ms);
    return fps_client_receive(&call, reply, error);
}

/* A server with too many unauthenticated connections drops some, which may redial at once. */
bool fps_client_get_status(fps_client *client, struct fps_json_reply *status, GError **error)
{
    for (int tries = 1;
         !fps_client_call(client, FPS_SERVER_STATUS, NULL, status, FPS_QUICK_MS, error); tries++) {
        if (fps_error_status(*error) != FPS_UNREACHABLE || tries == STATUS_TRIES ||
            !fps_client_await(client, STATUS_REDIAL_MS))
            return false;
        g_clear_error(error);
    }
    return true;
}

bool fps_call(const struct fps_caller *caller, enum fps_method method, const void *request,
              void *reply, int deadline_ms, GError **error)
{
    int64_t until_us = 0;
    while (caller->cancelled == NULL || !*caller->cancelled) {
        g_autoptr(GError) cause = NULL;
        if (fps_client_call(caller->client, method, request, reply, deadline_ms, &cause))
            return true;
        /* The retry timeout starts now, because the call's time may have been a pause of this
         * process. */
        if (until_us == 0)
            until_us = g_get_monotonic_time() + caller->retry_timeout_ms * FPS_US_PER_MS;
        if (fps_error_status(cause) != FPS_UNREACHABLE ||
            (caller->retry_timeout_ms >= 0 && g_get_monotonic_time() >= until_us)) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        g_usleep(RETRY_MS * FPS_US_PER_MS);
    }
    return fps_fail(error, FPS_CANCELLED, "interrupted");
}
