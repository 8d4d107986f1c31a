/* Reads the limits of cgroup trees that are made of plain files. */
#include "common/os/cgroup.h"
#include "tests/support/support.h"

static struct fps_cgroups member_of(const char *memberships)
{
    return (struct fps_cgroups){test_write("memberships", memberships), .root = test_path("fs")};
}

START_TEST(the_lowest_memory_limit_of_v2_counts_be_it_an_ancestors_or_memory_high)
{
    struct fps_cgroups cgroups = member_of("0::/a/b\n");
    test_write("fs/a/b/memory.max", "max\n");
    test_write("fs/a/b/memory.high", "max\n");
    ck_assert_uint_eq(fps_cgroup_memory_bytes(cgroups), UINT64_MAX);
    test_write("fs/a/memory.max", "9000\n");
    ck_assert_uint_eq(fps_cgroup_memory_bytes(cgroups), 9000);
    test_write("fs/a/b/memory.high", "7000\n");
    ck_assert_uint_eq(fps_cgroup_memory_bytes(cgroups), 7000);
}
END_TEST

START_TEST(a_container_finds_its_v1_limit_at_the_root)
{
    struct fps_cgroups cgroups = member_of("5:cpu:/\n4:blkio,memory:/docker/abc\n0::/\n");
    test_write("fs/memory/memory.limit_in_bytes", "9223372036854771712\n");
    ck_assert_uint_eq(fps_cgroup_memory_bytes(cgroups), UINT64_MAX);
    test_write("fs/memory/memory.limit_in_bytes", "4096\n");
    ck_assert_uint_eq(fps_cgroup_memory_bytes(cgroups), 4096);
}
END_TEST

START_TEST(free_memory_counts_a_tmpfs_and_siblings_but_not_cached_files)
{
    struct fps_cgroups cgroups = member_of("0::/a/b\n");
    test_write("fs/a/b/memory.max", "5000\n");
    test_write("fs/a/b/memory.stat", "anon 1000\nfile 3000\nshmem 500\nanon_thp 9\n");
    ck_assert_uint_eq(fps_cgroup_free_memory_bytes(cgroups), 3500);
    test_write("fs/a/memory.max", "9000\n");
    test_write("fs/a/memory.stat", "anon 8000\nshmem 500\n");
    ck_assert_uint_eq(fps_cgroup_free_memory_bytes(cgroups), 500);

    cgroups = member_of("4:memory:/a\n");
    test_write("fs/memory/a/memory.limit_in_bytes", "5000\n");
    test_write("fs/memory/a/memory.stat", "rss 1\ntotal_rss 2000\ntotal_shmem 4000\n");
    ck_assert_uint_eq(fps_cgroup_free_memory_bytes(cgroups), 0);
}
END_TEST

START_TEST(a_cpu_quota_of_v2_is_rounded_up)
{
    struct fps_cgroups cgroups = member_of("0::/a/b\n");
    test_write("fs/a/b/cpu.max", "max 100000\n");
    ck_assert_uint_eq(fps_cgroup_cores(cgroups), UINT64_MAX);
    test_write("fs/a/b/cpu.max", "400000 100000\n");
    ck_assert_uint_eq(fps_cgroup_cores(cgroups), 4);
    test_write("fs/a/cpu.max", "105000 50000\n");
    ck_assert_uint_eq(fps_cgroup_cores(cgroups), 3);
}
END_TEST

START_TEST(a_cpu_quota_of_v1_is_found_among_other_controllers)
{
    struct fps_cgroups cgroups = member_of("3:cpuset:/other\n2:cpu,cpuacct:/a/b\n");
    test_write("fs/cpu/other/cpu.cfs_quota_us", "1000\n");
    test_write("fs/cpu/other/cpu.cfs_period_us", "1000\n");
    test_write("fs/cpu/a/b/cpu.cfs_quota_us", "-1\n");
    test_write("fs/cpu/a/b/cpu.cfs_period_us", "100000\n");
    ck_assert_uint_eq(fps_cgroup_cores(cgroups), UINT64_MAX);
    test_write("fs/cpu/a/cpu.cfs_quota_us", "150000\n");
    test_write("fs/cpu/a/cpu.cfs_period_us", "100000\n");
    ck_assert_uint_eq(fps_cgroup_cores(cgroups), 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cgroup");
    TCase *tcase = test_case(suite, "limits");
    tcase_add_test(tcase, the_lowest_memory_limit_of_v2_counts_be_it_an_ancestors_or_memory_high);
    tcase_add_test(tcase, a_container_finds_its_v1_limit_at_the_root);
    tcase_add_test(tcase, free_memory_counts_a_tmpfs_and_siblings_but_not_cached_files);
    tcase_add_test(tcase, a_cpu_quota_of_v2_is_rounded_up);
    tcase_add_test(tcase, a_cpu_quota_of_v1_is_found_among_other_controllers);
    return suite;
}
