/* Generated problems of least squares, from small and dense to wide and sparse. */
#pragma once

#include "tests/bench/support/bench.h"

enum correlation {
    INDEPENDENT,
    AUTOCORRELATED, /* each feature is much like the one before it */
    LATENT_FACTORS, /* all are nonlinear functions of a few hidden ones */
};

struct shape {
    unsigned records, features;
    unsigned entries; /* nonzeros of a record, at Zipf-distributed features; 0 if dense */
    unsigned classes;
    enum correlation correlation;
};

const char *shape_name(const struct shape *shape);

/* Writes its files, and returns the member `input` of a job. */
const char *shape_write(const struct shape *shape);
