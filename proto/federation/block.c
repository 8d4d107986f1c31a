/* What a decision must be, to be the next in a tree. */
#include "common/robust/aggregate.h"
#include "proto/federation/tree.h"

static void clear_decision(void *decision)
{
    fps_wire_clear(&fps_block_schema, decision);
}

void fps_block_release(fps_block *decision)
{
    g_atomic_rc_box_release_full(decision, clear_decision);
}

fps_block *fps_block_parse(GBytes *bytes, GError **error)
{
    g_autoptr(fps_block) decision = g_atomic_rc_box_new0(fps_block);
    return fps_wire_decode(&fps_block_schema, bytes, NULL, decision, error)
               ? g_steal_pointer(&decision)
               : NULL;
}

struct fps_signed_msg fps_tree_new_msg(const fps_tree *tree, enum fps_signed_msg_kind kind,
                                       const struct fps_digest *subject)
{
    if (kind == FPS_MSG_CANCEL)
        return (struct fps_signed_msg){kind, .job = tree->charter->digest};
    return (struct fps_signed_msg){kind,
                                   .height = tree->latest->height + 1,
                                   .round = tree->latest->rounds + 1,
                                   .job = tree->charter->digest,
                                   .parent = tree->last,
                                   .subject = *subject};
}

bool fps_tree_accepts(const fps_tree *tree, const struct fps_signed_msg *seal)
{
    struct fps_signed_msg due =
        fps_tree_new_msg(tree, (enum fps_signed_msg_kind)seal->kind, &seal->subject);
    bool by_site = seal->kind == FPS_MSG_ANSWER || seal->kind == FPS_MSG_SITE_ERROR;
    return seal->kind != FPS_MSG_JOB && !fps_tree_is_over(tree) && seal->height == due.height &&
           fps_digest_equal(&seal->job, &due.job) && fps_digest_equal(&seal->parent, &due.parent) &&
           (!by_site ||
            (seal->round == due.round && fps_signed_job_has_site(tree->charter, seal->signer))) &&
           fps_signed_msg_verify(seal, &tree->charter->members);
}

size_t fps_tree_max_bytes(const fps_tree *tree, enum fps_signed_msg_kind kind)
{
    if (kind != FPS_MSG_ANSWER)
        return kind == FPS_MSG_SITE_ERROR ? FPS_MAX_SITE_ERROR_BYTES
               : kind == FPS_MSG_PROPOSAL ? FPS_MAX_BLOCK_BYTES
                                          : 0;
    if (tree->latest->next == FPS_PHASE_PROFILE)
        return FPS_MAX_PROFILE_BYTES;
    if (tree->latest->next == FPS_PHASE_VOTE)
        return sizeof(struct fps_ballot);
    return sizeof(double[FPS_MAX_TOTALS]) +
           (tree->latest->next == FPS_PHASE_UPDATES ? tree->latest->cells * sizeof(float) : 0);
}

static bool refuse(const char *why, GError **error)
{
    return fps_fail(error, FPS_INVALID, "%s", why);
}

bool fps_tree_check_msgs(const fps_tree *tree, const fps_block *decision, GError **error)
{
    bool cancels = decision->agenda == FPS_PHASE_CANCEL;
    if (!cancels && decision->agenda != tree->latest->next)
        return refuse("it closes another item than the open one", error);
    if (decision->seals.count < (cancels ? 1 : fps_signed_job_min_statements(tree->charter)))
        return refuse("it has too few statements", error);
    FPS_EACH (seal, decision->seals) {
        if (seal > decision->seals.at && seal->signer <= seal[-1].signer)
            return refuse("it counts a member twice", error);
        if ((seal->kind == FPS_MSG_CANCEL) != cancels || seal->kind > FPS_MSG_SITE_ERROR ||
            !fps_tree_accepts(tree, seal))
            return refuse("a statement in it was not signed for this place", error);
    }
    return true;
}

