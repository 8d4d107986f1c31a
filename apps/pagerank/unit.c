#include "apps/pagerank/unit.h"

size_t fps_pagerank_unit_bytes(const struct fps_pagerank_shape *shape, bool weighted)
{
    return sizeof *shape + shape->vertices * sizeof(double) +
           shape->groups * sizeof(struct fps_strip_group) + shape->strips * sizeof(uint32_t) +
           shape->arcs * (sizeof(uint16_t) + (weighted ? sizeof(float) : 0));
}

struct fps_pagerank_unit fps_pagerank_unit_view(const void *blob, bool weighted)
{
    const struct fps_pagerank_shape *shape = blob;
    struct fps_pagerank_unit unit = {.shape = *shape, .out_weights = (double *)(shape + 1)};
    unit.groups = (struct fps_strip_group *)(unit.out_weights + shape->vertices);
    unit.targets = (uint32_t *)(unit.groups + shape->groups);
    void *rest = unit.targets + shape->strips;
    unit.weights = weighted ? rest : NULL;
    unit.offsets = weighted ? (void *)(unit.weights + shape->arcs) : rest;
    return unit;
}

static bool shape_fits(const struct fps_pagerank_shape *shape, size_t size_bytes, bool weighted,
                       uint64_t graph_vertices)
{
    /* Bounding the counts first keeps their sum from overflowing. */
    return size_bytes >= sizeof *shape &&
           MAX(shape->groups, MAX(shape->strips, shape->arcs)) <= size_bytes &&
           fps_pagerank_unit_bytes(shape, weighted) == size_bytes && shape->vertices > 0 &&
           (uint64_t)shape->first_vertex + shape->vertices <= graph_vertices;
}

static bool targets_fit(const struct fps_pagerank_unit *unit)
{
    for (uint64_t strip = 0; strip < unit->shape.strips; strip++)
        if (unit->targets[strip] >= unit->shape.vertices)
            return false;
    return true;
}

static bool sources_fit(const struct fps_strip_group *group, const uint16_t *offsets,
                        uint64_t graph_vertices)
{
    uint64_t base = (uint64_t)group->block * FPS_BLOCK_VERTICES;
    if (base + FPS_BLOCK_VERTICES <= graph_vertices)
        return true;
    for (uint64_t arc = 0; arc < group->strips * group->length; arc++)
        if (base + offsets[arc] >= graph_vertices)
            return false;
    return true;
}

static bool groups_fit(const struct fps_pagerank_unit *unit, uint64_t graph_vertices)
{
    uint64_t strips = 0;
    uint64_t arcs = 0;
    for (const struct fps_strip_group *group = unit->groups;
         group < unit->groups + unit->shape.groups; group++) {
        if (group->length == 0 || group->length > FPS_STRIP_ARCS || group->strips == 0 ||
            group->strips > unit->shape.strips - strips ||
            group->strips * group->length > unit->shape.arcs - arcs ||
            !sources_fit(group, unit->offsets + arcs, graph_vertices))
            return false;
        strips += group->strips;
        arcs += group->strips * group->length;
    }
    return strips == unit->shape.strips && arcs == unit->shape.arcs;
}

bool fps_pagerank_unit_check(const void *blob, size_t size_bytes, bool weighted,
                             uint64_t graph_vertices, GError **error)
{
    if (!shape_fits(blob, size_bytes, weighted, graph_vertices))
        return fps_fail(error, FPS_INVALID, "a PageRank unit has the wrong size or range");
    struct fps_pagerank_unit unit = fps_pagerank_unit_view(blob, weighted);
    return (targets_fit(&unit) && groups_fit(&unit, graph_vertices)) ||
           fps_fail(error, FPS_INVALID, "a PageRank unit has arcs that lead out of bounds");
}
