#include "apps/learn/solvers/pivot.h"

#include "apps/learn/update.h"
#include "common/model/penalty.h"

#include <math.h>

double fps_pivot_max_coupling(const struct fps_plan *plan)
{
    double max = 0;
    FPS_EACH (scale, plan->row_scales)
        max = fmax(max, fabs(scale->coupling));
    return max;
}

double fps_pivot_share(const struct fps_update_context *context)
{
    return context->examples.records / fps_plan_metadata(context->update->plan, FPS_META_TRAINING);
}

/* By column of the unit; NULL if there is no pivot. */
static double *couplings_of(const struct fps_update_context *context)
{
    const struct fps_examples *examples = &context->examples;
    if (fps_pivot_max_coupling(context->update->plan) == 0)
        return NULL;
    double *couplings = g_new(double, examples->columns + 1);
    for (size_t c = 0; c < examples->columns; c++)
        couplings[c] = fps_row_scale_of(context->update->plan, examples->features[c]).coupling;
    return couplings;
}

/* The pivot's weight for one output, in the round's model. */
static double weight_of(const struct fps_update_context *context, const double *couplings,
                        size_t output)
{
    const struct fps_update *update = context->update;
    const void *table = update->tables[FPS_TABLE_WEIGHTS];
    double weight = fps_plan_metadata(update->plan, FPS_META_PIVOT_BASE);
    for (size_t c = 0; c < context->examples.columns; c++) {
        size_t row = update->is_gathered[FPS_TABLE_WEIGHTS] ? c : context->examples.features[c];
        size_t cell = row * context->net->widths[0] + output;
        if (couplings[c] != 0)
            weight += couplings[c] * (context->kernels != NULL ? ((const float *)table)[cell]
                                                               : ((const double *)table)[cell]);
    }
    return weight;
}

/* The derivative of the Huber function, which smooths |value|. */
static double huber_slope(double value, double smoothing)
{
    return fabs(value) < smoothing ? value / smoothing : (value > 0) - (value < 0);
}

double fps_pivot_penalty(const struct fps_update_context *context, double smoothing)
{
    const struct fps_optimizer_step *optimizer = &context->update->step->optimizer;
    g_autofree double *couplings = couplings_of(context);
    double penalty = 0;
    for (size_t k = 0; couplings != NULL && k < context->net->widths[0]; k++) {
        double weight = weight_of(context, couplings, k);
        double slope = huber_slope(optimizer->l1 * weight, smoothing);
        penalty += optimizer->l2 / 2 * weight * weight +
                   slope * (optimizer->l1 * weight - slope * smoothing / 2);
    }
    return penalty > 0 ? penalty * fps_pivot_share(context) : 0;
}

void fps_pivot_add_gradient(const struct fps_update_context *context, double share)
{
    const struct fps_optimizer_step *optimizer = &context->update->step->optimizer;
    g_autofree double *couplings = couplings_of(context);
    size_t width = context->net->widths[0];
    for (size_t k = 0; couplings != NULL && k < width; k++) {
        double weight = weight_of(context, couplings, k);
        double slope = optimizer->l2 * weight +
                       optimizer->l1 * huber_slope(optimizer->l1 * weight,
                                                   context->update->step->args[FPS_ARG_SMOOTHING]);
        for (size_t c = 0; c < context->examples.columns; c++)
            context->terms[c * width + k] += share * slope * couplings[c];
    }
}

void fps_pivot_add_squares(const struct fps_update_context *context)
{
    g_autofree double *couplings = couplings_of(context);
    size_t width = context->net->widths[0];
    double factor = fps_pivot_share(context) * context->update->step->optimizer.l2 /
                    fps_loss_curvature(context->net->loss);
    for (size_t i = 0; couplings != NULL && i < context->examples.columns * width; i++)
        context->terms[i] += factor * couplings[i / width] * couplings[i / width];
}
