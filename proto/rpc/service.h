/* The RPC server. It authenticates connections, checks each call's version, role and deadline, and
 * posts the decoded request to a work queue. */
#pragma once

#include "common/base/work_queue.h"
#include "proto/rpc/authenticator.h"

typedef struct fps_service fps_service;

/* A call being served. Answering it frees it, together with `body`. */
typedef struct fps_request {
    void *body; /* the method's request struct; a handler may steal its parts */
    enum fps_method method;
    struct fps_peer peer;
    struct fps_principal caller;

    const struct fps_route *route;
    fps_server_call *call;
    GBytes *message;
    int64_t arrived_us;
    int64_t deadline_us;
} fps_request;

/* Must answer `request`, now or later and from any thread. */
typedef void fps_handler(void *self, fps_request *request);

/* A service admits the `users`, or else as a replica the members of a federation. One of the two is
 * NULL. `local_member` must outlive the service. */
fps_service *fps_service_new(fps_users *users, const fps_local_member *local_member);

/* The current users, which the caller unrefs. Any thread. */
fps_users *fps_service_users(fps_service *service);

/* Replaces the users, and closes the connections whose proof no longer holds. `spared` is a
 * connection that still awaits its reply, or 0; that is closed at its next call. Any thread. */
void fps_service_set_users(fps_service *service, fps_users *users, uint32_t spared);

/* Makes `uid` a user's, with fps_service_set_users. It may block. */
typedef bool fps_register_fn(void *self, uint64_t uid, GError **error);

/* Has `call` run on `queue` before the first call of an ipc peer whose uid no user has. Otherwise
 * such a peer is refused. Call before the socket serves. */
void fps_service_on_unknown_uid(fps_service *service, fps_work_queue *queue, fps_register_fn *call,
                                void *self);

/* From now on, every call fails as if the server could not be reached. Any thread. */
void fps_service_refuse_all(fps_service *service);

/* Set routes before the socket serves. */
void fps_service_route(fps_service *service, enum fps_method method, fps_work_queue *queue,
                       fps_handler *handler, void *self);

/* Posts `call` when a connection ends, with its id as GUINT_TO_POINTER. */
void fps_service_on_hangup(fps_service *service, fps_work_queue *queue, fps_work_fn *call,
                           void *self);

/* The socket, to listen on and to start and stop serving. The service owns it. */
fps_socket *fps_service_socket(fps_service *service);
void fps_service_free(fps_service *service);

/* `reply` is the method's reply struct, or NULL for an empty one. It is only read. */
void fps_request_reply(fps_request *request, const void *reply);

/* For a method whose reply is an fps_json_reply. Takes `value`. */
void fps_request_reply_json(fps_request *request, json_t *value);

/* Takes `error`. */
void fps_request_fail(fps_request *request, GError *error);
void fps_request_refuse(fps_request *request, enum fps_status status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Replies if `error` is NULL, and otherwise fails with it. */
void fps_request_finish(fps_request *request, const void *reply, GError *error);

/* For fps_encrypt and fps_decrypt. */
struct fps_digest fps_request_token_key(const fps_request *request);

/* When a long poll that asked for `wait_ms` must be answered. */
int64_t fps_request_hold_until_us(const fps_request *request, uint64_t wait_ms);
