#include "server/table/shard_group.h"

#include "common/base/clock.h"
#include "server/catalog/catalog_service.h"
#include "server/table/checkpoint_store.h"
#include "server/table/shard/shard_registry.h"

/* Counted: its job and each errand hold it. The last to let go closes the shards. */
struct fps_shard_group {
    fps_server *server;
    fps_submitted_job *order;
    GPtrArray *members;
    struct fps_shard_client holders;
    atomic_bool disbanded;
    fps_shard_op_result_fn *done;
    void *self;
};

struct op {
    fps_shard_group *team;
    struct fps_shard_op_result outcome;
    struct fps_actions actions; /* only its commits */
    GArray *surveys;
    fps_store_lock *store_lock; /* until the catalog names the plan that was settled */
    fps_shard_op_result_fn *done;
    void *self;
};

static bool call_member(void *self, size_t index, enum fps_method method, void *request,
                        void *reply, GError **error)
{
    fps_shard_group *group = self;
    if (group->disbanded)
        return fps_fail(error, FPS_CANCELLED, "the run is over");
    return fps_server_registry_call(group->server, group->members->pdata[index], &group->disbanded,
                                    method, request, reply, error);
}

/* Shard servers learn from their heartbeats that the run is over. */
static void clear_team(void *data)
{
    fps_shard_group *group = data;
    fps_shard_registry_close(group->server->shards, group->holders.run);
    g_ptr_array_unref(group->members);
    fps_submitted_job_unref(group->order);
}

static void release(G_GNUC_UNUSED void *self, void *group)
{
    g_atomic_rc_box_release_full(group, clear_team);
}

/* A checkpoint outlives the process, so its time is the calendar's. */
static int64_t calendar_offset_us(void)
{
    return g_get_real_time() - g_get_monotonic_time();
}

static bool load_first_rows(fps_shard_group *group, GError **error)
{
    const struct fps_plan *plan = &group->order->plan;
    bool ok = fps_shard_client_open(&group->holders, 0, error);
    for (size_t t = 0; ok && t < plan->tables.count; t++) {
        if (!fps_digest_is_set(&plan->tables.at[t].initial))
            continue;
        g_autoptr(GBytes) cells =
            fps_store_get(group->server->store, &plan->tables.at[t].initial, error);
        ok = cells != NULL && fps_shard_client_load_table(&group->holders, t, cells, error);
    }
    return ok;
}

static char *vault_of(const fps_server *server, const fps_submitted_job *submitted)
{
    return fps_checkpoint_store_folder(server->config->state_dir, submitted->submission.id);
}

static bool open_shards(fps_shard_group *group, struct op *op, GError **error)
{
    g_autofree char *vault = vault_of(group->server, group->order);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&group->order->checkpoint_lock);
    struct fps_checkpoint_store_find found = {0};
    op->outcome.retryable =
        !fps_checkpoint_store_find(vault, &group->order->submission.plan, &found, error);
    if (op->outcome.retryable)
        return fps_fail_within(error, "its checkpoints cannot be read: ");
    op->outcome.damaged_round = found.damaged_round;
    g_autoptr(GBytes) checkpoint = found.checkpoint;
    if (checkpoint == NULL)
        return load_first_rows(group, error);
    op->outcome.meta = found.head.meta;
    op->outcome.meta.started_us =
        MIN(found.head.meta.started_us - calendar_offset_us(), g_get_monotonic_time());
    return fps_checkpoint_restore(checkpoint, &group->holders, error);
}

static bool commit(fps_shard_group *group, struct op *op, GError **error)
{
    return fps_shard_client_commit(&group->holders, op->actions.commits.at,
                                   &op->outcome.optimizer_stats, error);
}

static bool freeze(fps_shard_group *group, struct op *op, GError **error)
{
    return fps_shard_client_broadcast(&group->holders, FPS_SHARD_SNAPSHOT, op->outcome.round,
                                      error);
}

