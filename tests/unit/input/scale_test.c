/* Tests input of many blocks: nothing may depend on the threads, the memory budget or where a block
 * ends. */
#include "common/input/text/lines.h"
#include "tests/unit/input/graph_fixture.h"

#include <inttypes.h>

enum {
    LINES = 150000,
    VERTICES = 20000,
};

/* Small and sparse numbers, 64-bit numbers, leading zeros and words. */
static char *id_of(uint64_t vertex, uint64_t spread)
{
    switch (vertex % 8) {
    case 1:
        return g_strdup_printf("%" PRIu64, fps_mix64(vertex));
    case 2:
        return g_strdup_printf("0%" PRIu64, vertex);
    case 3:
        return g_strdup_printf("%" PRIx64 "é", vertex);
    default:
        return g_strdup_printf("%" PRIu64, vertex * spread);
    }
}

static int compare_ids(const char *a, const char *b)
{
    return strlen(a) != strlen(b) ? (int)strlen(a) - (int)strlen(b) : strcmp(a, b);
}

static int compare_pairs(const void *first, const void *second)
{
    char *const *a = *(char **const *)first, *const *b = *(char **const *)second;
    return compare_ids(a[0], b[0]) != 0 ? compare_ids(a[0], b[0]) : compare_ids(a[1], b[1]);
}

/* Writes a random graph, and gives its arcs in canonical order. */
static const char *write_graph(uint64_t spread)
{
    struct fps_random random = {1};
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GString) text = g_string_new("source target\n");
    for (int i = 0; i < LINES; i++) {
        char **pair = g_new0(char *, 3);
        pair[0] = id_of(fps_random_below(&random, VERTICES), spread);
        pair[1] = id_of(fps_random_below(&random, VERTICES), spread);
        g_string_append_printf(text, "%s %s\n", pair[0], pair[1]);
        g_ptr_array_add(pairs, pair);
    }
    test_write("g.txt", text->str);
    g_ptr_array_sort(pairs, compare_pairs);
    g_string_truncate(text, 0);
    for (unsigned i = 0; i < pairs->len; i++) {
        char **pair = pairs->pdata[i];
        g_string_append_printf(text, "%s%s>%s", i > 0 ? " " : "", pair[0], pair[1]);
    }
    return test_format("%s", text->str);
}

START_TEST(the_graph_is_the_same_on_any_threads_and_budget)
{
    const char *expected = write_graph(_i == 0 ? 1 : 7919);
    const struct read_options variants[] = {{.threads = 1}, {.threads = 5, .memory_bytes = 600000}};
    for (size_t i = 0; i < G_N_ELEMENTS(variants); i++) {
        struct read_result read_result = read_path(test_path("g.txt"), variants[i]);
        ck_assert_pstr_eq(read_result.error, NULL);
        ck_assert(strcmp(read_result.arcs, expected) == 0);
        ck_assert(g_file_test(test_path("spill"), G_FILE_TEST_EXISTS) == (i == 1));
    }
}
END_TEST

static const char *repeat(const char *line, int count)
{
    g_autoptr(GString) text = g_string_new(NULL);
    while (count-- > 0)
        g_string_append(text, line);
    return test_format("%s", text->str);
}

START_TEST(the_first_bad_line_in_the_file_is_reported)
{
    /* The first bad line ends a block, so that other threads reach their bad lines sooner. */
    const char *text = test_format("%s%s", repeat("1 2\n", 147400), repeat("bad\n", LINES));
    for (int attempt = 0; attempt < 10; attempt++)
        assert_refused(read_text(text, (struct read_options){.threads = 4}),
                       "g.txt:147401: \"bad\"");
    struct read_result read_result =
        read_text(text, (struct read_options){"'on_error': 'skip'", .threads = 4});
    ck_assert(read_result.read == 147400 && read_result.skipped == LINES);
    assert_contains(read_result.notes, "line 147401:");
}
END_TEST

START_TEST(bad_text_far_down_has_its_line)
{
    const char *good = repeat("1 2\n", LINES);
    assert_refused(read_text(test_format("%s\xe9 1\n", good), (struct read_options){0}),
                   "g.txt:150001: byte 0xe9");
    assert_refused(read_text(test_format("%s3\n\xe9 1\n", good), (struct read_options){0}),
                   "g.txt:150001: \"3\"");
}
END_TEST

