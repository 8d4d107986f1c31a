/* The limits of memory and precision that make an execution plan infeasible. */
#include "apps/learn/pipeline/planner.h"
#include "apps/learn/tabular/tabular.h"

#include <math.h>

#define MAX_PCA_NORM 0x1p36 /* beyond it, small values would be lost beside large ones */

const char *fps_pca_infeasible(const fps_planner *planner, const fps_node *node, bool exact)
{
    const struct fps_record_type *input = fps_node_input(node);
    bool needs_wide_sums = fps_pca_needs_wide_sums(input);
    if (!(exact && needs_wide_sums) &&
        (input->norm > MAX_PCA_NORM || (needs_wide_sums && node->params.method == FPS_PCA_AUTO)))
        return FPS_TOO_LARGE;
    return exact ? fps_gram_infeasible(&planner->cluster, &planner->builder->mem_budget,
                                       (struct fps_gram){input->width, input->width})
                 : NULL;
}

static bool check_fits(const fps_planner *planner, const fps_node *node, GError **error)
{
    const struct fps_cluster_capacity *cluster = &planner->cluster;
    double records = fps_plan_metadata(&planner->builder->plan, FPS_META_TRAINING) +
                     fps_plan_metadata(&planner->builder->plan, FPS_META_TEST);
    double bytes = planner->profile->nodes[node->index].bytes * records /
                   (double)planner->builder->plan.units.count * cluster->threads / cluster->workers;
    g_autofree char *size = g_format_size((guint64)fmin(bytes, 0x1p62));
    return node->op == NULL || bytes <= (double)cluster->memory_bytes / 2 ||
           fps_fail(error, FPS_INVALID,
                    "%s (%s): a worker would hold %s of its results at once, which is over half of "
                    "its memory; raise units, or make it narrower",
                    node->path, node->op->name, size);
}

bool fps_planner_check(const fps_planner *planner, GError **error)
{
    const fps_pipeline *pipeline = planner->profile->pipeline;
    size_t tables = 0;
    for (const fps_node *node = pipeline->nodes + 1; node < pipeline->nodes + pipeline->count;
         node++) {
        bool exact = node->params.method == FPS_PCA_EXACT;
        const char *infeasible = node->op == &fps_op_pca && !planner->profile->is_final[node->index]
                                     ? fps_pca_infeasible(planner, node, exact)
                                     : NULL;
        if (infeasible != NULL)
            return fps_fail(error, FPS_INVALID, "%s (pca): the method cannot be %s, because %s",
                            node->path, exact ? "exact" : "randomized", infeasible);
        if (node->passes > 0 && !check_fits(planner, node->inputs.at[0], error))
            return false;
        tables += node->cells.rows > 0;
    }
    return (tables <= FPS_MAX_FITTED ||
            fps_fail(error, FPS_INVALID, "pipeline: at most %d steps can be fitted or random",
                     FPS_MAX_FITTED)) &&
           check_fits(planner, pipeline->last, error);
}
