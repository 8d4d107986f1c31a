#include "server/coordinator.h"

#include "server/cluster/cluster_status.h"
#include "server/cluster/worker_registry.h"
#include "server/jobs/job.h"
#include "server/monitor/monitor.h"
#include "server/table/named/table_service.h"

#include <string.h>

enum {
    MAX_STANDING_JOBS = 64
};

struct fps_coordinator {
    fps_server *server;
    struct fps_worker_registry staff;
    struct fps_server_registry fleet;
    struct fps_job_owner owner;
    GPtrArray *jobs; /* live ones, oldest first */
    /* The runs that workers were last told of, and those whose shards must be kept. */
    struct fps_heartbeat_reply active, open;
    FPS_LIST(uint64_t) table_runs; /* of named tables */
    bool winding_down;
    atomic_bool wound_down;
    atomic_bool tick_posted;
};

static fps_live_job *job_at(const fps_coordinator *control, guint index)
{
    return control->jobs->pdata[index];
}

static fps_live_job *find_run(const fps_coordinator *control, uint64_t run)
{
    for (guint i = 0; run != 0 && i < control->jobs->len; i++)
        if (job_at(control, i)->run_id == run)
            return job_at(control, i);
    return NULL;
}

static void announce_runs(fps_coordinator *control, struct fps_heartbeat_reply *told,
                          struct fps_heartbeat_service *muster, enum fps_job_stage first,
                          enum fps_job_stage last)
{
    struct fps_heartbeat_reply news = {.generation = told->generation};
    if (told == &control->open)
        fps_list_copy(news.runs, control->table_runs);
    for (guint i = 0; i < control->jobs->len; i++)
        if (job_at(control, i)->stage >= first && job_at(control, i)->stage <= last)
            *fps_list_add(news.runs) = job_at(control, i)->run_id;
    bool same = news.runs.count == told->runs.count &&
                (news.runs.count == 0 ||
                 memcmp(news.runs.at, told->runs.at, news.runs.count * sizeof(uint64_t)) == 0);
    fps_list_clear(told->runs);
    *told = news;
    if (!same) {
        told->generation = fps_unique_number();
        fps_long_polls_wake(&muster->beats);
    }
}

/* Jobs that have a run. Those of streams never end, so they are to keep no other waiting. */
struct census {
    uint64_t passing, standing;
};

static uint64_t *count_of(struct census *census, const fps_live_job *job)
{
    return job->order->plan.stands ? &census->standing : &census->passing;
}

/* Counts those that are left. */
static struct census drop_ended_jobs(fps_coordinator *control)
{
    struct census running = {0};
    for (guint i = control->jobs->len; i-- > 0;) {
        fps_live_job *job = job_at(control, i);
        if (job->stage != FPS_JOB_ENDED && control->winding_down && control->server->config->local)
            fps_live_job_cancel(job, "the local run was stopped");
        *count_of(&running, job) += job->team != NULL;
        if (job->stage == FPS_JOB_ENDED)
            g_ptr_array_remove_index(control->jobs, i);
    }
    return running;
}

/* After anything that may have changed a job's stage: drops ended jobs, and lets queued ones in. */
static void tidy(void *self)
{
    fps_coordinator *control = self;
    struct census running = drop_ended_jobs(control);
    struct census most = {control->server->config->max_running_jobs, MAX_STANDING_JOBS};
    for (guint i = 0; i < control->jobs->len && !control->winding_down; i++) {
        fps_live_job *job = job_at(control, i);
        if (job->stage == FPS_JOB_QUEUED && *count_of(&running, job) < *count_of(&most, job) &&
            fps_live_job_is_ready(job)) {
            fps_live_job_open(job);
            ++*count_of(&running, job);
        }
    }
    announce_runs(control, &control->active, &control->staff.muster, FPS_JOB_ACTIVE,
                  FPS_JOB_ACTIVE);
    announce_runs(control, &control->open, &control->fleet.muster, FPS_JOB_OPENING, FPS_JOB_SAVING);
    control->wound_down = control->winding_down && running.passing + running.standing == 0;
}

static void on_outcome(void *self, const struct fps_shard_op_result *outcome)
{
    fps_coordinator *control = self;
    fps_live_job *job = find_run(control, outcome->run);
    if (job == NULL)
        return;
    enum fps_job_stage before = job->stage;
    fps_live_job_on_result(job, outcome);
    if (job->stage != before)
        tidy(control);
}

