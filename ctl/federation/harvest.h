/* From a tree to what any job gives: a summary, and the files of an output folder. */
#pragma once

#include "apps/job.h"
#include "ctl/folder.h"
#include "proto/federation/tree.h"

/* It names the model of `twig`, unless that is FPS_NO_NODE or the tree lacks the plan. */
json_t *fps_harvest_summary(const fps_tree *tree, const fps_job *job, size_t twig);

/* The model of a node, and all else but the summary and the tree itself. */
bool fps_harvest_write(const fps_tree *tree, size_t twig, const fps_job *job, fps_folder *folder,
                       GString *headline, GError **error);
