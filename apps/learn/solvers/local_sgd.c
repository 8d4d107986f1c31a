/* Local SGD on a worker: a unit's minibatch steps, starting from the round's model. */
#include "apps/learn/solvers/pivot.h"
#include "apps/learn/update.h"

#include <math.h>

enum {
    BLOCK_CELLS = 1 << 19 /* so much of any shard that its sums skip the list of rows */
};

/* Samples minibatches without replacement, and reshuffles in each epoch. */
struct sampler {
    uint32_t *records;
    size_t count, position;
    struct fps_random random;
};

static struct sampler new_sampler(const struct fps_update_context *context)
{
    struct sampler sampler = {g_new(uint32_t, context->examples.records), context->examples.records,
                              .random = context->update->random};
    for (uint32_t r = 0; r < sampler.count; r++)
        sampler.records[r] = r;
    return sampler;
}

static struct fps_minibatch next_minibatch(struct sampler *sampler, size_t max)
{
    sampler->position %= sampler->count;
    struct fps_minibatch batch = {sampler->records + sampler->position,
                                  MIN(max, sampler->count - sampler->position)};
    for (size_t end = sampler->position + batch.count; sampler->position < end;
         sampler->position++) {
        size_t other = sampler->position +
                       fps_random_below(&sampler->random, sampler->count - sampler->position);
        uint32_t record = sampler->records[other];
        sampler->records[other] = sampler->records[sampler->position];
        sampler->records[sampler->position] = record;
    }
    return batch;
}

/* FedProx: an implicit step on μ/2 × ‖local − start‖², which cannot overshoot. `strength` is the
 * learning rate × μ. */
static void apply_proximal_term(float *local, const float *start, size_t cells, double strength)
{
    float share = (float)(strength / (1 + strength));
    for (size_t i = 0; i < cells; i++)
        local[i] += share * (start[i] - local[i]);
}

/* A short last minibatch takes a proportionally shorter step. */
static bool take_steps(const struct fps_update_context *context, struct sampler *sampler,
                       struct fps_score *score, double *initial_loss)
{
    const struct fps_update *update = context->update;
    const struct fps_learner_params *params = update->job->params;
    size_t batch = MIN(params->batch, sampler->count);
    double rate = update->step->args[FPS_ARG_LOCAL_RATE];
    uint64_t full_steps =
        params->local_steps > 0 ? params->local_steps : (sampler->count + batch - 1) / batch;
    g_autofree float *start =
        params->proximal > 0 ? g_memdup2(context->local, context->cells * sizeof *start) : NULL;
    for (uint64_t step = 0; step < (uint64_t)ceil(update->work_fraction * (double)full_steps);
         step++) {
        if (*update->cancelled || (context->env->stopping != NULL && *context->env->stopping))
            return false;
        fps_f32_kernels_step(context->kernels, &context->examples, next_minibatch(sampler, batch),
                             (float)(rate / (double)batch), context->local, score);
        if (start != NULL)
            apply_proximal_term(context->local, start, context->cells, rate * params->proximal);
        if (step == 0)
            *initial_loss = score->loss / score->records;
    }
    return true;
}

static void set_totals(const struct fps_update_context *context, double weight,
                       struct fps_score score, double initial_loss)
{
    double distinct = fmin(score.records, context->examples.records);
    /* The penalties of an SGD step are for one record. */
    double penalty = fps_pivot_penalty(context, 0) / fps_pivot_share(context);
    context->totals[FPS_TOTAL_WEIGHT] = weight;
    context->totals[FPS_TOTAL_UTILITY] = weight * sqrt(score.squared_loss / score.records);
    context->totals[FPS_TOTAL_RECORDS] = distinct;
    context->totals[FPS_TOTAL_LOSS] = score.loss * (distinct / score.records) + distinct * penalty;
    context->totals[FPS_TOTAL_INITIAL_LOSS] = weight * (initial_loss + penalty);
}

size_t fps_local_sgd_term_rows(const struct fps_net *net, const struct fps_plan *plan, size_t rows)
{
    return fps_pivot_max_coupling(plan) > 0 ? rows
                                            : MIN(rows, MAX(BLOCK_CELLS / net->widths[0], 1));
}

/* Where a row of the local model is in the update's table. A column without a feature takes any
 * row, since its terms are skipped. */
static inline size_t table_row(const struct fps_update_context *context, size_t row)
{
    const struct fps_examples *examples = &context->examples;
    if (context->update->is_gathered[FPS_TABLE_WEIGHTS])
        return row;
    if (row >= examples->columns)
        return context->net->features + row - examples->columns;
    return examples->features[row] != FPS_NO_FEATURE ? examples->features[row] : 0;
}

/* terms = (the round's model − the local model) × per_change, for the rows from `first` to `end` */
static void set_terms(const struct fps_update_context *context, size_t first, size_t end,
                      double per_change)
{
    const float *table = context->update->tables[FPS_TABLE_WEIGHTS], *local = context->local;
    size_t width = context->net->widths[0];
    double *terms = context->terms;
    for (size_t row = first; row < end; row++, terms += width) {
        const float *start = table + table_row(context, row) * width;
        for (size_t k = 0; k < width; k++)
            terms[k] = ((double)start[k] - local[row * width + k]) * per_change;
    }
}

/* Threads start at different blocks, so that they seldom wait for the same shard. */
static bool contribute_change(const struct fps_update_context *context, double weight,
                              fps_contribution *out, GError **error)
{
    const struct fps_update *update = context->update;
    double per_change = weight / (update->step->args[FPS_ARG_LOCAL_RATE] *
                                  fps_typical_steps(update->job->params, update->plan));
    size_t rows = context->cells / context->net->widths[0];
    size_t block = fps_local_sgd_term_rows(context->net, update->plan, rows);
    g_assert(block > 0);
    size_t blocks = (rows + block - 1) / block;
    for (size_t i = 0; i < blocks; i++) {
        size_t first = (i + blocks * update->thread / context->env->threads) % blocks * block;
        size_t end = MIN(first + block, rows);
        set_terms(context, first, end, per_change);
        fps_pivot_add_gradient(context, weight);
        if (!fps_update_contribute(context, first, end, out, error))
            return fps_fail_within(error, "the job has diverged; lower its learning rate: ");
    }
    return true;
}

bool fps_local_sgd_run(const struct fps_update_context *context, fps_contribution *out,
                       GError **error)
{
    if (context->examples.records == 0)
        return true;
    struct sampler sampler = new_sampler(context);
    struct fps_score score = {0};
    double initial_loss = 0;
    bool finished = take_steps(context, &sampler, &score, &initial_loss);
    g_free(sampler.records);
    if (!finished)
        return fps_fail(error, FPS_CANCELLED, "interrupted");
    if (!isfinite(score.squared_loss))
        return fps_fail(
            error, FPS_FAILED,
            "the job has diverged: the loss is no longer finite; lower its learning rate");
    double weight = context->examples.records / fps_typical_records(context->update->plan);
    set_totals(context, weight, score, initial_loss);
    return contribute_change(context, weight, out, error);
}
