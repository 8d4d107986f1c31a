#include "server/table/shard_group.h"

#include "common/base/clock.h"
#include "server/catalog/catalog_service.h"
#include "server/table/checkpoint_store.h"
#include "server/table/reused_tables.h"
#include "server/table/shard/shard_registry.h"

/* Reference-counted by its job and each operation. The last release closes the shards. */
struct fps_shard_group {
    fps_server *server;
    fps_submitted_job *submitted;
    GPtrArray *servers;
    struct fps_shard_client client;
    atomic_bool closed;
    fps_shard_op_result_fn *done;
    void *self;
};

struct op {
    fps_shard_group *group;
    struct fps_shard_op_result result;
    struct fps_actions actions; /* only its commits */
    GArray *profiles;
    struct fps_provenance provenance; /* of the model to save */
    fps_store_lock *store_lock;       /* held until the catalog names the merged plan */
    fps_shard_op_result_fn *done;
    void *self;
};

static bool call_server(void *self, size_t index, enum fps_method method, void *request,
                        void *reply, GError **error)
{
    fps_shard_group *group = self;
    if (group->closed)
        return fps_fail(error, FPS_CANCELLED, "the run is over");
    return fps_server_registry_call(group->server, group->servers->pdata[index], &group->closed,
                                    method, request, reply, error);
}

/* Shard servers learn from their heartbeats that the run is over. */
static void clear_group(void *data)
{
    fps_shard_group *group = data;
    fps_shard_registry_close(group->server->shards, group->client.run);
    g_ptr_array_unref(group->servers);
    fps_submitted_job_unref(group->submitted);
}

static void release(G_GNUC_UNUSED void *self, void *group)
{
    g_atomic_rc_box_release_full(group, clear_group);
}

/* A checkpoint outlives the process, so it stores wall-clock time. */
static int64_t calendar_offset_us(void)
{
    return g_get_real_time() - g_get_monotonic_time();
}

static bool load_first_rows(fps_shard_group *group, GError **error)
{
    const struct fps_plan *plan = &group->submitted->plan;
    bool ok = fps_shard_client_open(&group->client, 0, error);
    for (size_t t = 0; ok && t < plan->tables.count; t++) {
        if (!fps_digest_is_set(&plan->tables.at[t].initial))
            continue;
        g_autoptr(GBytes) cells =
            fps_store_get(group->server->store, &plan->tables.at[t].initial, error);
        ok = cells != NULL && fps_shard_client_load_table(&group->client, t, cells, error);
    }
    return ok;
}

static char *checkpoint_folder(const fps_server *server, const fps_submitted_job *submitted)
{
    return fps_checkpoint_store_folder(server->config->state_dir, submitted->submission.id);
}

static bool open_shards(fps_shard_group *group, struct op *op, GError **error)
{
    g_autofree char *folder = checkpoint_folder(group->server, group->submitted);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&group->submitted->checkpoint_lock);
    struct fps_checkpoint_store_find found = {0};
    op->result.retryable =
        !fps_checkpoint_store_find(folder, &group->submitted->submission.plan, &found, error);
    if (op->result.retryable)
        return fps_fail_within(error, "its checkpoints cannot be read: ");
    op->result.damaged_round = found.damaged_round;
    g_autoptr(GBytes) checkpoint = found.checkpoint;
    if (checkpoint == NULL)
        return load_first_rows(group, error);
    op->result.meta = found.head.meta;
    op->result.meta.started_us =
        MIN(found.head.meta.started_us - calendar_offset_us(), g_get_monotonic_time());
    return fps_checkpoint_restore(checkpoint, &group->client, error);
}

static bool commit(fps_shard_group *group, struct op *op, GError **error)
{
    return fps_shard_client_commit(&group->client, op->actions.commits.at,
                                   &op->result.optimizer_stats, error);
}

static bool take_snapshot(fps_shard_group *group, struct op *op, GError **error)
{
    return fps_shard_client_broadcast(&group->client, FPS_SHARD_SNAPSHOT, op->result.round, error);
}

