#include "server/annex.h"

#include "common/parallel.h"
#include "proto/heartbeat.h"
#include "server/shard/holdings.h"

struct fps_annex {
    fps_server *server;
    fps_heartbeat *heartbeat;
    uint64_t opened; /* runs before the beat was sent; its reply may not know of later ones */
    bool retiring;
};

struct pruning {
    uint64_t opened;
    struct fps_beat_reply news;
};

static void prune(void *holdings, void *data)
{
    g_autofree struct pruning *pruning = data;
    fps_holdings_prune(holdings, pruning->opened, &pruning->news);
    fps_list_clear(pruning->news.runs);
}

static void heard(void *self, const struct fps_beat_reply *reply, G_GNUC_UNUSED struct fps_beat who)
{
    fps_annex *annex = self;
    fps_server *server = annex->server;
    if (server->credentials.has_token) {
        server->tokens.worker = fps_token_unseal(&reply->worker_token, &server->tokens.admin);
        server->tokens.user = fps_token_unseal(&reply->user_token, &server->tokens.admin);
        fps_service_set_tokens(server->service, &server->tokens);
    }
    /* Freeing much memory would delay the next beat. */
    struct pruning pruning = {.opened = annex->opened};
    fps_list_copy(pruning.news.runs, reply->runs);
    fps_lane_post(server->tables_lane, prune, server->holdings,
                  g_memdup2(&pruning, sizeof pruning));
    annex->opened = fps_holdings_opened(server->holdings);
}

fps_annex *fps_annex_start(fps_server *server)
{
    fps_annex *annex = g_new0(fps_annex, 1);
    annex->server = server;
    annex->heartbeat = fps_heartbeat_start((struct fps_heartbeat_options){
        server->config->join, &server->credentials, FPS_SERVER_BEAT, FPS_SERVER_LEAVE, server->url,
        MIN(fps_core_count(), FPS_MOST_WORKER_THREADS), heard, .self = annex});
    return annex;
}

const GError *fps_annex_refusal(const fps_annex *annex)
{
    return fps_heartbeat_refusal(annex->heartbeat);
}

bool fps_annex_is_heard(const fps_annex *annex)
{
    return fps_heartbeat_is_heard(annex->heartbeat);
}

void fps_annex_wind_down(fps_annex *annex)
{
    annex->retiring = fps_heartbeat_say(annex->heartbeat, FPS_SERVER_RETIRE);
}

bool fps_annex_has_wound_down(const fps_annex *annex)
{
    return !annex->retiring || !fps_heartbeat_is_heard(annex->heartbeat) ||
           fps_holdings_count(annex->server->holdings) == 0;
}

void fps_annex_stop(fps_annex *annex)
{
    fps_heartbeat_stop(annex->heartbeat);
    g_free(annex);
}
