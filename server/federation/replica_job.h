/* One job at one replica: its tree, and the consensus instance that decides the next height. It
 * uses its folder and the clock, but no network. One thread at a time.
 *
 *     replica_job.c      opening, and the move from one height to the next
 *     consensus_hooks.c  proposing, validating and signing, for Tendermint
 *     gossip.c           sites' statements, and follow requests and replies
 *     blob_sync.c        the blob cache and the download queue */
#pragma once

#include "server/federation/mempool.h"
#include "server/federation/state_machine.h"
#include "server/federation/tendermint.h"

/* A block that has been proposed. */
struct fps_proposal {
    struct fps_digest digest;
    fps_block *block; /* NULL if it is malformed */
    enum fps_validity validity;
    bool is_saved, is_reported;
};

struct fps_download {
    struct fps_digest digest;
    size_t peer, max_bytes;
    int64_t due_us;
    struct fps_signed_msg msg; /* of a statement that the peer announced; otherwise of kind 0 */
};

/* How far we have read a peer's log. */
struct fps_peer_cursor {
    uint64_t instance, cursor;
    bool rewinds;
};

typedef struct fps_replica_job {
    const fps_local_member *local_member;
    fps_tree *tree;
    fps_state_machine *state_machine;
    fps_wal *votes; /* what we signed at this height, and its grounds; NULL once the job ends */
    GError *error;  /* a disk failure, after which nothing more is signed */
    struct fps_signed_msg cancel;
    int64_t build_us; /* how long it takes to build a block */

    /* Of the open height: */
    uint64_t instance;
    struct fps_mempool mempool;
    struct fps_tendermint tendermint;
    size_t saved;        /* how many messages of Tendermint's log are in `votes` */
    fps_signed_msgs log; /* the messages that peers can follow, in order of arrival */
    struct fps_peer_cursor cursors[FPS_MAX_REPLICAS];
    FPS_LIST(struct fps_proposal) proposals;
    FPS_LIST(struct fps_download) downloads;
    GHashTable *blobs, *older_blobs; /* by digest; the latter are of the height before */
} fps_replica_job;

/* If `signed_job` is given, starts that job unless the folder already has it. */
fps_replica_job *fps_replica_job_open(const fps_local_member *local_member, const char *folder,
                                      GBytes *signed_job, GError **error);
void fps_replica_job_free(fps_replica_job *replica_job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_replica_job, fps_replica_job_free)

/* Call after anything has come in. Returns when to call again at the latest, or INT64_MAX. */
int64_t fps_replica_job_advance(fps_replica_job *replica_job);

/* Appends a committed block, our own or a peer's. False unless the height advanced. */
bool fps_replica_job_commit_block(fps_replica_job *replica_job, GBytes *committed);

/* Takes `error`, and returns false. */
static inline bool fps_replica_job_fail(fps_replica_job *replica_job, GError *error)
{
    if (replica_job->error == NULL)
        replica_job->error = error;
    else
        g_error_free(error);
    return false;
}

/* consensus_hooks.c */

struct fps_tendermint_hooks fps_replica_job_hooks(fps_replica_job *replica_job);

/* Restores what was signed before a restart. */
bool fps_replica_job_restore_votes(fps_replica_job *replica_job, GError **error);

/* gossip.c */

bool fps_replica_job_receive_statement(fps_replica_job *replica_job, size_t member,
                                       const struct fps_statement_chunk *statement, GError **error);

/* Whether a follow request should be answered now. Also marks the calling site as present. */
bool fps_replica_job_should_reply(fps_replica_job *replica_job, size_t member,
                                  const struct fps_follow_request *follow_request);
void fps_replica_job_fill_reply(fps_replica_job *replica_job, size_t member,
                                const struct fps_follow_request *follow_request,
                                struct fps_follow_reply *follow_reply);

struct fps_follow_request fps_replica_job_next_request(fps_replica_job *replica_job, size_t peer);

/* Returns whether anything in the reply was new. */
bool fps_replica_job_receive_reply(fps_replica_job *replica_job, size_t peer,
                                   const struct fps_follow_reply *follow_reply);

/* blob_sync.c */

GHashTable *fps_blob_table_new(void);

/* NULL if the replica lacks the blob. The result is valid at least until the height advances. */
GBytes *fps_replica_job_blob(fps_replica_job *replica_job, const struct fps_digest *digest);
void fps_replica_job_put_blob(fps_replica_job *replica_job, const struct fps_digest *digest,
                              GBytes *blob);

/* As fps_replica_job_blob, and queues a download if the blob is missing. */
GBytes *fps_replica_job_require_blob(fps_replica_job *replica_job, const struct fps_digest *digest,
                                     size_t max_bytes);

/* Puts an accepted statement into the mempool, if its subject is cached. */
bool fps_replica_job_add_to_mempool(fps_replica_job *replica_job, const struct fps_signed_msg *msg);

/* Queues a statement's download from the peer that announced it, unless its site sends it first. */
void fps_replica_job_expect_statement(fps_replica_job *replica_job, size_t peer,
                                      const struct fps_signed_msg *msg);

/* What to download from this peer soonest, or NULL. Valid until the next call on `replica_job`. */
const struct fps_download *fps_replica_job_next_download(fps_replica_job *replica_job, size_t peer);

/* Reports the result of a download: `blob` has the right digest, or is NULL. */
void fps_replica_job_downloaded(fps_replica_job *replica_job, const struct fps_download *done,
                                GBytes *blob);
