/* Decides whether labels that a job would take as classes really are classes. */
#pragma once

#include "apps/learn/tabular/load.h"

/* As fps_tabular_read for a job's training records. If their labels are a quantity and `rule`
 * allows it, reads them again as numbers, and changes `request->labelling`. */
bool fps_labels_read_training(fps_tabular_input *input, struct fps_labelled_request *request,
                              enum fps_class_rule rule, uint64_t holdout_every,
                              struct fps_plan *plan, GError **error);

/* Refuses the merged classes of a federated job's sites, if they are a quantity. `records` counts
 * held-out ones too. */
bool fps_labels_check_shared(const fps_job *job, const fps_tabular_schema *schema, uint64_t records,
                             GError **error);
