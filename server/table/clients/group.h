/* The group of a named table: its clients' ranks, leases, clocks and barriers. It does no I/O.
 *
 * Members say how many clocks and barriers they have passed, and which they await. So every message
 * may be repeated, and a group that a restart has forgotten is rebuilt from them. */
#pragma once

#include "proto/wire/named_table.h"
#include "server/round/clocks.h"

struct fps_rank {
    enum {
        FPS_RANK_EMPTY, /* the others wait for its first member */
        FPS_RANK_TAKEN,
        FPS_RANK_VACATED,
    } state;
    uint64_t sender, process;
    int64_t heard_us;
    int64_t rejoined_us; /* if its member has taken over from another */
    uint64_t passed_clocks, asked_clocks, asked_barriers;
    enum fps_awaited awaits;   /* last */
    FPS_LIST(uint64_t) pushes; /* that its last clock brought, until a step has taken them */
};

/* Set the first three, and leave the rest zero. */
struct fps_group {
    uint64_t sync, staleness;
    int64_t lease_us;

    FPS_LIST(struct fps_rank) ranks;
    struct fps_clocks clocks, barriers;
    bool is_first;     /* in this run */
    bool resumed;      /* it began before this run, so all have come once */
    bool has_rejoined; /* some member has taken over from another */
    uint64_t changes;  /* grows whenever somebody's wait may be over */

    uint64_t committed, version; /* the clock and the version of the last step */
    bool has_leftovers; /* pushes of an earlier group may be staged, so a commit must come first */
    bool rolled_back;   /* a member has said so, and the others have yet to be told */
    uint64_t rolled_back_clock; /* at which they are told */
};

/* Leaves the group as if it were new. */
void fps_group_clear(struct fps_group *group);

/* Takes in what a member says, and renews its lease. `reply` says whether its wait is over. A rank
 * that is taken is waited for, since its holder may have died, and is FPS_CONFLICT once that has
 * been heard after `asked_us`. FPS_DATA_LOST if the member has been given up. */
bool fps_group_hear(struct fps_group *group, const struct fps_sync_request *member,
                    int64_t asked_us, int64_t now_us, struct fps_sync_reply *reply, GError **error);
void fps_group_leave(struct fps_group *group, const struct fps_sync_request *member);

/* Ends a lease that has run out, and returns its rank, or else -1. */
int64_t fps_group_expire(struct fps_group *group, int64_t now_us);

/* Gives every member this much longer, as after a pause of the server's own. */
void fps_group_extend_leases(struct fps_group *group, int64_t pause_us);

/* A process that rejoins several tables may come between two of the others' waits. It then waits
 * for them in one group, and they for it in another. If the member of `rank` is in such a cycle
 * with `other`, one of the two sits a step out. */
void fps_group_break_cycles(struct fps_group *group, size_t rank, struct fps_group *other);

/* Whether a step is due. If so it fills the zeroed `commit` and `*clock`. Report its version once
 * the servers have applied it. */
bool fps_group_next_step(struct fps_group *group, struct fps_commit *commit, uint64_t *clock);
void fps_group_end_step(struct fps_group *group, uint64_t clock, uint64_t version);

size_t fps_group_members(const struct fps_group *group);
