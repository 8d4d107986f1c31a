#include "apps/lib/sort.h"

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
    BATCH = 8,
};

struct pass {
    const char *from;
    char *to;
    size_t record_bytes;
    int shift;
    size_t *next_places; /* for each digit */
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

/* Takes the next place for the digit of each record. A batch loads all its keys before it stores
 * anything, because many hosts do not let a load pass a store whose address is not yet known. */
SPECIALIZED void take_places(struct pass pass, size_t first, size_t count, size_t *places)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        places[i] =
            (fps_sort_key(pass.from + (first + i) * pass.record_bytes) >> pass.shift) % DIGITS;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        places[i] = pass.next_places[places[i]]++;
}

SPECIALIZED void move_batch(struct pass pass, size_t first, size_t count)
{
    size_t places[BATCH];
    take_places(pass, first, count, places);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        memcpy(pass.to + places[i] * pass.record_bytes, pass.from + (first + i) * pass.record_bytes,
               pass.record_bytes);
}

SPECIALIZED void sort_by_digit(const char *from, char *to, size_t count, size_t record_bytes,
                               int shift)
{
    size_t next_places[DIGITS] = {0};
    struct pass pass = {from, to, record_bytes, shift, next_places};
    size_t batched = count - count % BATCH;
    size_t unused[BATCH];
    for (size_t i = 0; i < batched; i += BATCH)
        take_places(pass, i, BATCH, unused);
    for (size_t i = batched; i < count; i++)
        take_places(pass, i, 1, unused);

    for (size_t digit = 0, place = 0; digit < DIGITS; digit++) {
        size_t taken = next_places[digit];
        next_places[digit] = place;
        place += taken;
    }
    for (size_t i = 0; i < batched; i += BATCH)
        move_batch(pass, i, BATCH);
    for (size_t i = batched; i < count; i++)
        move_batch(pass, i, 1);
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
    case 16:
        return sort(records, scratch, count, 16);
    default:
        return sort(records, scratch, count, record_bytes);
    }
}
