#include "tests/support/support.h"

#include <stdio.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HAS_SANITIZER true
#elif defined(__has_feature)
#define HAS_SANITIZER (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define HAS_SANITIZER false
#endif

struct skipped_test {
    const char *name;
    const struct test_skip *skip;
};

static GSList *skips; /* keeps them reachable, for LeakSanitizer */
static GQueue skipped_tests = G_QUEUE_INIT;

const struct test_skip *test_skip_new(const char *kind, const char *format, ...)
{
    struct test_skip *skip = g_new(struct test_skip, 1);
    va_list args;
    va_start(args, format);
    *skip = (struct test_skip){kind, g_strdup_vprintf(format, args)};
    va_end(args);
    skips = g_slist_prepend(skips, skip);
    return skip;
}

static void note_skipped(const char *name, const struct test_skip *skip)
{
    struct skipped_test test = {name, skip};
    g_queue_push_tail(&skipped_tests, g_memdup2(&test, sizeof test));
}

void test_add_unless(const struct test_skip *skip, TCase *tcase, const TTest *test)
{
    if (skip == NULL)
        tcase_add_test(tcase, test);
    else
        note_skipped(test->name, skip);
}

void test_add_loop_unless(const struct test_skip *skip, TCase *tcase, const TTest *test, int first,
                          int end)
{
    if (skip == NULL) {
        tcase_add_loop_test(tcase, test, first, end);
        return;
    }
    for (int i = first; i < end; i++)
        note_skipped(test_format("%s:%d", test->name, i), skip);
}

const struct test_skip *test_lacks_data(void)
{
    const char *folder = g_getenv("FLEXPS_TEST_DATA");
    if (folder != NULL && *folder != '\0')
        return NULL;
    return test_skip_new("data", "FLEXPS_TEST_DATA is unset");
}

const struct test_skip *test_lacks_programs(const char *names)
{
    g_auto(GStrv) programs = g_strsplit(names, " ", -1);
    for (char **name = programs; *name != NULL; name++) {
        g_autofree char *path = g_find_program_in_path(*name);
        if (path == NULL)
            return test_skip_new("package", "%s is not on PATH", *name);
    }
    return NULL;
}

const struct test_skip *test_lacks_package(const char *name, const char *installed_path)
{
    if (g_file_test(installed_path, G_FILE_TEST_EXISTS))
        return NULL;
    return test_skip_new("package", "%s is not installed", name);
}

const struct test_skip *test_under_sanitizer(const char *reason)
{
    return HAS_SANITIZER ? test_skip_new("sanitizer", "%s", reason) : NULL;
}

static bool is_allowed(const struct test_skip *skip)
{
    const char *allowed = g_getenv("FLEXPS_ALLOWED_SKIPS");
    if (allowed == NULL)
        return true;
    g_auto(GStrv) kinds = g_strsplit(allowed, " ", -1);
    return g_strv_contains((const char *const *)kinds, skip->kind);
}

void test_report_skips(struct test_totals *totals)
{
    for (const GList *link = skipped_tests.head; link != NULL; link = link->next) {
        const struct skipped_test *test = link->data;
        const struct test_skip *skip = test->skip;
        if (is_allowed(skip)) {
            printf("skipped %s (%s): %s\n", test->name, skip->kind, skip->reason);
            totals->skipped++;
        } else {
            printf("failed %s: %s, and FLEXPS_ALLOWED_SKIPS does not list \"%s\"\n", test->name,
                   skip->reason, skip->kind);
            totals->failed++;
        }
    }
}
