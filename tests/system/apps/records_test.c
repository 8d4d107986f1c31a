/* What flexpsctl stream makes of its input, as sensors and people really write it. */
#include "tests/support/system/jobs.h"
#include "tests/support/system/stream_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

START_TEST(bad_records_are_reported_and_the_stream_goes_on)
{
    struct stream_source source = stream_source_new("", false);
    stream_source_attach(&source, command_start("flexpsctl " FOLLOW " --local --output out"));
    stream_source_write(&source, "time,load,heat,value\r\n\r\n# a remark\n");
    stream_source_send(&source, 2);
    g_autofree char *long_line = g_strnfill(3 << 20, '7');
    stream_source_write(
        &source, test_format("%s\n%s\nsoon,1,2,3\n%.19s,1,\"2,3\n%.19s,1,2,\x1b[2J\n\xff\n%s\n",
                             source.lines[source.sent], source.lines[5], source.lines[900],
                             source.lines[900], long_line));
    stream_source_write(&source, test_format("%.19s,value,2,3\n", source.lines[900]));
    source.sent += 3;
    stream_source_send(&source, 1);
    stream_source_write(&source, test_format("value;heat;load;time\r3;2;1;01/10/2026\r;2;1;%.19s\r",
                                             source.lines[1 + source.sent]));
    stream_source_next_line(&source);
    command_stop(source.stream);
    static const char *const reports[] = {"live.csv:6: it is a repeat",
                                          "live.csv:7: it is late",
                                          "live.csv:8: \"soon\" is not a date",
                                          "live.csv:9: ",
                                          "live.csv:10: ",
                                          "live.csv:11: the line is not UTF-8",
                                          "live.csv:12: the line is longer than 1 MiB",
                                          "live.csv:16: its date could have either",
                                          "4 forecasts, 9 records left out"};
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++)
        assert_contains(source.stream->err, reports[i]);
    ck_assert_ptr_null(strchr(source.stream->err, '\x1b'));
    ck_assert_uint_eq(series_count(series_lines(test_read("out/forecasts.tsv"))), 1 + 4);
    command_run(0, "flexpsctl report out");
    assert_contains(test_read("out/report.html"), "the weight of the speed model");
    ck_assert_ptr_null(strstr(test_read("out/report.html"), "Units moved"));
    assert_refused(2, "out is not from a recorded run", "flexpsctl reproduce out --local");
}
END_TEST

/* Whether the command has the file open, with its position at the end. */
static bool has_read_to_end(const struct command *command, const char *path)
{
    struct stat file, opened;
    ck_assert_int_eq(stat(path, &file), 0);
    const char *proc = test_format("/proc/%d", test_process_id(command->process));
    g_autoptr(GDir) descriptors = g_dir_open(test_format("%s/fd", proc), 0, NULL);
    ck_assert_ptr_nonnull(descriptors);
    for (const char *fd; (fd = g_dir_read_name(descriptors)) != NULL;)
        if (stat(test_format("%s/fd/%s", proc, fd), &opened) == 0 && opened.st_dev == file.st_dev &&
            opened.st_ino == file.st_ino)
            return g_str_has_prefix(test_read(test_format("%s/fdinfo/%s", proc, fd)),
                                    test_format("pos:\t%jd\n", (intmax_t)file.st_size));
    return false;
}

