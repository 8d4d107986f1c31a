/* The tests' interface to a simulated cluster: adding and killing daemons, running the job, and
 * reading its results. */
#include "common/base/clock.h"
#include "tests/sim/sim_private.h"
#include "tests/support/support.h"

#define LEASE_SECONDS 1.0

static struct sim_worker *worker_at(const sim *cluster, size_t index)
{
    return cluster->workers->pdata[index];
}

static void free_worker(void *data)
{
    struct sim_worker *worker = data;
    sim_worker_clear(worker);
    g_free(worker->name);
    g_free(worker);
}

sim *sim_new(app_runner *job, struct sim_options options)
{
    sim *cluster = g_new(sim, 1);
    *cluster = (sim){
        .job = job,
        .plan = job != NULL ? &job->builder->plan : NULL,
        .options = options,
        .random = fps_random_stream(options.seed, 0, 0),
        .events = g_sequence_new(NULL),
        .workers = g_ptr_array_new_with_free_func(free_worker),
        .checkpoint = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
    };
    sim_add_server(cluster);
    sim_restart_run(cluster);
    return cluster;
}

sim *sim_new_table(struct flexps_spec spec, uint64_t steps, struct sim_options options)
{
    sim *cluster = sim_new(NULL, options);
    cluster->spec = spec;
    cluster->spec.type = FLEXPS_INT64;
    cluster->spec.memory_bytes = UINT64_C(1) << 30;
    cluster->client_steps = steps;
    for (uint64_t column = 0; column < spec.width; column++)
        sim_add_client(cluster);
    return cluster;
}

void sim_free(sim *cluster)
{
    sim_end_fibers(cluster);
    sim_free_events(cluster);
    sim_free_tables(cluster);
    FPS_EACH (client, cluster->clients)
        g_free(*client);
    fps_list_clear(cluster->clients);
    sim_clear_run(cluster);
    FPS_EACH (server, cluster->servers)
        g_clear_pointer(&server->registry, fps_shard_registry_free);
    fps_list_clear(cluster->servers);
    for (size_t t = 0; t < FPS_MAX_TABLES; t++)
        g_bytes_unref(cluster->model[t]);
    g_ptr_array_unref(cluster->checkpoint);
    g_ptr_array_unref(cluster->workers);
    g_free(cluster);
}

static size_t add_worker(sim *cluster, struct sim_worker worker)
{
    size_t index = cluster->workers->len;
    worker.id = index + 1;
    worker.name = g_strdup_printf("w%zu", index);
    g_ptr_array_add(cluster->workers, g_memdup2(&worker, sizeof worker));
    sim_register_worker(cluster, worker_at(cluster, index));
    return index;
}

size_t sim_add_worker(sim *cluster, double speed, unsigned threads)
{
    return add_worker(cluster, (struct sim_worker){.speed = speed, .threads = threads});
}

size_t sim_add_site(sim *cluster, double speed, const struct fps_site_unit *unit)
{
    return add_worker(cluster, (struct sim_worker){.speed = speed, .threads = 1, .site = unit});
}

void sim_set_speed(sim *cluster, size_t worker, double speed)
{
    worker_at(cluster, worker)->speed = speed;
}

void sim_set_tamper(sim *cluster, size_t worker, sim_tamper_fn *tamper)
{
    worker_at(cluster, worker)->tamper = tamper;
}

static void evict(sim *cluster, void *data)
{
    struct sim_worker *worker = data;
    worker->evicted = true;
    sim_step(cluster, (struct fps_event){.type = FPS_WORKER_LOST, .worker = worker->id});
}

void sim_evict(sim *cluster, size_t worker)
{
    evict(cluster, worker_at(cluster, worker));
}

void sim_kill(sim *cluster, size_t worker)
{
    worker_at(cluster, worker)->dead = true;
    sim_worker_clear(worker_at(cluster, worker));
    sim_after(cluster, LEASE_SECONDS, evict, worker_at(cluster, worker), NULL);
}

void sim_drain(sim *cluster, size_t worker, bool undo)
{
    worker_at(cluster, worker)->drained = !undo;
    sim_register_worker(cluster, worker_at(cluster, worker));
}

