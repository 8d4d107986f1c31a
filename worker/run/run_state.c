#include "worker/run/run_state.h"

#include "apps/lib/blas.h"
#include "worker/run/encode.h"
#include "worker/run/unit_states.h"

struct fps_run_state {
    const fps_job *job;
    const struct fps_plan *plan;
    struct fps_shardings shardings;
    struct fps_outbox outbox;
    struct fps_row_cache row_cache;
    struct fps_unit_states states;
    struct fps_encoder encoder;
    struct fps_worker_env env;
    struct fps_worker_state worker_state;
    struct fps_stage_meter meter;
    bool opened;
    const struct fps_blas *_Atomic blas; /* NULL until the app has used it */

    const struct fps_task *task;
    struct fps_unit_inputs inputs;
    fps_contributions *contributions;
    FPS_LIST(double) totals;
    _Atomic uint64_t attempt, last_cancelled;
    atomic_bool cancelled;
};

/* Call after each of the app's hooks, on its thread. */
static void record_blas_use(fps_run_state *run_state)
{
    const struct fps_blas *blas = fps_blas_take_use();
    if (blas != NULL && run_state->blas == NULL)
        run_state->blas = blas;
}

fps_run_state *fps_run_state_new(const fps_job *job, const struct fps_plan *plan,
                                 struct fps_worker_env env, GError **error)
{
    fps_run_state *run_state = g_new0(fps_run_state, 1);
    run_state->job = job;
    run_state->plan = run_state->states.plan = plan;
    fps_shardings_of_plan(&run_state->shardings, plan, job->app->has_state);
    run_state->outbox.shardings = &run_state->shardings;
    fps_row_cache_init(&run_state->row_cache, job, plan, &run_state->shardings,
                       fps_worker_limits(job, plan, env.threads, env.memory_bytes));
    run_state->encoder = (struct fps_encoder){job, &run_state->shardings, .threads = env.threads};
    if (job->app->has_state)
        run_state->states.units = g_new0(struct fps_unit_state, plan->units.count);
    run_state->env = env;
    run_state->env.meter = &run_state->meter;
    run_state->opened = job->app->open == NULL ||
                        job->app->open(job, plan, &run_state->env, &run_state->worker_state, error);
    record_blas_use(run_state);
    if (!run_state->opened)
        g_clear_pointer(&run_state, fps_run_state_free);
    return run_state;
}

const struct fps_worker_state *fps_run_state_app_state(const fps_run_state *run_state)
{
    return &run_state->worker_state;
}

void fps_run_state_free(fps_run_state *run_state)
{
    if (run_state->opened && run_state->job->app->close != NULL)
        run_state->job->app->close(run_state->worker_state.self);
    g_free(run_state->worker_state.metric_names);
    g_clear_pointer(&run_state->contributions, fps_contributions_free);
    fps_outbox_clear(&run_state->outbox);
    fps_list_clear(run_state->totals);
    fps_row_cache_clear(&run_state->row_cache);
    fps_unit_states_clear(&run_state->states);
    fps_encoder_clear(&run_state->encoder);
    g_free(run_state);
}

static bool task_fits(const fps_run_state *run_state, const struct fps_task *task)
{
    bool has_state = run_state->job->app->has_state;
    FPS_EACH (unit, task->units)
        if (*unit >= run_state->plan->units.count)
            return false;
    FPS_EACH (unit, task->exports)
        if (*unit >= run_state->plan->units.count || !has_state)
            return false;
    return task->step.group < FPS_MAX_GROUPS && task->work_fraction >= 0 &&
           task->work_fraction <= 1 &&
           (task->weights.count == 0 || task->weights.count == task->units.count) &&
           task->states.count == (has_state ? task->units.count : 0);
}

bool fps_run_state_check(const fps_run_state *run_state, const struct fps_task *task,
                         GError **error)
{
    return task_fits(run_state, task) ||
           fps_fail(error, FPS_INVALID, "the server sent a task that does not fit the job");
}

