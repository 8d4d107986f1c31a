/* The tables of one run of a job. Operations on them (open, commit, checkpoint, save) may block for
 * long, so each runs on a thread of its own and reports to the coordinator queue. */
#pragma once

#include "server/jobs/schema_merge.h"
#include "server/table/control/table_run.h"

typedef struct fps_job_tables fps_job_tables;

enum fps_table_op {
    FPS_OP_OPEN,
    FPS_OP_COMMIT,
    FPS_OP_FOLD,
    FPS_OP_SNAPSHOT,
    FPS_OP_CHECKPOINT,
    FPS_OP_SAVE,
    FPS_OP_MERGE_SCHEMAS,
};

struct fps_table_op_result {
    uint64_t run;
    enum fps_table_op op;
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

typedef void fps_table_op_result_fn(void *self, const struct fps_table_op_result *result);

struct fps_shard_demand fps_job_demand(const fps_submitted_job *submitted, uint64_t workers);

/* Has servers make the shards, and fills them from the job's newest checkpoint, or else with their
 * initial rows. NULL if the servers have no room. */
fps_job_tables *fps_job_tables_open(fps_server *server, fps_submitted_job *submitted,
                                    struct fps_shard_demand demand, fps_table_op_result_fn *done,
                                    void *self);

/* Operations under way fail, the shards are dropped, and `tables` must not be used again. */
void fps_job_tables_close(fps_job_tables *tables);

fps_table_run *fps_job_tables_run(const fps_job_tables *tables);

/* Takes `profiles`. See fps_schema_merge. */
void fps_job_tables_merge_schemas(fps_job_tables *tables, GArray *profiles);

/* Takes the commit out of `actions`. */
void fps_job_tables_commit(fps_job_tables *tables, struct fps_actions *actions);
void fps_job_tables_snapshot(fps_job_tables *tables, uint64_t round);

/* Writes the snapshot, once the catalog queue has handled everything posted to it before. */
void fps_job_tables_checkpoint(fps_job_tables *tables, struct fps_checkpoint_meta meta);

/* Writes the model's tables to the store, once the run has finished. */
void fps_job_tables_save(fps_job_tables *tables, const struct fps_progress *progress);

/* Erases the checkpoints of a job whose end is in the catalog. If recording the end failed, the
 * catalog service erases them when it succeeds. */
void fps_erase_checkpoints(fps_server *server, fps_submitted_job *submitted);
