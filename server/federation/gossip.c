/* Gossip between a job's replicas, and statements from its sites. Everything is pulled: each
 * replica follows the log of every other, so whatever one honest replica has, all of them get. */
#include "proto/federation/replica_set.h"
#include "server/federation/replica_job.h"

static uint64_t open_height(const fps_replica_job *replica_job)
{
    return replica_job->tree->latest->height + 1;
}

static bool receive_cancel(fps_replica_job *replica_job, const struct fps_signed_msg *msg)
{
    if (replica_job->cancel.kind != 0 || !fps_tree_accepts(replica_job->tree, msg))
        return false;
    *fps_list_add(replica_job->log) = replica_job->cancel = *msg;
    return true;
}

bool fps_replica_job_receive_statement(fps_replica_job *replica_job, size_t member,
                                       const struct fps_statement_chunk *statement, GError **error)
{
    const struct fps_signed_msg *msg = &statement->msg;
    if (msg->signer != member || msg->kind < FPS_MSG_CANCEL || msg->kind > FPS_MSG_SITE_ERROR)
        return fps_fail(error, FPS_DENIED, "a member may make only its own statements");
    if (msg->kind == FPS_MSG_CANCEL)
        return receive_cancel(replica_job, msg) || replica_job->cancel.kind != 0 ||
               fps_tree_is_over(replica_job->tree) ||
               fps_fail(error, FPS_DENIED, "only a submitter may cancel a job");
    if (msg->height != open_height(replica_job))
        return msg->height < open_height(replica_job) ||
               fps_fail(error, FPS_STALE, "that height is not open yet");
    if (fps_mempool_has(&replica_job->mempool, member))
        return true;
    if (!fps_tree_accepts(replica_job->tree, msg))
        return fps_fail(error, FPS_INVALID,
                        "the statement is not validly signed by a site for this job, height and "
                        "parent block");
    g_autoptr(GBytes) subject = NULL;
    if (!fps_mempool_assemble(&replica_job->mempool, statement, &subject, error))
        return false;
    if (subject != NULL) {
        fps_replica_job_put_blob(replica_job, &msg->subject, subject);
        fps_replica_job_add_to_mempool(replica_job, msg);
    }
    return true;
}

/* Answering follow requests */

static size_t cursor_of(const fps_replica_job *replica_job, size_t member,
                        const struct fps_follow_request *follow_request)
{
    if (member >= replica_job->tendermint.replicas ||
        follow_request->height != open_height(replica_job))
        return replica_job->log.count;
    return follow_request->instance == replica_job->instance
               ? MIN(follow_request->cursor, replica_job->log.count)
               : 0;
}

bool fps_replica_job_should_reply(fps_replica_job *replica_job, size_t member,
                                  const struct fps_follow_request *follow_request)
{
    replica_job->mempool.entries[member].seen_us = g_get_monotonic_time();
    return follow_request->height < open_height(replica_job) ||
           fps_tree_is_over(replica_job->tree) ||
           cursor_of(replica_job, member, follow_request) < replica_job->log.count;
}

static size_t add_inline_blob(fps_inline_blobs *list, GBytes *blob)
{
    fps_list_add(*list)->data = blob;
    return g_bytes_get_size(blob);
}

