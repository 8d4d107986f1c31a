/* How well the labels, categories or ids of a job's test records fit those of training. */
#pragma once

#include "common/input/text/field.h"
#include "common/model/plan.h"

struct fps_test_fit {
    uint64_t values, unknown; /* in the test records, with repeats */
    uint64_t training_records, training_distinct;
    struct fps_excerpt unknown_example, training_example;
};

/* Refuses a test file whose values hardly match training, unless it is so small that this could be
 * chance. `what` is like "user ids", and `advice` ends the message. */
bool fps_test_fit_check(const struct fps_test_fit *fit, const char *what, const char *advice,
                        GError **error);

/* Counts the unknown values, if there are any, in the plan's decisions and metadata. `kind` is a
 * word like "users", and `effect` says how such a record is scored. */
void fps_test_fit_report(const struct fps_test_fit *fit, const char *kind, const char *effect,
                         struct fps_plan *plan);
