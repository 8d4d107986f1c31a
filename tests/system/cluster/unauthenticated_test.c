/* The limits on unauthenticated peers: message size, connections, memory and time. All of the peers
 * stay on loopback. */
#include "proto/net/address.h"
#include "proto/net/transport.h"
#include "proto/wire/messages.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/tls_cluster.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#define EVENTS "tcp://127.0.0.1:0"
#define REQ_GREETING "\0SP\0\0\x30\0\0"
#define SUB_GREETING "\0SP\0\0\x21\0\0"
/* The start of a record that promises a ClientHello of 16,000 bytes. */
#define TLS_OPENING "\x16\x03\x03\x3e\x80\x01\0\x3e"

enum {
    OPENING_BYTES = 8,
    FLOOD_CONNECTIONS = 2 * FPS_MAX_UNAUTHENTICATED,
};

/* A tcp connection comes from 127.0.0.HOST. */
static int connect_from(const char *url, unsigned host)
{
    const char *path = fps_address_path(url);
    struct sockaddr_un ipc = {.sun_family = AF_UNIX};
    g_strlcpy(ipc.sun_path, path != NULL ? path : "", sizeof ipc.sun_path);
    struct sockaddr_in from = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK - 1 + host)}};
    struct sockaddr_in to = {AF_INET, htons((uint16_t)fps_address_port(url)),
                             .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(path != NULL ? AF_UNIX : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool connected = path != NULL ? connect(fd, (struct sockaddr *)&ipc, sizeof ipc) == 0
                                  : bind(fd, (struct sockaddr *)&from, sizeof from) == 0 &&
                                        connect(fd, (struct sockaddr *)&to, sizeof to) == 0;
    ck_assert_msg(connected, "cannot connect to %s: %s", url, g_strerror(errno));
    return fd;
}

static bool send_bytes(int fd, const void *data, size_t size_bytes)
{
    return send(fd, data, size_bytes, MSG_NOSIGNAL) == (ssize_t)size_bytes;
}

static bool send_length_prefix(int fd, size_t size_bytes)
{
    uint32_t prefix[] = {0, htonl((uint32_t)size_bytes + 4), htonl(0x80000001)};
    return send_bytes(fd, prefix, sizeof prefix);
}

static bool is_closed(int fd)
{
    return poll(&(struct pollfd){fd, POLLRDHUP, 0}, 1, 0) > 0;
}

static unsigned count_open(const int *fds, unsigned count)
{
    unsigned open = 0;
    for (unsigned i = 0; i < count; i++)
        open += !is_closed(fds[i]);
    return open;
}

static unsigned descriptors_of(const struct command *command)
{
    return folder_count(test_format("/proc/%d/fd", test_process_id(command->process)));
}

static double peak_megabytes(const struct command *command)
{
    const char *status =
        test_read(test_format("/proc/%d/status", test_process_id(command->process)));
    return g_ascii_strtod(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL) / 1024;
}

static void assert_serves_users(const struct tls_cluster *secure)
{
    const char *urls[] = {secure->cluster.url, secure->cluster.tcp_url, secure->tls_url};
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++)
        command_run(0, "flexpsctl jobs %s", tls_cluster_options(&secure->cluster, urls[i], "user"));
}

START_TEST(a_large_message_is_refused_before_it_is_read)
{
    struct tls_cluster secure = tls_cluster_start(EVENTS);
    double before = peak_megabytes(secure.cluster.server);
    size_t size_bytes = FPS_MAX_MESSAGE_BYTES - 64;
    g_autofree char *body = g_malloc0(size_bytes);
    for (int i = 0; i < 16; i++) {
        int fd = connect_from(i % 2 == 0 ? secure.cluster.tcp_url : secure.events_url, 1);
        send_bytes(fd, i % 2 == 0 ? REQ_GREETING : SUB_GREETING, OPENING_BYTES);
        send_length_prefix(fd, size_bytes);
        ck_assert(!send_bytes(fd, body, size_bytes - 1));
    }
    ck_assert_double_lt(peak_megabytes(secure.cluster.server) - before, 8);
    assert_serves_users(&secure);
}
END_TEST

START_TEST(unread_answers_do_not_pile_up)
{
    struct tls_cluster secure = tls_cluster_start(EVENTS);
    int fd = connect_from(secure.cluster.tcp_url, 1);
    send_bytes(fd, REQ_GREETING, OPENING_BYTES);
    double began = fps_wall_seconds();
    for (int i = 0; i <= FPS_MAX_UNAUTHENTICATED_REQUESTS; i++)
        send_length_prefix(fd, 0);
    AWAIT(is_closed(fd));
    ck_assert_double_lt(fps_wall_seconds() - began, FPS_MAX_UNAUTHENTICATED_SECONDS - 1);
}
END_TEST

/* Floods one listener with unauthenticated connections, and asserts that others are still served.
 * Returns by how many megabytes the server's peak memory grew. */
static double assert_serves_during_flood(int listener)
{
    struct tls_cluster secure = tls_cluster_start(EVENTS);
    const char *urls[] = {secure.cluster.tcp_url, secure.tls_url, secure.events_url};
    const char *openings[] = {REQ_GREETING, TLS_OPENING, SUB_GREETING};
    static const char filler[15000];
    double before = peak_megabytes(secure.cluster.server);
    unsigned descriptors = descriptors_of(secure.cluster.server);
    int earlier = connect_from(urls[listener], 1);
    int flood[FLOOD_CONNECTIONS];
    for (unsigned i = 0; i < FLOOD_CONNECTIONS; i++) {
        /* Within the kernel's queue, or a connection would wait a second to be tried again. */
        if (i % 64 == 0)
            AWAIT(descriptors_of(secure.cluster.server) + 8 >= descriptors + count_open(flood, i));
        send_bytes(flood[i] = connect_from(urls[listener], 2), openings[listener], OPENING_BYTES);
        if (fps_address_is_tls(urls[listener]))
            send_bytes(flood[i], filler, sizeof filler);
    }
    AWAIT(count_open(flood, FLOOD_CONNECTIONS) < FPS_MAX_UNAUTHENTICATED);
    ck_assert_msg(!is_closed(earlier), "another host's flood pushed a caller out");
    assert_serves_users(&secure);
    return peak_megabytes(secure.cluster.server) - before;
}

