/* A pipeline's part in the rounds of a job. It fits its steps first, and then gives the learner's
 * rounds their features. A job without steps may call all of this too. */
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

/* All doubles, so that it can live in a driver's notebook. Starts as zeros. */
struct fps_pipeline_state {
    double node, pass; /* that is being fitted */
    double is_fitted;
    double tables; /* a bit for each that the steps read */
    double planned_share, nodes, partial, partial_bytes;
    double passes; /* over all the data, so far */
};

/* For the driver. Sets the next step of fitting, or returns false if there is none left. */
bool fps_pipeline_next_round(const fps_job *job, const struct fps_plan *plan,
                             struct fps_driver *driver, struct fps_pipeline_state *memory);

/* Adds to the step that the learner has set what it needs to have features. */
void fps_pipeline_complete_step(const fps_job *job, const struct fps_plan *plan,
                                struct fps_driver *driver, struct fps_pipeline_state *memory);

/* For workers. */
typedef struct fps_pipeline_worker fps_pipeline_worker;

fps_pipeline_worker *fps_pipeline_open(const fps_job *job, const struct fps_plan *plan,
                                       const struct fps_worker_env *host, GError **error);
void fps_pipeline_close(fps_pipeline_worker *works);

/* The update of a step whose kind is one of those above. */
bool fps_pipeline_fit(fps_pipeline_worker *works, const struct fps_update *update,
                      fps_contribution *out, GError **error);

/* What the learner is to see of the unit. */
fps_features *fps_pipeline_features(fps_pipeline_worker *works, const struct fps_update *update,
                                    bool with_held_out, GError **error);
