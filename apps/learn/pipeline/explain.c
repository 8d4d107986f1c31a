/* The explain output: the execution plan as JSON, for `check` and a job's summary. flexps-job(5)
 * lists its members. */
#include "apps/learn/pipeline/cache_policy.h"
#include "apps/learn/pipeline/planner.h"

#include <math.h>

json_t *fps_explain_new(const fps_planner *planner, uint64_t budget_bytes)
{
    const struct fps_cluster_capacity *cluster = &planner->cluster;
    return json_pack("{ss so so so so so so s[]}", "measured",
                     cluster->is_local_estimate ? "here" : "workers", "workers",
                     fps_json_count((uint64_t)cluster->workers), "threads",
                     fps_json_count((uint64_t)cluster->threads), "flops",
                     fps_json_count((uint64_t)cluster->calibration.flops), "link_bytes",
                     fps_json_count((uint64_t)cluster->calibration.link_bytes_per_second),
                     "memory_bytes", fps_json_count(cluster->memory_bytes), "cache_bytes",
                     fps_json_count(budget_bytes), "steps");
}

static void add_alternatives(json_t *step, const struct fps_alternative *alternatives, size_t count,
                             size_t chosen)
{
    json_t *rejected = json_array();
    for (size_t i = 0; i < count; i++)
        if (i != chosen)
            json_array_append_new(
                rejected, json_pack("{ss so so}", "choice", alternatives[i].name, "slower_seconds",
                                    fps_json_seconds(alternatives[i].infeasible == NULL
                                                         ? alternatives[i].seconds -
                                                               alternatives[chosen].seconds
                                                         : NAN),
                                    "obstacle", fps_json_text(alternatives[i].infeasible)));
    json_object_update_new(
        step, json_pack("{ss so}", "choice", alternatives[chosen].name, "rejected", rejected));
}

static char *type_of(const struct fps_record_type *type)
{
    if (type->kind == FPS_RECORD_IMAGES)
        return g_strdup_printf("images %" G_GUINT64_FORMAT "x%" G_GUINT64_FORMAT
                               "x%" G_GUINT64_FORMAT,
                               type->rows, type->columns, type->channels);
    if (fps_record_type_is_text(type))
        return g_strdup(fps_record_kind_names[type->kind]);
    return g_strdup_printf("%s %" G_GUINT64_FORMAT,
                           type->kind == FPS_RECORD_COLUMNS ? "table"
                           : type->sparse                   ? "sparse"
                                                            : "dense",
                           type->width);
}

void fps_explain_add_node(json_t *explain, const fps_planner *planner, const fps_node *node,
                          double seconds, const struct fps_workload *workload,
                          const struct fps_cache_policy *policy)
{
    size_t i = node->index;
    g_autofree char *type = type_of(&node->type);
    json_t *inputs = json_array();
    FPS_EACH (input, node->inputs)
        json_array_append_new(inputs, fps_json_count((*input)->index));
    json_t *step = json_pack("{ss so so ss so so so so sb so}", "name",
                             node->op != NULL ? node->op->name : "input", "place",
                             fps_json_text(node->path), "inputs", inputs, "type", type, "bytes",
                             fps_json_count((uint64_t)fmin(workload->bytes[i], 0x1p62)), "runs",
                             fps_json_real(round(10 * policy->runs[i]) / 10), "cached",
                             fps_json_real(ceil(100 * policy->shares[i]) / 100), "merged",
                             fps_json_count(node->op != NULL ? node->steps->len : 1), "reused",
                             planner->is_stored[i] || planner->profile->is_reused[i],
                             "predicted_seconds", fps_json_seconds(seconds));
    const struct fps_alternative *alternatives =
        node->op == &fps_op_pca ? g_hash_table_lookup(planner->pca_alternatives, node->path) : NULL;
    if (alternatives != NULL)
        add_alternatives(step, alternatives, FPS_PCA_ALTERNATIVES,
                         node->params.method != FPS_PCA_EXACT);
    json_array_append_new(json_object_get(explain, "steps"), step);
}

void fps_explain_add_learner(json_t *explain, const char *name,
                             const struct fps_alternative *alternatives, size_t count,
                             size_t chosen)
{
    json_t *step = json_pack("{ss so sb so}", "name", name, "runs",
                             fps_json_real(round(alternatives[chosen].passes)), "reused",
                             alternatives[chosen].reuses, "predicted_seconds",
                             fps_json_seconds(alternatives[chosen].own_seconds));
    add_alternatives(step, alternatives, count, chosen);
    json_array_append_new(json_object_get(explain, "steps"), step);
}
