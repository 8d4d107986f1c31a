#include "server/coordinator.h"

#include "server/catalog/catalog_service.h"
#include "server/cluster/cluster_status.h"
#include "server/cluster/worker_registry.h"
#include "server/jobs/queue/job_queue.h"
#include "server/monitor/monitor.h"
#include "server/table/clients/table_service.h"
#include "server/users/job_access.h"

#include <string.h>

struct fps_coordinator {
    fps_server *server;
    struct fps_worker_registry workers;
    struct fps_server_registry servers;
    GHashTable *drained; /* names of daemons, connected or not */
    struct fps_job_owner owner;
    GPtrArray *jobs; /* live ones, oldest first */
    /* Last announced: to workers, the active runs; to shard servers, the runs whose shards to
     * keep. */
    struct fps_heartbeat_reply active, open;
    struct fps_job_queue queue;
    struct fps_cluster_memory memory;
    atomic_bool can_stop;
    atomic_bool tick_posted;
};

static fps_live_job *job_at(const fps_coordinator *coordinator, guint index)
{
    return coordinator->jobs->pdata[index];
}

static fps_live_job *find_run(const fps_coordinator *coordinator, uint64_t run)
{
    for (guint i = 0; run != 0 && i < coordinator->jobs->len; i++)
        if (job_at(coordinator, i)->run_id == run)
            return job_at(coordinator, i);
    return NULL;
}

/* Takes the runs of `current`. */
static void announce_runs(struct fps_heartbeat_reply current, struct fps_heartbeat_reply *announced,
                          struct fps_heartbeat_service *heartbeats)
{
    current.generation = announced->generation;
    bool same = current.runs.count == announced->runs.count &&
                (current.runs.count == 0 || memcmp(current.runs.at, announced->runs.at,
                                                   current.runs.count * sizeof(uint64_t)) == 0);
    fps_list_clear(announced->runs);
    *announced = current;
    if (!same) {
        announced->generation = fps_unique_number();
        fps_long_polls_wake(&heartbeats->polls);
    }
}

/* Call after anything that may have changed a job's stage: updates the queue, and announces the
 * runs. */
static void update_jobs(void *self)
{
    fps_coordinator *coordinator = self;
    size_t running = fps_job_queue_update(&coordinator->queue);
    struct fps_heartbeat_reply active = {0}, open = {0};
    for (guint i = 0; i < coordinator->jobs->len; i++)
        if (job_at(coordinator, i)->stage == FPS_JOB_ACTIVE)
            *fps_list_add(active.runs) = job_at(coordinator, i)->run_id;
    fps_server_registry_list_runs(&coordinator->servers, &open);
    announce_runs(active, &coordinator->active, &coordinator->workers.heartbeats);
    announce_runs(open, &coordinator->open, &coordinator->servers.heartbeats);
    coordinator->can_stop = coordinator->queue.is_closed && running == 0;
}

static void on_op_result(void *self, const struct fps_table_op_result *result)
{
    fps_coordinator *coordinator = self;
    fps_live_job *job = find_run(coordinator, result->run);
    if (job == NULL)
        return;
    enum fps_job_stage before = job->stage;
    fps_live_job_on_result(job, result);
    if (job->stage != before)
        update_jobs(coordinator);
}

static void on_timer(void *self, G_GNUC_UNUSED void *data)
{
    fps_coordinator *coordinator = self;
    for (guint i = 0; i < coordinator->jobs->len; i++)
        fps_live_job_on_timer(job_at(coordinator, i), g_get_monotonic_time());
    update_jobs(coordinator);
}

static void on_servers_changed(void *self)
{
    fps_coordinator *coordinator = self;
    for (guint i = 0; i < coordinator->jobs->len; i++)
        fps_live_job_check_servers(job_at(coordinator, i));
    update_jobs(coordinator);
}

static void on_hangup(void *self, void *connection)
{
    fps_coordinator *coordinator = self;
    int64_t now_us = g_get_monotonic_time();
    fps_membership_hangup(&coordinator->workers.heartbeats.membership, GPOINTER_TO_UINT(connection),
                          now_us);
    fps_membership_hangup(&coordinator->servers.heartbeats.membership, GPOINTER_TO_UINT(connection),
                          now_us);
}

/* `worker` is the id that the caller claims, or 0. */
static void serve_run(fps_coordinator *coordinator, uint64_t run, uint64_t worker,
                      fps_request *request, void (*serve)(fps_live_job *, fps_request *))
{
    fps_live_job *job = find_run(coordinator, run);
    if (job == NULL || job->stage != FPS_JOB_ACTIVE) {
        fps_request_refuse(request, FPS_STALE, "the run is over");
        return;
    }
    if (!fps_live_job_is_caller(job, worker, &request->caller)) {
        fps_request_refuse(request, FPS_DENIED, "that worker has joined with another token");
        return;
    }
    serve(job, request);
    if (job->stage != FPS_JOB_ACTIVE)
        update_jobs(coordinator);
}

