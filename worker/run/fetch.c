/* Loads units' inputs through the unit cache, and prefetches those that the coordinator asks
 * for. */
#include "common/base/clock.h"
#include "worker/run/session_private.h"

enum {
    FETCH_THREADS = 2 /* one checks a digest while the other waits for the network */
};

struct prefetch {
    fps_session *session;
    const struct fps_prefetch_reply *wanted;
    _Atomic uint64_t fetched_bytes;
};

static GBytes *get_input(fps_session *session, uint64_t unit, bool *fetched, GError **error)
{
    const struct fps_worker_context *context = session->context;
    const struct fps_digest *digest = &session->plan.units.at[unit].digest;
    if (session->plan.units.at[unit].at_site)
        return g_bytes_ref(session->site_input);
    g_autoptr(GBytes) input = fps_resident_units_get(context->budget->inputs, digest);
    if (input == NULL && (input = fps_unit_cache_get(context->cache, &session->inputs, digest,
                                                     fetched, error)) != NULL)
        fps_resident_units_offer(context->budget->inputs, digest, input);
    if (input == NULL ||
        !(session->is_checked[unit] ||
          session->job->app->check_unit(session->job, &session->plan, g_bytes_get_data(input, NULL),
                                        g_bytes_get_size(input), error))) {
        g_prefix_error(error, "unit %" G_GUINT64_FORMAT ": ", unit);
        return NULL;
    }
    session->is_checked[unit] = true;
    return g_steal_pointer(&input);
}

GBytes *fps_session_input(void *session, uint64_t unit, GError **error)
{
    return get_input(session, unit, &(bool){false}, error);
}

bool fps_session_load(fps_session *session, uint64_t unit, _Atomic uint64_t *fetched_bytes,
                      GError **error)
{
    if (session->is_checked[unit] || session->plan.units.at[unit].at_site)
        return true;
    bool fetched = false;
    g_autoptr(GBytes) input = get_input(session, unit, &fetched, error);
    *fetched_bytes += input != NULL && fetched ? g_bytes_get_size(input) : 0;
    return input != NULL;
}

static bool fetch_one(void *context, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    struct prefetch *prefetch = context;
    uint64_t unit = prefetch->wanted->units.at[index];
    if (unit >= prefetch->session->plan.units.count)
        return fps_fail(error, FPS_INVALID,
                        "the server asked for a unit that the job does not have");
    return fps_session_load(prefetch->session, unit, &prefetch->fetched_bytes, error);
}

/* Reports the last batch, and fetches the next one into `request`. */
static bool fetch_batch(fps_session *session, struct fps_prefetch_request *request, GError **error)
{
    struct fps_prefetch_reply wanted = {0};
    if (!fps_call(&session->inputs, FPS_UNIT_NEXT, request, &wanted, FPS_QUICK_MS, error))
        return false;
    request->site = (struct fps_site_report){0};
    if (wanted.cancelled > request->cancelled)
        fps_run_state_cancel(session->state, request->cancelled = wanted.cancelled);
    struct prefetch prefetch = {session, &wanted, 0};
    double began = fps_wall_seconds();
    session->fetch_edges += wanted.units.count > 0;
    bool ok = fps_parallel_for(wanted.units.count, FETCH_THREADS, fetch_one, &prefetch, error);
    session->fetch_edges += wanted.units.count > 0;
    request->seconds = fps_wall_seconds() - began;
    request->bytes = prefetch.fetched_bytes;
    fps_list_copy(request->loaded, wanted.units);
    fps_list_clear(wanted.units);
    return ok;
}

void *fps_session_fetch(void *data)
{
    fps_session *session = data;
    const struct fps_worker_state *worker_state = fps_run_state_app_state(session->state);
    struct fps_prefetch_request request = {session->run,
                                           session->worker,
                                           .wait_ms = FPS_POLL_WAIT_MS,
                                           .metric_names = worker_state->metric_names,
                                           .plugin = worker_state->plugin,
                                           .site = session->site};
    g_autoptr(GError) error = NULL;
    while (fetch_batch(session, &request, &error))
        ;
    fps_session_report_failure(session, error);
    fps_list_clear(request.loaded);
    return NULL;
}
