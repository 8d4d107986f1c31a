/* The model of linear and mlp: layers with ReLU between them, of which linear has just one.
 *
 * All its cells are in one table, whose rows are as wide as the first layer:
 *
 *     the first layer's weights, a row for each feature
 *     the tail: each later layer's weights, input by output; every layer's biases; zeros
 *
 * So the cells that are penalized come first. Kernels work on a unit's *local* model, which is the
 * same but has a row for each of the unit's columns in place of one for each feature. */
#pragma once

#include "apps/learn/params.h"
#include "apps/learn/tabular/unit.h"

struct fps_outputs;

struct fps_net {
    enum fps_loss loss; /* not FPS_LOSS_AUTO */
    bool intercept;     /* without it, the biases stay zero */
    uint64_t features;
    uint64_t classes; /* 0 if labels are numbers, or there are none */
    size_t layers;
    /* Of each layer's output. The last is 1 for a number, and for two classes under any loss but
     * softmax; those set each of more classes against the rest. */
    uint32_t widths[FPS_MAX_HIDDEN + 1];
    /* Optional: takes the place of `loss` in turning outputs into slopes and losses; see loss.h. */
    void (*slopes)(const struct fps_net *net, const struct fps_outputs *outputs);
};

/* The counts may come from anyone. */
bool fps_net_init(struct fps_net *net, const struct fps_learner_params *params, double features,
                  double classes, GError **error);

/* That of a job whose plan has been checked. */
struct fps_net fps_net_of(const fps_job *job, const struct fps_plan *plan);

uint64_t fps_net_tail_rows(const struct fps_net *net);
uint64_t fps_net_penalized_cells(const struct fps_net *net);

static inline size_t fps_net_outputs(const struct fps_net *net)
{
    return net->widths[net->layers - 1];
}

/* Without them, a score has no log_loss. */
static inline bool fps_net_has_probabilities(const struct fps_net *net)
{
    return net->loss == FPS_LOSS_LOGISTIC || net->loss == FPS_LOSS_SOFTMAX;
}

/* Under squared loss, SGD makes every layer's weights this many times larger than for labels of
 * size 1, so that its defaults suit labels of any size. Otherwise it is 1. */
double fps_net_gain(const struct fps_net *net, const struct fps_plan *plan);

/* Where a layer is in the table, or in a local model. */
struct fps_layer {
    size_t inputs, outputs;
    size_t weights, biases; /* the first cell of each */
};

/* `columns` is the number of features for the table. */
struct fps_layer fps_net_layer(const struct fps_net *net, uint64_t columns, size_t index);

/* Fill `local`, which has (columns + tail rows) × widths[0] cells, from the table. */
void fps_net_gather_floats(const struct fps_net *net, const struct fps_examples *examples,
                           const float *table, float *local);
void fps_net_gather_doubles(const struct fps_net *net, const struct fps_examples *examples,
                            const double *table, double *local);

/* Sums over records. Kernels add to it. */
struct fps_score {
    double records;
    double loss;         /* squared loss is halved; a record of no known class adds none */
    double smooth_loss;  /* what the gradient is that of; it differs only for a smoothed hinge */
    double squared_loss; /* the squares of each record's loss; only SGD steps add them */
    double correct;  /* records whose class was predicted; only scoring adds this and the next */
    double log_loss; /* −log p(class), with p as predict gives it and at least 1e-15 */
};
