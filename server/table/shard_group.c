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

struct errand {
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
    fps_shard_group *team = self;
    if (team->disbanded)
        return fps_fail(error, FPS_CANCELLED, "the run is over");
    return fps_server_registry_call(team->server, team->members->pdata[index], &team->disbanded,
                                    method, request, reply, error);
}

/* Shard servers learn from their heartbeats that the run is over. */
static void clear_team(void *data)
{
    fps_shard_group *team = data;
    fps_shard_registry_close(team->server->holdings, team->holders.run);
    g_ptr_array_unref(team->members);
    fps_submitted_job_unref(team->order);
}

static void release(G_GNUC_UNUSED void *self, void *team)
{
    g_atomic_rc_box_release_full(team, clear_team);
}

/* A checkpoint outlives the process, so its time is the calendar's. */
static int64_t calendar_offset_us(void)
{
    return g_get_real_time() - g_get_monotonic_time();
}

static bool load_first_rows(fps_shard_group *team, GError **error)
{
    const struct fps_plan *plan = &team->order->plan;
    bool ok = fps_shard_client_open(&team->holders, 0, error);
    for (size_t t = 0; ok && t < plan->tables.count; t++) {
        if (!fps_digest_is_set(&plan->tables.at[t].initial))
            continue;
        g_autoptr(GBytes) cells =
            fps_store_get(team->server->store, &plan->tables.at[t].initial, error);
        ok = cells != NULL && fps_shard_client_load_table(&team->holders, t, cells, error);
    }
    return ok;
}

static char *vault_of(const fps_server *server, const fps_submitted_job *order)
{
    return fps_checkpoint_store_folder(server->config->state_dir, order->submission.id);
}

static bool open_shards(fps_shard_group *team, struct errand *errand, GError **error)
{
    g_autofree char *vault = vault_of(team->server, team->order);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&team->order->vault_lock);
    struct fps_checkpoint_store_find found = {0};
    errand->outcome.mendable =
        !fps_checkpoint_store_find(vault, &team->order->submission.plan, &found, error);
    if (errand->outcome.mendable)
        return fps_fail_within(error, "its checkpoints cannot be read: ");
    errand->outcome.damaged_round = found.damaged_round;
    g_autoptr(GBytes) checkpoint = found.checkpoint;
    if (checkpoint == NULL)
        return load_first_rows(team, error);
    errand->outcome.mark = found.head.mark;
    errand->outcome.mark.started_us =
        MIN(found.head.mark.started_us - calendar_offset_us(), g_get_monotonic_time());
    return fps_checkpoint_restore(checkpoint, &team->holders, error);
}

static bool commit(fps_shard_group *team, struct errand *errand, GError **error)
{
    return fps_shard_client_commit(&team->holders, errand->actions.commits.at,
                                   &errand->outcome.measures, error);
}

static bool freeze(fps_shard_group *team, struct errand *errand, GError **error)
{
    return fps_shard_client_broadcast(&team->holders, FPS_SHARD_SNAPSHOT, errand->outcome.round,
                                      error);
}

static bool write_checkpoint(fps_shard_group *team, struct errand *errand, GError **error)
{
    struct fps_checkpoint_head head = {team->order->submission.plan,
                                       team->order->job->app->has_state, errand->outcome.mark};
    head.mark.started_us += calendar_offset_us();
    g_autofree char *vault = vault_of(team->server, team->order);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&team->order->vault_lock);
    if (team->disbanded) /* and the job may have ended, and had its checkpoints erased */
        return fps_fail(error, FPS_CANCELLED, "the run is over");
    bool ok = fps_checkpoint_store_write(vault, &head, &team->holders, &errand->outcome.size_bytes,
                                         error);
    fps_shard_client_broadcast(&team->holders, FPS_SHARD_RELEASE_SNAPSHOT, errand->outcome.round,
                               NULL);
    return ok;
}

