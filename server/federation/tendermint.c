#include "server/federation/tendermint.h"

#include <string.h>

enum {
    SUSPECT_PATIENCE = 8, /* a suspect gets one part in so many */
    VOTE_PATIENCE = 4,    /* and so do the last votes, once a quorum is in */
};

static const struct fps_digest nothing;

void fps_tendermint_clear(struct fps_tendermint *accord)
{
    fps_list_clear(accord->log);
}

/* Counting */

static size_t count_of(uint32_t signers)
{
    return (size_t)__builtin_popcount(signers);
}

/* A NULL `value` stands for any. */
static uint32_t signers_of(const struct fps_tendermint *accord, enum fps_signed_msg_kind kind,
                           uint64_t round, const struct fps_digest *value)
{
    uint32_t matching = 0, seen = 0;
    FPS_EACH (seal, accord->log) {
        if (seal->kind != kind || seal->round != round)
            continue;
        uint32_t signer = UINT32_C(1) << seal->signer;
        if (value == NULL || fps_digest_equal(&seal->subject, value) ||
            (kind == FPS_MSG_PREVOTE && (seen & signer) != 0))
            matching |= signer;
        seen |= signer;
    }
    return matching;
}

static bool has_quorum(const struct fps_tendermint *accord, enum fps_signed_msg_kind kind,
                       uint64_t round, const struct fps_digest *value)
{
    return count_of(signers_of(accord, kind, round, value)) >= accord->quorum;
}

/* Of the rounds from `first` up to `end`, a seal from the last in which a quorum has voted for a
 * value that is held. */
static const struct fps_signed_msg *find_quorum(const struct fps_tendermint *accord,
                                                enum fps_signed_msg_kind kind, uint64_t first,
                                                uint64_t end)
{
    const struct fps_signed_msg *found = NULL;
    FPS_EACH (seal, accord->log)
        if (seal->kind == kind && seal->round >= first && seal->round < end &&
            (found == NULL || seal->round > found->round) && fps_digest_is_set(&seal->subject) &&
            has_quorum(accord, kind, seal->round, &seal->subject) &&
            accord->host.holds(accord->host.self, &seal->subject))
            found = seal;
    return found;
}

/* Listening */

static void start_round(struct fps_tendermint *accord, uint64_t round)
{
    accord->round = round;
    accord->step = FPS_AWAITS_PROPOSAL;
    memset(accord->deadlines_us, 0, sizeof accord->deadlines_us);
    accord->wants_repeat |= accord->has_dropped;
    accord->has_dropped = false;
}

/* Our round, step and lock follow from our own seals, so a restart finds them again. */
void fps_tendermint_restore(struct fps_tendermint *accord, const struct fps_signed_msg *seal)
{
    *fps_list_add(accord->log) = *seal;
    accord->highest[seal->signer] = MAX(accord->highest[seal->signer], seal->round);
    if (seal->signer != accord->self)
        return;
    if (seal->round > accord->round)
        start_round(accord, seal->round);
    if (seal->round == accord->round && seal->kind != FPS_MSG_PROPOSAL)
        accord->step = seal->kind == FPS_MSG_PRECOMMIT ? FPS_HAS_PRECOMMITTED
                                                       : MAX(accord->step, FPS_HAS_PREVOTED);
    if (seal->kind == FPS_MSG_PRECOMMIT && fps_digest_is_set(&seal->subject) &&
        seal->round >= accord->locked) {
        accord->locked = seal->round + 1;
        accord->locked_value = seal->subject;
    }
}

static bool share_a_place(const struct fps_signed_msg *a, const struct fps_signed_msg *b)
{
    return a->kind == b->kind && a->round == b->round && a->signer == b->signer;
}

bool fps_tendermint_has_msg(const struct fps_tendermint *accord, const struct fps_signed_msg *seal)
{
    FPS_EACH (known, accord->log)
        if (share_a_place(known, seal) && fps_digest_equal(&known->subject, &seal->subject))
            return true;
    return false;
}

