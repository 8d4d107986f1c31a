#include "apps/learn/learner.h"

#include "apps/learn/encoding_policy.h"
#include "apps/learn/net/raw_weights.h"
#include "apps/learn/quantity.h"
#include "apps/learn/solvers/least_squares.h"
#include "apps/learn/solvers/solver_cost.h"
#include "apps/learn/sweep.h"

enum {
    MAX_EAGER_CELLS = 1 << 18, /* such a table takes exact steps in about the same time */
    MIN_LAZY_SPARSITY = 64,    /* features, over the entries of a record */
};

const char *const fps_learner_formats[] = {FPS_TABULAR_FORMATS, NULL};
const char *const fps_learner_metrics[] = {"objective", "test_accuracy", "test_log_loss",
                                           "test_rmse", NULL};

bool fps_learner_apply_defaults(fps_job *job, GError **error)
{
    return fps_pipeline_apply_defaults(job, error) &&
           fps_learner_model_of(job)->apply_defaults(job, error);
}

static struct fps_tabular_options tabular_options(const fps_job *job)
{
    const struct fps_learner_model *model = fps_learner_model_of(job);
    const struct fps_learner_params *params = job->params;
    return (struct fps_tabular_options){
        model->ignores_labels ? FPS_LABELS_IGNORED
        : params->classify    ? FPS_LABELS_CLASSES
                              : FPS_LABELS_NUMBERS,
        params->solver != FPS_SOLVER_SGD && job->pipeline == NULL,
        fps_pipeline_uses(job, &fps_op_impute),
        model->min_unit_records != NULL ? model->min_unit_records(params) : 0,
        fps_class_rule_of(job),
        .encoding = fps_encoding_policy_of(job)};
}

uint64_t fps_learner_traits(const fps_job *job)
{
    struct fps_tabular_options options = tabular_options(job);
    return fps_encoding_traits(job) ^
           ((uint64_t)options.class_rule << 60 | options.min_unit_records << 4 |
            (uint64_t)options.labelling << 2 | (uint64_t)options.is_light << 1 |
            options.expects_missing);
}

bool fps_learner_prepare(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                         GError **error)
{
    struct fps_tabular_options options = tabular_options(job);
    g_autoptr(fps_tabular_schema) inherited = fps_inherited_schema(job);
    options.inherited = inherited;
    return fps_tabular_prepare(job, data, options, builder, error);
}

static bool net_for(const struct fps_learner_params *params, const struct fps_plan *plan,
                    struct fps_net *net, GError **error)
{
    return fps_net_init(net, params, fps_plan_metadata(plan, FPS_META_FEATURES),
                        fps_plan_metadata(plan, FPS_META_CLASSES), error);
}

/* Fills `tables` and returns their count. The names are static strings. */
static size_t list_tables(const fps_job *job, const struct fps_learner_params *params,
                          const struct fps_net *net,
                          struct fps_table tables[FPS_MAX_LEARNER_TABLES])
{
    struct fps_table shape = {(char *)"sums", FPS_F64, net->features + fps_net_tail_rows(net),
                              .width = net->widths[0]};
    size_t count = fps_solver_of(job, params)->tables;
    tables[FPS_TABLE_WEIGHTS] = tables[FPS_TABLE_SUMS] = tables[FPS_TABLE_SEARCH] = shape;
    tables->name = (char *)"weights";
    tables->in_model = true;
    tables->type = params->solver == FPS_SOLVER_SGD ? FPS_F32 : FPS_F64;
    tables->slots = params->solver == FPS_SOLVER_SGD     ? fps_optimizer_slots(params->optimizer, 0)
                    : params->solver == FPS_SOLVER_LBFGS ? fps_lbfgs_slots(fps_table_cells(&shape))
                                                         : 0;
    if (count > FPS_TABLE_GRAM) {
        tables[FPS_TABLE_SEARCH].name = (char *)"search";
        tables[FPS_TABLE_SEARCH].rows = fps_least_squares_search_rows(net->features);
        tables[FPS_TABLE_GRAM] =
            fps_sums_table(fps_gram_cells(fps_least_squares_gram(params, MAX(net->features, 1))));
        tables[FPS_TABLE_GRAM].name = (char *)"gram";
    }
    if (!fps_learner_sweeps(params))
        return count;
    shape.name = (char *)FPS_BEST_TABLE;
    tables[count++] = shape;
    tables[count++] = (struct fps_table){(char *)FPS_SWEEP_TABLE, FPS_F64, params->l2.count,
                                         FPS_SWEEP_COLUMNS, .in_model = true};
    return count;
}

