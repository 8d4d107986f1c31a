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
    struct fps_unit_state *units; /* NULL if the app's units have no state */
};

void fps_unit_states_clear(struct fps_unit_states *states);

/* Adds a request for each state that the task needs pulled. */
void fps_unit_states_begin(struct fps_unit_states *states, const struct fps_task *task,
                           struct fps_chunks *requests);

/* Takes a checked chunk, and moves `asked` on past it. Threads may handle different units. */
bool fps_unit_states_insert(struct fps_unit_states *states, struct fps_chunk *asked,
                            const struct fps_chunk *chunk, GError **error);

/* Takes `bytes`; NULL keeps the current state. Threads may stage different units at once. */
void fps_unit_states_stage(struct fps_unit_states *states, uint64_t unit, uint64_t attempt,
                           GBytes *bytes);

/* Adds a unit's staged state to `chunks`, if the attempt got as far as that unit. */
void fps_unit_states_export(const struct fps_unit_states *states, uint64_t unit, uint64_t attempt,
                            struct fps_chunks *chunks);