static bool append_shard(void *writer, const struct fps_chunk_batch *parcel, GError **error)
{
    GBytes *cells = parcel->pieces.at[0].data;
    return fps_store_append(writer, g_bytes_get_data(cells, NULL), g_bytes_get_size(cells), error);
}

static bool save_table(fps_shard_group *team, uint64_t round, size_t index,
                       struct fps_digest *digest, GError **error)
{
    const struct fps_table *table = &team->order->plan.tables.at[index];
    bool has_key = fps_digest_is_set(&table->key);
    if (!table->in_model && (!has_key || fps_digest_is_set(&table->initial)))
        return true;
    g_autoptr(fps_store_writer) writer = fps_store_begin(team->server->store, error);
    return writer != NULL &&
           fps_shard_client_read_table(&team->holders, round, index, 0,
                                       (struct fps_sink){append_shard, writer}, error) &&
           fps_store_finish(writer, digest, error) &&
           (!has_key || fps_store_set_ref(team->server->store, &table->key, digest, error));
}

/* A checkpoint that is under way fails, as its frozen view is replaced. */
static bool save_model(fps_shard_group *team, struct errand *errand, GError **error)
{
    struct fps_shard_op_result *outcome = &errand->outcome;
    const struct fps_plan *plan = &team->order->plan;
    fps_list_reset(outcome->result.tables, plan->tables.count);
    fps_store_lock *lock = fps_store_take_lock(team->server->store, FPS_LOCK_SHARED, error);
    bool ok = lock != NULL && freeze(team, errand, error);
    for (size_t t = 0; ok && t < plan->tables.count; t++)
        ok = save_table(team, outcome->round, t, &outcome->result.tables.at[t], error);
    outcome->model_digest = fps_plan_model_digest(plan, outcome->result.tables.at);
    fps_store_unlock(ok ? atomic_exchange(&team->order->store_lock, lock) : lock);
    outcome->mendable = !ok;
    return ok || fps_fail_within(error, "its model cannot be stored: ");
}

static bool settle(fps_shard_group *team, struct errand *errand, GError **error)
{
    errand->store_lock = fps_store_take_lock(team->server->store, FPS_LOCK_SHARED, error);
    return errand->store_lock != NULL &&
           (errand->outcome.settled =
                fps_schema_merge(team->server, team->order, errand->surveys, error)) != NULL;
}

static void deliver(G_GNUC_UNUSED void *self, void *data)
{
    struct errand *errand = data;
    errand->done(errand->self, &errand->outcome);
    g_clear_error(&errand->outcome.error);
    fps_driver_clear(&errand->outcome.mark.driver);
    fps_list_clear(errand->outcome.result.tables);
    fps_actions_clear(&errand->actions);
    g_clear_pointer(&errand->surveys, g_array_unref);
    g_clear_pointer(&errand->outcome.settled, fps_submitted_job_unref);
    fps_store_unlock(errand->store_lock);
    g_free(errand);
}

static void record_settlement(void *self, void *data)
{
    fps_server *server = self;
    struct fps_shard_op_result *outcome = &((struct errand *)data)->outcome;
    outcome->mendable =
        !fps_catalog_resubmit(server->catalog, &outcome->settled->submission, &outcome->error);
    fps_work_queue_post(server->control_lane, deliver, NULL, data);
}

static void run_errand(G_GNUC_UNUSED void *self, void *data)
{
    static bool (*const work[])(fps_shard_group *, struct errand *, GError **) = {
        [FPS_OP_OPEN] = open_shards, [FPS_OP_COMMIT] = commit,
        [FPS_OP_SNAPSHOT] = freeze,  [FPS_OP_CHECKPOINT] = write_checkpoint,
        [FPS_OP_SAVE] = save_model,  [FPS_OP_MERGE_SCHEMAS] = settle,
    };
    struct errand *errand = data;
    fps_shard_group *team = errand->team;
    double began = fps_wall_seconds();
    work[errand->outcome.errand](team, errand, &errand->outcome.error);
    errand->outcome.seconds = fps_wall_seconds() - began;
    if (errand->outcome.settled != NULL)
        fps_work_queue_post(team->server->desk_lane, record_settlement, team->server, errand);
    else
        fps_work_queue_post(team->server->control_lane, deliver, NULL, errand);
    release(NULL, team);
}

