#include "apps/api/memory_needs.h"

#include "common/model/counts.h"

#include <math.h>

#define PAGE_BYTES 4096.0
#define HUGE_PAGE_BYTES 0x1p21
#define WHOLE_TABLE_BYTES 0x1p18 /* a table of this size is always pulled whole */
#define BLAS_PANEL_DEPTH 384     /* OpenBLAS packs panels of both factors, at most this deep */
#define BLAS_PANEL_ROWS 768      /* of the first factor */

struct fps_unit_sizes fps_unit_sizes_of(const struct fps_plan *plan, uint64_t group)
{
    struct fps_unit_sizes sizes = {0};
    FPS_EACH (unit, plan->units) {
        if (unit->group != group || unit->at_site)
            continue;
        sizes.units++;
        sizes.parameters = fmax(sizes.parameters, unit->moments[0]);
        sizes.records = fmax(sizes.records, unit->moments[1]);
        sizes.input_bytes = fmax(sizes.input_bytes, (double)unit->size_bytes);
    }
    return sizes;
}

static double in_huge_pages(double size_bytes)
{
    return size_bytes < HUGE_PAGE_BYTES / 2 ? size_bytes
                                            : ceil(size_bytes / HUGE_PAGE_BYTES) * HUGE_PAGE_BYTES;
}

double fps_cached_table_bytes(const struct fps_table *table)
{
    double size_bytes = (double)fps_table_bytes(table);
    if (table->sparse)
        return fps_gathered_rows_bytes(table, (double)table->rows);
    return table->type == FPS_COUNTS
               ? size_bytes + in_huge_pages((double)table->rows * sizeof(struct fps_count_row))
               : in_huge_pages(size_bytes);
}

double fps_cached_tables_bytes(const struct fps_plan *plan)
{
    double size_bytes = 0;
    FPS_EACH (table, plan->tables)
        size_bytes += fps_cached_table_bytes(table);
    return size_bytes;
}

static double row_bytes_of(const struct fps_table *table)
{
    return (double)table->width * (double)fps_cell_bytes(table);
}

/* Rows come in blocks of up to 128 bytes. Only those whose size divides a page never cross one. */
double fps_cached_rows_bytes(const struct fps_table *table, double rows)
{
    double row_bytes = row_bytes_of(table), whole_bytes = fps_cached_table_bytes(table);
    double pages = ceil(row_bytes / PAGE_BYTES) + (fmod(PAGE_BYTES, row_bytes) != 0);
    return whole_bytes <= WHOLE_TABLE_BYTES || table->type == FPS_COUNTS
               ? whole_bytes
               : fmin(rows * pages * PAGE_BYTES, whole_bytes);
}

/* A row has its key in a list that doubles, its key in the request, and its place in the order. */
double fps_gathered_rows_bytes(const struct fps_table *table, double rows)
{
    return rows * (row_bytes_of(table) + (table->sparse ? 24 : 20));
}

double fps_blas_bytes(double threads, double side, size_t cell_bytes)
{
    double packed_rows = fmin(side, BLAS_PANEL_ROWS) + fmin(side, 0x1p15);
    return threads * packed_rows * BLAS_PANEL_DEPTH * (double)cell_bytes;
}
