/* A simulated worker: the product's run state, driven by replies instead of by blocking calls. */
#include "common/base/clock.h"
#include "tests/sim/sim_private.h"
#include "tests/support/support.h"

#define DEFAULT_UNIT_SECONDS 0.01
#define FIXED_CPU_SECONDS 1e-3 /* of each attempt, for pulling and pushing */
#define MOVED_PAUSE_SECONDS 0.01
#define RETRY_PAUSE_SECONDS 0.25

struct timer {
    struct sim_worker *worker;
    uint64_t run, computing;
};

static void set_timer(sim *cluster, struct sim_worker *worker, double seconds,
                      sim_event_fn *handler)
{
    sim_after(
        cluster, seconds, handler,
        g_memdup2(&(struct timer){worker, worker->run, worker->computing}, sizeof(struct timer)),
        g_free);
}

/* The worker that set a timer, or NULL if that worker has since died or joined another run. */
static struct sim_worker *timer_worker(const struct timer *timer)
{
    return timer->worker->run == timer->run && !timer->worker->dead ? timer->worker : NULL;
}

static void abort_unless(const sim *cluster, bool ok, GError *const *error)
{
    if (!ok)
        sim_abort(cluster, (*error)->message);
}

static double lap(const sim *cluster, struct sim_worker *worker)
{
    double seconds = fps_seconds(cluster->now_us - worker->lap_start_us);
    worker->lap_start_us = cluster->now_us;
    return seconds;
}

static void poll_for_task(sim *cluster, struct sim_worker *worker)
{
    sim_call(cluster, &worker->task_caller, FPS_TASK_NEXT,
             &(struct fps_task_request){worker->run, worker->id, .report = worker->report});
    fps_wire_clear(&fps_report_schema, &worker->report);
}

static void give_up(sim *cluster, struct sim_worker *worker)
{
    fps_wire_clear(&fps_report_schema, &worker->report);
    poll_for_task(cluster, worker);
}

/* Sends a server its next pull or push. False if none is left. */
static bool send_next(sim *cluster, struct sim_worker *worker, size_t server)
{
    struct fps_pull pull = {.run = worker->run};
    struct fps_push push = {.run = worker->run};
    if (worker->is_pushing ? !fps_run_state_next_push(worker->run_state, server, &push)
                           : !fps_run_state_next_pull(worker->run_state, server, &pull))
        return false;
    worker->sent[server] = worker->is_pushing ? push.chunks : pull.chunks;
    cluster->history.pushed_bytes += fps_chunks_bytes(&push.chunks);
    FPS_EACH (chunk, pull.chunks)
        cluster->history.masks_sent += chunk->mask != NULL;
    sim_call(cluster, &worker->shard_callers[server],
             worker->is_pushing ? FPS_TABLE_PUSH : FPS_TABLE_PULL,
             worker->is_pushing ? (void *)&push : &pull);
    return true;
}

static void compute(sim *cluster, struct sim_worker *worker);

/* Sends what is left of the outbox, and goes on once nothing is. */
static void transfer(sim *cluster, struct sim_worker *worker)
{
    worker->refusal = FPS_OK;
    if (worker->map.version < worker->task.map_version) {
        sim_call(cluster, &worker->aside_caller, FPS_RUN_MAP,
                 &(struct fps_run_query){.run = worker->run});
    } else if (fps_outbox_route(fps_run_state_outbox(worker->run_state), &worker->map)) {
        for (size_t server = 0; server < SIM_MAX_SERVERS; server++)
            worker->busy += send_next(cluster, worker, server);
    } else if (worker->is_pushing) {
        worker->report.push_seconds = lap(cluster, worker);
        poll_for_task(cluster, worker);
    } else {
        compute(cluster, worker);
    }
}

static void on_paused(sim *cluster, void *timer)
{
    if (timer_worker(timer) != NULL)
        transfer(cluster, timer_worker(timer));
}

