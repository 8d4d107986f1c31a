#include "apps/pagerank/model.h"

bool fps_vertices_store(const fps_vertices *vertices, fps_plan_builder *builder, GError **error)
{
    size_t count = vertices->count;
    g_autoptr(GBytes) ids = fps_ids_pack(vertices->ids, NULL);
    g_autoptr(GBytes) rows = g_bytes_new(vertices->rows, count * sizeof(uint32_t));
    g_autoptr(GBytes) out_weights = g_bytes_new(vertices->out_weights, count * sizeof(double));
    return fps_plan_builder_add_artifact(builder, "ids", ids, error) &&
           fps_plan_builder_add_artifact(builder, "rows", rows, error) &&
           fps_plan_builder_add_artifact(builder, "out_weights", out_weights, error);
}

static bool malformed(const char *name, GError **error)
{
    return fps_fail(error, FPS_FAILED, "the artifact \"%s\" does not fit the job's graph", name);
}

bool fps_vertices_load(fps_vertices *vertices, fps_plan_builder *builder, GError **error)
{
    GBytes *blob = fps_plan_builder_artifact(builder, "out_weights", error);
    if (blob == NULL)
        return false;
    size_t count = g_bytes_get_size(blob) / sizeof(double);
    if (count == 0 || count > UINT32_MAX)
        return malformed("out_weights", error);
    vertices->count = (uint32_t)count;
    vertices->out_weights = g_bytes_get_data(blob, NULL);
    return true;
}

static bool load_rows(fps_vertices *vertices, fps_plan_builder *builder, GError **error)
{
    GBytes *blob = fps_plan_builder_artifact(builder, "rows", error);
    if (blob == NULL)
        return false;
    if (g_bytes_get_size(blob) != vertices->count * sizeof(uint32_t))
        return malformed("rows", error);
    vertices->rows = g_bytes_get_data(blob, NULL);
    for (uint32_t id = 0; id < vertices->count; id++)
        if (vertices->rows[id] >= vertices->count)
            return malformed("rows", error);
    return true;
}

bool fps_vertices_load_ids(fps_vertices *vertices, fps_plan_builder *builder, GError **error)
{
    GBytes *blob = fps_plan_builder_artifact(builder, "ids", error);
    vertices->ids = blob != NULL ? fps_ids_unpack(blob, error) : NULL;
    if (vertices->ids == NULL)
        return false;
    if (fps_ids_count(vertices->ids) != vertices->count)
        return malformed("ids", error);
    return load_rows(vertices, builder, error);
}

void fps_vertices_clear(fps_vertices *vertices)
{
    g_clear_pointer(&vertices->ids, fps_ids_free);
}
