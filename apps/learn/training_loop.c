#include "apps/learn/training_loop.h"

#include "apps/learn/sweep.h"

static void stop(struct fps_driver *driver)
{
    driver->stop_reason = driver->scalars[FPS_SCALAR_CONVERGED] != 0 ? "converged" : "iterations";
}

/* Call once the model has its final metrics. */
static void finish_solve(const struct fps_solver_context *context)
{
    if (fps_learner_sweeps(context->params))
        fps_sweep_keep(context);
    else
        stop(context->driver);
}

static bool handle_score_round(const struct fps_solver_context *context, GError **error)
{
    struct fps_driver *driver = context->driver;
    fps_solver_set_test_metrics(context);
    if (driver->step.group == FPS_GROUP_TRAINING && !context->solver->lacks_objective)
        driver->metrics[FPS_METRIC_OBJECTIVE] =
            context->totals[FPS_TOTAL_LOSS] + fps_solver_penalty(context);
    if (driver->step.group == FPS_GROUP_TRAINING &&
        context->plan->units.at[context->plan->units.count - 1].group == FPS_GROUP_TEST)
        driver->step.group = FPS_GROUP_TEST;
    else
        finish_solve(context);
    return context->solver->check_objective == NULL ||
           context->solver->check_objective(context, driver->metrics[FPS_METRIC_OBJECTIVE], error);
}

static bool run_solver(const struct fps_solver_context *context, GError **error)
{
    struct fps_driver *driver = context->driver;
    driver->scalars[FPS_SCALAR_IS_SCORED] = 0;
    if (!context->solver->next(context, error))
        return false;
    if (driver->stop_reason == NULL)
        return true;
    bool converged = strcmp(g_steal_pointer(&driver->stop_reason), "converged") == 0;
    driver->scalars[FPS_SCALAR_CONVERGED] =
        converged &&
        (context->state->sweep_index == 0 || driver->scalars[FPS_SCALAR_CONVERGED] != 0);
    driver->rounds_left = 1;
    if (driver->scalars[FPS_SCALAR_IS_SCORED] != 0)
        finish_solve(context);
    else
        driver->step = fps_solver_step(context, FPS_KIND_SCORE, FPS_OPTIMIZER_MEASURE);
    return true;
}

static bool next_learner_step(struct fps_solver_context *context, GError **error)
{
    uint64_t kind = context->driver->step.kind;
    if (context->totals != NULL && kind == FPS_KIND_SCORE)
        return handle_score_round(context, error);
    if (context->totals != NULL && kind == FPS_KIND_KEEP && !fps_sweep_advance(context)) {
        stop(context->driver);
        return true;
    }
    if (kind >= FPS_KIND_KEEP)
        context->totals = NULL;
    context->l2 =
        context->params->l2.values[MIN((size_t)context->state->sweep_index, FPS_MAX_SWEEP - 1)];
    return run_solver(context, error);
}

bool fps_learner_next_round(const fps_job *job, const struct fps_plan *plan, const double *totals,
                            struct fps_driver *driver, GError **error)
{
    const struct fps_learner_params *params = job->params;
    struct fps_learner_state *state = fps_driver_solver_state(driver, sizeof *state);
    struct fps_solver_context context = {
        .job = job,
        .params = params,
        .solver = fps_solver_of(job, params),
        .plan = plan,
        .net = fps_net_of(job, plan),
        .totals = totals,
        .driver = driver,
        .records = driver->site_records > 0 ? (double)driver->site_records
                                            : fps_plan_metadata(plan, FPS_META_TRAINING),
        .state = state,
        .l2 = params->l2.values[MIN((size_t)state->sweep_index, FPS_MAX_SWEEP - 1)],
    };
    if (fps_pipeline_next_round(job, plan, driver, &state->pipeline))
        return true;
    if (!next_learner_step(&context, error))
        return false;
    if (driver->stop_reason == NULL && driver->step.kind <= FPS_KIND_SEED)
        fps_pipeline_complete_step(job, plan, driver, &state->pipeline);
    return true;
}
