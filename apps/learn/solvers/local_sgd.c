/* Local SGD on a worker: a unit's minibatch steps, starting from the round's model. */
#include "apps/learn/solvers/pivot.h"
#include "apps/learn/update.h"

#include <math.h>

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
static void apply_proximal_term(float *local, const double *start, size_t cells, double strength)
{
    float share = (float)(strength / (1 + strength));
    for (size_t i = 0; i < cells; i++)
        local[i] += share * ((float)start[i] - local[i]);
}

/* `terms` holds the round's model. A short last minibatch takes a proportionally shorter step. */
static bool take_steps(const struct fps_update_context *context, struct sampler *sampler,
                       struct fps_score *score, double *initial_loss)
{
    const struct fps_update *update = context->update;
    const struct fps_learner_params *params = update->job->params;
    size_t batch = MIN(params->batch, sampler->count);
    double rate = update->step->args[FPS_ARG_LOCAL_RATE];
    uint64_t full_steps =
        params->local_steps > 0 ? params->local_steps : (sampler->count + batch - 1) / batch;
    for (uint64_t step = 0; step < (uint64_t)ceil(update->work_fraction * (double)full_steps);
         step++) {
        if (*update->cancelled || (context->env->stopping != NULL && *context->env->stopping))
            return false;
        fps_f32_kernels_step(context->kernels, &context->examples, next_minibatch(sampler, batch),
                             (float)(rate / (double)batch), context->local, score);
        if (params->proximal > 0)
            apply_proximal_term(context->local, context->terms, context->cells,
                                rate * params->proximal);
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

bool fps_local_sgd_run(const struct fps_update_context *context, GError **error)
{
    const struct fps_update *update = context->update;
    const float *local = context->local;
    for (size_t i = 0; i < context->cells; i++)
        context->terms[i] = local[i];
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
    double weight = context->examples.records / fps_typical_records(update->plan);
    double per_change = weight / (update->step->args[FPS_ARG_LOCAL_RATE] *
                                  fps_typical_steps(update->job->params, update->plan));
    for (size_t i = 0; i < context->cells; i++)
        context->terms[i] = (context->terms[i] - local[i]) * per_change;
    fps_pivot_add_gradient(context, weight);
    set_totals(context, weight, score, initial_loss);
    return true;
}
