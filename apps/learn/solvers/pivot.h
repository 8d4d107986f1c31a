/* The penalty of a pivot's weight; see tabular/encoding.h.
 *
 * That weight is not a cell of the table but a sum over cells: the plan's FPS_META_PIVOT_BASE, plus
 * each scaled row times its coupling. Servers penalize cell by cell, so each unit adds its share of
 * this penalty to its loss instead. Without a pivot, these functions add nothing. */
#pragma once

#include "common/model/plan.h"

#define FPS_META_PIVOT_BASE FPS_META_HIDDEN_PREFIX "pivot_base"

struct fps_update_context;

/* The unit's share of the penalty. Smoothing lowers the l1 part by at most half its own value. */
double fps_pivot_penalty(const struct fps_update_context *context, double smoothing);

/* Adds `share` times the gradient of the penalty, under the step's l1 and l2, to the terms. */
void fps_pivot_add_gradient(const struct fps_update_context *context, double share);

/* Adds the unit's share of the penalty to its sums of squares, for the preconditioner. */
void fps_pivot_add_squares(const struct fps_update_context *context);

/* The unit's share of the training records. */
double fps_pivot_share(const struct fps_update_context *context);

/* The largest size of a coupling. */
double fps_pivot_max_coupling(const struct fps_plan *plan);
