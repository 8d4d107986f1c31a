/* The barrier (bulk synchronous) policy: a round closes when it has every unit that it needs. */
#include "server/round/run_private.h"

static bool has_enough(fps_run *run, G_GNUC_UNUSED struct fps_actions *actions)
{
    return run->round.accepted == run->round.units && run->round.units > 0;
}

const struct fps_close_policy fps_close_barrier = {fps_run_dispatch_to_owners,
                                                   .has_enough = has_enough};
