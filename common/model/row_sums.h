/* The sums of one shard's rows, for workers and servers alike. They cost what is added to them:
 * rows are kept in a list, found by hashing, until they are many for a dense table's shard. */
#pragma once

#include "common/model/chunk.h"

enum {
    FPS_PLACES_PER_SUM = 4 /* so many that a search seldom mispredicts a branch */
};

/* Set the first three, and leave the rest zero. */
struct fps_row_sums {
    const struct fps_sharding *sharding;
    uint64_t table, shard;

    bool whole;       /* it has every row of the shard, in order, and no keys */
    bool is_distinct; /* no row comes twice, so none is searched for */
    size_t count, capacity;
    uint64_t *keys; /* in the order of arrival; of a dense table, numbers within the shard */
    union {
        int64_t *terms;
        double *reals;
    };
    uint32_t *places; /* 1 plus an index in `keys`, or 0 */
};

void fps_row_sums_clear(struct fps_row_sums *sums);
typedef struct fps_row_sums fps_row_sums;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_row_sums, fps_row_sums_clear)

/* Makes room for `more` rows in the list. */
void fps_row_sums_reserve(struct fps_row_sums *sums, size_t more);
void fps_row_sums_make_whole(struct fps_row_sums *sums);

/* One of those two, whichever is cheaper. */
void fps_row_sums_expect(struct fps_row_sums *sums, size_t more);

/* Where a row's sums are, counted in rows. A new row starts as zeros, and there is room for it. */
static inline size_t fps_row_sums_index(struct fps_row_sums *sums, uint64_t key)
{
    if (sums->whole)
        return key;
    if (sums->is_distinct) {
        sums->keys[sums->count] = key;
        return sums->count++;
    }
    size_t mask = FPS_PLACES_PER_SUM * sums->capacity - 1;
    size_t place = (key ^ key >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> __builtin_clzll(mask);
    while (sums->places[place] != 0 && sums->keys[sums->places[place] - 1] != key)
        place = (place + 1) & mask;
    if (sums->places[place] == 0) {
        sums->keys[sums->count++] = key;
        sums->places[place] = (uint32_t)sums->count;
    }
    return sums->places[place] - 1;
}

/* Adds a checked chunk of terms, exactly if `weight` is 0 and otherwise as reals; or one of raw
 * floats, as reals. There is room for its rows. Fails if it is malformed, or a sum overflows. */
bool fps_row_sums_add(struct fps_row_sums *sums, const struct fps_chunk *chunk, double weight,
                      GError **error);

/* Moves the terms into chunks of at most `max_terms`, or of one row, and clears the sums. */
void fps_row_sums_take(struct fps_row_sums *sums, size_t max_terms, struct fps_chunks *chunks);

bool fps_fail_overflow(const struct fps_sharding *sharding, GError **error);

/* The most that the sums of all a table's shards take once `rows` rows have been added, counting
 * each as often as it comes. The first bound is proportional to `rows`. */
double fps_listed_sums_bytes(const struct fps_sharding *sharding, double rows);
double fps_row_sums_bytes(const struct fps_sharding *sharding, double rows);
