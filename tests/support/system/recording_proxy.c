#include "tests/support/system/recording_proxy.h"

#include "common/base/random.h"
#include "tests/support/support.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_ENDS = 64
};

/* End 0 listens. After it, each odd end is a client's connection, and the next end is the matching
 * connection to the server. */
struct recording_proxy {
    struct sockaddr_in address, server;
    struct pollfd ends[MAX_ENDS];
    GByteArray *recorded[MAX_ENDS];
    size_t count;
    GThread *thread;
    unsigned drop_one_in; /* one read in this many drops its connection; 0 for none */
    struct fps_random random;
    _Atomic unsigned drops;
};

static void add_end(recording_proxy *proxy, size_t end, int fd)
{
    g_assert(fd >= 0 && end < MAX_ENDS);
    if (end == proxy->count)
        proxy->recorded[proxy->count++] = g_byte_array_new();
    proxy->ends[end] = (struct pollfd){fd, POLLIN, 0};
}

/* False once the listener has been shut. */
static bool accept_client(recording_proxy *proxy)
{
    int client = accept4(proxy->ends[0].fd, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0)
        return false;
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    size_t end = 1;
    while (end < proxy->count && (proxy->drop_one_in == 0 || proxy->ends[end].fd >= 0))
        end += 2;
    add_end(proxy, end, client);
    add_end(proxy, end + 1, server);
    for (int k = 0; k < 2; k++)
        setsockopt(k == 0 ? client : server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return connect(server, (struct sockaddr *)&proxy->server, sizeof proxy->server) == 0;
}

static void close_end(struct pollfd *end)
{
    if (end->fd >= 0)
        close(end->fd);
    end->fd = -1;
}

static void forward(recording_proxy *proxy, size_t from)
{
    guint8 bytes[1 << 16];
    struct pollfd *to = &proxy->ends[from % 2 == 1 ? from + 1 : from - 1];
    ssize_t size = read(proxy->ends[from].fd, bytes, sizeof bytes);
    bool drop = proxy->drop_one_in > 0 && fps_random_below(&proxy->random, proxy->drop_one_in) == 0;
    proxy->drops += drop;
    if (size > 0 && proxy->drop_one_in == 0)
        g_byte_array_append(proxy->recorded[from], bytes, (guint)size);
    if (size <= 0 || drop || send(to->fd, bytes, (size_t)size, MSG_NOSIGNAL) != size) {
        close_end(&proxy->ends[from]);
        close_end(to);
    }
}

static void *serve(void *data)
{
    recording_proxy *proxy = data;
    while (poll(proxy->ends, proxy->count, -1) <= 0 || proxy->ends[0].revents == 0 ||
           accept_client(proxy))
        for (size_t end = 1; end < proxy->count; end++)
            if (proxy->ends[end].revents != 0 && proxy->ends[end].fd >= 0)
                forward(proxy, end);
    return NULL;
}

recording_proxy *recording_proxy_open(const char *url)
{
    return recording_proxy_open_flaky(url, 0);
}

unsigned recording_proxy_drops(const recording_proxy *proxy)
{
    return proxy->drops;
}

recording_proxy *recording_proxy_open_flaky(const char *url, unsigned one_in)
{
    recording_proxy *proxy = g_new0(recording_proxy, 1);
    proxy->drop_one_in = one_in;
    proxy->address = proxy->server =
        (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    proxy->server.sin_port = htons((uint16_t)g_ascii_strtoull(strrchr(url, ':') + 1, NULL, 10));
    add_end(proxy, 0, socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    socklen_t size = sizeof proxy->address;
    int fd = proxy->ends[0].fd;
    ck_assert(bind(fd, (struct sockaddr *)&proxy->address, size) == 0 &&
              listen(fd, MAX_ENDS) == 0 &&
              getsockname(fd, (struct sockaddr *)&proxy->address, &size) == 0);
    proxy->thread = g_thread_new("proxy", serve, proxy);
    return proxy;
}

const char *recording_proxy_url(const recording_proxy *proxy)
{
    return test_format("tcp://127.0.0.1:%u", ntohs(proxy->address.sin_port));
}

GBytes *recording_proxy_close(recording_proxy *proxy, size_t *sent_bytes)
{
    GByteArray *all = g_byte_array_new();
    shutdown(proxy->ends[0].fd, SHUT_RDWR);
    g_thread_join(proxy->thread);
    *sent_bytes = 0;
    for (size_t end = 0; end < proxy->count; end++) {
        close_end(&proxy->ends[end]);
        *sent_bytes += end % 2 == 1 ? proxy->recorded[end]->len : 0;
        g_byte_array_append(all, proxy->recorded[end]->data, proxy->recorded[end]->len);
        g_byte_array_unref(proxy->recorded[end]);
    }
    g_free(proxy);
    return g_byte_array_free_to_bytes(all);
}
