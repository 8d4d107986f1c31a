/* Tests time series input, from dates and files to the resampled rows that a model sees. */
#include "apps/forecast/model.h"
#include "tests/support/data/series.h"

#include <math.h>

#define ISO (FPS_DATE_HAS_CLOCK | FPS_DATE_HAS_T)

static const char *const dates[][2] = {
    {"2026-01-31", "2026-01-31T00:00:00"},
    {"2026/1/31 18:30", "2026-01-31T18:30:00"},
    {"20260131T183005Z", "2026-01-31T18:30:05"},
    {"2026-02", "2026-02-01T00:00:00"},
    {"31.01.2026 18:30:05,25", "2026-01-31T18:30:05.25"},
    {"02/03/69", "1969-03-02T00:00:00"},
    {"31-Jan-26", "2026-01-31T00:00:00"},
    {"January 31, 2026, 12:05 AM", "2026-01-31T00:05:00"},
    {"Sat, 31 Jan 2026 6:30 pm GMT", "2026-01-31T18:30:00"},
    {"2024-02-29T23:30:00-01:30", "2024-03-01T01:00:00"},
    {"Mar-21", "2021-03-01T00:00:00"},
    {"March 1987", "1987-03-01T00:00:00"},
    {"1987 MAR", "1987-03-01T00:00:00"},
    {"2019年3月7日 18:30", "2019-03-07T18:30:00"},
    {"2019年3月", "2019-03-01T00:00:00"},
    {"2019년 3월 7일", "2019-03-07T00:00:00"},
    {"[10/Oct/2000:13:55:36 -0700]", "2000-10-10T20:55:36"},
    {"07MAR2019:18:30:05", "2019-03-07T18:30:05"},
    {"Wed Oct 10 20:19:24 +0100 2018", "2018-10-10T19:19:24"},
    {"Thu Mar  7 8:30:05 2019", "2019-03-07T08:30:05"},
    {"07-MAR-19 06.30.05.250000000 PM +01:00", "2019-03-07T17:30:05.25"},
    {"Mar 7 10:12:05", NULL},
    {"May 12", NULL},
    {"SEPT14", NULL},
    {"DEC-1", NULL},
    {"12-Mar", NULL},
    {"March", NULL},
    {"Mars-20", NULL},
    {"2019年", NULL},
    {"2019-03-07:12", NULL},
    {"2019-03-07 18.30", NULL},
    {"[2019-03-07", NULL},
    {"2026-02-29", NULL},
    {"2026-01-31 18:61", NULL},
    {"2026-01-31 13:00 PM", NULL},
    {"2026-01-31 noon", NULL},
    {"12.5", NULL},
    {"", NULL},
};

START_TEST(a_date_is_read_in_its_common_spellings)
{
    double time = fps_date_parse(fps_text_field(dates[_i][0]), FPS_DAY_FIRST, NULL);
    ck_assert_pstr_eq(isnan(time) ? NULL : test_format("%s", fps_date_format(time, ISO).text),
                      dates[_i][1]);
}
END_TEST

START_TEST(every_day_of_four_centuries_is_read_as_it_is_printed)
{
    for (int day = -80000; day < 80000; day += 3) {
        double time = 86400.0 * day + 3723;
        if (fps_date_parse(fps_text_field(fps_date_format(time, ISO).text), FPS_DATES_AUTO, NULL) !=
            time)
            ck_abort_msg("%s", fps_date_format(time, ISO).text);
    }
}
END_TEST

static const char *const columns[][2] = {
    {"2026-01-02|3 Feb 2026", "auto"},
    {"Nov-99|Jan-30|Feb-01", "auto"},
    {"01/02/2026|13/02/2026", "day-first"},
    {"01/02/26|02/13/26", "month-first"},
    {"31/01/26|13/02/25", "day-first"},
    {"13-01-26|14-02-26|28-02-26", "day-first"},
    {"99-01-02|01-02-03", "year-first"},
    {"21-01-05|21-03-17|21-01-30", "year-first"},
    {"21-01-05|22-03-17", "its dates could have either the day or the year first"},
    {"01/02/2026|no date", "its dates could have either the day or the month first"},
    {"13/02/2026|02/13/2026", "its dates have the day first in some places"},
};

