/* A service in this process, called over every kind of address: by our client, and by nng's. */
#include "proto/net/address.h"
#include "proto/rpc/client.h"
#include "proto/rpc/service.h"
#include "tests/support/system/tls_cluster.h"
#include "tests/support/users.h"

#include <nng/protocol/pubsub0/sub.h>
#include <nng/protocol/reqrep0/req.h>
#include <string.h>

enum {
    CALLERS = 4,
    TLS_URL = 2, /* in `urls` */
};

static const char *const urls[] = {"ipc://echo.sock", "tcp://127.0.0.1:0", "tls+tcp://127.0.0.1:0"};

static void echo(G_GNUC_UNUSED void *self, fps_request *request)
{
    fps_request_reply(request, request->body);
}

static void accept_call(G_GNUC_UNUSED void *self, fps_request *request)
{
    fps_request_reply(request, NULL);
}

static const char *listen_on(fps_socket *endpoint, const char *url)
{
    g_autoptr(GError) error = NULL;
    tls_cluster_issue_certificates();
    const char *bound = fps_socket_listen(endpoint, url, 0600, "server", &error);
    assert_ok(bound != NULL, error);
    return bound;
}

/* It echoes store.get, and accepts every other method. */
static fps_service *start_service(const char **url)
{
    g_autoptr(fps_users) users = test_users();
    fps_service *service = fps_service_new(users, NULL);
    for (enum fps_method method = 0; method < FPS_METHOD_COUNT; method++)
        if (fps_methods[method].roles != FPS_ROLE_ANYONE)
            fps_service_route(service, method, NULL, method == FPS_STORE_GET ? echo : accept_call,
                              NULL);
    *url = listen_on(fps_service_socket(service), *url);
    fps_socket_serve(fps_service_socket(service));
    return service;
}

static fps_client *new_client(const char *url, struct fps_token token)
{
    return fps_client_new(
        url,
        &(struct fps_credentials){true, token, .tls_dir = fps_address_is_tls(url) ? "user" : NULL});
}

static bool echoes(fps_client *client, size_t size_bytes)
{
    uint32_t *words = g_new(uint32_t, size_bytes / 4 + 1);
    uint32_t salt = g_random_int();
    for (uint32_t i = 0; i <= size_bytes / 4; i++)
        words[i] = salt + i;
    g_autoptr(GBytes) data = g_bytes_new_take(words, size_bytes);
    struct fps_blob_chunk reply = {0};
    bool same = fps_client_call(client, FPS_STORE_GET, &(struct fps_blob_chunk){.data = data},
                                &reply, FPS_BULK_MS, NULL) &&
                g_bytes_equal(data, reply.data);
    fps_wire_clear(&fps_blob_chunk_schema, &reply);
    return same;
}

static void *echo_all_sizes(void *client)
{
    for (size_t size_bytes = 1; size_bytes < FPS_MAX_PAYLOAD_BYTES;
         size_bytes += size_bytes / 3 + 1)
        if (!echoes(client, size_bytes))
            return NULL;
    return client;
}

START_TEST(concurrent_calls_of_every_size_get_their_own_answers)
{
    const char *url = urls[_i];
    fps_service *service = start_service(&url);
    g_autoptr(fps_client) client = new_client(url, test_token(FPS_ROLE_USER));
    GThread *callers[CALLERS];
    for (size_t i = 0; i < CALLERS; i++)
        callers[i] = g_thread_new("caller", echo_all_sizes, client);
    for (size_t i = 0; i < CALLERS; i++)
        ck_assert_ptr_nonnull(g_thread_join(callers[i]));
    ck_assert(echoes(client, FPS_MAX_MESSAGE_BYTES - 256));
    fps_service_free(service);
}
END_TEST

struct traffic {
    fps_client *client;
    _Atomic unsigned calls;
};

static void *echo_until_closed(void *data)
{
    struct traffic *traffic = data;
    while (echoes(traffic->client, FPS_MAX_PAYLOAD_BYTES / 4))
        traffic->calls++;
    return NULL;
}

