/* A streaming job and its client, which sends a batch for each round, receives a table after each,
 * and may query the tables in between. All the job's tables are on this server. */
#include "apps/app.h"
#include "common/base/clock.h"
#include "server/jobs/job_private.h"
#include "server/table/shard_registry.h"

enum {
    CLIENT_TIMEOUT_LEASES = 6
};

static void clear_tables(struct fps_stream_state *stream)
{
    for (size_t t = 0; t < FPS_MAX_TABLES; t++)
        g_clear_pointer(&stream->tables[t], g_bytes_unref);
    stream->run = 0;
}

void fps_stream_state_clear(struct fps_stream_state *stream)
{
    fps_long_polls_refuse_all(&stream->polls, FPS_NOT_FOUND, "the job has ended");
    clear_tables(stream);
}

/* NULL if the round is no longer open. */
static GBytes *read_table(const fps_live_job *job, size_t table, uint64_t round)
{
    g_autoptr(GByteArray) cells = g_byte_array_new();
    const struct fps_sharding *sharding =
        &fps_job_tables_run(job->tables)->client.shardings.at[table];
    for (uint64_t shard = 0; shard < sharding->shards; shard++) {
        struct fps_chunk whole = {table, shard, .count = fps_shard_rows(sharding, shard)};
        struct fps_pull pull = {job->run_id, round, .chunks = {&whole, 1}};
        struct fps_rows_reply reply = {0};
        bool ok = fps_shard_registry_serve(job->owner->server->shards, FPS_ROLE_ADMIN,
                                           FPS_TABLE_PULL, &pull, &reply, NULL);
        FPS_EACH (chunk, reply.chunks)
            g_byte_array_append(cells, fps_data_of(chunk->data), (guint)fps_size_of(chunk->data));
        fps_chunks_clear(&reply.chunks);
        if (!ok)
            return NULL;
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&cells));
}

/* While a round is being committed, the tables of the one before will do. */
static bool has_tables(fps_live_job *job)
{
    struct fps_stream_state *stream = &job->stream;
    const struct fps_progress *progress =
        job->stage == FPS_JOB_ACTIVE ? fps_run_progress(job->run) : NULL;
    if (progress == NULL || progress->phase != FPS_RUN_RUNNING ||
        (stream->run == job->run_id && stream->round == progress->driver.rounds))
        return progress != NULL && stream->run == job->run_id;
    clear_tables(stream);
    const struct fps_plan *plan = &job->submitted->plan;
    for (size_t t = 0; t < plan->tables.count; t++)
        if (plan->tables.at[t].in_model &&
            (stream->tables[t] = read_table(job, t, progress->driver.rounds)) == NULL)
            return false;
    stream->run = job->run_id;
    stream->round = progress->driver.rounds;
    return true;
}

bool fps_job_try_batch(void *self, fps_request *request, bool last_chance)
{
    fps_live_job *job = self;
    const struct fps_stream_batch *asked = request->body;
    bool is_open = has_tables(job);
    bool has_moved = is_open && job->stream.round != asked->round;
    if (!has_moved && !last_chance)
        return false;
    if (!is_open || (!has_moved && fps_run_lacks_workers(job->run))) {
        g_autoptr(json_t) summary = job->stage != FPS_JOB_ENDED ? fps_live_job_summary(job) : NULL;
        fps_request_refuse(request, FPS_STALE, "its job waits for %s",
                           fps_json_text_at(summary, "waiting_for"));
        return true;
    }
    fps_request_reply(request, &(struct fps_stream_batch){
                                   .round = job->stream.round,
                                   .data = has_moved ? job->stream.tables[asked->table] : NULL,
                                   .has_batch = !fps_run_awaits_input(job->run)});
    return true;
}

struct query {
    fps_request *request;
    fps_submitted_job *submitted;
    uint64_t round;
    GBytes *tables[FPS_MAX_TABLES];
};

static void answer_query(G_GNUC_UNUSED void *self, void *data)
{
    g_autofree struct query *query = data;
    g_autoptr(fps_submitted_job) submitted = query->submitted;
    GError *error = NULL;
    g_autoptr(GBytes) reply = submitted->job->app->answer(
        submitted->job, &submitted->plan, query->tables,
        ((struct fps_stream_batch *)query->request->body)->data, &error);
    fps_request_finish(query->request,
                       &(struct fps_stream_batch){.round = query->round, .data = reply}, error);
    for (size_t t = 0; t < FPS_MAX_TABLES; t++)
        g_bytes_unref(query->tables[t]);
}

static void start_query(fps_live_job *job, fps_request *request)
{
    if (!has_tables(job)) {
        fps_request_refuse(request, FPS_STALE, "the job is not running");
        return;
    }
    struct query *query = g_new(struct query, 1);
    *query =
        (struct query){request, fps_submitted_job_ref(job->submitted), .round = job->stream.round};
    for (size_t t = 0; t < FPS_MAX_TABLES; t++)
        if (job->stream.tables[t] != NULL)
            query->tables[t] = g_bytes_ref(job->stream.tables[t]);
    fps_work_queue_post(job->owner->server->blocking_queue, answer_query, NULL, query);
}

void fps_live_job_serve_client(fps_live_job *job, fps_request *request)
{
    const struct fps_stream_batch *asked = request->body;
    job->stream.called_us = g_get_monotonic_time();
    if (request->method == FPS_JOB_ASK) {
        start_query(job, request);
    } else if (asked->table >= job->submitted->plan.tables.count) {
        fps_request_refuse(request, FPS_INVALID, "the job has no such table");
    } else {
        if (g_bytes_get_size(asked->data) > 0 && has_tables(job) &&
            job->stream.round == asked->round)
            fps_job_step(job, (struct fps_event){FPS_BATCH_ARRIVED, .batch = asked->data});
        fps_long_polls_serve(&job->stream.polls, request, asked->wait_ms);
    }
}

void fps_job_expire_stream(fps_live_job *job, int64_t now_us)
{
    fps_long_polls_expire(&job->stream.polls, now_us);
    double timeout_seconds = CLIENT_TIMEOUT_LEASES * job->owner->server->config->lease_seconds;
    if (job->submitted->plan.is_streaming && job->stage != FPS_JOB_ENDED &&
        fps_seconds(now_us - job->stream.called_us) > timeout_seconds)
        fps_live_job_cancel(job, "because its stream has gone", NULL);
}
