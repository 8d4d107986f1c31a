/* The inner loop of PageRank. For each vertex v of a unit,
 *
 *     sums[v − first_vertex] += Σ weight(u→v) × shares[u]
 *
 * in double precision, whatever the type of `shares`. All kernels add the same terms in the
 * same order, so they give the same bits. */
#pragma once

#include "apps/pagerank/unit.h"
#include "common/model/plan.h"

typedef void fps_pagerank_kernel(const struct fps_pagerank_unit *unit, const void *shares,
                                 enum fps_cell_type type, double *sums);

fps_pagerank_kernel fps_pagerank_portable_kernel;

/* The fastest kernel that this CPU can run. */
fps_pagerank_kernel *fps_pagerank_best_kernel(void);