START_TEST(a_column_of_dates_shows_its_order)
{
    g_auto(GStrv) cells = g_strsplit(columns[_i][0], "|", 0);
    g_autoptr(GError) error = NULL;
    struct fps_date_evidence evidence = {0};
    for (char **cell = cells; *cell != NULL; cell++)
        ck_assert(fps_date_evidence_add(&evidence, fps_text_field(*cell)) == (**cell != 'n'));
    enum fps_date_order order = FPS_DATES_AUTO;
    bool ok = fps_date_evidence_order(&evidence, &order, &error);
    assert_contains(ok ? FPS_DATE_ORDER_WORDS[order] : error->message, columns[_i][1]);
}
END_TEST

START_TEST(days_without_a_year_are_not_taken_for_months)
{
    struct fps_date_evidence evidence = {0};
    ck_assert(fps_date_evidence_add(&evidence, fps_text_field("Mar-21")));
    ck_assert(!fps_date_evidence_add(&evidence, fps_text_field("Mar-31")));
    ck_assert(!fps_date_evidence_add(&evidence, fps_text_field("Apr-01")));
}
END_TEST

START_TEST(a_step_of_a_month_goes_by_the_calendar)
{
    static const char *const pairs[][2] = {
        {"2026-01-15", "2026-02-15"}, {"2026-01-31", "2026-02-28"}, {"2026-02-28", "2026-03-31"}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        double time = fps_date_parse(fps_text_field(pairs[i][0]), FPS_DAY_FIRST, NULL);
        struct fps_date_text next =
            fps_date_format(fps_date_advance(time, FPS_MONTH_SECONDS, 1), 0);
        ck_assert_str_eq(next.text, pairs[i][1]);
    }
}
END_TEST

/* The rows of a history, as "time=label,other", with a * before each that is not learned from. */
static const char *rows_of(const char *text, const char *input, const char *params)
{
    g_autoptr(GError) error = NULL;
    test_write("history.csv", text);
    g_autoptr(app_runner) run = app_runner_new(
        series_job(input, test_format(", 'iterations': 1, 'params': {'lags': 1%s}", params)),
        &error);
    g_auto(fps_forecaster) model = {0};
    if (run == NULL || !app_runner_run(run, test_path("out"), &error) ||
        !fps_forecaster_load(&model, run->job, test_path("out"), &error))
        return test_format("%s", error->message);
    g_autoptr(GString) rows = g_string_new(NULL);
    for (size_t r = 0; r < model.recent.rows.count; r++) {
        const struct fps_sample_row *row = fps_samples_at(model.recent.rows, r);
        g_string_append_printf(rows, " %s%s",
                               fps_sample_row_is(row, FPS_SAMPLE_LABELLED) ? "" : "*",
                               fps_series_format_time(&model.format, row->time).text);
        for (size_t c = 0; c < model.scaling.columns; c++)
            g_string_append_printf(rows, "%c%g", c == 0 ? '=' : ',', row->values[c]);
    }
    return test_format("%s", rows->str + 1);
}

#define DAYS "2026-01-12=5,0.5 2026-01-13=7,2 2026-01-14=6,1"
#define AMBIGUOUS "d,y\n01/02/2026,5\n01/03/2026,7\n01/04/2026,6\n"

