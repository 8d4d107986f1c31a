/* The dialling side. A caller sends from its own thread, and sleeps until its id comes back. */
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
    nng_stream_dialer *dialer; /* while connecting */
    fps_connection *conduit;   /* after that */
    bool greeted, down;
    GError *ending; /* set when the conduit has called its last hook */
    uint32_t last_id;
    GPtrArray *calls;
};

static void go_down(fps_channel *line)
{
    line->down = true;
    for (guint i = 0; i < line->calls->len; i++)
        g_cond_signal(&((fps_pending_reply *)line->calls->pdata[i])->answered);
    g_cond_broadcast(&line->changed);
}

static void on_greeted(void *self)
{
    fps_channel *line = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    fps_connection_lift_limits(line->conduit);
    line->greeted = true;
    g_cond_broadcast(&line->changed);
}

static void on_message(void *self, uint32_t id, GBytes *message)
{
    fps_channel *line = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    for (guint i = 0; i < line->calls->len; i++) {
        fps_pending_reply *call = line->calls->pdata[i];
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
    fps_channel *line = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    line->ending = g_error_copy(cause);
    go_down(line);
}

/* nng sets itself up in its first call, and other threads check that without a lock. */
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
    fps_channel *line = g_atomic_rc_box_new0(fps_channel);
    line->calls = g_ptr_array_new();
    return line;
}

void fps_channel_use_tls(fps_channel *line, const char *tls_dir)
{
    line->tls_dir = tls_dir;
}

/* Lets a cut close the dialer, and says whether one has come already. */
static bool expose_dialer(fps_channel *line, nng_stream_dialer *dialer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    line->dialer = dialer;
    return !line->down;
}

static int connect_stream(fps_channel *line, const char *url, nng_stream **stream)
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
    if (!expose_dialer(line, dialer))
        nng_stream_dialer_close(dialer);
    nng_aio_wait(aio);
    expose_dialer(line, NULL);
    result = nng_aio_result(aio);
    *stream = nng_aio_get_output(aio, 0);
    nng_aio_free(aio);
    nng_stream_dialer_free(dialer);
    return result;
}

static bool await_greeting(fps_channel *line, fps_connection *connection, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    line->conduit = connection;
    if (line->down)
        fps_connection_close(connection);
    fps_connection_start(connection);
    while (!line->greeted && line->ending == NULL)
        g_cond_wait(&line->changed, &line->lock);
    if (!line->greeted)
        g_propagate_error(error, g_error_copy(line->ending));
    return line->greeted;
}

bool fps_channel_dial(fps_channel *line, const char *url, GError **error)
{
    static const struct fps_connection_hooks hooks = {on_greeted, on_message, on_ended};
    if (fps_address_is_tls(url) && line->tls_dir == NULL)
        return fps_fail(error, FPS_DENIED, "tls+tcp needs a certificate");
    nng_stream *stream = NULL;
    int result = connect_stream(line, url, &stream);
    if (result != 0)
        return fps_fail(error, result == NNG_EPERM ? FPS_DENIED : FPS_UNREACHABLE, "%s",
                        nng_strerror(result));
    /* Loaded for each connection, so that a renewed certificate needs no restart. */
    g_autoptr(fps_tls) tls = NULL;
    if (fps_address_is_tls(url) &&
        (tls = fps_tls_load(line->tls_dir, FPS_TLS_DIALS, error)) == NULL) {
        nng_stream_free(stream);
        return fps_error_recode(error, FPS_DENIED);
    }
    struct fps_connection_options terms = {
        FPS_REQ, fps_address_path(url) != NULL,
        tls,     &hooks,
        line,    .deadline_us = g_get_monotonic_time() + DIAL_MS * FPS_US_PER_MS};
    return await_greeting(line, fps_connection_new(stream, &terms), error);
}

static bool begin_call(fps_channel *line, fps_pending_reply *call)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    call->id = ++line->last_id | FPS_ID_MARK;
    g_ptr_array_add(line->calls, call);
    return line->greeted && !line->down;
}

fps_pending_reply *fps_channel_send(fps_channel *line, fps_frame *frame)
{
    fps_pending_reply *call = g_new0(fps_pending_reply, 1);
    g_cond_init(&call->answered);
    if (begin_call(line, call))
        fps_connection_send(line->conduit, call->id, frame);
    else
        fps_frame_free(frame);
    return call;
}

GBytes *fps_channel_await(fps_channel *line, fps_pending_reply *question, int timeout_ms,
                          GError **error)
{
    int64_t until_us = g_get_monotonic_time() + timeout_ms * FPS_US_PER_MS;
    g_autofree fps_pending_reply *call = question;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    while (line->greeted && call->reply == NULL && !line->down &&
           g_cond_wait_until(&call->answered, &line->lock, until_us))
        ;
    g_ptr_array_remove_fast(line->calls, call);
    g_cond_clear(&call->answered);
    if (call->reply != NULL)
        return call->reply;
    if (fps_error_status(line->ending) == FPS_FULL)
        g_propagate_error(error, g_error_copy(line->ending));
    else if (line->greeted && !line->down)
        fps_set_error(error, FPS_UNREACHABLE, "no answer in %.3g s", timeout_ms / 1000.0);
    else
        fps_set_error(error, FPS_UNREACHABLE, "the connection was lost");
    return NULL;
}

void fps_channel_await_hangup(fps_channel *line)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    while (!line->down)
        g_cond_wait(&line->changed, &line->lock);
}

void fps_channel_close(fps_channel *line)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&line->lock);
    go_down(line);
    if (line->dialer != NULL)
        nng_stream_dialer_close(line->dialer);
    if (line->conduit != NULL)
        fps_connection_close(line->conduit);
}

fps_channel *fps_channel_ref(fps_channel *line)
{
    return g_atomic_rc_box_acquire(line);
}

static void clear(void *data)
{
    fps_channel *line = data;
    fps_channel_close(line);
    g_mutex_lock(&line->lock);
    while (line->conduit != NULL && line->ending == NULL)
        g_cond_wait(&line->changed, &line->lock);
    g_mutex_unlock(&line->lock);
    g_clear_pointer(&line->conduit, fps_connection_unref);
    g_clear_error(&line->ending);
    g_ptr_array_unref(line->calls);
}

void fps_channel_unref(fps_channel *line)
{
    g_atomic_rc_box_release_full(line, clear);
}
