/* The initial centres of k-means. */
#pragma once

#include "apps/learn/tabular/unit.h"
#include "common/base/random.h"

/* Picks `count` training records that lie far apart, by greedy k-means++. */
void fps_kmeans_pick_centres(const struct fps_examples *examples, struct fps_random *random,
                             size_t count, uint32_t *picks);

/* Copies a record to `values`, which has a cell for each column. */
void fps_kmeans_unpack(const struct fps_examples *examples, size_t record, float *values);