static bool add_row_scales(const fps_job *job, const struct fps_net *net, fps_plan_builder *builder,
                           GError **error)
{
    g_autoptr(fps_tabular_schema) schema = fps_net_schema(job, net, builder, error);
    g_autoptr(fps_pipeline) pipeline = fps_pipeline_of(job, &builder->plan, NULL);
    g_auto(fps_row_codes) codes = {0};
    if (schema == NULL)
        return false;
    fps_row_codes_init(&codes, net, schema, pipeline);
    fps_row_codes_add_to_plan(&codes, &builder->plan);
    return true;
}

/* Whether a round of SGD has a gradient for few of the table's rows. */
static bool suits_lazy_table(const fps_job *job, const struct fps_net *net,
                             const struct fps_plan *plan)
{
    if (fps_plan_is_federated(plan) || net->features * net->widths[0] <= MAX_EAGER_CELLS)
        return false;
    if (job->pipeline == NULL)
        return (double)net->features >
               MIN_LAZY_SPARSITY * fps_plan_metadata(plan, FPS_META_ENTRIES);
    g_autoptr(fps_pipeline) pipeline = fps_pipeline_of(job, plan, NULL);
    return pipeline != NULL && pipeline->last->type.sparse;
}

/* `params` may name a different solver than the job's params do. */
static bool add_tables(const fps_job *job, const struct fps_learner_params *params,
                       const fps_planner *planner, fps_plan_builder *builder, GError **error)
{
    struct fps_net net;
    struct fps_table tables[FPS_MAX_LEARNER_TABLES];
    if (!net_for(params, &builder->plan, &net, error))
        return false;
    size_t count = list_tables(job, params, &net, tables);
    tables->lazy = params->solver == FPS_SOLVER_SGD && suits_lazy_table(job, &net, &builder->plan);
    if (fps_solver_of(job, params) == &fps_least_squares_solver)
        fps_solver_reuse_gram(planner, fps_least_squares_gram(params, net.features),
                              &tables[FPS_TABLE_GRAM]);
    for (size_t t = 0; t < count; t++)
        if (!fps_plan_builder_add_table(builder, tables[t].name, tables[t], error))
            return false;
    return add_row_scales(job, &net, builder, error) &&
           fps_learner_initial_rows(job, &net, builder, error);
}

bool fps_learner_add_tables(const fps_job *job, fps_plan_builder *builder, GError **error)
{
    return add_tables(job, job->params, NULL, builder, error);
}

static bool plan_job(const fps_job *job, const fps_fitted *earlier, unsigned threads,
                     fps_plan_builder *builder, GError **error)
{
    g_autoptr(fps_planner) planner = fps_planner_new(job, earlier, builder, threads, error);
    struct fps_learner_params params = *(const struct fps_learner_params *)job->params;
    struct fps_solver_choice choice;
    struct fps_net net;
    return planner != NULL && net_for(&params, &builder->plan, &net, error) &&
           fps_solver_choose(&choice, planner, &net, &params, error) &&
           add_tables(job, &params, planner, builder, error) &&
           fps_planner_finish(planner, choice.alternatives, choice.count, choice.chosen, error);
}

