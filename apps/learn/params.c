#include "apps/learn/params.h"

#include <stdlib.h>

#define DELAYED_MOMENTUM 0.4 /* delay acts like more of it */
#define FEDPROX_MIN_EFFORT 0.125
#define USUAL_MOMENTUM 0.7 /* less than is usual, since local steps have smoothed the gradient */

enum {
    MAX_WIDTH = 65536,
    LBFGS_ITERATIONS = 1000,
};

typedef struct fps_learner_params params_t;

static bool parse_hidden(G_GNUC_UNUSED const struct fps_setting *setting, json_t *value,
                         G_GNUC_UNUSED const struct fps_setting_origin *origin, void *field,
                         GError **error)
{
    struct fps_hidden *hidden = field;
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    bool ok = count > 0 && count <= FPS_MAX_HIDDEN;
    for (; ok && hidden->count < count; hidden->count++) {
        json_int_t width =
            json_integer_value(json_is_array(value) ? json_array_get(value, hidden->count) : value);
        ok = width > 0 && width <= MAX_WIDTH;
        hidden->widths[hidden->count] = (uint32_t)width;
    }
    return ok || fps_setting_expected("a width from 1 to 65536, or a list of 1 to 8 of them", value,
                                      error);
}

static json_t *dump_hidden(G_GNUC_UNUSED const struct fps_setting *setting, const void *field)
{
    const struct fps_hidden *hidden = field;
    json_t *widths = json_array();
    for (size_t i = 0; i < hidden->count; i++)
        json_array_append_new(widths, json_integer(hidden->widths[i]));
    return widths;
}

static const struct fps_setting_type fps_type_hidden = {
    parse_hidden, dump_hidden, NULL,
    "{\"type\": [\"integer\", \"array\"], \"items\": {\"type\": \"integer\"}}"};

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

static const struct fps_setting_type fps_type_penalties = {
    parse_penalties, dump_penalties, NULL,
    "{\"type\": [\"number\", \"array\"], \"items\": {\"type\": \"number\"}}"};

/* clang-format off */
#define LOSS_SETTING                                                                               \
    FPS_SETTING(params_t, loss, option, .fallback = "\"auto\"",                                    \
                .choices = FPS_WORDS("auto", "logistic", "softmax", "squared", "hinge"),           \
                .help = "what is minimized; logistic for two classes, and softmax for more"),    \
    FPS_SETTING(params_t, classify, flag,                                                          \
                .help = "whether labels are classes, which only the loss squared leaves open")

#define SGD_SETTINGS(solvers)                                                                      \
    FPS_SETTING(params_t, optimizer, option, .fallback = "\"auto\"", .when = (solvers),            \
                .choices = FPS_WORDS("sgd", "momentum", "adagrad", "adam", "ftrl", "auto"),        \
                .help = "the rule of the servers; sgd if federated, and otherwise adam"),          \
    FPS_SETTING(params_t, learning_rate, real, .least = 1e-30, .most = 1e30, .when = (solvers),    \
                .help = "the optimizer's rate; chosen from the data by default"),                  \
    FPS_SETTING(params_t, local_rate, real, .least = 1e-30, .most = 1e30, .when = (solvers),       \
                .help = "the rate of a unit's own steps; chosen likewise"),                        \
    FPS_SETTING(params_t, momentum, real, .least = 1e-6, .most = 0.9999, .when = (solvers),        \
                .help = "of the optimizers momentum and adam; 0.7, or 0.4 if stale or async"),                    \
    FPS_SETTING(params_t, decay, real, .fallback = "0.95", .most = 1, .when = (solvers),           \
                .help = "the share of both rates that is gone by the last iteration"),             \
    FPS_SETTING(params_t, batch, count, .fallback = "32", .least = 1, .most = 1e9,                 \
                .when = (solvers), .help = "records in each local step"),                          \
    FPS_SETTING(params_t, local_steps, count, .least = 1, .most = 1e9, .when = (solvers),          \
                .help = "that a unit or site takes in a round; one pass over it by default"),      \
    FPS_SETTING(params_t, proximal, real, .fallback = "0", .most = 1e9, .when = (solvers),         \
                .help = "FedProx: how strongly local steps are held to the round's model"),        \
    FPS_SETTING(params_t, least_effort, real, .least = 1e-3, .most = 1, .when = (solvers),         \
                .help = "a slow site may take this share of its steps; 1/8 if proximal, else 1")
/* clang-format on */

const struct fps_setting fps_linear_settings[] = {
    FPS_SETTING(params_t, solver, option, .fallback = "\"auto\"",
                .choices = FPS_WORDS("auto", "lbfgs", "sgd", "exact", "block"),
                .help =
                    "the fastest for the loss squared; else lbfgs, or sgd where a key needs that"),
    LOSS_SETTING,
    FPS_SETTING(params_t, l2, penalties, .fallback = "1", .most = 1e30,
                .help = "adds l2/2 times the sum of the squared weights; a list is a sweep"),
    FPS_REAL(params_t, l1, 0, 0, 1e30, "adds l1 times the sum of the weights' sizes"),
    FPS_FLAG(params_t, intercept, true, "fit an intercept, which has no penalty"),
    FPS_SETTING(params_t, tolerance, real, .fallback = "1e-7", .most = 1,
                .when = "auto lbfgs exact block",
                .help = "stop once five steps lower the objective by less than this share"),
    FPS_SETTING(params_t, block, count, .fallback = "512", .least = 1, .most = 65536,
                .when = "block", .help = "the features of a block"),
    SGD_SETTINGS("auto sgd"),
    {0},
};