static const struct {
    const char *text, *input, *params, *rows;
} files[] = {
    {"d,x,y\n2026-01-12,0.5,5\n2026-01-13,2,7\n2026-01-14,1,6\n", "", "", DAYS},
    {"\xef\xbb\xbfx;d;y\r\n0,5;12.01.2026;5\r\n2;13.01.2026;7\r\n1;14.01.2026;6", "", "", DAYS},
    {"1/14/2026\t1\t6\n1/13/2026\t2\t7\n1/12/2026\t0.5\t5\n", "", "", DAYS},
    {"d,y,site,x\n12 Jan 2026,5,a,0.5\n13 Jan 2026,7,a,2\n14 Jan 2026,6,a,1\n",
     ", 'columns': {'label': 'y'}", "", DAYS},
    {"d,x,v,note\n2026-01-12,0.5,5,ok\n2026-01-13,2,7,\n2026-01-14,1,6,ok\n", "", "", DAYS},
    {"y\n5\n7\n6\n", "", "", "1=5 2=7 3=6"},
    {"at,y\n10,5\n20,7\n30,6\n", ", 'columns': {'time': 'at'}", "", "10=5 20=7 30=6"},
    {AMBIGUOUS, "", ", 'dates': 'day-first'", "2026-02-01=5 2026-03-01=7 2026-04-01=6"},
    {AMBIGUOUS, "", ", 'dates': 'month-first'", "2026-01-02=5 2026-01-03=7 2026-01-04=6"},
    /* Quarters, which are 13 weeks too, and 30 days, which are no month. */
    {"d,y\n2020-01-01,1\n2020-04-01,2\n2020-07-01,3\n2020-10-01,4\n2021-04-01,5\n", "", "",
     "2020-01-01=1 2020-04-01=2 2020-07-01=3 2020-10-01=4 *2021-01-01=4 2021-04-01=5"},
    {"d,y\n2020-01-01,1\n2020-01-31,2\n2020-03-01,3\n2020-04-30,4\n", "", "",
     "2020-01-01=1 2020-01-31=2 2020-03-01=3 *2020-03-31=3 2020-04-30=4"},
    /* Records in no order, with coarse times. */
    {"date,y\n2026-01-13,1\n2026-01-12,2\n2026-01-13,3\n2026-01-12,4\n2026-01-13,5\n2026-01-12,6\n"
     "2026-01-13,7\n",
     "", "",
     "2026-01-12=2 2026-01-12=4 2026-01-12=6 2026-01-13=1 2026-01-13=3 2026-01-13=5 2026-01-13=7"},
    /* Years of two digits, in no order. */
    {"d,y\nFY75,3\nFY45,1\nFY90,4\nFY60,2\nFY05,5\n", "", "", "1945=1 1960=2 1975=3 1990=4 2005=5"},
    /* A column named Label that only spells out the period. */
    {"Year,Period,Label,Value\n2020,Q01,2020 Qtr1,5\n2020,Q02,2020 Qtr2,7\n2020,Q03,2020 Qtr3,6\n",
     "", "", "2020Q1=5,2020 2020Q2=7,2020 2020Q3=6,2020"},
    {"Label,v\n2020 Nov,5\n2020 Dec,7\n2021 Jan,6\n", "", "", "2020-11=5 2020-12=7 2021-01=6"},
    /* A gap, empty cells and a repeat. */
    {"time,x,y\n1,4,5\n2,NA,7\n4,3,\n5,8,6\n5,0,0\n6,1,2\n", "", "",
     "1=5,4 2=7,4 *3=7,4 *4=7,3 5=6,8 6=2,1"},
    {"time,y\n1,5\n2,7\n3,6\n1000000000,8\n", "", "",
     "1=5 2=7 3=6 *999999998=6 *999999999=6 1000000000=8"},
    {"date,y\n2026-01-12,5\n2026-01-12,7\n2026-01-13,6\n2026-01-13,8\n", "", "",
     "2026-01-12=5 2026-01-12=7 2026-01-13=6 2026-01-13=8"},
    {"time,y\n1,5\n2,7\n3,6x\n4,8\n5,9\n", ", 'on_error': 'skip'", "", "1=5 2=7 *3=7 4=8 5=9"},
};

