/* What flexpsctl needs of the library beyond its public calls, to save and load whole tables. */
#pragma once

#include "proto/wire/named_table.h"

/* Replaces the optimizer's state of these rows, laid out as in named_table.h. */
flexps_status fps_assign_state(flexps_table *table, const struct flexps_rows *rows,
                               const void *state);

struct fps_export {
    bool keys_only;
    /* Comes first, with the number of rows, and again if the export has to start over. */
    bool (*begin)(void *self, uint64_t rows, GError **error);
    /* The chunks are raw and have been checked. Together they have each column of each row once. */
    void (*take)(void *self, const struct fps_sharding *sharding, const struct fps_chunk *chunk);
    void *self;
};

/* Reads the table as of one moment between two steps, while others go on pushing. */
flexps_status fps_export_table(flexps_table *table, const struct fps_export *export);
