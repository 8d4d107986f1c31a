/* Two passes. The first deals records into a bin for each thread and unit, and moves full
 * bins to a second spool, which grows as the first one shrinks. The second pass collects
 * each unit's blocks and sorts them. */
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

struct hand {
    struct bin *bins;        /* one for each unit */
    GQueue spares;           /* of GBytes: input blocks that have been dealt */
    size_t spare_used_bytes; /* of the first */
    char *space;             /* for sorting; kept from unit to unit, because fresh pages are slow */
    size_t space_bytes;
};

struct grouper {
    const struct fps_shuffle *grouping;
    fps_spool *input, *dealt;
    size_t bin_bytes;
    unsigned threads;
    struct hand *hands; /* one for each thread */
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

/* Copies into the memory of input that has been dealt, because fresh pages would cost more
 * than the dealing itself. */
static GBytes *copy_to_spare(struct hand *hand, const void *data, size_t size_bytes)
{
    GBytes *spare;
    while ((spare = g_queue_peek_head(&hand->spares)) != NULL) {
        size_t offset = hand->spare_used_bytes;
        if (size_bytes <= g_bytes_get_size(spare) - offset) {
            memcpy((char *)g_bytes_get_data(spare, NULL) + offset, data, size_bytes);
            hand->spare_used_bytes += size_bytes;
            return g_bytes_new_from_bytes(spare, offset, size_bytes);
        }
        g_bytes_unref(g_queue_pop_head(&hand->spares));
        hand->spare_used_bytes = 0;
    }
    return g_bytes_new(data, size_bytes);
}

static bool empty_bin(const struct grouper *grouper, struct hand *hand, struct bin *bin,
                      GError **error)
{
    GBytes *block = copy_to_spare(hand, bin->records, bin->used_bytes);
    bin->full_bytes += bin->used_bytes;
    bin->used_bytes = 0;
    return fps_spool_add(grouper->dealt, block, fps_list_add(bin->blocks), error);
}

static inline void copy_record(char *to, const char *from, size_t record_bytes)
{
    memcpy(to, from, sizeof(uint64_t));
    if (record_bytes > sizeof(uint64_t))
        memcpy(to + sizeof(uint64_t), from + sizeof(uint64_t), record_bytes - sizeof(uint64_t));
}

static bool deal_batch(const struct grouper *grouper, struct hand *hand, char *records,
                       size_t count, GError **error)
{
    size_t record_bytes = grouper->grouping->record_bytes;
    struct bin *bins = hand->bins;
    uint32_t units[BATCH_RECORDS];
    grouper->grouping->route(grouper->grouping->context, records, count, units);
    for (size_t i = 0; i < count; i++) {
        struct bin *bin = &bins[units[i]];
        if (bin->records == NULL)
            bin->records = g_malloc(grouper->bin_bytes);
        else if (bin->used_bytes == grouper->bin_bytes && !empty_bin(grouper, hand, bin, error))
            return false;
        char *place = bin->records + bin->used_bytes;
        bin->used_bytes += record_bytes;
        copy_record(place, records + i * record_bytes, record_bytes);
    }
    return true;
}

static bool deal_block(void *context, size_t index, unsigned thread, GError **error)
{
    const struct grouper *grouper = context;
    GBytes *block = fps_spool_take(grouper->input, index, error);
    if (block == NULL)
        return false;
    size_t size_bytes = 0;
    char *records = g_bytes_unref_to_data(block, &size_bytes);
    g_autoptr(GBytes) spare = g_bytes_new_take(records, size_bytes);
    struct hand *hand = &grouper->hands[thread];
    size_t record_bytes = grouper->grouping->record_bytes;
    size_t count = size_bytes / record_bytes;
    for (size_t done = 0; done < count; done += BATCH_RECORDS)
        if (!deal_batch(grouper, hand, records + done * record_bytes,
                        MIN(count - done, BATCH_RECORDS), error))
            return false;
    if (hand->spares.length < MAX_SPARES)
        g_queue_push_tail(&hand->spares, g_steal_pointer(&spare));
    return true;
}

static void clear_bin(struct bin *bin)
{
    g_clear_pointer(&bin->records, g_free);
    fps_list_clear(bin->blocks);
}

/* Moves all that went through `bin` to `*end`, and advances it. */
static bool collect_bin(const struct grouper *grouper, struct bin *bin, char **end, GError **error)
{
    FPS_EACH (index, bin->blocks) {
        g_autoptr(GBytes) block = fps_spool_take(grouper->dealt, *index, error);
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

/* Records with equal keys still stand in the order in which threads dealt them. */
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

static char *sorting_space(struct hand *hand, size_t size_bytes)
{
    if (hand->space == NULL || hand->space_bytes < size_bytes) {
        g_free(hand->space);
        hand->space_bytes = size_bytes + size_bytes / 8 + 1;
        hand->space = g_malloc(hand->space_bytes);
    }
    return hand->space;
}

static bool build_unit(void *context, size_t unit, unsigned thread, GError **error)
{
    const struct grouper *grouper = context;
    const struct fps_shuffle *grouping = grouper->grouping;
    size_t size_bytes = 0;
    for (unsigned t = 0; t < grouper->threads; t++) {
        const struct bin *bin = &grouper->hands[t].bins[unit];
        size_bytes += bin->full_bytes + bin->used_bytes;
    }
    char *records = sorting_space(&grouper->hands[thread], 2 * size_bytes);
    char *end = records;
    for (unsigned t = 0; t < grouper->threads; t++)
        if (!collect_bin(grouper, &grouper->hands[t].bins[unit], &end, error))
            return false;

    size_t count = size_bytes / grouping->record_bytes;
    records = fps_sort(records, end, count, grouping->record_bytes);
    if (grouping->record_bytes > sizeof(uint64_t))
        order_ties(records, count, grouping->record_bytes);
    return grouping->build(grouping->context, unit, records, count, error);
}

static size_t choose_bin_bytes(const struct fps_shuffle *grouping,
                               const struct fps_resources *resources)
{
    size_t bins = grouping->units * resources->threads;
    size_t affordable = resources->memory_bytes / BUDGET_PER_BIN_BYTE / bins;
    size_t records = CLAMP(affordable, MIN_BIN_BYTES, MAX_BIN_BYTES) / grouping->record_bytes;
    return MAX(records, 1) * grouping->record_bytes;
}

bool fps_shuffle_records(fps_spool *spool, const struct fps_shuffle *grouping,
                         const struct fps_resources *resources, GError **error)
{
    unsigned threads = resources->threads;
    g_assert(threads > 0 && grouping->units > 0);
    uint64_t budget = resources->memory_bytes - resources->memory_bytes / BUDGET_PER_BIN_BYTE;
    g_autoptr(fps_spool) dealt = fps_spool_new(budget, resources->spill_dir);
    g_autofree struct hand *hands = g_new0(struct hand, threads);
    for (unsigned t = 0; t < threads; t++)
        hands[t].bins = g_new0(struct bin, grouping->units);

    size_t bin_bytes = choose_bin_bytes(grouping, resources);
    struct grouper grouper = {grouping, spool, dealt, bin_bytes, threads, hands};
    bool ok = fps_parallel_for(fps_spool_count(spool), threads, deal_block, &grouper, error) &&
              fps_parallel_for(grouping->units, threads, build_unit, &grouper, error);

    for (unsigned t = 0; t < threads; t++) {
        for (size_t unit = 0; unit < grouping->units; unit++)
            clear_bin(&hands[t].bins[unit]);
        g_queue_clear_full(&hands[t].spares, (GDestroyNotify)g_bytes_unref);
        g_free(hands[t].bins);
        g_free(hands[t].space);
    }
    return ok;
}
