#include "server/table/control/checkpoint.h"

#include "server/table/control/checkpoint_record.h"

enum {
    CHECKPOINT_VERSION = 3
};

/* clang-format off */
static FPS_WIRE_SCHEMA(fps_driver,
    FPS_FIELD("rounds", fps_driver, rounds, UINT),
    FPS_FIELD("iterations", fps_driver, iterations, UINT),
    FPS_NESTED("step", fps_driver, step, STRUCT, fps_step),
    FPS_FIELD("rounds_left", fps_driver, rounds_left, REAL),
    FPS_FIELD("metrics", fps_driver, metrics, PLAIN),
    FPS_FIELD("memory", fps_driver, scalars, PLAIN),
    FPS_PACKED("notebook", fps_driver, solver_state));

static FPS_WIRE_SCHEMA(fps_move_counts,
    FPS_FIELD("units", fps_move_counts, units, UINT),
    FPS_FIELD("bytes", fps_move_counts, bytes, UINT),
    FPS_FIELD("refused", fps_move_counts, refused, UINT),
    FPS_FIELD("lent", fps_move_counts, temporary, UINT));

static FPS_WIRE_SCHEMA(fps_straggler_counts,
    FPS_FIELD("missed", fps_straggler_counts, missed, UINT),
    FPS_FIELD("backups", fps_straggler_counts, backups, UINT),
    FPS_FIELD("backups_won", fps_straggler_counts, backups_won, UINT));
static FPS_WIRE_SCHEMA(fps_checkpoint_meta,
    FPS_NESTED("driver", fps_checkpoint_meta, driver, STRUCT, fps_driver),
    FPS_FIELD("started_us", fps_checkpoint_meta, started_us, INT),
    FPS_FIELD("pulled_bytes", fps_checkpoint_meta, pulled_bytes, UINT),
    FPS_FIELD("pushed_bytes", fps_checkpoint_meta, pushed_bytes, UINT),
    FPS_NESTED("moves", fps_checkpoint_meta, moves, STRUCT, fps_move_counts),
    FPS_FIELD("cpu_seconds", fps_checkpoint_meta, cpu_seconds, REAL),
    FPS_NESTED("stragglers", fps_checkpoint_meta, stragglers, STRUCT, fps_straggler_counts),
    FPS_FIELD("timing_matters", fps_checkpoint_meta, timing_matters, BOOL),
    FPS_FIELD("provenance", fps_checkpoint_meta, provenance, PLAIN));

static FPS_WIRE_SCHEMA(fps_job_checkpoint,
    FPS_FIELD("plan", fps_job_checkpoint, plan, PLAIN),
    FPS_NESTED("mark", fps_job_checkpoint, meta, STRUCT, fps_checkpoint_meta));

static FPS_WIRE_SCHEMA(fps_table_record,
    FPS_FIELD("id", fps_table_record, id, UINT),
    FPS_NESTED("spec", fps_table_record, spec, STRUCT, flexps_spec),
    FPS_FIELD("has_default_limit", fps_table_record, has_default_limit, BOOL),
    FPS_FIELD("is_open", fps_table_record, is_open, BOOL),
    FPS_FIELD("rows", fps_table_record, rows, UINT),
    FPS_FIELD("servers", fps_table_record, servers, UINT),
    FPS_FIELD("saved", fps_table_record, saved, TEXT),
    FPS_PACKED("runs", fps_table_record, runs));

static FPS_WIRE_SCHEMA(fps_checkpoint_head,
    FPS_FIELD("version", fps_checkpoint_head, version, UINT),
    FPS_FIELD("round", fps_checkpoint_head, round, UINT),
    FPS_FIELD("parent", fps_checkpoint_head, parent, PLAIN),
    FPS_NESTED("head", fps_checkpoint_head, job, STRUCT, fps_job_checkpoint),
    FPS_NESTED("table", fps_checkpoint_head, table, STRUCT, fps_table_record),
    FPS_FIELD("is_end", fps_checkpoint_head, is_end, BOOL),
    FPS_PACKED("shards", fps_checkpoint_head, shards));
/* clang-format on */

void fps_checkpoint_head_clear(fps_checkpoint_head *head)
{
    fps_wire_clear(&fps_checkpoint_head_schema, head);
}

