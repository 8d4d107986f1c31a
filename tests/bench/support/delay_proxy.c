#include "tests/bench/support/delay_proxy.h"

#include "tests/bench/support/bench.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <unistd.h>

struct batch {
    int64_t due_us;
    ssize_t size_bytes; /* 0 or less at the end */
    char bytes[16384];
};

/* One direction of a connection, with a thread at each end. */
struct way {
    int from, to;
    GAsyncQueue *parcels;
};

static struct {
    int listener;
    uint16_t far_port;
    int64_t delay_us;
} relay;

static void *deliver(void *data)
{
    struct way *way = data;
    for (bool is_open = true; is_open;) {
        g_autofree struct batch *batch = g_async_queue_pop(way->parcels);
        int64_t left_us = batch->due_us - g_get_monotonic_time();
        g_usleep((gulong)MAX(left_us, 0));
        if ((is_open = batch->size_bytes > 0))
            send(way->to, batch->bytes, (size_t)batch->size_bytes, MSG_NOSIGNAL);
    }
    shutdown(way->to, SHUT_WR);
    return NULL;
}

static void *collect(void *data)
{
    g_autofree struct way *way = data;
    g_autoptr(GAsyncQueue) batches = way->parcels = g_async_queue_new();
    GThread *deliverer = g_thread_new("deliver", deliver, way);
    for (bool is_open = true; is_open;) {
        struct batch *batch = g_new(struct batch, 1);
        batch->size_bytes = read(way->from, batch->bytes, sizeof batch->bytes);
        batch->due_us = g_get_monotonic_time() + relay.delay_us;
        is_open = batch->size_bytes > 0;
        g_async_queue_push(batches, batch);
    }
    g_thread_join(deliverer);
    return NULL;
}

static void open_way(int from, int to)
{
    setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct way way = {from, to, NULL};
    g_thread_unref(g_thread_new("collect", collect, g_memdup2(&way, sizeof way)));
}

static void *take_calls(G_GNUC_UNUSED void *data)
{
    struct sockaddr_in target = {AF_INET, htons(relay.far_port),
                                 .sin_addr = {htonl(INADDR_LOOPBACK)}};
    for (int near; (near = accept4(relay.listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        int far = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (connect(far, (struct sockaddr *)&target, sizeof target) != 0)
            bench_die("the relay cannot reach port %u", relay.far_port);
        open_way(near, far);
        open_way(far, near);
    }
    return NULL;
}

void distance_start(uint16_t port, uint16_t far_port, int64_t delay_us)
{
    struct sockaddr_in address = {AF_INET, .sin_port = htons(port)};
    relay.listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    relay.far_port = far_port;
    relay.delay_us = delay_us;
    if (bind(relay.listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(relay.listener, SOMAXCONN) != 0)
        bench_die("the relay cannot listen on port %u", port);
    g_thread_unref(g_thread_new("relay", take_calls, NULL));
}
