#include "server/table/control/table_run.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "server/catalog/catalog_service.h"
#include "server/table/clients/table_names.h"
#include "server/table/shard_registry.h"

enum {
    COUNTING_MS = 500,
    RETRY_SECONDS = 10,
};

static struct fps_server_entry *server_at(fps_table_run *run, size_t index)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    return g_atomic_rc_box_acquire(run->servers[index]);
}

/* A server that loses its shards, or cannot be called, breaks the run. */
static bool call(void *self, size_t index, enum fps_method method, const void *request, void *reply,
                 GError **error)
{
    fps_table_run *run = self;
    g_autoptr(fps_server_entry) server = server_at(run, index);
    if (fps_server_registry_call(run->server, server, &run->client.is_broken, method, request,
                                 reply, error))
        return true;
    if (fps_error_status(*error) == FPS_UNREACHABLE)
        fps_table_run_lose_server(run, server);
    return false;
}

static void pause_commits(void *self, bool paused)
{
    (paused ? g_mutex_lock : g_mutex_unlock)(&((fps_table_run *)self)->pause_lock);
}

/* Only the servers that have shards are named. The caller holds the lock. */
static void make_map(const fps_table_run *run, const uint8_t *owners, struct fps_shard_map *map)
{
    uint8_t indices[FPS_MAX_SERVERS], *renumbered = g_malloc(run->client.shardings.shards + 1);
    bool owning[FPS_MAX_SERVERS];
    fps_owning_servers(&run->client, owners, owning);
    for (size_t index = 0; index < FPS_MAX_SERVERS; index++) {
        indices[index] = (uint8_t)map->servers.count;
        if (owning[index])
            fps_list_add(map->servers)->url = g_strdup(run->servers[index]->url);
    }
    for (uint64_t shard = 0; shard < run->client.shardings.shards; shard++)
        renumbered[shard] = indices[owners[shard]];
    map->owners = g_bytes_new_take(renumbered, run->client.shardings.shards);
}

static void publish(void *self)
{
    fps_table_run *run = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    g_free(run->owners);
    run->owners = g_memdup2(run->client.owners, run->client.shardings.shards + 1);
    run->map_version = run->client.map_version;
    memset(run->shard_counts, 0, sizeof run->shard_counts);
    for (uint64_t shard = 0; shard < run->client.shardings.shards; shard++)
        run->shard_counts[run->owners[shard]]++;
}

static const struct fps_table_hooks hooks = {call, pause_commits, .publish = publish};

/* Returns how many servers it has got. Each run starts with another, so that small tables are
 * spread too. */
static size_t place(fps_table_run *run)
{
    g_autoptr(GPtrArray) chosen =
        fps_server_registry_choose(run->server->servers, run->demand, NULL, 0);
    for (guint i = 0; i < chosen->len; i++)
        run->servers[(i + run->id / 2) % chosen->len] = g_atomic_rc_box_acquire(chosen->pdata[i]);
    return chosen->len;
}

/* No drain ends between the choice of servers and the run's first map, since it counts as moving.
 */
static fps_table_run *new_run(fps_server *server, struct fps_shard_demand demand)
{
    fps_table_run *run = g_atomic_rc_box_new0(fps_table_run);
    run->server = server;
    run->id = fps_unique_number();
    run->demand = demand;
    run->client.hooks = &hooks;
    run->client.self = run;
    run->client.is_indivisible = demand.on_one_server;
    run->is_moving = true;
    fps_server_registry_add_run(server->servers, run);
    return run;
}

fps_table_run *fps_table_run_of_job(fps_server *server, const char *id, const struct fps_plan *plan,
                                    bool has_states, struct fps_shard_demand demand)
{
    fps_table_run *run = new_run(server, demand);
    size_t servers = place(run);
    if (servers == 0) {
        fps_table_run_close(run);
        return NULL;
    }
    run->job = g_strdup(id);
    fps_table_client_init_job(&run->client, run->id, plan, has_states, servers);
    run->client.definition.memory_bytes = demand.memory_bytes;
    publish(run);
    return run;
}

fps_table_run *fps_table_run_of_named(fps_server *server, const char *key,
                                      const struct flexps_spec *spec)
{
    fps_table_run *run = new_run(server, (struct fps_shard_demand){0});
    g_auto(fps_table_name) name = {0};
    fps_table_name_of_key(key, &name);
    run->table = g_strdup(key);
    fps_table_client_init_named(&run->client, run->id, name.name, spec, place(run));
    run->client.definition.owner = g_strdup(name.owner);
    publish(run);
    return run;
}

static void stop_moving(fps_table_run *run, int64_t pause_us)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    run->is_moving = false;
    run->has_failed_move = pause_us > 0;
    run->retry_us = g_get_monotonic_time() + pause_us;
}

void fps_table_run_start(fps_table_run *run)
{
    stop_moving(run, 0);
}

