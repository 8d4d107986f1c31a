/* The simulated coordinator: the product's fps_run, with a simulated network between it and all
 * shards. */
#include "common/base/clock.h"
#include "tests/sim/sim_private.h"
#include "tests/support/support.h"

static void answer_polls(sim *cluster, struct sim_worker *worker, bool tasks, bool prefetches)
{
    const struct fps_task *task = tasks && worker->task_poll.caller != NULL
                                      ? fps_run_task(cluster->run, worker->id, cluster->now_us)
                                      : NULL;
    if (task != NULL) {
        sim_reply(cluster, &worker->task_poll, FPS_OK, task);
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

static void on_shard_reply(sim *cluster, struct sim_caller *caller, enum fps_status status,
                           GBytes *body)
{
    if (status != FPS_OK)
        ck_abort_msg("seed %" G_GUINT64_FORMAT ": %s failed", cluster->options.seed,
                     fps_methods[caller->method].name);
    bool is_snapshot = caller->method == FPS_SHARD_SNAPSHOT;
    struct fps_commit_reply *reply = &cluster->commit_replies[caller - cluster->committers];
    fps_list_clear(reply->optimizer_stats);
    g_assert(is_snapshot || fps_wire_decode(&fps_commit_reply_schema, body, NULL, reply, NULL));
    if (--cluster->pending_replies > 0)
        return;
    struct fps_checkpoint_meta meta = fps_run_checkpoint_meta(cluster->run);
    struct fps_optimizer_stats stats;
    g_assert(is_snapshot ||
             fps_optimizer_stats_sum(cluster->plan, &meta.driver.step, cluster->commit_replies,
                                     cluster->shard_client.count, &stats, NULL));
    if (is_snapshot) {
        fps_driver_clear(&cluster->snapshot_meta.driver);
        cluster->snapshot_meta = meta;
        cluster->snapshot_meta.driver = fps_driver_copy(&meta.driver);
        cluster->shard_op = SIM_CHECKPOINT;
    }
    sim_step(cluster, (struct fps_event){is_snapshot ? FPS_SNAPSHOT_TAKEN : FPS_COMMITTED,
                                         .round = meta.driver.rounds, .optimizer_stats = &stats});
}

static void call_servers(sim *cluster, const struct fps_actions *actions)
{
    struct fps_run_query snapshot = {cluster->run_id,
                                     fps_run_progress(cluster->run)->driver.rounds};
    for (size_t s = 0; s < cluster->shard_client.count; s++) {
        struct sim_caller *caller = &cluster->committers[s];
        caller->on_reply = on_shard_reply;
        caller->server = cluster->shard_group[s];
        cluster->pending_replies++;
        if (!actions->snapshot)
            actions->commits.at[s].run = cluster->run_id;
        sim_call(cluster, caller, actions->snapshot ? FPS_SHARD_SNAPSHOT : FPS_SHARD_COMMIT,
                 actions->snapshot ? (void *)&snapshot : &actions->commits.at[s]);
    }
}

static void handle_phase(sim *cluster)
{
    const struct fps_progress *progress = fps_run_progress(cluster->run);
    unsigned interval = cluster->options.checkpoint_rounds;
    if (progress->phase == FPS_RUN_LOST) {
        sim_restart_run(cluster);
    } else if (progress->phase == FPS_RUN_FINISHED) {
        cluster->active = false;
        cluster->shard_op = SIM_SAVE;
    } else if (interval > 0 && !cluster->checkpointing &&
               progress->driver.rounds >= cluster->checkpoint_round + interval) {
        cluster->checkpointing = true;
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
    if (actions.commits.count > 0 || actions.snapshot)
        call_servers(cluster, &actions);
    for (size_t w = 0; (actions.new_tasks || actions.new_prefetches) && w < cluster->workers->len;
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

void sim_serve(sim *cluster, const struct sim_message *request)
{
    fps_shard_registry *registry = cluster->servers.at[request->server].registry;
    if (registry == NULL)
        return;
    const struct fps_wire_schema *schema = fps_methods[request->method].request;
    g_autofree void *body = g_malloc0(schema->size_bytes);
    g_autoptr(GError) error = NULL;
    const struct fps_wire_schema *reply_schema = fps_methods[request->method].reply;
    g_autofree void *reply = g_malloc0(reply_schema != NULL ? reply_schema->size_bytes : 0);
    if (!fps_wire_decode(schema, request->body, NULL, body, &error))
        ck_abort_msg("%s", error->message);
    if (request->method != FPS_TASK_NEXT && request->method != FPS_UNIT_NEXT) {
        fps_shard_registry_serve(registry, request->method, body, reply, &error);
        sim_reply(cluster, request, fps_error_status(error), reply);
    } else if (cluster->active && *(const uint64_t *)body == cluster->run_id) {
        /* Both poll requests begin with the run id. */
        serve_poll(cluster, request, body);
    } else {
        sim_reply(cluster, request, FPS_STALE, NULL);
    }
    if (reply != NULL)
        fps_wire_clear(reply_schema, reply);
    fps_wire_clear(schema, body);
}

void sim_restart_run(sim *cluster)
{
    FPS_EACH (server, cluster->servers)
        if (server->registry != NULL)
            fps_shard_registry_close(server->registry, cluster->run_id);
    for (size_t s = 0; s < SIM_MAX_SERVERS; s++) {
        sim_cancel_call(&cluster->committers[s]);
        fps_list_clear(cluster->commit_replies[s].optimizer_stats);
    }
    fps_driver_clear(&cluster->snapshot_meta.driver);
    cluster->history.restarts += cluster->run_id != 0;
    cluster->run_id = cluster->pending_replies = 0;
    cluster->active = cluster->checkpointing = false;
    cluster->shard_op = cluster->servers.at[0].registry != NULL ? SIM_OPEN : SIM_NO_SHARD_OP;
}

void sim_clear_run(sim *cluster)
{
    FPS_EACH (record, cluster->history.rounds)
        fps_list_clear(record->attempts);
    fps_list_clear(cluster->history.rounds);
    fps_list_clear(cluster->history.notices);
    g_clear_pointer(&cluster->run, fps_run_free);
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
    cluster->run = fps_run_new(cluster->job->job, cluster->plan, cluster->shard_client.count, from);
    fps_run_replay(cluster->run, cluster->options.replay_log);
    cluster->active = true;
    for (size_t w = 0; w < cluster->workers->len; w++)
        sim_register_worker(cluster, cluster->workers->pdata[w]);
    sim_step(cluster, (struct fps_event){.type = FPS_WORKERS_KNOWN});
}
