#include "server/table/shard_service.h"

#include "server/table/shard_registry.h"

static void serve(void *self, fps_request *request)
{
    fps_server *server = self;
    union fps_table_reply reply;
    memset(&reply, 0, sizeof reply);
    GError *error = NULL;
    int64_t began_us = g_get_monotonic_time();
    if (request->caller.role != FPS_ROLE_USER ||
        fps_shard_registry_check_user(server->shards, &request->caller, request->method,
                                      request->body, &error))
        fps_shard_registry_serve(server->shards, request->caller.role, request->method,
                                 request->body, &reply, &error);
    server->serving_us += (uint64_t)(g_get_monotonic_time() - began_us);
    server->served_bytes +=
        g_bytes_get_size(request->message) +
        (request->method == FPS_TABLE_PULL ? fps_chunks_bytes(&reply.rows.chunks) : 0);
    const struct fps_wire_schema *schema = fps_methods[request->method].reply;
    fps_request_finish(request, &reply, error);
    fps_wire_clear(schema, &reply);
}

/* The coordinator reaches its own shards without RPC. */
void fps_shard_service_route(fps_server *server)
{
    enum fps_method last = server->config->join != NULL ? FPS_TABLE_SNAPSHOT : FPS_TABLE_READ;
    for (enum fps_method method = FPS_TABLE_PULL; method <= last; method++)
        fps_service_route(server->service, method, server->tables_queue, serve, server);
}

struct fps_server_load fps_shard_service_load(const fps_server *server)
{
    double seconds = (double)server->serving_us / 1e6;
    return (struct fps_server_load){fps_shard_registry_bytes(server->shards),
                                    seconds > 0 ? (uint64_t)((double)server->served_bytes / seconds)
                                                : 0,
                                    fps_shard_registry_client_bytes(server->shards)};
}