START_TEST(a_followed_file_may_end_in_half_a_line_be_rotated_or_be_truncated)
{
    struct stream_source source = stream_source_new(", 'placement': 'edge'", false);
    stream_source_write(&source, series_join(source.lines, 0, 1 + HISTORY));
    stream_source_attach(&source, command_start("flexpsctl " FOLLOW));
    const char *record = source.lines[++source.sent];
    stream_source_write(&source, test_format("%.22s", record));
    AWAIT(has_read_to_end(source.stream, "live.csv"));
    stream_source_write(&source, test_format("%s\n", record + 22));
    stream_source_next_line(&source);
    ck_assert_int_eq(rename("live.csv", "old.csv"), 0);
    source.fd = open("live.csv", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    stream_source_send(&source, 3);
    ck_assert_int_eq(ftruncate(source.fd, 0), 0);
    stream_source_send(&source, 1);
    command_stop(source.stream);
    assert_contains(source.stream->err, "5 forecasts, 0 records left out");
}
END_TEST

START_TEST(a_stream_that_cannot_work_is_refused)
{
    stream_source_new("", false);
    assert_refused(2, "a job of the app forecast", "flexpsctl stream %s --local", job_tiny());
    assert_refused(2, "cannot follow gone.csv", "flexpsctl stream job.json --follow gone.csv");
    assert_refused(2, "are for training here", "flexpsctl stream job.json --workers 2");
    assert_refused(2, "stdin is taken", "flexpsctl stream job.json --set input.path=-");
    assert_contains(command_run(3, "flexpsctl stream job.json")->err, "cannot reach the server");
}
END_TEST

/* Without times, only the file position distinguishes an old record from a new one. */
START_TEST(a_followed_file_without_times_resumes_at_its_saved_position)
{
    struct stream_source source = stream_source_new("", false);
    for (const char **line = source.lines; *line != NULL; line++)
        *line = strchr(*line, ',') + 1;
    static const struct {
        const char *file;
        size_t first, end, new_records; /* of the lines that the file has */
    } restarts[] = {{"history.csv", 0, 201, 0},
                    {"history.csv", 0, 231, 30},
                    {"history.csv", 0, 236, 5},
                    {"live.csv", 300, 600, 300},
                    {"history.csv", 700, 900, 0} /* another history, which is trained on */};
    for (size_t i = 0; i < G_N_ELEMENTS(restarts); i++) {
        test_write(restarts[i].file, series_join(source.lines, restarts[i].first, restarts[i].end));
        stream_source_attach(&source, command_start("flexpsctl stream job.json --local --follow %s",
                                                    restarts[i].file));
        for (size_t line = 0; line < restarts[i].new_records; line++)
            stream_source_next_line(&source);
        command_stop(source.stream);
        assert_contains(source.stream->err,
                        test_format(": %zu forecasts", restarts[i].new_records));
    }
}
END_TEST

START_TEST(an_input_that_is_rotated_while_it_is_followed_is_not_a_new_history)
{
    struct stream_source source = stream_source_new("", false);
    const char *line = "flexpsctl stream job.json --local --follow history.csv";
    stream_source_attach(&source, command_start("%s", line));
    test_write("history.csv", series_join(source.lines, 1 + HISTORY, 2 + HISTORY));
    stream_source_next_line(&source);
    command_stop(source.stream);
    stream_source_attach(&source, command_start("%s", line));
    command_stop(source.stream);
    assert_contains(source.stream->err, "resuming from");
}
END_TEST

START_TEST(a_wrong_year_does_not_outlast_a_restart)
{
    struct stream_source source = stream_source_new(", 'placement': 'edge'", false);
    stream_source_attach(&source, command_start("flexpsctl " FOLLOW));
    stream_source_write(&source, "2062-01-09 08:00:00,1,2,3\n");
    stream_source_next_line(&source);
    command_stop(source.stream);
    stream_source_attach(&source, command_start("flexpsctl " FOLLOW));
    stream_source_write(&source, test_format("%s\n", source.lines[++source.sent]));
    stream_source_send(&source, 3);
    command_stop(source.stream);
    assert_contains(source.stream->err, "3 forecasts, 1 record left out");
}
END_TEST

START_TEST(a_stream_ends_cleanly_when_its_output_is_closed)
{
    stream_source_new(", 'placement': 'edge'", false);
    struct command *shell = command_run(
        0, "!bash -o pipefail -c '%s stream job.json --output out <test.csv | head -n 2'",
        test_build_path("flexpsctl"));
    ck_assert_uint_eq(series_count(series_lines(shell->out)), 2);
    ck_assert_uint_lt(series_count(series_lines(test_read("out/forecasts.tsv"))),
                      RECORDS - HISTORY);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("records");
    TCase *tcase = system_case(suite, "records");
    tcase_add_test(tcase, bad_records_are_reported_and_the_stream_goes_on);
    tcase_add_test(tcase, a_followed_file_may_end_in_half_a_line_be_rotated_or_be_truncated);
    tcase_add_test(tcase, a_stream_that_cannot_work_is_refused);
    tcase_add_test(tcase, a_followed_file_without_times_resumes_at_its_saved_position);
    tcase_add_test(tcase, an_input_that_is_rotated_while_it_is_followed_is_not_a_new_history);
    tcase_add_test(tcase, a_wrong_year_does_not_outlast_a_restart);
    tcase_add_test(tcase, a_stream_ends_cleanly_when_its_output_is_closed);
    return suite;
}
