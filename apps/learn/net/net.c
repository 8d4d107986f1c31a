#include "apps/learn/net/net.h"

#include "apps/learn/tabular/tabular.h"

#include <math.h>
#include <string.h>

enum {
    MAX_WIDTH = 1 << 20 /* keeps the count of cells far below 2^64 */
};

static bool is_count(double value, double min, double max)
{
    return value >= min && value <= max && value == floor(value);
}

static bool check_counts(const struct fps_learner_params *params, double features, double classes,
                         GError **error)
{
    if (!is_count(features, 0, FPS_MAX_FEATURES))
        return fps_fail(error, FPS_INVALID, "a model cannot have %.15g features", features);
    if (params->classify ? !is_count(classes, 2, FPS_MAX_CLASSES) : classes != 0)
        return fps_fail(error, FPS_INVALID, "a model with this loss cannot have %.15g classes",
                        classes);
    if (params->loss == FPS_LOSS_NEAREST &&
        (!is_count((double)params->clusters, 1, MAX_WIDTH) || params->hidden.count > 0))
        return fps_fail(error, FPS_INVALID, "a model has from 1 to %d clusters", MAX_WIDTH);
    if (params->hidden.count > FPS_MAX_HIDDEN)
        return fps_fail(error, FPS_INVALID, "a model has at most %d hidden layers", FPS_MAX_HIDDEN);
    for (size_t l = 0; l < params->hidden.count; l++)
        if (!is_count(params->hidden.widths[l], 1, MAX_WIDTH))
            return fps_fail(error, FPS_INVALID, "a hidden layer has from 1 to %d units", MAX_WIDTH);
    return true;
}

bool fps_net_init(struct fps_net *net, const struct fps_learner_params *params, double features,
                  double classes, GError **error)
{
    if (!check_counts(params, features, classes, error))
        return false;
    *net = (struct fps_net){params->loss, params->intercept, (uint64_t)features, (uint64_t)classes,
                            .layers = params->hidden.count + 1};
    if (net->loss == FPS_LOSS_AUTO)
        net->loss = net->classes == 2 ? FPS_LOSS_LOGISTIC : FPS_LOSS_SOFTMAX;
    memcpy(net->widths, params->hidden.widths, params->hidden.count * sizeof *net->widths);
    bool single = net->loss != FPS_LOSS_SOFTMAX && net->classes <= 2;
    net->widths[net->layers - 1] = net->loss == FPS_LOSS_NEAREST ? (uint32_t)params->clusters
                                   : single                      ? 1
                                                                 : (uint32_t)net->classes;
    return true;
}

struct fps_net fps_net_of(const fps_job *job, const struct fps_plan *plan)
{
    struct fps_net net = {0};
    if (!fps_net_init(&net, job->params, fps_plan_metadata(plan, FPS_META_FEATURES),
                      fps_plan_metadata(plan, FPS_META_CLASSES), NULL))
        g_assert_not_reached();
    net.clip_value = fps_plan_metadata(plan, FPS_META_CLIP_VALUE);
    net.output_scale = fps_plan_metadata(plan, FPS_META_OUTPUT_SCALE);
    return net;
}

/* The number of weights in the layers before `end`. */
static uint64_t weight_count(const struct fps_net *net, uint64_t columns, size_t end)
{
    uint64_t count = 0;
    for (size_t l = 0; l < end; l++)
        count += (l == 0 ? columns : net->widths[l - 1]) * net->widths[l];
    return count;
}

struct fps_layer fps_net_layer(const struct fps_net *net, uint64_t columns, size_t index)
{
    struct fps_layer layer = {index == 0 ? columns : net->widths[index - 1], net->widths[index],
                              weight_count(net, columns, index),
                              weight_count(net, columns, net->layers)};
    for (size_t l = 0; l < index; l++)
        layer.biases += net->widths[l];
    return layer;
}

uint64_t fps_net_tail_rows(const struct fps_net *net)
{
    struct fps_layer last = fps_net_layer(net, 0, net->layers - 1);
    return (last.biases + last.outputs + net->widths[0] - 1) / net->widths[0];
}

uint64_t fps_net_penalized_cells(const struct fps_net *net)
{
    return weight_count(net, net->features, net->layers);
}

static inline void gather(const struct fps_net *net, const struct fps_examples *examples,
                          const char *table, char *local, size_t row_bytes)
{
    for (size_t c = 0; c < examples->columns; c++, local += row_bytes) {
        if (examples->features[c] == FPS_NO_FEATURE)
            memset(local, 0, row_bytes);
        else
            memcpy(local, table + examples->features[c] * row_bytes, row_bytes);
    }
    memcpy(local, table + net->features * row_bytes, fps_net_tail_rows(net) * row_bytes);
}

/* A constant size turns each copy into one move. */
void fps_net_gather_floats(const struct fps_net *net, const struct fps_examples *examples,
                           const float *table, float *local)
{
    if (net->widths[0] == 1)
        gather(net, examples, (const char *)table, (char *)local, sizeof *local);
    else
        gather(net, examples, (const char *)table, (char *)local, net->widths[0] * sizeof *local);
}

void fps_net_gather_doubles(const struct fps_net *net, const struct fps_examples *examples,
                            const double *table, double *local)
{
    if (net->widths[0] == 1)
        gather(net, examples, (const char *)table, (char *)local, sizeof *local);
    else
        gather(net, examples, (const char *)table, (char *)local, net->widths[0] * sizeof *local);
}

/* Biases do not shrink with the weights, so a deep net's gain is never below 1. Its output scale
 * makes up for small labels. */
double fps_net_gain(const struct fps_net *net, const struct fps_plan *plan)
{
    double spread = fps_plan_metadata(plan, FPS_META_LABEL_SPREAD);
    if (!(spread > 0))
        return 1;
    return net->layers == 1 ? spread : pow(fmax(spread, 1), 1 / (double)net->layers);
}