static struct errand *new_errand(fps_shard_group *team, enum fps_shard_op kind, uint64_t round)
{
    struct errand *errand = g_new(struct errand, 1);
    *errand = (struct errand){g_atomic_rc_box_acquire(team),
                              {team->holders.run, kind, .round = round},
                              .done = team->done,
                              .self = team->self};
    return errand;
}

static void send_errand(G_GNUC_UNUSED void *self, void *errand)
{
    fps_work_queue_post(((struct errand *)errand)->team->server->errand_lane, run_errand, NULL,
                        errand);
}

fps_shard_group *fps_shard_group_open(fps_server *server, fps_submitted_job *order, uint64_t run,
                                      GPtrArray *members, fps_shard_op_result_fn *done, void *self)
{
    fps_shard_group *team = g_atomic_rc_box_new0(fps_shard_group);
    *team = (fps_shard_group){
        server,       fps_submitted_job_ref(order),
        members,      {run, &order->plan, members->len, call_member, .self = team},
        .done = done, .self = self};
    send_errand(NULL, new_errand(team, FPS_OP_OPEN, 0));
    return team;
}

void fps_shard_group_close(fps_shard_group *team)
{
    team->disbanded = true;
    fps_work_queue_post(team->server->errand_lane, release, NULL,
                        team); /* freeing shards takes time */
}

const GPtrArray *fps_shard_group_servers(const fps_shard_group *team)
{
    return team->members;
}

bool fps_shard_group_includes(const fps_shard_group *team, uint64_t server)
{
    for (guint i = 0; i < team->members->len; i++)
        if (((const struct fps_server_entry *)team->members->pdata[i])->id == server)
            return true;
    return false;
}

void fps_shard_group_merge_schemas(fps_shard_group *team, GArray *surveys)
{
    struct errand *errand = new_errand(team, FPS_OP_MERGE_SCHEMAS, 0);
    errand->surveys = surveys;
    send_errand(NULL, errand);
}

void fps_shard_group_commit(fps_shard_group *team, struct fps_actions *actions)
{
    struct errand *errand = new_errand(team, FPS_OP_COMMIT, actions->commits.at[0].round);
    fps_list_copy(errand->actions.commits, actions->commits);
    fps_list_clear(actions->commits);
    send_errand(NULL, errand);
}

void fps_shard_group_snapshot(fps_shard_group *team, uint64_t round)
{
    send_errand(NULL, new_errand(team, FPS_OP_SNAPSHOT, round));
}

void fps_shard_group_checkpoint(fps_shard_group *team, struct fps_checkpoint_meta mark)
{
    struct errand *errand = new_errand(team, FPS_OP_CHECKPOINT, mark.driver.rounds);
    errand->outcome.mark = mark;
    errand->outcome.mark.driver = fps_driver_copy(&mark.driver);
    fps_work_queue_post(team->server->desk_lane, send_errand, NULL, errand);
}

void fps_shard_group_save(fps_shard_group *team, uint64_t round)
{
    send_errand(NULL, new_errand(team, FPS_OP_SAVE, round));
}

static void erase(void *server, void *data)
{
    g_autoptr(fps_submitted_job) order = data;
    g_autofree char *vault = vault_of(server, order);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&order->vault_lock);
    fps_checkpoint_store_erase(vault);
}

static void send_to_erase(void *self, void *data)
{
    fps_server *server = self;
    g_autoptr(fps_submitted_job) order = data;
    if (fps_catalog_service_has_recorded_end(server->desk, order->submission.id))
        fps_work_queue_post(server->errand_lane, erase, server, g_steal_pointer(&order));
}

void fps_erase_checkpoints(fps_server *server, fps_submitted_job *order)
{
    fps_work_queue_post(server->desk_lane, send_to_erase, server, fps_submitted_job_ref(order));
}
