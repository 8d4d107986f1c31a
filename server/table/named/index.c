/* From keys to rows: open addressing over 32-bit places, at most two thirds of them in use.
 *
 * A key costs two visits to memory, its place and then its row. Each is requested some keys before
 * it is needed, so that they overlap. Keys often come in the order in which they were stored, and
 * then the next row is tried first, which needs no index. */
#include "common/os/hugepage.h"
#include "server/table/named/rowset.h"

enum {
    MIN_PLACE_BITS = 10,
    BATCH = 1024,
    AHEAD = 32,
    USUAL_PROBES = 4,
};

/* The parts of a rowset that a search reads, where the compiler can keep them in registers. */
struct search {
    uint32_t *places;
    uint32_t mask; /* of a place's number, and of the row in a place */
    unsigned bits;
    uint64_t salt;
    struct fps_strided_column keys;
};

static struct search search_of(const struct fps_rowset *set)
{
    return (struct search){set->places, (uint32_t)((UINT64_C(1) << set->place_bits) - 1),
                           set->place_bits, set->salt, set->keys};
}

static inline uint64_t hash_of(struct search search, uint64_t key)
{
    return fps_mix64(key ^ search.salt);
}

static inline uint32_t home_of(struct search search, uint64_t hash)
{
    return (uint32_t)(hash >> (64 - search.bits));
}

/* From `place` on, the first that is empty or has the hash's bits. */
static inline uint32_t next_candidate(struct search search, uint32_t place, uint64_t hash)
{
    while (((search.places[place] ^ (uint32_t)hash) & ~search.mask) != 0 &&
           search.places[place] != 0)
        place = (place + 1) & search.mask;
    return place;
}

/* An empty place gives FPS_NO_ROW. */
static inline uint32_t row_in(struct search search, uint32_t place)
{
    return (search.places[place] & search.mask) - 1;
}

static inline bool settles(struct search search, uint32_t row, uint64_t key)
{
    return row == FPS_NO_ROW || fps_key_at(fps_strided_column_at(search.keys, row), 0) == key;
}

/* The key's place, or the empty one where it belongs. */
static uint32_t place_of(struct search search, uint64_t key)
{
    uint64_t hash = hash_of(search, key);
    uint32_t place = next_candidate(search, home_of(search, hash), hash);
    while (!settles(search, row_in(search, place), key))
        place = next_candidate(search, (place + 1) & search.mask, hash);
    return place;
}

/* A search may run into the next line. Inlining is forced, since gcc drops a call that only
 * prefetches. */
static inline __attribute__((always_inline)) void foresee(struct search search, uint64_t hash)
{
    __builtin_prefetch(&search.places[home_of(search, hash)]);
    __builtin_prefetch(&search.places[(home_of(search, hash) + USUAL_PROBES) & search.mask]);
}

static size_t find_batch(struct search search, const char *keys, size_t count, uint32_t *rows)
{
    uint64_t hashes[BATCH];
    size_t missing = 0;
    for (size_t i = 0; i < count; i++)
        hashes[i] = hash_of(search, fps_key_at(keys, i));
    for (size_t i = 0; i < count + AHEAD + AHEAD; i++) {
        size_t probed = i - AHEAD, checked = probed - AHEAD; /* at first they wrap around */
        if (i < count)
            foresee(search, hashes[i]);
        if (probed < count) {
            uint64_t hash = hashes[probed];
            uint32_t row = row_in(search, next_candidate(search, home_of(search, hash), hash));
            const char *record = fps_strided_column_at(search.keys, row != FPS_NO_ROW ? row : 0);
            __builtin_prefetch(record);
            __builtin_prefetch(record + sizeof(uint64_t)); /* the end of the key, and the values */
            rows[probed] = row;
        }
        if (checked < count) {
            if (!settles(search, rows[checked], fps_key_at(keys, checked)))
                rows[checked] = row_in(search, place_of(search, fps_key_at(keys, checked)));
            missing += rows[checked] == FPS_NO_ROW;
        }
    }
    return missing;
}

