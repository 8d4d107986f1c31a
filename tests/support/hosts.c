#include "tests/support/hosts.h"

#include "tests/support/process.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#define OWN_NETWORK "/proc/thread-self/ns/net"

enum {
    MAX_HOSTS = 16,
    SCRIPT_SECONDS = 60,
};

struct node {
    int fd;
    char network[64];
    char address[32];
};

struct test_hosts {
    struct node router;
    struct node nodes[MAX_HOSTS];
    unsigned count;
};

/* The calling thread enters a new network namespace, opens it, and returns to its own. */
static bool make_node(struct node *node, GError **error)
{
    int original = open(OWN_NETWORK, O_RDONLY | O_CLOEXEC);
    bool entered = original >= 0 && unshare(CLONE_NEWNET) == 0;
    node->fd = entered ? open(OWN_NETWORK, O_RDONLY | O_CLOEXEC) : -1;
    if (node->fd < 0)
        fps_set_errno(error, FPS_UNSUPPORTED, "a network namespace cannot be made");
    if (entered && setns(original, CLONE_NEWNET) != 0)
        g_error("cannot return from a network namespace");
    if (original >= 0)
        close(original);
    g_snprintf(node->network, sizeof node->network, "/proc/%d/fd/%d", getpid(), node->fd);
    return node->fd >= 0;
}

G_GNUC_PRINTF(3, 4)
static bool run_on(const struct node *node, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *script = g_strdup_vprintf(format, args);
    va_end(args);
    struct test_launch launch = {
        .argv = (const char *const[]){"sh", "-ec", script, NULL},
        .environment = (const char *const[]){"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL},
        .network = node->network,
    };
    struct test_exit result;
    return test_process_run(&launch, SCRIPT_SECONDS, &result, error) &&
           (result.status == 0 ||
            fps_fail(error, FPS_UNSUPPORTED, "`%s` exited %d", script, result.status));
}

static bool add_host(test_hosts *hosts, GError **error)
{
    unsigned host = hosts->count;
    struct node *node = &hosts->nodes[host];
    if (!make_node(node, error))
        return false;
    hosts->count++;
    g_snprintf(node->address, sizeof node->address, "10.74.%u.2", host);
    return run_on(&hosts->router, error,
                  "ip link add host%u up type veth peer name eth0 netns %s; "
                  "ip address add 10.74.%u.1/24 dev host%u",
                  host, node->network, host, host) &&
           run_on(node, error,
                  "ip link set lo up; ip link set eth0 up; ip address add %s/24 dev eth0; "
                  "ip route add default via 10.74.%u.1",
                  node->address, host);
}

test_hosts *test_hosts_new(unsigned count, GError **error)
{
    g_assert(count <= MAX_HOSTS);
    g_autoptr(test_hosts) hosts = g_new0(test_hosts, 1);
    /* Without the black hole, the router would report a partitioned host as unreachable. */
    bool made = make_node(&hosts->router, error) &&
                run_on(&hosts->router, error,
                       "echo 1 >/proc/sys/net/ipv4/ip_forward; ip link set lo up; "
                       "ip route add blackhole default");
    while (made && hosts->count < count)
        made = add_host(hosts, error);
    return made ? g_steal_pointer(&hosts) : NULL;
}

void test_hosts_free(test_hosts *hosts)
{
    for (unsigned host = 0; host < hosts->count; host++)
        close(hosts->nodes[host].fd);
    if (hosts->router.fd >= 0)
        close(hosts->router.fd);
    g_free(hosts);
}

static const struct node *node_of(const test_hosts *hosts, unsigned host)
{
    g_assert(host < hosts->count);
    return &hosts->nodes[host];
}

const char *test_hosts_network(const test_hosts *hosts, unsigned host)
{
    return node_of(hosts, host)->network;
}

const char *test_hosts_address(const test_hosts *hosts, unsigned host)
{
    return node_of(hosts, host)->address;
}

bool test_hosts_partition(const test_hosts *hosts, unsigned host, GError **error)
{
    return run_on(&hosts->router, error, "ip link set host%u down", host);
}

bool test_hosts_heal(const test_hosts *hosts, unsigned host, GError **error)
{
    return run_on(&hosts->router, error, "ip link set host%u up", host);
}

bool test_hosts_configure(const test_hosts *hosts, unsigned host, const char *script,
                          GError **error)
{
    return run_on(node_of(hosts, host), error, "%s", script);
}

bool test_hosts_enter(const test_hosts *hosts, unsigned host, GError **error)
{
    return setns(node_of(hosts, host)->fd, CLONE_NEWNET) == 0 ||
           fps_fail_errno(error, FPS_FAILED, "cannot enter host %u", host);
}
