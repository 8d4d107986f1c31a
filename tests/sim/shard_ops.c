/* The simulated coordinator's shard operations: open, checkpoint and save. They are the product's
 * blocking code. Each of their calls lets time pass, so rounds go on and daemons die in the middle
 * of an operation. */
#include "tests/sim/sim_private.h"
#include "tests/support/support.h"

#define RETRY_SECONDS 0.1

static bool serve_copy(fps_shard_registry *registry, enum fps_method method, const void *request,
                       void *reply, GError **error)
{
    const struct fps_wire_schema *schema = fps_methods[method].request;
    g_autoptr(GBytes) sent = fps_wire_to_bytes(schema, request);
    g_autofree void *body = g_malloc0(schema->size_bytes);
    bool ok = fps_wire_decode(schema, sent, NULL, body, error) &&
              fps_shard_registry_serve(registry, method, body, reply, error);
    fps_wire_clear(schema, body);
    return ok;
}

static bool call(void *self, size_t server_index, enum fps_method method, void *request,
                 void *reply, GError **error)
{
    sim *cluster = self;
    uint64_t run = *(const uint64_t *)request;
    sim_pass_time(cluster, sim_transfer_seconds(cluster, 1 << 20));
    while (run == cluster->run_id) {
        fps_shard_registry *registry =
            cluster->servers.at[cluster->shard_group[server_index]].registry;
        bool reply_is_lost = fps_random_real(&cluster->random) < cluster->options.repeat;
        if (registry != NULL && !reply_is_lost)
            return serve_copy(registry, method, request, reply, error);
        struct fps_chunk_batch lost = {0};
        if (registry != NULL)
            serve_copy(registry, method, request, &lost, NULL);
        fps_chunk_batch_clear(&lost);
        sim_pass_time(cluster, RETRY_SECONDS);
    }
    return fps_fail(error, FPS_CANCELLED, "the run is over");
}

static bool open_run(sim *cluster, GError **error)
{
    cluster->run_id = ++cluster->last_number;
    cluster->shard_client =
        (struct fps_shard_client){cluster->run_id, cluster->plan, 0, call, cluster, .serial = true};
    for (size_t s = 0; s < cluster->servers.count; s++)
        if (!cluster->servers.at[s].evicted)
            cluster->shard_group[cluster->shard_client.count++] = s;
    g_auto(fps_checkpoint_head) head = {0};
    if (cluster->checkpoint == NULL
            ? !app_runner_open_shards(cluster->job, &cluster->shard_client, error)
            : !(fps_checkpoint_read_head(cluster->checkpoint, &head, error) &&
                fps_checkpoint_restore(cluster->checkpoint, &cluster->shard_client, error)))
        return false;
    cluster->history.restores += cluster->checkpoint != NULL;
    sim_activate(cluster, cluster->history.restarts > 0 ? &head.meta : NULL);
    return true;
}

static bool append(void *file, GBytes *bytes, G_GNUC_UNUSED GError **error)
{
    g_byte_array_append(file, g_bytes_get_data(bytes, NULL), (guint)g_bytes_get_size(bytes));
    return true;
}

static bool write_checkpoint(sim *cluster, GError **error)
{
    g_auto(fps_checkpoint_head) head = {.has_states = cluster->job->job->app->has_state,
                                        .meta = cluster->snapshot_meta};
    head.meta.driver = fps_driver_copy(&cluster->snapshot_meta.driver);
    g_autoptr(GByteArray) file = g_byte_array_new();
    if (!fps_checkpoint_write(&head, &cluster->shard_client, (struct fps_byte_sink){append, file},
                              error))
        return false;
    g_bytes_unref(cluster->checkpoint);
    cluster->checkpoint = g_byte_array_free_to_bytes(g_steal_pointer(&file));
    cluster->checkpoint_round = head.meta.driver.rounds;
    cluster->history.checkpoints++;
    bool ok = fps_shard_client_broadcast(&cluster->shard_client, FPS_SHARD_RELEASE_SNAPSHOT,
                                         cluster->checkpoint_round, error);
    cluster->checkpointing = false;
    return ok;
}

static bool save_model(sim *cluster)
{
    uint64_t round = fps_run_progress(cluster->run)->driver.rounds;
    for (size_t t = 0; t < cluster->plan->tables.count; t++) {
        g_bytes_unref(cluster->model[t]);
        if ((cluster->model[t] = test_copy_table(&cluster->shard_client, round, t)) == NULL)
            return false;
    }
    return cluster->saved = true;
}

void sim_run_shard_op(sim *cluster)
{
    enum sim_shard_op op = cluster->shard_op;
    cluster->shard_op = SIM_NO_SHARD_OP;
    g_autoptr(GError) error = NULL;
    bool ok = op == SIM_OPEN         ? open_run(cluster, &error)
              : op == SIM_CHECKPOINT ? write_checkpoint(cluster, &error)
                                     : save_model(cluster);

    if (!ok && cluster->run_id != 0)
        ck_abort_msg("seed %" G_GUINT64_FORMAT ": %s", cluster->options.seed,
                     error != NULL ? error->message : "the model was not saved");
}
