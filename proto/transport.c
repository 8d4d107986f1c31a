/* The one file that includes nng. It works around these habits of nng 1.5:
 *
 *  - A peer that hangs up during the handshake stops the listener for good, and
 *    silently. fps_port_keep_alive notices and reopens it.
 *  - A REQ socket resends on reconnecting, before we could authenticate again.
 *    A line therefore has one socket and one connection, and ends with it.
 *  - A REQ receive posted before its send completes crashes on timeout.
 *  - Closing a connection between a message's header and its body blocks nng's one
 *    clean-up thread for good, and with it every later close. So traffic gets time
 *    to settle first, and no caller waits for a close without a deadline.
 *  - Messages may be of any size unless a limit is set before listening. */
#include "proto/transport.h"

#include "common/clock.h"
#include "common/list.h"
#include "common/log.h"
#include "proto/address.h"
#include "proto/messages.h"

#include <nng/nng.h>
#include <nng/protocol/pubsub0/pub.h>
#include <nng/protocol/pubsub0/sub.h>
#include <nng/protocol/reqrep0/rep.h>
#include <nng/protocol/reqrep0/req.h>
#include <string.h>
#include <sys/stat.h>

enum {
    SELF_DIAL_MS = 1000,
    SELF_DIAL_TRIES = 2,
    NEVER_MS = INT32_MAX / 2,
    RELISTEN_TRIES = 100,
    DOOR_SETTLE_MS = 100,
    LINE_SETTLE_MS = 1000,
    PORT_CLOSE_MS = 2000,
};

/* For calls that fail only when memory runs out or we misuse them. */
static void must(int result)
{
    if (result != 0)
        g_error("nng: %s", nng_strerror(result));
}

static nng_socket open_socket(int (*protocol)(nng_socket *))
{
    nng_socket socket;
    must(protocol(&socket));
    must(nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, FPS_MOST_MESSAGE_BYTES));
    return socket;
}

static GBytes *take_message(nng_msg *message)
{
    return g_bytes_new_with_free_func(nng_msg_body(message), nng_msg_len(message),
                                      (GDestroyNotify)nng_msg_free, message);
}

fps_frame *fps_frame_new(const struct fps_schema *header_schema, const void *header,
                         const struct fps_schema *body_schema, const void *body, GError **error)
{
    size_t header_bytes = fps_wire_encode(header_schema, header, NULL);
    size_t size_bytes = header_bytes + fps_wire_encode(body_schema, body, NULL);
    /* nng adds a few bytes of routing, and a peer drops the link on an oversized message. */
    if (size_bytes > FPS_MOST_MESSAGE_BYTES - 64) {
        fps_set_error(error, FPS_INVALID, "a message of %zu bytes is over the limit of %zu",
                      size_bytes, FPS_MOST_MESSAGE_BYTES);
        return NULL;
    }
    nng_msg *message;
    must(nng_msg_alloc(&message, size_bytes));
    char *out = nng_msg_body(message);
    fps_wire_encode(header_schema, header, out);
    fps_wire_encode(body_schema, body, out + header_bytes);
    return (fps_frame *)message;
}

/* The listening side */

struct door {
    nng_listener listener;
    char *url;
    int mode;
};

struct fps_port {
    nng_socket socket;
    struct fps_port_hooks hooks;
    FPS_LIST(struct door) doors;
    GRWLock muting;
    bool muted;
    GMutex lock;
    GPtrArray *exchanges; /* all of them */
    GQueue idle;
    GAsyncQueue *closed; /* gets one entry, when the socket has closed */
};

struct fps_exchange {
    fps_port *port;
    nng_ctx context;
    nng_aio *aio;
    bool answering;
};

static void on_exchange(void *data);

