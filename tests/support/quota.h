/* A cgroup of our own with a CPU quota, for making real stragglers. It works on
 * cgroup v1 and v2, and does not depend on Check. */
#pragma once

#include "common/base/error.h"

typedef struct test_quota test_quota;

/* A new, empty cgroup that gets `percent` of one core in every 10 ms; the kernel's minimum is 10.
 * Fails with FPS_UNSUPPORTED, and the reason, where the machine or the user cannot make one. */
test_quota *test_quota_new(unsigned percent, GError **error);

/* Removes the cgroup. Free its processes first: one that stays in it keeps it alive. */
void test_quota_free(test_quota *quota);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(test_quota, test_quota_free)

/* The value for test_launch.cgroup. */
const char *test_quota_folder(const test_quota *quota);

/* Both take effect at once, on running processes too. */
bool test_quota_set(test_quota *quota, unsigned percent, GError **error);
bool test_quota_lift(test_quota *quota, GError **error);
