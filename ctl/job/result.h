/* What flexpsctl says of a job's result, from its summary. */
#pragma once

#include "common/base/json.h"

#include <stdbool.h>

/* The job's metrics as text, as in "residual 8.1e-07". */
char *fps_describe_metrics(const json_t *summary);

bool fps_has_converged(const json_t *summary);

/* Whether the job was meant to converge, and reached its limit of iterations first. */
bool fps_has_not_converged(const json_t *summary);

/* What to say of such a job, with the key to raise. */
char *fps_describe_not_converged(const json_t *summary);

/* On stdout, for a job that has succeeded: a line on how it ended, its decisions, and why its model
 * is not bit-identical if it is not. */
void fps_print_result(const json_t *summary);

/* On stdout, each under the label "input". */
void fps_print_decisions(const json_t *summary);
