/* The state that a worker keeps for its units. It does no I/O.
 *
 * A state is named by the attempt that made it. A new one is only staged: it
 * becomes the unit's state when a later task names it, which shows that its attempt
 * was accepted. A name that the worker does not know must be pulled from the server. */
#pragma once

#include "proto/wire/messages.h"

struct fps_named_state {
    uint64_t attempt;
    GBytes *bytes; /* NULL for none */
};

struct fps_unit_state {
    struct fps_named_state current, staged;
    uint64_t wanted;     /* the attempt whose state is being pulled, or 0 */
    GByteArray *partial; /* the part of that state that has arrived */
};

struct fps_unit_states {
    const struct fps_plan *plan;
    size_t servers;
    struct fps_unit_state *units; /* NULL if the app's units have no state */
};

void fps_unit_states_clear(struct fps_unit_states *states);

void fps_unit_states_begin(struct fps_unit_states *states, const struct fps_task *task);

/* Threads may handle different servers. */
void fps_unit_states_missing(const struct fps_unit_states *states, const struct fps_task *task,
                             size_t server, struct fps_pull *pull);
bool fps_unit_states_insert(struct fps_unit_states *states, size_t server,
                            const struct fps_state_chunk *chunk, GError **error);

/* Takes `bytes`; NULL keeps the current state. Threads may stage different units at once. */
void fps_unit_states_stage(struct fps_unit_states *states, uint64_t unit, uint64_t attempt,
                           GBytes *bytes);

/* Adds a unit's staged state to a chunk batch, if the attempt got as far as that unit. */
void fps_unit_states_export(const struct fps_unit_states *states, uint64_t unit, uint64_t attempt,
                            struct fps_chunk_batch *batch);
