/* A plug-in's unit: a range of parameters with their ids and records, laid out as the plug-in
 * reads them. */
#pragma once

#include "apps/plugin/include/flexps-plugin.h"
#include "common/input/ids/ids.h"

struct fps_plugin_shape {
    uint32_t first, parameters;
    uint64_t records, id_bytes;
};

/* The blob is the shape, followed by these arrays in this order. */
struct fps_plugin_unit {
    struct fps_plugin_shape shape;
    uint64_t *counts; /* of each parameter's records */
    struct flexps_record *records;
    char *ids; /* each ends with NUL */
};

/* `arcs` are `shape.records` of struct fps_arc or fps_weighted_arc, sorted by target and then
 * source. `shape.id_bytes` is computed here. */
GBytes *fps_plugin_unit_pack(struct fps_plugin_shape shape, const fps_ids *ids, const void *arcs,
                             bool weighted);

/* Refuses a blob that reaches outside itself or outside a table of this many rows. */
bool fps_plugin_unit_check(const void *blob, size_t size_bytes, uint64_t rows, GError **error);

/* Points into a blob that has passed that check. Only for reading. */
struct fps_plugin_unit fps_plugin_unit_view(const void *blob);

/* The id of a parameter, counted from the unit's first. Takes linear time. */
const char *fps_plugin_unit_id(const struct fps_plugin_unit *unit, uint32_t parameter);
