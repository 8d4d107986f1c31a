#include "proto/rpc/client.h"

#include "common/base/clock.h"
#include "proto/net/address.h"

enum {
    /* A call waits this long for a server that refuses connections: it may be starting. */
    GRACE_MS = 1500,
    FIRST_REDIAL_MS = 1,
    REDIAL_GROWTH = 8, /* each pause is longer by this part, so a server that starts is seen soon */
    LONGEST_REDIAL_MS = 250,
    RETRY_MS = 50,
    GREETING_TRIES = 3,
    GREETING_REDIAL_MS = 500,
};

struct fps_client {
    char *url;
    struct fps_credentials credentials;
    GThread *keeper;

    GMutex lock;
    GCond changed;
    fps_channel *line; /* being dialled, or in use */
    bool up;           /* `line` is connected and authenticated */
    GError *problem;   /* why the last dial failed; only a refusal stays while one is under way */
    int64_t down_since_us;
    bool closed;
};

static void put_question(struct fps_pending_call *call, const void *request)
{
    const struct fps_method_info *info = &fps_methods[call->method];
    struct fps_request_header header = {FPS_PROTOCOL_VERSION, (char *)info->name,
                                        (uint64_t)call->deadline_ms};
    fps_frame *frame =
        fps_frame_new(&fps_request_header_schema, &header, info->request, request, &call->error);
    if (frame != NULL)
        call->reply = fps_channel_send(call->channel, frame);
}

static bool take_answer(struct fps_pending_call *call, void *reply, GError **error)
{
    if (call->error != NULL) {
        g_propagate_error(error, g_steal_pointer(&call->error));
        return false;
    }
    g_autoptr(GBytes) message =
        fps_channel_await(call->channel, call->reply, call->deadline_ms, error);
    struct fps_reply_header answer = {0};
    size_t offset = 0;
    if (message == NULL ||
        !fps_wire_decode(&fps_reply_header_schema, message, &offset, &answer, error))
        return false;
    g_autofree char *complaint = answer.message;
    if (answer.status != FPS_OK)
        return fps_fail(
            error, answer.status <= FPS_LAST_STATUS ? (enum fps_status)answer.status : FPS_FAILED,
            "%s", complaint);
    g_autoptr(GBytes) body =
        g_bytes_new_from_bytes(message, offset, g_bytes_get_size(message) - offset);
    return fps_wire_decode(fps_methods[call->method].reply, body, NULL, reply, error);
}

static bool ask(fps_channel *line, enum fps_method method, const void *request, void *reply,
                int deadline_ms, GError **error)
{
    struct fps_pending_call call = {.method = method, .deadline_ms = deadline_ms, .channel = line};
    put_question(&call, request);
    return take_answer(&call, reply, error);
}

static bool prove_key(const struct fps_credentials *credentials, fps_channel *line,
                      const struct fps_digest *challenge, GError **error)
{
    struct fps_auth_transcript greeting = {*challenge, fps_auth_nonce(), credentials->server_key};
    struct fps_handshake ours = {
        greeting.client_nonce, .key = credentials->identity->key,
        .signature = fps_sign(credentials->identity,
                              fps_auth_transcript_text(&greeting, FPS_CLIENT_PROVES))};
    struct fps_handshake theirs = {0};
    return ask(line, FPS_AUTH_PROVE, &ours, &theirs, FPS_QUICK_MS, error) &&
           (fps_signature_verify(&theirs.signature, &credentials->server_key,
                                 fps_auth_transcript_text(&greeting, FPS_SERVER_PROVES)) ||
            fps_fail(error, FPS_DENIED, "the server could not prove that it is the replica"));
}

static bool authenticate(const fps_client *client, fps_channel *line, GError **error)
{
    if (fps_address_path(client->url) != NULL && client->credentials.identity == NULL)
        return true;
    struct fps_handshake challenge = {0};
    if (!ask(line, FPS_AUTH_HELLO, NULL, &challenge, FPS_QUICK_MS, error))
        return false;
    if (client->credentials.identity != NULL)
        return prove_key(&client->credentials, line, &challenge.nonce, error);
    struct fps_handshake ours = {.nonce = fps_auth_nonce()};
    ours.proof = fps_auth_proof(&client->credentials.token, FPS_CLIENT_PROVES, &challenge.nonce,
                                &ours.nonce);
    struct fps_handshake theirs = {0};
    if (!ask(line, FPS_AUTH_PROVE, &ours, &theirs, FPS_QUICK_MS, error))
        return false;
    struct fps_digest expected = fps_auth_proof(&client->credentials.token, FPS_SERVER_PROVES,
                                                &challenge.nonce, &ours.nonce);
    return fps_auth_matches(&theirs.proof, &expected) ||
           fps_fail(error, FPS_DENIED, "the server could not prove that it holds the token");
}

/* Dials, and holds the connection for as long as it lasts. Called and returns with the lock held.
 */
