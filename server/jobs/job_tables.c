#include "server/jobs/job_tables.h"

#include "apps/api/memory.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "server/catalog/catalog_service.h"
#include "server/jobs/reused_tables.h"
#include "server/table/control/checkpoint_damage.h"
#include "server/users/blob_owners.h"

/* Reference-counted by its job and each operation. */
struct fps_job_tables {
    fps_server *server;
    fps_submitted_job *submitted;
    fps_table_run *run;
    fps_table_op_result_fn *done;
    void *self;

    /* For one checkpoint at a time: */
    struct fps_checkpoint_chain chain;
    fps_table_snapshot snapshot;
    bool is_repairing;
};

struct op {
    fps_job_tables *tables;
    struct fps_table_op_result result;
    struct fps_commit commit;
    GArray *profiles;
    struct fps_provenance provenance; /* of the model to save */
    fps_store_lock *store_lock;       /* held until the catalog names the merged plan */
    fps_table_op_result_fn *done;
    void *self;
};

static void clear_tables(void *data)
{
    fps_job_tables *tables = data;
    g_free(tables->snapshot.owners);
    fps_table_run_unref(tables->run);
    fps_submitted_job_unref(tables->submitted);
}

static void release(G_GNUC_UNUSED void *self, void *tables)
{
    g_atomic_rc_box_release_full(tables, clear_tables);
}

/* A checkpoint outlives the process, so it stores wall-clock time. */
static int64_t calendar_offset_us(void)
{
    return g_get_real_time() - g_get_monotonic_time();
}

static bool load_first_rows(fps_job_tables *tables, GError **error)
{
    const struct fps_plan *plan = &tables->submitted->plan;
    bool ok = true;
    for (size_t t = 0; ok && t < plan->tables.count; t++) {
        if (!fps_digest_is_set(&plan->tables.at[t].initial))
            continue;
        g_autoptr(GBytes) cells =
            fps_store_get(tables->server->store, &plan->tables.at[t].initial, error);
        ok = cells != NULL && fps_table_client_load_table(&tables->run->client, t, cells, error);
    }
    return ok;
}

static char *checkpoint_folder(const fps_server *server, const fps_submitted_job *submitted)
{
    return fps_checkpoint_store_folder(server->config->state_dir, submitted->submission.id);
}

static bool open_shards(fps_job_tables *tables, struct op *op, GError **error)
{
    g_autofree char *folder = checkpoint_folder(tables->server, tables->submitted);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&tables->submitted->checkpoint_lock);
    g_auto(fps_found_checkpoint) found = {0};
    op->result.retryable = !fps_checkpoint_store_find(folder, true, &found, error);
    if (op->result.retryable)
        return fps_fail_within(error, "its checkpoints cannot be read: ");
    if (found.paths != NULL &&
        !fps_digest_equal(&found.head.job.plan, &tables->submitted->submission.plan))
        return fps_fail(error, FPS_FAILED, "the checkpoint in %s is of another job", folder);
    if (!fps_checkpoint_store_restore(&found, &tables->run->client, error)) {
        op->result.retryable = fps_error_status(*error) == FPS_STALE;
        return fps_fail_within(error, op->result.retryable ? "its checkpoint is damaged: " : "");
    }
    if (found.paths == NULL && !load_first_rows(tables, error))
        return false;
    tables->chain = found.chain;
    op->result.damaged_round = found.damaged_round;
    op->result.meta = found.head.job.meta;
    op->result.meta.driver = fps_driver_copy(&found.head.job.meta.driver);
    if (found.paths != NULL)
        op->result.meta.started_us =
            MIN(found.head.job.meta.started_us - calendar_offset_us(), g_get_monotonic_time());
    fps_table_run_start(tables->run);
    return true;
}

static bool commit(fps_job_tables *tables, struct op *op, GError **error)
{
    return fps_table_client_commit(&tables->run->client, &op->commit,
                                   op->commit.folds ? NULL : &op->result.optimizer_stats, error);
}

static bool take_snapshot(fps_job_tables *tables, G_GNUC_UNUSED struct op *op, GError **error)
{
    if ((tables->is_repairing = tables->run->needs_base))
        tables->chain = (struct fps_checkpoint_chain){0};
    return fps_table_run_snapshot(tables->run, fps_checkpoint_chain_since(&tables->chain, true),
                                  &tables->snapshot, error);
}

static bool write_checkpoint(fps_job_tables *tables, struct op *op, GError **error)
{
    fps_checkpoint_head head = {.job = {tables->submitted->submission.plan, op->result.meta}};
    head.job.meta.started_us += calendar_offset_us();
    g_autofree char *folder = checkpoint_folder(tables->server, tables->submitted);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&tables->submitted->checkpoint_lock);
    if (tables->run->has_ended) /* and the job may have ended, and had its checkpoints erased */
        return fps_fail(error, FPS_CANCELLED, "the run is over");
    bool ok = fps_checkpoint_store_write(folder, &tables->chain, &head, &tables->run->client,
                                         &tables->snapshot, &op->result.size_bytes, error);
    fps_table_run_release(tables->run, &tables->snapshot);
    if (ok && tables->is_repairing) {
        fps_checkpoint_store_set_aside(folder);
        tables->run->needs_base = false;
    }
    return ok;
}

