#include "common/model/gradient_codec.h"

#include <math.h>
#include <string.h>

enum {
    TERM_BITS = 62,
    MAX_VARINT_BYTES = 10,
    HALF_FRACTION_BITS = 10,
    HALF_RANGE_BITS = 39, /* of the magnitudes that fit a finite half, in its least steps */
    HALF_SIGN = 0x8000,
    BUCKET_TERMS = 256,
};

static struct fps_packed finish(enum fps_encoding encoding, uint8_t *start, const uint8_t *end)
{
    size_t size_bytes = (size_t)(end - start);
    return (struct fps_packed){encoding,
                               g_bytes_new_take(g_realloc(start, size_bytes), size_bytes)};
}

unsigned fps_terms_bits(struct fps_terms terms)
{
    uint64_t all = 0;
    for (size_t i = 0; i < terms.count; i++)
        all |= fps_term_magnitude(terms.at[i]);
    return fps_bit_length(all);
}

static uint8_t *put_varint(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = (uint8_t)(number | 0x80);
    *out++ = (uint8_t)number;
    return out;
}

static bool get_varint(const uint8_t **at, const uint8_t *end, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        *number |= (uint64_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80)
            return true;
    }
    return false;
}

struct fps_packed fps_pack_sparse(struct fps_terms terms, unsigned shift)
{
    uint8_t *start = g_malloc(1 + terms.count * (1 + MAX_VARINT_BYTES)), *out = start;
    *out++ = (uint8_t)shift;
    for (size_t i = 0, next = 0; i < terms.count; i++) {
        if (terms.at[i] == 0)
            continue;
        out = put_varint(out, i - next);
        out = put_varint(out, (fps_term_magnitude(terms.at[i]) >> shift << 1) - (terms.at[i] < 0));
        next = i + 1;
    }
    if (out > start + 1)
        return finish(FPS_SPARSE_VARINT, start, out);
    g_free(start);
    return (struct fps_packed){FPS_SPARSE_VARINT, NULL};
}

static bool unpack_sparse(const uint8_t *at, const uint8_t *end, int64_t *terms, size_t count)
{
    unsigned shift = *at++;
    memset(terms, 0, count * sizeof *terms);
    for (uint64_t i = 0, zeros = 0, code = 0; at < end; i++) {
        if (!get_varint(&at, end, &zeros) || !get_varint(&at, end, &code) || zeros >= count - i ||
            fps_bit_length(code) + shift > TERM_BITS + 2 || code >> (TERM_BITS + 1) != 0)
            return false;
        uint64_t magnitude = (code + 1) >> 1 << shift;
        terms[i += zeros] = (int64_t)(code & 1 ? -magnitude : magnitude);
    }
    return true;
}

static struct fps_packed pack_fixed32(struct fps_terms terms)
{
    int32_t *narrow = g_new(int32_t, terms.count);
    for (size_t i = 0; i < terms.count; i++)
        narrow[i] = (int32_t)terms.at[i];
    return (struct fps_packed){FPS_FIXED32, g_bytes_new_take(narrow, terms.count * sizeof *narrow)};
}

static void unpack_fixed32(const uint8_t *at, int64_t *terms, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int32_t term;
        memcpy(&term, at + i * sizeof term, sizeof term);
        terms[i] = term;
    }
}

/* The sparse encoding is slower to write and read, so it is only for terms that are mostly zero. */
struct fps_packed fps_pack_lossless(struct fps_terms terms)
{
    size_t zeros = 0;
    for (size_t i = 0; i < terms.count; i++)
        zeros += terms.at[i] == 0;
    if (2 * zeros > terms.count)
        return fps_pack_sparse(terms, 0);
    if (fps_terms_bits(terms) < 32)
        return pack_fixed32(terms);
    return (struct fps_packed){FPS_FIXED, g_bytes_new(terms.at, terms.count * sizeof *terms.at)};
}

/* A fraction that rounds up to the next power of two carries into the exponent, as it should. */
static uint16_t half_of(int64_t term, unsigned shift)
{
    uint64_t magnitude = fps_term_magnitude(term);
    unsigned exponent =
        MAX(fps_bit_length(magnitude >> shift), HALF_FRACTION_BITS + 1) - HALF_FRACTION_BITS - 1;
    unsigned dropped = MIN(shift + exponent, 63);
    uint64_t fraction = (magnitude + ((UINT64_C(1) << dropped) >> 1)) >> dropped;
    return (uint16_t)(((exponent << HALF_FRACTION_BITS) + fraction) | (term < 0 ? HALF_SIGN : 0));
}

