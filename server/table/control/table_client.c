#include "server/table/control/table_client.h"

#include "apps/lib/sort.h"
#include "common/base/parallel.h"
#include "proto/rpc/auth.h"

static void deal_shards(fps_table_client *client, size_t servers)
{
    client->owners = g_malloc(client->shardings.shards + 1);
    client->map_version = 1;
    for (size_t t = 0; t < client->shardings.count; t++) {
        struct fps_sharding *sharding = &client->shardings.at[t];
        sharding->name = client->names[t] = g_strdup(sharding->name);
        for (uint64_t s = 0; s < sharding->shards; s++)
            client->owners[sharding->first_shard + s] = (uint8_t)((t + s) % servers);
    }
}

void fps_table_client_init_job(fps_table_client *client, uint64_t run, const struct fps_plan *plan,
                               bool has_states, size_t servers)
{
    client->definition =
        (struct fps_open){run, .plan = fps_plan_encode(plan), .has_states = has_states};
    fps_shardings_of_plan(&client->shardings, plan, has_states);
    deal_shards(client, servers);
}

void fps_table_client_init_named(fps_table_client *client, uint64_t run, const char *name,
                                 const struct flexps_spec *spec, size_t servers)
{
    client->definition = (struct fps_open){run, .name = g_strdup(name), .spec = *spec};
    fps_shardings_of_spec(&client->shardings, spec, client->definition.name);
    deal_shards(client, servers);
}

void fps_table_client_clear(fps_table_client *client)
{
    fps_wire_clear(&fps_open_schema, &client->definition);
    for (size_t t = 0; t < client->shardings.count; t++)
        g_free(client->names[t]);
    g_free(client->owners);
    memset(client, 0, sizeof *client);
}

void fps_table_client_pause(fps_table_client *client, bool paused)
{
    if (client->hooks->pause != NULL)
        client->hooks->pause(client->self, paused);
}

size_t fps_owning_servers(const fps_table_client *client, const uint8_t *owners,
                          bool owning[FPS_MAX_SERVERS])
{
    size_t count = 0;
    memset(owning, 0, FPS_MAX_SERVERS * sizeof *owning);
    for (uint64_t shard = 0; shard < client->shardings.shards; shard++) {
        count += !owning[owners[shard]];
        owning[owners[shard]] = true;
    }
    return count;
}

/* The same call to several servers at once. */
struct broadcast {
    fps_table_client *client;
    bool (*call)(const struct broadcast *all, size_t server, GError **error);
    const void *request;
    void *replies; /* by server */
    uint8_t servers[FPS_MAX_SERVERS];
};

static bool call_one(void *context, size_t index, G_GNUC_UNUSED unsigned thread, GError **error)
{
    const struct broadcast *all = context;
    return all->call(all, all->servers[index], error);
}

/* To those that have any of the `shards`, or with NULL any at all. */
static bool call_owners(struct broadcast all, const uint8_t *owners, const uint8_t *shards,
                        GError **error)
{
    bool seen[FPS_MAX_SERVERS] = {0};
    size_t count = 0;
    for (uint64_t shard = 0; shard < all.client->shardings.shards; shard++) {
        if (seen[owners[shard]] || (shards != NULL && !shards[shard]))
            continue;
        seen[owners[shard]] = true;
        all.servers[count++] = owners[shard];
    }
    return fps_parallel_for(count, all.client->hooks->serial ? 1 : (unsigned)count, call_one, &all,
                            error);
}

bool fps_table_client_open_on(fps_table_client *client, size_t server, const uint8_t *moving,
                              enum fps_shard_role role, GError **error)
{
    uint8_t *roles = g_malloc(client->shardings.shards + 1);
    for (uint64_t shard = 0; shard < client->shardings.shards; shard++)
        roles[shard] = (uint8_t)(moving != NULL && moving[shard]   ? role
                                 : client->owners[shard] != server ? FPS_SHARD_ABSENT
                                 : client->is_sealed               ? FPS_SHARD_PAUSED
                                                                   : FPS_SHARD_SERVED);
    g_autoptr(GBytes) bytes = g_bytes_new_take(roles, client->shardings.shards);
    struct fps_open request = client->definition;
    request.sequence = ++client->sequence;
    request.round = client->round;
    request.map_version = client->map_version;
    request.roles = bytes;
    return client->hooks->call(client->self, server, FPS_TABLE_OPEN, &request, NULL, error);
}