struct writer {
    const struct fps_shardings *shardings;
    fps_checkpoint_head *head;
    struct fps_byte_sink sink;
};

static bool append_record(const struct writer *writer, uint32_t shard,
                          const struct fps_wire_schema *schema, const void *message, GError **error)
{
    g_autoptr(GBytes) body = fps_wire_to_bytes(schema, message);
    return fps_checkpoint_record_write((struct fps_checkpoint_record){shard, body}, writer->sink,
                                       error);
}

/* A record has one shard, so that damage to it costs no other. */
static bool append_image(void *self, const struct fps_image *image, GError **error)
{
    const struct writer *writer = self;
    for (size_t first = 0, count = 1; first < image->chunks.count; first += count, count = 1) {
        struct fps_chunk *chunks = image->chunks.at + first;
        while (first + count < image->chunks.count && chunks[count].table == chunks->table &&
               chunks[count].shard == chunks->shard)
            count++;
        uint64_t shard = writer->shardings->at[chunks->table].first_shard + chunks->shard;
        *fps_list_add(writer->head->shards) = shard;
        if (!append_record(writer, (uint32_t)shard, &fps_image_schema,
                           &(struct fps_image){.chunks = {chunks, count}}, error))
            return false;
    }
    return true;
}

bool fps_checkpoint_write(fps_checkpoint_head *head, fps_table_client *client,
                          const fps_table_snapshot *snapshot, struct fps_byte_sink sink,
                          GError **error)
{
    static const char version[] = {'\x81', '\xa7', 'v', 'e', 'r',
                                   's',    'i',    'o', 'n', CHECKPOINT_VERSION};
    g_autoptr(GBytes) start = g_bytes_new_static(version, sizeof version);
    struct writer writer = {&client->shardings, head, sink};
    head->version = CHECKPOINT_VERSION;
    head->round = snapshot->round;
    head->is_end = false;
    bool ok = sink.append(sink.self, start, error) &&
              append_record(&writer, FPS_HEAD_RECORD, &fps_checkpoint_head_schema, head, error) &&
              fps_table_client_read(client, snapshot,
                                    (struct fps_image_sink){append_image, &writer}, error);
    head->is_end = true;
    ok = ok && append_record(&writer, FPS_HEAD_RECORD, &fps_checkpoint_head_schema, head, error);
    fps_list_clear(head->shards);
    return ok;
}

static bool check_head(fps_checkpoint_head *head, GError **error)
{
    if (head->version == 0 || head->version > CHECKPOINT_VERSION)
        return fps_fail(error, FPS_UNSUPPORTED,
                        "it has format %" G_GUINT64_FORMAT
                        ", which this flexps cannot read; upgrade it",
                        head->version);
    if (head->table.id != 0)
        return fps_spec_apply_defaults(&head->table.spec, error);
    if (!fps_provenance_is_valid(&head->job.meta.provenance))
        return fps_fail(error, FPS_INVALID, "its provenance is malformed");
    const struct fps_driver *driver = &head->job.meta.driver;
    head->round = driver->rounds;
    return (driver->rounds > 0 && driver->step.kind < FPS_MAX_KINDS &&
            driver->step.group < FPS_MAX_GROUPS) ||
           fps_fail(error, FPS_INVALID, "it names no round that could be run");
}

/* Takes `body`. */
static bool decode_head(GBytes *body, fps_checkpoint_head *head, GError **error)
{
    g_autoptr(GBytes) taken = body;
    fps_checkpoint_head_clear(head);
    *head = (fps_checkpoint_head){0};
    return fps_wire_decode(&fps_checkpoint_head_schema, taken, NULL, head, error) &&
           check_head(head, error);
}

/* Before format 3, the first map is the whole head. */
static bool read_head(GBytes *checkpoint, size_t *offset, fps_checkpoint_head *head, GError **error)
{
    struct fps_checkpoint_record record;
    if (!fps_wire_decode(&fps_checkpoint_head_schema, checkpoint, offset, head, error))
        return false;
    return head->version != CHECKPOINT_VERSION
               ? check_head(head, error)
               : fps_checkpoint_record_read(checkpoint, offset, &record, error) &&
                     decode_head(record.body, head, error);
}

