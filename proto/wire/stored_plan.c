/* The stored form of a plan. */
#include "proto/wire/messages.h"

/* Format 2 adds row scales. The number also keeps flexps 0.1.0 away from later plans, whose units
 * and tables it would misread. */
enum {
    PLAN_VERSION = 2
};

struct stored_plan {
    uint64_t version;
    struct fps_plan plan;
};

/* clang-format off */
static FPS_WIRE_SCHEMA(fps_note,
    FPS_FIELD("text", fps_note, text, TEXT),
    FPS_FIELD("decision", fps_note, is_decision, BOOL));

static FPS_WIRE_SCHEMA(fps_metadata,
    FPS_FIELD("name", fps_metadata, name, TEXT),
    FPS_FIELD("value", fps_metadata, value, REAL));

static FPS_WIRE_SCHEMA(fps_artifact,
    FPS_FIELD("name", fps_artifact, name, TEXT),
    FPS_FIELD("digest", fps_artifact, digest, PLAIN));

static FPS_WIRE_SCHEMA(fps_unit,
    FPS_FIELD("digest", fps_unit, digest, PLAIN),
    FPS_FIELD("size_bytes", fps_unit, size_bytes, UINT),
    FPS_FIELD("group", fps_unit, group, UINT),
    FPS_FIELD("at_site", fps_unit, at_site, BOOL),
    FPS_FIELD("moments", fps_unit, moments, PLAIN));

static FPS_WIRE_SCHEMA(fps_table,
    FPS_FIELD("name", fps_table, name, TEXT),
    FPS_FIELD("type", fps_table, type, UINT),
    FPS_FIELD("rows", fps_table, rows, UINT),
    FPS_FIELD("width", fps_table, width, UINT),
    FPS_FIELD("initial", fps_table, initial, PLAIN),
    FPS_FIELD("in_model", fps_table, in_model, BOOL),
    FPS_FIELD("key", fps_table, key, PLAIN),
    FPS_FIELD("slots", fps_table, slots, UINT),
    FPS_FIELD("sparse", fps_table, sparse, BOOL),
    FPS_FIELD("lazy", fps_table, lazy, BOOL),
    FPS_FIELD("most_counts", fps_table, max_counts, UINT));

static FPS_WIRE_SCHEMA(fps_row_scale,
    FPS_FIELD("row", fps_row_scale, row, UINT),
    FPS_FIELD("factor", fps_row_scale, factor, REAL),
    FPS_FIELD("coupling", fps_row_scale, coupling, REAL));

static FPS_WIRE_SCHEMA(fps_plan,
    FPS_FIELD("records_read", fps_plan, records_read, UINT),
    FPS_FIELD("records_skipped", fps_plan, records_skipped, UINT),
    FPS_FIELD("state_bytes", fps_plan, state_bytes, UINT),
    FPS_FIELD("founders", fps_plan, initial_sites, UINT),
    FPS_FIELD("stands", fps_plan, is_streaming, BOOL),
    FPS_FIELD("by_speed", fps_plan, by_speed, BOOL),
    FPS_FIELD("forecast", fps_plan, explain, TEXT),
    FPS_NESTED("notes", fps_plan, notes, LIST, fps_note),
    FPS_NESTED("facts", fps_plan, metadata, LIST, fps_metadata),
    FPS_NESTED("attachments", fps_plan, artifacts, LIST, fps_artifact),
    FPS_NESTED("units", fps_plan, units, LIST, fps_unit),
    FPS_NESTED("tables", fps_plan, tables, LIST, fps_table),
    FPS_NESTED("row_scales", fps_plan, row_scales, LIST, fps_row_scale));

static FPS_WIRE_SCHEMA(stored_plan,
    FPS_FIELD("version", stored_plan, version, UINT),
    FPS_NESTED("plan", stored_plan, plan, STRUCT, fps_plan));
/* clang-format on */

GBytes *fps_plan_encode(const struct fps_plan *plan)
{
    return fps_wire_to_bytes(&stored_plan_schema,
                             &(struct stored_plan){plan->is_format_1 ? 1 : PLAN_VERSION, *plan});
}

bool fps_plan_decode(GBytes *blob, struct fps_plan *plan, GError **error)
{
    struct stored_plan stored = {0};
    if (!fps_wire_decode(&stored_plan_schema, blob, NULL, &stored, error))
        return fps_fail_within(error, "the job's plan: ");
    *plan = stored.plan;
    if (plan->explain != NULL && *plan->explain == '\0') /* so that it is encoded as it was */
        g_clear_pointer(&plan->explain, g_free);
    plan->is_format_1 = stored.version == 1;
    if (stored.version != PLAN_VERSION && !plan->is_format_1)
        return fps_fail(error, FPS_UNSUPPORTED,
                        "the job's plan has format %" G_GUINT64_FORMAT
                        ", which this flexps cannot read; upgrade it",
                        stored.version);
    return fps_plan_check(plan, error);
}

struct fps_blob_query fps_plan_blobs(const struct fps_plan *plan)
{
    struct fps_blob_query query = {0};
    FPS_EACH (unit, plan->units)
        if (!unit->at_site)
            *fps_list_add(query.digests) = unit->digest;
    FPS_EACH (artifact, plan->artifacts)
        *fps_list_add(query.digests) = artifact->digest;
    FPS_EACH (table, plan->tables)
        if (fps_digest_is_set(&table->initial))
            *fps_list_add(query.digests) = table->initial;
    return query;
}
