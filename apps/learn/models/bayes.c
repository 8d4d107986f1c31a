/* Multinomial naive Bayes, as a linear model under softmax: the weights are the log likelihoods of
 * each feature given a class, and the intercepts are the log priors. */
#include "apps/learn/learner.h"
#include "apps/learn/net/loss.h"

#include <math.h>

#define ABSENT_CLASS 0x1p-100 /* the count used for a declared class that has no records */

struct params {
    fps_learner_params shared;
    double smoothing;
};

static bool next(const struct fps_solver_context *context, G_GNUC_UNUSED GError **error)
{
    struct fps_driver *driver = context->driver;
    driver->rounds_left = 1;
    if (context->totals == NULL) {
        driver->step =
            fps_solver_sum_step(context, context->records * fps_solver_value_bound(context));
    } else if (driver->step.kind == FPS_KIND_SUM) {
        driver->step = fps_solver_single_unit_step(context, FPS_KIND_SOLVE);
    } else {
        driver->iterations = 1;
        driver->stop_reason = "converged";
    }
    return true;
}

static bool has_negatives(const struct fps_examples *e)
{
    size_t count = e->starts != NULL ? e->starts[e->records] : (size_t)e->records * e->columns;
    for (size_t i = 0; e->values != NULL && i < count; i++)
        if (e->values[i] < 0)
            return true;
    return false;
}

/* With a slope of 1 for the record's class and 0 for the others, the gradient is each class's sum
 * of every feature, and for the intercept its count of records. */
static void one_hot_slopes(const struct fps_net *net, const struct fps_outputs *outputs)
{
    size_t width = fps_net_outputs(net);
    for (size_t r = 0; r < outputs->count; r++) {
        outputs->losses[r] = 0;
        for (size_t k = 0; k < width; k++)
            outputs->values[r * width + k] = (double)k == outputs->labels[r];
    }
}

static bool count_features(const struct fps_update_context *context, GError **error)
{
    if (has_negatives(&context->examples))
        return fps_fail(error, FPS_FAILED,
                        "bayes takes features as counts, but one is negative; it cannot follow a "
                        "step that centres them");
    struct fps_net net = *context->net;
    net.slopes = one_hot_slopes;
    fps_update_sum_gradient(context, &net);
    return true;
}

static bool solve(const struct fps_update_context *context, fps_contribution *out,
                  G_GNUC_UNUSED GError **error)
{
    const struct params *params = context->update->job->params;
    size_t features = context->net->features, width = context->net->widths[0],
           cells = features * width;
    const double *counts = context->update->tables[FPS_TABLE_SUMS];
    double *weights = fps_contribution_assign(out, FPS_TABLE_WEIGHTS, 0, features + 1);
    g_autofree double *totals = g_new0(double, width);
    for (size_t i = 0; i < cells; i++)
        totals[i % width] += counts[i] + params->smoothing;
    for (size_t i = 0; i < cells; i++)
        weights[i] = log((counts[i] + params->smoothing) / totals[i % width]);
    for (size_t k = 0; k < width; k++)
        weights[cells + k] = log(fmax(counts[cells + k], ABSENT_CLASS) /
                                 fps_plan_metadata(context->update->plan, FPS_META_TRAINING));
    return true;
}

/* One pass to count, and one to score. */
static double passes(G_GNUC_UNUSED const fps_job *job)
{
    return 2;
}

static const struct fps_solver counting = {
    .kinds = FPS_KIND_BIT(SUM) | FPS_KIND_BIT(SOLVE),
    .tables = FPS_TABLE_SUMS + 1,
    .lacks_objective = true,
    .next = next,
    .sum = count_features,
    .solve = solve,
    .name = "counting",
    .passes = passes,
};

static bool apply_defaults(fps_job *job, GError **error)
{
    struct fps_learner_params *params = job->params;
    params->loss = FPS_LOSS_SOFTMAX;
    params->classify = params->intercept = true;
    return job->iterations <= 1 ||
           fps_fail(error, FPS_INVALID,
                    "iterations: does not apply, because bayes needs a single pass");
}

static const struct fps_learner_model model = {
    .solver = &counting,
    .apply_defaults = apply_defaults,
    .write = fps_net_write_weights,
};

const struct fps_app fps_bayes_app = {
    FPS_LEARNER(&model, struct params),
    .name = "bayes",
    .summary = "fits a multinomial naive Bayes classifier",
    .settings =
        (const struct fps_setting[]){
            FPS_REAL(struct params, smoothing, 1, 1e-10, 1e30, "is added to every count"), {0}},
    .metrics = fps_learner_metrics,
    .default_iterations = 1,
    .takes_test = true,
    .takes_probabilities = true,
};
