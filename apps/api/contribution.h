/* A contribution: the output of an app's updates, which is changes to tables, totals and unit
 * state. Each thread of an attempt has one, and all add to the same sums, shard by shard. So
 * they cost the rows that are touched, however many threads there are. Nothing in them takes effect
 * until the round commits. */
#pragma once

#include "common/model/chunk.h"
#include "common/model/count_delta.h"

typedef struct fps_contribution fps_contribution;
typedef struct fps_contributions fps_contributions; /* of all threads */

/* For apps. Each call must match the step's `combine` for that table. */

/* For FPS_ASSIGN: returns a 16-byte aligned buffer for `rows` whole rows, all of which the update
 * must fill. */
void *fps_contribution_assign(fps_contribution *out, size_t table, uint64_t first_row,
                              uint64_t rows);

/* Adds terms to consecutive cells, which a unit may do once for each cell. Fails on NaN, or
 * if a term times the number of units would not fit in 62 bits at the step's scale. */
bool fps_contribution_add(fps_contribution *out, size_t table, uint64_t first_cell,
                          const double *terms, size_t count, GError **error);

/* The same for `count` whole rows, best in ascending order. A row that the table lacks is
 * skipped. */
bool fps_contribution_add_rows(fps_contribution *out, size_t table, const uint32_t *rows,
                               size_t count, const double *terms, GError **error);

/* The same for rows of a sparse table. */
bool fps_contribution_add_keys(fps_contribution *out, size_t table, const uint64_t *keys,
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

/* `plan` and `step` must outlive the result. */
fps_contributions *fps_contributions_new(const struct fps_plan *plan, const struct fps_step *step,
                                         unsigned threads);
void fps_contributions_free(fps_contributions *all);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_contributions, fps_contributions_free)

/* Threads may ask for their own at once. */
fps_contribution *fps_contributions_of(fps_contributions *all, unsigned thread);

/* Sets the factor by which the terms of later updates are multiplied. */
void fps_contribution_set_weight(fps_contribution *contribution, double weight);

/* Ends one update: copies `count` totals out, and returns the state that the update set, or
 * NULL. */
GBytes *fps_contribution_end_unit(fps_contribution *contribution, double *totals, size_t count);

/* Returns and resets the sum of fps_contribution_add_cpu_seconds. */
double fps_contribution_take_cpu_seconds(fps_contribution *contribution);

/* Moves everything into `chunks`, with sums as FPS_FIXED. */
bool fps_contributions_drain(fps_contributions *all, struct fps_chunks *chunks, GError **error);
