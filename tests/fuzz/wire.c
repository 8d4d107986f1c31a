/* Fuzzes the wire decoder, and the table service with the requests that it accepts. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/small_run.h"

enum {
    MAX_OPENED_CELLS = 1 << 12,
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
    struct fps_sharding sharding = fps_sharding_of(table, FPS_MAX_PAYLOAD_BYTES);
    if (table->sparse)
        return;
    g_assert(sharding.rows * sharding.width == fps_table_cells(table));
    g_assert(sharding.shards > 0 && (sharding.shards - 1) * sharding.shard_rows < sharding.rows);
    g_assert(sharding.shards * sharding.shard_rows >= sharding.rows);
    g_assert(sharding.shard_rows * fps_sharding_row_bytes(&sharding) <= FPS_MAX_PAYLOAD_BYTES);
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

/* The servers of the small runs, and a last one for the runs that the input opens. */
struct servers {
    small_run *runs[SMALL_RUN_KINDS + 1];
};

static void check_reply(const small_run *run, enum fps_method method,
                        const union fps_table_reply *reply)
{
    g_autoptr(GError) error = NULL;
    for (size_t i = 0; method == FPS_TABLE_READ && i < reply->image.chunks.count; i++) {
        const struct fps_chunk *chunk = &reply->image.chunks.at[i];
        (chunk->data != NULL ? fps_chunk_check
                             : fps_chunk_check_rows)(chunk, &run->client.shardings, &error);
        g_assert_no_error(error);
    }
}

static void serve(struct servers *servers, enum fps_method method, const void *request)
{
    /* Only a coordinator may open a run, and it has checked that the plan fits in memory. */
    const struct fps_open *open = request;
    if (method == FPS_TABLE_OPEN && fps_size_of(open->plan) > 0 &&
        check_plan(open->plan) > MAX_OPENED_CELLS)
        return;
    uint64_t id = *(const uint64_t *)request;
    small_run **run = &servers->runs[MIN(id, SMALL_RUN_KINDS)];
    if (*run == NULL)
        *run = small_run_new(id < SMALL_RUN_KINDS ? (enum small_run_kind)id : SMALL_LBFGS_JOB, 1);
    union fps_table_reply reply;
    memset(&reply, 0, sizeof reply);
    g_autoptr(GError) error = NULL;
    bool ok = fps_shard_registry_serve((*run)->servers[0], FPS_ROLE_ADMIN, method, request, &reply,
                                       &error);
    const struct fps_wire_schema *schema = fps_methods[method].reply;
    if (fuzz_check_result(ok, error) && schema != NULL) {
        g_assert(fps_wire_encode(schema, &reply, NULL) <= FPS_MAX_MESSAGE_BYTES);
        if (id < SMALL_RUN_KINDS)
            check_reply(*run, method, &reply);
    }
    if (schema != NULL)
        fps_wire_clear(schema, &reply);
    fps_shard_registry_tick((*run)->servers[0]);
    if (!ok && method == FPS_TABLE_COMMIT) /* a coordinator then ends the run */
        g_clear_pointer(run, small_run_free);
}

static bool handle_message(GBytes *input, size_t kind, size_t *offset, struct servers *servers)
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
    if (kind < FUZZ_FIRST_REPLY && g_str_has_prefix(fps_methods[kind].name, "table."))
        serve(servers, (enum fps_method)kind, message);
    fps_wire_clear(schema, message);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autoptr(GBytes) input = g_bytes_new_static(data, size_bytes);
    struct servers servers = {0};
    for (size_t offset = 0; offset < size_bytes;) {
        size_t kind = data[offset++] % FUZZ_KINDS;
        if (kind == FUZZ_PLAN) {
            g_autoptr(GBytes) blob = g_bytes_new_from_bytes(input, offset, size_bytes - offset);
            check_plan(blob);
            break;
        }
        if (!handle_message(input, kind, &offset, &servers))
            break;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(servers.runs); i++)
        g_clear_pointer(&servers.runs[i], small_run_free);
    return 0;
}
