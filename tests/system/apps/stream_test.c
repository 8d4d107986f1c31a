/* A stream with its edge and its cloud, through faults and restarts. */
#include "common/input/values/date.h"
#include "proto/rpc/client.h"
#include "tests/support/system/jobs.h"
#include "tests/support/system/recording_proxy.h"
#include "tests/support/system/stream_source.h"

#include <signal.h>
#include <unistd.h>

static const char *running_job(const struct cluster *cloud)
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
    struct stream_source source =
        stream_source_new(test_format(", 'placement': '%s'", placements[_i]), true);
    stream_source_attach(&source, command_launch((struct test_launch){.in_path = "live.csv"},
                                                 is_edge ? "flexpsctl stream job.json"
                                                         : ctl_line(&cloud, "stream job.json")));
    const char *first = stream_source_send(&source, 1);
    ck_assert_str_eq(series_field(first, SPEED), series_field(first, BATCH));
    stream_source_send(&source, WINDOW);
    const char *last = stream_source_await_model(&source);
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

START_TEST(only_the_placement_cloud_sends_each_record_there)
{
    struct cluster cloud = cluster_start(1, NULL);
    struct stream_source source = stream_source_new(_i == 0 ? "" : ", 'placement': 'cloud'", false);
    recording_proxy *proxy = recording_proxy_open(cloud.tcp_url);
    stream_source_attach(&source, command_start("flexpsctl " FOLLOW
                                                " --server %s --token-file %s/user.token",
                                                recording_proxy_url(proxy), cloud.state_dir));
    stream_source_send(&source, WINDOW);
    stream_source_await_model(&source);
    command_stop(source.stream);
    size_t size_bytes = 0;
    g_autoptr(GBytes) traffic = recording_proxy_close(proxy, &size_bytes);
    const void *bytes = g_bytes_get_data(traffic, &size_bytes);
    ck_assert_ptr_nonnull(memmem(bytes, size_bytes, "job.feed", strlen("job.feed")));
    ck_assert_int_eq(memmem(bytes, size_bytes, "job.ask", strlen("job.ask")) != NULL, _i);
}
END_TEST

START_TEST(forecasts_go_on_while_the_trainer_is_frozen_or_gone_and_it_catches_up)
{
    struct cluster cloud = cluster_start(1, NULL);
    struct stream_source source = stream_source_new(_i == 0 ? "" : ", 'placement': 'cloud'", false);
    stream_source_attach(&source, ctl_start(&cloud, FOLLOW));
    command_freeze(cloud.workers[0]);
    ck_assert_double_eq(series_number(stream_source_send(&source, 3 * (size_t)WINDOW), AGE),
                        3 * WINDOW);
    command_thaw(cloud.workers[0]);
    stream_source_await_model(&source);

    command_kill(cloud.server);
    command_await_text(source.stream, "going on with the last models");
    ck_assert_double_ge(series_number(stream_source_send(&source, 20 * (size_t)WINDOW), AGE),
                        20 * WINDOW);
    cluster_start_server(&cloud);
    command_await_text(source.stream, "the speed model is being trained again");
    stream_source_await_model(&source);
    command_stop(source.stream);
    assert_contains(source.stream->err, "more than params.backlog windows behind");
}
END_TEST

START_TEST(a_restarted_stream_resumes_without_its_history_or_its_cloud)
{
    struct cluster cloud = cluster_start(1, NULL);
    struct stream_source source = stream_source_new("", false);
    stream_source_attach(&source, ctl_start(&cloud, FOLLOW));
    stream_source_send(&source, WINDOW);
    stream_source_await_model(&source);
    assert_refused(2, "another stream of j is using", "%s", ctl_line(&cloud, FOLLOW));
    command_stop(cloud.workers[0]);
    double age = series_number(stream_source_send(&source, 1), AGE);
    command_stop(source.stream);
    command_stop(cloud.server);

    unlink("history.csv");
    stream_source_attach(&source, ctl_start(&cloud, FOLLOW));
    const char *line = stream_source_send(&source, 1);
    ck_assert_double_le(series_number(line, AGE), age + 1);
    ck_assert_str_ne(series_field(line, SPEED), series_field(line, BATCH));
    command_stop(source.stream);
    assert_contains(source.stream->err, "j: 1 forecast, 0 records left out");
}
END_TEST

START_TEST(a_killed_stream_resumes_and_its_job_does_not_outlive_it)
{
    struct cluster cloud = cluster_start(1, "\"lease_seconds\": 1");
    struct stream_source source = stream_source_new("", false);
    stream_source_attach(&source, ctl_start(&cloud, FOLLOW));
    stream_source_send(&source, WINDOW);
    stream_source_await_model(&source);
    const char *id = running_job(&cloud);
    command_kill(source.stream);
    struct command *again = ctl_start(&cloud, FOLLOW);
    stream_source_write(&source, test_format("%s\n", source.lines[1 + source.sent]));
    command_await_text(again, test_format("%.19s", source.lines[2 + source.sent]));
    ctl_run(&cloud, 1, "wait %s", id);
    command_stop(again);
    ck_assert_ptr_null(strstr(again->err, "training the batch model"));
    command_stop(cloud.workers[0]);
    command_stop(cloud.server);
    system_reap_orphans();
}
END_TEST

