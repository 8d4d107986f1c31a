#include "apps/forecast/update.h"

#include "apps/forecast/model.h"
#include "apps/lib/blas.h"

#include <math.h>
#include <string.h>

struct state {
    struct fps_scaling scaling;
    const atomic_bool *stopping;
};

bool fps_forecast_open(const fps_job *job, const struct fps_plan *plan,
                       const struct fps_worker_env *env, struct fps_worker_state *worker_state,
                       GError **error)
{
    if (fps_blas_load(error) == NULL)
        return false;
    struct state *state = worker_state->self = g_new(struct state, 1);
    state->stopping = env->stopping;
    return fps_scaling_of(job, plan, &state->scaling);
}

static struct fps_training_batch training_batch_of(const struct fps_update *update,
                                                   struct fps_samples rows)
{
    return (struct fps_training_batch){
        rows, .random = update->random, .cancelled = update->cancelled,
        .stopping = ((const struct state *)update->state_on_worker)->stopping};
}

static float *copy_weights(const struct fps_update *update, enum fps_forecast_table table)
{
    size_t count = update->plan->tables.at[table].rows;
    return memcpy(fps_aligned_floats(count), update->tables[table], count * sizeof(float));
}

static void assign_speed_model(const struct fps_update *update, const float *speed,
                               fps_contribution *out)
{
    size_t count = update->plan->tables.at[FPS_SPEED_TABLE].rows;
    memcpy(fps_contribution_assign(out, FPS_SPEED_TABLE, 0, count), speed, count * sizeof *speed);
}

/* Each unit makes a pass of its own, and the model moves by the mean of their changes. */
static bool make_pass(const struct fps_update *update, struct fps_samples rows,
                      fps_contribution *out, GError **error)
{
    const float *start = update->tables[FPS_BATCH_TABLE];
    size_t count = update->plan->tables.at[FPS_BATCH_TABLE].rows;
    fps_aligned float *weights = copy_weights(update, FPS_BATCH_TABLE);
    struct fps_training_batch batch = training_batch_of(update, rows);
    batch.rate = update->step->args[0];
    if (!fps_forecast_train(batch, weights, error))
        return false;
    g_autofree double *terms = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        terms[i] = ((double)weights[i] - start[i]) / (double)(update->plan->units.count - 1);
    return fps_contribution_add(out, FPS_BATCH_TABLE, 0, terms, count, error);
}

/* The backtest. A window is the rows to forecast *from*, and each forecast sees only its row and
 * earlier ones. The window's speed model has learned from nothing later than its first row. */

struct replay {
    const struct fps_forecast_params *params;
    struct fps_samples rows; /* a copy, up to the target of the window's last forecast */
    size_t first, end;       /* of the window, as indices into `rows` */
};

/* The table "carry" has the forecasts from the rows before the window, and NaN where there were
 * none. */
static void load_carry(const struct replay *replay, const double *carry)
{
    size_t count = fps_carried_rows(replay->params);
    for (size_t i = count - MIN(count, replay->first); i < count; i++) {
        struct fps_sample_row *row = fps_samples_at(replay->rows, replay->first - count + i);
        if (!isnan(carry[2 * i]))
            fps_sample_row_set_prediction(row, carry[2 * i], carry[2 * i + 1]);
    }
}

static void store_carry(const struct replay *replay, double *carry)
{
    size_t count = fps_carried_rows(replay->params);
    for (size_t i = 0; i < count; i++) {
        const struct fps_sample_row *row =
            replay->end + i >= count ? fps_samples_at(replay->rows, replay->end + i - count) : NULL;
        bool is_there = row != NULL && fps_sample_row_is(row, FPS_SAMPLE_PREDICTED);
        carry[2 * i] = is_there ? row->batch : NAN;
        carry[2 * i + 1] = is_there ? row->speed : NAN;
    }
}

static void replay_window(const struct replay *replay, const float *batch, const float *speed,
                          struct fps_prediction *predictions, double *totals)
{
    struct fps_forecast_errors errors = {0};
    for (size_t r = replay->first; r < replay->end; r++) {
        struct fps_samples past = fps_samples_between(replay->rows, 0, r + 1);
        fps_forecast_both(past, batch, speed);
        *predictions = fps_forecast_blend(replay->params, past);
        fps_forecast_errors_add(&errors, *predictions++, fps_samples_at(replay->rows, r),
                                fps_samples_at(replay->rows, r + replay->params->horizon));
    }
    memcpy(totals, &errors, sizeof errors);
}

