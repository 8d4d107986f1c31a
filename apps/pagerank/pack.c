/* Lays out a unit as unit.h describes: splits its arcs into strips, sorts the strips into groups,
 * and interleaves them. */
#include "apps/lib/sort.h"
#include "apps/pagerank/unit.h"
#include "common/input/formats/graph/graph.h"

enum {
    /* Within a group, strips are ordered by the zone where they start. Neighbours then read the
     * same few pages of shares, and find them in the first-level cache. */
    ZONES = 64,
    ZONE_VERTICES = FPS_BLOCK_VERTICES / ZONES,
};

struct strip {
    uint64_t key; /* block, length and zone */
    uint64_t first_arc;
};

static uint64_t key_of(uint32_t source, uint32_t length)
{
    uint64_t group = (uint64_t)(source / FPS_BLOCK_VERTICES) * FPS_STRIP_ARCS + length - 1;
    return group * ZONES + source % FPS_BLOCK_VERTICES / ZONE_VERTICES;
}

static bool same_group(const struct strip *a, const struct strip *b)
{
    return a->key / ZONES == b->key / ZONES;
}

/* The group that starts with `first`. */
static struct fps_strip_group group_at(const struct strip *first, const struct strip *end)
{
    struct fps_strip_group group = {.block = (uint32_t)(first->key / ZONES / FPS_STRIP_ARCS),
                                    .length = (uint32_t)(first->key / ZONES % FPS_STRIP_ARCS + 1)};
    while (first + group.strips < end && same_group(first, first + group.strips))
        group.strips++;
    return group;
}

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

/* The length of the longest strip that starts at arc `first`. */
static uint32_t strip_length(const struct fps_in_arcs *in, size_t first)
{
    const struct fps_arc *head = arc_at(in, first);
    uint32_t length = (uint32_t)MIN(in->count - first, FPS_STRIP_ARCS);
    if (!may_share_strip(head, arc_at(in, first + length - 1)))
        for (length = 1; may_share_strip(head, arc_at(in, first + length));)
            length++;
    return length;
}

static size_t split_into_strips(const struct fps_in_arcs *in, struct strip *strips)
{
    size_t count = 0;
    for (size_t arc = 0; arc < in->count;) {
        uint32_t length = strip_length(in, arc);
        strips[count++] = (struct strip){key_of(arc_at(in, arc)->source, length), arc};
        arc += length;
    }
    return count;
}

/* Stores one slice at the start of the arrays of `rest`, and moves them past it. */
static void store_slice(const struct fps_in_arcs *in, const struct strip *strips, size_t width,
                        size_t length, struct fps_pagerank_unit *rest)
{
    const struct fps_weighted_arc *weighted = in->arcs;
    for (size_t lane = 0; lane < width; lane++)
        *rest->targets++ = arc_at(in, strips[lane].first_arc)->target;
    for (size_t step = 0; step < length; step++) {
        for (size_t lane = 0; lane < width; lane++) {
            size_t arc = strips[lane].first_arc + step;
            *rest->offsets++ = (uint16_t)(arc_at(in, arc)->source % FPS_BLOCK_VERTICES);
            if (rest->weights != NULL)
                *rest->weights++ = weighted[arc].weight;
        }
    }
}

static void store_groups(const struct fps_in_arcs *in, const struct strip *strips,
                         struct fps_pagerank_unit rest)
{
    const struct strip *end = strips + rest.shape.strips;
    while (strips < end) {
        struct fps_strip_group group = group_at(strips, end);
        *rest.groups++ = group;
        for (uint64_t done = 0; done < group.strips; done += FPS_SLICE_STRIPS)
            store_slice(in, strips + done, MIN(group.strips - done, FPS_SLICE_STRIPS), group.length,
                        &rest);
        strips += group.strips;
    }
}

GBytes *fps_pagerank_unit_pack(const struct fps_in_arcs *in)
{
    /* At worst each arc is a strip. Only the pages that are used cost memory. */
    g_autofree struct strip *space = g_new(struct strip, 2 * in->count + 1);
    struct fps_pagerank_shape shape = {in->first_vertex, in->vertices, .arcs = in->count};
    shape.strips = split_into_strips(in, space);
    const struct strip *strips = fps_sort(space, space + shape.strips, shape.strips, sizeof *space);
    for (size_t i = 0; i < shape.strips; i++)
        shape.groups += i == 0 || !same_group(&strips[i - 1], &strips[i]);

    size_t size_bytes = fps_pagerank_unit_bytes(&shape, in->weighted);
    void *blob = memcpy(g_malloc(size_bytes), &shape, sizeof shape);
    struct fps_pagerank_unit unit = fps_pagerank_unit_view(blob, in->weighted);
    memcpy(unit.out_weights, in->out_weights, in->vertices * sizeof(double));
    store_groups(in, strips, unit);
    return g_bytes_new_take(blob, size_bytes);
}
