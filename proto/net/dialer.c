/* Dials the addresses of a name in order. The next attempt starts when the last has failed or has
 * been silent for a moment, and the earlier ones go on, as in RFC 8305. The first connection to be
 * greeted wins. */
#include "common/base/clock.h"
#include "proto/net/address.h"
#include "proto/net/transport_private.h"

#include <pthread.h>

enum {
    DIAL_MS = 10000, /* for the name, again for a connection, and again for its greeting */
    NEXT_ATTEMPT_MS = 250,
};

struct attempt {
    fps_dialer *dialer;
    nng_stream_dialer *stream_dialer;
    nng_aio *aio;
    fps_connection *connection; /* once connected */
    bool won;                   /* only the connection's hooks use this */
};

/* Reference-counted, since the resolver may answer after fps_dialer_free. */
struct fps_dialer {
    struct fps_connection_options options; /* with the hooks of the dialer's user */

    GMutex lock;
    GCond changed;
    bool closed, resolved;
    GStrv urls;
    GPtrArray *attempts;
    unsigned running;        /* attempts that will still call back */
    int64_t next_attempt_us; /* when to stop waiting for the last one */
    struct attempt *winner;
    GError *error; /* of a failed attempt */
};

static void close_attempts(fps_dialer *dialer, const struct attempt *spared)
{
    for (guint i = 0; i < dialer->attempts->len; i++) {
        struct attempt *attempt = dialer->attempts->pdata[i];
        if (attempt != spared && attempt->connection != NULL)
            fps_connection_close(attempt->connection);
        else if (attempt != spared)
            nng_stream_dialer_close(attempt->stream_dialer);
    }
}

/* A refusal says more than silence. */
static void note_failure(fps_dialer *dialer, enum fps_status status, const char *message)
{
    if (fps_error_status(dialer->error) != FPS_DENIED) {
        g_clear_error(&dialer->error);
        fps_set_error(&dialer->error, status, "%s", message);
    }
    dialer->next_attempt_us = 0;
    g_cond_broadcast(&dialer->changed);
}

static void note_nng_failure(fps_dialer *dialer, int result)
{
    note_failure(dialer, result == NNG_EPERM ? FPS_DENIED : FPS_UNREACHABLE, nng_strerror(result));
}

static void on_greeted(void *self)
{
    struct attempt *attempt = self;
    fps_dialer *dialer = attempt->dialer;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dialer->lock);
    attempt->won = dialer->winner == NULL && !dialer->closed;
    if (!attempt->won)
        return;
    dialer->winner = attempt;
    fps_connection_lift_limits(attempt->connection);
    close_attempts(dialer, attempt);
    g_cond_broadcast(&dialer->changed);
}

static void on_message(void *self, uint32_t id, GBytes *message)
{
    const struct attempt *attempt = self;
    const struct fps_connection_options *options = &attempt->dialer->options;
    if (attempt->won)
        options->hooks->message(options->self, id, message);
    else
        g_bytes_unref(message);
}

static void on_ended(void *self, const GError *cause)
{
    const struct attempt *attempt = self;
    fps_dialer *dialer = attempt->dialer;
    if (attempt->won)
        dialer->options.hooks->ended(dialer->options.self, cause);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dialer->lock);
    dialer->running--;
    note_failure(dialer, fps_error_status(cause), cause->message);
}

static void on_connected(void *data)
{
    static const struct fps_connection_hooks hooks = {on_greeted, on_message, on_ended};
    struct attempt *attempt = data;
    fps_dialer *dialer = attempt->dialer;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dialer->lock);
    if (nng_aio_result(attempt->aio) != 0) {
        dialer->running--;
        note_nng_failure(dialer, nng_aio_result(attempt->aio));
        return;
    }
    struct fps_connection_options options = dialer->options;
    options.hooks = &hooks;
    options.self = attempt;
    options.deadline_us = g_get_monotonic_time() + DIAL_MS * FPS_US_PER_MS;
    attempt->connection = fps_connection_new(nng_aio_get_output(attempt->aio, 0), &options);
    if (dialer->closed || dialer->winner != NULL)
        fps_connection_close(attempt->connection);
    fps_connection_start(attempt->connection);
}

static void start_attempt(fps_dialer *dialer, const char *url)
{
    nng_stream_dialer *stream_dialer;
    int result = nng_stream_dialer_alloc(&stream_dialer, url);
    if (result != 0) {
        note_nng_failure(dialer, result);
        return;
    }
    if (!dialer->options.over_ipc) {
        fps_nng_must(nng_stream_dialer_set_bool(stream_dialer, NNG_OPT_TCP_NODELAY, true));
        fps_nng_must(nng_stream_dialer_set_bool(stream_dialer, NNG_OPT_TCP_KEEPALIVE, true));
    }
    struct attempt *attempt = g_new(struct attempt, 1);
    *attempt = (struct attempt){dialer, .stream_dialer = stream_dialer};
    g_ptr_array_add(dialer->attempts, attempt);
    dialer->running++;
    dialer->next_attempt_us = g_get_monotonic_time() + NEXT_ATTEMPT_MS * FPS_US_PER_MS;
    fps_nng_must(nng_aio_alloc(&attempt->aio, on_connected, attempt));
    nng_aio_set_timeout(attempt->aio, DIAL_MS);
    nng_stream_dialer_dial(stream_dialer, attempt->aio);
}

