#include "server/table/shard_service.h"

#include "server/table/shard/shard_registry.h"

static void serve(void *registry, fps_request *request)
{
    const struct fps_wire_schema *schema = fps_methods[request->method].reply;
    union fps_shard_registry_reply reply;
    memset(&reply, 0, sizeof reply);
    GError *error = NULL;
    fps_shard_registry_serve(registry, request->method, request->body, &reply, &error);
    fps_request_finish(request, &reply, error);
    if (schema != NULL)
        fps_wire_clear(schema, &reply);
}

/* The coordinator reaches its own shards without RPC. */
void fps_shard_service_route(fps_server *server)
{
    enum fps_method last =
        server->config->join != NULL ? FPS_SHARD_RELEASE_SNAPSHOT : FPS_TABLE_PUSH;
    for (enum fps_method method = FPS_TABLE_PULL; method <= last; method++)
        fps_service_route(server->service, method, server->tables_queue, serve, server->shards);
    last = server->config->join != NULL ? FPS_PORTION_READ : FPS_ROWS_KEYS;
    for (enum fps_method method = FPS_ROWS_PULL; server->rows_queue != NULL && method <= last;
         method++)
        fps_service_route(server->service, method, server->rows_queue, serve, server->shards);
}
