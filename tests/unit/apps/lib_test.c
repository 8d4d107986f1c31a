/* Tests the library that apps share: sorting, counters, partitioning, renumbering, shuffling and
 * number formatting. */
#include "apps/lib/counters.h"
#include "apps/lib/decimal.h"
#include "apps/lib/partition.h"
#include "apps/lib/renumber.h"
#include "apps/lib/shuffle.h"
#include "apps/lib/sort.h"
#include "common/base/parallel.h"
#include "common/base/random.h"
#include "tests/support/support.h"

#include <float.h>
#include <math.h>

START_TEST(sorting_is_stable_for_any_pattern_of_bits)
{
    static const uint64_t masks[] = {0, 1, UINT64_C(0x8000000100000fff), UINT64_MAX};
    struct fps_random random = {1};
    struct fps_keyed records[3000], scratch[3000];
    for (uint32_t i = 0; i < G_N_ELEMENTS(records); i++)
        records[i] = (struct fps_keyed){fps_random_next(&random) & masks[_i], i};
    const struct fps_keyed *at = fps_sort(records, scratch, G_N_ELEMENTS(records), sizeof *at);
    for (size_t i = 1; i < G_N_ELEMENTS(records); i++)
        ck_assert(at[i - 1].key < at[i].key ||
                  (at[i - 1].key == at[i].key && at[i - 1].item < at[i].item));
}
END_TEST

static bool count_some(void *counters, G_GNUC_UNUSED size_t index, unsigned thread,
                       G_GNUC_UNUSED GError **error)
{
    for (size_t i = 0; i < 10001; i++)
        fps_counters_add(*(fps_counters *)counters, thread, i == 0 ? 0 : 2);
    return true;
}

START_TEST(counters_lose_nothing_between_threads)
{
    fps_counters counters = fps_counters_start(3, 4);
    fps_parallel_for(300, 4, count_some, &counters, NULL);
    g_autofree uint64_t *counts = fps_counters_finish(counters);
    ck_assert(counts[0] == 300 && counts[1] == 0 && counts[2] == 3000000);
}
END_TEST

START_TEST(a_hub_does_not_unbalance_the_other_units)
{
    uint64_t records[6301] = {0};
    records[_i == 0 ? 0 : 6300] = 1000000;
    struct fps_partition partition = fps_partition_units(
        &(struct fps_partition_request){records, 6301, "rows", 1, {1 << 17, 1 << 20}, 0}, NULL);
    ck_assert_uint_eq(partition.units, 64);
    ck_assert_uint_eq(partition.starts[64], 6301);
    for (size_t unit = 0; unit < partition.units; unit++)
        ck_assert_uint_le(partition.starts[unit + 1] - partition.starts[unit], 101);
    g_free(partition.starts);
}
END_TEST

START_TEST(the_number_of_units_follows_the_job_and_the_data)
{
    static const struct {
        uint32_t parameters;
        uint64_t requested, units, notes;
    } cases[] = {{5, 0, 5, 0}, {5, 3, 3, 0}, {5, 9, 5, 1}, {100, 0, 64, 0}, {1000, 0, 100, 0}};
    uint64_t records[1000] = {0};
    struct fps_plan plan = {0};
    struct fps_partition partition = fps_partition_units(
        &(struct fps_partition_request){
            records, cases[_i].parameters, "rows", 1, {10, 10}, cases[_i].requested},
        &plan);
    ck_assert_uint_eq(partition.units, cases[_i].units);
    ck_assert_uint_eq(plan.notes.count, cases[_i].notes);
    for (size_t unit = 0; unit < partition.units; unit++)
        ck_assert_uint_lt(partition.starts[unit], partition.starts[unit + 1]);
    ck_assert_uint_eq(partition.starts[partition.units], cases[_i].parameters);
    g_free(partition.starts);
    fps_plan_clear(&plan);
}
END_TEST