bool fps_checkpoint_read_head(GBytes *checkpoint, fps_checkpoint_head *head, GError **error)
{
    return read_head(checkpoint, &(size_t){0}, head, error);
}

/* Adds the chunks of the image at `*offset` in `bytes`, or with NULL of all of it. */
static bool add_image(GBytes *bytes, size_t *offset, struct fps_chunks *chunks, GError **error)
{
    struct fps_image image = {0};
    bool ok = fps_wire_decode(&fps_image_schema, bytes, offset, &image, error);
    FPS_EACH (chunk, image.chunks)
        *fps_list_add(*chunks) = fps_chunk_ref(chunk);
    fps_wire_clear(&fps_image_schema, &image);
    return ok;
}

/* Enough records for a message. */
static bool add_records(GBytes *checkpoint, size_t *offset, struct fps_chunks *chunks,
                        GError **error)
{
    for (size_t end = MIN(*offset + FPS_MAX_PAYLOAD_BYTES / 2, fps_size_of(checkpoint));
         *offset < end;) {
        struct fps_checkpoint_record record;
        if (!fps_checkpoint_record_read(checkpoint, offset, &record, error))
            return false;
        g_autoptr(GBytes) body = record.body;
        if (record.shard != FPS_HEAD_RECORD && !add_image(body, NULL, chunks, error))
            return false;
    }
    return true;
}

bool fps_checkpoint_load(GBytes *checkpoint, fps_table_client *client, GError **error)
{
    g_auto(fps_checkpoint_head) head = {0};
    size_t offset = 0;
    bool ok = read_head(checkpoint, &offset, &head, error);
    while (ok && offset < g_bytes_get_size(checkpoint)) {
        struct fps_chunks chunks = {0};
        ok = (head.version == 1
                  ? fps_format_1_read_batch(checkpoint, &offset, &client->shardings, &chunks, error)
              : head.version == 2 ? add_image(checkpoint, &offset, &chunks, error)
                                  : add_records(checkpoint, &offset, &chunks, error)) &&
             fps_table_client_load(client, &chunks, error);
        fps_chunks_clear(&chunks);
    }
    return ok;
}

bool fps_checkpoint_salvage_head(GBytes *checkpoint, fps_checkpoint_head *head)
{
    struct fps_checkpoint_record record;
    for (size_t offset = 0; fps_checkpoint_record_find(checkpoint, &offset, &record);) {
        if (record.shard != FPS_HEAD_RECORD)
            g_bytes_unref(record.body);
        else if (decode_head(record.body, head, NULL))
            return true;
    }
    fps_checkpoint_head_clear(head);
    *head = (fps_checkpoint_head){0};
    return false;
}

/* A base is loaded over older rows here, so its first record of a shard empties that. */
static bool salvage_image(struct fps_checkpoint_record record, bool resets,
                          fps_table_client *client, GError **error)
{
    g_autoptr(GBytes) body = record.body;
    struct fps_chunks chunks = {0};
    if (resets)
        *fps_list_add(chunks) = (struct fps_chunk){.shard = record.shard, .encoding = FPS_RESET};
    bool ok =
        add_image(body, NULL, &chunks, error) && fps_table_client_load(client, &chunks, error);
    fps_chunks_clear(&chunks);
    return ok;
}

bool fps_checkpoint_salvage(GBytes *checkpoint, fps_table_client *client, uint8_t *lost,
                            bool *has_end, GError **error)
{
    g_auto(fps_checkpoint_head) head = {0};
    g_autofree int *found = g_new0(int, client->shardings.shards);
    bool is_sparse_base = fps_checkpoint_salvage_head(checkpoint, &head) &&
                          !fps_digest_is_set(&head.parent) && client->shardings.at->sparse;
    bool ok = true;
    struct fps_checkpoint_record record;
    for (size_t offset = 0; ok && fps_checkpoint_record_find(checkpoint, &offset, &record);)
        ok = record.shard >= client->shardings.shards
                 ? decode_head(record.body, &head, error)
                 : salvage_image(record, found[record.shard]++ == 0 && is_sparse_base, client,
                                 error);
    FPS_EACH (shard, head.shards)
        if (*shard < client->shardings.shards && found[*shard]-- <= 0)
            lost[*shard] = true;
    *has_end = head.is_end;
    return ok;
}