START_TEST(a_connection_flood_locks_nobody_out)
{
    assert_serves_during_flood(_i);
}
END_TEST

START_TEST(a_connection_flood_costs_little_memory)
{
    double growth_megabytes = assert_serves_during_flood(_i);
    ck_assert_double_lt(growth_megabytes, 24);
}
END_TEST

/* Sends a byte of a message that never ends, and says whether the connection is still open. */
static bool trickle(int fd)
{
    static unsigned calls;
    return !is_closed(fd) && (++calls % 20 != 0 || send_bytes(fd, "x", 1));
}

START_TEST(an_unauthenticated_peer_times_out_and_a_worker_does_not)
{
    struct tls_cluster secure = tls_cluster_start(EVENTS);
    struct command *worker = command_start(
        "flexps-worker %s", tls_cluster_options(&secure.cluster, secure.tls_url, "worker"));
    command_await_text(worker, "joined");
    int silent = connect_from(secure.tls_url, 1);
    int trickling = connect_from(secure.cluster.tcp_url, 1);
    send_bytes(trickling, REQ_GREETING, OPENING_BYTES);
    send_length_prefix(trickling, FPS_MAX_UNAUTHENTICATED_BYTES);
    AWAIT(!trickle(trickling) && is_closed(silent));
    command_run(0, "flexpsctl run %s %s", job_tiny(),
                tls_cluster_options(&secure.cluster, secure.tls_url, "user"));
    ck_assert_ptr_null(strstr(test_read(worker->err_path), "cannot reach"));
}
END_TEST

/* Hangs up after none, some or all of a greeting, or in mid-message; cleanly or with a reset. */
static void probe(const char *url, unsigned kind)
{
    int fd = connect_from(url, 1);
    send_bytes(fd, fps_address_is_tls(url) ? TLS_OPENING : REQ_GREETING,
               (size_t)MIN(kind / 2, 2) * 4);
    if (kind / 2 == 3 && (fps_address_path(url) == NULL || send_bytes(fd, "\1", 1)))
        send_length_prefix(fd, 100);
    shutdown(fd, SHUT_WR);
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = (int)(kind % 2)},
               sizeof(struct linger));
    close(fd);
}

START_TEST(probes_leave_a_running_job_and_the_listener_alone)
{
    struct tls_cluster secure = tls_cluster_start(EVENTS);
    struct cluster *cluster = &secure.cluster;
    const char *url = (const char *[]){cluster->url, cluster->tcp_url, secure.tls_url}[_i];
    struct command *worker =
        command_start("flexps-worker %s", tls_cluster_options(cluster, url, "worker"));
    const char *id = cluster_submit(cluster, job_endless());
    cluster_await_rounds(cluster, id, 1);
    unsigned descriptors = descriptors_of(cluster->server);
    for (unsigned burst = 0; burst < 20; burst++) {
        /* While frozen the server cannot accept, so it sees each connection only after it was
         * closed. */
        if (burst % 2 == 0)
            command_freeze(cluster->server);
        for (unsigned kind = 0; kind < 8; kind++) {
            probe(url, kind);
            probe(secure.events_url, kind);
        }
        command_thaw(cluster->server);
        ctl_run(cluster, 0, "status");
    }
    assert_serves_users(&secure);
    cluster_await_rounds(cluster, id,
                         fps_json_number_at(ctl_json(cluster, "show %s", id), "rounds") + 1);
    ck_assert_ptr_null(strstr(test_read(worker->err_path), "cannot reach"));
    AWAIT(descriptors_of(cluster->server) <= descriptors);
}
END_TEST

START_TEST(running_out_of_descriptors_does_not_stop_the_listener)
{
    struct tls_cluster secure = tls_cluster_start(EVENTS);
    rlim_t max = descriptors_of(secure.cluster.server) + 16;
    ck_assert_int_eq(prlimit(test_process_id(secure.cluster.server->process), RLIMIT_NOFILE,
                             &(struct rlimit){max, max}, NULL),
                     0);
    int flood[40];
    for (size_t i = 0; i < G_N_ELEMENTS(flood); i++)
        flood[i] = connect_from(secure.cluster.tcp_url, 1);
    command_await_text(secure.cluster.server, "out of file descriptors");
    for (size_t i = 0; i < G_N_ELEMENTS(flood); i++)
        close(flood[i]);
    assert_serves_users(&secure);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("unauthenticated");
    TCase *limits = system_case(suite, "limits");
    tcase_add_test(limits, a_large_message_is_refused_before_it_is_read);
    tcase_add_test(limits, unread_answers_do_not_pile_up);
    tcase_add_loop_test(limits, a_connection_flood_locks_nobody_out, 0, 3);
    test_add_loop_unless(test_under_sanitizer("a sanitizer adds to the memory in use"), limits,
                         a_connection_flood_costs_little_memory, 0, 3);
    tcase_add_test(system_case(suite, "time"),
                   an_unauthenticated_peer_times_out_and_a_worker_does_not);

    TCase *listener = system_case(suite, "listener");
    tcase_add_loop_test(listener, probes_leave_a_running_job_and_the_listener_alone, 0, 3);
    tcase_add_test(listener, running_out_of_descriptors_does_not_stop_the_listener);
    return suite;
}
