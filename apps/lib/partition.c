#include "apps/lib/partition.h"

#include <inttypes.h>

enum {
    /* Then one unit is a few percent of a worker's load, and a move is a fine adjustment. */
    MIN_UNITS = 64,
    /* Four for each of 1,000 workers. More would only add to the fixed costs. */
    AMPLE_UNITS = 4096,
    MAX_CAP_PASSES = 32,
};

uint64_t fps_default_unit_count(uint64_t work, struct fps_unit_work limits)
{
    return MAX(CLAMP(work / limits.min, MIN_UNITS, AMPLE_UNITS), work / limits.max);
}

static uint64_t work_of(const struct fps_partition_request *request, uint32_t parameter,
                        uint64_t cap)
{
    return MIN(request->records[parameter] + request->overhead, cap);
}

static uint64_t total_work(const struct fps_partition_request *request, uint64_t cap)
{
    uint64_t total = 0;
    for (uint32_t p = 0; p < request->parameters; p++)
        total += work_of(request, p, cap);
    return total;
}

static size_t count_units(const struct fps_partition_request *request, struct fps_plan *plan)
{
    if (request->units > request->parameters)
        fps_plan_add_note(plan, "units: %" PRIu64 " asked for, but the %s make only %" PRIu32,
                          request->units, request->noun, request->parameters);
    uint64_t wanted = request->units != 0 ? request->units
                                          : fps_default_unit_count(total_work(request, UINT64_MAX),
                                                                   request->unit_work);
    return MIN(MIN(wanted, FPS_MAX_UNITS), request->parameters);
}

/* A parameter cannot be split, so one that outweighs a unit must count as just one
 * unit. Otherwise it would inflate the share of all the others. */
static uint64_t fair_share(const struct fps_partition_request *request, size_t units)
{
    uint64_t cap = UINT64_MAX;
    for (int pass = 0; pass < MAX_CAP_PASSES; pass++) {
        uint64_t share = (total_work(request, cap) + units - 1) / MAX(units, 1);
        if (share == cap)
            break;
        cap = share;
    }
    return cap;
}

struct fps_partition fps_partition_units(const struct fps_partition_request *request,
                                         struct fps_plan *plan)
{
    size_t units = count_units(request, plan);
    uint64_t cap = fair_share(request, units);
    uint64_t work_left = total_work(request, cap);
    uint32_t *starts = g_new0(uint32_t, units + 1);
    uint32_t next = 0;
    for (size_t unit = 0; unit < units; unit++) {
        size_t units_left = units - unit;
        uint64_t share = work_left / units_left;
        uint64_t work = work_of(request, next++, cap);
        while (request->parameters - next >= units_left &&
               work + work_of(request, next, cap) / 2 <= share)
            work += work_of(request, next++, cap);
        work_left -= work;
        starts[unit + 1] = next;
    }
    return (struct fps_partition){units, starts};
}
