#include "apps/plugin/unit.h"

#include "common/input/formats/graph/graph.h"

#include <string.h>

static size_t unit_bytes(const struct fps_plugin_shape *shape)
{
    return sizeof *shape + shape->parameters * sizeof(uint64_t) +
           shape->records * sizeof(struct flexps_record) + shape->id_bytes;
}

struct fps_plugin_unit fps_plugin_unit_view(const void *blob)
{
    const struct fps_plugin_shape *shape = blob;
    struct fps_plugin_unit unit = {.shape = *shape, .counts = (uint64_t *)(shape + 1)};
    unit.records = (struct flexps_record *)(unit.counts + shape->parameters);
    unit.ids = (char *)(unit.records + shape->records);
    return unit;
}

GBytes *fps_plugin_unit_pack(struct fps_plugin_shape shape, const fps_ids *ids, const void *arcs,
                             bool weighted)
{
    g_autoptr(GString) texts = g_string_new(NULL);
    for (uint32_t p = 0; p < shape.parameters; p++) {
        size_t size_bytes = 0;
        const char *id = fps_ids_text(ids, shape.first + p, &size_bytes);
        g_string_append_len(texts, id, (gssize)strnlen(id, size_bytes));
        g_string_append_c(texts, '\0');
    }
    shape.id_bytes = texts->len;
    struct fps_plugin_shape *blob = g_malloc0(unit_bytes(&shape));
    *blob = shape;
    struct fps_plugin_unit unit = fps_plugin_unit_view(blob);
    memcpy(unit.ids, texts->str, texts->len);
    for (size_t i = 0; i < shape.records; i++) {
        struct fps_weighted_arc arc = {.weight = 1};
        if (weighted)
            arc = ((const struct fps_weighted_arc *)arcs)[i];
        else
            memcpy(&arc, (const struct fps_arc *)arcs + i, sizeof(struct fps_arc));
        unit.counts[arc.target - shape.first]++;
        unit.records[i] = (struct flexps_record){arc.source, arc.weight};
    }
    return g_bytes_new_take(blob, unit_bytes(&shape));
}

static bool shape_fits(const struct fps_plugin_shape *shape, size_t size_bytes, uint64_t rows)
{
    /* Bounding the counts first keeps their sum from overflowing. */
    return size_bytes >= sizeof *shape && MAX(shape->records, shape->id_bytes) <= size_bytes &&
           unit_bytes(shape) == size_bytes && shape->parameters > 0 &&
           (uint64_t)shape->first + shape->parameters <= rows;
}

static bool records_fit(const struct fps_plugin_unit *unit, uint64_t rows)
{
    uint64_t left = unit->shape.records;
    for (uint32_t p = 0; p < unit->shape.parameters; p++) {
        if (unit->counts[p] > left)
            return false;
        left -= unit->counts[p];
    }
    for (uint64_t i = 0; i < unit->shape.records; i++)
        if (unit->records[i].other >= rows)
            return false;
    return left == 0;
}

static bool ids_fit(const struct fps_plugin_unit *unit)
{
    uint64_t ends = 0;
    for (uint64_t i = 0; i < unit->shape.id_bytes; i++)
        ends += unit->ids[i] == '\0';
    return ends == unit->shape.parameters;
}

bool fps_plugin_unit_check(const void *blob, size_t size_bytes, uint64_t rows, GError **error)
{
    if (!shape_fits(blob, size_bytes, rows))
        return fps_fail(error, FPS_INVALID, "a plug-in's unit has the wrong size or range");
    struct fps_plugin_unit unit = fps_plugin_unit_view(blob);
    return (records_fit(&unit, rows) && ids_fit(&unit)) ||
           fps_fail(error, FPS_INVALID, "a plug-in's unit has records or ids out of bounds");
}

const char *fps_plugin_unit_id(const struct fps_plugin_unit *unit, uint32_t parameter)
{
    const char *id = unit->ids;
    for (uint32_t p = 0; p < parameter; p++)
        id += strlen(id) + 1;
    return id;
}
