/* A contribution: the output of an app's updates, which is changes to tables, totals and unit
 * state. One contribution collects the units that one thread runs in an attempt; nothing in it
 * takes effect until the round commits. */
#pragma once

#include "common/model/chunk.h"
#include "common/model/count_delta.h"

typedef struct fps_contribution fps_contribution;

/* For apps. Each call must match the step's `combine` for that table. */

/* For FPS_ASSIGN: returns a 16-byte aligned buffer for `rows` whole rows, all of which the update
 * must fill. */
void *fps_contribution_assign(fps_contribution *out, size_t table, uint64_t first_row,
                              uint64_t rows);

/* Adds terms to consecutive cells, which a unit may do once for each cell. Fails on NaN, or
 * if a term times the number of units would not fit in 62 bits at the step's scale. */
bool fps_contribution_add(fps_contribution *out, size_t table, uint64_t first_cell,
                          const double *terms, size_t count, GError **error);

/* The same for `count` whole rows, in any order. A row that the table lacks is skipped. */
bool fps_contribution_add_rows(fps_contribution *out, size_t table, const uint32_t *rows,
                               size_t count, const double *terms, GError **error);

/* For a table of FPS_COUNTS: returns a buffer for up to `max` changes, in any order and to any
 * cells of the table. Report how many were made with fps_contribution_changed before the next
 * call. */
struct fps_count_change *fps_contribution_changes(fps_contribution *out, size_t table, size_t max);
void fps_contribution_changed(fps_contribution *out, size_t table, size_t count);

/* CPU time that another process spent on the unit, so that the scheduler counts it. */
void fps_contribution_add_cpu_seconds(fps_contribution *out, double cpu_seconds);

/* The unit's share of the round's totals, zeroed before its update. */
double *fps_contribution_totals(fps_contribution *out);

/* Sets the state that the unit's next update will see, and takes ownership of it. Without a call,
 * the old state stays. */
void fps_contribution_set_state(fps_contribution *out, GBytes *state);

/* For the engine. */

/* Both arguments must outlive the contribution. */
fps_contribution *fps_contribution_new(const struct fps_plan *plan, const struct fps_step *step);
void fps_contribution_free(fps_contribution *contribution);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_contribution, fps_contribution_free)

/* Sets the factor by which the terms of later updates are multiplied. */
void fps_contribution_set_weight(fps_contribution *contribution, double weight);

/* Ends one update: copies `count` totals out, and returns the state that the update set, or
 * NULL. */
GBytes *fps_contribution_end_unit(fps_contribution *contribution, double *totals, size_t count);

/* Returns and resets the sum of fps_contribution_add_cpu_seconds. */
double fps_contribution_take_cpu_seconds(fps_contribution *contribution);

/* Moves everything from `other` into `contribution`. */
bool fps_contribution_merge(fps_contribution *contribution, fps_contribution *other,
                            GError **error);

/* Moves everything into `batch`, as chunks of any size. Chunks of counts cannot be split later, so
 * they stay within the payload limit of a message. */
bool fps_contribution_drain(fps_contribution *contribution, struct fps_chunk_batch *batch,
                            GError **error);
