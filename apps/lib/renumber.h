/* Compacts a unit's feature numbers into column numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Replaces each of `numbers` by its rank among the distinct ones. Returns those in ascending order,
 * for the caller to free, and sets `*distinct` to their count. All numbers are below `bound`, and
 * `count` is at most 2^32. Time and memory grow with `count`, and not with `bound`. */
uint32_t *fps_renumber(uint32_t *numbers, size_t count, uint64_t bound, uint32_t *distinct);
