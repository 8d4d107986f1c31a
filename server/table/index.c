/* From keys to rows: linear probing over 32-bit places, at most three quarters of them in use. A
 * key's home is the start of a bucket, which is one cache line.
 *
 * A key costs two visits to memory, its bucket and then its row. Each is requested some keys
 * before it is needed, so that they overlap. */
#include "common/base/random.h"
#include "common/base/simd.h"
#include "server/table/rows.h"

#include <sys/mman.h>

enum {
    MIN_PLACE_BITS = 4,
    BUCKET_PLACES = 1 << MIN_PLACE_BITS,
    AHEAD = 64, /* keys */
    CACHE_LINE_BYTES = 64,
    MAX_CACHED_BYTES = 4 << 20,
    MIN_MAPPED_BYTES = 64 << 10, /* from here on, memory is taken only as it is used */
    MIN_HUGE_BYTES = 32 << 20,
};

static void release(void *memory, size_t size_bytes)
{
    if (size_bytes < MIN_MAPPED_BYTES)
        g_free(memory);
    else
        munmap(memory, size_bytes);
}

/* What is new is zeros. NULL, and nothing has changed, if memory is short. */
static void *resize(void *memory, size_t old_bytes, size_t size_bytes)
{
    bool remaps = MIN(old_bytes, size_bytes) >= MIN_MAPPED_BYTES;
    void *moved = remaps ? mremap(memory, old_bytes, size_bytes, MREMAP_MAYMOVE)
                  : size_bytes < MIN_MAPPED_BYTES ? g_try_malloc0(size_bytes)
                                                  : mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (moved == NULL || moved == MAP_FAILED)
        return NULL;
    if (size_bytes >= MIN_HUGE_BYTES)
        madvise(moved, size_bytes, MADV_HUGEPAGE);
    if (!remaps && old_bytes > 0) {
        memcpy(moved, memory, MIN(old_bytes, size_bytes));
        release(memory, old_bytes);
    }
    return moved;
}

/* The index, by value, so that the compiler can keep it in registers. */
struct index {
    uint32_t *places;
    uint32_t mask; /* of a place's number, and of the row in a place */
    unsigned shift;
    uint64_t salt;
    struct fps_column records;
};

static inline struct index index_of(const struct fps_rows *rows)
{
    return (struct index){rows->places, (uint32_t)((UINT64_C(1) << rows->place_bits) - 1),
                          64 - rows->place_bits, rows->salt, rows->records};
}

static inline uint64_t hash_of(struct index index, uint64_t key)
{
    return fps_mix64(key ^ index.salt);
}

static inline uint32_t home_of(struct index index, uint64_t hash)
{
    return (uint32_t)(hash >> index.shift) & ~(uint32_t)(BUCKET_PLACES - 1);
}

/* An empty place gives FPS_NO_ROW. */
static inline uint32_t row_in(struct index index, uint32_t place)
{
    return (index.places[place] & index.mask) - 1;
}

static inline uint64_t key_in(struct index index, uint32_t row)
{
    return *(const fps_loose_u64 *)fps_column_at(index.records, row);
}

/* From `place` on, the first that is empty or has the hash's bits. */
static inline uint32_t next_candidate(struct index index, uint32_t place, uint64_t hash)
{
    while (((index.places[place] ^ (uint32_t)hash) & ~index.mask) != 0 && index.places[place] != 0)
        place = (place + 1) & index.mask;
    return place;
}

/* The key's place, or the empty one where it belongs. */
static uint32_t place_of(struct index index, uint64_t key)
{
    uint64_t hash = hash_of(index, key);
    uint32_t place = next_candidate(index, home_of(index, hash), hash);
    while (index.places[place] != 0 && key_in(index, row_in(index, place)) != key)
        place = next_candidate(index, (place + 1) & index.mask, hash);
    return place;
}

static inline void put(struct index index, uint32_t place, uint64_t key, size_t row)
{
    index.places[place] = ((uint32_t)hash_of(index, key) & ~index.mask) | (uint32_t)(row + 1);
}

/* Almost every key is in its home bucket. Looking at all of that at once spares the branches that
 * probing would mispredict. The row is only a guess, and may be past the last. */
FPS_IN_KERNEL uint32_t guess_row(struct index index, uint64_t hash)
{
    const fps_i32x8 *halves = (const fps_i32x8 *)&index.places[home_of(index, hash)];
    int32_t tag = (int32_t)hash, bits = (int32_t)~index.mask;
    fps_i32x8 places = (halves[0] & (((halves[0] ^ tag) & bits) == 0)) |
                       (halves[1] & (((halves[1] ^ tag) & bits) == 0));
    places |= __builtin_shufflevector(places, places, 4, 5, 6, 7, 0, 1, 2, 3);
    places |= __builtin_shufflevector(places, places, 2, 3, 0, 1, 2, 3, 0, 1);
    return ((uint32_t)(places[0] | places[1]) & index.mask) - 1;
}

