/* Which changes of its input a job's model can make up for, and so which encoding it gets. */
#pragma once

#include "apps/learn/tabular/tabular.h"

struct fps_encoding_policy fps_encoding_policy_of(const fps_job *job);

/* The schema of `init`, if the job takes over a pipeline that was fitted under its encoding. NULL
 * otherwise, and if it cannot be read, which the job's start reports. */
fps_tabular_schema *fps_inherited_schema(const fps_job *job);

/* Changes with anything that the two functions above depend on. */
uint64_t fps_encoding_traits(const fps_job *job);
