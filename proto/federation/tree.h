/* The global model tree of one job, as every member keeps it: the signed job, the chain of
 * committed blocks, and the weights of recent nodes. The head is the node of the current model.
 * Nothing enters the tree unverified. One thread at a time.
 *
 * On disk it is the file tree.log, and a file tree-DIGEST for each blob. */
#pragma once

#include "common/store/wal.h"
#include "proto/federation/signed_job.h"

#define FPS_TREE_LOG "tree.log"
#define FPS_NO_NODE SIZE_MAX

/* A node, with what became of it. */
struct fps_tree_node {
    struct fps_digest id;
    struct fps_model_node model;
    size_t parent;  /* FPS_NO_NODE for the root */
    size_t updates; /* how many updates it was made from */
    double change;  /* the median change in the sites' loss since the parent; or NaN */
    bool was_head;
};

/* A round whose vote has closed. */
struct fps_tree_round {
    size_t head, ballots;
    bool rolled_back; /* to an ancestor */
    double loss;      /* the sites' median at the new head; NaN after a rollback */
    uint64_t iterations;
    double metrics[FPS_BLOCK_METRICS];
    double unix_seconds;
};

/* A site's part in the rounds of updates. */
struct fps_participation {
    uint64_t counted, missed, errors;
    char *last_error; /* the last, or NULL */
};

/* Callers may read it. */
typedef struct fps_tree {
    fps_signed_job *signed_job;
    struct fps_block *latest; /* a g_atomic_rc_box; at height 0 the next phase is the profile */
    struct fps_digest last;   /* the digest of `latest`, or at height 0 the job's */
    uint64_t decided_in;      /* the consensus round of the precommits for `latest` */
    double began_unix_seconds, unix_seconds; /* of the first block and of the latest */
    FPS_LIST(struct fps_digest) artifacts;
    FPS_LIST(struct fps_tree_node) nodes;
    size_t head;
    size_t fresh;          /* the nodes from this one on are the last round's candidates */
    FPS_LIST(size_t) kept; /* the last `spec.keep` heads, oldest first */
    FPS_LIST(struct fps_tree_round) rounds;
    struct fps_participation *participation; /* by member */

    char *folder; /* NULL for a tree in memory */
    enum fps_durability durability;
    bool is_writable;
    fps_wal *log;
    GHashTable *blobs; /* without a folder, by file name */
} fps_tree;

/* Opens the tree in `folder` for writing, or starts one from `signed_job` if there is none. A NULL
 * folder needs a `signed_job`. */
fps_tree *fps_tree_open(const char *folder, GBytes *signed_job, enum fps_durability durability,
                        GError **error);

/* Opens a tree for reading. Both ways of opening verify every block. */
fps_tree *fps_tree_open_readonly(const char *folder, GError **error);

void fps_tree_free(fps_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_tree, fps_tree_free)

/* Adds a committed block, and prunes. Fails with FPS_STALE if the tree has that height already,
 * with FPS_INVALID if the block is not proven to be the next, and with FPS_FAILED if the disk
 * fails. */
bool fps_tree_append(fps_tree *tree, GBytes *committed, GError **error);

/* The committed block at `height`, as it was appended. */
GBytes *fps_tree_committed_block(const fps_tree *tree, uint64_t height, GError **error);

/* Writes a copy, with the blobs that it has, into a folder that exists. */
bool fps_tree_copy(const fps_tree *tree, const char *folder, GError **error);

static inline bool fps_tree_is_over(const fps_tree *tree)
{
    return tree->latest->next == FPS_PHASE_ENDED;
}

static inline bool fps_tree_has_succeeded(const fps_tree *tree)
{
    return fps_tree_is_over(tree) && *tree->latest->stop_reason != '\0' &&
           tree->head != FPS_NO_NODE;
}

/* The node's index, or FPS_NO_NODE. */
size_t fps_tree_find(const fps_tree *tree, const struct fps_digest *id);

/* block.c */

