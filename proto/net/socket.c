/* The listening side: a rep or pub socket with its listeners and connections. Unauthenticated tcp
 * connections are limited in number, in lifetime, and in the size and number of their requests. */
#include "common/base/clock.h"
#include "proto/net/transport_private.h"

enum {
    SUBSCRIBER_SECONDS = 60, /* a subscriber cannot authenticate, so it is closed and redials */
    MAX_UNSENT_NOTIFICATIONS = 16,
};

struct fps_socket {
    enum fps_protocol protocol;
    struct fps_socket_hooks hooks;
    GPtrArray *listeners;
    bool serving;
    GRWLock hook_lock;
    bool stopped;

    GMutex lock;
    GCond emptied;
    GHashTable *connections; /* struct client, by connection id */
    GQueue unauthenticated;  /* oldest first */
    uint32_t last_id;
};

struct client {
    fps_socket *socket;
    fps_connection *connection;
    struct fps_peer peer;
    uint64_t origin;
    GList unauthenticated_link; /* its data is NULL when it is not in that queue */
    bool authenticated;         /* only the hooks use this and `requests` */
    unsigned requests;
};

struct fps_server_call {
    fps_connection *connection;
    uint32_t id;
    struct client *client; /* valid only during the request hook */
};

static void remove_unauthenticated(struct client *client)
{
    if (client->unauthenticated_link.data != NULL)
        g_queue_unlink(&client->socket->unauthenticated, &client->unauthenticated_link);
    client->unauthenticated_link.data = NULL;
}

/* The oldest unauthenticated client of the host that has the most, so that a flood from one host
 * evicts only that host's connections. */
static struct client *choose_eviction(const GQueue *unauthenticated)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct client *choice = NULL;
    unsigned max = 0;
    for (const GList *link = unauthenticated->tail; link != NULL; link = link->prev) {
        struct client *client = link->data;
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, &client->origin)) + 1;
        g_hash_table_insert(counts, &client->origin, GUINT_TO_POINTER(count));
        if (count >= max) {
            max = count;
            choice = client;
        }
    }
    return choice;
}

static void add_unauthenticated(struct client *client)
{
    GQueue *unauthenticated = &client->socket->unauthenticated;
    client->unauthenticated_link.data = client;
    g_queue_push_tail_link(unauthenticated, &client->unauthenticated_link);
    struct client *evicted =
        unauthenticated->length > FPS_MAX_UNAUTHENTICATED ? choose_eviction(unauthenticated) : NULL;
    if (evicted != NULL) {
        remove_unauthenticated(evicted);
        fps_connection_close(evicted->connection);
    }
}

static void on_message(void *self, uint32_t id, GBytes *message)
{
    struct client *client = self;
    fps_socket *socket = client->socket;
    bool excessive =
        !client->authenticated && ++client->requests > FPS_MAX_UNAUTHENTICATED_REQUESTS;
    if (excessive)
        fps_connection_close(client->connection);
    g_rw_lock_reader_lock(&socket->hook_lock);
    if (excessive || socket->stopped) {
        g_bytes_unref(message);
    } else {
        fps_server_call *call = g_new(fps_server_call, 1);
        *call = (fps_server_call){fps_connection_ref(client->connection), id, client};
        socket->hooks.request(socket->hooks.self, call, client->peer, message);
    }
    g_rw_lock_reader_unlock(&socket->hook_lock);
}

static void on_ended(void *self, G_GNUC_UNUSED const GError *cause)
{
    g_autofree struct client *client = self;
    fps_socket *socket = client->socket;
    g_rw_lock_reader_lock(&socket->hook_lock);
    if (!socket->stopped && socket->protocol == FPS_REP)
        socket->hooks.hangup(socket->hooks.self, client->peer.connection);
    g_rw_lock_reader_unlock(&socket->hook_lock);
    g_mutex_lock(&socket->lock);
    remove_unauthenticated(client);
    g_hash_table_remove(socket->connections, GUINT_TO_POINTER(client->peer.connection));
    fps_connection_unref(client->connection);
    g_cond_signal(&socket->emptied);
    g_mutex_unlock(&socket->lock);
}

static fps_connection *new_connection(struct client *client,
                                      const struct fps_accepted_stream *accepted)
{
    static const struct fps_connection_hooks hooks = {.message = on_message, .ended = on_ended};
    struct fps_connection_options options = {client->socket->protocol, accepted->peer.over_ipc,
                                             accepted->tls, &hooks, .self = client};
    if (!client->authenticated) {
        int seconds =
            options.protocol == FPS_PUB ? SUBSCRIBER_SECONDS : FPS_MAX_UNAUTHENTICATED_SECONDS;
        options.max_message_bytes = FPS_MAX_UNAUTHENTICATED_BYTES;
        options.deadline_us = g_get_monotonic_time() + seconds * FPS_US_PER_SECOND;
    }
    return fps_connection_new(accepted->stream, &options);
}

