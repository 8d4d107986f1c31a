/* A named table's run: its portions on one set of servers, and the calls to them. */
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "server/cluster/server_registry.h"
#include "server/coordinator.h"
#include "server/table/named/keeper.h"
#include "server/table/shard/shard_registry.h"

enum {
    REJOIN_MS = 3000, /* that shard servers get to find a coordinator which has just started */
    LOOK_AGAIN_MS = 20,
    COUNTING_MS = 500,
};

static const struct fps_server_entry *member_at(const fps_table_run *run, size_t server)
{
    return run->members->pdata[server];
}

bool fps_table_run_call(fps_table_run *run, size_t server, enum fps_method method, void *request,
                        void *reply, GError **error)
{
    if (fps_server_registry_call(run->server, member_at(run, server), &run->broken, method, request,
                                 reply, error))
        return true;
    if (fps_error_status(*error) == FPS_UNREACHABLE)
        run->broken = run->ended = true;
    return false;
}

bool fps_table_run_includes(const fps_table_run *run, uint64_t member)
{
    for (guint i = 0; i < run->members->len; i++)
        if (member_at(run, i)->id == member)
            return true;
    return false;
}

static void clear_run(void *data)
{
    fps_table_run *run = data;
    fps_shard_registry_close(run->server->shards, run->id);
    fps_coordinator_release_servers(run->server->coordinator, run->id);
    g_ptr_array_unref(run->members);
    fps_cohort_clear(&run->cohort);
}

void fps_table_run_unref(fps_table_run *run)
{
    g_atomic_rc_box_release_full(run, clear_run);
}

/* Each table starts with another server, so that small ones are spread too. */
static void choose_servers(fps_table_run *run, const struct fps_manifest *manifest)
{
    int64_t until_us = run->server->started_us + REJOIN_MS * FPS_US_PER_MS;
    while ((run->members = fps_coordinator_claim_servers(run->server->coordinator, run->id))->len <
               manifest->servers &&
           g_get_monotonic_time() < until_us) {
        g_ptr_array_unref(run->members);
        g_usleep(LOOK_AGAIN_MS * FPS_US_PER_MS);
    }
    for (uint64_t turns = run->id / 2 % run->members->len; turns > 0; turns--)
        g_ptr_array_add(run->members, g_ptr_array_steal_index(run->members, 0));
}

struct restoring {
    fps_table_run *run;
    const fps_keeper *keeper;
    const struct flexps_spec *spec;
};

static bool restore_portion(void *context, size_t server, G_GNUC_UNUSED unsigned thread,
                            GError **error)
{
    const struct restoring *restoring = context;
    const struct fps_manifest *manifest = &restoring->keeper->manifest;
    fps_table_run *run = restoring->run;
    size_t servers = run->members->len;
    struct fps_portion_opening opening = {run->id, *restoring->spec, server, servers,
                                          manifest->rows};
    bool strewn = opening.spec.rows == 0 && manifest->servers != servers;
    bool ok = fps_table_run_call(run, server, FPS_PORTION_OPEN, &opening, NULL, error);
    for (size_t shard = strewn ? 0 : server; ok && shard < manifest->shards.count;
         shard += strewn ? 1 : servers) {
        if (!fps_digest_is_set(&manifest->shards.at[shard]))
            continue;
        g_autoptr(GBytes) data =
            fps_store_get(restoring->keeper->store, &manifest->shards.at[shard], NULL);
        if (data == NULL)
            return fps_fail(error, FPS_FAILED,
                            "shard %zu of its checkpoint is damaged or missing; restore %s from a "
                            "backup, or drop the table",
                            shard, restoring->keeper->folder);
        ok = fps_table_run_call(run, server, FPS_PORTION_LOAD,
                                &(struct fps_shard_image){run->id, shard, data, strewn}, NULL,
                                error);
    }
    return ok;
}

fps_table_run *fps_table_run_open(fps_keeper *keeper, const struct flexps_spec *spec,
                                  GError **error)
{
    g_autoptr(fps_table_run) run = g_atomic_rc_box_new0(fps_table_run);
    run->server = keeper->server;
    run->id = fps_unique_number();
    run->cohort =
        (struct fps_cohort){spec->sync, spec->staleness,
                            .lease_us = (int64_t)(run->server->config->lease_seconds * 1e6)};
    choose_servers(run, &keeper->manifest);
    return fps_parallel_for(run->members->len, run->members->len, restore_portion,
                            &(struct restoring){run, keeper, spec}, error)
               ? g_steal_pointer(&run)
               : NULL;
}

struct ending {
    fps_table_run *run;
    struct fps_round_end *end;
};

static bool commit_portion(void *context, size_t server, G_GNUC_UNUSED unsigned thread,
                           GError **error)
{
    const struct ending *ending = context;
    return fps_table_run_call(ending->run, server, FPS_PORTION_COMMIT, ending->end, NULL, error);
}

bool fps_table_run_end_round(fps_table_run *run, struct fps_round_end *end, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->turn);
    end->run = run->id;
    if (run->ended)
        return fps_fail(error, FPS_STALE, "the table is moving to other servers");
    if (fps_parallel_for(run->members->len, run->members->len, commit_portion,
                         &(struct ending){run, end}, error))
        return true;
    run->broken = run->ended = true; /* some servers may have applied it */
    return false;
}

/* It does not wait for a server that is slow to answer. */
static bool ask_quickly(fps_table_run *run, size_t server,
                        struct fps_portion_snapshot_request query,
                        struct fps_portion_snapshot *view)
{
    fps_client *client = member_at(run, server)->client;
    query.run = run->id;
    return client != NULL
               ? fps_client_call(client, FPS_PORTION_COUNT, &query, view, COUNTING_MS, NULL)
               : fps_shard_registry_serve(run->server->shards, FPS_PORTION_COUNT, &query, view,
                                          NULL);
}

void fps_table_run_seal(fps_table_run *run)
{
    for (guint i = 0; i < run->members->len; i++)
        ask_quickly(run, i, (struct fps_portion_snapshot_request){.refuse_clients = true},
                    &(struct fps_portion_snapshot){0});
}

bool fps_table_run_count_rows(fps_table_run *run, uint64_t *rows)
{
    uint64_t total = 0;
    for (guint i = 0; i < run->members->len; i++) {
        struct fps_portion_snapshot view = {0};
        if (!ask_quickly(run, i, (struct fps_portion_snapshot_request){0}, &view))
            return false;
        total += view.rows;
    }
    *rows = total;
    return true;
}
