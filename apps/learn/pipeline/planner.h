/* The client's plan for a job that learns from features: which way each step and the learner go,
 * what is reused and what is cached. A learner's `start` makes one, chooses its solver with its
 * help, adds its own tables, and then lets it finish. */
#pragma once

#include "apps/learn/pipeline/costs.h"
#include "apps/learn/pipeline/profile.h"

enum {
    FPS_PCA_ALTERNATIVES = 2
};

typedef struct fps_planner {
    const fps_job *job;
    fps_plan_builder *builder;
    fps_pipeline_profile *profile;
    struct fps_cluster_capacity cluster;
    double speedup; /* of the workforce over one thread here */
    struct fps_table tables[FPS_MAX_NODES];
    bool is_stored[FPS_MAX_NODES];
    GHashTable *pca_alternatives; /* by place, of the steps whose method was open */
} fps_planner;

/* The draft's facts about features become those of the pipeline's result. `earlier` is the pipeline
 * of `init`, or NULL. */
fps_planner *fps_planner_new(const fps_job *job, const fps_fitted *earlier,
                             fps_plan_builder *builder, unsigned threads, GError **error);
void fps_planner_free(fps_planner *planner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_planner, fps_planner_free)

/* Of what a node gives. */
struct fps_data_size fps_planner_data_size(const fps_planner *planner, const fps_node *node);

/* The pipeline's time, with the best caching, if the learner makes so many passes. */
double fps_planner_seconds(const fps_planner *planner, double learner_passes);

/* Has the store keep a table that follows from the features alone. Returns whether an earlier job
 * has left it there, and then makes that its first rows. */
bool fps_planner_reuse_table(const fps_planner *planner, const char *what, struct fps_table *table);

/* Adds the pipeline's tables, and the plan's forecast. The learner goes the way of `chosen`. */
bool fps_planner_finish(fps_planner *planner, const struct fps_alternative *options, size_t count,
                        size_t chosen, GError **error);

/* obstacles.c */

/* Why pca cannot go this way, or NULL. */
const char *fps_pca_infeasible(const fps_planner *planner, const fps_node *node, bool exact);

/* Refuses a pipeline that is too large for the workers. */
bool fps_planner_check(const fps_planner *planner, GError **error);

/* forecast.c */

struct fps_cache_policy;
struct fps_workload;

json_t *fps_explain_new(const fps_planner *planner, uint64_t budget_bytes);
void fps_explain_add_node(json_t *forecast, const fps_planner *planner, const fps_node *node,
                          double seconds, const struct fps_workload *load,
                          const struct fps_cache_policy *policy);
void fps_explain_add_learner(json_t *forecast, const char *name,
                             const struct fps_alternative *options, size_t count, size_t chosen);
