/* A dictionary's distinct entries, in canonical order. */
#pragma once

#include "common/input/ids/dictionary.h"

/* `key` holds an id's size and first bytes, which decide most comparisons without reading
 * `entry`. */
struct fps_sortable {
    uint64_t key;
    const struct fps_dictionary_entry *entry;
};

typedef struct fps_sorted_entries {
    struct fps_sortable *at; /* ends with a NULL entry; each index is below `count` */
    uint32_t count;
    /* NULL for a dictionary of one run. Otherwise the entries are copies with new indices, and this
     * gives the new index for each of the dictionary's. */
    uint32_t *new_indices;
    GPtrArray *copies;
} fps_sorted_entries;

fps_sorted_entries fps_sorted_entries_of(const struct fps_temp_ids *temp_ids);
void fps_sorted_entries_clear(fps_sorted_entries *sorted);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_sorted_entries, fps_sorted_entries_clear)
