#include "server/catalog/catalog_service_private.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "server/catalog/history_service.h"
#include "server/monitor/event_counts.h"
#include "server/table/control/checkpoint_store.h"

#include <string.h>

enum {
    MAX_UNWRITTEN_EVENTS = 10000
};

/* The arguments of a call that is posted to the catalog queue. */
struct item {
    char *job;
    char *text;
    struct fps_job_update *update;
    uint64_t first_round, last_round;
};

static void free_update(void *data)
{
    struct fps_job_update *update = data;
    g_free(update->state);
    g_free(update->crashes);
    g_free(update->summary);
    fps_list_clear(update->result.tables);
    g_free(update);
}

static void post(fps_catalog_service *service, fps_work_fn *call, const char *job, struct item item)
{
    item.job = g_strdup(job);
    fps_work_queue_post(service->server->catalog_queue, call, service,
                        g_memdup2(&item, sizeof item));
}

static void free_item(void *data)
{
    struct item *item = data;
    g_free(item->job);
    g_free(item->text);
    g_free(item);
}

/* Takes `error`, which may be NULL. Training goes on when the catalog cannot be written. */
static void log_error(fps_catalog_service *service, GError *error)
{
    if (error != NULL && g_strcmp0(service->last_error, error->message) != 0) {
        fps_log("%s", error->message);
        g_free(service->last_error);
        service->last_error = g_strdup(error->message);
    }
    g_clear_error(&error);
}

static void finish_item(fps_catalog_service *service, struct item *item, GError *error)
{
    log_error(service, error);
    free_item(item);
}

/* Returns whether the job's end is now on the disk, so that the cached update can be dropped. The
 * record of a job that was set aside already says that it has ended. */
static bool write_update(fps_catalog_service *service, const char *id,
                         struct fps_job_update *update, GError **error)
{
    if (!update->unwritten)
        return false;
    GError *cause = NULL;
    if (!fps_catalog_update_job(service->server->catalog, id, update->summary,
                                update->ended ? &update->result : NULL, &cause)) {
        bool is_set_aside = fps_error_status(cause) == FPS_CONFLICT;
        g_propagate_error(error, cause);
        return is_set_aside && update->ended;
    }
    update->unwritten = false;
    g_clear_pointer(&service->last_error, g_free);
    if (update->ended)
        fps_history_service_on_job_end(service->server->history_service);
    return update->ended;
}

static void apply_update(void *self, void *data)
{
    fps_catalog_service *service = self;
    struct item *item = data;
    struct fps_job_update *update = item->update;
    const struct fps_job_update *old = g_hash_table_lookup(service->updates, item->job);
    update->unwritten = old == NULL || old->unwritten || strcmp(old->state, update->state) != 0 ||
                        g_strcmp0(old->crashes, update->crashes) != 0;
    update->revision = ++service->last_revision;
    g_hash_table_insert(service->updates, g_strdup(item->job), update);
    GError *error = NULL;
    if (write_update(service, item->job, update, &error))
        g_hash_table_remove(service->updates, item->job);
    fps_long_polls_wake(&service->watchers);
    finish_item(service, item, error);
}

bool fps_catalog_service_has_recorded_end(const fps_catalog_service *service, const char *id)
{
    return !g_hash_table_contains(service->updates, id);
}

struct fps_blob_query fps_catalog_service_unrecorded_models(const fps_catalog_service *service)
{
    struct fps_blob_query blobs = {0};
    g_autoptr(GList) all = g_hash_table_get_values(service->updates);
    for (const GList *one = all; one != NULL; one = one->next)
        FPS_EACH (table, ((const struct fps_job_update *)one->data)->result.tables)
            *fps_list_add(blobs.digests) = *table;
    return blobs;
}

/* Retries a failed write. A job keeps its checkpoints until its end is recorded, since a restart
 * would take it for unfinished. A failed job keeps them until it is pruned. */
static gboolean retry_write(void *id, void *update, void *self)
{
    fps_catalog_service *service = self;
    if (!write_update(service, id, update, NULL))
        return FALSE;
    g_autofree char *folder = fps_checkpoint_store_folder(service->server->config->state_dir, id);
    if (strcmp(((const struct fps_job_update *)update)->state, "failed") != 0)
        fps_checkpoint_store_erase(folder);
    return TRUE;
}

