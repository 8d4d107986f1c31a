/* The weights are a trial point: the current iterate plus a full step along the search direction.
 * The objective is quadratic, so the gradient at the trial point gives an exact line search. Each
 * output has its own search. */
#include "apps/learn/solvers/least_squares.h"

#include "apps/learn/solvers/pivot.h"
#include "apps/learn/update.h"

#include <math.h>

#define MAX_ERROR_RATIO 1024 /* bounds a trial point's residuals, relative to the labels */

enum {
    WINDOW = 5 /* steps over which progress is measured */
};

enum arg {
    L2,
    TRIAL_LOSS,
    EARLIER_OBJECTIVE, /* WINDOW steps ago; 0 if there is none */
    IS_FIRST,
    IS_LAST,
};

enum total {
    STATUS,
    OBJECTIVE,
    TRIAL_OBJECTIVE,
};

enum status {
    CONTINUE,
    CONVERGED_AT_TRIAL,   /* the weights stay as they are */
    CONVERGED_AT_ITERATE, /* the weights move to the iterate, for the last time */
    OUT_OF_ITERATIONS,
};

struct search {
    double steps, recent_objectives[WINDOW];
    double is_scored; /* whether the trial point has been scored */
};

static void request_gradient(const struct fps_solver_context *context, struct search *search)
{
    const struct fps_plan *plan = context->plan;
    double labels =
        2 + fabs(fps_plan_metadata(plan, FPS_META_LABEL_MEAN)) +
        2 * fps_plan_metadata(plan, FPS_META_LABEL_SPREAD) +
        fabs(fps_plan_metadata(plan, FPS_META_PIVOT_BASE)) * sqrt(context->l2 / context->records);
    double bound = fps_solver_value_bound(context);
    struct fps_step *step = &context->driver->step;
    *step = fps_solver_sum_step(context, MAX_ERROR_RATIO * labels * bound * context->records);
    step->optimizer.l2 = context->l2; /* for the penalty of a pivot */
    step->args[FPS_ARG_SCORES] = search->is_scored =
        search->steps > 0 && context->params->solver == FPS_SOLVER_EXACT;
    if (context->state->has_gram != 0 ||
        fps_digest_is_set(&plan->tables.at[FPS_TABLE_GRAM].initial))
        return;
    context->state->has_gram = 1;
    step->kind = FPS_KIND_GRAM;
    step->tables[FPS_TABLE_GRAM] = (struct fps_table_use){
        false, FPS_REPLACE, fps_sums_bits(plan, bound * bound * context->records)};
}

static void request_solve(const struct fps_solver_context *context, const struct search *search)
{
    struct fps_driver *driver = context->driver;
    if (search->is_scored != 0)
        fps_solver_set_test_metrics(context);
    driver->iterations += search->steps > 0;
    driver->step = fps_solver_single_unit_step(context, FPS_KIND_SOLVE);
    driver->step.tables[FPS_TABLE_SEARCH].combine = FPS_ASSIGN;
    double *args = driver->step.args;
    args[L2] = context->l2;
    args[TRIAL_LOSS] = context->totals[FPS_TOTAL_LOSS];
    args[EARLIER_OBJECTIVE] = search->recent_objectives[(size_t)search->steps % WINDOW];
    args[IS_FIRST] = search->steps == 0;
    args[IS_LAST] = driver->iterations >= context->job->iterations;
}

static bool next(const struct fps_solver_context *context, G_GNUC_UNUSED GError **error)
{
    struct search *search = (struct search *)context->state->solver;
    struct fps_driver *driver = context->driver;
    driver->rounds_left = context->params->solver == FPS_SOLVER_BLOCK ? fmax(search->steps, 10) : 1;
    if (context->totals != NULL && driver->step.kind != FPS_KIND_SOLVE) {
        request_solve(context, search);
        driver->rounds_left = 1;
        return true;
    }
    double status = context->totals != NULL ? context->totals[STATUS] : CONTINUE;
    if (context->totals != NULL)
        driver->metrics[FPS_METRIC_OBJECTIVE] =
            search->recent_objectives[(size_t)search->steps++ % WINDOW] =
                context->totals[status == CONVERGED_AT_TRIAL ? TRIAL_OBJECTIVE : OBJECTIVE];
    if (status == CONTINUE)
        request_gradient(context, search);
    else
        driver->stop_reason = status == OUT_OF_ITERATIONS ? "iterations" : "converged";
    if (status == CONVERGED_AT_TRIAL && search->is_scored != 0)
        fps_solver_skip_scoring(context);
    return true;
}

