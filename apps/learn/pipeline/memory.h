/* The memory that a pipeline takes to fit its steps, to make features and to cache them. The sizes
 * of text and of sparse features come from the planner's sample of records, with a margin. */
#pragma once

#include "apps/learn/memory.h"

/* Leaves out the cached rows. `unit` has the shape of the input, and gets that of the features. */
struct fps_memory_needs fps_pipeline_memory(const fps_job *job, const struct fps_plan *plan,
                                            double threads, struct fps_unit_shape *unit);
