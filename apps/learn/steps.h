/* The rounds of a learner: the kinds, tables, arguments and totals by which its solver on the
 * coordinator and its updates on the workers understand each other. They follow the rounds that fit
 * the pipeline.
 *
 *     lbfgs          scale, and then try and move in turn ──▶ score
 *     sgd            local SGD, again and again           ──▶ score
 *     exact, block   gram, and then solve and sum in turn ──▶ score, unless the last sum has
 *
 * A model with a solver of its own combines seed, sum and solve. A sweep repeats the solver for
 * each value, and then has a round that keeps the result. Checkpoints store these numbers. */
#pragma once

enum fps_learner_kind {
    FPS_KIND_SCALE,     /* the sums of squares by which L-BFGS scales its steps */
    FPS_KIND_TRY,       /* the loss and its gradient */
    FPS_KIND_MOVE,      /* on the servers alone */
    FPS_KIND_LOCAL_SGD, /* local steps on some units */
    FPS_KIND_SCORE,
    FPS_KIND_SUM,  /* the gradient, into the table of sums */
    FPS_KIND_GRAM, /* the same, and the Gram matrix */
    FPS_KIND_SEED, /* this and the later ones run on one unit alone */
    FPS_KIND_SOLVE,
    FPS_KIND_KEEP,
};

/* As far as the solver has them. Those of a sweep follow. */
enum {
    FPS_TABLE_WEIGHTS,
    FPS_TABLE_SUMS, /* shaped like the weights */
    FPS_TABLE_SEARCH,
    FPS_TABLE_GRAM,
    FPS_MAX_LEARNER_TABLES = FPS_TABLE_GRAM + 3,
};

enum {
    FPS_GROUP_TRAINING,
    FPS_GROUP_TEST, /* of a federated job; other units have their own share of the test */
    FPS_GROUP_NONE,
};

enum fps_learner_arg {
    FPS_ARG_SMOOTHING, /* of the hinge */
    /* A unit whose loss is above this sends no gradient. The point is turned down anyway, and the
     * gradient of any other is small enough to be summed. */
    FPS_ARG_MAX_LOSS,
    FPS_ARG_LOCAL_RATE,
    FPS_ARG_SCORES = FPS_ARG_LOCAL_RATE, /* whether a sum also scores the held-out records */
};

/* They follow FPS_TOTAL_WEIGHT and FPS_TOTAL_UTILITY. */
enum fps_learner_total {
    FPS_TOTAL_RECORDS = 2,
    FPS_TOTAL_LOSS,
    FPS_TOTAL_SMOOTH_LOSS,
    /* Of a record in a unit's first batch, times the unit's weight. */
    FPS_TOTAL_OPENING_LOSS = FPS_TOTAL_SMOOTH_LOSS,
    FPS_TOTAL_TESTED,
    FPS_TOTAL_CORRECT,
    FPS_TOTAL_TEST_LOSS, /* log loss, or squared loss */
    FPS_LEARNER_TOTALS,
};

enum fps_learner_metric {
    FPS_METRIC_OBJECTIVE,
    FPS_METRIC_ACCURACY,
    FPS_METRIC_LOG_LOSS,
    FPS_METRIC_RMSE,
};
