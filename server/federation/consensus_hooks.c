/* The hooks through which Tendermint has a replica propose, validate and sign. */
#include "common/base/log.h"
#include "proto/federation/replica_set.h"
#include "server/federation/replica_job.h"

static int64_t now_us(G_GNUC_UNUSED void *self)
{
    return g_get_monotonic_time();
}

static bool is_ready(void *self)
{
    const fps_replica_job *replica_job = self;
    return replica_job->mempool.is_closed || replica_job->cancel.kind != 0;
}

static bool has_value(void *self, const struct fps_digest *value)
{
    return fps_replica_job_require_blob(self, value, FPS_MAX_BLOCK_BYTES) != NULL;
}

/* The value's blob must be in the cache. */
static struct fps_proposal *proposal_of(fps_replica_job *replica_job,
                                        const struct fps_digest *value)
{
    FPS_EACH (proposal, replica_job->proposals)
        if (fps_digest_equal(&proposal->digest, value))
            return proposal;
    struct fps_proposal *proposal = fps_list_add(replica_job->proposals);
    *proposal = (struct fps_proposal){
        *value, .block = fps_block_parse(fps_replica_job_blob(replica_job, value), NULL)};
    if (proposal->block == NULL ||
        !fps_tree_check_block(replica_job->tree, proposal->block, NULL) ||
        (proposal->block->phase != FPS_PHASE_CANCEL &&
         proposal->block->msgs.count < replica_job->mempool.needed))
        proposal->validity = FPS_VALIDITY_INVALID;
    return proposal;
}

/* Building blocks */

struct build_context {
    fps_replica_job *replica_job;
    GHashTable *made;
};

static bool put(void *self, GBytes *blob, struct fps_digest *digest, G_GNUC_UNUSED GError **error)
{
    *digest = fps_digest_of_bytes(blob);
    g_hash_table_insert(((struct build_context *)self)->made, g_memdup2(digest, sizeof *digest),
                        g_bytes_ref(blob));
    return true;
}

static GBytes *get(void *self, const struct fps_digest *digest, GError **error)
{
    fps_replica_job *replica_job = ((struct build_context *)self)->replica_job;
    GBytes *blob = fps_replica_job_require_blob(replica_job, digest,
                                                fps_tree_max_blob_bytes(replica_job->tree));
    if (blob == NULL)
        fps_set_error(error, FPS_NOT_FOUND, "a blob has yet to come");
    return blob != NULL ? g_bytes_ref(blob) : NULL;
}

/* A block's blobs are on disk before we vote for it, so that they survive a crash. */
static bool persist_blobs(fps_replica_job *replica_job, GHashTable *made)
{
    GHashTableIter each;
    void *digest = NULL, *blob = NULL;
    for (g_hash_table_iter_init(&each, made); g_hash_table_iter_next(&each, &digest, &blob);) {
        GError *error = NULL;
        fps_replica_job_put_blob(replica_job, digest, blob);
        if (!fps_tree_put(replica_job->tree, digest, blob, &error))
            return fps_replica_job_fail(replica_job, error);
    }
    return true;
}

/* Sets `value` to the digest of the block that follows from `msgs`. If `value` was set already, the
 * two must be the same. */
static enum fps_validity build_block(fps_replica_job *replica_job, const fps_signed_msgs *msgs,
                                     struct fps_digest *value)
{
    g_autoptr(GHashTable) made = fps_blob_table_new();
    int64_t began_us = g_get_monotonic_time();
    g_autoptr(GBytes) bytes = fps_state_machine_build_block(
        replica_job->state_machine, replica_job->tree, msgs,
        (struct fps_blobs){put, get, &(struct build_context){replica_job, made}});
    if (bytes == NULL)
        return FPS_VALIDITY_UNKNOWN;
    struct fps_digest digest = fps_digest_of_bytes(bytes);
    if (fps_digest_is_set(value) && !fps_digest_equal(value, &digest))
        return FPS_VALIDITY_INVALID;
    *value = digest;
    fps_replica_job_put_blob(replica_job, value, bytes);
    if (!persist_blobs(replica_job, made))
        return FPS_VALIDITY_UNKNOWN;
    if (replica_job->tree->latest->next <= FPS_PHASE_UPDATES)
        replica_job->build_us = g_get_monotonic_time() - began_us;
    return FPS_VALIDITY_VALID;
}

static bool propose(void *self, struct fps_digest *value)
{
    fps_replica_job *replica_job = self;
    bool cancels = replica_job->cancel.kind != 0;
    fps_signed_msgs msgs = cancels ? (fps_signed_msgs){0} : fps_mempool_msgs(&replica_job->mempool);
    if (cancels)
        *fps_list_add(msgs) = replica_job->cancel;
    *value = (struct fps_digest){0};
    bool is_built = build_block(replica_job, &msgs, value) == FPS_VALIDITY_VALID;
    fps_list_clear(msgs);
    if (is_built)
        proposal_of(replica_job, value)->validity = FPS_VALIDITY_VALID;
    return is_built;
}

/* Validating */

static enum fps_validity reject(fps_replica_job *replica_job, struct fps_proposal *proposal,
                                const char *fault, const char *site)
{
    if (!proposal->is_reported)
        fps_log("job %s: refused a proposal for decision %" G_GUINT64_FORMAT ": %s%s",
                fps_job_id(&replica_job->tree->signed_job->digest).hex,
                replica_job->tendermint.height, fault, site);
    proposal->is_reported = true;
    return FPS_VALIDITY_INVALID;
}

