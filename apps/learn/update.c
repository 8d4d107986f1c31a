#include "apps/learn/update.h"

#include "apps/learn/net/kernels_f64.h"
#include "apps/learn/solvers/least_squares.h"
#include "apps/learn/sweep.h"
#include "apps/lib/blas.h"

#include <math.h>
#include <string.h>

enum {
    ALIGNMENT = 64
};

struct scratch {
    size_t cells;
    void *local;
    double *terms;
    fps_f32_kernels *trainer;
};

struct resident {
    struct fps_net net;
    const struct fps_worker_env *host;
    FPS_LIST(struct scratch) threads;
    fps_pipeline_worker *pipeline;
    struct fps_cholesky factors; /* only unit 0 has use for them, so only one thread */
};

bool fps_learner_open(const fps_job *job, const struct fps_plan *plan,
                      const struct fps_worker_env *host, struct fps_worker_state *residence,
                      GError **error)
{
    if (fps_plan_awaits_sites(plan))
        return true;
    struct fps_net net = fps_net_of(job, plan);
    if (!fps_f64_load(&net, error) ||
        (fps_solver_of(job, job->params) == &fps_least_squares_solver &&
         fps_blas_load(error) == NULL))
        return false;
    fps_pipeline_worker *pipeline = fps_pipeline_open(job, plan, host, error);
    if (pipeline == NULL)
        return false;
    struct resident *resident = residence->self = g_new(struct resident, 1);
    *resident = (struct resident){net, host, .pipeline = pipeline};
    fps_list_reset(resident->threads, host->threads);
    return true;
}

void fps_learner_close(void *self)
{
    g_autofree struct resident *resident = self;
    if (resident == NULL)
        return;
    FPS_EACH (scratch, resident->threads) {
        g_aligned_free(scratch->local);
        g_aligned_free(scratch->terms);
        g_clear_pointer(&scratch->trainer, fps_f32_kernels_free);
    }
    fps_list_clear(resident->threads);
    fps_pipeline_close(resident->pipeline);
    fps_cholesky_clear(&resident->factors);
}

bool fps_learner_reads(const struct fps_update *update, G_GNUC_UNUSED size_t table,
                       struct fps_read_set needs)
{
    if (update->plan->tables.count > 1 || update->job->pipeline != NULL)
        return false;
    struct fps_examples examples = fps_examples_view(update->input);
    struct fps_net net = fps_net_of(update->job, update->plan);
    for (uint32_t column = 0; column < examples.columns; column++)
        if (examples.features[column] != FPS_NO_FEATURE)
            fps_read_set_add(needs, examples.features[column]);
    for (uint64_t row = 0; row < fps_net_tail_rows(&net); row++)
        fps_read_set_add(needs, net.features + row);
    return true;
}

static void make_room(struct scratch *scratch, size_t cells)
{
    if (cells <= scratch->cells)
        return;
    g_aligned_free(scratch->local);
    g_aligned_free(scratch->terms);
    scratch->cells = cells;
    scratch->local = g_aligned_alloc(cells, sizeof(double), ALIGNMENT);
    scratch->terms = g_aligned_alloc(cells, sizeof(double), ALIGNMENT);
}

static bool begin_visit(const struct fps_update *update, struct fps_examples examples,
                        struct fps_update_context *visit, GError **error)
{
    struct resident *resident = update->resident;
    struct scratch *scratch = &resident->threads.at[update->thread];
    const struct fps_net *net = &resident->net;
    size_t cells = (examples.columns + fps_net_tail_rows(net)) * net->widths[0];
    bool single = update->plan->tables.at[0].type == FPS_F32;
    if (single && scratch->trainer == NULL &&
        (scratch->trainer = fps_f32_kernels_new(net, error)) == NULL)
        return false;
    make_room(scratch, cells);
    *visit = (struct fps_update_context){update,         net,
                                         resident->host, examples,
                                         cells,          scratch->local,
                                         scratch->terms, .trainer = scratch->trainer};
    if (single)
        fps_net_gather_floats(net, &examples, update->tables[0], visit->local);
    else
        fps_net_gather_doubles(net, &examples, update->tables[0], visit->local);
    return true;
}

static bool contribute(const struct fps_update_context *visit, fps_contribution *out,
                       GError **error)
{
    size_t width = visit->net->widths[0], head = visit->examples.columns * width;
    size_t table = visit->update->step->kind >= FPS_KIND_SUM ? FPS_TABLE_SUMS : FPS_TABLE_WEIGHTS;
    return fps_contribution_add_rows(out, table, visit->examples.features, visit->examples.columns,
                                     visit->terms, error) &&
           fps_contribution_add(out, table, visit->net->features * width, visit->terms + head,
                                visit->cells - head, error);
}

static struct fps_score score_of(const struct fps_update_context *visit, size_t first, size_t count)
{
    struct fps_score score = {0};
    if (visit->trainer != NULL)
        fps_f32_kernels_score(visit->trainer, &visit->examples, visit->local, first, first + count,
                              &score);
    else
        fps_f64_score(visit->net, &visit->examples, visit->local, first, first + count, &score);
    return score;
}

static void total_training(const struct fps_update_context *visit, struct fps_score score)
{
    visit->totals[FPS_TOTAL_RECORDS] = score.records;
    visit->totals[FPS_TOTAL_LOSS] = score.loss;
    visit->totals[FPS_TOTAL_SMOOTH_LOSS] = score.smooth_loss;
}

