/* A small HTTP server with fixed routes, for metrics and health checks. */
#include "proto/net/transport_private.h"

#include <nng/supplemental/http/http.h>

struct fps_http_server {
    nng_http_server *nng;
};

static void handle_request(nng_aio *call)
{
    const struct fps_http_route *route = nng_http_handler_get_data(nng_aio_get_input(call, 1));
    uint16_t status = NNG_HTTP_STATUS_OK;
    g_autofree char *body = route->write(route->self, &status);
    nng_http_res *response = NULL;
    fps_nng_must(nng_http_res_alloc(&response));
    fps_nng_must(nng_http_res_set_status(response, status));
    fps_nng_must(nng_http_res_set_header(response, "Content-Type", route->content_type));
    fps_nng_must(nng_http_res_copy_data(response, body, strlen(body)));
    nng_aio_set_output(call, 0, response);
    nng_aio_finish(call, 0);
}

static void add_route(nng_http_server *server, struct fps_http_route *route)
{
    nng_http_handler *handler = NULL;
    fps_nng_must(nng_http_handler_alloc(&handler, route->path, handle_request));
    fps_nng_must(nng_http_handler_set_data(handler, route, NULL));
    fps_nng_must(nng_http_handler_collect_body(handler, true, 0));
    fps_nng_must(nng_http_server_add_handler(server, handler));
}

fps_http_server *fps_http_server_open(const char *address, struct fps_http_route *routes,
                                      GError **error)
{
    g_autofree char *text = g_strconcat("http://", address, NULL);
    nng_url *url = NULL;
    nng_http_server *server = NULL;
    int result = nng_url_parse(&url, text);
    if (result == 0)
        result = nng_http_server_hold(&server, url);
    nng_url_free(url);
    for (; result == 0 && routes->path != NULL; routes++)
        add_route(server, routes);
    if (result == 0 && (result = nng_http_server_start(server)) == 0)
        return g_memdup2(&(fps_http_server){server}, sizeof(fps_http_server));
    g_clear_pointer(&server, nng_http_server_release);
    fps_set_error(error, FPS_FAILED, "cannot listen on %s: %s", address, nng_strerror(result));
    return NULL;
}

int fps_http_server_port(const fps_http_server *server)
{
    nng_sockaddr bound = {0};
    fps_nng_must(nng_http_server_get_addr(server->nng, &bound));
    return g_ntohs(bound.s_family == NNG_AF_INET6 ? bound.s_in6.sa_port : bound.s_in.sa_port);
}

void fps_http_server_close(fps_http_server *server)
{
    nng_http_server_stop(server->nng);
    nng_http_server_release(server->nng);
    g_free(server);
}
