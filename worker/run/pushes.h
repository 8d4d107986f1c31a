/* Splits an attempt's updates for one server into push messages that fit the payload limit. */
#pragma once

#include "proto/wire/messages.h"

struct fps_pushes {
    FPS_LIST(struct fps_push) list; /* each fits in a message */
};

/* Adds pushes, and fills their chunk batches. The caller sets their other fields. */
void fps_pushes_fill(struct fps_pushes *pushes, const struct fps_chunk_batch *share,
                     const struct fps_plan *plan);

void fps_pushes_clear(struct fps_pushes *pushes);