static bool connect_once(fps_client *client)
{
    fps_channel *line = client->line = fps_channel_new();
    if (fps_error_status(client->problem) == FPS_UNREACHABLE)
        g_clear_error(&client->problem);
    g_mutex_unlock(&client->lock);
    GError *problem = NULL;
    fps_channel_use_tls(line, client->credentials.tls_dir);
    bool connected = fps_credentials_check(&client->credentials, client->url, &problem) &&
                     fps_channel_dial(line, client->url, &problem) &&
                     authenticate(client, line, &problem);
    if (connected) {
        g_mutex_lock(&client->lock);
        client->up = true;
        g_clear_error(&client->problem);
        g_cond_broadcast(&client->changed);
        g_mutex_unlock(&client->lock);
        fps_channel_await_hangup(line);
    }
    g_mutex_lock(&client->lock);
    if (connected)
        client->down_since_us = g_get_monotonic_time();
    client->up = false;
    client->line = NULL;
    g_clear_error(&client->problem);
    client->problem = problem;
    g_cond_broadcast(&client->changed);
    fps_channel_close(line);
    fps_channel_unref(line);
    return connected;
}

static void *keep_connected(void *data)
{
    fps_client *client = data;
    int64_t pause_us = FIRST_REDIAL_MS * FPS_US_PER_MS;
    g_mutex_lock(&client->lock);
    while (!client->closed) {
        pause_us = connect_once(client) ? FIRST_REDIAL_MS * FPS_US_PER_MS
                                        : MIN(pause_us + pause_us / REDIAL_GROWTH,
                                              LONGEST_REDIAL_MS * FPS_US_PER_MS);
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
    client->keeper = g_thread_try_new("dial", keep_connected, client, &error);
    if (client->keeper == NULL)
        client->problem = error;
    return client;
}

void fps_client_close(fps_client *client)
{
    g_mutex_lock(&client->lock);
    client->closed = true;
    if (client->line != NULL)
        fps_channel_close(client->line);
    g_cond_broadcast(&client->changed);
    g_mutex_unlock(&client->lock);
}

void fps_client_free(fps_client *client)
{
    fps_client_close(client);
    g_clear_pointer(&client->keeper, g_thread_join);
    g_clear_error(&client->problem);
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
    return client->problem != NULL ? g_strdup(client->problem->message) : NULL;
}

static bool is_hopeless(const fps_client *client)
{
    return client->problem != NULL &&
           (fps_error_status(client->problem) != FPS_UNREACHABLE ||
            g_get_monotonic_time() - client->down_since_us > GRACE_MS * FPS_US_PER_MS);
}

static fps_channel *await_line(fps_client *client, int deadline_ms, GError **error)
{
    int wait_ms = MIN(deadline_ms, FPS_QUICK_MS);
    int64_t until_us = g_get_monotonic_time() + wait_ms * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    while (!client->up && !client->closed && !is_hopeless(client) &&
           g_cond_wait_until(&client->changed, &client->lock, until_us))
        ;
    if (client->up)
        return fps_channel_ref(client->line);
    if (client->problem != NULL)
        g_propagate_error(error, g_error_copy(client->problem));
    else
        fps_set_error(error, FPS_UNREACHABLE, "no answer in %.3g s", wait_ms / 1000.0);
    return NULL;
}

struct fps_pending_call fps_client_send(fps_client *client, enum fps_method method,
                                        const void *request, int deadline_ms)
{
    struct fps_pending_call call = {client, method, .deadline_ms = deadline_ms};
    call.channel = await_line(client, deadline_ms, &call.error);
    if (call.channel != NULL)
        put_question(&call, request);
    return call;
}

bool fps_client_receive(struct fps_pending_call *pending, void *reply, GError **error)
{
    fps_client *client = pending->client;
    g_autoptr(GError) cause = NULL;
    g_autoptr(fps_channel) line = pending->channel;
    if (take_answer(pending, reply, &cause))
        return true;
    enum fps_status status = fps_error_status(cause);
    if (status == FPS_UNREACHABLE) {
        /* A connection that the network dropped in silence would swallow every later call too. */
        if (line != NULL)
            fps_channel_close(line);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
        if (line != NULL && line == client->line)
            client->up = false; /* now, or the next call could be given the same line */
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

/* A server with too many strangers at its door drops some, who may come back at once. */
bool fps_client_get_status(fps_client *client, struct fps_json_reply *status, GError **error)
{
    for (int tries = 1;
         !fps_client_call(client, FPS_SERVER_STATUS, NULL, status, FPS_QUICK_MS, error); tries++) {
        if (fps_error_status(*error) != FPS_UNREACHABLE || tries == GREETING_TRIES ||
            !fps_client_await(client, GREETING_REDIAL_MS))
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
        /* Patience starts now, because the time that the call took may have been our own pause. */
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