static bool has_statements(fps_replica_job *replica_job, const fps_block *block)
{
    bool has_all = true;
    FPS_EACH (msg, block->msgs) {
        size_t max_bytes =
            fps_tree_max_bytes(replica_job->tree, (enum fps_signed_msg_kind)msg->kind);
        GBytes *subject = fps_replica_job_require_blob(replica_job, &msg->subject, max_bytes);
        has_all &= subject != NULL && g_bytes_get_size(subject) <= max_bytes;
        fps_replica_job_add_to_mempool(replica_job, msg);
    }
    return has_all;
}

static enum fps_validity validate(void *self, const struct fps_digest *value, bool is_fresh)
{
    fps_replica_job *replica_job = self;
    struct fps_proposal *proposal = proposal_of(replica_job, value);
    const fps_block *block = proposal->block;
    if (proposal->validity == FPS_VALIDITY_INVALID)
        return reject(replica_job, proposal, "it is not valid", "");
    bool cancels = block->phase == FPS_PHASE_CANCEL;
    if (!cancels && !has_statements(replica_job, block))
        return FPS_VALIDITY_UNKNOWN;
    if (is_fresh && !cancels &&
        block->msgs.count < replica_job->tree->signed_job->spec.sites.count) {
        const struct fps_member *omitted = fps_mempool_omitted(&replica_job->mempool, &block->msgs);
        if (!replica_job->mempool.is_closed)
            return FPS_VALIDITY_UNKNOWN;
        if (omitted != NULL)
            return reject(replica_job, proposal, "it leaves out site ", omitted->name);
    }
    if (proposal->validity == FPS_VALIDITY_UNKNOWN)
        proposal->validity = build_block(replica_job, &block->msgs, &proposal->digest);
    return proposal->validity == FPS_VALIDITY_INVALID
               ? reject(replica_job, proposal, "it does not follow from the sites' statements", "")
               : proposal->validity;
}

/* Signing. Each record of the vote log is encoded as a follow reply. */

static bool sign(void *self, struct fps_signed_msg *msg)
{
    fps_replica_job *replica_job = self;
    const fps_signed_msgs *log = &replica_job->tendermint.log;
    if (replica_job->error != NULL)
        return false;
    msg->job = replica_job->tree->signed_job->digest;
    msg->parent = replica_job->tree->last;
    fps_signed_msg_sign(msg, replica_job->local_member);
    struct fps_follow_reply record = {.height = msg->height};
    for (; replica_job->saved < log->count; replica_job->saved++)
        *fps_list_add(record.msgs) = log->at[replica_job->saved];
    *fps_list_add(record.msgs) = *msg;
    replica_job->saved++;
    GBytes *value = fps_replica_job_blob(replica_job, &msg->subject);
    struct fps_proposal *proposal = value != NULL ? proposal_of(replica_job, &msg->subject) : NULL;
    if (proposal != NULL && !proposal->is_saved) {
        fps_list_add(record.proposed)->data = g_bytes_ref(value);
        proposal->is_saved = true;
    }
    g_autoptr(GBytes) bytes = fps_wire_to_bytes(&fps_follow_reply_schema, &record);
    fps_wire_clear(&fps_follow_reply_schema, &record);
    GError *error = NULL;
    if (!fps_wal_append(replica_job->votes, bytes, &error))
        return fps_replica_job_fail(replica_job, error);
    *fps_list_add(replica_job->log) = *msg;
    return true;
}

static bool restore_record(fps_replica_job *replica_job, const struct fps_follow_reply *record,
                           GError **error)
{
    if (record->height > replica_job->tendermint.height)
        return fps_fail(error, FPS_INVALID,
                        "%s has lost decisions that this replica took part in; restore it, or copy "
                        "another replica's " FPS_TREE_LOG,
                        replica_job->tree->folder);
    FPS_EACH (msg, record->msgs) {
        if (msg->kind < FPS_MSG_PROPOSAL || !fps_tree_accepts(replica_job->tree, msg))
            continue;
        fps_tendermint_restore(&replica_job->tendermint, msg);
        *fps_list_add(replica_job->log) = *msg;
    }
    FPS_EACH (value, record->proposed) {
        struct fps_digest digest = fps_digest_of_bytes(value->data);
        fps_replica_job_put_blob(replica_job, &digest, value->data);
    }
    replica_job->saved = replica_job->tendermint.log.count;
    return true;
}

bool fps_replica_job_restore_votes(fps_replica_job *replica_job, GError **error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < fps_wal_count(replica_job->votes); i++) {
        struct fps_follow_reply record = {0};
        g_autoptr(GBytes) bytes = fps_wal_read(replica_job->votes, i, error);
        ok = bytes != NULL &&
             fps_wire_decode(&fps_follow_reply_schema, bytes, NULL, &record, error) &&
             restore_record(replica_job, &record, error);
        fps_wire_clear(&fps_follow_reply_schema, &record);
    }
    return ok;
}

struct fps_tendermint_hooks fps_replica_job_hooks(fps_replica_job *replica_job)
{
    return (struct fps_tendermint_hooks){now_us,   is_ready, propose,    has_value,
                                         validate, sign,     replica_job};
}