START_TEST(quoted_newlines_that_start_late_survive_block_ends)
{
    const char *text =
        test_format("%s%s", repeat("1,2\n", LINES), repeat("3,4,\"5,6\n7,8\n\"\"9\n\"\n", LINES));
    struct read_result read_result = read_text(text, (struct read_options){.threads = 3});
    ck_assert_pstr_eq(read_result.error, NULL);
    ck_assert_str_eq(read_result.ids, "1 2 3 4");
    ck_assert_uint_eq(read_result.read, (uint64_t)2 * LINES);
    assert_refused(read_text(test_format("%sbad\n", text), (struct read_options){0}),
                   "g.txt:750001:");
}
END_TEST

START_TEST(a_header_is_found_below_long_comments)
{
    const char *text = test_format("%sto,from\n1,2\n", repeat("# a comment\n", LINES));
    assert_arcs(read_text(text, (struct read_options){0}), "2>1");
}
END_TEST

START_TEST(a_line_may_be_longer_than_a_block)
{
    const char *text = test_format("%s1%s\n4\n", repeat("5 6\n", 30), repeat(" 2 3", LINES));
    struct read_result read_result =
        read_text(text, (struct read_options){.settings = "'format': 'adjacency'"});
    ck_assert_str_eq(read_result.ids, "1 2 3 4 5 6");
    ck_assert_uint_eq(strlen(read_result.arcs), (2 * LINES + 30) * strlen("1>2 ") - 1);
}
END_TEST

START_TEST(lines_and_ids_have_limits)
{
    g_autofree char *endless = g_strnfill(FPS_MAX_LINE_BYTES + 1, 'x');
    assert_refused(read_text(endless, (struct read_options){0}), "no record ends within 64 MiB");
    const char *text = test_format("1 2\n1 %.*s\n", FPS_MAX_ID_BYTES + 1, endless);
    assert_refused(read_text(text, (struct read_options){0}), "is over the 4096 bytes of an id");
}
END_TEST

START_TEST(numbers_are_rounded_as_strtod_does)
{
    struct fps_random random = {2};
    for (int i = 0; i < 20000; i++) {
        double exact = fps_random_real(&random) * (double)(1 << i % 30), value = 0;
        g_autofree char *text = g_strdup_printf("%.*f", i % 17, i % 2 == 0 ? exact : -exact);
        if (!fps_field_real((struct fps_field){text, strlen(text)}, '.', &value) ||
            value != g_ascii_strtod(text, NULL))
            ck_abort_msg("%s was read as %.17g", text, value);
    }
}
END_TEST

START_TEST(packed_ids_come_back_and_damaged_ones_do_not)
{
    g_autoptr(fps_ids) ids = fps_ids_new_sequence(3);
    g_autoptr(GBytes) blob = fps_ids_pack(ids, (const uint32_t[]){2, 0, 1});
    g_autoptr(fps_ids) back = fps_ids_unpack(blob, NULL);
    ck_assert_uint_eq(fps_ids_find(back, "3", 1), 0);
    ck_assert_uint_eq(fps_ids_find(back, "03", 2), FPS_NO_ID);
    ck_assert_int_gt(fps_ids_compare(back, 0, 1), 0);
    for (size_t size = 0; size < g_bytes_get_size(blob); size++) {
        g_autoptr(GBytes) cut = g_bytes_new(g_bytes_get_data(blob, NULL), size);
        ck_assert_ptr_null(fps_ids_unpack(cut, NULL));
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("input at scale");
    TCase *scale = test_case(suite, "scale");
    tcase_add_loop_test(scale, the_graph_is_the_same_on_any_threads_and_budget, 0, 2);
    tcase_add_test(scale, the_first_bad_line_in_the_file_is_reported);
    tcase_add_test(scale, bad_text_far_down_has_its_line);
    tcase_add_test(scale, quoted_newlines_that_start_late_survive_block_ends);
    tcase_add_test(scale, a_header_is_found_below_long_comments);
    tcase_add_test(scale, a_line_may_be_longer_than_a_block);
    tcase_add_test(scale, lines_and_ids_have_limits);
    tcase_add_test(scale, numbers_are_rounded_as_strtod_does);
    tcase_add_test(scale, packed_ids_come_back_and_damaged_ones_do_not);
    return suite;
}