START_TEST(the_round_history_of_a_streaming_job_is_bounded)
{
    struct cluster cloud = cluster_start(1, NULL);
    struct stream_source source = stream_source_new("", false);
    stream_source_attach(&source,
                         ctl_start(&cloud, FOLLOW " --set params.window=2 --set params.steps=1"));
    const char *id = running_job(&cloud);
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

START_TEST(a_stream_warns_without_a_cloud_worker_and_fails_without_its_local_server)
{
    struct cluster cloud = cluster_start(1, NULL);
    struct stream_source source = stream_source_new("", false);
    stream_source_attach(&source, ctl_start(&cloud, FOLLOW));
    running_job(&cloud);
    ctl_run(&cloud, 0, "drain w1");
    stream_source_send(&source, 2 * (size_t)WINDOW);
    command_await_text(source.stream, "going on with the last models: its job waits for a worker");
    ctl_run(&cloud, 0, "undrain w1");
    stream_source_await_model(&source);
    pid_t pid = test_process_id(source.stream->process);
    kill((pid_t)g_ascii_strtoll(test_read(test_format("/proc/%d/task/%d/children", pid, pid)), NULL,
                                10),
         SIGKILL);
    assert_contains(command_finish(source.stream, 1)->err, "the local server");
}
END_TEST

START_TEST(an_interrupt_cancels_the_training_of_the_batch_model)
{
    struct cluster cloud = cluster_start(1, NULL);
    stream_source_new("", false);
    struct command *stream = ctl_start(&cloud, FOLLOW " --set iterations=1000000000");
    const char *id = running_job(&cloud);
    cluster_await_rounds(&cloud, id, 50);
    command_interrupt(stream);
    assert_member(ctl_json(&cloud, "show %s", id), "state", "cancelled");
}
END_TEST

START_TEST(a_backtest_gives_the_same_folder_on_any_workers)
{
    struct stream_source source = stream_source_new("", false);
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

/* Weekdays from Monday, 5 January 2026, with values around `level`. */
static void write_weekdays(size_t count, size_t level)
{
    g_autoptr(GString) text = g_string_new("date,v\n");
    for (size_t i = 0; i < count; i++) {
        size_t day = i + 2 * (i / 5);
        g_string_append_printf(
            text, "%s,%zu\n",
            fps_date_format(fps_date_of(2026, 1, 5) + FPS_DAY_SECONDS * (double)day, 0).text,
            level + i % 3);
    }
    test_write("history.csv", text->str);
}

static struct command *stream_one(const char *record, int status)
{
    test_write("job.json", series_job("", ", 'iterations': 1, 'params': {" SMALL_PARAMS "}"));
    test_write("new.csv", record);
    return command_finish(command_launch((struct test_launch){.in_path = "new.csv"},
                                         "flexpsctl stream job.json --local --json"),
                          status);
}

START_TEST(a_stream_trains_anew_only_if_its_history_was_replaced)
{
    write_weekdays(19, 100);
    assert_member(system_json(stream_one("2026-01-30,101\n", 0)->out), "time", "2026-02-02");
    write_weekdays(20, 100);
    struct command *grown = stream_one("2026-02-02,101\n", 0);
    assert_contains(grown->err, "resuming from");
    assert_number(system_json(grown->out), "age", 2);

    /* A history that is too short for a new model costs nothing. */
    write_weekdays(3, 100);
    assert_contains(stream_one("", 2)->err, "no longer what the batch model was trained on");
    write_weekdays(20, 100);
    assert_number(system_json(stream_one("2026-02-03,101\n", 0)->out), "age", 3);

    write_weekdays(19, 900);
    json_t *forecast = system_json(stream_one("2026-01-30,901\n", 0)->out);
    assert_number(forecast, "age", 1);
    ck_assert_double_eq_tol(fps_json_number_at(forecast, "hybrid"), 901, 2);
    assert_contains(stream_one("", 0)->err, "resuming from");
}
END_TEST

START_TEST(a_stream_keeps_the_century_and_the_units_of_its_history)
{
    g_autoptr(GString) text = g_string_new("year,v\n");
    for (int year = 45; year < 67; year++)
        g_string_append_printf(text, "FY%d,%d kW\n", year, year);
    test_write("history.csv", text->str);
    struct command *stream = stream_one("FY67,67000 W\nFY67,67 kW\n", 0);
    assert_contains(stream->err, "\"67000 W\" is not in the unit \"kW\"");
    assert_member(system_json(stream->out), "time", "1968");
}
END_TEST

START_TEST(a_header_that_lacks_the_label_ends_a_stream)
{
    g_autoptr(GString) text = g_string_new("year,v\n");
    for (int year = 1945; year < 1967; year++)
        g_string_append_printf(text, "%d,%d\n", year, year % 7);
    test_write("history.csv", text->str);
    assert_contains(stream_one("year,w\nx,1\n", 2)->err, "no column is named \"v\"");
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
    tcase_add_loop_test(tcase, only_the_placement_cloud_sends_each_record_there, 0, 2);
    tcase_add_test(tcase, a_restarted_stream_resumes_without_its_history_or_its_cloud);
    tcase_add_test(tcase, a_killed_stream_resumes_and_its_job_does_not_outlive_it);
    tcase_add_test(tcase, the_round_history_of_a_streaming_job_is_bounded);
    tcase_add_test(tcase, a_stream_warns_without_a_cloud_worker_and_fails_without_its_local_server);
    tcase_add_test(tcase, an_interrupt_cancels_the_training_of_the_batch_model);
    tcase_add_test(tcase, a_backtest_gives_the_same_folder_on_any_workers);
    tcase_add_test(tcase, a_stream_trains_anew_only_if_its_history_was_replaced);
    tcase_add_test(tcase, a_stream_keeps_the_century_and_the_units_of_its_history);
    tcase_add_test(tcase, a_header_that_lacks_the_label_ends_a_stream);
    tcase_add_test(tcase, a_stream_and_a_backtest_of_format_1_still_open);
    return suite;
}
