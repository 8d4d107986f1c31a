/* The simulated coordinator: the product's fps_run, with a simulated network between it and all
 * shards. */
#include "common/base/clock.h"
#include "tests/sim/sim_private.h"
#include "tests/support/support.h"

static void answer_polls(sim *cluster, struct sim_worker *worker, bool tasks, bool prefetches)
{
    if (worker->push_poll.caller != NULL &&
        fps_run_may_push(cluster->run, worker->id, worker->push_attempt)) {
        sim_reply(cluster, &worker->push_poll, FPS_OK, &(struct fps_reservation){.granted = true});
        worker->push_poll.caller = NULL;
    }
    const struct fps_task *task = tasks && worker->task_poll.caller != NULL
                                      ? fps_run_task(cluster->run, worker->id, cluster->now_us)
                                      : NULL;
    if (task != NULL) {
        struct fps_task reply = *task;
        reply.map_version = cluster->tables->map.version;
        sim_reply(cluster, &worker->task_poll, FPS_OK, &reply);
        worker->task_poll.caller = NULL;
    }
    struct fps_prefetch_reply prefetch = {0};
    if (prefetches && worker->prefetch_poll.caller != NULL)
        fps_run_prefetch(cluster->run, worker->id, &prefetch);
    if (prefetch.units.count > 0 || prefetch.cancelled > worker->cancelled) {
        sim_reply(cluster, &worker->prefetch_poll, FPS_OK, &prefetch);
        worker->prefetch_poll.caller = NULL;
    }
    fps_list_clear(prefetch.units);
}

struct committing {
    struct sim_tables *tables;
    struct fps_commit commit;
};

static void commit(sim *cluster, void *data)
{
    g_autofree struct committing *work = data;
    struct fps_optimizer_stats stats;
    bool folds = work->commit.folds;
    cluster->history.folds += folds;
    if (sim_commit(work->tables, &work->commit, folds ? NULL : &stats))
        sim_step(cluster,
                 (struct fps_event){folds ? FPS_PUSHES_FOLDED : FPS_COMMITTED,
                                    .round = work->commit.round, .optimizer_stats = &stats});
    fps_wire_clear(&fps_commit_schema, &work->commit);
}

static void call_servers(sim *cluster, struct fps_actions *actions)
{
    if (actions->has_commit) {
        struct committing work = {cluster->tables, actions->commit};
        sim_spawn(cluster, commit, g_memdup2(&work, sizeof work));
        actions->commit = (struct fps_commit){0};
    }
    if (actions->snapshot)
        sim_spawn(cluster, sim_write_checkpoint, cluster->tables);
}

static void handle_phase(sim *cluster)
{
    const struct fps_progress *progress = fps_run_progress(cluster->run);
    unsigned interval = cluster->options.checkpoint_rounds;
    if (progress->phase == FPS_RUN_LOST) {
        sim_restart_run(cluster);
    } else if (progress->phase == FPS_RUN_FINISHED) {
        cluster->active = false;
        sim_spawn(cluster, sim_save_tables, cluster->tables);
    } else if (interval > 0 && !cluster->tables->is_checkpointing &&
               progress->driver.rounds >= cluster->checkpoint_round + interval) {
        cluster->tables->is_checkpointing = true;
        sim_step(cluster,
                 (struct fps_event){FPS_CHECKPOINT_WANTED, .round = cluster->checkpoint_round});
    }
}

static void on_timer(sim *cluster, G_GNUC_UNUSED void *data)
{
    sim_step(cluster, (struct fps_event){.type = FPS_TIMER_FIRED});
}

void sim_step(sim *cluster, struct fps_event event)
{
    if (!cluster->active)
        return;
    struct fps_actions actions = {0};
    struct sim_history *history = &cluster->history;
    event.now_us = cluster->now_us;
    double began = fps_thread_seconds();
    fps_run_step(cluster->run, &event, &actions);
    history->longest_step_seconds =
        MAX(history->longest_step_seconds, fps_thread_seconds() - began);
    call_servers(cluster, &actions);
    for (size_t w = 0; (actions.new_tasks || actions.new_prefetches || actions.new_grants) &&
                       w < cluster->workers->len;
         w++)
        answer_polls(cluster, cluster->workers->pdata[w], actions.new_tasks,
                     actions.new_prefetches);
    if (actions.timer_us != 0)
        sim_after(cluster, fps_seconds(actions.timer_us - cluster->now_us + 1), on_timer, NULL,
                  NULL);
    if (actions.has_record) {
        *fps_list_add(history->rounds) = actions.record;
        actions.record = (struct fps_round_record){0};
    }
    FPS_EACH (notice, actions.notices.list)
        *fps_list_add(history->notices) = *notice;
    fps_actions_clear(&actions);
    handle_phase(cluster);
}

