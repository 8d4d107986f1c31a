/* The plug-in app's hook `prepare`: groups arcs into units with about equally many records. The
 * scheduler learns what a record costs. */
#include "apps/lib/degrees.h"
#include "apps/lib/shuffle.h"
#include "apps/plugin/model.h"
#include "apps/plugin/unit.h"

enum {
    MIN_UNIT_RECORDS = 1 << 14,
    MAX_UNIT_RECORDS = 1 << 17,
};

typedef struct preparation {
    fps_plan_builder *builder;
    bool weighted;
    struct fps_graph graph;
    fps_degrees degrees;
    struct fps_partition partition;
    uint16_t *units; /* by row */
} preparation;

static void clear_preparation(preparation *p)
{
    fps_graph_clear(&p->graph);
    fps_degrees_clear(&p->degrees);
    g_free(p->partition.starts);
    g_free(p->units);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(preparation, clear_preparation)

static void route_arcs(void *context, void *records, size_t count, uint32_t *units)
{
    const preparation *p = context;
    for (size_t i = 0; i < count; i++) {
        const struct fps_arc *arc = (void *)((char *)records + i * fps_arc_bytes(p->weighted));
        units[i] = p->units[arc->target];
    }
}

static bool build_unit(void *context, size_t unit, const void *arcs, size_t count, GError **error)
{
    const preparation *p = context;
    uint32_t first = p->partition.starts[unit];
    uint32_t end = p->partition.starts[unit + 1];
    double moments[FPS_MOMENTS] = {0};
    for (uint32_t row = first; row < end; row++)
        fps_moments_add(moments, (double)p->degrees.in[row]);
    struct fps_plugin_shape shape = {.first = first, .parameters = end - first, .records = count};
    g_autoptr(GBytes) blob = fps_plugin_unit_pack(shape, p->graph.ids, arcs, p->weighted);
    return fps_plan_builder_set_unit(p->builder, unit, 0, moments, blob, error);
}

static bool describe_graph(const preparation *p, GError **error)
{
    fps_plan_set_metadata(&p->builder->plan, "vertices", fps_ids_count(p->graph.ids));
    fps_plan_set_metadata(&p->builder->plan, "arcs", (double)p->graph.arc_count);
    g_autoptr(GBytes) ids = fps_ids_pack(p->graph.ids, NULL);
    return fps_plan_builder_add_artifact(p->builder, "ids", ids, error);
}

bool fps_plugin_prepare(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                        GError **error)
{
    const struct fps_plugin_params *params = job->params;
    const struct fps_resources *resources = fps_source_resources(data->input);
    struct fps_graph_options options = {params->weighted, params->undirected};
    g_auto(preparation) p = {.builder = builder, .weighted = params->weighted};
    if (!fps_degrees_read_graph(data->input, options, &p.graph, &builder->plan, error) ||
        !fps_degrees_count(&p.degrees, &p.graph, p.weighted, resources, error))
        return false;
    struct fps_partition_request request = {
        .records = p.degrees.in,
        .parameters = fps_ids_count(p.graph.ids),
        .noun = "vertices",
        .overhead = 1,
        .unit_work = {MIN_UNIT_RECORDS, MAX_UNIT_RECORDS},
        .units = job->units,
    };
    p.units = fps_degrees_partition(&request, builder, &p.partition);
    struct fps_shuffle shuffle = {fps_arc_bytes(p.weighted), p.partition.units, &p, route_arcs,
                                  build_unit};
    return fps_shuffle_records(p.graph.arcs, &shuffle, resources, error) &&
           describe_graph(&p, error);
}
