/* Turns a learner's job into a regression, if it would take its labels as classes only by default
 * and they prove to be a quantity. tabular/labels.c looks at the labels. */
#pragma once

#include "apps/learn/tabular/tabular.h"

/* On the client, since it may read the model in `init`. */
enum fps_class_rule fps_class_rule_of(const fps_job *job);

/* Whether `prepare` read as numbers the labels that the job takes as classes. */
bool fps_labels_became_numbers(const fps_job *job, const struct fps_plan *plan);

/* Adds the params of a regression to the builder's choices, and returns the job with them. */
fps_job *fps_choose_regression(const fps_job *job, fps_plan_builder *builder, GError **error);
