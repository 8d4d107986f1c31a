/* Explain output: a pipeline's execution plan as text, for `check` and for the report. */
#pragma once

#include "common/base/json.h"

void fps_print_plan(const json_t *plan);

/* What the planner decided for a step, in a few words. */
char *fps_plan_step_decisions(const json_t *step);

/* The step's name, and its inputs unless the only one is the step before it. */
char *fps_plan_step_name(const json_t *step, size_t index);

/* Describes the workers that the plan was made for. */
char *fps_plan_workers_text(const json_t *plan);
