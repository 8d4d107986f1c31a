/* Generated problems of least squares, from small and dense to wide and sparse. */
#pragma once

#include "tests/bench/support/bench.h"

enum kinship {
    INDEPENDENT,
    NEIGHBOURLY, /* each feature is much like the one before it */
    ENTANGLED,   /* all are curved functions of a few hidden ones */
};

struct shape {
    unsigned records, features;
    unsigned entries; /* of a record, at features of Zipf's law; 0 if it is dense */
    unsigned classes;
    enum kinship kinship;
};

const char *shape_name(const struct shape *shape);

/* Writes its files, and returns the member `input` of a job. */
const char *shape_write(const struct shape *shape);
