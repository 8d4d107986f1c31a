#include "proto/rpc/service.h"

#include "common/base/clock.h"

#include <stdatomic.h>
#include <string.h>

enum {
    MAX_HEADER_BYTES = 256,
    MAX_HOLD_MS = 30000,
    MAX_DEADLINE_MS = 86400000,
};

struct fps_route {
    const struct fps_method_info *info;
    fps_work_queue *queue; /* NULL: the handler is quick, and runs on the transport's thread */
    fps_handler *handler;
    void *self;
};

struct hangup_hook {
    fps_work_queue *queue;
    fps_work_fn *call;
    void *self;
};

struct fps_service {
    fps_socket *socket;
    struct fps_route routes[FPS_METHOD_COUNT];
    atomic_bool refuses_all;
    fps_authenticator *authenticator;
    bool is_replica;
    FPS_LIST(struct hangup_hook) hangups;
    struct {
        fps_work_queue *queue;
        fps_register_fn *call; /* or NULL */
        void *self;
    } unknown_uids;
};

static void send_reply(fps_request *request, fps_frame *frame)
{
    fps_server_call_reply(request->call, frame);
    if (request->body != NULL)
        fps_wire_clear(request->route->info->request, request->body);
    g_free(request->body);
    g_bytes_unref(request->message);
    fps_users_unref(request->caller.users);
    g_free(request);
}

void fps_request_fail(fps_request *request, GError *error)
{
    g_autofree char *message = g_strndup(error->message, 4096);
    struct fps_reply_header header = {fps_error_status(error), message};
    send_reply(request, fps_frame_new(&fps_reply_header_schema, &header, NULL, NULL, NULL));
    g_error_free(error);
}

void fps_request_refuse(fps_request *request, enum fps_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fps_request_fail(request, g_error_new_valist(FPS_ERROR, (int)status, format, args));
    va_end(args);
}

void fps_request_reply(fps_request *request, const void *reply)
{
    GError *error = NULL;
    fps_frame *frame =
        fps_frame_new(&fps_reply_header_schema, NULL, request->route->info->reply, reply, &error);
    if (frame != NULL)
        send_reply(request, frame);
    else
        fps_request_fail(request, error);
}

void fps_request_reply_json(fps_request *request, json_t *value)
{
    g_autofree char *json = fps_json_line(value);
    fps_request_reply(request, &(struct fps_json_reply){json});
}

void fps_request_finish(fps_request *request, const void *reply, GError *error)
{
    if (error == NULL)
        fps_request_reply(request, reply);
    else
        fps_request_fail(request, error);
}

int64_t fps_request_hold_until_us(const fps_request *request, uint64_t wait_ms)
{
    int64_t asked_us = (int64_t)MIN(wait_ms, MAX_HOLD_MS) * FPS_US_PER_MS;
    return request->arrived_us + MIN(asked_us, (request->deadline_us - request->arrived_us) / 2);
}

struct fps_digest fps_request_token_key(const fps_request *request)
{
    return request->peer.over_ipc ? (struct fps_digest){0} : request->caller.user->token.key;
}

static void on_hello(void *authenticator, fps_request *request)
{
    struct fps_handshake reply =
        fps_authenticator_challenge(authenticator, request->peer.connection);
    fps_request_reply(request, &reply);
}

static void on_prove(void *authenticator, fps_request *request)
{
    struct fps_handshake reply = {0};
    GError *error = NULL;
    if (fps_authenticator_check(authenticator, request->peer.connection, request->body, &reply,
                                &error))
        fps_server_call_set_authenticated(request->call);
    fps_request_finish(request, &reply, error);
}

/* The administrator's role includes those of users and workers, but a method for administrators
 * admits no other role. */
