/* Loads a job's input or test file, and maps it to a schema. */
#pragma once

#include "apps/learn/tabular/round_robin.h"
#include "apps/learn/tabular/tabular.h"

#define FPS_TEST_SCHEMA_ARTIFACT "test_schema" /* kept until the sites' schemas are merged */

/* Starts as zeros. */
typedef struct fps_tabular_input {
    fps_labelled_data *records;
    fps_tabular_schema *inferred_schema; /* NULL if a schema was given */
    fps_mapping mapping;
} fps_tabular_input;

void fps_tabular_input_clear(fps_tabular_input *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_tabular_input, fps_tabular_input_clear)

/* The request for the job's input, or for its test file. */
struct fps_labelled_request fps_tabular_request(const fps_job *job, const struct fps_data *data,
                                                bool classifies, bool is_test);

/* Reads with `schema`, or if that is NULL, with one inferred from the training records. */
bool fps_tabular_read(fps_tabular_input *input, struct fps_labelled_request request,
                      const fps_tabular_schema *schema, uint64_t holdout_every,
                      struct fps_plan *plan, GError **error);

/* The second half of fps_tabular_read, once `input->records` are read. */
bool fps_tabular_bind(fps_tabular_input *input, const fps_source *source,
                      const fps_tabular_schema *schema, uint64_t holdout_every, GError **error);

/* Chooses the encoding of the input's inferred schema, and tells the plan of outliers. */
bool fps_tabular_encode(fps_tabular_input *input, struct fps_encoding_policy policy,
                        uint64_t holdout_every, struct fps_plan *plan, GError **error);

static inline struct fps_mapped_records fps_tabular_mapped(const fps_tabular_input *input)
{
    return (struct fps_mapped_records){input->records, &input->mapping};
}

/* Adds the stats of a unit or a site to a total. */
void fps_examples_stats_add(struct fps_examples_stats *total,
                            const struct fps_examples_stats *more);

/* These round their results, so that they reveal little about any one record. */
double fps_examples_stats_bound(const struct fps_examples_stats *stats);
double fps_examples_stats_norm(const struct fps_examples_stats *stats);
struct fps_label_range {
    double mean, spread;
} fps_examples_stats_labels(const struct fps_examples_stats *stats);

/* Adds the metadata of tabular.h and the schema artifact to the plan. */
bool fps_tabular_finish_plan(fps_plan_builder *builder, const fps_tabular_schema *schema,
                             const struct fps_examples_stats *total, GError **error);
