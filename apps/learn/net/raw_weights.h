/* Converts weights between the terms of the input's own columns, in which they are saved, and the
 * terms of a unit's encoded values, in which they are trained and applied. See
 * tabular/encoding.h. */
#pragma once

#include "apps/learn/net/saved.h"
#include "apps/learn/pipeline/pipeline.h"

/* The value that a row of the first layer sees is (x − offset) × factor, where x is the feature's
 * value after input.scale. */
struct fps_row_code {
    uint32_t row, feature;
    double factor, offset, mean;
};

/* Starts as zeros. */
typedef struct fps_row_codes {
    FPS_LIST(struct fps_row_code) rows; /* ascending; a row that is not listed sees x itself */
    double label_offset;
    const struct fps_row_code *pivot; /* one of `rows`, or NULL */
} fps_row_codes;

void fps_row_codes_clear(fps_row_codes *codes);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_row_codes, fps_row_codes_clear)

/* `pipeline` is bound, or NULL. The features that it makes have no codes. */
void fps_row_codes_init(fps_row_codes *codes, const struct fps_net *net,
                        const fps_tabular_schema *schema, const fps_pipeline *pipeline);

/* Sets the plan's row scales, so that penalties apply to the raw weights. */
void fps_row_codes_add_to_plan(const fps_row_codes *codes, struct fps_plan *plan);

/* Points `table`, the trained one, at a raw copy, and returns the copy for the caller to unref. The
 * copy is of doubles if floats would lose digits. NULL if the weights are raw as they are. */
GBytes *fps_weights_to_raw(const fps_row_codes *codes, const struct fps_net *net,
                           struct fps_npy_matrix *table);

/* Makes the layers of a saved model apply to encoded values. `codes` has the model's rows. */
void fps_saved_encode(fps_saved_net *saved, const fps_row_codes *codes);

/* Replaces a layer of a saved model with a copy in doubles, and returns its cells. */
double *fps_saved_edit_layer(fps_saved_net *saved, size_t index);
