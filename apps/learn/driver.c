#include "apps/learn/driver.h"

#include "apps/learn/sweep.h"

static void stop(struct fps_driver *driver)
{
    driver->stop_reason = driver->scalars[FPS_SCALAR_CONVERGED] != 0 ? "converged" : "iterations";
}

/* Once the model has its metrics. */
static void conclude(const struct fps_solver_context *course)
{
    if (fps_learner_sweeps(course->params))
        fps_sweep_keep(course);
    else
        stop(course->driver);
}

static bool take_scores(const struct fps_solver_context *course, GError **error)
{
    struct fps_driver *driver = course->driver;
    fps_solver_set_test_metrics(course);
    if (driver->step.group == FPS_GROUP_TRAINING && !course->solver->lacks_objective)
        driver->metrics[FPS_METRIC_OBJECTIVE] =
            course->totals[FPS_TOTAL_LOSS] + fps_solver_penalty(course);
    if (driver->step.group == FPS_GROUP_TRAINING &&
        course->plan->units.at[course->plan->units.count - 1].group == FPS_GROUP_TEST)
        driver->step.group = FPS_GROUP_TEST;
    else
        conclude(course);
    return course->solver->check_objective == NULL ||
           course->solver->check_objective(course, driver->metrics[FPS_METRIC_OBJECTIVE], error);
}

static bool solve(const struct fps_solver_context *course, GError **error)
{
    struct fps_driver *driver = course->driver;
    driver->scalars[FPS_SCALAR_IS_SCORED] = 0;
    if (!course->solver->next(course, error))
        return false;
    if (driver->stop_reason == NULL)
        return true;
    bool converged = strcmp(g_steal_pointer(&driver->stop_reason), "converged") == 0;
    driver->scalars[FPS_SCALAR_CONVERGED] =
        converged && (course->journal->value == 0 || driver->scalars[FPS_SCALAR_CONVERGED] != 0);
    driver->rounds_left = 1;
    if (driver->scalars[FPS_SCALAR_IS_SCORED] != 0)
        conclude(course);
    else
        driver->step = fps_solver_step(course, FPS_KIND_SCORE, FPS_OPTIMIZER_MEASURE);
    return true;
}

static bool learn(struct fps_solver_context *course, GError **error)
{
    uint64_t kind = course->driver->step.kind;
    if (course->totals != NULL && kind == FPS_KIND_SCORE)
        return take_scores(course, error);
    if (course->totals != NULL && kind == FPS_KIND_KEEP && !fps_sweep_advance(course)) {
        stop(course->driver);
        return true;
    }
    if (kind >= FPS_KIND_KEEP)
        course->totals = NULL;
    course->l2 = course->params->l2.values[MIN((size_t)course->journal->value, FPS_MAX_SWEEP - 1)];
    return solve(course, error);
}

bool fps_learner_next_round(const fps_job *job, const struct fps_plan *plan, const double *totals,
                            struct fps_driver *driver, GError **error)
{
    const struct fps_learner_params *params = job->params;
    struct fps_learner_state *journal = fps_driver_solver_state(driver, sizeof *journal);
    struct fps_solver_context course = {
        .job = job,
        .params = params,
        .solver = fps_solver_of(job, params),
        .plan = plan,
        .net = fps_net_of(job, plan),
        .totals = totals,
        .driver = driver,
        .records = driver->site_records > 0 ? (double)driver->site_records
                                            : fps_plan_metadata(plan, FPS_META_TRAINING),
        .journal = journal,
        .l2 = params->l2.values[MIN((size_t)journal->value, FPS_MAX_SWEEP - 1)],
    };
    if (fps_pipeline_next_round(job, plan, driver, &journal->pipeline))
        return true;
    if (!learn(&course, error))
        return false;
    if (driver->stop_reason == NULL && driver->step.kind <= FPS_KIND_SEED)
        fps_pipeline_complete_step(job, plan, driver, &journal->pipeline);
    return true;
}
