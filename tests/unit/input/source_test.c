/* Tests input sources (folders, globs, pipes and compressed files) and their fingerprints. */
#include "tests/unit/input/graph_fixture.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <unistd.h>

static const struct read_options defaults = {0};

START_TEST(a_folder_is_read_without_its_hidden_and_marker_files)
{
    test_write("d/part-0", "1 2\n");
    test_write("d/part-1", "");
    test_write("d/day=2/part-0", "2,3\n");
    test_write("d/_SUCCESS", "8 9\n");
    test_write("d/.part-0.crc", "\xff");
    assert_arcs(read_path("d", defaults), "1>2 2>3");
    assert_arcs(read_path("d/*", defaults), "1>2 2>3");
    assert_arcs(
        read_path(NULL, (struct read_options){.settings = "'path': ['d/part-0', 'd/_SUCCESS']"}),
        "1>2 8>9");
}
END_TEST

START_TEST(a_name_that_exists_is_never_a_glob)
{
    test_write("run[1]/a[1].txt", "1 2\n");
    test_write("run[1]/a1.txt", "3 4\n");
    test_write("run1/a1.txt", "5 6\n");
    assert_arcs(read_path("run[1]/a[1].txt", defaults), "1>2");
    assert_arcs(read_path("run[1]/a*.txt", defaults), "1>2 3>4");
}
END_TEST

START_TEST(nothing_to_read_is_an_error)
{
    test_write("d/_SUCCESS", "");
    assert_refused(read_path("absent", defaults), "absent: No such file");
    assert_refused(read_path("*.csv", defaults), "no file matches");
    assert_refused(read_path("d", defaults), "no files to read");
}
END_TEST

START_TEST(columns_are_matched_by_name_across_files)
{
    test_write("known/a", "source,target\n1,2\n");
    test_write("known/b", "TARGET,SOURCE\n4,3\n");
    test_write("known/c", "6,5\n");
    assert_arcs(read_path("known", defaults), "1>2 3>4 5>6");
    test_write("unknown/a", "p,q\na,b\n");
    test_write("unknown/b", "Q,P\nd,c\n");
    assert_arcs(read_path("unknown", (struct read_options){.settings = "'header': true"}),
                "a>b c>d");
    test_write("unknown/c", "f,e\n");
    assert_refused(read_path("unknown", (struct read_options){.settings = "'header': true"}),
                   "c:1:");
    assert_arcs(
        read_path("unknown", (struct read_options){.settings = "'columns': {'source': 'p'}"}),
        "a>b c>d e>f");
}
END_TEST

START_TEST(notes_stay_few_and_name_no_file)
{
    for (int i = 0; i < 100; i++)
        test_write(test_format("d/part-%d", i), test_format("left%d,right%d\n1,2\n", i, i));
    struct read_result read_result = read_path("d", defaults);
    g_auto(GStrv) notes = g_strsplit(read_result.notes, "\n", -1);
    ck_assert_uint_lt(g_strv_length(notes), 20);
    ck_assert_ptr_null(strstr(read_result.notes, "part-"));
}
END_TEST

static int pipe_with(const char *text)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_gt(write(ends[1], text, strlen(text)), 0);
    close(ends[1]);
    return ends[0];
}

START_TEST(pipes_and_stdin_are_read)
{
    assert_arcs(read_path(test_format("/dev/fd/%d", pipe_with("1 2\n")), defaults), "1>2");
    dup2(pipe_with("1 2\n3\n"), STDIN_FILENO);
    assert_refused(read_path("-", defaults), "stdin:2:");
}
END_TEST

static const char *const filters[] = {"gzip", "bzip2", "xz", "zstd"};

static void append_compressed(GByteArray *file, const char *filter, const char *text)
{
    uint8_t packed[1024];
    size_t size = 0;
    struct archive *archive = archive_write_new();
    archive_write_add_filter_by_name(archive, filter);
    archive_write_set_format_raw(archive);
    archive_write_set_bytes_in_last_block(archive, 1);
    archive_write_open_memory(archive, packed, sizeof packed, &size);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_write_header(archive, entry);
    archive_write_data(archive, text, strlen(text));
    archive_entry_free(entry);
    ck_assert_int_eq(archive_write_free(archive), ARCHIVE_OK);
    g_byte_array_append(file, packed, (unsigned)size);
}

START_TEST(concatenated_streams_are_read_and_truncated_ones_refused)
{
    g_autoptr(GByteArray) file = g_byte_array_new();
    append_compressed(file, filters[_i], "1 2\n3");
    size_t first_bytes = file->len;
    append_compressed(file, filters[_i], "4 5\n");
    struct read_result whole = read_path(test_write_bytes("g", file->data, file->len), defaults);
    assert_arcs(whole, "1>2 34>5");
    assert_contains(whole.notes, filters[_i]);
    for (size_t size = first_bytes + 1; size < file->len; size++) {
        const char *cut = test_write_bytes(test_format("cut-%zu", size), file->data, size);
        assert_refused(read_path(cut, defaults), "truncated");
    }
}
END_TEST