static void free_attempt(void *data)
{
    g_autofree struct attempt *attempt = data;
    nng_aio_free(attempt->aio);
    nng_stream_dialer_free(attempt->stream_dialer);
    g_clear_pointer(&attempt->connection, fps_connection_unref);
}

static void clear(void *data)
{
    fps_dialer *dialer = data;
    g_strfreev(dialer->urls);
    g_clear_error(&dialer->error);
    g_clear_pointer(&dialer->options.tls, fps_tls_unref);
}

static void on_resolved(void *self, GStrv urls, const char *problem)
{
    fps_dialer *dialer = self;
    g_mutex_lock(&dialer->lock);
    dialer->urls = urls;
    dialer->resolved = true;
    if (problem != NULL)
        note_failure(dialer, FPS_UNREACHABLE, problem);
    g_cond_broadcast(&dialer->changed);
    g_mutex_unlock(&dialer->lock);
    g_atomic_rc_box_release_full(dialer, clear);
}

static bool is_decided(const fps_dialer *dialer)
{
    return dialer->closed || dialer->winner != NULL;
}

static void try_addresses(fps_dialer *dialer)
{
    int64_t until_us = g_get_monotonic_time() + DIAL_MS * FPS_US_PER_MS;
    while (!dialer->resolved && !dialer->closed &&
           g_cond_wait_until(&dialer->changed, &dialer->lock, until_us))
        ;
    for (char **url = dialer->urls; url != NULL && *url != NULL && !is_decided(dialer); url++) {
        start_attempt(dialer, *url);
        while (url[1] != NULL && !is_decided(dialer) && dialer->next_attempt_us != 0 &&
               g_cond_wait_until(&dialer->changed, &dialer->lock, dialer->next_attempt_us))
            ;
    }
    while (!is_decided(dialer) && dialer->running > 0)
        g_cond_wait(&dialer->changed, &dialer->lock);
}

static bool load_certificate(fps_dialer *dialer, const char *tls_dir, GError **error)
{
    if (tls_dir == NULL)
        return fps_fail(error, FPS_DENIED, "tls+tcp needs a certificate");
    dialer->options.tls = fps_tls_latest(tls_dir, FPS_TLS_DIALS, error);
    return dialer->options.tls != NULL || fps_error_recode(error, FPS_DENIED);
}

fps_connection *fps_dialer_connect(fps_dialer *dialer, const char *url, const char *tls_dir,
                                   GError **error)
{
    if (!fps_address_check(url, error)) {
        fps_error_recode(error, FPS_UNREACHABLE);
        return NULL;
    }
    if (fps_address_is_tls(url) && !load_certificate(dialer, tls_dir, error))
        return NULL;
    dialer->options.over_ipc = fps_address_path(url) != NULL;
    fps_resolve(url, on_resolved, g_atomic_rc_box_acquire(dialer));
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dialer->lock);
    try_addresses(dialer);
    if (dialer->winner != NULL)
        return dialer->winner->connection;
    if (dialer->error != NULL)
        g_propagate_error(error, g_steal_pointer(&dialer->error));
    else
        fps_set_error(error, FPS_UNREACHABLE, "%s",
                      dialer->closed ? "the connection was lost"
                                     : "its name was not resolved in time");
    return NULL;
}

/* nng sets itself up in its first call, and other threads check for that without a lock. */
static void start_nng(void)
{
    nng_aio *aio;
    fps_nng_must(nng_aio_alloc(&aio, NULL, NULL));
    nng_aio_free(aio);
}

fps_dialer *fps_dialer_new(enum fps_protocol protocol, const struct fps_connection_hooks *hooks,
                           void *self)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_nng);
    fps_dialer *dialer = g_atomic_rc_box_new0(fps_dialer);
    dialer->options = (struct fps_connection_options){protocol, .hooks = hooks, .self = self};
    dialer->attempts = g_ptr_array_new_with_free_func(free_attempt);
    return dialer;
}

void fps_dialer_close(fps_dialer *dialer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dialer->lock);
    dialer->closed = true;
    close_attempts(dialer, NULL);
    g_cond_broadcast(&dialer->changed);
}

void fps_dialer_free(fps_dialer *dialer)
{
    fps_dialer_close(dialer);
    g_mutex_lock(&dialer->lock);
    while (dialer->running > 0)
        g_cond_wait(&dialer->changed, &dialer->lock);
    g_mutex_unlock(&dialer->lock);
    g_ptr_array_unref(dialer->attempts);
    g_atomic_rc_box_release_full(dialer, clear);
}
