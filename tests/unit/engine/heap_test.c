/* The heap of flexpsctl, called by its own names. */
#include "common/base/parallel.h"
#include "common/base/random.h"
#include "common/os/memory/heap.h"
#include "common/os/memory/heap_budget.h"
#include "common/os/memory/heap_files.h"
#include "tests/support/support.h"

enum {
    BUDGET_BYTES = 4 << 20,
    SMALL_ALLOWANCE_BYTES = 9 << 20,
    THREADS = 4,
    SLOTS = 64,
};

static void set_budget(void)
{
    fps_heap_set_spill_dir(test_path("."));
    fps_heap_budget_set(BUDGET_BYTES);
}

struct block {
    uint8_t *data;
    size_t size_bytes;
    uint8_t fill;
};

static bool is_filled(const uint8_t *data, size_t size_bytes, uint8_t fill)
{
    return size_bytes == 0 || (data[0] == fill && memcmp(data, data + 1, size_bytes - 1) == 0);
}

static void replace(struct block *block, struct fps_random *random)
{
    size_t size_bytes = fps_random_below(random, UINT64_C(2) << fps_random_below(random, 21));
    g_assert(is_filled(block->data, block->size_bytes, block->fill));
    if (fps_random_below(random, 2) == 0) {
        block->data = fps_heap_realloc(block->data, size_bytes);
        g_assert(is_filled(block->data, MIN(block->size_bytes, size_bytes), block->fill));
    } else {
        size_t alignment = (size_t)1 << fps_random_below(random, 13);
        fps_heap_free(block->data);
        block->data = fps_heap_alloc(size_bytes, alignment, true);
        g_assert((uintptr_t)block->data % MAX(alignment, 16) == 0);
        g_assert(is_filled(block->data, size_bytes, 0));
    }
    g_assert(fps_heap_size_bytes(block->data) >= size_bytes);
    block->size_bytes = size_bytes;
    block->fill = (uint8_t)(1 + fps_random_below(random, 255));
    memset(block->data, block->fill, size_bytes);
}

static bool churn(void *blocks, size_t index, G_GNUC_UNUSED unsigned thread,
                  G_GNUC_UNUSED GError **error)
{
    struct fps_random random = {index + 1};
    for (int i = 0; i < 2000; i++)
        replace((struct block *)blocks + index * SLOTS + fps_random_below(&random, SLOTS), &random);
    return true;
}

START_TEST(blocks_keep_their_bytes_in_memory_and_in_files)
{
    set_budget();
    struct block blocks[THREADS * SLOTS] = {0};
    fps_parallel_for(THREADS, THREADS, churn, blocks, NULL);
    ck_assert_uint_gt(fps_heap_files_used_bytes(), BUDGET_BYTES);
    ck_assert_uint_le(fps_heap_budget_used_bytes(), BUDGET_BYTES + (1 << 20));
    for (size_t i = 0; i < G_N_ELEMENTS(blocks); i++)
        fps_heap_free(blocks[i].data);
    ck_assert_uint_eq(fps_heap_files_used_bytes(), 0);
    ck_assert(fps_heap_budget_has_room());
}
END_TEST

START_TEST(masses_of_small_blocks_are_spilled_too)
{
    set_budget();
    g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(fps_heap_free);
    while (blocks->len < 500000)
        g_ptr_array_add(blocks, fps_heap_alloc(40, 1, false));
    ck_assert_uint_le(fps_heap_budget_used_bytes(), BUDGET_BYTES + SMALL_ALLOWANCE_BYTES);
    ck_assert(!fps_heap_budget_has_room());
}
END_TEST

START_TEST(an_absurd_size_gives_null_and_keeps_the_block)
{
    ck_assert_ptr_null(fps_heap_alloc(SIZE_MAX, 1, false));
    void *data = fps_heap_alloc(10, 1, false);
    ck_assert_ptr_null(fps_heap_realloc(data, SIZE_MAX - 3));
    ck_assert_uint_eq(fps_heap_size_bytes(data), 10);
    fps_heap_free(data);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("heap");
    TCase *tcase = test_case(suite, "blocks");
    const struct test_skip *skip = test_under_sanitizer("it replaces glibc's allocator");
    test_add_unless(skip, tcase, blocks_keep_their_bytes_in_memory_and_in_files);
    test_add_unless(skip, tcase, masses_of_small_blocks_are_spilled_too);
    test_add_unless(skip, tcase, an_absurd_size_gives_null_and_keeps_the_block);
    return suite;
}
