/* The clocks of a set of members, for barriers and bounded staleness: a job's workers, or the
 * clients of a named table. With a staleness of 0, a member waits for all others after each step.
 */
#pragma once

#include "common/base/list.h"

#include <stdbool.h>
#include <stdint.h>

struct fps_clock {
    uint64_t steps;
    bool is_active; /* the others wait for it */
};

/* Starts as zeros. */
struct fps_clocks {
    FPS_LIST(struct fps_clock) members;
    uint64_t slowest; /* of the active members; it never falls */
};

/* Sets a member's clock. The list grows to have it. */
void fps_clocks_set(struct fps_clocks *clocks, size_t member, struct fps_clock clock);

/* Call after changing several members' clocks at once. */
void fps_clocks_update(struct fps_clocks *clocks);

/* A member that comes back is at least level with the slowest. */
void fps_clocks_set_active(struct fps_clocks *clocks, size_t member, bool is_active);

static inline uint64_t fps_clocks_steps(const struct fps_clocks *clocks, size_t member)
{
    return member < clocks->members.count ? clocks->members.at[member].steps : 0;
}

/* Whether a member may begin its next step. */
static inline bool fps_clocks_allow(const struct fps_clocks *clocks, size_t member,
                                    uint64_t staleness)
{
    return fps_clocks_steps(clocks, member) <= clocks->slowest + staleness;
}

/* Whether `other` is one of those that it waits for. */
static inline bool fps_clocks_hold_up(const struct fps_clocks *clocks, size_t other, size_t member,
                                      uint64_t staleness)
{
    return !fps_clocks_allow(clocks, member, staleness) && clocks->members.at[other].is_active &&
           fps_clocks_steps(clocks, other) + staleness < fps_clocks_steps(clocks, member);
}