bool fps_run_state_begin(fps_run_state *run_state, const struct fps_task *task,
                         struct fps_unit_inputs inputs, GError **error)
{
    g_clear_pointer(&run_state->contributions, fps_contributions_free);
    run_state->contributions =
        fps_contributions_new(run_state->plan, &task->step, run_state->env.threads);
    fps_outbox_clear(&run_state->outbox);
    run_state->task = task;
    run_state->attempt = task->attempt;
    run_state->cancelled = false;
    if (run_state->last_cancelled == task->attempt)
        run_state->cancelled = true;
    run_state->inputs = inputs;
    fps_list_reset(run_state->totals, task->units.count * run_state->job->app->totals);
    fps_unit_states_begin(&run_state->states, task, &run_state->outbox.chunks);
    return fps_row_cache_begin(&run_state->row_cache, task, inputs, &run_state->outbox, error);
}

size_t fps_run_state_units(const fps_run_state *run_state)
{
    return run_state->row_cache.units;
}

struct fps_outbox *fps_run_state_outbox(fps_run_state *run_state)
{
    return &run_state->outbox;
}

bool fps_run_state_next_pull(fps_run_state *run_state, size_t server, struct fps_pull *pull)
{
    pull->round = run_state->task->round;
    pull->any_round = run_state->task->probe || run_state->task->carries_over;
    return fps_outbox_take(&run_state->outbox, server, FPS_MAX_PAYLOAD_BYTES, &pull->chunks);
}

bool fps_run_state_next_push(fps_run_state *run_state, size_t server, struct fps_push *push)
{
    push->round = run_state->task->round;
    push->any_round = run_state->task->carries_over;
    push->head = (struct fps_push_head){run_state->task->attempt, .mode = FPS_AWAIT_ROUND};
    return fps_outbox_take(&run_state->outbox, server, FPS_MAX_PAYLOAD_BYTES, &push->chunks);
}

static bool insert_chunk(fps_run_state *run_state, struct fps_chunk *asked,
                         const struct fps_chunk *chunk, uint64_t round, GError **error)
{
    bool is_state = asked->table == run_state->plan->tables.count;
    bool answers = chunk->table == asked->table && chunk->shard == asked->shard &&
                   chunk->column + chunk->more_columns == 0 &&
                   (asked->keys != NULL || fps_chunk_check(chunk, &run_state->shardings, NULL));
    if (!answers ||
        (!is_state && !fps_row_cache_insert(&run_state->row_cache, asked, chunk, round)))
        return fps_fail(error, FPS_INVALID, "the server sent rows that were not asked for");
    if (is_state && !fps_unit_states_insert(&run_state->states, asked, chunk, error))
        return false;
    if (!is_state || asked->first == chunk->count)
        fps_outbox_finish(&run_state->outbox, asked->part);
    return true;
}

bool fps_run_state_insert(fps_run_state *run_state, const struct fps_pull *pull,
                          const struct fps_rows_reply *reply, GError **error)
{
    if (reply->chunks.count == 0 || reply->chunks.count > pull->chunks.count)
        return fps_fail(error, FPS_INVALID, "the server's answer does not fit the pull");
    for (size_t i = 0; i < reply->chunks.count; i++)
        if (!insert_chunk(run_state, &run_state->outbox.chunks.at[pull->chunks.at[i].part],
                          &reply->chunks.at[i], reply->round, error))
            return false;
    return true;
}

void fps_run_state_pushed(fps_run_state *run_state, const struct fps_push *push)
{
    FPS_EACH (chunk, push->chunks)
        fps_outbox_finish(&run_state->outbox, chunk->part);
}

