/* A framed connection: whole messages over one nng stream, with optional TLS.
 *
 * One read is always in flight, and one write while there is something to send. Each holds a
 * reference. Only the reading side detects the end of the connection, and reports it. */
#include "common/base/clock.h"
#include "proto/net/parser.h"

#include <string.h>

enum {
    INBOX_BYTES = 4096,             /* a small message arrives in one read */
    QUICK_WRITE_BYTES = 128 * 1024, /* larger writes are left to nng's threads */
    MAX_INBOX_BYTES = 512 * 1024,   /* for a large message under TLS */
    MAX_BATCHES_IN_A_ROW = 8,       /* of TLS records; then other connections get nng's thread */
};

struct fps_connection {
    nng_stream *stream;
    nng_aio *reading, *writing, *quick_write;
    nng_aio *quick_read; /* only with TLS */
    _Atomic bool closed;

    /* Used only by the reading side: */
    struct fps_connection_options options;
    struct fps_parser parser;
    uint8_t *inbox;
    size_t inbox_bytes;

    GMutex lock;
    fps_tls_session *tls;
    GQueue outbox; /* of frames */
    bool is_writing;
    fps_frame *in_flight; /* or NULL */
};

/* An operation that starts on a closed stream would never end, so it is cancelled. */
static void launch(fps_connection *connection, void (*operation)(nng_stream *, nng_aio *),
                   nng_aio *aio)
{
    g_autoptr(fps_connection) held = fps_connection_ref(connection);
    operation(held->stream, aio);
    if (held->closed)
        nng_aio_cancel(aio);
}

/* Whether there is something to write and no other thread is writing. If so, the caller must write
 * it. */
static bool claim_write(fps_connection *connection)
{
    if (connection->is_writing || connection->closed)
        return false;
    if (connection->in_flight == NULL)
        connection->in_flight = connection->tls != NULL
                                    ? fps_frames_encrypt(&connection->outbox, connection->tls)
                                    : g_queue_pop_head(&connection->outbox);
    connection->is_writing = connection->in_flight != NULL;
    return connection->is_writing;
}

static void lock_after_write(fps_connection *connection, size_t size_bytes)
{
    g_mutex_lock(&connection->lock);
    fps_frame_advance(connection->in_flight, size_bytes);
    if (connection->in_flight->left_bytes == 0)
        g_clear_pointer(&connection->in_flight, fps_frame_free);
    connection->is_writing = false;
}

/* Transfers what the kernel can without blocking. The aio has no callback, so no other thread is
 * woken. */
static size_t try_now(fps_connection *connection, void (*operation)(nng_stream *, nng_aio *),
                      nng_aio *aio)
{
    operation(connection->stream, aio);
    nng_aio_cancel(aio);
    nng_aio_wait(aio);
    return nng_aio_result(aio) == 0 ? nng_aio_count(aio) : 0;
}

/* Sends the queued frames, or starts to. This thread makes up to `large_writes` itself. Call with
 * the lock held; this releases it. */
static void write_and_unlock(fps_connection *connection, unsigned large_writes)
{
    for (size_t written = 1; claim_write(connection); lock_after_write(connection, written)) {
        g_mutex_unlock(&connection->lock);
        if (written == 0 ||
            (connection->in_flight->left_bytes > QUICK_WRITE_BYTES && large_writes-- == 0)) {
            fps_frame_set_iov(connection->in_flight, connection->writing);
            launch(fps_connection_ref(connection), nng_stream_send, connection->writing);
            return;
        }
        fps_frame_set_iov(connection->in_flight, connection->quick_write);
        written = try_now(connection, nng_stream_send, connection->quick_write);
    }
    g_mutex_unlock(&connection->lock);
}

