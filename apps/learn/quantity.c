#include "apps/learn/quantity.h"

#include "apps/learn/model.h"
#include "apps/learn/net/saved.h"

/* A few new records of each class may be all that a job adds to an earlier classifier. */
static bool starts_from_classifier(const fps_job *job)
{
    g_auto(fps_saved_net) earlier = {0};
    return job->init != NULL && fps_saved_read(&earlier, job->init, NULL) &&
           earlier.net.classes > 0;
}

enum fps_class_rule fps_class_rule_of(const fps_job *job)
{
    const struct fps_learner_params *params = job->params;
    if (!params->classify || job->input.classes != NULL ||
        json_is_true(json_object_get(job->params_json, "classify")) || starts_from_classifier(job))
        return FPS_CLASSES_DECLARED;
    if (fps_learner_model_of(job)->solver != NULL)
        return FPS_CLASSES_BY_MODEL;
    return params->loss == FPS_LOSS_AUTO || params->loss == FPS_LOSS_SQUARED
               ? FPS_CLASSES_BY_DEFAULT
               : FPS_CLASSES_BY_LOSS;
}

bool fps_labels_became_numbers(const fps_job *job, const struct fps_plan *plan)
{
    const struct fps_learner_params *params = job->params;
    return params->classify && !fps_plan_is_federated(plan) &&
           fps_plan_metadata(plan, FPS_META_CLASSES) == 0;
}

fps_job *fps_choose_regression(const fps_job *job, fps_plan_builder *builder, GError **error)
{
    fps_plan_builder_choose(builder, "params.loss", json_string("squared"), false);
    fps_plan_builder_choose(builder, "params.classify", json_false(), false);
    return fps_job_with(job, builder->choices, error);
}
