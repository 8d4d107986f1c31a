/* Says what the columns of a table are used for. */
#pragma once

#include "common/input/formats/csv/column_map.h"
#include "common/input/reader/reader.h"

void fps_csv_add_decisions(fps_reader *reader, const fps_head *head, const fps_column_map *map);