bool fps_run_state_update(fps_run_state *run_state, size_t index, unsigned thread, GError **error)
{
    const struct fps_task *task = run_state->task;
    const struct fps_app *app = run_state->job->app;
    uint64_t unit = task->units.at[index];
    g_autoptr(GBytes) input = run_state->inputs.get(run_state->inputs.self, unit, error);
    if (input == NULL)
        return false;
    struct fps_update update = {
        .job = run_state->job,
        .plan = run_state->plan,
        .step = &task->step,
        .state_on_worker = run_state->worker_state.self,
        .thread = task->units.count <= run_state->env.threads ? (unsigned)index : thread,
        .round = task->round,
        .unit = unit,
        .input = g_bytes_get_data(input, NULL),
        .input_bytes = g_bytes_get_size(input),
        .state = app->has_state ? run_state->states.units[unit].current.bytes : NULL,
        .batch = task->batch,
        .random =
            fps_random_stream(run_state->job->seed, task->round + task->step.skipped_rounds, unit),
        .work_fraction = task->work_fraction > 0 ? task->work_fraction : 1,
        .cancelled = &run_state->cancelled,
    };
    fps_row_cache_lend(&run_state->row_cache, index, &update);

    fps_contribution *out = fps_contributions_of(run_state->contributions, thread);
    if (task->weights.count > 0)
        fps_contribution_set_weight(out, task->weights.at[index]);
    bool updated = app->update(&update, out, error);
    record_blas_use(run_state);
    if (!updated)
        return fps_fail_within(error, "unit %" G_GUINT64_FORMAT ": ", unit);
    g_autoptr(GBytes) state =
        fps_contribution_end_unit(out, run_state->totals.at + index * app->totals, app->totals);
    if (app->has_state && !task->probe)
        fps_unit_states_stage(&run_state->states, unit, task->attempt, g_steal_pointer(&state));
    return true;
}

void fps_run_state_cancel(fps_run_state *run_state, uint64_t attempt)
{
    run_state->last_cancelled = attempt;
    if (run_state->attempt == attempt)
        run_state->cancelled = true;
}

bool fps_run_state_is_wanted(const fps_run_state *run_state, GError **error)
{
    return !run_state->cancelled || fps_fail(error, FPS_CANCELLED, "the round went on without it");
}

double fps_run_state_child_cpu_seconds(fps_run_state *run_state, unsigned thread)
{
    return fps_contribution_take_cpu_seconds(
        fps_contributions_of(run_state->contributions, thread));
}

static bool collect(fps_run_state *run_state, struct fps_chunks *chunks, GError **error)
{
    if (!fps_contributions_drain(run_state->contributions, chunks, error))
        return false;
    fps_encode(&run_state->encoder, run_state->task, chunks);
    FPS_EACH (unit, run_state->task->exports)
        fps_unit_states_export(&run_state->states, *unit, run_state->task->attempt, chunks);
    return true;
}

uint64_t fps_run_state_summed_bytes(const fps_run_state *run_state)
{
    uint64_t size_bytes = 0;
    FPS_EACH (chunk, run_state->outbox.chunks)
        size_bytes += chunk->encoding != FPS_RAW ? fps_chunk_bytes(chunk) : 0;
    return size_bytes;
}

static void read_meter(fps_run_state *run_state, struct fps_report *report)
{
    report->cached_bytes = run_state->meter.max_cached_bytes;
    if (run_state->job->pipeline != NULL && report->stage_seconds.count == 0)
        fps_list_reset(report->stage_seconds, FPS_MAX_STAGES);
    for (size_t stage = 0; stage < report->stage_seconds.count; stage++)
        report->stage_seconds.at[stage] += fps_stage_meter_take(&run_state->meter, stage);
}

bool fps_run_state_finish(fps_run_state *run_state, struct fps_report *report, GError **error)
{
    fps_outbox_clear(&run_state->outbox);
    bool ok = run_state->task->probe || collect(run_state, &run_state->outbox.chunks, error);
    g_clear_pointer(&run_state->contributions, fps_contributions_free);
    if (!ok)
        fps_outbox_clear(&run_state->outbox);
    read_meter(run_state, report);
    if (run_state->blas != NULL && report->blas == NULL)
        report->blas = g_strdup(run_state->blas->description);
    fps_list_copy(report->totals, run_state->totals);
    report->totals.count = report->cpu_seconds.count * run_state->job->app->totals;
    return ok;
}
