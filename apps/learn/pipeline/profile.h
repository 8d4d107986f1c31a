/* Profiles a pipeline on the client. Runs the statistics passes that steps need over all records,
 * and then fits and runs a cheaper copy of the pipeline on a sample, to measure each step's time
 * and output size. */
#pragma once

#include "apps/learn/pipeline/fitted.h"

/* Times are CPU seconds of this machine. All but `solve_seconds` are for one record. */
struct fps_node_profile {
    double seconds, bytes;
    double add_seconds, solve_seconds; /* of one pass of fitting */
};

typedef struct fps_pipeline_profile {
    fps_pipeline *pipeline;        /* bound */
    GBytes *cells[FPS_MAX_NODES];  /* each node's initial cells; NULL for zeros */
    bool is_final[FPS_MAX_NODES];  /* the cells need no fitting */
    bool is_reused[FPS_MAX_NODES]; /* the cells come from an earlier job */
    struct fps_node_profile nodes[FPS_MAX_NODES];
    struct fps_digest data; /* of the units and the seed */
    GBytes *unit;           /* the first unit, which the sample is taken from */
    fps_features *sample;   /* the sample's features */
} fps_pipeline_profile;

/* `earlier` supplies the fitted cells of all steps, or is NULL. */
fps_pipeline_profile *fps_pipeline_profile_new(const fps_job *job, const json_t *steps,
                                               const fps_fitted *earlier, fps_plan_builder *builder,
                                               unsigned threads, GError **error);
void fps_pipeline_profile_free(fps_pipeline_profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_pipeline_profile, fps_pipeline_profile_free)

/* The key under which the store keeps `what` of a node. */
struct fps_digest fps_pipeline_profile_key(const fps_pipeline_profile *profile,
                                           const fps_node *node, const char *what);
