#pragma once

#include "apps/learn/tabular/unit.h"

/* For a typical feature, the sum of its squared correlations with the others of its block: 0 if
 * they are independent. The sample may have far fewer records than features. One that is sparse
 * gives 0. */
double fps_correlation(const struct fps_examples *sample, uint64_t block);
