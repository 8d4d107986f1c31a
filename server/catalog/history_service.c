#include "server/catalog/history_service.h"

#include "server/catalog/catalog_service.h"
#include "server/catalog/prune.h"
#include "server/catalog/retention.h"
#include "server/users/job_access.h"

struct fps_history_service {
    fps_server *server;
    GHashTable *pins; /* locks on the store, by connection */
    fps_retention *retention;
    bool has_checked_jobs;
};

struct op {
    fps_request *request;
    fps_store_lock *lock;
    struct fps_blob_query spared;
};

static void unpin(void *self, void *connection)
{
    g_hash_table_remove(((fps_history_service *)self)->pins, connection);
}

static void pin(void *self, fps_request *request)
{
    fps_history_service *service = self;
    void *connection = GUINT_TO_POINTER(request->peer.connection);
    GError *error = NULL;
    fps_store_lock *lock = NULL;
    if (((const struct fps_pin *)request->body)->undo)
        unpin(service, connection);
    else if ((lock = fps_store_take_lock(service->server->store, FPS_TRY_LOCK_SHARED, &error)) !=
             NULL)
        g_hash_table_replace(service->pins, connection, lock);
    fps_request_finish(request, NULL, error);
}

/* Opens a catalog handle of its own, so that the catalog queue can go on answering. */
static void run_pruning(void *self, void *data)
{
    fps_server *server = self;
    g_autofree struct op *op = data;
    GError *error = NULL;
    g_autoptr(fps_catalog) catalog = fps_catalog_open(server->config->state_dir, &error);
    json_t *result =
        catalog != NULL ? fps_prune(server, catalog, op->request->body, &op->spared, &error) : NULL;
    fps_store_unlock(op->lock);
    fps_list_clear(op->spared.digests);
    if (result != NULL && !json_is_true(json_object_get(result, "dry_run")))
        fps_prune_announce(server, result, op->request->caller.user->name);
    g_autofree char *json = result != NULL ? fps_json_line(result) : NULL;
    fps_request_finish(op->request, &(struct fps_json_reply){json}, error);
}

static void prune(void *self, fps_request *request)
{
    fps_server *server = ((fps_history_service *)self)->server;
    GError *error = NULL;
    struct op op = {request,
                    .lock = fps_store_take_lock(server->store, FPS_TRY_LOCK_EXCLUSIVE, &error)};
    if (op.lock == NULL) {
        fps_request_fail(request, error);
        return;
    }
    op.spared = fps_catalog_service_unrecorded_models(server->catalog_service);
    fps_work_queue_post(server->blocking_queue, run_pruning, server, g_memdup2(&op, sizeof op));
}

/* A copy that another user or an administrator has fetched is of no use to the owner. */
static bool fetches_for_owner(const fps_server *server, const struct fps_principal *caller,
                              const struct fps_submission *job)
{
    return fps_is_job_of(caller->users, fps_user_as_owner(caller->user), job) ||
           (caller->role == FPS_ROLE_ADMIN && (server->config->local || !job->is_owner_proved));
}

static void set_fetched(void *self, fps_request *request)
{
    fps_history_service *service = self;
    fps_catalog *catalog = service->server->catalog;
    const char *id = ((const struct fps_job_query *)request->body)->id;
    g_auto(fps_catalog_job) job = {0};
    GError *error = NULL;
    if (fps_catalog_get_job(catalog, id, &job, &error) &&
        fps_check_job_access(&request->caller, &job.record.submission, FPS_MAY_READ, &error) &&
        fetches_for_owner(service->server, &request->caller, &job.record.submission) &&
        fps_catalog_set_fetched(catalog, id, &error))
        fps_retention_wake(service->retention);
    fps_request_finish(request, NULL, error);
}

static bool import_record(fps_catalog *catalog, const struct fps_import *import, GError **error)
{
    const struct fps_job_record *record = &import->record;
    bool added = false;
    return fps_catalog_add_job(catalog, &record->submission, record->summary, false, &added,
                               error) &&
           fps_catalog_update_job(catalog, record->submission.id, record->summary,
                                  import->ended ? &record->result : NULL, error);
}

static bool import_events(fps_catalog *catalog, const struct fps_import *import, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(import->events, "\n", -1);
    uint64_t number = 0;
    for (char **line = lines; *line != NULL; line++)
        if (**line != '\0' &&
            !fps_catalog_add_event(catalog, import->record.submission.id, *line, &number, error))
            return false;
    return true;
}

static void import(void *self, fps_request *request)
{
    fps_catalog *catalog = ((fps_history_service *)self)->server->catalog;
    const struct fps_import *import = request->body;
    GError *error = NULL;
    if ((*import->record.summary == '\0' || import_record(catalog, import, &error)) &&
        import_events(catalog, import, &error) && *import->rounds != '\0')
        fps_catalog_add_rounds(catalog, import->record.submission.id, import->rounds, &error);
    fps_request_finish(request, NULL, error);
}

fps_history_service *fps_history_service_new(fps_server *server)
{
    fps_history_service *service = g_new(fps_history_service, 1);
    *service = (fps_history_service){
        server, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)fps_store_unlock),
        .retention = fps_retention_new(server)};
    fps_service_route(server->service, FPS_JOB_FETCHED, server->catalog_queue, set_fetched,
                      service);
    fps_service_route(server->service, FPS_STORE_PIN, server->catalog_queue, pin, service);
    fps_service_route(server->service, FPS_STORE_PRUNE, server->catalog_queue, prune, service);
    /* A long-running server's history holds only the jobs that it has run itself. */
    if (server->config->local)
        fps_service_route(server->service, FPS_JOB_IMPORT, server->catalog_queue, import, service);
    fps_service_on_hangup(server->service, server->catalog_queue, unpin, service);
    return service;
}

/* A damaged job is not resumed, and nobody might ask for it. */
static void report_damaged_jobs(fps_server *server)
{
    g_auto(fps_catalog_jobs) jobs = {0};
    g_autoptr(GError) error = NULL;
    if (!fps_catalog_list_jobs(server->catalog, FPS_ALL_JOBS, &jobs, &error) ||
        !fps_catalog_check_jobs(server->catalog, &jobs, &error))
        fps_catalog_service_event(server->catalog_service, NULL, "catalog_damaged", NULL, "%s",
                                  error->message);
}

void fps_history_service_tick(fps_history_service *service)
{
    if (!service->has_checked_jobs && !service->server->config->local)
        report_damaged_jobs(service->server);
    service->has_checked_jobs = true;
    fps_retention_tick(service->retention);
}

void fps_history_service_on_job_end(fps_history_service *service)
{
    fps_retention_wake(service->retention);
}

void fps_history_service_free(fps_history_service *service)
{
    g_hash_table_unref(service->pins);
    fps_retention_free(service->retention);
    g_free(service);
}
