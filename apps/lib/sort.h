/* A radix sort for bulk records, several times faster than qsort on millions of them. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A record's key is its first eight bytes, read as a little-endian number. */
static inline uint64_t fps_sort_key(const void *record)
{
    uint64_t key;
    memcpy(&key, record, sizeof key);
    return key;
}

/* A record for sorting things by a number. */
struct __attribute__((packed, aligned(4))) fps_keyed {
    uint64_t key;
    uint32_t item;
};

/* Sorts by ascending key; equal keys keep their order. `scratch` is as large as
 * `records`. Returns whichever of the two holds the result. */
void *fps_sort(void *records, void *scratch, size_t count, size_t record_bytes);
