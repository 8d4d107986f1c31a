#include "apps/forecast/generate.h"

#include "common/base/random.h"
#include "common/input/text/date.h"

#include <math.h>

#define FIRST_TIME 1767225600.0 /* the start of 2026 */
#define FULL_TURN (2 * G_PI / 3)

enum {
    MAX_RECORDS = 60000000 /* so that its years have four digits */
};

/* How far the law has drifted, as an angle. */
static double turn_at(enum fps_drift drift, double share)
{
    if (drift == FPS_DRIFT_GRADUAL)
        return FULL_TURN * fmax(2 * share - 1, 0);
    return drift == FPS_DRIFT_ABRUPT && share >= 0.6 ? FULL_TURN : 0;
}

bool fps_generate_series(const struct fps_series_generator *recipe, FILE *out, uint64_t *records,
                         GError **error)
{
    if (recipe->records == 0 || recipe->records > MAX_RECORDS)
        return fps_fail(error, FPS_INVALID, "--records: expected from 1 to %d", MAX_RECORDS);
    struct fps_random random = fps_random_stream(recipe->seed, 0, 0);
    double load = 0, heat = 0, earlier_heat = 0, value = 0;
    fputs("time,load,heat,value\n", out);
    for (*records = 0; *records < recipe->records && !ferror(out); ++*records) {
        double turn = turn_at(recipe->drift, (double)*records / (double)recipe->records);
        double hour = 2 * G_PI * (double)(*records % 24) / 24;
        value = 0.5 * value + cos(turn) * load + (0.5 + sin(turn)) * tanh(2 * earlier_heat) +
                0.7 * sin(hour + turn / 2) + recipe->noise * fps_random_normal(&random);
        earlier_heat = heat;
        load = 0.6 * load + 0.8 * fps_random_normal(&random);
        heat = 0.8 * heat + 0.6 * fps_random_normal(&random);
        fprintf(out, "%s,%.4f,%.4f,%.4f\n",
                fps_date_format(FIRST_TIME + 3600.0 * (double)*records, FPS_DATE_HAS_CLOCK).text,
                load, heat, value);
    }
    return (fflush(out) == 0 && !ferror(out)) || fps_fail_errno(error, FPS_FAILED, "cannot write");
}