static bool write_checkpoint(fps_shard_group *group, struct op *op, GError **error)
{
    struct fps_checkpoint_head head = {group->submitted->submission.plan,
                                       group->submitted->job->app->has_state, op->result.meta};
    head.meta.started_us += calendar_offset_us();
    g_autofree char *folder = checkpoint_folder(group->server, group->submitted);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&group->submitted->checkpoint_lock);
    if (group->closed) /* and the job may have ended, and had its checkpoints erased */
        return fps_fail(error, FPS_CANCELLED, "the run is over");
    bool ok =
        fps_checkpoint_store_write(folder, &head, &group->client, &op->result.size_bytes, error);
    fps_shard_client_broadcast(&group->client, FPS_SHARD_RELEASE_SNAPSHOT, op->result.round, NULL);
    return ok;
}

static bool append_shard(void *writer, const struct fps_chunk_batch *batch, GError **error)
{
    GBytes *cells = batch->chunks.at[0].data;
    return fps_store_append(writer, g_bytes_get_data(cells, NULL), g_bytes_get_size(cells), error);
}

static bool save_table(fps_shard_group *group, struct op *op, size_t index, GError **error)
{
    struct fps_digest *digest = &op->result.result.tables.at[index];
    const struct fps_provenance *provenance =
        op->result.has_foreign_tables ? NULL : &op->provenance;
    const struct fps_table *table = &group->submitted->plan.tables.at[index];
    bool has_key = fps_digest_is_set(&table->key);
    if (!table->in_model && (!has_key || fps_digest_is_set(&table->initial)))
        return true;
    g_autoptr(fps_store_writer) writer = fps_store_begin(group->server->store, error);
    return writer != NULL &&
           fps_shard_client_read_table(&group->client, op->result.round, index, 0,
                                       (struct fps_sink){append_shard, writer}, error) &&
           fps_store_finish(writer, digest, error) &&
           (!has_key ||
            fps_reused_table_store(group->server->store, table, digest, provenance, error));
}

/* A checkpoint that is under way fails, as its snapshot is replaced. */
static bool save_model(fps_shard_group *group, struct op *op, GError **error)
{
    struct fps_shard_op_result *result = &op->result;
    const struct fps_plan *plan = &group->submitted->plan;
    fps_list_reset(result->result.tables, plan->tables.count);
    fps_store_lock *lock = fps_store_take_lock(group->server->store, FPS_LOCK_SHARED, error);
    bool ok = lock != NULL && take_snapshot(group, op, error);
    FPS_EACH (table, plan->tables)
        result->has_foreign_tables |=
            fps_reused_table_is_foreign(group->server->store, table, &op->provenance);
    for (size_t t = 0; ok && t < plan->tables.count; t++)
        ok = save_table(group, op, t, error);
    result->model_digest = fps_plan_model_digest(plan, result->result.tables.at);
    fps_store_unlock(ok ? atomic_exchange(&group->submitted->store_lock, lock) : lock);
    result->retryable = !ok;
    return ok || fps_fail_within(error, "its model cannot be stored: ");
}

static bool merge_schemas(fps_shard_group *group, struct op *op, GError **error)
{
    op->store_lock = fps_store_take_lock(group->server->store, FPS_LOCK_SHARED, error);
    return op->store_lock != NULL &&
           (op->result.with_plan =
                fps_schema_merge(group->server, group->submitted, op->profiles, error)) != NULL;
}

static void deliver(G_GNUC_UNUSED void *self, void *data)
{
    struct op *op = data;
    op->done(op->self, &op->result);
    g_clear_error(&op->result.error);
    fps_driver_clear(&op->result.meta.driver);
    fps_list_clear(op->result.result.tables);
    fps_actions_clear(&op->actions);
    g_clear_pointer(&op->profiles, g_array_unref);
    g_clear_pointer(&op->result.with_plan, fps_submitted_job_unref);
    fps_store_unlock(op->store_lock);
    g_free(op);
}

static void record_merged_plan(void *self, void *data)
{
    fps_server *server = self;
    struct fps_shard_op_result *result = &((struct op *)data)->result;
    result->retryable =
        !fps_catalog_resubmit(server->catalog, &result->with_plan->submission, &result->error);
    fps_work_queue_post(server->coordinator_queue, deliver, NULL, data);
}

