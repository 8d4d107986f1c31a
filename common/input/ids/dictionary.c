/* Ids that are not numeric live in a hash table that is read without a lock. Entries never move and
 * a slot is filled only once, so a hit is always right. A miss is retried under the lock. After the
 * table grows, the old one lasts until the lookup batches that use it end. */
#include "common/input/ids/dictionary.h"

#include "common/base/list.h"
#include "common/os/machine.h"
#include "common/os/memory/hugepage.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum {
    INITIAL_SLOTS = FPS_SIZE(1 << 10, 8),
    FIRST_ARENA_BYTES = FPS_SIZE(256 << 10, FPS_MAX_ID_BYTES + 64),
    ARENA_BYTES = FPS_SIZE(16 << 20, FIRST_ARENA_BYTES),
};

struct slot {
    uint64_t hash; /* written before `entry` is */
    _Atomic(const struct fps_dictionary_entry *) entry;
};

struct table {
    size_t mask;
    struct slot slots[];
};

struct arena {
    char *entries; /* in the order of their indices */
    size_t used_bytes, size_bytes;
};

struct fps_dictionary {
    GPtrArray *numeric_sets;
    const struct fps_dictionary_entry **entries; /* once it is closed */

    GMutex lock;
    struct table *table; /* reference-counted */
    uint32_t entry_count;
    FPS_LIST(struct arena) arenas;
    FPS_LIST(uint32_t) run_starts;
    _Atomic uint32_t run;
    uint64_t run_entry_bytes, max_run_bytes;
};

/* Uses huge pages: lookups are random, and with small pages TLB misses take most of their time. */
static struct table *table_new(size_t slots)
{
    size_t size = sizeof(struct table) + slots * sizeof(struct slot);
    struct table *table = g_atomic_rc_box_alloc(size);
    fps_prefer_huge_pages(table, size);
    memset(table, 0, size);
    table->mask = slots - 1;
    return table;
}

static void free_set(void *numeric)
{
    g_free(((struct fps_numeric_ids *)numeric)->seen);
    g_free(numeric);
}

/* Pages that are never touched cost nothing, so the words that are zero are not copied. */
static void raise_bound(struct fps_numeric_ids *numeric, uint32_t bits)
{
    numeric->bound |= bits;
    if (numeric->bound / 64 < numeric->words)
        return;
    size_t words = (size_t)1 << g_bit_storage(numeric->bound / 64);
    uint64_t *seen = g_new0(uint64_t, words);
    for (size_t word = 0; word < numeric->words; word++)
        if (numeric->seen[word] != 0)
            seen[word] = numeric->seen[word];
    g_free(numeric->seen);
    numeric->seen = seen;
    numeric->words = words;
}

fps_dictionary *fps_dictionary_new(void)
{
    return fps_dictionary_new_with_runs(FPS_SIZE(fps_machine_shared_memory_bytes() / 3, 1 << 10));
}

fps_dictionary *fps_dictionary_new_with_runs(uint64_t run_bytes)
{
    fps_dictionary *dictionary = g_new0(fps_dictionary, 1);
    dictionary->numeric_sets = g_ptr_array_new_with_free_func(free_set);
    g_mutex_init(&dictionary->lock);
    dictionary->table = table_new(INITIAL_SLOTS);
    *fps_list_add(dictionary->run_starts) = 0;
    dictionary->max_run_bytes = run_bytes;
    return dictionary;
}

void fps_dictionary_free(fps_dictionary *dictionary)
{
    g_ptr_array_unref(dictionary->numeric_sets);
    g_free(dictionary->entries);
    g_mutex_clear(&dictionary->lock);
    g_clear_pointer(&dictionary->table, g_atomic_rc_box_release);
    FPS_EACH (arena, dictionary->arenas)
        g_free(arena->entries);
    fps_list_clear(dictionary->arenas);
    fps_list_clear(dictionary->run_starts);
    g_free(dictionary);
}

uint32_t fps_dictionary_run(const fps_dictionary *dictionary)
{
    return dictionary->run;
}

static const struct fps_dictionary_entry *entry_in(struct slot *slot)
{
    return atomic_load_explicit(&slot->entry, memory_order_acquire);
}

