/* Block validation: what a block and its precommits must satisfy to be the next in a tree. */
#include "common/robust/aggregate.h"
#include "proto/federation/tree.h"

static void clear_block(void *block)
{
    fps_wire_clear(&fps_block_schema, block);
}

void fps_block_release(fps_block *block)
{
    g_atomic_rc_box_release_full(block, clear_block);
}

fps_block *fps_block_parse(GBytes *bytes, GError **error)
{
    g_autoptr(fps_block) block = g_atomic_rc_box_new0(fps_block);
    return fps_wire_decode(&fps_block_schema, bytes, NULL, block, error) ? g_steal_pointer(&block)
                                                                         : NULL;
}

struct fps_signed_msg fps_tree_new_msg(const fps_tree *tree, enum fps_signed_msg_kind kind,
                                       const struct fps_digest *subject)
{
    if (kind == FPS_MSG_CANCEL)
        return (struct fps_signed_msg){kind, .job = tree->signed_job->digest};
    return (struct fps_signed_msg){kind,
                                   .height = tree->latest->height + 1,
                                   .round = tree->latest->rounds + 1,
                                   .job = tree->signed_job->digest,
                                   .parent = tree->last,
                                   .subject = *subject};
}

bool fps_tree_accepts(const fps_tree *tree, const struct fps_signed_msg *msg)
{
    struct fps_signed_msg expected =
        fps_tree_new_msg(tree, (enum fps_signed_msg_kind)msg->kind, &msg->subject);
    bool by_site = msg->kind == FPS_MSG_ANSWER || msg->kind == FPS_MSG_SITE_ERROR;
    return msg->kind != FPS_MSG_JOB && !fps_tree_is_over(tree) && msg->height == expected.height &&
           fps_digest_equal(&msg->job, &expected.job) &&
           fps_digest_equal(&msg->parent, &expected.parent) &&
           (!by_site || (msg->round == expected.round &&
                         fps_signed_job_has_site(tree->signed_job, msg->signer))) &&
           fps_signed_msg_verify(msg, &tree->signed_job->members);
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

bool fps_tree_check_msgs(const fps_tree *tree, const fps_block *block, GError **error)
{
    bool cancels = block->phase == FPS_PHASE_CANCEL;
    if (!cancels && block->phase != tree->latest->next)
        return refuse("it closes another phase than the open one", error);
    if (block->msgs.count < (cancels ? 1 : fps_signed_job_min_statements(tree->signed_job)))
        return refuse("it has too few statements", error);
    FPS_EACH (msg, block->msgs) {
        if (msg > block->msgs.at && msg->signer <= msg[-1].signer)
            return refuse("it counts a member twice", error);
        if ((msg->kind == FPS_MSG_CANCEL) != cancels || msg->kind > FPS_MSG_SITE_ERROR ||
            !fps_tree_accepts(tree, msg))
            return refuse("a statement in it was not signed for this job and height", error);
    }
    return true;
}

static bool check_subjects(const fps_block *block, GError **error)
{
    if (block->subjects.count != block->msgs.count)
        return refuse("it lacks ballots", error);
    for (size_t i = 0; i < block->msgs.count; i++) {
        const struct fps_signed_msg *msg = &block->msgs.at[i];
        struct fps_digest digest = fps_digest_of_bytes(block->subjects.at[i].data);
        if ((block->phase == FPS_PHASE_VOTE || msg->kind == FPS_MSG_SITE_ERROR) &&
            !fps_digest_equal(&digest, &msg->subject))
            return refuse("a ballot or site error in it is not the one that was signed", error);
    }
    return true;
}

static bool check_nodes(const fps_tree *tree, const fps_block *block, GError **error)
{
    bool is_root = block->phase == FPS_PHASE_PROFILE;
    size_t max = is_root ? 1 : block->phase == FPS_PHASE_UPDATES ? FPS_MAX_CANDIDATES - 1 : 0;
    if (block->nodes.count > max)
        return refuse("it has too many nodes", error);
    struct fps_digest updates = fps_signed_msgs_digest(&block->msgs);
    FPS_EACH (node, block->nodes)
        if (!fps_digest_equal(&node->parent, is_root ? &tree->last : &tree->latest->head) ||
            !fps_digest_equal(&node->updates, &updates) || node->rule >= FPS_AGGREGATE_RULES ||
            node->round != (is_root ? 0 : tree->latest->rounds + 1))
            return refuse("a node in it is not linked to the head and to the updates", error);
    return true;
}

static bool check_head(const fps_tree *tree, const fps_block *block, GError **error)
{
    struct fps_digest head = tree->latest->head;
    if (block->phase == FPS_PHASE_VOTE)
        head = tree->nodes.at[fps_tree_count_vote(tree, block).winner].id;
    else if (block->phase == FPS_PHASE_PROFILE && block->nodes.count > 0)
        head = fps_digest_of(block->nodes.at, sizeof *block->nodes.at);
    return fps_digest_equal(&head, &block->head) ||
           refuse("its head is not the one that the ballots choose", error);
}

/* No model becomes the head, or is scored, but through a vote. */
static bool check_next(const fps_tree *tree, const fps_block *block, GError **error)
{
    bool steps = block->next == FPS_PHASE_UPDATES || block->next == FPS_PHASE_SCORE;
    bool goes_on = block->phase == FPS_PHASE_UPDATES ? block->next == FPS_PHASE_VOTE
                   : block->phase == FPS_PHASE_PROFILE
                       ? steps && block->nodes.count > 0 && block->artifacts.count > 0
                       : steps && block->phase != FPS_PHASE_CANCEL;
    bool ends_round = block->phase == FPS_PHASE_VOTE || block->phase == FPS_PHASE_SCORE;
    return ((goes_on || block->next == FPS_PHASE_ENDED) &&
            block->rounds == tree->latest->rounds + ends_round) ||
           refuse("its next phase or its count of rounds is wrong", error);
}

bool fps_tree_check_block(const fps_tree *tree, const fps_block *block, GError **error)
{
    if (block->height != tree->latest->height + 1 || !fps_digest_equal(&block->parent, &tree->last))
        return refuse("it does not follow the decision before it", error);
    return fps_tree_check_msgs(tree, block, error) && check_subjects(block, error) &&
           check_nodes(tree, block, error) && check_head(tree, block, error) &&
           check_next(tree, block, error);
}

bool fps_tree_check_quorum(const fps_tree *tree, const struct fps_digest *digest,
                           const fps_signed_msgs *precommits, GError **error)
{
    size_t quorum = fps_replicas_quorum(tree->signed_job->members.counts[FPS_REPLICA]);
    uint64_t signers = 0;
    FPS_EACH (msg, *precommits) {
        if (msg->kind != FPS_MSG_PRECOMMIT || msg->round != precommits->at->round ||
            !fps_digest_equal(&msg->subject, digest) || !fps_tree_accepts(tree, msg) ||
            (signers >> msg->signer & 1) != 0)
            return refuse("its proof has a false or repeated signature", error);
        signers |= UINT64_C(1) << msg->signer;
    }
    return precommits->count >= quorum ||
           fps_fail(error, FPS_INVALID, "it has the signatures of %zu replicas, and needs %zu",
                    precommits->count, quorum);
}
