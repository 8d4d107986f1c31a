#include "worker/coordinator_client.h"

#include "proto/rpc/heartbeat.h"
#include "worker/calibrator.h"
#include "worker/run/session.h"

struct fps_coordinator_client {
    struct fps_worker_context facilities;
    fps_heartbeat *heartbeat;
    atomic_int keeping_state;
    struct fps_calibrator gauger;
    GPtrArray *sessions; /* the heartbeat's thread keeps them */
};

static fps_session *find_session(const fps_coordinator_client *link, uint64_t run, uint64_t worker)
{
    for (guint i = 0; i < link->sessions->len; i++)
        if (fps_session_is(link->sessions->pdata[i], run, worker))
            return link->sessions->pdata[i];
    return NULL;
}

static void match_sessions(void *self, const struct fps_heartbeat_reply *reply,
                           struct fps_heartbeat_request who)
{
    fps_coordinator_client *link = self;
    fps_calibrator_on_reply(&link->gauger, reply, who);
    for (guint i = link->sessions->len; i-- > 0;) {
        fps_session *session = link->sessions->pdata[i];
        bool wanted = false;
        FPS_EACH (run, reply->runs)
            wanted |= fps_session_is(session, *run, reply->id);
        if (!wanted)
            fps_session_stop(session);
        /* One that gave up stays for as long as its run, so that it is not started again. */
        if (!wanted && fps_session_has_ended(session))
            g_ptr_array_remove_index_fast(link->sessions, i);
    }
    FPS_EACH (run, reply->runs)
        if (find_session(link, *run, reply->id) == NULL)
            g_ptr_array_add(link->sessions, fps_session_start(&link->facilities, *run, reply->id));
}

fps_coordinator_client *fps_coordinator_client_start(const struct fps_worker_config *config,
                                                     GError **error)
{
    fps_unit_cache *cache = fps_unit_cache_open(config->cache_dir, config->cache_bytes, error);
    if (cache == NULL)
        return NULL;

    fps_coordinator_client *link = g_new0(fps_coordinator_client, 1);
    link->facilities = (struct fps_worker_context){
        .rounds = fps_client_new(config->server[0], &config->credentials),
        .inputs = fps_client_new(config->server[0], &config->credentials),
        .credentials = &config->credentials,
        .cache = cache,
        .executor = fps_executor_new((unsigned)config->threads),
        .threads = (unsigned)config->threads,
        .plugin_dir = config->plugin_dir,
        .datasets = &config->datasets,
        .spill_dir = config->cache_dir,
        .keeping_state = &link->keeping_state,
    };
    link->gauger.client = link->facilities.inputs;
    link->gauger.threads = link->facilities.threads;
    link->sessions = g_ptr_array_new_with_free_func((GDestroyNotify)fps_session_free);
    link->heartbeat = fps_heartbeat_start((struct fps_heartbeat_options){
        config->server[0], &config->credentials, FPS_WORKER_HEARTBEAT, FPS_WORKER_LEAVE,
        config->name, config->threads, match_sessions, link, config->datasets.names});
    return link;
}

const GError *fps_coordinator_client_refusal(const fps_coordinator_client *link)
{
    return fps_heartbeat_refusal(link->heartbeat);
}

bool fps_coordinator_client_retire(fps_coordinator_client *link)
{
    return fps_coordinator_client_keeps_state(link) &&
           fps_heartbeat_call(link->heartbeat, FPS_WORKER_RETIRE);
}

bool fps_coordinator_client_keeps_state(const fps_coordinator_client *link)
{
    return link->keeping_state > 0 && fps_heartbeat_is_connected(link->heartbeat);
}

void fps_coordinator_client_stop(fps_coordinator_client *link)
{
    fps_heartbeat_stop(link->heartbeat);
    for (guint i = 0; i < link->sessions->len; i++)
        fps_session_stop(link->sessions->pdata[i]);
    fps_client_close(link->facilities.rounds);
    fps_client_close(link->facilities.inputs);
    fps_calibrator_clear(&link->gauger);
    g_ptr_array_unref(link->sessions);
    fps_executor_free(link->facilities.executor);
    fps_client_free(link->facilities.rounds);
    fps_client_free(link->facilities.inputs);
    fps_unit_cache_free(link->facilities.cache);
    g_free(link);
}
