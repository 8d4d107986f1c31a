/* The simulated coordinator's side of a run's tables: the product's table client, which opens,
 * commits, checkpoints, moves and saves them, each on a fiber. */
#include "tests/sim/sim_private.h"
#include "tests/support/support.h"

#define RETRY_SECONDS 0.25

enum {
    MAX_DELTAS = 3
};

static bool is_over(const struct sim_tables *tables)
{
    return tables != tables->cluster->tables || tables->cluster->is_ending;
}

static bool call(void *self, size_t server, enum fps_method method, const void *request,
                 void *reply, GError **error)
{
    struct sim_tables *tables = self;
    sim *cluster = tables->cluster;
    while (!is_over(tables) && !cluster->servers.at[server].evicted) {
        enum fps_status status = sim_call_and_wait(
            cluster, (struct sim_route){server, .from_coordinator = true}, method, request, reply);
        if (status == FPS_OK && !is_over(tables))
            return true;
        if (status != FPS_UNREACHABLE && !is_over(tables))
            sim_abort(cluster, test_format("%s failed", fps_methods[method].name));
        if (!is_over(tables))
            sim_sleep(cluster, RETRY_SECONDS);
    }
    return fps_fail(error, FPS_UNREACHABLE, "the server was lost, or the run is over");
}

static void pause_commits(void *self, bool paused)
{
    struct sim_tables *tables = self;
    if (paused && !tables->may_commit)
        sim_await(&tables->may_commit);
    tables->may_commit = !paused;
}

static void publish(void *self)
{
    struct sim_tables *tables = self;
    g_bytes_unref(tables->map.owners);
    tables->map.owners = g_bytes_new(tables->client.owners, tables->client.shardings.shards);
    tables->map.version = tables->client.map_version;
    fps_list_reset(tables->map.servers, SIM_MAX_SERVERS);
}

static const struct fps_table_hooks hooks = {call, pause_commits, publish, .serial = true};

size_t sim_shards_on(const sim *cluster, size_t server)
{
    GBytes *owners = cluster->tables != NULL ? cluster->tables->map.owners : NULL;
    size_t count = 0;
    for (size_t shard = 0; shard < fps_size_of(owners); shard++)
        count += ((const uint8_t *)fps_data_of(owners))[shard] == server;
    return count;
}

/* A drained coordinator stands in if there is no other. Returns how many there are. */
static size_t choose_servers(const sim *cluster, bool chosen[FPS_MAX_SERVERS])
{
    size_t count = 0;
    memset(chosen, 0, FPS_MAX_SERVERS * sizeof *chosen);
    for (size_t s = 0; s < cluster->servers.count; s++)
        count += chosen[s] = !cluster->servers.at[s].evicted && !cluster->servers.at[s].drained;
    chosen[0] |= count == 0;
    return MAX(count, 1);
}

/* An operation fails only if a server is lost, and then the run cannot go on. */
static bool has_succeeded(struct sim_tables *tables, bool ok, GError **error)
{
    if (!ok && fps_error_status(*error) != FPS_UNREACHABLE && !is_over(tables))
        sim_abort(tables->cluster, (*error)->message);
    g_clear_error(error);
    if (!ok && !is_over(tables))
        sim_restart_run(tables->cluster);
    return !is_over(tables);
}

static void move_shards(sim *cluster, void *data)
{
    struct sim_tables *tables = data;
    bool targets[FPS_MAX_SERVERS];
    for (struct fps_shard_move move; !is_over(tables) && choose_servers(cluster, targets) > 0 &&
                                     fps_plan_shard_move(&tables->client, targets, &move);) {
        g_autoptr(GError) error = NULL;
        bool moved = fps_table_client_move(&tables->client, &move, &error);
        cluster->history.moves += moved;
        cluster->history.failed_moves += !moved;
        g_bytes_unref(move.shards);
        if (!is_over(tables) &&
            (tables->client.is_broken || (moved && cluster->servers.at[move.to].evicted)))
            sim_restart_run(cluster);
    }
    tables->is_moving = false;
}

void sim_rebalance(sim *cluster)
{
    if (cluster->tables == NULL || cluster->tables->is_moving)
        return;
    cluster->tables->is_moving = true;
    sim_spawn(cluster, move_shards, cluster->tables);
}

static struct sim_tables *new_tables(sim *cluster)
{
    bool chosen[FPS_MAX_SERVERS];
    uint8_t servers[SIM_MAX_SERVERS];
    size_t count = choose_servers(cluster, chosen);
    for (size_t s = SIM_MAX_SERVERS, next = 0;
         s-- > 0;) /* so a lone shard is not the coordinator's */
        if (chosen[s])
            servers[next++] = (uint8_t)s;
    struct sim_tables *tables = *fps_list_add(cluster->all_tables) = g_new(struct sim_tables, 1);
    *tables = (struct sim_tables){cluster, {&hooks, .self = tables}, .may_commit = true, true};
    fps_table_client *client = &tables->client;
    cluster->run_id = ++cluster->last_number;
    if (cluster->job != NULL)
        fps_table_client_init_job(client, cluster->run_id, cluster->plan,
                                  cluster->job->job->app->has_state, count);
    else
        fps_table_client_init_named(client, cluster->run_id, "t", &cluster->spec, count);
    for (size_t shard = 0; shard < client->shardings.shards; shard++)
        client->owners[shard] = servers[client->owners[shard]];
    publish(tables);
    return tables;
}

