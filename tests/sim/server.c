/* The simulated server: the product's run and shards, with a network between the two. */
#include "common/clock.h"
#include "tests/sim/sim_private.h"
#include "tests/support/support.h"

#define LEASE_SECONDS 1.0

static struct sim_worker *worker_at(const sim *cluster, size_t index)
{
    return cluster->workers->pdata[index];
}

static void answer_polls(sim *cluster, struct sim_worker *worker, bool tasks, bool fetches)
{
    const struct fps_task *task = tasks && worker->held_task.caller != NULL
                                      ? fps_run_task(cluster->run, worker->id, cluster->now_us)
                                      : NULL;
    if (task != NULL) {
        sim_reply(cluster, &worker->held_task, FPS_OK, task);
        worker->held_task.caller = NULL;
    }
    struct fps_units wanted = {0};
    if (fetches && worker->held_fetch.caller != NULL)
        fps_run_wanted(cluster->run, worker->id, &wanted);
    if (wanted.units.count > 0) {
        sim_reply(cluster, &worker->held_fetch, FPS_OK, &wanted);
        worker->held_fetch.caller = NULL;
    }
    fps_list_clear(wanted.units);
}

static void start_run(sim *cluster);

static void step(sim *cluster, struct fps_event event)
{
    struct fps_actions actions = {0};
    struct sim_history *history = &cluster->history;
    event.now_us = cluster->now_us;
    double began = fps_thread_seconds();
    fps_run_step(cluster->run, &event, &actions);
    history->longest_step_seconds =
        MAX(history->longest_step_seconds, fps_thread_seconds() - began);
    if (actions.has_commit) {
        fps_list_clear(cluster->commit.accepted);
        cluster->commit = actions.commit;
        actions.commit = (struct fps_commit){0};
        sim_call(cluster, &cluster->committer, SIM_COMMIT,
                 &(struct fps_push){.run = cluster->run_id, .round = cluster->commit.round});
    }
    for (size_t w = 0; (actions.new_tasks || actions.new_fetches) && w < cluster->workers->len; w++)
        answer_polls(cluster, worker_at(cluster, w), actions.new_tasks, actions.new_fetches);
    if (actions.has_record) {
        *fps_list_add(history->rounds) = actions.record;
        actions.record = (struct fps_round_record){0};
    }
    FPS_EACH (notice, actions.notices.list)
        *fps_list_add(history->notices) = *notice;
    fps_actions_clear(&actions);
    if (fps_run_progress(cluster->run)->phase == FPS_LOST) {
        history->restarts++;
        start_run(cluster);
    }
}

static void on_committed(sim *cluster, G_GNUC_UNUSED struct sim_caller *caller,
                         enum fps_status status, GBytes *body)
{
    struct fps_reply_header reply = {0};
    fps_wire_decode(&fps_reply_header_schema, body, NULL, &reply, NULL);
    g_autofree char *message = reply.message;
    step(cluster, (struct fps_event){.type = FPS_COMMITTED,
                                     .round = cluster->commit.round,
                                     .error = status != FPS_OK ? message : NULL});
}

static void serve_commit(sim *cluster, const struct sim_message *request,
                         const struct fps_push *named)
{
    /* A late copy names a round that is over, and the shards must see that for themselves. */
    struct fps_commit commit = cluster->commit;
    commit.round = named->round;
    g_autoptr(GError) error = NULL;
    fps_shards_commit(cluster->shards, &commit, &error);
    sim_reply(cluster, request, fps_error_status(error),
              &(struct fps_reply_header){.message = error != NULL ? error->message : NULL});
}

static void serve_poll(sim *cluster, const struct sim_message *request, const void *body)
{
    struct sim_worker *worker = request->caller->worker;
    bool for_task = request->method == FPS_TASK_NEXT;
    *(for_task ? &worker->held_task : &worker->held_fetch) = *request;
    const struct fps_task_request *asked = body;
    const struct fps_fetch_request *fetched = body;
    if (for_task && asked->report.attempt != 0)
        step(cluster, (struct fps_event){
                          .type = FPS_REPORTED, .worker = worker->id, .report = &asked->report});
    else if (!for_task && fetched->loaded.count > 0)
        step(cluster,
             (struct fps_event){.type = FPS_FETCHED, .worker = worker->id, .fetched = fetched});
    answer_polls(cluster, worker, for_task, !for_task);
}

void sim_serve(sim *cluster, const struct sim_message *request)
{
    const struct fps_schema *schema =
        request->method == SIM_COMMIT ? &fps_push_schema : fps_methods[request->method].request;
    g_autofree void *body = g_malloc0(schema->size_bytes);
    g_autoptr(GError) error = NULL;
    struct fps_parcel parcel = {0};
    if (!fps_wire_decode(schema, request->body, NULL, body, &error))
        ck_abort_msg("%s", error->message);
    if (*(const uint64_t *)body != cluster->run_id) { /* every request starts with its run */
        sim_reply(cluster, request, FPS_STALE, NULL);
    } else if (request->method == SIM_COMMIT) {
        serve_commit(cluster, request, body);
    } else if (request->method == FPS_TABLE_PULL) {
        fps_shards_pull(cluster->shards, body, &parcel, &error);
        sim_reply(cluster, request, fps_error_status(error), &parcel);
    } else if (request->method == FPS_TABLE_PUSH) {
        fps_shards_stage(cluster->shards, body, &error);
        sim_reply(cluster, request, fps_error_status(error), NULL);
    } else {
        serve_poll(cluster, request, body);
    }
    fps_parcel_clear(&parcel);
    fps_wire_clear(schema, body);
}

