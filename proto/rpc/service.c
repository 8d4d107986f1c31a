#include "proto/rpc/service.h"

#include "common/base/clock.h"

#include <stdatomic.h>
#include <string.h>

#define REPLICA_ADVICE "it is a replica of a federation, so it needs --members and --key"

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

/* What a connection has proved. */
struct auth_state {
    struct fps_digest challenge;
    enum fps_role role;
    size_t member;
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
    bool has_tokens;
    struct fps_tokens tokens;
    const fps_local_member *local_member; /* or NULL */
    FPS_LIST(struct hangup_hook) hangups;
    GMutex lock;
    GHashTable *auth_states; /* by connection */
};

static void send_reply(fps_request *request, fps_frame *frame)
{
    fps_server_call_reply(request->call, frame);
    if (request->body != NULL)
        fps_wire_clear(request->route->info->request, request->body);
    g_free(request->body);
    g_bytes_unref(request->message);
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

static void on_hello(void *self, fps_request *request)
{
    fps_service *service = self;
    struct fps_handshake reply = {.nonce = fps_auth_nonce()};
    g_mutex_lock(&service->lock);
    g_hash_table_insert(
        service->auth_states, GUINT_TO_POINTER(request->peer.connection),
        g_memdup2(&(struct auth_state){.challenge = reply.nonce}, sizeof(struct auth_state)));
    g_mutex_unlock(&service->lock);
    fps_request_reply(request, &reply);
}

static bool check_key(const fps_local_member *local_member, struct auth_state *auth,
                      const struct fps_auth_transcript *transcript,
                      const struct fps_handshake *handshake)
{
    FPS_EACH (member, local_member->members.all) {
        if (fps_digest_equal(&member->key, &handshake->key) &&
            fps_signature_verify(&handshake->signature, &member->key,
                                 fps_auth_transcript_text(transcript, FPS_CLIENT_PROVES))) {
            auth->role = FPS_ROLE_MEMBER;
            auth->member = (size_t)(member - local_member->members.all.at);
            return true;
        }
    }
    return false;
}

static bool check_proof(const fps_service *service, struct auth_state *auth,
                        const struct fps_handshake *handshake, struct fps_handshake *reply)
{
    const struct fps_token *tokens[] = {&service->tokens.admin, &service->tokens.user,
                                        &service->tokens.worker};
    const enum fps_role roles[] = {FPS_ROLE_ADMIN, FPS_ROLE_USER, FPS_ROLE_WORKER};
    struct fps_digest challenge = auth->challenge;
    auth->challenge = fps_auth_nonce(); /* one guess for each challenge */
    if (service->local_member != NULL) {
        struct fps_auth_transcript transcript = {challenge, handshake->nonce,
                                                 service->local_member->identity.key};
        if (!check_key(service->local_member, auth, &transcript, handshake))
            return false;
        reply->signature = fps_sign(&service->local_member->identity,
                                    fps_auth_transcript_text(&transcript, FPS_SERVER_PROVES));
        return true;
    }
    for (size_t i = 0; service->has_tokens && i < G_N_ELEMENTS(tokens); i++) {
        struct fps_digest expected =
            fps_auth_proof(tokens[i], FPS_CLIENT_PROVES, &challenge, &handshake->nonce);
        if (fps_auth_matches(&handshake->proof, &expected)) {
            auth->role = roles[i];
            reply->proof =
                fps_auth_proof(tokens[i], FPS_SERVER_PROVES, &challenge, &handshake->nonce);
            return true;
        }
    }
    return false;
}

static const char *why_refused(const fps_service *service, const struct fps_handshake *handshake)
{
    bool has_key = fps_digest_is_set(&handshake->key);
    if (service->local_member == NULL)
        return has_key ? "it is no replica of a federation"
                       : "the token is not one of this server's";
    return has_key
               ? "its membership file does not list the key, or gives it another key than ours does"
               : REPLICA_ADVICE;
}

static void on_prove(void *self, fps_request *request)
{
    fps_service *service = self;
    struct fps_handshake reply = {0};
    g_mutex_lock(&service->lock);
    struct auth_state *auth =
        g_hash_table_lookup(service->auth_states, GUINT_TO_POINTER(request->peer.connection));
    bool proved = auth != NULL && check_proof(service, auth, request->body, &reply);
    g_mutex_unlock(&service->lock);
    if (!proved) {
        fps_request_refuse(request, FPS_DENIED, "%s", why_refused(service, request->body));
        return;
    }
    fps_server_call_set_authenticated(request->call);
    fps_request_reply(request, &reply);
}

static enum fps_role role_of(fps_service *service, fps_request *request)
{
    if (request->peer.over_ipc && service->local_member == NULL)
        return FPS_ROLE_ADMIN;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    const struct auth_state *auth =
        g_hash_table_lookup(service->auth_states, GUINT_TO_POINTER(request->peer.connection));
    request->member = auth != NULL ? auth->member : 0;
    return auth != NULL ? auth->role : FPS_ROLE_NONE;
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
    if (request->route == NULL && service->local_member != NULL &&
        role_of(service, request) == FPS_ROLE_NONE)
        return fps_fail(error, FPS_DENIED, REPLICA_ADVICE);
    if (request->route == NULL)
        return fps_fail(error, FPS_UNSUPPORTED, "the server has no method \"%s\"", header->method);

    enum fps_role role = request->role = role_of(service, request);
    unsigned needed = request->route->info->roles;
    if (role == FPS_ROLE_NONE && needed != 0)
        return fps_fail(error, FPS_DENIED, "prove a token first");
    /* The administrator's role includes the others, but a method for administrators admits no other
     * role. */
    if (needed == FPS_ROLE_ADMIN ? role != FPS_ROLE_ADMIN : needed != 0 && (role & needed) == 0)
        return fps_fail(error, FPS_DENIED, "a %s token may not call %s",
                        role == FPS_ROLE_USER ? "user" : "worker", header->method);
    return true;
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

static void on_request(void *self, fps_server_call *call, struct fps_peer peer, GBytes *message)
{
    fps_request *request = g_new(fps_request, 1);
    *request = (fps_request){
        .peer = peer, .call = call, .message = message, .arrived_us = g_get_monotonic_time()};
    GError *error = NULL;
    if (!read_header(self, request, &error))
        fps_request_fail(request, error);
    else if (request->route->queue == NULL)
        serve(NULL, request);
    else
        fps_work_queue_post(request->route->queue, serve, NULL, request);
}

static void on_hangup(void *self, uint32_t connection)
{
    fps_service *service = self;
    g_mutex_lock(&service->lock);
    g_hash_table_remove(service->auth_states, GUINT_TO_POINTER(connection));
    g_mutex_unlock(&service->lock);
    FPS_EACH (hook, service->hangups)
        fps_work_queue_post(hook->queue, hook->call, hook->self, GUINT_TO_POINTER(connection));
}

fps_service *fps_service_new(const struct fps_tokens *tokens)
{
    fps_service *service = g_new0(fps_service, 1);
    service->has_tokens = tokens != NULL;
    if (tokens != NULL)
        service->tokens = *tokens;
    service->auth_states = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    fps_service_route(service, FPS_AUTH_HELLO, NULL, on_hello, service);
    fps_service_route(service, FPS_AUTH_PROVE, NULL, on_prove, service);
    service->socket = fps_socket_new(&(struct fps_socket_hooks){on_request, on_hangup, service});
    return service;
}

void fps_service_set_tokens(fps_service *service, const struct fps_tokens *tokens)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    service->has_tokens = true;
    service->tokens = *tokens;
}

void fps_service_refuse_all(fps_service *service)
{
    service->refuses_all = true;
}

void fps_service_allow_members(fps_service *service, const fps_local_member *local_member)
{
    service->local_member = local_member;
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
    g_hash_table_unref(service->auth_states);
    sodium_memzero(&service->tokens, sizeof service->tokens);
    fps_list_clear(service->hangups);
    g_free(service);
}