static void on_aside_reply(sim *cluster, struct sim_caller *caller, enum fps_status status,
                           GBytes *body)
{
    struct sim_worker *worker = caller->worker;
    uint64_t version = worker->map.version;
    if (status != FPS_OK)
        return; /* the run is over */
    if (caller->method == FPS_RUN_MAP) {
        fps_wire_clear(&fps_shard_map_schema, &worker->map);
        g_assert(fps_wire_decode(&fps_shard_map_schema, body, NULL, &worker->map, NULL));
    } else {
        worker->report.waited_seconds = lap(cluster, worker);
    }
    if (caller->method != FPS_RUN_MAP || worker->map.version != version)
        transfer(cluster, worker);
    else if (worker->refusal == FPS_STALE)
        give_up(cluster, worker);
    else
        set_timer(cluster, worker,
                  worker->refusal == FPS_MOVED ? MOVED_PAUSE_SECONDS : RETRY_PAUSE_SECONDS,
                  on_paused);
}

static void on_computed(sim *cluster, void *timer)
{
    struct sim_worker *worker = timer_worker(timer);
    if (worker == NULL || worker->computing != ((struct timer *)timer)->computing)
        return;
    worker->computing = 0;
    worker->is_pushing = true;
    lap(cluster, worker);
    struct fps_reservation request = {worker->run, worker->id, worker->task.attempt,
                                      .bytes = fps_run_state_summed_bytes(worker->run_state)};
    if (worker->report.error != NULL)
        poll_for_task(cluster, worker);
    else if (worker->task.free_push_bytes > 0 && request.bytes > worker->task.free_push_bytes)
        sim_call(cluster, &worker->aside_caller, FPS_TASK_RESERVE, &request);
    else
        transfer(cluster, worker);
}

static double jitter(sim *cluster)
{
    return 1 + cluster->options.noise * (2 * fps_random_real(&cluster->random) - 1);
}

/* Simulates the times of as many units as begin within the task's budget. */
static void time_units(sim *cluster, struct sim_worker *worker)
{
    const struct fps_task *task = &worker->task;
    struct fps_report *report = &worker->report;
    double slowdown =
        jitter(cluster) / worker->speed / (double)MIN(worker->threads, task->units.count);
    FPS_EACH (unit, task->units) {
        if (report->cpu_seconds.count == fps_run_state_units(worker->run_state))
            break;
        if (task->budget_seconds > 0 && report->compute_seconds > task->budget_seconds &&
            report->cpu_seconds.count >= worker->threads)
            break;
        double seconds = cluster->options.unit_seconds != NULL
                             ? cluster->options.unit_seconds(&cluster->plan->units.at[*unit])
                             : DEFAULT_UNIT_SECONDS;
        seconds *= jitter(cluster) * (task->work_fraction > 0 ? task->work_fraction : 1);
        *fps_list_add(report->cpu_seconds) = seconds;
        report->compute_seconds += seconds * slowdown;
    }
}

static void maybe_stall(sim *cluster, struct sim_worker *worker)
{
    if (cluster->options.stall == 0 || fps_random_real(&cluster->random) >= cluster->options.stall)
        return;
    cluster->history.stalls++;
    worker->report.compute_seconds += cluster->options.stall_seconds;
    worker->stall_end_us = cluster->now_us + (int64_t)(cluster->options.stall_seconds * 1e6);
}

static void on_aborted(sim *cluster, void *timer)
{
    struct sim_worker *worker = timer_worker(timer);
    if (worker == NULL)
        return;
    cluster->history.aborted++;
    give_up(cluster, worker);
}

/* A stalled worker notices the cancellation only when its stall ends. */
static void check_cancellation(sim *cluster, struct sim_worker *worker)
{
    if (worker->computing == 0 || worker->prefetch.cancelled != worker->task.attempt)
        return;
    worker->computing = 0;
    set_timer(cluster, worker, fps_seconds(MAX(worker->stall_end_us - cluster->now_us, 0)),
              on_aborted);
}

