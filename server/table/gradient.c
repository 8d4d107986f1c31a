/* Gradients: the sum of a shard's slices, and then the optimizer. A job's slices without weights
 * are added as whole numbers, so a barrier's sum is exact. */
#include "common/model/penalty.h"
#include "server/table/combine.h"

/* A shard's columns, as the optimizer sees them. Those that it lacks are NULL. */
struct columns {
    struct fps_column floats[3], steps;
};

static struct columns edit_columns(fps_shard *shard, uint64_t kind)
{
    struct columns columns = {0};
    for (size_t c = 0; c <= fps_optimizer_slots(kind, 0); c++)
        columns.floats[c] = fps_rows_edit(&shard->rows, c);
    if (shard->sharding->has_steps)
        columns.steps = fps_rows_edit(&shard->rows, 1 + shard->sharding->slots);
    return columns;
}

static inline void locate(const struct columns *columns, size_t row, float *arrays[3])
{
    for (size_t c = 0; c < 3; c++)
        arrays[c] = columns->floats[c].at != NULL ? fps_column_at(columns->floats[c], row) : NULL;
}

/* A client's FTRL counts its penalties once, so its rows count no steps. A stored row that has a
 * count has had them that many times in z. Takes the surplus out, so that the row keeps its values.
 */
static void rebase_ftrl(const struct flexps_spec *spec, float *z, const float *inverse_rate,
                        double steps)
{
    g_assert(z != NULL && inverse_rate != NULL);
    for (size_t i = 0; i < spec->width; i++) {
        double excess = fabsf(z[i]) - steps * spec->l1;
        double share =
            spec->l2 == 0 ? 1 : (inverse_rate[i] + spec->l2) / (inverse_rate[i] + steps * spec->l2);
        z[i] = (float)(excess <= 0 ? z[i] / steps : copysign(spec->l1 + excess * share, z[i]));
    }
}

/* Each row counts its own steps, so that one which is seldom pushed still starts gently. Returns
 * how many of `count` consecutive rows take the same step. */
static size_t count_steps(const struct flexps_spec *spec, struct fps_descent *descent,
                          uint32_t *steps, size_t count, float *const arrays[3])
{
    uint32_t taken = *steps;
    size_t alike = 0;
    for (; alike < count && steps[alike] == taken; alike++) {
        if (spec->optimizer == FLEXPS_FTRL && taken > 0)
            rebase_ftrl(spec, arrays[1] + alike * spec->width, arrays[2] + alike * spec->width,
                        taken);
        steps[alike] = spec->optimizer == FLEXPS_FTRL ? 0 : taken + (taken < UINT32_MAX);
    }
    if (spec->optimizer != FLEXPS_FTRL && taken != descent->steps)
        fps_descent_set_steps(descent, taken);
    return alike;
}

bool fps_fail_diverged(const struct fps_sharding *sharding, GError **error)
{
    return fps_fail(
        error, FPS_FAILED,
        "the job has diverged: table \"%s\" is no longer finite; lower its learning rate",
        sharding->name);
}

bool fps_combine_client_gradient(struct fps_combining *work, GError **error)
{
    const struct flexps_spec *spec = &work->set->spec;
    g_auto(fps_row_sums) sums = {work->shard->sharding, .shard = work->shard->number};
    struct fps_selection selection;
    g_autofree uint32_t *numbers = NULL;
    if (!fps_combining_sum(work, true, &sums, error) ||
        !fps_combining_select(work, &sums, &selection, &numbers, error))
        return false;
    double rate = work->slices.at->slice->head.learning_rate;
    struct fps_descent descent = {spec->optimizer - FLEXPS_SGD,
                                  rate != 0 ? rate : spec->learning_rate,
                                  spec->momentum,
                                  spec->l2,
                                  spec->l1,
                                  .saturates = true};
    fps_descent_set_steps(&descent, 0);
    struct columns columns = edit_columns(work->shard, descent.kind);
    for (size_t i = 0, run; i < sums.count; i += run) {
        size_t row = fps_selected(selection, i);
        float *arrays[3];
        locate(&columns, row, arrays);
        fps_prefetch_row(columns.floats[0], selection, i);
        run = sums.whole ? sums.count - i : 1;
        if (columns.steps.at != NULL)
            run = count_steps(spec, &descent, fps_column_at(columns.steps, row), run, arrays);
        fps_descend(&descent, sums.reals + i * spec->width, run * spec->width, arrays);
    }
    return true;
}

static bool optimize_whole(struct fps_combining *work, double *gradient, GError **error)
{
    fps_shard *shard = work->shard;
    const struct fps_optimizer_step *optimizer = &work->commit->step.optimizer;
    size_t count = shard->rows.count * shard->sharding->width;
    uint64_t first = shard->number * shard->sharding->shard_rows * shard->sharding->width;
    if (work->aggregate != NULL && gradient != NULL)
        memcpy(gradient, work->aggregate + first, count * sizeof *gradient);
    if (optimizer->kind != FPS_OPTIMIZER_MEASURE)
        fps_changes_add_all(&shard->changes, work->set->round + 1);
    if (optimizer->kind < FPS_OPTIMIZER_MEASURE) {
        struct columns columns = edit_columns(shard, optimizer->kind);
        float *arrays[3];
        locate(&columns, 0, arrays);
        fps_penalized_descend(&work->set->plan, optimizer, gradient, first, count, arrays);
    } else if (optimizer->kind > FPS_OPTIMIZER_MEASURE) {
        fps_optimize_lbfgs(work, gradient);
    }
    return fps_penalty_measure(&work->set->plan, optimizer, fps_rows_view(&shard->rows, 0).at,
                               first, count, work->stats) ||
           fps_fail_diverged(shard->sharding, error);
}

/* Leaves the gradient in `sums->reals`. */
static bool sum_gradient(const struct fps_combining *work, struct fps_row_sums *sums,
                         GError **error)
{
    bool weighted = false;
    FPS_EACH (accepted, work->slices)
        weighted |= accepted->weight != 0;
    if (!sums->sharding->has_steps)
        fps_row_sums_make_whole(sums);
    if (!fps_combining_sum(work, weighted, sums, error))
        return false;
    double unit = ldexp(work->commit->scale != 0 ? work->commit->scale : 1,
                        (int)-work->commit->step.tables[sums->table].fraction_bits);
    fps_loose_f64 *reals = sums->reals;
    const fps_loose_i64 *terms = sums->terms;
    for (size_t i = 0, count = sums->count * sums->sharding->width; i < count; i++)
        reals[i] = (weighted ? reals[i] : (double)terms[i]) * unit;
    return true;
}

bool fps_combine_job_gradient(struct fps_combining *work, GError **error)
{
    const fps_shard *shard = work->shard;
    g_auto(fps_row_sums) sums = {shard->sharding, shard->table, .shard = shard->number};
    if (work->commit->step.optimizer.kind != FPS_OPTIMIZER_MEASURE &&
        !sum_gradient(work, &sums, error))
        return false;
    return shard->sharding->has_steps ? fps_optimize_lazy(work, &sums, error)
                                      : optimize_whole(work, sums.reals, error);
}
