#include "proto/net/transport_private.h"

#include <nng/supplemental/http/http.h>

struct fps_http_server {
    nng_http_server *server;
};

static void answer(nng_aio *call)
{
    const struct fps_http_route *page = nng_http_handler_get_data(nng_aio_get_input(call, 1));
    uint16_t status = NNG_HTTP_STATUS_OK;
    g_autofree char *body = page->write(page->self, &status);
    nng_http_res *response = NULL;
    fps_nng_must(nng_http_res_alloc(&response));
    fps_nng_must(nng_http_res_set_status(response, status));
    fps_nng_must(nng_http_res_set_header(response, "Content-Type", page->content_type));
    fps_nng_must(nng_http_res_copy_data(response, body, strlen(body)));
    nng_aio_set_output(call, 0, response);
    nng_aio_finish(call, 0);
}

static void add_page(nng_http_server *server, struct fps_http_route *page)
{
    nng_http_handler *handler = NULL;
    fps_nng_must(nng_http_handler_alloc(&handler, page->path, answer));
    fps_nng_must(nng_http_handler_set_data(handler, page, NULL));
    fps_nng_must(nng_http_handler_collect_body(handler, true, 0));
    fps_nng_must(nng_http_server_add_handler(server, handler));
}

fps_http_server *fps_http_server_open(const char *address, struct fps_http_route *pages,
                                      GError **error)
{
    g_autofree char *text = g_strconcat("http://", address, NULL);
    nng_url *url = NULL;
    nng_http_server *server = NULL;
    int result = nng_url_parse(&url, text);
    if (result == 0)
        result = nng_http_server_hold(&server, url);
    nng_url_free(url);
    for (; result == 0 && pages->path != NULL; pages++)
        add_page(server, pages);
    if (result == 0 && (result = nng_http_server_start(server)) == 0)
        return g_memdup2(&(fps_http_server){server}, sizeof(fps_http_server));
    g_clear_pointer(&server, nng_http_server_release);
    fps_set_error(error, FPS_FAILED, "cannot listen on %s: %s", address, nng_strerror(result));
    return NULL;
}

int fps_http_server_port(const fps_http_server *site)
{
    nng_sockaddr bound = {0};
    fps_nng_must(nng_http_server_get_addr(site->server, &bound));
    return g_ntohs(bound.s_family == NNG_AF_INET6 ? bound.s_in6.sa_port : bound.s_in.sa_port);
}

void fps_http_server_close(fps_http_server *site)
{
    nng_http_server_stop(site->server);
    nng_http_server_release(site->server);
    g_free(site);
}