/* A g_atomic_rc_box. */
struct fps_block *fps_block_parse(GBytes *bytes, GError **error);
void fps_block_release(struct fps_block *block);
typedef struct fps_block fps_block;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_block, fps_block_release)

/* A message for the open height, not yet signed. */
struct fps_signed_msg fps_tree_new_msg(const fps_tree *tree, enum fps_signed_msg_kind kind,
                                       const struct fps_digest *subject);

/* Whether a message is for the open height, and is signed by a member who may send it. */
bool fps_tree_accepts(const fps_tree *tree, const struct fps_signed_msg *msg);

/* The most bytes that the subject of a message of this kind may have, at the open height. */
size_t fps_tree_max_bytes(const fps_tree *tree, enum fps_signed_msg_kind kind);

/* Whether the block's messages are enough to close the open height, and are all accepted. */
bool fps_tree_check_msgs(const fps_tree *tree, const fps_block *block, GError **error);

/* Checks all that can be checked without the updates themselves. */
bool fps_tree_check_block(const fps_tree *tree, const fps_block *block, GError **error);

/* Whether a quorum of replicas has precommitted `digest` for the open height, in one round. */
bool fps_tree_check_quorum(const fps_tree *tree, const struct fps_digest *digest,
                           const fps_signed_msgs *precommits, GError **error);

static inline char *fps_site_error_text(GBytes *subject)
{
    size_t size_bytes = MIN(g_bytes_get_size(subject), FPS_MAX_SITE_ERROR_BYTES);
    return g_utf8_make_valid(size_bytes > 0 ? g_bytes_get_data(subject, NULL) : "",
                             (gssize)size_bytes);
}

static inline struct fps_digest fps_signed_msgs_digest(const fps_signed_msgs *msgs)
{
    return fps_digest_of(msgs->at, msgs->count * sizeof *msgs->at);
}

/* vote.c */

struct fps_vote {
    size_t winner; /* a node's index */
    size_t ballots;
    bool rolled_back;
    double loss;
    double changes[FPS_MAX_CANDIDATES]; /* of each candidate, so the first is 0 */
};

/* The nodes on the ballot: the head, and then the new nodes. Returns their count. */
size_t fps_tree_candidates(const fps_tree *tree, size_t nodes[FPS_MAX_CANDIDATES]);

static inline size_t fps_ballot_bytes(size_t candidates)
{
    return offsetof(struct fps_ballot, losses) + candidates * sizeof(double);
}

/* Whether the sites may vote to roll back to the node: it must be a kept head, and an ancestor of
 * the current head. */
bool fps_tree_can_roll_back_to(const fps_tree *tree, size_t index);

/* Counts the ballots in a block that closes a vote. */
struct fps_vote fps_tree_count_vote(const fps_tree *tree, const fps_block *block);

/* A site's operator asks the site to vote for a rollback, by a file in the tree's folder. The
 * request holds until the sites have rolled back to that node. The result is unset if there is no
 * request. */
bool fps_tree_request_rollback(const fps_tree *tree, size_t index, GError **error);
struct fps_digest fps_tree_requested_rollback(const fps_tree *tree);

/* blobs.c */

typedef FPS_LIST(struct fps_digest) fps_digests;

/* The blobs that pruning keeps: the artifacts, and the weights of the kept heads and of the last
 * round's candidates, with their optimizer slots if asked. The caller clears the list. */
fps_digests fps_tree_blobs(const fps_tree *tree, bool with_slots);

bool fps_tree_has(const fps_tree *tree, const struct fps_digest *digest);

/* FPS_NOT_FOUND if the blob is missing. A damaged blob is FPS_INVALID, and is deleted if the tree
 * is open for writing. */
GBytes *fps_tree_get(const fps_tree *tree, const struct fps_digest *digest, GError **error);

/* The blob stays until the tree next grows, and after that only if fps_tree_blobs lists it. */
bool fps_tree_put(fps_tree *tree, const struct fps_digest *digest, GBytes *blob, GError **error);
void fps_tree_prune(fps_tree *tree);
bool fps_tree_copy_blobs(const fps_tree *tree, const char *folder, GError **error);
