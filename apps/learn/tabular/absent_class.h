/* Finds test labels that are shifted or renamed, such as 1 and 2 where training has 0 and 1. Some
 * of them then match, so the count of unknown labels alone does not tell them from a new class. */
#pragma once

#include "apps/learn/tabular/schema/schema.h"
#include "apps/lib/test_fit.h"

/* Refuses a test that lacks a common class of training, and has many unknown labels. The arrays
 * count the records of each class of `schema`. Without `in_training`, as at sites, all classes are
 * taken to be equally common. */
bool fps_absent_class_check(const fps_tabular_schema *schema, const uint64_t *in_training,
                            const uint64_t *in_test, const struct fps_test_fit *labels,
                            GError **error);
