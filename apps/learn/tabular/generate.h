/* Seeded labelled records from a planted linear model, to try things on. */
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
    uint64_t nonzeros; /* of each record; 0 for a dense table */
    double noise;      /* its standard deviation, where that of a planted score is about 1 */
    uint64_t seed;
    struct fps_site_index site;
};

/* Writes a CSV file with the header "id,f1,...,label", or with `nonzeros` LIBSVM lines in which a
 * feature is about as common as 1 / its index. Classes count from 0. Sites share the model of their
 * seed and have records of their own: the first mostly low labels, and the last mostly high ones.
 * It holds one record at a time. Impossible sizes are FPS_INVALID, and are refused before anything
 * is written. */
bool fps_generate_labelled(const struct fps_labelled_generator *recipe, FILE *out,
                           uint64_t *records, GError **error);