size_t sim_add_server(sim *cluster)
{
    g_assert(cluster->servers.count < SIM_MAX_SERVERS);
    fps_list_add(cluster->servers)->registry = fps_shard_registry_new(1, UINT64_MAX);
    sim_rebalance(cluster);
    return cluster->servers.count - 1;
}

void sim_drain_server(sim *cluster, size_t server)
{
    cluster->servers.at[server].drained = true;
    sim_rebalance(cluster);
}

static void restart_coordinator(sim *cluster, G_GNUC_UNUSED void *data)
{
    cluster->servers.at[0].registry = fps_shard_registry_new(1, UINT64_MAX);
    sim_restart_run(cluster);
}

static void evict_server(sim *cluster, void *data)
{
    size_t server = GPOINTER_TO_SIZE(data);
    cluster->servers.at[server].evicted = true;
    if (sim_shards_on(cluster, server) > 0)
        sim_restart_run(cluster);
}

void sim_kill_server(sim *cluster, size_t server)
{
    if (cluster->servers.at[server].registry == NULL)
        return;
    g_clear_pointer(&cluster->servers.at[server].registry, fps_shard_registry_free);
    if (server == 0)
        sim_restart_run(cluster);
    sim_after(cluster, LEASE_SECONDS, server == 0 ? restart_coordinator : evict_server,
              GSIZE_TO_POINTER(server), NULL);
}

bool sim_has_ended(const sim *cluster)
{
    return cluster->saved || (cluster->active && cluster->run != NULL &&
                              fps_run_progress(cluster->run)->phase == FPS_RUN_FAILED);
}

static void advance(sim *cluster)
{
    if (!sim_run_fiber(cluster))
        sim_next_event(cluster);
}

void sim_run_events(sim *cluster, uint64_t count)
{
    for (; !sim_has_ended(cluster) && count > 0; count--)
        advance(cluster);
}

void sim_run_rounds(sim *cluster, uint64_t count)
{
    uint64_t goal = cluster->history.rounds.count + count;
    while (!sim_has_ended(cluster) && cluster->history.rounds.count < goal)
        advance(cluster);
}

void sim_run_to_end(sim *cluster)
{
    sim_run_events(cluster, UINT64_MAX);
}

const fps_run *sim_run(const sim *cluster)
{
    return cluster->run;
}

const struct sim_history *sim_history(const sim *cluster)
{
    return &cluster->history;
}

size_t sim_units_of(const sim *cluster, size_t worker)
{
    for (size_t i = 0; i < fps_run_worker_count(cluster->run); i++)
        if (fps_run_worker(cluster->run, i).worker == worker_at(cluster, worker)->id)
            return fps_run_worker(cluster->run, i).units;
    return 0;
}

static const struct fps_progress *final_progress(const sim *cluster)
{
    const struct fps_progress *progress = fps_run_progress(cluster->run);
    ck_assert_msg(cluster->saved, "seed %" G_GUINT64_FORMAT ": %s", cluster->options.seed,
                  progress->error);
    return progress;
}

double sim_metric(const sim *cluster, size_t metric)
{
    return final_progress(cluster)->driver.metrics[metric];
}

double sim_train_seconds(const sim *cluster)
{
    return fps_seconds(final_progress(cluster)->last_commit_us -
                       final_progress(cluster)->started_us);
}

GBytes *sim_table(const sim *cluster, size_t table)
{
    if (!cluster->saved)
        final_progress(cluster);
    return g_bytes_ref(cluster->model[table]);
}

const char *sim_model_digest(const sim *cluster)
{
    struct fps_digest tables[FPS_MAX_TABLES];
    for (size_t t = 0; t < cluster->plan->tables.count; t++) {
        g_autoptr(GBytes) cells = sim_table(cluster, t);
        tables[t] = fps_digest_of_bytes(cells);
    }
    struct fps_digest digest = fps_plan_model_digest(cluster->plan, tables);
    struct fps_digest_text text = fps_digest_text(&digest);
    return test_format("%s", text.hex);
}

void sim_run_through_crashes(sim *cluster, uint64_t rounds, size_t server)
{
    sim_add_server(cluster);
    sim_run_rounds(cluster, rounds);
    sim_kill(cluster, 1);
    while (sim_history(cluster)->checkpoints == 0)
        sim_run_rounds(cluster, 1);
    sim_kill_server(cluster, server);
    sim_run_to_end(cluster);
}
