/* Ids that are valid, but look like a mistake in the file. */
#pragma once

#include "common/input/ids/ids.h"
#include "common/model/plan.h"

/* Adds a note for each sort that it finds. `kind` is as "user ids", and `noun` as "users". */
void fps_warn_of_suspicious_ids(fps_ids *ids, const char *kind, const char *noun,
                                struct fps_plan *plan);
