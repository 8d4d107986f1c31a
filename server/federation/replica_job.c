#include "server/federation/replica_job.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "proto/federation/replica_set.h"

#include <string.h>

#define VOTES_HEADING "flexps votes 1\n"

static void end_sitting(fps_replica_job *council)
{
    fps_tendermint_clear(&council->accord);
    FPS_EACH (motion, council->motions)
        g_clear_pointer(&motion->decision, fps_block_release);
    fps_list_clear(council->motions);
    fps_list_clear(council->wants);
    fps_list_clear(council->log);
    g_clear_pointer(&council->older_blobs, g_hash_table_unref);
    council->older_blobs = g_steal_pointer(&council->blobs);
}

/* A replica that has caught up by rulings alone lacks what they name. */
static void complete_tree(fps_replica_job *council)
{
    fps_digests blobs = fps_tree_blobs(council->tree, true);
    FPS_EACH (digest, blobs)
        if (!fps_tree_has(council->tree, digest))
            fps_replica_job_require_blob(council, digest, fps_tree_max_blob_bytes(council->tree));
    fps_list_clear(blobs);
}

static void begin_sitting(fps_replica_job *council, uint32_t suspects)
{
    const fps_tree *tree = council->tree;
    size_t replicas = fps_local_member_replicas(council->party);
    int64_t leader_us = (int64_t)(council->ledger->job->federation.leader_seconds * 1e6);
    council->accord = (struct fps_tendermint){
        fps_replica_job_hooks(council), replicas, fps_replicas_quorum(replicas),
        council->party->self, tree->latest->height + 1,
        /* The leader draws the decision up, and then the others do. */
        leader_us + 2 * council->drafting_us, .suspects = suspects};
    council->sitting = fps_unique_number();
    council->saved = 0;
    council->blobs = fps_blob_table_new();
    memset(council->bookmarks, 0, sizeof council->bookmarks);
    fps_mempool_open(&council->pool, fps_state_machine_min_statements(council->ledger, tree));
    if (council->cancel.kind != 0)
        *fps_list_add(council->log) = council->cancel;
    if (fps_tree_is_over(tree)) {
        g_clear_pointer(&council->older_blobs, g_hash_table_unref);
        g_clear_pointer(&council->votes, fps_wal_close);
    }
    complete_tree(council);
}

fps_replica_job *fps_replica_job_open(const fps_local_member *party, const char *folder,
                                      GBytes *charter, GError **error)
{
    g_autoptr(fps_replica_job) council = g_new0(fps_replica_job, 1);
    g_autofree char *votes = g_build_filename(folder, "votes.log", NULL);
    council->party = party;
    if ((council->tree = fps_tree_open(folder, charter, FPS_SYNCED, error)) == NULL ||
        !fps_signed_job_check_members(council->tree->charter, &party->members, error) ||
        (council->ledger = fps_state_machine_new(council->tree->charter, error)) == NULL ||
        (council->votes = fps_wal_open(votes, VOTES_HEADING, FPS_SYNCED, error)) == NULL)
        return NULL;
    fps_mempool_init(&council->pool, council->tree, council->ledger->job->federation.grace_seconds);
    begin_sitting(council, 0);
    return council->votes == NULL || fps_replica_job_restore_votes(council, error)
               ? g_steal_pointer(&council)
               : NULL;
}

void fps_replica_job_free(fps_replica_job *council)
{
    end_sitting(council);
    fps_mempool_clear(&council->pool);
    g_clear_pointer(&council->older_blobs, g_hash_table_unref);
    g_clear_pointer(&council->votes, fps_wal_close);
    g_clear_pointer(&council->ledger, fps_state_machine_free);
    g_clear_pointer(&council->tree, fps_tree_free);
    g_clear_error(&council->trouble);
    g_free(council);
}

static void announce(const fps_replica_job *council, uint32_t suspects)
{
    const fps_tree *tree = council->tree;
    struct fps_job_id id = fps_job_id(&tree->charter->digest);
    for (size_t r = 0; r < council->accord.replicas; r++)
        if ((suspects & ~council->accord.suspects) >> r & 1)
            fps_log("job %s: went on without replica %s as the leader", id.hex,
                    tree->charter->members.all.at[r].name);
    if (fps_tree_is_over(tree))
        fps_log("job %s %s%s", id.hex,
                tree->latest->agenda == FPS_PHASE_CANCEL ? "was cancelled"
                : *tree->latest->error != '\0'           ? "failed: "
                                                         : "succeeded",
                tree->latest->error);
}

bool fps_replica_job_commit_block(fps_replica_job *council, GBytes *ruling)
{
    g_autoptr(GError) error = NULL;
    if (!fps_tree_append(council->tree, ruling, &error) ||
        !fps_wal_truncate(council->votes, &error))
        return fps_error_status(error) == FPS_FAILED &&
               fps_replica_job_fail(council, g_steal_pointer(&error));
    uint32_t suspects = fps_tendermint_suspects(&council->accord, council->tree->decided_in);
    announce(council, suspects);
    end_sitting(council);
    begin_sitting(council, suspects);
    return true;
}

static bool conclude(fps_replica_job *council)
{
    struct fps_committed_block ruling = {.unix_seconds = fps_seconds(g_get_real_time())};
    if (!fps_tendermint_decided(&council->accord, &ruling.precommits))
        return false;
    ruling.decision = fps_replica_job_blob(council, &ruling.precommits.at->subject);
    g_autoptr(GBytes) bytes = fps_wire_to_bytes(&fps_committed_block_schema, &ruling);
    fps_list_clear(ruling.precommits);
    return fps_replica_job_commit_block(council, bytes);
}

int64_t fps_replica_job_advance(fps_replica_job *council)
{
    while (council->trouble == NULL && !fps_tree_is_over(council->tree)) {
        bool was_closed = council->pool.is_closed;
        int64_t closing_us = fps_mempool_advance(&council->pool, g_get_monotonic_time());
        size_t statements = council->pool.count;
        int64_t deadline_us = fps_tendermint_advance(&council->accord);
        for (size_t r = 0; r < FPS_MAX_REPLICAS; r++)
            council->bookmarks[r].rewinds |= council->accord.wants_repeat;
        council->accord.wants_repeat = false;
        /* A proposal may have brought statements with it. */
        if (!conclude(council) && (was_closed || statements == council->pool.count))
            return MIN(closing_us, deadline_us);
    }
    return INT64_MAX;
}
