/* Outliers under SGD. One huge value, or a long tail, sets a feature's standard deviation, and
 * scaling by that leaves all its other values near zero. Such a feature is scaled by its bulk: its
 * values without the lowest and highest 2%, or 15% if outliers remain. The outliers stay as they
 * are, and so become large. SGD clips the gradients of their records, which would otherwise throw
 * the weights far off. */
#pragma once

#include "apps/learn/tabular/encoding/feature_stats.h"
#include "apps/learn/tabular/load.h"

#define FPS_CLIP_VALUE 16.0 /* for FPS_META_CLIP_VALUE */

/* Gives each feature with outliers the `bulk_mean` and `bulk_spread` of its bulk, as far as `rule`
 * allows. The labels must be classes. The result depends on neither threads nor blocks. */
bool fps_outliers_find(fps_input_stats *stats, const fps_tabular_input *input,
                       enum fps_outlier_rule rule, uint64_t holdout_every, GError **error);

/* Adds a decision and FPS_META_CLIP_VALUE to the plan, if any feature has outliers. */
void fps_outliers_report(const fps_input_stats *stats, const fps_tabular_schema *schema,
                         struct fps_plan *plan);

/* Replaces the unit's `squares`, from which learning rates are chosen, with those of its values
 * when clipped. Does nothing if `clip_value` is 0. */
void fps_outliers_clip_stats(struct fps_examples_stats *stats, GBytes *unit, double clip_value);
