/* The ALS solver: the least-squares problem of one user's or item's row.
 *
 * With x the row, and for each row j of the other side z_j = (1, factors of j) and b_j its bias,
 * explicit feedback minimizes over the row's n ratings r_j
 *
 *     Σ (r_j − mean − b_j − z_j·x)² + l2_bias·x_0² + (l2 + l2_per_rating·n)·Σ_{k>0} x_k².
 *
 * Implicit feedback replaces the first sum with one over every j, rated or not,
 *
 *     Σ (1 + alpha·|r_j|)·([r_j > 0] − b_j − z_j·x)²,   with r_j = 0 where there is no rating. */
#pragma once

#include "apps/lib/blas.h"
#include "apps/mf/unit.h"

struct fps_mf_problem {
    const struct fps_mf_params *params;
    float mean;
    const float *others; /* the other side's table */
    const double *gram;  /* of `others`, for implicit feedback */
};

typedef struct fps_mf_solver fps_mf_solver;

/* Scratch space for one thread. What `problem` points to must outlive it. */
fps_mf_solver *fps_mf_solver_new(const struct fps_blas *blas, struct fps_mf_problem problem);
void fps_mf_solver_free(fps_mf_solver *solver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_mf_solver, fps_mf_solver_free)

double fps_mf_solver_bytes(size_t rank);

/* Fills `row`, with zeros if there are no ratings. Returns false if there is no unique, finite
 * solution in single precision. The result does not depend on earlier calls. */
bool fps_mf_solve(fps_mf_solver *solver, struct fps_mf_span ratings, float *row);
