/* Two passes. The first distributes records into a bin for each thread and unit, and moves full
 * bins to a second spool, which grows as the first one shrinks. The second pass collects each
 * unit's blocks and sorts them. */
#include "apps/lib/shuffle.h"

#include "apps/lib/sort.h"
#include "common/base/parallel.h"

#include <stdlib.h>

enum {
    BATCH_RECORDS = 2048,
    MAX_SPARES = 4,
    MIN_BIN_BYTES = 1 << 10,
    MAX_BIN_BYTES = 16 << 10,
    BUDGET_PER_BIN_BYTE = 8, /* all bins together take an eighth of the budget */
};

struct bin {
    char *records;
    size_t used_bytes;
    size_t full_bytes;       /* in `blocks` */
    FPS_LIST(size_t) blocks; /* of the second spool */
};

struct thread_state {
    struct bin *bins;        /* one for each unit */
    GQueue spares;           /* of GBytes: input blocks that have been binned, for reuse */
    size_t spare_used_bytes; /* of the first spare */
    char *space;             /* for sorting; kept from unit to unit, because fresh pages are slow */
    size_t space_bytes;
};

struct shuffler {
    const struct fps_shuffle *shuffle;
    fps_spool *input, *binned;
    size_t bin_bytes;
    unsigned threads;
    struct thread_state *thread_states; /* one for each thread */
};

struct scan {
    fps_spool *spool;
    size_t record_bytes;
    fps_scan_fn *visit;
    void *context;
};

static bool scan_block(void *context, size_t index, unsigned thread, GError **error)
{
    const struct scan *scan = context;
    g_autoptr(GBytes) block = fps_spool_get(scan->spool, index, error);
    if (block == NULL)
        return false;
    scan->visit(scan->context, g_bytes_get_data(block, NULL),
                g_bytes_get_size(block) / scan->record_bytes, thread);
    return true;
}

bool fps_scan_records(fps_spool *spool, size_t record_bytes, const struct fps_resources *resources,
                      fps_scan_fn *scan, void *context, GError **error)
{
    struct scan state = {spool, record_bytes, scan, context};
    return fps_parallel_for(fps_spool_count(spool), resources->threads, scan_block, &state, error);
}

/* Copies into the memory of an input block that has been binned, because fresh pages would cost
 * more than the binning itself. */
static GBytes *copy_to_spare(struct thread_state *thread_state, const void *data, size_t size_bytes)
{
    GBytes *spare;
    while ((spare = g_queue_peek_head(&thread_state->spares)) != NULL) {
        size_t offset = thread_state->spare_used_bytes;
        if (size_bytes <= g_bytes_get_size(spare) - offset) {
            memcpy((char *)g_bytes_get_data(spare, NULL) + offset, data, size_bytes);
            thread_state->spare_used_bytes += size_bytes;
            return g_bytes_new_from_bytes(spare, offset, size_bytes);
        }
        g_bytes_unref(g_queue_pop_head(&thread_state->spares));
        thread_state->spare_used_bytes = 0;
    }
    return g_bytes_new(data, size_bytes);
}

static bool flush_bin(const struct shuffler *shuffler, struct thread_state *thread_state,
                      struct bin *bin, GError **error)
{
    GBytes *block = copy_to_spare(thread_state, bin->records, bin->used_bytes);
    bin->full_bytes += bin->used_bytes;
    bin->used_bytes = 0;
    return fps_spool_add(shuffler->binned, block, fps_list_add(bin->blocks), error);
}

static inline void copy_record(char *to, const char *from, size_t record_bytes)
{
    memcpy(to, from, sizeof(uint64_t));
    if (record_bytes > sizeof(uint64_t))
        memcpy(to + sizeof(uint64_t), from + sizeof(uint64_t), record_bytes - sizeof(uint64_t));
}

static bool bin_batch(const struct shuffler *shuffler, struct thread_state *thread_state,
                      char *records, size_t count, GError **error)
{
    size_t record_bytes = shuffler->shuffle->record_bytes;
    struct bin *bins = thread_state->bins;
    uint32_t units[BATCH_RECORDS];
    shuffler->shuffle->route(shuffler->shuffle->context, records, count, units);
    for (size_t i = 0; i < count; i++) {
        struct bin *bin = &bins[units[i]];
        if (bin->records == NULL)
            bin->records = g_malloc(shuffler->bin_bytes);
        else if (bin->used_bytes == shuffler->bin_bytes &&
                 !flush_bin(shuffler, thread_state, bin, error))
            return false;
        char *place = bin->records + bin->used_bytes;
        bin->used_bytes += record_bytes;
        copy_record(place, records + i * record_bytes, record_bytes);
    }
    return true;
}

static bool bin_block(void *context, size_t index, unsigned thread, GError **error)
{
    const struct shuffler *shuffler = context;
    GBytes *block = fps_spool_take(shuffler->input, index, error);
    if (block == NULL)
        return false;
    size_t size_bytes = 0;
    char *records = g_bytes_unref_to_data(block, &size_bytes);
    g_autoptr(GBytes) spare = g_bytes_new_take(records, size_bytes);
    struct thread_state *thread_state = &shuffler->thread_states[thread];
    size_t record_bytes = shuffler->shuffle->record_bytes;
    size_t count = size_bytes / record_bytes;
    for (size_t done = 0; done < count; done += BATCH_RECORDS)
        if (!bin_batch(shuffler, thread_state, records + done * record_bytes,
                       MIN(count - done, BATCH_RECORDS), error))
            return false;
    if (thread_state->spares.length < MAX_SPARES)
        g_queue_push_tail(&thread_state->spares, g_steal_pointer(&spare));
    return true;
}

