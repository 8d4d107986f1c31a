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
    size_t *next_positions; /* for each digit */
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

/* Takes the next output position for the digit of each record. A batch loads all its keys before it
 * stores anything, because many hosts do not let a load pass a store whose address is not yet
 * known. */
SPECIALIZED void take_positions(struct pass pass, size_t first, size_t count, size_t *positions)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        positions[i] =
            (fps_sort_key(pass.from + (first + i) * pass.record_bytes) >> pass.shift) % DIGITS;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        positions[i] = pass.next_positions[positions[i]]++;
}

SPECIALIZED void move_batch(struct pass pass, size_t first, size_t count)
{
    size_t positions[BATCH];
    take_positions(pass, first, count, positions);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        memcpy(pass.to + positions[i] * pass.record_bytes,
               pass.from + (first + i) * pass.record_bytes, pass.record_bytes);
}

SPECIALIZED void sort_by_digit(const char *from, char *to, size_t count, size_t record_bytes,
                               int shift)
{
    size_t next_positions[DIGITS] = {0};
    struct pass pass = {from, to, record_bytes, shift, next_positions};
    size_t batched = count - count % BATCH;
    size_t unused[BATCH];
    for (size_t i = 0; i < batched; i += BATCH)
        take_positions(pass, i, BATCH, unused);
    for (size_t i = batched; i < count; i++)
        take_positions(pass, i, 1, unused);

    for (size_t digit = 0, position = 0; digit < DIGITS; digit++) {
        size_t taken = next_positions[digit];
        next_positions[digit] = position;
        position += taken;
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
