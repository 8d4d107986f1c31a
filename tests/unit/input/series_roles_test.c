/* Tests how a series is understood: its times, its label, and whether it is only one. Most labels
 * rise by 1 a record, so that persistence is wrong by the horizon exactly if all else is right. */
#include "apps/forecast/model.h"
#include "apps/lib/blas.h"
#include "common/store/atomic_file.h"
#include "tests/support/data/series.h"

#define SETTINGS ", 'iterations': 1, 'params': {'lags': 2, 'hidden': 8, 'horizon': 3}"

enum {
    RECORDS = 300,
    HISTORY = 250, /* more than the sample that columns are chosen from */
};

static void write_records(const char *name, const char *header, const char **records, size_t count,
                          bool is_newest_first)
{
    g_autoptr(GString) text = g_string_new(header);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "\n%s", records[is_newest_first ? count - 1 - i : i]);
    test_write(name, g_string_append_c(text, '\n')->str);
}

static void load_model(fps_forecaster *model)
{
    g_autoptr(GError) error = NULL;
    test_write("job.json", series_job("", SETTINGS));
    g_autoptr(fps_job) job = fps_job_load(test_path("job.json"), NULL, &error);
    assert_ok(job != NULL && fps_forecaster_load(model, job, test_path("out"), &error), error);
}

/* The label, the time of the first forecast and the error of persistence; or the refusal. */
static const char *backtest(const char *header, const char **records, bool is_newest_first,
                            const char *input)
{
    g_autoptr(GError) error = NULL;
    write_records("history.csv", header, records, HISTORY, is_newest_first);
    write_records("test.csv", header, records + HISTORY, RECORDS - HISTORY, is_newest_first);
    fps_remove_tree(test_path("out"));
    g_autoptr(app_runner) run = series_backtest(input, SETTINGS, &error);
    if (run == NULL)
        return test_format("refused: %s", error->message);
    g_auto(fps_forecaster) model = {0};
    load_model(&model);
    const char *first = series_lines(test_read(test_path("out/forecasts.tsv")))[1];
    return test_format("%s at %s is off by %g", model.format.values.at->name,
                       series_field(first, 0), run->driver.metrics[3]);
}

/* As strftime, and %q is the quarter, %J the fiscal year that ends in March, and %K the next year.
 */
static const char *format_time(double time, const char *format)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc((gint64)time);
    g_autoptr(GString) text = g_string_new(format);
    int year = g_date_time_get_year(date), month = g_date_time_get_month(date);
    g_string_replace(text, "%q", test_format("%d", (month + 2) / 3), 0);
    g_string_replace(text, "%J", test_format("%d", year + (month > 3)), 0);
    g_string_replace(text, "%K", test_format("%02d", (year + 1) % 100), 0);
    g_autofree char *formatted = g_date_time_format(date, text->str);
    return test_format("%s", formatted);
}

#define HOUR 3600.0
#define DAY FPS_DAY_SECONDS
#define MONTH FPS_MONTH_SECONDS

/* From Monday, 1 January 1973. Years start two centuries earlier. */
static const char **timed_records(const char *format, double step)
{
    static const char *records[RECORDS];
    double start = fps_date_of(step == 12 * MONTH ? 1773 : 1973, 1, 1);
    for (size_t i = 0; i < RECORDS; i++)
        records[i] = test_format("%s,%zu.5",
                                 format_time(fps_date_advance(start, step, (double)i), format), i);
    return records;
}