bool fps_tendermint_receive(struct fps_tendermint *accord, const struct fps_signed_msg *seal)
{
    accord->highest[seal->signer] = MAX(accord->highest[seal->signer], seal->round);
    if (seal->round > accord->round + 1) {
        accord->has_dropped = true;
        return false;
    }
    size_t rivals = 0;
    FPS_EACH (known, accord->log)
        rivals += share_a_place(known, seal);
    if (rivals >= 2 || fps_tendermint_has_msg(accord, seal) ||
        (seal->kind == FPS_MSG_PROPOSAL &&
         (seal->signer != fps_tendermint_leader(accord, seal->round) ||
          seal->backing > seal->round)))
        return false;
    fps_tendermint_restore(accord, seal);
    return true;
}

/* The rules. Each says whether it has changed anything. */

static bool cast(struct fps_tendermint *accord, enum fps_signed_msg_kind kind,
                 struct fps_digest value, uint64_t backing)
{
    struct fps_signed_msg seal = {kind,          accord->self, accord->height,
                                  accord->round, backing,      .subject = value};
    if (!accord->host.sign(accord->host.self, &seal))
        return false;
    fps_tendermint_restore(accord, &seal);
    return true;
}

/* The first call starts the timer. */
static bool has_waited(struct fps_tendermint *accord, enum fps_tendermint_step step, int64_t parts)
{
    int64_t now_us = accord->host.now_us(accord->host.self),
            *deadline = &accord->deadlines_us[step];
    if (*deadline == 0)
        *deadline = now_us + accord->patience_us * (int64_t)(1 + accord->round) / parts;
    return now_us >= *deadline;
}

/* Line 55. More replicas are in that round or beyond than can be faulty. */
static bool catch_up(struct fps_tendermint *accord)
{
    uint64_t round = accord->round;
    for (size_t r = 0; r < accord->replicas; r++) {
        size_t there = 0;
        for (size_t other = 0; other < accord->replicas; other++)
            there += accord->highest[other] >= accord->highest[r];
        if (there > fps_replicas_faulty(accord->replicas))
            round = MAX(round, accord->highest[r]);
    }
    if (round == accord->round)
        return false;
    start_round(accord, round);
    return true;
}

/* Lines 14 to 19. The paper's valid value is that of the last quorum of prevotes. */
static bool propose(struct fps_tendermint *accord)
{
    if (accord->step != FPS_AWAITS_PROPOSAL ||
        fps_tendermint_leader(accord, accord->round) != accord->self ||
        signers_of(accord, FPS_MSG_PROPOSAL, accord->round, NULL) != 0)
        return false;
    const struct fps_signed_msg *valid = find_quorum(accord, FPS_MSG_PREVOTE, 0, accord->round);
    if (valid != NULL)
        return cast(accord, FPS_MSG_PROPOSAL, valid->subject, valid->round + 1);
    struct fps_digest value;
    return accord->host.is_ready(accord->host.self) &&
           accord->host.propose(accord->host.self, &value) &&
           cast(accord, FPS_MSG_PROPOSAL, value, 0);
}

/* Lines 22 to 33. */
static enum fps_validity consider(const struct fps_tendermint *accord,
                                  const struct fps_signed_msg *proposal)
{
    const struct fps_digest *value = &proposal->subject;
    if (accord->locked > 0 && fps_digest_equal(&accord->locked_value, value))
        return FPS_VALIDITY_VALID;
    if (!fps_digest_is_set(value) || accord->locked > proposal->backing)
        return FPS_VALIDITY_INVALID;
    if (!accord->host.holds(accord->host.self, value))
        return FPS_VALIDITY_UNKNOWN;
    if (proposal->backing == 0)
        return accord->host.judge(accord->host.self, value, true);
    return has_quorum(accord, FPS_MSG_PREVOTE, proposal->backing - 1, value) ? FPS_VALIDITY_VALID
                                                                             : FPS_VALIDITY_UNKNOWN;
}

