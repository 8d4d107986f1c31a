#include "server/cluster/shard_server.h"

#include "common/base/parallel.h"
#include "proto/net/address.h"
#include "proto/rpc/heartbeat.h"
#include "server/table/shard_registry.h"
#include "server/table/shard_service.h"
#include "server/users/user_files.h"

struct fps_shard_server {
    fps_server *server;
    fps_heartbeat *heartbeat;
    uint64_t opened; /* runs opened before the heartbeat; its reply may lack later ones */
    bool retiring;
};

struct pruning {
    uint64_t opened;
    struct fps_heartbeat_reply reply;
};

static void prune(void *registry, void *data)
{
    g_autofree struct pruning *pruning = data;
    fps_shard_registry_prune(registry, pruning->opened, &pruning->reply);
    fps_list_clear(pruning->reply.runs);
}

static void on_heartbeat_reply(void *self, const struct fps_heartbeat_reply *reply,
                               G_GNUC_UNUSED struct fps_heartbeat_request identity)
{
    fps_shard_server *shard_server = self;
    fps_server *server = shard_server->server;
    fps_shard_registry_set_available(server->shards, reply->available_bytes);
    /* Freeing much memory would delay the next heartbeat. */
    struct pruning pruning = {.opened = shard_server->opened};
    fps_list_copy(pruning.reply.runs, reply->runs);
    fps_work_queue_post(server->tables_queue, prune, server->shards,
                        g_memdup2(&pruning, sizeof pruning));
    shard_server->opened = fps_shard_registry_opened(server->shards);
}

static bool listens_on_ipc(const fps_server *server)
{
    for (char **url = server->config->listen; *url != NULL; url++)
        if (fps_address_path(*url) != NULL)
            return true;
    return false;
}

/* The uids are those of the coordinator's host. */
static void on_users(void *self, fps_users *users)
{
    fps_server *server = ((fps_shard_server *)self)->server;
    if (listens_on_ipc(server))
        fps_users_drop_stale_uids(users);
    fps_users_set_accounts(users, server->config->worker_account);
    fps_service_set_users(server->service, users, 0);
}

static struct fps_server_load measure_load(void *self)
{
    return fps_shard_service_load(((const fps_shard_server *)self)->server);
}

fps_shard_server *fps_shard_server_start(fps_server *server)
{
    fps_shard_server *shard_server = g_new0(fps_shard_server, 1);
    shard_server->server = server;
    shard_server->heartbeat = fps_heartbeat_start((struct fps_heartbeat_options){
        server->config->join_urls, &server->credentials, FPS_SERVER_HEARTBEAT, FPS_SERVER_LEAVE,
        server->name, MIN(fps_core_count(), FPS_MAX_WORKER_THREADS), on_heartbeat_reply,
        shard_server, server->limits, .own_url = server->url, .measure_load = measure_load,
        .on_users = on_users});
    return shard_server;
}

const GError *fps_shard_server_refusal(const fps_shard_server *shard_server)
{
    return fps_heartbeat_refusal(shard_server->heartbeat);
}

bool fps_shard_server_is_connected(const fps_shard_server *shard_server)
{
    return fps_heartbeat_is_connected(shard_server->heartbeat);
}

void fps_shard_server_begin_shutdown(fps_shard_server *shard_server)
{
    shard_server->retiring = fps_heartbeat_call(shard_server->heartbeat, FPS_SERVER_RETIRE);
}

bool fps_shard_server_can_stop(const fps_shard_server *shard_server)
{
    return !shard_server->retiring || !fps_heartbeat_is_connected(shard_server->heartbeat) ||
           fps_shard_registry_count(shard_server->server->shards) == 0;
}

void fps_shard_server_stop(fps_shard_server *shard_server)
{
    fps_heartbeat_stop(shard_server->heartbeat);
    g_free(shard_server);
}
