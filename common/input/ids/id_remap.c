#include "common/input/ids/id_remap.h"

#include <stdlib.h>

enum {
    /* Own tickets index their numbers directly if that takes at most this many words for each. */
    MAX_WORDS_PER_ID = 8,
    KEY_TEXT_BYTES = 6,
};

struct fps_id_remap {
    const struct fps_numeric_ids *own;
    uint32_t *own_numbers; /* by ticket, or by rank if there is `own_before` */
    uint32_t *own_before;  /* for each word of own->seen, the bits set in earlier words */
    uint32_t *entry_numbers;
};

/* The size and first bytes of an id settle most comparisons without a visit to its entry. */
struct sortable {
    uint64_t key;
    const struct fps_dictionary_entry *entry;
};

static int compare_sortables(const void *first, const void *second)
{
    const struct sortable *a = first, *b = second;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return fps_field_compare(fps_dictionary_entry_id(a->entry), fps_dictionary_entry_id(b->entry));
}

/* The result ends with a NULL entry. */
static struct sortable *sort_entries(const struct fps_temp_ids *tickets)
{
    struct sortable *sorted = g_new0(struct sortable, (size_t)tickets->entry_count + 1);
    for (size_t i = 0; i < tickets->entry_count; i++) {
        const struct fps_dictionary_entry *entry = tickets->entries[i];
        uint64_t key = entry->size;
        for (size_t j = 0; j < KEY_TEXT_BYTES; j++)
            key = key << 8 | (j < entry->size ? (uint8_t)entry->text[j] : 0);
        sorted[i] = (struct sortable){key, entry};
    }
    qsort(sorted, tickets->entry_count, sizeof *sorted, compare_sortables);
    return sorted;
}

/* Also fills `before`, unless it is NULL. */
static uint32_t count_own(const struct fps_numeric_ids *own, uint32_t *before)
{
    uint32_t count = 0;
    for (size_t word = 0; word <= own->bound / 64; word++) {
        if (own->seen[word] == 0)
            continue;
        if (before != NULL)
            before[word] = count;
        count += (uint32_t)__builtin_popcountll(own->seen[word]);
    }
    return count;
}

static inline uint32_t *number_of(const fps_id_remap *numbering, uint32_t ticket)
{
    if (ticket >= FPS_NUMERIC_ID_LIMIT)
        return &numbering->entry_numbers[ticket - FPS_NUMERIC_ID_LIMIT];
    if (numbering->own_before == NULL)
        return &numbering->own_numbers[ticket];
    uint64_t lower = numbering->own->seen[ticket / 64] & ((UINT64_C(1) << ticket % 64) - 1);
    uint32_t rank = numbering->own_before[ticket / 64] + (uint32_t)__builtin_popcountll(lower);
    return &numbering->own_numbers[rank];
}

struct merger {
    const fps_id_remap *numbering;
    const struct sortable *next;
    fps_ids *ids;
    uint32_t count;
};

static void append(struct merger *merger, struct fps_field id, uint32_t ticket)
{
    fps_ids_append(merger->ids, id.text, id.size);
    *number_of(merger->numbering, ticket) = merger->count++;
}

/* Appends the entries that come before `limit`, or all that are left if it is NULL. */
static void append_entries(struct merger *merger, const struct fps_field *limit)
{
    for (const struct fps_dictionary_entry *entry; (entry = merger->next->entry) != NULL;
         merger->next++) {
        if (limit != NULL && fps_field_compare(fps_dictionary_entry_id(entry), *limit) > 0)
            return;
        append(merger, fps_dictionary_entry_id(entry), FPS_NUMERIC_ID_LIMIT + entry->index);
    }
}

/* Own tickets are in canonical order as they are, and the entries were sorted. */
static void merge(struct merger *merger, const struct fps_numeric_ids *own)
{
    for (uint32_t word = 0; word <= own->bound / 64; word++) {
        for (uint64_t bits = own->seen[word]; bits != 0; bits &= bits - 1) {
            uint32_t ticket = word * 64 + (uint32_t)__builtin_ctzll(bits);
            char digits[FPS_DECIMAL_BYTES];
            struct fps_field id = fps_field_decimal(ticket, digits);
            append_entries(merger, &id);
            append(merger, id, ticket);
        }
    }
    append_entries(merger, NULL);
}

fps_id_remap *fps_id_remap_new(fps_dictionary *dictionary, fps_ids **ids, GError **error)
{
    struct fps_temp_ids tickets = fps_dictionary_close(dictionary);
    const struct fps_numeric_ids *own = tickets.numeric;
    uint32_t own_count = count_own(own, NULL);
    if (tickets.entry_count > FPS_MAX_IDS - own_count) {
        fps_set_error(error, FPS_INVALID, "the input has over %u different ids", FPS_MAX_IDS);
        return NULL;
    }
    fps_id_remap *numbering = g_new0(fps_id_remap, 1);
    numbering->own = own;
    bool direct = own->bound / MAX_WORDS_PER_ID < own_count;
    numbering->own_numbers = g_new(uint32_t, direct ? own->bound + 1 : own_count);
    numbering->entry_numbers = g_new(uint32_t, tickets.entry_count);
    if (!direct) {
        numbering->own_before = g_new0(uint32_t, own->bound / 64 + 1);
        count_own(own, numbering->own_before);
    }
    g_autofree struct sortable *sorted = sort_entries(&tickets);
    *ids = fps_ids_new(own_count + tickets.entry_count);
    merge(&(struct merger){numbering, sorted, *ids, 0}, own);
    return numbering;
}

void fps_id_remap_free(fps_id_remap *numbering)
{
    g_free(numbering->own_numbers);
    g_free(numbering->own_before);
    g_free(numbering->entry_numbers);
    g_free(numbering);
}

void fps_id_remap_apply(const fps_id_remap *numbering, uint32_t *tickets, size_t count,
                        size_t stride)
{
    for (size_t i = 0; i < count * stride; i += stride)
        tickets[i] = *number_of(numbering, tickets[i]);
}