static void next_task(void *self, fps_request *request)
{
    const struct fps_task_request *asked = request->body;
    serve_run(self, asked->run, asked->worker, request, fps_live_job_serve_task);
}

static void next_units(void *self, fps_request *request)
{
    const struct fps_prefetch_request *asked = request->body;
    serve_run(self, asked->run, asked->worker, request, fps_live_job_serve_prefetch);
}

static void describe_run(void *self, fps_request *request)
{
    const struct fps_run_query *asked = request->body;
    serve_run(self, asked->run, asked->worker, request, fps_live_job_describe);
}

static void map_run(void *self, fps_request *request)
{
    const struct fps_run_query *asked = request->body;
    serve_run(self, asked->run, asked->worker, request, fps_live_job_serve_map);
}

static void reserve(void *self, fps_request *request)
{
    const struct fps_reservation *asked = request->body;
    serve_run(self, asked->run, asked->worker, request, fps_live_job_serve_reservation);
}

static fps_live_job *find_job(const fps_coordinator *coordinator, const char *id)
{
    for (guint i = 0; i < coordinator->jobs->len; i++)
        if (strcmp(job_at(coordinator, i)->submitted->submission.id, id) == 0)
            return job_at(coordinator, i);
    return NULL;
}

/* Needs a full job id. Cancelling a job that has ended does nothing. */
static void cancel(void *self, fps_request *request)
{
    fps_coordinator *coordinator = self;
    fps_live_job *job = find_job(coordinator, ((const struct fps_job_query *)request->body)->id);
    GError *error = NULL;
    if (job != NULL &&
        fps_check_job_access(&request->caller, &job->submitted->submission, FPS_MAY_WRITE, &error))
        fps_live_job_cancel(job, "on request", request->caller.user->name);
    update_jobs(coordinator);
    fps_request_finish(request, NULL, error);
}

static void serve_client(void *self, fps_request *request)
{
    fps_live_job *job = find_job(self, ((const struct fps_stream_batch *)request->body)->id);
    GError *error = NULL;
    if (job != NULL && !fps_check_job_access(
                           &request->caller, &job->submitted->submission,
                           request->method == FPS_JOB_ASK ? FPS_MAY_READ : FPS_MAY_WRITE, &error))
        fps_request_fail(request, error);
    else if (job != NULL && job->submitted->plan.is_streaming)
        fps_live_job_serve_client(job, request);
    else
        fps_request_refuse(request, FPS_NOT_FOUND,
                           "no streaming job with that id is queued or running");
}

/* The list of damage names anyone's files. */
static void status(void *self, fps_request *request)
{
    const fps_coordinator *coordinator = self;
    json_t *json = fps_cluster_status(&coordinator->owner, coordinator->jobs);
    if (request->caller.role != FPS_ROLE_ADMIN)
        json_array_clear(fps_json_at(json, "storage.damage"));
    json_object_set_new(json, "user", json_string(request->caller.user->name));
    fps_request_reply_json(request, json);
}

static void list_workers(void *self, fps_request *request)
{
    const fps_coordinator *coordinator = self;
    fps_request_reply_json(
        request, fps_cluster_status_workers(coordinator->owner.membership, coordinator->jobs));
}

static void list_servers(void *self, fps_request *request)
{
    fps_request_reply_json(request, fps_server_registry_json(&((fps_coordinator *)self)->servers));
}

/* A name may be that of a worker, a server or both. It stays drained while its daemon is away. */
static void drain(void *self, fps_request *request)
{
    fps_coordinator *coordinator = self;
    const struct fps_drain *asked = request->body;
    bool is_worker = fps_worker_registry_drain(&coordinator->workers, asked->name, asked->undo);
    bool is_server = fps_server_registry_drain(&coordinator->servers, asked->name, asked->undo);
    if (!is_worker && !is_server && !g_hash_table_contains(coordinator->drained, asked->name)) {
        fps_request_refuse(request, FPS_NOT_FOUND, "no worker or server is named \"%.200s\"",
                           asked->name);
        return;
    }
    if (asked->undo)
        g_hash_table_remove(coordinator->drained, asked->name);
    else
        g_hash_table_add(coordinator->drained, g_strdup(asked->name));
    fps_catalog_service_record_drain(coordinator->server->catalog_service, request);
}

