/* A toy app for the simulation. It uses what PageRank does not: sums of floats across units, random
 * streams and, as "toy" but not as "stateless-toy", unit state. */
#pragma once

#include "tests/support/app_runner.h"

enum toy_table {
    TOY_WEIGHTS, /* float32; each round adds a sum */
    TOY_LATEST,  /* float64; each round replaces it with that sum */
    TOY_VISITS,  /* int32, one cell; each update adds 1 */
};

/* With the param `keyed`, the weights are a sparse table, in which a cell has this key. */
static inline uint64_t toy_key(uint64_t cell)
{
    return cell * UINT64_C(0x0400000000000001);
}

/* A prepared job. `members` are JSON members of the job file, such as "\"units\": 8". */
app_runner *toy_job(const char *app, const char *members);

/* The weights after the job's rounds, from a plain loop in double precision. */
double *toy_reference(const app_runner *job);
