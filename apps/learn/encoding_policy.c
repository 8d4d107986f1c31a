#include "apps/learn/encoding_policy.h"

#include "apps/learn/model.h"
#include "apps/learn/net/saved.h"
#include "apps/learn/pipeline/pipeline.h"

/* The most that all steps which take a node's output make up for. `last` is that of the learner. */
static enum fps_encoding_scope scope_after(const fps_pipeline *pipeline, const fps_node *node,
                                           enum fps_encoding_scope last)
{
    enum fps_encoding_scope scope = node == pipeline->last ? last : FPS_ENCODE_EXTREMES;
    for (const fps_node *next = node + 1; next < pipeline->nodes + pipeline->count; next++) {
        bool takes_it = false;
        FPS_EACH (input, next->inputs)
            takes_it |= *input == node;
        if (!takes_it || (next->op == &fps_op_standardize && next->params.center))
            continue;
        enum fps_encoding_scope own = FPS_ENCODE_MEANS;
        if (next->op == &fps_op_pca || next->op == &fps_op_cosine)
            own = FPS_ENCODE_OFFSETS;
        else if (next->op == &fps_op_onehot || next->op == &fps_op_impute ||
                 next->op == &fps_op_concat)
            own = scope_after(pipeline, next, last);
        scope = MIN(scope, own);
    }
    return scope;
}

static enum fps_outlier_rule outlier_rule_of(const fps_job *job)
{
    const struct fps_learner_params *params = job->params;
    if (params->solver != FPS_SOLVER_SGD || job->pipeline != NULL || !params->intercept ||
        params->loss == FPS_LOSS_SQUARED)
        return FPS_OUTLIERS_NONE;
    return params->hidden.count > 0 ? FPS_OUTLIERS_ALL : FPS_OUTLIERS_ON_TREND;
}

struct fps_encoding_policy fps_encoding_policy_of(const fps_job *job)
{
    const struct fps_learner_params *params = job->params;
    g_autoptr(fps_pipeline) pipeline = fps_job_pipeline(job, job->pipeline, NULL);
    enum fps_encoding_scope own = fps_learner_model_of(job)->encoding_scope,
                            last = params->intercept ? MIN(own, FPS_ENCODE_EXTREMES)
                                                     : FPS_ENCODE_MEANS;
    if (!fps_pipeline_keeps_columns(pipeline))
        return (struct fps_encoding_policy){scope_after(pipeline, pipeline->nodes, last),
                                            .shifts_labels = params->intercept};
    bool is_sgd = params->solver == FPS_SOLVER_SGD;
    double l2 = is_sgd ? params->l2.values[0] : 0;
    return (struct fps_encoding_policy){own,
                                        .shifts_labels = true,
                                        .lacks_intercept = !params->intercept,
                                        .has_l1 = !params->intercept && params->l1 > 0,
                                        .is_for_sgd = is_sgd,
                                        .sgd_l2 = l2 > 0 ? ldexp(1, ilogb(l2)) : 0,
                                        .outliers = outlier_rule_of(job)};
}

static bool inherits_encoding(const fps_job *job)
{
    g_autoptr(fps_pipeline) pipeline = fps_job_pipeline(job, job->pipeline, NULL);
    return job->init != NULL && !fps_pipeline_keeps_columns(pipeline);
}

fps_tabular_schema *fps_inherited_schema(const fps_job *job)
{
    g_auto(fps_saved_net) earlier = {0};
    return inherits_encoding(job) && fps_saved_read(&earlier, job->init, NULL)
               ? g_steal_pointer(&earlier.schema)
               : NULL;
}

uint64_t fps_encoding_traits(const fps_job *job)
{
    struct fps_encoding_policy policy = fps_encoding_policy_of(job);
    const double members[] = {policy.scope,   policy.shifts_labels, policy.lacks_intercept,
                              policy.has_l1,  policy.is_for_sgd,    policy.sgd_l2,
                              policy.outliers};
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    fps_hasher_add(&hasher, members, sizeof members);
    g_auto(fps_saved_net) earlier = {0};
    if (inherits_encoding(job) && fps_saved_read(&earlier, job->init, NULL))
        fps_hasher_add(&hasher, g_bytes_get_data(earlier.files[FPS_SAVED_SCHEMA], NULL),
                       g_bytes_get_size(earlier.files[FPS_SAVED_SCHEMA]));
    uint64_t traits = 0;
    memcpy(
        &traits, (struct fps_digest[]) { fps_hasher_finish(&hasher) } -> bytes, sizeof traits);
    return traits;
}
