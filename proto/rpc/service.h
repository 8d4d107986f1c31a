/* The RPC server. It authenticates connections, checks each call's version, role and deadline, and
 * posts the decoded request to a work queue. */
#pragma once

#include "common/base/work_queue.h"
#include "proto/federation/members.h"
#include "proto/net/transport.h"

typedef struct fps_service fps_service;

/* A call being served. Answering it frees it, together with `body`. */
typedef struct fps_request {
    void *body; /* the method's request struct; a handler may steal its parts */
    enum fps_method method;
    struct fps_peer peer;
    enum fps_role role;
    size_t member; /* who is calling, if the method is for members */

    const struct fps_route *route;
    fps_server_call *call;
    GBytes *message;
    int64_t arrived_us;
    int64_t deadline_us;
} fps_request;

/* Must answer `request`, now or later and from any thread. */
typedef void fps_handler(void *self, fps_request *request);

struct fps_tokens {
    struct fps_token admin, user, worker;
};

/* With NULL `tokens`, only ipc peers are let in. */
fps_service *fps_service_new(const struct fps_tokens *tokens);

/* Replaces the tokens that new connections may prove. Any thread. */
void fps_service_set_tokens(fps_service *service, const struct fps_tokens *tokens);

/* From now on, every call fails as if the server could not be reached. Any thread. */
void fps_service_refuse_all(fps_service *service);

/* Lets the members of a federation authenticate. Call before the socket serves. `local_member` must
 * outlive the service. */
void fps_service_allow_members(fps_service *service, const fps_local_member *local_member);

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

/* Takes `error`. */
void fps_request_fail(fps_request *request, GError *error);
void fps_request_refuse(fps_request *request, enum fps_status status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Replies if `error` is NULL, and otherwise fails with it. */
void fps_request_finish(fps_request *request, const void *reply, GError *error);

/* When a long poll that asked for `wait_ms` must be answered. */
int64_t fps_request_hold_until_us(const fps_request *request, uint64_t wait_ms);
