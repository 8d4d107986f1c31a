/* What a council is told, and tells. Everything is pulled: each replica reads the log of every
 * other, so whatever one honest replica has, all of them get. */
#include "proto/federation/replica_set.h"
#include "server/federation/replica_job.h"

static uint64_t open_height(const fps_replica_job *council)
{
    return council->tree->latest->height + 1;
}

static bool take_cancel(fps_replica_job *council, const struct fps_signed_msg *seal)
{
    if (council->cancel.kind != 0 || !fps_tree_accepts(council->tree, seal))
        return false;
    *fps_list_add(council->log) = council->cancel = *seal;
    return true;
}

bool fps_replica_job_receive_statement(fps_replica_job *council, size_t member,
                                       const struct fps_statement_chunk *saying, GError **error)
{
    const struct fps_signed_msg *seal = &saying->seal;
    if (seal->signer != member || seal->kind < FPS_MSG_CANCEL || seal->kind > FPS_MSG_SITE_ERROR)
        return fps_fail(error, FPS_DENIED, "a member may make only its own statements");
    if (seal->kind == FPS_MSG_CANCEL)
        return take_cancel(council, seal) || council->cancel.kind != 0 ||
               fps_tree_is_over(council->tree) ||
               fps_fail(error, FPS_DENIED, "only a submitter may cancel a job");
    if (seal->height != open_height(council))
        return seal->height < open_height(council) ||
               fps_fail(error, FPS_STALE, "that height is not open yet");
    if (fps_mempool_has(&council->pool, member))
        return true;
    if (!fps_tree_accepts(council->tree, seal))
        return fps_fail(error, FPS_INVALID, "the statement was not signed for this place");
    g_autoptr(GBytes) subject = NULL;
    if (!fps_mempool_assemble(&council->pool, saying, &subject, error))
        return false;
    if (subject != NULL) {
        fps_replica_job_put_blob(council, &seal->subject, subject);
        fps_replica_job_add_to_mempool(council, seal);
    }
    return true;
}

/* Telling */

static size_t cursor_of(const fps_replica_job *council, size_t member,
                        const struct fps_follow_request *inquiry)
{
    if (member >= council->accord.replicas || inquiry->height != open_height(council))
        return council->log.count;
    return inquiry->sitting == council->sitting ? MIN(inquiry->cursor, council->log.count) : 0;
}

bool fps_replica_job_should_reply(fps_replica_job *council, size_t member,
                                  const struct fps_follow_request *inquiry)
{
    council->pool.places[member].seen_us = g_get_monotonic_time();
    return inquiry->height < open_height(council) || fps_tree_is_over(council->tree) ||
           cursor_of(council, member, inquiry) < council->log.count;
}

static size_t enclose(fps_inline_blobs *list, GBytes *blob)
{
    fps_list_add(*list)->data = blob;
    return g_bytes_get_size(blob);
}

void fps_replica_job_fill_reply(fps_replica_job *council, size_t member,
                                const struct fps_follow_request *inquiry,
                                struct fps_follow_reply *tidings)
{
    *tidings = (struct fps_follow_reply){
        .height = open_height(council),
        .has_yours = fps_mempool_has(&council->pool, member),
        .answered = council->pool.count,
        .present = fps_mempool_present(&council->pool, g_get_monotonic_time()),
    };
    size_t size_bytes = 0;
    for (uint64_t height = MAX(inquiry->height, 1);
         height < tidings->height && size_bytes < FPS_MAX_PAYLOAD_BYTES; height++) {
        GError *error = NULL;
        GBytes *ruling = fps_tree_committed_block(council->tree, height, &error);
        if (ruling == NULL) {
            fps_replica_job_fail(council, error);
            return;
        }
        size_bytes += enclose(&tidings->rulings, ruling);
    }
    if (member >= council->accord.replicas || inquiry->height != tidings->height)
        return;
    tidings->sitting = council->sitting;
    for (tidings->cursor = cursor_of(council, member, inquiry);
         tidings->cursor < council->log.count && size_bytes < FPS_MAX_PAYLOAD_BYTES;
         tidings->cursor++) {
        const struct fps_signed_msg *seal = &council->log.at[tidings->cursor];
        if (seal->signer == member)
            continue;
        *fps_list_add(tidings->seals) = *seal;
        GBytes *value =
            seal->kind == FPS_MSG_PROPOSAL ? fps_replica_job_blob(council, &seal->subject) : NULL;
        size_bytes += sizeof *seal;
        if (value != NULL && g_bytes_get_size(value) <= FPS_MAX_BLOCK_BYTES)
            size_bytes += enclose(&tidings->proposed, g_bytes_ref(value));
    }
}

/* Asking */

struct fps_follow_request fps_replica_job_next_request(fps_replica_job *council, size_t peer)
{
    struct fps_peer_cursor *bookmark = &council->bookmarks[peer];
    if (bookmark->rewinds)
        *bookmark = (struct fps_peer_cursor){0};
    return (struct fps_follow_request){council->tree->charter->digest, open_height(council),
                                       bookmark->sitting, bookmark->cursor, FPS_FOLLOW_WAIT_MS};
}

static bool hear_seal(fps_replica_job *council, size_t peer, const struct fps_signed_msg *seal)
{
    if (seal->kind == FPS_MSG_CANCEL)
        return take_cancel(council, seal);
    if (seal->kind == FPS_MSG_ANSWER || seal->kind == FPS_MSG_SITE_ERROR) {
        fps_replica_job_expect_statement(council, peer, seal);
        return false;
    }
    if (fps_tendermint_has_msg(&council->accord, seal) || !fps_tree_accepts(council->tree, seal) ||
        !fps_tendermint_receive(&council->accord, seal))
        return false;
    *fps_list_add(council->log) = *seal;
    return true;
}

static void hear_value(fps_replica_job *council, GBytes *value)
{
    if (g_bytes_get_size(value) > FPS_MAX_BLOCK_BYTES)
        return;
    struct fps_digest digest = fps_digest_of_bytes(value);
    FPS_EACH (seal, council->accord.log) {
        if (seal->kind == FPS_MSG_PROPOSAL && fps_digest_equal(&seal->subject, &digest)) {
            /* A copy is aligned, and does not keep the whole message alive. */
            g_autoptr(GBytes) copy =
                g_bytes_new(g_bytes_get_data(value, NULL), g_bytes_get_size(value));
            fps_replica_job_put_blob(council, &digest, copy);
        }
    }
}

bool fps_replica_job_receive_reply(fps_replica_job *council, size_t peer,
                                   const struct fps_follow_reply *tidings)
{
    bool is_new = false;
    FPS_EACH (ruling, tidings->rulings)
        is_new |= fps_replica_job_commit_block(council, ruling->data);
    if (tidings->height != open_height(council) || tidings->sitting == 0)
        return is_new;
    council->bookmarks[peer].sitting = tidings->sitting;
    council->bookmarks[peer].cursor = tidings->cursor;
    FPS_EACH (seal, tidings->seals)
        is_new |= hear_seal(council, peer, seal);
    FPS_EACH (value, tidings->proposed)
        hear_value(council, value->data);
    return is_new;
}
