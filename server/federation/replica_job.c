#include "server/federation/replica_job.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "proto/federation/replica_set.h"

#include <string.h>

#define VOTES_HEADER "flexps votes 1\n"

static void end_instance(fps_replica_job *replica_job)
{
    fps_tendermint_clear(&replica_job->tendermint);
    FPS_EACH (proposal, replica_job->proposals)
        g_clear_pointer(&proposal->block, fps_block_release);
    fps_list_clear(replica_job->proposals);
    fps_list_clear(replica_job->downloads);
    fps_list_clear(replica_job->log);
    g_clear_pointer(&replica_job->older_blobs, g_hash_table_unref);
    replica_job->older_blobs = g_steal_pointer(&replica_job->blobs);
}

/* A replica that has caught up from committed blocks alone lacks the blobs that they name. */
static void fetch_missing_blobs(fps_replica_job *replica_job)
{
    fps_digests blobs = fps_tree_blobs(replica_job->tree, true);
    FPS_EACH (digest, blobs)
        if (!fps_tree_has(replica_job->tree, digest))
            fps_replica_job_require_blob(replica_job, digest,
                                         fps_tree_max_blob_bytes(replica_job->tree));
    fps_list_clear(blobs);
}

static void begin_instance(fps_replica_job *replica_job, uint32_t suspects)
{
    const fps_tree *tree = replica_job->tree;
    size_t replicas = fps_local_member_replicas(replica_job->local_member);
    int64_t leader_us = (int64_t)(replica_job->state_machine->job->federation.leader_seconds * 1e6);
    replica_job->tendermint = (struct fps_tendermint){
        fps_replica_job_hooks(replica_job), replicas, fps_replicas_quorum(replicas),
        replica_job->local_member->self, tree->latest->height + 1,
        /* The leader builds the block, and then the others build it again. */
        leader_us + 2 * replica_job->build_us, .suspects = suspects};
    replica_job->instance = fps_unique_number();
    replica_job->saved = 0;
    replica_job->blobs = fps_blob_table_new();
    memset(replica_job->cursors, 0, sizeof replica_job->cursors);
    fps_mempool_open(&replica_job->mempool,
                     fps_state_machine_min_statements(replica_job->state_machine, tree));
    if (replica_job->cancel.kind != 0)
        *fps_list_add(replica_job->log) = replica_job->cancel;
    if (fps_tree_is_over(tree)) {
        g_clear_pointer(&replica_job->older_blobs, g_hash_table_unref);
        g_clear_pointer(&replica_job->votes, fps_wal_close);
    }
    fetch_missing_blobs(replica_job);
}

fps_replica_job *fps_replica_job_open(const fps_local_member *local_member, const char *folder,
                                      GBytes *signed_job, GError **error)
{
    g_autoptr(fps_replica_job) replica_job = g_new0(fps_replica_job, 1);
    g_autofree char *votes = g_build_filename(folder, "votes.log", NULL);
    replica_job->local_member = local_member;
    if ((replica_job->tree = fps_tree_open(folder, signed_job, FPS_SYNCED, error)) == NULL ||
        !fps_signed_job_check_members(replica_job->tree->signed_job, &local_member->members,
                                      error) ||
        (replica_job->state_machine =
             fps_state_machine_new(replica_job->tree->signed_job, error)) == NULL ||
        (replica_job->votes = fps_wal_open(votes, VOTES_HEADER, FPS_SYNCED, error)) == NULL)
        return NULL;
    fps_mempool_init(&replica_job->mempool, replica_job->tree,
                     replica_job->state_machine->job->federation.grace_seconds);
    begin_instance(replica_job, 0);
    return replica_job->votes == NULL || fps_replica_job_restore_votes(replica_job, error)
               ? g_steal_pointer(&replica_job)
               : NULL;
}

void fps_replica_job_free(fps_replica_job *replica_job)
{
    end_instance(replica_job);
    fps_mempool_clear(&replica_job->mempool);
    g_clear_pointer(&replica_job->older_blobs, g_hash_table_unref);
    g_clear_pointer(&replica_job->votes, fps_wal_close);
    g_clear_pointer(&replica_job->state_machine, fps_state_machine_free);
    g_clear_pointer(&replica_job->tree, fps_tree_free);
    g_clear_error(&replica_job->error);
    g_free(replica_job);
}

static void log_progress(const fps_replica_job *replica_job, uint32_t suspects)
{
    const fps_tree *tree = replica_job->tree;
    struct fps_job_id id = fps_job_id(&tree->signed_job->digest);
    for (size_t r = 0; r < replica_job->tendermint.replicas; r++)
        if ((suspects & ~replica_job->tendermint.suspects) >> r & 1)
            fps_log("job %s: went on without replica %s as the leader", id.hex,
                    tree->signed_job->members.all.at[r].name);
    if (fps_tree_is_over(tree))
        fps_log("job %s %s%s", id.hex,
                tree->latest->phase == FPS_PHASE_CANCEL ? "was cancelled"
                : *tree->latest->error != '\0'          ? "failed: "
                                                        : "succeeded",
                tree->latest->error);
}

bool fps_replica_job_commit_block(fps_replica_job *replica_job, GBytes *committed)
{
    g_autoptr(GError) error = NULL;
    if (!fps_tree_append(replica_job->tree, committed, &error) ||
        !fps_wal_truncate(replica_job->votes, &error))
        return fps_error_status(error) == FPS_FAILED &&
               fps_replica_job_fail(replica_job, g_steal_pointer(&error));
    uint32_t suspects =
        fps_tendermint_suspects(&replica_job->tendermint, replica_job->tree->decided_in);
    log_progress(replica_job, suspects);
    end_instance(replica_job);
    begin_instance(replica_job, suspects);
    return true;
}

static bool commit_if_decided(fps_replica_job *replica_job)
{
    struct fps_committed_block committed = {.unix_seconds = fps_seconds(g_get_real_time())};
    if (!fps_tendermint_decided(&replica_job->tendermint, &committed.precommits))
        return false;
    committed.block = fps_replica_job_blob(replica_job, &committed.precommits.at->subject);
    g_autoptr(GBytes) bytes = fps_wire_to_bytes(&fps_committed_block_schema, &committed);
    fps_list_clear(committed.precommits);
    return fps_replica_job_commit_block(replica_job, bytes);
}

int64_t fps_replica_job_advance(fps_replica_job *replica_job)
{
    while (replica_job->error == NULL && !fps_tree_is_over(replica_job->tree)) {
        bool was_closed = replica_job->mempool.is_closed;
        int64_t closing_us = fps_mempool_advance(&replica_job->mempool, g_get_monotonic_time());
        size_t statements = replica_job->mempool.count;
        int64_t deadline_us = fps_tendermint_advance(&replica_job->tendermint);
        for (size_t r = 0; r < FPS_MAX_REPLICAS; r++)
            replica_job->cursors[r].rewinds |= replica_job->tendermint.wants_repeat;
        replica_job->tendermint.wants_repeat = false;
        /* A proposal may have brought statements with it. */
        if (!commit_if_decided(replica_job) &&
            (was_closed || statements == replica_job->mempool.count))
            return MIN(closing_us, deadline_us);
    }
    return INT64_MAX;
}
