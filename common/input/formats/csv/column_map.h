/* Finds the columns of a column set in one file: by the names in its header, or else by
 * position. Every error is FPS_CONFLICT and quotes no record. */
#pragma once

#include "common/input/detect/head.h"
#include "common/input/formats/csv/column_set.h"

/* The caller sets the first member, and zeroes the rest. */
typedef struct fps_column_map {
    const fps_column_set *column_set;
    size_t *positions; /* in the current file, of each column of the set */
    size_t width;      /* of that file */
    size_t id, label;
} fps_column_map;

/* Moves the map on to the next file. */
bool fps_column_map_bind(fps_column_map *map, const fps_head *head, bool needs_label,
                         GError **error);

/* Finds the ids that name predictions, which may be in a column that the model never saw. */
bool fps_column_map_find_id(fps_column_map *map, const fps_head *head, GError **error);

/* How the file writes a feature's numbers or dates: as its cells show, or else as training did.
 * Fails if its unit is another one. */
bool fps_column_map_notation(const fps_column_map *map, const fps_head *head, size_t column,
                             struct fps_column_notation *notation, GError **error);

void fps_column_map_clear(fps_column_map *map);
