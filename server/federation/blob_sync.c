/* Blob cache and download queue of one job's replica. */
#include "common/base/clock.h"
#include "server/federation/replica_job.h"

#include <string.h>

enum {
    /* A site sends to all replicas at once, so what one has, the others are about to get. */
    ANNOUNCED_WAIT_MS = 100,
    NEEDED_WAIT_MS = 20,
    NEXT_PEER_MS = 100, /* so that a blob is not fetched from all of them */
    RETRY_MS = 250,
};

/* Senders choose digests, so the hash is salted against collisions. */
static guint hash_digest(const void *digest)
{
    static gsize salt;
    if (g_once_init_enter(&salt))
        g_once_init_leave(&salt, fps_unique_number());
    uint64_t front;
    memcpy(&front, digest, sizeof front);
    return (guint)(front * salt >> 32);
}

GHashTable *fps_blob_table_new(void)
{
    return g_hash_table_new_full(hash_digest, fps_digest_key_equal, g_free,
                                 (GDestroyNotify)g_bytes_unref);
}

void fps_replica_job_put_blob(fps_replica_job *replica_job, const struct fps_digest *digest,
                              GBytes *blob)
{
    if (fps_tree_is_over(replica_job->tree))
        g_hash_table_remove_all(replica_job->blobs); /* no next height will free them */
    if (!g_hash_table_contains(replica_job->blobs, digest))
        g_hash_table_insert(replica_job->blobs, g_memdup2(digest, sizeof *digest),
                            g_bytes_ref(blob));
}

GBytes *fps_replica_job_blob(fps_replica_job *replica_job, const struct fps_digest *digest)
{
    GBytes *blob = g_hash_table_lookup(replica_job->blobs, digest);
    if (blob != NULL || !fps_digest_is_set(digest))
        return blob;
    blob = replica_job->older_blobs != NULL ? g_hash_table_lookup(replica_job->older_blobs, digest)
                                            : NULL;
    g_autoptr(GBytes) found =
        blob != NULL ? g_bytes_ref(blob) : fps_tree_get(replica_job->tree, digest, NULL);
    if (found != NULL)
        fps_replica_job_put_blob(replica_job, digest, found);
    return found;
}

bool fps_replica_job_add_to_mempool(fps_replica_job *replica_job, const struct fps_signed_msg *msg)
{
    GBytes *subject = fps_replica_job_blob(replica_job, &msg->subject);
    if (subject == NULL ||
        g_bytes_get_size(subject) >
            fps_tree_max_bytes(replica_job->tree, (enum fps_signed_msg_kind)msg->kind) ||
        !fps_mempool_add(&replica_job->mempool, msg, g_get_monotonic_time()))
        return false;
    *fps_list_add(replica_job->log) = *msg;
    return true;
}

static int64_t in_ms(int64_t ms)
{
    return g_get_monotonic_time() + ms * FPS_US_PER_MS;
}

GBytes *fps_replica_job_require_blob(fps_replica_job *replica_job, const struct fps_digest *digest,
                                     size_t max_bytes)
{
    GBytes *blob = fps_replica_job_blob(replica_job, digest);
    if (blob != NULL)
        return blob;
    FPS_EACH (download, replica_job->downloads) {
        if (download->msg.kind == 0 && fps_digest_equal(&download->digest, digest) &&
            download->max_bytes >= max_bytes)
            return NULL;
    }
    const struct fps_tendermint *tendermint = &replica_job->tendermint;
    int64_t wait_ms = NEEDED_WAIT_MS;
    for (size_t i = 0; i < tendermint->replicas; i++) {
        size_t peer = fps_tendermint_leader(tendermint, tendermint->round + i);
        if (peer == tendermint->self)
            continue;
        *fps_list_add(replica_job->downloads) =
            (struct fps_download){*digest, peer, max_bytes, .due_us = in_ms(wait_ms)};
        wait_ms += NEXT_PEER_MS;
    }
    return NULL;
}

void fps_replica_job_expect_statement(fps_replica_job *replica_job, size_t peer,
                                      const struct fps_signed_msg *msg)
{
    if (!fps_signed_job_has_site(replica_job->tree->signed_job, msg->signer) ||
        fps_mempool_has(&replica_job->mempool, msg->signer))
        return;
    FPS_EACH (download, replica_job->downloads)
        if (download->peer == peer && download->msg.kind != 0 &&
            download->msg.signer == msg->signer)
            return;
    *fps_list_add(replica_job->downloads) = (struct fps_download){
        msg->subject, peer,
        fps_tree_max_bytes(replica_job->tree, (enum fps_signed_msg_kind)msg->kind),
        in_ms(ANNOUNCED_WAIT_MS), *msg};
}

static bool is_done(const fps_replica_job *replica_job, const struct fps_download *download)
{
    return download->msg.kind != 0 ? fps_mempool_has(&replica_job->mempool, download->msg.signer)
                                   : g_hash_table_contains(replica_job->blobs, &download->digest);
}

const struct fps_download *fps_replica_job_next_download(fps_replica_job *replica_job, size_t peer)
{
    size_t count = 0;
    const struct fps_download *soonest = NULL;
    FPS_EACH (download, replica_job->downloads) {
        if (is_done(replica_job, download))
            continue;
        struct fps_download *kept = &replica_job->downloads.at[count++];
        *kept = *download;
        if (kept->peer == peer && (soonest == NULL || kept->due_us < soonest->due_us))
            soonest = kept;
    }
    replica_job->downloads.count = count;
    return soonest;
}

static bool belongs_in_tree(const fps_tree *tree, const struct fps_digest *digest)
{
    fps_digests blobs = fps_tree_blobs(tree, true);
    bool belongs = false;
    FPS_EACH (kept, blobs)
        belongs |= fps_digest_equal(kept, digest);
    fps_list_clear(blobs);
    return belongs;
}

void fps_replica_job_downloaded(fps_replica_job *replica_job, const struct fps_download *done,
                                GBytes *blob)
{
    /* A statement's signature is checked only now, since its site usually delivers it first. */
    bool is_statement = done->msg.kind != 0;
    bool is_good =
        blob != NULL && (!is_statement || fps_tree_accepts(replica_job->tree, &done->msg));
    size_t count = 0;
    FPS_EACH (download, replica_job->downloads) {
        bool is_same = fps_digest_equal(&download->digest, &done->digest);
        if (is_same && download->peer == done->peer)
            download->due_us = in_ms(RETRY_MS);
        if (!(is_same && is_good && download->msg.kind == 0))
            replica_job->downloads.at[count++] = *download;
    }
    replica_job->downloads.count = count;
    if (!is_good)
        return;
    fps_replica_job_put_blob(replica_job, &done->digest, blob);
    GError *error = NULL;
    if (is_statement)
        fps_replica_job_add_to_mempool(replica_job, &done->msg);
    else if (belongs_in_tree(replica_job->tree, &done->digest) &&
             !fps_tree_put(replica_job->tree, &done->digest, blob, &error))
        fps_replica_job_fail(replica_job, error);
}
