/* Byzantine fault tolerant consensus among replicas on one block, by Tendermint: Algorithm 1 of
 * Buchman, Kwon and Milosevic, "The latest gossip on BFT consensus" (arXiv 1807.04938). Comments
 * give its line numbers. It does no I/O, checks no signature, and knows a block only by its digest.
 *
 * The caller passes on to all replicas every message that is kept here. This code departs from the
 * paper in these ways, none of which touches the rules for locking:
 *
 * - A leader is not timed until there is something to decide.
 * - Only two messages are kept for each signer, round and kind, and none from beyond the next
 *   round. A replica with two prevotes in a round is proven faulty and could have sent any, so it
 *   counts for every value.
 * - A value is known from any source, and not only from its proposal. One that a quorum has
 *   prevoted in an earlier round is valid, since honest replicas have checked it.
 * - A round ends at once when a quorum has precommitted nil. */
#pragma once

#include "proto/federation/members.h"
#include "proto/federation/messages.h"

enum fps_validity {
    FPS_VALIDITY_UNKNOWN, /* ask again later */
    FPS_VALIDITY_INVALID,
    FPS_VALIDITY_VALID,
};

struct fps_tendermint_hooks {
    int64_t (*now_us)(void *self);
    /* Whether there is something to decide. Once true, it stays true. */
    bool (*is_ready)(void *self);
    /* Makes a value to propose, or returns false if it cannot yet. */
    bool (*propose)(void *self, struct fps_digest *value);
    /* Whether the replica has the value behind this digest. If not, starts downloading it. */
    bool (*has_value)(void *self, const struct fps_digest *value);
    /* A value that `is_fresh` has had no quorum, so it must be fair as well as valid. */
    enum fps_validity (*validate)(void *self, const struct fps_digest *value, bool is_fresh);
    /* Signs a message that has its kind, round, valid_round and subject. The message and the whole
     * log must be on disk before any peer sees it. */
    bool (*sign)(void *self, struct fps_signed_msg *msg);
    void *self;
};

enum fps_tendermint_step {
    FPS_AWAITS_PROPOSAL,
    FPS_HAS_PREVOTED,
    FPS_HAS_PRECOMMITTED,
};

/* The caller sets the first part, and leaves the rest zero. */
struct fps_tendermint {
    struct fps_tendermint_hooks hooks;
    size_t replicas, quorum, self;
    uint64_t height;
    int64_t timeout_us; /* of round 0; it grows with each round */
    uint32_t suspects;  /* a bit for each replica that failed as leader, and gets less time */

    fps_signed_msgs log;
    uint64_t round;
    enum fps_tendermint_step step;
    uint64_t locked; /* 1 + the round of the lock, or 0 */
    struct fps_digest locked_value;
    int64_t deadlines_us[3];            /* when each step times out, or 0 */
    uint64_t highest[FPS_MAX_REPLICAS]; /* the latest round seen from each replica */
    bool has_dropped;                   /* a message from too far ahead */
    bool wants_repeat; /* the round has advanced: offer all messages again, and clear this */
};

void fps_tendermint_clear(struct fps_tendermint *tendermint);

static inline size_t fps_tendermint_leader(const struct fps_tendermint *tendermint, uint64_t round)
{
    return (tendermint->height + round) % tendermint->replicas;
}

/* Whether this exact message is in the log, which spares the caller a check of its signature. */
bool fps_tendermint_has_msg(const struct fps_tendermint *tendermint,
                            const struct fps_signed_msg *msg);

/* Receives a replica's message for this height, and returns whether it was kept. */
bool fps_tendermint_receive(struct fps_tendermint *tendermint, const struct fps_signed_msg *msg);

/* After a restart, restores a message from the disk. Call in the order of the log. */
void fps_tendermint_restore(struct fps_tendermint *tendermint, const struct fps_signed_msg *msg);

/* Does all that can be done now. Returns when to call again at the latest, or INT64_MAX. */
int64_t fps_tendermint_advance(struct fps_tendermint *tendermint);

/* If a value is decided and this replica has it, adds the quorum of precommits that proves it to
 * `proof`. */
bool fps_tendermint_decided(struct fps_tendermint *tendermint, fps_signed_msgs *proof);

/* The suspects for the next height, given the round that decided this one. */
uint32_t fps_tendermint_suspects(const struct fps_tendermint *tendermint, uint64_t round);
