#include "common/model/row_sums.h"

#include "common/base/simd.h"
#include "common/model/gradient_codec.h"

enum {
    MIN_CAPACITY = 8,
    GROWTH = 4,
    MAX_LISTED_SHARE = 4, /* of a dense shard's rows, as a divisor */
};

typedef float loose_f32x4 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t loose_u64x4 __attribute__((vector_size(32), aligned(1), may_alias));

void fps_row_sums_clear(struct fps_row_sums *sums)
{
    g_free(sums->keys);
    g_free(sums->terms);
    g_free(sums->places);
    *sums = (struct fps_row_sums){sums->sharding, sums->table, .shard = sums->shard};
}

static size_t capacity_for(size_t count)
{
    return (size_t)1 << g_bit_storage(MAX(count, MIN_CAPACITY) - 1);
}

static double listed_row_bytes(const struct fps_sharding *sharding)
{
    return (double)(sharding->width + 1) * sizeof(int64_t) + FPS_PLACES_PER_SUM * sizeof(uint32_t);
}

/* A shard is whole only once a list would have taken as much. */
double fps_listed_sums_bytes(const struct fps_sharding *sharding, double rows)
{
    return GROWTH * rows * listed_row_bytes(sharding);
}

double fps_row_sums_bytes(const struct fps_sharding *sharding, double rows)
{
    if (sharding->sparse)
        return fps_listed_sums_bytes(sharding, rows);
    double whole_bytes = (double)(sharding->shard_rows * sharding->width) * sizeof(int64_t);
    double list_bytes =
        (double)capacity_for(sharding->shard_rows / MAX_LISTED_SHARE) * listed_row_bytes(sharding);
    double shards = (double)sharding->rows / (double)sharding->shard_rows;
    if (sharding->shard_rows <= MAX_LISTED_SHARE) /* and so is never listed */
        list_bytes = 0;
    return MIN(shards * MAX(whole_bytes, list_bytes), fps_listed_sums_bytes(sharding, rows));
}

void fps_row_sums_reserve(struct fps_row_sums *sums, size_t more)
{
    size_t count = sums->count, width = sums->sharding->width, before = sums->capacity;
    if (sums->whole || count + more <= before)
        return;
    size_t grown = sums->sharding->sparse
                       ? GROWTH * count
                       : MIN(GROWTH * count, sums->sharding->shard_rows / MAX_LISTED_SHARE);
    sums->capacity = capacity_for(MAX(count + more, grown));
    sums->keys = g_renew(uint64_t, sums->keys, sums->capacity);
    sums->terms = g_renew(int64_t, sums->terms, sums->capacity * width);
    memset(sums->terms + before * width, 0, (sums->capacity - before) * width * sizeof(int64_t));
    g_free(sums->places);
    sums->places = sums->is_distinct ? NULL : g_new0(uint32_t, FPS_PLACES_PER_SUM * sums->capacity);
    for (sums->count = 0; sums->count < count;)
        fps_row_sums_index(sums, sums->keys[sums->count]);
}

void fps_row_sums_make_whole(struct fps_row_sums *sums)
{
    if (sums->whole)
        return;
    size_t width = sums->sharding->width, rows = fps_shard_rows(sums->sharding, sums->shard);
    int64_t *terms = g_new0(int64_t, rows * width);
    for (size_t i = 0; i < sums->count; i++)
        fps_copy_row(terms + sums->keys[i] * width, sums->terms + i * width, width * sizeof *terms);
    fps_row_sums_clear(sums);
    sums->whole = true;
    sums->count = sums->capacity = rows;
    sums->terms = terms;
}

void fps_row_sums_expect(struct fps_row_sums *sums, size_t more)
{
    if (sums->sharding->sparse ||
        MAX_LISTED_SHARE * (sums->count + more) < fps_shard_rows(sums->sharding, sums->shard))
        fps_row_sums_reserve(sums, more);
    else
        fps_row_sums_make_whole(sums);
}

bool fps_fail_overflow(const struct fps_sharding *sharding, GError **error)
{
    return fps_fail(error, FPS_FAILED, "a sum in table \"%s\" overflowed", sharding->name);
}

