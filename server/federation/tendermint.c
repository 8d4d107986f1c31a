#include "server/federation/tendermint.h"

#include <string.h>

enum {
    SUSPECT_TIMEOUT_DIVISOR = 8, /* for a leader whose last turn failed */
    VOTE_TIMEOUT_DIVISOR = 4,    /* for the last votes, once a quorum is in */
};

static const struct fps_digest nil;

void fps_tendermint_clear(struct fps_tendermint *tendermint)
{
    fps_list_clear(tendermint->log);
}

/* Counting */

static size_t count_of(uint32_t signers)
{
    return (size_t)__builtin_popcount(signers);
}

/* A NULL `value` stands for any. */
static uint32_t signers_of(const struct fps_tendermint *tendermint, enum fps_signed_msg_kind kind,
                           uint64_t round, const struct fps_digest *value)
{
    uint32_t matching = 0, seen = 0;
    FPS_EACH (msg, tendermint->log) {
        if (msg->kind != kind || msg->round != round)
            continue;
        uint32_t signer = UINT32_C(1) << msg->signer;
        if (value == NULL || fps_digest_equal(&msg->subject, value) ||
            (kind == FPS_MSG_PREVOTE && (seen & signer) != 0))
            matching |= signer;
        seen |= signer;
    }
    return matching;
}

static bool has_quorum(const struct fps_tendermint *tendermint, enum fps_signed_msg_kind kind,
                       uint64_t round, const struct fps_digest *value)
{
    return count_of(signers_of(tendermint, kind, round, value)) >= tendermint->quorum;
}

/* Among the rounds from `first` up to `end`, a vote from the last in which a quorum has voted for a
 * value that this replica has. */
static const struct fps_signed_msg *find_quorum(const struct fps_tendermint *tendermint,
                                                enum fps_signed_msg_kind kind, uint64_t first,
                                                uint64_t end)
{
    const struct fps_signed_msg *found = NULL;
    FPS_EACH (msg, tendermint->log)
        if (msg->kind == kind && msg->round >= first && msg->round < end &&
            (found == NULL || msg->round > found->round) && fps_digest_is_set(&msg->subject) &&
            has_quorum(tendermint, kind, msg->round, &msg->subject) &&
            tendermint->hooks.has_value(tendermint->hooks.self, &msg->subject))
            found = msg;
    return found;
}

/* Receiving */

static void start_round(struct fps_tendermint *tendermint, uint64_t round)
{
    tendermint->round = round;
    tendermint->step = FPS_AWAITS_PROPOSAL;
    memset(tendermint->deadlines_us, 0, sizeof tendermint->deadlines_us);
    tendermint->wants_repeat |= tendermint->has_dropped;
    tendermint->has_dropped = false;
}

/* Our round, step and lock follow from our own messages, so a restart finds them again. */
void fps_tendermint_restore(struct fps_tendermint *tendermint, const struct fps_signed_msg *msg)
{
    *fps_list_add(tendermint->log) = *msg;
    tendermint->highest[msg->signer] = MAX(tendermint->highest[msg->signer], msg->round);
    if (msg->signer != tendermint->self)
        return;
    if (msg->round > tendermint->round)
        start_round(tendermint, msg->round);
    if (msg->round == tendermint->round && msg->kind != FPS_MSG_PROPOSAL)
        tendermint->step = msg->kind == FPS_MSG_PRECOMMIT ? FPS_HAS_PRECOMMITTED
                                                          : MAX(tendermint->step, FPS_HAS_PREVOTED);
    if (msg->kind == FPS_MSG_PRECOMMIT && fps_digest_is_set(&msg->subject) &&
        msg->round >= tendermint->locked) {
        tendermint->locked = msg->round + 1;
        tendermint->locked_value = msg->subject;
    }
}

static bool same_slot(const struct fps_signed_msg *a, const struct fps_signed_msg *b)
{
    return a->kind == b->kind && a->round == b->round && a->signer == b->signer;
}

bool fps_tendermint_has_msg(const struct fps_tendermint *tendermint,
                            const struct fps_signed_msg *msg)
{
    FPS_EACH (known, tendermint->log)
        if (same_slot(known, msg) && fps_digest_equal(&known->subject, &msg->subject))
            return true;
    return false;
}

