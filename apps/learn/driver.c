/* The course of a job: its pipeline's rounds, its solver's, and then those that score the model. */
#include "apps/learn/driver.h"
#include "apps/learn/sums.h"
#include "apps/learn/sweep.h"

#include <math.h>

/* In the driver's memory. */
enum {
    CONVERGED,
    TESTED, /* and the next two: as the totals of these names, so far */
    RIGHT,
    TEST_LOSS,
    IS_SCORED,
};

const struct fps_solver *fps_solver_of(const struct fps_learner_params *params)
{
    static const struct fps_solver *const ways[] = {
        [FPS_SOLVER_LBFGS] = &fps_lbfgs_solver,
        [FPS_SOLVER_SGD] = &fps_sgd_solver,
        [FPS_SOLVER_EXACT] = &fps_least_squares_solver,
        [FPS_SOLVER_BLOCK] = &fps_least_squares_solver,
        [FPS_SOLVER_LLOYD] = &fps_way_lloyd,
        [FPS_SOLVER_COUNT] = &fps_way_count,
    };
    return ways[params->solver];
}

struct fps_step fps_solver_step(const struct fps_solver_context *course, enum fps_learner_kind kind,
                                enum fps_optimizer_kind rule)
{
    return (struct fps_step){
        kind,
        kind == FPS_KIND_MOVE ? FPS_GROUP_NONE : FPS_GROUP_TRAINING,
        .tables = {{.read = kind != FPS_KIND_MOVE, .combine = FPS_APPLY_GRADIENT}},
        .descent = {rule, fps_net_penalized_cells(&course->net), course->l2,
                    .l1 = course->params->l1},
    };
}

struct fps_step fps_solver_sum_step(const struct fps_solver_context *course, double most)
{
    return (struct fps_step){
        FPS_KIND_SUM,
        .tables = {[FPS_TABLE_WEIGHTS] = {.read = true},
                   [FPS_TABLE_SUMS] = {false, FPS_REPLACE, fps_sums_bits(course->plan, most)}}};
}

struct fps_step fps_solver_single_unit_step(const struct fps_solver_context *course,
                                            enum fps_learner_kind kind)
{
    struct fps_step step = {kind, .tables = {{.combine = FPS_ASSIGN}}, .alone = true};
    for (size_t t = 0; t < fps_solver_of(course->params)->tables; t++)
        step.tables[t].read = true;
    return step;
}

void fps_solver_set_test_metrics(const struct fps_solver_context *course)
{
    double *memory = course->driver->memory, *metrics = course->driver->metrics;
    for (size_t i = 0; i <= TEST_LOSS - TESTED; i++)
        memory[TESTED + i] =
            (course->driver->step.group == FPS_GROUP_TEST ? memory[TESTED + i] : 0) +
            course->totals[FPS_TOTAL_TESTED + i];
    if (memory[TESTED] == 0)
        return;
    if (course->net.classes == 0)
        metrics[FPS_METRIC_RMSE] = sqrt(2 * memory[TEST_LOSS] / memory[TESTED]);
    else
        metrics[FPS_METRIC_ACCURACY] = memory[RIGHT] / memory[TESTED];
    if (fps_net_has_probabilities(&course->net))
        metrics[FPS_METRIC_LOG_LOSS] = memory[TEST_LOSS] / memory[TESTED];
}

void fps_solver_skip_scoring(const struct fps_solver_context *course)
{
    course->driver->memory[IS_SCORED] = 1;
}

static void stop(struct fps_driver *driver)
{
    driver->stop_reason = driver->memory[CONVERGED] != 0 ? "converged" : "iterations";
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
    if (driver->step.group == FPS_GROUP_TRAINING && course->params->solver != FPS_SOLVER_COUNT)
        driver->metrics[FPS_METRIC_OBJECTIVE] =
            course->totals[FPS_TOTAL_LOSS] + fps_solver_penalty(course);
    if (driver->step.group == FPS_GROUP_TRAINING &&
        course->plan->units.at[course->plan->units.count - 1].group == FPS_GROUP_TEST)
        driver->step.group = FPS_GROUP_TEST;
    else
        conclude(course);
    return course->params->solver != FPS_SOLVER_SGD ||
           fps_sgd_check(course, driver->metrics[FPS_METRIC_OBJECTIVE], error);
}

static bool solve(const struct fps_solver_context *course, GError **error)
{
    struct fps_driver *driver = course->driver;
    driver->memory[IS_SCORED] = 0;
    if (!fps_solver_of(course->params)->next(course, error))
        return false;
    if (driver->stop_reason == NULL)
        return true;
    bool converged = strcmp(g_steal_pointer(&driver->stop_reason), "converged") == 0;
    driver->memory[CONVERGED] =
        converged && (course->journal->value == 0 || driver->memory[CONVERGED] != 0);
    driver->rounds_left = 1;
    if (driver->memory[IS_SCORED] != 0)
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
    struct fps_learner_state *journal = (struct fps_learner_state *)driver->notebook;
    struct fps_solver_context course = {
        job,
        params,
        plan,
        fps_net_of(job, plan),
        totals,
        driver,
        driver->site_records > 0 ? (double)driver->site_records
                                 : fps_plan_metadata(plan, FPS_META_TRAINING),
        journal,
        params->l2.values[MIN((size_t)journal->value, FPS_MAX_SWEEP - 1)]};
    if (fps_pipeline_next_round(job, plan, driver, &journal->pipeline))
        return true;
    if (!learn(&course, error))
        return false;
    if (driver->stop_reason == NULL && driver->step.kind <= FPS_KIND_SEED)
        fps_pipeline_complete_step(job, plan, driver, &journal->pipeline);
    return true;
}
