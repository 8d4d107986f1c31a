#include "proto/rpc/client.h"

#include "common/base/clock.h"
#include "proto/net/address.h"
#include "proto/rpc/call.h"

#include <inttypes.h>

enum {
    /* A call waits this long for a server that refuses connections: it may be starting. */
    GRACE_MS = 1500,
    /* And this long for a first answer from every address, since a later one may have the higher
     * term. */
    FIRST_ANSWERS_MS = 500,
    FIRST_REDIAL_MS = 1,
    REDIAL_GROWTH = 8, /* each pause grows by 1/8, so a server that starts is seen soon */
    MAX_REDIAL_MS = 250,
    NEW_TOKEN_SECONDS = 10, /* see fps_credentials.awaits_new_token */
};

/* One address, which a thread keeps dialling. */
struct endpoint {
    fps_client *client;
    const char *url;
    GThread *reconnect_thread;
    fps_channel *channel; /* being dialled, or in use */
    bool up;              /* `channel` is connected and authenticated, and has the highest term */
    bool was_dialled;
    struct fps_token token; /* that it last proved */
    int64_t refused_us;     /* since when the server has refused that, or 0 */
    GError *dial_error; /* why the last dial failed; during a new dial, only a refusal is kept */
};

struct fps_client {
    char *url;
    GStrv urls;
    struct fps_credentials credentials;
    int64_t created_us;

    GMutex lock;
    GCond changed;
    FPS_LIST(struct endpoint) endpoints;
    struct endpoint *current;    /* that calls last went to */
    struct fps_signed_term term; /* the highest seen */
    int64_t down_since_us;
    bool closed;
};

/* The other addresses are dialled anew after a higher term, so that their servers learn of it. */
static bool accept_term(struct endpoint *endpoint, struct fps_signed_term term, GError **error)
{
    fps_client *client = endpoint->client;
    if (term.number < client->term.number)
        return fps_fail(error, FPS_UNREACHABLE,
                        "it has been replaced by a promoted standby (term %" PRIu64 ")",
                        client->term.number);
    FPS_EACH (other, client->endpoints) {
        if (term.number > client->term.number && other->up) {
            other->up = false;
            fps_channel_close(other->channel);
        }
    }
    client->term = term;
    return true;
}

/* A token is kept for as long as it holds, so that all connections of a process are one user's. */
static bool prove(const struct endpoint *endpoint, fps_channel *channel,
                  struct fps_credentials *credentials, GError **error)
{
    if (fps_channel_authenticate(channel, endpoint->url, credentials, error))
        return true;
    if (fps_error_status(*error) != FPS_DENIED || !fps_credentials_reload(credentials))
        return false;
    g_clear_error(error);
    return fps_channel_authenticate(channel, endpoint->url, credentials, error);
}

/* A server that refuses a token which it has accepted before counts as unreachable for a while. */
static bool authenticate(struct endpoint *endpoint, fps_channel *channel,
                         struct fps_credentials *credentials, GError **error)
{
    if (prove(endpoint, channel, credentials, error)) {
        endpoint->refused_us = 0;
        return true;
    }
    if (fps_error_status(*error) != FPS_DENIED || !credentials->awaits_new_token ||
        !fps_digest_is_set(&endpoint->token.key))
        return false;
    int64_t now_us = g_get_monotonic_time();
    endpoint->refused_us = endpoint->refused_us != 0 ? endpoint->refused_us : now_us;
    return now_us - endpoint->refused_us < NEW_TOKEN_SECONDS * FPS_US_PER_SECOND &&
           fps_error_recode(error, FPS_UNREACHABLE);
}

/* Called with the lock held, which it releases meanwhile. */
static bool dial(struct endpoint *endpoint, GError **error)
{
    fps_client *client = endpoint->client;
    fps_channel *channel = endpoint->channel;
    struct fps_signed_term ours = client->term, theirs = {0};
    struct fps_credentials credentials = client->credentials;
    g_mutex_unlock(&client->lock);
    fps_channel_use_tls(channel, credentials.tls_dir);
    bool connected =
        fps_credentials_check(&credentials, endpoint->url, error) &&
        fps_channel_dial(channel, endpoint->url, error) &&
        authenticate(endpoint, channel, &credentials, error) &&
        (client->endpoints.count == 1 ||
         fps_channel_call(channel, FPS_SERVER_TERM, &ours, &theirs, FPS_QUICK_MS, error));
    g_mutex_lock(&client->lock);
    endpoint->was_dialled = true;
    if (connected)
        endpoint->token = client->credentials.token = credentials.token;
    return connected && accept_term(endpoint, theirs, error);
}

/* Dials, and blocks for as long as the connection lasts. Called with the lock held, and returns
 * with it held. */
static bool connect_once(struct endpoint *endpoint)
{
    fps_client *client = endpoint->client;
    fps_channel *channel = endpoint->channel = fps_channel_new();
    if (fps_error_status(endpoint->dial_error) == FPS_UNREACHABLE)
        g_clear_error(&endpoint->dial_error);
    GError *dial_error = NULL;
    bool connected = endpoint->up = dial(endpoint, &dial_error);
    g_clear_error(&endpoint->dial_error);
    if (connected) {
        g_cond_broadcast(&client->changed);
        g_mutex_unlock(&client->lock);
        fps_channel_await_hangup(channel);
        g_mutex_lock(&client->lock);
        client->down_since_us = g_get_monotonic_time();
    }
    endpoint->up = false;
    endpoint->channel = NULL;
    endpoint->dial_error = dial_error;
    g_cond_broadcast(&client->changed);
    fps_channel_close(channel);
    fps_channel_unref(channel);
    return connected;
}

