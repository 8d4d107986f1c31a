/* Warnings about ids that are valid, but look like a mistake in the file. */
#pragma once

#include "common/input/ids/ids.h"
#include "common/model/plan.h"

/* Adds a note to the plan if a few words stand among whole numbers. `kind` is like "user ids". */
void fps_warn_of_suspicious_ids(const fps_ids *ids, const char *kind, struct fps_plan *plan);
