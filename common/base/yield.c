#include "common/base/yield.h"

#include <stddef.h>

static _Thread_local const struct fps_yielder *current;

void fps_yield_set(const struct fps_yielder *yielder)
{
    current = yielder;
}

bool fps_yield_is_due(void)
{
    return current != NULL && current->is_due(current->self);
}

void fps_yield_wait(void)
{
    current->wait(current->self);
}

void fps_yield(void)
{
    if (fps_yield_is_due())
        fps_yield_wait();
}
