/* What the accord asks of a replica: to propose, to judge and to sign. */
#include "common/base/log.h"
#include "proto/federation/replica_set.h"
#include "server/federation/replica_job.h"

static int64_t now_us(G_GNUC_UNUSED void *self)
{
    return g_get_monotonic_time();
}

static bool is_ready(void *self)
{
    const fps_replica_job *council = self;
    return council->pool.is_closed || council->cancel.kind != 0;
}

static bool holds(void *self, const struct fps_digest *value)
{
    return fps_replica_job_require_blob(self, value, FPS_MAX_BLOCK_BYTES) != NULL;
}

/* The value must be held. */
static struct fps_proposal *motion_of(fps_replica_job *council, const struct fps_digest *value)
{
    FPS_EACH (motion, council->motions)
        if (fps_digest_equal(&motion->digest, value))
            return motion;
    struct fps_proposal *motion = fps_list_add(council->motions);
    *motion = (struct fps_proposal){
        *value, .decision = fps_block_parse(fps_replica_job_blob(council, value), NULL)};
    if (motion->decision == NULL || !fps_tree_check_block(council->tree, motion->decision, NULL) ||
        (motion->decision->agenda != FPS_PHASE_CANCEL &&
         motion->decision->seals.count < council->pool.needs))
        motion->validity = FPS_VALIDITY_INVALID;
    return motion;
}

/* Drawing up */

struct workshop {
    fps_replica_job *council;
    GHashTable *made;
};

static bool put(void *self, GBytes *blob, struct fps_digest *digest, G_GNUC_UNUSED GError **error)
{
    *digest = fps_digest_of_bytes(blob);
    g_hash_table_insert(((struct workshop *)self)->made, g_memdup2(digest, sizeof *digest),
                        g_bytes_ref(blob));
    return true;
}

static GBytes *get(void *self, const struct fps_digest *digest, GError **error)
{
    fps_replica_job *council = ((struct workshop *)self)->council;
    GBytes *blob =
        fps_replica_job_require_blob(council, digest, fps_tree_max_blob_bytes(council->tree));
    if (blob == NULL)
        fps_set_error(error, FPS_NOT_FOUND, "a blob has yet to come");
    return blob != NULL ? g_bytes_ref(blob) : NULL;
}

/* What a decision names is on disk before we vote for it, so that it outlives any crash. */
static bool secure(fps_replica_job *council, GHashTable *made)
{
    GHashTableIter each;
    void *digest = NULL, *blob = NULL;
    for (g_hash_table_iter_init(&each, made); g_hash_table_iter_next(&each, &digest, &blob);) {
        GError *error = NULL;
        fps_replica_job_put_blob(council, digest, blob);
        if (!fps_tree_put(council->tree, digest, blob, &error))
            return fps_replica_job_fail(council, error);
    }
    return true;
}

/* Sets `value` to the digest of the decision that follows from `seals`. If it was set already, the
 * two must be the same. */
static enum fps_validity draw_up(fps_replica_job *council, const fps_signed_msgs *seals,
                                 struct fps_digest *value)
{
    g_autoptr(GHashTable) made = fps_blob_table_new();
    int64_t began_us = g_get_monotonic_time();
    g_autoptr(GBytes) bytes = fps_state_machine_build_block(
        council->ledger, council->tree, seals,
        (struct fps_blobs){put, get, &(struct workshop){council, made}});
    if (bytes == NULL)
        return FPS_VALIDITY_UNKNOWN;
    struct fps_digest digest = fps_digest_of_bytes(bytes);
    if (fps_digest_is_set(value) && !fps_digest_equal(value, &digest))
        return FPS_VALIDITY_INVALID;
    *value = digest;
    fps_replica_job_put_blob(council, value, bytes);
    if (!secure(council, made))
        return FPS_VALIDITY_UNKNOWN;
    if (council->tree->latest->next <= FPS_PHASE_UPDATES)
        council->drafting_us = g_get_monotonic_time() - began_us;
    return FPS_VALIDITY_VALID;
}

static bool propose(void *self, struct fps_digest *value)
{
    fps_replica_job *council = self;
    bool cancels = council->cancel.kind != 0;
    fps_signed_msgs seals = cancels ? (fps_signed_msgs){0} : fps_mempool_msgs(&council->pool);
    if (cancels)
        *fps_list_add(seals) = council->cancel;
    *value = (struct fps_digest){0};
    bool is_drawn = draw_up(council, &seals, value) == FPS_VALIDITY_VALID;
    fps_list_clear(seals);
    if (is_drawn)
        motion_of(council, value)->validity = FPS_VALIDITY_VALID;
    return is_drawn;
}

/* Judging */

static enum fps_validity rebuke(fps_replica_job *council, struct fps_proposal *motion,
                                const char *fault, const char *site)
{
    if (!motion->is_rebuked)
        fps_log("job %s: refused a proposal for decision %" G_GUINT64_FORMAT ": %s%s",
                fps_job_id(&council->tree->charter->digest).hex, council->accord.height, fault,
                site);
    motion->is_rebuked = true;
    return FPS_VALIDITY_INVALID;
}