static void on_written(void *data)
{
    g_autoptr(fps_connection) connection = data;
    if (nng_aio_result(connection->writing) != 0) {
        fps_connection_close(connection);
        return;
    }
    lock_after_write(connection, nng_aio_count(connection->writing));
    write_and_unlock(connection, connection->tls != NULL ? MAX_BATCHES_IN_A_ROW : 0);
}

static bool parse_plain(fps_connection *connection, size_t size_bytes, GError **error)
{
    struct fps_parser *parser = &connection->parser;
    size_t part = MIN(size_bytes, parser->wanted_bytes); /* was read straight into place */
    for (const uint8_t *at = connection->inbox; part > 0; at += part) {
        if (!fps_parser_advance(parser, part, &connection->options, error))
            return false;
        size_bytes -= part;
        part = MIN(size_bytes, parser->wanted_bytes);
        memcpy(parser->next, at, part);
    }
    return true;
}

static bool parse_encrypted(fps_connection *connection, size_t size_bytes, GError **error)
{
    struct fps_parser *parser = &connection->parser;
    struct fps_tls_input input = {connection->inbox, size_bytes};
    for (;;) {
        g_mutex_lock(&connection->lock);
        ssize_t part =
            fps_tls_decrypt(connection->tls, &input, parser->next, parser->wanted_bytes, error);
        write_and_unlock(connection, 0); /* the next handshake step, or frames that waited for it */
        if (part <= 0 || !fps_parser_advance(parser, (size_t)part, &connection->options, error))
            return part == 0;
    }
}

/* The inbox grows for a large message under TLS, and shrinks before a wait for the next. */
static void aim_read(fps_connection *connection, nng_aio *aio)
{
    const struct fps_parser *parser = &connection->parser;
    bool plain = connection->tls == NULL;
    size_t inbox_bytes = !plain && parser->wanted_bytes > INBOX_BYTES
                             ? MIN(parser->wanted_bytes + INBOX_BYTES, MAX_INBOX_BYTES)
                             : INBOX_BYTES;
    if (inbox_bytes > connection->inbox_bytes ||
        (inbox_bytes < connection->inbox_bytes && aio == connection->reading &&
         parser->stage != FPS_AT_BODY)) {
        g_free(connection->inbox);
        connection->inbox = g_malloc(connection->inbox_bytes = inbox_bytes);
    }
    nng_iov spans[] = {{parser->next, parser->wanted_bytes},
                       {connection->inbox, connection->inbox_bytes}};
    nng_aio_set_iov(aio, plain ? 2 : 1, plain ? spans : spans + 1);
}

/* During large messages, more has usually arrived while one batch was decrypted. */
static bool parse_batches(fps_connection *connection, size_t size_bytes, GError **error)
{
    for (unsigned batches = 1; size_bytes > 0; batches++) {
        if (!parse_encrypted(connection, size_bytes, error))
            return false;
        if (size_bytes < INBOX_BYTES || batches == MAX_BATCHES_IN_A_ROW || connection->closed)
            break;
        aim_read(connection, connection->quick_read);
        size_bytes = try_now(connection, nng_stream_recv, connection->quick_read);
    }
    return true;
}

static void read_more(fps_connection *connection)
{
    aim_read(connection, connection->reading);
    int64_t left_ms = (connection->options.deadline_us - g_get_monotonic_time()) / FPS_US_PER_MS;
    nng_aio_set_timeout(connection->reading, connection->options.deadline_us != 0
                                                 ? (nng_duration)MAX(left_ms, 1)
                                                 : NNG_DURATION_INFINITE);
    launch(connection, nng_stream_recv, connection->reading);
}

static bool handle_read(fps_connection *connection, GError **error)
{
    int result = nng_aio_result(connection->reading);
    int64_t deadline_us = connection->options.deadline_us;
    if (result == NNG_ETIMEDOUT || (deadline_us != 0 && g_get_monotonic_time() > deadline_us))
        return fps_fail(error, FPS_UNREACHABLE, "no answer in time");
    if (result != 0 || connection->closed)
        return fps_fail(error, FPS_UNREACHABLE, "the connection was lost");
    size_t size_bytes = nng_aio_count(connection->reading);
    return (connection->tls != NULL ? parse_batches : parse_plain)(connection, size_bytes, error);
}

