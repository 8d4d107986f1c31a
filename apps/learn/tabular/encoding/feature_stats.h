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
    bool is_binary;                /* every value is 0 or 1 */
    double bulk_mean, bulk_spread; /* see outliers.h; the second is 0 unless there are outliers */
};

/* Sums of the differences from the first value, which keep their digits beside any offset. */
struct fps_value_sums {
    double count, first, differences, squares;
};

static inline void fps_value_sums_add(struct fps_value_sums *sums, double value)
{
    sums->first = sums->count++ == 0 ? value : sums->first;
    sums->differences += value - sums->first;
    sums->squares += (value - sums->first) * (value - sums->first);
}

/* Merges the nonzero values with the zeros, of which there are `count` together. */
struct fps_feature_stats fps_value_sums_summarize(struct fps_value_sums sums, double count);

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
