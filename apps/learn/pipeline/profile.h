/* A rehearsal: the client studies what the steps need to know of all records, and then fits and
 * runs a stand-in of the pipeline on a sample, to see how long each step takes and how much it
 * gives. */
#pragma once

#include "apps/learn/pipeline/fitted.h"

/* Times are CPU seconds of this machine. All but `solve_seconds` are for one record. */
struct fps_node_profile {
    double seconds, bytes;
    double add_seconds, solve_seconds; /* of one pass of fitting */
};

typedef struct fps_pipeline_profile {
    fps_pipeline *pipeline;        /* bound */
    GBytes *cells[FPS_MAX_NODES];  /* that each node starts with; NULL for zeros */
    bool is_final[FPS_MAX_NODES];  /* they need no fitting */
    bool is_reused[FPS_MAX_NODES]; /* an earlier job has found them */
    struct fps_node_profile profiles[FPS_MAX_NODES];
    struct fps_digest data; /* of the units and the seed */
    GBytes *unit;           /* the first, which the sample is of */
    fps_features *sample;   /* its features */
} fps_pipeline_profile;

/* `earlier` has the cells of all steps, or is NULL. */
fps_pipeline_profile *fps_pipeline_profile_new(const fps_job *job, const json_t *steps,
                                               const fps_fitted *earlier, fps_plan_builder *builder,
                                               unsigned threads, GError **error);
void fps_pipeline_profile_free(fps_pipeline_profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_pipeline_profile, fps_pipeline_profile_free)

/* The key under which the store keeps `what` of a node. */
struct fps_digest fps_pipeline_profile_key(const fps_pipeline_profile *profile,
                                           const fps_node *node, const char *what);
