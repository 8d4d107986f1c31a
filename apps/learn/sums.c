#include "apps/learn/sums.h"

#include "apps/learn/vectors.h"

#include <math.h>

#define LIMB 0x1p40
#define HEADROOM 16

static bool add_wide(struct fps_sums sums, uint64_t first, const double *terms, size_t count,
                     GError **error)
{
    for (size_t i = 0; i < count; i++) {
        double limbs[FPS_WIDE_CELLS], rest = ldexp(terms[i], -ilogb(sums.wide_bound));
        for (size_t l = 0; l < FPS_WIDE_CELLS; l++)
            rest = modf(rest * LIMB, &limbs[l]);
        if (!fps_contribution_add(sums.out, sums.table, (first + i) * FPS_WIDE_CELLS, limbs,
                                  FPS_WIDE_CELLS, error))
            return false;
    }
    return true;
}

bool fps_sums_add(struct fps_sums sums, uint64_t first, const double *terms, size_t count,
                  GError **error)
{
    for (size_t i = 0; sums.array != NULL && i < count; i++)
        sums.array[first + i] += terms[i];
    if (sums.array != NULL)
        return true;
    return sums.wide_bound != 0
               ? add_wide(sums, first, terms, count, error)
               : fps_contribution_add(sums.out, sums.table, first, terms, count, error);
}

double *fps_sums_narrow(const double *cells, size_t count, double wide_bound)
{
    double *sums = g_new0(double, count);
    for (size_t i = 0; i < count; i++) {
        for (size_t l = FPS_WIDE_CELLS; l-- > 0;)
            sums[i] = (sums[i] + cells[i * FPS_WIDE_CELLS + l]) / LIMB;
        sums[i] = ldexp(sums[i], ilogb(wide_bound));
    }
    return sums;
}

static inline void add_value(double *sums, double value)
{
    sums[0] += value != 0;
    sums[1] += value;
    sums[2] += value * value;
}

bool fps_sums_add_powers(struct fps_sums sums, const struct fps_examples *examples,
                         const int *powers, size_t count, GError **error)
{
    const struct fps_examples *e = examples;
    g_autofree double *all = g_new0(double, 3 * (size_t)e->columns + 1);
    g_autofree float *row = g_new(float, (size_t)e->columns + 1);
    for (size_t i = 0; e->starts != NULL && i < e->starts[e->records]; i++)
        add_value(all + 3 * (size_t)e->indices[i], fps_entry_value(e->values, i));
    for (size_t r = 0; e->starts == NULL && r < e->records; r++) {
        fps_dense_values(e, r * e->columns, e->columns, row);
        for (size_t c = 0; c < e->columns; c++)
            add_value(all + 3 * c, row[c]);
    }
    for (size_t c = 0; c < e->columns; c++)
        for (size_t p = 0; p < count && e->features[c] != FPS_NO_FEATURE; p++)
            if (!fps_sums_add(sums, e->features[c] * count + p, all + 3 * c + powers[p], 1, error))
                return false;
    return true;
}

struct fps_table fps_sums_table(uint64_t count)
{
    return (struct fps_table){
        .type = FPS_F64, .rows = count / FPS_SUMS_WIDTH + 1, .width = FPS_SUMS_WIDTH};
}

int64_t fps_sums_bits(const struct fps_plan *plan, double max)
{
    return 61 - ilogb(fmin(HEADROOM * (double)plan->units.count * fmax(max, 0x1p-500), 0x1p500));
}
