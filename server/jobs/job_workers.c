/* A live job and its workers: who takes part, and their long polls. */
#include "server/jobs/job_private.h"
#include "server/users/worker_access.h"

enum {
    /* Long enough for the coordinator to notice a dead shard server before workers give up. */
    RETRY_TIMEOUT_LEASES = 2
};

static void lose_worker(fps_live_job *job, const struct fps_worker_entry *worker, const char *why)
{
    if ((job->announced || *why != '\0') && fps_run_has_worker(job->run, worker->id))
        fps_job_event(job, "job_lost_worker", json_pack("{ss}", "worker", worker->name),
                      "going on without worker %s%s%s", worker->name, *why != '\0' ? ": " : "",
                      why);
    fps_job_step(job, (struct fps_event){FPS_WORKER_LOST, .worker = worker->id});
}

/* A stream that waits for input gives its workers nothing to die of. */
static void count_death(fps_live_job *job, const struct fps_worker_entry *worker)
{
    if (worker->has_left || fps_run_awaits_input(job->run) ||
        fps_job_grant_of(job, worker->id) == NULL)
        return;
    fps_crashes_count_death(&job->crashes, worker->last_seen_us, g_get_monotonic_time());
    if (job->crashes.alone < FPS_MAX_CRASHES)
        return;
    g_autofree char *message = g_strdup_printf(
        "it keeps taking workers down: %d in a row have died while it ran alone and "
        "finished no round, the last of them %s",
        FPS_MAX_CRASHES, worker->name);
    fps_job_fail(job, message);
}

static void add_worker(fps_live_job *job, const struct fps_worker_entry *worker)
{
    const struct fps_grant *grant = fps_job_grant_of(job, worker->id);
    if (grant == NULL)
        return;
    json_object_del(job->excluded, worker->name);
    fps_job_step(job,
                 (struct fps_event){FPS_WORKER_JOINED, .worker = worker->id, .name = worker->name,
                                    .threads = grant->threads, .platform = &worker->platform});
}

void fps_live_job_on_worker(fps_live_job *job, const struct fps_worker_entry *worker)
{
    job->changed = true;
    if (worker->health == FPS_DEAD && job->stage == FPS_JOB_ACTIVE)
        count_death(job, worker);
    if (worker->health == FPS_DEAD || worker->drain_state == FPS_DRAINED)
        g_hash_table_remove(job->memory.grants, &worker->id);
    if (job->stage != FPS_JOB_ACTIVE ||
        !fps_holds_dataset(worker, job->submitted->job->input.dataset))
        return;
    if (worker->health == FPS_DEAD || worker->drain_state == FPS_DRAINED)
        g_hash_table_remove(job->absent, &worker->id);
    if (worker->health == FPS_DEAD)
        lose_worker(job, worker, "");
    else if (worker->drain_state != FPS_SERVING)
        fps_job_step(job, (struct fps_event){FPS_WORKER_DRAINING, .worker = worker->id});
    else if (!g_hash_table_contains(job->absent, &worker->id))
        add_worker(job, worker);
}

static const struct fps_worker_entry *find_living(const fps_live_job *job, uint64_t id)
{
    FPS_EACH (worker, job->owner->membership->workers)
        if (worker->id == id && worker->health != FPS_DEAD)
            return worker;
    return NULL;
}

static void exclude_worker(fps_live_job *job, const struct fps_worker_entry *worker,
                           const char *why)
{
    g_hash_table_insert(job->absent, g_memdup2(&worker->id, sizeof worker->id),
                        g_strdup_printf("%s: %s", worker->name, why));
    if (job->submitted->job->input.dataset != NULL)
        json_object_set_new(job->excluded, worker->name, fps_json_text(why));
    lose_worker(job, worker, why);
}

static void update_availability(fps_live_job *job, const struct fps_task_request *asked)
{
    bool unavailable = *asked->unavailable != '\0';
    const struct fps_worker_entry *worker =
        unavailable != g_hash_table_contains(job->absent, &asked->worker)
            ? find_living(job, asked->worker)
            : NULL;
    if (worker != NULL && unavailable) {
        exclude_worker(job, worker, asked->unavailable);
    } else if (worker != NULL) {
        g_hash_table_remove(job->absent, &worker->id);
        fps_live_job_on_worker(job, worker);
    }
}

bool fps_live_job_is_caller(const fps_live_job *job, uint64_t worker,
                            const struct fps_principal *caller)
{
    const struct fps_worker_entry *entry =
        caller->role != FPS_ROLE_ADMIN ? find_living(job, worker) : NULL;
    return entry == NULL || strcmp(entry->user, caller->user->name) == 0;
}

static void allow_blob(const fps_live_job *job, const fps_request *request,
                       const struct fps_digest *digest)
{
    fps_worker_access_allow(job->owner->server->worker_access, job->run_id, &request->caller,
                            digest);
}

static void allow_unit(const fps_live_job *job, const fps_request *request, uint64_t unit)
{
    allow_blob(job, request, &job->submitted->plan.units.at[unit].digest);
}

/* A site also needs the schema under which it reads its data. */
static void allow_plan(const fps_live_job *job, const fps_request *request)
{
    const struct fps_plan *plan = &job->submitted->plan;
    allow_blob(job, request, &job->submitted->submission.plan);
    FPS_EACH (artifact, plan->artifacts)
        if (fps_plan_is_federated(plan) && job->submitted->job->app->sites != NULL &&
            strcmp(artifact->name, job->submitted->job->app->sites->schema_artifact) == 0)
            allow_blob(job, request, &artifact->digest);
}

