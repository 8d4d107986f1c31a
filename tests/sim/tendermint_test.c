/* Tests the safety and liveness of Tendermint among simulated replicas, of which f are Byzantine,
 * through partitions and restarts. $SIM_SEEDS sets the number of random histories. */
#include "common/base/random.h"
#include "server/federation/tendermint.h"
#include "tests/support/support.h"

enum {
    DEFAULT_SEEDS = 3000,
    MAX_REPLICAS = 7,
    HEIGHTS = 3,
    TICK_US = 10000,
    TIMEOUT_US = 8 * TICK_US,
    HEALING_TICKS = 4000, /* after which all must have decided */
    MAX_ROUNDS = 256,
};

struct world;

struct node {
    struct world *world;
    struct fps_tendermint tendermint;
    size_t saved;                 /* entries of the log that are on disk */
    size_t cursors[MAX_REPLICAS]; /* in the others' logs */
    uint64_t held;                /* a bit for each value, by its number */
    uint64_t held_on_disk;
    int64_t ready_us;
};

/* What the honest replicas have signed at one height. */
struct record {
    uint8_t votes[MAX_ROUNDS][MAX_REPLICAS][3]; /* by kind: 1 + the value's number */
    uint8_t proven;                             /* the value with a quorum of precommits */
};

struct world {
    struct fps_random random;
    size_t replicas, honest, quorum; /* the honest replicas come first */
    struct node nodes[MAX_REPLICAS];
    struct record records[HEIGHTS + 1];
    int64_t now_us;
    bool is_healed, faulty_go_silent;
    uint64_t broken_links; /* a bit for each link that is down */
    const char *violation;
};

/* Values are numbered from 1 to 63. Those from 56 on are not valid. */
static struct fps_digest value_of(uint64_t number)
{
    return (struct fps_digest){{(uint8_t)number}};
}

static bool chance(struct world *world, double share)
{
    return fps_random_real(&world->random) < share;
}

static uint64_t below(struct world *world, uint64_t bound)
{
    return fps_random_below(&world->random, bound);
}

static bool is_linked(const struct world *world, size_t from, size_t to)
{
    return world->is_healed || (world->broken_links >> (from * MAX_REPLICAS + to) & 1) == 0;
}

/* Tendermint's callbacks */

static int64_t now_us(void *self)
{
    return ((struct node *)self)->world->now_us;
}

static bool is_ready(void *self)
{
    return now_us(self) >= ((struct node *)self)->ready_us;
}

static bool propose(void *self, struct fps_digest *value)
{
    struct node *node = self;
    *value = value_of(1 + below(node->world, 40));
    node->held |= UINT64_C(1) << value->bytes[0];
    return true;
}

static bool holds(void *self, const struct fps_digest *value)
{
    return (((struct node *)self)->held >> value->bytes[0] & 1) != 0;
}

/* Until the network heals, replicas may disagree on a fresh value, or lack the data to validate
 * one. */
static enum fps_validity validate(void *self, const struct fps_digest *value, bool is_fresh)
{
    struct world *world = ((struct node *)self)->world;
    if (value->bytes[0] >= 56 || (!world->is_healed && is_fresh && chance(world, 0.05)))
        return FPS_VALIDITY_INVALID;
    return !world->is_healed && chance(world, 0.2) ? FPS_VALIDITY_UNKNOWN : FPS_VALIDITY_VALID;
}

/* A site accepts any quorum of precommits, and the faulty replicas will add theirs to any value. So
 * no two values may ever reach a quorum with those added, whether or not a replica sees it. */
static void check_safety(struct world *world, const struct fps_signed_msg *msg)
{
    struct record *record = &world->records[msg->height];
    uint8_t value = msg->subject.bytes[0];
    uint8_t *vote = &record->votes[msg->round][msg->signer][msg->kind - FPS_MSG_PROPOSAL];
    if (*vote != 0)
        world->violation = "an honest replica signed twice";
    *vote = value + 1;
    size_t precommits = world->replicas - world->honest;
    for (size_t r = 0; r < world->honest; r++)
        precommits += record->votes[msg->round][r][2] == value + 1;
    if (msg->kind != FPS_MSG_PRECOMMIT || value == 0 || precommits < world->quorum)
        return;
    if (value >= 56)
        world->violation = "a value that is not valid has a proof";
    if (record->proven != 0 && record->proven != value)
        world->violation = "two values have proofs";
    record->proven = value;
}