static bool has_statements(fps_replica_job *council, const fps_block *decision)
{
    bool has_all = true;
    FPS_EACH (seal, decision->seals) {
        size_t most_bytes = fps_tree_max_bytes(council->tree, (enum fps_signed_msg_kind)seal->kind);
        GBytes *subject = fps_replica_job_require_blob(council, &seal->subject, most_bytes);
        has_all &= subject != NULL && g_bytes_get_size(subject) <= most_bytes;
        fps_replica_job_add_to_mempool(council, seal);
    }
    return has_all;
}

static enum fps_validity judge(void *self, const struct fps_digest *value, bool is_fresh)
{
    fps_replica_job *council = self;
    struct fps_proposal *motion = motion_of(council, value);
    const fps_block *decision = motion->decision;
    if (motion->validity == FPS_VALIDITY_INVALID)
        return rebuke(council, motion, "it is not valid", "");
    bool cancels = decision->agenda == FPS_PHASE_CANCEL;
    if (!cancels && !has_statements(council, decision))
        return FPS_VALIDITY_UNKNOWN;
    if (is_fresh && !cancels &&
        decision->seals.count < council->tree->charter->mandate.sites.count) {
        const struct fps_member *omitted = fps_mempool_omitted(&council->pool, &decision->seals);
        if (!council->pool.is_closed)
            return FPS_VALIDITY_UNKNOWN;
        if (omitted != NULL)
            return rebuke(council, motion, "it leaves out site ", omitted->name);
    }
    if (motion->validity == FPS_VALIDITY_UNKNOWN)
        motion->validity = draw_up(council, &decision->seals, &motion->digest);
    return motion->validity == FPS_VALIDITY_INVALID
               ? rebuke(council, motion, "it does not follow from the sites' statements", "")
               : motion->validity;
}

/* Signing. A record of the votes has the form of tidings. */

static bool sign(void *self, struct fps_signed_msg *seal)
{
    fps_replica_job *council = self;
    const fps_signed_msgs *log = &council->accord.log;
    if (council->trouble != NULL)
        return false;
    seal->job = council->tree->charter->digest;
    seal->parent = council->tree->last;
    fps_signed_msg_sign(seal, council->party);
    struct fps_follow_reply record = {.height = seal->height};
    for (; council->saved < log->count; council->saved++)
        *fps_list_add(record.seals) = log->at[council->saved];
    *fps_list_add(record.seals) = *seal;
    council->saved++;
    GBytes *value = fps_replica_job_blob(council, &seal->subject);
    struct fps_proposal *motion = value != NULL ? motion_of(council, &seal->subject) : NULL;
    if (motion != NULL && !motion->is_saved) {
        fps_list_add(record.proposed)->data = g_bytes_ref(value);
        motion->is_saved = true;
    }
    g_autoptr(GBytes) bytes = fps_wire_to_bytes(&fps_follow_reply_schema, &record);
    fps_wire_clear(&fps_follow_reply_schema, &record);
    GError *error = NULL;
    if (!fps_wal_append(council->votes, bytes, &error))
        return fps_replica_job_fail(council, error);
    *fps_list_add(council->log) = *seal;
    return true;
}

static bool recall_record(fps_replica_job *council, const struct fps_follow_reply *record,
                          GError **error)
{
    if (record->height > council->accord.height)
        return fps_fail(error, FPS_INVALID,
                        "%s has lost decisions that this replica took part in; restore it, or copy "
                        "another replica's " FPS_TREE_LOG,
                        council->tree->folder);
    FPS_EACH (seal, record->seals) {
        if (seal->kind < FPS_MSG_PROPOSAL || !fps_tree_accepts(council->tree, seal))
            continue;
        fps_tendermint_restore(&council->accord, seal);
        *fps_list_add(council->log) = *seal;
    }
    FPS_EACH (value, record->proposed) {
        struct fps_digest digest = fps_digest_of_bytes(value->data);
        fps_replica_job_put_blob(council, &digest, value->data);
    }
    council->saved = council->accord.log.count;
    return true;
}

bool fps_replica_job_restore_votes(fps_replica_job *council, GError **error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < fps_wal_count(council->votes); i++) {
        struct fps_follow_reply record = {0};
        g_autoptr(GBytes) bytes = fps_wal_read(council->votes, i, error);
        ok = bytes != NULL &&
             fps_wire_decode(&fps_follow_reply_schema, bytes, NULL, &record, error) &&
             recall_record(council, &record, error);
        fps_wire_clear(&fps_follow_reply_schema, &record);
    }
    return ok;
}

struct fps_tendermint_hooks fps_replica_job_hooks(fps_replica_job *council)
{
    return (struct fps_tendermint_hooks){now_us, is_ready, propose, holds, judge, sign, council};
}
