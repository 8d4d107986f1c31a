#include "server/tables.h"

#include "server/shard/holdings.h"

static void serve(void *holdings, fps_request *request)
{
    const struct fps_schema *schema = fps_methods[request->method].reply;
    union fps_holdings_reply reply;
    memset(&reply, 0, sizeof reply);
    GError *error = NULL;
    fps_holdings_serve(holdings, request->method, request->body, &reply, &error);
    fps_request_finish(request, &reply, error);
    if (schema != NULL)
        fps_wire_clear(schema, &reply);
}

/* The coordinator reaches its own shards without RPC. */
void fps_tables_route(fps_server *server)
{
    enum fps_method last = server->config->join != NULL ? FPS_SHARD_THAW : FPS_TABLE_PUSH;
    for (enum fps_method method = FPS_TABLE_PULL; method <= last; method++)
        fps_service_route(server->service, method, server->tables_lane, serve, server->holdings);
    last = server->config->join != NULL ? FPS_PORTION_READ : FPS_ROWS_KEYS;
    for (enum fps_method method = FPS_ROWS_PULL; server->rows_lane != NULL && method <= last;
         method++)
        fps_service_route(server->service, method, server->rows_lane, serve, server->holdings);
}
