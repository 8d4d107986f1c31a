/* Gradient codes, after Tandon, Lei, Dimakis and Karampatziakis. The data is cut into parts, each
 * of n workers sends one weighted sum of the parts that it holds, and any n − s of those sums can
 * be weighted again so that they add up to the sum of all parts.
 *
 * Fractional repetition has n / (s + 1) parts and gives each worker one, so all weights are 0 or 1.
 * The cyclic code has n parts, and gives worker w those from w to w + s. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    FPS_MAX_CODED_WORKERS = 128
};

/* Starts as zeros. */
struct fps_gradient_code {
    size_t workers, stragglers, parts;
    bool cyclic;
    double *weights; /* by worker and then part: at most 1 in size, and 0 where it is not held */
};

/* Whether the cyclic code spreads the work better than fractional repetition would, and decodes
 * accurately. */
bool fps_gradient_code_suits_cyclic(size_t workers, size_t stragglers);

/* There must be fewer stragglers than workers. The code depends on the arguments alone. */
void fps_gradient_code_make(struct fps_gradient_code *code, size_t workers, size_t stragglers,
                            bool cyclic);
void fps_gradient_code_clear(struct fps_gradient_code *code);

/* Gives each worker's sum its weight, which is 0 unless it has `answered`. False if those that have
 * are too few, or leave a part's total weight more than 1e-9 from 1. */
bool fps_gradient_code_decode(const struct fps_gradient_code *code, const bool *answered,
                              double *weights);
