/* A staged push to one server's partition of a named table, and how it is applied. */
#pragma once

#include "server/table/named/rowset.h"

struct fps_push_part {
    uint64_t number, count;
    uint32_t first; /* the row here at which a range starts */
    uint32_t *rows; /* or for each key, its row here; FPS_NO_ROW until it is stored */
    size_t missing; /* of those */
    GBytes *keys, *values;
    bool is_state; /* the values are the optimizer's state */
};

static inline uint64_t fps_part_row(const struct fps_push_part *part, size_t index)
{
    return part->rows != NULL ? part->rows[index] : part->first + index;
}

struct fps_staged {
    struct fps_push_name name;
    bool assign;
    double learning_rate;
    bool for_round; /* it waits for the end of a round, and not for its sender's verdict */
    uint64_t clock;
    FPS_LIST(struct fps_push_part) parts; /* by number */
    GArray *newcomers; /* keys that were not stored, for each of which a row is reserved */
    size_t held_bytes;
    unsigned idle_seconds;
};

/* Applies pushes in their order, as one step of the optimizer. Either all or none of them assign,
 * and there is room for their newcomers. It fails only for memory, and has then changed nothing. */
bool fps_apply_pushes(struct fps_rowset *set, struct fps_staged *const *pushes, size_t count,
                      GError **error);

/* The values of a call, unpacked if need be. It has passed fps_check_rows. */
GBytes *fps_call_values(const struct fps_rows_call *call, GError **error);
