#include "apps/sort.h"

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
};

/* Inlined so that the usual record sizes become constants, and their copies single moves. */
#define SPECIALIZED static inline __attribute__((always_inline))

SPECIALIZED uint64_t varying_bits(const char *records, size_t count, size_t record_bytes)
{
    uint64_t bits = 0;
    for (size_t i = 1; i < count; i++)
        bits |= fps_sort_key(records) ^ fps_sort_key(records + i * record_bytes);
    return bits;
}

SPECIALIZED void sort_by_digit(const char *from, char *to, size_t count, size_t record_bytes,
                               int shift)
{
    const char *end = from + count * record_bytes;
    size_t places[DIGITS] = {0};
    for (const char *record = from; record < end; record += record_bytes)
        places[(fps_sort_key(record) >> shift) % DIGITS]++;
    for (size_t digit = 0, place = 0; digit < DIGITS; digit++) {
        size_t size_bytes = places[digit] * record_bytes;
        places[digit] = place;
        place += size_bytes;
    }
    for (const char *record = from; record < end; record += record_bytes) {
        size_t *place = &places[(fps_sort_key(record) >> shift) % DIGITS];
        size_t at = *place;
        *place = at + record_bytes;
        memcpy(to + at, record, record_bytes);
    }
}

/* Least significant digit first, skipping the bits in which all keys agree. */
SPECIALIZED void *sort(char *from, char *to, size_t count, size_t record_bytes)
{
    uint64_t unsorted = varying_bits(from, count, record_bytes);
    while (unsorted != 0) {
        int shift = __builtin_ctzll(unsorted);
        sort_by_digit(from, to, count, record_bytes, shift);
        unsorted &= ~((uint64_t)(DIGITS - 1) << shift);
        char *spare = from;
        from = to;
        to = spare;
    }
    return from;
}

void *fps_sort(void *records, void *scratch, size_t count, size_t record_bytes)
{
    switch (record_bytes) {
    case 8:
        return sort(records, scratch, count, 8);
    case 12:
        return sort(records, scratch, count, 12);
    default:
        return sort(records, scratch, count, record_bytes);
    }
}
