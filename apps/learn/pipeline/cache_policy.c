#include "apps/learn/pipeline/cache_policy.h"

#include <math.h>

#define MIN_SAVING 0.02 /* the least fraction of the time that caching must save */
#define SLACK 1.05      /* a margin, since sizes come from a sample */

/* A node is computed for the fraction of the units for which a later node needs it and the cache
 * lacks it. Within a pass, all its consumers share one result. */
static void run_passes(const struct fps_workload *workload, const fps_node *target, double passes,
                       bool *filled, struct fps_cache_policy *policy)
{
    for (int phase = 0; phase < 2 && passes > phase; phase++) {
        double needed[FPS_MAX_NODES] = {0};
        needed[target->index] = 1;
        for (size_t i = target->index; i > 0; i--) {
            double computed = needed[i] * (filled[i] ? 1 - policy->shares[i] : 1);
            policy->runs[i] += computed * (phase == 0 ? 1 : passes - 1);
            filled[i] |= needed[i] > 0;
            FPS_EACH (input, workload->pipeline->nodes[i].inputs)
                needed[(*input)->index] = MAX(needed[(*input)->index], computed);
        }
    }
}

static void estimate(const struct fps_workload *workload, struct fps_cache_policy *policy)
{
    const fps_pipeline *pipeline = workload->pipeline;
    bool filled[FPS_MAX_NODES] = {false};
    memset(policy->runs, 0, sizeof policy->runs);
    for (size_t i = 1; i < pipeline->count; i++)
        run_passes(workload, pipeline->nodes[i].inputs.at[0], workload->fit_passes[i], filled,
                   policy);
    run_passes(workload, pipeline->last, workload->learner_passes, filled, policy);
    policy->seconds = 0;
    for (size_t i = 1; i < pipeline->count; i++)
        policy->seconds += policy->runs[i] * workload->seconds[i] +
                           policy->shares[i] * workload->bytes[i] * workload->storing_seconds;
}

struct fps_cache_policy fps_cache_policy_choose(const struct fps_workload *workload,
                                                double capacity_bytes)
{
    struct fps_cache_policy best = {0};
    estimate(workload, &best);
    while (capacity_bytes > 0) {
        struct fps_cache_policy next = best;
        double taken_bytes = 0;
        for (size_t i = 1; i < workload->pipeline->count; i++) {
            struct fps_cache_policy trial = best;
            if (best.shares[i] > 0)
                continue;
            trial.shares[i] = fmin(capacity_bytes / fmax(SLACK * workload->bytes[i], 1), 1);
            estimate(workload, &trial);
            if (trial.seconds < fmin(next.seconds, (1 - MIN_SAVING) * best.seconds)) {
                next = trial;
                taken_bytes =
                    trial.shares[i] < 1 ? capacity_bytes : fmax(SLACK * workload->bytes[i], 1);
            }
        }
        if (taken_bytes == 0)
            break;
        best = next;
        capacity_bytes -= taken_bytes;
    }
    return best;
}

struct fps_caching fps_cache_policy_caching(const struct fps_workload *workload,
                                            uint64_t budget_bytes, double largest_share)
{
    struct fps_cache_policy policy =
        fps_cache_policy_choose(workload, (double)budget_bytes / largest_share);
    struct fps_caching caching = {.budget_bytes = budget_bytes};
    for (size_t i = 1; i < workload->pipeline->count; i++) {
        caching.nodes |= (uint64_t)(policy.shares[i] > 0) << i;
        if (policy.shares[i] > 0 && policy.shares[i] < 1) {
            caching.partial = i;
            caching.partial_bytes =
                (uint64_t)fmin(policy.shares[i] * SLACK * workload->bytes[i] * largest_share + 1,
                               (double)budget_bytes);
        }
    }
    return caching;
}

void fps_workload_store(const struct fps_workload *workload, struct fps_plan *plan)
{
    fps_plan_set_metadata(plan, "learner_passes", workload->learner_passes);
    fps_plan_set_metadata(plan, "storing_seconds", workload->storing_seconds);
    for (size_t i = 1; i < workload->pipeline->count; i++) {
        const fps_node *node = &workload->pipeline->nodes[i];
        fps_node_set_metadata(node, plan, "seconds", workload->seconds[i]);
        fps_node_set_metadata(node, plan, "bytes", workload->bytes[i]);
        fps_node_set_metadata(node, plan, "fitted", workload->fit_passes[i] == 0);
    }
}

static double clamp_metadata(double value)
{
    return fmin(fmax(value, 0), 0x1p60);
}

struct fps_workload fps_workload_of(const fps_pipeline *pipeline, const struct fps_plan *plan)
{
    struct fps_workload workload = {
        pipeline, .learner_passes = clamp_metadata(fps_plan_metadata(plan, "learner_passes")),
        .storing_seconds = clamp_metadata(fps_plan_metadata(plan, "storing_seconds"))};
    for (size_t i = 1; i < pipeline->count; i++) {
        const fps_node *node = &pipeline->nodes[i];
        workload.seconds[i] = clamp_metadata(fps_node_metadata(node, plan, "seconds"));
        workload.bytes[i] = clamp_metadata(fps_node_metadata(node, plan, "bytes"));
        workload.fit_passes[i] =
            fps_node_metadata(node, plan, "fitted") != 0 ? 0 : (double)node->passes;
    }
    return workload;
}
