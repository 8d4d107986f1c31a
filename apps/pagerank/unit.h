/* The format of a PageRank unit: a range of vertices with their out-weights and in-arcs.
 *
 * Sources fall into *blocks* of 65,536 vertices, so that an arc is a 16-bit offset and the shares
 * that it picks from stay in cache. A vertex's arcs from one block are split into *strips* of at
 * most 32. The strips of one block and length form a *group*, which has no branch to mispredict. A
 * group is stored in *slices* of eight interleaved strips, first arcs first, so that eight sums
 * proceed at once. Its last slice may be narrower; nothing is padded. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

enum {
    FPS_BLOCK_VERTICES = 1 << 16,
    FPS_STRIP_ARCS = 32,
    FPS_SLICE_STRIPS = 8,
};

struct fps_strip_group {
    uint64_t strips;
    uint32_t block;
    uint32_t length; /* of each strip */
};

struct fps_pagerank_shape {
    uint32_t first_vertex, vertices;
    uint64_t groups, strips, arcs;
};

/* The blob is the shape, followed by these arrays in this order. */
struct fps_pagerank_unit {
    struct fps_pagerank_shape shape;
    double *out_weights; /* of each vertex; zero if it is dangling */
    struct fps_strip_group *groups;
    uint32_t *targets; /* of each strip, counted from first_vertex */
    float *weights;    /* of each arc; NULL unless weighted */
    uint16_t *offsets; /* of each arc's source within its block */
};

size_t fps_pagerank_unit_bytes(const struct fps_pagerank_shape *shape, bool weighted);

/* Points into a blob that fps_pagerank_unit_check has accepted. Only for reading. */
struct fps_pagerank_unit fps_pagerank_unit_view(const void *blob, bool weighted);

/* Refuses a blob that reaches outside itself or outside a graph of this many vertices. */
bool fps_pagerank_unit_check(const void *blob, size_t size_bytes, bool weighted,
                             uint64_t graph_vertices, GError **error);

/* What a unit is made from. */
struct fps_in_arcs {
    uint32_t first_vertex, vertices;
    const double *out_weights; /* of these vertices */
    bool weighted;
    /* fps_arc or fps_weighted_arc, by target and then source. Targets count from first_vertex. */
    const void *arcs;
    size_t count;
};

GBytes *fps_pagerank_unit_pack(const struct fps_in_arcs *in);
