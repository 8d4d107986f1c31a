/* Whether this machine and user can make network namespaces, mounts and cgroups. */
#include "tests/support/hosts.h"
#include "tests/support/process.h"
#include "tests/support/quota.h"
#include "tests/support/skip.h"

#include <unistd.h>

#define TIMEOUT_SECONDS 90.0

/* A failure is blamed on the kernel only when running as root. */
static const struct test_skip *skip_for_failure(const char *kind, const char *what,
                                                const GError *error)
{
    if (geteuid() != 0)
        return test_skip_new("root", "only root can make %s", what);
    return test_skip_new(kind, "cannot make %s: %s", what, error->message);
}

static bool succeeds(const char *const *argv, const char *cgroup, GError **error)
{
    struct test_exit result;
    return test_process_run(&(struct test_launch){.argv = argv, .cgroup = cgroup}, TIMEOUT_SECONDS,
                            &result, error) &&
           (result.status == 0 ||
            fps_fail(error, FPS_UNSUPPORTED, "%s exited %d", argv[0], result.status));
}

const struct test_skip *test_lacks_hosts(void)
{
    const struct test_skip *skip = test_lacks_programs("ip");
    if (skip != NULL)
        return skip;
    g_autoptr(GError) error = NULL;
    g_autoptr(test_hosts) hosts = test_hosts_new(1, &error);
    return hosts != NULL ? NULL : skip_for_failure("namespaces", "network namespaces", error);
}

const struct test_skip *test_lacks_mounts(void)
{
    static const char *const argv[] = {"unshare", "--mount", "mount", "-t",
                                       "tmpfs",   "none",    "/tmp",  NULL};
    const struct test_skip *skip = test_lacks_programs("unshare mount");
    if (skip != NULL)
        return skip;
    g_autoptr(GError) error = NULL;
    return succeeds(argv, NULL, &error) ? NULL
                                        : skip_for_failure("namespaces", "a private mount", error);
}

const struct test_skip *test_lacks_quotas(void)
{
    static const char *const argv[] = {"true", NULL};
    g_autoptr(GError) error = NULL;
    g_autoptr(test_quota) quota = test_quota_new(100, &error);
    if (quota != NULL && succeeds(argv, test_quota_folder(quota), &error))
        return NULL;
    return skip_for_failure("cgroups", "a CPU quota", error);
}

const struct test_skip *test_lacks_memory_caps(void)
{
    static const char *const argv[] = {"true", NULL};
    const struct test_skip *skip = test_under_sanitizer("a sanitizer's memory exceeds the cap");
    if (skip != NULL)
        return skip;
    g_autoptr(GError) error = NULL;
    g_autoptr(test_quota) quota = test_quota_new_memory(64 << 20, &error);
    if (quota != NULL && succeeds(argv, test_quota_folder(quota), &error))
        return NULL;
    return skip_for_failure("cgroups", "a memory cap", error);
}