static const struct {
    const char *header, *format;
    double step;
    const char *first;
} times[] = {
    {"when", "%YQ%q", 3 * MONTH, "2035Q3"},
    {"when", "Q%q %Y", 3 * MONTH, "2035Q3"},
    {"when", "%qQ%y", 3 * MONTH, "2035Q3"},
    {"when", "FY%y-Q%q", 3 * MONTH, "2035Q3"},
    {"when", "%Y.%q", 3 * MONTH, "2035Q3"},
    {"when", "%b %Y", MONTH, "1993-11"},
    {"when", "%b-%y", MONTH, "1993-11"},
    {"when", "%YM%m", MONTH, "1993-11"},
    {"when", "%m/%Y", MONTH, "1993-11"},
    {"when", "%Y%m", MONTH, "1993-11"},
    {"when", "%d/%m/%Y", MONTH, "1993-11-01"},
    {"when", "%G-W%V", 7 * DAY, "1977-W42"},
    {"when", "%G%V", 7 * DAY, "1977-W42"},
    {"when", "%Y", 12 * MONTH, "2023"},
    {"when", "FY%Y", 12 * MONTH, "2023"},
    {"when", "%Y-%K", 12 * MONTH, "2023-24"},
    {"when", "%y/%m/%d", DAY, "1973-09-08"},
    {"when", "%y%m%d", DAY, "1973-09-08"},
    {"when", "%Y年%m月%d日", DAY, "1973-09-08"},
    {"date", "%Y%m%d%H", HOUR, "1973-01-11 10:00:00"},
    {"Year,Month", "%Y,%B", MONTH, "1993-11"},
    {"Year,Period", "%Y,M%m", MONTH, "1993-11"},
    {"FY,Month", "%J,%b", MONTH, "1993-11"},
    {"Quarter,Year", "%q,%Y", 3 * MONTH, "2035Q3"},
    {"year,week", "%G,%V", 7 * DAY, "1977-W42"},
    {"YEAR,DOY", "%Y,%j", DAY, "1973-09-08"},
    {"day,month,year,hour", "%d,%m,%Y,%H", HOUR, "1973-01-11 10:00:00"},
    {"Date,Time", "%d/%m/%Y,%H.%M.%S", HOUR, "1973-01-11 10:00:00"},
    {"Clock,Date", "%I:%M %p,%F", HOUR / 2, "1973-01-06 05:00:00"},
    {"Date,Time", "%Y%m%d,%-H%M", HOUR / 4, "1973-01-03 14:30:00"},
    {"date,hr", "%F,%-H", HOUR, "1973-01-11 10:00:00"},
    {"exported,day", "2030-01-01,%F", DAY, "1973-09-08"},
    {"at", "%H:%M", HOUR, "10:00:00"},
    {"at", "%a", DAY, "Sat"},
    {"at", "%b", MONTH, "Nov"},
    {"at", "Day %-j", DAY, "251"},
    {"t", "%-j", DAY, "251"},
    {"date", "%F", DAY / 2, "1973-05-06"}, /* the records of one day are newest first too */
};

START_TEST(time_runs_forwards_whichever_way_the_file_does)
{
    const char *header = test_format("%s,v", times[_i].header);
    for (int is_newest_first = 0; is_newest_first < 2; is_newest_first++)
        ck_assert_str_eq(
            backtest(header, timed_records(times[_i].format, times[_i].step), is_newest_first, ""),
            test_format("v at %s is off by 3", times[_i].first));
}
END_TEST

/* The calendar allows both orders for each of these dates. */
START_TEST(dates_with_short_years_are_read_in_the_order_that_runs_evenly)
{
    const char *records[RECORDS], *format = _i == 0 ? "%y-%m-%d" : "%d-%m-%y";
    for (size_t i = 0; i < RECORDS; i++) {
        double time = fps_date_advance(fps_date_of(2001, 1, 15), MONTH, (double)i);
        records[i] = test_format("%s,%zu.5", format_time(time, format), i);
    }
    ck_assert_str_eq(backtest("d,v", records, false, ""), "v at 2021-11-15 is off by 3");
}
END_TEST

