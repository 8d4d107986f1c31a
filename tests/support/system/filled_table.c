#include "tests/support/system/filled_table.h"

#include "tests/support/system/disk.h"

enum {
    CELLS = FILLED_ROWS * FILLED_WIDTH
};

static uint64_t *all_keys(void)
{
    uint64_t *keys = g_new(uint64_t, FILLED_ROWS);
    for (uint64_t row = 0; row < FILLED_ROWS; row++)
        keys[row] = row;
    return keys;
}

flexps_table *filled_table_create(const struct cluster *cluster, bool sparse)
{
    flexps_table *table =
        client_create(cluster, "t",
                      (struct flexps_spec){FILLED_WIDTH, .rows = sparse ? 0 : FILLED_ROWS,
                                           .checkpoint_seconds = 3600});
    g_autofree uint64_t *keys = all_keys();
    g_autofree float *values = g_new(float, CELLS);
    for (size_t cell = 0; cell < CELLS; cell++)
        values[cell] = (float)cell + 1;
    MUST(flexps_push(table, KEYS(table, keys, FILLED_ROWS), values, NULL));
    return table;
}

/* The delta of the flush is as large, but older. It stays until the next checkpoint. */
const char *filled_table_save(const struct cluster *cluster, flexps_table *table)
{
    MUST(flexps_flush(table, NULL));
    client_await_base(cluster, "t");
    float zeros[FILLED_WIDTH] = {0};
    MUST(flexps_push(table, KEYS(table, &(uint64_t){0}, 1), zeros, NULL));
    MUST(flexps_flush(table, NULL));
    return disk_largest_file(test_format("%s/tables/t@admin", cluster->state_dir));
}

flexps_table *filled_table_open(const struct cluster *cluster)
{
    return client_open((struct flexps_options){.server = cluster->url}, "t");
}

static bool is_missing(const float *values, uint64_t row)
{
    bool missing = values[row * FILLED_WIDTH] == 0;
    for (uint64_t cell = row * FILLED_WIDTH; cell < (row + 1) * FILLED_WIDTH; cell++)
        if (values[cell] != (missing ? 0 : (float)cell + 1))
            ck_abort_msg("row %" G_GUINT64_FORMAT " has the value %g", row, (double)values[cell]);
    return missing;
}

struct missing_rows filled_table_missing(flexps_table *table)
{
    g_autofree uint64_t *keys = all_keys();
    g_autofree float *values = g_new(float, CELLS);
    MUST(flexps_pull(table, KEYS(table, keys, FILLED_ROWS), values, NULL));
    struct missing_rows missing = {0};
    for (uint64_t row = 0; row < FILLED_ROWS; row++)
        if (is_missing(values, row))
            missing = (struct missing_rows){missing.count + 1,
                                            missing.count == 0 ? row : missing.first, row};
    return missing;
}

flexps_status filled_table_pull(flexps_table *table)
{
    float row[FILLED_WIDTH];
    return flexps_pull(table, KEYS(table, &(uint64_t){0}, 1), row, NULL);
}