static void run_op(G_GNUC_UNUSED void *self, void *data)
{
    static bool (*const work[])(fps_shard_group *, struct op *, GError **) = {
        [FPS_OP_OPEN] = open_shards,       [FPS_OP_COMMIT] = commit,
        [FPS_OP_SNAPSHOT] = take_snapshot, [FPS_OP_CHECKPOINT] = write_checkpoint,
        [FPS_OP_SAVE] = save_model,        [FPS_OP_MERGE_SCHEMAS] = merge_schemas,
    };
    struct op *op = data;
    fps_shard_group *group = op->group;
    double began = fps_wall_seconds();
    work[op->result.op](group, op, &op->result.error);
    op->result.seconds = fps_wall_seconds() - began;
    if (op->result.with_plan != NULL)
        fps_work_queue_post(group->server->catalog_queue, record_merged_plan, group->server, op);
    else
        fps_work_queue_post(group->server->coordinator_queue, deliver, NULL, op);
    release(NULL, group);
}

static struct op *new_op(fps_shard_group *group, enum fps_shard_op kind, uint64_t round)
{
    struct op *op = g_new(struct op, 1);
    *op = (struct op){g_atomic_rc_box_acquire(group),
                      {group->client.run, kind, .round = round},
                      .done = group->done,
                      .self = group->self};
    return op;
}

static void post_op(G_GNUC_UNUSED void *self, void *op)
{
    fps_work_queue_post(((struct op *)op)->group->server->blocking_queue, run_op, NULL, op);
}

fps_shard_group *fps_shard_group_open(fps_server *server, fps_submitted_job *submitted,
                                      uint64_t run, GPtrArray *servers,
                                      fps_shard_op_result_fn *done, void *self)
{
    fps_shard_group *group = g_atomic_rc_box_new0(fps_shard_group);
    *group = (fps_shard_group){
        server,       fps_submitted_job_ref(submitted),
        servers,      {run, &submitted->plan, servers->len, call_server, .self = group},
        .done = done, .self = self};
    post_op(NULL, new_op(group, FPS_OP_OPEN, 0));
    return group;
}

void fps_shard_group_close(fps_shard_group *group)
{
    group->closed = true;
    /* Freeing shards takes time. */
    fps_work_queue_post(group->server->blocking_queue, release, NULL, group);
}

const GPtrArray *fps_shard_group_servers(const fps_shard_group *group)
{
    return group->servers;
}

bool fps_shard_group_includes(const fps_shard_group *group, uint64_t server)
{
    for (guint i = 0; i < group->servers->len; i++)
        if (((const struct fps_server_entry *)group->servers->pdata[i])->id == server)
            return true;
    return false;
}

void fps_shard_group_merge_schemas(fps_shard_group *group, GArray *profiles)
{
    struct op *op = new_op(group, FPS_OP_MERGE_SCHEMAS, 0);
    op->profiles = profiles;
    post_op(NULL, op);
}

void fps_shard_group_commit(fps_shard_group *group, struct fps_actions *actions)
{
    struct op *op = new_op(group, FPS_OP_COMMIT, actions->commits.at[0].round);
    fps_list_copy(op->actions.commits, actions->commits);
    fps_list_clear(actions->commits);
    post_op(NULL, op);
}

void fps_shard_group_snapshot(fps_shard_group *group, uint64_t round)
{
    post_op(NULL, new_op(group, FPS_OP_SNAPSHOT, round));
}

void fps_shard_group_checkpoint(fps_shard_group *group, struct fps_checkpoint_meta meta)
{
    struct op *op = new_op(group, FPS_OP_CHECKPOINT, meta.driver.rounds);
    op->result.meta = meta;
    op->result.meta.driver = fps_driver_copy(&meta.driver);
    fps_work_queue_post(group->server->catalog_queue, post_op, NULL, op);
}

void fps_shard_group_save(fps_shard_group *group, const struct fps_progress *progress)
{
    struct op *op = new_op(group, FPS_OP_SAVE, progress->driver.rounds);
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
