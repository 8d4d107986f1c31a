#include "apps/learn/update.h"

#include "apps/learn/net/kernels_f64.h"
#include "apps/learn/solvers/least_squares.h"
#include "apps/learn/solvers/pivot.h"
#include "apps/learn/sweep.h"
#include "apps/lib/aligned.h"
#include "apps/lib/blas.h"

#include <math.h>
#include <string.h>

struct scratch {
    size_t cells;
    void *local;
    double *terms;
    fps_f32_kernels *kernels;
};

struct state {
    struct fps_net net;
    const struct fps_worker_env *env;
    FPS_LIST(struct scratch) threads;
    fps_pipeline_worker *pipeline;
    struct fps_cholesky cholesky; /* only unit 0 uses it, so it needs no lock */
};

bool fps_learner_open(const fps_job *job, const struct fps_plan *plan,
                      const struct fps_worker_env *env, struct fps_worker_state *worker_state,
                      GError **error)
{
    if (fps_plan_awaits_sites(plan))
        return true;
    struct fps_net net = fps_net_of(job, plan);
    if (!fps_f64_load(&net, error) ||
        (fps_solver_of(job, job->params) == &fps_least_squares_solver &&
         fps_blas_load(error) == NULL))
        return false;
    fps_pipeline_worker *pipeline = fps_pipeline_open(job, plan, env, error);
    if (pipeline == NULL)
        return false;
    struct state *state = worker_state->self = g_new(struct state, 1);
    *state = (struct state){net, env, .pipeline = pipeline};
    fps_list_reset(state->threads, env->threads);
    return true;
}

void fps_learner_close(void *self)
{
    g_autofree struct state *state = self;
    if (state == NULL)
        return;
    FPS_EACH (scratch, state->threads) {
        fps_aligned_free(scratch->local);
        fps_aligned_free(scratch->terms);
        g_clear_pointer(&scratch->kernels, fps_f32_kernels_free);
    }
    fps_list_clear(state->threads);
    fps_pipeline_close(state->pipeline);
    fps_cholesky_clear(&state->cholesky);
}

bool fps_learner_reads(const struct fps_update *update, G_GNUC_UNUSED size_t table,
                       struct fps_read_set rows)
{
    if (update->plan->tables.count > 1 || update->job->pipeline != NULL)
        return false;
    struct fps_examples examples = fps_examples_view(update->input);
    struct fps_net net = fps_net_of(update->job, update->plan);
    for (uint32_t column = 0; column < examples.columns; column++)
        if (examples.features[column] != FPS_NO_FEATURE)
            fps_read_set_add(rows, examples.features[column]);
    for (uint64_t row = 0; row < fps_net_tail_rows(&net); row++)
        fps_read_set_add(rows, net.features + row);
    return true;
}

/* Those of the unit's local model. A column without a feature takes any row, and is zeroed later.
 */
size_t fps_learner_keys(const struct fps_update *update, G_GNUC_UNUSED size_t table, uint64_t *keys)
{
    if (update->job->pipeline != NULL)
        return FPS_ANY_KEYS;
    struct fps_examples examples = fps_examples_view(update->input);
    struct fps_net net = fps_net_of(update->job, update->plan);
    size_t tail = fps_net_tail_rows(&net);
    for (uint32_t column = 0; keys != NULL && column < examples.columns; column++)
        keys[column] = examples.features[column] != FPS_NO_FEATURE ? examples.features[column] : 0;
    for (size_t row = 0; keys != NULL && row < tail; row++)
        keys[examples.columns + row] = net.features + row;
    return examples.columns + tail;
}

static void copy_gathered(const struct fps_update_context *context)
{
    float *local =
        memcpy(context->local, context->update->tables[0], context->cells * sizeof *local);
    size_t width = context->net->widths[0];
    for (size_t column = 0; column < context->examples.columns; column++)
        if (context->examples.features[column] == FPS_NO_FEATURE)
            memset(local + column * width, 0, width * sizeof *local);
}

static void reserve_scratch(struct scratch *scratch, const struct fps_net *net,
                            const struct fps_plan *plan, size_t cells)
{
    if (cells <= scratch->cells)
        return;
    size_t width = net->widths[0], rows = cells / width;
    if (scratch->kernels != NULL)
        rows = fps_local_sgd_term_rows(net, plan, rows);
    fps_aligned_free(scratch->local);
    fps_aligned_free(scratch->terms);
    scratch->cells = cells;
    scratch->local = fps_aligned_alloc(cells, fps_cell_bytes(plan->tables.at));
    scratch->terms = fps_aligned_alloc(rows * width, sizeof(double));
}