bool fps_job_try_describe(void *self, fps_request *request, bool last_chance)
{
    const fps_live_job *job = self;
    uint64_t id = ((const struct fps_run_query *)request->body)->worker;
    const struct fps_grant *grant = fps_job_grant_of(job, id);
    const struct fps_worker_entry *worker = grant != NULL ? find_living(job, id) : NULL;
    struct fps_run_description run = {0};
    if (worker != NULL)
        run = (struct fps_run_description){
            job->submitted->submission,
            (uint64_t)(RETRY_TIMEOUT_LEASES * job->owner->server->config->lease_seconds * 1000),
            grant->threads,
            grant->run_bytes,
            grant->size_bytes,
            worker->available_bytes};
    run.submission.replay_log = NULL;
    run.submission.inputs.count = 0;
    run.submission.owner = (char *)job->share.owner;
    if (worker != NULL)
        allow_plan(job, request);
    if (worker != NULL || last_chance)
        fps_request_reply(request, &run);
    return worker != NULL || last_chance;
}

void fps_live_job_describe(fps_live_job *job, fps_request *request)
{
    fps_long_polls_serve(&job->grant_polls, request,
                         ((const struct fps_run_query *)request->body)->wait_ms);
}

void fps_live_job_serve_map(fps_live_job *job, fps_request *request)
{
    if (!fps_worker_access_has_run(job->owner->server->worker_access, &request->caller,
                                   job->run_id)) {
        fps_request_refuse(request, FPS_DENIED, "this worker has no part in the run");
        return;
    }
    struct fps_shard_map map = {0};
    fps_table_run_map(fps_job_tables_run(job->tables), NULL, &map);
    fps_request_reply(request, &map);
    fps_wire_clear(&fps_shard_map_schema, &map);
}

bool fps_job_try_task(void *self, fps_request *request, bool last_chance)
{
    fps_live_job *job = self;
    const struct fps_task_request *asked = request->body;
    const struct fps_task *task = fps_run_task(job->run, asked->worker, g_get_monotonic_time());
    if (task == NULL && !last_chance)
        return false;
    struct fps_task reply = task != NULL ? *task : (struct fps_task){0};
    FPS_EACH (unit, reply.units)
        allow_unit(job, request, *unit);
    reply.owner_weight = job->share.weight;
    reply.map_version = fps_table_run_map_version(fps_job_tables_run(job->tables));
    fps_request_reply(request, &reply);
    return true;
}

bool fps_job_try_push(void *self, fps_request *request, bool last_chance)
{
    fps_live_job *job = self;
    const struct fps_reservation *asked = request->body;
    bool granted = fps_run_may_push(job->run, asked->worker, asked->attempt);
    if (granted || last_chance)
        fps_request_reply(request, &(struct fps_reservation){.granted = granted});
    return granted || last_chance;
}

bool fps_job_try_prefetch(void *self, fps_request *request, bool last_chance)
{
    const fps_live_job *job = self;
    const struct fps_prefetch_request *asked = request->body;
    struct fps_prefetch_reply wanted = {0};
    fps_run_prefetch(job->run, asked->worker, &wanted);
    FPS_EACH (unit, wanted.units)
        allow_unit(job, request, *unit);
    bool answer = wanted.units.count > 0 || wanted.cancelled > asked->cancelled || last_chance;
    if (answer)
        fps_request_reply(request, &wanted);
    fps_list_clear(wanted.units);
    return answer;
}

static void serve_long_poll(const fps_live_job *job, struct fps_long_polls *polls,
                            fps_request *request, uint64_t wait_ms)
{
    if (job->stage == FPS_JOB_ACTIVE)
        fps_long_polls_serve(polls, request, wait_ms);
    else
        fps_request_refuse(request, FPS_STALE, "the run is over");
}

void fps_live_job_serve_task(fps_live_job *job, fps_request *request)
{
    const struct fps_task_request *asked = request->body;
    update_availability(job, asked);
    if (asked->report.attempt != 0)
        fps_job_step(job, (struct fps_event){FPS_REPORTED, .worker = asked->worker,
                                             .report = &asked->report});
    serve_long_poll(job, &job->task_polls, request, asked->wait_ms);
}

void fps_live_job_serve_reservation(fps_live_job *job, fps_request *request)
{
    const struct fps_reservation *asked = request->body;
    fps_job_step(job, (struct fps_event){FPS_PUSH_WANTED, .worker = asked->worker,
                                         .reservation = asked, .servers = job->servers});
    serve_long_poll(job, &job->push_polls, request, asked->wait_ms);
}

void fps_live_job_serve_prefetch(fps_live_job *job, fps_request *request)
{
    const struct fps_prefetch_request *asked = request->body;
    const struct fps_worker_entry *failed =
        *asked->error != '\0' ? find_living(job, asked->worker) : NULL;
    if (failed != NULL && (!fps_run_has_worker(job->run, failed->id) ||
                           fps_run_survives_worker_error(job->run, asked)))
        exclude_worker(job, failed, asked->error);
    else if (asked->loaded.count > 0 || asked->site.records > 0 || failed != NULL)
        fps_job_step(job,
                     (struct fps_event){FPS_FETCHED, .worker = asked->worker, .fetched = asked});
    serve_long_poll(job, &job->prefetch_polls, request, asked->wait_ms);
}
