/* The cost-based optimizer of a pipeline, on the client. It makes the execution plan: the method of
 * each step and of the learner, what is reused and what is cached. A learner's `start` creates a
 * planner, chooses its solver with it, adds its own tables, and then calls fps_planner_finish. */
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
    double speedup;         /* of the cluster over one thread of this machine */
    double storing_seconds; /* that the cluster takes for each cached byte */
    struct fps_table tables[FPS_MAX_NODES];
    bool is_stored[FPS_MAX_NODES];
    GHashTable *pca_alternatives; /* by node path, for the steps whose method was "auto" */
} fps_planner;

/* Changes the plan's metadata about features to describe the pipeline's output. `earlier` is the
 * pipeline of `init`, or NULL. */
fps_planner *fps_planner_new(const fps_job *job, const fps_fitted *earlier,
                             fps_plan_builder *builder, unsigned threads, GError **error);
void fps_planner_free(fps_planner *planner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_planner, fps_planner_free)

/* The size of a node's output. */
struct fps_data_size fps_planner_data_size(const fps_planner *planner, const fps_node *node);

/* The pipeline's time, with the best caching, if the learner makes so many passes. */
double fps_planner_seconds(const fps_planner *planner, double learner_passes);

/* Gives `table`, which must depend on the features alone, a key under which the store keeps it. If
 * an earlier job stored it, makes that the table's initial rows and returns true. */
bool fps_planner_reuse_table(const fps_planner *planner, const char *what, struct fps_table *table);

/* Adds the pipeline's tables and the explain output to the plan. The learner uses
 * alternatives[chosen]. */
bool fps_planner_finish(fps_planner *planner, const struct fps_alternative *alternatives,
                        size_t count, size_t chosen, GError **error);

/* constraints.c */

/* Why the exact or the randomized method of pca is infeasible, or NULL. */
const char *fps_pca_infeasible(const fps_planner *planner, const fps_node *node, bool exact);

/* Refuses a pipeline that is too large for the workers. */
bool fps_planner_check(const fps_planner *planner, GError **error);

/* explain.c */

struct fps_cache_policy;
struct fps_workload;

json_t *fps_explain_new(const fps_planner *planner, uint64_t budget_bytes);
void fps_explain_add_node(json_t *explain, const fps_planner *planner, const fps_node *node,
                          double seconds, const struct fps_workload *workload,
                          const struct fps_cache_policy *policy);
void fps_explain_add_learner(json_t *explain, const char *name,
                             const struct fps_alternative *alternatives, size_t count,
                             size_t chosen);
