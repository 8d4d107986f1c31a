/* Chooses the offsets and exponents of an encoding from the statistics of the training records. */
#pragma once

#include "apps/learn/tabular/encoding/feature_stats.h"
#include "apps/learn/tabular/tabular.h"

struct fps_input_encoding fps_choose_encoding(const fps_input_stats *stats,
                                              const fps_tabular_schema *schema,
                                              struct fps_encoding_policy policy);

/* Whether a feature that is not centred would get an exponent under FPS_ENCODE_ALL. */
bool fps_needs_scaling(const struct fps_feature_stats *stats, const fps_tabular_schema *schema);
