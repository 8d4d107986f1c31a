/* The driver: an app's state on the coordinator, which its hook `next_round` carries from one round
 * to the next. */
#pragma once

#include "common/model/step.h"

enum {
    FPS_MAX_METRICS = 4,
    FPS_DRIVER_SCALARS = 8,
};

/* Starts as zeros, with NaN metrics. Checkpoints store it, so an app's layout of `scalars` and
 * `solver_state` is part of their format. */
struct fps_driver {
    uint64_t rounds; /* committed so far; the engine counts them */
    uint64_t iterations;
    struct fps_step step; /* on entry the round just committed; on return the next one */
    /* An estimate of the further rounds like `step`, itself included. The scheduler moves a unit
     * only if that pays off within so many rounds. */
    double rounds_left;
    const char *stop_reason;         /* a static string ends the job: "converged" or "iterations" */
    double metrics[FPS_MAX_METRICS]; /* in the order of fps_app.metrics; NaN if unknown */
    double scalars[FPS_DRIVER_SCALARS]; /* for the app's own use */
    FPS_LIST(double) solver_state;      /* empty unless the app calls fps_driver_solver_state */

    /* The engine sets these before each call: */
    struct fps_optimizer_stats optimizer_stats; /* of the round just committed */
    uint64_t site_records;                      /* training records of the sites that are present */
    double largest_share; /* the largest fraction of the units on one worker; 0 if unknown */

    /* The app may set this to a static sentence that says how it has changed its execution plan.
     * The sentence goes into the job's events. */
    const char *execution_plan_note;
};

/* For an app that needs more than `scalars`: a struct of doubles of this size, which starts as
 * zeros. The pointer is valid until the next call. */
void *fps_driver_solver_state(struct fps_driver *driver, size_t size_bytes);

/* A copy with a solver state of its own. */
struct fps_driver fps_driver_copy(const struct fps_driver *driver);

/* Frees the solver state. */
void fps_driver_clear(struct fps_driver *driver);
typedef struct fps_driver fps_driver;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_driver, fps_driver_clear)