START_TEST(a_file_gives_these_rows)
{
    ck_assert_str_eq(rows_of(files[_i].text, files[_i].input, files[_i].params), files[_i].rows);
}
END_TEST

static const char *const bad_files[][2] = {
    {AMBIGUOUS, "could have either the day or the month first; set params.dates"},
    {"d,y\n13/01/2026,5\n01/14/2026,7\n15/01/2026,6\n", "day first in some places"},
    {"d,y\n2026-01-12,5\n2026-01-13,7\n2026-01-32,6\n",
     "history.csv:4: \"2026-01-32\" is not a date"},
    {"time,y\n1,5\n2,7\n3,6x\n", "history.csv:4: \"6x\" is not a number (column 2, y)"},
    {"time,y\n1,5\n2,7\n3,1e200\n", "is too large"},
    {"time,x,y\n1,4,5\n2,7\n3,1,6\n4,2,2\n", "history.csv:3: "},
    {"time,x,y\n1,4,\n2,7,\n3,1,\n", "has no value at all"},
};

START_TEST(a_bad_file_is_refused_with_the_cause)
{
    assert_contains(rows_of(bad_files[_i][0], "", ""), bad_files[_i][1]);
}
END_TEST

static const struct fps_scaling plain = {
    .net.steps = 2, .columns = 1, .horizon = 1, .calendar.step = 1, .keeps_time = true};

static enum fps_arrival arrive(fps_sample_buffer *buffer, double time)
{
    return fps_sample_buffer_add(buffer, (double[]){time, 0});
}

START_TEST(a_wrong_clock_costs_one_good_record)
{
    g_auto(fps_sample_buffer) buffer = {.rows.scaling = &plain};
    ck_assert_int_eq(arrive(&buffer, 1), FPS_ON_TIME);
    ck_assert_int_eq(arrive(&buffer, 1), FPS_REPEATED);
    for (int time = 9000; time < 9100; time += 1 + time % 2 * 20)
        ck_assert_int_eq(arrive(&buffer, time), FPS_ON_TIME);
    ck_assert_int_eq(arrive(&buffer, 2), FPS_LATE);
    for (int time = 3; time < 10; time++)
        ck_assert_int_eq(arrive(&buffer, time), FPS_ON_TIME);
    /* Resent records never move the buffer's time back. */
    for (int time = 0; time < 9; time++)
        ck_assert_int_eq(arrive(&buffer, time), FPS_LATE);
}
END_TEST

START_TEST(a_bounded_sample_buffer_keeps_its_last_rows)
{
    g_auto(fps_sample_buffer) buffer = {.rows.scaling = &plain, .max = 10};
    for (int time = 1; time <= 1000; time++) {
        arrive(&buffer, time);
        ck_assert_double_eq(fps_samples_at(fps_samples_last(buffer.rows, 10), 0)->time,
                            MAX(time - 9, 1));
    }
    ck_assert_uint_le(buffer.capacity, 20);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("series");
    TCase *tcase = test_case(suite, "series");
    tcase_add_loop_test(tcase, a_date_is_read_in_its_common_spellings, 0, G_N_ELEMENTS(dates));
    tcase_add_test(tcase, every_day_of_four_centuries_is_read_as_it_is_printed);
    tcase_add_loop_test(tcase, a_column_of_dates_shows_its_order, 0, G_N_ELEMENTS(columns));
    tcase_add_test(tcase, days_without_a_year_are_not_taken_for_months);
    tcase_add_test(tcase, a_step_of_a_month_goes_by_the_calendar);
    tcase_add_loop_test(tcase, a_file_gives_these_rows, 0, G_N_ELEMENTS(files));
    tcase_add_loop_test(tcase, a_bad_file_is_refused_with_the_cause, 0, G_N_ELEMENTS(bad_files));
    tcase_add_test(tcase, a_wrong_clock_costs_one_good_record);
    tcase_add_test(tcase, a_bounded_sample_buffer_keeps_its_last_rows);
    return suite;
}