struct fps_packed fps_pack_float16(struct fps_terms terms)
{
    unsigned shift = MAX(fps_terms_bits(terms), HALF_RANGE_BITS) - HALF_RANGE_BITS;
    uint8_t *start = g_malloc(1 + terms.count * sizeof(uint16_t)), *out = start;
    *out++ = (uint8_t)shift;
    for (size_t i = 0; i < terms.count; i++)
        out = mempcpy(out, &(uint16_t){half_of(terms.at[i], shift)}, sizeof(uint16_t));
    return finish(FPS_FLOAT16, start, out);
}

static void unpack_float16(const uint8_t *at, int64_t *terms, size_t count)
{
    unsigned shift = *at++;
    for (size_t i = 0; i < count; i++) {
        uint16_t half;
        memcpy(&half, at + i * sizeof half, sizeof half);
        uint64_t bits = half & (HALF_SIGN - 1), exponent = MAX(bits >> HALF_FRACTION_BITS, 1) - 1;
        uint64_t magnitude = (bits - (exponent << HALF_FRACTION_BITS)) << (exponent + shift);
        terms[i] = (int64_t)(half & HALF_SIGN ? -magnitude : magnitude);
    }
}

static size_t quantized_bytes(size_t count, unsigned bits)
{
    return 1 + (count + BUCKET_TERMS - 1) / BUCKET_TERMS * sizeof(float) + (count * bits + 7) / 8;
}

static uint8_t *pack_bucket(struct fps_terms terms, unsigned bits, struct fps_random *random,
                            uint8_t *out)
{
    uint64_t largest = 0, pending = 0;
    for (size_t i = 0; i < terms.count; i++)
        largest = MAX(largest, fps_term_magnitude(terms.at[i]));
    float magnitude = (float)largest;
    out = mempcpy(out, &magnitude, sizeof magnitude);
    unsigned zero = (1U << (bits - 1)) - 1, pending_bits = 0;
    double per_term = largest > 0 ? zero / (double)magnitude : 0;
    for (size_t i = 0; i < terms.count; i++) {
        double level = (double)terms.at[i] * per_term + zero + fps_random_real(random);
        pending |= (uint64_t)MIN((unsigned)MAX(level, 0), 2 * zero) << pending_bits;
        for (pending_bits += bits; pending_bits >= 8; pending_bits -= 8, pending >>= 8)
            *out++ = (uint8_t)pending;
    }
    if (pending_bits > 0)
        *out++ = (uint8_t)pending;
    return out;
}

struct fps_packed fps_pack_quantized(struct fps_terms terms, unsigned bits,
                                     struct fps_random *random)
{
    uint8_t *start = g_malloc(quantized_bytes(terms.count, bits)), *out = start;
    *out++ = (uint8_t)bits;
    for (size_t i = 0; i < terms.count; i += BUCKET_TERMS)
        out = pack_bucket((struct fps_terms){terms.at + i, MIN(terms.count - i, BUCKET_TERMS)},
                          bits, random, out);
    return finish(FPS_QUANTIZED, start, out);
}

static bool unpack_quantized(const uint8_t *at, int64_t *terms, size_t count)
{
    unsigned bits = *at++, zero = (1U << (bits - 1)) - 1, pending = 0, pending_bits = 0;
    double per_level = 0;
    for (size_t i = 0; i < count; i++, pending_bits -= bits, pending >>= bits) {
        if (i % BUCKET_TERMS == 0) {
            float magnitude;
            memcpy(&magnitude, at, sizeof magnitude);
            if (!(magnitude >= 0 && magnitude <= ldexpf(1, TERM_BITS)))
                return false;
            at += sizeof magnitude;
            per_level = (double)magnitude / zero;
        }
        for (; pending_bits < bits; pending_bits += 8)
            pending |= (unsigned)*at++ << pending_bits;
        terms[i] =
            (int64_t)((MIN(pending & ((1U << bits) - 1), 2 * zero) - (double)zero) * per_level);
    }
    return true;
}

bool fps_unpack(uint64_t encoding, const void *data, size_t size_bytes, int64_t *terms,
                size_t count)
{
    const uint8_t *at = data;
    if (encoding == FPS_FIXED && size_bytes == count * sizeof(int64_t))
        memcpy(terms, at, size_bytes);
    else if (encoding == FPS_FIXED32 && size_bytes == count * sizeof(int32_t))
        unpack_fixed32(at, terms, count);
    else if (encoding == FPS_FLOAT16 && size_bytes == 1 + count * sizeof(uint16_t) &&
             *at <= TERM_BITS - HALF_RANGE_BITS)
        unpack_float16(at, terms, count);
    else if (encoding == FPS_SPARSE_VARINT && size_bytes > 0 && *at < TERM_BITS)
        return unpack_sparse(at, at + size_bytes, terms, count);
    else
        return encoding == FPS_QUANTIZED && size_bytes > 0 && *at >= 2 && *at <= 8 &&
               size_bytes == quantized_bytes(count, *at) && unpack_quantized(at, terms, count);
    return true;
}
