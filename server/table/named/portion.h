/* One server's partition (portion) of a named table, behind the methods rows.* and portion.*. It
 * does no I/O. Any thread may call: rows are found and read side by side, and changed by one at a
 * time.
 *
 * Every push is staged first, which checks it and reserves its new rows, and is then applied: at
 * once, at its sender's verdict, or at the end of a round. So one that is refused changes nothing.
 * A receipt for each sender keeps a repeated push from counting twice. */
#pragma once

#include "proto/rpc/methods.h"

/* The memory that all portions on a server may take together. */
struct fps_allowance {
    uint64_t max_bytes;
    _Atomic uint64_t used_bytes;
};

typedef struct fps_portion fps_portion;

/* `allowance` must outlive it. */
fps_portion *fps_portion_new(const struct fps_portion_opening *opening,
                             struct fps_allowance *allowance, GError **error);
void fps_portion_free(fps_portion *portion);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_portion, fps_portion_free)

static inline bool fps_is_portion_method(enum fps_method method)
{
    return method >= FPS_ROWS_PULL && method <= FPS_PORTION_READ;
}

/* Any of those but portion.open. The caller clears `reply`, whether or not this succeeded. */
bool fps_portion_serve(fps_portion *portion, enum fps_method method, const void *request,
                       void *reply, GError **error);

/* Call once a second. It drops pushes whose senders have stopped half way. */
void fps_portion_age(fps_portion *portion);
