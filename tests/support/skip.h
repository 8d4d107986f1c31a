/* Tests that need something which a machine may lack.
 *
 *     test_add_unless(test_lacks_programs("promtool"), tcase, promtool_accepts_them);
 *
 * A skipped test is never given to Check, which could only pass or fail it. main() prints it with
 * its reason and counts it. If $FLEXPS_ALLOWED_SKIPS is set, it lists the kinds of skip that are
 * allowed, separated by spaces, and a skip of any other kind counts as a failure. */
#pragma once

#include <check.h>
#include <glib.h>

/* Why a test cannot run here. It lasts until the program ends. */
struct test_skip {
    const char *kind; /* data, package, root, namespaces, cgroups or sanitizer */
    const char *reason;
};

const struct test_skip *test_skip_new(const char *kind, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

/* As tcase_add_test and tcase_add_loop_test if `skip` is NULL. Otherwise each iteration counts as
 * one skipped test. */
void test_add_unless(const struct test_skip *skip, TCase *tcase, const TTest *test);
void test_add_loop_unless(const struct test_skip *skip, TCase *tcase, const TTest *test, int first,
                          int end);

/* Each returns NULL if nothing is lacking. Call them from test_suite(). */
const struct test_skip *test_lacks_data(void);
const struct test_skip *test_lacks_programs(const char *names); /* separated by spaces */
const struct test_skip *test_lacks_package(const char *name, const char *installed_path);

/* These probe by making a namespace, a mount or a cgroup, and are for system tests only. */
const struct test_skip *test_lacks_hosts(void);
const struct test_skip *test_lacks_mounts(void);
const struct test_skip *test_lacks_quotas(void);
const struct test_skip *test_lacks_memory_caps(void); /* skips under a sanitizer too */

/* NULL, unless the build has ASan or TSan. `reason` says why the test cannot run with them. */
const struct test_skip *test_under_sanitizer(const char *reason);

struct test_totals {
    int passed, failed, skipped;
};

/* For main(): prints a line for each skipped test, and adds it to `totals`. */
void test_report_skips(struct test_totals *totals);
