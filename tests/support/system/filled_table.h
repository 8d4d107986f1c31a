/* The named table "t", which has several shards and a known value in every cell. */
#pragma once

#include "tests/support/system/client.h"

enum {
    FILLED_ROWS = 8192,
    FILLED_WIDTH = 64,
};

/* Creates and fills it, and does not flush. It takes no checkpoint by the clock. */
flexps_table *filled_table_create(const struct cluster *cluster, bool sparse);

/* Flushes, and returns the path of the base that then has all rows. */
const char *filled_table_save(const struct cluster *cluster, flexps_table *table);

flexps_table *filled_table_open(const struct cluster *cluster);

struct missing_rows {
    uint64_t count, first, last;
};

/* The rows that are zeros. Every other must have its values. */
struct missing_rows filled_table_missing(flexps_table *table);

/* Pulls the first row, and returns the status. */
flexps_status filled_table_pull(flexps_table *table);
