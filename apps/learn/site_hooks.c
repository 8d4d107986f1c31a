/* The learners at federated sites. */
#include "apps/learn/learner.h"

static bool classifies(const fps_job *job)
{
    return ((const struct fps_learner_params *)job->params)->classify;
}

static GBytes *profile(const fps_job *job, const struct fps_data *data, GError **error)
{
    return fps_tabular_profile(job, data, classifies(job), error);
}

static bool settle(const fps_job *job, struct fps_site_profile *profiles, size_t count,
                   fps_plan_builder *builder, GError **error)
{
    return fps_tabular_merge_profiles(job, profiles, count, classifies(job), builder, error) &&
           fps_learner_add_tables(job, builder, error);
}

static bool enrol(const fps_job *job, const struct fps_data *data, GBytes *agreement,
                  struct fps_site_unit *unit, GError **error)
{
    return fps_tabular_load_site(job, data, classifies(job), agreement, unit, error);
}

const struct fps_site_hooks fps_learner_site_hooks = {profile, settle, enrol, FPS_SCHEMA_ARTIFACT,
                                                      fps_learner_evaluate};