/* How many of the keys, from the first, have the rows from `row` on. */
static size_t find_run(const struct fps_rowset *set, const char *keys, size_t count, uint64_t row,
                       uint32_t *rows)
{
    struct fps_strided_column stored = set->keys;
    size_t found = 0, most = MIN(count, set->count - MIN(set->count, row));
    for (; found < most &&
           fps_key_at(keys, found) == fps_key_at(fps_strided_column_at(stored, row + found), 0);
         found++)
        rows[found] = (uint32_t)(row + found);
    return found;
}

size_t fps_rowset_find(const struct fps_rowset *set, const void *keys, size_t count, uint32_t *rows)
{
    size_t missing = 0;
    for (size_t i = 0; !set->spread.sparse && i < count; i++)
        rows[i] = fps_rowset_dense_row(set, fps_key_at(keys, i));
    for (size_t i = 0; set->spread.sparse && i < count;) {
        size_t batch = MIN(count - i, BATCH);
        missing +=
            find_batch(search_of(set), (const char *)keys + i * sizeof(uint64_t), batch, rows + i);
        i += batch;
        i += find_run(set, (const char *)keys + i * sizeof(uint64_t), count - i,
                      (uint64_t)rows[i - 1] + 1, rows + i);
    }
    return missing;
}

static void occupy(struct search search, uint32_t place, uint64_t key, uint64_t row)
{
    search.places[place] = ((uint32_t)hash_of(search, key) & ~search.mask) | (uint32_t)(row + 1);
}

static void enter_all(const struct fps_rowset *set)
{
    struct search search = search_of(set);
    for (uint64_t row = 0; row < set->count; row++) {
        if (row + AHEAD < set->count)
            foresee(
                search,
                hash_of(search, fps_key_at(fps_strided_column_at(search.keys, row + AHEAD), 0)));
        uint64_t key = fps_key_at(fps_strided_column_at(search.keys, row), 0);
        occupy(search, place_of(search, key), key, row);
    }
}

void fps_rowset_forget_index(struct fps_rowset *set)
{
    if (set->places != NULL)
        munmap(set->places, sizeof *set->places << set->place_bits);
}

/* The rows hold all that the index says, so the old one goes before the new one takes memory. */
bool fps_rowset_expect(struct fps_rowset *set, uint64_t count, GError **error)
{
    unsigned bits = MAX(set->place_bits, MIN_PLACE_BITS);
    while (3 * count > UINT64_C(2) << bits)
        bits++;
    if (bits == set->place_bits)
        return true;
    size_t size_bytes = sizeof *set->places << bits;
    void *places =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (places == MAP_FAILED)
        return fps_fail_errno(error, FPS_FULL, "a server cannot grow its index to %zu bytes",
                              size_bytes);
    fps_prefer_huge_pages(places, size_bytes);
    fps_rowset_forget_index(set);
    set->places = places;
    set->place_bits = bits;
    enter_all(set);
    return true;
}

void fps_rowset_admit(struct fps_rowset *set, const void *keys, size_t count, uint32_t *rows)
{
    struct search search = search_of(set);
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD < count && rows[i + AHEAD] == FPS_NO_ROW)
            foresee(search, hash_of(search, fps_key_at(keys, i + AHEAD)));
        if (rows[i] != FPS_NO_ROW)
            continue;
        uint64_t key = fps_key_at(keys, i);
        uint32_t place = place_of(search, key);
        if (search.places[place] == 0) {
            g_assert(set->count < set->capacity);
            fps_rowset_touch(set, set->count);
            memcpy(fps_strided_column_at(set->keys, set->count), &key, sizeof key);
            if (set->spec.init != FLEXPS_ZEROS)
                fps_first_values(&set->spec, key, fps_strided_column_at(set->cells, set->count));
            occupy(search, place, key, set->count++);
        }
        rows[i] = row_in(search, place);
    }
}