START_TEST(closing_in_mid_message_blocks_nothing)
{
    const char *url = urls[_i];
    fps_service *service = start_service(&url);
    for (int turn = 0; turn < 20; turn++) {
        g_autoptr(fps_client) client = new_client(url, test_token(FPS_ROLE_USER));
        struct traffic traffic = {client, 0};
        GThread *caller = g_thread_new("caller", echo_until_closed, &traffic);
        AWAIT(traffic.calls > 0);
        if (turn == 19)
            fps_service_free(service);
        fps_client_close(client);
        g_thread_join(caller);
    }
}
END_TEST

static bool is_denied(fps_client *client, enum fps_method method)
{
    const struct fps_method_info *info = &fps_methods[method];
    g_autofree void *reply = info->reply != NULL ? g_malloc0(info->reply->size_bytes) : NULL;
    g_autoptr(GError) error = NULL;
    if (fps_client_call(client, method, NULL, reply, FPS_QUICK_MS, &error) && reply != NULL)
        fps_wire_clear(info->reply, reply);
    return fps_error_status(error) == FPS_DENIED;
}

static bool unauthenticated_is_denied(const char *url, enum fps_method method)
{
    g_autoptr(fps_channel) channel = fps_channel_new();
    struct fps_request_header header = {FPS_PROTOCOL_VERSION, (char *)fps_methods[method].name, 0};
    ck_assert(fps_channel_dial(channel, url, NULL));
    g_autoptr(GBytes) message =
        fps_channel_await(channel,
                          fps_channel_send(channel, fps_frame_new(&fps_request_header_schema,
                                                                  &header, NULL, NULL, NULL)),
                          FPS_QUICK_MS, NULL);
    struct fps_reply_header answer = {0};
    size_t offset = 0;
    ck_assert(message != NULL &&
              fps_wire_decode(&fps_reply_header_schema, message, &offset, &answer, NULL));
    g_free(answer.message);
    return answer.status == FPS_DENIED;
}

START_TEST(each_method_serves_its_roles_and_no_other)
{
    const char *url = urls[1];
    fps_service *service = start_service(&url);
    g_autoptr(fps_client) admin = new_client(url, test_token(FPS_ROLE_ADMIN));
    g_autoptr(fps_client) user = new_client(url, test_token(FPS_ROLE_USER));
    g_autoptr(fps_client) worker = new_client(url, test_token(FPS_ROLE_WORKER));
    for (enum fps_method method = 0; method < FPS_METHOD_COUNT; method++) {
        if (method == FPS_AUTH_HELLO || method == FPS_AUTH_PROVE)
            continue;
        unsigned roles =
            fps_methods[method].roles != FPS_ROLE_ADMIN ? fps_methods[method].roles : 0;
        ck_assert_msg(unauthenticated_is_denied(url, method) &&
                          is_denied(admin, method) == (roles == FPS_ROLE_MEMBER) &&
                          is_denied(user, method) == !(roles & FPS_ROLE_USER) &&
                          is_denied(worker, method) == !(roles & FPS_ROLE_WORKER),
                      "%s serves the wrong callers", fps_methods[method].name);
    }
    fps_service_free(service);
}
END_TEST

static void dial_with_nng(nng_socket socket, const char *url)
{
    nng_dialer dialer;
    ck_assert_int_eq(nng_dialer_create(&dialer, socket, url), 0);
    if (fps_address_is_tls(url)) {
        nng_tls_config *config = tls_cluster_nng_config("user");
        ck_assert_int_eq(nng_dialer_set_ptr(dialer, NNG_OPT_TLS_CONFIG, config), 0);
        nng_tls_config_free(config);
    }
    ck_assert_int_eq(nng_dialer_start(dialer, 0), 0);
}

START_TEST(an_ordinary_nng_socket_can_call)
{
    const char *url = urls[_i];
    fps_service *service = start_service(&url);
    nng_socket socket;
    ck_assert_int_eq(nng_req0_open(&socket), 0);
    dial_with_nng(socket, url);
    char bytes[256];
    struct fps_request_header header = {FPS_PROTOCOL_VERSION, (char *)"auth.hello", 0};
    size_t size_bytes = fps_wire_encode(&fps_request_header_schema, &header, bytes);
    size_bytes += fps_wire_encode(NULL, NULL, bytes + size_bytes);
    ck_assert_int_eq(nng_send(socket, bytes, size_bytes, 0), 0);
    size_bytes = sizeof bytes;
    ck_assert_int_eq(nng_recv(socket, bytes, &size_bytes, 0), 0);
    ck_assert_ptr_nonnull(memmem(bytes, size_bytes, "nonce", strlen("nonce")));
    nng_close(socket);
    fps_service_free(service);
}
END_TEST