static const struct {
    const char *format;
    int year;
    double step;
    const char *first;
} short_years[] = {
    {"%b-%y", 1958, MONTH, "1978-11"},
    {"%b-%y", 1948, MONTH, "1968-11"}, /* the test reaches 1969 */
    {"%b-%y", 1931, MONTH, "1951-11"},
    {"%m/%d/%y", 1958, MONTH, "1978-11-01"},
    {"%d-%b-%y", 1967, 7 * DAY, "1971-10-17"},
    {"%y%m%d", 1998, 7 * DAY, "2002-10-17"},
    {"Q%q %y", 1926, 3 * MONTH, "1988Q3"},
    {"%b-%y", 1890, 6 * MONTH, "2015-01"}, /* longer than a century */
};

START_TEST(years_of_two_digits_get_the_century_that_keeps_them_in_order)
{
    const char *records[RECORDS];
    double start = fps_date_of(short_years[_i].year, 1, 1);
    for (size_t i = 0; i < RECORDS; i++) {
        double time = fps_date_advance(start, short_years[_i].step, (double)i);
        records[i] = test_format("%s,%zu.5", format_time(time, short_years[_i].format), i);
    }
    for (int is_newest_first = 0; is_newest_first < 2; is_newest_first++)
        ck_assert_str_eq(backtest("d,v", records, is_newest_first, ""),
                         test_format("v at %s is off by 3", short_years[_i].first));
}
END_TEST

START_TEST(unix_times_in_the_last_column_are_the_time)
{
    const char *records[RECORDS], *expected = "v at 1500900000000 is off by 3";
    for (size_t i = 0; i < RECORDS; i++)
        records[i] = test_format("%zu,%zu.5,%zu000", i + 1, i, 1500000000 + 3600 * i);
    ck_assert_str_eq(backtest("id,v,logged_at", records, true, ""), expected);
    assert_contains(backtest("id,v,logged_at", records, true, ", 'columns': {'time': 'id'}"),
                    "v at 251 is off by 3");
    assert_contains(backtest("id,v,x", records, true, ", 'columns': {'ignore': ['id']}"),
                    "x counts down");
    assert_contains(backtest("id,v,x", records, false, ""), "could be v or x");
    ck_assert_str_eq(backtest("id,v,x", records, true, ", 'columns': {'time': 'x'}"), expected);
}
END_TEST

static const char *const units[][3] = {
    {" kW", " W", "test.csv:2: \"250 W\" is not in the unit \"kW\""},
    {"%", "", "is not in the unit \"%\""},
    {" kW", " kW", "is off by 3"},
    {" kW", "", "is off by 3"},
};

START_TEST(a_test_must_be_in_the_units_of_the_history)
{
    const char *records[RECORDS];
    for (size_t i = 0; i < RECORDS; i++)
        records[i] = test_format("%zu,%zu%s", i, i, units[_i][i >= HISTORY]);
    assert_contains(backtest("time,v", records, false, ""), units[_i][2]);
}
END_TEST

static const char *const unknown_times[] = {"%b %d", "%d/%m", "%d.%m.%Y г.", "%-jth day of %Y"};

START_TEST(times_in_no_known_form_are_refused_until_they_are_ignored)
{
    const char **records = timed_records(unknown_times[_i], DAY);
    assert_contains(backtest("when,v", records, true, ""), "when seems to hold times");
    ck_assert_str_eq(backtest("when,v", records, false, ", 'columns': {'ignore': ['when']}"),
                     "v at 251 is off by 3");
}
END_TEST

START_TEST(a_year_does_not_hide_a_finer_time_in_no_known_form)
{
    assert_contains(backtest("year,when,v", timed_records("%Y,%b %d", DAY), true, ""),
                    "when seems to hold times");
}
END_TEST

START_TEST(numbers_that_count_down_need_a_setting_and_those_that_start_again_are_no_time)
{
    assert_contains(backtest("k,v", timed_records("%-j", DAY), true, ""), "k counts down");
    ck_assert_str_eq(backtest("k,v", timed_records("%-j", DAY), true, ", 'columns': {'time': 'k'}"),
                     "v at 251 is off by 3");
    ck_assert_str_eq(backtest("month,v", timed_records("%m", MONTH), false, ""),
                     "v at 251 is off by 3");
}
END_TEST

