/* A medoid for each key: a row is a point, and becomes that one of its records' points which has
 * the least weighted distance to all of them. It is a median filter for points, which outliers
 * cannot drag. Each pair is measured, so a parameter with n records costs n² in every iteration. */
#include <flexps-plugin.h>
#include <math.h>
#include <string.h>

static int init(struct flexps_call *call, double *row)
{
    for (size_t k = 0; k < call->width; k++)
        row[k] = flexps_random(call);
    return 0;
}

static double distance_to_all(const struct flexps_call *call, const double *point)
{
    double sum = 0;
    for (size_t i = 0; i < call->record_count; i++) {
        const double *other = flexps_row(call, call->records[i].other);
        double square = 0;
        for (size_t k = 0; k < call->width; k++)
            square += (point[k] - other[k]) * (point[k] - other[k]);
        sum += call->records[i].weight * sqrt(square);
    }
    return sum;
}

static int update(struct flexps_call *call, double *row)
{
    for (size_t i = 0; i < call->record_count; i++) {
        const double *point = flexps_row(call, call->records[i].other);
        double distance = distance_to_all(call, point);
        if (i == 0 || distance < call->metrics[0]) {
            call->metrics[0] = distance;
            memcpy(row, point, call->width * sizeof *row);
        }
    }
    return 0;
}

const struct flexps_plugin flexps_plugin = {
    .abi = FLEXPS_PLUGIN_ABI,
    .init = init,
    .update = update,
    .metrics = {"distance"},
};