/* Roles are looked up by connection id, so a counter that wraps must skip the ids in use. */
static uint32_t unused_id(fps_socket *socket)
{
    do
        socket->last_id++;
    while (socket->last_id == 0 ||
           g_hash_table_contains(socket->connections, GUINT_TO_POINTER(socket->last_id)));
    return socket->last_id;
}

static void on_accept(void *self, const struct fps_accepted_stream *accepted)
{
    fps_socket *socket = self;
    struct client *client = g_new(struct client, 1);
    *client = (struct client){.socket = socket,
                              .peer = accepted->peer,
                              .origin = accepted->origin,
                              .authenticated = accepted->peer.over_ipc};
    client->connection = new_connection(client, accepted);
    g_mutex_lock(&socket->lock);
    client->peer.connection = unused_id(socket);
    g_hash_table_insert(socket->connections, GUINT_TO_POINTER(client->peer.connection), client);
    if (!client->authenticated)
        add_unauthenticated(client);
    g_mutex_unlock(&socket->lock);
    fps_connection_start(client->connection);
}

fps_socket *fps_socket_new(const struct fps_socket_hooks *hooks)
{
    fps_socket *socket = g_new0(fps_socket, 1);
    g_rw_lock_init(&socket->hook_lock);
    socket->listeners = g_ptr_array_new_with_free_func((GDestroyNotify)fps_listener_free);
    socket->connections = g_hash_table_new(NULL, NULL);
    socket->protocol = hooks != NULL ? FPS_REP : FPS_PUB;
    socket->serving = hooks == NULL;
    if (hooks != NULL)
        socket->hooks = *hooks;
    return socket;
}

const char *fps_socket_listen(fps_socket *socket, const char *url, int mode, const char *tls_dir,
                              GError **error)
{
    fps_listener *listener = fps_listener_new(url, mode, tls_dir, error);
    if (listener == NULL)
        return NULL;
    g_ptr_array_add(socket->listeners, listener);
    if (socket->serving)
        fps_listener_start(listener, on_accept, socket);
    return fps_listener_url(listener);
}

void fps_socket_serve(fps_socket *socket)
{
    for (guint i = 0; !socket->serving && i < socket->listeners->len; i++)
        fps_listener_start(socket->listeners->pdata[i], on_accept, socket);
    socket->serving = true;
}

void fps_socket_disconnect(fps_socket *socket, uint32_t connection)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&socket->lock);
    const struct client *client =
        g_hash_table_lookup(socket->connections, GUINT_TO_POINTER(connection));
    if (client != NULL)
        fps_connection_close(client->connection);
}

void fps_socket_stop_serving(fps_socket *socket)
{
    g_rw_lock_writer_lock(&socket->hook_lock);
    socket->stopped = true;
    g_rw_lock_writer_unlock(&socket->hook_lock);
}

static void close_connection(G_GNUC_UNUSED void *id, void *value, G_GNUC_UNUSED void *data)
{
    fps_connection_close(((struct client *)value)->connection);
}

void fps_socket_free(fps_socket *socket)
{
    fps_socket_stop_serving(socket);
    g_ptr_array_unref(socket->listeners);
    g_mutex_lock(&socket->lock);
    g_hash_table_foreach(socket->connections, close_connection, NULL);
    while (g_hash_table_size(socket->connections) > 0)
        g_cond_wait(&socket->emptied, &socket->lock);
    g_mutex_unlock(&socket->lock);
    g_hash_table_unref(socket->connections);
    g_rw_lock_clear(&socket->hook_lock);
    g_free(socket);
}

void fps_server_call_set_authenticated(fps_server_call *call)
{
    struct client *client = call->client;
    client->authenticated = true;
    fps_connection_lift_limits(client->connection);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->socket->lock);
    remove_unauthenticated(client);
}

void fps_server_call_reply(fps_server_call *call, fps_frame *frame)
{
    fps_connection_send(call->connection, call->id, frame);
    fps_connection_unref(call->connection);
    g_free(call);
}

static void publish_to(G_GNUC_UNUSED void *id, void *value, void *data)
{
    fps_connection *connection = ((struct client *)value)->connection;
    const fps_frame *frame = data;
    if (fps_connection_backlog(connection) < MAX_UNSENT_NOTIFICATIONS)
        fps_connection_send(connection, 0,
                            fps_frame_of(frame->spans[0].iov_buf, frame->spans[0].iov_len));
}

void fps_socket_publish(fps_socket *socket, fps_frame *frame)
{
    g_mutex_lock(&socket->lock);
    g_hash_table_foreach(socket->connections, publish_to, frame);
    g_mutex_unlock(&socket->lock);
    fps_frame_free(frame);
}
