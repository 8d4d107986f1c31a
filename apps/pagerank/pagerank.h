/* The app `pagerank`: PageRank by power iteration in pull form. With damping d, teleport
 * distribution t, and m the rank that dangling vertices hold, one round computes
 *
 *     rank'[v] = d × Σ weight(u→v) × share[u]  +  (1 − d + d × m) × t[v]
 *
 * where share[u] = rank[u] / out_weight[u]. The table holds the shares, so an arc costs one load
 * and one addition. A dangling vertex has no out-weight, and its share is its rank. */
#pragma once

#include "apps/app.h"

extern const struct fps_app fps_pagerank_app;
