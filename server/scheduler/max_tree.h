/* The seat with the largest key, as keys change: a tournament tree. */
#pragma once

#include "server/scheduler/capacity.h"

#include <math.h>

struct fps_max_tree {
    size_t leaves;
    double *keys;             /* by seat */
    fps_worker_rank *winners; /* node n has the children 2n and 2n + 1 */
};

/* Every key starts at minus infinity. */
static inline struct fps_max_tree fps_max_tree_new(size_t seats)
{
    struct fps_max_tree ranking = {.leaves = (size_t)1 << g_bit_storage(seats)};
    ranking.keys = g_new0(double, ranking.leaves);
    ranking.winners = g_new0(fps_worker_rank, 2 * ranking.leaves);
    for (size_t node = 2 * ranking.leaves; --node > 0;)
        ranking.winners[node] = node < ranking.leaves ? ranking.winners[2 * node]
                                                      : (fps_worker_rank)(node - ranking.leaves);
    for (size_t rank = 0; rank < ranking.leaves; rank++)
        ranking.keys[rank] = -INFINITY;
    return ranking;
}

static inline void fps_max_tree_clear(struct fps_max_tree *ranking)
{
    g_free(ranking->keys);
    g_free(ranking->winners);
}

static inline void fps_max_tree_set(struct fps_max_tree *ranking, fps_worker_rank rank, double key)
{
    ranking->keys[rank] = key;
    for (size_t node = (ranking->leaves + rank) / 2; node > 0; node /= 2) {
        fps_worker_rank left = ranking->winners[2 * node];
        fps_worker_rank right = ranking->winners[2 * node + 1];
        ranking->winners[node] = ranking->keys[right] > ranking->keys[left] ? right : left;
    }
}

/* Of equals, the lowest seat. */
static inline fps_worker_rank fps_max_tree_first(const struct fps_max_tree *ranking)
{
    return ranking->winners[1];
}
