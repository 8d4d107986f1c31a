/* The inside of fps_aggregator, shared by the files of this folder. */
#pragma once

#include "common/robust/aggregate.h"

/* Some of the sound updates, or all. */
struct fps_vectors {
    const float **at;
    size_t count, cells;
};

struct fps_aggregator {
    struct fps_vectors valid;
    double *sizes;            /* of those, capped */
    size_t left_out;          /* that were not sound */
    uint64_t faulty;          /* that may be among the sound ones */
    bool has_too_many_faulty; /* more were left out than may be faulty */
    double *distances;        /* squared, of each pair; NULL until a rule asks */
    double *median;           /* likewise */
};

/* cellwise.c: of each cell, the mean of `kept` values: those in the middle of their order, or those
 * nearest to their median. */
void fps_vectors_middle(struct fps_vectors vectors, size_t kept, double *result);
void fps_vectors_near_median(struct fps_vectors vectors, size_t kept, double *result);

/* distances.c: squared distances, between all pairs and from each to `centre` */
double *fps_vectors_distances(struct fps_vectors vectors);
void fps_vectors_distances_to(struct fps_vectors vectors, const double *centre, double *squares);

/* Sets `result` to `own` times itself, plus the sum of each vector times its factor. */
void fps_vectors_mix(struct fps_vectors vectors, const double *factors, double own, double *result);

/* krum.c: marks the `wanted` best, by one ranking or by ranking anew after each pick. */
void fps_krum_choose(fps_aggregator *offers, size_t wanted, bool repeatedly, bool *chosen);