static bool sign(void *self, struct fps_signed_msg *msg)
{
    struct node *node = self;
    if (msg->round >= MAX_ROUNDS)
        return false;
    check_safety(node->world, msg);
    node->saved = node->tendermint.log.count + 1;
    node->held_on_disk |= node->held & UINT64_C(1) << msg->subject.bytes[0];
    return true;
}

static void begin_height(struct world *world, size_t index, uint64_t height, uint32_t suspects)
{
    struct node *node = &world->nodes[index];
    *node = (struct node){world,
                          {{now_us, is_ready, propose, holds, validate, sign, node},
                           world->replicas,
                           world->quorum,
                           index,
                           height,
                           TIMEOUT_US,
                           .suspects = suspects},
                          .ready_us = world->now_us + (int64_t)below(world, 6) * TICK_US};
    for (size_t r = 0; r < world->honest; r++)
        world->nodes[r].cursors[index] = 0;
}

static void next_height(struct world *world, size_t index, uint64_t round)
{
    struct fps_tendermint *tendermint = &world->nodes[index].tendermint;
    uint32_t suspects = fps_tendermint_suspects(tendermint, round);
    fps_tendermint_clear(tendermint);
    begin_height(world, index, tendermint->height + 1, suspects);
}

static void restart(struct world *world, size_t index)
{
    struct node before = world->nodes[index], *node = &world->nodes[index];
    begin_height(world, index, before.tendermint.height, 0);
    for (node->saved = 0; node->saved < before.saved; node->saved++)
        fps_tendermint_restore(&node->tendermint, &before.tendermint.log.at[node->saved]);
    node->held = node->held_on_disk = before.held_on_disk;
    fps_tendermint_clear(&before.tendermint);
}

/* The network */

static void pull(struct world *world, size_t from, size_t to)
{
    const struct node *source = &world->nodes[from];
    struct node *node = &world->nodes[to];
    if (source->tendermint.height > node->tendermint.height) {
        next_height(world, to, 0);
    } else if (source->tendermint.height == node->tendermint.height) {
        node->held |=
            source->held & (world->is_healed ? UINT64_MAX : fps_random_next(&world->random));
        while (node->cursors[from] < source->tendermint.log.count &&
               (world->is_healed || chance(world, 0.8)))
            fps_tendermint_receive(&node->tendermint,
                                   &source->tendermint.log.at[node->cursors[from]++]);
    }
}

/* A Byzantine replica equivocates: it mostly echoes each replica's own value, to drive the replicas
 * apart. */
static void tamper(struct world *world, size_t faulty, struct node *target)
{
    struct fps_tendermint *tendermint = &target->tendermint;
    struct fps_signed_msg msg = {FPS_MSG_PROPOSAL + below(world, 3), faulty, tendermint->height,
                                 tendermint->round + (chance(world, 0.05) ? below(world, 50) : 0),
                                 .subject = value_of(below(world, 64))};
    if (msg.kind == FPS_MSG_PROPOSAL) {
        msg.valid_round = chance(world, 0.5) ? below(world, msg.round + 2) : 0;
        target->held |= chance(world, 0.9) ? UINT64_C(1) << msg.subject.bytes[0] : 0;
    }
    bool echoes = msg.kind != FPS_MSG_PROPOSAL ? chance(world, 0.8) : chance(world, 0.3);
    FPS_EACH (own, tendermint->log)
        if (echoes && own->signer == tendermint->self &&
            (msg.kind != FPS_MSG_PROPOSAL || fps_digest_is_set(&own->subject)))
            msg.subject = own->subject;
    fps_tendermint_receive(tendermint, &msg);
}