static void on_alarm(void *self, G_GNUC_UNUSED void *data)
{
    fps_coordinator *control = self;
    for (guint i = 0; i < control->jobs->len; i++)
        fps_live_job_on_timer(job_at(control, i), g_get_monotonic_time());
    tidy(control);
}

static void on_server_leaving(void *self, const struct fps_worker_entry *server, bool gone)
{
    fps_coordinator *control = self;
    g_autofree char *why =
        g_strdup_printf("server %s %s", server->name, gone ? "was lost" : "is stopping");
    for (guint i = 0; i < control->jobs->len; i++) {
        fps_live_job *job = job_at(control, i);
        job->changed = true;
        if (job->team != NULL && fps_shard_group_includes(job->team, server->id))
            (gone ? fps_live_job_roll_back : fps_live_job_checkpoint_and_suspend)(job, why);
    }
    if (control->server->registrar != NULL)
        fps_table_service_lose_server(control->server->registrar, server->id, gone);
    tidy(control);
}

static void on_hangup(void *self, void *connection)
{
    fps_coordinator *control = self;
    int64_t now_us = g_get_monotonic_time();
    fps_membership_hangup(&control->staff.muster.roster, GPOINTER_TO_UINT(connection), now_us);
    fps_membership_hangup(&control->fleet.muster.roster, GPOINTER_TO_UINT(connection), now_us);
}

static void serve_run(fps_coordinator *control, uint64_t run, fps_request *request,
                      void (*serve)(fps_live_job *, fps_request *))
{
    fps_live_job *job = find_run(control, run);
    if (job == NULL || job->stage != FPS_JOB_ACTIVE) {
        fps_request_refuse(request, FPS_STALE, "the run is over");
        return;
    }
    serve(job, request);
    if (job->stage != FPS_JOB_ACTIVE)
        tidy(control);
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

/* Takes a whole id. Cancelling a job that has ended does nothing. */
static void cancel(void *self, fps_request *request)
{
    fps_coordinator *control = self;
    for (guint i = 0; i < control->jobs->len; i++)
        if (strcmp(job_at(control, i)->order->submission.id,
                   ((const struct fps_job_query *)request->body)->id) == 0)
            fps_live_job_cancel(job_at(control, i), "on request");
    tidy(control);
    fps_request_reply(request, NULL);
}

static void serve_client(void *self, fps_request *request)
{
    fps_coordinator *control = self;
    const char *id = ((const struct fps_stream_batch *)request->body)->id;
    for (guint i = 0; i < control->jobs->len; i++) {
        fps_live_job *job = job_at(control, i);
        if (job->order->plan.stands && strcmp(job->order->submission.id, id) == 0) {
            fps_live_job_serve_client(job, request);
            return;
        }
    }
    fps_request_refuse(request, FPS_NOT_FOUND, "no such job is standing");
}

static void reply_with(fps_request *request, json_t *document)
{
    g_autofree char *json = fps_json_line(document);
    fps_request_reply(request, &(struct fps_json_reply){json});
}

static void status(void *self, fps_request *request)
{
    const fps_coordinator *control = self;
    reply_with(request, fps_cluster_status(&control->owner, control->jobs));
}

static void list_workers(void *self, fps_request *request)
{
    const fps_coordinator *control = self;
    reply_with(request, fps_cluster_status_workers(control->owner.roster, control->jobs));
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
    fps_coordinator *control = g_new(fps_coordinator, 1);
    GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)fps_live_job_free);
    *control = (fps_coordinator){
        .server = server,
        .staff = {.muster = {server, .news = &control->active},
                  .jobs = jobs,
                  .tidy = tidy,
                  .self = control},
        .fleet = {.muster = {server, .news = &control->open},
                  .loses = on_server_leaving,
                  .self = control},
        .owner = {server, &control->staff.muster.roster, &control->fleet, jobs, on_outcome, control,
                  fps_timer_new(server->control_lane, on_alarm, control)},
        .jobs = jobs,
    };
    fps_worker_registry_start(&control->staff, drained);
    fps_server_registry_start(&control->fleet);
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        fps_service_route(server->service, routes[i].method, server->control_lane,
                          routes[i].handler, control);
    fps_service_on_hangup(server->service, server->control_lane, on_hangup, control);
    return control;
}

static void enqueue(void *self, void *data)
{
    fps_coordinator *control = self;
    g_autoptr(fps_submitted_job) order = data;
    g_ptr_array_add(control->jobs, fps_live_job_new(&control->owner, order));
    tidy(control);
}