bool fps_tendermint_receive(struct fps_tendermint *tendermint, const struct fps_signed_msg *msg)
{
    tendermint->highest[msg->signer] = MAX(tendermint->highest[msg->signer], msg->round);
    if (msg->round > tendermint->round + 1) {
        tendermint->has_dropped = true;
        return false;
    }
    size_t in_slot = 0;
    FPS_EACH (known, tendermint->log)
        in_slot += same_slot(known, msg);
    if (in_slot >= 2 || fps_tendermint_has_msg(tendermint, msg) ||
        (msg->kind == FPS_MSG_PROPOSAL &&
         (msg->signer != fps_tendermint_leader(tendermint, msg->round) ||
          msg->valid_round > msg->round)))
        return false;
    fps_tendermint_restore(tendermint, msg);
    return true;
}

/* The rules. Each says whether it has changed anything. */

static bool send_msg(struct fps_tendermint *tendermint, enum fps_signed_msg_kind kind,
                     struct fps_digest value, uint64_t valid_round)
{
    struct fps_signed_msg msg = {
        kind,        tendermint->self, tendermint->height, tendermint->round,
        valid_round, .subject = value};
    if (!tendermint->hooks.sign(tendermint->hooks.self, &msg))
        return false;
    fps_tendermint_restore(tendermint, &msg);
    return true;
}

/* The first call starts the timer. */
static bool has_waited(struct fps_tendermint *tendermint, enum fps_tendermint_step step,
                       int64_t divisor)
{
    int64_t now_us = tendermint->hooks.now_us(tendermint->hooks.self),
            *deadline = &tendermint->deadlines_us[step];
    if (*deadline == 0)
        *deadline = now_us + tendermint->timeout_us * (int64_t)(1 + tendermint->round) / divisor;
    return now_us >= *deadline;
}

/* Line 55. More replicas are in that round or beyond than can be faulty. */
static bool catch_up(struct fps_tendermint *tendermint)
{
    uint64_t round = tendermint->round;
    for (size_t r = 0; r < tendermint->replicas; r++) {
        size_t there = 0;
        for (size_t other = 0; other < tendermint->replicas; other++)
            there += tendermint->highest[other] >= tendermint->highest[r];
        if (there > fps_replicas_faulty(tendermint->replicas))
            round = MAX(round, tendermint->highest[r]);
    }
    if (round == tendermint->round)
        return false;
    start_round(tendermint, round);
    return true;
}

/* Lines 14 to 19. The paper's valid value is that of the last quorum of prevotes. */
static bool propose(struct fps_tendermint *tendermint)
{
    if (tendermint->step != FPS_AWAITS_PROPOSAL ||
        fps_tendermint_leader(tendermint, tendermint->round) != tendermint->self ||
        signers_of(tendermint, FPS_MSG_PROPOSAL, tendermint->round, NULL) != 0)
        return false;
    const struct fps_signed_msg *valid =
        find_quorum(tendermint, FPS_MSG_PREVOTE, 0, tendermint->round);
    if (valid != NULL)
        return send_msg(tendermint, FPS_MSG_PROPOSAL, valid->subject, valid->round + 1);
    struct fps_digest value;
    return tendermint->hooks.is_ready(tendermint->hooks.self) &&
           tendermint->hooks.propose(tendermint->hooks.self, &value) &&
           send_msg(tendermint, FPS_MSG_PROPOSAL, value, 0);
}

/* Lines 22 to 33. */
static enum fps_validity check_proposal(const struct fps_tendermint *tendermint,
                                        const struct fps_signed_msg *proposal)
{
    const struct fps_digest *value = &proposal->subject;
    if (tendermint->locked > 0 && fps_digest_equal(&tendermint->locked_value, value))
        return FPS_VALIDITY_VALID;
    if (!fps_digest_is_set(value) || tendermint->locked > proposal->valid_round)
        return FPS_VALIDITY_INVALID;
    if (!tendermint->hooks.has_value(tendermint->hooks.self, value))
        return FPS_VALIDITY_UNKNOWN;
    if (proposal->valid_round == 0)
        return tendermint->hooks.validate(tendermint->hooks.self, value, true);
    return has_quorum(tendermint, FPS_MSG_PREVOTE, proposal->valid_round - 1, value)
               ? FPS_VALIDITY_VALID
               : FPS_VALIDITY_UNKNOWN;
}

