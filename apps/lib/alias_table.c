#include "apps/lib/alias_table.h"

fps_alias_table *fps_alias_table_new(const double *weights, size_t count)
{
    fps_alias_table *alias_table =
        g_malloc(sizeof *alias_table + count * sizeof *alias_table->entries);
    alias_table->count = count;
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += weights[i];

    /* The worklist has indices with less than an even share at the front, and the rest at the
     * back. */
    g_autofree double *shares = g_new0(double, count);
    g_autofree uint32_t *worklist = g_new0(uint32_t, count);
    size_t small_end = 0;
    size_t large_start = count;
    for (uint32_t i = 0; i < count; i++) {
        shares[i] = weights[i] / total * (double)count;
        alias_table->entries[i] = (struct fps_alias_entry){1, i};
        worklist[shares[i] < 1 ? small_end++ : --large_start] = i;
    }
    while (small_end > 0 && large_start < count) {
        uint32_t small = worklist[--small_end];
        uint32_t large = worklist[large_start];
        alias_table->entries[small] = (struct fps_alias_entry){(float)shares[small], large};
        shares[large] -= 1 - shares[small];
        if (shares[large] < 1)
            worklist[small_end++] = worklist[large_start++];
    }
    return alias_table;
}

fps_alias_table *fps_alias_table_new_zipf(size_t count, double exponent)
{
    g_autofree double *weights = g_new0(double, count);
    for (size_t i = 0; i < count; i++)
        weights[i] = pow((double)(i + 1), -exponent);
    return fps_alias_table_new(weights, count);
}
