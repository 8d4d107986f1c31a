/* The first inputs of the checkpoint fuzzer. */
#include "server/table/control/checkpoint_record.h"
#include "tests/fuzz/table_seeds.h"

/* A message of a checkpoint in format 1. */
struct format_1_batch {
    struct fps_chunks pieces, states;
};

/* clang-format off */
static FPS_WIRE_SCHEMA(fps_chunk,
    FPS_FIELD("table", fps_chunk, table, UINT),
    FPS_FIELD("first", fps_chunk, part, UINT),
    FPS_FIELD("encoding", fps_chunk, encoding, UINT),
    FPS_FIELD("slot", fps_chunk, column, UINT),
    FPS_FIELD("unit", fps_chunk, shard, UINT),
    FPS_FIELD("offset", fps_chunk, first, UINT),
    FPS_FIELD("size_bytes", fps_chunk, count, UINT),
    FPS_FIELD("data", fps_chunk, data, BYTES));

static FPS_WIRE_SCHEMA(format_1_batch,
    FPS_NESTED("pieces", format_1_batch, pieces, LIST, fps_chunk),
    FPS_NESTED("states", format_1_batch, states, LIST, fps_chunk));
/* clang-format on */

/* The earlier formats have the head without a record around it. */
static void keep_only_head(GByteArray *seed)
{
    g_autoptr(GBytes) file = g_bytes_new(seed->data, seed->len);
    struct fps_checkpoint_record head;
    if (!fps_checkpoint_record_find(file, &(size_t){0}, &head))
        g_error("a checkpoint has no head");
    g_byte_array_set_size(seed, 1);
    fuzz_add_bytes(seed, head.body);
}

static GByteArray *new_head(small_run *run, enum small_run_kind kind, uint8_t format)
{
    fps_checkpoint_head head = {.parent = {{format - 1}}};
    if (kind < SMALL_DENSE_TABLE)
        head.job = (struct fps_job_checkpoint){
            {{1}},
            {{3, 1, {1, 1, {1}, {{true, FPS_ADD, 8}}, .optimizer = {0}}, .rounds_left = 2},
             .started_us = 1,
             .moves = {1, 1, 1, 1}}};
    else
        head.table = (struct fps_table_record){1, small_run_spec(kind),
                                               .runs = {&(struct fps_saved_run){1, 1}, 1}};
    fps_table_snapshot empty = {0};
    GByteArray *seed = fuzz_add_kind(g_byte_array_new(), kind);
    fps_table_client_snapshot(&run->client, (struct fps_snapshot_request){0}, &empty, NULL);
    fps_checkpoint_write(&head, &run->client, &empty, small_run_sink(seed), NULL);
    fps_table_client_release(&run->client, &empty);
    if (format < 3)
        keep_only_head(seed);
    uint8_t *version = memmem(seed->data, seed->len, "version", strlen("version"));
    version[strlen("version")] = format;
    return seed;
}

/* Whole shards would make long seeds, so only the head comes from the real writer. */
static void save_checkpoint(enum small_run_kind kind, uint64_t table, uint8_t format,
                            fuzz_save_fn *save)
{
    g_autoptr(small_run) run = small_run_new(kind, 1);
    GByteArray *seed = new_head(run, kind, format);
    struct fps_image image = {.chunks = small_run_rows(run, table, FPS_RAW)};
    struct fps_chunk *first = image.chunks.at;
    if (format == 1) {
        const struct fps_sharding *sharding = &run->client.shardings.at[table];
        first->part = first->shard * sharding->shard_rows * sharding->width;
        struct format_1_batch batch = {{first, 1}, {first + 1, image.chunks.count - 1}};
        fuzz_add_bytes(seed, fps_wire_to_bytes(&format_1_batch_schema, &batch));
    } else {
        for (uint64_t encoding = FPS_REMOVAL; kind >= SMALL_DENSE_TABLE && encoding <= FPS_RECEIPTS;
             encoding++)
            fps_list_insert(image.chunks, 0,
                            ((struct fps_chunk){.data = g_bytes_new_static("a sender, a push", 16),
                                                .encoding = encoding}));
        g_autoptr(GBytes) body = fps_wire_to_bytes(&fps_image_schema, &image);
        if (format == 2)
            fuzz_add_bytes(seed, g_bytes_ref(body));
        else
            fps_checkpoint_record_write((struct fps_checkpoint_record){0, body},
                                        small_run_sink(seed), NULL);
    }
    g_autoptr(GBytes) checkpoint = g_bytes_new(seed->data + 1, seed->len - 1);
    g_autoptr(GError) error = NULL;
    fps_checkpoint_load(checkpoint, &run->client, &error);
    g_assert_no_error(error);
    fps_chunks_clear(&image.chunks);
    save("checkpoint", seed);
}

void fuzz_make_checkpoint_seeds(fuzz_save_fn *save)
{
    for (uint8_t format = 1; format <= 3; format++) {
        for (enum small_run_kind kind = SMALL_LBFGS_JOB; format > 1 && kind < SMALL_RUN_KINDS;
             kind++)
            save_checkpoint(kind, 0, format, save);
        for (uint64_t table = 0; table <= FPS_COUNTS; table++)
            save_checkpoint(SMALL_JOB, table, format, save);
    }
}
