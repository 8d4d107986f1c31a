#include "server/table/shard/shard_client.h"

#include "common/base/parallel.h"

enum {
    MAX_RANGES_PER_READ = 1024 /* shards or states in one read */
};

struct broadcast {
    const struct fps_shard_client *client;
    enum fps_method method;
    void *requests;
    size_t stride_bytes;              /* 0 if all get the same */
    struct fps_commit_reply *replies; /* by server, if it is a commit */
};

static bool call_one(void *context, size_t server, G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct broadcast *all = context;
    return all->client->call(all->client->self, server, all->method,
                             (char *)all->requests + server * all->stride_bytes,
                             all->replies != NULL ? &all->replies[server] : NULL, error);
}

static bool call_all(struct broadcast all, GError **error)
{
    size_t count = all.client->count;
    return fps_parallel_for(count, all.client->serial ? 1 : (unsigned)count, call_one, &all, error);
}

bool fps_shard_client_open(const struct fps_shard_client *shard_client, uint64_t round,
                           GError **error)
{
    g_autoptr(GBytes) plan = fps_plan_encode(shard_client->plan);
    g_autofree struct fps_shard_open_request *requests =
        g_new(struct fps_shard_open_request, shard_client->count);
    for (size_t server = 0; server < shard_client->count; server++)
        requests[server] = (struct fps_shard_open_request){shard_client->run, round, plan, server,
                                                           shard_client->count};
    return call_all(
        (struct broadcast){shard_client, FPS_SHARD_OPEN, requests, sizeof *requests, NULL}, error);
}

bool fps_shard_client_load(struct fps_shard_client *shard_client,
                           const struct fps_chunk_batch *batch, GError **error)
{
    if (!fps_chunk_batch_check(batch, shard_client->plan, error))
        return false;
    g_autofree struct fps_chunk_batch *shares = g_new0(struct fps_chunk_batch, shard_client->count);
    fps_chunk_batch_split(batch, shard_client->plan, shard_client->count, shares);
    bool ok = true;
    for (size_t server = 0; server < shard_client->count; server++) {
        if (ok && shares[server].chunks.count + shares[server].states.count > 0) {
            struct fps_push load = {.run = shard_client->run,
                                    .sequence = shard_client->loads[server]++,
                                    .batch = shares[server]};
            ok = shard_client->call(shard_client->self, server, FPS_SHARD_LOAD, &load, NULL, error);
        }
        fps_chunk_batch_clear(&shares[server]);
    }
    return ok;
}

bool fps_shard_client_load_table(struct fps_shard_client *shard_client, size_t table, GBytes *cells,
                                 GError **error)
{
    const struct fps_table *shape = &shard_client->plan->tables.at[table];
    size_t size_bytes = g_bytes_get_size(cells);
    if (size_bytes != fps_table_bytes(shape))
        return fps_fail(error, FPS_INVALID, "the first rows of table \"%s\" have the wrong size",
                        shape->name);
    for (size_t offset = 0; offset < size_bytes; offset += FPS_MAX_PAYLOAD_BYTES) {
        g_autoptr(GBytes) data =
            g_bytes_new_from_bytes(cells, offset, MIN(size_bytes - offset, FPS_MAX_PAYLOAD_BYTES));
        struct fps_chunk chunk = {table, offset / fps_cell_bytes(shape), FPS_RAW, .data = data};
        if (!fps_shard_client_load(shard_client, &(struct fps_chunk_batch){.chunks = {&chunk, 1}},
                                   error))
            return false;
    }
    return true;
}

bool fps_optimizer_stats_sum(const struct fps_plan *plan, const struct fps_step *step,
                             const struct fps_commit_reply *replies, size_t servers,
                             struct fps_optimizer_stats *stats, GError **error)
{
    size_t table = fps_step_gradient_table(step),
           count = fps_optimizer_stats_count(&step->optimizer);
    uint64_t shards =
        table < plan->tables.count ? fps_table_sharding(&plan->tables.at[table]).shards : 0;
    *stats = (struct fps_optimizer_stats){0};
    for (uint64_t shard = 0; shard < shards; shard++) {
        const struct fps_commit_reply *reply = &replies[fps_shard_owner(table, shard, servers)];
        size_t first = shard / servers * count;
        if (reply->optimizer_stats.count < first + count)
            return fps_fail(error, FPS_FAILED, "a server did not say what its optimizer measured");
        for (size_t i = 0; i < count; i++)
            stats->all[i] += reply->optimizer_stats.at[first + i];
    }
    return true;
}

bool fps_shard_client_commit(const struct fps_shard_client *shard_client,
                             struct fps_commit *commits, struct fps_optimizer_stats *stats,
                             GError **error)
{
    g_autofree struct fps_commit_reply *replies =
        g_new0(struct fps_commit_reply, shard_client->count);
    for (size_t server = 0; server < shard_client->count; server++)
        commits[server].run = shard_client->run;
    bool ok = call_all((struct broadcast){shard_client, FPS_SHARD_COMMIT, commits, sizeof *commits,
                                          replies},
                       error) &&
              fps_optimizer_stats_sum(shard_client->plan, &commits->step, replies,
                                      shard_client->count, stats, error);
    for (size_t server = 0; server < shard_client->count; server++)
        fps_list_clear(replies[server].optimizer_stats);
    return ok;
}