static bool write_checkpoint(fps_shard_group *group, struct op *op, GError **error)
{
    struct fps_checkpoint_head head = {group->order->submission.plan,
                                       group->order->job->app->has_state, op->outcome.meta};
    head.meta.started_us += calendar_offset_us();
    g_autofree char *vault = vault_of(group->server, group->order);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&group->order->checkpoint_lock);
    if (group->disbanded) /* and the job may have ended, and had its checkpoints erased */
        return fps_fail(error, FPS_CANCELLED, "the run is over");
    bool ok =
        fps_checkpoint_store_write(vault, &head, &group->holders, &op->outcome.size_bytes, error);
    fps_shard_client_broadcast(&group->holders, FPS_SHARD_RELEASE_SNAPSHOT, op->outcome.round,
                               NULL);
    return ok;
}

static bool append_shard(void *writer, const struct fps_chunk_batch *batch, GError **error)
{
    GBytes *cells = batch->chunks.at[0].data;
    return fps_store_append(writer, g_bytes_get_data(cells, NULL), g_bytes_get_size(cells), error);
}

static bool save_table(fps_shard_group *group, uint64_t round, size_t index,
                       struct fps_digest *digest, GError **error)
{
    const struct fps_table *table = &group->order->plan.tables.at[index];
    bool has_key = fps_digest_is_set(&table->key);
    if (!table->in_model && (!has_key || fps_digest_is_set(&table->initial)))
        return true;
    g_autoptr(fps_store_writer) writer = fps_store_begin(group->server->store, error);
    return writer != NULL &&
           fps_shard_client_read_table(&group->holders, round, index, 0,
                                       (struct fps_sink){append_shard, writer}, error) &&
           fps_store_finish(writer, digest, error) &&
           (!has_key || fps_store_set_ref(group->server->store, &table->key, digest, error));
}

/* A checkpoint that is under way fails, as its frozen view is replaced. */
static bool save_model(fps_shard_group *group, struct op *op, GError **error)
{
    struct fps_shard_op_result *result = &op->outcome;
    const struct fps_plan *plan = &group->order->plan;
    fps_list_reset(result->result.tables, plan->tables.count);
    fps_store_lock *lock = fps_store_take_lock(group->server->store, FPS_LOCK_SHARED, error);
    bool ok = lock != NULL && freeze(group, op, error);
    for (size_t t = 0; ok && t < plan->tables.count; t++)
        ok = save_table(group, result->round, t, &result->result.tables.at[t], error);
    result->model_digest = fps_plan_model_digest(plan, result->result.tables.at);
    fps_store_unlock(ok ? atomic_exchange(&group->order->store_lock, lock) : lock);
    result->retryable = !ok;
    return ok || fps_fail_within(error, "its model cannot be stored: ");
}

static bool settle(fps_shard_group *group, struct op *op, GError **error)
{
    op->store_lock = fps_store_take_lock(group->server->store, FPS_LOCK_SHARED, error);
    return op->store_lock != NULL && (op->outcome.with_plan = fps_schema_merge(
                                          group->server, group->order, op->surveys, error)) != NULL;
}

static void deliver(G_GNUC_UNUSED void *self, void *data)
{
    struct op *op = data;
    op->done(op->self, &op->outcome);
    g_clear_error(&op->outcome.error);
    fps_driver_clear(&op->outcome.meta.driver);
    fps_list_clear(op->outcome.result.tables);
    fps_actions_clear(&op->actions);
    g_clear_pointer(&op->surveys, g_array_unref);
    g_clear_pointer(&op->outcome.with_plan, fps_submitted_job_unref);
    fps_store_unlock(op->store_lock);
    g_free(op);
}

static void record_settlement(void *self, void *data)
{
    fps_server *server = self;
    struct fps_shard_op_result *result = &((struct op *)data)->outcome;
    result->retryable =
        !fps_catalog_resubmit(server->catalog, &result->with_plan->submission, &result->error);
    fps_work_queue_post(server->coordinator_queue, deliver, NULL, data);
}

static void run_errand(G_GNUC_UNUSED void *self, void *data)
{
    static bool (*const work[])(fps_shard_group *, struct op *, GError **) = {
        [FPS_OP_OPEN] = open_shards, [FPS_OP_COMMIT] = commit,
        [FPS_OP_SNAPSHOT] = freeze,  [FPS_OP_CHECKPOINT] = write_checkpoint,
        [FPS_OP_SAVE] = save_model,  [FPS_OP_MERGE_SCHEMAS] = settle,
    };
    struct op *op = data;
    fps_shard_group *group = op->team;
    double began = fps_wall_seconds();
    work[op->outcome.op](group, op, &op->outcome.error);
    op->outcome.seconds = fps_wall_seconds() - began;
    if (op->outcome.with_plan != NULL)
        fps_work_queue_post(group->server->catalog_queue, record_settlement, group->server, op);
    else
        fps_work_queue_post(group->server->coordinator_queue, deliver, NULL, op);
    release(NULL, group);
}

