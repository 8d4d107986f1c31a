/* The dialling side: a channel multiplexes requests over one connection. A caller sends from its
 * own thread, and sleeps until the reply with its request's id arrives. */
#include "common/base/clock.h"
#include "proto/net/transport_private.h"

struct fps_pending_reply {
    uint32_t id;
    GCond answered;
    GBytes *reply;
};

struct fps_channel {
    const char *tls_dir;
    fps_dialer *dialer;

    GMutex lock;
    GCond changed;
    fps_connection *connection; /* once greeted */
    bool down;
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

fps_channel *fps_channel_new(void)
{
    static const struct fps_connection_hooks hooks = {.message = on_message, .ended = on_ended};
    fps_channel *channel = g_atomic_rc_box_new0(fps_channel);
    channel->dialer = fps_dialer_new(FPS_REQ, &hooks, channel);
    channel->calls = g_ptr_array_new();
    return channel;
}

void fps_channel_use_tls(fps_channel *channel, const char *tls_dir)
{
    channel->tls_dir = tls_dir;
}

bool fps_channel_dial(fps_channel *channel, const char *url, GError **error)
{
    fps_connection *connection = fps_dialer_connect(channel->dialer, url, channel->tls_dir, error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->lock);
    channel->connection = connection;
    return connection != NULL;
}

static bool begin_call(fps_channel *channel, fps_pending_reply *call)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&channel->lock);
    call->id = ++channel->last_id | FPS_ID_MARK;
    g_ptr_array_add(channel->calls, call);
    return channel->connection != NULL && !channel->down;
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
    while (channel->connection != NULL && call->reply == NULL && !channel->down &&
           g_cond_wait_until(&call->answered, &channel->lock, until_us))
        ;
    g_ptr_array_remove_fast(channel->calls, call);
    g_cond_clear(&call->answered);
    if (call->reply != NULL)
        return call->reply;
    if (fps_error_status(channel->end_cause) == FPS_FULL)
        g_propagate_error(error, g_error_copy(channel->end_cause));
    else if (channel->connection != NULL && !channel->down)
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
    fps_dialer_close(channel->dialer);
}

fps_channel *fps_channel_ref(fps_channel *channel)
{
    return g_atomic_rc_box_acquire(channel);
}

static void clear(void *data)
{
    fps_channel *channel = data;
    fps_dialer_free(channel->dialer);
    g_clear_error(&channel->end_cause);
    g_ptr_array_unref(channel->calls);
}

void fps_channel_unref(fps_channel *channel)
{
    g_atomic_rc_box_release_full(channel, clear);
}
