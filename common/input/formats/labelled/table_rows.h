/* Turns the rows of a table into labelled records. */
#pragma once

#include "common/input/formats/csv/column_map.h"
#include "common/input/formats/csv/unique_columns.h"
#include "common/input/formats/labelled/record_writer.h"
#include "common/input/ids/spellings.h"

struct fps_table_feature {
    size_t column;           /* in the set */
    fps_spellings *declared; /* the column's input.categories, or NULL */
    const json_t *categories;
    bool is_open;        /* its cells are not decoded, but added to the profile */
    bool may_have_codes; /* whole numbers that were not asked for as such */
    bool has_changed;    /* this and the rest are guarded by the reader's lock */
    uint64_t unit_place; /* the file and line of the profile's unit, or 0 */
    struct fps_column_profile profile;
};

/* A batch has a column for each feature, and then the label and the id. */
typedef struct fps_labelled_table {
    fps_column_map map;
    FPS_LIST(struct fps_table_feature) features;
    struct fps_column_request *requests;
    fps_unique_columns unique;
    double max_label; /* a greater one could be the sum of the others */
    bool has_text;
} fps_labelled_table;

/* For struct fps_batch_handler. The state is a record writer, whose reader has the table as its
 * format. */
bool fps_labelled_table_take_rows(void *state, const fps_column_batch *batch, size_t *row,
                                  size_t end, GError **error);
