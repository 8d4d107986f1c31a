/* Dialling a name that has several addresses, all on loopback. This program is linked so that
 * flexps asks the resolver below, which never looks beyond this process. */
#include "proto/net/address.h"
#include "proto/rpc/client.h"
#include "proto/rpc/service.h"
#include "tests/support/system/tls_cluster.h"
#include "tests/support/users.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#define NAME "head.invalid"
#define SLOW_NAME "slow.invalid"
#define OTHER "127.0.0.2"
#define SERVER "127.0.0.1"

static _Atomic bool slow_lookup_began, slow_lookup_may_end;

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's names */
__typeof__(getaddrinfo) __real_getaddrinfo, __wrap_getaddrinfo;

int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found)
{
    slow_lookup_began = g_str_equal(host, SLOW_NAME);
    while (g_str_equal(host, SLOW_NAME) && !slow_lookup_may_end)
        g_usleep(FPS_US_PER_MS);
    if (!g_str_equal(host, NAME))
        return EAI_NONAME;
    for (const char *const *one = (const char *[]){"::1", OTHER, SERVER, NULL}; *one; one++)
        if (__real_getaddrinfo(*one, service, hints, found) == 0)
            found = &(*found)->ai_next;
    return 0;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

enum obstacle {
    REFUSES,
    NEVER_GREETS,
    DROPS_PACKETS,
    OBSTACLES,
};

static const char *const schemes[] = {"tcp", "tls+tcp"};

/* The kernel ignores new connections while the backlog is full. */
static void put_before_server(enum obstacle obstacle, int port)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), .sin_addr = {inet_addr(OTHER)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    if (obstacle != REFUSES)
        ck_assert_int_eq(listen(fd, obstacle == DROPS_PACKETS ? 0 : 16), 0);
    if (obstacle == DROPS_PACKETS)
        ck_assert_int_eq(connect(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0),
                                 (struct sockaddr *)&address, sizeof address),
                         0);
}

/* Returns the URL with NAME. */
static const char *listen_behind_obstacle(fps_socket *endpoint, int variant)
{
    const char *scheme = schemes[variant / OBSTACLES];
    tls_cluster_issue_certificates();
    int port = fps_address_port(
        fps_socket_listen(endpoint, test_format("%s://" SERVER ":0", scheme), 0, "server", NULL));
    put_before_server((enum obstacle)(variant % OBSTACLES), port);
    return test_format("%s://" NAME ":%d", scheme, port);
}

static void accept_call(G_GNUC_UNUSED void *self, fps_request *request)
{
    fps_request_reply(request, NULL);
}

/* A silent address is given up only after as long as this deadline. */
START_TEST(a_call_reaches_the_last_address_within_its_deadline)
{
    g_autoptr(fps_users) users = test_users();
    fps_service *service = fps_service_new(users, NULL);
    fps_service_route(service, FPS_STORE_PUT, NULL, accept_call, NULL);
    const char *url = listen_behind_obstacle(fps_service_socket(service), _i);
    fps_socket_serve(fps_service_socket(service));
    fps_client *client = fps_client_new(
        url, &(struct fps_credentials){true, test_token(FPS_ROLE_USER),
                                       .tls_dir = fps_address_is_tls(url) ? "user" : NULL});
    g_autoptr(GError) error = NULL;
    assert_ok(fps_client_call(client, FPS_STORE_PUT, NULL, NULL, FPS_QUICK_MS, &error), error);
    fps_client_free(client);
    fps_service_free(service);
}
END_TEST

START_TEST(a_subscription_reaches_the_last_address)
{
    fps_socket *endpoint = fps_socket_new(NULL);
    g_autoptr(fps_subscription) subscription =
        fps_subscription_new(listen_behind_obstacle(endpoint, _i));
    fps_subscription_use_tls(subscription, "user");
    g_autoptr(GBytes) message = NULL;
    AWAIT((fps_socket_publish(endpoint, fps_frame_new(NULL, NULL, NULL, NULL, NULL)),
           message = fps_subscription_next(subscription, 10)) != NULL);
    fps_socket_free(endpoint);
}
END_TEST

static void assert_dial_fails(const char *url, enum fps_status status, const char *part)
{
    g_autoptr(fps_channel) channel = fps_channel_new();
    g_autoptr(GError) error = NULL;
    fps_channel_use_tls(channel, "user");
    ck_assert(!fps_channel_dial(channel, url, &error));
    ck_assert_int_eq(fps_error_status(error), status);
    ck_assert_msg(strstr(error->message, part) != NULL, "%s", error->message);
}

START_TEST(the_most_telling_failure_is_reported)
{
    fps_socket *endpoint = fps_socket_new(NULL);
    tls_cluster_issue_certificates();
    int port = fps_address_port(fps_socket_listen(endpoint, "tcp://" OTHER ":0", 0, NULL, NULL));
    assert_dial_fails(test_format("tls+tcp://" NAME ":%d", port), FPS_DENIED, "does not speak TLS");
    assert_dial_fails("tcp://unknown.invalid:1", FPS_UNREACHABLE, gai_strerror(EAI_NONAME));
    fps_socket_free(endpoint);
}
END_TEST

START_TEST(closing_does_not_wait_for_the_resolver)
{
    fps_client *client =
        fps_client_new("tcp://" SLOW_NAME ":1", &(struct fps_credentials){.has_token = true});
    AWAIT(slow_lookup_began);
    fps_client_free(client);
    slow_lookup_may_end = true;
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("dialer");
    TCase *names = system_case(suite, "names");
    int variants = G_N_ELEMENTS(schemes) * OBSTACLES;
    tcase_add_loop_test(names, a_call_reaches_the_last_address_within_its_deadline, 0, variants);
    tcase_add_loop_test(names, a_subscription_reaches_the_last_address, 0, variants);
    tcase_add_test(names, the_most_telling_failure_is_reported);
    tcase_add_test(names, closing_does_not_wait_for_the_resolver);
    return suite;
}
