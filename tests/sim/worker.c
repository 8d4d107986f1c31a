/* A simulated worker: the product's workspace, driven by replies instead of by blocking calls. */
#include "common/base/clock.h"
#include "tests/sim/sim_private.h"
#include "tests/support/support.h"

#define DEFAULT_UNIT_SECONDS 0.01
#define FIXED_CPU_SECONDS 1e-3 /* of each attempt, for pulling and pushing */

struct alarm {
    struct sim_worker *worker;
    uint64_t run, computing;
};

static void set_alarm(sim *cluster, struct sim_worker *worker, double seconds, sim_event_fn *ring)
{
    sim_after(
        cluster, seconds, ring,
        g_memdup2(&(struct alarm){worker, worker->run, worker->computing}, sizeof(struct alarm)),
        g_free);
}

/* The worker that set an alarm, unless it has died or moved on to another run since. */
static struct sim_worker *woken(const struct alarm *alarm)
{
    return alarm->worker->run == alarm->run && !alarm->worker->dead ? alarm->worker : NULL;
}

/* Not an assertion of Check's, each of which costs a write to a file. */
static void insist(const sim *cluster, bool ok, GError *const *error)
{
    if (!ok)
        ck_abort_msg("seed %" G_GUINT64_FORMAT ": %s", cluster->options.seed, (*error)->message);
}

static double lap(const sim *cluster, struct sim_worker *worker)
{
    double seconds = fps_seconds(cluster->now_us - worker->mark_us);
    worker->mark_us = cluster->now_us;
    return seconds;
}

static void drop_pushes(struct sim_worker *worker)
{
    for (size_t s = 0; s < SIM_MAX_SERVERS; s++) {
        fps_pushes_clear(&worker->pushes[s]);
        worker->pushed[s] = 0;
    }
}

static void poll_for_task(sim *cluster, struct sim_worker *worker)
{
    sim_call(cluster, &worker->rounds, FPS_TASK_NEXT,
             &(struct fps_task_request){worker->run, worker->id, .report = worker->report});
    fps_wire_clear(&fps_report_schema, &worker->report);
    drop_pushes(worker);
    worker->refused = false;
}

/* False if the server has had them all. */
static bool push_next(sim *cluster, struct sim_worker *worker, size_t place)
{
    if (worker->pushed[place] == worker->pushes[place].list.count)
        return false;
    struct fps_push *push = &worker->pushes[place].list.at[worker->pushed[place]++];
    push->run = worker->run;
    cluster->history.pushed_bytes += fps_chunk_batch_bytes(&push->batch);
    sim_call(cluster, &worker->shards[place], FPS_TABLE_PUSH, push);
    return true;
}

static void pushed_all(sim *cluster, struct sim_worker *worker)
{
    worker->report.push_seconds = lap(cluster, worker);
    poll_for_task(cluster, worker);
}

static void computed(sim *cluster, void *alarm)
{
    struct sim_worker *worker = woken(alarm);
    if (worker == NULL || worker->computing != ((struct alarm *)alarm)->computing)
        return;
    worker->computing = 0;
    lap(cluster, worker);
    for (size_t place = 0; place < worker->servers; place++)
        worker->busy += push_next(cluster, worker, place);
    if (worker->busy == 0)
        pushed_all(cluster, worker);
}

static double jitter(sim *cluster)
{
    return 1 + cluster->options.noise * (2 * fps_random_real(&cluster->random) - 1);
}

/* Makes up the times of as many units as begin within the task's budget. */
static void time_units(sim *cluster, struct sim_worker *worker)
{
    const struct fps_task *task = &worker->task;
    struct fps_report *report = &worker->report;
    double stretch =
        jitter(cluster) / worker->speed / (double)MIN(worker->threads, task->units.count);
    FPS_EACH (unit, task->units) {
        if (report->cpu_seconds.count == fps_run_state_units(worker->workspace))
            break;
        if (task->budget_seconds > 0 && report->compute_seconds > task->budget_seconds &&
            report->cpu_seconds.count >= worker->threads)
            break;
        double seconds = cluster->options.unit_seconds != NULL
                             ? cluster->options.unit_seconds(&cluster->plan->units.at[*unit])
                             : DEFAULT_UNIT_SECONDS;
        seconds *= jitter(cluster) * (task->work_fraction > 0 ? task->work_fraction : 1);
        *fps_list_add(report->cpu_seconds) = seconds;
        report->compute_seconds += seconds * stretch;
    }
}

