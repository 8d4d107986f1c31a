/* A standing job and its client, which feeds its rounds, takes a table after each, and may have
 * questions answered from the tables in between. They are all on this server. */
#include "apps/app.h"
#include "common/base/clock.h"
#include "server/jobs/job_private.h"
#include "server/table/shard/shard_registry.h"

enum {
    PATIENCE_LEASES = 6
};

static void forget_tables(struct fps_stream_state *trough)
{
    for (size_t t = 0; t < FPS_MAX_TABLES; t++)
        g_clear_pointer(&trough->tables[t], g_bytes_unref);
    trough->run = 0;
}

void fps_stream_state_clear(struct fps_stream_state *trough)
{
    fps_long_polls_refuse_all(&trough->polls, FPS_NOT_FOUND, "the job has ended");
    forget_tables(trough);
}

/* NULL if the round is no longer open. */
static GBytes *read_table(const fps_live_job *job, size_t table, uint64_t round)
{
    struct fps_sharding cut = fps_table_sharding(&job->order->plan.tables.at[table]);
    g_autoptr(GByteArray) cells = g_byte_array_new();
    for (uint64_t shard = 0; shard < cut.shards; shard++) {
        struct fps_pull pull = {job->run_id, round,
                                .ranges = {&(struct fps_range){table, .shard = shard}, 1}};
        struct fps_chunk_batch parcel = {0};
        bool ok = fps_shard_registry_serve(job->owner->server->holdings, FPS_TABLE_PULL, &pull,
                                           &parcel, NULL);
        FPS_EACH (piece, parcel.pieces)
            g_byte_array_append(cells, g_bytes_get_data(piece->data, NULL),
                                (guint)g_bytes_get_size(piece->data));
        fps_chunk_batch_clear(&parcel);
        if (!ok)
            return NULL;
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&cells));
}

/* While a round is being committed, the tables of the one before will do. */
static bool has_tables(fps_live_job *job)
{
    struct fps_stream_state *trough = &job->trough;
    const struct fps_progress *progress =
        job->stage == FPS_JOB_ACTIVE ? fps_run_progress(job->run) : NULL;
    if (progress == NULL || progress->phase != FPS_RUN_RUNNING ||
        (trough->run == job->run_id && trough->round == progress->driver.rounds))
        return progress != NULL && trough->run == job->run_id;
    forget_tables(trough);
    const struct fps_plan *plan = &job->order->plan;
    for (size_t t = 0; t < plan->tables.count; t++)
        if (plan->tables.at[t].in_model &&
            (trough->tables[t] = read_table(job, t, progress->driver.rounds)) == NULL)
            return false;
    trough->run = job->run_id;
    trough->round = progress->driver.rounds;
    return true;
}

bool fps_job_try_batch(void *self, fps_request *request, bool last_chance)
{
    fps_live_job *job = self;
    const struct fps_stream_batch *asked = request->body;
    bool is_open = has_tables(job);
    bool has_moved = is_open && job->trough.round != asked->round;
    if (!has_moved && !last_chance)
        return false;
    if (!is_open || (!has_moved && fps_run_lacks_workers(job->run))) {
        g_autoptr(json_t) summary = job->stage != FPS_JOB_ENDED ? fps_live_job_summary(job) : NULL;
        fps_request_refuse(request, FPS_STALE, "its job waits for %s",
                           fps_json_text_at(summary, "waiting_for"));
        return true;
    }
    fps_request_reply(request, &(struct fps_stream_batch){
                                   .round = job->trough.round,
                                   .data = has_moved ? job->trough.tables[asked->table] : NULL,
                                   .is_fed = !fps_run_awaits_input(job->run)});
    return true;
}

struct question {
    fps_request *request;
    fps_submitted_job *order;
    uint64_t round;
    GBytes *tables[FPS_MAX_TABLES];
};

static void answer(G_GNUC_UNUSED void *self, void *data)
{
    g_autofree struct question *question = data;
    g_autoptr(fps_submitted_job) order = question->order;
    GError *error = NULL;
    g_autoptr(GBytes) reply =
        order->job->app->answer(order->job, &order->plan, question->tables,
                                ((struct fps_stream_batch *)question->request->body)->data, &error);
    fps_request_finish(question->request,
                       &(struct fps_stream_batch){.round = question->round, .data = reply}, error);
    for (size_t t = 0; t < FPS_MAX_TABLES; t++)
        g_bytes_unref(question->tables[t]);
}

static void take_question(fps_live_job *job, fps_request *request)
{
    if (!has_tables(job)) {
        fps_request_refuse(request, FPS_STALE, "the job is not running");
        return;
    }
    struct question *question = g_new(struct question, 1);
    *question =
        (struct question){request, fps_submitted_job_ref(job->order), .round = job->trough.round};
    for (size_t t = 0; t < FPS_MAX_TABLES; t++)
        if (job->trough.tables[t] != NULL)
            question->tables[t] = g_bytes_ref(job->trough.tables[t]);
    fps_work_queue_post(job->owner->server->errand_lane, answer, NULL, question);
}

void fps_live_job_serve_client(fps_live_job *job, fps_request *request)
{
    const struct fps_stream_batch *asked = request->body;
    job->trough.called_us = g_get_monotonic_time();
    if (request->method == FPS_JOB_ASK) {
        take_question(job, request);
    } else if (asked->table >= job->order->plan.tables.count) {
        fps_request_refuse(request, FPS_INVALID, "the job has no such table");
    } else {
        if (g_bytes_get_size(asked->data) > 0 && has_tables(job) &&
            job->trough.round == asked->round)
            fps_job_step(job, (struct fps_event){FPS_BATCH_ARRIVED, .feed = asked->data});
        fps_long_polls_serve(&job->trough.polls, request, asked->wait_ms);
    }
}

void fps_job_expire_stream(fps_live_job *job, int64_t now_us)
{
    fps_long_polls_expire(&job->trough.polls, now_us);
    double patience = PATIENCE_LEASES * job->owner->server->config->lease_seconds;
    if (job->order->plan.stands && job->stage != FPS_JOB_ENDED &&
        fps_seconds(now_us - job->trough.called_us) > patience)
        fps_live_job_cancel(job, "because its stream has gone");
}