static void clear_run(void *data)
{
    fps_table_run *run = data;
    fps_shard_registry_close(run->server->shards, run->id);
    for (size_t index = 0; index < FPS_MAX_SERVERS; index++)
        g_clear_pointer(&run->servers[index], fps_server_entry_unref);
    fps_table_client_clear(&run->client);
    g_free(run->owners);
    g_free(run->job);
    g_free(run->table);
    g_free(run->lost_server);
}

fps_table_run *fps_table_run_ref(fps_table_run *run)
{
    return g_atomic_rc_box_acquire(run);
}

void fps_table_run_unref(fps_table_run *run)
{
    g_atomic_rc_box_release_full(run, clear_run);
}

static void release_run(G_GNUC_UNUSED void *self, void *run)
{
    fps_table_run_unref(run);
}

/* Freeing shards takes time. */
void fps_table_run_close(fps_table_run *run)
{
    run->has_ended = run->client.is_broken = true;
    fps_server_registry_remove_run(run->server->servers, run);
    fps_work_queue_post(run->server->blocking_queue, release_run, NULL, run);
}

void fps_table_run_map(fps_table_run *run, const fps_table_snapshot *snapshot,
                       struct fps_shard_map *map)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    make_map(run, snapshot != NULL ? snapshot->owners : run->owners, map);
    map->version = run->map_version;
}

uint64_t fps_table_run_map_version(fps_table_run *run)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    return run->map_version;
}

size_t fps_table_run_server_count(fps_table_run *run)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    size_t count = 0;
    for (size_t index = 0; index < FPS_MAX_SERVERS; index++)
        count += run->shard_counts[index] > 0;
    return MAX(count, 1);
}

/* FPS_MAX_SERVERS if the run has never used it. The caller holds the lock. */
static size_t index_of(const fps_table_run *run, uint64_t server)
{
    size_t index = 0;
    while (index < FPS_MAX_SERVERS && (run->owners == NULL || run->servers[index] == NULL ||
                                       run->servers[index]->id != server))
        index++;
    return index;
}

uint64_t fps_table_run_shards_on(fps_table_run *run, uint64_t server)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    size_t index = index_of(run, server);
    return index < FPS_MAX_SERVERS ? run->shard_counts[index] : 0;
}

uint64_t fps_table_run_reserved_on(fps_table_run *run, uint64_t server)
{
    uint64_t shards = fps_table_run_shards_on(run, server);
    return shards > 0 ? run->demand.memory_bytes / run->client.shardings.shards * shards : 0;
}

void fps_table_run_lose_server(fps_table_run *run, const fps_server_entry *server)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    size_t index = index_of(run, server->id);
    if (index == FPS_MAX_SERVERS || run->shard_counts[index] == 0 || run->client.is_broken)
        return;
    run->lost_server = g_strdup(server->name);
    run->client.is_broken = true;
}

char *fps_table_run_breakage(fps_table_run *run)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    if (run->lost_server != NULL)
        return g_strdup_printf("server %s was lost", run->lost_server);
    return run->client.is_broken ? g_strdup("a server failed during a move of shards") : NULL;
}

bool fps_table_run_needs(fps_table_run *run, uint64_t server)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    size_t index = index_of(run, server);
    return run->is_moving ||
           (index < FPS_MAX_SERVERS && (run->shard_counts[index] > 0 || run->is_read[index]));
}

bool fps_table_run_snapshot(fps_table_run *run, uint64_t since, fps_table_snapshot *snapshot,
                            GError **error)
{
    g_autoptr(GMutexLocker) paused = g_mutex_locker_new(&run->pause_lock);
    g_mutex_lock(&run->lock);
    fps_owning_servers(&run->client, run->owners, run->is_read);
    g_mutex_unlock(&run->lock);
    return fps_table_client_snapshot_paused(
        &run->client, (struct fps_snapshot_request){.since = since}, snapshot, error);
}

void fps_table_run_release(fps_table_run *run, fps_table_snapshot *snapshot)
{
    fps_table_client_release(&run->client, snapshot);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    memset(run->is_read, 0, sizeof run->is_read);
}

bool fps_table_run_count_rows(fps_table_run *run, uint64_t *rows)
{
    size_t shards = run->client.shardings.shards;
    g_mutex_lock(&run->lock);
    g_autofree uint8_t *owners = g_memdup2(run->owners, shards);
    g_mutex_unlock(&run->lock);
    g_autofree uint8_t *wanted = g_malloc(shards);
    g_autoptr(GBytes) bytes = g_bytes_new_static(wanted, shards);
    struct fps_snapshot_request request = {run->id, .shards = bytes};
    bool owning[FPS_MAX_SERVERS];
    uint64_t total = 0;
    fps_owning_servers(&run->client, owners, owning);
    for (size_t index = 0; index < FPS_MAX_SERVERS; index++) {
        g_autoptr(fps_server_entry) server = owning[index] ? server_at(run, index) : NULL;
        struct fps_snapshot_reply reply = {0};
        for (size_t shard = 0; server != NULL && shard < shards; shard++)
            wanted[shard] = owners[shard] == index;
        if (server != NULL &&
            !(server->client != NULL
                  ? fps_client_call(server->client, FPS_TABLE_SNAPSHOT, &request, &reply,
                                    COUNTING_MS, NULL)
                  : fps_shard_registry_serve(run->server->shards, FPS_ROLE_ADMIN,
                                             FPS_TABLE_SNAPSHOT, &request, &reply, NULL)))
            return false;
        total += reply.rows;
    }
    *rows = total;
    return true;
}