void fps_coordinator_enqueue(fps_coordinator *control, fps_submitted_job *order)
{
    fps_work_queue_post(control->server->control_lane, enqueue, control,
                        fps_submitted_job_ref(order));
}

/* Counted, since its answer may be taken before it has been signalled. */
struct claim {
    uint64_t run;
    bool undo;
    GMutex lock;
    GCond answered;
    GPtrArray *servers;
};

static void note_claim(void *self, void *data)
{
    fps_coordinator *control = self;
    struct claim *claim = data;
    size_t kept = 0;
    FPS_EACH (run, control->table_runs)
        if (*run != claim->run)
            control->table_runs.at[kept++] = *run;
    control->table_runs.count = kept;
    if (!claim->undo)
        *fps_list_add(control->table_runs) = claim->run;
    tidy(control);
    g_mutex_lock(&claim->lock);
    claim->servers = claim->undo ? NULL : fps_server_registry_usable(&control->fleet);
    g_cond_signal(&claim->answered);
    g_mutex_unlock(&claim->lock);
    g_atomic_rc_box_release(claim);
}

GPtrArray *fps_coordinator_claim_servers(fps_coordinator *control, uint64_t run)
{
    struct claim *claim = g_atomic_rc_box_dup(sizeof *claim, &(struct claim){.run = run});
    fps_work_queue_post(control->server->control_lane, note_claim, control,
                        g_atomic_rc_box_acquire(claim));
    g_mutex_lock(&claim->lock);
    while (claim->servers == NULL)
        g_cond_wait(&claim->answered, &claim->lock);
    GPtrArray *servers = claim->servers;
    g_mutex_unlock(&claim->lock);
    g_atomic_rc_box_release(claim);
    return servers;
}

void fps_coordinator_release_servers(fps_coordinator *control, uint64_t run)
{
    struct claim claim = {run, .undo = true};
    fps_work_queue_post(control->server->control_lane, note_claim, control,
                        g_atomic_rc_box_dup(sizeof claim, &claim));
}

static void tick(void *self, G_GNUC_UNUSED void *data)
{
    fps_coordinator *control = self;
    int64_t now_us = g_get_monotonic_time();
    fps_worker_registry_tick(&control->staff, now_us);
    fps_server_registry_tick(&control->fleet, now_us);
    tidy(control);
    for (guint i = 0; i < control->jobs->len; i++)
        fps_live_job_tick(job_at(control, i), now_us);
    if (control->server->monitor != NULL)
        fps_monitor_observe(control->server->monitor, &control->owner);
    control->tick_posted = false;
}

bool fps_coordinator_tick(fps_coordinator *control)
{
    if (atomic_exchange(&control->tick_posted, true))
        return false;
    fps_work_queue_post(control->server->control_lane, tick, control, NULL);
    return true;
}

/* `stop` is what running jobs are to do. */
static void stop_jobs(fps_coordinator *control, void (*stop)(fps_live_job *, const char *))
{
    control->winding_down = true;
    tidy(control);
    for (guint i = 0; i < control->jobs->len; i++)
        if (job_at(control, i)->team != NULL)
            stop(job_at(control, i), "the coordinator is stopping");
    tidy(control);
}

static void wind_down(void *self, G_GNUC_UNUSED void *data)
{
    stop_jobs(self, fps_live_job_checkpoint_and_suspend);
}

void fps_coordinator_begin_shutdown(fps_coordinator *control)
{
    fps_work_queue_post(control->server->control_lane, wind_down, control, NULL);
}

bool fps_coordinator_can_stop(const fps_coordinator *control)
{
    return control->wound_down;
}

static void halt(void *self, G_GNUC_UNUSED void *data)
{
    stop_jobs(self, fps_live_job_suspend);
    fps_server_registry_cancel_calls(&((fps_coordinator *)self)->fleet);
}

void fps_coordinator_halt(fps_coordinator *control)
{
    fps_timer_stop(control->owner.alarm);
    fps_work_queue_post(control->server->control_lane, halt, control, NULL);
}

void fps_coordinator_free(fps_coordinator *control)
{
    fps_timer_free(control->owner.alarm);
    fps_worker_registry_clear(&control->staff);
    fps_server_registry_clear(&control->fleet);
    g_ptr_array_unref(control->jobs);
    fps_list_clear(control->active.runs);
    fps_list_clear(control->open.runs);
    fps_list_clear(control->table_runs);
    g_free(control);
}
