/* Cutting what an attempt has for one server into messages. */
#pragma once

#include "proto/wire/messages.h"

struct fps_pushes {
    FPS_LIST(struct fps_push) list; /* each fits in a message */
};

/* Fills the parcels of new pushes. The caller names them. */
void fps_pushes_fill(struct fps_pushes *pushes, const struct fps_chunk_batch *share,
                     const struct fps_plan *plan);

void fps_pushes_clear(struct fps_pushes *pushes);
