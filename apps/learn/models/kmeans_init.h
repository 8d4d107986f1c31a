#pragma once

#include "apps/learn/tabular/unit.h"
#include "common/base/random.h"

/* Picks `count` training records that lie far apart, by greedy k-means++. */
void fps_kmeans_init_pick(const struct fps_examples *examples, struct fps_random *random,
                          size_t count, uint32_t *picks);

/* Fills `values`, which has one for each column, with those of a record. */
void fps_kmeans_init_unpack(const struct fps_examples *examples, size_t record, float *values);