/* The top bit of the result says whether a sum overflowed. */
FPS_IN_KERNEL uint64_t add_exactly(int64_t *sums, const fps_loose_i64 *terms, size_t count)
{
    loose_u64x4 wrapped = {0};
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        loose_u64x4 old = *(loose_u64x4 *)(sums + i), term = *(const loose_u64x4 *)(terms + i);
        *(loose_u64x4 *)(sums + i) = old + term;
        wrapped |= (old ^ (old + term)) & (term ^ (old + term));
    }
    uint64_t result = wrapped[0] | wrapped[1] | wrapped[2] | wrapped[3];
    for (; i < count; i++)
        result |= (uint64_t)__builtin_add_overflow(sums[i], terms[i], &sums[i]) << 63;
    return result;
}

FPS_IN_KERNEL void add_floats(double *sums, const fps_loose_f32 *values, size_t count)
{
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        *(fps_f64x4 *)(sums + i) +=
            __builtin_convertvector(*(const loose_f32x4 *)(values + i), fps_f64x4);
    for (; i < count; i++)
        sums[i] += values[i];
}

FPS_KERNEL(add_rows,
           (struct fps_row_sums * sums, const struct fps_chunk *chunk, const void *data,
            double weight, uint64_t *wrapped),
           (sums, chunk, data, weight, wrapped))
{
    const void *keys = fps_data_of(chunk->keys);
    size_t width = sums->sharding->width, runs = keys == NULL && sums->whole ? 1 : chunk->count;
    size_t cells = runs == 1 ? chunk->count * width : width;
    for (size_t i = 0; i < runs; i++) {
        size_t at = width * fps_row_sums_index(sums, keys == NULL ? chunk->first + i
                                                     : sums->sharding->sparse
                                                         ? ((const fps_loose_u64 *)keys)[i]
                                                         : ((const fps_loose_u32 *)keys)[i]);
        const fps_loose_i64 *terms = data;
        if (chunk->encoding == FPS_RAW)
            add_floats(sums->reals + at, (const fps_loose_f32 *)data + i * cells, cells);
        else if (weight == 0)
            *wrapped |= add_exactly(sums->terms + at, terms + i * cells, cells);
        else
            for (size_t cell = 0; cell < cells; cell++)
                sums->reals[at + cell] += weight * (double)terms[i * cells + cell];
    }
}

bool fps_row_sums_add(struct fps_row_sums *sums, const struct fps_chunk *chunk, double weight,
                      GError **error)
{
    size_t cells = chunk->count * sums->sharding->width, size_bytes = fps_size_of(chunk->data);
    const void *data = fps_data_of(chunk->data);
    bool is_plain = chunk->encoding == FPS_RAW ||
                    (chunk->encoding == FPS_FIXED && size_bytes == cells * sizeof(int64_t));
    g_autofree int64_t *terms = is_plain ? NULL : g_new(int64_t, cells + 1);
    if (!is_plain && !fps_unpack(chunk->encoding, data, size_bytes, terms, cells))
        return fps_fail(error, FPS_FAILED, "a push to table \"%s\" is malformed",
                        sums->sharding->name);
    uint64_t wrapped = 0;
    if (cells > 0)
        add_rows(sums, chunk, is_plain ? data : terms, weight, &wrapped);
    return wrapped >> 63 == 0 || fps_fail_overflow(sums->sharding, error);
}

static GBytes *copy_keys(const struct fps_row_sums *sums, size_t first, size_t count)
{
    if (sums->sharding->sparse)
        return g_bytes_new(sums->keys + first, count * sizeof(uint64_t));
    uint32_t *numbers = g_new(uint32_t, count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (uint32_t)sums->keys[first + i];
    return g_bytes_new_take(numbers, count * sizeof *numbers);
}

void fps_row_sums_take(struct fps_row_sums *sums, size_t max_terms, struct fps_chunks *chunks)
{
    size_t row_bytes = sums->sharding->width * sizeof(int64_t);
    g_autoptr(GBytes) terms =
        sums->count > 0 ? g_bytes_new_take(g_steal_pointer(&sums->terms), sums->count * row_bytes)
                        : NULL;
    for (size_t first = 0, count; first < sums->count; first += count) {
        count = MIN(sums->count - first, MAX(max_terms / sums->sharding->width, 1));
        *fps_list_add(*chunks) =
            (struct fps_chunk){sums->table,
                               sums->shard,
                               sums->whole ? first : 0,
                               count,
                               sums->whole ? NULL : copy_keys(sums, first, count),
                               g_bytes_new_from_bytes(terms, first * row_bytes, count * row_bytes),
                               .encoding = FPS_FIXED};
    }
    fps_row_sums_clear(sums);
}