static bool open_one(const struct broadcast *all, size_t server, GError **error)
{
    return fps_table_client_open_on(all->client, server, NULL, FPS_SHARD_ABSENT, error);
}

bool fps_table_client_open(fps_table_client *client, GError **error)
{
    bool ok =
        call_owners((struct broadcast){client, .call = open_one}, client->owners, NULL, error);
    client->definition.is_update = true;
    return ok;
}

/* No map has the new version, so a push that is staged is not applied either. */
bool fps_table_client_seal(fps_table_client *client, GError **error)
{
    fps_table_client_pause(client, true);
    client->is_sealed = true;
    client->map_version++;
    bool ok = fps_table_client_open(client, error);
    fps_table_client_pause(client, false);
    return ok;
}

static bool load_one(const struct broadcast *all, size_t server, GError **error)
{
    fps_table_client *client = all->client;
    struct fps_image image = {client->definition.run, .sequence = ++client->sequence};
    FPS_EACH (chunk, *(const struct fps_chunks *)all->request)
        if (client->owners[client->shardings.at[chunk->table].first_shard + chunk->shard] == server)
            *fps_list_add(image.chunks) = *chunk;
    bool ok = image.chunks.count == 0 ||
              client->hooks->call(client->self, server, FPS_TABLE_LOAD, &image, NULL, error);
    fps_list_clear(image.chunks);
    return ok;
}

bool fps_table_client_load(fps_table_client *client, const struct fps_chunks *chunks,
                           GError **error)
{
    FPS_EACH (chunk, *chunks)
        if (!fps_chunk_check_rows(chunk, &client->shardings, error))
            return false;
    return call_owners((struct broadcast){client, load_one, .request = chunks}, client->owners,
                       NULL, error);
}

bool fps_table_client_load_table(fps_table_client *client, size_t table, GBytes *cells,
                                 GError **error)
{
    const struct fps_sharding *sharding = &client->shardings.at[table];
    size_t row_bytes = fps_sharding_row_bytes(sharding), max = FPS_MAX_PAYLOAD_BYTES / row_bytes;
    bool ok = g_bytes_get_size(cells) == sharding->rows * row_bytes ||
              fps_fail(error, FPS_INVALID, "the first rows of table \"%s\" have the wrong size",
                       sharding->name);
    for (uint64_t first = 0; ok && first < sharding->rows; first += max) {
        uint64_t count = MIN(sharding->rows - first, max);
        g_autoptr(GBytes) data =
            g_bytes_new_from_bytes(cells, first * row_bytes, count * row_bytes);
        struct fps_chunks chunks = {0};
        fps_chunks_add_range(&chunks, sharding,
                             &(struct fps_chunk){table, 0, first, count, .data = data});
        ok = fps_table_client_load(client, &chunks, error);
        fps_chunks_clear(&chunks);
    }
    return ok;
}

bool fps_optimizer_stats_sum(const fps_table_client *client, const struct fps_step *step,
                             const struct fps_commit_reply *replies,
                             struct fps_optimizer_stats *stats, GError **error)
{
    size_t count = fps_optimizer_stats_count(&step->optimizer), taken[FPS_MAX_SERVERS] = {0};
    *stats = (struct fps_optimizer_stats){0};
    for (uint64_t s = 0; fps_step_gradient_table(step) == 0 && s < client->shardings.at->shards;
         s++) {
        size_t server = client->owners[s];
        if (replies[server].optimizer_stats.count < taken[server] + count)
            return fps_fail(error, FPS_FAILED, "a server did not say what its optimizer measured");
        for (size_t i = 0; i < count; i++)
            stats->all[i] += replies[server].optimizer_stats.at[taken[server]++];
    }
    return true;
}

static bool commit_one(const struct broadcast *all, size_t server, GError **error)
{
    return all->client->hooks->call(all->client->self, server, FPS_TABLE_COMMIT, all->request,
                                    (struct fps_commit_reply *)all->replies + server, error);
}

static bool commit_paused(fps_table_client *client, struct fps_commit *commit,
                          struct fps_optimizer_stats *stats, GError **error)
{
    struct fps_commit_reply replies[FPS_MAX_SERVERS] = {0};
    commit->run = client->definition.run;
    if (client->definition.plan == NULL)
        commit->round = client->round;
    bool ok = (!client->is_broken || fps_fail(error, FPS_UNREACHABLE, "a server was lost")) &&
              call_owners((struct broadcast){client, commit_one, commit, .replies = replies},
                          client->owners, NULL, error);
    if (ok && !commit->folds)
        client->round = commit->round + 1;
    if (!ok && client->definition.plan == NULL)
        client->is_broken = true; /* some servers may have applied it */
    ok = ok &&
         (stats == NULL || fps_optimizer_stats_sum(client, &commit->step, replies, stats, error));
    for (size_t server = 0; server < FPS_MAX_SERVERS; server++)
        g_free(replies[server].optimizer_stats.at);
    return ok;
}