static bool prevote(struct fps_tendermint *accord)
{
    if (accord->step != FPS_AWAITS_PROPOSAL)
        return false;
    FPS_EACH (seal, accord->log) {
        enum fps_validity opinion = seal->kind == FPS_MSG_PROPOSAL && seal->round == accord->round
                                        ? consider(accord, seal)
                                        : FPS_VALIDITY_UNKNOWN;
        if (opinion != FPS_VALIDITY_UNKNOWN)
            return cast(accord, FPS_MSG_PREVOTE,
                        opinion == FPS_VALIDITY_VALID ? seal->subject : nothing, 0);
    }
    /* Line 57. Each replica has one turn in the first so many rounds, and later ones are full. */
    bool is_suspect = accord->round < accord->replicas &&
                      (accord->suspects >> fps_tendermint_leader(accord, accord->round) & 1) != 0;
    return (accord->host.is_ready(accord->host.self) || accord->round > 0 ||
            count_of(signers_of(accord, FPS_MSG_PREVOTE, 0, NULL)) >
                fps_replicas_faulty(accord->replicas)) &&
           has_waited(accord, FPS_AWAITS_PROPOSAL, is_suspect ? SUSPECT_PATIENCE : 1) &&
           cast(accord, FPS_MSG_PREVOTE, nothing, 0);
}

static bool is_valid(const struct fps_tendermint *accord, const struct fps_digest *value)
{
    for (uint64_t round = 0; round < accord->round; round++)
        if (has_quorum(accord, FPS_MSG_PREVOTE, round, value))
            return true;
    return accord->host.judge(accord->host.self, value, false) == FPS_VALIDITY_VALID;
}

/* Lines 34 to 46, and 61. */
static bool precommit(struct fps_tendermint *accord)
{
    uint64_t round = accord->round;
    if (accord->step != FPS_HAS_PREVOTED || !has_quorum(accord, FPS_MSG_PREVOTE, round, NULL))
        return false;
    const struct fps_signed_msg *vote = find_quorum(accord, FPS_MSG_PREVOTE, round, round + 1);
    if (vote != NULL && is_valid(accord, &vote->subject))
        return cast(accord, FPS_MSG_PRECOMMIT, vote->subject, 0);
    return (has_quorum(accord, FPS_MSG_PREVOTE, round, &nothing) ||
            has_waited(accord, FPS_HAS_PREVOTED, VOTE_PATIENCE)) &&
           cast(accord, FPS_MSG_PRECOMMIT, nothing, 0);
}

/* Lines 47 and 65. */
static bool give_up(struct fps_tendermint *accord)
{
    if (!has_quorum(accord, FPS_MSG_PRECOMMIT, accord->round, NULL) ||
        !(has_quorum(accord, FPS_MSG_PRECOMMIT, accord->round, &nothing) ||
          has_waited(accord, FPS_HAS_PRECOMMITTED, VOTE_PATIENCE)))
        return false;
    start_round(accord, accord->round + 1);
    return true;
}

int64_t fps_tendermint_advance(struct fps_tendermint *accord)
{
    while (find_quorum(accord, FPS_MSG_PRECOMMIT, 0, UINT64_MAX) == NULL &&
           (catch_up(accord) || propose(accord) || prevote(accord) || precommit(accord) ||
            give_up(accord)))
        ;
    int64_t own_us = accord->deadlines_us[accord->step];
    int64_t last_us = accord->deadlines_us[FPS_HAS_PRECOMMITTED];
    return MIN(own_us != 0 ? own_us : INT64_MAX, last_us != 0 ? last_us : INT64_MAX);
}

/* Line 49. */
bool fps_tendermint_decided(struct fps_tendermint *accord, fps_signed_msgs *proof)
{
    const struct fps_signed_msg *vote = find_quorum(accord, FPS_MSG_PRECOMMIT, 0, UINT64_MAX);
    FPS_EACH (seal, accord->log)
        if (vote != NULL && seal->kind == FPS_MSG_PRECOMMIT && seal->round == vote->round &&
            fps_digest_equal(&seal->subject, &vote->subject))
            *fps_list_add(*proof) = *seal;
    return vote != NULL;
}

uint32_t fps_tendermint_suspects(const struct fps_tendermint *accord, uint64_t round)
{
    uint32_t suspects = accord->suspects, leader = UINT32_C(1)
                                                   << fps_tendermint_leader(accord, round);
    for (uint64_t failed = 0; failed < MIN(round, accord->replicas); failed++)
        suspects |= UINT32_C(1) << fps_tendermint_leader(accord, failed);
    return suspects & ~leader;
}