static bool restore(sim *cluster, fps_table_client *client, fps_checkpoint_head *head,
                    GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_ref(cluster->checkpoint);
    if (files->len == 0 && cluster->job != NULL)
        return app_runner_open_shards(cluster->job, client, error);
    bool ok =
        files->len == 0 || fps_checkpoint_read_head(files->pdata[files->len - 1], head, error);
    client->round = head->round;
    ok = ok && fps_table_client_open(client, error);
    for (guint i = 0; ok && i < files->len; i++)
        ok = fps_checkpoint_load(files->pdata[i], client, error);
    cluster->history.restores += ok && files->len > 0;
    return ok;
}

void sim_open_tables(sim *cluster, G_GNUC_UNUSED void *data)
{
    if (cluster->tables != NULL || cluster->servers.at[0].registry == NULL || cluster->is_ending)
        return;
    struct sim_tables *tables = cluster->tables = new_tables(cluster);
    g_auto(fps_checkpoint_head) head = {0};
    GError *error = NULL;
    if (!has_succeeded(tables, restore(cluster, &tables->client, &head, &error), &error))
        return;
    tables->is_moving = false;
    sim_rebalance(cluster);
    sim_activate(cluster, cluster->history.restarts > 0 ? &head.job.meta : NULL);
}

bool sim_commit(struct sim_tables *tables, struct fps_commit *commit,
                struct fps_optimizer_stats *stats)
{
    GError *error = NULL;
    return has_succeeded(tables, fps_table_client_commit(&tables->client, commit, stats, &error),
                         &error);
}

static bool append(void *file, GBytes *bytes, G_GNUC_UNUSED GError **error)
{
    g_byte_array_append(file, fps_data_of(bytes), (guint)fps_size_of(bytes));
    return true;
}

static void keep_checkpoint(sim *cluster, const fps_table_snapshot *snapshot, GByteArray *file)
{
    if (snapshot->counts.partial == 0) {
        g_ptr_array_unref(cluster->checkpoint);
        cluster->checkpoint = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    }
    g_ptr_array_add(cluster->checkpoint, g_bytes_new(file->data, file->len));
    cluster->checkpoint_round = snapshot->round;
    cluster->history.checkpoints++;
    cluster->history.deltas += snapshot->counts.partial > 0;
}

void sim_write_checkpoint(sim *cluster, void *data)
{
    struct sim_tables *tables = data;
    bool is_delta = cluster->checkpoint->len > 0 && cluster->checkpoint->len <= MAX_DELTAS;
    struct fps_snapshot_request request = {.since = is_delta ? cluster->checkpoint_round + 1 : 0};
    g_auto(fps_checkpoint_head) head = {.table = {cluster->job == NULL, .spec = cluster->spec}};
    g_autoptr(GByteArray) file = g_byte_array_new();
    fps_table_snapshot snapshot = {0};
    GError *error = NULL;
    bool ok = has_succeeded(
        tables, fps_table_client_snapshot(&tables->client, request, &snapshot, &error), &error);
    if (ok && cluster->job != NULL) {
        struct fps_checkpoint_meta meta = fps_run_checkpoint_meta(cluster->run);
        head.job.meta = meta;
        head.job.meta.driver = fps_driver_copy(&meta.driver);
        sim_step(cluster, (struct fps_event){FPS_SNAPSHOT_TAKEN, .round = meta.driver.rounds});
    }
    if (ok && has_succeeded(tables,
                            fps_checkpoint_write(&head, &tables->client, &snapshot,
                                                 (struct fps_byte_sink){append, file}, &error),
                            &error))
        keep_checkpoint(cluster, &snapshot, file);
    fps_table_client_release(&tables->client, &snapshot);
    tables->is_checkpointing = false;
}

void sim_save_tables(sim *cluster, void *data)
{
    struct sim_tables *tables = data;
    for (size_t t = 0; t < (cluster->job != NULL ? cluster->plan->tables.count : 1); t++) {
        g_autoptr(GByteArray) cells = g_byte_array_new();
        GError *error = NULL;
        if (!has_succeeded(tables,
                           fps_table_client_copy_table(
                               &tables->client, t, (struct fps_byte_sink){append, cells}, &error),
                           &error))
            return;
        g_bytes_unref(cluster->model[t]);
        cluster->model[t] = g_byte_array_free_to_bytes(g_steal_pointer(&cells));
    }
    cluster->saved = true;
}

void sim_free_tables(sim *cluster)
{
    FPS_EACH (tables, cluster->all_tables) {
        fps_table_client_clear(&(*tables)->client);
        fps_wire_clear(&fps_shard_map_schema, &(*tables)->map);
        g_free(*tables);
    }
    fps_list_clear(cluster->all_tables);
}
