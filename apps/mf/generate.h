/* A generator of synthetic ratings: seeded, from a low-rank model plus noise. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>
#include <stdio.h>

struct fps_ratings_generator {
    uint64_t users, items;
    uint64_t ratings; /* from one for each user up to one for each pair */
    uint64_t rank;    /* of the true factors */
    double noise;     /* its standard deviation, and so the least RMSE that a model can reach */
    uint64_t seed;
};

/* Writes "user item rating" lines for distinct pairs in shuffled order, with ids from 1 and
 * power-law counts on both sides. A rating is 3.5 plus two biases, a product of factors and
 * normal noise. Impossible sizes are FPS_INVALID, and are refused before anything is written. */
bool fps_generate_ratings(const struct fps_ratings_generator *spec, FILE *out, uint64_t *records,
                          GError **error);
