/* One attempt at a task: load the inputs, pull, update and push, timing each stage. */
#include "common/base/clock.h"
#include "worker/run/session_private.h"

/* A probe goes on for long enough to span several periods of a CPU quota. */
#define PROBE_SECONDS 0.1

struct computation {
    fps_session *session;
    struct fps_report *report;
    _Atomic int64_t own_cpu_us; /* without that of child processes */
};

/* Inputs are normally here already. Those of a dead worker's units may not be. */
static bool load_inputs(fps_session *session, const struct fps_task *task,
                        struct fps_report *report, GError **error)
{
    _Atomic uint64_t fetched_bytes = 0;
    FPS_EACH (unit, task->units)
        if (!fps_session_load(session, *unit, &fetched_bytes, error))
            return false;
    report->loaded_bytes += fetched_bytes;
    return true;
}

static bool update_one(void *context, size_t index, unsigned thread, GError **error)
{
    struct computation *computation = context;
    fps_session *session = computation->session;
    if (session->stopping)
        return fps_fail(error, FPS_CANCELLED, "interrupted");
    if (!fps_run_state_is_wanted(session->state, error))
        return false;
    double began = fps_thread_seconds();
    bool ok = fps_run_state_update(session->state, index, thread, error);
    double seconds = fps_thread_seconds() - began;
    computation->own_cpu_us += (int64_t)(seconds * 1e6);
    computation->report->cpu_seconds.at[index] +=
        seconds + fps_run_state_child_cpu_seconds(session->state, thread);
    return ok;
}

static bool update_all(fps_session *session, const struct fps_task *task, struct fps_report *report,
                       GError **error)
{
    struct computation computation = {session, report, 0};
    struct fps_executor_batch batch = {fps_run_state_units(session->state),
                                       task->budget_seconds,
                                       update_one,
                                       &computation,
                                       session->threads,
                                       .counts_cpu_time = !session->job->app->computes_in_child};
    session->share.weight = task->owner_weight;
    unsigned fetch_edges = session->fetch_edges;
    double began = fps_process_seconds();
    bool ok = fps_executor_run(session->context->executor, &session->share, &batch, error);
    report->cpu_seconds.count = batch.count;
    if (fetch_edges % 2 == 1 || session->fetch_edges != fetch_edges)
        report->fetch_cpu_seconds +=
            MAX(fps_process_seconds() - began - fps_seconds(computation.own_cpu_us), 0);
    return ok;
}

/* Adds the time since `*start` to `*seconds`, and sets `*start` to now. */
static bool lap(double *start, double *seconds)
{
    double now = fps_wall_seconds();
    *seconds += now - *start;
    *start = now;
    return true;
}

static bool run_once(fps_session *session, const struct fps_task *task, struct fps_report *report,
                     GError **error)
{
    double start = fps_wall_seconds();
    report->passes++;
    struct fps_unit_inputs inputs = {fps_session_input, session};
    return fps_run_state_check(session->state, task, error) &&
           load_inputs(session, task, report, error) &&
           fps_run_state_begin(session->state, task, inputs, error) &&
           lap(&start, &report->load_seconds) &&
           fps_session_transfer(session, FPS_TABLE_PULL, &report->pulled_bytes, error) &&
           lap(&start, &report->pull_seconds) && update_all(session, task, report, error) &&
           lap(&start, &report->compute_seconds) &&
           fps_run_state_finish(session->state, report, error) &&
           lap(&start, &report->push_seconds) && fps_session_await_turn(session, task, error) &&
           lap(&start, &report->waited_seconds) &&
           fps_session_transfer(session, FPS_TABLE_PUSH, &report->pushed_bytes, error) &&
           lap(&start, &report->push_seconds);
}

bool fps_session_attempt(fps_session *session, const struct fps_task *task,
                         struct fps_report *report, GError **error)
{
    report->attempt = task->attempt;
    fps_list_reset(report->cpu_seconds, task->units.count);
    double began = fps_wall_seconds();
    if (task->map_version > session->map.version && !fps_session_update_map(session, error))
        return false;
    do {
        if (!run_once(session, task, report, error))
            return false;
    } while (task->probe && fps_wall_seconds() - began < PROBE_SECONDS);
    return true;
}
