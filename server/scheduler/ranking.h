/* The seat with the largest key, as keys change: a tournament tree. */
#pragma once

#include "server/scheduler/capacity.h"

#include <math.h>

struct fps_ranking {
    size_t leaves;
    double *keys;      /* by seat */
    fps_seat *winners; /* node n has the children 2n and 2n + 1 */
};

/* Every key starts at minus infinity. */
static inline struct fps_ranking fps_ranking_new(size_t seats)
{
    struct fps_ranking ranking = {.leaves = (size_t)1 << g_bit_storage(seats)};
    ranking.keys = g_new0(double, ranking.leaves);
    ranking.winners = g_new0(fps_seat, 2 * ranking.leaves);
    for (size_t node = 2 * ranking.leaves; --node > 0;)
        ranking.winners[node] =
            node < ranking.leaves ? ranking.winners[2 * node] : (fps_seat)(node - ranking.leaves);
    for (size_t seat = 0; seat < ranking.leaves; seat++)
        ranking.keys[seat] = -INFINITY;
    return ranking;
}

static inline void fps_ranking_clear(struct fps_ranking *ranking)
{
    g_free(ranking->keys);
    g_free(ranking->winners);
}

static inline void fps_ranking_set(struct fps_ranking *ranking, fps_seat seat, double key)
{
    ranking->keys[seat] = key;
    for (size_t node = (ranking->leaves + seat) / 2; node > 0; node /= 2) {
        fps_seat left = ranking->winners[2 * node];
        fps_seat right = ranking->winners[2 * node + 1];
        ranking->winners[node] = ranking->keys[right] > ranking->keys[left] ? right : left;
    }
}

/* Of equals, the lowest seat. */
static inline fps_seat fps_ranking_first(const struct fps_ranking *ranking)
{
    return ranking->winners[1];
}