static void *keep_connected(void *data)
{
    fps_client *client = ((struct endpoint *)data)->client;
    int64_t pause_us = FIRST_REDIAL_MS * FPS_US_PER_MS;
    g_mutex_lock(&client->lock);
    while (!client->closed) {
        pause_us = connect_once(data)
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
    client->urls = fps_addresses_split(url);
    if (credentials != NULL)
        client->credentials = *credentials;
    client->created_us = client->down_since_us = g_get_monotonic_time();
    for (char **one = client->urls; *one != NULL; one++)
        *fps_list_add(client->endpoints) = (struct endpoint){client, .url = *one};
    client->current = client->endpoints.at;
    FPS_EACH (endpoint, client->endpoints) {
        GError *error = NULL;
        endpoint->reconnect_thread =
            g_thread_try_new("reconnect", keep_connected, endpoint, &error);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
        if (error != NULL)
            endpoint->dial_error = error;
    }
    return client;
}

void fps_client_close(fps_client *client)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    client->closed = true;
    FPS_EACH (endpoint, client->endpoints)
        if (endpoint->channel != NULL)
            fps_channel_close(endpoint->channel);
    g_cond_broadcast(&client->changed);
}

void fps_client_free(fps_client *client)
{
    fps_client_close(client);
    FPS_EACH (endpoint, client->endpoints) {
        g_clear_pointer(&endpoint->reconnect_thread, g_thread_join);
        g_clear_error(&endpoint->dial_error);
        sodium_memzero(&endpoint->token, sizeof endpoint->token);
    }
    fps_list_clear(client->endpoints);
    sodium_memzero(&client->credentials.token, sizeof client->credentials.token);
    g_strfreev(client->urls);
    g_free(client->url);
    g_free(client);
}

const char *fps_client_url(const fps_client *client)
{
    return client->url;
}

const char *fps_client_current_url(fps_client *client)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    return client->current->url;
}

struct fps_digest fps_client_token_key(fps_client *client)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    return fps_address_path(client->current->url) != NULL ? (struct fps_digest){0}
                                                          : client->current->token.key;
}

/* Whether there is an endpoint for calls, which is then the current one. */
static bool choose_endpoint(fps_client *client)
{
    FPS_EACH (endpoint, client->endpoints)
        if (!client->current->up && endpoint->up)
            client->current = endpoint;
    return client->current->up;
}

bool fps_client_await(fps_client *client, int timeout_ms)
{
    int64_t until_us = g_get_monotonic_time() + timeout_ms * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    while (!choose_endpoint(client) && g_cond_wait_until(&client->changed, &client->lock, until_us))
        ;
    return client->current->up;
}

/* NULL unless the last dial of every address has failed. A refusal says more than silence. */
static const GError *dial_error_of(const fps_client *client)
{
    const GError *error = client->current->dial_error;
    FPS_EACH (endpoint, client->endpoints) {
        if (endpoint->dial_error == NULL)
            return NULL;
        if (fps_error_status(error) == FPS_UNREACHABLE)
            error = endpoint->dial_error;
    }
    return error;
}

char *fps_client_last_error(fps_client *client)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    const GError *error = dial_error_of(client);
    return error != NULL ? g_strdup(error->message) : NULL;
}

static bool should_fail_fast(const fps_client *client)
{
    const GError *error = dial_error_of(client);
    return error != NULL &&
           (fps_error_status(error) != FPS_UNREACHABLE ||
            g_get_monotonic_time() - client->down_since_us > GRACE_MS * FPS_US_PER_MS);
}

static void await_first_answers(fps_client *client)
{
    int64_t until_us = client->created_us + FIRST_ANSWERS_MS * FPS_US_PER_MS;
    FPS_EACH (endpoint, client->endpoints)
        while (client->endpoints.count > 1 && !endpoint->was_dialled &&
               g_cond_wait_until(&client->changed, &client->lock, until_us))
            ;
}

static fps_channel *await_channel(fps_client *client, int deadline_ms, GError **error)
{
    int wait_ms = MIN(deadline_ms, FPS_QUICK_MS);
    int64_t until_us = g_get_monotonic_time() + wait_ms * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    await_first_answers(client);
    while (!choose_endpoint(client) && !client->closed && !should_fail_fast(client) &&
           g_cond_wait_until(&client->changed, &client->lock, until_us))
        ;
    if (client->current->up)
        return fps_channel_ref(client->current->channel);
    if (dial_error_of(client) != NULL && !client->closed)
        g_propagate_error(error, g_error_copy(dial_error_of(client)));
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
        fps_pending_call_send(&call, request);
    return call;
}

bool fps_client_receive(struct fps_pending_call *pending, void *reply, GError **error)
{
    fps_client *client = pending->client;
    g_autoptr(GError) cause = NULL;
    g_autoptr(fps_channel) channel = pending->channel;
    if (fps_pending_call_receive(pending, reply, &cause))
        return true;
    enum fps_status status = fps_error_status(cause);
    if (status == FPS_UNREACHABLE) {
        /* A connection that the network dropped silently would lose every later call too. */
        if (channel != NULL)
            fps_channel_close(channel);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
        FPS_EACH (endpoint, client->endpoints)
            if (channel != NULL && channel == endpoint->channel)
                endpoint->up = false; /* now, or the next call could be given this channel */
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
