/* A generator of synthetic graphs: seeded Kronecker (R-MAT) graphs with the parameters of Graph500,
 * whose degrees are as skewed as those of the web and of social networks. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>
#include <stdio.h>

struct fps_graph_generator {
    uint64_t scale;  /* ids are below 2^scale; those that no edge touches do not appear */
    uint64_t degree; /* degree × 2^scale edges are drawn; loops and repeats are dropped */
    uint64_t seed;
    bool directed; /* otherwise each edge is written in both directions */
};

/* Writes sorted "source target" lines, flushes, and counts them in `arcs`. Uses every core; the
 * bytes depend on `spec` alone. A spec that is out of range, or too large for this machine's
 * memory, is FPS_INVALID, and nothing is written. */
bool fps_generate_graph(const struct fps_graph_generator *spec, FILE *out, uint64_t *arcs,
                        GError **error);
