/* The Gram matrix XᵀX of training records, or only square blocks along its diagonal.
 *
 * Its cells are the sum of each feature, and then each block's lower triangle, row by row. */
#pragma once

#include "apps/learn/sums.h"

enum {
    FPS_MAX_DOUBLE_GRAM = 1024 /* a wider matrix has its products taken in single precision */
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

/* OpenBLAS must have been loaded. */
bool fps_gram_add(struct fps_gram gram, const struct fps_examples *examples, struct fps_sums sums,
                  GError **error);

/* Fills the lower triangle of a square matrix with a block. Unless `records` is 0, it is that of
 * the records less their mean. */
void fps_gram_unpack(struct fps_gram gram, const double *cells, uint64_t block, double records,
                     double *matrix);
