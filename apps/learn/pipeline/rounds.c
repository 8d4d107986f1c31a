#include "apps/learn/pipeline/rounds.h"

#include "apps/learn/pipeline/cache_policy.h"
#include "apps/learn/pipeline/featurizer.h"
#include "apps/learn/tabular/tabular.h"
#include "apps/lib/blas.h"
#include "common/base/clock.h"

#include <math.h>

#define REPLAN_RATIO 1.3 /* replan the cache if the busiest worker's share changes this much */

enum arg {
    FIT_NODE,
    FIT_PASS,
    CACHED_NODES = FPS_PIPELINE_ARGS,
    PARTIAL_NODE,
    PARTIAL_BYTES,
    PASS,
};

static uint64_t count_of(double number)
{
    return number >= 0 && number <= 0x1p62 ? (uint64_t)number : 0;
}

static double max_sum(const fps_node *node, const struct fps_plan *plan)
{
    return node->max_sum * fps_plan_metadata(plan, FPS_META_TRAINING);
}

static void plan_caching(const fps_job *job, const struct fps_plan *plan, struct fps_driver *driver,
                         struct fps_pipeline_state *state)
{
    double share = driver->largest_share > 0 ? driver->largest_share : 1;
    if (share < REPLAN_RATIO * state->planned_share && REPLAN_RATIO * share > state->planned_share)
        return;
    g_autoptr(fps_pipeline) pipeline = fps_pipeline_of(job, plan, NULL);
    struct fps_workload workload = fps_workload_of(pipeline, plan);
    struct fps_caching caching = fps_cache_policy_caching(
        &workload, count_of(fps_plan_metadata(plan, FPS_META_CACHE_BYTES)), share);
    if (state->planned_share != 0 &&
        ((double)caching.nodes != state->nodes || (double)caching.partial != state->partial))
        driver->execution_plan_note =
            share > state->planned_share
                ? "planned the cache anew, for workers that have more records each"
                : "planned the cache anew, for workers that have fewer records each";
    state->planned_share = share;
    state->nodes = (double)caching.nodes;
    state->partial = (double)caching.partial;
    state->partial_bytes = (double)caching.partial_bytes;
    uint64_t tables = 0;
    for (size_t i = 1; i < pipeline->count; i++)
        tables |= UINT64_C(1) << fps_node_table(&pipeline->nodes[i], plan);
    state->tables = (double)tables;
}

/* A pass of fitting takes one round to add, and one to solve. */
static uint64_t skipped_rounds(const fps_job *job, const struct fps_plan *plan)
{
    g_autoptr(fps_pipeline) pipeline = fps_pipeline_of(job, plan, NULL);
    struct fps_workload workload = fps_workload_of(pipeline, plan);
    uint64_t passes = 0;
    for (size_t i = 1; i < pipeline->count; i++)
        passes += workload.fit_passes[i] == 0 ? pipeline->nodes[i].passes : 0;
    return 2 * passes;
}

void fps_pipeline_complete_step(const fps_job *job, const struct fps_plan *plan,
                                struct fps_driver *driver, struct fps_pipeline_state *state)
{
    struct fps_step *step = &driver->step;
    if (job->pipeline == NULL || step->group != 0)
        return;
    plan_caching(job, plan, driver, state);
    for (size_t t = 0; t < plan->tables.count; t++)
        step->tables[t].read |= (count_of(state->tables) >> t & 1) != 0;
    state->passes += !step->sampled && !step->single_unit;
    step->skipped_rounds = step->sampled ? skipped_rounds(job, plan) : 0;
    step->args[CACHED_NODES] = state->nodes;
    step->args[PARTIAL_NODE] = state->partial;
    step->args[PARTIAL_BYTES] = state->partial_bytes;
    step->args[PASS] =
        state->passes +
        (job->app->sends_gradients && step->sampled ? (double)driver->iterations : 0);
}

static struct fps_step fitting_step(const fps_node *node, const struct fps_plan *plan, double pass,
                                    bool solves)
{
    struct fps_step step = {solves ? FPS_KIND_FIT_SOLVE : FPS_KIND_FIT_ADD,
                            .args = {[FIT_NODE] = (double)node->index, [FIT_PASS] = pass},
                            .single_unit = solves};
    struct fps_table_use *sums = &step.tables[fps_plan_find_table(plan, FPS_FITTING_TABLE)];
    if (solves) {
        sums->read = true;
        step.tables[fps_node_table(node, plan)].combine = FPS_ASSIGN;
    } else {
        *sums = (struct fps_table_use){
            false, FPS_REPLACE, node->has_wide_sums ? 0 : fps_sums_bits(plan, max_sum(node, plan))};
    }
    return step;
}

bool fps_pipeline_next_round(const fps_job *job, const struct fps_plan *plan,
                             struct fps_driver *driver, struct fps_pipeline_state *state)
{
    if (job->pipeline == NULL || state->is_fitted != 0)
        return false;
    g_autoptr(fps_pipeline) pipeline = fps_pipeline_of(job, plan, NULL);
    struct fps_workload workload = fps_workload_of(pipeline, plan);
    bool solves = driver->rounds > 0 && driver->step.kind == FPS_KIND_FIT_ADD;
    state->pass += driver->rounds > 0 && !solves;
    size_t index = count_of(state->node);
    for (; index < pipeline->count && state->pass >= workload.fit_passes[index]; index++)
        state->pass = 0;
    state->node = (double)index;
    state->is_fitted = index >= pipeline->count;
    if (state->is_fitted != 0)
        return false;
    driver->step = fitting_step(&pipeline->nodes[index], plan, state->pass, solves);
    driver->rounds_left = solves ? 1 : workload.fit_passes[index] - state->pass;
    fps_pipeline_complete_step(job, plan, driver, state);
    return true;
}

