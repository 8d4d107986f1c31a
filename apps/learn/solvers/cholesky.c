/* Cholesky factorization of the blocks of a Gram matrix, for the least-squares solvers. */
#include "apps/learn/solvers/least_squares.h"
#include "apps/lib/aligned.h"
#include "apps/lib/blas.h"

#include <math.h>

/* Jitter: this fraction of the diagonal is added, so that a singular matrix, or one that rounding
 * has made singular, can be factored. Conjugate gradients correct the error. */
#define FIRST_JITTER 0x1p-44
#define FIRST_SINGLE_JITTER 0x1p-24
enum {
    JITTER_BITS = 4 /* the jitter grows by this many bits after each failure */
};

void fps_cholesky_clear(struct fps_cholesky *factors)
{
    FPS_EACH (block, factors->blocks)
        fps_aligned_free(*block);
    fps_list_clear(factors->blocks);
}

/* The diagonal of the penalty's Hessian. Conjugate gradients make up for the rest of a pivot's. */
static double penalty_weight(const struct fps_plan *plan, uint64_t feature)
{
    struct fps_row_scale scale = fps_row_scale_of(plan, feature);
    return scale.factor > 0 ? scale.factor * scale.factor : scale.coupling * scale.coupling;
}

static bool factor(const struct fps_plan *plan, struct fps_gram gram, const double *cells,
                   size_t block, double records, double l2, double *matrix)
{
    size_t side = fps_gram_block_size(gram, block);
    const double *sums = cells + block * gram.block;
    double noise = gram.width > FPS_MAX_DOUBLE_GRAM ? FIRST_SINGLE_JITTER : FIRST_JITTER;
    for (int bits = ilogb(noise); bits <= 0; bits += JITTER_BITS) {
        fps_gram_unpack(gram, cells, block, records, matrix);
        for (size_t i = 0; i < side; i++) {
            double *diagonal = &matrix[i * side + i],
                   squares = *diagonal + (records > 0 ? sums[i] * sums[i] / records : 0);
            /* The gradient of a constant feature is only rounding error, which must not move its
             * weight. */
            bool is_constant = *diagonal <= ldexp(noise, JITTER_BITS) * squares;
            *diagonal += l2 * penalty_weight(plan, block * gram.block + i) +
                         (is_constant ? squares + 1 : ldexp(squares, bits));
        }
        if (fps_blas_cholesky(matrix, side))
            return true;
    }
    return false;
}

bool fps_cholesky_update(struct fps_cholesky *factors, const struct fps_plan *plan,
                         struct fps_gram gram, const double *cells, double records, double l2,
                         GError **error)
{
    if (factors->blocks.count > 0 && factors->l2 == l2)
        return true;
    fps_cholesky_clear(factors);
    factors->l2 = l2;
    for (size_t block = 0; block < fps_gram_blocks(gram); block++) {
        size_t side = fps_gram_block_size(gram, block);
        double *matrix = *fps_list_add(factors->blocks) = fps_aligned_doubles(side * side);
        if (!factor(plan, gram, cells, block, records, l2, matrix)) {
            fps_cholesky_clear(factors);
            return fps_fail(error, FPS_FAILED,
                            "the Gram matrix cannot be factored; set params.solver to lbfgs");
        }
    }
    return true;
}

void fps_cholesky_solve(const struct fps_cholesky *factors, struct fps_gram gram, double *vectors,
                        size_t width)
{
    fps_aligned double *transposed = fps_aligned_doubles(gram.block * width);
    for (size_t block = 0; block < factors->blocks.count; block++) {
        size_t side = fps_gram_block_size(gram, block);
        double *rows = vectors + block * gram.block * width;
        for (size_t cell = 0; cell < side * width; cell++)
            transposed[cell % width * side + cell / width] = rows[cell];
        fps_blas_cholesky_solve(factors->blocks.at[block], side, transposed, width);
        for (size_t cell = 0; cell < side * width; cell++)
            rows[cell] = transposed[cell % width * side + cell / width];
    }
}
