/* The learners' hooks for federated sites. */
#include "apps/learn/encoding_policy.h"
#include "apps/learn/learner.h"

static bool classifies(const fps_job *job)
{
    return ((const struct fps_learner_params *)job->params)->classify;
}

static GBytes *profile(const fps_job *job, const struct fps_data *data, GError **error)
{
    return fps_tabular_profile(job, data, classifies(job), error);
}

static bool merge_profiles(const fps_job *job, struct fps_site_profile *profiles, size_t count,
                           fps_plan_builder *builder, GError **error)
{
    return fps_tabular_merge_profiles(job, profiles, count, classifies(job),
                                      fps_encoding_policy_of(job), builder, error) &&
           fps_learner_add_tables(job, builder, error);
}

static bool load(const fps_job *job, const struct fps_data *data, GBytes *shared_schema,
                 struct fps_site_unit *unit, GError **error)
{
    return fps_tabular_load_site(job, data, classifies(job), shared_schema, unit, error);
}

const struct fps_site_hooks fps_learner_site_hooks = {profile, merge_profiles, load,
                                                      FPS_SCHEMA_ARTIFACT, fps_learner_evaluate};
