/* The synchronization group of a named table: its clients' ranks, leases, clocks (for bounded
 * staleness) and barriers. It does no I/O.
 *
 * Members say how many clocks and barriers they have passed, and which they await. So every message
 * may be repeated, and a group that a restart has forgotten is rebuilt from them. */
#pragma once

#include "proto/wire/named_table.h"

struct fps_chair {
    enum {
        FPS_CHAIR_EMPTY, /* the others wait for its first member */
        FPS_CHAIR_TAKEN,
        FPS_CHAIR_VACATED,
    } state;
    uint64_t sender;
    int64_t heard_us;
    uint64_t clocks, barriers; /* that it has reached */
    uint64_t passed_clocks;
    bool at_barrier;
    FPS_LIST(uint64_t) pushes; /* that its last clock brought, until a round has taken them */
};

/* Set the first three, and leave the rest zero. */
struct fps_cohort {
    uint64_t sync, staleness;
    int64_t lease_us;

    FPS_LIST(struct fps_chair) chairs; /* by rank */
    bool resumed;                      /* it began before this run, so all have come once */
    uint64_t slowest, barriers;        /* that all have reached */
    uint64_t committed;                /* the clock of the last round that has ended */
    bool littered; /* pushes of an earlier group may be staged, so a round must end first */
};

void fps_cohort_clear(struct fps_cohort *cohort);

/* Takes in what a member says, and renews its lease. `news` says whether its wait is over.
 * A rank that is taken is waited for, since its holder may have died, and is FPS_CONFLICT once that
 * has been heard after `asked_us`. FPS_DATA_LOST if the member has been given up. */
bool fps_cohort_hear(struct fps_cohort *cohort, const struct fps_sync_request *member,
                     int64_t asked_us, int64_t now_us, struct fps_sync_reply *news, GError **error);
void fps_cohort_leave(struct fps_cohort *cohort, const struct fps_sync_request *member);

/* Ends a lease that has run out, and returns its rank, or else -1. */
int64_t fps_cohort_expire(struct fps_cohort *cohort, int64_t now_us);

/* Gives every member this much longer, as after a pause of the server's own. */
void fps_cohort_excuse(struct fps_cohort *cohort, int64_t pause_us);

/* Whether a round is due. If so it fills the zeroed `end`, for the servers to carry out. */
bool fps_cohort_next_round(struct fps_cohort *cohort, struct fps_round_end *end);
void fps_cohort_round_ended(struct fps_cohort *cohort, const struct fps_round_end *end);

size_t fps_cohort_members(const struct fps_cohort *cohort);
