#include "worker/run/run_state.h"

#include "worker/cache/row_cache.h"
#include "worker/run/encode.h"
#include "worker/run/unit_states.h"

struct fps_run_state {
    const fps_job *job;
    const struct fps_plan *plan;
    struct fps_row_cache replica;
    struct fps_unit_states states;
    struct fps_encoder encoder;
    struct fps_worker_env host;
    struct fps_worker_state residence;
    struct fps_stage_meter meter;
    bool opened;

    const struct fps_task *task;
    GBytes *const *inputs;
    FPS_LIST(fps_contribution *) contributions; /* by thread; made on first use */
    FPS_LIST(double) totals;
    _Atomic uint64_t attempt, last_cancelled;
    atomic_bool cancelled;
};

fps_run_state *fps_run_state_new(const fps_job *job, const struct fps_plan *plan, size_t servers,
                                 struct fps_worker_env host, GError **error)
{
    fps_run_state *workspace = g_new0(fps_run_state, 1);
    workspace->job = job;
    workspace->plan = workspace->states.plan = plan;
    workspace->states.servers = servers;
    fps_row_cache_init(&workspace->replica, job, plan, servers, host.memory_bytes);
    workspace->encoder = (struct fps_encoder){job, .plan = plan};
    if (job->app->has_state)
        workspace->states.units = g_new0(struct fps_unit_state, plan->units.count);
    fps_list_reset(workspace->contributions, host.threads);
    workspace->host = host;
    workspace->host.meter = &workspace->meter;
    workspace->opened = job->app->open == NULL ||
                        job->app->open(job, plan, &workspace->host, &workspace->residence, error);
    if (!workspace->opened)
        g_clear_pointer(&workspace, fps_run_state_free);
    return workspace;
}

const struct fps_worker_state *fps_run_state_app_state(const fps_run_state *workspace)
{
    return &workspace->residence;
}

static void drop_contributions(fps_run_state *workspace)
{
    FPS_EACH (contribution, workspace->contributions)
        g_clear_pointer(contribution, fps_contribution_free);
}

void fps_run_state_free(fps_run_state *workspace)
{
    if (workspace->opened && workspace->job->app->close != NULL)
        workspace->job->app->close(workspace->residence.self);
    g_free(workspace->residence.metric_names);
    drop_contributions(workspace);
    fps_list_clear(workspace->contributions);
    fps_list_clear(workspace->totals);
    fps_row_cache_clear(&workspace->replica);
    fps_unit_states_clear(&workspace->states);
    fps_encoder_clear(&workspace->encoder);
    g_free(workspace);
}

static bool task_fits(const fps_run_state *workspace, const struct fps_task *task)
{
    bool has_state = workspace->job->app->has_state;
    FPS_EACH (unit, task->units)
        if (*unit >= workspace->plan->units.count)
            return false;
    FPS_EACH (unit, task->exports)
        if (*unit >= workspace->plan->units.count || !has_state)
            return false;
    return task->step.group < FPS_MAX_GROUPS && task->effort >= 0 && task->effort <= 1 &&
           (task->weights.count == 0 || task->weights.count == task->units.count) &&
           task->states.count == (has_state ? task->units.count : 0);
}

bool fps_run_state_check(const fps_run_state *workspace, const struct fps_task *task,
                         GError **error)
{
    return task_fits(workspace, task) ||
           fps_fail(error, FPS_INVALID, "the server sent a task that does not fit the job");
}

bool fps_run_state_begin(fps_run_state *workspace, const struct fps_task *task,
                         GBytes *const *inputs, GError **error)
{
    drop_contributions(workspace);
    workspace->task = task;
    workspace->attempt = task->attempt;
    workspace->cancelled = false;
    if (workspace->last_cancelled == task->attempt)
        workspace->cancelled = true;
    workspace->inputs = inputs;
    fps_list_reset(workspace->totals, task->units.count * workspace->job->app->totals);
    fps_unit_states_begin(&workspace->states, task);
    return fps_row_cache_begin(&workspace->replica, task, inputs, error);
}

size_t fps_run_state_units(const fps_run_state *workspace)
{
    return workspace->replica.units;
}

bool fps_run_state_next_pull(const fps_run_state *workspace, size_t server, struct fps_pull *pull)
{
    pull->round = workspace->task->round;
    pull->any_round = workspace->task->probe || workspace->task->lingers;
    fps_row_cache_missing(&workspace->replica, server, pull);
    fps_unit_states_missing(&workspace->states, workspace->task, server, pull);
    return pull->ranges.count + pull->states.count > 0;
}

bool fps_run_state_insert(fps_run_state *workspace, size_t server,
                          const struct fps_chunk_batch *parcel, GError **error)
{
    if (parcel->pieces.count + parcel->states.count == 0)
        return fps_fail(error, FPS_INVALID, "the server answered a pull with nothing");
    FPS_EACH (piece, parcel->pieces)
        if (!fps_row_cache_insert(&workspace->replica, server, piece, error))
            return false;
    FPS_EACH (state, parcel->states)
        if (!fps_unit_states_insert(&workspace->states, server, state, error))
            return false;
    return true;
}

