/* Vectorized exp and logistic loss of whole arrays, accurate to a few units in the last place. The
 * C library's functions would take most of the time of a pass over sparse records. NaN stays
 * NaN. */
#pragma once

#include <stddef.h>

/* x ← exp(x), for x ≤ 0. Results below 1e-307 are 0. */
void fps_vec_exp(double *values, size_t count);

/* loss = log(1 + exp(−m)) for each margin m, which then becomes the slope −1 / (1 + exp(m)). */
void fps_vec_logistic(double *margins, double *losses, size_t count);
