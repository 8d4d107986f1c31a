#include "worker/uplink.h"

#include "common/clock.h"
#include "common/log.h"
#include "worker/session.h"

enum {
    BEAT_WAIT_MS = 1000,
    BEAT_DEADLINE_MS = 5000,
    RETRY_MS = 100,
    FAREWELL_MS = 500,
    /* The name may be that of our own predecessor, until the server notices its silence. */
    NAME_PATIENCE_SECONDS = 5,
};

struct fps_uplink {
    struct fps_facilities facilities;
    fps_client *beats;
    GThread *thread;
    GError *_Atomic refusal;
    _Atomic uint64_t worker; /* 0 while the server cannot be reached */
    atomic_bool leaving;

    /* The beating thread's own: */
    struct fps_beat beat;
    GPtrArray *sessions;
    bool complained;
    int64_t conflict_since_us;
};

static fps_session *find_session(const fps_uplink *link, uint64_t run, uint64_t worker)
{
    for (guint i = 0; i < link->sessions->len; i++)
        if (fps_session_is(link->sessions->pdata[i], run, worker))
            return link->sessions->pdata[i];
    return NULL;
}

static void match_sessions(fps_uplink *link, const struct fps_beat_reply *reply)
{
    for (guint i = link->sessions->len; i-- > 0;) {
        fps_session *session = link->sessions->pdata[i];
        bool wanted = false;
        FPS_EACH (run, reply->runs)
            wanted |= fps_session_is(session, *run, reply->worker);
        if (!wanted)
            fps_session_stop(session);
        /* One that gave up stays for as long as its run, so that it is not started again. */
        if (!wanted && fps_session_has_ended(session))
            g_ptr_array_remove_index_fast(link->sessions, i);
    }
    FPS_EACH (run, reply->runs)
        if (find_session(link, *run, reply->worker) == NULL)
            g_ptr_array_add(link->sessions,
                            fps_session_start(&link->facilities, *run, reply->worker));
}

static void on_reply(fps_uplink *link, const struct fps_beat_reply *reply)
{
    if (link->worker != reply->worker)
        fps_log("joined %s as %s", fps_client_url(link->beats), link->beat.name);
    link->worker = reply->worker;
    link->complained = false;
    link->conflict_since_us = 0;
    link->beat.generation = reply->generation;
    match_sessions(link, reply);
}

static bool is_worth_retrying(fps_uplink *link, const GError *error)
{
    enum fps_status status = fps_error_status(error);
    if (status == FPS_CONFLICT) {
        if (link->conflict_since_us == 0)
            link->conflict_since_us = g_get_monotonic_time();
        return g_get_monotonic_time() - link->conflict_since_us <
               NAME_PATIENCE_SECONDS * FPS_US_PER_SECOND;
    }
    if (status == FPS_UNREACHABLE && !link->complained) {
        fps_log("%s; trying until it answers", error->message);
        link->complained = true;
        link->worker = 0;
    }
    return status == FPS_UNREACHABLE || status == FPS_STALE;
}

static void *keep_beating(void *data)
{
    fps_uplink *link = data;
    while (!link->leaving && link->refusal == NULL) {
        struct fps_beat_reply reply = {0};
        g_autoptr(GError) error = NULL;
        if (fps_client_call(link->beats, FPS_WORKER_BEAT, &link->beat, &reply, BEAT_DEADLINE_MS,
                            &error)) {
            on_reply(link, &reply);
            fps_list_clear(reply.runs);
        } else if (!link->leaving && is_worth_retrying(link, error)) {
            g_usleep(RETRY_MS * FPS_US_PER_MS);
        } else {
            link->refusal = g_steal_pointer(&error);
        }
    }
    return NULL;
}

fps_uplink *fps_uplink_start(const struct fps_worker_config *config, GError **error)
{
    fps_cache *cache = fps_cache_open(config->cache_dir, config->cache_bytes, error);
    if (cache == NULL)
        return NULL;

    fps_uplink *link = g_new0(fps_uplink, 1);
    link->beats = fps_client_new(config->server[0], &config->credentials);
    link->facilities = (struct fps_facilities){
        .rounds = fps_client_new(config->server[0], &config->credentials),
        .inputs = fps_client_new(config->server[0], &config->credentials),
        .cache = cache,
        .executor = fps_executor_new((unsigned)config->threads),
        .threads = (unsigned)config->threads,
        .plugin_dir = config->plugin_dir,
    };
    link->beat = (struct fps_beat){config->name, fps_unique_number(), config->threads,
                                   .wait_ms = BEAT_WAIT_MS};
    link->sessions = g_ptr_array_new_with_free_func((GDestroyNotify)fps_session_free);
    link->thread = g_thread_new("beat", keep_beating, link);
    return link;
}

const GError *fps_uplink_refusal(const fps_uplink *link)
{
    return link->refusal;
}

void fps_uplink_stop(fps_uplink *link)
{
    link->leaving = true;
    if (link->worker != 0) {
        struct fps_beat farewell = {.name = link->beat.name, .incarnation = link->beat.incarnation};
        fps_client_call(link->beats, FPS_WORKER_LEAVE, &farewell, NULL, FAREWELL_MS, NULL);
    }
    fps_client_close(link->beats);
    g_thread_join(link->thread);
    for (guint i = 0; i < link->sessions->len; i++)
        fps_session_stop(link->sessions->pdata[i]);
    fps_client_close(link->facilities.rounds);
    fps_client_close(link->facilities.inputs);
    g_ptr_array_unref(link->sessions);
    fps_executor_free(link->facilities.executor);
    fps_client_free(link->facilities.rounds);
    fps_client_free(link->facilities.inputs);
    fps_client_free(link->beats);
    fps_cache_free(link->facilities.cache);
    if (link->refusal != NULL)
        g_error_free(link->refusal);
    g_free(link);
}
