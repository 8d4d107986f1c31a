/* The course of a job: its solver's rounds, and then those that score the model. */
#include "apps/gradient/steps.h"
#include "apps/tabular/tabular.h"

#include <math.h>

/* In the driver's memory. The solvers use its notebook. */
enum {
    CONVERGED,
    TESTED, /* and the next two: as the totals of these names, so far */
    RIGHT,
    TEST_LOSS,
};

struct fps_step fps_course_step(const struct fps_course *course, enum fps_gradient_kind kind,
                                enum fps_rule rule)
{
    return (struct fps_step){
        kind,
        kind == FPS_KIND_MOVE ? FPS_GROUP_NONE : FPS_GROUP_TRAINING,
        .tables = {{.read = kind != FPS_KIND_MOVE, .combine = FPS_DESCEND}},
        .descent = {rule, fps_net_penalized_cells(&course->net), course->params->l2,
                    .l1 = course->params->l1},
    };
}

static void begin_scoring(const struct fps_course *course)
{
    struct fps_driver *driver = course->driver;
    driver->memory[CONVERGED] = strcmp(g_steal_pointer(&driver->stop_reason), "converged") == 0;
    driver->step = fps_course_step(course, FPS_KIND_SCORE, FPS_RULE_MEASURE);
    driver->rounds_left = 1;
}

static void set_test_metrics(const struct fps_course *course)
{
    const double *memory = course->driver->memory;
    double *metrics = course->driver->metrics;
    if (memory[TESTED] == 0)
        return;
    if (course->net.loss == FPS_LOSS_SQUARED)
        metrics[FPS_METRIC_RMSE] = sqrt(2 * memory[TEST_LOSS] / memory[TESTED]);
    else
        metrics[FPS_METRIC_ACCURACY] = memory[RIGHT] / memory[TESTED];
    if (fps_net_has_probabilities(&course->net))
        metrics[FPS_METRIC_LOG_LOSS] = memory[TEST_LOSS] / memory[TESTED];
}

static bool take_scores(const struct fps_course *course, GError **error)
{
    struct fps_driver *driver = course->driver;
    for (size_t i = 0; i <= TEST_LOSS - TESTED; i++)
        driver->memory[TESTED + i] += course->totals[FPS_TOTAL_TESTED + i];
    set_test_metrics(course);
    if (driver->step.group == FPS_GROUP_TRAINING)
        driver->metrics[FPS_METRIC_OBJECTIVE] =
            course->totals[FPS_TOTAL_LOSS] + fps_course_penalty(course);
    if (driver->step.group == FPS_GROUP_TRAINING &&
        course->plan->units.at[course->plan->units.count - 1].group == FPS_GROUP_TEST)
        driver->step.group = FPS_GROUP_TEST;
    else
        driver->stop_reason = driver->memory[CONVERGED] != 0 ? "converged" : "iterations";
    return course->params->solver != FPS_SOLVER_SGD ||
           fps_sgd_check(course, driver->metrics[FPS_METRIC_OBJECTIVE], error);
}

bool fps_gradient_next_round(const fps_job *job, const struct fps_plan *plan, const double *totals,
                             struct fps_driver *driver, GError **error)
{
    struct fps_course course = {job,
                                job->params,
                                plan,
                                fps_net_of(job, plan),
                                totals,
                                driver,
                                driver->site_records > 0 ? (double)driver->site_records
                                                         : fps_plan_fact(plan, FPS_FACT_TRAINING)};
    if (totals != NULL && driver->step.kind == FPS_KIND_SCORE)
        return take_scores(&course, error);
    if (!(course.params->solver == FPS_SOLVER_SGD ? fps_sgd_next : fps_lbfgs_next)(&course, error))
        return false;
    if (driver->stop_reason != NULL)
        begin_scoring(&course);
    return true;
}
