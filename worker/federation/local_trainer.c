#include "worker/federation/local_trainer.h"

#include <math.h>
#include <string.h>

enum {
    ALIGNMENT = 64
};

struct fps_local_trainer {
    struct fps_update update;
    struct fps_worker_env env;
    struct fps_stage_meter meter;
    struct fps_worker_state worker_state;
    bool is_open;
    GBytes *input;
    void *weights;
};

fps_local_trainer *fps_local_trainer_new(const fps_job *job, const struct fps_plan *plan,
                                         GBytes *input, size_t site_index,
                                         const atomic_bool *cancelled, GError **error)
{
    g_autoptr(fps_local_trainer) trainer = g_new0(fps_local_trainer, 1);
    trainer->input = g_bytes_ref(input);
    trainer->weights = g_aligned_alloc(1, fps_table_bytes(plan->tables.at), ALIGNMENT);
    trainer->env = (struct fps_worker_env){1, .stopping = cancelled, .meter = &trainer->meter};
    trainer->is_open = job->app->open(job, plan, &trainer->env, &trainer->worker_state, error);
    trainer->update = (struct fps_update){job,
                                          plan,
                                          .state_on_worker = trainer->worker_state.self,
                                          .unit = site_index,
                                          .input = g_bytes_get_data(input, NULL),
                                          .input_bytes = g_bytes_get_size(input),
                                          .tables = {trainer->weights},
                                          .work_fraction = 1,
                                          .cancelled = cancelled};
    return trainer->is_open ? g_steal_pointer(&trainer) : NULL;
}

void fps_local_trainer_free(fps_local_trainer *trainer)
{
    if (trainer->is_open)
        trainer->update.job->app->close(trainer->worker_state.self);
    g_free(trainer->worker_state.metric_names);
    g_aligned_free(trainer->weights);
    g_bytes_unref(trainer->input);
    g_free(trainer);
}

static bool load(fps_local_trainer *trainer, GBytes *weights, GError **error)
{
    if (!fps_table_accepts(trainer->update.plan->tables.at, weights))
        return fps_fail(error, FPS_INVALID, "the model does not fit the job's plan");
    memcpy(trainer->weights, g_bytes_get_data(weights, NULL), g_bytes_get_size(weights));
    return true;
}

/* The engine's terms are whole numbers, times the site's weight. */
static bool drain(fps_contributions *all, const struct fps_plan *plan, double unit, float *cells,
                  GError **error)
{
    struct fps_sharding sharding = fps_sharding_of(plan->tables.at, FPS_MAX_PAYLOAD_BYTES);
    struct fps_chunks chunks = {0};
    bool ok = fps_contributions_drain(all, &chunks, error);
    FPS_EACH (chunk, chunks) {
        const int64_t *terms = fps_data_of(chunk->data);
        for (size_t i = 0; ok && terms != NULL && i < chunk->count; i++) {
            float *row = cells + fps_chunk_dense_row(chunk, &sharding, i) * sharding.width;
            for (size_t cell = 0; cell < sharding.width; cell++)
                row[cell] = (float)(unit * (double)*terms++);
        }
    }
    fps_chunks_clear(&chunks);
    return ok;
}

GBytes *fps_local_trainer_step(fps_local_trainer *trainer, const struct fps_step *step,
                               uint64_t round, GBytes *weights, GError **error)
{
    struct fps_update update = trainer->update;
    update.step = step;
    update.round = round;
    update.random = fps_random_stream(update.job->seed, round, update.unit);
    g_autoptr(fps_contributions) all = fps_contributions_new(update.plan, step, 1);
    fps_contribution *contribution = fps_contributions_of(all, 0);
    if (!load(trainer, weights, error) || !update.job->app->update(&update, contribution, error))
        return NULL;
    size_t size_bytes =
        sizeof(double[FPS_MAX_TOTALS]) + (step->sampled ? g_bytes_get_size(weights) : 0);
    g_autofree double *totals = g_malloc0(size_bytes);
    fps_contribution_end_unit(contribution, totals, update.job->app->totals);
    double unit = ldexp(1, (int)-step->tables[0].fraction_bits) / totals[FPS_TOTAL_WEIGHT];
    return !step->sampled ||
                   drain(all, update.plan, unit, (float *)(totals + FPS_MAX_TOTALS), error)
               ? g_bytes_new_take(g_steal_pointer(&totals), size_bytes)
               : NULL;
}

bool fps_local_trainer_evaluate(fps_local_trainer *trainer, GBytes *weights, double *loss,
                                GError **error)
{
    return load(trainer, weights, error) &&
           trainer->update.job->app->sites->evaluate(&trainer->update, loss, error);
}
