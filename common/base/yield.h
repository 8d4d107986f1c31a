/* Yield points, at which a long computation lets another job have its compute slot. An update has
 * one at least every few milliseconds, and holds no lock there. On a thread that no executor runs
 * they do nothing. */
#pragma once

#include <stdbool.h>

struct fps_yielder {
    bool (*is_due)(void *self);
    void (*wait)(void *self); /* gives the slot up, and blocks until it has one again */
    void *self;
};

/* For the calling thread, or NULL for none. */
void fps_yield_set(const struct fps_yielder *yielder);

/* It costs a few nanoseconds unless other jobs are waiting. */
void fps_yield(void);

/* The same in two halves, for a caller that must stop a child process in between. */
bool fps_yield_is_due(void);
void fps_yield_wait(void);
