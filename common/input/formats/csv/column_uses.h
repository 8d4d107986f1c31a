/* Assigns each column of a table of labelled records its use and type. Every error is FPS_CONFLICT
 * and quotes no record. */
#pragma once

#include "common/input/formats/csv/unique_columns.h"

/* Fills the zeroed `column_set` from the first file: by the settings, or else by names and cells.
 * If the file is private, no column has categories unless the settings say so. Without
 * `needs_label`, only a column with a label's name is taken as the label. Columns that are left
 * out because their first cells all differ are added to `unique`. */
bool fps_csv_assign_uses(const fps_head *head, bool needs_label, fps_column_set *column_set,
                         fps_unique_columns *unique, GError **error);

/* A column that looks like ids and is not among the known columns, or FPS_NO_COLUMN. */
size_t fps_csv_find_id(const fps_head *head, const fps_column_set *known);