bool fps_table_client_commit(fps_table_client *client, struct fps_commit *commit,
                             struct fps_optimizer_stats *stats, GError **error)
{
    fps_table_client_pause(client, true);
    bool ok = (!client->is_sealed || fps_fail(error, FPS_STALE, "the table is being closed")) &&
              commit_paused(client, commit, stats, error);
    fps_table_client_pause(client, false);
    return ok;
}

static bool snapshot_one(const struct broadcast *all, size_t server, GError **error)
{
    const fps_table_client *client = all->client;
    struct fps_snapshot_request request = *(const struct fps_snapshot_request *)all->request;
    const uint8_t *wanted = fps_data_of(request.shards);
    uint8_t *shards = g_malloc(client->shardings.shards + 1);
    for (uint64_t shard = 0; shard < client->shardings.shards; shard++)
        shards[shard] = client->owners[shard] == server && (wanted == NULL || wanted[shard]);
    g_autoptr(GBytes) bytes = request.shards = g_bytes_new_take(shards, client->shardings.shards);
    return client->hooks->call(client->self, server, FPS_TABLE_SNAPSHOT, &request,
                               (struct fps_snapshot_reply *)all->replies + server, error);
}

/* A client's pushes are applied between commits too. An empty commit ends their version, so that a
 * later delta need not repeat them. */
bool fps_table_client_snapshot_paused(fps_table_client *client, struct fps_snapshot_request request,
                                      fps_table_snapshot *snapshot, GError **error)
{
    struct fps_snapshot_reply replies[FPS_MAX_SERVERS] = {0};
    if (client->definition.plan == NULL && request.content == FPS_SNAPSHOT_STORED &&
        !commit_paused(client, &(struct fps_commit){.keeps_all = true}, NULL, error))
        return false;
    /* Whoever may read the table can release a snapshot, so its id is not to be guessed. */
    *snapshot =
        (fps_table_snapshot){fps_unique_number(), client->round,
                             .owners = g_memdup2(client->owners, client->shardings.shards + 1)};
    snapshot->shards = request.shards != NULL ? g_bytes_ref(request.shards) : NULL;
    request.run = client->definition.run;
    request.id = snapshot->id;
    if (!call_owners((struct broadcast){client, snapshot_one, &request, .replies = replies},
                     snapshot->owners, fps_data_of(snapshot->shards), error))
        return false;
    for (const struct fps_snapshot_reply *reply = replies; reply < replies + FPS_MAX_SERVERS;
         reply++) {
        snapshot->counts.rows += reply->rows;
        snapshot->counts.changed += reply->changed;
        snapshot->counts.partial += reply->partial;
    }
    return true;
}

bool fps_table_client_snapshot(fps_table_client *client, struct fps_snapshot_request request,
                               fps_table_snapshot *snapshot, GError **error)
{
    fps_table_client_pause(client, true);
    bool ok = fps_table_client_snapshot_paused(client, request, snapshot, error);
    fps_table_client_pause(client, false);
    return ok;
}

static bool read_server(fps_table_client *client, size_t server, uint64_t id,
                        struct fps_image_sink sink, GError **error)
{
    bool ok = true;
    for (struct fps_read read = {client->definition.run, .snapshot = id};
         ok && read.shard != FPS_END_OF_SNAPSHOT;) {
        struct fps_image image = {0};
        ok =
            client->hooks->call(client->self, server, FPS_TABLE_READ, &read, &image, error) &&
            (image.chunks.count + image.staged.count == 0 ||
             sink.take(sink.self,
                       &(struct fps_image){.chunks = image.chunks, .staged = image.staged}, error));
        read.shard = image.next_shard;
        read.index = image.next_index;
        fps_wire_clear(&fps_image_schema, &image);
    }
    return ok;
}

bool fps_table_client_read(fps_table_client *client, const fps_table_snapshot *snapshot,
                           struct fps_image_sink sink, GError **error)
{
    const uint8_t *shards = fps_data_of(snapshot->shards);
    bool seen[FPS_MAX_SERVERS] = {0};
    for (uint64_t shard = 0; shard < client->shardings.shards; shard++) {
        size_t server = snapshot->owners[shard];
        if (seen[server] || (shards != NULL && !shards[shard]))
            continue;
        seen[server] = true;
        if (!read_server(client, server, snapshot->id, sink, error))
            return false;
    }
    return true;
}

