/* The PageRank app's hook `prepare`: counts degrees, numbers the rows, partitions them, and groups
 * arcs by target. Each stage depends on the graph alone, never on the order of its arcs or on
 * threads. */
#include "apps/lib/degrees.h"
#include "apps/lib/shuffle.h"
#include "apps/lib/sort.h"
#include "apps/pagerank/model.h"
#include "apps/pagerank/unit.h"
#include "apps/pagerank/weights.h"

enum {
    VERTEX_WORK_ARCS = 8, /* a vertex takes about as long to update as this many arcs */
    MIN_UNIT_ARCS = 1 << 18,
    MAX_UNIT_ARCS = 1 << 20,
    MAX_WEIGHTED_UNIT_ARCS = 1 << 19,
};

typedef struct preparation {
    const fps_job *job;
    const struct fps_resources *resources;
    fps_plan_builder *builder;
    bool weighted;
    size_t arc_bytes;

    struct fps_graph graph;
    uint32_t vertices;
    struct fps_weights weights;
    struct fps_partition partition;

    uint32_t *rows; /* by id number */

    /* By row. */
    uint16_t *units;
    uint64_t *in_degrees;
    double *out_weights;
} preparation;

static void clear_preparation(preparation *p)
{
    fps_graph_clear(&p->graph);
    fps_weights_clear(&p->weights);
    g_free(p->partition.starts);
    g_free(p->rows);
    g_free(p->units);
    g_free(p->in_degrees);
    g_free(p->out_weights);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(preparation, clear_preparation)

static bool read_graph(preparation *p, fps_source *source, GError **error)
{
    const struct fps_pagerank_params *params = p->job->params;
    struct fps_graph_options options = {params->weighted, params->undirected};
    if (!fps_degrees_read_graph(source, options, &p->graph, &p->builder->plan, error))
        return false;
    p->vertices = fps_ids_count(p->graph.ids);
    return !p->weighted || fps_weights_measure(&p->weights, &p->graph, p->resources, error);
}

static void number_rows(preparation *p, const uint64_t *out_degrees, const uint64_t *in_degrees)
{
    g_autofree struct fps_keyed *space = g_new(struct fps_keyed, 2 * (size_t)p->vertices);
    for (uint32_t id = 0; id < p->vertices; id++)
        space[id] = (struct fps_keyed){~out_degrees[id], id};
    const struct fps_keyed *order =
        fps_sort(space, space + p->vertices, p->vertices, sizeof *space);

    p->rows = g_new(uint32_t, p->vertices);
    p->in_degrees = g_new(uint64_t, p->vertices);
    p->out_weights = g_new(double, p->vertices);
    for (uint32_t row = 0; row < p->vertices; row++) {
        uint32_t id = order[row].item;
        p->rows[id] = row;
        p->in_degrees[row] = in_degrees[id];
        p->out_weights[row] = p->weighted ? p->weights.sums[id] : (double)out_degrees[id];
    }
}

static bool number_vertices(preparation *p, GError **error)
{
    g_auto(fps_degrees) degrees = {0};
    if (!fps_degrees_count(&degrees, &p->graph, p->weighted, p->resources, error))
        return false;
    number_rows(p, degrees.out, degrees.in);
    return true;
}

static void partition_vertices(preparation *p)
{
    struct fps_partition_request request = {
        .records = p->in_degrees,
        .parameters = p->vertices,
        .noun = "vertices",
        .overhead = VERTEX_WORK_ARCS,
        .unit_work = {MIN_UNIT_ARCS, p->weighted ? MAX_WEIGHTED_UNIT_ARCS : MAX_UNIT_ARCS},
        .units = p->job->units,
    };
    p->units = fps_degrees_partition(&request, p->builder, &p->partition);
}

/* Renumbers the arcs by row. As a sort key, an arc is its target and then its source. */
static void route_arcs(void *context, void *records, size_t count, uint32_t *units)
{
    const preparation *p = context;
    struct fps_weighted_arc *weighted = records;
    for (size_t i = 0; p->weighted && i < count; i++)
        weighted[i].weight = fps_weights_scaled(&p->weights, &weighted[i]);
    for (size_t i = 0; i < count; i++) {
        struct fps_arc *arc = (void *)((char *)records + i * p->arc_bytes);
        uint32_t target = p->rows[arc->target];
        units[i] = p->units[target];
        *arc = (struct fps_arc){p->rows[arc->source], target - p->partition.starts[units[i]]};
    }
}

static bool build_unit(void *context, size_t unit, const void *arcs, size_t count, GError **error)
{
    const preparation *p = context;
    uint32_t first = p->partition.starts[unit];
    uint32_t end = p->partition.starts[unit + 1];
    double moments[FPS_MOMENTS] = {0};
    for (uint32_t row = first; row < end; row++)
        fps_moments_add(moments, (double)p->in_degrees[row]);
    g_autoptr(GBytes) blob = fps_pagerank_unit_pack(&(struct fps_in_arcs){
        .first_vertex = first,
        .vertices = end - first,
        .out_weights = p->out_weights + first,
        .weighted = p->weighted,
        .arcs = arcs,
        .count = count,
    });
    return fps_plan_builder_set_unit(p->builder, unit, 0, moments, blob, error);
}

static bool describe_graph(const preparation *p, GError **error)
{
    uint32_t dangling = 0;
    for (uint32_t row = 0; row < p->vertices; row++)
        dangling += p->out_weights[row] == 0;
    fps_plan_set_metadata(&p->builder->plan, "vertices", p->vertices);
    fps_plan_set_metadata(&p->builder->plan, "arcs", (double)p->graph.arc_count);
    fps_plan_set_metadata(&p->builder->plan, "dangling", dangling);
    fps_vertices vertices = {p->vertices, p->out_weights, p->graph.ids, p->rows};
    return fps_vertices_store(&vertices, p->builder, error);
}

bool fps_pagerank_prepare(const fps_job *job, const struct fps_data *data,
                          fps_plan_builder *builder, GError **error)
{
    fps_source *source = data->input;
    const struct fps_pagerank_params *params = job->params;
    g_auto(preparation) p = {
        .job = job,
        .resources = fps_source_resources(source),
        .builder = builder,
        .weighted = params->weighted,
        .arc_bytes = fps_arc_bytes(params->weighted),
    };
    if (!read_graph(&p, source, error) || !number_vertices(&p, error))
        return false;
    partition_vertices(&p);
    struct fps_shuffle shuffle = {p.arc_bytes, p.partition.units, &p, route_arcs, build_unit};
    return fps_shuffle_records(p.graph.arcs, &shuffle, p.resources, error) &&
           describe_graph(&p, error);
}
