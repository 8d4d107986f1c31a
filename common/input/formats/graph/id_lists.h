/* Finds lists of vertices that would be taken for one id, as in "A: B,C". */
#pragma once

#include "common/input/detect/head.h"

/* Fails if a cell of the column `target` joins ids that the column `source` has, if lines are in
 * brackets, or if an edge's source ends as the vertex of an adjacency list does. input.separator
 * turns this off, and JSON Lines does not need it. */
bool fps_graph_check_no_lists(const fps_head *head, size_t source, size_t target, GError **error);
