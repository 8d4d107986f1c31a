#include "worker/coordinator_client.h"

#include "proto/rpc/heartbeat.h"
#include "worker/calibrator.h"
#include "worker/run/session.h"

struct fps_coordinator_client {
    struct fps_worker_context context;
    fps_heartbeat *heartbeat;
    atomic_int keeping_state;
    struct fps_calibrator calibrator;
    GPtrArray *sessions; /* used by the heartbeat thread */
};

static fps_session *find_session(const fps_coordinator_client *client, uint64_t run,
                                 uint64_t worker)
{
    for (guint i = 0; i < client->sessions->len; i++)
        if (fps_session_is(client->sessions->pdata[i], run, worker))
            return client->sessions->pdata[i];
    return NULL;
}

static void match_sessions(void *self, const struct fps_heartbeat_reply *reply,
                           struct fps_heartbeat_request identity)
{
    fps_coordinator_client *client = self;
    fps_calibrator_on_reply(&client->calibrator, reply, identity);
    for (guint i = client->sessions->len; i-- > 0;) {
        fps_session *session = client->sessions->pdata[i];
        bool wanted = false;
        FPS_EACH (run, reply->runs)
            wanted |= fps_session_is(session, *run, reply->id);
        if (!wanted)
            fps_session_stop(session);
        /* A session that failed stays as long as its run does, so that it is not started again. */
        if (!wanted && fps_session_has_ended(session))
            g_ptr_array_remove_index_fast(client->sessions, i);
    }
    FPS_EACH (run, reply->runs)
        if (find_session(client, *run, reply->id) == NULL)
            g_ptr_array_add(client->sessions, fps_session_start(&client->context, *run, reply->id));
}

fps_coordinator_client *fps_coordinator_client_start(const struct fps_worker_config *config,
                                                     GError **error)
{
    fps_unit_cache *cache = fps_unit_cache_open(config->cache_dir, config->cache_bytes, error);
    if (cache == NULL)
        return NULL;

    fps_coordinator_client *client = g_new0(fps_coordinator_client, 1);
    client->context = (struct fps_worker_context){
        .rounds = fps_client_new(config->urls, &config->credentials),
        .inputs = fps_client_new(config->urls, &config->credentials),
        .credentials = &config->credentials,
        .cache = cache,
        .executor = fps_executor_new((unsigned)config->threads),
        .threads = (unsigned)config->threads,
        .plugin_dir = config->plugin_dir,
        .datasets = &config->datasets,
        .spill_dir = config->cache_dir,
        .keeping_state = &client->keeping_state,
    };
    client->calibrator.client = client->context.inputs;
    client->calibrator.threads = client->context.threads;
    client->sessions = g_ptr_array_new_with_free_func((GDestroyNotify)fps_session_free);
    client->heartbeat = fps_heartbeat_start((struct fps_heartbeat_options){
        config->urls, &config->credentials, FPS_WORKER_HEARTBEAT, FPS_WORKER_LEAVE, config->name,
        config->threads, match_sessions, client, .datasets = config->datasets.names});
    return client;
}

const GError *fps_coordinator_client_refusal(const fps_coordinator_client *client)
{
    return fps_heartbeat_refusal(client->heartbeat);
}

bool fps_coordinator_client_retire(fps_coordinator_client *client)
{
    return fps_coordinator_client_keeps_state(client) &&
           fps_heartbeat_call(client->heartbeat, FPS_WORKER_RETIRE);
}

bool fps_coordinator_client_keeps_state(const fps_coordinator_client *client)
{
    return client->keeping_state > 0 && fps_heartbeat_is_connected(client->heartbeat);
}

void fps_coordinator_client_stop(fps_coordinator_client *client)
{
    fps_heartbeat_stop(client->heartbeat);
    for (guint i = 0; i < client->sessions->len; i++)
        fps_session_stop(client->sessions->pdata[i]);
    fps_client_close(client->context.rounds);
    fps_client_close(client->context.inputs);
    fps_calibrator_clear(&client->calibrator);
    g_ptr_array_unref(client->sessions);
    fps_executor_free(client->context.executor);
    fps_client_free(client->context.rounds);
    fps_client_free(client->context.inputs);
    fps_unit_cache_free(client->context.cache);
    g_free(client);
}
