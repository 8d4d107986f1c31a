#include "apps/lib/alias_table.h"

fps_alias_table *fps_alias_table_new(const double *weights, size_t count)
{
    fps_alias_table *alias_table =
        g_malloc(sizeof *alias_table + count * sizeof *alias_table->entries);
    alias_table->count = count;
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += weights[i];

    /* Indices with less than an even share wait at the front, and the others at the back. */
    g_autofree double *shares = g_new0(double, count);
    g_autofree uint32_t *waiting = g_new0(uint32_t, count);
    size_t poor_end = 0;
    size_t rich_start = count;
    for (uint32_t i = 0; i < count; i++) {
        shares[i] = weights[i] / total * (double)count;
        alias_table->entries[i] = (struct fps_alias_entry){1, i};
        waiting[shares[i] < 1 ? poor_end++ : --rich_start] = i;
    }
    while (poor_end > 0 && rich_start < count) {
        uint32_t poor = waiting[--poor_end];
        uint32_t rich = waiting[rich_start];
        alias_table->entries[poor] = (struct fps_alias_entry){(float)shares[poor], rich};
        shares[rich] -= 1 - shares[poor];
        if (shares[rich] < 1)
            waiting[poor_end++] = waiting[rich_start++];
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
