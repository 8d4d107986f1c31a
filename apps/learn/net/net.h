/* The net that every learner fits: fully connected layers with ReLU between them. A linear model
 * has one layer.
 *
 * All its cells are in one table, whose rows are as wide as the first layer:
 *
 *     the first layer's weights, a row for each feature
 *     the tail: each later layer's weights, input by output; every layer's biases; zeros
 *
 * So the penalized cells come first. Kernels work on a unit's *local* model, which has the same
 * layout but a row for each of the unit's columns instead of each feature. */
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
    /* The outputs of each layer. The last has 1 for regression, and for two classes under any loss
     * but softmax. With more classes, those losses are one-vs-rest. */
    uint32_t widths[FPS_MAX_HIDDEN + 1];
    /* Optional: replaces `loss` in turning outputs into slopes and losses; see loss.h. */
    void (*slopes)(const struct fps_net *net, const struct fps_outputs *outputs);
    double clip_value;   /* FPS_META_CLIP_VALUE, or 0 */
    double output_scale; /* FPS_META_OUTPUT_SCALE, or 0 */
};

/* Validates the counts, which may be untrusted. */
bool fps_net_init(struct fps_net *net, const struct fps_learner_params *params, double features,
                  double classes, GError **error);

/* The net of a job whose plan has been checked. */
struct fps_net fps_net_of(const fps_job *job, const struct fps_plan *plan);

uint64_t fps_net_tail_rows(const struct fps_net *net);
uint64_t fps_net_penalized_cells(const struct fps_net *net);

static inline size_t fps_net_outputs(const struct fps_net *net)
{
    return net->widths[net->layers - 1];
}

/* Without probabilities, a score has no log_loss. */
static inline bool fps_net_has_probabilities(const struct fps_net *net)
{
    return net->loss == FPS_LOSS_LOGISTIC || net->loss == FPS_LOSS_SOFTMAX;
}

/* Under squared loss, SGD scales every layer's weights by this factor, so that its defaults suit
 * labels of any magnitude. It is 1 for other losses. */
double fps_net_gain(const struct fps_net *net, const struct fps_plan *plan);

/* Where a layer is in the table, or in a local model. */
struct fps_layer {
    size_t inputs, outputs;
    size_t weights, biases; /* the first cell of each */
};

/* `columns` is the number of features for the table, or the unit's columns for a local model. */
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
    double smooth_loss;  /* the loss that is differentiated; differs for a smoothed hinge */
    double squared_loss; /* the square of each record's loss; only SGD steps add to it */
    double correct;      /* correct predictions; only scoring adds to this and the next */
    double log_loss;     /* −log p(class), with p as predict gives it and at least 1e-15 */
};
