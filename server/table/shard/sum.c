/* Sums. The terms are whole numbers, added exactly, and the total is rounded once. */
#include "server/table/shard/combine.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool add_slices(const struct fps_shard *shard, int64_t *sums)
{
    bool overflow = false;
    FPS_EACH (slice, shard->slices) {
        int64_t *sum = sums + slice->first;
        for (uint64_t i = 0; i < slice->count; i++) {
            int64_t term;
            memcpy(&term, slice->data + i * sizeof term, sizeof term);
            overflow |= __builtin_add_overflow(sum[i], term, &sum[i]);
        }
    }
    return !overflow;
}

/* cell += sum × unit */
static bool apply_sums(const struct fps_shard *shard, void *cells, const int64_t *sums, double unit)
{
    bool overflow = false;
    for (uint64_t i = 0; i < shard->count; i++) {
        if (shard->table->type == FPS_I32) {
            int32_t *cell = (int32_t *)cells + i;
            overflow |= __builtin_add_overflow(*cell, sums[i], cell);
        } else if (shard->table->type == FPS_F32) {
            float *cell = (float *)cells + i;
            *cell = (float)(*cell + (double)sums[i] * unit);
            overflow |= !isfinite(*cell);
        } else {
            double *cell = (double *)cells + i;
            *cell += (double)sums[i] * unit;
            overflow |= !isfinite(*cell);
        }
    }
    return !overflow;
}

static bool sum(struct fps_combining *work, GError **error)
{
    struct fps_shard *shard = work->shard;
    const struct fps_table_use *use = work->use;
    int64_t most_bits = shard->table->type == FPS_I32 ? 0 : DBL_MAX_EXP;
    if (use->fraction_bits < -most_bits || use->fraction_bits > most_bits)
        return fps_fail(error, FPS_INVALID, "the round's scale does not suit table \"%s\"",
                        shard->table->name);
    void *cells = fps_shard_edit(shard, use->combine == FPS_REPLACE);
    if (use->combine == FPS_REPLACE)
        memset(cells, 0, g_bytes_get_size(shard->cells));
    /* Every cell is visited, slices or none: adding zero turns -0 into 0, and
     * which cells a worker's sum spans depends on placement. */
    g_autofree int64_t *sums = g_new0(int64_t, shard->count);
    return (add_slices(shard, sums) &&
            apply_sums(shard, cells, sums, ldexp(1, (int)-use->fraction_bits))) ||
           fps_fail(error, FPS_FAILED, "a sum in table \"%s\" overflowed", shard->table->name);
}

const struct fps_combine_policy fps_combine_sum = {1 << FPS_FIXED, sum};
