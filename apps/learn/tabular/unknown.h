/* Counts the labels and categories that training lacks, in test records and records to predict. */
#pragma once

#include "apps/learn/tabular/load.h"

/* How often each key and each label occurs in some records. */
typedef struct fps_value_counts {
    uint64_t *keys, *labels;
} fps_value_counts;

void fps_value_counts_clear(fps_value_counts *counts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_value_counts, fps_value_counts_clear)

/* Refuses a test file that hardly matches training, and otherwise adds its unknown values to the
 * plan. With `holdout_every`, `test` is `training`. Its held-out records are never refused. */
bool fps_unknown_check_test(const fps_tabular_input *test, uint64_t holdout_every,
                            const fps_tabular_input *training, struct fps_plan *plan,
                            GError **error);

/* The test file of a federated job is in units with a schema of its own, `own`. The first function
 * adds a unit to the zeroed `counts`, by feature and class. The second is like the one above. */
void fps_unknown_count_unit(fps_value_counts *counts, const fps_tabular_schema *own, GBytes *unit);
bool fps_unknown_check_counts(const fps_value_counts *counts, const fps_tabular_schema *own,
                              const fps_tabular_schema *schema, uint64_t training_records,
                              struct fps_plan *plan, GError **error);

/* Logs the count of unknown categories in records to predict, if there are any. */
bool fps_unknown_log(const fps_tabular_input *input, const fps_tabular_schema *schema,
                     GError **error);
