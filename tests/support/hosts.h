/* Hosts for a test: network namespaces that reach each other through a router, and nothing else.
 * They share the file system. Only descriptors and the programs on them keep them alive, so
 * nothing is left when a test dies. It does not depend on Check.
 *
 *     g_autoptr(test_hosts) hosts = test_hosts_new(2, error);
 *     command_launch((struct test_launch){.network = test_hosts_network(hosts, 1)}, line);
 *     test_hosts_partition(hosts, 1, error);
 */
#pragma once

#include "common/base/error.h"

typedef struct test_hosts test_hosts;

/* Hosts are numbered from 0, and there are at most 16. */
test_hosts *test_hosts_new(unsigned count, GError **error);
void test_hosts_free(test_hosts *hosts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(test_hosts, test_hosts_free)

/* The value for test_launch.network. */
const char *test_hosts_network(const test_hosts *hosts, unsigned host);

/* The IPv4 address at which other hosts reach this one. Each host also has its own loopback. */
const char *test_hosts_address(const test_hosts *hosts, unsigned host);

/* Partitions a host from the others, or heals the partition. Packets are dropped silently, so no
 * connection sees an error. */
bool test_hosts_partition(const test_hosts *hosts, unsigned host, GError **error);
bool test_hosts_heal(const test_hosts *hosts, unsigned host, GError **error);

/* Runs a shell script on a host, as for tc or sysctl. The host's interface is called eth0. */
bool test_hosts_configure(const test_hosts *hosts, unsigned host, const char *script,
                          GError **error);

/* Moves the calling thread to a host, with the sockets and programs that it makes from now on. */
bool test_hosts_enter(const test_hosts *hosts, unsigned host, GError **error);