START_TEST(an_empty_compressed_file_is_just_empty)
{
    g_autoptr(GByteArray) file = g_byte_array_new();
    append_compressed(file, filters[_i], "");
    test_write_bytes("d/a", file->data, file->len);
    test_write("d/b", "1 2\n");
    assert_arcs(read_path("d", defaults), "1>2");
}
END_TEST

static const char *fingerprint(const char *path, const char *settings, unsigned threads)
{
    struct fps_input input = {0};
    ck_assert_pstr_eq(parse_input(path, settings, &input), NULL);
    struct fps_resources resources = {threads, 0, test_path("spill")};
    fps_source *source = fps_source_open(&input, &resources, NULL);
    struct fps_digest digest;
    ck_assert(source != NULL && fps_source_fingerprint(source, &digest, NULL));
    fps_source_free(source);
    fps_settings_clear(fps_input_settings, &input);
    return test_format("%s", fps_digest_text(&digest).hex);
}

START_TEST(the_fingerprint_follows_content_and_settings_alone)
{
    size_t size = 9 << 20;
    g_autofree char *text = g_strnfill(size, 'x');
    const char *first = fingerprint(test_write("a", text), NULL, 1);
    ck_assert_str_eq(fingerprint(test_write("b", text), NULL, 3), first);
    ck_assert_str_ne(fingerprint("a", "'header': false", 1), first);
    text[size - 1] = 'y';
    ck_assert_str_ne(fingerprint(test_write("a", text), NULL, 1), first);
    ck_assert_str_eq(fingerprint(test_format("/dev/fd/%d", pipe_with("1 2")), NULL, 1),
                     fingerprint(test_write("c", "1 2"), NULL, 1));
}
END_TEST

START_TEST(a_file_that_changes_is_noticed)
{
    struct fps_input input = {0};
    parse_input(test_write("g", "1 2\n"), NULL, &input);
    struct fps_resources resources = {1, 0, test_path("spill")};
    g_autoptr(GError) error = NULL;
    fps_source *source = fps_source_open(&input, &resources, &error);
    assert_ok(fps_source_check_unchanged(source, &error), error);
    test_write("g", "1 2\n3 4\n");
    fps_source_check_unchanged(source, &error);
    assert_error(error, FPS_INVALID, "changed while");
    fps_source_free(source);
    fps_settings_clear(fps_input_settings, &input);
}
END_TEST

START_TEST(dumped_settings_parse_back_the_same)
{
    struct fps_input input = {0}, again = {0};
    ck_assert_pstr_eq(parse_input("g.MTX.gz",
                                  "'header': false, 'separator': 'tab', 'comment': '', "
                                  "'missing': ['NA', -1], 'columns': {'source': '1', 'weight': 3}",
                                  &input),
                      NULL);
    g_autoptr(json_t) dump = fps_settings_dump(fps_input_settings, &input);
    ck_assert(fps_settings_parse(fps_input_settings, dump, &(struct fps_setting_origin){.key = ""},
                                 &again, NULL));
    ck_assert(again.header == FPS_HEADER_ABSENT && again.comment[0] == NULL);
    ck_assert_str_eq(again.separator, "\t");
    ck_assert_str_eq(again.missing[1], "-1");
    ck_assert_str_eq(again.columns.source.name, "1");
    ck_assert(again.columns.weight.number == 3 && !fps_column_is_set(&again.columns.target));
    ck_assert_str_eq(fps_input_default_format(&again, (const char *[]){"edges", "mtx", NULL}),
                     "mtx");
    fps_settings_clear(fps_input_settings, &input);
    fps_settings_clear(fps_input_settings, &again);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("input source");
    TCase *source = test_case(suite, "source");
    tcase_add_test(source, a_folder_is_read_without_its_hidden_and_marker_files);
    tcase_add_test(source, a_name_that_exists_is_never_a_glob);
    tcase_add_test(source, nothing_to_read_is_an_error);
    tcase_add_test(source, columns_are_matched_by_name_across_files);
    tcase_add_test(source, notes_stay_few_and_name_no_file);
    tcase_add_test(source, pipes_and_stdin_are_read);
    tcase_add_loop_test(source, concatenated_streams_are_read_and_truncated_ones_refused, 0,
                        G_N_ELEMENTS(filters));
    tcase_add_loop_test(source, an_empty_compressed_file_is_just_empty, 0, G_N_ELEMENTS(filters));
    tcase_add_test(source, the_fingerprint_follows_content_and_settings_alone);
    tcase_add_test(source, a_file_that_changes_is_noticed);
    tcase_add_test(source, dumped_settings_parse_back_the_same);
    return suite;
}
