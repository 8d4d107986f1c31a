#include "apps/pagerank/unit.h"

#include "common/input/graph.h"

#include <string.h>

static size_t blob_bytes(const struct fps_pagerank_shape *shape, bool weighted)
{
    return sizeof *shape + shape->vertices * sizeof(double) + shape->runs * sizeof(struct fps_run) +
           shape->strips * sizeof(uint32_t) +
           shape->arcs * (sizeof(uint16_t) + (weighted ? sizeof(float) : 0));
}

struct fps_pagerank_unit fps_pagerank_unit_view(const void *blob, bool weighted)
{
    const struct fps_pagerank_shape *shape = blob;
    struct fps_pagerank_unit unit = {.shape = *shape, .out_weights = (double *)(shape + 1)};
    unit.runs = (struct fps_run *)(unit.out_weights + shape->vertices);
    unit.targets = (uint32_t *)(unit.runs + shape->runs);
    void *rest = unit.targets + shape->strips;
    unit.weights = weighted ? rest : NULL;
    unit.offsets = weighted ? (void *)(unit.weights + shape->arcs) : rest;
    return unit;
}

static bool shape_fits(const struct fps_pagerank_shape *shape, size_t size_bytes, bool weighted,
                       uint64_t graph_vertices)
{
    /* Bounding the counts first keeps blob_bytes from overflowing. */
    return size_bytes >= sizeof *shape &&
           MAX(shape->runs, MAX(shape->strips, shape->arcs)) <= size_bytes &&
           blob_bytes(shape, weighted) == size_bytes && shape->vertices > 0 &&
           (uint64_t)shape->first_vertex + shape->vertices <= graph_vertices;
}

static bool targets_fit(const struct fps_pagerank_unit *unit)
{
    for (uint64_t strip = 0; strip < unit->shape.strips; strip++)
        if (unit->targets[strip] >= unit->shape.vertices)
            return false;
    return true;
}

static bool sources_fit(const struct fps_run *run, const uint16_t *offsets, uint64_t graph_vertices)
{
    uint64_t base = (uint64_t)run->block * FPS_BLOCK_VERTICES;
    if (base + FPS_BLOCK_VERTICES <= graph_vertices)
        return true;
    for (uint64_t arc = 0; arc < run->strips * run->length; arc++)
        if (base + offsets[arc] >= graph_vertices)
            return false;
    return true;
}

static bool runs_fit(const struct fps_pagerank_unit *unit, uint64_t graph_vertices)
{
    uint64_t strips = 0;
    uint64_t arcs = 0;
    for (const struct fps_run *run = unit->runs; run < unit->runs + unit->shape.runs; run++) {
        if (run->length == 0 || run->length > FPS_STRIP_ARCS || run->strips == 0 ||
            run->strips > unit->shape.strips - strips ||
            run->strips * run->length > unit->shape.arcs - arcs ||
            !sources_fit(run, unit->offsets + arcs, graph_vertices))
            return false;
        strips += run->strips;
        arcs += run->strips * run->length;
    }
    return strips == unit->shape.strips && arcs == unit->shape.arcs;
}

bool fps_pagerank_unit_check(const void *blob, size_t size_bytes, bool weighted,
                             uint64_t graph_vertices, GError **error)
{
    if (!shape_fits(blob, size_bytes, weighted, graph_vertices))
        return fps_fail(error, FPS_INVALID, "a PageRank unit has the wrong size or range");
    struct fps_pagerank_unit unit = fps_pagerank_unit_view(blob, weighted);
    return (targets_fit(&unit) && runs_fit(&unit, graph_vertices)) ||
           fps_fail(error, FPS_INVALID, "a PageRank unit has arcs that lead out of bounds");
}

/* Packing is a counting sort of strips. There is a bucket for each run that could exist. */
struct bucket {
    uint64_t strips, placed;
    uint64_t first_strip, first_arc;
};

struct strip {
    size_t first; /* arc */
    uint32_t length;
    uint32_t bucket;
};

