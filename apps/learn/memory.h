/* The memory of a learner's job. */
#pragma once

#include "apps/app.h"

/* Plan metadata: the most columns that any unit of the input has. */
#define FPS_META_UNIT_COLUMNS FPS_META_HIDDEN_PREFIX "unit_columns"

/* The most that one unit has, held-out records included. */
struct fps_unit_shape {
    double records, entries, columns;
    bool may_be_dense;
};

/* For struct fps_app. */
struct fps_memory_needs fps_learner_memory(const fps_job *job, const struct fps_plan *plan,
                                           unsigned threads);
