#include "apps/lib/degrees.h"

#include "apps/lib/counters.h"
#include "apps/lib/shuffle.h"

G_STATIC_ASSERT(FPS_MAX_UNITS - 1 <= UINT16_MAX);

bool fps_degrees_read_graph(fps_source *source, struct fps_graph_options options,
                            struct fps_graph *graph, struct fps_plan *plan, GError **error)
{
    return fps_graph_read(source, &options, graph, plan, error) &&
           (fps_ids_count(graph->ids) > 0 ||
            fps_fail(error, FPS_INVALID, "the graph has no vertices"));
}

struct degree_counters {
    size_t arc_bytes;
    fps_counters out, in;
};

static void count_arcs(void *context, const void *records, size_t count, unsigned thread)
{
    struct degree_counters degree_counters = *(const struct degree_counters *)context;
    for (size_t i = 0; i < count; i++) {
        const struct fps_arc *arc =
            (const void *)((const char *)records + i * degree_counters.arc_bytes);
        fps_counters_add(degree_counters.out, thread, arc->source);
        fps_counters_add(degree_counters.in, thread, arc->target);
    }
}

bool fps_degrees_count(fps_degrees *degrees, const struct fps_graph *graph, bool weighted,
                       const struct fps_resources *resources, GError **error)
{
    uint32_t vertices = fps_ids_count(graph->ids);
    struct degree_counters degree_counters = {fps_arc_bytes(weighted),
                                              fps_counters_start(vertices, resources->threads),
                                              fps_counters_start(vertices, resources->threads)};
    bool counted = fps_scan_records(graph->arcs, degree_counters.arc_bytes, resources, count_arcs,
                                    &degree_counters, error);
    *degrees = (fps_degrees){fps_counters_finish(degree_counters.out),
                             fps_counters_finish(degree_counters.in)};
    return counted;
}

void fps_degrees_clear(fps_degrees *degrees)
{
    g_clear_pointer(&degrees->out, g_free);
    g_clear_pointer(&degrees->in, g_free);
}

uint16_t *fps_degrees_partition(const struct fps_partition_request *request,
                                fps_plan_builder *builder, struct fps_partition *partition)
{
    *partition = fps_partition_units(request, &builder->plan);
    fps_plan_builder_reserve_units(builder, partition->units);
    uint16_t *units = g_new(uint16_t, request->parameters);
    for (size_t unit = 0; unit < partition->units; unit++)
        for (uint32_t vertex = partition->starts[unit]; vertex < partition->starts[unit + 1];
             vertex++)
            units[vertex] = (uint16_t)unit;
    return units;
}