static void serve_poll(sim *cluster, const struct sim_message *request, const void *body)
{
    struct sim_worker *worker = request->caller->worker;
    bool for_task = request->method == FPS_TASK_NEXT;
    *(for_task ? &worker->task_poll : &worker->prefetch_poll) = *request;
    const struct fps_task_request *task_request = body;
    const struct fps_prefetch_request *prefetch_request = body;
    if (!for_task)
        worker->cancelled = prefetch_request->cancelled;
    if (for_task && task_request->report.attempt != 0)
        sim_step(cluster, (struct fps_event){.type = FPS_REPORTED,
                                             .worker = worker->id,
                                             .report = &task_request->report});
    else if (!for_task &&
             (prefetch_request->loaded.count > 0 || prefetch_request->site.records > 0))
        sim_step(cluster, (struct fps_event){.type = FPS_FETCHED,
                                             .worker = worker->id,
                                             .fetched = prefetch_request});
    if (cluster->active)
        answer_polls(cluster, worker, for_task, !for_task);
}

static void serve_reservation(sim *cluster, const struct sim_message *request,
                              const struct fps_reservation *asked)
{
    struct sim_worker *worker = request->caller->worker;
    bool owning[FPS_MAX_SERVERS];
    const struct sim_tables *tables = cluster->tables;
    worker->push_poll = *request;
    worker->push_attempt = asked->attempt;
    sim_step(cluster,
             (struct fps_event){
                 FPS_PUSH_WANTED, .worker = worker->id, .reservation = asked,
                 .servers = fps_owning_servers(&tables->client, tables->client.owners, owning)});
    if (cluster->active)
        answer_polls(cluster, worker, false, false);
}

static void serve_table(sim *cluster, const struct sim_message *request, const void *body)
{
    fps_shard_registry *registry = cluster->servers.at[request->route.server].registry;
    struct sim_history *history = &cluster->history;
    union fps_table_reply reply;
    memset(&reply, 0, sizeof reply);
    g_autoptr(GError) error = NULL;
    fps_shard_registry_serve(registry, FPS_ROLE_ADMIN, request->method, body, &reply, &error);
    history->redirects += fps_error_status(error) == FPS_MOVED;
    history->max_server_bytes = MAX(history->max_server_bytes, fps_shard_registry_bytes(registry));
    sim_reply(cluster, request, fps_error_status(error), &reply);
    fps_wire_clear(fps_methods[request->method].reply, &reply);
}

/* A worker's requests all begin with the run. */
void sim_serve(sim *cluster, const struct sim_message *request)
{
    const struct fps_wire_schema *schema = fps_methods[request->method].request;
    g_autofree void *body = g_malloc0(schema->size_bytes);
    g_assert(fps_wire_decode(schema, request->body, NULL, body, NULL));
    if (cluster->servers.at[request->route.server].registry == NULL)
        sim_reply(cluster, request, FPS_UNREACHABLE, NULL);
    else if (request->method >= FPS_TABLE_PULL && request->method <= FPS_TABLE_SNAPSHOT)
        serve_table(cluster, request, body);
    else if (cluster->job == NULL)
        sim_serve_client(cluster, request, body);
    else if (!cluster->active || *(const uint64_t *)body != cluster->run_id)
        sim_reply(cluster, request, FPS_STALE, NULL);
    else if (request->method == FPS_RUN_MAP)
        sim_reply(cluster, request, FPS_OK, &cluster->tables->map);
    else if (request->method == FPS_TASK_RESERVE)
        serve_reservation(cluster, request, body);
    else
        serve_poll(cluster, request, body);
    fps_wire_clear(schema, body);
}

void sim_restart_run(sim *cluster)
{
    FPS_EACH (server, cluster->servers)
        if (server->registry != NULL)
            fps_shard_registry_close(server->registry, cluster->run_id);
    cluster->history.restarts += cluster->run_id != 0;
    cluster->run_id = 0;
    cluster->tables = NULL;
    cluster->active = false;
    sim_spawn(cluster, sim_open_tables, NULL);
}

void sim_clear_run(sim *cluster)
{
    FPS_EACH (record, cluster->history.rounds)
        fps_list_clear(record->attempts);
    fps_list_clear(cluster->history.rounds);
    fps_list_clear(cluster->history.notices);
    g_clear_pointer(&cluster->run, fps_run_free);
    fps_group_clear(&cluster->group);
}

void sim_register_worker(sim *cluster, struct sim_worker *worker)
{
    if (!cluster->active || worker->evicted)
        return;
    if (!worker->dead && worker->run != cluster->run_id)
        sim_worker_join(cluster, worker);
    sim_step(cluster, (struct fps_event){worker->drained ? FPS_WORKER_DRAINING : FPS_WORKER_JOINED,
                                         .worker = worker->id, .name = worker->name,
                                         .threads = worker->threads});
}

void sim_activate(sim *cluster, const struct fps_checkpoint_meta *from)
{
    sim_clear_run(cluster);
    cluster->active = true;
    cluster->group = (struct fps_group){cluster->spec.sync, .lease_us = INT64_MAX};
    if (cluster->job == NULL)
        return;
    cluster->run = fps_run_new(cluster->job->job, cluster->plan, from);
    fps_run_replay(cluster->run, cluster->options.replay_log);
    for (size_t w = 0; w < cluster->workers->len; w++)
        sim_register_worker(cluster, cluster->workers->pdata[w]);
    sim_step(cluster, (struct fps_event){.type = FPS_WORKERS_KNOWN});
}