/* Records for which `days` has the weekday, from Monday's 1, and that lie within the hours. */
static const struct {
    const char *days;
    double step, open, close;
    size_t holiday_every; /* days */
    const char *format, *first, *after_friday;
} timetables[] = {
    {"12345", DAY, 0, 24, 0, "%F", "2024-12-16", "2025-01-06"},
    {"12345", DAY, 0, 24, 30, "%F", "2024-12-27", "2025-01-06"},
    {"12345", DAY, 0, 24, 0, "%s", "1734307200", "1736121600"},
    {"71234", DAY, 0, 24, 0, "%F", "2024-12-16", "2025-01-05"},
    {"135", DAY, 0, 24, 0, "%F", "2025-08-06", "2025-01-06"},
    {"12345", HOUR, 0, 24, 0, "%F %T", "2024-01-15 10:00:00", "2025-01-06 00:00:00"},
    {"12345", HOUR / 2, 9.5, 16, 16, "%F %T", "2024-01-29 11:00:00", "2025-01-06 09:30:00"},
};

START_TEST(closed_days_and_hours_are_no_gaps)
{
    const char *records[RECORDS];
    double step = timetables[_i].step, start = fps_date_of(2024, 1, 1), friday = 0;
    for (size_t i = 0, count = 0; count < RECORDS; i++) {
        double offset = (double)i * step;
        size_t day = (size_t)(offset / DAY), every = timetables[_i].holiday_every;
        double hour = offset / HOUR - 24 * (double)day;
        if (strchr(timetables[_i].days, (int)('1' + day % 7)) == NULL ||
            hour < timetables[_i].open || hour >= timetables[_i].close ||
            (every > 0 && day % every == every - 1))
            continue;
        friday = MAX(friday, fps_date_of(2025, 1, 3) + hour * HOUR);
        records[count] =
            test_format("%s,%zu.5", format_time(start + offset, timetables[_i].format), count);
        count++;
    }
    ck_assert_str_eq(backtest("date,v", records, false, ""),
                     test_format("v at %s is off by 3", timetables[_i].first));
    g_auto(fps_forecaster) model = {0};
    load_model(&model);
    double next = fps_calendar_advance(&model.scaling.calendar, friday, 1);
    ck_assert_str_eq(fps_series_format_time(&model.format, next).text, timetables[_i].after_friday);
}
END_TEST

/* Each letter is a column: v rises by 1, r is noise, f a flag, c a counter, k a constant, i an id,
 * w a word, d a number with stray marks, u a Unix time, and l is 0 until after the sample. */
static const char **lettered_records(const char *letters)
{
    static const char *records[RECORDS];
    for (size_t i = 0; i < RECORDS; i++) {
        g_autoptr(GString) line =
            g_string_new(format_time(fps_date_of(2024, 1, 1) + DAY * (double)i, "%F"));
        for (const char *letter = letters; *letter != '\0'; letter++) {
            size_t noise = fps_mix64(i + 1000 * (size_t)(letter - letters)) % 997;
            const char *kinds = "vrfckiwdlu";
            const size_t values[] = {i + 50,
                                     noise,
                                     noise % 2,
                                     i + 1,
                                     7,
                                     9000 + 3 * i,
                                     noise % 3,
                                     noise,
                                     MAX(i, 210) - 210,
                                     1700000000 + 9000 * i + noise};
            g_string_append_printf(line,
                                   *letter == 'w'   ? ",w%zu"
                                   : *letter == 'd' ? ",%zu?!"
                                                    : ",%zu",
                                   values[strchr(kinds, *letter) - kinds]);
        }
        records[i] = test_format("%s", line->str);
    }
    return records;
}

