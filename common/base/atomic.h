/* What <stdatomic.h> lacks. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Raises `*value` to `other`, if that is higher. */
static inline void fps_atomic_max(_Atomic uint64_t *value, uint64_t other)
{
    for (uint64_t seen = *value;
         seen < other && !atomic_compare_exchange_weak(value, &seen, other);)
        ;
}
