/* The budget of the heap (heap.h): how much of it may be anonymous memory. Any thread may call, and
 * nothing here allocates. In a program that does not use that heap, the budget always has room. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Sets the budget to `wanted_bytes`, or to three quarters of the memory if that is less or
 * `wanted_bytes` is 0. Until the first call there is no limit. Returns the budget. */
uint64_t fps_heap_budget_set(uint64_t wanted_bytes);

/* Whether under half of the budget is used. Past that, data that is only read in sequence should go
 * to disk, and leave the rest to data that is read at random. */
bool fps_heap_budget_has_room(void);

/* Charges `size_bytes` if the budget allows that, and says whether it did. */
bool fps_heap_budget_charge(size_t size_bytes);

/* As above, for a block that cannot be spilled. This exceeds a budget that the user did not choose,
 * as long as the memory is free. */
bool fps_heap_budget_overdraw(size_t size_bytes);

void fps_heap_budget_refund(size_t size_bytes);
uint64_t fps_heap_budget_used_bytes(void);
