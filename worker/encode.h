/* The "encode" decision of a round: how an attempt's contribution travels. */
#pragma once

#include "proto/messages.h"

struct fps_pushes {
    FPS_LIST(struct fps_push) list; /* each fits in a message */
};

/* Turns a whole contribution into the parcels of pushes. The caller names them. */
typedef void fps_encode_policy(const struct fps_parcel *contribution, const struct fps_plan *plan,
                               struct fps_pushes *pushes);

/* Every bit as it is. */
fps_encode_policy fps_encode_raw;

void fps_pushes_clear(struct fps_pushes *pushes);