/* Units run in a random order, on random threads. */
static void compute(sim *cluster, struct sim_worker *worker)
{
    struct fps_report *report = &worker->report;
    report->pull_seconds = lap(cluster, worker);
    time_units(cluster, worker);
    maybe_stall(cluster, worker);
    worker->computing = ++cluster->last_number;
    size_t count = report->cpu_seconds.count;
    size_t offset = fps_random_below(&cluster->random, count);
    GError *error = NULL;
    bool ok = true;
    for (size_t n = 0; n < count && ok; n++) {
        size_t i = (n + offset) % count;
        unsigned thread = (unsigned)fps_random_below(&cluster->random, worker->threads);
        ok = fps_run_state_update(worker->run_state, i, thread, &error);
    }
    if (!ok || !fps_run_state_finish(worker->run_state, report, &error))
        report->error = g_strdup(error->message);
    else if (worker->tamper != NULL)
        worker->tamper(&fps_run_state_outbox(worker->run_state)->chunks, report);
    g_clear_error(&error);
    set_timer(cluster, worker, report->compute_seconds + FIXED_CPU_SECONDS / worker->speed,
              on_computed);
    check_cancellation(cluster, worker);
}

/* Returns the bytes that had to be fetched. */
static uint64_t load(const sim *cluster, struct sim_worker *worker, const uint64_t *units,
                     size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        if (g_hash_table_add(worker->loaded_units, GSIZE_TO_POINTER(units[i] + 1)))
            bytes += cluster->plan->units.at[units[i]].size_bytes;
    return bytes;
}

static void on_loaded(sim *cluster, void *timer)
{
    struct sim_worker *worker = timer_worker(timer);
    if (worker == NULL)
        return;
    worker->report.load_seconds = lap(cluster, worker);
    worker->is_pushing = false;
    transfer(cluster, worker);
}

static GBytes *input_of(void *self, uint64_t unit, G_GNUC_UNUSED GError **error)
{
    const struct sim_worker *worker = self;
    return g_bytes_ref(worker->site != NULL && unit < FPS_MAX_SITES
                           ? worker->site->input
                           : app_runner_unit(worker->job, unit));
}

static void on_task(sim *cluster, struct sim_caller *caller, enum fps_status status, GBytes *body)
{
    struct sim_worker *worker = caller->worker;
    struct fps_task *task = &worker->task;
    if (status != FPS_OK)
        return; /* the run is over */
    GError *error = NULL;
    fps_wire_clear(&fps_task_schema, task);
    abort_unless(cluster, fps_wire_decode(&fps_task_schema, body, NULL, task, &error), &error);
    worker->job = cluster->job;
    struct fps_unit_inputs inputs = {input_of, worker};
    abort_unless(cluster, fps_run_state_begin(worker->run_state, task, inputs, &error), &error);
    uint64_t bytes = load(cluster, worker, task->units.at, task->units.count);
    worker->report =
        (struct fps_report){.attempt = task->attempt, .passes = 1, .loaded_bytes = bytes};
    lap(cluster, worker);
    set_timer(cluster, worker, bytes > 0 ? sim_transfer_seconds(cluster, bytes) : 0, on_loaded);
}

static void insert_rows(sim *cluster, struct sim_worker *worker, struct fps_chunks asked,
                        GBytes *body)
{
    GError *error = NULL;
    struct fps_rows_reply reply = {0};
    abort_unless(cluster,
                 fps_wire_decode(&fps_rows_reply_schema, body, NULL, &reply, &error) &&
                     fps_run_state_insert(worker->run_state, &(struct fps_pull){.chunks = asked},
                                          &reply, &error),
                 &error);
    worker->report.pulled_bytes += fps_chunks_bytes(&reply.chunks);
    FPS_EACH (chunk, reply.chunks)
        cluster->history.states_pulled += chunk->table == cluster->plan->tables.count;
    fps_chunks_clear(&reply.chunks);
}

