/* What the graph apps share to prepare their units: reading a graph, counting its degrees, and
 * partitioning its vertices. */
#pragma once

#include "apps/api/plan_builder.h"
#include "apps/lib/partition.h"
#include "common/input/formats/graph/graph.h"

static inline size_t fps_arc_bytes(bool weighted)
{
    return weighted ? sizeof(struct fps_weighted_arc) : sizeof(struct fps_arc);
}

/* As fps_graph_read, but refuses a graph without vertices. */
bool fps_degrees_read_graph(fps_source *source, struct fps_graph_options options,
                            struct fps_graph *graph, struct fps_plan *plan, GError **error);

/* Each vertex's out-degree and in-degree, by id number. */
typedef struct fps_degrees {
    uint64_t *out, *in;
} fps_degrees;

/* Clear `degrees` afterwards, whether or not this succeeded. */
bool fps_degrees_count(fps_degrees *degrees, const struct fps_graph *graph, bool weighted,
                       const struct fps_resources *resources, GError **error);
void fps_degrees_clear(fps_degrees *degrees);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_degrees, fps_degrees_clear)

/* Partitions the vertices into units, and reserves those in `builder`. Returns each vertex's unit,
 * for the caller to free. */
uint16_t *fps_degrees_partition(const struct fps_partition_request *request,
                                fps_plan_builder *builder, struct fps_partition *partition);