static void end_run(sim *cluster)
{
    FPS_EACH (record, cluster->history.rounds)
        fps_list_clear(record->attempts);
    fps_list_clear(cluster->history.rounds);
    fps_list_clear(cluster->history.notices);
    fps_list_clear(cluster->commit.accepted);
    sim_hang_up(&cluster->committer);
    g_clear_pointer(&cluster->run, fps_run_free);
    g_clear_pointer(&cluster->shards, fps_shards_free);
}

static void introduce(sim *cluster, struct sim_worker *worker)
{
    if (!worker->dead)
        sim_worker_join(cluster, worker);
    step(cluster, (struct fps_event){.type = FPS_WORKER_JOINED,
                                     .worker = worker->id,
                                     .name = worker->name,
                                     .threads = worker->threads});
}

static void start_run(sim *cluster)
{
    end_run(cluster);
    cluster->run_id = ++cluster->last_number;
    cluster->run = fps_run_new(cluster->job->job, cluster->plan);
    cluster->shards = direct_new_shards(cluster->job);
    for (size_t w = 0; w < cluster->workers->len; w++)
        if (!worker_at(cluster, w)->disowned)
            introduce(cluster, worker_at(cluster, w));
    step(cluster, (struct fps_event){.type = FPS_WORKERS_KNOWN});
}

static void free_worker(void *data)
{
    struct sim_worker *worker = data;
    sim_worker_clear(worker);
    g_free(worker->name);
    g_free(worker);
}

sim *sim_new(direct *job, struct sim_options options)
{
    sim *cluster = g_new(sim, 1);
    *cluster = (sim){
        .job = job,
        .plan = &job->draft->plan,
        .options = options,
        .random = fps_random_stream(options.seed, 0, 0),
        .events = g_sequence_new(NULL),
        .workers = g_ptr_array_new_with_free_func(free_worker),
        .committer.on_reply = on_committed,
    };
    return cluster;
}

void sim_free(sim *cluster)
{
    sim_forget_events(cluster);
    end_run(cluster);
    g_ptr_array_unref(cluster->workers);
    g_free(cluster);
}

size_t sim_add_worker(sim *cluster, double speed, unsigned threads)
{
    size_t index = cluster->workers->len;
    struct sim_worker worker = {.id = index + 1,
                                .name = g_strdup_printf("w%zu", index),
                                .speed = speed,
                                .threads = threads};
    g_ptr_array_add(cluster->workers, g_memdup2(&worker, sizeof worker));
    if (cluster->run != NULL)
        introduce(cluster, worker_at(cluster, index));
    return index;
}

void sim_set_speed(sim *cluster, size_t worker, double speed)
{
    worker_at(cluster, worker)->speed = speed;
}

static void disown(sim *cluster, void *data)
{
    struct sim_worker *worker = data;
    worker->disowned = true;
    step(cluster, (struct fps_event){.type = FPS_WORKER_LOST, .worker = worker->id});
}

void sim_disown(sim *cluster, size_t worker)
{
    disown(cluster, worker_at(cluster, worker));
}

void sim_kill(sim *cluster, size_t worker)
{
    worker_at(cluster, worker)->dead = true;
    sim_worker_clear(worker_at(cluster, worker));
    sim_after(cluster, LEASE_SECONDS, disown, worker_at(cluster, worker), NULL);
}

static bool is_running(sim *cluster)
{
    if (cluster->run == NULL)
        start_run(cluster);
    return fps_run_progress(cluster->run)->phase < FPS_FINISHED;
}

void sim_run_events(sim *cluster, uint64_t count)
{
    for (; is_running(cluster) && count > 0; count--)
        sim_next_event(cluster);
}

void sim_run_rounds(sim *cluster, uint64_t count)
{
    uint64_t goal = cluster->history.rounds.count + count;
    while (is_running(cluster) && cluster->history.rounds.count < goal)
        sim_next_event(cluster);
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
    for (size_t i = 0; i < fps_run_member_count(cluster->run); i++)
        if (fps_run_member(cluster->run, i).worker == worker_at(cluster, worker)->id)
            return fps_run_member(cluster->run, i).units;
    return 0;
}

GBytes *sim_table(const sim *cluster, size_t table)
{
    const struct fps_progress *progress = fps_run_progress(cluster->run);
    ck_assert_msg(progress->phase == FPS_FINISHED, "seed %" G_GUINT64_FORMAT ": %s",
                  cluster->options.seed, progress->error);
    return test_shards_table(cluster->shards, table);
}

const char *sim_model_digest(const sim *cluster)
{
    struct fps_digest tables[FPS_MOST_TABLES];
    for (size_t t = 0; t < cluster->plan->tables.count; t++) {
        g_autoptr(GBytes) cells = sim_table(cluster, t);
        tables[t] = fps_digest_of_bytes(cells);
    }
    struct fps_digest digest = fps_plan_model_digest(cluster->plan, tables);
    struct fps_digest_text text = fps_digest_text(&digest);
    return test_format("%s", text.hex);
}
