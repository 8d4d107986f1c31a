#include "worker/coordinator_client.h"

#include "common/base/work_queue.h"
#include "proto/rpc/heartbeat.h"
#include "worker/calibrator.h"
#include "worker/run/session.h"

struct fps_coordinator_client {
    struct fps_worker_context context;
    fps_heartbeat *heartbeat;
    atomic_int keeping_state;
    struct fps_calibrator calibrator;
    struct fps_memory_budget budget;
    struct fps_work_queues queues;
    fps_work_queue *cache_queue;

    /* Used by the heartbeat thread: */
    GPtrArray *sessions;
    uint64_t id, store_epoch;
    bool has_stale_units; /* sessions that began before the last purge may have cached some */
};

static fps_session *find_session(const fps_coordinator_client *client, uint64_t run,
                                 uint64_t worker)
{
    for (guint i = 0; i < client->sessions->len; i++)
        if (fps_session_is(client->sessions->pdata[i], run, worker))
            return client->sessions->pdata[i];
    return NULL;
}

/* Returns whether a session has ended. */
static bool match_sessions(fps_coordinator_client *client, const struct fps_heartbeat_reply *reply)
{
    guint count = client->sessions->len;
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
    bool has_ended = client->sessions->len < count;
    FPS_EACH (run, reply->runs)
        if (find_session(client, *run, reply->id) == NULL)
            g_ptr_array_add(client->sessions, fps_session_start(&client->context, *run, reply->id));
    return has_ended;
}

static void purge_cache(void *self, G_GNUC_UNUSED void *data)
{
    const struct fps_worker_context *context = self;
    fps_unit_cache_purge(context->cache, &(struct fps_caller){.client = context->inputs});
}

static void on_reply(void *self, const struct fps_heartbeat_reply *reply,
                     struct fps_heartbeat_request identity)
{
    fps_coordinator_client *client = self;
    fps_calibrator_on_reply(&client->calibrator, reply, identity);
    fps_memory_budget_set(&client->budget, reply->available_bytes);
    bool has_ended = match_sessions(client, reply);
    bool has_removals = reply->store_epoch != client->store_epoch;
    if (has_removals || reply->id != client->id || (has_ended && client->has_stale_units))
        fps_work_queue_post(client->cache_queue, purge_cache, &client->context, NULL);
    client->has_stale_units =
        (client->has_stale_units || has_removals) && client->sessions->len > 0;
    client->store_epoch = reply->store_epoch;
    client->id = reply->id;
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
        .budget = &client->budget,
        .threads = (unsigned)config->threads,
        .plugin_dir = config->plugin_dir,
        .plugin_access = config->plugin_access,
        .datasets = &config->datasets,
        .spill_dir = config->cache_dir,
        .keeping_state = &client->keeping_state,
    };
    client->budget.inputs = fps_resident_units_new();
    client->cache_queue = fps_work_queue_new(&client->queues, "cache", 1);
    client->calibrator.client = client->context.inputs;
    client->calibrator.threads = client->context.threads;
    client->sessions = g_ptr_array_new_with_free_func((GDestroyNotify)fps_session_free);
    client->heartbeat = fps_heartbeat_start((struct fps_heartbeat_options){
        config->urls, &config->credentials, FPS_WORKER_HEARTBEAT, FPS_WORKER_LEAVE, config->name,
        config->threads, on_reply, client, fps_memory_limits_local(config->memory),
        .datasets = config->datasets.names});
    return client;
}

void fps_coordinator_client_configure(fps_coordinator_client *client,
                                      const struct fps_worker_config *config)
{
    fps_unit_cache_set_limit(client->context.cache, config->cache_bytes);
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
    fps_work_queues_finish(&client->queues);
    fps_resident_units_free(client->budget.inputs);
    fps_executor_free(client->context.executor);
    fps_client_free(client->context.rounds);
    fps_client_free(client->context.inputs);
    fps_unit_cache_free(client->context.cache);
    g_free(client);
}
