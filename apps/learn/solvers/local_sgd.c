/* A unit's own steps of SGD, from the round's model. */
#include "apps/learn/update.h"

#include <math.h>

/* Deals records out in a shuffled order, pass after pass. */
struct deck {
    uint32_t *records;
    size_t count, dealt;
    struct fps_random random;
};

static struct deck new_deck(const struct fps_update_context *context)
{
    struct deck deck = {g_new(uint32_t, context->examples.records), context->examples.records,
                        .random = context->update->random};
    for (uint32_t r = 0; r < deck.count; r++)
        deck.records[r] = r;
    return deck;
}

static struct fps_minibatch deal(struct deck *deck, size_t max)
{
    deck->dealt %= deck->count;
    struct fps_minibatch batch = {deck->records + deck->dealt, MIN(max, deck->count - deck->dealt)};
    for (size_t end = deck->dealt + batch.count; deck->dealt < end; deck->dealt++) {
        size_t other = deck->dealt + fps_random_below(&deck->random, deck->count - deck->dealt);
        uint32_t record = deck->records[other];
        deck->records[other] = deck->records[deck->dealt];
        deck->records[deck->dealt] = record;
    }
    return batch;
}

/* The implicit step on μ/2 × ‖local − start‖², which cannot overshoot. `pull` is rate × μ. */
static void hold_back(float *local, const double *start, size_t cells, double pull)
{
    float share = (float)(pull / (1 + pull));
    for (size_t i = 0; i < cells; i++)
        local[i] += share * ((float)start[i] - local[i]);
}

/* The start is in `terms`. A last batch that is short takes a step that is short too. */
static bool take_steps(const struct fps_update_context *context, struct deck *deck,
                       struct fps_score *score, double *opening_loss)
{
    const struct fps_update *update = context->update;
    const struct fps_learner_params *params = update->job->params;
    size_t batch = MIN(params->batch, deck->count);
    double rate = update->step->args[FPS_ARG_LOCAL_RATE];
    uint64_t usual =
        params->local_steps > 0 ? params->local_steps : (deck->count + batch - 1) / batch;
    for (uint64_t step = 0; step < (uint64_t)ceil(update->work_fraction * (double)usual); step++) {
        if (*update->cancelled || (context->env->stopping != NULL && *context->env->stopping))
            return false;
        fps_f32_kernels_step(context->kernels, &context->examples, deal(deck, batch),
                             (float)(rate / (double)batch), context->local, score);
        if (params->proximal > 0)
            hold_back(context->local, context->terms, context->cells, rate * params->proximal);
        if (step == 0)
            *opening_loss = score->loss / score->records;
    }
    return true;
}

static void set_totals(const struct fps_update_context *context, double weight,
                       struct fps_score score, double opening_loss)
{
    double distinct = fmin(score.records, context->examples.records);
    context->totals[FPS_TOTAL_WEIGHT] = weight;
    context->totals[FPS_TOTAL_UTILITY] = weight * sqrt(score.squared_loss / score.records);
    context->totals[FPS_TOTAL_RECORDS] = distinct;
    context->totals[FPS_TOTAL_LOSS] = score.loss * (distinct / score.records);
    context->totals[FPS_TOTAL_OPENING_LOSS] = weight * opening_loss;
}

bool fps_local_sgd_run(const struct fps_update_context *context, GError **error)
{
    const struct fps_update *update = context->update;
    const float *local = context->local;
    for (size_t i = 0; i < context->cells; i++)
        context->terms[i] = local[i];
    struct deck deck = new_deck(context);
    struct fps_score score = {0};
    double opening_loss = 0;
    bool finished = take_steps(context, &deck, &score, &opening_loss);
    g_free(deck.records);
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
    set_totals(context, weight, score, opening_loss);
    return true;
}
