/* Internals of the transport: frames, connections and listeners.
 *
 * We take nng's byte streams and speak its req/rep and pub framing over them ourselves, so its
 * ordinary sockets can be our peers. The sockets of nng 1.5 would not do here:
 *
 *  - A peer that hangs up during the greeting stops a listener for good.
 *  - Closing a connection between a message's length and its body blocks the one clean-up
 *    thread for good, and with it every later close.
 *  - They have one size limit for all connections, and none on the number of connections. */
#pragma once

#include "proto/net/transport.h"
#include "proto/tls/tls.h"

#include <nng/nng.h>

/* For calls that fail only when memory runs out or we misuse them. */
void fps_nng_must(int result);

/* frame.c: frames */

enum {
    FPS_ID_BYTES = 4,     /* a request's id, which its reply repeats */
    FPS_LENGTH_BYTES = 8, /* of the id and the message */
    FPS_IPC_MARK = 1,     /* over ipc, one byte in front of the length */
    FPS_FRAME_HEADROOM = 1 + FPS_LENGTH_BYTES + FPS_ID_BYTES,
};

/* Set in every request id. A request without it has come through a relay. */
#define FPS_ID_MARK UINT32_C(0x80000000)

struct fps_frame {
    /* What is still to be sent: parts of `bytes`, with the zero-copy buffers between them. None is
     * empty. */
    nng_iov spans[1 + 2 * FPS_MAX_WIRE_IOVS];
    unsigned span_count;
    size_t left_bytes;
    GBytes *borrowed[FPS_MAX_WIRE_IOVS];
    uint8_t bytes[];
};

/* Gives the aio as many of the spans as nng takes at once. */
static inline void fps_frame_set_iov(const fps_frame *frame, nng_aio *aio)
{
    nng_aio_set_iov(aio, MIN(frame->span_count, 8), frame->spans);
}

/* A frame that holds a copy of these bytes. */
fps_frame *fps_frame_of(const void *data, size_t size_bytes);
void fps_frame_free(fps_frame *frame);

/* Records that `size_bytes` more have been sent. */
void fps_frame_advance(fps_frame *frame, size_t size_bytes);

/* Puts the length in front, and then `id` unless that is 0. */
void fps_frame_set_prefix(fps_frame *frame, bool over_ipc, uint32_t id);

/* Encrypts a batch from the start of `frames`, and frees those that it uses up. Returns all records
 * that the session has to send, or NULL. */
fps_frame *fps_frames_encrypt(GQueue *frames, fps_tls_session *tls);

/* connection.c: whole messages over one connection */

typedef struct fps_connection fps_connection;

/* nng's numbers. The two protocols of a pair differ in the lowest bit. */
enum fps_protocol {
    FPS_PUB = 0x20,
    FPS_SUB = 0x21,
    FPS_REQ = 0x30,
    FPS_REP = 0x31,
};

/* Called one at a time, on nng's threads. `ended` comes last, and always. */
struct fps_connection_hooks {
    void (*greeted)(void *self);
    void (*message)(void *self, uint32_t id, GBytes *message); /* takes `message` */
    void (*ended)(void *self, const GError *cause);
};

struct fps_connection_options {
    enum fps_protocol protocol; /* ours */
    bool over_ipc;
    fps_tls *tls; /* or NULL */
    const struct fps_connection_hooks *hooks;
    void *self;
    /* The connection ends on a larger message, or at this time. 0 sets no limit of our own. */
    size_t max_message_bytes;
    int64_t deadline_us;
};

/* Takes `stream`. No hook runs until fps_connection_start. */
fps_connection *fps_connection_new(nng_stream *stream,
                                   const struct fps_connection_options *options);
void fps_connection_start(fps_connection *connection);

/* Drops the size limit and the deadline of the options. Call only from a hook. */
void fps_connection_lift_limits(fps_connection *connection);

/* Any thread that holds a reference may call the functions below. None waits for the peer. */

/* Takes `frame`. It is dropped if the connection has ended. */
void fps_connection_send(fps_connection *connection, uint32_t id, fps_frame *frame);

/* How many frames wait to be sent. */
unsigned fps_connection_backlog(fps_connection *connection);

void fps_connection_close(fps_connection *connection);
fps_connection *fps_connection_ref(fps_connection *connection);
void fps_connection_unref(fps_connection *connection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_connection, fps_connection_unref)

/* resolver.c: the addresses of a name */

/* Takes `urls`, which have numeric hosts. They are NULL, with a `problem`, if there are none. */
typedef void fps_resolved_fn(void *self, GStrv urls, const char *problem);

/* Calls `on_resolved` once: at once if the URL has no name in it, and otherwise from a thread of
 * its own. */
void fps_resolve(const char *url, fps_resolved_fn *on_resolved, void *self);

/* dialer.c: one outgoing connection, to whichever address of a name greets first */

typedef struct fps_dialer fps_dialer;

/* `hooks` get the messages and the end of that connection. Their `greeted` is unused. */
fps_dialer *fps_dialer_new(enum fps_protocol protocol, const struct fps_connection_hooks *hooks,
                           void *self);

/* Blocks until greeted, refused or closed. Call once. The dialer owns the result. Errors are
 * FPS_UNREACHABLE or FPS_DENIED, and no hook runs after one. */
fps_connection *fps_dialer_connect(fps_dialer *dialer, const char *url, const char *tls_dir,
                                   GError **error);

/* Ends the dialling or the connection. Any thread may call. */
void fps_dialer_close(fps_dialer *dialer);

/* Closes, and waits for the last hook. */
void fps_dialer_free(fps_dialer *dialer);

/* listener.c: one listening address */

typedef struct fps_listener fps_listener;

struct fps_accepted_stream {
    nng_stream *stream;
    fps_tls *tls;         /* the listener's, or NULL */
    struct fps_peer peer; /* `connection` is not yet set */
    uint64_t origin;      /* the same for all connections from one host, over tcp */
};

/* Takes the stream. Runs on nng's threads. */
typedef void fps_accept_fn(void *self, const struct fps_accepted_stream *accepted);

/* Binds the address. Peers wait in the kernel's backlog until fps_listener_start. */
fps_listener *fps_listener_new(const char *url, int mode, const char *tls_dir, GError **error);
const char *fps_listener_url(const fps_listener *listener);
void fps_listener_start(fps_listener *listener, fps_accept_fn *on_accept, void *self);

/* No connection is accepted after this returns. */
void fps_listener_free(fps_listener *listener);
