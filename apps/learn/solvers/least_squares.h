/* The least-squares (ridge regression) solvers exact and block.
 *
 * Both run conjugate gradients, preconditioned by the Cholesky factors of the centred Gram matrix
 * or of its diagonal blocks. With the whole matrix the first step is the solution, and the pass
 * that scores it shows whether rounding errors call for another step. */
#pragma once

#include "apps/learn/gram.h"
#include "apps/learn/solvers/solver.h"
#include "common/model/penalty.h"

static inline struct fps_gram fps_least_squares_gram(const struct fps_learner_params *params,
                                                     uint64_t features)
{
    return (struct fps_gram){
        features, params->solver == FPS_SOLVER_BLOCK ? MIN(params->block, features) : features};
}

/* The search table holds the iterate, its gradient g and the search direction, each shaped like the
 * weights. A last row has each output's g·z, where z is the preconditioned gradient. */
static inline uint64_t fps_least_squares_search_rows(uint64_t features)
{
    return 3 * (features + 1) + 1;
}

/* The Cholesky factors of a Gram matrix, which a worker caches between steps. Starts as zeros. */
struct fps_cholesky {
    double l2;
    FPS_LIST(double *) blocks;
};

void fps_cholesky_clear(struct fps_cholesky *factors);

/* Factors `cells` with this penalty under the plan's row scales, unless the factors are cached.
 * `records` is as for fps_gram_unpack. */
bool fps_cholesky_update(struct fps_cholesky *factors, const struct fps_plan *plan,
                         struct fps_gram gram, const double *cells, double records, double l2,
                         GError **error);

/* Multiplies `vectors`, which has a row for each feature, by the inverse of the blocks. */
void fps_cholesky_solve(const struct fps_cholesky *factors, struct fps_gram gram, double *vectors,
                        size_t width);