static void maybe_stall(sim *cluster, struct sim_worker *worker)
{
    if (cluster->options.stall == 0 || fps_random_real(&cluster->random) >= cluster->options.stall)
        return;
    cluster->history.stalls++;
    worker->report.compute_seconds += cluster->options.stall_seconds;
    worker->thaws_us = cluster->now_us + (int64_t)(cluster->options.stall_seconds * 1e6);
}

static void gave_up(sim *cluster, void *alarm)
{
    struct sim_worker *worker = woken(alarm);
    if (worker == NULL)
        return;
    cluster->history.given_up++;
    fps_wire_clear(&fps_report_schema, &worker->report);
    poll_for_task(cluster, worker);
}

/* A worker that is frozen hears nothing until it thaws. */
static void heed_cancellation(sim *cluster, struct sim_worker *worker)
{
    if (worker->computing == 0 || worker->fetched.cancelled != worker->task.attempt)
        return;
    worker->computing = 0;
    set_alarm(cluster, worker, fps_seconds(MAX(worker->thaws_us - cluster->now_us, 0)), gave_up);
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
        ok = fps_run_state_update(worker->workspace, i, thread, &error);
    }
    if (!ok || !fps_run_state_finish(worker->workspace, worker->pushes, report, &error))
        report->error = g_strdup(error->message);
    else if (worker->lie != NULL)
        worker->lie(worker->pushes, report);
    g_clear_error(&error);
    set_alarm(cluster, worker, report->compute_seconds + FIXED_CPU_SECONDS / worker->speed,
              computed);
    heed_cancellation(cluster, worker);
}

/* False if nothing more is needed from the server. */
static bool pull_next(sim *cluster, struct sim_worker *worker, size_t place)
{
    struct fps_pull pull = {.run = worker->run};
    bool needed = fps_run_state_next_pull(worker->workspace, place, &pull);
    if (needed)
        sim_call(cluster, &worker->shards[place], FPS_TABLE_PULL, &pull);
    FPS_EACH (range, pull.ranges)
        cluster->history.masks_sent += range->mask != NULL;
    fps_wire_clear(&fps_pull_schema, &pull);
    return needed;
}

/* Returns the bytes that had to be fetched. */
static uint64_t load(const sim *cluster, struct sim_worker *worker, const uint64_t *units,
                     size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        if (g_hash_table_add(worker->inputs_held, GSIZE_TO_POINTER(units[i] + 1)))
            bytes += cluster->plan->units.at[units[i]].size_bytes;
    return bytes;
}

static void loaded(sim *cluster, void *alarm)
{
    struct sim_worker *worker = woken(alarm);
    if (worker == NULL)
        return;
    worker->report.load_seconds = lap(cluster, worker);
    for (size_t place = 0; place < worker->servers; place++)
        worker->busy += pull_next(cluster, worker, place);
    if (worker->busy == 0)
        compute(cluster, worker);
}

static void on_task(sim *cluster, struct sim_caller *caller, enum fps_status status, GBytes *body)
{
    struct sim_worker *worker = caller->worker;
    struct fps_task *task = &worker->task;
    if (status != FPS_OK)
        return; /* the run is over */
    GError *error = NULL;
    fps_wire_clear(&fps_task_schema, task);
    insist(cluster, fps_wire_decode(&fps_task_schema, body, NULL, task, &error), &error);
    worker->task_inputs = g_renew(GBytes *, worker->task_inputs, task->units.count);
    for (size_t i = 0; i < task->units.count; i++)
        worker->task_inputs[i] = cluster->plan->units.at[task->units.at[i]].at_site
                                     ? worker->site->input
                                     : direct_unit(cluster->job, task->units.at[i]);
    insist(cluster, fps_run_state_begin(worker->workspace, task, worker->task_inputs, &error),
           &error);
    uint64_t bytes = load(cluster, worker, task->units.at, task->units.count);
    worker->report =
        (struct fps_report){.attempt = task->attempt, .passes = 1, .loaded_bytes = bytes};
    lap(cluster, worker);
    set_alarm(cluster, worker, bytes > 0 ? sim_transfer_seconds(cluster, bytes) : 0, loaded);
}

