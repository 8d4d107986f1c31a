#include "tests/support/support.h"
#include "common/store/atomic_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    TIMEOUT_SECONDS = 120,
    EXIT_ALL_SKIPPED = 77, /* as automake expects */
};

static char *program_folder; /* removed at the end, with whatever failed tests left in it */
static char *scratch_folder;
static GPtrArray *strings;

static const char *keep(char *text)
{
    g_ptr_array_add(strings, text);
    return text;
}

static void make_scratch(void)
{
    scratch_folder = g_mkdtemp((char *)test_format("%s/XXXXXX", program_folder));
    ck_assert_ptr_nonnull(scratch_folder);
}

TCase *test_case(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);
    tcase_set_timeout(tcase, TIMEOUT_SECONDS);
    tcase_add_checked_fixture(tcase, make_scratch, NULL);
    suite_add_tcase(suite, tcase);
    return tcase;
}

const char *test_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return keep(text);
}

const char *test_path(const char *name)
{
    return keep(g_build_filename(scratch_folder, name, NULL));
}

const char *test_write_bytes(const char *name, const void *data, size_t size_bytes)
{
    const char *path = test_path(name);
    g_mkdir_with_parents(keep(g_path_get_dirname(path)), 0700);
    ck_assert(g_file_set_contents_full(
        path, data, (gssize)size_bytes,
        G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0600, NULL));
    return path;
}

const char *test_write(const char *name, const char *text)
{
    return test_write_bytes(name, text, strlen(text));
}

const char *test_read(const char *path)
{
    char *text = NULL;
    ck_assert_msg(g_file_get_contents(path, &text, NULL, NULL), "cannot read %s", path);
    return keep(text);
}

const char *test_source_path(const char *name)
{
    return keep(g_canonicalize_filename(name, TEST_SOURCE_DIR));
}

const char *test_build_path(const char *name)
{
    return keep(g_canonicalize_filename(name, TEST_BUILD_DIR));
}

const char *test_data_path(const char *name)
{
    /* A relative setting starts at the top of the source tree, wherever the tests run. */
    return keep(g_canonicalize_filename(name, test_source_path(g_getenv("FLEXPS_TEST_DATA"))));
}

void test_assert_contains(const char *text, const char *part, const char *file, int line)
{
    ck_assert_msg(text != NULL && strstr(text, part) != NULL,
                  "%s:%d: expected \"%s\" in \"%.1500s\"", file, line, part,
                  text != NULL ? text : "(nothing)");
}

void test_assert_error(const GError *error, enum fps_status status, const char *part,
                       const char *file, int line)
{
    test_assert_contains(error != NULL ? error->message : NULL, part, file, line);
    ck_assert_msg(fps_error_status(error) == status, "%s:%d: expected status %d, not %d", file,
                  line, status, fps_error_status(error));
}

static bool runs_alone;

void test_run_alone(void)
{
    runs_alone = true;
}

/* A reader-writer lock among test programs, made of two folders of the build. A program holds the
 * turnstile while it waits for the run lock, so one that must run alone is not starved. */
static void lock_build_tree(void)
{
    int turnstile = open(TEST_BUILD_DIR, O_RDONLY | O_CLOEXEC);
    int run_lock = open(TEST_BUILD_DIR "/tests", O_RDONLY | O_CLOEXEC);
    if (flock(turnstile, LOCK_EX) != 0 || flock(run_lock, runs_alone ? LOCK_EX : LOCK_SH) != 0)
        g_error("cannot lock %s", TEST_BUILD_DIR);
    close(turnstile);
}

int main(void)
{
    strings = g_ptr_array_new_with_free_func(g_free);
    program_folder = g_dir_make_tmp("fps-XXXXXX", NULL);
    if (program_folder == NULL)
        return EXIT_FAILURE;
    SRunner *runner = srunner_create(test_suite());
    lock_build_tree();
    srunner_run_all(runner, CK_ENV);
    struct test_totals totals = {.failed = srunner_ntests_failed(runner)};
    totals.passed = srunner_ntests_run(runner) - totals.failed;
    srunner_free(runner);
    fps_remove_tree(program_folder);
    test_report_skips(&totals);
    printf("%d passed, %d failed, %d skipped\n", totals.passed, totals.failed, totals.skipped);
    if (totals.failed > 0)
        return EXIT_FAILURE;
    return totals.passed == 0 && totals.skipped > 0 ? EXIT_ALL_SKIPPED : EXIT_SUCCESS;
}
