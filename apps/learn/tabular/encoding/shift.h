/* The first step of building a unit: fills missing values with means and subtracts offsets, in
 * double precision. See encoding.h. */
#pragma once

#include "apps/learn/tabular/build.h"

/* Starts as zeros. */
typedef struct fps_shifted_span {
    GString *records;
    fps_mapping mapping; /* borrows its classes */
} fps_shifted_span;

void fps_shifted_span_clear(fps_shifted_span *shifted);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_shifted_span, fps_shifted_span_clear)

/* Returns `span` if nothing changes, or else a view of new records in `shifted`. */
struct fps_mapped_span fps_shift_span(const fps_tabular_schema *schema, struct fps_mapped_span span,
                                      fps_shifted_span *shifted);

/* The reverse of fps_unit_build: a unit's records in the file's terms, with the features of
 * `schema` as their keys. A missing value has only its indicator, and an unknown class is numbered
 * like a class after the last. */
GString *fps_unit_decode(const fps_tabular_schema *schema, const struct fps_examples *examples);
