/* An external merge sort. Each run fits in memory, and is sorted there. If there are several, each
 * is then copied in its new order, so that the merge reads all of them in sequence. */
#include "common/input/ids/sorted_entries.h"

#include <stdlib.h>

enum {
    KEY_TEXT_BYTES = 6,
    KEY_DIGITS = 15,
    KEY_DIGIT_BITS = 50,
};

struct run {
    struct fps_sortable *next, *end;
};

static int compare_sortables(const void *first, const void *second)
{
    const struct fps_sortable *a = first, *b = second;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return fps_field_compare(fps_dictionary_entry_id(a->entry), fps_dictionary_entry_id(b->entry));
}

static uint64_t text_key(const struct fps_dictionary_entry *entry)
{
    uint64_t key = entry->size;
    for (size_t i = 0; i < KEY_TEXT_BYTES; i++)
        key = key << 8 | (i < entry->size ? (uint8_t)entry->text[i] : 0);
    return key;
}

/* Six bytes tell only a million numbers apart, so ids that are all digits get denser keys. Returns
 * false if the bytes that the key covers are not digits. */
static bool digit_key(const struct fps_dictionary_entry *entry, uint64_t *key)
{
    uint64_t value = 0;
    for (size_t i = 0; i < MIN(entry->size, KEY_DIGITS); i++) {
        if (entry->text[i] < '0' || entry->text[i] > '9')
            return false;
        value = 10 * value + (uint64_t)(entry->text[i] - '0');
    }
    *key = (uint64_t)entry->size << KEY_DIGIT_BITS | value;
    return true;
}

static void sort_run(struct run run, const struct fps_dictionary_entry *const *entries)
{
    size_t count = (size_t)(run.end - run.next);
    bool are_digits = true;
    for (size_t i = 0; i < count; i++) {
        run.next[i].entry = entries[i];
        are_digits = are_digits && digit_key(entries[i], &run.next[i].key);
    }
    for (size_t i = 0; !are_digits && i < count; i++)
        run.next[i].key = text_key(entries[i]);
    qsort(run.next, count, sizeof *run.next, compare_sortables);
}

static void *copy_run(struct run run)
{
    size_t size_bytes = 0;
    for (const struct fps_sortable *each = run.next; each < run.end; each++)
        size_bytes += fps_dictionary_entry_bytes(each->entry->size);
    char *copy = g_malloc(size_bytes), *at = copy;
    for (struct fps_sortable *each = run.next; each < run.end; each++) {
        each->entry = memcpy(at, each->entry, sizeof *each->entry + each->entry->size);
        at += fps_dictionary_entry_bytes(each->entry->size);
    }
    return copy;
}

static int compare_entries(const struct fps_sortable *a, const struct fps_sortable *b)
{
    return fps_field_compare(fps_dictionary_entry_id(a->entry), fps_dictionary_entry_id(b->entry));
}

/* `runs` is a binary min-heap by each run's next entry. */
static void sift_down(struct run *runs, size_t count, size_t parent)
{
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        child += child + 1 < count && compare_entries(runs[child + 1].next, runs[child].next) < 0;
        if (compare_entries(runs[parent].next, runs[child].next) <= 0)
            return;
        struct run lower = runs[child];
        runs[child] = runs[parent];
        runs[parent] = lower;
    }
}

/* Leaves the entry's old index and its new one in the key. */
static void append_unless_repeated(fps_sorted_entries *sorted, struct fps_sortable *next)
{
    uint64_t old_index = next->entry->index;
    if (sorted->count == 0 || compare_entries(&sorted->at[sorted->count - 1], next) != 0) {
        ((struct fps_dictionary_entry *)next->entry)->index = sorted->count;
        sorted->at[sorted->count++] = *next;
    }
    next->key = old_index << 32 | (sorted->count - 1);
}

static void merge_runs(fps_sorted_entries *sorted, struct run *runs, size_t count)
{
    for (size_t parent = count / 2; parent-- > 0;)
        sift_down(runs, count, parent);
    while (count > 0) {
        append_unless_repeated(sorted, runs[0].next++);
        if (runs[0].next == runs[0].end)
            runs[0] = runs[--count];
        sift_down(runs, count, 0);
    }
}

static fps_sorted_entries sort_and_merge(const struct fps_temp_ids *temp_ids)
{
    size_t count = temp_ids->entry_count;
    g_autofree struct fps_sortable *all = g_new0(struct fps_sortable, count);
    g_autofree struct run *runs = g_new(struct run, temp_ids->run_count);
    fps_sorted_entries sorted = {.copies = g_ptr_array_new_with_free_func(g_free)};
    for (size_t r = 0; r < temp_ids->run_count; r++) {
        size_t first = temp_ids->run_starts[r];
        runs[r] = (struct run){all + first, all + temp_ids->run_starts[r + 1]};
        sort_run(runs[r], temp_ids->entries + first);
        g_ptr_array_add(sorted.copies, copy_run(runs[r]));
    }
    sorted.at = g_new0(struct fps_sortable, count + 1);
    merge_runs(&sorted, runs, temp_ids->run_count);
    sorted.new_indices = g_new0(uint32_t, count);
    for (size_t i = 0; i < count; i++)
        sorted.new_indices[all[i].key >> 32] = (uint32_t)all[i].key;
    return sorted;
}

fps_sorted_entries fps_sorted_entries_of(const struct fps_temp_ids *temp_ids)
{
    if (temp_ids->run_count > 1)
        return sort_and_merge(temp_ids);
    fps_sorted_entries sorted = {g_new0(struct fps_sortable, (size_t)temp_ids->entry_count + 1),
                                 .count = temp_ids->entry_count};
    sort_run((struct run){sorted.at, sorted.at + sorted.count}, temp_ids->entries);
    return sorted;
}

void fps_sorted_entries_clear(fps_sorted_entries *sorted)
{
    g_free(sorted->at);
    g_free(sorted->new_indices);
    g_clear_pointer(&sorted->copies, g_ptr_array_unref);
}
