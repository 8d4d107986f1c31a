/* Gradient compression, the "encode" policy of a round. Other tables are pushed as they are.
 *
 *     none  exactly, in the shortest form
 *     fp16  each term as a half
 *     qsgd  each term rounded at random to one of a few levels
 *     topk  only the largest terms; the rest are kept, and added to the next gradient */
#pragma once

#include "apps/api/job.h"
#include "proto/wire/messages.h"

/* One worker's, for one run. Set the first three, and leave the rest zero. */
struct fps_encoder {
    const fps_job *job;
    const struct fps_shardings *shardings;
    unsigned threads;
    /* What top-k has not sent, by cell: as of the last accepted attempt, and as of a later one. */
    int64_t *unsent, *staged;
    uint64_t staged_attempt;
};

void fps_encoder_clear(struct fps_encoder *encoder);

/* Replaces the gradient in a whole contribution, if it has one. */
void fps_encode(struct fps_encoder *encoder, const struct fps_task *task,
                struct fps_chunks *chunks);
