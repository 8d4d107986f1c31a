/* Ids that are not their own tickets live in a hash table that is read without a lock. Entries
 * never move and a slot is filled only once, so a hit is always right. A miss is tried again
 * under the lock. A table that was outgrown lasts until the batches that use it end. */
#include "common/input/dictionary.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    OWN_WORDS = FPS_OWN_TICKETS / 64,
    FIRST_SLOTS = 1 << 10,
    ARENA_BYTES = 1 << 20,
};

struct entry {
    uint32_t index; /* its ticket, less FPS_OWN_TICKETS */
    uint32_t size;
    char text[];
};

struct slot {
    uint64_t hash; /* written before `entry` is */
    _Atomic(const struct entry *) entry;
};

struct table {
    size_t mask;
    struct slot slots[];
};

struct fps_dictionary {
    uint64_t *seen; /* untouched pages of it cost nothing */

    GMutex lock;
    struct table *table; /* reference-counted */
    uint32_t entry_count;
    bool overflowed;
    GPtrArray *arenas;
    size_t arena_used;

    uint32_t *own_before;    /* for each word of `seen`, the bits set in earlier words */
    uint32_t *own_numbers;   /* by rank among the own tickets */
    uint32_t *entry_numbers; /* by index */
};

static struct table *table_new(size_t slots)
{
    struct table *table = g_atomic_rc_box_alloc0(sizeof *table + slots * sizeof(struct slot));
    table->mask = slots - 1;
    return table;
}

fps_dictionary *fps_dictionary_new(void)
{
    fps_dictionary *dictionary = g_new0(fps_dictionary, 1);
    dictionary->seen = g_new0(uint64_t, OWN_WORDS);
    g_mutex_init(&dictionary->lock);
    dictionary->table = table_new(FIRST_SLOTS);
    dictionary->arenas = g_ptr_array_new_with_free_func(g_free);
    dictionary->arena_used = ARENA_BYTES;
    return dictionary;
}

void fps_dictionary_free(fps_dictionary *dictionary)
{
    g_free(dictionary->seen);
    g_mutex_clear(&dictionary->lock);
    g_clear_pointer(&dictionary->table, g_atomic_rc_box_release);
    g_ptr_array_unref(dictionary->arenas);
    g_free(dictionary->own_before);
    g_free(dictionary->own_numbers);
    g_free(dictionary->entry_numbers);
    g_free(dictionary);
}

static struct fps_field id_of(const struct entry *entry)
{
    return (struct fps_field){entry->text, entry->size};
}

static const struct entry *entry_in(struct slot *slot)
{
    return atomic_load_explicit(&slot->entry, memory_order_acquire);
}

static const struct entry *find(struct table *table, uint64_t hash, struct fps_field id)
{
    for (size_t i = hash & table->mask;; i = (i + 1) & table->mask) {
        const struct entry *entry = entry_in(&table->slots[i]);
        if (entry == NULL || (table->slots[i].hash == hash && fps_field_equal(id_of(entry), id)))
            return entry;
    }
}

static void put(struct table *table, uint64_t hash, const struct entry *entry)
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

static const struct entry *entry_new(fps_dictionary *dictionary, struct fps_field id)
{
    g_assert(id.size <= FPS_MOST_ID_BYTES);
    size_t size = sizeof(struct entry) + (id.size + 3) / 4 * 4;
    if (dictionary->arena_used + size > ARENA_BYTES) {
        g_ptr_array_add(dictionary->arenas, g_malloc(ARENA_BYTES));
        dictionary->arena_used = 0;
    }
    char *arena = dictionary->arenas->pdata[dictionary->arenas->len - 1];
    struct entry *entry = (struct entry *)(arena + dictionary->arena_used);
    dictionary->arena_used += size;
    entry->index = dictionary->entry_count++;
    entry->size = (uint32_t)id.size;
    memcpy(entry->text, id.text, id.size);
    return entry;
}

/* The index of an id that a search without the lock did not find. */
static uint32_t insert(fps_dictionary *dictionary, uint64_t hash, struct fps_field id)
{
    const struct entry *entry = find(dictionary->table, hash, id);
    if (entry != NULL)
        return entry->index;
    if (dictionary->entry_count == FPS_MOST_IDS) {
        dictionary->overflowed = true;
        return 0;
    }
    if (dictionary->entry_count > dictionary->table->mask / 2)
        grow(dictionary);
    entry = entry_new(dictionary, id);
    put(dictionary->table, hash, entry);
    return entry->index;
}

void fps_lookups_start(struct fps_lookups *lookups, fps_dictionary *dictionary)
{
    lookups->dictionary = dictionary;
    lookups->seen = dictionary->seen;
    lookups->count = 0;
}

/* Settles the lookups that `table` can, and moves the others to the front. Returns their count. */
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
        const struct entry *entry = find(table, hashes[i], waiting[i].id);
        if (entry != NULL) {
            *waiting[i].ticket = FPS_OWN_TICKETS + entry->index;
        } else {
            hashes[missed] = hashes[i];
            waiting[missed++] = waiting[i];
        }
    }
    return missed;
}

