#include "server/coordinator.h"

#include "server/cluster/cluster_status.h"
#include "server/cluster/worker_registry.h"
#include "server/jobs/job.h"
#include "server/monitor/monitor.h"
#include "server/table/named/table_service.h"

#include <string.h>

enum {
    MAX_STREAMING_JOBS = 64
};

struct fps_coordinator {
    fps_server *server;
    struct fps_worker_registry workers;
    struct fps_server_registry servers;
    struct fps_job_owner owner;
    GPtrArray *jobs; /* live ones, oldest first */
    /* Last announced: to workers, the active runs; to shard servers, the runs whose shards to
     * keep. */
    struct fps_heartbeat_reply active, open;
    FPS_LIST(uint64_t) table_runs; /* of named tables */
    bool shutting_down;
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

static void announce_runs(fps_coordinator *coordinator, struct fps_heartbeat_reply *announced,
                          struct fps_heartbeat_service *heartbeats, enum fps_job_stage first,
                          enum fps_job_stage last)
{
    struct fps_heartbeat_reply current = {.generation = announced->generation};
    if (announced == &coordinator->open)
        fps_list_copy(current.runs, coordinator->table_runs);
    for (guint i = 0; i < coordinator->jobs->len; i++)
        if (job_at(coordinator, i)->stage >= first && job_at(coordinator, i)->stage <= last)
            *fps_list_add(current.runs) = job_at(coordinator, i)->run_id;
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

/* Counts of jobs that have a run. Streaming jobs never end, so they have a limit of their own. */
struct job_counts {
    uint64_t finite, streaming;
};

static uint64_t *count_of(struct job_counts *job_counts, const fps_live_job *job)
{
    return job->submitted->plan.is_streaming ? &job_counts->streaming : &job_counts->finite;
}

/* Returns the counts of the running jobs that remain. */
static struct job_counts drop_ended_jobs(fps_coordinator *coordinator)
{
    struct job_counts running = {0};
    for (guint i = coordinator->jobs->len; i-- > 0;) {
        fps_live_job *job = job_at(coordinator, i);
        if (job->stage != FPS_JOB_ENDED && coordinator->shutting_down &&
            coordinator->server->config->local)
            fps_live_job_cancel(job, "the local run was stopped");
        *count_of(&running, job) += job->shard_group != NULL;
        if (job->stage == FPS_JOB_ENDED)
            g_ptr_array_remove_index(coordinator->jobs, i);
    }
    return running;
}

/* Call after anything that may have changed a job's stage: drops ended jobs, starts queued ones,
 * and announces the runs. */
static void update_jobs(void *self)
{
    fps_coordinator *coordinator = self;
    struct job_counts running = drop_ended_jobs(coordinator);
    struct job_counts max = {coordinator->server->config->max_running_jobs, MAX_STREAMING_JOBS};
    for (guint i = 0; i < coordinator->jobs->len && !coordinator->shutting_down; i++) {
        fps_live_job *job = job_at(coordinator, i);
        if (job->stage == FPS_JOB_QUEUED && *count_of(&running, job) < *count_of(&max, job) &&
            fps_live_job_is_ready(job)) {
            fps_live_job_open(job);
            ++*count_of(&running, job);
        }
    }
    announce_runs(coordinator, &coordinator->active, &coordinator->workers.heartbeats,
                  FPS_JOB_ACTIVE, FPS_JOB_ACTIVE);
    announce_runs(coordinator, &coordinator->open, &coordinator->servers.heartbeats,
                  FPS_JOB_OPENING, FPS_JOB_SAVING);
    coordinator->can_stop = coordinator->shutting_down && running.finite + running.streaming == 0;
}

static void on_op_result(void *self, const struct fps_shard_op_result *result)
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

static void on_server_leaving(void *self, const struct fps_worker_entry *server, bool gone)
{
    fps_coordinator *coordinator = self;
    g_autofree char *why =
        g_strdup_printf("server %s %s", server->name, gone ? "was lost" : "is stopping");
    for (guint i = 0; i < coordinator->jobs->len; i++) {
        fps_live_job *job = job_at(coordinator, i);
        job->changed = true;
        if (job->shard_group != NULL && fps_shard_group_includes(job->shard_group, server->id))
            (gone ? fps_live_job_roll_back : fps_live_job_checkpoint_and_suspend)(job, why);
    }
    if (coordinator->server->table_service != NULL)
        fps_table_service_lose_server(coordinator->server->table_service, server->id, gone);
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

static void serve_run(fps_coordinator *coordinator, uint64_t run, fps_request *request,
                      void (*serve)(fps_live_job *, fps_request *))
{
    fps_live_job *job = find_run(coordinator, run);
    if (job == NULL || job->stage != FPS_JOB_ACTIVE) {
        fps_request_refuse(request, FPS_STALE, "the run is over");
        return;
    }
    serve(job, request);
    if (job->stage != FPS_JOB_ACTIVE)
        update_jobs(coordinator);
}

static void next_task(void *self, fps_request *request)
{
    serve_run(self, ((const struct fps_task_request *)request->body)->run, request,
              fps_live_job_serve_task);
}

static void next_units(void *self, fps_request *request)
{
    serve_run(self, ((const struct fps_prefetch_request *)request->body)->run, request,
              fps_live_job_serve_prefetch);
}

static void describe_run(void *self, fps_request *request)
{
    serve_run(self, ((const struct fps_run_query *)request->body)->run, request,
              fps_live_job_describe);
}

/* Needs a full job id. Cancelling a job that has ended does nothing. */
static void cancel(void *self, fps_request *request)
{
    fps_coordinator *coordinator = self;
    for (guint i = 0; i < coordinator->jobs->len; i++)
        if (strcmp(job_at(coordinator, i)->submitted->submission.id,
                   ((const struct fps_job_query *)request->body)->id) == 0)
            fps_live_job_cancel(job_at(coordinator, i), "on request");
    update_jobs(coordinator);
    fps_request_reply(request, NULL);
}

static void serve_client(void *self, fps_request *request)
{
    fps_coordinator *coordinator = self;
    const char *id = ((const struct fps_stream_batch *)request->body)->id;
    for (guint i = 0; i < coordinator->jobs->len; i++) {
        fps_live_job *job = job_at(coordinator, i);
        if (job->submitted->plan.is_streaming && strcmp(job->submitted->submission.id, id) == 0) {
            fps_live_job_serve_client(job, request);
            return;
        }
    }
    fps_request_refuse(request, FPS_NOT_FOUND,
                       "no streaming job with that id is queued or running");
}

static void reply_with(fps_request *request, json_t *value)
{
    g_autofree char *json = fps_json_line(value);
    fps_request_reply(request, &(struct fps_json_reply){json});
}

static void status(void *self, fps_request *request)
{
    const fps_coordinator *coordinator = self;
    reply_with(request, fps_cluster_status(&coordinator->owner, coordinator->jobs));
}

static void list_workers(void *self, fps_request *request)
{
    const fps_coordinator *coordinator = self;
    reply_with(request,
               fps_cluster_status_workers(coordinator->owner.membership, coordinator->jobs));
}

fps_coordinator *fps_coordinator_new(fps_server *server, char *const *drained)
{
    static const struct {
        enum fps_method method;
        fps_handler *handler;
    } routes[] = {

        {FPS_RUN_DESCRIBE, describe_run},   {FPS_TASK_NEXT, next_task},
        {FPS_UNIT_NEXT, next_units},        {FPS_JOB_CANCEL, cancel},
        {FPS_SERVER_STATUS, status},        {FPS_WORKER_LIST, list_workers},
        {FPS_JOB_SEND_BATCH, serve_client}, {FPS_JOB_ASK, serve_client},
    };
    fps_coordinator *coordinator = g_new(fps_coordinator, 1);
    GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)fps_live_job_free);
    *coordinator = (fps_coordinator){
        .server = server,
        .workers = {.heartbeats = {server, .reply = &coordinator->active},
                    .jobs = jobs,
                    .after_change = update_jobs,
                    .self = coordinator},
        .servers = {.heartbeats = {server, .reply = &coordinator->open},
                    .on_lost = on_server_leaving,
                    .self = coordinator},
        .owner = {server, &coordinator->workers.heartbeats.membership, &coordinator->servers, jobs,
                  on_op_result, coordinator,
                  fps_timer_new(server->coordinator_queue, on_timer, coordinator)},
        .jobs = jobs,
    };
    fps_worker_registry_start(&coordinator->workers, drained);
    fps_server_registry_start(&coordinator->servers);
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

/* Reference-counted, since the waiter may return before the signalling thread has finished. */
struct claim {
    uint64_t run;
    bool undo;
    GMutex lock;
    GCond answered;
    GPtrArray *servers;
};

static void update_claim(void *self, void *data)
{
    fps_coordinator *coordinator = self;
    struct claim *claim = data;
    size_t kept = 0;
    FPS_EACH (run, coordinator->table_runs)
        if (*run != claim->run)
            coordinator->table_runs.at[kept++] = *run;
    coordinator->table_runs.count = kept;
    if (!claim->undo)
        *fps_list_add(coordinator->table_runs) = claim->run;
    update_jobs(coordinator);
    g_mutex_lock(&claim->lock);
    claim->servers = claim->undo ? NULL : fps_server_registry_usable(&coordinator->servers);
    g_cond_signal(&claim->answered);
    g_mutex_unlock(&claim->lock);
    g_atomic_rc_box_release(claim);
}

GPtrArray *fps_coordinator_claim_servers(fps_coordinator *coordinator, uint64_t run)
{
    struct claim *claim = g_atomic_rc_box_dup(sizeof *claim, &(struct claim){.run = run});
    fps_work_queue_post(coordinator->server->coordinator_queue, update_claim, coordinator,
                        g_atomic_rc_box_acquire(claim));
    g_mutex_lock(&claim->lock);
    while (claim->servers == NULL)
        g_cond_wait(&claim->answered, &claim->lock);
    GPtrArray *servers = claim->servers;
    g_mutex_unlock(&claim->lock);
    g_atomic_rc_box_release(claim);
    return servers;
}

void fps_coordinator_release_servers(fps_coordinator *coordinator, uint64_t run)
{
    struct claim claim = {run, .undo = true};
    fps_work_queue_post(coordinator->server->coordinator_queue, update_claim, coordinator,
                        g_atomic_rc_box_dup(sizeof claim, &claim));
}

static void tick(void *self, G_GNUC_UNUSED void *data)
{
    fps_coordinator *coordinator = self;
    int64_t now_us = g_get_monotonic_time();
    fps_worker_registry_tick(&coordinator->workers, now_us);
    fps_server_registry_tick(&coordinator->servers, now_us);
    update_jobs(coordinator);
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
    coordinator->shutting_down = true;
    update_jobs(coordinator);
    for (guint i = 0; i < coordinator->jobs->len; i++)
        if (job_at(coordinator, i)->shard_group != NULL)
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
    fps_list_clear(coordinator->active.runs);
    fps_list_clear(coordinator->open.runs);
    fps_list_clear(coordinator->table_runs);
    g_free(coordinator);
}
