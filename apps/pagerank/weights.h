/* Scales the arc weights of a graph into a safe range, and sums them for each vertex.
 *
 * Only the proportions among a vertex's out-arcs matter. So each vertex's are scaled by a power of
 * two, which is exact, until the heaviest lies in [1, 2). Shares then stay in range, however large
 * or small the weights in the input are. */
#pragma once

#include "common/input/formats/graph/graph.h"

/* The arrays are by id number. */
struct fps_weights {
    double *scales;
    double *sums; /* of the scaled weights, and the same for any order of the arcs */
};

/* Clear `weights` afterwards, whether or not this succeeded. */
bool fps_weights_measure(struct fps_weights *weights, const struct fps_graph *graph,
                         const struct fps_resources *resources, GError **error);

static inline float fps_weights_scaled(const struct fps_weights *weights,
                                       const struct fps_weighted_arc *arc)
{
    return (float)(arc->weight * weights->scales[arc->source]);
}

void fps_weights_clear(struct fps_weights *weights);