/* Gives a server the place of one that the run has done with, or a new one. */
static size_t enrol(fps_table_run *run, struct fps_server_entry *server)
{
    size_t index = index_of(run, server->id);
    for (size_t free = 0; index == FPS_MAX_SERVERS && free < FPS_MAX_SERVERS; free++) {
        if (run->servers[free] != NULL &&
            (run->shard_counts[free] > 0 || run->is_read[free] || !run->servers[free]->is_dead))
            continue;
        g_clear_pointer(&run->servers[free], fps_server_entry_unref);
        run->servers[index = free] = g_atomic_rc_box_acquire(server);
    }
    return index;
}

/* Nothing moves while a server with shards is silent, since commits would wait for it. */
static bool choose_targets(fps_table_run *run, bool targets[FPS_MAX_SERVERS], bool *is_stopping)
{
    g_mutex_lock(&run->lock);
    bool healthy = true;
    uint64_t current = 0;
    for (size_t index = 0; index < FPS_MAX_SERVERS; index++) {
        if (run->shard_counts[index] == 0)
            continue;
        current = run->servers[index]->id;
        if (run->servers[index]->is_dead) /* as the shards were handed to it */
            run->client.is_broken = true;
        healthy &= fps_server_entry_answers(run->servers[index]);
        *is_stopping |= run->servers[index]->is_stopping;
    }
    g_mutex_unlock(&run->lock);
    g_autoptr(GPtrArray) chosen =
        fps_server_registry_choose(run->server->servers, run->demand, run, current);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
    memset(targets, 0, FPS_MAX_SERVERS * sizeof *targets);
    for (guint i = 0; i < chosen->len; i++)
        if (enrol(run, chosen->pdata[i]) < FPS_MAX_SERVERS)
            targets[enrol(run, chosen->pdata[i])] = true;
    if (chosen->len == 0 && *is_stopping)
        run->is_stranded = true;
    if (!healthy)
        run->generation = 0; /* so that it looks again */
    return healthy && chosen->len > 0 && !run->has_ended && !run->client.is_broken;
}

static bool next_move(fps_table_run *run, struct fps_shard_move *move, bool *is_stopping)
{
    bool targets[FPS_MAX_SERVERS];
    return choose_targets(run, targets, is_stopping) &&
           fps_plan_shard_move(&run->client, targets, move);
}

static void announce(const fps_table_run *run, size_t moved, const GError *error)
{
    const struct fps_open *definition = &run->client.definition;
    g_autofree char *table = run->table != NULL ? fps_table_reference(run->table, FPS_ADMIN) : NULL;
    g_autofree char *subject = table != NULL ? g_strdup_printf("table %s ", table) : g_strdup("");
    json_t *details = json_pack("{ss* ss* so}", "table", definition->name, "owner",
                                definition->owner, "shards", fps_json_count(moved));
    if (error != NULL)
        fps_catalog_service_event(run->server->catalog_service, run->job, "shard_move_failed",
                                  details, "%scannot move its shards: %s", subject, error->message);
    else
        fps_catalog_service_event(run->server->catalog_service, run->job, "shards_moved", details,
                                  "%smoved %zu shard%s to other servers", subject, moved,
                                  fps_plural(moved));
}

static void move_shards(G_GNUC_UNUSED void *self, void *data)
{
    g_autoptr(fps_table_run) run = data;
    g_autoptr(GError) error = NULL;
    size_t moved = 0;
    bool is_stopping = false;
    for (struct fps_shard_move move; error == NULL;) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->move_lock);
        if (!next_move(run, &move, &is_stopping))
            break;
        moved += fps_table_client_move(&run->client, &move, &error) ? move.count : 0;
        g_bytes_unref(move.shards);
    }
    if (error != NULL && is_stopping)
        run->is_stranded = true;
    if (!run->client.is_broken && (error != NULL ? !run->has_failed_move : moved > 0))
        announce(run, moved, error);
    stop_moving(run, error != NULL ? RETRY_SECONDS * FPS_US_PER_SECOND : 0);
}

void fps_table_run_rebalance(fps_table_run *run, uint64_t generation)
{
    g_mutex_lock(&run->lock);
    bool is_due =
        !run->is_moving && (generation != run->generation ||
                            (run->has_failed_move && g_get_monotonic_time() >= run->retry_us));
    run->is_moving |= is_due;
    run->generation = is_due ? generation : run->generation;
    g_mutex_unlock(&run->lock);
    if (is_due)
        fps_work_queue_post(run->server->blocking_queue, move_shards, NULL, fps_table_run_ref(run));
}
