/* One input or test file of a job, read and mapped to a schema. */
#pragma once

#include "apps/tabular/deal.h"
#include "apps/tabular/tabular.h"

#define FPS_TEST_SCHEMA_ATTACHMENT "test_schema" /* until the sites have settled theirs */

/* Starts as zeros. */
typedef struct fps_tabular_reading {
    fps_rows *rows;
    fps_tabular_schema *own; /* if it was not given one */
    fps_mapping mapping;
} fps_tabular_reading;

void fps_tabular_reading_clear(fps_tabular_reading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_tabular_reading, fps_tabular_reading_clear)

/* The request for the job's input, or for its test file. */
struct fps_rows_request fps_tabular_request(const fps_job *job, const struct fps_data *data,
                                            bool classifies, bool is_test);

/* Reads under `schema`, or if that is NULL, under the one that the training records call for. */
bool fps_tabular_read(fps_tabular_reading *reading, struct fps_rows_request request,
                      const fps_tabular_schema *schema, uint64_t holdout_every,
                      struct fps_plan *plan, GError **error);

static inline struct fps_hand fps_tabular_hand(const fps_tabular_reading *reading)
{
    return (struct fps_hand){reading->rows, &reading->mapping};
}

/* Adds the measures of a unit, or of a site, to a total. */
void fps_measures_add(struct fps_examples_measures *total,
                      const struct fps_examples_measures *more);

/* These round, so that they tell little about any one record. */
double fps_measures_bound(const struct fps_examples_measures *measures);
double fps_measures_norm(const struct fps_examples_measures *measures);
struct fps_label_range {
    double mean, spread;
} fps_measures_labels(const struct fps_examples_measures *measures);

/* Gives a draft its facts and its schema. */
bool fps_tabular_conclude(fps_draft *draft, const fps_tabular_schema *schema,
                          const struct fps_examples_measures *total, GError **error);
