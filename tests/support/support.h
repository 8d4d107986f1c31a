/* Helpers for every test program: scratch files, paths and assertions. The program defines
 * test_suite(), and support.c has main(). */
#pragma once

#include "common/base/error.h"
#include "tests/support/skip.h"

#include <check.h>

Suite *test_suite(void);

/* For test_suite() of a program that depends on the speed of workers: no other runs beside it. */
void test_run_alone(void);

/* A case in `suite` with a generous timeout and a scratch folder for each test. */
TCase *test_case(Suite *suite, const char *name);

/* A path in the running test's scratch folder. Strings from here last until the test ends. */
const char *test_path(const char *name);

/* Writes a scratch file, creating folders on the way, and returns its path. */
const char *test_write(const char *name, const char *text);
const char *test_write_bytes(const char *name, const void *data, size_t size_bytes);

/* The contents of a file that must exist. */
const char *test_read(const char *path);

const char *test_format(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A path in the source tree, and one in the build tree. */
const char *test_source_path(const char *name);
const char *test_build_path(const char *name);

/* A path under FLEXPS_TEST_DATA, for a test that is added unless test_lacks_data(). */
const char *test_data_path(const char *name);

#define assert_ok(result, error)                                                                   \
    ck_assert_msg((result), "%s failed: %s", #result,                                              \
                  (error) != NULL ? (error)->message : "no error was set")

#define assert_contains(text, part) test_assert_contains((text), (part), __FILE__, __LINE__)
void test_assert_contains(const char *text, const char *part, const char *file, int line);

/* The error has this status, and its message holds `part`. */
#define assert_error(error, status, part)                                                          \
    test_assert_error((error), (status), (part), __FILE__, __LINE__)
void test_assert_error(const GError *error, enum fps_status status, const char *part,
                       const char *file, int line);
