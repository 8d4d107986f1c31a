/* The fuzzer's checks of the time series reader and of dates. records.h lists the options. */
#include "common/input/formats/series/series.h"
#include "common/base/random.h"
#include "tests/fuzz/records.h"

#include <math.h>

static void check_date(double time)
{
    struct fps_date_text date = fps_date_format(time, FPS_DATE_HAS_CLOCK);
    double again = fps_date_parse(fps_text_field(date.text), FPS_DAY_FIRST, NULL);
    bool has_four_digits = time > -3e10 && time < 25e10;
    g_assert(!has_four_digits || fabs(again - time) < 1e-3);
}

bool fuzz_read_series(fps_source *source, const char *letters, struct fps_plan *plan, uint64_t *sum,
                      GError **error)
{
    fps_series_format format = {.date_order =
                                    strchr(letters, 'd') != NULL ? FPS_DAY_FIRST : FPS_DATES_AUTO};
    g_autoptr(GArray) readings = fps_series_read(source, &format, plan, error);
    size_t width = 1 + format.values.count;
    for (size_t r = 0; readings != NULL && r < readings->len; r++) {
        const double *reading = (const double *)readings->data + r * width;
        g_assert(!isnan(*reading) == (format.time_kind != FPS_TIME_NONE));
        g_assert(r == 0 || !(*reading < *(reading - width)));
        if (format.time_kind == FPS_TIME_DATE)
            check_date(*reading);
        for (size_t c = 0; c < width; c++) {
            g_assert(!isinf(reading[c]));
            *sum = fps_mix64(*sum + g_double_hash(&reading[c]));
        }
    }
    fps_series_format_clear(&format);
    return readings != NULL;
}
