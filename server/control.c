#include "server/control.h"

#include "server/desk.h"
#include "server/job.h"
#include "server/overview.h"

#include <string.h>

struct fps_control {
    fps_server *server;
    struct fps_roster roster;
    struct fps_job_owner owner;
    GPtrArray *jobs;            /* live ones, oldest first */
    struct fps_beat_reply news; /* the runs that workers were last told of */
    struct fps_polls beats;
    bool winding_down;
};

static fps_live_job *job_at(const fps_control *control, guint index)
{
    return control->jobs->pdata[index];
}

static fps_live_job *find_run(const fps_control *control, uint64_t run)
{
    for (guint i = 0; run != 0 && i < control->jobs->len; i++)
        if (job_at(control, i)->run_id == run)
            return job_at(control, i);
    return NULL;
}

static void announce_runs(fps_control *control)
{
    struct fps_beat_reply news = {.generation = control->news.generation};
    for (guint i = 0; i < control->jobs->len; i++)
        if (job_at(control, i)->stage == FPS_JOB_ACTIVE)
            *fps_list_add(news.runs) = job_at(control, i)->run_id;
    bool same = news.runs.count == control->news.runs.count &&
                (news.runs.count == 0 || memcmp(news.runs.at, control->news.runs.at,
                                                news.runs.count * sizeof(uint64_t)) == 0);
    fps_list_clear(control->news.runs);
    control->news = news;
    if (!same) {
        control->news.generation = fps_unique_number();
        fps_polls_wake(&control->beats);
    }
}

/* After anything that may have changed a job's stage: drops ended jobs, and lets queued ones in. */
static void tidy(fps_control *control)
{
    uint64_t running = 0;
    for (guint i = 0; i < control->jobs->len;) {
        fps_live_job *job = job_at(control, i);
        if (job->stage != FPS_JOB_ENDED && control->winding_down && control->server->config->local)
            fps_live_job_cancel(job, "the local run was stopped");
        if (job->stage == FPS_JOB_ENDED) {
            g_ptr_array_remove_index(control->jobs, i);
            continue;
        }
        if (job->stage == FPS_JOB_QUEUED && running < control->server->config->max_running_jobs &&
            !control->winding_down && fps_live_job_is_ready(job))
            fps_live_job_open(job);
        running += job->stage != FPS_JOB_QUEUED;
        i++;
    }
    announce_runs(control);
}

static void on_outcome(void *self, const struct fps_outcome *outcome)
{
    fps_control *control = self;
    fps_live_job *job = find_run(control, outcome->run);
    if (job == NULL) {
        fps_tables_close(control->server->tables, outcome->run); /* it may have only just opened */
        return;
    }
    enum fps_job_stage before = job->stage;
    fps_live_job_take_outcome(job, outcome);
    if (job->stage != before)
        tidy(control);
}

static void on_roster_change(void *self, const struct fps_worker_entry *worker,
                             enum fps_roster_change change)
{
    static const struct {
        const char *type, *news;
    } words[] = {
        [FPS_ROSTER_JOINED] = {"worker_joined", "joined"},
        [FPS_ROSTER_SUSPECTED] = {"worker_suspect", "has gone quiet"},
        [FPS_ROSTER_RECOVERED] = {"worker_recovered", "is back"},
        [FPS_ROSTER_DIED] = {"worker_dead", "is given up for dead"},
        [FPS_ROSTER_LEFT] = {"worker_left", "left"},
    };
    fps_control *control = self;
    fps_desk_event(control->server->desk, NULL, words[change].type,
                   json_pack("{ss}", "worker", worker->name), "worker %s %s", worker->name,
                   words[change].news);
    for (guint i = 0; i < control->jobs->len; i++) {
        fps_live_job *job = job_at(control, i);
        job->changed = true;
        if (job->stage == FPS_JOB_ACTIVE && change == FPS_ROSTER_JOINED)
            fps_live_job_worker_joined(job, worker);
        else if (job->stage == FPS_JOB_ACTIVE && worker->health == FPS_DEAD)
            fps_live_job_worker_lost(job, worker);
    }
    tidy(control);
}

static bool try_beat(void *self, fps_request *request, bool last_chance)
{
    const fps_control *control = self;
    const struct fps_beat *beat = request->body;
    const struct fps_worker_entry *worker = fps_roster_find(&control->roster, beat);
    if (worker == NULL) {
        fps_request_refuse(request, FPS_STALE, "the worker is no longer on the roster");
        return true;
    }
    struct fps_beat_reply reply = control->news;
    reply.worker = worker->id;
    reply.generation ^= worker->id;
    if (!last_chance && reply.generation == beat->generation)
        return false;
    fps_request_reply(request, &reply);
    return true;
}