/* One receive is always posted, however many requests are being held. */
static void post_receive(fps_port *port)
{
    g_mutex_lock(&port->lock);
    fps_exchange *exchange = g_queue_pop_head(&port->idle);
    if (exchange == NULL) {
        exchange = g_new0(fps_exchange, 1);
        exchange->port = port;
        must(nng_ctx_open(&exchange->context, port->socket));
        must(nng_aio_alloc(&exchange->aio, on_exchange, exchange));
        g_ptr_array_add(port->exchanges, exchange);
    }
    g_mutex_unlock(&port->lock);
    exchange->answering = false;
    nng_ctx_recv(exchange->context, exchange->aio);
}

static struct fps_peer peer_of(nng_pipe pipe)
{
    struct fps_peer peer = {.connection = (uint32_t)nng_pipe_id(pipe), .uid = -1};
    nng_sockaddr local;
    peer.over_ipc =
        nng_pipe_get_addr(pipe, NNG_OPT_LOCADDR, &local) == 0 && local.s_family == NNG_AF_IPC;
    uint64_t uid = 0;
    if (peer.over_ipc && nng_pipe_get_uint64(pipe, NNG_OPT_IPC_PEER_UID, &uid) == 0)
        peer.uid = (int64_t)uid;
    return peer;
}

static void on_exchange(void *data)
{
    fps_exchange *exchange = data;
    fps_port *port = exchange->port;
    bool done = nng_aio_result(exchange->aio) == 0;
    nng_msg *message = nng_aio_get_msg(exchange->aio);
    if (exchange->answering) {
        if (!done)
            nng_msg_free(message);
        g_mutex_lock(&port->lock);
        g_queue_push_head(&port->idle, exchange);
        g_mutex_unlock(&port->lock);
        return;
    }
    if (!done)
        return; /* the socket is closing */
    g_rw_lock_reader_lock(&port->muting);
    if (port->muted) {
        nng_msg_free(message);
    } else {
        post_receive(port);
        port->hooks.request(port->hooks.self, exchange, peer_of(nng_msg_get_pipe(message)),
                            take_message(message));
    }
    g_rw_lock_reader_unlock(&port->muting);
}

static void on_port_hangup(nng_pipe pipe, G_GNUC_UNUSED nng_pipe_ev event, void *data)
{
    fps_port *port = data;
    g_rw_lock_reader_lock(&port->muting);
    if (!port->muted)
        port->hooks.hangup(port->hooks.self, (uint32_t)nng_pipe_id(pipe));
    g_rw_lock_reader_unlock(&port->muting);
}

fps_port *fps_port_new(const struct fps_port_hooks *hooks)
{
    fps_port *port = g_new0(fps_port, 1);
    port->socket = open_socket(hooks != NULL ? nng_rep0_open : nng_pub0_open);
    port->exchanges = g_ptr_array_new();
    if (hooks != NULL) {
        port->hooks = *hooks;
        must(nng_pipe_notify(port->socket, NNG_PIPE_EV_REM_POST, on_port_hangup, port));
    }
    return port;
}

void fps_port_serve(fps_port *port)
{
    post_receive(port);
}

static int open_door(fps_port *port, struct door *door)
{
    int result = nng_listener_create(&door->listener, port->socket, door->url);
    if (result != 0)
        return result;
    if (fps_address_path(door->url) != NULL)
        result = nng_listener_set_int(door->listener, NNG_OPT_IPC_PERMISSIONS, door->mode);
    if (result == 0)
        result = nng_listener_start(door->listener, 0);
    if (result != 0)
        nng_listener_close(door->listener);
    return result;
}

const char *fps_port_listen(fps_port *port, const char *url, int mode,
                            G_GNUC_UNUSED const char *tls_dir, GError **error)
{
    /* nng would delete such a file, taking it for a stale socket. */
    const char *path = fps_address_path(url);
    struct stat info;
    if (path != NULL && lstat(path, &info) == 0 && !S_ISSOCK(info.st_mode)) {
        fps_set_error(error, FPS_CONFLICT, "cannot listen on %s: it exists and is not a socket",
                      url);
        return NULL;
    }
    struct door door = {.url = (char *)url, .mode = mode};
    int result = open_door(port, &door);
    if (result != 0) {
        fps_set_error(error, result == NNG_EADDRINUSE ? FPS_CONFLICT : FPS_FAILED,
                      "cannot listen on %s: %s", url, nng_strerror(result));
        return NULL;
    }
    int bound = 0;
    nng_listener_get_int(door.listener, NNG_OPT_TCP_BOUND_PORT, &bound);
    door.url = fps_address_with_port(url, bound);
    *fps_list_add(port->doors) = door;
    return door.url;
}

