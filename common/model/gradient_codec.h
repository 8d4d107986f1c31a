/* Gradient compression: codecs that send the terms of a sum in fewer than eight bytes each. All
 * decode to whole numbers at the step's scale. A varint has seven bits in each byte, the lowest
 * first.
 *
 *     FPS_FIXED32        each term as an int32
 *     FPS_SPARSE_VARINT  a shift; then two varints for each term that is not zero: how many
 *                        zeros come before it, and its zigzag code, once shifted right
 *     FPS_FLOAT16        a shift; then each term as an IEEE half, whose least step is 2^shift
 *     FPS_QUANTIZED      the bits of a level; then for each 256 terms, their largest magnitude
 *                        m as a float and each term's level, lowest bit first. The levels run
 *                        evenly from -m to m. */
#pragma once

#include "common/base/random.h"
#include "common/model/chunk.h"

enum {
    FPS_MAX_PACKED_TERMS = 1 << 16 /* so that a chunk fits in any push */
};

/* Fixed-point terms of a sum: at least one, each below 2^62 in magnitude. */
struct fps_terms {
    const int64_t *at;
    size_t count;
};

struct fps_packed {
    enum fps_encoding encoding;
    GBytes *data; /* NULL if all terms are zero */
};

/* The shortest lossless encoding, which may be FPS_FIXED. */
struct fps_packed fps_pack_lossless(struct fps_terms terms);

/* Every term must be a multiple of 2^shift. */
struct fps_packed fps_pack_sparse(struct fps_terms terms, unsigned shift);

/* Rounds each term to the nearest half-precision float. */
struct fps_packed fps_pack_float16(struct fps_terms terms);

/* Stochastic quantization: rounds each term to the level above or below, without bias. `bits` is
 * from 2 to 8. */
struct fps_packed fps_pack_quantized(struct fps_terms terms, unsigned bits,
                                     struct fps_random *random);

/* Decodes `count` terms from any of these encodings, or FPS_FIXED. False if `data` is malformed. */
bool fps_unpack(uint64_t encoding, const void *data, size_t size_bytes, int64_t *terms,
                size_t count);

/* Top-k sparsification: moves the largest `fraction` of the terms into the zeroed `sent`. Their low
 * bits stay in `terms`, and the result is the number of those bits. */
unsigned fps_terms_take_topk(int64_t *terms, size_t count, double fraction, int64_t *sent);

/* The bit length of the largest magnitude among the terms. */
unsigned fps_terms_bits(struct fps_terms terms);

static inline uint64_t fps_term_magnitude(int64_t term)
{
    return term < 0 ? -(uint64_t)term : (uint64_t)term;
}

static inline unsigned fps_bit_length(uint64_t number)
{
    return number == 0 ? 0 : 64 - (unsigned)__builtin_clzll(number);
}
