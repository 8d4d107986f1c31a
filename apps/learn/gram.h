/* The Gram matrix XᵀX of the training records, or only the square blocks along its diagonal.
 *
 * The cells hold the sum of each feature, and then each block's lower triangle, row by row. */
#pragma once

#include "apps/learn/memory.h"
#include "apps/learn/sums.h"

enum {
    FPS_MAX_DOUBLE_GRAM = 1024 /* a wider matrix is multiplied in single precision */
};

struct fps_gram {
    uint64_t width, block; /* the last block may be smaller */
};

static inline uint64_t fps_gram_blocks(struct fps_gram gram)
{
    return (gram.width + gram.block - 1) / MAX(gram.block, 1);
}

static inline uint64_t fps_gram_block_size(struct fps_gram gram, uint64_t block)
{
    return MIN(gram.block, gram.width - block * gram.block);
}

uint64_t fps_gram_cells(struct fps_gram gram);

/* Adds a unit's terms to `sums`. OpenBLAS must have been loaded. */
bool fps_gram_add(struct fps_gram gram, const struct fps_examples *examples, struct fps_sums sums,
                  GError **error);

/* The most that `threads` calls of that take at once for such units, with OpenBLAS's part. */
double fps_gram_scratch_bytes(struct fps_gram gram, const struct fps_unit_shape *unit,
                              double threads);

/* What the unpacked blocks add to a worker that has summed them: the pages of one triangle. Any
 * others that they touch were those of the sums. */
double fps_gram_unpacked_bytes(struct fps_gram gram);

/* Copies one block into the lower triangle of a square matrix. Unless `records` is 0, the block is
 * centred: the mean of that many records is subtracted. */
void fps_gram_unpack(struct fps_gram gram, const double *cells, uint64_t block, double records,
                     double *matrix);
