/* The dialling side: a channel multiplexes requests over one connection. A caller sends from its
 * own thread, and sleeps until the reply with its request's id arrives. */
#include "common/base/clock.h"
#include "proto/net/address.h"
#include "proto/net/transport_private.h"

#include <pthread.h>

enum {
    DIAL_MS = 10000 /* for the connection, and again for the greeting */
};

struct fps_pending_reply {
    uint32_t id;
    GCond answered;
    GBytes *reply;
};

struct fps_channel {
    const char *tls_dir;

    GMutex lock;
    GCond changed;
    nng_stream_dialer *dialer;  /* while connecting */
    fps_connection *connection; /* once connected */
    bool greeted, down;
    GError *end_cause; /* set when the connection has called its last hook */
    uint32_t last_id;
    GPtrArray *calls;
};

static void set_down(fps_channel *channel)
{
    channel->down = true;
    for (guint i = 0; i < channel->calls->len; i++)
        g_cond_signal(&((fps_pending_reply *)channel->calls->pdata[i])->answered);
    g_cond_broadcast(&channel->changed);
}

static void on_greeted(void *self)
{
    fps_channel *channel = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->lock);
    fps_connection_lift_limits(channel->connection);
    channel->greeted = true;
    g_cond_broadcast(&channel->changed);
}

static void on_message(void *self, uint32_t id, GBytes *message)
{
    fps_channel *channel = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->lock);
    for (guint i = 0; i < channel->calls->len; i++) {
        fps_pending_reply *call = channel->calls->pdata[i];
        if (call->id == id && call->reply == NULL) {
            call->reply = message;
            g_cond_signal(&call->answered);
            return;
        }
    }
    g_bytes_unref(message); /* its caller has given up */
}

static void on_ended(void *self, const GError *cause)
{
    fps_channel *channel = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->lock);
    channel->end_cause = g_error_copy(cause);
    set_down(channel);
}

/* nng sets itself up in its first call, and other threads check for that without a lock. */
static void start_nng(void)
{
    nng_aio *aio;
    fps_nng_must(nng_aio_alloc(&aio, NULL, NULL));
    nng_aio_free(aio);
}

fps_channel *fps_channel_new(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_nng);
    fps_channel *channel = g_atomic_rc_box_new0(fps_channel);
    channel->calls = g_ptr_array_new();
    return channel;
}

void fps_channel_use_tls(fps_channel *channel, const char *tls_dir)
{
    channel->tls_dir = tls_dir;
}

/* Stores the dialer where fps_channel_close can close it. Returns false if the channel is closed
 * already. */
static bool set_dialer(fps_channel *channel, nng_stream_dialer *dialer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->lock);
    channel->dialer = dialer;
    return !channel->down;
}

static int connect_stream(fps_channel *channel, const char *url, nng_stream **stream)
{
    nng_stream_dialer *dialer;
    int result = nng_stream_dialer_alloc(&dialer, fps_address_without_tls(url));
    if (result != 0)
        return result;
    if (fps_address_path(url) == NULL) {
        fps_nng_must(nng_stream_dialer_set_bool(dialer, NNG_OPT_TCP_NODELAY, true));
        fps_nng_must(nng_stream_dialer_set_bool(dialer, NNG_OPT_TCP_KEEPALIVE, true));
    }
    nng_aio *aio;
    fps_nng_must(nng_aio_alloc(&aio, NULL, NULL));
    nng_aio_set_timeout(aio, DIAL_MS);
    nng_stream_dialer_dial(dialer, aio);
    if (!set_dialer(channel, dialer))
        nng_stream_dialer_close(dialer);
    nng_aio_wait(aio);
    set_dialer(channel, NULL);
    result = nng_aio_result(aio);
    *stream = nng_aio_get_output(aio, 0);
    nng_aio_free(aio);
    nng_stream_dialer_free(dialer);
    return result;
}

static bool await_greeting(fps_channel *channel, fps_connection *connection, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->lock);
    channel->connection = connection;
    if (channel->down)
        fps_connection_close(connection);
    fps_connection_start(connection);
    while (!channel->greeted && channel->end_cause == NULL)
        g_cond_wait(&channel->changed, &channel->lock);
    if (!channel->greeted)
        g_propagate_error(error, g_error_copy(channel->end_cause));
    return channel->greeted;
}

