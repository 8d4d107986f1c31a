/* Reads labelled records as a job would, and formats them as text to compare. Strings last until
 * the test ends, and settings have ' for ". */
#pragma once

#include "apps/learn/tabular/tabular.h"
#include "tests/support/app_runner.h"
#include "tests/support/support.h"

#define NEXT_FILE "\f"
#define SQUARED "'params': {'loss': 'squared'}"

/* Splits `text` at each NEXT_FILE, writes the files 1, 2 and so on into a folder, and returns the
 * folder's path. */
const char *write_files(const char *folder, const char *text);

/* A job of `linear`. `input` has the members of its input object, and `more` has other members of
 * the job or is NULL. */
app_runner *tabular_job(const char *input, const char *more, GError **error);

/* Calls only the app's prepare, which reads the input. */
bool tabular_prepare(app_runner *run, GError **error);

fps_tabular_schema *tabular_schema(app_runner *run);

/* "cat a:1 c=red:1 | dog a:2", with features by name and "test " before a held-out record. */
const char *show_unit(GBytes *unit, const fps_tabular_schema *schema);

/* " a:1 c=red:1" */
const char *show_features(const struct fps_examples *examples, size_t row,
                          const fps_tabular_schema *schema);

/* The plan's notes, one on each line. */
const char *show_notes(const app_runner *run);

/* `expected` is either the records, or "!" and a part of the message of an FPS_INVALID. */
void assert_records(const char *records, const GError *error, const char *expected);