void fps_lookups_flush(struct fps_lookups *lookups)
{
    if (lookups->count == 0)
        return;
    fps_dictionary *dictionary = lookups->dictionary;
    g_mutex_lock(&dictionary->lock);
    struct table *table = g_atomic_rc_box_acquire(dictionary->table);
    g_mutex_unlock(&dictionary->lock);
    uint64_t hashes[FPS_LOOKUP_BATCH];
    size_t missed = find_all(table, lookups->waiting, hashes, lookups->count);
    g_atomic_rc_box_release(table);
    lookups->count = 0;
    if (missed == 0)
        return;

    g_mutex_lock(&dictionary->lock);
    for (size_t i = 0; i < missed; i++)
        *lookups->waiting[i].ticket =
            FPS_OWN_TICKETS + insert(dictionary, hashes[i], lookups->waiting[i].id);
    g_mutex_unlock(&dictionary->lock);
}

/* The size and first bytes of an id settle most comparisons without a visit to its entry. */
struct sortable {
    uint64_t key;
    const struct entry *entry;
};

static int compare_sortables(const void *first, const void *second)
{
    const struct sortable *a = first, *b = second;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return fps_field_compare(id_of(a->entry), id_of(b->entry));
}

/* Gives up the table, to make room for the sort. */
static struct sortable *sort_entries(fps_dictionary *dictionary)
{
    struct sortable *sorted = g_new0(struct sortable, (size_t)dictionary->entry_count + 1);
    for (size_t i = 0; i <= dictionary->table->mask; i++) {
        const struct entry *entry = entry_in(&dictionary->table->slots[i]);
        if (entry == NULL)
            continue;
        uint64_t key = entry->size;
        for (size_t j = 0; j < 6; j++)
            key = key << 8 | (j < entry->size ? (uint8_t)entry->text[j] : 0);
        sorted[entry->index] = (struct sortable){key, entry};
    }
    g_clear_pointer(&dictionary->table, g_atomic_rc_box_release);
    qsort(sorted, dictionary->entry_count, sizeof *sorted, compare_sortables);
    return sorted;
}

static uint32_t rank_own_tickets(fps_dictionary *dictionary)
{
    dictionary->own_before = g_new0(uint32_t, OWN_WORDS);
    uint32_t count = 0;
    for (size_t word = 0; word < OWN_WORDS; word++) {
        if (dictionary->seen[word] == 0)
            continue;
        dictionary->own_before[word] = count;
        count += (uint32_t)__builtin_popcountll(dictionary->seen[word]);
    }
    return count;
}

/* Both kinds of id are in canonical order already. `next` ends with a NULL entry. */
static void merge(fps_dictionary *dictionary, const struct sortable *next, uint32_t own_count,
                  fps_ids *ids)
{
    uint32_t number = 0, rank = 0;
    for (uint32_t word = 0; rank < own_count; word++) {
        for (uint64_t bits = dictionary->seen[word]; bits != 0; bits &= bits - 1) {
            char digits[FPS_DECIMAL_BYTES];
            struct fps_field own =
                fps_field_decimal(word * 64 + (uint32_t)__builtin_ctzll(bits), digits);
            for (; next->entry != NULL && fps_field_compare(id_of(next->entry), own) < 0; next++) {
                fps_ids_append(ids, next->entry->text, next->entry->size);
                dictionary->entry_numbers[next->entry->index] = number++;
            }
            fps_ids_append(ids, own.text, own.size);
            dictionary->own_numbers[rank++] = number++;
        }
    }
    for (; next->entry != NULL; next++) {
        fps_ids_append(ids, next->entry->text, next->entry->size);
        dictionary->entry_numbers[next->entry->index] = number++;
    }
}

fps_ids *fps_dictionary_close(fps_dictionary *dictionary, GError **error)
{
    uint32_t own_count = rank_own_tickets(dictionary);
    if (dictionary->overflowed || own_count > FPS_MOST_IDS - dictionary->entry_count) {
        fps_set_error(error, FPS_INVALID, "the input has over %u different ids", FPS_MOST_IDS);
        return NULL;
    }
    g_autofree struct sortable *sorted = sort_entries(dictionary);
    dictionary->own_numbers = g_new(uint32_t, own_count);
    dictionary->entry_numbers = g_new(uint32_t, dictionary->entry_count);
    fps_ids *ids = fps_ids_new(own_count + dictionary->entry_count);
    merge(dictionary, sorted, own_count, ids);
    return ids;
}

void fps_dictionary_redeem(const fps_dictionary *dictionary, uint32_t *tickets, size_t count,
                           size_t stride)
{
    for (size_t i = 0; i < count * stride; i += stride) {
        uint32_t ticket = tickets[i];
        if (ticket >= FPS_OWN_TICKETS) {
            tickets[i] = dictionary->entry_numbers[ticket - FPS_OWN_TICKETS];
            continue;
        }
        uint64_t lower = dictionary->seen[ticket / 64] & ((UINT64_C(1) << ticket % 64) - 1);
        uint32_t rank = dictionary->own_before[ticket / 64] + (uint32_t)__builtin_popcountll(lower);
        tickets[i] = dictionary->own_numbers[rank];
    }
}