static bool take_rows(sim *cluster, struct sim_worker *worker, size_t place, GBytes *body)
{
    GError *error = NULL;
    struct fps_chunk_batch batch = {0};
    insist(cluster,
           fps_wire_decode(&fps_chunk_batch_schema, body, NULL, &batch, &error) &&
               fps_run_state_insert(worker->workspace, place, &batch, &error),
           &error);
    worker->report.pulled_bytes += fps_chunk_batch_bytes(&batch);
    cluster->history.states_pulled += batch.states.count;
    fps_chunk_batch_clear(&batch);
    return pull_next(cluster, worker, place);
}

static void on_shard_reply(sim *cluster, struct sim_caller *caller, enum fps_status status,
                           GBytes *body)
{
    struct sim_worker *worker = caller->worker;
    size_t place = (size_t)(caller - worker->shards);
    bool pulling = caller->method == FPS_TABLE_PULL;
    if (status != FPS_OK && status != FPS_STALE)
        ck_abort_msg("seed %" G_GUINT64_FORMAT ": %s failed", cluster->options.seed,
                     fps_methods[caller->method].name);
    worker->refused |= status != FPS_OK;
    bool goes_on = status == FPS_OK && (pulling ? take_rows(cluster, worker, place, body)
                                                : push_next(cluster, worker, place));
    if (goes_on || --worker->busy > 0)
        return;
    if (worker->refused) {
        fps_wire_clear(&fps_report_schema, &worker->report);
        poll_for_task(cluster, worker);
    } else {
        (pulling ? compute : pushed_all)(cluster, worker);
    }
}

static void fetched(sim *cluster, void *alarm)
{
    struct sim_worker *worker = woken(alarm);
    if (worker != NULL)
        sim_call(cluster, &worker->inputs, FPS_UNIT_NEXT, &worker->fetched);
}

static void on_input_reply(sim *cluster, struct sim_caller *caller, enum fps_status status,
                           GBytes *body)
{
    struct fps_prefetch_request *request = &caller->worker->fetched;
    struct fps_prefetch_reply wanted = {0};
    if (status != FPS_OK || !fps_wire_decode(&fps_prefetch_reply_schema, body, NULL, &wanted, NULL))
        return;
    request->cancelled = MAX(request->cancelled, wanted.cancelled);
    heed_cancellation(cluster, caller->worker);
    fps_list_copy(request->loaded, wanted.units);
    request->bytes = load(cluster, caller->worker, wanted.units.at, wanted.units.count);
    request->seconds = sim_transfer_seconds(cluster, request->bytes);
    fps_list_clear(wanted.units);
    set_alarm(cluster, caller->worker, request->seconds, fetched);
}

void sim_worker_clear(struct sim_worker *worker)
{
    sim_hang_up(&worker->rounds);
    sim_hang_up(&worker->inputs);
    for (size_t s = 0; s < SIM_MAX_SERVERS; s++)
        sim_hang_up(&worker->shards[s]);
    worker->busy = worker->computing = worker->cancelled = 0;
    g_clear_pointer(&worker->task_inputs, g_free);
    g_clear_pointer(&worker->workspace, fps_run_state_free);
    g_clear_pointer(&worker->inputs_held, g_hash_table_unref);
    fps_wire_clear(&fps_task_schema, &worker->task);
    fps_wire_clear(&fps_report_schema, &worker->report);
    fps_wire_clear(&fps_prefetch_request_schema, &worker->fetched);
    drop_pushes(worker);
    worker->held_task = worker->held_fetch = (struct sim_message){0};
}

void sim_worker_join(sim *cluster, struct sim_worker *worker)
{
    sim_worker_clear(worker);
    worker->run = cluster->run_id;
    worker->inputs_held = g_hash_table_new(NULL, NULL);
    worker->servers = cluster->holders.count;
    for (size_t s = 0; s < worker->servers; s++)
        worker->shards[s] = (struct sim_caller){
            .on_reply = on_shard_reply, .worker = worker, .server = cluster->team[s]};
    worker->workspace =
        fps_run_state_new(cluster->job->job, cluster->plan, worker->servers,
                          (struct fps_worker_env){.threads = worker->threads,
                                                  .memory_bytes = cluster->options.memory_bytes},
                          NULL);
    worker->rounds = (struct sim_caller){.on_reply = on_task, .worker = worker};
    worker->inputs = (struct sim_caller){.on_reply = on_input_reply, .worker = worker};
    worker->fetched = (struct fps_prefetch_request){
        .run = worker->run,
        .worker = worker->id,
        .site.records = worker->site != NULL ? worker->site->records : 0};
    poll_for_task(cluster, worker);
    sim_call(cluster, &worker->inputs, FPS_UNIT_NEXT, &worker->fetched);
}
