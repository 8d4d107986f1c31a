/* Agreement among replicas on one decision, by Tendermint: Algorithm 1 of Buchman, Kwon and
 * Milosevic, "The latest gossip on BFT consensus" (arXiv 1807.04938). Comments give its line
 * numbers. It does no I/O, checks no signature, and knows a decision only by its digest.
 *
 * The caller passes on to all replicas every seal that is kept here. It departs from the paper in
 * these ways, none of which touches the rules for locking:
 *
 * - A leader is not timed until there is something to decide.
 * - Only two seals are kept for each signer, round and kind, and none from beyond the next round. A
 *   replica with two prevotes in a round is proven faulty and could have sent any, so it counts for
 *   every value.
 * - A value is known from any source, and not only from its proposal. One that a quorum has
 * prevoted in an earlier round is valid, since honest replicas have checked it.
 * - A round ends at once when a quorum has precommitted nothing. */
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
    /* Whether there is something to decide. It stays so. */
    bool (*is_ready)(void *self);
    /* Makes a value to propose, or says that it cannot yet. */
    bool (*propose)(void *self, struct fps_digest *value);
    /* Whether it has the value itself. If not, it is to get it. */
    bool (*has_value)(void *self, const struct fps_digest *value);
    /* A value that `is_fresh` has had no quorum, so it must be fair as well as valid. */
    enum fps_validity (*validate)(void *self, const struct fps_digest *value, bool is_fresh);
    /* Completes a seal that has its kind, round, backing and subject. Before anyone sees it, it
     * must be on disk, with all that is in the log. */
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
    int64_t timeout_us; /* with the first leader; it grows with each round */
    uint32_t suspects;  /* a bit for each replica whose last turn failed, and which gets less */

    fps_signed_msgs log;
    uint64_t round;
    enum fps_tendermint_step step;
    uint64_t locked; /* 1 + the round of the lock, or 0 */
    struct fps_digest locked_value;
    int64_t deadlines_us[3];            /* to leave each step, the last for the next round; or 0 */
    uint64_t highest[FPS_MAX_REPLICAS]; /* round that each has been seen in */
    bool has_dropped;                   /* a seal from too far ahead */
    bool wants_repeat; /* it is now in a later round: offer it all seals again, and clear this */
};

void fps_tendermint_clear(struct fps_tendermint *tendermint);

static inline size_t fps_tendermint_leader(const struct fps_tendermint *tendermint, uint64_t round)
{
    return (tendermint->height + round) % tendermint->replicas;
}

/* Whether it has this very seal, which spares the caller a check of its signature. */
bool fps_tendermint_has_msg(const struct fps_tendermint *tendermint,
                            const struct fps_signed_msg *msg);

/* Takes a replica's seal for this height, and says whether it was kept. */
bool fps_tendermint_receive(struct fps_tendermint *tendermint, const struct fps_signed_msg *msg);

/* After a restart, takes back what was on disk, in order. */
void fps_tendermint_restore(struct fps_tendermint *tendermint, const struct fps_signed_msg *msg);

/* Does all that can be done now. Returns when to call again at the latest, or INT64_MAX. */
int64_t fps_tendermint_advance(struct fps_tendermint *tendermint);

/* If a value is decided and held, adds the quorum of precommits that proves it to `proof`. */
bool fps_tendermint_decided(struct fps_tendermint *tendermint, fps_signed_msgs *proof);

/* The suspects for the next height, given the round that decided this one. */
uint32_t fps_tendermint_suspects(const struct fps_tendermint *tendermint, uint64_t round);
