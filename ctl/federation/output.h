/* Makes the summary and the output folder of a federation's job from its model tree. */
#pragma once

#include "apps/api/job.h"
#include "ctl/job/output_dir.h"
#include "proto/federation/tree.h"

/* The summary has the model digest of `tree_node`, unless that is FPS_NO_NODE or the tree lacks the
 * plan. */
json_t *fps_tree_output_summary(const fps_tree *tree, const fps_job *job, size_t tree_node);

/* Writes the model of a node, and every other file but the summary and the tree itself. */
bool fps_tree_output_write(const fps_tree *tree, size_t tree_node, const fps_job *job,
                           fps_output_dir *folder, GString *headline, GError **error);
