/* The listening side. A tcp connection is a stranger until it is trusted, and what strangers can
 * cost is bounded: in number, in time, and in the size and number of their requests. */
#include "common/base/clock.h"
#include "proto/net/transport_private.h"

enum {
    SUBSCRIBER_SECONDS = 60, /* it can prove no token, so it stays a stranger, and dials again */
    MAX_UNSENT_HINTS = 16,
};

struct fps_socket {
    enum fps_protocol protocol;
    struct fps_socket_hooks hooks;
    GPtrArray *doors;
    bool serving;
    GRWLock muting;
    bool muted;

    GMutex lock;
    GCond emptied;
    GHashTable *connections; /* by number */
    GQueue strangers;        /* oldest first */
    uint32_t last_number;
};

struct connection {
    fps_socket *port;
    fps_connection *conduit;
    struct fps_peer peer;
    uint64_t origin;
    GList among_strangers; /* its data is NULL when it is not in that queue */
    bool trusted;          /* this and the next belong to the hooks */
    unsigned requests;
};

struct fps_server_call {
    fps_connection *conduit;
    uint32_t id;
    struct connection *connection; /* good only during the request hook */
};

static void leave_strangers(struct connection *connection)
{
    if (connection->among_strangers.data != NULL)
        g_queue_unlink(&connection->port->strangers, &connection->among_strangers);
    connection->among_strangers.data = NULL;
}

/* The oldest stranger of the host that has the most, so that one host's flood hits only itself. */
static struct connection *most_expendable(const GQueue *strangers)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct connection *choice = NULL;
    unsigned max = 0;
    for (const GList *link = strangers->tail; link != NULL; link = link->prev) {
        struct connection *stranger = link->data;
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, &stranger->origin)) + 1;
        g_hash_table_insert(counts, &stranger->origin, GUINT_TO_POINTER(count));
        if (count >= max) {
            max = count;
            choice = stranger;
        }
    }
    return choice;
}

static void join_strangers(struct connection *connection)
{
    GQueue *strangers = &connection->port->strangers;
    connection->among_strangers.data = connection;
    g_queue_push_tail_link(strangers, &connection->among_strangers);
    struct connection *loser =
        strangers->length > FPS_MAX_UNAUTHENTICATED ? most_expendable(strangers) : NULL;
    if (loser != NULL) {
        leave_strangers(loser);
        fps_connection_close(loser->conduit);
    }
}

static void on_message(void *self, uint32_t id, GBytes *message)
{
    struct connection *connection = self;
    fps_socket *port = connection->port;
    bool excessive =
        !connection->trusted && ++connection->requests > FPS_MAX_UNAUTHENTICATED_REQUESTS;
    if (excessive)
        fps_connection_close(connection->conduit);
    g_rw_lock_reader_lock(&port->muting);
    if (excessive || port->muted) {
        g_bytes_unref(message);
    } else {
        fps_server_call *exchange = g_new(fps_server_call, 1);
        *exchange = (fps_server_call){fps_connection_ref(connection->conduit), id, connection};
        port->hooks.request(port->hooks.self, exchange, connection->peer, message);
    }
    g_rw_lock_reader_unlock(&port->muting);
}

static void on_ended(void *self, G_GNUC_UNUSED const GError *cause)
{
    g_autofree struct connection *connection = self;
    fps_socket *port = connection->port;
    g_rw_lock_reader_lock(&port->muting);
    if (!port->muted && port->protocol == FPS_REP)
        port->hooks.hangup(port->hooks.self, connection->peer.connection);
    g_rw_lock_reader_unlock(&port->muting);
    g_mutex_lock(&port->lock);
    leave_strangers(connection);
    g_hash_table_remove(port->connections, GUINT_TO_POINTER(connection->peer.connection));
    fps_connection_unref(connection->conduit);
    g_cond_signal(&port->emptied);
    g_mutex_unlock(&port->lock);
}

static fps_connection *new_conduit(struct connection *connection,
                                   const struct fps_accepted_stream *accepted)
{
    static const struct fps_connection_hooks hooks = {.message = on_message, .ended = on_ended};
    struct fps_connection_options terms = {connection->port->protocol, accepted->peer.over_ipc,
                                           accepted->tls, &hooks, .self = connection};
    if (!connection->trusted) {
        int seconds =
            terms.protocol == FPS_PUB ? SUBSCRIBER_SECONDS : FPS_MAX_UNAUTHENTICATED_SECONDS;
        terms.max_message_bytes = FPS_MAX_UNAUTHENTICATED_BYTES;
        terms.deadline_us = g_get_monotonic_time() + seconds * FPS_US_PER_SECOND;
    }
    return fps_connection_new(accepted->stream, &terms);
}

