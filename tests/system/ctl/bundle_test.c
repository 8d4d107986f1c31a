/* Bundles as people pass them on, and those that must be refused. */
#include "tests/support/system/jobs.h"

#define shell(script) command_run(0, "!sh -ec %s", test_format("\"%s\"", script))
#define REDO_CHECKSUMS                                                                             \
    "cd flexps-run; b2sum -l 256 format job.json summary.json input.path/* >checksums; cd ..; "
#define PACK "tar cf changed.tar flexps-run"

static const char *fixture(void)
{
    return test_source_path("tests/fixtures/bundle-1.tar");
}

static void assert_runs(const char *path)
{
    assert_contains(command_run(0, "flexpsctl reproduce %s --local", path)->out,
                    "The digest matched");
    assert_tiny_ranks("tiny-reproduced");
}

START_TEST(a_bundle_of_format_1_runs_however_it_was_packed_again)
{
    assert_runs(fixture());
    command_run(0, "!tar xf %s", fixture());
    shell("cd flexps-run; b2sum -c checksums");
    shell("tar czf again.tgz --sort=name ./flexps-run");
    assert_runs("again.tgz");
}
END_TEST

START_TEST(a_bundle_goes_through_a_pipe)
{
    command_run(0, "flexpsctl run %s --local", job_tiny());
    assert_refused(2, "is not a bundle", "flexpsctl export tiny tiny.json --local");
    struct command *export = command_run(0, "flexpsctl export tiny - --local");
    assert_contains(
        command_finish(command_launch((struct test_launch){.in_path = export->out_path},
                                      "flexpsctl reproduce - --local --state-dir other"),
                       0)
            ->out,
        "The digest matched");
}
END_TEST

static const struct {
    const char *script, *message;
} changes[] = {
    {"sed -i s/0.85/0.75/ flexps-run/job.json; " PACK, "job.json is missing or does not match"},
    {"echo >>flexps-run/input.path/000001-tiny.txt.zst; " PACK, "does not match its checksum"},
    {"rm flexps-run/input.path/*; " PACK, "is missing"},
    {"cp flexps-run/input.path/* flexps-run/input.path/2.zst; " PACK, "has no checksum"},
    {"echo x >flexps-run/input.path/000001-tiny.txt.zst; " REDO_CHECKSUMS PACK, "damaged"},
    {"truncate -s 12 flexps-run/input.path/*; " REDO_CHECKSUMS PACK, "not what the run read"},
    {"cp flexps-run/input.path/* flexps-run/input.path/2.zst; " REDO_CHECKSUMS PACK,
     "larger than the run's summary"},
    {"echo [] >flexps-run/job.json; " REDO_CHECKSUMS PACK, "not a JSON object"},
    {"echo 2 >flexps-run/format; " PACK, "format 2, which this flexps cannot read"},
    {"sed -i 's/kept.: true/kept\\\": false/' flexps-run/summary.json; rm flexps-run/input.path/*; "
     "cd flexps-run; b2sum -l 256 format *.json >checksums; cd ..; " PACK,
     "name the files with --set"},
    {PACK "; tar rf changed.tar flexps-run/job.json", "repeated"},
    {PACK " -P --transform s,job.json,../../../escaped,", "leads out of it"},
    {PACK " -P --transform s,flexps-run/job.json,$PWD/escaped,", "leads out of it"},
    {"ln -s $PWD flexps-run/init; " PACK, "a link or a device"},
    {"ln flexps-run/job.json flexps-run/input.path/2.zst; " PACK, "a link or a device"},
    {"touch flexps-run/extra; " PACK, "no part of a bundle"},
    {"cp flexps-run/job.json changed.tar", "not a bundle"},
    {"tar cz flexps-run | head -c -8 >changed.tar; printf 12345678 >>changed.tar",
     "changed.tar: the compressed data is truncated or damaged"},
    {"touch changed.tar", "bundle"},
};

START_TEST(a_changed_bundle_is_refused_and_leaves_nothing)
{
    command_run(0, "!tar xf %s", fixture());
    shell(changes[_i].script);
    assert_refused(2, changes[_i].message, "flexpsctl reproduce changed.tar --local");
    ck_assert_uint_eq(folder_count("tmp"), 0);
    ck_assert(!g_file_test("escaped", G_FILE_TEST_EXISTS) &&
              !g_file_test("tiny-reproduced", G_FILE_TEST_EXISTS));
}
END_TEST

START_TEST(a_truncated_bundle_is_refused)
{
    g_autofree char *whole = NULL;
    size_t size_bytes = 0;
    ck_assert(g_file_get_contents(fixture(), &whole, &size_bytes, NULL));
    while (whole[size_bytes - 1] == '\0')
        size_bytes--;
    for (size_t cut = 256; cut < size_bytes; cut += 256)
        assert_refused(2, "cut.tar: ", "flexpsctl reproduce %s --local",
                       test_write_bytes("cut.tar", whole, cut));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("bundles");
    TCase *tcase = system_case(suite, "bundles");
    tcase_add_test(tcase, a_bundle_of_format_1_runs_however_it_was_packed_again);
    tcase_add_test(tcase, a_bundle_goes_through_a_pipe);
    tcase_add_loop_test(tcase, a_changed_bundle_is_refused_and_leaves_nothing, 0,
                        G_N_ELEMENTS(changes));
    tcase_add_test(tcase, a_truncated_bundle_is_refused);
    return suite;
}
