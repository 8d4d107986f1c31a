/* Which job a worker serves next. Its time is divided among users by their weights. A user's time
 * goes to its jobs of the highest priority, and among those in equal parts. It does no I/O, and the
 * executor's lock guards it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* How far ahead a job must be to make way for another. This bounds how often two jobs push each
 * other out of the CPU's caches. */
#define FPS_CPU_MARGIN_SECONDS 0.01

/* One job's claim on the worker. The caller sets the first three, and zeroes the rest. */
struct fps_cpu_share {
    const char *owner;
    int64_t priority;
    double weight; /* of the owner */

    struct fps_user_time *user;
    double seconds;          /* that the job has had */
    double ended_at_seconds; /* of its last batch, by the wall clock */
};

typedef struct fps_cpu_shares {
    unsigned threads;
    GHashTable *users;    /* by name */
    double clock_seconds; /* the time, over its weight, of the user that has had the most */
} fps_cpu_shares;

void fps_cpu_shares_init(fps_cpu_shares *shares, unsigned threads);
void fps_cpu_shares_clear(fps_cpu_shares *shares);

/* Call whenever a job has work again. It bounds the credit that being idle has earned. */
void fps_cpu_shares_wake(fps_cpu_shares *shares, struct fps_cpu_share *share);

/* Counts time on one thread. */
void fps_cpu_shares_charge(fps_cpu_shares *shares, struct fps_cpu_share *share, double seconds);

/* Whether `a` goes before `b`, even after `margin_seconds` more on one thread. */
bool fps_cpu_share_precedes(const struct fps_cpu_share *a, const struct fps_cpu_share *b,
                            double margin_seconds);
