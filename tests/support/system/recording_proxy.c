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

/* End 0 listens. After it, each odd end is a client's, and the next one its way to the server. */
struct tap {
    struct sockaddr_in own, server;
    struct pollfd ends[MAX_ENDS];
    GByteArray *heard[MAX_ENDS];
    size_t count;
    GThread *thread;
    unsigned cut_odds; /* one in so many reads ends its connection; 0 for none */
    struct fps_random random;
    _Atomic unsigned cuts;
};

static void add_end(tap *relay, size_t end, int fd)
{
    g_assert(fd >= 0 && end < MAX_ENDS);
    if (end == relay->count)
        relay->heard[relay->count++] = g_byte_array_new();
    relay->ends[end] = (struct pollfd){fd, POLLIN, 0};
}

/* False once the listener has been shut. */
static bool take_client(tap *relay)
{
    int client = accept4(relay->ends[0].fd, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0)
        return false;
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    size_t end = 1;
    while (end < relay->count && (relay->cut_odds == 0 || relay->ends[end].fd >= 0))
        end += 2;
    add_end(relay, end, client);
    add_end(relay, end + 1, server);
    for (int k = 0; k < 2; k++)
        setsockopt(k == 0 ? client : server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return connect(server, (struct sockaddr *)&relay->server, sizeof relay->server) == 0;
}

static void hang_up(struct pollfd *end)
{
    if (end->fd >= 0)
        close(end->fd);
    end->fd = -1;
}

static void pass_on(tap *relay, size_t from)
{
    guint8 bytes[1 << 16];
    struct pollfd *to = &relay->ends[from % 2 == 1 ? from + 1 : from - 1];
    ssize_t size = read(relay->ends[from].fd, bytes, sizeof bytes);
    bool cut = relay->cut_odds > 0 && fps_random_below(&relay->random, relay->cut_odds) == 0;
    relay->cuts += cut;
    if (size > 0 && relay->cut_odds == 0)
        g_byte_array_append(relay->heard[from], bytes, (guint)size);
    if (size <= 0 || cut || send(to->fd, bytes, (size_t)size, MSG_NOSIGNAL) != size) {
        hang_up(&relay->ends[from]);
        hang_up(to);
    }
}

static void *serve(void *data)
{
    tap *relay = data;
    while (poll(relay->ends, relay->count, -1) <= 0 || relay->ends[0].revents == 0 ||
           take_client(relay))
        for (size_t end = 1; end < relay->count; end++)
            if (relay->ends[end].revents != 0 && relay->ends[end].fd >= 0)
                pass_on(relay, end);
    return NULL;
}

tap *tap_open(const char *url)
{
    return tap_open_flaky(url, 0);
}

unsigned tap_cuts(const tap *relay)
{
    return relay->cuts;
}

tap *tap_open_flaky(const char *url, unsigned odds)
{
    tap *relay = g_new0(tap, 1);
    relay->cut_odds = odds;
    relay->own = relay->server =
        (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    relay->server.sin_port = htons((uint16_t)g_ascii_strtoull(strrchr(url, ':') + 1, NULL, 10));
    add_end(relay, 0, socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    socklen_t size = sizeof relay->own;
    int fd = relay->ends[0].fd;
    ck_assert(bind(fd, (struct sockaddr *)&relay->own, size) == 0 && listen(fd, MAX_ENDS) == 0 &&
              getsockname(fd, (struct sockaddr *)&relay->own, &size) == 0);
    relay->thread = g_thread_new("tap", serve, relay);
    return relay;
}

const char *tap_url(const tap *relay)
{
    return test_format("tcp://127.0.0.1:%u", ntohs(relay->own.sin_port));
}

GBytes *tap_close(tap *relay, size_t *sent_bytes)
{
    GByteArray *all = g_byte_array_new();
    shutdown(relay->ends[0].fd, SHUT_RDWR);
    g_thread_join(relay->thread);
    *sent_bytes = 0;
    for (size_t end = 0; end < relay->count; end++) {
        hang_up(&relay->ends[end]);
        *sent_bytes += end % 2 == 1 ? relay->heard[end]->len : 0;
        g_byte_array_append(all, relay->heard[end]->data, relay->heard[end]->len);
        g_byte_array_unref(relay->heard[end]);
    }
    g_free(relay);
    return g_byte_array_free_to_bytes(all);
}
