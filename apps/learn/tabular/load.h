/* One input or test file of a job, read and mapped to a schema. */
#pragma once

#include "apps/learn/tabular/round_robin.h"
#include "apps/learn/tabular/tabular.h"

#define FPS_TEST_SCHEMA_ARTIFACT "test_schema" /* until the sites have settled theirs */

/* Starts as zeros. */
typedef struct fps_tabular_input {
    fps_labelled_data *rows;
    fps_tabular_schema *own; /* if it was not given one */
    fps_mapping mapping;
} fps_tabular_input;

void fps_tabular_input_clear(fps_tabular_input *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_tabular_input, fps_tabular_input_clear)

/* The request for the job's input, or for its test file. */
struct fps_labelled_request fps_tabular_request(const fps_job *job, const struct fps_data *data,
                                                bool classifies, bool is_test);

/* Reads under `schema`, or if that is NULL, under the one that the training records call for. */
bool fps_tabular_read(fps_tabular_input *reading, struct fps_labelled_request request,
                      const fps_tabular_schema *schema, uint64_t holdout_every,
                      struct fps_plan *plan, GError **error);

static inline struct fps_mapped_records fps_tabular_mapped(const fps_tabular_input *reading)
{
    return (struct fps_mapped_records){reading->rows, &reading->mapping};
}

/* Adds the measures of a unit, or of a site, to a total. */
void fps_examples_stats_add(struct fps_examples_stats *total,
                            const struct fps_examples_stats *more);

/* These round, so that they tell little about any one record. */
double fps_examples_stats_bound(const struct fps_examples_stats *measures);
double fps_examples_stats_norm(const struct fps_examples_stats *measures);
struct fps_label_range {
    double mean, spread;
} fps_examples_stats_labels(const struct fps_examples_stats *measures);

/* Gives a draft its facts and its schema. */
bool fps_tabular_finish_plan(fps_plan_builder *builder, const fps_tabular_schema *schema,
                             const struct fps_examples_stats *total, GError **error);
