/* Warnings about ids that are valid, but look like a mistake in the file. */
#pragma once

#include "common/input/ids/ids.h"
#include "common/model/plan.h"

/* Adds a note to the plan for each kind of mistake found. `kind` is like "user ids", and `noun`
 * like "users". */
void fps_warn_of_suspicious_ids(fps_ids *ids, const char *kind, const char *noun,
                                struct fps_plan *plan);