/* A role goes with the number, so a count that wraps must not hand out one that is in use. */
static uint32_t unused_number(fps_socket *port)
{
    do
        port->last_number++;
    while (port->last_number == 0 ||
           g_hash_table_contains(port->connections, GUINT_TO_POINTER(port->last_number)));
    return port->last_number;
}

static void enter(void *self, const struct fps_accepted_stream *accepted)
{
    fps_socket *port = self;
    struct connection *connection = g_new(struct connection, 1);
    *connection = (struct connection){.port = port,
                                      .peer = accepted->peer,
                                      .origin = accepted->origin,
                                      .trusted = accepted->peer.over_ipc};
    connection->conduit = new_conduit(connection, accepted);
    g_mutex_lock(&port->lock);
    connection->peer.connection = unused_number(port);
    g_hash_table_insert(port->connections, GUINT_TO_POINTER(connection->peer.connection),
                        connection);
    if (!connection->trusted)
        join_strangers(connection);
    g_mutex_unlock(&port->lock);
    fps_connection_start(connection->conduit);
}

fps_socket *fps_socket_new(const struct fps_socket_hooks *hooks)
{
    fps_socket *port = g_new0(fps_socket, 1);
    g_rw_lock_init(&port->muting);
    port->doors = g_ptr_array_new_with_free_func((GDestroyNotify)fps_listener_free);
    port->connections = g_hash_table_new(NULL, NULL);
    port->protocol = hooks != NULL ? FPS_REP : FPS_PUB;
    port->serving = hooks == NULL;
    if (hooks != NULL)
        port->hooks = *hooks;
    return port;
}

const char *fps_socket_listen(fps_socket *port, const char *url, int mode, const char *tls_dir,
                              GError **error)
{
    fps_listener *listener = fps_listener_new(url, mode, tls_dir, error);
    if (listener == NULL)
        return NULL;
    g_ptr_array_add(port->doors, listener);
    if (port->serving)
        fps_listener_start(listener, enter, port);
    return fps_listener_url(listener);
}

void fps_socket_serve(fps_socket *port)
{
    for (guint i = 0; !port->serving && i < port->doors->len; i++)
        fps_listener_start(port->doors->pdata[i], enter, port);
    port->serving = true;
}

void fps_socket_stop_serving(fps_socket *port)
{
    g_rw_lock_writer_lock(&port->muting);
    port->muted = true;
    g_rw_lock_writer_unlock(&port->muting);
}

static void close_connection(G_GNUC_UNUSED void *number, void *value, G_GNUC_UNUSED void *data)
{
    fps_connection_close(((struct connection *)value)->conduit);
}

void fps_socket_free(fps_socket *port)
{
    fps_socket_stop_serving(port);
    g_ptr_array_unref(port->doors);
    g_mutex_lock(&port->lock);
    g_hash_table_foreach(port->connections, close_connection, NULL);
    while (g_hash_table_size(port->connections) > 0)
        g_cond_wait(&port->emptied, &port->lock);
    g_mutex_unlock(&port->lock);
    g_hash_table_unref(port->connections);
    g_rw_lock_clear(&port->muting);
    g_free(port);
}

void fps_server_call_set_authenticated(fps_server_call *exchange)
{
    struct connection *connection = exchange->connection;
    connection->trusted = true;
    fps_connection_lift_limits(connection->conduit);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&connection->port->lock);
    leave_strangers(connection);
}

void fps_server_call_reply(fps_server_call *exchange, fps_frame *frame)
{
    fps_connection_send(exchange->conduit, exchange->id, frame);
    fps_connection_unref(exchange->conduit);
    g_free(exchange);
}

static void offer(G_GNUC_UNUSED void *number, void *value, void *data)
{
    fps_connection *connection = ((struct connection *)value)->conduit;
    const fps_frame *frame = data;
    if (fps_connection_backlog(connection) < MAX_UNSENT_HINTS)
        fps_connection_send(connection, 0,
                            fps_frame_of(frame->spans[0].iov_buf, frame->spans[0].iov_len));
}

void fps_socket_publish(fps_socket *port, fps_frame *frame)
{
    g_mutex_lock(&port->lock);
    g_hash_table_foreach(port->connections, offer, frame);
    g_mutex_unlock(&port->lock);
    fps_frame_free(frame);
}
