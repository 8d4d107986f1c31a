#include "apps/gradient/gradient.h"

#include "apps/gradient/files.h"
#include "apps/gradient/update.h"
#include "apps/tabular/tabular.h"

static bool classifies(const fps_job *job)
{
    return fps_gradient_classifies(job->params);
}

static bool prepare(const fps_job *job, const struct fps_data *data, fps_draft *draft,
                    GError **error)
{
    const struct fps_gradient_params *params = job->params;
    return fps_tabular_prepare(job, data, classifies(job), params->solver == FPS_SOLVER_LBFGS,
                               draft, error);
}

static bool net_for(const fps_job *job, const struct fps_plan *plan, struct fps_net *net,
                    GError **error)
{
    return fps_net_init(net, job->params, fps_plan_fact(plan, FPS_FACT_FEATURES),
                        fps_plan_fact(plan, FPS_FACT_CLASSES), error);
}

static struct fps_table shape_of(const fps_job *job, const struct fps_net *net)
{
    const struct fps_gradient_params *params = job->params;
    bool exact = params->solver == FPS_SOLVER_LBFGS;
    struct fps_table shape = {.type = exact ? FPS_F64 : FPS_F32,
                              .rows = net->features + fps_net_tail_rows(net),
                              .width = net->widths[0],
                              .in_model = true};
    shape.slots =
        exact ? fps_lbfgs_slots(fps_table_cells(&shape)) : fps_rule_slots(params->optimizer, 0);
    return shape;
}

static bool add_table(const fps_job *job, fps_draft *draft, GError **error)
{
    struct fps_net net;
    return net_for(job, &draft->plan, &net, error) &&
           fps_draft_add_table(draft, "weights", shape_of(job, &net), error) &&
           fps_gradient_first_rows(job, &net, draft, error);
}

static bool start(const fps_job *job, G_GNUC_UNUSED const struct fps_data *data, fps_draft *draft,
                  GError **error)
{
    return (job->init == NULL || fps_gradient_attach_init(job, draft, error)) &&
           (fps_plan_is_federated(&draft->plan) || add_table(job, draft, error));
}

static bool is_amount(double number, double least)
{
    return number >= least && number <= 0x1p300;
}

static bool fits(const fps_job *job, const struct fps_plan *plan)
{
    struct fps_net net;
    FPS_EACH (unit, plan->units)
        if (unit->group !=
            (fps_plan_is_federated(plan) && !unit->at_site ? FPS_GROUP_TEST : FPS_GROUP_TRAINING))
            return false;
    if (fps_plan_is_federated(plan) != (job->input.dataset != NULL))
        return false;
    if (fps_plan_awaits_sites(plan))
        return plan->tables.count == 0;
    if (plan->tables.count != 1 || !net_for(job, plan, &net, NULL))
        return false;
    struct fps_table wanted = shape_of(job, &net), *table = plan->tables.at;
    return table->type == wanted.type && table->rows == wanted.rows &&
           table->width == wanted.width && table->slots == wanted.slots && table->in_model &&
           is_amount(fps_plan_fact(plan, FPS_FACT_TRAINING), 1) &&
           is_amount(fps_plan_fact(plan, FPS_FACT_LARGEST), 0) &&
           is_amount(fps_plan_fact(plan, FPS_FACT_NORM), 0);
}

static bool check_plan(const fps_job *job, const struct fps_plan *plan, GError **error)
{
    return fits(job, plan) ||
           fps_fail(error, FPS_INVALID, "the plan does not fit a job of %s", job->app->name);
}

static bool check_unit(const fps_job *job, const struct fps_plan *plan, const void *input,
                       size_t input_bytes, GError **error)
{
    struct fps_net net = fps_net_of(job, plan);
    return fps_examples_check(input, input_bytes, net.features, net.classes, error);
}

static GBytes *survey(const fps_job *job, const struct fps_data *data, GError **error)
{
    return fps_tabular_survey(job, data, classifies(job), error);
}

static bool settle(const fps_job *job, struct fps_survey *surveys, size_t count, fps_draft *draft,
                   GError **error)
{
    return fps_tabular_settle(job, surveys, count, classifies(job), draft, error) &&
           add_table(job, draft, error);
}

static bool enrol(const fps_job *job, const struct fps_data *data, GBytes *agreement,
                  struct fps_site_unit *unit, GError **error)
{
    return fps_tabular_enrol(job, data, classifies(job), agreement, unit, error);
}

static const struct fps_site_hooks site_hooks = {survey, settle, enrol, FPS_SCHEMA_ATTACHMENT};
static const char *const formats[] = {FPS_TABULAR_FORMATS, NULL};
static const char *const metrics[] = {"objective", "test_accuracy", "test_log_loss", "test_rmse",
                                      NULL};
static const char *const preparation_params[] = {"loss", "solver", NULL};

/* clang-format off */
#define WHAT_BOTH_HAVE                                  \
    .formats = formats,                                 \
    .metrics = metrics,                                 \
    .default_iterations = 10,                           \
    .layout = 1,                                        \
    .totals = FPS_GRADIENT_TOTALS,                      \
    .takes_test = true,                                 \
    .takes_probabilities = true,                        \
    .descends = true,                                   \
    .sites = &site_hooks,                               \
    .params_bytes = sizeof(struct fps_gradient_params), \
    .preparation_params = preparation_params,           \
    .settle_job = fps_gradient_settle_job,              \
    .prepare = prepare,                                 \
    .start = start,                                     \
    .check_plan = check_plan,                           \
    .check_unit = check_unit,                           \
    .next_round = fps_gradient_next_round,              \
    .open = fps_gradient_open,                          \
    .close = fps_gradient_close,                        \
    .reads = fps_gradient_reads,                        \
    .update = fps_gradient_update,                      \
    .write = fps_gradient_write,                        \
    .predict = fps_gradient_predict
/* clang-format on */

const struct fps_app fps_linear_app = {
    .name = "linear",
    .summary = "fits a linear classifier or regression",
    .settings = fps_linear_settings,
    .init_files = fps_linear_files,
    WHAT_BOTH_HAVE,
};

const struct fps_app fps_mlp_app = {
    .name = "mlp",
    .summary = "trains a multilayer perceptron",
    .settings = fps_mlp_settings,
    .init_files = fps_mlp_files,
    WHAT_BOTH_HAVE,
};