static bool append_to_store(void *writer, GBytes *bytes, GError **error)
{
    return fps_store_append(writer, fps_data_of(bytes), fps_size_of(bytes), error);
}

static struct fps_owned_store owned_store(const fps_job_tables *tables)
{
    g_autoptr(fps_users) users = fps_service_users(tables->server->service);
    return (struct fps_owned_store){tables->server->store,
                                    fps_users_as_owner(users, tables->submitted->submission.owner)};
}

static bool save_table(fps_job_tables *tables, struct op *op, size_t index, GError **error)
{
    struct fps_digest *digest = &op->result.result.tables.at[index];
    const struct fps_provenance *provenance =
        op->result.has_foreign_tables ? NULL : &op->provenance;
    const struct fps_table *table = &tables->submitted->plan.tables.at[index];
    bool has_key = fps_digest_is_set(&table->key);
    if (!table->in_model && (!has_key || fps_digest_is_set(&table->initial)))
        return true;
    g_autoptr(fps_store_writer) writer = fps_store_begin(tables->server->store, error);
    return writer != NULL &&
           fps_table_client_copy_table(&tables->run->client, index,
                                       (struct fps_byte_sink){append_to_store, writer}, error) &&
           fps_store_finish(writer, digest, error) &&
           (!has_key ||
            fps_reused_table_store(owned_store(tables), table, digest, provenance, error));
}

static bool save_model(fps_job_tables *tables, struct op *op, GError **error)
{
    struct fps_table_op_result *result = &op->result;
    const struct fps_plan *plan = &tables->submitted->plan;
    fps_list_reset(result->result.tables, plan->tables.count);
    fps_store_lock *lock = fps_store_take_lock(tables->server->store, FPS_LOCK_SHARED, error);
    bool ok = lock != NULL;
    FPS_EACH (table, plan->tables)
        result->has_foreign_tables |=
            fps_reused_table_is_foreign(owned_store(tables), table, &op->provenance);
    for (size_t t = 0; ok && t < plan->tables.count; t++)
        ok = save_table(tables, op, t, error);
    FPS_EACH (digest, result->result.tables)
        if (fps_digest_is_set(digest))
            fps_blob_owners_add_to_job(tables->server->blob_owners, &tables->submitted->submission,
                                       digest);
    result->model_digest = fps_plan_model_digest(plan, result->result.tables.at);
    fps_store_unlock(ok ? atomic_exchange(&tables->submitted->store_lock, lock) : lock);
    result->retryable = !ok;
    return ok || fps_fail_within(error, "its model cannot be stored: ");
}

static bool merge_schemas(fps_job_tables *tables, struct op *op, GError **error)
{
    op->store_lock = fps_store_take_lock(tables->server->store, FPS_LOCK_SHARED, error);
    return op->store_lock != NULL &&
           (op->result.with_plan =
                fps_schema_merge(tables->server, tables->submitted, op->profiles, error)) != NULL;
}

static void deliver(G_GNUC_UNUSED void *self, void *data)
{
    struct op *op = data;
    op->done(op->self, &op->result);
    g_clear_error(&op->result.error);
    fps_driver_clear(&op->result.meta.driver);
    fps_list_clear(op->result.result.tables);
    fps_wire_clear(&fps_commit_schema, &op->commit);
    g_clear_pointer(&op->profiles, g_array_unref);
    g_clear_pointer(&op->result.with_plan, fps_submitted_job_unref);
    fps_store_unlock(op->store_lock);
    g_free(op);
}

static void record_merged_plan(void *self, void *data)
{
    fps_server *server = self;
    struct fps_table_op_result *result = &((struct op *)data)->result;
    result->retryable =
        !fps_catalog_resubmit(server->catalog, &result->with_plan->submission, &result->error);
    fps_work_queue_post(server->coordinator_queue, deliver, NULL, data);
}

static void run_op(G_GNUC_UNUSED void *self, void *data)
{
    static bool (*const work[])(fps_job_tables *, struct op *, GError **) = {
        [FPS_OP_OPEN] = open_shards,
        [FPS_OP_COMMIT] = commit,
        [FPS_OP_FOLD] = commit,
        [FPS_OP_SNAPSHOT] = take_snapshot,
        [FPS_OP_CHECKPOINT] = write_checkpoint,
        [FPS_OP_SAVE] = save_model,
        [FPS_OP_MERGE_SCHEMAS] = merge_schemas,
    };
    struct op *op = data;
    fps_job_tables *tables = op->tables;
    double began = fps_wall_seconds();
    work[op->result.op](tables, op, &op->result.error);
    op->result.seconds = fps_wall_seconds() - began;
    if (op->result.with_plan != NULL)
        fps_work_queue_post(tables->server->catalog_queue, record_merged_plan, tables->server, op);
    else
        fps_work_queue_post(tables->server->coordinator_queue, deliver, NULL, op);
    release(NULL, tables);
}