/* The parts of the search table. All but `products` are shaped like the weights. */
struct vectors {
    size_t features, width, cells;
    double *point, *gradient, *direction, *products;
};

/* Adds the penalty's gradient to `gradient`, and returns the penalty. */
static double penalize(const struct vectors *v, const struct fps_plan *plan, const double *point,
                       double l2, double *gradient)
{
    double squares = 0;
    for (size_t row = 0; row < v->features; row++) {
        double factor = fps_row_scale_of(plan, row).factor;
        for (size_t i = row * v->width; i < (row + 1) * v->width; i++) {
            gradient[i] += l2 * factor * factor * point[i];
            squares += (factor * point[i]) * (factor * point[i]);
        }
    }
    return l2 / 2 * squares;
}

/* Moves the iterate to the minimum along the direction. Returns how much lower the objective is
 * there than at the trial point. */
static double exact_line_search(const struct vectors *v, const double *trial_gradient)
{
    g_autofree double *slopes = g_new0(double, v->width);
    g_autofree double *curvatures = g_new0(double, v->width);
    double decrease = 0;
    for (size_t i = 0; i < v->cells; i += v->width) {
        for (size_t k = 0; k < v->width; k++) {
            slopes[k] += v->gradient[i + k] * v->direction[i + k];
            curvatures[k] += (trial_gradient[i + k] - v->gradient[i + k]) * v->direction[i + k];
        }
    }
    for (size_t k = 0; k < v->width; k++) {
        double length = curvatures[k] > 0 ? -slopes[k] / curvatures[k] : 0;
        decrease += (1 - length) * (slopes[k] + (1 + length) * curvatures[k] / 2);
        slopes[k] = length;
    }
    for (size_t i = 0; i < v->cells; i += v->width) {
        for (size_t k = 0; k < v->width; k++) {
            v->point[i + k] += slopes[k] * v->direction[i + k];
            v->gradient[i + k] += slopes[k] * (trial_gradient[i + k] - v->gradient[i + k]);
        }
    }
    return decrease;
}

/* Applies the preconditioner to the gradient. The Cholesky factors are of centred features, which
 * decouples the intercept. */
static void precondition(const struct fps_update_context *context, const struct vectors *v,
                         double records, double *step)
{
    const double *sums = context->update->tables[FPS_TABLE_GRAM],
                 *intercept = v->gradient + v->features * v->width;
    double share = context->net->intercept ? 1 / records : 0, *last = step + v->features * v->width;
    for (size_t i = 0; i < v->features; i++)
        for (size_t k = 0; k < v->width; k++)
            step[i * v->width + k] = v->gradient[i * v->width + k] - share * sums[i] * intercept[k];
    fps_cholesky_solve(context->cholesky,
                       fps_least_squares_gram(context->update->job->params, v->features), step,
                       v->width);
    for (size_t k = 0; k < v->width; k++)
        last[k] = share * intercept[k];
    for (size_t i = 0; i < v->features; i++)
        for (size_t k = 0; k < v->width; k++)
            last[k] -= share * sums[i] * step[i * v->width + k];
}

/* Sets the next conjugate direction from `step`, the preconditioned gradient. Returns the decrease
 * that a full `step` would give if the preconditioner were exact. */
static double update_direction(const struct vectors *v, const double *step)
{
    g_autofree double *products = g_new0(double, v->width);
    double predicted_decrease = 0;
    for (size_t i = 0; i < v->cells; i += v->width)
        for (size_t k = 0; k < v->width; k++)
            products[k] += v->gradient[i + k] * step[i + k];
    for (size_t i = 0; i < v->cells; i += v->width)
        for (size_t k = 0; k < v->width; k++)
            v->direction[i + k] =
                (v->products[k] > 0 ? products[k] / v->products[k] : 0) * v->direction[i + k] -
                step[i + k];
    for (size_t k = 0; k < v->width; k++)
        predicted_decrease += (v->products[k] = products[k]) / 2;
    return predicted_decrease;
}

