/* The schema that some labelled records call for. Only those to train on have a say, so that
 * holding records out gives the model that leaving them out would. */
#pragma once

#include "apps/learn/tabular/schema_private.h"
#include "common/input/formats/labelled/records.h"

/* `index` counts from 0. */
static inline bool fps_is_held_out(uint64_t index, uint64_t holdout_every)
{
    return holdout_every != 0 && (index + 1) % holdout_every == 0;
}

/* `input` has the scale, and the classes and categories that are declared. */
fps_tabular_schema *fps_infer_schema(const fps_labelled_data *rows, const struct fps_input *input,
                                     uint64_t holdout_every, GError **error);

/* The parts of a schema's JSON, for whoever merges schemas. */
json_t *fps_schema_json_new(const struct fps_input *input);
bool fps_schema_json_set_classes(json_t *schema, fps_classes *classes, GError **error);

/* Appends indices, which ascend, to runs such as "1-11,13". Starts as zeros, apart from `text`. */
struct fps_index_ranges {
    GString *text;
    uint64_t first, last;
    bool is_open;
};

void fps_index_ranges_add(struct fps_index_ranges *runs, uint64_t first, uint64_t last);
json_t *fps_index_ranges_finish(struct fps_index_ranges *runs);

/* Sorts `categories`, and leaves out repeats. */
json_t *fps_schema_json_column(const char *name, enum fps_column_use use, GPtrArray *categories,
                               bool gaps);