/* A stopped listener still greets, but then leaves the connection lying. So its own greeting is
 * sent back: one that works looks at it, finds the wrong protocol, and hangs up. */
static bool door_answers(const struct door *door)
{
    g_autofree char *url = fps_address_from_inside(door->url);
    nng_stream_dialer *dialer;
    nng_aio *aio;
    must(nng_stream_dialer_alloc(&dialer, url));
    must(nng_aio_alloc(&aio, NULL, NULL));
    nng_aio_set_timeout(aio, SELF_DIAL_MS);
    nng_stream_dialer_dial(dialer, aio);
    nng_aio_wait(aio);
    /* Failing to dial is our own trouble, such as no descriptors, unless the backlog is full. */
    bool answers = nng_aio_result(aio) != NNG_ETIMEDOUT;
    if (nng_aio_result(aio) == 0) {
        nng_stream *stream = nng_aio_get_output(aio, 0);
        uint8_t greeting[8];
        nng_iov span = {greeting, sizeof greeting};
        nng_aio_set_iov(aio, 1, &span);
        nng_stream_recv(stream, aio);
        nng_aio_wait(aio);
        answers = nng_aio_result(aio) == 0;
        if (answers) {
            nng_aio_set_iov(aio, 1, &span);
            nng_stream_send(stream, aio);
            nng_aio_wait(aio);
            nng_aio_set_iov(aio, 1, &span);
            nng_stream_recv(stream, aio);
            nng_aio_wait(aio);
            answers = nng_aio_result(aio) != NNG_ETIMEDOUT;
        }
        nng_stream_free(stream);
    }
    nng_aio_free(aio);
    nng_stream_dialer_free(dialer);
    return answers;
}

/* One silence proves nothing, since the whole process may have been paused. */
static bool door_works(const struct door *door)
{
    for (int tries = 0; nng_listener_id(door->listener) > 0 && tries < SELF_DIAL_TRIES; tries++)
        if (door_answers(door))
            return true;
    return false;
}

/* This closes its connections too. They fall silent while no request is taken. */
static void close_door(fps_port *port, const struct door *door)
{
    if (nng_listener_id(door->listener) <= 0)
        return;
    g_rw_lock_writer_lock(&port->muting);
    g_usleep(DOOR_SETTLE_MS * FPS_US_PER_MS);
    nng_listener_close(door->listener);
    g_rw_lock_writer_unlock(&port->muting);
}

void fps_port_keep_alive(fps_port *port)
{
    FPS_EACH (door, port->doors) {
        if (door_works(door))
            continue;
        close_door(port, door);
        /* The old listener lets go of the address in the background. */
        int result = open_door(port, door);
        for (int tries = 1; result == NNG_EADDRINUSE && tries < RELISTEN_TRIES; tries++) {
            g_usleep(10000);
            result = open_door(port, door);
        }
        if (result != 0)
            door->listener = (nng_listener)NNG_LISTENER_INITIALIZER;
        fps_log("%s stopped accepting connections; reopening it: %s", door->url,
                result == 0 ? "done" : nng_strerror(result));
    }
}

void fps_port_mute(fps_port *port)
{
    g_rw_lock_writer_lock(&port->muting);
    port->muted = true;
    g_rw_lock_writer_unlock(&port->muting);
}

static void *close_port(void *data)
{
    fps_port *port = data;
    nng_close(port->socket);
    g_async_queue_push(port->closed, port);
    return NULL;
}

