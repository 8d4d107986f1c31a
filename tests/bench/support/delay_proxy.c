#include "tests/bench/support/delay_proxy.h"

#include "tests/bench/support/bench.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

struct segment {
    int64_t due_us;
    ssize_t size_bytes; /* 0 or less at the end */
    char bytes[16384];
};

/* One direction of a connection, with a thread at each end. */
struct direction {
    int from, to;
    GAsyncQueue *segments;
};

static struct {
    int listener;
    uint16_t target_port;
    int64_t delay_us;
} proxy;

static void *deliver(void *data)
{
    struct direction *direction = data;
    for (bool is_open = true; is_open;) {
        g_autofree struct segment *segment = g_async_queue_pop(direction->segments);
        int64_t left_us = segment->due_us - g_get_monotonic_time();
        g_usleep((gulong)MAX(left_us, 0));
        if ((is_open = segment->size_bytes > 0))
            send(direction->to, segment->bytes, (size_t)segment->size_bytes, MSG_NOSIGNAL);
    }
    shutdown(direction->to, SHUT_WR);
    return NULL;
}

static void *receive(void *data)
{
    g_autofree struct direction *direction = data;
    g_autoptr(GAsyncQueue) segments = direction->segments = g_async_queue_new();
    GThread *deliverer = g_thread_new("deliver", deliver, direction);
    for (bool is_open = true; is_open;) {
        struct segment *segment = g_new(struct segment, 1);
        segment->size_bytes = read(direction->from, segment->bytes, sizeof segment->bytes);
        segment->due_us = g_get_monotonic_time() + proxy.delay_us;
        is_open = segment->size_bytes > 0;
        g_async_queue_push(segments, segment);
    }
    g_thread_join(deliverer);
    return NULL;
}

static void start_direction(int from, int to)
{
    setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct direction direction = {from, to, NULL};
    g_thread_unref(g_thread_new("receive", receive, g_memdup2(&direction, sizeof direction)));
}

static void *accept_connections(G_GNUC_UNUSED void *data)
{
    struct sockaddr_in target = {AF_INET, htons(proxy.target_port),
                                 .sin_addr = {htonl(INADDR_LOOPBACK)}};
    for (int client; (client = accept4(proxy.listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (connect(server, (struct sockaddr *)&target, sizeof target) != 0)
            bench_die("the relay cannot reach port %u", proxy.target_port);
        start_direction(client, server);
        start_direction(server, client);
    }
    return NULL;
}

void delay_proxy_start(uint16_t port, uint16_t target_port, int64_t delay_us)
{
    struct sockaddr_in address = {AF_INET, .sin_port = htons(port)};
    proxy.listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    proxy.target_port = target_port;
    proxy.delay_us = delay_us;
    if (bind(proxy.listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(proxy.listener, SOMAXCONN) != 0)
        bench_die("the relay cannot listen on port %u", port);
    g_thread_unref(g_thread_new("proxy", accept_connections, NULL));
}