static bool init_context(const struct fps_update *update, struct fps_examples examples,
                         struct fps_update_context *context, GError **error)
{
    struct state *state = update->state_on_worker;
    struct scratch *scratch = &state->threads.at[update->thread];
    const struct fps_net *net = &state->net;
    size_t cells = (examples.columns + fps_net_tail_rows(net)) * net->widths[0];
    bool single = update->plan->tables.at[0].type == FPS_F32;
    if (single && scratch->kernels == NULL &&
        (scratch->kernels = fps_f32_kernels_new(net, error)) == NULL)
        return false;
    reserve_scratch(scratch, net, update->plan, cells);
    *context = (struct fps_update_context){update,         net,
                                           state->env,     examples,
                                           cells,          scratch->local,
                                           scratch->terms, .kernels = scratch->kernels};
    if (update->is_gathered[0])
        copy_gathered(context);
    else if (single)
        fps_net_gather_floats(net, &examples, update->tables[0], context->local);
    else
        fps_net_gather_doubles(net, &examples, update->tables[0], context->local);
    return true;
}

bool fps_update_contribute(const struct fps_update_context *context, size_t first, size_t end,
                           fps_contribution *out, GError **error)
{
    size_t width = context->net->widths[0], columns = context->examples.columns;
    size_t table = context->update->step->kind >= FPS_KIND_SUM ? FPS_TABLE_SUMS : FPS_TABLE_WEIGHTS;
    size_t tail = CLAMP(columns, first, end);
    return (tail == first ||
            fps_contribution_add_rows(out, table, context->examples.features + first, tail - first,
                                      context->terms, error)) &&
           (tail == end ||
            fps_contribution_add(out, table, (context->net->features + tail - columns) * width,
                                 context->terms + (tail - first) * width, (end - tail) * width,
                                 error));
}

static bool contribute(const struct fps_update_context *context, fps_contribution *out,
                       GError **error)
{
    return fps_update_contribute(context, 0, context->cells / context->net->widths[0], out, error);
}

static struct fps_score score_of(const struct fps_update_context *context, size_t first,
                                 size_t count)
{
    struct fps_score score = {0};
    if (context->kernels != NULL)
        fps_f32_kernels_score(context->kernels, &context->examples, context->local, first,
                              first + count, &score);
    else
        fps_f64_score(context->net, &context->examples, context->local, first, first + count,
                      &score);
    return score;
}

static void set_training_totals(const struct fps_update_context *context, struct fps_score score)
{
    double smoothing = context->update->step->args[FPS_ARG_SMOOTHING];
    context->totals[FPS_TOTAL_RECORDS] = score.records;
    context->totals[FPS_TOTAL_LOSS] = score.loss + fps_pivot_penalty(context, 0);
    context->totals[FPS_TOTAL_SMOOTH_LOSS] =
        score.smooth_loss + fps_pivot_penalty(context, smoothing);
}

static void score_held_out(const struct fps_update_context *context)
{
    struct fps_score score =
        score_of(context, context->examples.records, context->examples.held_out);
    context->totals[FPS_TOTAL_TESTED] = score.records;
    context->totals[FPS_TOTAL_CORRECT] = score.correct;
    context->totals[FPS_TOTAL_TEST_LOSS] =
        fps_net_has_probabilities(context->net) ? score.log_loss : score.loss;
}

static bool sum_squares(const struct fps_update_context *context, fps_contribution *out,
                        GError **error)
{
    set_training_totals(context, score_of(context, 0, context->examples.records));
    memset(context->terms, 0, context->cells * sizeof *context->terms);
    fps_f64_squares(context->net, &context->examples, context->terms);
    fps_pivot_add_squares(context);
    for (size_t i = 0; context->update->step->optimizer.roots && i < context->cells; i++)
        context->terms[i] = sqrt(context->terms[i]);
    return contribute(context, out, error);
}