void fps_port_free(fps_port *port)
{
    fps_port_mute(port);
    port->closed = g_async_queue_new();
    GThread *closer = g_thread_new("close", close_port, port);
    if (g_async_queue_timeout_pop(port->closed, PORT_CLOSE_MS * FPS_US_PER_MS) == NULL) {
        g_thread_unref(closer); /* which keeps the port, muted and no longer listening */
        return;
    }
    g_thread_join(closer);
    g_async_queue_unref(port->closed);
    for (guint i = 0; i < port->exchanges->len; i++) {
        fps_exchange *exchange = port->exchanges->pdata[i];
        nng_aio_free(exchange->aio);
        g_free(exchange);
    }
    g_ptr_array_unref(port->exchanges);
    g_queue_clear(&port->idle);
    FPS_EACH (door, port->doors)
        g_free(door->url);
    fps_list_clear(port->doors);
    g_rw_lock_clear(&port->muting);
    g_free(port);
}

void fps_exchange_answer(fps_exchange *exchange, fps_frame *frame)
{
    exchange->answering = true;
    nng_aio_set_msg(exchange->aio, (nng_msg *)frame);
    nng_ctx_send(exchange->context, exchange->aio);
}

void fps_port_publish(fps_port *port, fps_frame *frame)
{
    if (nng_sendmsg(port->socket, (nng_msg *)frame, NNG_FLAG_NONBLOCK) != 0)
        nng_msg_free((nng_msg *)frame);
}

/* The dialling side */

struct fps_line {
    gatomicrefcount references;
    nng_socket socket;
    GMutex lock;
    GCond changed;
    bool down;
    bool dialling;
    _Atomic bool unsettled; /* a call failed, and its reply may yet arrive */
    GPtrArray *waiting;     /* the aio of each call in flight */
};

static void on_line_hangup(G_GNUC_UNUSED nng_pipe pipe, G_GNUC_UNUSED nng_pipe_ev event, void *data)
{
    fps_line *line = data;
    g_mutex_lock(&line->lock);
    line->down = true;
    g_cond_broadcast(&line->changed);
    g_mutex_unlock(&line->lock);
}

fps_line *fps_line_new(void)
{
    fps_line *line = g_new0(fps_line, 1);
    g_atomic_ref_count_init(&line->references);
    line->socket = open_socket(nng_req0_open);
    line->waiting = g_ptr_array_new();
    must(nng_socket_set_ms(line->socket, NNG_OPT_REQ_RESENDTIME, NNG_DURATION_INFINITE));
    must(nng_socket_set_ms(line->socket, NNG_OPT_RECONNMINT, NEVER_MS));
    must(nng_pipe_notify(line->socket, NNG_PIPE_EV_REM_POST, on_line_hangup, line));
    return line;
}

static bool set_dialling(fps_line *line, bool dialling)
{
    g_mutex_lock(&line->lock);
    line->dialling = dialling;
    bool up = !line->down;
    g_mutex_unlock(&line->lock);
    return up;
}

bool fps_line_dial(fps_line *line, const char *url, GError **error)
{
    int result = set_dialling(line, true) ? nng_dial(line->socket, url, NULL, 0) : NNG_ECLOSED;
    set_dialling(line, false);
    return result == 0 || fps_fail(error, result == NNG_EPERM ? FPS_DENIED : FPS_UNREACHABLE, "%s",
                                   nng_strerror(result));
}

/* Starts an operation unless the line is down, under the lock so that a cut cannot miss it. */
static int perform(fps_line *line, void (*operation)(nng_ctx, nng_aio *), nng_ctx context,
                   nng_aio *aio)
{
    g_mutex_lock(&line->lock);
    bool up = !line->down;
    if (up) {
        g_ptr_array_add(line->waiting, aio);
        operation(context, aio);
    }
    g_mutex_unlock(&line->lock);
    if (!up)
        return NNG_ECLOSED;
    nng_aio_wait(aio);
    g_mutex_lock(&line->lock);
    g_ptr_array_remove_fast(line->waiting, aio);
    g_mutex_unlock(&line->lock);
    return nng_aio_result(aio);
}

