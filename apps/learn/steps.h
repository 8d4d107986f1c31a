/* The protocol between a learner's solver on the coordinator and its updates on the workers: the
 * kinds of steps, and their tables, arguments and totals. These rounds follow the ones that fit the
 * pipeline.
 *
 *     lbfgs          scale, and then try and move in turn ──▶ score
 *     sgd            local SGD, repeated                  ──▶ score
 *     exact, block   gram, and then solve and sum in turn ──▶ score, unless the last sum did
 *
 * A model with its own solver combines seed, sum and solve. A sweep runs the solver for each value
 * of l2, followed by a keep round that saves the result. Checkpoints store these numbers. */
#pragma once

enum fps_learner_kind {
    FPS_KIND_SCALE,     /* the sums of squares for the diagonal preconditioner of L-BFGS */
    FPS_KIND_TRY,       /* the loss and its gradient at the trial point */
    FPS_KIND_MOVE,      /* to the next trial point; runs on the servers alone */
    FPS_KIND_LOCAL_SGD, /* local steps on some units */
    FPS_KIND_SCORE,
    FPS_KIND_SUM,  /* the gradient, into the table of sums */
    FPS_KIND_GRAM, /* the same, and the Gram matrix */
    FPS_KIND_SEED, /* this and the later kinds run on a single unit */
    FPS_KIND_SOLVE,
    FPS_KIND_KEEP,
};

/* A solver uses the first fps_solver.tables of these. A sweep's two tables follow them. */
enum {
    FPS_TABLE_WEIGHTS,
    FPS_TABLE_SUMS, /* shaped like the weights */
    FPS_TABLE_SEARCH,
    FPS_TABLE_GRAM,
    FPS_MAX_LEARNER_TABLES = FPS_TABLE_GRAM + 3,
};

enum {
    FPS_GROUP_TRAINING,
    FPS_GROUP_TEST, /* only in a federated job; otherwise each unit holds test records */
    FPS_GROUP_NONE,
};

enum fps_learner_arg {
    FPS_ARG_SMOOTHING, /* of the hinge, and of the l1 penalty of a pivot */
    /* A unit whose loss exceeds this sends no gradient, since the trial point will be rejected
     * anyway. That bounds the gradients that are summed, so they cannot overflow. */
    FPS_ARG_MAX_LOSS,
    FPS_ARG_LOCAL_RATE,
    FPS_ARG_SCORES = FPS_ARG_LOCAL_RATE, /* whether a sum also scores the held-out records */
};

/* They follow FPS_TOTAL_WEIGHT and FPS_TOTAL_UTILITY. */
enum fps_learner_total {
    FPS_TOTAL_RECORDS = 2,
    FPS_TOTAL_LOSS,
    FPS_TOTAL_SMOOTH_LOSS,
    /* The mean loss in a unit's first minibatch, times the unit's weight. */
    FPS_TOTAL_INITIAL_LOSS = FPS_TOTAL_SMOOTH_LOSS,
    FPS_TOTAL_TESTED,
    FPS_TOTAL_CORRECT,
    FPS_TOTAL_TEST_LOSS, /* the log loss, or the net's own if it has no probabilities */
    FPS_LEARNER_TOTALS,
};

enum fps_learner_metric {
    FPS_METRIC_OBJECTIVE,
    FPS_METRIC_ACCURACY,
    FPS_METRIC_LOG_LOSS,
    FPS_METRIC_RMSE,
};
