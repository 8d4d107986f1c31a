/* Tests that a gzip file gives exactly its contents, or is refused by name. */
#include "common/base/random.h"
#include "common/input/source/decompressor.h"
#include "tests/support/support.h"

#include <zlib.h>

static GString *random_text(uint64_t seed, size_t lines)
{
    struct fps_random random = {seed};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < lines; i++)
        g_string_append_printf(text, "%d %d\n", (int)fps_random_below(&random, 1000),
                               (int)fps_random_below(&random, 1000));
    return text;
}

/* `header` may be NULL. */
static void append_member(GString *file, const char *text, size_t size_bytes, int level,
                          gz_header *header)
{
    z_stream stream = {.next_in = (Bytef *)text, .avail_in = (uInt)size_bytes};
    g_assert(deflateInit2(&stream, level, Z_DEFLATED, MAX_WBITS + 16, 8, 0) == Z_OK);
    deflateSetHeader(&stream, header);
    size_t start = file->len;
    stream.avail_out = (uInt)deflateBound(&stream, size_bytes) + 64;
    stream.next_out = (Bytef *)g_string_set_size(file, start + stream.avail_out)->str + start;
    g_assert(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    g_string_truncate(file, start + stream.total_out);
    deflateEnd(&stream);
}

static GString *gzipped(const GString *text, int level)
{
    GString *file = g_string_new(NULL);
    append_member(file, text->str, text->len, level, NULL);
    return file;
}

static fps_source *source_of(const GString *file)
{
    static char *paths[2];
    static struct fps_input input = {.path = paths};
    static struct fps_resources resources = {.threads = 1};
    paths[0] = (char *)test_path("in.gz");
    g_assert(g_file_set_contents_full(paths[0], file->str, (gssize)file->len, 0, 0600, NULL));
    return fps_source_open(&input, &resources, NULL);
}

/* Reads `step` bytes at a time. NULL if the file is refused. */
static GString *contents(const GString *file, size_t step, GError **error)
{
    g_autoptr(fps_source) source = source_of(file);
    g_autoptr(fps_decompressor) decompressor =
        fps_decompressor_open(fps_source_file_at(source, 0), error);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t got = step, size = 0; got == step; g_string_truncate(text, size += got))
        if (decompressor == NULL ||
            !fps_decompressor_read(decompressor, g_string_set_size(text, size + step)->str + size,
                                   step, &got, error))
            return NULL;
    return g_steal_pointer(&text);
}

static void assert_contents(const GString *file, const GString *expected)
{
    static const size_t steps[] = {1, 784, 64 << 10, 1 << 20};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GString) text = contents(file, steps[i], &error);
        assert_ok(text != NULL, error);
        ck_assert(g_string_equal(text, expected));
    }
}

static void assert_damaged(const GString *file)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) text = contents(file, 4096, &error);
    ck_assert_ptr_null(text);
    assert_error(error, FPS_INVALID, "in.gz: the compressed data is truncated or damaged");
}

/* As bgzip writes them: each has an extra field, and the last is empty. */
START_TEST(members_are_read_in_turn_whatever_their_sizes_and_padding)
{
    g_autoptr(GString) text = random_text(1, 50000);
    g_autoptr(GString) file = g_string_new(NULL);
    gz_header header = {.extra = (Bytef *)"BC\2\0\0\0", .extra_len = 6};
    append_member(file, "", 0, 6, NULL);
    for (size_t at = 0; at < text->len; at += 65280)
        append_member(file, text->str + at, MIN(text->len - at, 65280), 6, &header);
    append_member(file, "", 0, 6, &header);
    assert_contents(file, text);
    for (int i = 0; i < 100000; i++)
        g_string_append_c(file, '\0');
    assert_contents(file, text);
    g_string_append(file, "1 2\n");
    assert_damaged(file);
}
END_TEST

START_TEST(a_file_that_is_cut_anywhere_or_has_more_after_it_is_refused)
{
    g_autoptr(GString) text = random_text(2, 50);
    g_autoptr(GString) file = gzipped(text, 6);
    g_autoptr(GString) longer = g_string_new_len(file->str, (gssize)file->len);
    assert_damaged(g_string_append_c(longer, '\x1f'));
    assert_damaged(g_string_append_c(g_string_truncate(longer, file->len), '\n'));
    while (file->len > 2)
        assert_damaged(g_string_truncate(file, file->len - 1));
}
END_TEST

START_TEST(a_file_that_was_compressed_twice_has_both_checksums_checked)
{
    g_autoptr(GString) text = random_text(3, 30000);
    g_autoptr(GString) once = gzipped(text, 6);
    g_autoptr(GString) twice = gzipped(once, 6);
    assert_contents(twice, text);
    twice->str[twice->len - 8] ^= 1;
    assert_damaged(twice);
    once->str[once->len - 8] ^= 1;
    g_autoptr(GString) inner_damage = gzipped(once, 6);
    assert_damaged(inner_damage);
}
END_TEST

static bool gzip_accepts(void)
{
    int status = 0;
    g_assert(g_spawn_sync(NULL, (char **)FPS_WORDS("gzip", "-t", test_path("in.gz")), NULL,
                          G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL, NULL,
                          &status, NULL));
    return status == 0;
}

/* A third of the flips are in the header and the trailer. A file without the magic is no gzip. */
START_TEST(a_flipped_bit_is_refused_exactly_when_gzip_refuses_it)
{
    struct fps_random random = {(uint64_t)_i};
    g_autoptr(GString) text = random_text(4, 300);
    g_autoptr(GString) file = gzipped(text, _i);
    for (int flips = 0; flips < 150; flips++) {
        size_t edge = fps_random_below(&random, 16);
        size_t at = flips % 3 != 0 ? 2 + fps_random_below(&random, file->len - 2)
                    : edge < 8     ? 2 + edge
                                   : file->len - 16 + edge;
        uint8_t bit = (uint8_t)(1 << fps_random_below(&random, 8));
        ((uint8_t *)file->str)[at] ^= bit;
        g_autoptr(GString) read = contents(file, 4096, NULL);
        ck_assert_msg(gzip_accepts() ? read != NULL && g_string_equal(read, text) : read == NULL,
                      "seed %d, byte %zu, bit 0x%x", _i, at, bit);
        ((uint8_t *)file->str)[at] ^= bit;
    }
}
END_TEST

START_TEST(a_bad_record_is_blamed_on_damage_only_if_there_is_some)
{
    g_autoptr(GString) text = random_text(5, 50000);
    g_autoptr(GString) file = gzipped(text, 0);
    ((uint8_t *)file->str)[100] ^= (uint8_t)_i;
    g_autoptr(fps_source) source = source_of(file);
    g_autoptr(GError) error = NULL;
    fps_set_error(&error, FPS_INVALID, "%s:9: a bad record", test_path("in.gz"));
    fps_source_blame_damage(source, &error);
    assert_error(error, FPS_INVALID, _i ? "damaged (incorrect data check)" : "a bad record");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gzip");
    TCase *all = test_case(suite, "gzip");
    tcase_add_test(all, members_are_read_in_turn_whatever_their_sizes_and_padding);
    tcase_add_test(all, a_file_that_is_cut_anywhere_or_has_more_after_it_is_refused);
    tcase_add_test(all, a_file_that_was_compressed_twice_has_both_checksums_checked);
    tcase_add_loop_test(all, a_flipped_bit_is_refused_exactly_when_gzip_refuses_it, 0, 3);
    tcase_add_loop_test(all, a_bad_record_is_blamed_on_damage_only_if_there_is_some, 0, 2);
    return suite;
}