fps_coordinator *fps_coordinator_new(fps_server *server, char *const *drained)
{
    static const struct {
        enum fps_method method;
        fps_handler *handler;
    } routes[] = {
        {FPS_RUN_MAP, map_run},
        {FPS_TASK_RESERVE, reserve},
        {FPS_SERVER_LIST, list_servers},
        {FPS_WORKER_DRAIN, drain},
        {FPS_RUN_DESCRIBE, describe_run},
        {FPS_TASK_NEXT, next_task},
        {FPS_UNIT_NEXT, next_units},
        {FPS_JOB_CANCEL, cancel},
        {FPS_SERVER_STATUS, status},
        {FPS_WORKER_LIST, list_workers},
        {FPS_JOB_SEND_BATCH, serve_client},
        {FPS_JOB_ASK, serve_client},
    };
    fps_coordinator *coordinator = g_new(fps_coordinator, 1);
    GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)fps_live_job_free);
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; *drained != NULL; drained++)
        g_hash_table_add(names, g_strdup(*drained));
    *coordinator = (fps_coordinator){
        .server = server,
        .drained = names,
        .workers = {.heartbeats = {server, .reply = &coordinator->active},
                    .drained = names,
                    .jobs = jobs,
                    .after_change = update_jobs,
                    .self = coordinator},
        .servers = {.heartbeats = {server, .reply = &coordinator->open},
                    .drained = names,
                    .on_change = on_servers_changed,
                    .self = coordinator},
        .owner = {server, &coordinator->workers.heartbeats.membership, &coordinator->servers, jobs,
                  on_op_result, coordinator,
                  fps_timer_new(server->coordinator_queue, on_timer, coordinator),
                  &coordinator->memory},
        .jobs = jobs,
        .queue = {&coordinator->owner, jobs},
    };
    fps_worker_registry_start(&coordinator->workers);
    fps_server_registry_start(&coordinator->servers);
    fps_cluster_memory_count(&coordinator->owner);
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        fps_service_route(server->service, routes[i].method, server->coordinator_queue,
                          routes[i].handler, coordinator);
    fps_service_on_hangup(server->service, server->coordinator_queue, on_hangup, coordinator);
    return coordinator;
}

static void enqueue(void *self, void *data)
{
    fps_coordinator *coordinator = self;
    g_autoptr(fps_submitted_job) submitted = data;
    g_ptr_array_add(coordinator->jobs, fps_live_job_new(&coordinator->owner, submitted));
    update_jobs(coordinator);
}

void fps_coordinator_enqueue(fps_coordinator *coordinator, fps_submitted_job *submitted)
{
    fps_work_queue_post(coordinator->server->coordinator_queue, enqueue, coordinator,
                        fps_submitted_job_ref(submitted));
}

static void tick(void *self, G_GNUC_UNUSED void *data)
{
    fps_coordinator *coordinator = self;
    int64_t now_us = g_get_monotonic_time();
    fps_worker_registry_tick(&coordinator->workers, now_us);
    fps_server_registry_tick(&coordinator->servers, now_us);
    on_servers_changed(coordinator);
    for (guint i = 0; i < coordinator->jobs->len; i++)
        fps_live_job_tick(job_at(coordinator, i), now_us);
    if (coordinator->server->monitor != NULL)
        fps_monitor_observe(coordinator->server->monitor, &coordinator->owner);
    coordinator->tick_posted = false;
}

bool fps_coordinator_tick(fps_coordinator *coordinator)
{
    if (atomic_exchange(&coordinator->tick_posted, true))
        return false;
    fps_work_queue_post(coordinator->server->coordinator_queue, tick, coordinator, NULL);
    return true;
}

/* Calls `stop` on each running job. */
static void stop_jobs(fps_coordinator *coordinator, void (*stop)(fps_live_job *, const char *))
{
    coordinator->queue.is_closed = true;
    update_jobs(coordinator);
    for (guint i = 0; i < coordinator->jobs->len; i++)
        if (job_at(coordinator, i)->tables != NULL)
            stop(job_at(coordinator, i), "the coordinator is stopping");
    update_jobs(coordinator);
}

static void begin_shutdown(void *self, G_GNUC_UNUSED void *data)
{
    stop_jobs(self, fps_live_job_checkpoint_and_suspend);
}

void fps_coordinator_begin_shutdown(fps_coordinator *coordinator)
{
    fps_work_queue_post(coordinator->server->coordinator_queue, begin_shutdown, coordinator, NULL);
}

bool fps_coordinator_can_stop(const fps_coordinator *coordinator)
{
    return coordinator->can_stop;
}

static void halt(void *self, G_GNUC_UNUSED void *data)
{
    stop_jobs(self, fps_live_job_suspend);
    fps_server_registry_cancel_calls(&((fps_coordinator *)self)->servers);
}

void fps_coordinator_halt(fps_coordinator *coordinator)
{
    fps_timer_stop(coordinator->owner.timer);
    fps_work_queue_post(coordinator->server->coordinator_queue, halt, coordinator, NULL);
}

void fps_coordinator_free(fps_coordinator *coordinator)
{
    fps_timer_free(coordinator->owner.timer);
    fps_worker_registry_clear(&coordinator->workers);
    fps_server_registry_clear(&coordinator->servers);
    g_ptr_array_unref(coordinator->jobs);
    fps_cluster_memory_clear(&coordinator->memory);
    fps_list_clear(coordinator->active.runs);
    fps_list_clear(coordinator->open.runs);
    g_hash_table_unref(coordinator->drained);
    g_free(coordinator);
}
