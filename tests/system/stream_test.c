/* flexpsctl stream, fed one record at a time. */
#include "common/input/date.h"
#include "proto/client.h"
#include "tests/system/cluster.h"
#include "tests/system/jobs.h"
#include "tests/unit/series.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLLOW "stream job.json --follow live.csv"

enum {
    HISTORY = 200,
    RECORDS = 4000,
    WINDOW = 20,
};

enum column {
    TIME,
    BATCH,
    SPEED,
    WEIGHT,
    HYBRID,
    AGE,
};

struct source {
    const char **lines;
    size_t sent; /* records, with the history's */
    int fd;
    struct command *stream;
    FILE *printed;
};

/* `live.csv` is a file, or a pipe. */
static struct source source_new(const char *params, bool is_pipe)
{
    struct source source = {series_generate(RECORDS, FPS_DRIFT_NONE), .sent = HISTORY};
    series_split(source.lines, HISTORY);
    test_write(
        "job.json",
        series_job("", test_format(", 'iterations': 2, 'params': {" SMALL_PARAMS "%s}", params)));
    ck_assert(!is_pipe || mkfifo("live.csv", 0600) == 0);
    source.fd = open("live.csv", O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return source;
}

static void say(const struct source *source, const char *text)
{
    ck_assert_int_eq(write(source->fd, text, strlen(text)), (ssize_t)strlen(text));
}

static const char *next_line(const struct source *source)
{
    char line[256];
    AWAIT((clearerr(source->printed), fgets(line, sizeof line, source->printed) != NULL));
    return test_format("%s", g_strchomp(line));
}

static void watch(struct source *source, struct command *stream)
{
    g_clear_pointer(&source->printed, fclose);
    source->stream = stream;
    source->printed = fopen(stream->out_path, "re");
    ck_assert_str_eq(next_line(source), "time\tbatch\tspeed\tweight\thybrid\tage");
}

/* Writes so many records, and returns the last forecast. Each is of the record after its own. */
static const char *feed(struct source *source, size_t count)
{
    ck_assert_uint_lt(source->sent + count, RECORDS);
    say(source, series_join(source->lines, 1 + source->sent, 1 + source->sent + count));
    const char *line = NULL;
    for (size_t i = 0; i < count; i++) {
        line = next_line(source);
        ck_assert_str_eq(series_field(line, TIME),
                         test_format("%.19s", source->lines[1 + ++source->sent]));
    }
    return line;
}

static const char *await_fresh_model(struct source *source)
{
    const char *line = NULL;
    for (gulong pause_us = 1000;; pause_us = MIN(2 * pause_us, 100000)) {
        if (series_number(line = feed(source, 1), AGE) < WINDOW)
            return line;
        g_usleep(pause_us);
    }
}

static const char *standing_job(const struct cluster *cloud)
{
    const json_t *job = NULL;
    AWAIT((job = system_json_find(ctl_json(cloud, "jobs"), "state", "running")) != NULL);
    return fps_json_text_at(job, "id");
}

static const char *const placements[] = {"hybrid", "edge", "cloud"};

START_TEST(each_forecast_comes_before_the_next_record_and_the_speed_model_is_retrained)
{
    struct cluster cloud = cluster_start(1, "\"max_running_jobs\": 1");
    bool is_edge = strcmp(placements[_i], "edge") == 0;
    struct source source = source_new(test_format(", 'placement': '%s'", placements[_i]), true);
    watch(&source, command_launch((struct test_launch){.in_path = "live.csv"},
                                  is_edge ? "flexpsctl stream job.json"
                                          : ctl_line(&cloud, "stream job.json")));
    const char *first = feed(&source, 1);
    ck_assert_str_eq(series_field(first, SPEED), series_field(first, BATCH));
    feed(&source, WINDOW);
    const char *last = await_fresh_model(&source);
    ck_assert_str_ne(series_field(last, SPEED), series_field(last, BATCH));

    /* The stream's own job does not keep this one waiting. */
    test_write("test.csv", series_join(source.lines, 1 + HISTORY, 2 + source.sent));
    ctl_run(&cloud, 0, "run job.json --set test.path=test.csv");
    const char **backtest = series_lines(test_read("j-out/forecasts.tsv"));
    ck_assert_str_eq(series_field(backtest[1 + source.sent - HISTORY], 1 + BATCH),
                     series_field(last, BATCH));

    close(source.fd);
    const char *err = command_finish(source.stream, 0)->err;
    assert_contains(err, test_format("%zu forecasts, 0 records left out", source.sent - HISTORY));
    ck_assert_ptr_null(strstr(err, "last models"));
    ck_assert_uint_eq(json_array_size(ctl_json(&cloud, "jobs")), is_edge ? 1 : 3);
}
END_TEST

START_TEST(forecasts_go_on_while_the_trainer_is_frozen_or_gone_and_it_catches_up)
{
    struct cluster cloud = cluster_start(1, NULL);
    struct source source = source_new(_i == 0 ? "" : ", 'placement': 'cloud'", false);
    watch(&source, ctl_start(&cloud, FOLLOW));
    command_freeze(cloud.workers[0]);
    ck_assert_double_eq(series_number(feed(&source, 3 * (size_t)WINDOW), AGE), 3 * WINDOW);
    command_thaw(cloud.workers[0]);
    await_fresh_model(&source);

    command_kill(cloud.server);
    command_await_text(source.stream, "going on with the last models");
    ck_assert_double_ge(series_number(feed(&source, 20 * (size_t)WINDOW), AGE), 20 * WINDOW);
    cluster_start_server(&cloud);
    command_await_text(source.stream, "the speed model is being trained again");
    await_fresh_model(&source);
    command_stop(source.stream);
    assert_contains(source.stream->err, "more than params.backlog windows behind");
}
END_TEST

START_TEST(a_restarted_stream_resumes_without_its_history_or_its_cloud)
{
    struct cluster cloud = cluster_start(1, NULL);
    struct source source = source_new("", false);
    watch(&source, ctl_start(&cloud, FOLLOW));
    feed(&source, WINDOW);
    await_fresh_model(&source);
    assert_refused(2, "another stream of j is using", "%s", ctl_line(&cloud, FOLLOW));
    command_stop(cloud.workers[0]);
    double age = series_number(feed(&source, 1), AGE);
    command_stop(source.stream);
    command_stop(cloud.server);

    unlink("history.csv");
    watch(&source, ctl_start(&cloud, FOLLOW));
    const char *line = feed(&source, 1);
    ck_assert_double_le(series_number(line, AGE), age + 1);
    ck_assert_str_ne(series_field(line, SPEED), series_field(line, BATCH));
    command_stop(source.stream);
    assert_contains(source.stream->err, "j: 1 forecast, 0 records left out");
}
END_TEST

START_TEST(a_killed_stream_resumes_and_its_job_does_not_outlive_it)
{
    struct cluster cloud = cluster_start(1, "\"lease_seconds\": 1");
    struct source source = source_new("", false);
    watch(&source, ctl_start(&cloud, FOLLOW));
    feed(&source, WINDOW);
    await_fresh_model(&source);
    const char *id = standing_job(&cloud);
    command_kill(source.stream);
    struct command *again = ctl_start(&cloud, FOLLOW);
    say(&source, test_format("%s\n", source.lines[1 + source.sent]));
    command_await_text(again, test_format("%.19s", source.lines[2 + source.sent]));
    ctl_run(&cloud, 1, "wait %s", id);
    command_stop(again);
    ck_assert_ptr_null(strstr(again->err, "training the batch model"));
    command_stop(cloud.workers[0]);
    command_stop(cloud.server);
    system_reap_orphans();
}
END_TEST

START_TEST(the_record_of_a_streams_job_does_not_grow_for_ever)
{
    struct cluster cloud = cluster_start(1, NULL);
    struct source source = source_new("", false);
    watch(&source, ctl_start(&cloud, FOLLOW " --set params.window=2 --set params.steps=1"));
    const char *id = standing_job(&cloud);
    for (size_t hour = 0; fps_json_number_at(ctl_json(&cloud, "show %s", id), "rounds") <= 1000;) {
        for (size_t end = hour + 400; hour < end; hour++) {
            dprintf(source.fd, "%s,1,2,3\n",
                    fps_date_format(2e9 + 3600.0 * (double)hour, FPS_DATE_HAS_CLOCK).text);
            g_usleep(400);
        }
    }
    g_autoptr(fps_client) client = fps_client_new(cloud.url, NULL);
    struct fps_page page = {0};
    ck_assert(fps_client_await(client, FPS_BULK_MS) &&
              fps_client_call(client, FPS_JOB_ROUNDS, &(struct fps_page_query){.job = (char *)id},
                              &page, FPS_BULK_MS, NULL));
    ck_assert_double_ge(fps_json_number_at(system_json(*series_lines(page.text)), "round"), 500);
    fps_wire_clear(&fps_page_schema, &page);
}
END_TEST

START_TEST(bad_records_are_reported_and_the_stream_goes_on)
{
    struct source source = source_new("", false);
    watch(&source, command_start("flexpsctl " FOLLOW " --local --output out"));
    say(&source, "time,load,heat,value\r\n\r\n# a remark\n");
    feed(&source, 2);
    g_autofree char *long_line = g_strnfill(3 << 20, '7');
    say(&source, test_format("%s\n%s\nsoon,1,2,3\n%.19s,1,\"2,3\n%.19s,1,2,\x1b[2J\n\xff\n%s\n",
                             source.lines[source.sent], source.lines[5], source.lines[900],
                             source.lines[900], long_line));
    source.sent += 3;
    feed(&source, 1);
    say(&source, test_format("value;heat;load;time\r3;2;1;01/10/2026\r;2;1;%.19s\r",
                             source.lines[1 + source.sent]));
    next_line(&source);
    command_stop(source.stream);
    static const char *const reports[] = {"live.csv:6: it is a repeat",
                                          "live.csv:7: it is late",
                                          "live.csv:8: \"soon\" is not a date",
                                          "live.csv:9: ",
                                          "live.csv:10: ",
                                          "live.csv:11: the line is not UTF-8",
                                          "live.csv:12: the line is longer than 1 MiB",
                                          "live.csv:15: its date could have either",
                                          "4 forecasts, 8 records left out"};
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

START_TEST(a_followed_file_may_end_in_half_a_line_be_rotated_or_be_cut_short)
{
    struct source source = source_new(", 'placement': 'edge'", false);
    say(&source, series_join(source.lines, 0, 1 + HISTORY));
    watch(&source, command_start("flexpsctl " FOLLOW));
    const char *record = source.lines[++source.sent];
    say(&source, test_format("%.22s", record));
    g_usleep(50000);
    say(&source, test_format("%s\n", record + 22));
    next_line(&source);
    ck_assert_int_eq(rename("live.csv", "old.csv"), 0);
    source.fd = open("live.csv", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    feed(&source, 3);
    ck_assert_int_eq(ftruncate(source.fd, 0), 0);
    feed(&source, 1);
    command_stop(source.stream);
    assert_contains(source.stream->err, "5 forecasts, 0 records left out");
}
END_TEST

START_TEST(a_backtest_gives_the_same_folder_on_any_workers)
{
    struct source source = source_new("", false);
    test_write("test.csv", series_join(source.lines, 1 + HISTORY, 101 + HISTORY));
    for (unsigned workers = 1; workers <= 3; workers += 2)
        command_run(0,
                    "flexpsctl run job.json --local --workers %u --output out%u --set units=4 "
                    "--set test.path=test.csv",
                    workers, workers);
    ck_assert_str_eq(test_read("out1/forecasts.tsv"), test_read("out3/forecasts.tsv"));
    assert_contains(command_run(0, "flexpsctl reproduce out1 --local")->out, "matched");
}
END_TEST

START_TEST(a_stream_that_cannot_work_is_refused)
{
    source_new("", false);
    assert_refused(2, "a job of the app forecast", "flexpsctl stream %s --local", job_tiny());
    assert_refused(2, "cannot follow gone.csv", "flexpsctl stream job.json --follow gone.csv");
    assert_refused(2, "are for training here", "flexpsctl stream job.json --workers 2");
    assert_refused(2, "stdin is taken", "flexpsctl stream job.json --set input.path=-");
    assert_contains(command_run(3, "flexpsctl stream job.json")->err, "cannot reach the server");
}
END_TEST

START_TEST(a_stream_and_a_backtest_of_format_1_still_open)
{
    folder_copy(test_source_path("tests/fixtures/forecast-1"), "old");
    test_write("new.csv", "2026-01-04 18:00,0.5,-0.5,1\n");
    struct command *stream =
        command_launch((struct test_launch){.in_path = "new.csv"},
                       "flexpsctl stream old/job.json --state-dir old/state --local --json");
    json_t *forecast = system_json(command_finish(stream, 0)->out);
    assert_member(forecast, "time", "2026-01-04 19:00:00");
    ck_assert_double_eq_tol(fps_json_number_at(forecast, "batch"), 0.99957, 1e-4);
    ck_assert_double_eq_tol(fps_json_number_at(forecast, "speed"), 0.99494, 1e-4);
    assert_number(forecast, "age", 6);
    command_run(0, "flexpsctl report old/output");
    assert_contains(test_read("old/output/report.html"), "the true values and the three forecasts");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stream");
    TCase *tcase = system_case(suite, "stream");
    tcase_add_loop_test(tcase,
                        each_forecast_comes_before_the_next_record_and_the_speed_model_is_retrained,
                        0, G_N_ELEMENTS(placements));
    tcase_add_loop_test(
        tcase, forecasts_go_on_while_the_trainer_is_frozen_or_gone_and_it_catches_up, 0, 2);
    tcase_add_test(tcase, a_restarted_stream_resumes_without_its_history_or_its_cloud);
    tcase_add_test(tcase, a_killed_stream_resumes_and_its_job_does_not_outlive_it);
    tcase_add_test(tcase, the_record_of_a_streams_job_does_not_grow_for_ever);
    tcase_add_test(tcase, bad_records_are_reported_and_the_stream_goes_on);
    tcase_add_test(tcase, a_followed_file_may_end_in_half_a_line_be_rotated_or_be_cut_short);
    tcase_add_test(tcase, a_backtest_gives_the_same_folder_on_any_workers);
    tcase_add_test(tcase, a_stream_that_cannot_work_is_refused);
    tcase_add_test(tcase, a_stream_and_a_backtest_of_format_1_still_open);
    return suite;
}
