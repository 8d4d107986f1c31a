#include "server/catalog/retention.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "server/catalog/catalog_service.h"
#include "server/catalog/prune.h"
#include "server/catalog/temporary_records.h"

#define SECONDS_PER_DAY 86400.0

enum {
    MIN_REST_US = 200000,
    REST_FACTOR = 20, /* a pass is followed by a rest this many times as long */
    MAX_IDLE_SECONDS = 600,
    PASSES_PER_AGE = 10,
    STOP_TRIES = 25,
    STOP_RETRY_US = 20000,
};

struct limits {
    double days;
    uint64_t bytes;
};

struct fps_retention {
    fps_server *server;
    struct limits limits; /* of the last pass */
    bool is_running, is_wanted;
    int64_t rested_us, idle_until_us;
    char *last_trouble; /* which is not reported again */
};

/* Runs on the blocking queue, with a catalog handle of its own. */
struct pass {
    fps_server *server;
    struct limits limits;
    int64_t began_us;
    fps_store_lock *lock; /* without it, the pass only finds out whether there is work */
    struct fps_blob_query spared;
    json_t *result;
    GError *error;
};

static bool has_limits(struct limits limits)
{
    return limits.days > 0 || limits.bytes > 0;
}

static json_t *prune(const struct pass *pass, fps_catalog *catalog, GError **error)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autoptr(GDateTime) then = g_date_time_add_seconds(now, -pass->limits.days * SECONDS_PER_DAY);
    g_autofree char *before = pass->limits.days > 0 ? fps_text_time(then) : g_strdup("");
    struct fps_prune_request request = {before, pass->limits.bytes > 0, pass->limits.bytes,
                                        .dry_run = pass->lock == NULL};
    return fps_prune(pass->server, catalog, &request, &pass->spared, error);
}

static void end_pass(void *self, void *data);

static void run_pass(void *self, void *data)
{
    struct pass *pass = data;
    g_autoptr(fps_catalog) catalog =
        fps_catalog_open(pass->server->config->state_dir, &pass->error);
    if (catalog != NULL && has_limits(pass->limits))
        pass->result = prune(pass, catalog, &pass->error);
    g_clear_pointer(&pass->lock, fps_store_unlock);
    if (catalog != NULL)
        fps_remove_temporary_records(pass->server, catalog,
                                     pass->error == NULL ? &pass->error : NULL);
    fps_work_queue_post(pass->server->catalog_queue, end_pass, self, pass);
}

static size_t count_at(const json_t *result, const char *key)
{
    return json_array_size(fps_json_at(result, key));
}

/* Runs the pass again for real, if its dry run has found work and the store can be locked. */
static bool goes_on(fps_retention *retention, struct pass *pass)
{
    fps_server *server = retention->server;
    if (!json_is_true(fps_json_at(pass->result, "dry_run")) ||
        !(count_at(pass->result, "removed") > 0 ||
          json_is_true(fps_json_at(pass->result, "removed_events"))))
        return false;
    g_clear_pointer(&pass->result, json_decref);
    g_clear_error(&pass->error);
    pass->lock = fps_store_take_lock(server->store, FPS_TRY_LOCK_EXCLUSIVE, &pass->error);
    if (pass->lock == NULL)
        return false;
    pass->spared = fps_catalog_service_unrecorded_models(server->catalog_service);
    fps_work_queue_post(server->blocking_queue, run_pass, retention, pass);
    return true;
}

static void report_trouble(fps_retention *retention, const struct pass *pass)
{
    size_t unfetched = count_at(pass->result, "unfetched");
    char *trouble = pass->error != NULL ? g_strdup(pass->error->message)
                    : unfetched > 0
                        ? g_strdup_printf("retention keeps %zu run%s that nobody has fetched; "
                                          "flexpsctl prune --unfetched removes such runs",
                                          unfetched, fps_plural(unfetched))
                        : NULL;
    if (trouble != NULL && g_strcmp0(trouble, retention->last_trouble) != 0)
        fps_catalog_service_event(retention->server->catalog_service, NULL, "prune_held_up", NULL,
                                  "%s", trouble);
    g_free(retention->last_trouble);
    retention->last_trouble = trouble;
}

static void schedule_next(fps_retention *retention, const struct pass *pass)
{
    int64_t now_us = g_get_monotonic_time();
    double age_seconds = pass->limits.days * SECONDS_PER_DAY;
    double idle_seconds = age_seconds > 0 ? CLAMP(age_seconds / PASSES_PER_AGE, 1, MAX_IDLE_SECONDS)
                                          : MAX_IDLE_SECONDS;
    int64_t rest_us = CLAMP((now_us - pass->began_us) * REST_FACTOR, MIN_REST_US,
                            MAX_IDLE_SECONDS * FPS_US_PER_SECOND);
    retention->is_running = false;
    retention->rested_us = now_us + rest_us;
    retention->idle_until_us = now_us + (int64_t)(idle_seconds * FPS_US_PER_SECOND);
}

static void end_pass(void *self, void *data)
{
    fps_retention *retention = self;
    struct pass *pass = data;
    if (goes_on(retention, pass))
        return;
    if (count_at(pass->result, "removed") > 0)
        fps_prune_announce(retention->server, pass->result, "retention");
    if (fps_error_status(pass->error) == FPS_CONFLICT)
        retention->is_wanted = true;
    else
        report_trouble(retention, pass);
    schedule_next(retention, pass);
    fps_list_clear(pass->spared.digests);
    json_decref(pass->result);
    g_clear_error(&pass->error);
    g_free(pass);
}

void fps_retention_tick(fps_retention *retention)
{
    fps_server *server = retention->server;
    struct limits limits = {server->config->retention_days, server->config->retention_bytes};
    int64_t now_us = g_get_monotonic_time();
    bool is_due = retention->is_wanted || now_us >= retention->idle_until_us ||
                  limits.days != retention->limits.days || limits.bytes != retention->limits.bytes;
    /* A local server lives for one command, so it removes records only when it stops. */
    if (server->config->local || retention->is_running || !is_due || now_us < retention->rested_us)
        return;
    retention->limits = limits;
    retention->is_running = true;
    retention->is_wanted = false;
    struct pass pass = {server, limits, .began_us = now_us};
    fps_work_queue_post(server->blocking_queue, run_pass, retention, g_memdup2(&pass, sizeof pass));
}

void fps_retention_wake(fps_retention *retention)
{
    retention->is_wanted = true;
}

fps_retention *fps_retention_new(fps_server *server)
{
    fps_retention *retention = g_new0(fps_retention, 1);
    retention->server = server;
    return retention;
}

/* A server that keeps the store pinned for longer removes the records itself, when it stops. */
void fps_retention_free(fps_retention *retention)
{
    g_autoptr(GError) error = NULL;
    for (int tries = 1;
         !fps_remove_temporary_records(retention->server, retention->server->catalog, &error) &&
         fps_error_status(error) == FPS_CONFLICT && tries < STOP_TRIES;
         tries++) {
        g_clear_error(&error);
        g_usleep(STOP_RETRY_US);
    }
    if (error != NULL)
        fps_log("%s", error->message);
    g_free(retention->last_trouble);
    g_free(retention);
}
