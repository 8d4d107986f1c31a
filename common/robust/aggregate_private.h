/* The internals of fps_aggregator, shared by the files of this folder. */
#pragma once

#include "common/robust/aggregate.h"

/* Some or all of the valid updates. */
struct fps_vectors {
    const float **at;
    size_t count, cells;
};

struct fps_aggregator {
    struct fps_vectors valid;
    double *sizes;            /* of the valid updates, capped */
    size_t rejected;          /* how many updates were invalid */
    uint64_t faulty;          /* how many of the valid ones may be faulty */
    bool has_too_many_faulty; /* more were rejected than may be faulty */
    double *distances;        /* squared, of each pair; NULL until a rule needs them */
    double *median;           /* coordinate-wise; NULL until a rule needs it */
};

/* coordinatewise.c: for each cell, the mean of `kept` values: the middle ones in sorted order, or
 * those nearest to the median. */
void fps_vectors_middle(struct fps_vectors vectors, size_t kept, double *result);
void fps_vectors_near_median(struct fps_vectors vectors, size_t kept, double *result);

/* distances.c: squared distances, between all pairs and from each to `centre` */
double *fps_vectors_distances(struct fps_vectors vectors);
void fps_vectors_distances_to(struct fps_vectors vectors, const double *centre, double *squares);

/* Sets `result` to `result_factor` times itself, plus the sum of each vector times its factor. */
void fps_vectors_mix(struct fps_vectors vectors, const double *factors, double result_factor,
                     double *result);

/* krum.c: marks the `wanted` best, by one ranking or by ranking anew after each pick. */
void fps_krum_choose(fps_aggregator *aggregator, size_t wanted, bool repeatedly, bool *chosen);