bool fps_channel_dial(fps_channel *channel, const char *url, GError **error)
{
    static const struct fps_connection_hooks hooks = {on_greeted, on_message, on_ended};
    if (fps_address_is_tls(url) && channel->tls_dir == NULL)
        return fps_fail(error, FPS_DENIED, "tls+tcp needs a certificate");
    nng_stream *stream = NULL;
    int result = connect_stream(channel, url, &stream);
    if (result != 0)
        return fps_fail(error, result == NNG_EPERM ? FPS_DENIED : FPS_UNREACHABLE, "%s",
                        nng_strerror(result));
    /* Loaded for each connection, so that a renewed certificate needs no restart. */
    g_autoptr(fps_tls) tls = NULL;
    if (fps_address_is_tls(url) &&
        (tls = fps_tls_load(channel->tls_dir, FPS_TLS_DIALS, error)) == NULL) {
        nng_stream_free(stream);
        return fps_error_recode(error, FPS_DENIED);
    }
    struct fps_connection_options options = {
        FPS_REQ, fps_address_path(url) != NULL,
        tls,     &hooks,
        channel, .deadline_us = g_get_monotonic_time() + DIAL_MS * FPS_US_PER_MS};
    return await_greeting(channel, fps_connection_new(stream, &options), error);
}

static bool begin_call(fps_channel *channel, fps_pending_reply *call)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->lock);
    call->id = ++channel->last_id | FPS_ID_MARK;
    g_ptr_array_add(channel->calls, call);
    return channel->greeted && !channel->down;
}

fps_pending_reply *fps_channel_send(fps_channel *channel, fps_frame *frame)
{
    fps_pending_reply *call = g_new0(fps_pending_reply, 1);
    g_cond_init(&call->answered);
    if (begin_call(channel, call))
        fps_connection_send(channel->connection, call->id, frame);
    else
        fps_frame_free(frame);
    return call;
}

GBytes *fps_channel_await(fps_channel *channel, fps_pending_reply *pending, int timeout_ms,
                          GError **error)
{
    int64_t until_us = g_get_monotonic_time() + timeout_ms * FPS_US_PER_MS;
    g_autofree fps_pending_reply *call = pending;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->lock);
    while (channel->greeted && call->reply == NULL && !channel->down &&
           g_cond_wait_until(&call->answered, &channel->lock, until_us))
        ;
    g_ptr_array_remove_fast(channel->calls, call);
    g_cond_clear(&call->answered);
    if (call->reply != NULL)
        return call->reply;
    if (fps_error_status(channel->end_cause) == FPS_FULL)
        g_propagate_error(error, g_error_copy(channel->end_cause));
    else if (channel->greeted && !channel->down)
        fps_set_error(error, FPS_UNREACHABLE, "no answer in %.3g s", timeout_ms / 1000.0);
    else
        fps_set_error(error, FPS_UNREACHABLE, "the connection was lost");
    return NULL;
}

void fps_channel_await_hangup(fps_channel *channel)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->lock);
    while (!channel->down)
        g_cond_wait(&channel->changed, &channel->lock);
}

void fps_channel_close(fps_channel *channel)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->lock);
    set_down(channel);
    if (channel->dialer != NULL)
        nng_stream_dialer_close(channel->dialer);
    if (channel->connection != NULL)
        fps_connection_close(channel->connection);
}

fps_channel *fps_channel_ref(fps_channel *channel)
{
    return g_atomic_rc_box_acquire(channel);
}

static void clear(void *data)
{
    fps_channel *channel = data;
    fps_channel_close(channel);
    g_mutex_lock(&channel->lock);
    while (channel->connection != NULL && channel->end_cause == NULL)
        g_cond_wait(&channel->changed, &channel->lock);
    g_mutex_unlock(&channel->lock);
    g_clear_pointer(&channel->connection, fps_connection_unref);
    g_clear_error(&channel->end_cause);
    g_ptr_array_unref(channel->calls);
}

void fps_channel_unref(fps_channel *channel)
{
    g_atomic_rc_box_release_full(channel, clear);
}