#define NEWS "\x80\x81\xa4text\xa4news"

static void publish_news(fps_socket *endpoint)
{
    fps_socket_publish(endpoint, fps_frame_new(NULL, NULL, &fps_page_schema,
                                               &(struct fps_page){.text = (char *)"news"}, NULL));
}

START_TEST(an_ordinary_nng_socket_can_subscribe)
{
    fps_socket *endpoint = fps_socket_new(NULL);
    nng_socket socket;
    ck_assert(nng_sub0_open(&socket) == 0 &&
              nng_socket_set(socket, NNG_OPT_SUB_SUBSCRIBE, "", 0) == 0);
    dial_with_nng(socket, listen_on(endpoint, urls[_i]));
    char bytes[64];
    size_t size_bytes = sizeof bytes;
    publish_news(endpoint);
    ck_assert_int_eq(nng_recv(socket, bytes, &size_bytes, 0), 0);
    ck_assert_mem_eq(bytes, NEWS, strlen(NEWS));
    nng_close(socket);
    fps_socket_free(endpoint);
}
END_TEST

static GBytes *publish_and_receive(fps_socket *endpoint, fps_subscription *subscription)
{
    publish_news(endpoint);
    return fps_subscription_next(subscription, 10);
}

START_TEST(a_subscriber_gets_what_is_published_also_after_a_restart)
{
    fps_socket *endpoint = fps_socket_new(NULL);
    const char *url = test_format("%s", listen_on(endpoint, urls[_i]));
    g_autoptr(fps_subscription) subscription = fps_subscription_new(url);
    fps_subscription_use_tls(subscription, "user");
    g_autoptr(GBytes) message = NULL;
    AWAIT((message = publish_and_receive(endpoint, subscription)) != NULL);
    ck_assert_uint_eq(g_bytes_get_size(message), strlen(NEWS));
    ck_assert_mem_eq(g_bytes_get_data(message, NULL), NEWS, strlen(NEWS));

    fps_socket_free(endpoint);
    endpoint = fps_socket_new(NULL);
    AWAIT(fps_socket_listen(endpoint, url, 0600, "server", NULL) != NULL);
    do {
        fps_socket_publish(endpoint, fps_frame_new(NULL, NULL, NULL, NULL, NULL));
        g_clear_pointer(&message, g_bytes_unref);
        message = fps_subscription_next(subscription, 10);
    } while (message == NULL || g_bytes_get_size(message) == strlen(NEWS));
    fps_socket_free(endpoint);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("transport");
    TCase *calls = system_case(suite, "calls");
    tcase_add_loop_test(calls, concurrent_calls_of_every_size_get_their_own_answers, 0,
                        G_N_ELEMENTS(urls));
    tcase_add_loop_test(calls, closing_in_mid_message_blocks_nothing, 0, G_N_ELEMENTS(urls));
    tcase_add_test(calls, each_method_serves_its_roles_and_no_other);

    TCase *nng = system_case(suite, "nng");
    const struct test_skip *lacks_tls = tls_cluster_lacks_nng_tls();
    tcase_add_loop_test(nng, an_ordinary_nng_socket_can_call, 0, TLS_URL);
    tcase_add_loop_test(nng, an_ordinary_nng_socket_can_subscribe, 0, TLS_URL);
    test_add_loop_unless(lacks_tls, nng, an_ordinary_nng_socket_can_call, TLS_URL, TLS_URL + 1);
    test_add_loop_unless(lacks_tls, nng, an_ordinary_nng_socket_can_subscribe, TLS_URL,
                         TLS_URL + 1);

    TCase *events = system_case(suite, "events");
    tcase_add_loop_test(events, a_subscriber_gets_what_is_published_also_after_a_restart, 0,
                        G_N_ELEMENTS(urls));
    return suite;
}
