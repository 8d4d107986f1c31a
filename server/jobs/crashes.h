/* Blame for daemons that die. It does no I/O.
 *
 * A crash is charged to a job only if no other job ran beside it. A job that has seen several
 * crashes in company, without getting further, gets a *trial*: it runs alone until it gets further
 * or is failed. So a job that takes daemons down uses up no other job's retries. */
#pragma once

#include "common/base/json.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    FPS_MAX_CRASHES = 5,    /* in a row, without a round in between */
    FPS_MAX_ROLLBACKS = 10, /* without a new checkpoint */
    FPS_TRIAL_SECONDS = 60,
};

/* Starts as zeros. */
struct fps_crashes {
    unsigned in_company, alone, rollbacks;
    bool has_run, has_company; /* another job has run during this job's run */
    uint64_t best_round;       /* the furthest that it has come */
    int64_t counted_us;        /* when the last crash was counted */
};

/* A daemon that was last seen at `seen_us` has died. Daemons that die together count once. */
void fps_crashes_count_death(struct fps_crashes *crashes, int64_t seen_us, int64_t now_us);
void fps_crashes_count_rollback(struct fps_crashes *crashes, int64_t now_us);
void fps_crashes_count_round(struct fps_crashes *crashes, uint64_t rounds);
void fps_crashes_count_checkpoint(struct fps_crashes *crashes, uint64_t rounds);

bool fps_crashes_need_trial(const struct fps_crashes *crashes);

/* For the job's summary. A run that is in the summary which a new coordinator finds has ended with
 * the old coordinator, and fps_crashes_resume counts that. */
json_t *fps_crashes_json(const struct fps_crashes *crashes);
struct fps_crashes fps_crashes_resume(const json_t *saved);