static const struct fps_arc *arc_at(const struct fps_in_arcs *in, size_t index)
{
    size_t arc_bytes = in->weighted ? sizeof(struct fps_weighted_arc) : sizeof(struct fps_arc);
    return (const struct fps_arc *)((const char *)in->arcs + index * arc_bytes);
}

static bool may_share_strip(const struct fps_arc *a, const struct fps_arc *b)
{
    return a->target == b->target &&
           a->source / FPS_BLOCK_VERTICES == b->source / FPS_BLOCK_VERTICES;
}

/* The longest strip that starts at arc `first`. */
static struct strip strip_at(const struct fps_in_arcs *in, size_t first)
{
    const struct fps_arc *head = arc_at(in, first);
    uint32_t length = (uint32_t)MIN(in->count - first, FPS_STRIP_ARCS);
    if (!may_share_strip(head, arc_at(in, first + length - 1)))
        for (length = 1; may_share_strip(head, arc_at(in, first + length));)
            length++;
    uint32_t block = head->source / FPS_BLOCK_VERTICES;
    return (struct strip){first, length, block * FPS_STRIP_ARCS + length - 1};
}

static void count_strips(const struct fps_in_arcs *in, struct bucket *buckets,
                         struct fps_pagerank_shape *shape)
{
    for (size_t arc = 0; arc < in->count; shape->strips++) {
        struct strip strip = strip_at(in, arc);
        shape->runs += buckets[strip.bucket].strips++ == 0;
        arc += strip.length;
    }
}

static void lay_out_runs(struct bucket *buckets, const struct fps_pagerank_unit *unit)
{
    uint64_t strips = 0;
    uint64_t arcs = 0;
    struct fps_run *run = unit->runs;
    for (uint32_t b = 0; strips < unit->shape.strips; b++) {
        if (buckets[b].strips == 0)
            continue;
        *run = (struct fps_run){buckets[b].strips, b / FPS_STRIP_ARCS, b % FPS_STRIP_ARCS + 1};
        buckets[b].first_strip = strips;
        buckets[b].first_arc = arcs;
        strips += run->strips;
        arcs += run->strips * run->length;
        run++;
    }
}

static void place_strip(const struct fps_in_arcs *in, struct strip strip, struct bucket *bucket,
                        const struct fps_pagerank_unit *unit)
{
    uint64_t index = bucket->placed++;
    uint64_t lane = index % FPS_SLICE_STRIPS;
    uint64_t width = MIN(bucket->strips - (index - lane), FPS_SLICE_STRIPS);
    uint64_t place = bucket->first_arc + (index - lane) * strip.length + lane;
    unit->targets[bucket->first_strip + index] = arc_at(in, strip.first)->target - in->first_vertex;
    for (size_t arc = strip.first; arc < strip.first + strip.length; arc++, place += width) {
        unit->offsets[place] = (uint16_t)(arc_at(in, arc)->source % FPS_BLOCK_VERTICES);
        if (unit->weights != NULL)
            unit->weights[place] = ((const struct fps_weighted_arc *)in->arcs)[arc].weight;
    }
}

GBytes *fps_pagerank_unit_pack(const struct fps_in_arcs *in)
{
    size_t blocks = in->graph_vertices / FPS_BLOCK_VERTICES + 1;
    g_autofree struct bucket *buckets = g_new0(struct bucket, blocks * FPS_STRIP_ARCS);
    struct fps_pagerank_shape shape = {in->first_vertex, in->vertices, .arcs = in->count};
    count_strips(in, buckets, &shape);

    size_t size_bytes = blob_bytes(&shape, in->weighted);
    void *blob = memcpy(g_malloc(size_bytes), &shape, sizeof shape);
    struct fps_pagerank_unit unit = fps_pagerank_unit_view(blob, in->weighted);
    memcpy(unit.out_weights, in->out_weights + in->first_vertex, in->vertices * sizeof(double));
    lay_out_runs(buckets, &unit);
    for (size_t arc = 0; arc < in->count;) {
        struct strip strip = strip_at(in, arc);
        place_strip(in, strip, &buckets[strip.bucket], &unit);
        arc += strip.length;
    }
    return g_bytes_new_take(blob, size_bytes);
}
