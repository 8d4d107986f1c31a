/* A feature pipeline: the steps that turn a job's records into the features of its learner.
 *
 *     parse      pipeline.c    steps to typed nodes, equal ones merged
 *     plan       planner.h     on the client: profiles a sample, chooses methods, adds tables
 *     fit        rounds.h      on the workers, step after step, before the learner's rounds
 *     featurize  featurizer.h  a unit to its features, with a cache
 *     save       fitted.h      in the output folder, for predict and init */
#pragma once

#include "apps/api/job.h"
#include "apps/learn/pipeline/operators/operator.h"

enum {
    FPS_MAX_NODES = 48, /* a bit set of nodes fits in a double */

    FPS_MAX_FITTED = 24,
};

/* Plan metadata about the pipeline's input. With a pipeline, FPS_META_FEATURES and the like
 * describe its output. */
#define FPS_META_INPUT_FEATURES "input_features"
#define FPS_META_INPUT_NORM "input_norm"

typedef struct fps_pipeline {
    fps_node nodes[FPS_MAX_NODES];
    size_t count; /* 1 if there are no steps */
    fps_node *last;
    json_t *steps; /* with every default filled in */
} fps_pipeline;

/* `steps` may be NULL. Errors name the step. */
fps_pipeline *fps_pipeline_parse(const json_t *steps, enum fps_record_kind input, bool merges,
                                 GError **error);
void fps_pipeline_free(fps_pipeline *pipeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_pipeline, fps_pipeline_free)

/* Refuses a pipeline whose output is not vectors. */
bool fps_pipeline_check_end(const fps_pipeline *pipeline, const char *learner, GError **error);

/* Whether a node's output is the input's own features, at most without their missing-value flags.
 */
bool fps_node_keeps_columns(const fps_node *node);

static inline bool fps_pipeline_keeps_columns(const fps_pipeline *pipeline)
{
    return fps_node_keeps_columns(pipeline->last);
}

/* job.c */

enum fps_record_kind fps_job_record_kind(const fps_job *job);

/* Parses steps for the job's input, and merges equal ones if the job's `optimize` is "full". */
fps_pipeline *fps_job_pipeline(const fps_job *job, const json_t *steps, GError **error);

/* Checks the job's steps and their types, and fills in their defaults. */
bool fps_pipeline_apply_defaults(fps_job *job, GError **error);

/* Whether the job has a step with this operator. Its defaults must have been applied. */
bool fps_pipeline_uses(const fps_job *job, const struct fps_operator *op);

json_t *fps_pipeline_schema(void);

/* bind.c: shape inference. A pipeline's sizes follow from the plan's metadata. */

void fps_pipeline_bind_input(fps_pipeline *pipeline, const struct fps_plan *plan);
bool fps_node_bind(fps_node *node, GError **error);
bool fps_pipeline_bind(fps_pipeline *pipeline, const struct fps_plan *plan, GError **error);

/* The job's pipeline, parsed and bound. */
fps_pipeline *fps_pipeline_of(const fps_job *job, const struct fps_plan *plan, GError **error);

/* Refuses a plan that lacks the pipeline's tables, or whose feature count is not the pipeline's. */
bool fps_pipeline_check_plan(const fps_job *job, const struct fps_plan *plan, GError **error);

/* Plan metadata about one node. */
double fps_node_metadata(const fps_node *node, const struct fps_plan *plan, const char *name);
void fps_node_set_metadata(const fps_node *node, struct fps_plan *plan, const char *name,
                           double value);

char *fps_node_table_name(const fps_node *node);

/* The index of the node's table in the plan, or FPS_MAX_TABLES. */
size_t fps_node_table(const fps_node *node, const struct fps_plan *plan);

/* The table that all passes of fitting add to. */
#define FPS_FITTING_TABLE "fitting"

static inline uint64_t fps_node_sum_cells(const fps_node *node)
{
    return node->passes == 0 ? 0 : node->sums * (node->has_wide_sums ? FPS_WIDE_CELLS : 1);
}

/* Loads OpenBLAS if a step needs it, since operators cannot report that it is missing. */
bool fps_pipeline_load(const fps_pipeline *pipeline, GError **error);

/* A node's random stream. It depends on neither the node's position nor the round, so equal steps
 * give equal results. */
struct fps_random fps_node_random(const fps_node *node, uint64_t seed, uint64_t unit);