static void test(const struct fps_update_context *visit)
{
    struct fps_score score = score_of(visit, visit->examples.records, visit->examples.held_out);
    visit->totals[FPS_TOTAL_TESTED] = score.records;
    visit->totals[FPS_TOTAL_CORRECT] = score.right;
    visit->totals[FPS_TOTAL_TEST_LOSS] =
        visit->net->loss == FPS_LOSS_SQUARED ? score.loss : score.log_loss;
}

static bool scale(const struct fps_update_context *visit, fps_contribution *out, GError **error)
{
    total_training(visit, score_of(visit, 0, visit->examples.records));
    memset(visit->terms, 0, visit->cells * sizeof *visit->terms);
    fps_f64_squares(visit->net, &visit->examples, visit->terms);
    for (size_t i = 0; visit->update->step->descent.roots && i < visit->cells; i++)
        visit->terms[i] = sqrt(visit->terms[i]);
    return contribute(visit, out, error);
}

static bool try_point(const struct fps_update_context *visit, fps_contribution *out, GError **error)
{
    const double *args = visit->update->step->args;
    struct fps_score score = {0};
    memset(visit->terms, 0, visit->cells * sizeof *visit->terms);
    fps_f64_gradient(visit->net, &visit->examples, visit->local, args[FPS_ARG_SMOOTHING],
                     visit->terms, &score);
    total_training(visit, score);
    return !(score.smooth_loss <= args[FPS_ARG_MAX_LOSS]) || contribute(visit, out, error);
}

static bool descend(const struct fps_update_context *visit, fps_contribution *out, GError **error)
{
    if (visit->examples.records == 0)
        return true;
    if (!fps_local_sgd_run(visit, error))
        return false;
    return contribute(visit, out, error) ||
           fps_fail_within(error, "the job has diverged; lower its learning rate: ");
}

static const struct fps_solver *solver_of(const struct fps_update *update)
{
    return fps_solver_of(update->job, update->job->params);
}

void fps_update_sum_gradient(const struct fps_update_context *visit, const struct fps_net *net)
{
    struct fps_score score = {0};
    memset(visit->terms, 0, visit->cells * sizeof *visit->terms);
    fps_f64_gradient(net, &visit->examples, visit->local, 0, visit->terms, &score);
    total_training(visit, score);
}

static bool sum(const struct fps_update_context *visit, fps_contribution *out, GError **error)
{
    const struct fps_update *update = visit->update;
    if (solver_of(update)->sum == NULL)
        fps_update_sum_gradient(visit, visit->net);
    else if (!solver_of(update)->sum(visit, error))
        return false;
    if (update->step->kind == FPS_KIND_SUM && update->step->args[FPS_ARG_SCORES] != 0)
        test(visit);
    return contribute(visit, out, error) &&
           (update->step->kind != FPS_KIND_GRAM ||
            fps_gram_add(fps_least_squares_gram(update->job->params, visit->net->features),
                         &visit->examples, (struct fps_sums){out, .table = FPS_TABLE_GRAM}, error));
}

static bool visit_unit(const struct fps_update_context *visit, fps_contribution *out,
                       GError **error)
{
    switch (visit->update->step->kind) {
    case FPS_KIND_SCALE:
        return scale(visit, out, error);
    case FPS_KIND_TRY:
        return try_point(visit, out, error);
    case FPS_KIND_LOCAL_SGD:
        return descend(visit, out, error);
    case FPS_KIND_SUM:
    case FPS_KIND_GRAM:
        return sum(visit, out, error);
    case FPS_KIND_SEED:
        return solver_of(visit->update)->solve(visit, out, error);
    default:
        total_training(visit, score_of(visit, 0, visit->examples.records));
        test(visit);
        return true;
    }
}

static bool belongs(const struct fps_update *update)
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
    struct resident *resident = update->resident;
    uint64_t kind = update->step->kind;
    if (kind >= FPS_KIND_FIT_ADD)
        return fps_pipeline_fit(resident->pipeline, update, out, error);
    if (kind == FPS_KIND_KEEP)
        return fps_sweep_update(update, out, error);
    if (!belongs(update))
        return fps_fail(error, FPS_INVALID, "the step does not belong to the job's solver");
    struct fps_update_context visit = {update, &resident->net,
                                       .totals = fps_contribution_totals(out),
                                       .factors = &resident->factors};
    if (kind == FPS_KIND_SOLVE)
        return solver_of(update)->solve(&visit, out, error);
    bool scores =
        kind == FPS_KIND_SCORE || (kind == FPS_KIND_SUM && update->step->args[FPS_ARG_SCORES] != 0);
    g_autoptr(fps_features) features =
        fps_pipeline_features(resident->pipeline, update, scores, error);
    if (features == NULL || !begin_visit(update, features->examples, &visit, error))
        return false;
    visit.totals = fps_contribution_totals(out);
    return visit_unit(&visit, out, error);
}

bool fps_learner_evaluate(const struct fps_update *update, double *loss, GError **error)
{
    struct fps_update_context visit;
    if (!begin_visit(update, fps_examples_view(update->input), &visit, error))
        return false;
    struct fps_score score = score_of(&visit, visit.examples.records, visit.examples.held_out);
    *loss = score.loss / score.records;
    return score.records > 0 ||
           fps_fail(error, FPS_FAILED, "it holds no record out; lower test.holdout_every");
}