static bool check_role(const fps_request *request, GError **error)
{
    const struct fps_principal *caller = &request->caller;
    const struct fps_method_info *info = request->route->info;
    if (info->roles == FPS_ROLE_ANYONE ||
        (info->roles == FPS_ROLE_ADMIN ? caller->role == FPS_ROLE_ADMIN
                                       : (caller->role & info->roles) != 0))
        return true;
    if (caller->user != NULL)
        return fps_fail(
            error, FPS_DENIED, "a %s %s may not call %s; you are %s", fps_role_name(caller->role),
            request->peer.over_ipc ? "account or token" : "token", info->name, caller->user->name);
    const struct fps_user *revoked =
        request->peer.uid >= 0 && !caller->is_unknown_uid
            ? fps_users_find_uid(caller->users, (uint64_t)request->peer.uid)
            : NULL;
    return revoked != NULL && revoked->is_revoked
               ? fps_fail(error, FPS_DENIED, "the user %s has been revoked", revoked->name)
               : fps_fail(error, FPS_DENIED, "prove a token first");
}

static bool find_route(fps_service *service, const struct fps_request_header *header,
                       fps_request *request, GError **error)
{
    if (service->refuses_all)
        return fps_fail(error, FPS_UNREACHABLE, "it is stopping");
    if (header->version != FPS_PROTOCOL_VERSION)
        return fps_fail(error, FPS_UNSUPPORTED,
                        "the server speaks protocol %d and the caller %" G_GUINT64_FORMAT
                        "; upgrade the older one",
                        FPS_PROTOCOL_VERSION, header->version);
    for (size_t i = 0; i < FPS_METHOD_COUNT && request->route == NULL; i++)
        if (service->routes[i].handler != NULL && strcmp(fps_methods[i].name, header->method) == 0)
            request->route = &service->routes[i];
    if (request->route == NULL && service->is_replica && request->caller.role == FPS_ROLE_NONE)
        return fps_fail(error, FPS_DENIED, FPS_REPLICA_ADVICE);
    return request->route != NULL ||
           fps_fail(error, FPS_UNSUPPORTED, "the server has no method \"%s\"", header->method);
}

/* Reads the header, and leaves the body in `request->message`. */
static bool read_header(fps_service *service, fps_request *request, GError **error)
{
    size_t size = g_bytes_get_size(request->message);
    g_autoptr(GBytes) front =
        g_bytes_new_from_bytes(request->message, 0, MIN(size, MAX_HEADER_BYTES));
    struct fps_request_header header = {0};
    size_t offset = 0;
    if (!fps_wire_decode(&fps_request_header_schema, front, &offset, &header, error))
        return false;
    bool found = find_route(service, &header, request, error);
    uint64_t deadline_ms = header.deadline_ms != 0 ? header.deadline_ms : MAX_DEADLINE_MS;
    request->deadline_us =
        request->arrived_us + (int64_t)MIN(deadline_ms, MAX_DEADLINE_MS) * FPS_US_PER_MS;
    g_free(header.method);
    g_autoptr(GBytes) whole = request->message;
    request->message = g_bytes_new_from_bytes(whole, offset, size - offset);
    return found;
}

static void serve(G_GNUC_UNUSED void *self, void *data)
{
    fps_request *request = data;
    const struct fps_route *route = request->route;
    if (g_get_monotonic_time() > request->deadline_us) {
        fps_request_refuse(request, FPS_UNREACHABLE, "it was too busy to meet the deadline");
        return;
    }
    GError *error = NULL;
    request->method = (enum fps_method)(route->info - fps_methods);
    if (route->info->request != NULL)
        request->body = g_malloc0(route->info->request->size_bytes);
    if (fps_wire_decode(route->info->request, request->message, NULL, request->body, &error))
        route->handler(route->self, request);
    else
        fps_request_fail(request, error);
}

static void dispatch(fps_request *request)
{
    GError *error = NULL;
    if (!check_role(request, &error))
        fps_request_fail(request, error);
    else if (request->route->queue == NULL)
        serve(NULL, request);
    else
        fps_work_queue_post(request->route->queue, serve, NULL, request);
}

