#include "server/table/control/checkpoint.h"

enum {
    CHECKPOINT_VERSION = 2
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
    FPS_FIELD("rows", fps_table_record, rows, UINT),
    FPS_FIELD("servers", fps_table_record, servers, UINT),
    FPS_FIELD("saved", fps_table_record, saved, TEXT),
    FPS_PACKED("runs", fps_table_record, runs));

static FPS_WIRE_SCHEMA(fps_checkpoint_head,
    FPS_FIELD("version", fps_checkpoint_head, version, UINT),
    FPS_FIELD("round", fps_checkpoint_head, round, UINT),
    FPS_FIELD("parent", fps_checkpoint_head, parent, PLAIN),
    FPS_NESTED("head", fps_checkpoint_head, job, STRUCT, fps_job_checkpoint),
    FPS_NESTED("table", fps_checkpoint_head, table, STRUCT, fps_table_record));
/* clang-format on */

void fps_checkpoint_head_clear(fps_checkpoint_head *head)
{
    fps_wire_clear(&fps_checkpoint_head_schema, head);
}

static bool append_image(void *self, const struct fps_image *image, GError **error)
{
    const struct fps_byte_sink *sink = self;
    g_autoptr(GBytes) bytes = fps_wire_to_bytes(&fps_image_schema, image);
    return sink->append(sink->self, bytes, error);
}

bool fps_checkpoint_write(fps_checkpoint_head *head, fps_table_client *client,
                          const fps_table_snapshot *snapshot, struct fps_byte_sink sink,
                          GError **error)
{
    head->version = CHECKPOINT_VERSION;
    head->round = snapshot->round;
    g_autoptr(GBytes) bytes = fps_wire_to_bytes(&fps_checkpoint_head_schema, head);
    return sink.append(sink.self, bytes, error) &&
           fps_table_client_read(client, snapshot, (struct fps_image_sink){append_image, &sink},
                                 error);
}

static bool read_head(GBytes *checkpoint, size_t *offset, fps_checkpoint_head *head, GError **error)
{
    if (!fps_wire_decode(&fps_checkpoint_head_schema, checkpoint, offset, head, error))
        return false;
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

bool fps_checkpoint_read_head(GBytes *checkpoint, fps_checkpoint_head *head, GError **error)
{
    return read_head(checkpoint, &(size_t){0}, head, error);
}

bool fps_checkpoint_load(GBytes *checkpoint, fps_table_client *client, GError **error)
{
    g_auto(fps_checkpoint_head) head = {0};
    size_t offset = 0;
    bool ok = read_head(checkpoint, &offset, &head, error);
    while (ok && offset < g_bytes_get_size(checkpoint)) {
        struct fps_image image = {0};
        ok = (head.version == 1
                  ? fps_format_1_read_batch(checkpoint, &offset, &client->shardings, &image.chunks,
                                            error)
                  : fps_wire_decode(&fps_image_schema, checkpoint, &offset, &image, error)) &&
             fps_table_client_load(client, &image.chunks, error);
        fps_wire_clear(&fps_image_schema, &image);
    }
    return ok;
}
