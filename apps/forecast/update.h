/* The forecast app's hooks for workers, and its hook `answer` for the server of a streaming job. */
#pragma once

#include "apps/forecast/training.h"

enum {
    FPS_KIND_PASS,   /* over the history; its argument is the learning rate */
    FPS_KIND_WINDOW, /* of the test; its argument is the window's number, from 0 */
    FPS_KIND_STREAM,
};

enum {
    FPS_GROUP_HISTORY,
    FPS_GROUP_RECENT,
};

/* How many forecasts the blend looks back on. */
static inline size_t fps_carried_rows(const struct fps_forecast_params *params)
{
    return params->window + params->horizon;
}

/* Hooks of struct fps_app. The request of fps_forecast_answer is rows, and the reply is the last of
 * them with its forecasts set. */
bool fps_forecast_open(const fps_job *job, const struct fps_plan *plan,
                       const struct fps_worker_env *env, struct fps_worker_state *worker_state,
                       GError **error);
bool fps_forecast_update(const struct fps_update *update, fps_contribution *out, GError **error);
GBytes *fps_forecast_answer(const fps_job *job, const struct fps_plan *plan, GBytes *const *tables,
                            GBytes *request, GError **error);
