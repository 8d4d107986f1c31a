#include "apps/learn/solvers/solver.h"

#include "apps/learn/solvers/pivot.h"
#include "apps/learn/sums.h"

#include <math.h>

struct fps_step fps_solver_step(const struct fps_solver_context *context,
                                enum fps_learner_kind kind, enum fps_optimizer_kind optimizer)
{
    return (struct fps_step){
        kind,
        kind == FPS_KIND_MOVE ? FPS_GROUP_NONE : FPS_GROUP_TRAINING,
        .tables = {{.read = kind != FPS_KIND_MOVE, .combine = FPS_APPLY_GRADIENT}},
        .optimizer = {optimizer, fps_net_penalized_cells(&context->net), context->l2,
                      .l1 = context->params->l1},
    };
}

struct fps_step fps_solver_sum_step(const struct fps_solver_context *context, double max)
{
    return (struct fps_step){
        FPS_KIND_SUM,
        .tables = {[FPS_TABLE_WEIGHTS] = {.read = true},
                   [FPS_TABLE_SUMS] = {false, FPS_REPLACE, fps_sums_bits(context->plan, max)}}};
}

struct fps_step fps_solver_single_unit_step(const struct fps_solver_context *context,
                                            enum fps_learner_kind kind)
{
    struct fps_step step = {kind, .tables = {{.combine = FPS_ASSIGN}}, .single_unit = true};
    for (size_t t = 0; t < context->solver->tables; t++)
        step.tables[t].read = true;
    return step;
}

void fps_solver_set_test_metrics(const struct fps_solver_context *context)
{
    double *scalars = context->driver->scalars, *metrics = context->driver->metrics;
    for (size_t i = 0; i <= FPS_SCALAR_TEST_LOSS - FPS_SCALAR_TESTED; i++)
        scalars[FPS_SCALAR_TESTED + i] =
            (context->driver->step.group == FPS_GROUP_TEST ? scalars[FPS_SCALAR_TESTED + i] : 0) +
            context->totals[FPS_TOTAL_TESTED + i];
    if (scalars[FPS_SCALAR_TESTED] == 0)
        return;
    if (context->net.classes == 0)
        metrics[FPS_METRIC_RMSE] =
            sqrt(2 * scalars[FPS_SCALAR_TEST_LOSS] / scalars[FPS_SCALAR_TESTED]);
    else
        metrics[FPS_METRIC_ACCURACY] = scalars[FPS_SCALAR_CORRECT] / scalars[FPS_SCALAR_TESTED];
    if (fps_net_has_probabilities(&context->net))
        metrics[FPS_METRIC_LOG_LOSS] = scalars[FPS_SCALAR_TEST_LOSS] / scalars[FPS_SCALAR_TESTED];
}

double fps_solver_value_bound(const struct fps_solver_context *context)
{
    double penalty =
        fmax(sqrt(context->l2 / context->records), context->params->l1 / context->records);
    return fmax(fmax(fps_plan_metadata(context->plan, FPS_META_VALUE_BOUND), 1),
                penalty * fps_pivot_max_coupling(context->plan));
}
