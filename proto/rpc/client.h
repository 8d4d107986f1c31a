/* The RPC client. It keeps one connection to a server up and authenticated, in the background. Any
 * number of threads may call at once.
 *
 * A coordinator may have several addresses, its own and its standbys'. The client then keeps
 * dialling all of them, and calls the one that has the highest term; see term.h. */
#pragma once

#include "proto/net/transport.h"
#include "proto/rpc/auth.h"

#include <stdatomic.h>

enum {
    FPS_QUICK_MS = 10000, /* the deadline of a call that moves little data */
    FPS_BULK_MS = 120000, /* and of one that moves a full payload, or waits for a disk */
};

typedef struct fps_client fps_client;

/* `url` has passed fps_addresses_check. `credentials` are copied, and may be NULL. */
fps_client *fps_client_new(const char *url, const struct fps_credentials *credentials);

/* Makes every call, present or future, fail with FPS_CANCELLED. Any thread. */
void fps_client_close(fps_client *client);
void fps_client_free(fps_client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_client, fps_client_free)

/* As it was given. */
const char *fps_client_url(const fps_client *client);

/* The one address that calls last went to. */
const char *fps_client_current_url(fps_client *client);

/* For fps_encrypt and fps_decrypt, on the connection to that address. */
struct fps_digest fps_client_token_key(fps_client *client);

/* Whether the connection is up, or comes up within `timeout_ms`. */
bool fps_client_await(fps_client *client, int timeout_ms);

/* Why the last dial failed, or NULL if it did not. The caller frees it. */
char *fps_client_last_error(fps_client *client);

/* One call. `reply` is zeroed beforehand by the caller, who clears it after a
 * success; it is NULL for a method without one. The error has the server's status, or
 * FPS_UNREACHABLE if no answer came, in which case the call may have taken effect. */
bool fps_client_call(fps_client *client, enum fps_method method, const void *request, void *reply,
                     int deadline_ms, GError **error);

/* A first call, which asks for the server's status. It does not wait for a server that is down. */
bool fps_client_get_status(fps_client *client, struct fps_json_reply *status, GError **error);

/* fps_client_call in two halves, so that one thread can have several calls in flight. */
struct fps_pending_call {
    fps_client *client;
    enum fps_method method;
    int deadline_ms;
    fps_channel *channel;
    fps_pending_reply *reply;
    GError *error;
};

/* `request` may be freed afterwards. Any error is reported by fps_client_receive, which must
 * follow. */
struct fps_pending_call fps_client_send(fps_client *client, enum fps_method method,
                                        const void *request, int deadline_ms);

/* The deadline starts anew here. */
bool fps_client_receive(struct fps_pending_call *pending, void *reply, GError **error);

/* A client, and how long to retry while its server cannot be reached. */
struct fps_caller {
    fps_client *client;
    int retry_timeout_ms;         /* negative for ever */
    const atomic_bool *cancelled; /* ends the retries with FPS_CANCELLED; may be NULL */
};

/* As fps_client_call, repeated while the server is unreachable. */
bool fps_call(const struct fps_caller *caller, enum fps_method method, const void *request,
              void *reply, int deadline_ms, GError **error);
