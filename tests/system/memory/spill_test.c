/* The limits on spilling: decompression bombs, a small disk, and a tmpfs under a memory cap. */
#include "tests/support/quota.h"
#include "tests/support/system/jobs.h"

#include <sched.h>
#include <sys/mount.h>

#define shell(...) command_run(0, "!sh -ec \"%s\"", test_format(__VA_ARGS__))
#define CHECK "TMPDIR=spill flexpsctl check job.json"

static void write_job(const char *path)
{
    ck_assert_int_eq(g_mkdir_with_parents("spill", 0700), 0);
    test_write("job.json",
               test_format("{\"app\": \"pagerank\", \"input\": {\"path\": \"%s\"}}", path));
}

/* Writes `count` streams of 4 MiB of edges each. */
static void write_streams(const char *compress, const char *path, unsigned count)
{
    shell("yes '1 2' | head -c 4194304 | %s >stream; yes stream | head -n %u | xargs cat >%s",
          compress, count, path);
}

static const char *const compressors[] = {"gzip", "zstd", "xz", "bzip2"};

START_TEST(a_bomb_is_refused_and_leaves_nothing)
{
    write_streams(compressors[_i], "bomb", 2000);
    write_job("bomb");
    assert_refused(2, "like a decompression bomb", CHECK " --memory 8");
    ck_assert_uint_eq(folder_count("spill"), 0);
}
END_TEST

START_TEST(the_files_of_an_input_share_one_limit)
{
    shell("mkdir parts; yes '1 %01000d' | head -n 100000 | zstd >part; for i in $(seq 12); do cp "
          "part "
          "parts/$i; done; echo 1 2 >parts/0",
          0);
    write_job("parts");
    assert_refused(2, "like a decompression bomb", CHECK);
}
END_TEST

START_TEST(very_compressible_data_below_the_limit_is_read)
{
    write_streams("zstd", "edges", 6);
    write_job("edges");
    assert_contains(command_run(0, CHECK)->out, "6291456 records read");
}
END_TEST

static const char *const bundle_changes[] = {
    "truncate -s 8G input.path/2.zst",
    "sed -i -E 's/(bytes.: )[0-9]+/\\18000000000/' summary.json; "
    "b2sum -l 256 format job.json summary.json input.path/* >checksums",
};

START_TEST(a_bundle_that_is_a_bomb_is_refused_and_leaves_nothing)
{
    shell("tar xf %s; mkdir spill; cd flexps-run; %s; cd ..; tar cSf bomb.tar flexps-run",
          test_source_path("tests/fixtures/bundle-1.tar"), bundle_changes[_i]);
    assert_refused(2, "like a decompression bomb",
                   "TMPDIR=spill flexpsctl reproduce bomb.tar --local");
    ck_assert_uint_eq(folder_count("spill"), 0);
}
END_TEST

static void mount_spill_dir(const char *options)
{
    ck_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
              mount("spill", "spill", "tmpfs", 0, options) == 0);
}

START_TEST(spilling_stops_before_the_disk_is_full)
{
    shell("yes '1 2' | head -c 40000000 >edges");
    write_job(_i == 0 ? "edges" : "-");
    mount_spill_dir("size=32m");
    command_finish_refused(
        command_launch((struct test_launch){.in_path = "edges"}, CHECK " --memory 16"), 1,
        "of which flexps leaves 0.3 MiB; set TMPDIR");
    ck_assert_int_eq(umount("spill"), 0);
}
END_TEST

static const char *const large_inputs[] = {"yes '1 2' | head -c 100000000",
                                           "seq -f 'id-%.0f x' 2000000"};

START_TEST(a_tmpfs_counts_as_memory)
{
    shell("%s >edges", large_inputs[_i]);
    write_job("edges");
    mount_spill_dir("size=4g");
    g_autoptr(GError) error = NULL;
    g_autoptr(test_quota) cap = test_quota_new_memory(96 << 20, &error);
    assert_ok(cap != NULL, error);
    command_finish_refused(
        command_launch((struct test_launch){.cgroup = test_quota_folder(cap)}, CHECK), 1,
        "it is a tmpfs, and the memory has");
    ck_assert_int_eq(umount("spill"), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("spilling");
    TCase *tcase = system_case(suite, "bombs");
    const struct test_skip *skip = test_lacks_programs("gzip zstd xz bzip2");
    test_add_loop_unless(skip, tcase, a_bomb_is_refused_and_leaves_nothing, 0,
                         G_N_ELEMENTS(compressors));
    test_add_unless(skip, tcase, the_files_of_an_input_share_one_limit);
    test_add_unless(skip, tcase, very_compressible_data_below_the_limit_is_read);
    tcase_add_loop_test(tcase, a_bundle_that_is_a_bomb_is_refused_and_leaves_nothing, 0,
                        G_N_ELEMENTS(bundle_changes));
    tcase = system_case(suite, "room");
    skip = test_lacks_mounts();
    test_add_loop_unless(skip, tcase, spilling_stops_before_the_disk_is_full, 0, 2);
    test_add_loop_unless(skip != NULL ? skip : test_lacks_memory_caps(), tcase,
                         a_tmpfs_counts_as_memory, 0, G_N_ELEMENTS(large_inputs));
    return suite;
}
