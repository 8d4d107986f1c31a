#include "apps/pagerank/weights.h"

#include "apps/lib/shuffle.h"

#include <math.h>
#include <stdatomic.h>

/* Sums are whole multiples of this in 128 bits, because integers add up alike in any order. */
#define QUANTUM 0x1p-61

struct outflow {
    _Atomic float heaviest;
    _Atomic uint64_t low, high;
};

struct scan {
    const struct fps_weights *weights;
    struct outflow *outflows;
};

static void find_heaviest(void *context, const void *records, size_t count,
                          G_GNUC_UNUSED unsigned thread)
{
    const struct scan *scan = context;
    const struct fps_weighted_arc *arcs = records;
    for (size_t i = 0; i < count; i++) {
        _Atomic float *heaviest = &scan->outflows[arcs[i].source].heaviest;
        float seen = *heaviest;
        while (arcs[i].weight > seen)
            if (atomic_compare_exchange_weak(heaviest, &seen, arcs[i].weight))
                break;
    }
}

static void add_up(void *context, const void *records, size_t count, G_GNUC_UNUSED unsigned thread)
{
    const struct scan *scan = context;
    const struct fps_weighted_arc *arcs = records;
    for (size_t i = 0; i < count; i++) {
        struct outflow *outflow = &scan->outflows[arcs[i].source];
        uint64_t quanta = (uint64_t)(fps_weights_scaled(scan->weights, &arcs[i]) / QUANTUM);
        if (atomic_fetch_add(&outflow->low, quanta) > UINT64_MAX - quanta)
            outflow->high++;
    }
}

bool fps_weights_measure(struct fps_weights *weights, const struct fps_graph *graph,
                         const struct fps_resources *resources, GError **error)
{
    uint32_t vertices = fps_ids_count(graph->ids);
    *weights = (struct fps_weights){g_new(double, vertices), g_new(double, vertices)};
    g_autofree struct outflow *outflows = g_new0(struct outflow, vertices);
    struct scan scan = {weights, outflows};
    size_t arc_bytes = sizeof(struct fps_weighted_arc);

    if (!fps_scan_records(graph->arcs, arc_bytes, resources, find_heaviest, &scan, error))
        return false;
    for (uint32_t v = 0; v < vertices; v++) {
        double heaviest = outflows[v].heaviest;
        weights->scales[v] = heaviest > 0 ? ldexp(1, -ilogb(heaviest)) : 1;
    }

    if (!fps_scan_records(graph->arcs, arc_bytes, resources, add_up, &scan, error))
        return false;
    for (uint32_t v = 0; v < vertices; v++)
        weights->sums[v] = ((double)outflows[v].high * 0x1p64 + (double)outflows[v].low) * QUANTUM;
    return true;
}

void fps_weights_clear(struct fps_weights *weights)
{
    g_clear_pointer(&weights->scales, g_free);
    g_clear_pointer(&weights->sums, g_free);
}
