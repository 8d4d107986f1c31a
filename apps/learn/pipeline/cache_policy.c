#include "apps/learn/pipeline/cache_policy.h"

#include <math.h>

#define WORTH_IT 0.02 /* the least share of the time that caching must save */
#define SLACK 1.05    /* sizes come from a sample */

/* A node is computed for the share of the units for which a later one needs it and the cache lacks
 * it. Within a pass, all that need it share one result. */
static void run_passes(const struct fps_workload *load, const fps_node *target, double passes,
                       bool *filled, struct fps_cache_policy *policy)
{
    for (int turn = 0; turn < 2 && passes > turn; turn++) {
        double needed[FPS_MAX_NODES] = {0};
        needed[target->index] = 1;
        for (size_t i = target->index; i > 0; i--) {
            double computed = needed[i] * (filled[i] ? 1 - policy->shares[i] : 1);
            policy->runs[i] += computed * (turn == 0 ? 1 : passes - 1);
            filled[i] |= needed[i] > 0;
            FPS_EACH (input, load->pipeline->nodes[i].inputs)
                needed[(*input)->index] = MAX(needed[(*input)->index], computed);
        }
    }
}

static void estimate(const struct fps_workload *load, struct fps_cache_policy *policy)
{
    const fps_pipeline *pipeline = load->pipeline;
    bool filled[FPS_MAX_NODES] = {false};
    memset(policy->runs, 0, sizeof policy->runs);
    for (size_t i = 1; i < pipeline->count; i++)
        run_passes(load, pipeline->nodes[i].inputs.at[0], load->fit_passes[i], filled, policy);
    run_passes(load, pipeline->last, load->learner_passes, filled, policy);
    policy->seconds = 0;
    for (size_t i = 1; i < pipeline->count; i++)
        policy->seconds += policy->runs[i] * load->seconds[i] +
                           policy->shares[i] * load->bytes[i] * load->storing_seconds;
}

struct fps_cache_policy fps_cache_policy_choose(const struct fps_workload *load, double room_bytes)
{
    struct fps_cache_policy best = {0};
    estimate(load, &best);
    while (room_bytes > 0) {
        struct fps_cache_policy next = best;
        double taken_bytes = 0;
        for (size_t i = 1; i < load->pipeline->count; i++) {
            struct fps_cache_policy trial = best;
            if (best.shares[i] > 0)
                continue;
            trial.shares[i] = fmin(room_bytes / fmax(SLACK * load->bytes[i], 1), 1);
            estimate(load, &trial);
            if (trial.seconds < fmin(next.seconds, (1 - WORTH_IT) * best.seconds)) {
                next = trial;
                taken_bytes = trial.shares[i] < 1 ? room_bytes : fmax(SLACK * load->bytes[i], 1);
            }
        }
        if (taken_bytes == 0)
            break;
        best = next;
        room_bytes -= taken_bytes;
    }
    return best;
}

struct fps_caching fps_cache_policy_caching(const struct fps_workload *load, uint64_t budget_bytes,
                                            double largest_share)
{
    struct fps_cache_policy policy =
        fps_cache_policy_choose(load, (double)budget_bytes / largest_share);
    struct fps_caching caching = {.budget_bytes = budget_bytes};
    for (size_t i = 1; i < load->pipeline->count; i++) {
        caching.nodes |= (uint64_t)(policy.shares[i] > 0) << i;
        if (policy.shares[i] > 0 && policy.shares[i] < 1) {
            caching.partial = i;
            caching.partial_bytes =
                (uint64_t)fmin(policy.shares[i] * SLACK * load->bytes[i] * largest_share + 1,
                               (double)budget_bytes);
        }
    }
    return caching;
}

void fps_workload_store(const struct fps_workload *load, struct fps_plan *plan)
{
    fps_plan_set_metadata(plan, "learner_passes", load->learner_passes);
    fps_plan_set_metadata(plan, "storing_seconds", load->storing_seconds);
    for (size_t i = 1; i < load->pipeline->count; i++) {
        const fps_node *node = &load->pipeline->nodes[i];
        fps_node_set_metadata(node, plan, "seconds", load->seconds[i]);
        fps_node_set_metadata(node, plan, "bytes", load->bytes[i]);
        fps_node_set_metadata(node, plan, "fitted", load->fit_passes[i] == 0);
    }
}

static double amount(double fact)
{
    return fmin(fmax(fact, 0), 0x1p60);
}

struct fps_workload fps_workload_of(const fps_pipeline *pipeline, const struct fps_plan *plan)
{
    struct fps_workload load = {
        pipeline, .learner_passes = amount(fps_plan_metadata(plan, "learner_passes")),
        .storing_seconds = amount(fps_plan_metadata(plan, "storing_seconds"))};
    for (size_t i = 1; i < pipeline->count; i++) {
        const fps_node *node = &pipeline->nodes[i];
        load.seconds[i] = amount(fps_node_metadata(node, plan, "seconds"));
        load.bytes[i] = amount(fps_node_metadata(node, plan, "bytes"));
        load.fit_passes[i] =
            fps_node_metadata(node, plan, "fitted") != 0 ? 0 : (double)node->passes;
    }
    return load;
}
