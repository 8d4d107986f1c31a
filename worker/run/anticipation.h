/* Anticipatory scheduling. A job of short rounds would spend much of each waiting for another job's
 * yield point, and never get its share. While it is behind, its slots therefore stay idle between
 * rounds, and it is charged for them. It does no I/O, and the executor's lock guards it. */
#pragma once

#include "worker/run/cpu_share.h"

/* For how long slots stay idle. A job whose last gap between rounds was longer is not awaited. */
#define FPS_ANTICIPATION_SECONDS 0.003

struct fps_anticipation {
    struct fps_cpu_share *share; /* of the awaited job, or NULL */
    unsigned slots;
    double charged_at_seconds, ends_at_seconds;
};

/* Awaits this job, unless one is awaited that is further behind. */
void fps_anticipation_begin(struct fps_anticipation *anticipation, struct fps_cpu_share *share,
                            unsigned slots, double now_seconds);

/* Does nothing unless this job is the awaited one. */
void fps_anticipation_end(struct fps_anticipation *anticipation, const struct fps_cpu_share *share);

/* Whether this job must leave the free slots alone. */
bool fps_anticipation_blocks(const struct fps_anticipation *anticipation,
                             const struct fps_cpu_share *share, unsigned free_slots);

/* Charges the slots that another job could have used since the last call, and ends in time. */
void fps_anticipation_charge(struct fps_anticipation *anticipation, fps_cpu_shares *shares,
                             unsigned idle_slots, double now_seconds);
