/* Schema inference from labelled records. Only training records count, so holding records out gives
 * the same model as leaving them out. */
#pragma once

#include "apps/learn/tabular/schema/schema_private.h"
#include "common/input/formats/labelled/records.h"

enum {
    FPS_MAX_FRACTIONAL_CLASSES = 20
};

/* `index` counts from 0. */
static inline bool fps_is_held_out(uint64_t index, uint64_t holdout_every)
{
    return holdout_every != 0 && (index + 1) % holdout_every == 0;
}

/* `input` gives the scale, and the declared classes and categories. */
fps_tabular_schema *fps_infer_schema(const fps_labelled_data *records,
                                     const struct fps_input *input, uint64_t holdout_every,
                                     GError **error);

/* Builders for the parts of a schema's JSON, which merge_schema.c also uses. */
json_t *fps_schema_json_new(const struct fps_input *input);
bool fps_schema_json_set_classes(json_t *schema, fps_classes *classes, GError **error);

/* Formats ascending indices as ranges such as "1-11,13". Starts as zeros, apart from `text`. */
struct fps_index_ranges {
    GString *text;
    uint64_t first, last;
    bool is_open;
};

void fps_index_ranges_add(struct fps_index_ranges *ranges, uint64_t first, uint64_t last);
json_t *fps_index_ranges_finish(struct fps_index_ranges *ranges);

/* The JSON of one column. Sorts `categories`, and leaves out duplicates. */
json_t *fps_schema_json_column(const struct fps_column_info *info, enum fps_column_use use,
                               GPtrArray *categories, bool has_missing);
