/* One read is always in flight, and one write while there is something to send. Each holds a
 * reference. The reading side alone notices the end, and reports it. */
#include "common/base/clock.h"
#include "proto/net/parser.h"

#include <string.h>

enum {
    INBOX_BYTES = 4096,             /* a small message arrives in one read */
    TLS_BATCH_BYTES = 240 * 1024,   /* of a large one, for each change of threads */
    QUICK_WRITE_BYTES = 128 * 1024, /* more is left to nng's threads, and frees the sender */
};

struct fps_connection {
    nng_stream *stream;
    nng_aio *reading, *writing, *trying;
    _Atomic bool closed;

    /* The reading side's own: */
    struct fps_connection_options terms;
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
static void launch(fps_connection *conduit, void (*operation)(nng_stream *, nng_aio *),
                   nng_aio *aio)
{
    g_autoptr(fps_connection) held = fps_connection_ref(conduit);
    operation(held->stream, aio);
    if (held->closed)
        nng_aio_cancel(aio);
}

static fps_frame *next_plain(fps_connection *conduit)
{
    return g_queue_pop_head(&conduit->outbox);
}

static fps_frame *next_encrypted(fps_connection *conduit)
{
    fps_frame *frame = g_queue_peek_head(&conduit->outbox);
    if (frame != NULL) {
        fps_frame_advance(frame, fps_tls_encrypt(conduit->tls, frame->spans[0].iov_buf,
                                                 MIN(frame->spans[0].iov_len, TLS_BATCH_BYTES)));
        if (frame->left_bytes == 0)
            fps_frame_free(g_queue_pop_head(&conduit->outbox));
    }
    GByteArray *records = fps_tls_take_output(conduit->tls);
    return records != NULL ? fps_frame_taking(g_byte_array_free_to_bytes(records)) : NULL;
}

/* Whether there is something to write, and no other thread is at it. If so, it is ours to do. */
static bool claim_write(fps_connection *conduit)
{
    if (conduit->is_writing || conduit->closed)
        return false;
    if (conduit->in_flight == NULL)
        conduit->in_flight = (conduit->tls != NULL ? next_encrypted : next_plain)(conduit);
    conduit->is_writing = conduit->in_flight != NULL;
    return conduit->is_writing;
}

static void lock_after_write(fps_connection *conduit, size_t size_bytes)
{
    g_mutex_lock(&conduit->lock);
    fps_frame_advance(conduit->in_flight, size_bytes);
    if (conduit->in_flight->left_bytes == 0)
        g_clear_pointer(&conduit->in_flight, fps_frame_free);
    conduit->is_writing = false;
}

/* What the kernel takes at once. With no callback, no other thread is woken. */
static size_t try_write(fps_connection *conduit)
{
    nng_aio_set_iov(conduit->trying, conduit->in_flight->span_count, conduit->in_flight->spans);
    nng_stream_send(conduit->stream, conduit->trying);
    nng_aio_cancel(conduit->trying);
    nng_aio_wait(conduit->trying);
    return nng_aio_result(conduit->trying) == 0 ? nng_aio_count(conduit->trying) : 0;
}

/* Sends what is due, or starts to. Called with the lock, which it releases. */
static void write_and_unlock(fps_connection *conduit)
{
    for (size_t written = 1; claim_write(conduit); lock_after_write(conduit, written)) {
        g_mutex_unlock(&conduit->lock);
        if (written == 0 || conduit->in_flight->left_bytes > QUICK_WRITE_BYTES) {
            nng_aio_set_iov(conduit->writing, conduit->in_flight->span_count,
                            conduit->in_flight->spans);
            launch(fps_connection_ref(conduit), nng_stream_send, conduit->writing);
            return;
        }
        written = try_write(conduit);
    }
    g_mutex_unlock(&conduit->lock);
}

static void on_written(void *data)
{
    g_autoptr(fps_connection) conduit = data;
    if (nng_aio_result(conduit->writing) != 0) {
        fps_connection_close(conduit);
        return;
    }
    lock_after_write(conduit, nng_aio_count(conduit->writing));
    write_and_unlock(conduit);
}

static bool take_plain(fps_connection *conduit, size_t size_bytes, GError **error)
{
    struct fps_parser *parser = &conduit->parser;
    size_t part = MIN(size_bytes, parser->wanted_bytes); /* was read straight into place */
    for (const uint8_t *at = conduit->inbox; part > 0; at += part) {
        if (!fps_parser_advance(parser, part, &conduit->terms, error))
            return false;
        size_bytes -= part;
        part = MIN(size_bytes, parser->wanted_bytes);
        memcpy(parser->next, at, part);
    }
    return true;
}

static bool take_encrypted(fps_connection *conduit, size_t size_bytes, GError **error)
{
    struct fps_parser *parser = &conduit->parser;
    struct fps_tls_input arrival = {conduit->inbox, size_bytes};
    for (;;) {
        g_mutex_lock(&conduit->lock);
        ssize_t part =
            fps_tls_decrypt(conduit->tls, &arrival, parser->next, parser->wanted_bytes, error);
        write_and_unlock(conduit); /* the handshake's next step, or what waited for its end */
        if (part <= 0 || !fps_parser_advance(parser, (size_t)part, &conduit->terms, error))
            return part == 0;
    }
}

static void read_more(fps_connection *conduit)
{
    const struct fps_parser *parser = &conduit->parser;
    bool plain = conduit->tls == NULL;
    size_t inbox_bytes =
        !plain && parser->wanted_bytes > INBOX_BYTES ? TLS_BATCH_BYTES : INBOX_BYTES;
    if (inbox_bytes != conduit->inbox_bytes) {
        g_free(conduit->inbox);
        conduit->inbox = g_malloc(conduit->inbox_bytes = inbox_bytes);
    }
    nng_iov spans[] = {{parser->next, parser->wanted_bytes}, {conduit->inbox, inbox_bytes}};
    nng_aio_set_iov(conduit->reading, plain ? 2 : 1, plain ? spans : spans + 1);
    int64_t left_ms = (conduit->terms.deadline_us - g_get_monotonic_time()) / FPS_US_PER_MS;
    nng_aio_set_timeout(conduit->reading, conduit->terms.deadline_us != 0
                                              ? (nng_duration)MAX(left_ms, 1)
                                              : NNG_DURATION_INFINITE);
    launch(conduit, nng_stream_recv, conduit->reading);
}

static bool take_read(fps_connection *conduit, GError **error)
{
    int result = nng_aio_result(conduit->reading);
    int64_t deadline_us = conduit->terms.deadline_us;
    if (result == NNG_ETIMEDOUT || (deadline_us != 0 && g_get_monotonic_time() > deadline_us))
        return fps_fail(error, FPS_UNREACHABLE, "no answer in time");
    if (result != 0 || conduit->closed)
        return fps_fail(error, FPS_UNREACHABLE, "the connection was lost");
    size_t size_bytes = nng_aio_count(conduit->reading);
    return (conduit->tls != NULL ? take_encrypted : take_plain)(conduit, size_bytes, error);
}

static void on_read(void *data)
{
    fps_connection *conduit = data;
    g_autoptr(GError) cause = NULL;
    if (take_read(conduit, &cause)) {
        read_more(conduit);
        return;
    }
    /* After a failed handshake, an alert tells the peer why. The last reference then closes. */
    if (fps_error_status(cause) != FPS_DENIED)
        fps_connection_close(conduit);
    conduit->terms.hooks->ended(conduit->terms.self, cause);
    fps_connection_unref(conduit);
}

fps_connection *fps_connection_new(nng_stream *stream, const struct fps_connection_options *terms)
{
    fps_connection *conduit = g_atomic_rc_box_new0(fps_connection);
    conduit->stream = stream;
    conduit->terms = *terms;
    conduit->tls = terms->tls != NULL ? fps_tls_session_new(terms->tls) : NULL;
    fps_parser_init(&conduit->parser);
    fps_nng_must(nng_aio_alloc(&conduit->reading, on_read, conduit));
    fps_nng_must(nng_aio_alloc(&conduit->writing, on_written, conduit));
    fps_nng_must(nng_aio_alloc(&conduit->trying, NULL, NULL));
    g_queue_push_tail(&conduit->outbox, fps_greeting_new(terms->protocol));
    return conduit;
}

void fps_connection_start(fps_connection *conduit)
{
    g_mutex_lock(&conduit->lock);
    if (conduit->tls != NULL) /* a client's handshake begins with nothing read */
        fps_tls_decrypt(conduit->tls, &(struct fps_tls_input){0}, NULL, 0, NULL);
    write_and_unlock(conduit);
    read_more(fps_connection_ref(conduit));
}

void fps_connection_lift_limits(fps_connection *conduit)
{
    conduit->terms.most_message_bytes = 0;
    conduit->terms.deadline_us = 0;
}

void fps_connection_send(fps_connection *conduit, uint32_t id, fps_frame *frame)
{
    fps_frame_set_prefix(frame, conduit->terms.over_ipc, id);
    g_mutex_lock(&conduit->lock);
    if (conduit->closed)
        fps_frame_free(frame);
    else
        g_queue_push_tail(&conduit->outbox, frame);
    write_and_unlock(conduit);
}

unsigned fps_connection_backlog(fps_connection *conduit)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&conduit->lock);
    return conduit->outbox.length;
}

void fps_connection_close(fps_connection *conduit)
{
    conduit->closed = true;
    nng_stream_close(conduit->stream);
}

fps_connection *fps_connection_ref(fps_connection *conduit)
{
    return g_atomic_rc_box_acquire(conduit);
}

/* This may run in a callback of either aio, so nng frees them in the background. */
static void clear(void *data)
{
    fps_connection *conduit = data;
    nng_aio_reap(conduit->reading);
    nng_aio_reap(conduit->writing);
    nng_aio_free(conduit->trying);
    nng_stream_free(conduit->stream);
    g_clear_pointer(&conduit->tls, fps_tls_session_free);
    fps_parser_clear(&conduit->parser);
    g_queue_clear_full(&conduit->outbox, (GDestroyNotify)fps_frame_free);
    g_clear_pointer(&conduit->in_flight, fps_frame_free);
    g_free(conduit->inbox);
    g_mutex_clear(&conduit->lock);
}

void fps_connection_unref(fps_connection *conduit)
{
    g_atomic_rc_box_release_full(conduit, clear);
}