static void beat(void *self, fps_request *request)
{
    fps_control *control = self;
    const struct fps_beat *heard = request->body;
    GError *error = NULL;
    if (fps_roster_beat(&control->roster, heard, request->peer.connection, g_get_monotonic_time(),
                        &error))
        fps_polls_serve(&control->beats, request,
                        MIN(heard->wait_ms, fps_roster_beat_ms(&control->roster)));
    else
        fps_request_fail(request, error);
}

static void leave(void *self, fps_request *request)
{
    fps_roster_leave(&((fps_control *)self)->roster, request->body);
    fps_request_reply(request, NULL);
}

static void on_hangup(void *self, void *connection)
{
    fps_roster_hangup(&((fps_control *)self)->roster, GPOINTER_TO_UINT(connection),
                      g_get_monotonic_time());
}

static void serve_run(fps_control *control, uint64_t run, fps_request *request,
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
    serve_run(self, ((const struct fps_fetch_request *)request->body)->run, request,
              fps_live_job_serve_fetch);
}

static void send_submission(fps_live_job *job, fps_request *request)
{
    fps_request_reply(request, &job->order->submission);
}

static void describe_run(void *self, fps_request *request)
{
    serve_run(self, ((const struct fps_run_query *)request->body)->run, request, send_submission);
}

/* Takes a whole id. Cancelling a job that has ended does nothing. */
static void cancel(void *self, fps_request *request)
{
    fps_control *control = self;
    for (guint i = 0; i < control->jobs->len; i++)
        if (strcmp(job_at(control, i)->order->submission.id,
                   ((const struct fps_job_query *)request->body)->id) == 0)
            fps_live_job_cancel(job_at(control, i), "on request");
    tidy(control);
    fps_request_reply(request, NULL);
}

static void reply_with(fps_request *request, json_t *document)
{
    g_autofree char *json = fps_json_line(document);
    fps_request_reply(request, &(struct fps_document){json});
}

static void status(void *self, fps_request *request)
{
    const fps_control *control = self;
    reply_with(request, fps_overview_status(control->server, &control->roster, control->jobs));
}

static void list_workers(void *self, fps_request *request)
{
    const fps_control *control = self;
    reply_with(request, fps_overview_workers(&control->roster, control->jobs));
}

fps_control *fps_control_new(fps_server *server)
{
    static const struct {
        enum fps_method method;
        fps_handler *handler;
    } routes[] = {
        {FPS_WORKER_BEAT, beat},          {FPS_WORKER_LEAVE, leave},
        {FPS_RUN_DESCRIBE, describe_run}, {FPS_TASK_NEXT, next_task},
        {FPS_UNIT_NEXT, next_units},      {FPS_JOB_CANCEL, cancel},
        {FPS_SERVER_STATUS, status},      {FPS_WORKER_LIST, list_workers},
    };
    fps_control *control = g_new(fps_control, 1);
    *control = (fps_control){
        .server = server,
        .roster = {(int64_t)(server->config->lease_seconds * 1e6), fps_unique_number(),
                   on_roster_change, .self = control},
        .owner = {server, &control->roster, on_outcome, control},
        .jobs = g_ptr_array_new_with_free_func((GDestroyNotify)fps_live_job_free),
        .beats = {.answer = try_beat, .self = control},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        fps_service_route(server->service, routes[i].method, server->control_lane,
                          routes[i].handler, control);
    fps_service_on_hangup(server->service, server->control_lane, on_hangup, control);
    return control;
}

static void enqueue(void *self, void *data)
{
    fps_control *control = self;
    g_autoptr(fps_order) order = data;
    g_ptr_array_add(control->jobs, fps_live_job_new(&control->owner, order));
    tidy(control);
}

void fps_control_enqueue(fps_control *control, fps_order *order)
{
    fps_lane_post(control->server->control_lane, enqueue, control, fps_order_ref(order));
}

static void tick(void *self, G_GNUC_UNUSED void *data)
{
    fps_control *control = self;
    int64_t now_us = g_get_monotonic_time();
    fps_roster_check(&control->roster, now_us);
    fps_polls_expire(&control->beats, now_us);
    tidy(control);
    for (guint i = 0; i < control->jobs->len; i++)
        fps_live_job_tick(job_at(control, i), now_us);
}

void fps_control_tick(fps_control *control)
{
    fps_lane_post(control->server->control_lane, tick, control, NULL);
}

static void wind_down(void *self, G_GNUC_UNUSED void *data)
{
    ((fps_control *)self)->winding_down = true;
    tidy(self);
}

void fps_control_wind_down(fps_control *control)
{
    fps_lane_post(control->server->control_lane, wind_down, control, NULL);
}

void fps_control_free(fps_control *control)
{
    fps_polls_dismiss(&control->beats, FPS_UNREACHABLE, "it is stopping");
    g_ptr_array_unref(control->jobs);
    fps_list_clear(control->news.runs);
    fps_roster_clear(&control->roster);
    g_free(control);
}
