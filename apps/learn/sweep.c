#include "apps/learn/sweep.h"

#include "apps/lib/tsv.h"

#include <math.h>

/* The arguments of a keep step. The metrics come first, with −1 for one that is unset. */
enum arg {
    IS_BEST = FPS_MAX_METRICS,
    SWEEP_INDEX,
};

/* A classifier without probabilities has no metric for its test loss. Within a sweep, that loss
 * takes the place of the log loss. */
static bool lacks_loss_metric(const struct fps_net *net)
{
    return net->classes > 0 && !fps_net_has_probabilities(net);
}

static size_t deciding_metric(const struct fps_net *net)
{
    return net->classes > 0 ? FPS_METRIC_LOG_LOSS : FPS_METRIC_RMSE;
}

/* A checkpoint of 0.1.0 has only the accuracy of a classifier without probabilities. */
static bool is_better(const struct fps_net *net, const double *metrics, const double *best)
{
    size_t loss = deciding_metric(net);
    return isnan(best[loss]) ? !(metrics[FPS_METRIC_ACCURACY] <= best[FPS_METRIC_ACCURACY])
                             : metrics[loss] < best[loss];
}

void fps_sweep_keep(const struct fps_solver_context *context)
{
    struct fps_learner_state *state = context->state;
    const double *scalars = context->driver->scalars;
    double metrics[FPS_MAX_METRICS];
    memcpy(metrics, context->driver->metrics, sizeof metrics);
    if (lacks_loss_metric(&context->net))
        metrics[FPS_METRIC_LOG_LOSS] = scalars[FPS_SCALAR_TEST_LOSS] / scalars[FPS_SCALAR_TESTED];
    bool is_best =
        state->sweep_index == 0 || is_better(&context->net, metrics, state->best_metrics);
    if (is_best) {
        state->best_index = state->sweep_index;
        memcpy(state->best_metrics, metrics, sizeof state->best_metrics);
    }
    struct fps_step *step = &context->driver->step;
    *step = (struct fps_step){FPS_KIND_KEEP,
                              .args = {[IS_BEST] = is_best, [SWEEP_INDEX] = state->sweep_index},
                              .single_unit = true};
    for (size_t m = 0; m < FPS_MAX_METRICS; m++)
        step->args[m] = isfinite(metrics[m]) ? metrics[m] : -1;
    size_t best = fps_plan_find_table(context->plan, FPS_BEST_TABLE);
    step->tables[fps_plan_find_table(context->plan, FPS_SWEEP_TABLE)].combine = FPS_ASSIGN;
    if (is_best != (state->sweep_index + 1 == (double)context->params->l2.count)) {
        step->tables[is_best ? FPS_TABLE_WEIGHTS : best].read = true;
        step->tables[is_best ? best : FPS_TABLE_WEIGHTS].combine = FPS_ASSIGN;
    }
}

bool fps_sweep_advance(const struct fps_solver_context *context)
{
    struct fps_learner_state *state = context->state;
    if (state->sweep_index + 1 >= (double)context->params->l2.count) {
        memcpy(context->driver->metrics, state->best_metrics, sizeof state->best_metrics);
        if (lacks_loss_metric(&context->net))
            context->driver->metrics[FPS_METRIC_LOG_LOSS] = NAN;
        return false;
    }
    state->sweep_index++;
    memset(state->solver, 0, sizeof state->solver);
    context->driver->iterations = 0;
    return true;
}

bool fps_sweep_update(const struct fps_update *update, fps_contribution *out, GError **error)
{
    const struct fps_learner_params *params = update->job->params;
    const double *args = update->step->args;
    if (!fps_learner_sweeps(params) ||
        !(args[SWEEP_INDEX] >= 0 && args[SWEEP_INDEX] < (double)params->l2.count))
        return fps_fail(error, FPS_INVALID, "the step does not belong to the job's sweep");
    size_t best = fps_plan_find_table(update->plan, FPS_BEST_TABLE);
    size_t from = args[IS_BEST] != 0 ? FPS_TABLE_WEIGHTS : best,
           to = args[IS_BEST] != 0 ? best : FPS_TABLE_WEIGHTS;
    const struct fps_table *shape = update->plan->tables.at;
    memcpy(fps_contribution_assign(out, fps_plan_find_table(update->plan, FPS_SWEEP_TABLE),
                                   (uint64_t)args[SWEEP_INDEX], 1),
           args, sizeof(double[FPS_SWEEP_COLUMNS]));
    if (update->tables[from] != NULL)
        memcpy(fps_contribution_assign(out, to, 0, shape->rows), update->tables[from],
               fps_table_bytes(shape));
    return true;
}

struct results {
    const struct fps_penalties *penalties;
    const double *rows;
    size_t best;
};

static void format_results(const void *context, size_t first, size_t end, GString *text)
{
    const struct results *results = context;
    for (size_t v = first; v < end; v++) {
        g_string_append_printf(text, "%.15g\t%s", results->penalties->values[v],
                               v == results->best ? "yes" : "no");
        for (size_t m = 0; m < FPS_MAX_METRICS; m++)
            if (results->rows[m] >= 0)
                g_string_append_printf(text, "\t%.10g", results->rows[v * FPS_SWEEP_COLUMNS + m]);
        g_string_append_c(text, '\n');
    }
}

static const char *column_name(const fps_job *job, const struct fps_net *net, size_t metric)
{
    return metric == FPS_METRIC_LOG_LOSS && lacks_loss_metric(net) ? "test_loss"
                                                                   : job->app->metrics[metric];
}

bool fps_sweep_write(const struct fps_model *model, const char *folder, GString *headline,
                     GError **error)
{
    const struct fps_learner_params *params = model->job->params;
    struct fps_net net = fps_net_of(model->job, &model->builder->plan);
    struct results results = {
        &params->l2,
        .rows = g_bytes_get_data(
            model->tables[fps_plan_find_table(&model->builder->plan, FPS_SWEEP_TABLE)], NULL)};
    for (size_t v = 0; v < params->l2.count; v++)
        results.best = results.rows[v * FPS_SWEEP_COLUMNS + IS_BEST] != 0 ? v : results.best;
    g_autoptr(GString) header = g_string_new("l2\tbest");
    for (size_t m = 0; m < FPS_MAX_METRICS; m++)
        if (results.rows[m] >= 0)
            g_string_append_printf(header, "\t%s", column_name(model->job, &net, m));
    g_string_append_printf(headline, "l2 %g did best of %zu values by %s; sweep.tsv has them all\n",
                           params->l2.values[results.best], params->l2.count,
                           column_name(model->job, &net, deciding_metric(&net)));
    return fps_tsv_write(folder, "sweep.tsv", header->str,
                         &(struct fps_tsv_lines){params->l2.count, format_results, &results, 1},
                         error);
}
