#include "worker/federation/local_trainer.h"

#include <math.h>
#include <string.h>

enum {
    ALIGNMENT = 64
};

struct fps_local_trainer {
    struct fps_update update;
    struct fps_worker_env host;
    struct fps_stage_meter meter;
    struct fps_worker_state residence;
    bool is_open;
    GBytes *input;
    void *weights;
};

fps_local_trainer *fps_local_trainer_new(const fps_job *job, const struct fps_plan *plan,
                                         GBytes *input, size_t place, const atomic_bool *cancelled,
                                         GError **error)
{
    g_autoptr(fps_local_trainer) labour = g_new0(fps_local_trainer, 1);
    labour->input = g_bytes_ref(input);
    labour->weights = g_aligned_alloc(1, fps_table_bytes(plan->tables.at), ALIGNMENT);
    labour->host = (struct fps_worker_env){1, .stopping = cancelled, .meter = &labour->meter};
    labour->is_open = job->app->open(job, plan, &labour->host, &labour->residence, error);
    labour->update = (struct fps_update){job,
                                         plan,
                                         .resident = labour->residence.self,
                                         .unit = place,
                                         .input = g_bytes_get_data(input, NULL),
                                         .input_bytes = g_bytes_get_size(input),
                                         .tables = {labour->weights},
                                         .effort = 1,
                                         .cancelled = cancelled};
    return labour->is_open ? g_steal_pointer(&labour) : NULL;
}

void fps_local_trainer_free(fps_local_trainer *labour)
{
    if (labour->is_open)
        labour->update.job->app->close(labour->residence.self);
    g_free(labour->residence.metric_names);
    g_aligned_free(labour->weights);
    g_bytes_unref(labour->input);
    g_free(labour);
}

static bool load(fps_local_trainer *labour, GBytes *weights, GError **error)
{
    if (!fps_table_accepts(labour->update.plan->tables.at, weights))
        return fps_fail(error, FPS_INVALID, "the model does not fit the job's plan");
    memcpy(labour->weights, g_bytes_get_data(weights, NULL), g_bytes_get_size(weights));
    return true;
}

/* The engine's terms are whole numbers, times the site's weight. */
static bool drain(fps_contribution *contribution, double unit, float *cells, GError **error)
{
    struct fps_chunk_batch parcel = {0};
    bool ok = fps_contribution_drain(contribution, &parcel, error);
    FPS_EACH (piece, parcel.pieces) {
        size_t size_bytes = 0;
        const int64_t *terms = g_bytes_get_data(piece->data, &size_bytes);
        for (size_t i = 0; ok && i < size_bytes / sizeof *terms; i++)
            cells[piece->first + i] = (float)(unit * (double)terms[i]);
    }
    fps_chunk_batch_clear(&parcel);
    return ok;
}

GBytes *fps_local_trainer_step(fps_local_trainer *labour, const struct fps_step *step,
                               uint64_t round, GBytes *weights, GError **error)
{
    struct fps_update update = labour->update;
    update.step = step;
    update.round = round;
    update.random = fps_random_stream(update.job->seed, round, update.unit);
    g_autoptr(fps_contribution) contribution = fps_contribution_new(update.plan, step);
    if (!load(labour, weights, error) || !update.job->app->update(&update, contribution, error))
        return NULL;
    size_t size_bytes =
        sizeof(double[FPS_MAX_TOTALS]) + (step->sampled ? g_bytes_get_size(weights) : 0);
    g_autofree double *totals = g_malloc0(size_bytes);
    fps_contribution_end_unit(contribution, totals, update.job->app->totals);
    double unit = ldexp(1, (int)-step->tables[0].fraction_bits) / totals[FPS_TOTAL_WEIGHT];
    return !step->sampled || drain(contribution, unit, (float *)(totals + FPS_MAX_TOTALS), error)
               ? g_bytes_new_take(g_steal_pointer(&totals), size_bytes)
               : NULL;
}

bool fps_local_trainer_evaluate(fps_local_trainer *labour, GBytes *weights, double *loss,
                                GError **error)
{
    return load(labour, weights, error) &&
           labour->update.job->app->sites->judge(&labour->update, loss, error);
}
