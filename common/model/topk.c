/* Top-k selection, with a histogram of the terms' magnitudes in place of a sort. */
#include "common/model/gradient_codec.h"

#include <math.h>

enum {
    BUCKET_BITS = 5, /* magnitudes within 2^-this of each other may share a bucket */
    BUCKETS = 64 << BUCKET_BITS,
    SENT_BITS = 4, /* of the least term that top-k sends, so that most take one byte */
    MIN_SENT = 64, /* fewer would save less than a message's header takes */
};

/* The bucket grows with the term's magnitude, and is 0 only for 0. */
static unsigned bucket_of(int64_t term)
{
    uint64_t magnitude = fps_term_magnitude(term);
    unsigned dropped = MAX(fps_bit_length(magnitude), BUCKET_BITS + 1) - BUCKET_BITS - 1;
    return (dropped << BUCKET_BITS) + (unsigned)(magnitude >> dropped);
}

/* The largest `count` terms are all those above `bucket`, and `ties` of those in it. */
struct cutoff {
    unsigned bucket;
    size_t ties;
};

static struct cutoff find_cutoff(struct fps_terms terms, size_t count)
{
    size_t histogram[BUCKETS] = {0};
    for (size_t i = 0; i < terms.count; i++)
        histogram[bucket_of(terms.at[i])]++;
    struct cutoff cutoff = {BUCKETS - 1, count};
    for (; cutoff.bucket > 0 && histogram[cutoff.bucket] < cutoff.ties; cutoff.bucket--)
        cutoff.ties -= histogram[cutoff.bucket];
    return cutoff;
}

unsigned fps_terms_take_topk(int64_t *terms, size_t count, double fraction, int64_t *sent)
{
    struct cutoff cutoff = find_cutoff((struct fps_terms){terms, count},
                                       MAX((size_t)ceil(fraction * (double)count), MIN_SENT));
    unsigned shift = MAX((cutoff.bucket >> BUCKET_BITS) + BUCKET_BITS, SENT_BITS) - SENT_BITS;
    shift = cutoff.bucket < 1 << BUCKET_BITS ? 0 : MIN(shift, 62);
    for (size_t i = 0; i < count; i++) {
        unsigned bucket = bucket_of(terms[i]);
        if (bucket < cutoff.bucket || (bucket == cutoff.bucket && cutoff.ties == 0))
            continue;
        cutoff.ties -= bucket == cutoff.bucket;
        sent[i] = terms[i] / (INT64_C(1) << shift) * (INT64_C(1) << shift);
        terms[i] -= sent[i];
    }
    return shift;
}