static bool start_job(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                      GError **error)
{
    const struct fps_learner_params *params = job->params;
    g_autoptr(fps_fitted) earlier = NULL;
    if (job->init != NULL && !fps_learner_attach_init(job, builder, error))
        return false;
    if (job->init != NULL && job->pipeline != NULL &&
        (earlier = fps_fitted_read(job->init, 1, error)) == NULL)
        return fps_fail_within(error, "init: ");
    if (fps_plan_is_federated(&builder->plan))
        return true;
    const struct fps_learner_model *model = fps_learner_model_of(job);
    if (model->check_start != NULL && !model->check_start(job, &builder->plan, error))
        return false;
    if (job->pipeline == NULL && !params->planner_chooses &&
        fps_solver_of(job, params) != &fps_least_squares_solver)
        return fps_learner_add_tables(job, builder, error);
    return plan_job(job, earlier, data->resources.threads, builder, error);
}

bool fps_learner_start(const fps_job *job, const struct fps_data *data, fps_plan_builder *builder,
                       GError **error)
{
    fps_sgd_choose_iterations(job, builder);
    if (!fps_labels_became_numbers(job, &builder->plan))
        return start_job(job, data, builder, error);
    g_autoptr(fps_job) regression = fps_choose_regression(job, builder, error);
    return regression != NULL && start_job(regression, data, builder, error);
}

static bool is_in_range(const struct fps_plan *plan, const char *key, double min)
{
    return fps_plan_metadata(plan, key) >= min && fps_plan_metadata(plan, key) <= 0x1p300;
}

static bool has_tables(const fps_job *job, const struct fps_plan *plan)
{
    struct fps_net net;
    struct fps_table tables[FPS_MAX_LEARNER_TABLES];
    if (!net_for(job->params, plan, &net, NULL) || net.features == 0)
        return false;
    size_t count = list_tables(job, job->params, &net, tables);
    for (size_t t = 0; t < count; t++)
        if (fps_plan_find_table(plan, tables[t].name) != t ||
            !fps_table_same_shape(&plan->tables.at[t], &tables[t]) ||
            plan->tables.at[t].in_model != tables[t].in_model)
            return false;
    return job->pipeline != NULL || plan->tables.count == count;
}

static bool plan_matches_job(const fps_job *job, const struct fps_plan *plan)
{
    FPS_EACH (unit, plan->units)
        if (unit->group !=
            (fps_plan_is_federated(plan) && !unit->at_site ? FPS_GROUP_TEST : FPS_GROUP_TRAINING))
            return false;
    if (fps_plan_is_federated(plan) != (job->input.dataset != NULL))
        return false;
    if (fps_plan_awaits_sites(plan))
        return plan->tables.count == 0;
    return has_tables(job, plan) && is_in_range(plan, FPS_META_TRAINING, 1) &&
           is_in_range(plan, FPS_META_VALUE_BOUND, 0) && is_in_range(plan, FPS_META_NORM, 0) &&
           is_in_range(plan, FPS_META_LABEL_SPREAD, 0) &&
           is_in_range(plan, FPS_META_CLIP_VALUE, 0) && is_in_range(plan, FPS_META_OUTPUT_SCALE, 0);
}

bool fps_learner_check_plan(const fps_job *job, const struct fps_plan *plan, GError **error)
{
    if (!plan_matches_job(job, plan))
        return fps_fail(error, FPS_INVALID, "the plan does not fit a job of %s", job->app->name);
    return fps_pipeline_check_plan(job, plan, error);
}

bool fps_learner_check_unit(const fps_job *job, const struct fps_plan *plan, const void *input,
                            size_t input_bytes, GError **error)
{
    struct fps_net net = fps_net_of(job, plan);
    double features = job->pipeline != NULL ? fps_plan_metadata(plan, FPS_META_INPUT_FEATURES)
                                            : (double)net.features;
    if (!fps_examples_check(input, input_bytes,
                            features > 0 ? (uint64_t)MIN(features, FPS_MAX_FEATURES) : 0,
                            net.classes, error))
        return false;
    return (fps_examples_view(input).text != NULL) ==
               (fps_job_record_kind(job) == FPS_RECORD_TEXT) ||
           fps_fail(error, FPS_INVALID, "the unit is not of the job's type");
}
