#include "server/table/checkpoint.h"

enum {
    CHECKPOINT_VERSION = 1
};

struct stored_head {
    uint64_t version;
    struct fps_checkpoint_head head;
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

static FPS_WIRE_SCHEMA(fps_checkpoint_head,
    FPS_FIELD("plan", fps_checkpoint_head, plan, PLAIN),
    FPS_FIELD("has_states", fps_checkpoint_head, has_states, BOOL),
    FPS_NESTED("mark", fps_checkpoint_head, meta, STRUCT, fps_checkpoint_meta));

static FPS_WIRE_SCHEMA(stored_head,
    FPS_FIELD("version", stored_head, version, UINT),
    FPS_NESTED("head", stored_head, head, STRUCT, fps_checkpoint_head));
/* clang-format on */

static bool append(const struct fps_byte_sink *sink, const struct fps_wire_schema *schema,
                   const void *value, GError **error)
{
    g_autoptr(GBytes) bytes = fps_wire_to_bytes(schema, value);
    return sink->append(sink->self, bytes, error);
}

static bool append_batch(void *sink, const struct fps_chunk_batch *batch, GError **error)
{
    return append(sink, &fps_chunk_batch_schema, batch, error);
}

bool fps_checkpoint_write(const struct fps_checkpoint_head *head,
                          const struct fps_shard_client *shard_client, struct fps_byte_sink sink,
                          GError **error)
{
    uint64_t round = head->meta.driver.rounds;
    struct fps_sink batches = {append_batch, &sink};
    bool ok =
        append(&sink, &stored_head_schema, &(struct stored_head){CHECKPOINT_VERSION, *head}, error);
    for (size_t t = 0; ok && t < shard_client->plan->tables.count; t++)
        for (uint64_t slot = 0; ok && slot <= shard_client->plan->tables.at[t].slots; slot++)
            ok = fps_shard_client_read_table(shard_client, round, t, slot, batches, error);
    return ok &&
           (!head->has_states || fps_shard_client_read_states(shard_client, round, batches, error));
}

static bool check_head(const struct stored_head *stored, GError **error)
{
    if (stored->version != CHECKPOINT_VERSION)
        return fps_fail(error, FPS_UNSUPPORTED,
                        "it has format %" G_GUINT64_FORMAT
                        ", which this flexps cannot read; upgrade it",
                        stored->version);
    if (!fps_provenance_is_valid(&stored->head.meta.provenance))
        return fps_fail(error, FPS_INVALID, "its provenance is malformed");
    const struct fps_driver *driver = &stored->head.meta.driver;
    return (driver->rounds > 0 && driver->step.kind < FPS_MAX_KINDS &&
            driver->step.group < FPS_MAX_GROUPS) ||
           fps_fail(error, FPS_INVALID, "it names no round that could be run");
}

static bool read_head(GBytes *checkpoint, size_t *offset, struct fps_checkpoint_head *head,
                      GError **error)
{
    struct stored_head stored = {0};
    if (!fps_wire_decode(&stored_head_schema, checkpoint, offset, &stored, error))
        return false;
    if (!check_head(&stored, error)) {
        fps_checkpoint_head_clear(&stored.head);
        return false;
    }
    *head = stored.head;
    return true;
}

bool fps_checkpoint_read_head(GBytes *checkpoint, struct fps_checkpoint_head *head, GError **error)
{
    size_t offset = 0;
    return read_head(checkpoint, &offset, head, error);
}

bool fps_checkpoint_restore(GBytes *checkpoint, struct fps_shard_client *shard_client,
                            GError **error)
{
    g_auto(fps_checkpoint_head) head = {0};
    size_t offset = 0;
    bool ok = read_head(checkpoint, &offset, &head, error) &&
              fps_shard_client_open(shard_client, head.meta.driver.rounds, error);
    while (ok && offset < g_bytes_get_size(checkpoint)) {
        struct fps_chunk_batch batch = {0};
        ok = fps_wire_decode(&fps_chunk_batch_schema, checkpoint, &offset, &batch, error) &&
             fps_shard_client_load(shard_client, &batch, error);
        fps_chunk_batch_clear(&batch);
    }
    return ok;
}