/* The connection may have closed meanwhile, so nothing is recorded for it here. */
static void register_and_dispatch(void *self, void *data)
{
    fps_service *service = self;
    fps_request *request = data;
    struct fps_principal *caller = &request->caller;
    uint64_t uid = (uint64_t)request->peer.uid;
    GError *error = NULL;
    if (!service->unknown_uids.call(service->unknown_uids.self, uid, &error)) {
        fps_request_fail(request, error);
        return;
    }
    fps_users_unref(caller->users);
    *caller = (struct fps_principal){.users = fps_service_users(service)};
    const struct fps_user *user = fps_users_find_uid(caller->users, uid);
    if (user != NULL && !user->is_revoked)
        *caller = (struct fps_principal){(enum fps_role)user->role, caller->users, .user = user};
    dispatch(request);
}

static void on_request(void *self, fps_server_call *call, struct fps_peer peer, GBytes *message)
{
    fps_service *service = self;
    fps_request *request = g_new(fps_request, 1);
    *request = (fps_request){.peer = peer,
                             .caller = fps_authenticator_identify(service->authenticator, peer),
                             .call = call,
                             .message = message,
                             .arrived_us = g_get_monotonic_time()};
    GError *error = NULL;
    if (request->caller.was_refused)
        fps_socket_disconnect(service->socket, peer.connection);
    if (!read_header(service, request, &error))
        fps_request_fail(request, error);
    else if (request->caller.was_refused)
        fps_request_refuse(request, FPS_UNREACHABLE, "the connection has been closed");
    else if (request->caller.is_unknown_uid && service->unknown_uids.call != NULL &&
             request->route->info->roles != FPS_ROLE_ANYONE)
        fps_work_queue_post(service->unknown_uids.queue, register_and_dispatch, service, request);
    else
        dispatch(request);
}

static void on_hangup(void *self, uint32_t connection)
{
    fps_service *service = self;
    fps_authenticator_forget(service->authenticator, connection);
    FPS_EACH (hook, service->hangups)
        fps_work_queue_post(hook->queue, hook->call, hook->self, GUINT_TO_POINTER(connection));
}

fps_service *fps_service_new(fps_users *users, const fps_local_member *local_member)
{
    fps_service *service = g_new0(fps_service, 1);
    g_autoptr(fps_users) nobody = fps_users_new();
    service->authenticator = fps_authenticator_new(users != NULL ? users : nobody, local_member);
    service->is_replica = local_member != NULL;
    fps_service_route(service, FPS_AUTH_HELLO, NULL, on_hello, service->authenticator);
    fps_service_route(service, FPS_AUTH_PROVE, NULL, on_prove, service->authenticator);
    service->socket = fps_socket_new(&(struct fps_socket_hooks){on_request, on_hangup, service});
    return service;
}

fps_users *fps_service_users(fps_service *service)
{
    return fps_authenticator_users(service->authenticator);
}

void fps_service_set_users(fps_service *service, fps_users *users, uint32_t spared)
{
    g_autoptr(GArray) refused = fps_authenticator_set_users(service->authenticator, users);
    for (guint i = 0; i < refused->len; i++)
        if (g_array_index(refused, uint32_t, i) != spared)
            fps_socket_disconnect(service->socket, g_array_index(refused, uint32_t, i));
}

void fps_service_on_unknown_uid(fps_service *service, fps_work_queue *queue, fps_register_fn *call,
                                void *self)
{
    service->unknown_uids.queue = queue;
    service->unknown_uids.call = call;
    service->unknown_uids.self = self;
}

void fps_service_refuse_all(fps_service *service)
{
    service->refuses_all = true;
}

void fps_service_route(fps_service *service, enum fps_method method, fps_work_queue *queue,
                       fps_handler *handler, void *self)
{
    service->routes[method] = (struct fps_route){&fps_methods[method], queue, handler, self};
}

void fps_service_on_hangup(fps_service *service, fps_work_queue *queue, fps_work_fn *call,
                           void *self)
{
    *fps_list_add(service->hangups) = (struct hangup_hook){queue, call, self};
}

fps_socket *fps_service_socket(fps_service *service)
{
    return service->socket;
}

void fps_service_free(fps_service *service)
{
    fps_socket_free(service->socket);
    fps_authenticator_free(service->authenticator);
    fps_list_clear(service->hangups);
    g_free(service);
}
