#include "tests/unit/engine/table_fixture.h"

/* Hands `own` to the caller, or fails the test with it. */
static bool report(GError *own, GError **error)
{
    if (own != NULL && error == NULL)
        ck_abort_msg("%s", own->message);
    if (own != NULL)
        g_propagate_error(error, own);
    return own == NULL;
}

bool fixture_serve(table_fixture *fixture, size_t server, enum fps_method method,
                   const void *request, void *reply, GError **error)
{
    GError *own = NULL;
    bool ok = fps_shard_registry_serve(fixture->servers[server], FPS_ROLE_ADMIN, method, request,
                                       reply, &own);
    g_assert(ok == (own == NULL));
    return report(own, error);
}

static bool call(void *self, size_t server, enum fps_method method, const void *request,
                 void *reply, GError **error)
{
    table_fixture *fixture = self;
    return (fixture->intercept != NULL ? fixture->intercept : fixture_serve)(
        fixture, server, method, request, reply, error);
}

static table_fixture *start_servers(struct fixture_size size)
{
    static const struct fps_table_hooks hooks = {call, .serial = true};
    table_fixture *fixture = g_new0(table_fixture, 1);
    fixture->client = (fps_table_client){&hooks, .self = fixture};
    for (size_t server = 0; server < FIXTURE_SERVERS; server++)
        fixture->servers[server] =
            fps_shard_registry_new(MAX(size.threads, 1), FIXTURE_MEMORY_BYTES);
    return fixture;
}

table_fixture *fixture_of_job(struct fps_table table, struct fixture_size size)
{
    table_fixture *fixture = start_servers(size);
    fixture->table = table;
    fixture->table.name = (char *)"weights";
    fixture->unit.digest.bytes[0] = 1;
    fixture->plan = (struct fps_plan){.units = {&fixture->unit, 1}, .tables = {&fixture->table, 1}};
    fps_table_client_init_job(&fixture->client, 0, &fixture->plan, false, MAX(size.servers, 1));
    fps_table_client_open(&fixture->client, NULL);
    return fixture;
}

table_fixture *fixture_of_client(struct flexps_spec spec, struct fixture_size size)
{
    table_fixture *fixture = start_servers(size);
    spec.memory_bytes = spec.memory_bytes != 0 ? spec.memory_bytes : FIXTURE_MEMORY_BYTES;
    fps_table_client_init_named(&fixture->client, 0, "weights", &spec, MAX(size.servers, 1));
    fps_table_client_open(&fixture->client, NULL);
    return fixture;
}

void fixture_free(table_fixture *fixture)
{
    for (size_t server = 0; server < FIXTURE_SERVERS; server++)
        fps_shard_registry_free(fixture->servers[server]);
    fps_table_client_clear(&fixture->client);
    g_free(fixture);
}

bool fixture_send(table_fixture *fixture, struct fps_push push, GError **error)
{
    struct fps_chunks all = push.chunks;
    push.round = push.round != 0 ? push.round : fixture->client.round;
    bool ok = true;
    for (size_t server = 0; ok && server < FIXTURE_SERVERS; server++) {
        push.chunks = (struct fps_chunks){0};
        FPS_EACH (chunk, all)
            if (fixture->client.owners[chunk->shard] == server)
                *fps_list_add(push.chunks) = *chunk;
        ok = push.chunks.count == 0 || fixture_serve(fixture, server, FPS_TABLE_PUSH, &push,
                                                     &(struct fps_rows_reply){0}, error);
        fps_list_clear(push.chunks);
    }
    return ok;
}

bool fixture_push(table_fixture *fixture, struct fps_push_head head, struct fps_chunk model,
                  const uint64_t *keys, const void *rows, GError **error)
{
    struct fps_sharding sharding = fixture->client.shardings.at[0];
    if (model.encoding == FPS_FIXED)
        sharding.type = FPS_I64; /* for the size of a row of terms */
    struct fps_push push = {.head = head};
    if (keys == NULL && rows != NULL)
        model.data = g_bytes_new(rows, model.count * fps_chunk_row_bytes(&model, &sharding));
    if (keys == NULL)
        fps_chunks_add_range(&push.chunks, &sharding, &model);
    else
        fps_chunks_add_keys(&push.chunks, &sharding, &model, keys, rows, NULL);
    fps_chunk_clear(&model);
    bool ok = fixture_send(fixture, push, error);
    fps_chunks_clear(&push.chunks);
    return ok;
}

bool fixture_apply(table_fixture *fixture, uint64_t sequence, GError **error)
{
    struct fps_apply apply = {0, fixture->client.map_version, 1, .sequence = sequence};
    bool owning[FPS_MAX_SERVERS], ok = true;
    fps_owning_servers(&fixture->client, fixture->client.owners, owning);
    for (size_t server = 0; ok && server < FIXTURE_SERVERS; server++)
        ok = !owning[server] || fixture_serve(fixture, server, FPS_TABLE_APPLY, &apply,
                                              &(struct fps_rows_reply){0}, error);
    return ok;
}