static const char *const labels[][3] = {
    {"Open,High,Low,Close,Adj Close,Volume", "rrrvrr", "Close at 2024-09-07 is off by 3"},
    {"Price,Open,High,Low,Vol.", "vrrrr", "Price at"},
    {"o,h,l,c,v", "rrrvr", "c at"},
    {"a,b,c,d", "rrrv", "d at"},
    {"Schluss,Volumen", "vr", "could be Schluss or Volumen"},
    {"close_calls,accidents", "rv", "accidents at"},
    {"distance,time", "vr", "time at"},
    {"value,temp", "vr", "value at"},
    {"temp,load,promo", "rvf", "load at"},
    {"load,k", "vc", "load at"},
    {"load,k", "vk", "load at"},
    {"load,meterId,weekday,note", "virw", "load at"},
    {"weather,load", "wv", "load at"},
    {"temp,rain", "rl", "rain at 2024-09-07 is off by 3"},
    {"temp,sales", "rc", "sales at"},
    {"temp,cost", "rd", "is not a number (column 3, cost)"},
    {"sales,temp", "vr", "could be sales or temp; set input.columns.label"},
    {"level,level_sd,nobs", "vrr", "level at"},
    {"level,updatedAt", "vu", "level at"},
    {"price,Market Cap,volume", "vrr", "price at"},
    {"price,volume,sales", "rrv", "sales at"},
    {"rain,traffic_volume", "rv", "traffic_volume at"},
    {"price_usd,volume_usd", "vr", "could be price_usd or volume_usd; set input.columns.label"},
    {"flux,flux_err", "vr", "could be flux or flux_err"},
    {"mean,min,max", "vrr", "could be mean or max"},
    {"Q1,Q2,Q3,Q4,Annual", "rrrrr", "its columns are periods, such as Q4"},
    {"Mon,Tue,Wed", "rrr", "set input.columns.label"},
    {"00:00,08:00,16:00", "rrr", "its columns are periods"},
    {"t1,t2,t3", "rrv", "t3 at"},
    {"A.Close,B.Close", "vr", "could be A.Close or B.Close"},
};

START_TEST(the_label_is_the_column_that_a_user_expects)
{
    assert_contains(
        backtest(test_format("date,%s", labels[_i][0]), lettered_records(labels[_i][1]), false, ""),
        labels[_i][2]);
}
END_TEST

/* In a record, @ stands for the time, # for the series' number from 1, and $ for its value. */
static const struct {
    const char *header, *record, *key;
    size_t count;
    double shift; /* of each series' times from those of the one before */
} panels[] = {
    {"u,date,v", "s#,@,$", "u", 2, 0},
    {"date,u,v", "@,#,$", "u", 5, 0},
    {"date,v,u", "@,$,#", "u", 5, 0},
    {"date,u,v", "@,s#,$", "u", 2, 60},
    {"date,sensor,v", "@,#,$", "sensor", 2, 60},
    {"ticker,v", "s#,$", "ticker", 5, 0},
};

static const char **panel_records(size_t index, bool is_stacked)
{
    static const char *records[RECORDS];
    size_t count = panels[index].count, length = HISTORY / count;
    for (size_t i = 0; i < RECORDS; i++) {
        bool is_in_stack = is_stacked && i < HISTORY;
        size_t series = is_in_stack ? i / length : i % count;
        size_t step = is_in_stack ? i % length : i / count;
        double time = 1e9 + HOUR * (double)step + panels[index].shift * (double)series;
        g_autoptr(GString) line = g_string_new(panels[index].record);
        g_string_replace(line, "@", format_time(time, "%F %T"), 0);
        g_string_replace(line, "#", test_format("%zu", series + 1), 0);
        g_string_replace(line, "$", test_format("%zu.5", 1000 * series + step), 0);
        records[i] = test_format("%s", line->str);
    }
    return records;
}

