/* Statistics of the numeric features of training records, from which their encoding is chosen. All
 * are in the file's terms, before input.scale. */
#pragma once

#include "apps/learn/tabular/build.h"

/* Of a feature's values, without the missing ones. */
struct fps_feature_stats {
    uint32_t feature;
    double count;
    double share; /* of the values that are not zero */
    double mean, spread;
    bool is_binary; /* every value is 0 or 1 */
};

/* Starts as zeros. */
typedef struct fps_input_stats {
    double records;
    /* Every numeric column of a table. Of numbered features, only those that are frequent or of an
     * unusual size. In ascending order. */
    FPS_LIST(struct fps_feature_stats) features;
    struct fps_feature_stats label; /* zeros unless labels are numbers */
    double pixel_bound; /* the largest value if the records look like images of bytes, or else 0 */
} fps_input_stats;

void fps_input_stats_clear(fps_input_stats *stats);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_input_stats, fps_input_stats_clear)

/* Reads the records in order, so the result depends on neither threads nor blocks. */
bool fps_input_stats_collect(fps_input_stats *stats, const fps_labelled_data *records,
                             const fps_mapping *mapping, const fps_tabular_schema *schema,
                             uint64_t holdout_every, GError **error);
