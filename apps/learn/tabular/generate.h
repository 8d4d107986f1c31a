/* A generator of synthetic labelled records, from a seeded random linear model. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>
#include <stdio.h>

/* One of several federated sites; zeros for none. */
struct fps_site_index {
    uint64_t number; /* from 1 */
    uint64_t count;
};

struct fps_labelled_generator {
    uint64_t records, features;
    uint64_t classes;  /* 0 for labels that are numbers */
    uint64_t nonzeros; /* of each record; 0 for dense records */
    double noise;      /* its standard deviation; that of a noiseless score is about 1 */
    uint64_t seed;
    struct fps_site_index site;
};

/* Writes a CSV file with the header "id,f1,...,label". With `nonzeros` it writes LIBSVM lines, in
 * which a feature's frequency is about 1 / its index. Classes count from 0. Sites with one seed
 * share the model but have different records: the first has mostly low labels, and the last mostly
 * high ones. Holds one record in memory at a time. Impossible sizes fail with FPS_INVALID before
 * anything is written. */
bool fps_generate_labelled(const struct fps_labelled_generator *generator, FILE *out,
                           uint64_t *records, GError **error);
