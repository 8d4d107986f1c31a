/* Fuzzes the wire decoder, and the shards and named tables with the requests that it accepts. */
#include "server/table/named/portion.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/small_run.h"

enum {
    MAX_OPENED_CELLS = 1 << 12,
    SERVERS = 2,
};

/* The input may encode a value in several ways, so this compares two encodings of our own. */
static void check_round_trip(const struct fps_wire_schema *schema, const void *message)
{
    g_autoptr(GBytes) first = fps_wire_to_bytes(schema, message);
    g_autofree void *copy = g_malloc0(schema->size_bytes);
    bool decoded = fps_wire_decode(schema, first, NULL, copy, NULL);
    g_assert(decoded);
    g_autoptr(GBytes) second = fps_wire_to_bytes(schema, copy);
    g_assert(g_bytes_equal(first, second));
    fps_wire_clear(schema, copy);
}

static void check_sharding(const struct fps_table *table)
{
    struct fps_sharding sharding = fps_table_sharding(table);
    g_assert(sharding.shards > 0 &&
             (sharding.shards - 1) * sharding.shard_cells < fps_table_cells(table));
    g_assert(sharding.shards * sharding.shard_cells >= fps_table_cells(table));
    g_assert(sharding.shard_cells * fps_cell_bytes(table) <= FPS_MAX_PAYLOAD_BYTES);
}

/* Returns the number of cells, or 0 for a plan that is refused. */
static uint64_t check_plan(GBytes *blob)
{
    struct fps_plan plan = {0}, copy = {0};
    g_autoptr(GError) error = NULL;
    bool ok = fps_plan_decode(blob, &plan, &error);
    uint64_t cells = 0;
    if (fuzz_check_result(ok, error)) {
        g_autoptr(GBytes) first = fps_plan_encode(&plan);
        fps_plan_decode(first, &copy, &error);
        g_assert_no_error(error);
        g_autoptr(GBytes) second = fps_plan_encode(&copy);
        g_assert(g_bytes_equal(first, second));
        FPS_EACH (table, plan.tables) {
            check_sharding(table);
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
    /* Only a coordinator may open a run, and it has checked that the plan fits in memory. */
    if (method == FPS_SHARD_OPEN &&
        check_plan(((struct fps_shard_open_request *)request)->plan) > MAX_OPENED_CELLS)
        return;
    if (*run == NULL) {
        *run = small_run_new(SERVERS);
        bool opened = fps_shard_client_open(&(*run)->shard_client, 0, NULL);
        g_assert(opened);
    }
    struct fps_chunk_batch reply = {0};
    g_autoptr(GError) error = NULL;
    bool ok = fps_shard_registry_serve((*run)->servers[0], method, request, &reply, &error);
    if (fuzz_check_result(ok, error) && *(const uint64_t *)request == (*run)->shard_client.run) {
        fps_chunk_batch_check(&reply, small_run_plan(), &error);
        g_assert_no_error(error);
    }
    g_assert(fps_wire_encode(&fps_chunk_batch_schema, &reply, NULL) <= FPS_MAX_MESSAGE_BYTES);
    fps_chunk_batch_clear(&reply);
}

/* One dense table and one sparse, both with an optimizer. The second is in barrier mode. */
static void serve_named(fps_portion *partitions[2], enum fps_method method, const void *request)
{
    static struct fps_allowance quota = {.max_bytes = 1 << 20};
    for (uint64_t sparse = 0; method != FPS_PORTION_OPEN && sparse <= 1; sparse++) {
        struct fps_portion_opening open_request = {
            .spec = {1, sparse ? 0 : 8, .optimizer = FLEXPS_ADAM, .learning_rate = 1,
                     .sync = sparse ? FLEXPS_BARRIER : FLEXPS_ASYNC, .memory_bytes = 256},
            .servers = 1};
        if (partitions[sparse] == NULL)
            partitions[sparse] = fps_portion_new(&open_request, &quota, NULL);
        union fps_shard_registry_reply reply;
        memset(&reply, 0, sizeof reply);
        g_autoptr(GError) error = NULL;
        bool ok = fps_portion_serve(partitions[sparse], method, request, &reply, &error);
        fuzz_check_result(ok, error);
        if (fps_methods[method].reply != NULL)
            fps_wire_clear(fps_methods[method].reply, &reply);
    }
}

static bool handle_message(GBytes *input, size_t kind, size_t *offset, small_run **run,
                           fps_portion *partitions[2])
{
    const struct fps_wire_schema *schema = fuzz_schema_of(kind);
    g_autofree void *message = g_malloc0(schema != NULL ? schema->size_bytes : 0);
    g_autoptr(GError) error = NULL;
    size_t start = *offset;
    bool ok = fps_wire_decode(schema, input, offset, message, &error);
    if (!fuzz_check_result(ok, error)) {
        g_assert(*offset == start && fps_error_status(error) == FPS_INVALID);
        return false;
    }
    g_assert(*offset > start && *offset <= g_bytes_get_size(input));
    if (schema == NULL)
        return true;
    check_round_trip(schema, message);
    if (is_for_shards(kind))
        serve(run, (enum fps_method)kind, message);
    if (kind < FUZZ_FIRST_REPLY && fps_is_portion_method((enum fps_method)kind))
        serve_named(partitions, (enum fps_method)kind, message);
    fps_wire_clear(schema, message);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autoptr(GBytes) input = g_bytes_new_static(data, size_bytes);
    g_autoptr(small_run) run = NULL;
    fps_portion *partitions[2] = {NULL};
    for (size_t offset = 0; offset < size_bytes;) {
        size_t kind = data[offset++] % FUZZ_KINDS;
        if (kind == FUZZ_PLAN) {
            g_autoptr(GBytes) blob = g_bytes_new_from_bytes(input, offset, size_bytes - offset);
            check_plan(blob);
            break;
        }
        if (!handle_message(input, kind, &offset, &run, partitions))
            break;
    }
    for (int i = 0; i < 2; i++)
        g_clear_pointer(&partitions[i], fps_portion_free);
    return 0;
}
