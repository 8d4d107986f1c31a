/* A unit's own steps of SGD, from the round's model. */
#include "apps/learn/update.h"

#include <math.h>

/* Deals records out in a shuffled order, pass after pass. */
struct deck {
    uint32_t *records;
    size_t count, dealt;
    struct fps_random random;
};

static struct deck new_deck(const struct fps_update_context *visit)
{
    struct deck deck = {g_new(uint32_t, visit->examples.records), visit->examples.records,
                        .random = visit->update->random};
    for (uint32_t r = 0; r < deck.count; r++)
        deck.records[r] = r;
    return deck;
}

static struct fps_minibatch deal(struct deck *deck, size_t most)
{
    deck->dealt %= deck->count;
    struct fps_minibatch batch = {deck->records + deck->dealt,
                                  MIN(most, deck->count - deck->dealt)};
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
static bool take_steps(const struct fps_update_context *visit, struct deck *deck,
                       struct fps_score *score, double *opening_loss)
{
    const struct fps_update *update = visit->update;
    const struct fps_learner_params *params = update->job->params;
    size_t batch = MIN(params->batch, deck->count);
    double rate = update->step->args[FPS_ARG_LOCAL_RATE];
    uint64_t usual =
        params->local_steps > 0 ? params->local_steps : (deck->count + batch - 1) / batch;
    for (uint64_t step = 0; step < (uint64_t)ceil(update->effort * (double)usual); step++) {
        if (*update->cancelled || (visit->host->stopping != NULL && *visit->host->stopping))
            return false;
        fps_f32_kernels_step(visit->trainer, &visit->examples, deal(deck, batch),
                             (float)(rate / (double)batch), visit->local, score);
        if (params->proximal > 0)
            hold_back(visit->local, visit->terms, visit->cells, rate * params->proximal);
        if (step == 0)
            *opening_loss = score->loss / score->records;
    }
    return true;
}

static void set_totals(const struct fps_update_context *visit, double weight,
                       struct fps_score score, double opening_loss)
{
    double distinct = fmin(score.records, visit->examples.records);
    visit->totals[FPS_TOTAL_WEIGHT] = weight;
    visit->totals[FPS_TOTAL_UTILITY] = weight * sqrt(score.squared_loss / score.records);
    visit->totals[FPS_TOTAL_RECORDS] = distinct;
    visit->totals[FPS_TOTAL_LOSS] = score.loss * (distinct / score.records);
    visit->totals[FPS_TOTAL_OPENING_LOSS] = weight * opening_loss;
}

bool fps_local_sgd_run(const struct fps_update_context *visit, GError **error)
{
    const struct fps_update *update = visit->update;
    const float *local = visit->local;
    for (size_t i = 0; i < visit->cells; i++)
        visit->terms[i] = local[i];
    struct deck deck = new_deck(visit);
    struct fps_score score = {0};
    double opening_loss = 0;
    bool finished = take_steps(visit, &deck, &score, &opening_loss);
    g_free(deck.records);
    if (!finished)
        return fps_fail(error, FPS_CANCELLED, "interrupted");
    if (!isfinite(score.squared_loss))
        return fps_fail(
            error, FPS_FAILED,
            "the job has diverged: the loss is no longer finite; lower its learning rate");
    double weight = visit->examples.records / fps_typical_records(update->plan);
    double per_change = weight / (update->step->args[FPS_ARG_LOCAL_RATE] *
                                  fps_typical_steps(update->job->params, update->plan));
    for (size_t i = 0; i < visit->cells; i++)
        visit->terms[i] = (visit->terms[i] - local[i]) * per_change;
    set_totals(visit, weight, score, opening_loss);
    return true;
}