const struct fps_setting fps_mlp_settings[] = {
    FPS_SETTING(params_t, hidden, hidden, .fallback = "[128]",
                .help = "the width of each hidden layer"),
    LOSS_SETTING,
    FPS_SETTING(params_t, l2, penalties, .fallback = "0", .most = 1e30,
                .help = "adds l2/2 times the sum of the squared weights"),
    SGD_SETTINGS(NULL),
    {0},
};

static bool is_given(const fps_job *job, const char *key)
{
    const json_t *value = json_object_get(job->params_json, key);
    return value != NULL && !json_is_null(value);
}

static bool names_sgd_param(const fps_job *job)
{
    for (const struct fps_setting *setting = fps_linear_settings; setting->name != NULL; setting++)
        if (g_strcmp0(setting->when, "auto sgd") == 0 && is_given(job, setting->name))
            return true;
    return false;
}

/* Why neither exact nor block can be used, or NULL. */
static const char *bar_to_factoring(const fps_job *job)
{
    const params_t *params = job->params;
    if (params->loss != FPS_LOSS_SQUARED || params->l1 > 0)
        return "it needs the loss squared, and no l1";
    return job->input.dataset != NULL || job->sync.mode == FPS_SYNC_CODED
               ? "it is neither for sites nor for a gradient code"
               : NULL;
}

static bool settle_solver(fps_job *job, GError **error)
{
    params_t *params = job->params;
    const char *inexact = fps_policies_inexact_key(job), *bar = bar_to_factoring(job);
    if (params->solver == FPS_SOLVER_AUTO) {
        params->solver = params->hidden.count > 0 || inexact != NULL || names_sgd_param(job) ||
                                 (job->input.dataset != NULL && !is_given(job, "tolerance"))
                             ? FPS_SOLVER_SGD
                             : FPS_SOLVER_LBFGS;
        params->is_open =
            params->solver == FPS_SOLVER_LBFGS && bar == NULL && job->optimize != FPS_OPTIMIZE_NONE;
    }
    if (params->solver == FPS_SOLVER_SGD)
        return !is_given(job, "tolerance") || fps_fail(error, FPS_INVALID,
                                                       "params.tolerance: does not apply, because "
                                                       "the job's other keys need the solver sgd");
    if (params->solver != FPS_SOLVER_LBFGS && bar != NULL)
        return fps_fail(error, FPS_INVALID, "params.solver: does not apply, because %s", bar);
    if (job->iterations == 0)
        job->iterations = LBFGS_ITERATIONS;
    return inexact == NULL || fps_fail(error, FPS_INVALID,
                                       "%s: does not apply, because %s needs the exact "
                                       "gradient; set params.solver to sgd",
                                       inexact, fps_linear_settings->choices[params->solver]);
}

/* Images and documents have classes far more often than amounts. */
static bool settle_labels(fps_job *job, GError **error)
{
    params_t *params = job->params;
    bool is_open = params->loss == FPS_LOSS_SQUARED;
    if (!is_given(job, "classify"))
        params->classify = !is_open || job->input.classes != NULL ||
                           fps_column_is_set(&job->input.columns.text) ||
                           g_strv_contains(FPS_WORDS("idx", "labelled-text"), job->input.format);
    return params->classify || is_open ||
           fps_fail(error, FPS_INVALID,
                    "params.classify: to predict a number, set params.loss to \"squared\"");
}

static bool check_sweep(const fps_job *job, GError **error)
{
    const params_t *params = job->params;
    const char *bar = params->solver == FPS_SOLVER_SGD
                          ? "SGD would share nothing between its values"
                      : job->input.dataset != NULL ? "it is not for sites"
                      : job->test.path == NULL && job->test.holdout_every == 0
                          ? "it needs `test` to tell which value is best"
                          : NULL;
    return !fps_learner_sweeps(params) || bar == NULL ||
           fps_fail(error, FPS_INVALID, "params.l2: cannot be a list, because %s", bar);
}

static bool settle_sgd(fps_job *job, GError **error)
{
    params_t *params = job->params;
    bool federated = job->input.dataset != NULL;
    if (params->optimizer == FPS_OPTIMIZER_AUTO)
        params->optimizer = federated ? FPS_OPTIMIZER_SGD : FPS_OPTIMIZER_ADAM;
    bool remembers =
        params->optimizer == FPS_OPTIMIZER_MOMENTUM || params->optimizer == FPS_OPTIMIZER_ADAM;
    if (params->momentum != 0 && !remembers)
        return fps_fail(error, FPS_INVALID,
                        "params.momentum: applies only to the optimizers momentum and adam");
    if (params->least_effort != 0 && !federated)
        return fps_fail(
            error, FPS_INVALID,
            "params.least_effort: applies only to federated sites; other work is moved");
    if (params->momentum == 0 && remembers)
        params->momentum = fps_sync_is_asynchronous(&job->sync) ? DELAYED_MOMENTUM : USUAL_MOMENTUM;
    if (params->least_effort == 0 && federated)
        params->least_effort = params->proximal > 0 ? FEDPROX_MIN_EFFORT : 1;
    return true;
}

bool fps_learner_apply_defaults(fps_job *job, GError **error)
{
    params_t *params = job->params;
    params->intercept |= params->hidden.count > 0;
    return settle_labels(job, error) && settle_solver(job, error) && check_sweep(job, error) &&
           (params->solver != FPS_SOLVER_SGD || settle_sgd(job, error));
}
