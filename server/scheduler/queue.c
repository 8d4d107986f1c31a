/* The queue baseline: an idle worker gets the next unit. It predicts nothing. A worker runs its own
 * units first, then those that it has cached, and then any, which it must fetch while the round
 * waits. */
#include "server/scheduler/placement.h"

static uint64_t next_unit(fps_scheduler *scheduler, fps_worker_rank rank, const bool *due)
{
    struct fps_scheduler_worker *idle = &scheduler->workers.at[rank];
    size_t count = scheduler->plan->units.count;
    for (; idle->cursor < count; idle->cursor++)
        if (due[idle->cursor] && scheduler->owner[idle->cursor] == rank)
            return idle->cursor;
    /* From the back, which their owners would reach last. */
    uint64_t any = FPS_NO_UNIT;
    for (size_t u = count; u-- > 0;) {
        if (due[u] && fps_scheduler_worker_has_input(idle, u))
            return u;
        if (due[u] && any == FPS_NO_UNIT)
            any = u;
    }
    return any;
}

const struct fps_placement_policy fps_placement_queue = {.name = "queue", .next_unit = next_unit};
