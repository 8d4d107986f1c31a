/* Top-k, by counting terms of like size in place of sorting them. */
#include "common/model/gradient_codec.h"

#include <math.h>

enum {
    RANK_BITS = 5, /* sizes within 2^-this of each other may be taken for equal */
    RANKS = 64 << RANK_BITS,
    SENT_BITS = 4, /* of the least term that top-k sends, so that most take one byte */
    MIN_SENT = 64, /* fewer would save less than a message's head takes */
};

/* It grows with the term's size, and is 0 only for 0. */
static unsigned rank_of(int64_t term)
{
    uint64_t size = fps_term_size(term);
    unsigned dropped = MAX(fps_bit_length(size), RANK_BITS + 1) - RANK_BITS - 1;
    return (dropped << RANK_BITS) + (unsigned)(size >> dropped);
}

/* The largest `count` terms are all those above this rank, and `ties` of those that have it. */
struct cutoff {
    unsigned rank;
    size_t ties;
};

static struct cutoff find_cutoff(struct fps_terms terms, size_t count)
{
    size_t ranked[RANKS] = {0};
    for (size_t i = 0; i < terms.count; i++)
        ranked[rank_of(terms.at[i])]++;
    struct cutoff cutoff = {RANKS - 1, count};
    for (; cutoff.rank > 0 && ranked[cutoff.rank] < cutoff.ties; cutoff.rank--)
        cutoff.ties -= ranked[cutoff.rank];
    return cutoff;
}

unsigned fps_terms_take_largest(int64_t *terms, size_t count, double fraction, int64_t *sent)
{
    struct cutoff cutoff = find_cutoff((struct fps_terms){terms, count},
                                       MAX((size_t)ceil(fraction * (double)count), MIN_SENT));
    unsigned shift = MAX((cutoff.rank >> RANK_BITS) + RANK_BITS, SENT_BITS) - SENT_BITS;
    shift = cutoff.rank < 1 << RANK_BITS ? 0 : MIN(shift, 62);
    for (size_t i = 0; i < count; i++) {
        unsigned rank = rank_of(terms[i]);
        if (rank < cutoff.rank || (rank == cutoff.rank && cutoff.ties == 0))
            continue;
        cutoff.ties -= rank == cutoff.rank;
        sent[i] = terms[i] / (INT64_C(1) << shift) * (INT64_C(1) << shift);
        terms[i] -= sent[i];
    }
    return shift;
}
