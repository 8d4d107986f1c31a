#include "worker/run/unit_states.h"

static void set_state(struct fps_named_state *state, uint64_t attempt, GBytes *bytes)
{
    g_bytes_unref(state->bytes);
    *state = (struct fps_named_state){attempt, bytes};
}

void fps_unit_states_clear(struct fps_unit_states *states)
{
    for (size_t u = 0; states->units != NULL && u < states->plan->units.count; u++) {
        g_bytes_unref(states->units[u].current.bytes);
        g_bytes_unref(states->units[u].staged.bytes);
        g_clear_pointer(&states->units[u].partial, g_byte_array_unref);
    }
    g_free(states->units);
}

void fps_unit_states_begin(struct fps_unit_states *states, const struct fps_task *task,
                           struct fps_chunks *requests)
{
    for (size_t i = 0; i < task->states.count; i++) {
        struct fps_unit_state *unit = &states->units[task->units.at[i]];
        uint64_t name = task->states.at[i];
        if (unit->staged.attempt == name && name != 0) {
            set_state(&unit->current, name, unit->staged.bytes);
            unit->staged = (struct fps_named_state){0};
        }
        unit->wanted = unit->current.attempt != name ? name : 0;
        g_clear_pointer(&unit->partial, g_byte_array_unref);
        if (unit->wanted != 0)
            *fps_list_add(*requests) =
                (struct fps_chunk){states->plan->tables.count, .shard = task->units.at[i]};
    }
}

bool fps_unit_states_insert(struct fps_unit_states *states, struct fps_chunk *asked,
                            const struct fps_chunk *chunk, GError **error)
{
    struct fps_unit_state *unit = &states->units[chunk->shard];
    if (!fps_state_append(&unit->partial, chunk, error))
        return false;
    asked->first = unit->partial->len;
    if (unit->partial->len < chunk->count)
        return true;
    /* An empty state travels for a unit that has kept none. */
    set_state(&unit->current, unit->wanted,
              chunk->count > 0 ? g_byte_array_free_to_bytes(g_steal_pointer(&unit->partial))
                               : NULL);
    unit->wanted = 0;
    return true;
}

void fps_unit_states_stage(struct fps_unit_states *states, uint64_t unit, uint64_t attempt,
                           GBytes *bytes)
{
    struct fps_unit_state *state = &states->units[unit];
    if (bytes == NULL && state->current.bytes != NULL)
        bytes = g_bytes_ref(state->current.bytes);
    if (bytes != NULL && g_bytes_get_size(bytes) == 0)
        g_clear_pointer(&bytes, g_bytes_unref);
    set_state(&state->staged, attempt, bytes);
}

void fps_unit_states_export(const struct fps_unit_states *states, uint64_t unit, uint64_t attempt,
                            struct fps_chunks *chunks)
{
    if (states->units[unit].staged.attempt == attempt)
        fps_chunks_add_state(chunks, states->plan->tables.count, unit,
                             states->units[unit].staged.bytes);
}