static void clear_bin(struct bin *bin)
{
    g_clear_pointer(&bin->records, g_free);
    fps_list_clear(bin->blocks);
}

/* Moves all the records of `bin`, flushed or not, to `*end`, and advances `*end`. */
static bool collect_bin(const struct shuffler *shuffler, struct bin *bin, char **end,
                        GError **error)
{
    FPS_EACH (index, bin->blocks) {
        g_autoptr(GBytes) block = fps_spool_take(shuffler->binned, *index, error);
        if (block == NULL)
            return false;
        *end = mempcpy(*end, g_bytes_get_data(block, NULL), g_bytes_get_size(block));
    }
    if (bin->used_bytes > 0)
        *end = mempcpy(*end, bin->records, bin->used_bytes);
    clear_bin(bin);
    return true;
}

static int compare_bytes(const void *a, const void *b, void *size_bytes)
{
    return memcmp(a, b, *(const size_t *)size_bytes);
}

/* After the sort, records with equal keys are in an order that depends on the threads. This orders
 * them by their other bytes. */
static void order_ties(char *records, size_t count, size_t record_bytes)
{
    for (size_t first = 0, end = 1; first < count; first = end++) {
        char *tie = records + first * record_bytes;
        while (end < count && fps_sort_key(records + end * record_bytes) == fps_sort_key(tie))
            end++;
        if (end - first > 1)
            qsort_r(tie, end - first, record_bytes, compare_bytes, &record_bytes);
    }
}

static char *sorting_space(struct thread_state *thread_state, size_t size_bytes)
{
    if (thread_state->space == NULL || thread_state->space_bytes < size_bytes) {
        g_free(thread_state->space);
        thread_state->space_bytes = size_bytes + size_bytes / 8 + 1;
        thread_state->space = g_malloc(thread_state->space_bytes);
    }
    return thread_state->space;
}

static bool build_unit(void *context, size_t unit, unsigned thread, GError **error)
{
    const struct shuffler *shuffler = context;
    const struct fps_shuffle *shuffle = shuffler->shuffle;
    size_t size_bytes = 0;
    for (unsigned t = 0; t < shuffler->threads; t++) {
        const struct bin *bin = &shuffler->thread_states[t].bins[unit];
        size_bytes += bin->full_bytes + bin->used_bytes;
    }
    char *records = sorting_space(&shuffler->thread_states[thread], 2 * size_bytes);
    char *end = records;
    for (unsigned t = 0; t < shuffler->threads; t++)
        if (!collect_bin(shuffler, &shuffler->thread_states[t].bins[unit], &end, error))
            return false;

    size_t count = size_bytes / shuffle->record_bytes;
    records = fps_sort(records, end, count, shuffle->record_bytes);
    if (shuffle->record_bytes > sizeof(uint64_t))
        order_ties(records, count, shuffle->record_bytes);
    return shuffle->build(shuffle->context, unit, records, count, error);
}

static size_t choose_bin_bytes(const struct fps_shuffle *shuffle,
                               const struct fps_resources *resources)
{
    size_t bins = shuffle->units * resources->threads;
    size_t affordable = resources->memory_bytes / BUDGET_PER_BIN_BYTE / bins;
    size_t records = CLAMP(affordable, MIN_BIN_BYTES, MAX_BIN_BYTES) / shuffle->record_bytes;
    return MAX(records, 1) * shuffle->record_bytes;
}

bool fps_shuffle_records(fps_spool *spool, const struct fps_shuffle *shuffle,
                         const struct fps_resources *resources, GError **error)
{
    unsigned threads = resources->threads;
    g_assert(threads > 0 && shuffle->units > 0);
    uint64_t budget = resources->memory_bytes - resources->memory_bytes / BUDGET_PER_BIN_BYTE;
    g_autoptr(fps_spool) binned = fps_spool_new(budget, resources->spill_dir);
    g_autofree struct thread_state *thread_states = g_new0(struct thread_state, threads);
    for (unsigned t = 0; t < threads; t++)
        thread_states[t].bins = g_new0(struct bin, shuffle->units);

    size_t bin_bytes = choose_bin_bytes(shuffle, resources);
    struct shuffler shuffler = {shuffle, spool, binned, bin_bytes, threads, thread_states};
    bool ok = fps_parallel_for(fps_spool_count(spool), threads, bin_block, &shuffler, error) &&
              fps_parallel_for(shuffle->units, threads, build_unit, &shuffler, error);

    for (unsigned t = 0; t < threads; t++) {
        for (size_t unit = 0; unit < shuffle->units; unit++)
            clear_bin(&thread_states[t].bins[unit]);
        g_queue_clear_full(&thread_states[t].spares, (GDestroyNotify)g_bytes_unref);
        g_free(thread_states[t].bins);
        g_free(thread_states[t].space);
    }
    return ok;
}