static void on_shard_reply(sim *cluster, struct sim_caller *caller, enum fps_status status,
                           GBytes *body)
{
    struct sim_worker *worker = caller->worker;
    size_t server = caller->route.server;
    if (status == FPS_OK && worker->is_pushing)
        fps_run_state_pushed(worker->run_state, &(struct fps_push){.chunks = worker->sent[server]});
    else if (status == FPS_OK)
        insert_rows(cluster, worker, worker->sent[server], body);
    else if (status == FPS_STALE || status == FPS_MOVED || status == FPS_UNREACHABLE)
        worker->refusal = status;
    else if (worker->tamper != NULL)
        worker->refusal = FPS_INVALID;
    else
        sim_abort(cluster, test_format("%s failed", fps_methods[caller->method].name));
    fps_list_clear(worker->sent[server]);
    if ((status == FPS_OK && send_next(cluster, worker, server)) || --worker->busy > 0)
        return;
    if (worker->refusal == FPS_OK)
        transfer(cluster, worker);
    else if (worker->refusal == FPS_INVALID)
        poll_for_task(cluster, worker);
    else
        sim_call(cluster, &worker->aside_caller, FPS_RUN_MAP,
                 &(struct fps_run_query){.run = worker->run});
}

static void on_prefetched(sim *cluster, void *timer)
{
    struct sim_worker *worker = timer_worker(timer);
    if (worker != NULL)
        sim_call(cluster, &worker->prefetch_caller, FPS_UNIT_NEXT, &worker->prefetch);
}

static void on_prefetch_reply(sim *cluster, struct sim_caller *caller, enum fps_status status,
                              GBytes *body)
{
    struct fps_prefetch_request *request = &caller->worker->prefetch;
    struct fps_prefetch_reply reply = {0};
    if (status != FPS_OK || !fps_wire_decode(&fps_prefetch_reply_schema, body, NULL, &reply, NULL))
        return;
    request->cancelled = MAX(request->cancelled, reply.cancelled);
    check_cancellation(cluster, caller->worker);
    fps_list_copy(request->loaded, reply.units);
    request->bytes = load(cluster, caller->worker, reply.units.at, reply.units.count);
    request->seconds = sim_transfer_seconds(cluster, request->bytes);
    fps_list_clear(reply.units);
    set_timer(cluster, caller->worker, request->seconds, on_prefetched);
}

void sim_worker_clear(struct sim_worker *worker)
{
    sim_cancel_call(&worker->task_caller);
    sim_cancel_call(&worker->prefetch_caller);
    sim_cancel_call(&worker->aside_caller);
    for (size_t s = 0; s < SIM_MAX_SERVERS; s++) {
        sim_cancel_call(&worker->shard_callers[s]);
        fps_list_clear(worker->sent[s]);
    }
    worker->busy = worker->computing = worker->cancelled = 0;
    g_clear_pointer(&worker->run_state, fps_run_state_free);
    g_clear_pointer(&worker->loaded_units, g_hash_table_unref);
    fps_wire_clear(&fps_task_schema, &worker->task);
    fps_wire_clear(&fps_report_schema, &worker->report);
    fps_wire_clear(&fps_prefetch_request_schema, &worker->prefetch);
    fps_wire_clear(&fps_shard_map_schema, &worker->map);
    worker->task_poll = worker->prefetch_poll = worker->push_poll = (struct sim_message){0};
}

void sim_worker_join(sim *cluster, struct sim_worker *worker)
{
    sim_worker_clear(worker);
    worker->run = cluster->run_id;
    worker->loaded_units = g_hash_table_new(NULL, NULL);
    for (size_t s = 0; s < SIM_MAX_SERVERS; s++)
        worker->shard_callers[s] =
            (struct sim_caller){.on_reply = on_shard_reply, .worker = worker, .route.server = s};
    worker->run_state =
        fps_run_state_new(cluster->job->job, cluster->plan,
                          (struct fps_worker_env){.threads = worker->threads,
                                                  .memory_bytes = cluster->options.memory_bytes},
                          NULL);
    worker->task_caller = (struct sim_caller){.on_reply = on_task, .worker = worker};
    worker->aside_caller = (struct sim_caller){.on_reply = on_aside_reply, .worker = worker};
    worker->prefetch_caller = (struct sim_caller){.on_reply = on_prefetch_reply, .worker = worker};
    worker->prefetch = (struct fps_prefetch_request){
        .run = worker->run,
        .worker = worker->id,
        .site.records = worker->site != NULL ? worker->site->records : 0};
    poll_for_task(cluster, worker);
    sim_call(cluster, &worker->prefetch_caller, FPS_UNIT_NEXT, &worker->prefetch);
}
