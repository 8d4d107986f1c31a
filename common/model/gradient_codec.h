/* The terms of a sum in fewer than eight bytes each. Whatever the form, they unpack to whole
 * numbers at the step's scale. A varint has seven bits in each byte, the lowest first.
 *
 *     FPS_NARROW  each as an int32
 *     FPS_LISTED  a shift; then two varints for each that is not zero: how many zeros
 *                 come before it, and its zigzag code, once shifted right
 *     FPS_HALVES  a shift; then each as an IEEE half, whose least step is 2^shift
 *     FPS_LEVELS  the bits of a level; then for each 256 terms, their largest size as a
 *                 float and each one's level, lowest bit first. The levels run evenly
 *                 from -size to size. */
#pragma once

#include "common/base/random.h"
#include "common/model/chunk.h"

enum {
    FPS_MAX_PACKED_TERMS = 1 << 16 /* so that a piece fits in any push */
};

/* At least one, each below 2^62 in size. */
struct fps_terms {
    const int64_t *at;
    size_t count;
};

struct fps_packed {
    enum fps_encoding encoding;
    GBytes *data; /* NULL if all terms are zero */
};

/* The shortest form that loses nothing, which may be FPS_FIXED. */
struct fps_packed fps_pack_exactly(struct fps_terms terms);

/* Every term must be a multiple of 2^shift. */
struct fps_packed fps_pack_listed(struct fps_terms terms, unsigned shift);

/* Each rounded to the nearest. */
struct fps_packed fps_pack_halves(struct fps_terms terms);

/* Each rounded at random to the level above or below, without bias. `bits` is from 2 to 8. */
struct fps_packed fps_pack_levels(struct fps_terms terms, unsigned bits, struct fps_random *random);

/* Fills `count` terms from any of these forms, or FPS_FIXED. False if it is malformed. */
bool fps_unpack(uint64_t encoding, const void *data, size_t size_bytes, int64_t *terms,
                size_t count);

/* Moves this share of the terms, the largest, into the zeroed `sent`. Their last bits stay behind,
 * and the result says how many. */
unsigned fps_terms_take_largest(int64_t *terms, size_t count, double fraction, int64_t *sent);

/* How many bits the largest term's size takes. */
unsigned fps_terms_bits(struct fps_terms terms);

static inline uint64_t fps_term_size(int64_t term)
{
    return term < 0 ? -(uint64_t)term : (uint64_t)term;
}

static inline unsigned fps_bit_length(uint64_t number)
{
    return number == 0 ? 0 : 64 - (unsigned)__builtin_clzll(number);
}
