/* Local runs: their input, their output folder, their state folder and their end. */
#include "tests/support/system/jobs.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STATE "home/state/flexps"

#define run_json(...)                                                                              \
    system_json(command_run(0, "flexpsctl run --local --json %s", test_format(__VA_ARGS__))->out)

static json_t *local_jobs(void)
{
    return system_json(command_run(0, "flexpsctl jobs --local --json")->out);
}

START_TEST(a_local_run_is_quiet_and_can_be_looked_up_later)
{
    ck_assert_str_eq(command_run(0, "flexpsctl run %s --local", job_tiny())->err, "");
    assert_tiny_ranks("tiny-out");
    ck_assert(g_file_test(STATE "/catalog.db", G_FILE_TEST_EXISTS));
    ck_assert_uint_eq(folder_count("tmp"), 0);
    assert_contains(command_run(0, "flexpsctl show tiny --local")->out, "succeeded");
    assert_contains(command_run(0, "flexpsctl events tiny --local")->out, "succeeded");
    command_run(0, "flexpsctl fetch tiny --local --output again");
    assert_tiny_ranks("again");
}
END_TEST

START_TEST(paths_start_at_the_job_file_or_the_current_folder)
{
    test_write("in a földer/edges.txt", TINY_EDGES);
    test_write("in a földer/job.json", "{\"app\": \"pagerank\", \"output\": \"ranks\", "
                                       "\"input\": {\"path\": \"edges.txt\"}}");
    run_json("'in a földer/job.json'");
    assert_tiny_ranks("in a földer/ranks");
    test_write("edges.txt", "a b\n");
    assert_number(run_json("'in a földer/job.json' --set input.path=edges.txt"), "records.read", 1);
}
END_TEST

START_TEST(the_input_or_the_job_may_come_on_stdin)
{
    const char *job = job_tiny();
    test_write("piped.txt", TINY_EDGES);
    command_finish(command_launch((struct test_launch){.in_path = job},
                                  "flexpsctl run - --local --output of-job"),
                   0);
    assert_tiny_ranks("of-job");
    ck_assert_int_eq(unlink("tiny.txt"), 0);
    command_finish(command_launch((struct test_launch){.in_path = "piped.txt"},
                                  "flexpsctl run tiny.json --local --set input.path=-"),
                   0);
    assert_tiny_ranks("tiny-out");
}
END_TEST

static bool has_shown(int terminal, GString *screen, const char *part)
{
    char text[4096];
    for (ssize_t size; (size = read(terminal, text, sizeof text)) > 0;)
        g_string_append_len(screen, text, size);
    return strstr(screen->str, part) != NULL;
}

START_TEST(a_terminal_shows_one_line_of_progress)
{
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    ck_assert(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    struct command *run = command_launch((struct test_launch){.err_path = ptsname(terminal)},
                                         test_format("flexpsctl run %s --local", job_endless()));
    g_autoptr(GString) screen = g_string_new(NULL);
    AWAIT(has_shown(terminal, screen, "ring: iteration "));
    AWAIT(has_shown(terminal, screen, "/1000000000, residual "));
    ck_assert_str_eq(command_interrupt(run)->out, "");
    AWAIT(has_shown(terminal, screen, "") && g_str_has_suffix(screen->str, "\r\x1b[K"));
    ck_assert_ptr_null(strchr(screen->str, '\n'));
    close(terminal);
}
END_TEST

/* Every preparation ends by rewriting its ref in the store, which gives the ref another inode. */
static ino_t inode_of_ref(void)
{
    g_auto(GStrv) refs = folder_paths(STATE "/store/links");
    ck_assert_uint_eq(g_strv_length(refs), 2); /* the other is that of the input's copy */
    struct stat first, second;
    ck_assert(stat(refs[0], &first) == 0 && stat(refs[1], &second) == 0);
    return first.st_ino ^ second.st_ino;
}

START_TEST(a_repeated_run_skips_preparation_until_the_input_changes)
{
    run_json("%s", job_tiny());
    ino_t first = inode_of_ref();
    assert_number(run_json("tiny.json --set params.damping=0.5"), "records.read", 6);
    ck_assert(inode_of_ref() == first);
    ck_assert_double_gt(ranks_compare("tiny-out", TINY_RANKS).sum, 0.01);

    test_write("tiny.txt", TINY_EDGES "eli dee\n");
    assert_number(run_json("tiny.json"), "records.read", 7);
}
END_TEST

START_TEST(a_job_continues_from_its_own_output)
{
    double from_scratch = fps_json_number_at(run_json("%s", job_tiny()), "iterations");
    json_t *again = run_json("tiny.json --set init=tiny-out");
    ck_assert_double_lt(fps_json_number_at(again, "iterations"), from_scratch / 2);
    assert_tiny_ranks("tiny-out");
}
END_TEST

START_TEST(a_folder_that_is_not_ours_is_left_alone)
{
    static const char *const outputs[] = {"theirs", "theirs/summary.json", "."};
    test_write("theirs/summary.json", "{\"files\": [\"summary.json\"]}");
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++)
        assert_refused(2, "flexps did not write it", "flexpsctl run %s --local --output %s",
                       job_tiny(), outputs[i]);
    ck_assert_str_eq(test_read("theirs/summary.json"), "{\"files\": [\"summary.json\"]}");
    ck_assert_uint_eq(folder_count("theirs"), 1);
}
END_TEST

