/* Binds a pipeline to a plan: infers each node's shape from the plan's metadata, and checks its
 * tables. */
#include "apps/learn/pipeline/pipeline.h"
#include "apps/learn/tabular/tabular.h"
#include "apps/lib/blas.h"

#include <math.h>

enum {
    MAX_CELLS_PER_ENTRY = 4 /* an input with more cells than this for each entry is sparse */
};

double fps_node_metadata(const fps_node *node, const struct fps_plan *plan, const char *name)
{
    g_autofree char *key = g_strdup_printf("step.%zu.%s", node->index, name);
    return fps_plan_metadata(plan, key);
}

void fps_node_set_metadata(const fps_node *node, struct fps_plan *plan, const char *name,
                           double value)
{
    g_autofree char *key = g_strdup_printf("step.%zu.%s", node->index, name);
    fps_plan_set_metadata(plan, key, value);
}

char *fps_node_table_name(const fps_node *node)
{
    return g_strdup_printf("step %zu, %s", node->index, node->op->name);
}

size_t fps_node_table(const fps_node *node, const struct fps_plan *plan)
{
    g_autofree char *name = node->cells.rows > 0 ? fps_node_table_name(node) : NULL;
    return name != NULL ? fps_plan_find_table(plan, name) : FPS_MAX_TABLES;
}

static uint64_t count_of(double value, double max)
{
    return value >= 0 && value <= max ? (uint64_t)value : 0;
}

void fps_pipeline_bind_input(fps_pipeline *pipeline, const struct fps_plan *plan)
{
    for (size_t i = 0; i < pipeline->count; i++)
        pipeline->nodes[i].text_version =
            fps_text_version_of(fps_plan_metadata(plan, FPS_META_TEXT_VERSION));
    struct fps_record_type *type = &pipeline->nodes->type;
    type->width = count_of(fps_plan_metadata(plan, FPS_META_INPUT_FEATURES), FPS_MAX_FEATURES);
    type->norm = fmin(fmax(2 * fps_plan_metadata(plan, FPS_META_INPUT_NORM), 0x1p-300), 0x1p300);
    type->sparse =
        type->kind != FPS_RECORD_IMAGES && !fps_record_type_is_text(type) &&
        (double)type->width > MAX_CELLS_PER_ENTRY * fps_plan_metadata(plan, FPS_META_ENTRIES);
    if (type->kind != FPS_RECORD_IMAGES)
        return;
    uint64_t rows = count_of(fps_plan_metadata(plan, FPS_META_IMAGE_ROWS), (double)type->width),
             columns =
                 count_of(fps_plan_metadata(plan, FPS_META_IMAGE_COLUMNS), (double)type->width),
             pixels = rows * columns;
    type->rows = type->columns = 1;
    type->channels = type->width;
    if (pixels > 0 && type->width % pixels == 0) {
        type->rows = rows;
        type->columns = columns;
        type->channels = type->width / pixels;
    }
}

static bool check_sizes(const fps_node *node, GError **error)
{
    if (!fps_record_type_is_text(&node->type) &&
        (node->type.width == 0 || node->type.width > FPS_MAX_FEATURES))
        return fps_fail(error, FPS_INVALID,
                        "it would give %" G_GUINT64_FORMAT
                        " features, and there can be from 1 to %" G_GUINT64_FORMAT,
                        node->type.width, FPS_MAX_FEATURES);
    return true;
}

bool fps_node_bind(fps_node *node, GError **error)
{
    enum fps_record_kind kind = node->type.kind;
    node->type = *fps_node_input(node);
    node->type.kind = kind;
    return ((node->op->bind == NULL || node->op->bind(node, error)) && check_sizes(node, error)) ||
           fps_fail_within(error, "%s (%s): ", node->path, node->op->name);
}

bool fps_pipeline_bind(fps_pipeline *pipeline, const struct fps_plan *plan, GError **error)
{
    fps_pipeline_bind_input(pipeline, plan);
    if (pipeline->count > 1 && !check_sizes(pipeline->nodes, error))
        return false;
    for (fps_node *node = pipeline->nodes + 1; node < pipeline->nodes + pipeline->count; node++) {
        node->found_bytes = count_of(fps_node_metadata(node, plan, "found_bytes"), 0x1p40);
        node->found_count =
            count_of(fps_node_metadata(node, plan, "found_count"), FPS_MAX_FEATURES);
        if (!fps_node_bind(node, error))
            return false;
    }
    return true;
}

fps_pipeline *fps_pipeline_of(const fps_job *job, const struct fps_plan *plan, GError **error)
{
    g_autoptr(fps_pipeline) pipeline = fps_job_pipeline(job, job->pipeline, error);
    return pipeline != NULL && fps_pipeline_bind(pipeline, plan, error) ? g_steal_pointer(&pipeline)
                                                                        : NULL;
}

static bool has_tables(const fps_node *node, const struct fps_plan *plan)
{
    size_t table = fps_node_table(node, plan), sums = fps_plan_find_table(plan, FPS_FITTING_TABLE);
    if (node->cells.rows > 0 &&
        !(table < FPS_MAX_TABLES && fps_table_same_shape(&plan->tables.at[table], &node->cells) &&
          plan->tables.at[table].in_model))
        return false;
    return node->passes == 0 || fps_node_metadata(node, plan, "fitted") != 0 ||
           (sums < FPS_MAX_TABLES && plan->tables.at[sums].type == FPS_F64 &&
            fps_table_cells(&plan->tables.at[sums]) >= fps_node_sum_cells(node));
}

bool fps_pipeline_check_plan(const fps_job *job, const struct fps_plan *plan, GError **error)
{
    if (job->pipeline == NULL)
        return true;
    g_autoptr(fps_pipeline) pipeline = fps_pipeline_of(job, plan, error);
    if (pipeline == NULL)
        return false;
    bool fits = (double)pipeline->last->type.width == fps_plan_metadata(plan, FPS_META_FEATURES);
    for (size_t i = 1; i < pipeline->count; i++)
        fits &= has_tables(&pipeline->nodes[i], plan);
    return fits || fps_fail(error, FPS_INVALID, "the plan does not fit the job's pipeline");
}

bool fps_pipeline_load(const fps_pipeline *pipeline, GError **error)
{
    for (size_t i = 1; i < pipeline->count; i++)
        if (pipeline->nodes[i].op->depends_on_batch || pipeline->nodes[i].op == &fps_op_convolve)
            return fps_blas_load(error) != NULL;
    return true;
}

struct fps_random fps_node_random(const fps_node *node, uint64_t seed, uint64_t unit)
{
    uint64_t stream = 0;
    memcpy(&stream, node->signature.bytes, sizeof stream);
    return fps_random_stream(seed, stream, unit);
}