static void on_read(void *data)
{
    fps_connection *connection = data;
    g_autoptr(GError) cause = NULL;
    if (handle_read(connection, &cause)) {
        read_more(connection);
        return;
    }
    /* After a failed handshake, an alert tells the peer why. The last reference then closes. */
    if (fps_error_status(cause) != FPS_DENIED)
        fps_connection_close(connection);
    connection->options.hooks->ended(connection->options.self, cause);
    fps_connection_unref(connection);
}

static void on_distrust(void *self)
{
    fps_connection_close(self);
}

fps_connection *fps_connection_new(nng_stream *stream, const struct fps_connection_options *options)
{
    fps_connection *connection = g_atomic_rc_box_new0(fps_connection);
    connection->stream = stream;
    connection->options = *options;
    connection->tls = options->tls != NULL ? fps_tls_session_new(options->tls) : NULL;
    fps_parser_init(&connection->parser);
    fps_nng_must(nng_aio_alloc(&connection->reading, on_read, connection));
    fps_nng_must(nng_aio_alloc(&connection->writing, on_written, connection));
    fps_nng_must(nng_aio_alloc(&connection->quick_write, NULL, NULL));
    if (connection->tls != NULL) {
        fps_nng_must(nng_aio_alloc(&connection->quick_read, NULL, NULL));
        fps_tls_session_on_distrust(connection->tls, on_distrust, connection);
    }
    g_queue_push_tail(&connection->outbox, fps_greeting_new(options->protocol));
    return connection;
}

void fps_connection_start(fps_connection *connection)
{
    g_mutex_lock(&connection->lock);
    if (connection->tls != NULL) /* a client's handshake begins with nothing read */
        fps_tls_decrypt(connection->tls, &(struct fps_tls_input){0}, NULL, 0, NULL);
    write_and_unlock(connection, 0);
    read_more(fps_connection_ref(connection));
}

void fps_connection_lift_limits(fps_connection *connection)
{
    connection->options.max_message_bytes = 0;
    connection->options.deadline_us = 0;
}

void fps_connection_send(fps_connection *connection, uint32_t id, fps_frame *frame)
{
    fps_frame_set_prefix(frame, connection->options.over_ipc, id);
    g_mutex_lock(&connection->lock);
    if (connection->closed)
        fps_frame_free(frame);
    else
        g_queue_push_tail(&connection->outbox, frame);
    write_and_unlock(connection, 0);
}

unsigned fps_connection_backlog(fps_connection *connection)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&connection->lock);
    return connection->outbox.length;
}

void fps_connection_close(fps_connection *connection)
{
    connection->closed = true;
    nng_stream_close(connection->stream);
}

fps_connection *fps_connection_ref(fps_connection *connection)
{
    return g_atomic_rc_box_acquire(connection);
}

/* This may run in a callback of either aio, so nng frees them in the background. */
static void clear(void *data)
{
    fps_connection *connection = data;
    g_clear_pointer(&connection->tls, fps_tls_session_free); /* first: it may close the stream */
    nng_aio_reap(connection->reading);
    nng_aio_reap(connection->writing);
    nng_aio_free(connection->quick_write);
    g_clear_pointer(&connection->quick_read, nng_aio_free);
    nng_stream_free(connection->stream);
    fps_parser_clear(&connection->parser);
    g_queue_clear_full(&connection->outbox, (GDestroyNotify)fps_frame_free);
    g_clear_pointer(&connection->in_flight, fps_frame_free);
    g_free(connection->inbox);
    g_mutex_clear(&connection->lock);
}

void fps_connection_unref(fps_connection *connection)
{
    g_atomic_rc_box_release_full(connection, clear);
}