bool fixture_commit(table_fixture *fixture, struct fps_commit commit, GError **error)
{
    GError *own = NULL;
    commit.round = fixture->client.round;
    fps_table_client_commit(&fixture->client, &commit, NULL, &own);
    return report(own, error);
}

double fixture_get(table_fixture *fixture, uint64_t key)
{
    const struct fps_sharding *sharding = fixture->client.shardings.at;
    struct fps_pull pull = {.any_round = true};
    struct fps_rows_reply reply = {0};
    fps_chunks_add_keys(&pull.chunks, sharding, &ROWS(1), &key, NULL, NULL);
    fixture_serve(fixture, fixture->client.owners[pull.chunks.at->shard], FPS_TABLE_PULL, &pull,
                  &reply, NULL);
    g_assert(reply.chunks.count == 1);
    const void *row = fps_data_of(reply.chunks.at->data);
    double value = sharding->type == FPS_F32   ? *(const float *)row
                   : sharding->type == FPS_F64 ? *(const double *)row
                   : sharding->type == FPS_I32 ? *(const int32_t *)row
                                               : (double)*(const int64_t *)row;
    fps_chunks_clear(&pull.chunks);
    fps_chunks_clear(&reply.chunks);
    return value;
}

/* What the chunks of a snapshot are given to, and a sum over them. */
struct reader {
    table_fixture *fixture;
    uint64_t sum;
};

static bool add_hashes(void *self, const struct fps_image *image, G_GNUC_UNUSED GError **error)
{
    struct reader *reader = self;
    const struct fps_sharding *sharding = reader->fixture->client.shardings.at;
    FPS_EACH (chunk, image->chunks) {
        const fps_loose_u32 *word = fps_data_of(chunk->data);
        g_assert(word != NULL);
        size_t offset = fps_columns_bytes(sharding, 0, chunk->column);
        for (size_t i = 0; i < chunk->count; i++) {
            uint64_t key = sharding->sparse ? fps_key_at(fps_data_of(chunk->keys), i)
                                            : fps_chunk_dense_row(chunk, sharding, i);
            for (size_t at = 0; at < fps_chunk_row_bytes(chunk, sharding); at += sizeof *word)
                reader->sum += fps_random_stream(key, offset + at, *word++).state;
        }
    }
    return true;
}

uint64_t fixture_hash(table_fixture *fixture)
{
    struct reader reader = {.fixture = fixture};
    fps_table_snapshot snapshot = {0};
    fps_table_client_snapshot(&fixture->client,
                              (struct fps_snapshot_request){.content = FPS_SNAPSHOT_ROWS},
                              &snapshot, NULL);
    fps_table_client_read(&fixture->client, &snapshot, (struct fps_image_sink){add_hashes, &reader},
                          NULL);
    fps_table_client_release(&fixture->client, &snapshot);
    return reader.sum;
}

uint64_t fixture_bytes(const table_fixture *fixture)
{
    uint64_t size_bytes = 0;
    for (size_t server = 0; server < FIXTURE_SERVERS; server++)
        size_bytes += fps_shard_registry_bytes(fixture->servers[server]);
    return size_bytes;
}

fps_table_snapshot fixture_snapshot(table_fixture *fixture, uint64_t since)
{
    fps_table_snapshot snapshot = {0};
    fps_table_client_snapshot(&fixture->client, (struct fps_snapshot_request){.since = since},
                              &snapshot, NULL);
    return snapshot;
}

static bool load(void *self, const struct fps_image *image, GError **error)
{
    struct reader *reader = self;
    reader->sum += fps_chunks_bytes(&image->chunks);
    return fps_table_client_load(&reader->fixture->client, &image->chunks, error);
}

uint64_t fixture_restore(table_fixture *to, table_fixture *from, fps_table_snapshot snapshot)
{
    struct reader reader = {.fixture = to};
    GError *error = NULL;
    fps_table_client_read(&from->client, &snapshot, (struct fps_image_sink){load, &reader}, &error);
    report(error, NULL);
    fps_table_client_release(&from->client, &snapshot);
    return reader.sum;
}

size_t fixture_rebalance(table_fixture *fixture, unsigned targets)
{
    bool is_target[FPS_MAX_SERVERS] = {0};
    for (size_t server = 0; server < FIXTURE_SERVERS; server++)
        is_target[server] = targets >> server & 1;
    size_t moved = 0;
    for (struct fps_shard_move move; fps_plan_shard_move(&fixture->client, is_target, &move);) {
        GError *error = NULL;
        ck_assert_uint_gt(move.count, 0);
        fps_table_client_move(&fixture->client, &move, &error);
        report(error, NULL);
        g_bytes_unref(move.shards);
        moved += move.count;
    }
    return moved;
}
