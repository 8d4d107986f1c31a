/* One job at one replica: its tree, and the sitting that is to decide the next height. It uses its
 * folder and the clock, but no network. One thread at a time.
 *
 *     council.c  opening, and the move from one height to the next
 *     sitting.c  proposing, judging and signing, for the accord
 *     gossip.c   what is said, asked and told
 *     wants.c    the blobs that it has, and those that it is after */
#pragma once

#include "server/federation/mempool.h"
#include "server/federation/state_machine.h"
#include "server/federation/tendermint.h"

/* A decision that has been proposed. */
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
    struct fps_signed_msg msg; /* of a statement that the peer has told of; otherwise of kind 0 */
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
    fps_wal *votes; /* what we have signed at this height, and what led us to; NULL at the end */
    GError *error;  /* the disk has failed, so it signs nothing more */
    struct fps_signed_msg cancel;
    int64_t build_us; /* how long it takes to draw up a decision */

    /* Of the open height: */
    uint64_t instance;
    struct fps_mempool mempool;
    struct fps_tendermint tendermint;
    size_t saved;        /* of the accord's log */
    fps_signed_msgs log; /* all that peers are told of, in the order in which it came */
    struct fps_peer_cursor cursors[FPS_MAX_REPLICAS];
    FPS_LIST(struct fps_proposal) proposals;
    FPS_LIST(struct fps_download) downloads;
    GHashTable *blobs, *older_blobs; /* by digest; the latter are of the height before */
} fps_replica_job;

/* With a `charter`, it starts the job unless the folder has it. */
fps_replica_job *fps_replica_job_open(const fps_local_member *local_member, const char *folder,
                                      GBytes *signed_job, GError **error);
void fps_replica_job_free(fps_replica_job *replica_job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_replica_job, fps_replica_job_free)

/* Call after anything has come in. Returns when to call again at the latest, or INT64_MAX. */
int64_t fps_replica_job_advance(fps_replica_job *replica_job);

/* Takes a ruling, our own or a peer's. False unless that has moved it on. */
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

/* sitting.c */

struct fps_tendermint_hooks fps_replica_job_hooks(fps_replica_job *replica_job);

/* Takes back what was signed before a restart. */
bool fps_replica_job_restore_votes(fps_replica_job *replica_job, GError **error);

/* gossip.c */

bool fps_replica_job_receive_statement(fps_replica_job *replica_job, size_t member,
                                       const struct fps_statement_chunk *statement, GError **error);

/* Whether an inquiry should be answered now. It also marks a site as present. */
bool fps_replica_job_should_reply(fps_replica_job *replica_job, size_t member,
                                  const struct fps_follow_request *follow_request);
void fps_replica_job_fill_reply(fps_replica_job *replica_job, size_t member,
                                const struct fps_follow_request *follow_request,
                                struct fps_follow_reply *follow_reply);

struct fps_follow_request fps_replica_job_next_request(fps_replica_job *replica_job, size_t peer);

/* Says whether any of it was new. */
bool fps_replica_job_receive_reply(fps_replica_job *replica_job, size_t peer,
                                   const struct fps_follow_reply *follow_reply);

/* wants.c */

GHashTable *fps_blob_table_new(void);

/* The council keeps it, at least until it next moves on. NULL if it has none. */
GBytes *fps_replica_job_blob(fps_replica_job *replica_job, const struct fps_digest *digest);
void fps_replica_job_put_blob(fps_replica_job *replica_job, const struct fps_digest *digest,
                              GBytes *blob);

/* As fps_replica_job_blob, and it goes after one that it lacks. */
GBytes *fps_replica_job_require_blob(fps_replica_job *replica_job, const struct fps_digest *digest,
                                     size_t max_bytes);

/* Puts the statement of an accepted seal into the pool, if its subject is at hand. */
bool fps_replica_job_add_to_mempool(fps_replica_job *replica_job, const struct fps_signed_msg *msg);

/* Has a statement fetched from the peer that told of it, unless its site delivers it first. */
void fps_replica_job_expect_statement(fps_replica_job *replica_job, size_t peer,
                                      const struct fps_signed_msg *msg);

/* What to fetch from this peer soonest, or NULL. It holds until the council is next called. */
const struct fps_download *fps_replica_job_next_download(fps_replica_job *replica_job, size_t peer);

/* The outcome of that: `blob` has the right digest, or is NULL. */
void fps_replica_job_downloaded(fps_replica_job *replica_job, const struct fps_download *want,
                                GBytes *blob);
