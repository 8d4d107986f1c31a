/* Tests the index of a sparse shard against a plain array. */
#include "common/base/random.h"
#include "server/table/rows.h"
#include "tests/support/support.h"

enum {
    MAX_KEYS = 30000, /* enough for memory that is mapped */
    BATCH = 100,
};

static const struct fps_sharding sharding = {
    "keys", FPS_I64, .sparse = true, .interleaved = true, .width = 1, .shards = 1};
static struct fps_rows rows;
static uint64_t keys[MAX_KEYS];
static int64_t inserts[MAX_KEYS]; /* since the key's last removal; its row has the same */

static int64_t *value_of(size_t row)
{
    return fps_column_at(fps_rows_view(&rows, 0), row);
}

static void insert_some(struct fps_random *random, size_t key_count)
{
    uint64_t batch[BATCH];
    uint32_t found[BATCH];
    size_t count = 1 + fps_random_below(random, MIN(BATCH, key_count));
    for (size_t i = 0; i < count; i++) {
        size_t index = fps_random_below(random, key_count);
        batch[i] = keys[index];
        inserts[index]++;
    }
    bool inserted = fps_rows_insert(&rows, batch, count, found);
    g_assert(inserted);
    for (size_t i = 0; i < count; i++)
        ++*value_of(found[i]);
}

static void remove_key(size_t index)
{
    uint32_t row = fps_rows_remove(&rows, keys[index]);
    g_assert((row != FPS_NO_ROW) == (inserts[index] > 0));
    inserts[index] = 0;
}

static void check_all(size_t key_count)
{
    static uint32_t found[MAX_KEYS];
    ck_assert_uint_eq(fps_rows_find(&rows, keys, key_count, found), key_count - rows.count);
    for (size_t i = 0; i < key_count; i++) {
        g_assert_cmpint(found[i] != FPS_NO_ROW ? *value_of(found[i]) : 0, ==, inserts[i]);
        g_assert(found[i] == FPS_NO_ROW || fps_rows_key(&rows, found[i]) == keys[i]);
    }
}

static const size_t key_counts[] = {2, 5, 40, 1000, MAX_KEYS};

/* The shard grows and shrinks twice. */
START_TEST(every_key_keeps_its_row_through_inserts_and_removals)
{
    size_t key_count = key_counts[_i], steps = MAX(key_count / 20, 300);
    struct fps_random random = {(uint64_t)_i};
    for (size_t i = 0; i < key_count; i++)
        keys[i] = i < 2 ? -i : i % 2 ? i << 40 : fps_random_next(&random);
    ck_assert(fps_rows_init(&rows, &sharding, 0));
    for (int cycle = 0; cycle < 2; cycle++) {
        for (size_t step = 0; step < steps; step++) {
            insert_some(&random, key_count);
            for (size_t n = fps_random_below(&random, MIN(BATCH / 2, key_count)); n > 0; n--)
                remove_key(fps_random_below(&random, key_count));
            if (step % (steps / 20) == 0)
                check_all(key_count);
        }
        for (size_t i = 0; i < key_count; i++) {
            remove_key(i);
            if (i % (key_count / 10 + 1) == 0)
                check_all(key_count);
        }
        ck_assert(rows.count == 0 && rows.capacity < 8 && rows.place_bits < 8);
    }
    fps_rows_clear(&rows);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sparse index");
    tcase_add_loop_test(test_case(suite, "all"),
                        every_key_keeps_its_row_through_inserts_and_removals, 0,
                        G_N_ELEMENTS(key_counts));
    return suite;
}
