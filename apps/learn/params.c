#include "apps/learn/params.h"

#include "apps/learn/learner.h"

#include <stdlib.h>

#define ASYNC_MOMENTUM 0.4 /* lower, since staleness acts like extra momentum */
#define FEDPROX_MIN_WORK_FRACTION 0.125
#define DEFAULT_MOMENTUM 0.7 /* below the usual 0.9, since local steps smooth the gradient */

enum {
    LBFGS_ITERATIONS = 1000,
};

const char *const fps_solver_names[] = {"auto", "lbfgs", "sgd", "exact", "block", NULL};

static int descending(const void *a, const void *b)
{
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

static bool parse_penalties(const struct fps_setting *setting, json_t *value,
                            const struct fps_setting_origin *origin, void *field, GError **error)
{
    struct fps_penalties *penalties = field;
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    if (count == 0 || count > FPS_MAX_SWEEP)
        return fps_setting_expected("a number, or a list of 1 to 64 of them", value, error);
    for (size_t i = 0; i < count; i++)
        if (!fps_type_real.parse(setting, json_is_array(value) ? json_array_get(value, i) : value,
                                 origin, &penalties->values[i], error))
            return false;
    qsort(penalties->values, count, sizeof(double), descending);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || penalties->values[i] != penalties->values[i - 1])
            penalties->values[penalties->count++] = penalties->values[i];
    return true;
}

static json_t *dump_penalties(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    const struct fps_penalties *penalties = field;
    json_t *values = penalties->count > 1 ? json_array() : json_real(penalties->values[0]);
    for (size_t i = 0; penalties->count > 1 && i < penalties->count; i++)
        json_array_append_new(values, json_real(penalties->values[i]));
    return values;
}

const struct fps_setting_type fps_type_penalties = {
    parse_penalties, dump_penalties, NULL,
    "{\"type\": [\"number\", \"array\"], \"items\": {\"type\": \"number\"}}"};

static bool is_given(const fps_job *job, const char *key)
{
    const json_t *value = json_object_get(job->params_json, key);
    return value != NULL && !json_is_null(value);
}

static bool has_sgd_param(const fps_job *job)
{
    for (const struct fps_setting *setting = job->app->settings; setting->name != NULL; setting++)
        if (g_strcmp0(setting->when, "auto sgd") == 0 && is_given(job, setting->name))
            return true;
    return false;
}

/* Why the solvers exact and block cannot be used, or NULL if they can. */
static const char *least_squares_infeasible(const fps_job *job)
{
    const fps_learner_params *params = job->params;
    if (params->loss != FPS_LOSS_SQUARED || params->l1 > 0)
        return "it needs the loss squared, and no l1";
    return job->input.dataset != NULL || job->sync.mode == FPS_SYNC_CODED
               ? "it supports neither federated sites nor a gradient code"
               : NULL;
}

static bool resolve_solver(fps_job *job, GError **error)
{
    fps_learner_params *params = job->params;
    const char *inexact = fps_policies_inexact_key(job), *reason = least_squares_infeasible(job);
    if (params->solver == FPS_SOLVER_AUTO) {
        params->solver = inexact != NULL || has_sgd_param(job) ||
                                 (job->input.dataset != NULL && !is_given(job, "tolerance"))
                             ? FPS_SOLVER_SGD
                             : FPS_SOLVER_LBFGS;
        params->planner_chooses = params->solver == FPS_SOLVER_LBFGS && reason == NULL &&
                                  job->optimize != FPS_OPTIMIZE_NONE;
    }
    if (params->solver == FPS_SOLVER_SGD)
        return !is_given(job, "tolerance") || fps_fail(error, FPS_INVALID,
                                                       "params.tolerance: does not apply, because "
                                                       "the job's other keys need the solver sgd");
    if (params->solver != FPS_SOLVER_LBFGS && reason != NULL)
        return fps_fail(error, FPS_INVALID, "params.solver: does not apply, because %s", reason);
    if (job->iterations == 0)
        job->iterations = LBFGS_ITERATIONS;
    bool suits_sgd =
        !is_given(job, "tolerance") && !is_given(job, "block") && params->l2.count <= 1;
    return inexact == NULL ||
           fps_fail(error, FPS_INVALID,
                    "%s: does not apply, because %s needs the exact gradient; %s", inexact,
                    fps_solver_names[params->solver],
                    suits_sgd ? "set params.solver to sgd" : "leave it out");
}

/* Labels of images and documents default to classes, since they are rarely numbers. */
static bool resolve_classify(fps_job *job, GError **error)
{
    fps_learner_params *params = job->params;
    bool allows_regression = params->loss == FPS_LOSS_SQUARED;
    if (!is_given(job, "classify"))
        params->classify = !allows_regression || job->input.classes != NULL ||
                           fps_column_is_set(&job->input.columns.text) ||
                           g_strv_contains(FPS_WORDS("idx", "labelled-text"), job->input.format);
    return params->classify || allows_regression ||
           fps_fail(error, FPS_INVALID,
                    "params.classify: to predict a number, set params.loss to \"squared\"");
}

static bool check_sweep(const fps_job *job, GError **error)
{
    const fps_learner_params *params = job->params;
    const char *reason = params->solver == FPS_SOLVER_SGD
                             ? "SGD would share nothing between its values"
                         : job->input.dataset != NULL ? "a federated job cannot sweep"
                         : job->test.path == NULL && job->test.holdout_every == 0
                             ? "it needs `test` to tell which value is best"
                             : NULL;
    return !fps_learner_sweeps(params) || reason == NULL ||
           fps_fail(error, FPS_INVALID, "params.l2: cannot be a list, because %s", reason);
}

static bool apply_sgd_defaults(fps_job *job, GError **error)
{
    fps_learner_params *params = job->params;
    bool federated = job->input.dataset != NULL;
    params->lacks_iterations = job->iterations == 0;
    if (params->optimizer == FPS_OPTIMIZER_AUTO)
        params->optimizer = federated ? FPS_OPTIMIZER_SGD : FPS_OPTIMIZER_ADAM;
    bool has_momentum =
        params->optimizer == FPS_OPTIMIZER_MOMENTUM || params->optimizer == FPS_OPTIMIZER_ADAM;
    if (params->momentum != 0 && !has_momentum)
        return fps_fail(error, FPS_INVALID,
                        "params.momentum: applies only to the optimizers momentum and adam");
    if (params->least_effort != 0 && !federated)
        return fps_fail(
            error, FPS_INVALID,
            "params.least_effort: applies only to federated sites; other work is moved");
    if (params->momentum == 0 && has_momentum)
        params->momentum = fps_sync_is_asynchronous(&job->sync) ? ASYNC_MOMENTUM : DEFAULT_MOMENTUM;
    if (params->least_effort == 0 && federated)
        params->least_effort = params->proximal > 0 ? FEDPROX_MIN_WORK_FRACTION : 1;
    return true;
}

bool fps_learner_params_apply_defaults(fps_job *job, GError **error)
{
    fps_learner_params *params = job->params;
    return resolve_classify(job, error) && resolve_solver(job, error) && check_sweep(job, error) &&
           (params->solver != FPS_SOLVER_SGD || apply_sgd_defaults(job, error));
}

bool fps_learner_tests_convergence(const fps_job *job)
{
    const fps_learner_params *params = job->params;
    return params->solver != FPS_SOLVER_SGD && params->tolerance > 0;
}