static enum status check_convergence(const struct fps_update_context *context,
                                     double predicted_decrease)
{
    const struct fps_learner_params *params = context->update->job->params;
    const double *args = context->update->step->args, *totals = context->totals;
    const double trust =
        fps_gram_blocks(fps_least_squares_gram(params, context->net->features)) == 1 ? 1 : 1e-3;
    double min_decrease = params->tolerance * totals[OBJECTIVE];
    bool has_converged = predicted_decrease <= trust * min_decrease ||
                         (args[EARLIER_OBJECTIVE] > 0 &&
                          args[EARLIER_OBJECTIVE] - totals[OBJECTIVE] <= min_decrease);
    if (!has_converged)
        return args[IS_LAST] != 0 ? OUT_OF_ITERATIONS : CONTINUE;
    return totals[TRIAL_OBJECTIVE] - totals[OBJECTIVE] <= min_decrease ? CONVERGED_AT_TRIAL
                                                                       : CONVERGED_AT_ITERATE;
}

static bool solve(const struct fps_update_context *context, fps_contribution *out, GError **error)
{
    const struct fps_update *update = context->update;
    const double *args = update->step->args, *trial = update->tables[FPS_TABLE_WEIGHTS];
    size_t features = context->net->features, width = context->net->widths[0],
           cells = (features + 1) * width;
    double records = fps_plan_metadata(update->plan, FPS_META_TRAINING), *totals = context->totals;
    if (!fps_cholesky_update(
            context->cholesky, update->plan, fps_least_squares_gram(update->job->params, features),
            update->tables[FPS_TABLE_GRAM], context->net->intercept ? records : 0, args[L2], error))
        return false;
    double *search =
        fps_contribution_assign(out, FPS_TABLE_SEARCH, 0, fps_least_squares_search_rows(features));
    struct vectors v = {features,          width, cells, search, search + cells, search + 2 * cells,
                        search + 3 * cells};
    g_autofree double *scratch = g_memdup2(update->tables[FPS_TABLE_SUMS], cells * sizeof *scratch);
    totals[OBJECTIVE] = totals[TRIAL_OBJECTIVE] =
        args[TRIAL_LOSS] + penalize(&v, update->plan, trial, args[L2], scratch);
    if (args[IS_FIRST] != 0) {
        memcpy(v.point, trial, cells * sizeof *trial);
        memcpy(v.gradient, scratch, cells * sizeof *scratch);
        memset(v.direction, 0, (cells + width) * sizeof *search);
    } else {
        memcpy(search, update->tables[FPS_TABLE_SEARCH], (3 * cells + width) * sizeof *search);
        totals[OBJECTIVE] = fmax(totals[OBJECTIVE] - exact_line_search(&v, scratch), 0);
    }
    precondition(context, &v, records, scratch);
    double predicted_decrease = update_direction(&v, scratch);
    if (!isfinite(predicted_decrease + totals[TRIAL_OBJECTIVE]))
        return fps_fail(error, FPS_FAILED, "the loss is no longer finite; scale the input down");
    enum status status = check_convergence(context, predicted_decrease);
    totals[STATUS] = status;
    double *weights = status != CONVERGED_AT_TRIAL
                          ? fps_contribution_assign(out, FPS_TABLE_WEIGHTS, 0, features + 1)
                          : NULL;
    for (size_t i = 0; weights != NULL && i < cells; i++)
        weights[i] = v.point[i] + (status == CONTINUE ? v.direction[i] : 0);
    return true;
}

const struct fps_solver fps_least_squares_solver = {
    .kinds = FPS_KIND_BIT(GRAM) | FPS_KIND_BIT(SUM) | FPS_KIND_BIT(SOLVE),
    .tables = FPS_TABLE_GRAM + 1,
    .next = next,
    .solve = solve,
};
