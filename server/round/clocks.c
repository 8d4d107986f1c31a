#include "server/round/clocks.h"

void fps_clocks_update(struct fps_clocks *clocks)
{
    uint64_t slowest = UINT64_MAX;
    FPS_EACH (clock, clocks->members)
        slowest = clock->is_active ? MIN(slowest, clock->steps) : slowest;
    if (slowest != UINT64_MAX)
        clocks->slowest = MAX(clocks->slowest, slowest);
}

void fps_clocks_set(struct fps_clocks *clocks, size_t member, struct fps_clock clock)
{
    while (clocks->members.count <= member)
        (void)fps_list_add(clocks->members);
    struct fps_clock *own = &clocks->members.at[member];
    if (own->steps == clock.steps && own->is_active == clock.is_active)
        return;
    *own = clock;
    fps_clocks_update(clocks);
}

void fps_clocks_set_active(struct fps_clocks *clocks, size_t member, bool is_active)
{
    uint64_t steps = fps_clocks_steps(clocks, member);
    fps_clocks_set(clocks, member,
                   (struct fps_clock){is_active ? MAX(steps, clocks->slowest) : steps, is_active});
}