void fps_replica_job_fill_reply(fps_replica_job *replica_job, size_t member,
                                const struct fps_follow_request *follow_request,
                                struct fps_follow_reply *follow_reply)
{
    *follow_reply = (struct fps_follow_reply){
        .height = open_height(replica_job),
        .has_yours = fps_mempool_has(&replica_job->mempool, member),
        .answered = replica_job->mempool.count,
        .present = fps_mempool_present(&replica_job->mempool, g_get_monotonic_time()),
    };
    size_t size_bytes = 0;
    for (uint64_t height = MAX(follow_request->height, 1);
         height < follow_reply->height && size_bytes < FPS_MAX_PAYLOAD_BYTES; height++) {
        GError *error = NULL;
        GBytes *committed = fps_tree_committed_block(replica_job->tree, height, &error);
        if (committed == NULL) {
            fps_replica_job_fail(replica_job, error);
            return;
        }
        size_bytes += add_inline_blob(&follow_reply->blocks, committed);
    }
    if (member >= replica_job->tendermint.replicas ||
        follow_request->height != follow_reply->height)
        return;
    follow_reply->instance = replica_job->instance;
    for (follow_reply->cursor = cursor_of(replica_job, member, follow_request);
         follow_reply->cursor < replica_job->log.count && size_bytes < FPS_MAX_PAYLOAD_BYTES;
         follow_reply->cursor++) {
        const struct fps_signed_msg *msg = &replica_job->log.at[follow_reply->cursor];
        if (msg->signer == member)
            continue;
        *fps_list_add(follow_reply->msgs) = *msg;
        GBytes *value =
            msg->kind == FPS_MSG_PROPOSAL ? fps_replica_job_blob(replica_job, &msg->subject) : NULL;
        size_bytes += sizeof *msg;
        if (value != NULL && g_bytes_get_size(value) <= FPS_MAX_BLOCK_BYTES)
            size_bytes += add_inline_blob(&follow_reply->proposed, g_bytes_ref(value));
    }
}

/* Following peers */

struct fps_follow_request fps_replica_job_next_request(fps_replica_job *replica_job, size_t peer)
{
    struct fps_peer_cursor *position = &replica_job->cursors[peer];
    if (position->rewinds)
        *position = (struct fps_peer_cursor){0};
    return (struct fps_follow_request){replica_job->tree->signed_job->digest,
                                       open_height(replica_job), position->instance,
                                       position->cursor, FPS_FOLLOW_WAIT_MS};
}

static bool receive_msg(fps_replica_job *replica_job, size_t peer, const struct fps_signed_msg *msg)
{
    if (msg->kind == FPS_MSG_CANCEL)
        return receive_cancel(replica_job, msg);
    if (msg->kind == FPS_MSG_ANSWER || msg->kind == FPS_MSG_SITE_ERROR) {
        fps_replica_job_expect_statement(replica_job, peer, msg);
        return false;
    }
    if (fps_tendermint_has_msg(&replica_job->tendermint, msg) ||
        !fps_tree_accepts(replica_job->tree, msg) ||
        !fps_tendermint_receive(&replica_job->tendermint, msg))
        return false;
    *fps_list_add(replica_job->log) = *msg;
    return true;
}

static void receive_proposed_block(fps_replica_job *replica_job, GBytes *value)
{
    if (g_bytes_get_size(value) > FPS_MAX_BLOCK_BYTES)
        return;
    struct fps_digest digest = fps_digest_of_bytes(value);
    FPS_EACH (msg, replica_job->tendermint.log) {
        if (msg->kind == FPS_MSG_PROPOSAL && fps_digest_equal(&msg->subject, &digest)) {
            /* A copy is aligned, and does not keep the whole message alive. */
            g_autoptr(GBytes) copy =
                g_bytes_new(g_bytes_get_data(value, NULL), g_bytes_get_size(value));
            fps_replica_job_put_blob(replica_job, &digest, copy);
        }
    }
}

bool fps_replica_job_receive_reply(fps_replica_job *replica_job, size_t peer,
                                   const struct fps_follow_reply *follow_reply)
{
    bool is_new = false;
    FPS_EACH (committed, follow_reply->blocks)
        is_new |= fps_replica_job_commit_block(replica_job, committed->data);
    if (follow_reply->height != open_height(replica_job) || follow_reply->instance == 0)
        return is_new;
    replica_job->cursors[peer].instance = follow_reply->instance;
    replica_job->cursors[peer].cursor = follow_reply->cursor;
    FPS_EACH (msg, follow_reply->msgs)
        is_new |= receive_msg(replica_job, peer, msg);
    FPS_EACH (value, follow_reply->proposed)
        receive_proposed_block(replica_job, value->data);
    return is_new;
}
