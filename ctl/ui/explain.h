/* A job's plan, as `check` prints it and the report shows it. */
#pragma once

#include "common/base/json.h"

void fps_print_plan(const json_t *plan);

/* What was decided for a step, in a few words. */
char *fps_plan_step_remark(const json_t *step);

/* Its name, and what it takes if that is not just the step before it. */
char *fps_plan_step_name(const json_t *step, size_t index);

/* The workers that it was made for. */
char *fps_plan_workers_text(const json_t *plan);
