/* A shard group: the servers of one run. Operations on them (open, commit, checkpoint, save) may
 * block for long, so each runs on a thread of its own and reports to the coordinator queue. */
#pragma once

#include "server/cluster/server_registry.h"
#include "server/jobs/schema_merge.h"

typedef struct fps_shard_group fps_shard_group;

enum fps_shard_op {
    FPS_OP_OPEN,
    FPS_OP_COMMIT,
    FPS_OP_SNAPSHOT,
    FPS_OP_CHECKPOINT,
    FPS_OP_SAVE,
    FPS_OP_MERGE_SCHEMAS,
};

struct fps_shard_op_result {
    uint64_t run;
    enum fps_shard_op op;
    GError *error;  /* FPS_UNREACHABLE if a shard server is lost */
    bool retryable; /* a disk error, after which the operation may be retried */
    uint64_t round;
    double seconds;

    struct fps_checkpoint_meta meta; /* of the checkpoint that was opened; zeros without one */
    uint64_t damaged_round;          /* of a later checkpoint that was damaged, or 0 */
    uint64_t size_bytes;             /* of the checkpoint that was written */
    struct fps_result result;        /* this and model_digest: of a save */
    struct fps_digest model_digest;
    bool has_foreign_tables;                    /* of a save; see fps_reused_table_is_foreign */
    struct fps_optimizer_stats optimizer_stats; /* of a commit */
    fps_submitted_job *with_plan;               /* of a schema merge; the catalog has it too */
};

typedef void fps_shard_op_result_fn(void *self, const struct fps_shard_op_result *result);

/* Takes `servers`, from fps_server_registry_choose. Has them make the run's shards, and fills the
 * shards from the job's newest checkpoint, or else with their initial rows. */
fps_shard_group *fps_shard_group_open(fps_server *server, fps_submitted_job *submitted,
                                      uint64_t run, GPtrArray *servers,
                                      fps_shard_op_result_fn *done, void *self);

/* Operations under way fail, the shards are dropped, and the group must not be used again. */
void fps_shard_group_close(fps_shard_group *group);

/* Of struct fps_server_entry. */
const GPtrArray *fps_shard_group_servers(const fps_shard_group *group);
bool fps_shard_group_includes(const fps_shard_group *group, uint64_t server);

/* Takes `profiles`. See fps_schema_merge. */
void fps_shard_group_merge_schemas(fps_shard_group *group, GArray *profiles);

/* Takes the commits out of `actions`. */
void fps_shard_group_commit(fps_shard_group *group, struct fps_actions *actions);
void fps_shard_group_snapshot(fps_shard_group *group, uint64_t round);

/* Writes the snapshot, once the catalog queue has handled everything posted to it before. */
void fps_shard_group_checkpoint(fps_shard_group *group, struct fps_checkpoint_meta meta);

/* Writes the model's tables to the store, once the run has finished. */
void fps_shard_group_save(fps_shard_group *group, const struct fps_progress *progress);

/* Erases the checkpoints of a job whose end is in the catalog. If recording the end failed, the
 * catalog service erases them when it succeeds. */
void fps_erase_checkpoints(fps_server *server, fps_submitted_job *submitted);
