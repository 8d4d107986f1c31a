#include "apps/lib/renumber.h"

#include "apps/lib/sort.h"

#include <glib.h>

/* A table with a slot for each possible number is faster than a sort while it is small, or well
 * filled. Otherwise the faults of its pages cost far more. */
enum {
    SMALL_TABLE_SLOTS = 1 << 17,
    MAX_SLOTS_PER_NUMBER = 4,
};

static uint32_t rank_by_table(uint32_t *numbers, size_t count, uint64_t bound, uint32_t *found)
{
    size_t words = bound / 64 + 1;
    g_autofree uint64_t *seen = g_new0(uint64_t, words);
    g_autofree uint32_t *ranks = g_new(uint32_t, bound + 1);
    uint32_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        seen[numbers[i] / 64] |= UINT64_C(1) << numbers[i] % 64;
    for (size_t word = 0; word < words; word++) {
        for (uint64_t bits = seen[word]; bits != 0; bits &= bits - 1, distinct++) {
            found[distinct] = (uint32_t)word * 64 + (uint32_t)__builtin_ctzll(bits);
            ranks[found[distinct]] = distinct;
        }
    }
    for (size_t i = 0; i < count; i++)
        numbers[i] = ranks[numbers[i]];
    return distinct;
}

static uint32_t rank_by_sort(uint32_t *numbers, size_t count, uint32_t *found)
{
    g_autofree struct fps_keyed *space = g_new(struct fps_keyed, 2 * count + 1);
    for (size_t i = 0; i < count; i++)
        space[i] = (struct fps_keyed){numbers[i], (uint32_t)i};
    const struct fps_keyed *sorted = fps_sort(space, space + count, count, sizeof *space);
    uint32_t distinct = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || sorted[i].key != sorted[i - 1].key)
            found[distinct++] = (uint32_t)sorted[i].key;
        numbers[sorted[i].item] = distinct - 1;
    }
    return distinct;
}

uint32_t *fps_renumber(uint32_t *numbers, size_t count, uint64_t bound, uint32_t *distinct)
{
    uint32_t *found = g_new(uint32_t, MIN(bound, count) + 1);
    *distinct = bound <= MAX(SMALL_TABLE_SLOTS, MAX_SLOTS_PER_NUMBER * count)
                    ? rank_by_table(numbers, count, bound, found)
                    : rank_by_sort(numbers, count, found);
    return g_renew(uint32_t, found, (size_t)*distinct + 1);
}
