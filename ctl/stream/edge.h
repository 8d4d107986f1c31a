/* Opens and closes the edge of a stream: the host that forecasts, with its own daemons and folder.
 *
 *     streams/NAME-KEY/batch/   the batch model, as an output folder
 *     streams/NAME-KEY/server/  the edge server's state, with the named tables `speed` and `recent`
 *
 * KEY is a hash of the settings that affect the models. */
#pragma once

#include "ctl/stream/edge_state.h"

/* Trains the batch model unless the folder has it, and resumes from the last checkpoint. */
fps_edge *fps_edge_open(const fps_ctl *ctl, const fps_job *job, GError **error);

/* Saves the edge's state, and stops its daemons. */
void fps_edge_close(fps_edge *edge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_edge, fps_edge_close)
