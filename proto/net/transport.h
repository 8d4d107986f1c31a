/* The message transport, over ipc, tcp and TLS. We speak nng's req/rep and pub/sub protocols over
 * nng's byte streams; transport_private.h says why. All of nng is behind this header. */
#pragma once

#include "proto/wire/wire.h"

#include <stdint.h>

/* An outgoing message: an encoded header, then an encoded body. Sending a frame frees it. */
typedef struct fps_frame fps_frame;

/* Fails if the result is larger than a peer would accept. */
fps_frame *fps_frame_new(const struct fps_wire_schema *header_schema, const void *header,
                         const struct fps_wire_schema *body_schema, const void *body,
                         GError **error);

/* The listening side */

typedef struct fps_socket fps_socket;
typedef struct fps_server_call fps_server_call;

/* Limits on tcp connections that have not authenticated. A connection that exceeds one is closed,
 * and so is an older connection when there are too many. */
enum {
    FPS_MAX_UNAUTHENTICATED = 256,
    FPS_MAX_UNAUTHENTICATED_BYTES = 1024, /* in one request */
    FPS_MAX_UNAUTHENTICATED_REQUESTS = 16,
    FPS_MAX_UNAUTHENTICATED_SECONDS = 10,
};

struct fps_peer {
    uint32_t connection;
    bool over_ipc;
    int64_t uid; /* known over ipc; otherwise -1 */
};

/* Called on the transport's few threads, so they must not block. */
struct fps_socket_hooks {
    /* Takes `message`. Each call must be answered once, from any thread. */
    void (*request)(void *self, fps_server_call *call, struct fps_peer peer, GBytes *message);
    void (*hangup)(void *self, uint32_t connection);
    void *self;
};

/* A socket answers requests (rep), or with NULL `hooks` it publishes (pub). */
fps_socket *fps_socket_new(const struct fps_socket_hooks *hooks);

/* Returns the URL with the port that was bound; the socket owns the string. `mode` is for ipc, and
 * `tls_dir` for tls+tcp. Only an fps_tls_watch makes the socket follow changes to that folder. */
const char *fps_socket_listen(fps_socket *socket, const char *url, int mode, const char *tls_dir,
                              GError **error);

/* Requests wait until this is called. */
void fps_socket_serve(fps_socket *socket);

/* Closes a connection, if it is still open. Any thread. */
void fps_socket_disconnect(fps_socket *socket, uint32_t connection);

/* No hook runs after this returns. Calls may still be answered. */
void fps_socket_stop_serving(fps_socket *socket);
void fps_socket_free(fps_socket *socket);

/* Lifts the limits on unauthenticated peers from the call's connection. Call only from the request
 * hook. */
void fps_server_call_set_authenticated(fps_server_call *call);

void fps_server_call_reply(fps_server_call *call, fps_frame *frame);
void fps_socket_publish(fps_socket *socket, fps_frame *frame);

/* The dialling side. A channel is one connection, never redialled, that many threads may use at
 * once. */

typedef struct fps_channel fps_channel;

fps_channel *fps_channel_new(void);

/* The certificate to present if the URL is tls+tcp. Call before dialling. `tls_dir` must outlive
 * the channel. */
void fps_channel_use_tls(fps_channel *channel, const char *tls_dir);

/* Blocks until connected, refused or closed. Errors are FPS_UNREACHABLE or FPS_DENIED. */
bool fps_channel_dial(fps_channel *channel, const char *url, GError **error);

/* A request that has been sent. Its reply must be awaited, once. */
typedef struct fps_pending_reply fps_pending_reply;

fps_pending_reply *fps_channel_send(fps_channel *channel, fps_frame *frame);

/* Errors are FPS_UNREACHABLE, or FPS_FULL if there was no memory for a reply. */
GBytes *fps_channel_await(fps_channel *channel, fps_pending_reply *pending, int timeout_ms,
                          GError **error);

/* Blocks until the peer hangs up or the channel is closed. */
void fps_channel_await_hangup(fps_channel *channel);

/* Makes every call on the channel, present or future, fail. */
void fps_channel_close(fps_channel *channel);

fps_channel *fps_channel_ref(fps_channel *channel);
void fps_channel_unref(fps_channel *channel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_channel, fps_channel_unref)

/* The subscribing side. A subscription dials in the background, and may lose messages. */

typedef struct fps_subscription fps_subscription;

fps_subscription *fps_subscription_new(const char *url);

/* For a tls+tcp URL, dialling waits for this certificate. For others it does nothing. */
void fps_subscription_use_tls(fps_subscription *subscription, const char *tls_dir);

/* The next message, or NULL after `timeout_ms`. */
GBytes *fps_subscription_next(fps_subscription *subscription, int timeout_ms);
void fps_subscription_free(fps_subscription *subscription);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_subscription, fps_subscription_free)

/* An HTTP server, for monitoring */

typedef struct fps_http_server fps_http_server;

struct fps_http_route {
    const char *path, *content_type;
    /* Returns the body, and may replace the status 200. Runs on the transport's threads, so it must
     * not block. */
    char *(*write)(void *self, uint16_t *status);
    void *self;
};

/* Answers GET and HEAD at HOST:PORT. `routes` end with {0}, and must outlive the server. */
fps_http_server *fps_http_server_open(const char *address, struct fps_http_route *routes,
                                      GError **error);
int fps_http_server_port(const fps_http_server *server);
void fps_http_server_close(fps_http_server *server);
