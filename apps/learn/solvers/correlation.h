/* Estimates how correlated the features are, which predicts how fast a solver converges. */
#pragma once

#include "apps/learn/tabular/unit.h"

/* The sum of a typical feature's squared correlations with the other features of its block: 0 if
 * they are independent. The sample may have far fewer records than features. A sparse sample gives
 * 0. */
double fps_correlation(const struct fps_examples *sample, uint64_t block);
