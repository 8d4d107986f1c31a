/* A cgroup of our own with a CPU quota, for making real stragglers, or with a memory cap. It works
 * on cgroup v1 and v2, and does not depend on Check. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

typedef struct test_quota test_quota;

/* A new, empty cgroup that gets `percent` of one core in every 10 ms; the kernel's minimum is 10.
 * Fails with FPS_UNSUPPORTED, and the reason, where the machine or the user cannot make one. */
test_quota *test_quota_new(unsigned percent, GError **error);

/* As above, but its processes may use `cap_bytes` of memory between them, and no swap. */
test_quota *test_quota_new_memory(uint64_t cap_bytes, GError **error);

/* Removes the cgroup. Free its processes first: one that stays in it keeps it alive. */
void test_quota_free(test_quota *quota);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(test_quota, test_quota_free)

/* The value for test_launch.cgroup. */
const char *test_quota_folder(const test_quota *quota);

/* For a CPU quota. Both take effect at once, on running processes too. */
bool test_quota_set(test_quota *quota, unsigned percent, GError **error);
bool test_quota_lift(test_quota *quota, GError **error);

/* For a memory cap. The peak includes the page cache of the files that the processes were the first
 * to read or write. Each is -1 if the kernel does not report it, as with the peak under v2 before
 * Linux 5.19. */
int64_t test_quota_peak_bytes(const test_quota *quota);
int64_t test_quota_oom_kills(const test_quota *quota);
