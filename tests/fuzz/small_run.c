#include "tests/fuzz/small_run.h"

struct fps_plan small_run_plan(enum small_run_kind kind)
{
    static struct fps_unit units[SMALL_RUN_UNITS] = {
        {.digest = {{1}}}, {.digest = {{2}}}, {.digest = {{3}}}, {.digest = {{4}}, .group = 1}};
    static struct fps_table tables[] = {
        {(char *)"floats", FPS_F32, .rows = 20, .width = 2, .slots = 2},
        {(char *)"doubles", FPS_F64, .rows = SMALL_RUN_DOUBLES, .width = 1},
        {(char *)"integers", FPS_I32, .rows = 1, .width = 4},
        {(char *)"counts", FPS_COUNTS, SMALL_RUN_COUNT_ROWS, SMALL_RUN_COUNT_WIDTH,
         .max_counts = 100},
    };
    static struct fps_table weights[] = {
        [SMALL_LBFGS_JOB] = {(char *)"lbfgs", FPS_F64, .rows = 4, .width = 1, .slots = 8},
        [SMALL_LAZY_JOB] = {(char *)"lazy", FPS_F32, .rows = 40, .width = 2, .slots = 2,
                            .lazy = true},
        [SMALL_SPARSE_JOB] = {(char *)"sparse", FPS_F32, .rows = 4, .width = 2, .slots = 2,
                              .sparse = true, .lazy = true},
    };
    return (struct fps_plan){.units = {units, G_N_ELEMENTS(units)},
                             .tables = {kind == SMALL_JOB ? tables : &weights[kind],
                                        kind == SMALL_JOB ? G_N_ELEMENTS(tables) : 1}};
}

struct flexps_spec small_run_spec(enum small_run_kind kind)
{
    static const struct flexps_spec specs[] = {
        [SMALL_DENSE_TABLE] = {2, 40, .optimizer = FLEXPS_FTRL, .learning_rate = 1, .l1 = 1},
        [SMALL_SPARSE_TABLE] = {2, .init = FLEXPS_NORMAL, .init_scale = 1, .memory_bytes = 256},
        [SMALL_BARRIER_TABLE] = {2, .optimizer = FLEXPS_ADAM, .learning_rate = 1,
                                 .sync = FLEXPS_BARRIER, .memory_bytes = 4096},
    };
    return specs[kind];
}

static bool serve(void *self, size_t server, enum fps_method method, const void *request,
                  void *reply, GError **error)
{
    return fps_shard_registry_serve(((small_run *)self)->servers[server], FPS_ROLE_ADMIN, method,
                                    request, reply, error);
}

small_run *small_run_new(enum small_run_kind kind, size_t servers)
{
    static const struct fps_table_hooks hooks = {serve, .serial = true};
    small_run *run = g_new0(small_run, 1);
    run->client = (fps_table_client){&hooks, .self = run};
    if (kind < SMALL_DENSE_TABLE) {
        struct fps_plan plan = small_run_plan(kind);
        fps_table_client_init_job(&run->client, kind, &plan, kind == SMALL_JOB, servers);
    } else {
        struct flexps_spec spec = small_run_spec(kind);
        fps_table_client_init_named(&run->client, kind, "table", &spec, servers);
    }
    for (size_t server = 0; server < servers; server++)
        run->servers[server] = fps_shard_registry_new(1, 1 << 20);
    g_autoptr(GError) error = NULL;
    fps_table_client_open(&run->client, &error);
    g_assert_no_error(error);
    return run;
}

void small_run_free(small_run *run)
{
    for (size_t server = 0; server < SMALL_RUN_MAX_SERVERS; server++)
        g_clear_pointer(&run->servers[server], fps_shard_registry_free);
    fps_table_client_clear(&run->client);
    g_free(run);
}

struct fps_chunks small_run_rows(const small_run *run, uint64_t table, enum fps_encoding encoding)
{
    static const int64_t terms[] = {1, 2, 3, 4};
    static const uint64_t key = 0;
    static const uint32_t counts[] = {2, 2, 0, 5, 7, 1, 3, 1, 9, 1000};
    const struct fps_shardings *shardings = &run->client.shardings;
    const struct fps_sharding *sharding = &shardings->at[table];
    size_t size_bytes = encoding == FPS_RAW     ? fps_sharding_row_bytes(sharding)
                        : encoding == FPS_FIXED ? sharding->width * sizeof *terms
                                                : 0;
    struct fps_chunks chunks = {0};
    *fps_list_add(chunks) =
        sharding->type == FPS_COUNTS
            ? (struct fps_chunk){table, 1, .data = g_bytes_new_static(counts, sizeof counts),
                                 FPS_SPARSE}
            : (struct fps_chunk){
                  table, .count = 1,
                  sharding->interleaved ? g_bytes_new_static(&key, sharding->sparse ? 8 : 4) : NULL,
                  g_bytes_new_static(terms, size_bytes), .encoding = encoding};
    for (uint64_t offset = 0; run->client.definition.has_states && offset < 4; offset += 2)
        *fps_list_add(chunks) = (struct fps_chunk){
            shardings->count - 1, 2, offset, 4, .data = g_bytes_new_static("st", 2),
            .part = offset};
    return chunks;
}

static bool append(void *out, GBytes *bytes, G_GNUC_UNUSED GError **error)
{
    g_byte_array_append(out, g_bytes_get_data(bytes, NULL), (guint)g_bytes_get_size(bytes));
    return true;
}

struct fps_byte_sink small_run_sink(GByteArray *out)
{
    return (struct fps_byte_sink){append, out};
}