FPS_KERNEL(find_keys,
           (const struct fps_rows *rows, const fps_loose_u64 *keys, size_t count, uint32_t *found,
            size_t *missing),
           (rows, keys, count, found, missing))
{
    struct index index = index_of(rows);
    uint32_t last = (uint32_t)rows->count - 1;
    size_t values_offset = MIN(index.records.stride - 1, CACHE_LINE_BYTES);
    uint64_t hashes[AHEAD] = {0};
    for (size_t i = 0; i < count + AHEAD + AHEAD; i++) {
        size_t guessed = i - AHEAD, checked = guessed - AHEAD; /* at first they wrap around */
        if (guessed < count) {
            uint32_t row = guess_row(index, hashes[i % AHEAD]);
            const char *record = fps_column_at(index.records, found[guessed] = MIN(row, last));
            __builtin_prefetch(record);
            __builtin_prefetch(record + values_offset);
        }
        if (i < count) {
            hashes[i % AHEAD] = hash_of(index, keys[i]);
            __builtin_prefetch(&index.places[home_of(index, hashes[i % AHEAD])]);
        }
        if (checked < count && key_in(index, found[checked]) != keys[checked]) {
            found[checked] = row_in(index, place_of(index, keys[checked]));
            *missing += found[checked] == FPS_NO_ROW;
        }
    }
}

size_t fps_rows_find(const struct fps_rows *rows, const fps_loose_u64 *keys, size_t count,
                     uint32_t *found)
{
    if (rows->count == 0) {
        memset(found, 0xff, count * sizeof *found);
        return count;
    }
    size_t missing = 0;
    find_keys(rows, keys, count, found, &missing);
    return missing;
}

static size_t index_bytes(const struct fps_rows *rows)
{
    return rows->places != NULL ? sizeof(uint32_t) << rows->place_bits : 0;
}

static bool rebuild_index(struct fps_rows *rows, unsigned bits)
{
    uint32_t *places = resize(NULL, 0, sizeof *places << bits);
    if (places == NULL)
        return false;
    release(rows->places, index_bytes(rows));
    rows->places = places;
    rows->place_bits = bits;
    struct index index = index_of(rows);
    for (uint32_t row = 0; row < rows->count; row++) {
        uint32_t place = home_of(index, hash_of(index, key_in(index, row)));
        while (places[place] != 0)
            place = (place + 1) & index.mask;
        put(index, place, key_in(index, row), row);
    }
    return true;
}

/* Sizes the rows and the index for `count` rows. They shrink only when they are far too large. */
static bool fit(struct fps_rows *rows, size_t count)
{
    unsigned bits = MAX(g_bit_storage(count + count / 3), MIN_PLACE_BITS);
    if (bits > 32 ||
        ((bits > rows->place_bits || bits + 2 < rows->place_bits) && !rebuild_index(rows, bits)))
        return false;
    size_t stride = rows->records.stride, capacity = count + count / 2 + 1;
    if (count <= rows->capacity && 2 * capacity > rows->capacity)
        return true;
    char *records = resize(rows->records.at, rows->capacity * stride, capacity * stride);
    if (records == NULL)
        return false;
    rows->records.at = records;
    rows->capacity = capacity;
    return true;
}

bool fps_rows_insert(struct fps_rows *rows, const fps_loose_u64 *keys, size_t count,
                     uint32_t *found)
{
    size_t missing = fps_rows_find(rows, keys, count, found);
    if (missing == 0)
        return true;
    if (!fit(rows, rows->count + missing))
        return false;
    struct index index = index_of(rows);
    for (size_t i = 0; i < count; i++) {
        if (found[i] != FPS_NO_ROW)
            continue;
        uint32_t place = place_of(index, keys[i]);
        if (index.places[place] == 0) {
            *(fps_loose_u64 *)fps_column_at(index.records, rows->count) = keys[i];
            put(index, place, keys[i], rows->count++);
        }
        found[i] = row_in(index, place);
    }
    return true;
}

/* Moves later places of the same run back, so that every search still finds them. */
static void vacate(struct index index, uint32_t hole)
{
    for (uint32_t place = (hole + 1) & index.mask; index.places[place] != 0;
         place = (place + 1) & index.mask) {
        uint32_t home = home_of(index, hash_of(index, key_in(index, row_in(index, place))));
        if (((place - home) & index.mask) >= ((place - hole) & index.mask)) {
            index.places[hole] = index.places[place];
            hole = place;
        }
    }
    index.places[hole] = 0;
}

uint32_t fps_rows_remove(struct fps_rows *rows, uint64_t key)
{
    struct index index = index_of(rows);
    uint32_t row = rows->count > 0 ? row_in(index, place_of(index, key)) : FPS_NO_ROW;
    if (row == FPS_NO_ROW)
        return row;
    vacate(index, place_of(index, key));
    void *last = fps_column_at(index.records, --rows->count);
    if (row != rows->count) {
        uint64_t moved = fps_rows_key(rows, rows->count);
        put(index, place_of(index, moved), moved, row);
        memcpy(fps_column_at(index.records, row), last, index.records.stride);
    }
    memset(last, 0, index.records.stride);
    fit(rows, rows->count);
    return row;
}

/* Reading the rows in order is several times as fast as missing the cache for each. */
void fps_rows_expect(const struct fps_rows *rows, size_t count)
{
    size_t size_bytes = rows->count * rows->records.stride;
    if (4 * count * CACHE_LINE_BYTES < size_bytes || size_bytes > MAX_CACHED_BYTES)
        return;
    for (size_t at = 0; at < index_bytes(rows); at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)rows->places + at);
    for (size_t at = 0; at < size_bytes; at += CACHE_LINE_BYTES)
        __builtin_prefetch(rows->records.at + at);
}

void fps_rows_remove_all(struct fps_rows *rows)
{
    release(rows->places, index_bytes(rows));
    release(rows->records.at, rows->capacity * rows->records.stride);
    *rows = (struct fps_rows){rows->sharding, .records.stride = rows->records.stride,
                              .salt = rows->salt};
}
