/* The solvers exact and block, for least squares.
 *
 * Both factor the Gram matrix of the centred features, or only blocks along its diagonal, and with
 * that precondition conjugate gradients. With the whole matrix the first step is the solution, and
 * the pass that scores it shows whether rounding has left anything to mend. */
#pragma once

#include "apps/learn/gram.h"
#include "apps/learn/solvers/solver.h"

static inline struct fps_gram fps_least_squares_gram(const struct fps_learner_params *params,
                                                     uint64_t features)
{
    return (struct fps_gram){
        features, params->solver == FPS_SOLVER_BLOCK ? MIN(params->block, features) : features};
}

/* The search has the point, its gradient and the direction, each shaped like the weights, and then
 * a row with each output's g·z. */
static inline uint64_t fps_least_squares_search_rows(uint64_t features)
{
    return 3 * (features + 1) + 1;
}

/* The factors of a Gram matrix, which a worker keeps from one step to the next. Starts as zeros. */
struct fps_cholesky {
    double l2;
    FPS_LIST(double *) blocks;
};

void fps_cholesky_clear(struct fps_cholesky *factors);

/* Makes them those of `cells` with this penalty. `records` is as for fps_gram_unpack. */
bool fps_cholesky_update(struct fps_cholesky *factors, struct fps_gram gram, const double *cells,
                         double records, double l2, GError **error);

/* Divides `vectors`, with a row for each feature, by the blocks. */
void fps_cholesky_solve(const struct fps_cholesky *factors, struct fps_gram gram, double *vectors,
                        size_t width);