static struct op *new_op(fps_job_tables *tables, enum fps_table_op kind, uint64_t round)
{
    struct op *op = g_new(struct op, 1);
    *op = (struct op){g_atomic_rc_box_acquire(tables),
                      {tables->run->id, kind, .round = round},
                      .done = tables->done,
                      .self = tables->self};
    return op;
}

static void post_op(G_GNUC_UNUSED void *self, void *op)
{
    fps_work_queue_post(((struct op *)op)->tables->server->blocking_queue, run_op, NULL, op);
}

/* A robust rule needs whole updates, and the coordinator answers a stream from the tables. */
struct fps_shard_demand fps_job_demand(const fps_submitted_job *submitted, uint64_t workers)
{
    return (struct fps_shard_demand){
        fps_servers_memory_bytes_for(submitted->job, &submitted->plan, fps_core_count(), workers),
        fps_aggregate_is_robust(&submitted->job->aggregate),
        .on_coordinator = submitted->plan.is_streaming};
}

fps_job_tables *fps_job_tables_open(fps_server *server, fps_submitted_job *submitted,
                                    struct fps_shard_demand demand, fps_table_op_result_fn *done,
                                    void *self)
{
    fps_table_run *run = fps_table_run_of_job(server, submitted->submission.id, &submitted->plan,
                                              submitted->job->app->has_state, demand);
    if (run == NULL)
        return NULL;
    fps_job_tables *tables = g_atomic_rc_box_new0(fps_job_tables);
    *tables = (fps_job_tables){server, fps_submitted_job_ref(submitted), fps_table_run_ref(run),
                               done, .self = self};
    post_op(NULL, new_op(tables, FPS_OP_OPEN, 0));
    return tables;
}

void fps_job_tables_close(fps_job_tables *tables)
{
    fps_table_run_close(tables->run);
    fps_work_queue_post(tables->server->blocking_queue, release, NULL, tables);
}

fps_table_run *fps_job_tables_run(const fps_job_tables *tables)
{
    return tables->run;
}

void fps_job_tables_merge_schemas(fps_job_tables *tables, GArray *profiles)
{
    struct op *op = new_op(tables, FPS_OP_MERGE_SCHEMAS, 0);
    op->profiles = profiles;
    post_op(NULL, op);
}

void fps_job_tables_commit(fps_job_tables *tables, struct fps_actions *actions)
{
    struct op *op =
        new_op(tables, actions->commit.folds ? FPS_OP_FOLD : FPS_OP_COMMIT, actions->commit.round);
    op->commit = actions->commit;
    actions->commit = (struct fps_commit){0};
    post_op(NULL, op);
}

void fps_job_tables_snapshot(fps_job_tables *tables, uint64_t round)
{
    post_op(NULL, new_op(tables, FPS_OP_SNAPSHOT, round));
}

void fps_job_tables_checkpoint(fps_job_tables *tables, struct fps_checkpoint_meta meta)
{
    struct op *op = new_op(tables, FPS_OP_CHECKPOINT, meta.driver.rounds);
    op->result.meta = meta;
    op->result.meta.driver = fps_driver_copy(&meta.driver);
    fps_work_queue_post(tables->server->catalog_queue, post_op, NULL, op);
}

void fps_job_tables_save(fps_job_tables *tables, const struct fps_progress *progress)
{
    struct op *op = new_op(tables, FPS_OP_SAVE, progress->driver.rounds);
    op->provenance = progress->provenance;
    post_op(NULL, op);
}

static void erase(void *server, void *data)
{
    g_autoptr(fps_submitted_job) submitted = data;
    g_autofree char *folder = checkpoint_folder(server, submitted);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&submitted->checkpoint_lock);
    fps_checkpoint_store_erase(folder);
}

static void erase_if_recorded(void *self, void *data)
{
    fps_server *server = self;
    g_autoptr(fps_submitted_job) submitted = data;
    if (fps_catalog_service_has_recorded_end(server->catalog_service, submitted->submission.id))
        fps_work_queue_post(server->blocking_queue, erase, server, g_steal_pointer(&submitted));
}

void fps_erase_checkpoints(fps_server *server, fps_submitted_job *submitted)
{
    fps_work_queue_post(server->catalog_queue, erase_if_recorded, server,
                        fps_submitted_job_ref(submitted));
}
