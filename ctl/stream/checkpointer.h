/* Checkpoints a stream's state to the named tables of the edge's server, on a thread of its own. */
#pragma once

#include "ctl/stream/edge_state.h"

/* Restores the edge from the tables, and then saves to them each second. */
struct fps_checkpointer *fps_checkpointer_start(fps_edge *edge, GError **error);

/* Waits for the last save, and frees the checkpointer. Set edge->is_stopping first. */
void fps_checkpointer_finish(struct fps_checkpointer *checkpointer);