START_TEST(units_multiply_before_they_grow)
{
    static const uint64_t cases[][2] = {{0, 64},        {6400, 64},      {25600, 256},
                                        {409600, 4096}, {4096000, 4096}, {9000000, 9000}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        ck_assert_uint_eq(fps_default_unit_count(cases[i][0], (struct fps_unit_work){100, 1000}),
                          cases[i][1]);
}
END_TEST

START_TEST(renumbering_ranks_numbers_under_any_bound)
{
    uint32_t top = _i == 0 ? 99 : UINT32_MAX, distinct = 0;
    uint32_t numbers[] = {top, 64, 0, 64, 7, top};
    g_autofree uint32_t *found = fps_renumber(numbers, 6, (uint64_t)top + 1, &distinct);
    ck_assert_uint_eq(distinct, 4);
    ck_assert((memcmp(found, (uint32_t[]){0, 7, 64, top}, 4 * sizeof *found) == 0));
    ck_assert((memcmp(numbers, (uint32_t[]){3, 2, 0, 2, 1, 3}, sizeof numbers) == 0));
    g_free(fps_renumber(NULL, 0, (uint64_t)top + 1, &distinct));
    ck_assert_uint_eq(distinct, 0);
}
END_TEST

struct record {
    uint64_t key, payload;
};

static void route_by_key(G_GNUC_UNUSED void *context, void *records, size_t count, uint32_t *units)
{
    for (size_t i = 0; i < count; i++)
        units[i] = (uint32_t)(((struct record *)records)[i].key / 10);
}

/* Units 0 to 2 each expect ten keys with the payloads 0 to 199, and unit 3 nothing. */
static bool expect_all(void *seen, size_t unit, const void *data, size_t count, GError **error)
{
    const struct record *records = data;
    ((size_t *)seen)[unit] = count;
    for (size_t i = 0; i < count; i++)
        if (records[i].key != unit * 10 + i / 200 || records[i].payload != i % 200)
            return fps_fail(error, FPS_FAILED, "record %zu of unit %zu is out of place", i, unit);
    return true;
}

START_TEST(a_shuffle_gives_each_unit_its_records_in_order)
{
    struct fps_resources resources = {3, _i == 0 ? 1 << 30 : 0, test_path(".")};
    g_autoptr(fps_spool) spool = fps_spool_new(resources.memory_bytes, resources.spill_dir);
    for (uint64_t payload = 200; payload-- > 0;) {
        struct record block[30];
        for (uint64_t key = 0; key < 30; key++)
            block[29 - key] = (struct record){key, payload};
        ck_assert(fps_spool_add(spool, g_bytes_new(block, sizeof block), NULL, NULL));
    }
    size_t seen[4] = {1, 1, 1, 1};
    struct fps_shuffle shuffle = {sizeof(struct record), 4, seen, route_by_key, expect_all};
    g_autoptr(GError) error = NULL;
    assert_ok(fps_shuffle_records(spool, &shuffle, &resources, &error), error);
    ck_assert(seen[0] == 2000 && seen[1] == 2000 && seen[2] == 2000 && seen[3] == 0);
}
END_TEST

static void assert_as_printf(double value, int digits)
{
    char text[FPS_NUMBER_BYTES + 1];
    *fps_format_decimal(text, fps_decimal_round(value, digits)) = '\0';
    ck_assert_str_eq(text, test_format("%.*e", digits - 1, value));
}

START_TEST(numbers_are_formatted_as_by_printf)
{
    static const double edges[] = {0, 1, -1, 0.1, 1e-7, 9.9999999999, 1e22, DBL_MAX, DBL_TRUE_MIN};
    for (size_t i = 0; i < G_N_ELEMENTS(edges); i++) {
        assert_as_printf(edges[i], 2);
        assert_as_printf(edges[i], FPS_MAX_DIGITS);
    }
    struct fps_random random = {2};
    for (int power = -300; power <= 300; power++)
        assert_as_printf((fps_random_real(&random) - 0.5) * pow(10, power), 9);

    static const uint64_t counts[] = {0, 9, 10, 999, 1000, UINT64_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        char text[FPS_NUMBER_BYTES + 1];
        *fps_format_count(text, counts[i]) = '\0';
        ck_assert_str_eq(text, test_format("%" G_GUINT64_FORMAT, counts[i]));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("app library");
    TCase *tcase = test_case(suite, "library");
    tcase_add_loop_test(tcase, sorting_is_stable_for_any_pattern_of_bits, 0, 4);
    tcase_add_test(tcase, counters_lose_nothing_between_threads);
    tcase_add_loop_test(tcase, a_hub_does_not_unbalance_the_other_units, 0, 2);
    tcase_add_loop_test(tcase, the_number_of_units_follows_the_job_and_the_data, 0, 5);
    tcase_add_test(tcase, units_multiply_before_they_grow);
    tcase_add_loop_test(tcase, renumbering_ranks_numbers_under_any_bound, 0, 2);
    tcase_add_loop_test(tcase, a_shuffle_gives_each_unit_its_records_in_order, 0, 2);
    tcase_add_test(tcase, numbers_are_formatted_as_by_printf);
    return suite;
}
