/* Looks up every address of a name; nng would dial only the first. getaddrinfo cannot be
 * interrupted, so it runs on a thread that nobody waits for. */
#include "proto/net/address.h"
#include "proto/net/transport_private.h"

#include <netdb.h>

struct lookup {
    char *host;
    int port;
    fps_resolved_fn *on_resolved;
    void *self;
};

static GStrv urls_of(const struct addrinfo *found, int port)
{
    GPtrArray *urls = g_ptr_array_new();
    for (; found != NULL; found = found->ai_next) {
        char host[NI_MAXHOST];
        if (getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof host, NULL, 0,
                        NI_NUMERICHOST) != 0)
            continue;
        g_autofree char *url = found->ai_family == AF_INET6
                                   ? g_strdup_printf("tcp://[%s]:%d", host, port)
                                   : g_strdup_printf("tcp://%s:%d", host, port);
        if (!g_ptr_array_find_with_equal_func(urls, url, g_str_equal, NULL))
            g_ptr_array_add(urls, g_steal_pointer(&url));
    }
    g_ptr_array_add(urls, NULL);
    return (GStrv)g_ptr_array_free(urls, FALSE);
}

static void free_lookup(struct lookup *lookup)
{
    g_free(lookup->host);
    g_free(lookup);
}

static void *look_up(void *data)
{
    struct lookup *lookup = data;
    struct addrinfo *found = NULL;
    int result =
        getaddrinfo(lookup->host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (result == 0) {
        lookup->on_resolved(lookup->self, urls_of(found, lookup->port), NULL);
        freeaddrinfo(found);
    } else {
        lookup->on_resolved(lookup->self, NULL, gai_strerror(result));
    }
    free_lookup(lookup);
    return NULL;
}

void fps_resolve(const char *url, fps_resolved_fn *on_resolved, void *self)
{
    g_autofree char *host = fps_address_path(url) == NULL ? fps_address_host(url) : NULL;
    if (host == NULL || g_hostname_is_ip_address(host) || fps_address_is_wildcard(url)) {
        on_resolved(self, g_strdupv((char *[]){(char *)fps_address_without_tls(url), NULL}), NULL);
        return;
    }
    struct lookup *lookup = g_new(struct lookup, 1);
    *lookup = (struct lookup){g_steal_pointer(&host), fps_address_port(url), on_resolved, self};
    g_autoptr(GError) error = NULL;
    g_autoptr(GThread) thread = g_thread_try_new("resolver", look_up, lookup, &error);
    if (thread == NULL) {
        on_resolved(self, NULL, error->message);
        free_lookup(lookup);
    }
}