static const struct fps_dictionary_entry *find(struct table *table, uint64_t hash,
                                               struct fps_field id)
{
    for (size_t i = hash & table->mask;; i = (i + 1) & table->mask) {
        const struct fps_dictionary_entry *entry = entry_in(&table->slots[i]);
        if (entry == NULL ||
            (table->slots[i].hash == hash && fps_field_equal(fps_dictionary_entry_id(entry), id)))
            return entry;
    }
}

static void put(struct table *table, uint64_t hash, const struct fps_dictionary_entry *entry)
{
    size_t i = hash & table->mask;
    while (entry_in(&table->slots[i]) != NULL)
        i = (i + 1) & table->mask;
    table->slots[i].hash = hash;
    atomic_store_explicit(&table->slots[i].entry, entry, memory_order_release);
}

static void grow(fps_dictionary *dictionary)
{
    struct table *old = dictionary->table;
    dictionary->table = table_new(2 * (old->mask + 1));
    for (size_t i = 0; i <= old->mask; i++)
        if (entry_in(&old->slots[i]) != NULL)
            put(dictionary->table, old->slots[i].hash, entry_in(&old->slots[i]));
    g_atomic_rc_box_release(old);
}

static void start_run(fps_dictionary *dictionary)
{
    g_atomic_rc_box_release(dictionary->table);
    dictionary->table = table_new(INITIAL_SLOTS);
    *fps_list_add(dictionary->run_starts) = dictionary->entry_count;
    dictionary->run_entry_bytes = 0;
    dictionary->run++;
}

/* While the table grows, the old one and the new one are both in memory. */
static void make_room(fps_dictionary *dictionary)
{
    uint32_t count = dictionary->entry_count - dictionary->run_starts.at[dictionary->run];
    bool must_grow = count > dictionary->table->mask / 2;
    uint64_t table_bytes =
        (dictionary->table->mask + 1) * sizeof(struct slot) * (must_grow ? 3 : 1);
    if (count > 0 && table_bytes + dictionary->run_entry_bytes > dictionary->max_run_bytes)
        start_run(dictionary);
    else if (must_grow)
        grow(dictionary);
}

static struct arena *arena_for(fps_dictionary *dictionary, size_t size_bytes)
{
    size_t count = dictionary->arenas.count;
    struct arena *arena = count > 0 ? &dictionary->arenas.at[count - 1] : NULL;
    if (arena != NULL && arena->used_bytes + size_bytes <= arena->size_bytes)
        return arena;
    arena = fps_list_add(dictionary->arenas);
    arena->size_bytes = count > 0 ? ARENA_BYTES : FIRST_ARENA_BYTES;
    arena->entries = g_malloc(arena->size_bytes);
    fps_prefer_huge_pages(arena->entries, arena->size_bytes);
    return arena;
}

static const struct fps_dictionary_entry *entry_new(fps_dictionary *dictionary, struct fps_field id)
{
    g_assert(id.size <= FPS_MAX_ID_BYTES);
    size_t size = fps_dictionary_entry_bytes(id.size);
    struct arena *arena = arena_for(dictionary, size);
    struct fps_dictionary_entry *entry = (void *)(arena->entries + arena->used_bytes);
    arena->used_bytes += size;
    dictionary->run_entry_bytes += size;
    entry->index = dictionary->entry_count++;
    entry->size = (uint32_t)id.size;
    memcpy(entry->text, id.text, id.size);
    return entry;
}

/* The index of an id that a search without the lock did not find. */
static uint32_t insert(fps_dictionary *dictionary, uint64_t hash, struct fps_field id)
{
    const struct fps_dictionary_entry *entry = find(dictionary->table, hash, id);
    if (entry != NULL)
        return entry->index;
    if (dictionary->entry_count > FPS_MAX_IDS)
        return 0; /* fps_id_remap_new will refuse so many */
    make_room(dictionary);
    entry = entry_new(dictionary, id);
    put(dictionary->table, hash, entry);
    return entry->index;
}

void fps_lookups_start(struct fps_lookups *lookups, fps_dictionary *dictionary)
{
    lookups->dictionary = dictionary;
    lookups->numeric = g_new0(struct fps_numeric_ids, 1);
    raise_bound(lookups->numeric, 0);
    g_ptr_array_add(dictionary->numeric_sets, lookups->numeric);
    lookups->count = lookups->unmarked_count = 0;
}