void fps_catalog_service_update(fps_catalog_service *service, const char *id, json_t *summary,
                                const struct fps_result *result)
{
    struct fps_job_update *update = g_new0(struct fps_job_update, 1);
    update->state = g_strdup(fps_json_text_at(summary, "state"));
    update->crashes = json_dumps(json_object_get(summary, "crashes"), JSON_COMPACT);
    update->summary = fps_json_line(summary);
    update->ended = result != NULL;
    if (result != NULL)
        fps_list_copy(update->result.tables, result->tables);
    post(service, apply_update, id, (struct item){.update = update});
}

static void write_rounds(void *self, void *data)
{
    fps_catalog *catalog = ((fps_catalog_service *)self)->server->catalog;
    struct item *item = data;
    GError *error = NULL;
    if (item->text != NULL)
        fps_catalog_add_rounds(catalog, item->job, item->text, &error);
    else
        fps_catalog_keep_rounds(catalog, item->job, item->first_round, item->last_round, &error);
    finish_item(self, item, error);
}

void fps_catalog_service_add_rounds(fps_catalog_service *service, const char *id, char *lines)
{
    post(service, write_rounds, id, (struct item){.text = lines});
}

void fps_catalog_service_keep_rounds(fps_catalog_service *service, const char *id, uint64_t first,
                                     uint64_t last)
{
    post(service, write_rounds, id, (struct item){.first_round = first, .last_round = last});
}

static void write_drain(void *self, void *data)
{
    fps_request *request = data;
    GError *error = NULL;
    fps_catalog_set_drained(((fps_catalog_service *)self)->server->catalog, request->body, &error);
    fps_request_finish(request, NULL, error);
}

void fps_catalog_service_record_drain(fps_catalog_service *service, fps_request *request)
{
    fps_work_queue_post(service->server->catalog_queue, write_drain, service, request);
}

static void write_events(fps_catalog_service *service)
{
    fps_server *server = service->server;
    GError *error = NULL;
    struct fps_notification notification;
    for (const struct item *item; (item = g_queue_peek_head(&service->events)) != NULL &&
                                  fps_catalog_add_event(server->catalog, item->job, item->text,
                                                        &notification.last, &error);) {
        free_item(g_queue_pop_head(&service->events));
        if (server->publisher != NULL)
            fps_socket_publish(
                server->publisher,
                fps_frame_new(NULL, NULL, &fps_notification_schema, &notification, NULL));
    }
    log_error(service, error);
}

static void write_event(void *self, void *item)
{
    fps_catalog_service *service = self;
    if (service->events.length >= MAX_UNWRITTEN_EVENTS)
        free_item(item);
    else
        g_queue_push_tail(&service->events, item);
    write_events(service);
}

void fps_catalog_service_event(fps_catalog_service *service, const char *job, const char *type,
                               json_t *details, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    if (!service->server->config->local)
        fps_log("%s%s%s%s", job != NULL ? "job " : "", job != NULL ? job : "",
                job != NULL ? ": " : "", message);
    fps_event_counts_add(service->server->event_counts, type);
    g_autofree char *now = fps_text_now();
    json_t *event = json_pack("{si ss ss so so}", "number", 0, "time", now, "type", type, "job",
                              fps_json_text(job), "message", fps_json_text(message));
    if (details != NULL)
        json_object_update_new(event, details);
    post(service, write_event, job, (struct item){.text = fps_json_line(event)});
}

fps_catalog_service *fps_catalog_service_new(fps_server *server)
{
    fps_catalog_service *service = g_new0(fps_catalog_service, 1);
    service->server = server;
    service->updates = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_update);
    service->last_revision = (uint64_t)g_get_real_time(); /* none is reused after a restart */
    fps_catalog_queries_route(service);
    return service;
}

static void tick(void *self, G_GNUC_UNUSED void *data)
{
    fps_catalog_service *service = self;
    int64_t now_us = g_get_monotonic_time();
    fps_long_polls_expire(&service->watchers, now_us);
    if (now_us - service->retried_us >= G_USEC_PER_SEC) {
        service->retried_us = now_us;
        g_hash_table_foreach_remove(service->updates, retry_write, service);
        write_events(service);
    }
    fps_history_service_tick(service->server->history_service);
}

void fps_catalog_service_tick(fps_catalog_service *service)
{
    fps_work_queue_post(service->server->catalog_queue, tick, service, NULL);
}

void fps_catalog_service_free(fps_catalog_service *service)
{
    fps_long_polls_refuse_all(&service->watchers, FPS_UNREACHABLE, "it is stopping");
    g_hash_table_foreach_remove(service->updates, retry_write, service);
    write_events(service);
    g_queue_clear_full(&service->events, free_item);
    g_hash_table_unref(service->updates);
    g_free(service->last_error);
    g_free(service);
}
