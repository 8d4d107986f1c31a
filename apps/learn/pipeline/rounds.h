/* A pipeline's part in the rounds of a job: it first fits its steps, and then supplies the features
 * for the learner's rounds. These functions also accept a job without a pipeline. */
#pragma once

#include "apps/app.h"
#include "apps/learn/pipeline/features.h"

/* The learner's own kinds are below these, and its own args below FPS_PIPELINE_ARGS. */
enum {
    FPS_KIND_FIT_ADD = FPS_MAX_KINDS - 2,
    FPS_KIND_FIT_SOLVE,
    FPS_PIPELINE_ARGS = 3,
};

#define FPS_META_CACHE_BYTES "cache_bytes"

/* All doubles, so that it can be part of fps_driver.solver_state. Starts as zeros. */
struct fps_pipeline_state {
    double node, pass; /* that is being fitted */
    double is_fitted;
    double tables; /* a bit for each table that the steps read */
    double planned_share, nodes, partial, partial_bytes;
    double passes; /* over all the data, so far */
};

/* For the driver. Sets the next step of fitting, or returns false if there is none left. */
bool fps_pipeline_next_round(const fps_job *job, const struct fps_plan *plan,
                             struct fps_driver *driver, struct fps_pipeline_state *state);

/* Adds the pipeline's tables and the cache policy to the step that the learner has set. */
void fps_pipeline_complete_step(const fps_job *job, const struct fps_plan *plan,
                                struct fps_driver *driver, struct fps_pipeline_state *state);

/* For workers. */
typedef struct fps_pipeline_worker fps_pipeline_worker;

fps_pipeline_worker *fps_pipeline_open(const fps_job *job, const struct fps_plan *plan,
                                       const struct fps_worker_env *env, GError **error);
void fps_pipeline_close(fps_pipeline_worker *worker);

/* The update for FPS_KIND_FIT_ADD and FPS_KIND_FIT_SOLVE. */
bool fps_pipeline_fit(fps_pipeline_worker *worker, const struct fps_update *update,
                      fps_contribution *out, GError **error);

/* The unit's features, as the learner's input. */
fps_features *fps_pipeline_features(fps_pipeline_worker *worker, const struct fps_update *update,
                                    bool with_held_out, GError **error);
