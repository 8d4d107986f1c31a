#include "proto/net/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/un.h>

#define IPC "ipc://"
#define TCP "tcp://"
#define TLS "tls+"

static bool is_ipc(const char *url)
{
    return g_str_has_prefix(url, IPC);
}

const char *fps_address_path(const char *url)
{
    return is_ipc(url) ? url + strlen(IPC) : NULL;
}

bool fps_address_is_tls(const char *url)
{
    return g_str_has_prefix(url, TLS TCP);
}

bool fps_address_is_plaintext(const char *url)
{
    return g_str_has_prefix(url, TCP);
}

const char *fps_address_without_tls(const char *url)
{
    return fps_address_is_tls(url) ? url + strlen(TLS) : url;
}

static const char *after_scheme(const char *url)
{
    return fps_address_without_tls(url) + strlen(TCP);
}

char *fps_address_host(const char *url)
{
    const char *host = after_scheme(url);
    size_t length = (size_t)(strrchr(url, ':') - host);
    bool bracketed = length >= 2 && host[0] == '[';
    return bracketed ? g_strndup(host + 1, length - 2) : g_strndup(host, length);
}

bool fps_address_check(const char *url, GError **error)
{
    size_t path_bytes = is_ipc(url) ? strlen(url) - strlen(IPC) : 0;
    size_t longest = sizeof((struct sockaddr_un){0}.sun_path) - 1;
    if (path_bytes > longest)
        return fps_fail(error, FPS_INVALID, "%s: a socket's path has at most %zu bytes", url,
                        longest);
    if (path_bytes > 0)
        return true;
    bool tcp = fps_address_is_plaintext(url) || fps_address_is_tls(url);
    const char *colon = tcp ? strrchr(after_scheme(url), ':') : NULL;
    if (colon != NULL && strchr(url, ',') == NULL &&
        g_ascii_string_to_unsigned(colon + 1, 10, 0, 65535, NULL, NULL))
        return true;
    return fps_fail(error, FPS_INVALID,
                    "\"%s\" is not a URL like ipc://PATH, tcp://HOST:PORT or tls+tcp://HOST:PORT",
                    url);
}

/* A socket's path may have commas of its own. */
GStrv fps_addresses_split(const char *urls)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    for (const char *end = urls;; end++) {
        const char *next = *end == ',' ? end + 1 + strspn(end + 1, " ") : "";
        if (*end != '\0' && !is_ipc(next) && !fps_address_is_plaintext(next) &&
            !fps_address_is_tls(next))
            continue;
        g_autofree char *url = g_strndup(urls, (size_t)(end - urls));
        g_strv_builder_add(all, url);
        if (*end == '\0')
            return g_strv_builder_end(all);
        urls = end = next;
    }
}

bool fps_addresses_check(const char *urls, GError **error)
{
    g_auto(GStrv) all = fps_addresses_split(urls);
    for (char **url = all; *url != NULL; url++)
        if (!fps_address_check(*url, error))
            return false;
    return true;
}

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static bool is_wildcard(const char *host)
{
    return g_strv_contains((const char *const[]){"", "*", "0.0.0.0", "::", NULL}, host);
}

bool fps_address_is_local(const char *url)
{
    if (is_ipc(url))
        return true;
    g_autofree char *host = fps_address_host(url);
    struct addrinfo *found = NULL;
    if (is_wildcard(host) || getaddrinfo(host, NULL, NULL, &found) != 0)
        return false;
    bool local = true;
    for (const struct addrinfo *one = found; one != NULL; one = one->ai_next)
        local = local && is_loopback(one->ai_addr);
    freeaddrinfo(found);
    return local;
}

bool fps_address_is_private(const char *url)
{
    return fps_address_is_tls(url) || fps_address_is_local(url);
}

bool fps_address_is_wildcard(const char *url)
{
    g_autofree char *host = !is_ipc(url) ? fps_address_host(url) : NULL;
    return host != NULL && is_wildcard(host);
}

int fps_address_port(const char *url)
{
    return is_ipc(url) ? 0 : (int)g_ascii_strtoll(strrchr(url, ':') + 1, NULL, 10);
}

char *fps_address_with_port(const char *url, int port)
{
    if (is_ipc(url))
        return g_strdup(url);
    return g_strdup_printf("%.*s:%d", (int)(strrchr(url, ':') - url), url, port);
}

char *fps_address_with_host_of(const char *url, const char *other)
{
    g_autofree char *moved =
        g_strconcat(fps_address_is_tls(url) ? TLS : "", fps_address_without_tls(other), NULL);
    return fps_address_with_port(moved, fps_address_port(url));
}

char *fps_address_for_events(const char *url)
{
    if (is_ipc(url))
        return g_strconcat(url, ".events", NULL);
    int port = fps_address_port(url);
    return fps_address_with_port(url, port == 0 ? 0 : port + 1);
}

char *fps_address_from_inside(const char *url)
{
    g_autofree char *host = !is_ipc(url) ? fps_address_host(url) : NULL;
    if (host == NULL || !is_wildcard(host))
        return g_strdup(url);
    return fps_address_with_host_of(url,
                                    g_str_equal(host, "::") ? TCP "[::1]:0" : TCP "127.0.0.1:0");
}
