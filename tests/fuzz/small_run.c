#include "tests/fuzz/small_run.h"

const struct fps_plan *small_run_plan(void)
{
    static struct fps_unit units[SMALL_RUN_UNITS] = {
        {.digest = {{1}}}, {.digest = {{2}}}, {.digest = {{3}}}, {.digest = {{4}}, .group = 1}};
    static struct fps_table tables[] = {
        {(char *)"floats", FPS_F32, .rows = 20, .width = 2},
        {(char *)"doubles", FPS_F64, .rows = SMALL_RUN_DOUBLES, .width = 1},
        {(char *)"integers", FPS_I32, .rows = 1, .width = 4},
        {(char *)"counts", FPS_COUNTS, SMALL_RUN_COUNT_ROWS, SMALL_RUN_COUNT_WIDTH,
         .max_counts = 100},
    };
    static const struct fps_plan plan = {.units = {units, G_N_ELEMENTS(units)},
                                         .tables = {tables, G_N_ELEMENTS(tables)}};
    return &plan;
}

static bool serve(void *self, size_t server, enum fps_method method, void *request, void *reply,
                  GError **error)
{
    return fps_shard_registry_serve(((small_run *)self)->servers[server], method, request, reply,
                                    error);
}

small_run *small_run_new(size_t servers)
{
    small_run *run = g_new0(small_run, 1);
    run->shard_client =
        (struct fps_shard_client){0, small_run_plan(), servers, serve, run, .serial = true};
    for (size_t server = 0; server < servers; server++)
        run->servers[server] = fps_shard_registry_new();
    return run;
}

void small_run_free(small_run *run)
{
    for (size_t server = 0; server < run->shard_client.count; server++)
        fps_shard_registry_free(run->servers[server]);
    g_free(run);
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
