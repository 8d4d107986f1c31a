#include "tests/support/quota.h"

#include "common/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

enum {
    PERIOD_US = 10000,
    REMOVAL_SECONDS = 5,
};

struct test_quota {
    char *folder;
    const char *controller; /* cpu or memory */
    bool unified;           /* cgroup v2 */
};

static bool has_word(const char *list, const char *word)
{
    g_auto(GStrv) words = g_strsplit_set(list, ", \n", -1);
    return g_strv_contains((const char *const *)words, word);
}

/* This process's cgroup. Lines read ID:CONTROLLERS:PATH, with no controllers under v2. */
static char *own_cgroup(const char *controller, bool unified)
{
    g_autofree char *root = g_build_filename(CGROUP_ROOT, unified ? NULL : controller, NULL);
    g_autofree char *text = NULL;
    g_auto(GStrv) lines = g_strsplit(
        g_file_get_contents("/proc/self/cgroup", &text, NULL, NULL) ? text : "", "\n", 0);
    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) < 3 ||
            !(unified ? *fields[1] == '\0' : has_word(fields[1], controller)))
            continue;
        /* A container may see its own cgroup mounted as the root, under the host's name for it. */
        g_autofree char *folder = g_build_filename(root, fields[2], NULL);
        if (g_file_test(folder, G_FILE_TEST_IS_DIR))
            return g_steal_pointer(&folder);
    }
    return g_steal_pointer(&root);
}

static bool delegates(const char *folder, const char *controller)
{
    g_autofree char *path = g_build_filename(folder, "cgroup.subtree_control", NULL);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && has_word(text, controller);
}

/* Under v2 only the root holds both processes and controlled children, so elsewhere the new
 * cgroup is a sibling of ours. */
static char *find_parent(const char *controller, bool unified, GError **error)
{
    g_autofree char *own = own_cgroup(controller, unified);
    if (!unified || delegates(own, controller))
        return g_steal_pointer(&own);
    g_autofree char *above = g_path_get_dirname(own);
    if (delegates(above, controller))
        return g_steal_pointer(&above);
    fps_set_error(error, FPS_UNSUPPORTED, "the %s controller is not available in %s", controller,
                  own);
    return NULL;
}

static bool write_setting(const test_quota *quota, const char *name, const char *value,
                          GError **error)
{
    g_autofree char *path = g_build_filename(quota->folder, name, NULL);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = (fd >= 0 && write(fd, value, strlen(value)) >= 0) ||
                   fps_fail_errno(error, FPS_UNSUPPORTED, "cannot write %s to %s", value, path);
    if (fd >= 0)
        close(fd);
    return written;
}

static bool write_limit(const test_quota *quota, const char *limit_us, GError **error)
{
    g_autofree char *period_us = g_strdup_printf("%d", PERIOD_US);
    g_autofree char *both = g_strjoin(" ", limit_us, period_us, NULL);
    if (quota->unified)
        return write_setting(quota, "cpu.max", both, error);
    return write_setting(quota, "cpu.cfs_period_us", period_us, error) &&
           write_setting(quota, "cpu.cfs_quota_us", limit_us, error);
}

bool test_quota_set(test_quota *quota, unsigned percent, GError **error)
{
    g_autofree char *limit_us = g_strdup_printf("%u", PERIOD_US / 100 * percent);
    return write_limit(quota, limit_us, error);
}

bool test_quota_lift(test_quota *quota, GError **error)
{
    return write_limit(quota, quota->unified ? "max" : "-1", error);
}

static test_quota *new_cgroup(const char *controller, GError **error)
{
    g_autofree char *v1_tasks = g_build_filename(CGROUP_ROOT, controller, "tasks", NULL);
    bool unified = !g_file_test(v1_tasks, G_FILE_TEST_EXISTS);
    g_autofree char *parent = find_parent(controller, unified, error);
    if (parent == NULL)
        return NULL;
    g_autofree char *folder = g_build_filename(parent, "flexps-test-XXXXXX", NULL);
    if (g_mkdtemp_full(folder, 0755) == NULL) {
        fps_set_errno(error, FPS_UNSUPPORTED, "cannot make a cgroup in %s", parent);
        return NULL;
    }
    test_quota *quota = g_new(test_quota, 1);
    *quota = (test_quota){g_steal_pointer(&folder), controller, unified};
    return quota;
}

test_quota *test_quota_new(unsigned percent, GError **error)
{
    g_autoptr(test_quota) quota = new_cgroup("cpu", error);
    return quota != NULL && test_quota_set(quota, percent, error) ? g_steal_pointer(&quota) : NULL;
}

/* A kernel without swap accounting lacks the files that limit swap. */
static bool write_if_present(const test_quota *quota, const char *name, const char *value,
                             GError **error)
{
    g_autofree char *path = g_build_filename(quota->folder, name, NULL);
    return !g_file_test(path, G_FILE_TEST_EXISTS) || write_setting(quota, name, value, error);
}

static bool write_memory_cap(const test_quota *quota, uint64_t cap_bytes, GError **error)
{
    g_autofree char *cap = g_strdup_printf("%" G_GUINT64_FORMAT, cap_bytes);
    if (quota->unified)
        return write_setting(quota, "memory.max", cap, error) &&
               write_if_present(quota, "memory.swap.max", "0", error);
    return write_setting(quota, "memory.limit_in_bytes", cap, error) &&
           write_setting(quota, "memory.swappiness", "0", error) &&
           write_if_present(quota, "memory.memsw.limit_in_bytes", cap, error);
}

test_quota *test_quota_new_memory(uint64_t cap_bytes, GError **error)
{
    g_autoptr(test_quota) quota = new_cgroup("memory", error);
    return quota != NULL && write_memory_cap(quota, cap_bytes, error) ? g_steal_pointer(&quota)
                                                                      : NULL;
}

/* The number on the line of the file `name` that starts with `prefix`. */
static int64_t read_count(const test_quota *quota, const char *name, const char *prefix)
{
    g_autofree char *path = g_build_filename(quota->folder, name, NULL);
    g_autofree char *text = NULL;
    g_auto(GStrv) lines =
        g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", 0);
    for (char **line = lines; *line != NULL; line++)
        if (g_str_has_prefix(*line, prefix))
            return g_ascii_strtoll(*line + strlen(prefix), NULL, 10);
    return -1;
}

int64_t test_quota_peak_bytes(const test_quota *quota)
{
    return read_count(quota, quota->unified ? "memory.peak" : "memory.max_usage_in_bytes", "");
}

int64_t test_quota_oom_kills(const test_quota *quota)
{
    return read_count(quota, quota->unified ? "memory.events" : "memory.oom_control", "oom_kill ");
}

void test_quota_free(test_quota *quota)
{
    if (quota == NULL)
        return;
    /* A killed process leaves its cgroup only once it has had the CPU time to exit. */
    if (g_str_equal(quota->controller, "cpu"))
        test_quota_lift(quota, NULL);
    double deadline_seconds = fps_wall_seconds() + REMOVAL_SECONDS;
    while (rmdir(quota->folder) != 0 && errno == EBUSY && fps_wall_seconds() < deadline_seconds)
        g_usleep(PERIOD_US);
    g_free(quota->folder);
    g_free(quota);
}

const char *test_quota_folder(const test_quota *quota)
{
    return quota->folder;
}
