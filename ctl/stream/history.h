/* Compares a stream's input with the history that its batch model was trained on, by the digest and
 * the size in the summary of that training. */
#pragma once

#include "ctl/stream/edge_state.h"

/* Whether the input no longer begins with those bytes. False if that cannot be known: if the input
 * is gone, or is a pipe. */
bool fps_history_is_replaced(const fps_edge *edge);

/* Gives the model's columns the units that they have in the input, unless that is gone or is a
 * pipe. A model does not store them. */
void fps_history_find_units(fps_edge *edge);

/* How many records the batch model was trained on. */
uint64_t fps_history_records(const fps_edge *edge);

/* Whether the job's input is the one file at `path`, which may be NULL. */
bool fps_history_is_at(const fps_edge *edge, const char *path);
