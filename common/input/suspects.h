/* Ids that are valid, but look like a mistake in the file. */
#pragma once

#include "common/input/ids.h"
#include "common/plan.h"

/* Adds a note for each sort that it finds. `kind` is as "user ids", and `noun` as "users". */
void fps_note_suspect_ids(fps_ids *ids, const char *kind, const char *noun, struct fps_plan *plan);