static struct op *new_errand(fps_shard_group *group, enum fps_shard_op kind, uint64_t round)
{
    struct op *op = g_new(struct op, 1);
    *op = (struct op){g_atomic_rc_box_acquire(group),
                      {group->holders.run, kind, .round = round},
                      .done = group->done,
                      .self = group->self};
    return op;
}

static void send_errand(G_GNUC_UNUSED void *self, void *op)
{
    fps_work_queue_post(((struct op *)op)->team->server->blocking_queue, run_errand, NULL, op);
}

fps_shard_group *fps_shard_group_open(fps_server *server, fps_submitted_job *submitted,
                                      uint64_t run, GPtrArray *members,
                                      fps_shard_op_result_fn *done, void *self)
{
    fps_shard_group *group = g_atomic_rc_box_new0(fps_shard_group);
    *group = (fps_shard_group){
        server,       fps_submitted_job_ref(submitted),
        members,      {run, &submitted->plan, members->len, call_member, .self = group},
        .done = done, .self = self};
    send_errand(NULL, new_errand(group, FPS_OP_OPEN, 0));
    return group;
}

void fps_shard_group_close(fps_shard_group *group)
{
    group->disbanded = true;
    fps_work_queue_post(group->server->blocking_queue, release, NULL,
                        group); /* freeing shards takes time */
}

const GPtrArray *fps_shard_group_servers(const fps_shard_group *group)
{
    return group->members;
}

bool fps_shard_group_includes(const fps_shard_group *group, uint64_t server)
{
    for (guint i = 0; i < group->members->len; i++)
        if (((const struct fps_server_entry *)group->members->pdata[i])->id == server)
            return true;
    return false;
}

void fps_shard_group_merge_schemas(fps_shard_group *group, GArray *profiles)
{
    struct op *op = new_errand(group, FPS_OP_MERGE_SCHEMAS, 0);
    op->surveys = profiles;
    send_errand(NULL, op);
}

void fps_shard_group_commit(fps_shard_group *group, struct fps_actions *actions)
{
    struct op *op = new_errand(group, FPS_OP_COMMIT, actions->commits.at[0].round);
    fps_list_copy(op->actions.commits, actions->commits);
    fps_list_clear(actions->commits);
    send_errand(NULL, op);
}

void fps_shard_group_snapshot(fps_shard_group *group, uint64_t round)
{
    send_errand(NULL, new_errand(group, FPS_OP_SNAPSHOT, round));
}

void fps_shard_group_checkpoint(fps_shard_group *group, struct fps_checkpoint_meta mark)
{
    struct op *op = new_errand(group, FPS_OP_CHECKPOINT, mark.driver.rounds);
    op->outcome.meta = mark;
    op->outcome.meta.driver = fps_driver_copy(&mark.driver);
    fps_work_queue_post(group->server->catalog_queue, send_errand, NULL, op);
}

void fps_shard_group_save(fps_shard_group *group, uint64_t round)
{
    send_errand(NULL, new_errand(group, FPS_OP_SAVE, round));
}

static void erase(void *server, void *data)
{
    g_autoptr(fps_submitted_job) submitted = data;
    g_autofree char *vault = vault_of(server, submitted);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&submitted->checkpoint_lock);
    fps_checkpoint_store_erase(vault);
}

static void send_to_erase(void *self, void *data)
{
    fps_server *server = self;
    g_autoptr(fps_submitted_job) submitted = data;
    if (fps_catalog_service_has_recorded_end(server->catalog_service, submitted->submission.id))
        fps_work_queue_post(server->blocking_queue, erase, server, g_steal_pointer(&submitted));
}

void fps_erase_checkpoints(fps_server *server, fps_submitted_job *submitted)
{
    fps_work_queue_post(server->catalog_queue, send_to_erase, server,
                        fps_submitted_job_ref(submitted));
}
