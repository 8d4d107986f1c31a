/* A tournament tree: finds the rank with the largest key, as keys change. */
#pragma once

#include "server/scheduler/capacity.h"

#include <math.h>

struct fps_max_tree {
    size_t leaves;
    double *keys;             /* by rank */
    fps_worker_rank *winners; /* node n has the children 2n and 2n + 1 */
};

/* Every key starts at minus infinity. */
static inline struct fps_max_tree fps_max_tree_new(size_t workers)
{
    struct fps_max_tree tree = {.leaves = (size_t)1 << g_bit_storage(workers)};
    tree.keys = g_new0(double, tree.leaves);
    tree.winners = g_new0(fps_worker_rank, 2 * tree.leaves);
    for (size_t node = 2 * tree.leaves; --node > 0;)
        tree.winners[node] =
            node < tree.leaves ? tree.winners[2 * node] : (fps_worker_rank)(node - tree.leaves);
    for (size_t rank = 0; rank < tree.leaves; rank++)
        tree.keys[rank] = -INFINITY;
    return tree;
}

static inline void fps_max_tree_clear(struct fps_max_tree *tree)
{
    g_free(tree->keys);
    g_free(tree->winners);
}

static inline void fps_max_tree_set(struct fps_max_tree *tree, fps_worker_rank rank, double key)
{
    tree->keys[rank] = key;
    for (size_t node = (tree->leaves + rank) / 2; node > 0; node /= 2) {
        fps_worker_rank left = tree->winners[2 * node];
        fps_worker_rank right = tree->winners[2 * node + 1];
        tree->winners[node] = tree->keys[right] > tree->keys[left] ? right : left;
    }
}

/* Ties go to the lowest rank. */
static inline fps_worker_rank fps_max_tree_first(const struct fps_max_tree *tree)
{
    return tree->winners[1];
}