static bool evaluate_trial_point(const struct fps_update_context *context, fps_contribution *out,
                                 GError **error)
{
    const double *args = context->update->step->args;
    struct fps_score score = {0};
    memset(context->terms, 0, context->cells * sizeof *context->terms);
    fps_f64_gradient(context->net, &context->examples, context->local, args[FPS_ARG_SMOOTHING],
                     context->terms, &score);
    fps_pivot_add_gradient(context, fps_pivot_share(context));
    set_training_totals(context, score);
    return !(context->totals[FPS_TOTAL_SMOOTH_LOSS] <= args[FPS_ARG_MAX_LOSS]) ||
           contribute(context, out, error);
}

static const struct fps_solver *solver_of(const struct fps_update *update)
{
    return fps_solver_of(update->job, update->job->params);
}

void fps_update_sum_gradient(const struct fps_update_context *context, const struct fps_net *net)
{
    struct fps_score score = {0};
    memset(context->terms, 0, context->cells * sizeof *context->terms);
    fps_f64_gradient(net, &context->examples, context->local, 0, context->terms, &score);
    fps_pivot_add_gradient(context, fps_pivot_share(context));
    set_training_totals(context, score);
}

static bool sum(const struct fps_update_context *context, fps_contribution *out, GError **error)
{
    const struct fps_update *update = context->update;
    if (solver_of(update)->sum == NULL)
        fps_update_sum_gradient(context, context->net);
    else if (!solver_of(update)->sum(context, error))
        return false;
    if (update->step->kind == FPS_KIND_SUM && update->step->args[FPS_ARG_SCORES] != 0)
        score_held_out(context);
    return contribute(context, out, error) &&
           (update->step->kind != FPS_KIND_GRAM ||
            fps_gram_add(fps_least_squares_gram(update->job->params, context->net->features),
                         &context->examples, (struct fps_sums){out, .table = FPS_TABLE_GRAM},
                         error));
}

static bool update_unit(const struct fps_update_context *context, fps_contribution *out,
                        GError **error)
{
    switch (context->update->step->kind) {
    case FPS_KIND_SCALE:
        return sum_squares(context, out, error);
    case FPS_KIND_TRY:
        return evaluate_trial_point(context, out, error);
    case FPS_KIND_LOCAL_SGD:
        return fps_local_sgd_run(context, out, error);
    case FPS_KIND_SUM:
    case FPS_KIND_GRAM:
        return sum(context, out, error);
    case FPS_KIND_SEED:
        return solver_of(context->update)->solve(context, out, error);
    default:
        set_training_totals(context, score_of(context, 0, context->examples.records));
        score_held_out(context);
        return true;
    }
}

static bool is_valid_step(const struct fps_update *update)
{
    const struct fps_solver *solver = solver_of(update);
    uint64_t kind = update->step->kind;
    for (size_t t = 0; t < (kind == FPS_KIND_SOLVE ? solver->tables : 1); t++)
        if (update->tables[t] == NULL)
            return false;
    return kind == FPS_KIND_SCORE || (solver->kinds >> kind & 1);
}

bool fps_learner_update(const struct fps_update *update, fps_contribution *out, GError **error)
{
    struct state *state = update->state_on_worker;
    uint64_t kind = update->step->kind;
    if (kind >= FPS_KIND_FIT_ADD)
        return fps_pipeline_fit(state->pipeline, update, out, error);
    if (kind == FPS_KIND_KEEP)
        return fps_sweep_update(update, out, error);
    if (!is_valid_step(update))
        return fps_fail(error, FPS_INVALID, "the step does not belong to the job's solver");
    struct fps_update_context context = {
        update, &state->net, .totals = fps_contribution_totals(out), .cholesky = &state->cholesky};
    if (kind == FPS_KIND_SOLVE)
        return solver_of(update)->solve(&context, out, error);
    bool scores =
        kind == FPS_KIND_SCORE || (kind == FPS_KIND_SUM && update->step->args[FPS_ARG_SCORES] != 0);
    g_autoptr(fps_features) features =
        fps_pipeline_features(state->pipeline, update, scores, error);
    if (features == NULL || !init_context(update, features->examples, &context, error))
        return false;
    context.totals = fps_contribution_totals(out);
    return update_unit(&context, out, error);
}

bool fps_learner_evaluate(const struct fps_update *update, double *loss, GError **error)
{
    struct fps_update_context context;
    if (!init_context(update, fps_examples_view(update->input), &context, error))
        return false;
    struct fps_score score =
        score_of(&context, context.examples.records, context.examples.held_out);
    *loss = score.loss / score.records;
    return score.records > 0 ||
           fps_fail(error, FPS_FAILED, "it holds no record out; lower test.holdout_every");
}
