/* Loss functions: from a net's outputs z to losses, slopes (derivatives of the loss by z) and
 * predictions. With y = 1 for the record's own class and −1 for any other, a record's loss is:
 *
 *     logistic  Σ log(1 + exp(−y z))      softmax  log Σ exp(z) − z[class]
 *     hinge     Σ max(1 − y z, 0)         squared  (z − label)² / 2
 *
 * A single output stands for the second of two classes. A NaN output makes the loss NaN. */
#pragma once

#include "apps/learn/net/net.h"

/* The outputs of a batch of records. */
struct fps_outputs {
    size_t count;
    const double *labels;
    double *values; /* a row for each record */
    double *losses; /* has space for as many cells as `values` */
};

/* Replaces each value with its slope, sets losses[r] to the loss of record r, and adds to the
 * score's `records`, `loss` and `smooth_loss`. No label may be FPS_NO_CLASS. */
void fps_loss_slopes(const struct fps_net *net, const struct fps_outputs *outputs, double smoothing,
                     struct fps_score *score);

/* Adds to every member of `score` but `squared_loss`. Overwrites the values. */
void fps_loss_score(const struct fps_net *net, const struct fps_outputs *outputs,
                    struct fps_score *score);

/* The class that one record's outputs predict; the first in a tie. */
size_t fps_loss_class(const struct fps_net *net, const double *values);

/* Fills in a probability for each class. One-vs-rest probabilities are normalized to a sum of 1.
 * Requires fps_net_has_probabilities. */
void fps_loss_probabilities(const struct fps_net *net, const double *values, double *probabilities);