GBytes *fps_line_ask(fps_line *line, fps_frame *frame, int timeout_ms, GError **error)
{
    nng_ctx context = NNG_CTX_INITIALIZER;
    nng_aio *aio;
    must(nng_aio_alloc(&aio, NULL, NULL));
    nng_aio_set_timeout(aio, timeout_ms);
    nng_aio_set_msg(aio, (nng_msg *)frame);
    int result = nng_ctx_open(&context, line->socket);
    if (result == 0)
        result = perform(line, nng_ctx_send, context, aio);
    if (result == 0)
        result = perform(line, nng_ctx_recv, context, aio);
    else
        nng_msg_free((nng_msg *)frame);
    GBytes *reply = result == 0 ? take_message(nng_aio_get_msg(aio)) : NULL;
    nng_ctx_close(context);
    nng_aio_free(aio);
    if (result != 0)
        line->unsettled = true;
    if (result == NNG_ETIMEDOUT)
        fps_set_error(error, FPS_UNREACHABLE, "no answer in %.3g s", timeout_ms / 1000.0);
    else if (result != 0)
        fps_set_error(error, FPS_UNREACHABLE, "the connection was lost");
    return reply;
}

void fps_line_await_hangup(fps_line *line)
{
    g_mutex_lock(&line->lock);
    while (!line->down)
        g_cond_wait(&line->changed, &line->lock);
    g_mutex_unlock(&line->lock);
}

void fps_line_cut(fps_line *line)
{
    g_mutex_lock(&line->lock);
    line->down = true;
    bool dialling = line->dialling;
    for (guint i = 0; i < line->waiting->len; i++)
        nng_aio_cancel(line->waiting->pdata[i]);
    g_cond_broadcast(&line->changed);
    g_mutex_unlock(&line->lock);
    if (dialling)
        nng_close(line->socket); /* the only way to end a dial */
}

fps_line *fps_line_ref(fps_line *line)
{
    g_atomic_ref_count_inc(&line->references);
    return line;
}

static void *close_lines(void *queue)
{
    for (fps_line *line; (line = g_async_queue_pop(queue)) != NULL;) {
        if (line->unsettled)
            g_usleep(LINE_SETTLE_MS * FPS_US_PER_MS);
        nng_close(line->socket);
        g_ptr_array_unref(line->waiting);
        g_free(line);
    }
    return NULL;
}

/* Like nng's own threads, this one serves the whole process and ends with it. */
static void *start_closing_lines(G_GNUC_UNUSED void *data)
{
    GAsyncQueue *queue = g_async_queue_new();
    g_thread_unref(g_thread_new("close", close_lines, queue));
    return queue;
}

void fps_line_unref(fps_line *line)
{
    static GOnce closing = G_ONCE_INIT;
    if (g_atomic_ref_count_dec(&line->references))
        g_async_queue_push(g_once(&closing, start_closing_lines, NULL), line);
}

/* The subscribing side */

struct fps_subscription {
    nng_socket socket;
};

fps_subscription *fps_subscription_new(const char *url)
{
    fps_subscription *subscription = g_new(fps_subscription, 1);
    subscription->socket = open_socket(nng_sub0_open);
    must(nng_socket_set(subscription->socket, NNG_OPT_SUB_SUBSCRIBE, "", 0));
    must(nng_socket_set_ms(subscription->socket, NNG_OPT_RECONNMINT, 200));
    nng_dial(subscription->socket, url, NULL, NNG_FLAG_NONBLOCK);
    return subscription;
}

GBytes *fps_subscription_next(fps_subscription *subscription, int timeout_ms)
{
    nng_msg *message;
    must(nng_socket_set_ms(subscription->socket, NNG_OPT_RECVTIMEO, timeout_ms));
    return nng_recvmsg(subscription->socket, &message, 0) == 0 ? take_message(message) : NULL;
}

void fps_subscription_free(fps_subscription *subscription)
{
    nng_close(subscription->socket);
    g_free(subscription);
}
