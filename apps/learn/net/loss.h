/* From a net's outputs z to losses, slopes and predictions. With y = 1 for the record's own class
 * and −1 for any other, a record's loss is:
 *
 *     logistic  Σ log(1 + exp(−y z))      softmax  log Σ exp(z) − z[class]
 *     hinge     Σ max(1 − y z, 0)         squared  (z − label)² / 2
 *
 * A single output stands for the second of two classes. A NaN among the outputs makes it NaN. */
#pragma once

#include "apps/learn/net/net.h"

/* Some records' outputs. */
struct fps_outputs {
    size_t count;
    const double *labels;
    double *values; /* a row for each record */
    double *losses; /* room for as many cells as `values` has */
};

/* Turns each value into the slope of the loss there, leaves the loss of record r in losses[r], and
 * adds to `records`, `loss` and `smooth_loss`. Every class is known. */
void fps_loss_slopes(const struct fps_net *net, const struct fps_outputs *outputs, double smoothing,
                     struct fps_score *score);

/* Adds to all but `squared_loss`. It spoils the values. */
void fps_loss_score(const struct fps_net *net, const struct fps_outputs *outputs,
                    struct fps_score *score);

/* The class that one record's outputs stand for; of equals, the first. */
size_t fps_loss_class(const struct fps_net *net, const double *values);

/* Fills one for each class. Those of classes that were each set against the rest are scaled to add
 * up to 1. Only if fps_net_has_probabilities. */
void fps_loss_probabilities(const struct fps_net *net, const double *values, double *probabilities);