static bool check_subjects(const fps_block *decision, GError **error)
{
    if (decision->subjects.count != decision->seals.count)
        return refuse("it lacks ballots", error);
    for (size_t i = 0; i < decision->seals.count; i++) {
        const struct fps_signed_msg *seal = &decision->seals.at[i];
        struct fps_digest digest = fps_digest_of_bytes(decision->subjects.at[i].data);
        if ((decision->agenda == FPS_PHASE_VOTE || seal->kind == FPS_MSG_SITE_ERROR) &&
            !fps_digest_equal(&digest, &seal->subject))
            return refuse("a ballot or complaint in it is not the one that was signed", error);
    }
    return true;
}

static bool check_nodes(const fps_tree *tree, const fps_block *decision, GError **error)
{
    bool founds = decision->agenda == FPS_PHASE_PROFILE;
    size_t most = founds ? 1 : decision->agenda == FPS_PHASE_UPDATES ? FPS_MAX_CANDIDATES - 1 : 0;
    if (decision->nodes.count > most)
        return refuse("it has too many nodes", error);
    struct fps_digest updates = fps_signed_msgs_digest(&decision->seals);
    FPS_EACH (node, decision->nodes)
        if (!fps_digest_equal(&node->parent, founds ? &tree->last : &tree->latest->head) ||
            !fps_digest_equal(&node->updates, &updates) || node->rule >= FPS_AGGREGATE_RULES ||
            node->round != (founds ? 0 : tree->latest->rounds + 1))
            return refuse("a node in it is not linked to the head and to the updates", error);
    return true;
}

static bool check_head(const fps_tree *tree, const fps_block *decision, GError **error)
{
    struct fps_digest head = tree->latest->head;
    if (decision->agenda == FPS_PHASE_VOTE)
        head = tree->twigs.at[fps_tree_count_vote(tree, decision).winner].id;
    else if (decision->agenda == FPS_PHASE_PROFILE && decision->nodes.count > 0)
        head = fps_digest_of(decision->nodes.at, sizeof *decision->nodes.at);
    return fps_digest_equal(&head, &decision->head) ||
           refuse("its head is not the one that the ballots choose", error);
}

/* No model becomes the head, or is scored, but through a vote. */
static bool check_next(const fps_tree *tree, const fps_block *decision, GError **error)
{
    bool steps = decision->next == FPS_PHASE_UPDATES || decision->next == FPS_PHASE_SCORE;
    bool goes_on = decision->agenda == FPS_PHASE_UPDATES ? decision->next == FPS_PHASE_VOTE
                   : decision->agenda == FPS_PHASE_PROFILE
                       ? steps && decision->nodes.count > 0 && decision->fixtures.count > 0
                       : steps && decision->agenda != FPS_PHASE_CANCEL;
    bool ends_round = decision->agenda == FPS_PHASE_VOTE || decision->agenda == FPS_PHASE_SCORE;
    return ((goes_on || decision->next == FPS_PHASE_ENDED) &&
            decision->rounds == tree->latest->rounds + ends_round) ||
           refuse("it does not keep to the agenda", error);
}

bool fps_tree_check_block(const fps_tree *tree, const fps_block *decision, GError **error)
{
    if (decision->height != tree->latest->height + 1 ||
        !fps_digest_equal(&decision->parent, &tree->last))
        return refuse("it does not follow the decision before it", error);
    return fps_tree_check_msgs(tree, decision, error) && check_subjects(decision, error) &&
           check_nodes(tree, decision, error) && check_head(tree, decision, error) &&
           check_next(tree, decision, error);
}

bool fps_tree_check_quorum(const fps_tree *tree, const struct fps_digest *digest,
                           const fps_signed_msgs *precommits, GError **error)
{
    size_t quorum = fps_replicas_quorum(tree->charter->members.counts[FPS_REPLICA]);
    uint64_t signers = 0;
    FPS_EACH (seal, *precommits) {
        if (seal->kind != FPS_MSG_PRECOMMIT || seal->round != precommits->at->round ||
            !fps_digest_equal(&seal->subject, digest) || !fps_tree_accepts(tree, seal) ||
            (signers >> seal->signer & 1) != 0)
            return refuse("its proof has a false or repeated signature", error);
        signers |= UINT64_C(1) << seal->signer;
    }
    return precommits->count >= quorum ||
           fps_fail(error, FPS_INVALID, "it has the signatures of %zu replicas, and needs %zu",
                    precommits->count, quorum);
}
