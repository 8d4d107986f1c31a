/* A rehearsal: the client studies what the steps need to know of all records, and then fits and
 * runs a stand-in of the pipeline on a sample, to see how long each step takes and how much it
 * gives. */
#pragma once

#include "apps/pipeline/fitted.h"

/* Times are CPU seconds of this machine. All but `solve_seconds` are for one record. */
struct fps_profile {
    double seconds, bytes;
    double add_seconds, solve_seconds; /* of one pass of fitting */
};

typedef struct fps_rehearsal {
    fps_pipeline *pipeline;         /* bound */
    GBytes *cells[FPS_MOST_NODES];  /* that each node starts with; NULL for zeros */
    bool is_final[FPS_MOST_NODES];  /* they need no fitting */
    bool is_reused[FPS_MOST_NODES]; /* an earlier job has found them */
    struct fps_profile profiles[FPS_MOST_NODES];
    struct fps_digest data; /* of the units and the seed */
    GBytes *unit;           /* the first, which the sample is of */
    fps_features *sample;   /* its features */
} fps_rehearsal;

/* `earlier` has the cells of all steps, or is NULL. */
fps_rehearsal *fps_rehearse(const fps_job *job, const json_t *steps, const fps_fitted *earlier,
                            fps_draft *draft, unsigned threads, GError **error);
void fps_rehearsal_free(fps_rehearsal *rehearsal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_rehearsal, fps_rehearsal_free)

/* The key under which the store keeps `what` of a node. */
struct fps_digest fps_rehearsal_key(const fps_rehearsal *rehearsal, const fps_node *node,
                                    const char *what);