/* Resolves the lookups that `table` has, moves the misses to the front and returns their count. */
static size_t find_all(struct table *table, struct fps_lookup *waiting, uint64_t *hashes,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hashes[i] = fps_field_hash(waiting[i].id);
        __builtin_prefetch(&table->slots[hashes[i] & table->mask]);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(entry_in(&table->slots[hashes[i] & table->mask]));
    size_t missed = 0;
    for (size_t i = 0; i < count; i++) {
        const struct fps_dictionary_entry *entry = find(table, hashes[i], waiting[i].id);
        if (entry != NULL) {
            *waiting[i].temp_id = FPS_NUMERIC_ID_LIMIT + entry->index;
        } else {
            hashes[missed] = hashes[i];
            waiting[missed++] = waiting[i];
        }
    }
    return missed;
}

void fps_lookups_mark(struct fps_lookups *lookups, const uint32_t *temp_ids, size_t count)
{
    struct fps_numeric_ids *numeric = lookups->numeric;
    uint32_t bits = 0;
#pragma omp simd reduction(| : bits)
    for (size_t i = 0; i < count; i++)
        bits |= temp_ids[i];
    if ((bits & ~numeric->bound) != 0)
        raise_bound(numeric, bits);
    uint64_t *seen = numeric->seen;
    for (size_t i = 0; i < count; i++) {
        uint32_t temp_id = temp_ids[i];
        uint64_t bit = UINT64_C(1) << temp_id % 64;
        /* Most were seen before, and a store to a random place holds up the loads behind it. */
        if ((seen[temp_id / 64] & bit) == 0)
            seen[temp_id / 64] |= bit;
    }
}

void fps_lookups_flush(struct fps_lookups *lookups)
{
    fps_lookups_mark(lookups, lookups->unmarked, lookups->unmarked_count);
    lookups->unmarked_count = 0;
    if (lookups->count == 0)
        return;
    fps_dictionary *dictionary = lookups->dictionary;
    g_mutex_lock(&dictionary->lock);
    struct table *table = g_atomic_rc_box_acquire(dictionary->table);
    g_mutex_unlock(&dictionary->lock);
    uint64_t hashes[FPS_LOOKUP_BATCH];
    size_t missed = find_all(table, lookups->pending, hashes, lookups->count);
    g_atomic_rc_box_release(table);
    lookups->count = 0;
    if (missed == 0)
        return;

    g_mutex_lock(&dictionary->lock);
    for (size_t i = 0; i < missed; i++)
        *lookups->pending[i].temp_id =
            FPS_NUMERIC_ID_LIMIT + insert(dictionary, hashes[i], lookups->pending[i].id);
    g_mutex_unlock(&dictionary->lock);
}

static const struct fps_numeric_ids *merge_sets(GPtrArray *sets)
{
    struct fps_numeric_ids *all = sets->pdata[0];
    while (sets->len > 1) {
        const struct fps_numeric_ids *numeric = sets->pdata[1];
        raise_bound(all, numeric->bound);
        for (size_t word = 0; word <= numeric->bound / 64; word++)
            if (numeric->seen[word] != 0)
                all->seen[word] |= numeric->seen[word];
        g_ptr_array_remove_index_fast(sets, 1);
    }
    return all;
}

struct fps_temp_ids fps_dictionary_close(fps_dictionary *dictionary)
{
    g_clear_pointer(&dictionary->table, g_atomic_rc_box_release);
    dictionary->entries = g_new(const struct fps_dictionary_entry *, dictionary->entry_count);
    FPS_EACH (arena, dictionary->arenas) {
        for (size_t at = 0; at < arena->used_bytes;) {
            const struct fps_dictionary_entry *entry = (const void *)(arena->entries + at);
            dictionary->entries[entry->index] = entry;
            at += fps_dictionary_entry_bytes(entry->size);
        }
    }
    *fps_list_add(dictionary->run_starts) = dictionary->entry_count;
    return (struct fps_temp_ids){merge_sets(dictionary->numeric_sets), dictionary->entries,
                                 dictionary->entry_count, dictionary->run_starts.at,
                                 dictionary->run + 1};
}
