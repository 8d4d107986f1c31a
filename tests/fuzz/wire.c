/* Fuzzes the wire decoder, and the shards with the requests that it lets through. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/small_run.h"

enum {
    MOST_OPENED_CELLS = 1 << 12,
    SERVERS = 2,
};

/* The input may spell a value in any way, so it is the encodings that must agree. */
static void check_round_trip(const struct fps_schema *schema, const void *message)
{
    g_autoptr(GBytes) first = fps_wire_to_bytes(schema, message);
    g_autofree void *copy = g_malloc0(schema->size_bytes);
    bool decoded = fps_wire_decode(schema, first, NULL, copy, NULL);
    g_assert(decoded);
    g_autoptr(GBytes) second = fps_wire_to_bytes(schema, copy);
    g_assert(g_bytes_equal(first, second));
    fps_wire_clear(schema, copy);
}

static void check_cut(const struct fps_table *table)
{
    struct fps_cut cut = fps_table_cut(table);
    g_assert(cut.shards > 0 && (cut.shards - 1) * cut.shard_cells < fps_table_cells(table));
    g_assert(cut.shards * cut.shard_cells >= fps_table_cells(table));
    g_assert(cut.shard_cells * fps_cell_bytes(table) <= FPS_CHUNK_BYTES);
}

/* Returns the number of cells, or 0 for a plan that is refused. */
static uint64_t check_plan(GBytes *blob)
{
    struct fps_plan plan = {0}, copy = {0};
    g_autoptr(GError) error = NULL;
    bool ok = fps_plan_decode(blob, &plan, &error);
    uint64_t cells = 0;
    if (fuzz_outcome(ok, error)) {
        g_autoptr(GBytes) first = fps_plan_encode(&plan);
        fps_plan_decode(first, &copy, &error);
        g_assert_no_error(error);
        g_autoptr(GBytes) second = fps_plan_encode(&copy);
        g_assert(g_bytes_equal(first, second));
        FPS_EACH (table, plan.tables) {
            check_cut(table);
            cells += fps_table_cells(table);
        }
    }
    fps_plan_clear(&plan);
    fps_plan_clear(&copy);
    return cells;
}

static bool is_for_shards(size_t kind)
{
    return kind < FUZZ_FIRST_REPLY && (g_str_has_prefix(fps_methods[kind].name, "shard.") ||
                                       g_str_has_prefix(fps_methods[kind].name, "table."));
}

static void serve(small_run **run, enum fps_method method, void *request)
{
    /* Only a coordinator may open a run, and it has seen that the plan fits in memory. */
    if (method == FPS_SHARD_OPEN &&
        check_plan(((struct fps_opening *)request)->plan) > MOST_OPENED_CELLS)
        return;
    if (*run == NULL) {
        *run = small_run_new(SERVERS);
        bool opened = fps_holders_open(&(*run)->holders, 0, NULL);
        g_assert(opened);
    }
    struct fps_parcel reply = {0};
    g_autoptr(GError) error = NULL;
    bool ok = fps_holdings_serve((*run)->servers[0], method, request, &reply, &error);
    if (fuzz_outcome(ok, error) && *(const uint64_t *)request == (*run)->holders.run) {
        fps_parcel_check(&reply, small_run_plan(), &error);
        g_assert_no_error(error);
    }
    g_assert(fps_wire_encode(&fps_parcel_schema, &reply, NULL) <= FPS_MOST_MESSAGE_BYTES);
    fps_parcel_clear(&reply);
}

static bool take_message(GBytes *input, size_t kind, size_t *offset, small_run **run)
{
    const struct fps_schema *schema = fuzz_schema_of(kind);
    g_autofree void *message = g_malloc0(schema != NULL ? schema->size_bytes : 0);
    g_autoptr(GError) error = NULL;
    size_t start = *offset;
    bool ok = fps_wire_decode(schema, input, offset, message, &error);
    if (!fuzz_outcome(ok, error)) {
        g_assert(*offset == start && fps_error_status(error) == FPS_INVALID);
        return false;
    }
    g_assert(*offset > start && *offset <= g_bytes_get_size(input));
    if (schema == NULL)
        return true;
    check_round_trip(schema, message);
    if (is_for_shards(kind))
        serve(run, (enum fps_method)kind, message);
    fps_wire_clear(schema, message);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autoptr(GBytes) input = g_bytes_new_static(data, size_bytes);
    g_autoptr(small_run) run = NULL;
    for (size_t offset = 0; offset < size_bytes;) {
        size_t kind = data[offset++] % FUZZ_KINDS;
        if (kind == FUZZ_PLAN) {
            g_autoptr(GBytes) blob = g_bytes_new_from_bytes(input, offset, size_bytes - offset);
            check_plan(blob);
            break;
        }
        if (!take_message(input, kind, &offset, &run))
            break;
    }
    return 0;
}