START_TEST(several_series_are_refused_with_the_column_that_tells_them_apart)
{
    for (int is_stacked = 0; is_stacked < 2; is_stacked++)
        assert_contains(
            backtest(panels[_i].header, panel_records((size_t)_i, is_stacked), false, ""),
            test_format("it holds %zu series, told apart by %s; split the file", panels[_i].count,
                        panels[_i].key));
}
END_TEST

START_TEST(series_without_a_key_are_refused_unless_the_settings_make_them_one)
{
    const char *no_key = ", 'columns': {'ignore': ['u']}";
    assert_contains(backtest("u,date,v", panel_records(0, true), false, no_key),
                    "the times in date come again with other values, as at line 127");
    assert_contains(backtest("u,date,v", panel_records(0, false), false, no_key), "v at ");
    assert_contains(backtest("u,date,v", panel_records(0, true), false,
                             ", 'columns': {'ignore': ['u', 'date']}"),
                    "v at 251");
}
END_TEST

START_TEST(a_model_of_format_2_keeps_its_closures_and_the_parts_of_its_time)
{
    g_autoptr(GError) error = NULL;
    const char *folder = test_source_path("tests/fixtures/forecast-2");
    g_autoptr(fps_job) job = fps_job_load(test_format("%s/job.json", folder), NULL, &error);
    g_auto(fps_forecaster) model = {0};
    assert_ok(job != NULL && fps_forecaster_load(&model, job, folder, &error), error);
    struct fps_sample_row *last = fps_samples_at(fps_samples_last(model.recent.rows, 1), 0);
    ck_assert_str_eq(model.format.parts[FPS_PART_CLOCK].name, "Time");
    ck_assert_str_eq(fps_series_format_time(&model.format, last->time).text, "2026-01-23 12:00:00");
    ck_assert_str_eq(
        fps_series_format_time(&model.format, fps_scaling_ahead(&model.scaling, last->time)).text,
        "2026-01-26 09:00:00");
}
END_TEST

Suite *test_suite(void)
{
    fps_blas_keep_single_threaded();
    Suite *suite = suite_create("series_roles");
    TCase *tcase = test_case(suite, "series_roles");
    tcase_add_loop_test(tcase, time_runs_forwards_whichever_way_the_file_does, 0,
                        G_N_ELEMENTS(times));
    tcase_add_loop_test(tcase, dates_with_short_years_are_read_in_the_order_that_runs_evenly, 0, 2);
    tcase_add_loop_test(tcase, years_of_two_digits_get_the_century_that_keeps_them_in_order, 0,
                        G_N_ELEMENTS(short_years));
    tcase_add_test(tcase, unix_times_in_the_last_column_are_the_time);
    tcase_add_loop_test(tcase, a_test_must_be_in_the_units_of_the_history, 0, G_N_ELEMENTS(units));
    tcase_add_loop_test(tcase, times_in_no_known_form_are_refused_until_they_are_ignored, 0,
                        G_N_ELEMENTS(unknown_times));
    tcase_add_test(tcase,
                   numbers_that_count_down_need_a_setting_and_those_that_start_again_are_no_time);
    tcase_add_test(tcase, a_year_does_not_hide_a_finer_time_in_no_known_form);
    tcase_add_loop_test(tcase, closed_days_and_hours_are_no_gaps, 0, G_N_ELEMENTS(timetables));
    tcase_add_loop_test(tcase, the_label_is_the_column_that_a_user_expects, 0,
                        G_N_ELEMENTS(labels));
    tcase_add_loop_test(tcase, several_series_are_refused_with_the_column_that_tells_them_apart, 0,
                        G_N_ELEMENTS(panels));
    tcase_add_test(tcase, series_without_a_key_are_refused_unless_the_settings_make_them_one);
    tcase_add_test(tcase, a_model_of_format_2_keeps_its_closures_and_the_parts_of_its_time);
    return suite;
}
