/* A session's pulls and pushes: each server's on a thread of its own, and under the latest map. */
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "proto/net/address.h"
#include "worker/run/session_private.h"

enum {
    DEADLINE_FACTOR = 3, /* in retry timeouts; only a deadline reveals dropped packets */
    MOVED_PAUSE_MS = 2,
    RETRY_PAUSE_MS = 50,
};

/* The coordinator is reached through `rounds`. */
static fps_client *client_of(const fps_session *session, size_t server)
{
    const char *url = session->map.servers.at[server].url;
    return *url == '\0' ? session->rounds.client : g_hash_table_lookup(session->shard_clients, url);
}

static gboolean is_unused(void *url, G_GNUC_UNUSED void *client, void *map)
{
    FPS_EACH (server, ((const struct fps_shard_map *)map)->servers)
        if (strcmp(server->url, url) == 0)
            return FALSE;
    return TRUE;
}

static bool dial(fps_session *session, struct fps_shard_map *map, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->lock);
    FPS_EACH (server, map->servers) {
        if (*server->url == '\0' || g_hash_table_contains(session->shard_clients, server->url))
            continue;
        if (!fps_address_check(server->url, error))
            return false;
        fps_client *client = fps_client_new(server->url, session->context->credentials);
        g_hash_table_insert(session->shard_clients, (char *)fps_client_url(client), client);
    }
    g_hash_table_foreach_remove(session->shard_clients, is_unused, map);
    return true;
}

bool fps_session_update_map(fps_session *session, GError **error)
{
    struct fps_shard_map map = {0};
    bool ok = fps_call(&session->inputs, FPS_RUN_MAP, &(struct fps_run_query){.run = session->run},
                       &map, FPS_BULK_MS, error) &&
              fps_shard_map_check(&map, fps_run_state_outbox(session->state)->shardings, error) &&
              dial(session, &map, error);
    fps_wire_clear(&fps_shard_map_schema, ok ? &session->map : &map);
    if (ok)
        session->map = map;
    return ok;
}

bool fps_session_reaches_all(fps_session *session)
{
    bool reaches = fps_session_update_map(session, NULL);
    for (size_t server = 0; reaches && server < session->map.servers.count; server++)
        reaches = fps_client_await(client_of(session, server), 0);
    return reaches;
}

struct traffic {
    fps_session *session;
    _Atomic uint64_t bytes;
};

static bool call(fps_session *session, size_t server, enum fps_method method, const void *request,
                 struct fps_rows_reply *reply, GError **error)
{
    fps_client *client = client_of(session, server);
    int deadline_ms =
        client == session->rounds.client && session->map.servers.count == 1
            ? FPS_BULK_MS
            : (int)CLAMP(DEADLINE_FACTOR * session->retry_timeout_ms, FPS_QUICK_MS, INT_MAX);
    return (!session->stopping || fps_fail(error, FPS_CANCELLED, "interrupted")) &&
           fps_run_state_is_wanted(session->state, error) &&
           fps_client_call(client, method, request, reply, deadline_ms, error);
}

static bool pull_from(void *context, size_t server, G_GNUC_UNUSED unsigned thread, GError **error)
{
    struct traffic *traffic = context;
    fps_session *session = traffic->session;
    bool ok = true;
    for (struct fps_pull pull = {.run = session->run};
         ok && fps_run_state_next_pull(session->state, server, &pull);) {
        struct fps_rows_reply reply = {0};
        ok = call(session, server, FPS_TABLE_PULL, &pull, &reply, error) &&
             fps_run_state_insert(session->state, &pull, &reply, error);
        traffic->bytes += fps_chunks_bytes(&reply.chunks);
        fps_chunks_clear(&reply.chunks);
        fps_list_clear(pull.chunks);
    }
    return ok;
}

static bool push_to(void *context, size_t server, G_GNUC_UNUSED unsigned thread, GError **error)
{
    struct traffic *traffic = context;
    fps_session *session = traffic->session;
    bool ok = true;
    for (struct fps_push push = {.run = session->run};
         ok && fps_run_state_next_push(session->state, server, &push);) {
        struct fps_rows_reply reply = {0};
        ok = call(session, server, FPS_TABLE_PUSH, &push, &reply, error);
        traffic->bytes += ok ? fps_chunks_bytes(&push.chunks) : 0;
        if (ok)
            fps_run_state_pushed(session->state, &push);
        fps_chunks_clear(&reply.chunks);
        fps_list_clear(push.chunks);
    }
    return ok;
}

/* Whether to try again after `cause`, which it takes. `*until_us` is 0 at first. */
static bool recover(fps_session *session, GError *cause, int64_t *until_us, GError **error)
{
    enum fps_status status = fps_error_status(cause);
    uint64_t version = session->map.version;
    bool may_have_moved = status == FPS_MOVED || status == FPS_STALE || status == FPS_UNREACHABLE;
    if (may_have_moved && !fps_session_update_map(session, error)) {
        g_error_free(cause);
        return false;
    }
    if (*until_us == 0 || status == FPS_MOVED)
        *until_us = g_get_monotonic_time() + (int64_t)session->retry_timeout_ms * FPS_US_PER_MS;
    if (session->map.version == version) {
        if (!may_have_moved || status == FPS_STALE || g_get_monotonic_time() >= *until_us) {
            g_propagate_error(error, cause);
            return false;
        }
        g_usleep((status == FPS_MOVED ? MOVED_PAUSE_MS : RETRY_PAUSE_MS) * FPS_US_PER_MS);
    }
    g_error_free(cause);
    return true;
}

/* A move ends or breaks the run, so a shard that is on its way is waited for. */
bool fps_session_transfer(fps_session *session, enum fps_method method, uint64_t *bytes,
                          GError **error)
{
    struct traffic traffic = {.session = session};
    bool ok = true;
    for (int64_t until_us = 0;
         ok && fps_outbox_route(fps_run_state_outbox(session->state), &session->map);) {
        GError *cause = NULL;
        size_t servers = session->map.servers.count;
        uint64_t before = traffic.bytes;
        bool sent =
            fps_parallel_for(servers, (unsigned)servers,
                             method == FPS_TABLE_PULL ? pull_from : push_to, &traffic, &cause);
        until_us = traffic.bytes != before ? 0 : until_us;
        ok = sent || recover(session, cause, &until_us, error);
    }
    *bytes += traffic.bytes;
    return ok;
}

bool fps_session_await_turn(fps_session *session, const struct fps_task *task, GError **error)
{
    struct fps_reservation request = {session->run, session->worker, task->attempt,
                                      fps_run_state_summed_bytes(session->state),
                                      .wait_ms = FPS_POLL_WAIT_MS};
    struct fps_reservation reply = {.granted = task->free_push_bytes == 0 ||
                                               request.bytes <= task->free_push_bytes};
    while (!reply.granted)
        if (!fps_run_state_is_wanted(session->state, error) ||
            !fps_call(&session->rounds, FPS_TASK_RESERVE, &request, &reply, FPS_BULK_MS, error))
            return false;
    return true;
}