static bool test_window(const struct fps_update *update, struct fps_samples rows,
                        fps_contribution *out, GError **error)
{
    const struct fps_forecast_params *params = update->job->params;
    size_t tested = update->plan->tables.at[FPS_FORECASTS_TABLE].rows;
    double skipped = update->step->args[0] * (double)params->window;
    if (rows.count <= tested + fps_lead_rows(rows.scaling) ||
        !(skipped >= 0 && skipped < (double)tested))
        return fps_fail(error, FPS_INVALID, "the unit lacks the test's rows");
    size_t done = (size_t)skipped, count = MIN(params->window, tested - done);
    size_t first = rows.count - tested - params->horizon + done;
    size_t start = first - MIN(first, fps_recent_rows(params) + fps_carried_rows(params));
    g_auto(fps_sample_buffer) copy = {.rows.scaling = rows.scaling};
    fps_sample_buffer_append(&copy,
                             fps_samples_between(rows, start, first + count + params->horizon));
    struct replay replay = {params, copy.rows, first - start, first - start + count};

    fps_aligned float *speed = copy_weights(update, done > 0 ? FPS_SPEED_TABLE : FPS_BATCH_TABLE);
    struct fps_samples seen = fps_samples_between(copy.rows, 0, replay.first + 1);
    if (done > 0) {
        load_carry(&replay, update->tables[FPS_CARRY_TABLE]);
        if (!fps_forecast_retrain(
                params, training_batch_of(update, fps_samples_last(seen, fps_recent_rows(params))),
                speed, error))
            return false;
    }
    assign_speed_model(update, speed, out);
    replay_window(&replay, update->tables[FPS_BATCH_TABLE], speed,
                  fps_contribution_assign(out, FPS_FORECASTS_TABLE, done, count),
                  fps_contribution_totals(out));
    store_carry(&replay,
                fps_contribution_assign(out, FPS_CARRY_TABLE, 0, fps_carried_rows(params)));
    return true;
}

/* Streams */

/* An aligned copy. */
static GBytes *copy_of(GBytes *bytes)
{
    return bytes != NULL ? g_bytes_new(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))
                         : g_bytes_new(NULL, 0);
}

static bool retrain_on_batch(const struct fps_update *update, const struct fps_scaling *scaling,
                             fps_contribution *out, GError **error)
{
    g_autoptr(GBytes) batch = copy_of(update->batch);
    struct fps_samples rows = fps_samples_in(scaling, batch);
    fps_aligned float *speed = copy_weights(update, FPS_SPEED_TABLE);
    if (!fps_forecast_retrain(update->job->params, training_batch_of(update, rows), speed, error))
        return false;
    assign_speed_model(update, speed, out);
    return true;
}

GBytes *fps_forecast_answer(const fps_job *job, const struct fps_plan *plan, GBytes *const *tables,
                            GBytes *request, GError **error)
{
    struct fps_scaling scaling;
    g_autoptr(GBytes) copy = copy_of(request);
    fps_scaling_of(job, plan, &scaling);
    struct fps_samples rows = fps_samples_in(&scaling, copy);
    if (rows.count <= scaling.net.steps) {
        fps_set_error(error, FPS_INVALID, "a forecast takes %zu rows", scaling.net.steps + 1);
        return NULL;
    }
    fps_forecast_both(rows, g_bytes_get_data(tables[FPS_BATCH_TABLE], NULL),
                      g_bytes_get_data(tables[FPS_SPEED_TABLE], NULL));
    rows = fps_samples_last(rows, 1);
    return g_bytes_new(rows.cells, fps_samples_bytes(rows));
}

bool fps_forecast_update(const struct fps_update *update, fps_contribution *out, GError **error)
{
    const struct fps_scaling *scaling = &((const struct state *)update->state_on_worker)->scaling;
    g_autoptr(GBytes) input = g_bytes_new_static(update->input, update->input_bytes);
    struct fps_samples rows = fps_samples_in(scaling, input);
    const void *const *tables = update->tables;
    uint64_t kind = update->step->kind;
    if (kind == FPS_KIND_PASS && tables[FPS_BATCH_TABLE] != NULL)
        return make_pass(update, rows, out, error);
    if (kind == FPS_KIND_STREAM && tables[FPS_SPEED_TABLE] != NULL)
        return retrain_on_batch(update, scaling, out, error);
    if (kind == FPS_KIND_WINDOW && tables[FPS_BATCH_TABLE] != NULL &&
        tables[FPS_SPEED_TABLE] != NULL && tables[FPS_CARRY_TABLE] != NULL)
        return test_window(update, rows, out, error);
    return fps_fail(error, FPS_INVALID, "the step is not one of a forecast");
}
