/* The optimizer step of a round (SGD, momentum, AdaGrad, Adam, FTRL, L-BFGS), which runs on the
 * servers, shard by shard.
 *
 * The optimizer takes the round's sum as its gradient, and keeps its state in the table's slots.
 * For norms and dot products each shard computes its part, and the coordinator adds the parts in
 * shard order. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    FPS_MAX_LBFGS_PAIRS = 32
};

/* Sent, so the numbers never change. */
enum fps_optimizer_kind {
    /* On float32: one step against the gradient. */
    FPS_OPTIMIZER_SGD = 0,
    FPS_OPTIMIZER_MOMENTUM = 1,
    FPS_OPTIMIZER_ADAGRAD = 2,
    FPS_OPTIMIZER_ADAM = 3,
    FPS_OPTIMIZER_FTRL = 4,

    FPS_OPTIMIZER_MEASURE = 5, /* changes nothing */

    /* On float64: L-BFGS. The cells are the trial point. The base is the last accepted point. */
    FPS_OPTIMIZER_SCALE = 6, /* the sum is not a gradient but the Hessian's diagonal, over `rate` */
    FPS_OPTIMIZER_TRY = 7,   /* stores in `pair` the point's and gradient's change from the base */
    FPS_OPTIMIZER_MOVE = 8,  /* sets the next trial point: the base plus the `along_` vectors */
};

struct fps_optimizer_step {
    uint64_t kind;      /* enum fps_optimizer_kind */
    uint64_t penalized; /* the first so many cells add l2/2 × w² + l1 × |w|; see penalty.h */
    double l2, l1;

    double rate, momentum;
    uint64_t steps; /* taken before this one */
    /* For a lazy table: */
    double rate_drop; /* by how much the rate has fallen with each step */
    bool catches_up;  /* take no step, but bring every row up to `steps` */

    bool roots;    /* for SCALE: square the sum first */
    bool accept;   /* for MOVE: the trial point becomes the base first */
    uint64_t pair; /* below `pairs` */
    uint64_t pairs;
    /* The multiples of Pg, of each s and of each Py. Here g is the base's gradient, s and y are a
     * pair's differences of points and of gradients, and P is the inverse of the diagonal. */
    double along_gradient, along_s[FPS_MAX_LBFGS_PAIRS], along_y[FPS_MAX_LBFGS_PAIRS];
};

/* Statistics of the cells after a step. Kinds other than TRY give only the first two. */
struct fps_optimizer_stats {
    union {
        double all[4 + 4 * FPS_MAX_LBFGS_PAIRS];
        struct {
            double squares, magnitudes; /* Σw² and Σ|w| over the penalized cells */

            /* Here g is the trial point's gradient, and s′ and y′ are the new pair. */
            double slope;         /* the base's gradient · s′ */
            double gradient_norm; /* g·Pg */
            struct {
                double s_y, y_y; /* s·y′ and y·Py′ */
                double s_g, y_g; /* s·g and y·Pg */
            } pairs[FPS_MAX_LBFGS_PAIRS];
        };
    };
};

/* How many of the numbers in struct fps_optimizer_stats a step gives. */
static inline size_t fps_optimizer_stats_count(const struct fps_optimizer_step *optimizer)
{
    return optimizer->kind == FPS_OPTIMIZER_TRY ? 4 + 4 * MIN(optimizer->pairs, FPS_MAX_LBFGS_PAIRS)
                                                : 2;
}

/* How many slots of state an optimizer of this kind needs for each cell. */
static inline uint64_t fps_optimizer_slots(uint64_t kind, uint64_t pairs)
{
    if (kind >= FPS_OPTIMIZER_MEASURE)
        return kind == FPS_OPTIMIZER_MEASURE ? 0 : 4 + 2 * pairs;
    return kind == FPS_OPTIMIZER_SGD ? 0 : kind >= FPS_OPTIMIZER_ADAM ? 2 : 1;
}