START_TEST(our_folder_is_replaced_whole_and_keeps_the_users_files)
{
    run_json("%s --set iterations=1", job_tiny());
    test_write("tiny-out/notes.txt", "mine");
    test_write("tiny-out/plots/one.svg", "mine too");
    run_json("tiny.json");
    command_run(5, "flexpsctl run %s --local --output tiny-out --timeout 0.1", job_endless());
    assert_tiny_ranks("tiny-out");
    ck_assert_str_eq(test_read("tiny-out/notes.txt"), "mine");
    ck_assert_str_eq(test_read("tiny-out/plots/one.svg"), "mine too");
    g_auto(GStrv) paths = folder_paths(".");
    for (char **path = paths; *path != NULL; path++)
        ck_assert_msg(!g_str_has_prefix(*path, "./."), "%s was left", *path);
}
END_TEST

START_TEST(runs_share_a_new_state_folder_at_once)
{
    const char *job = job_generated(10);
    struct command *runs[5];
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++)
        runs[i] = command_start("flexpsctl run %s --local --output out%zu", job, i);
    for (size_t i = 0; i < G_N_ELEMENTS(runs); i++) {
        command_finish(runs[i], 0);
        ck_assert(g_str_equal(test_read(test_format("out%zu/ranks.tsv", i)),
                              test_read("out0/ranks.tsv")));
    }
    ck_assert_uint_eq(json_array_size(local_jobs()), G_N_ELEMENTS(runs));
}
END_TEST

static struct command *start_endless_run(void)
{
    struct command *run = command_start("flexpsctl run %s --local --workers 2", job_endless());
    AWAIT(system_json_find(local_jobs(), "state", "running") != NULL);
    return run;
}

static void assert_left_nothing(void)
{
    ck_assert_uint_eq(folder_count("tmp"), 0);
    ck_assert(!g_file_test("ring-out", G_FILE_TEST_EXISTS));
    assert_member(json_array_get(local_jobs(), 0), "state", "cancelled");
}

START_TEST(ctrl_c_stops_a_local_run_and_its_daemons)
{
    command_interrupt(start_endless_run());
    ck_assert_uint_eq(system_reap_orphans(), 0);
    assert_left_nothing();
}
END_TEST

START_TEST(the_daemons_do_not_outlive_a_killed_flexpsctl)
{
    command_kill(start_endless_run());
    ck_assert_uint_eq(system_reap_orphans(), 3);
    assert_left_nothing();
}
END_TEST

START_TEST(an_output_folder_is_refilled_and_not_swapped_for_another)
{
    command_run(0, "flexpsctl run %s --local", job_tiny());
    struct stat before, after;
    ck_assert(chmod("tiny-out", 0700) == 0 && stat("tiny-out", &before) == 0);
    command_run(0, "flexpsctl run %s --local", job_tiny());
    ck_assert(stat("tiny-out", &after) == 0 && after.st_ino == before.st_ino &&
              after.st_mode == before.st_mode);

    ck_assert_int_eq(mkdir("tiny-out/.flexps-moving", 0700), 0);
    assert_refused(2, "cut off", "flexpsctl run %s --local --set init=tiny-out", job_tiny());
    command_run(0, "flexpsctl run %s --local", job_tiny());
    command_run(0, "flexpsctl run %s --local --set init=tiny-out", job_tiny());
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("local");
    TCase *input = system_case(suite, "input");
    tcase_add_test(input, a_local_run_is_quiet_and_can_be_looked_up_later);
    tcase_add_test(input, paths_start_at_the_job_file_or_the_current_folder);
    tcase_add_test(input, the_input_or_the_job_may_come_on_stdin);
    tcase_add_test(input, a_repeated_run_skips_preparation_until_the_input_changes);
    tcase_add_test(input, a_job_continues_from_its_own_output);

    TCase *output = system_case(suite, "output");
    tcase_add_test(output, a_terminal_shows_one_line_of_progress);
    tcase_add_test(output, a_folder_that_is_not_ours_is_left_alone);
    tcase_add_test(output, our_folder_is_replaced_whole_and_keeps_the_users_files);

    TCase *processes = system_case(suite, "processes");
    tcase_add_test(processes, runs_share_a_new_state_folder_at_once);
    tcase_add_test(processes, ctrl_c_stops_a_local_run_and_its_daemons);
    tcase_add_test(processes, the_daemons_do_not_outlive_a_killed_flexpsctl);
    tcase_add_test(input, an_output_folder_is_refilled_and_not_swapped_for_another);
    return suite;
}
