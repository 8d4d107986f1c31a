/* The cost curve: a polynomial model of a unit's CPU time. A parameter with x bound records costs Σ
 * aⱼ·xʲ for j = 0..3, so a unit costs a constant plus a sum that is linear in its moments. No term
 * is negative. */
#pragma once

#include "common/model/plan.h"

enum {
    FPS_COST_CURVE_TERMS = FPS_MOMENTS + 1
};

struct fps_cost_curve {
    double terms[FPS_COST_CURVE_TERMS]; /* seconds for each unit, then for each moment */
};

/* The normal equations of a least-squares fit. Starts as zeros. */
struct fps_cost_curve_samples {
    double gram[FPS_COST_CURVE_TERMS][FPS_COST_CURVE_TERMS];
    double cross[FPS_COST_CURVE_TERMS];
    double count;
};

void fps_cost_curve_sample(struct fps_cost_curve_samples *samples, const struct fps_unit *unit,
                           double seconds);

/* The best fit with the fewest and lowest terms that the errors support. */
struct fps_cost_curve fps_cost_curve_fit(const struct fps_cost_curve_samples *samples);

double fps_cost_curve_seconds(const struct fps_cost_curve *curve, const struct fps_unit *unit);