bool fps_shard_client_broadcast(const struct fps_shard_client *shard_client, enum fps_method method,
                                uint64_t round, GError **error)
{
    return call_all(
        (struct broadcast){shard_client, method,
                           .requests = &(struct fps_run_query){shard_client->run, round}},
        error);
}

/* Replaces `batch` with the answer to `pull`, which it clears. */
static bool read_from(const struct fps_shard_client *shard_client, size_t server,
                      struct fps_pull *pull, struct fps_chunk_batch *batch, GError **error)
{
    fps_chunk_batch_clear(batch);
    pull->run = shard_client->run;
    bool ok = shard_client->call(shard_client->self, server, FPS_SHARD_READ, pull, batch, error) &&
              fps_chunk_batch_check(batch, shard_client->plan, error);
    fps_wire_clear(&fps_pull_schema, pull);
    return ok;
}

/* What one server has sent of a table. */
struct buffer {
    struct fps_chunk_batch batch;
    size_t next;
};

static bool refill(const struct fps_shard_client *shard_client, struct fps_pull pull,
                   struct fps_range range, uint64_t shards, struct buffer *buffer, GError **error)
{
    size_t server = fps_shard_owner(range.table, range.shard, shard_client->count);
    for (; range.shard < shards && pull.ranges.count < MAX_RANGES_PER_READ;
         range.shard += shard_client->count)
        *fps_list_add(pull.ranges) = range;
    buffer->next = 0;
    return read_from(shard_client, server, &pull, &buffer->batch, error);
}

static bool emit_shard(const struct fps_table *shape, const struct fps_sharding *sharding,
                       struct fps_range range, struct buffer *buffer, struct fps_sink sink,
                       GError **error)
{
    struct fps_chunk *chunk =
        buffer->next < buffer->batch.chunks.count ? &buffer->batch.chunks.at[buffer->next++] : NULL;
    if (chunk == NULL || chunk->table != range.table || chunk->slot != range.slot ||
        chunk->first != range.shard * sharding->shard_cells ||
        fps_chunk_cells(chunk, shape) != fps_shard_cells(shape, sharding, range.shard))
        return fps_fail(error, FPS_FAILED, "a server sent the wrong shard of table \"%s\"",
                        shape->name);
    return sink.take(sink.self, &(struct fps_chunk_batch){.chunks = {chunk, 1}}, error);
}

bool fps_shard_client_read_table(const struct fps_shard_client *shard_client, uint64_t round,
                                 size_t table, uint64_t slot, struct fps_sink sink, GError **error)
{
    const struct fps_table *shape = &shard_client->plan->tables.at[table];
    struct fps_sharding sharding = fps_table_sharding(shape);
    g_autofree struct buffer *buffers = g_new0(struct buffer, shard_client->count);
    bool ok = true;
    for (struct fps_range range = {.table = table, .slot = slot};
         ok && range.shard < sharding.shards; range.shard++) {
        struct buffer *buffer = &buffers[fps_shard_owner(table, range.shard, shard_client->count)];
        if (buffer->next == buffer->batch.chunks.count)
            ok = refill(shard_client, (struct fps_pull){.round = round}, range, sharding.shards,
                        buffer, error);
        ok = ok && emit_shard(shape, &sharding, range, buffer, sink, error);
    }
    for (size_t server = 0; server < shard_client->count; server++)
        fps_chunk_batch_clear(&buffers[server].batch);
    return ok;
}

/* Moves `next` past the states that a server has sent, which must start at `next`. */
static bool advance_states(const struct fps_chunk_batch *batch, size_t servers,
                           struct fps_state_range *next, GError **error)
{
    bool fits = batch->states.count > 0;
    FPS_EACH (state, batch->states) {
        fits = fits && state->unit == next->unit && state->offset == next->offset;
        next->offset += g_bytes_get_size(state->data);
        if (next->offset == state->size_bytes)
            *next = (struct fps_state_range){next->unit + servers, 0};
    }
    return fits || fps_fail(error, FPS_FAILED, "a server sent the wrong unit's state");
}

bool fps_shard_client_read_states(const struct fps_shard_client *shard_client, uint64_t round,
                                  struct fps_sink sink, GError **error)
{
    size_t units = shard_client->plan->units.count;
    struct fps_chunk_batch batch = {0};
    bool ok = true;
    for (uint64_t first = 0; first < shard_client->count; first++) {
        for (struct fps_state_range next = {first, 0}; ok && next.unit < units;) {
            struct fps_pull pull = {.round = round};
            for (struct fps_state_range range = next;
                 range.unit < units && pull.states.count < MAX_RANGES_PER_READ;
                 range = (struct fps_state_range){range.unit + shard_client->count, 0})
                *fps_list_add(pull.states) = range;
            ok = read_from(shard_client, fps_state_owner(first, shard_client->count), &pull, &batch,
                           error) &&
                 advance_states(&batch, shard_client->count, &next, error) &&
                 sink.take(sink.self, &batch, error);
        }
    }
    fps_chunk_batch_clear(&batch);
    return ok;
}
