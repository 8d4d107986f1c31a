#include "apps/forecast/generate.h"

#include "common/base/random.h"
#include "common/input/values/date.h"

#include <math.h>

#define FIRST_TIME 1767225600.0 /* the start of 2026 */
#define MAX_DRIFT_ANGLE (2 * G_PI / 3)

enum {
    MAX_RECORDS = 60000000 /* so that its years have four digits */
};

/* How far the series has drifted, as an angle, after this share of its records. */
static double drift_angle_at(enum fps_drift drift, double share)
{
    if (drift == FPS_DRIFT_GRADUAL)
        return MAX_DRIFT_ANGLE * fmax(2 * share - 1, 0);
    return drift == FPS_DRIFT_ABRUPT && share >= 0.6 ? MAX_DRIFT_ANGLE : 0;
}

bool fps_generate_series(const struct fps_series_generator *spec, FILE *out, uint64_t *records,
                         GError **error)
{
    if (spec->records == 0 || spec->records > MAX_RECORDS)
        return fps_fail(error, FPS_INVALID, "--records: expected from 1 to %d", MAX_RECORDS);
    struct fps_random random = fps_random_stream(spec->seed, 0, 0);
    double load = 0, heat = 0, earlier_heat = 0, value = 0;
    fputs("time,load,heat,value\n", out);
    for (*records = 0; *records < spec->records && !ferror(out); ++*records) {
        double angle = drift_angle_at(spec->drift, (double)*records / (double)spec->records);
        double hour = 2 * G_PI * (double)(*records % 24) / 24;
        value = 0.5 * value + cos(angle) * load + (0.5 + sin(angle)) * tanh(2 * earlier_heat) +
                0.7 * sin(hour + angle / 2) + spec->noise * fps_random_normal(&random);
        earlier_heat = heat;
        load = 0.6 * load + 0.8 * fps_random_normal(&random);
        heat = 0.8 * heat + 0.6 * fps_random_normal(&random);
        fprintf(out, "%s,%.4f,%.4f,%.4f\n",
                fps_date_format(FIRST_TIME + 3600.0 * (double)*records, FPS_DATE_HAS_CLOCK).text,
                load, heat, value);
    }
    return (fflush(out) == 0 && !ferror(out)) || fps_fail_errno(error, FPS_FAILED, "cannot write");
}
