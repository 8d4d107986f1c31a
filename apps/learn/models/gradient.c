#include "apps/learn/models/gradient.h"

#include "apps/learn/learner.h"

static bool classifies(const fps_job *job)
{
    return ((const struct fps_learner_params *)job->params)->classify;
}

static GBytes *survey(const fps_job *job, const struct fps_data *data, GError **error)
{
    return fps_tabular_profile(job, data, classifies(job), error);
}

static bool settle(const fps_job *job, struct fps_site_profile *surveys, size_t count,
                   fps_plan_builder *draft, GError **error)
{
    return fps_tabular_merge_profiles(job, surveys, count, classifies(job), draft, error) &&
           fps_learner_add_tables(job, draft, error);
}

static bool enrol(const fps_job *job, const struct fps_data *data, GBytes *agreement,
                  struct fps_site_unit *unit, GError **error)
{
    return fps_tabular_load_site(job, data, classifies(job), agreement, unit, error);
}

static const struct fps_site_hooks site_hooks = {survey, settle, enrol, FPS_SCHEMA_ARTIFACT,
                                                 fps_learner_evaluate};

/* clang-format off */
#define WHAT_BOTH_HAVE                     \
    FPS_LEARNER,                           \
    .metrics = fps_learner_metrics,        \
    .default_iterations = 10,              \
    .takes_test = true,                    \
    .takes_probabilities = true,           \
    .descends = true,                      \
    .sites = &site_hooks,                  \
    .settle_job = fps_learner_apply_defaults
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
