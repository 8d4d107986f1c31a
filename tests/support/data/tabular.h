/* Reads labelled records as a job would, and puts them into words. Strings last until the test
 * ends, and settings have ' for ". */
#pragma once

#include "apps/learn/tabular/tabular.h"
#include "tests/support/app_runner.h"
#include "tests/support/support.h"

#define NEXT_PART "\f"
#define SQUARED "'params': {'loss': 'squared'}"

/* Writes the parts of `text` into a folder, as 1, 2 and so on, and returns its path. */
const char *write_parts(const char *folder, const char *text);

/* A job of `linear`. `input` is the inside of that object, and `more` has other members or is NULL.
 */
direct *tabular_job(const char *input, const char *more, GError **error);

/* fps_tabular_prepare alone. */
bool tabular_prepare(direct *run, GError **error);

fps_tabular_schema *tabular_schema(direct *run);

/* "cat a:1 c=red:1 | dog a:2", with features by name and "test " before a held-out record. */
const char *show_unit(GBytes *unit, const fps_tabular_schema *schema);

/* " a:1 c=red:1" */
const char *show_features(const struct fps_examples *examples, size_t row,
                          const fps_tabular_schema *schema);

/* A line each. */
const char *show_notes(const direct *run);

/* `expected` is either the records, or "!" and a part of the message of an FPS_INVALID. */
void assert_outcome(const char *records, const GError *error, const char *expected);