struct fps_pipeline_worker {
    const struct fps_worker_env *env;
    fps_pipeline *pipeline;
    fps_featurizer *featurizer;
    size_t tables[FPS_MAX_NODES];
    uint64_t budget_bytes;
};

fps_pipeline_worker *fps_pipeline_open(const fps_job *job, const struct fps_plan *plan,
                                       const struct fps_worker_env *env, GError **error)
{
    g_autoptr(fps_pipeline) pipeline = fps_pipeline_of(job, plan, error);
    if (pipeline == NULL || !fps_pipeline_load(pipeline, error))
        return NULL;
    fps_pipeline_worker *worker = g_new0(fps_pipeline_worker, 1);
    worker->env = env;
    worker->featurizer =
        job->pipeline != NULL ? fps_featurizer_new(pipeline, env->threads, env->meter) : NULL;
    for (size_t i = 0; i < pipeline->count; i++)
        worker->tables[i] = fps_node_table(&pipeline->nodes[i], plan);
    worker->budget_bytes =
        MIN(count_of(fps_plan_metadata(plan, FPS_META_CACHE_BYTES)),
            fps_worker_limits(job, plan, env->threads, env->memory_bytes).cache_bytes);
    worker->pipeline = g_steal_pointer(&pipeline);
    return worker;
}

void fps_pipeline_close(fps_pipeline_worker *worker)
{
    g_clear_pointer(&worker->featurizer, fps_featurizer_free);
    fps_pipeline_free(worker->pipeline);
    g_free(worker);
}

static bool fail_step(GError **error)
{
    return fps_fail(error, FPS_INVALID, "the step does not belong to the job's pipeline");
}

static fps_features *featurize(fps_pipeline_worker *worker, const struct fps_update *update,
                               const fps_node *target, bool with_held_out, GError **error)
{
    const double *args = update->step->args;
    struct fps_examples input = fps_examples_view(update->input);
    const void *cells[FPS_MAX_NODES] = {NULL};
    for (size_t i = 1; i < worker->pipeline->count; i++)
        if (worker->tables[i] < FPS_MAX_TABLES &&
            (cells[i] = update->tables[worker->tables[i]]) == NULL && !fail_step(error))
            return NULL;
    if (target->op == NULL)
        return fps_features_borrow(&input);
    struct fps_caching caching = {count_of(args[CACHED_NODES]), count_of(args[PARTIAL_NODE]),
                                  count_of(args[PARTIAL_BYTES]), worker->budget_bytes,
                                  count_of(args[PASS])};
    return fps_featurize(worker->featurizer,
                         &(struct fps_featurize_request){input, target, cells, with_held_out,
                                                         update->thread, update->unit, caching,
                                                         .cancelled = update->cancelled},
                         error);
}

fps_features *fps_pipeline_features(fps_pipeline_worker *worker, const struct fps_update *update,
                                    bool with_held_out, GError **error)
{
    return featurize(worker, update, worker->pipeline->last, with_held_out, error);
}

static bool add(fps_pipeline_worker *worker, const struct fps_update *update,
                struct fps_fit_context *fitting, GError **error)
{
    g_autoptr(fps_features) input =
        featurize(worker, update, fitting->node->inputs.at[0], false, error);
    if (input == NULL)
        return false;
    double began = fps_thread_seconds();
    fitting->input = &input->examples;
    bool ok = fitting->node->op->add(fitting, error);
    fps_stage_meter_add(worker->env->meter, fitting->node->index, fps_thread_seconds() - began);
    return ok;
}

static bool solve(fps_pipeline_worker *worker, const double *sums, struct fps_fit_context *fitting,
                  GError **error)
{
    const fps_node *node = fitting->node;
    double began = fps_thread_seconds();
    g_autofree double *narrowed =
        node->has_wide_sums ? fps_sums_narrow(sums, node->sums, fitting->sums.wide_bound) : NULL;
    fitting->totals = narrowed != NULL ? narrowed : sums;
    fitting->next_cells = fps_contribution_assign(fitting->sums.out, worker->tables[node->index], 0,
                                                  node->cells.rows);
    bool ok = node->op->solve(fitting, error);
    fps_stage_meter_add(worker->env->meter, node->index, fps_thread_seconds() - began);
    return ok;
}

bool fps_pipeline_fit(fps_pipeline_worker *worker, const struct fps_update *update,
                      fps_contribution *out, GError **error)
{
    const struct fps_step *step = update->step;
    size_t index = count_of(step->args[FIT_NODE]),
           sums = fps_plan_find_table(update->plan, FPS_FITTING_TABLE);
    if (index >= worker->pipeline->count || worker->pipeline->nodes[index].passes == 0 ||
        sums == FPS_MAX_TABLES || update->tables[worker->tables[index]] == NULL)
        return fail_step(error);
    const fps_node *node = &worker->pipeline->nodes[index];
    uint64_t pass = count_of(step->args[FIT_PASS]);
    struct fps_fit_context fitting = {
        node,
        update->tables[worker->tables[index]],
        pass,
        fps_plan_metadata(update->plan, FPS_META_TRAINING),
        .unit = update->unit,
        .units = update->plan->units.count,
        .random = fps_node_random(node, update->job->seed, update->unit),
        .sums = {out, sums, .wide_bound = node->has_wide_sums ? max_sum(node, update->plan) : 0}};
    bool ok = step->kind == FPS_KIND_FIT_ADD ? add(worker, update, &fitting, error)
              : update->tables[sums] != NULL ? solve(worker, update->tables[sums], &fitting, error)
                                             : fail_step(error);
    return ok || fps_fail_within(error, "%s (%s): ", node->path, node->op->name);
}