static void step_replica(struct world *world, size_t index)
{
    struct node *node = &world->nodes[index];
    for (size_t r = 0; r < world->replicas && node->tendermint.height <= HEIGHTS; r++) {
        if (r >= world->honest && !(world->is_healed && world->faulty_go_silent))
            tamper(world, r, node);
        else if (r < world->honest && r != index && is_linked(world, r, index))
            pull(world, r, index);
    }
    if (node->tendermint.height > HEIGHTS)
        return;
    fps_tendermint_advance(&node->tendermint);
    if (node->tendermint.wants_repeat)
        memset(node->cursors, 0, sizeof node->cursors);
    node->tendermint.wants_repeat = false;
    fps_signed_msgs proof = {0};
    if (fps_tendermint_decided(&node->tendermint, &proof)) {
        if (proof.count < world->quorum ||
            proof.at->subject.bytes[0] != world->records[node->tendermint.height].proven)
            world->violation = "a replica decided without a proof";
        next_height(world, index, proof.at->round);
    } else if (!world->is_healed && chance(world, 0.02)) {
        restart(world, index);
    }
    fps_list_clear(proof);
}

static bool has_finished(const struct world *world)
{
    for (size_t r = 0; r < world->honest; r++)
        if (world->nodes[r].tendermint.height <= HEIGHTS)
            return false;
    return true;
}

static void tick(struct world *world)
{
    world->now_us += TICK_US;
    if (chance(world, 0.05))
        world->broken_links = fps_random_next(&world->random) |
                              (chance(world, 0.5) ? fps_random_next(&world->random) : 0);
    for (size_t turn = 0; turn < world->honest; turn++)
        step_replica(world, world->is_healed ? turn : below(world, world->honest));
}

/* Returns what went wrong, or NULL. */
static const char *run_history(uint64_t seed, size_t fewer_votes, uint64_t *late_decisions)
{
    g_autofree struct world *world = g_new0(struct world, 1);
    world->random = fps_random_stream(seed, 0, 0);
    world->replicas = seed % 8 == 0 ? 7 : seed % 8 == 1 ? 5 : 4;
    world->honest = world->replicas - fps_replicas_faulty(world->replicas);
    world->quorum = fps_replicas_quorum(world->replicas) - fewer_votes;
    world->faulty_go_silent = chance(world, 0.5);
    for (size_t r = 0; r < world->honest; r++)
        begin_height(world, r, 1, 0);
    for (uint64_t left = below(world, 400); left > 0 && !has_finished(world); left--)
        tick(world);
    world->is_healed = true;
    *late_decisions += !has_finished(world);
    for (int left = HEALING_TICKS; left > 0 && !has_finished(world); left--)
        tick(world);
    if (world->violation == NULL && !has_finished(world))
        world->violation = "there was no progress after the network healed";
    for (size_t r = 0; r < world->honest; r++)
        fps_tendermint_clear(&world->nodes[r].tendermint);
    return world->violation;
}

static uint64_t seeds(void)
{
    const char *setting = g_getenv("SIM_SEEDS");
    return setting != NULL ? g_ascii_strtoull(setting, NULL, 10) : DEFAULT_SEEDS;
}

START_TEST(no_two_values_are_ever_committed_and_progress_resumes)
{
    uint64_t late = 0;
    for (uint64_t seed = 1; seed <= seeds(); seed++) {
        const char *violation = run_history(seed, 0, &late);
        if (violation != NULL)
            ck_abort_msg("seed %" G_GUINT64_FORMAT ": %s", seed, violation);
    }
    ck_assert_uint_gt(late, seeds() / 10);
}
END_TEST

START_TEST(a_quorum_of_one_fewer_is_caught)
{
    uint64_t late = 0, seed = 1;
    while (seed <= 100 && g_strcmp0(run_history(seed, 1, &late), "two values have proofs") != 0)
        seed++;
    ck_assert_uint_le(seed, 100);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tendermint");
    TCase *all = test_case(suite, "seeds");
    tcase_add_test(all, no_two_values_are_ever_committed_and_progress_resumes);
    tcase_add_test(all, a_quorum_of_one_fewer_is_caught);
    if (g_getenv("SIM_SEEDS") != NULL)
        tcase_set_timeout(all, 0);
    return suite;
}
