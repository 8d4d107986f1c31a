#include "worker/run/anticipation.h"

void fps_anticipation_begin(struct fps_anticipation *anticipation, struct fps_cpu_share *share,
                            unsigned slots, double now_seconds)
{
    if (anticipation->share == NULL || !fps_cpu_share_precedes(anticipation->share, share, 0))
        *anticipation = (struct fps_anticipation){share, slots, now_seconds,
                                                  now_seconds + FPS_ANTICIPATION_SECONDS};
}

void fps_anticipation_end(struct fps_anticipation *anticipation, const struct fps_cpu_share *share)
{
    if (anticipation->share == share)
        anticipation->share = NULL;
}

bool fps_anticipation_blocks(const struct fps_anticipation *anticipation,
                             const struct fps_cpu_share *share, unsigned free_slots)
{
    return anticipation->share != NULL && free_slots <= anticipation->slots &&
           fps_cpu_share_precedes(anticipation->share, share, FPS_CPU_MARGIN_SECONDS);
}

void fps_anticipation_charge(struct fps_anticipation *anticipation, fps_cpu_shares *shares,
                             unsigned idle_slots, double now_seconds)
{
    if (anticipation->share == NULL)
        return;
    double until_seconds = MIN(now_seconds, anticipation->ends_at_seconds);
    fps_cpu_shares_charge(shares, anticipation->share,
                          idle_slots * (until_seconds - anticipation->charged_at_seconds));
    anticipation->charged_at_seconds = until_seconds;
    if (now_seconds >= anticipation->ends_at_seconds)
        anticipation->share = NULL;
}