bool fps_run_state_update(fps_run_state *workspace, size_t index, unsigned thread, GError **error)
{
    const struct fps_task *task = workspace->task;
    const struct fps_app *app = workspace->job->app;
    uint64_t unit = task->units.at[index];
    GBytes *input = workspace->inputs[index];
    struct fps_update update = {
        .job = workspace->job,
        .plan = workspace->plan,
        .step = &task->step,
        .resident = workspace->residence.self,
        .thread = thread,
        .round = task->round,
        .unit = unit,
        .input = g_bytes_get_data(input, NULL),
        .input_bytes = g_bytes_get_size(input),
        .state = app->has_state ? workspace->states.units[unit].current.bytes : NULL,
        .feed = task->feed,
        .random = fps_random_stream(workspace->job->seed, task->round, unit),
        .effort = task->effort > 0 ? task->effort : 1,
        .cancelled = &workspace->cancelled,
    };
    for (size_t t = 0; t < workspace->plan->tables.count; t++)
        update.tables[t] = task->step.tables[t].read ? workspace->replica.tables[t].cells : NULL;

    fps_contribution **out = &workspace->contributions.at[thread];
    if (*out == NULL)
        *out = fps_contribution_new(workspace->plan, &task->step);
    if (task->weights.count > 0)
        fps_contribution_set_weight(*out, task->weights.at[index]);
    if (!app->update(&update, *out, error))
        return fps_fail_within(error, "unit %" G_GUINT64_FORMAT ": ", unit);
    g_autoptr(GBytes) state =
        fps_contribution_end_unit(*out, workspace->totals.at + index * app->totals, app->totals);
    if (app->has_state && !task->probe)
        fps_unit_states_stage(&workspace->states, unit, task->attempt, g_steal_pointer(&state));
    return true;
}

void fps_run_state_cancel(fps_run_state *workspace, uint64_t attempt)
{
    workspace->last_cancelled = attempt;
    if (workspace->attempt == attempt)
        workspace->cancelled = true;
}

bool fps_run_state_is_wanted(const fps_run_state *workspace, GError **error)
{
    return !workspace->cancelled || fps_fail(error, FPS_CANCELLED, "the round went on without it");
}

double fps_run_state_child_cpu_seconds(fps_run_state *workspace, unsigned thread)
{
    return fps_contribution_take_cpu_seconds(workspace->contributions.at[thread]);
}

static bool collect(fps_run_state *workspace, struct fps_chunk_batch *parcel, GError **error)
{
    fps_contribution *first = NULL;
    FPS_EACH (contribution, workspace->contributions) {
        if (first == NULL)
            first = *contribution;
        else if (*contribution != NULL && !fps_contribution_merge(first, *contribution, error))
            return false;
    }
    if (first != NULL && !fps_contribution_drain(first, parcel, error))
        return false;
    fps_encode(&workspace->encoder, workspace->task, parcel);
    FPS_EACH (unit, workspace->task->exports)
        fps_unit_states_export(&workspace->states, *unit, workspace->task->attempt, parcel);
    return true;
}

static void pack(const fps_run_state *workspace, struct fps_chunk_batch *share,
                 struct fps_pushes *pushes)
{
    fps_pushes_fill(pushes, share, workspace->plan);
    fps_chunk_batch_clear(share);
    for (size_t i = 0; i < pushes->list.count; i++) {
        pushes->list.at[i].round = workspace->task->round;
        pushes->list.at[i].attempt = workspace->task->attempt;
        pushes->list.at[i].sequence = i;
        pushes->list.at[i].any_round = workspace->task->lingers;
    }
}

static void read_meter(fps_run_state *workspace, struct fps_report *report)
{
    report->cached_bytes = workspace->meter.most_cached_bytes;
    if (workspace->job->pipeline != NULL && report->stage_seconds.count == 0)
        fps_list_reset(report->stage_seconds, FPS_MAX_STAGES);
    for (size_t stage = 0; stage < report->stage_seconds.count; stage++)
        report->stage_seconds.at[stage] += fps_stage_meter_take(&workspace->meter, stage);
}

bool fps_run_state_finish(fps_run_state *workspace, struct fps_pushes *pushes,
                          struct fps_report *report, GError **error)
{
    size_t servers = workspace->states.servers;
    struct fps_chunk_batch parcel = {0};
    g_autofree struct fps_chunk_batch *shares = g_new0(struct fps_chunk_batch, servers);
    bool ok = workspace->task->probe || collect(workspace, &parcel, error);
    fps_chunk_batch_split(&parcel, workspace->plan, servers, shares);
    fps_chunk_batch_clear(&parcel);
    drop_contributions(workspace);
    fps_list_reset(report->pushes, servers);
    for (size_t server = 0; server < servers; server++) {
        pack(workspace, &shares[server], &pushes[server]);
        report->pushes.at[server] = pushes[server].list.count;
    }
    read_meter(workspace, report);
    fps_list_copy(report->totals, workspace->totals);
    report->totals.count = report->cpu_seconds.count * workspace->job->app->totals;
    return ok;
}