static bool prevote(struct fps_tendermint *tendermint)
{
    if (tendermint->step != FPS_AWAITS_PROPOSAL)
        return false;
    FPS_EACH (msg, tendermint->log) {
        enum fps_validity validity =
            msg->kind == FPS_MSG_PROPOSAL && msg->round == tendermint->round
                ? check_proposal(tendermint, msg)
                : FPS_VALIDITY_UNKNOWN;
        if (validity != FPS_VALIDITY_UNKNOWN)
            return send_msg(tendermint, FPS_MSG_PREVOTE,
                            validity == FPS_VALIDITY_VALID ? msg->subject : nil, 0);
    }
    /* Line 57. Each replica leads once in the first `replicas` rounds. Later rounds get the full
     * timeout. */
    bool is_suspect =
        tendermint->round < tendermint->replicas &&
        (tendermint->suspects >> fps_tendermint_leader(tendermint, tendermint->round) & 1) != 0;
    return (tendermint->hooks.is_ready(tendermint->hooks.self) || tendermint->round > 0 ||
            count_of(signers_of(tendermint, FPS_MSG_PREVOTE, 0, NULL)) >
                fps_replicas_faulty(tendermint->replicas)) &&
           has_waited(tendermint, FPS_AWAITS_PROPOSAL, is_suspect ? SUSPECT_TIMEOUT_DIVISOR : 1) &&
           send_msg(tendermint, FPS_MSG_PREVOTE, nil, 0);
}

static bool is_valid(const struct fps_tendermint *tendermint, const struct fps_digest *value)
{
    for (uint64_t round = 0; round < tendermint->round; round++)
        if (has_quorum(tendermint, FPS_MSG_PREVOTE, round, value))
            return true;
    return tendermint->hooks.validate(tendermint->hooks.self, value, false) == FPS_VALIDITY_VALID;
}

/* Lines 34 to 46, and 61. */
static bool precommit(struct fps_tendermint *tendermint)
{
    uint64_t round = tendermint->round;
    if (tendermint->step != FPS_HAS_PREVOTED ||
        !has_quorum(tendermint, FPS_MSG_PREVOTE, round, NULL))
        return false;
    const struct fps_signed_msg *vote = find_quorum(tendermint, FPS_MSG_PREVOTE, round, round + 1);
    if (vote != NULL && is_valid(tendermint, &vote->subject))
        return send_msg(tendermint, FPS_MSG_PRECOMMIT, vote->subject, 0);
    return (has_quorum(tendermint, FPS_MSG_PREVOTE, round, &nil) ||
            has_waited(tendermint, FPS_HAS_PREVOTED, VOTE_TIMEOUT_DIVISOR)) &&
           send_msg(tendermint, FPS_MSG_PRECOMMIT, nil, 0);
}

/* Lines 47 and 65. */
static bool try_next_round(struct fps_tendermint *tendermint)
{
    if (!has_quorum(tendermint, FPS_MSG_PRECOMMIT, tendermint->round, NULL) ||
        !(has_quorum(tendermint, FPS_MSG_PRECOMMIT, tendermint->round, &nil) ||
          has_waited(tendermint, FPS_HAS_PRECOMMITTED, VOTE_TIMEOUT_DIVISOR)))
        return false;
    start_round(tendermint, tendermint->round + 1);
    return true;
}

int64_t fps_tendermint_advance(struct fps_tendermint *tendermint)
{
    while (find_quorum(tendermint, FPS_MSG_PRECOMMIT, 0, UINT64_MAX) == NULL &&
           (catch_up(tendermint) || propose(tendermint) || prevote(tendermint) ||
            precommit(tendermint) || try_next_round(tendermint)))
        ;
    int64_t own_us = tendermint->deadlines_us[tendermint->step];
    int64_t last_us = tendermint->deadlines_us[FPS_HAS_PRECOMMITTED];
    return MIN(own_us != 0 ? own_us : INT64_MAX, last_us != 0 ? last_us : INT64_MAX);
}

/* Line 49. */
bool fps_tendermint_decided(struct fps_tendermint *tendermint, fps_signed_msgs *proof)
{
    const struct fps_signed_msg *vote = find_quorum(tendermint, FPS_MSG_PRECOMMIT, 0, UINT64_MAX);
    FPS_EACH (msg, tendermint->log)
        if (vote != NULL && msg->kind == FPS_MSG_PRECOMMIT && msg->round == vote->round &&
            fps_digest_equal(&msg->subject, &vote->subject))
            *fps_list_add(*proof) = *msg;
    return vote != NULL;
}

uint32_t fps_tendermint_suspects(const struct fps_tendermint *tendermint, uint64_t round)
{
    uint32_t suspects = tendermint->suspects, leader = UINT32_C(1)
                                                       << fps_tendermint_leader(tendermint, round);
    for (uint64_t failed = 0; failed < MIN(round, tendermint->replicas); failed++)
        suspects |= UINT32_C(1) << fps_tendermint_leader(tendermint, failed);
    return suspects & ~leader;
}
