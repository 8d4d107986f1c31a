/* An encoding: how the numbers of a file become the floats of a unit. It is part of the schema.
 *
 *     value = (x − offset) × input.scale / 2^exponent,  with the training mean for a missing x
 *
 * The offset is subtracted in double precision, so a column of timestamps keeps its digits. A
 * learner folds offsets and exponents back into the weights that it saves; see net/raw_weights.h.
 *
 * A model without an intercept cannot absorb a constant. One column with a large offset, the pivot,
 * then stands in for the intercept: every offset is multiplied by the record's value of the pivot
 * over the pivot's mean. */
#pragma once

#include "apps/learn/tabular/schema/schema.h"
#include "common/base/json.h"

struct fps_feature_code {
    uint32_t feature;
    int exponent;
    double mean, offset; /* in the file's terms, before input.scale */
};

/* A feature without a code has one of zeros. */
struct fps_input_encoding {
    FPS_LIST(struct fps_feature_code) codes; /* in ascending order of feature */
    double label_offset;
    uint32_t pivot; /* a feature that has a code, or FPS_NO_FEATURE */
};

static inline bool fps_encoding_has_pivot(const struct fps_input_encoding *encoding)
{
    return encoding->pivot != FPS_NO_FEATURE;
}

struct fps_feature_code fps_encoding_code(const struct fps_input_encoding *encoding,
                                          uint32_t feature);

const struct fps_input_encoding *fps_tabular_encoding(const fps_tabular_schema *schema);

/* Replaces the schema's encoding, in its JSON too. Takes over the codes. */
void fps_schema_set_encoding(fps_tabular_schema *schema, struct fps_input_encoding encoding);

/* Sets the schema's encoding from its JSON, which is untrusted. */
bool fps_schema_read_encoding(fps_tabular_schema *schema, GError **error);

/* Makes every offset a constant, and centres the pivot too. Predictions are then more accurate, but
 * need an intercept. Leaves the schema's JSON as it is. */
void fps_tabular_drop_pivot(fps_tabular_schema *schema);

/* The encoding under which the pipeline of `earlier` was fitted, for the features of `schema`. The
 * label offset stays, and so do the means that `earlier` lacks. */
struct fps_input_encoding fps_encoding_inherit(const fps_tabular_schema *schema,
                                               const fps_tabular_schema *earlier);

/* The feature of the numbers in the column or index of this name, or FPS_NO_FEATURE. */
uint32_t fps_schema_find_numbers(const fps_tabular_schema *schema, const char *name);
