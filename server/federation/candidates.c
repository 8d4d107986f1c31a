/* Aggregates the sites' updates into candidate models, one of which becomes the tree's head. */
#include "common/model/penalty.h"
#include "server/federation/state_machine.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    TOTALS_BYTES = sizeof(double[FPS_MAX_TOTALS])
};

bool fps_block_builder_fail_too_many_faulty(const struct fps_block_builder *block_builder,
                                            const char *otherwise, GError **error)
{
    const fps_block *block = block_builder->block;
    g_autofree char *reason = NULL;
    for (size_t i = 0; reason == NULL && i < block->msgs.count; i++) {
        const struct fps_signed_msg *msg = &block->msgs.at[i];
        if (msg->kind != FPS_MSG_SITE_ERROR)
            continue;
        g_autofree char *text = fps_site_error_text(block->subjects.at[i].data);
        reason = g_strdup_printf(
            "site %s: %s", block_builder->tree->signed_job->members.all.at[msg->signer].name, text);
    }
    return fps_fail(error, FPS_FAILED, "more sites have failed than aggregate.faulty allows; %s",
                    reason != NULL ? reason : otherwise);
}

static bool has_valid_totals(GBytes *answer, size_t size_bytes)
{
    if (answer == NULL || g_bytes_get_size(answer) != size_bytes)
        return false;
    const double *totals = g_bytes_get_data(answer, NULL);
    for (size_t i = 0; i < FPS_MAX_TOTALS; i++)
        if (!(totals[i] >= 0 && totals[i] <= FLT_MAX))
            return false;
    return true;
}

bool fps_block_builder_sum(const struct fps_block_builder *block_builder, size_t size_bytes,
                           GError **error)
{
    fps_block *block = block_builder->block;
    uint64_t faulty = block_builder->tree->signed_job->spec.faulty;
    for (size_t s = 0; s < block->msgs.count; s++) {
        if (has_valid_totals(block_builder->answers[s], size_bytes))
            continue;
        g_clear_pointer(&block_builder->answers[s], g_bytes_unref);
        if (faulty-- == 0)
            return fps_block_builder_fail_too_many_faulty(block_builder,
                                                          "their answers are malformed", error);
    }
    g_autofree double *claims = g_new(double, block->msgs.count);
    for (size_t i = 0; i < FPS_MAX_TOTALS; i++) {
        size_t count = 0;
        for (size_t s = 0; s < block->msgs.count; s++)
            if (block_builder->answers[s] != NULL)
                claims[count++] =
                    ((const double *)g_bytes_get_data(block_builder->answers[s], NULL))[i];
        fps_robust_clamp(claims, count, faulty);
        for (size_t s = 0; s < count; s++)
            block->totals[i] += claims[s];
    }
    return true;
}

static fps_aggregator *aggregator_of(const struct fps_block_builder *block_builder)
{
    size_t count = block_builder->block->msgs.count;
    g_autofree struct fps_site_update *given = g_new0(struct fps_site_update, count);
    for (size_t s = 0; s < count; s++) {
        if (block_builder->answers[s] == NULL)
            continue;
        const double *totals = g_bytes_get_data(block_builder->answers[s], NULL);
        given[s] = (struct fps_site_update){(const float *)(totals + FPS_MAX_TOTALS),
                                            totals[FPS_TOTAL_WEIGHT]};
    }
    return fps_aggregator_new(given, count, block_builder->block->cells,
                              block_builder->tree->signed_job->spec.faulty);
}

static void apply_gradient(const struct fps_block_builder *block_builder, const double *gradient,
                           float *weights, float *slots)
{
    const struct fps_optimizer_step *optimizer = &block_builder->block->step.optimizer;
    size_t cells = block_builder->block->cells, used = fps_optimizer_slots(optimizer->kind, 0);
    float *arrays[] = {weights, used > 0 ? slots : NULL, used > 1 ? slots + cells : NULL};
    fps_penalized_descend(&block_builder->state_machine->plan, optimizer, gradient, 0, cells,
                          arrays);
}

static bool is_finite(GBytes *floats)
{
    size_t size_bytes = 0;
    const float *values = g_bytes_get_data(floats, &size_bytes);
    int finite = 1;
    for (size_t i = 0; i < size_bytes / sizeof *values; i++)
        finite &= fabsf(values[i]) <= FLT_MAX;
    return finite;
}

/* The head's weights and slots. */
struct start {
    GBytes *weights, *slots;
};

static GBytes *copy_of(GBytes *bytes)
{
    return g_bytes_new(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static bool add_node(const struct fps_block_builder *block_builder, struct start start,
                     double *gradient, enum fps_aggregate_rule rule, GError **error)
{
    fps_block *block = block_builder->block;
    g_autoptr(GBytes) weights = copy_of(start.weights), slots = copy_of(start.slots);
    apply_gradient(block_builder, gradient, (float *)g_bytes_get_data(weights, NULL),
                   (float *)g_bytes_get_data(slots, NULL));
    if (!is_finite(weights) || !is_finite(slots))
        return true;
    struct fps_model_node *node = fps_list_add(block->nodes);
    *node = (struct fps_model_node){block->head, fps_signed_msgs_digest(&block->msgs),
                                    .round = block->rounds + 1, .rule = rule};
    /* Ballots evaluate only weights, so all candidates get the slots of the job's own rule. */
    bool is_own = rule == block_builder->state_machine->job->aggregate.rule;
    node->slots = block->nodes.at->slots;
    const struct fps_blobs *blobs = &block_builder->blobs;
    return blobs->put(blobs->self, weights, &node->weights, error) &&
           (block->slots == 0 || !is_own || blobs->put(blobs->self, slots, &node->slots, error));
}

static bool add_nodes(const struct fps_block_builder *block_builder, struct start start,
                      GError **error)
{
    const fps_job *job = block_builder->state_machine->job;
    g_autoptr(fps_aggregator) aggregator = aggregator_of(block_builder);
    g_autofree double *gradient = g_new(double, block_builder->block->cells);
    if (!fps_aggregator_combine(aggregator, job->aggregate.rule, gradient, error) ||
        !add_node(block_builder, start, gradient, job->aggregate.rule, error))
        return false;
    for (enum fps_aggregate_rule rule = 0; rule < FPS_AGGREGATE_RULES; rule++)
        if (rule != job->aggregate.rule && fps_federation_has_candidate(&job->federation, rule) &&
            fps_aggregator_combine(aggregator, rule, gradient, NULL) &&
            !add_node(block_builder, start, gradient, rule, error))
            return false;
    return true;
}

bool fps_block_builder_add_candidates(const struct fps_block_builder *block_builder, GError **error)
{
    const fps_block *block = block_builder->block;
    const struct fps_blobs *blobs = &block_builder->blobs;
    const struct fps_model_node *head =
        &block_builder->tree->nodes.at[block_builder->tree->head].model;
    size_t slots_bytes = block->slots * block->cells * sizeof(float);
    g_autoptr(GBytes) weights = blobs->get(blobs->self, &head->weights, error);
    if (weights == NULL)
        return false;
    g_autoptr(GBytes) slots = fps_digest_is_set(&head->slots)
                                  ? blobs->get(blobs->self, &head->slots, error)
                                  : g_bytes_new_take(g_malloc0(slots_bytes), slots_bytes);
    return slots != NULL &&
           fps_block_builder_sum(block_builder, TOTALS_BYTES + block->cells * sizeof(float),
                                 error) &&
           add_nodes(block_builder, (struct start){weights, slots}, error);
}