static bool release_one(const struct broadcast *all, size_t server, G_GNUC_UNUSED GError **error)
{
    g_autoptr(GError) ignored = NULL;
    all->client->hooks->call(all->client->self, server, FPS_TABLE_READ, all->request,
                             &(struct fps_image){0}, &ignored);
    return true;
}

void fps_table_client_release(fps_table_client *client, fps_table_snapshot *snapshot)
{
    struct fps_read end = {client->definition.run, snapshot->id, .shard = FPS_END_OF_SNAPSHOT};
    if (snapshot->owners != NULL)
        call_owners((struct broadcast){client, release_one, .request = &end}, snapshot->owners,
                    fps_data_of(snapshot->shards), NULL);
    g_clear_pointer(&snapshot->owners, g_free);
    g_clear_pointer(&snapshot->shards, g_bytes_unref);
}

struct records {
    const struct fps_sharding *sharding;
    GString *bytes;
};

static bool add_records(void *self, const struct fps_image *image, G_GNUC_UNUSED GError **error)
{
    const struct records *records = self;
    FPS_EACH (chunk, image->chunks) {
        const char *keys = fps_data_of(chunk->keys), *rows = fps_data_of(chunk->data);
        for (size_t i = 0; i < chunk->count; i++) {
            g_string_append_len(records->bytes, keys + i * sizeof(uint64_t), sizeof(uint64_t));
            g_string_append_len(records->bytes,
                                rows + i * fps_chunk_row_bytes(chunk, records->sharding),
                                (gssize)fps_sharding_row_bytes(records->sharding));
        }
    }
    return true;
}

static bool copy_sparse(fps_table_client *client, const struct fps_sharding *sharding,
                        struct fps_byte_sink sink, GError **error)
{
    uint8_t *wanted = g_malloc0(client->shardings.shards);
    memset(wanted + sharding->first_shard, 1, sharding->shards);
    g_autoptr(GBytes) shards = g_bytes_new_take(wanted, client->shardings.shards);
    g_autoptr(GString) bytes = g_string_new(NULL);
    fps_table_snapshot snapshot = {0};
    bool ok =
        fps_table_client_snapshot_paused(
            client, (struct fps_snapshot_request){.shards = shards, .content = FPS_SNAPSHOT_ROWS},
            &snapshot, error) &&
        fps_table_client_read(
            client, &snapshot,
            (struct fps_image_sink){add_records, &(struct records){sharding, bytes}}, error);
    fps_table_client_release(client, &snapshot);
    size_t record_bytes = sizeof(uint64_t) + fps_sharding_row_bytes(sharding);
    g_autofree char *scratch = g_malloc(bytes->len + 1);
    g_autoptr(GBytes) sorted = g_bytes_new_static(
        fps_sort(bytes->str, scratch, bytes->len / record_bytes, record_bytes), bytes->len);
    return ok && sink.append(sink.self, sorted, error);
}

static bool copy_shard(fps_table_client *client, size_t table, uint64_t shard,
                       struct fps_byte_sink sink, GError **error)
{
    const struct fps_sharding *sharding = &client->shardings.at[table];
    struct fps_chunk whole = {table, shard, .count = fps_shard_rows(sharding, shard)};
    struct fps_pull pull = {client->definition.run, client->round, .chunks = {&whole, 1}};
    struct fps_rows_reply reply = {0};
    bool ok = client->hooks->call(client->self, client->owners[sharding->first_shard + shard],
                                  FPS_TABLE_PULL, &pull, &reply, error);
    FPS_EACH (chunk, reply.chunks)
        ok = ok && (chunk->data == NULL || sink.append(sink.self, chunk->data, error));
    fps_chunks_clear(&reply.chunks);
    return ok;
}

bool fps_table_client_copy_table(fps_table_client *client, size_t table, struct fps_byte_sink sink,
                                 GError **error)
{
    const struct fps_sharding *sharding = &client->shardings.at[table];
    fps_table_client_pause(client, true);
    bool ok = !sharding->sparse || copy_sparse(client, sharding, sink, error);
    for (uint64_t shard = 0; ok && !sharding->sparse && shard < sharding->shards; shard++)
        ok = copy_shard(client, table, shard, sink, error);
    fps_table_client_pause(client, false);
    return ok;
}
