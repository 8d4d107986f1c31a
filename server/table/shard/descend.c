/* Gradients: the weighted sum of a shard's slices, and then the optimizer.
 *
 * Slices without a weight are added as whole numbers, so a barrier's sum is exact. */
#include "common/model/gradient_codec.h"
#include "server/table/shard/optimizer.h"

#include <float.h>
#include <math.h>
#include <string.h>

static bool add_exactly(int64_t *sums, const int64_t *terms, size_t count)
{
    bool overflow = false;
    for (size_t i = 0; i < count; i++)
        overflow |= __builtin_add_overflow(sums[i], terms[i], &sums[i]);
    return !overflow;
}

static void add_weighted(double *sums, const int64_t *terms, size_t count, double weight)
{
    for (size_t i = 0; i < count; i++)
        sums[i] += weight * (double)terms[i];
}

/* `gradient` starts as zeros. */
static bool add_slices(const struct fps_combining *work, double *gradient, GError **error)
{
    const struct fps_shard *shard = work->shard;
    g_autofree int64_t *exact = g_new0(int64_t, shard->count);
    g_autofree int64_t *terms = g_new(int64_t, shard->count);
    FPS_EACH (slice, shard->slices) {
        if (!fps_unpack(slice->encoding, slice->data, slice->size_bytes, terms, slice->count))
            return fps_fail(error, FPS_FAILED, "a push to table \"%s\" is malformed",
                            shard->table->name);
        if (slice->weight != 0)
            add_weighted(gradient + slice->first, terms, slice->count, slice->weight);
        else if (!add_exactly(exact + slice->first, terms, slice->count))
            return fps_fail(error, FPS_FAILED, "a sum in table \"%s\" overflowed",
                            shard->table->name);
    }
    double scale = work->commit->scale != 0 ? work->commit->scale : 1;
    double unit = ldexp(scale, (int)-work->use->fraction_bits);
    for (size_t i = 0; i < shard->count; i++)
        gradient[i] = (gradient[i] + (double)exact[i]) * unit;
    return true;
}

static bool suits(const struct fps_optimizer_step *optimizer, const struct fps_table *table)
{
    if (optimizer->kind == FPS_OPTIMIZER_MEASURE)
        return table->type == FPS_F32 || table->type == FPS_F64;
    return optimizer->kind <= FPS_OPTIMIZER_MOVE && optimizer->pairs <= FPS_MAX_LBFGS_PAIRS &&
           (optimizer->kind != FPS_OPTIMIZER_TRY || optimizer->pair < optimizer->pairs) &&
           table->type == (optimizer->kind < FPS_OPTIMIZER_MEASURE ? FPS_F32 : FPS_F64) &&
           table->slots >= fps_optimizer_slots(optimizer->kind, optimizer->pairs);
}

static bool descend(struct fps_combining *work, GError **error)
{
    const struct fps_optimizer_step *optimizer = &work->commit->step.optimizer;
    struct fps_shard *shard = work->shard;
    if (shard->table != work->plan->tables.at || !suits(optimizer, shard->table) ||
        work->use->fraction_bits < -DBL_MAX_EXP || work->use->fraction_bits > DBL_MAX_EXP)
        return fps_fail(error, FPS_INVALID, "the round's optimizer does not suit table \"%s\"",
                        shard->table->name);
    g_autofree double *gradient = g_new0(double, shard->count);
    if (work->aggregate != NULL)
        memcpy(gradient, work->aggregate + work->first, shard->count * sizeof *gradient);
    else if (!add_slices(work, gradient, error))
        return false;
    struct fps_stride stride = {work, optimizer, gradient, .count = shard->count};
    if (optimizer->kind < FPS_OPTIMIZER_MEASURE)
        fps_optimize_sgd(&stride);
    else if (optimizer->kind > FPS_OPTIMIZER_MEASURE)
        fps_optimize_lbfgs(stride);
    return fps_penalty_measure(work->plan, optimizer, g_bytes_get_data(shard->cells, NULL),
                               work->first, shard->count, &work->optimizer_stats) ||
           fps_fail(
               error, FPS_FAILED,
               "the job has diverged: table \"%s\" is no longer finite; lower its learning rate",
               shard->table->name);
}

const struct fps_combine_policy fps_combine_descend = {1 << FPS_FIXED | 1 << FPS_FIXED32 |
                                                           1 << FPS_SPARSE_VARINT |
                                                           1 << FPS_FLOAT16 | 1 << FPS_QUANTIZED,
                                                       descend};
