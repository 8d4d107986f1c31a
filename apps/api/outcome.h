/* The members of a summary that coordinators and federations fill in alike. */
#pragma once

#include "apps/app.h"

/* True if the job converged, false if it was meant to and reached its limit of iterations first,
 * and otherwise null. `stop_reason` is NULL unless the job has succeeded. */
json_t *fps_converged_json(const fps_job *job, const char *stop_reason);

/* The texts of the plan's decisions. */
json_t *fps_decisions_json(const struct fps_plan *plan);
