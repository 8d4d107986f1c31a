/* concat: the features of several branches, side by side. */
#include "apps/learn/pipeline/operators/operator.h"

static bool bind(fps_node *node, G_GNUC_UNUSED GError **error)
{
    node->type = (struct fps_record_type){.kind = FPS_RECORD_VECTORS};
    FPS_EACH (input, node->inputs) {
        node->type.width += (*input)->type.width;
        node->type.sparse |= (*input)->type.sparse;
        node->type.norm += (*input)->type.norm;
    }
    return true;
}

static void join_record(const fps_node *node, const fps_batch *inputs, size_t r, fps_batch *out)
{
    float *row = node->type.sparse ? NULL : fps_batch_add_dense(out, 1, node->type.width);
    size_t offset = 0, end = 0;
    for (size_t b = 0; b < node->inputs.count; offset += node->inputs.at[b++]->type.width) {
        const struct fps_record_type *type = &node->inputs.at[b]->type;
        size_t first = fps_batch_span(&inputs[b], type, r, &end);
        if (row != NULL) {
            memcpy(row + offset, inputs[b].values + first, type->width * sizeof *row);
            continue;
        }
        fps_batch_reserve(out, end - first);
        for (size_t i = first; i < end; i++)
            fps_batch_put(out,
                          (uint32_t)(offset + (type->sparse ? inputs[b].indices[i] : i - first)),
                          inputs[b].values[i]);
    }
    if (row == NULL)
        fps_batch_end_record(out);
}

static void apply(struct fps_fitted_node fitted, const fps_batch *inputs, fps_batch *out)
{
    for (size_t r = 0; r < inputs->count; r++)
        join_record(fitted.node, inputs, r, out);
}

static void name_feature(const struct fps_feature_naming *naming, uint64_t feature, GString *name)
{
    const fps_node *node = naming->fitted.node;
    size_t branch = 0;
    for (; feature >= node->inputs.at[branch]->type.width; branch++)
        feature -= node->inputs.at[branch]->type.width;
    g_string_append_printf(name, "%zu:", branch + 1);
    naming->name_of(naming->context, node->inputs.at[branch], feature, name);
}

const struct fps_operator fps_op_concat = {
    "concat",
    FPS_TAKES_NUMBERS,
    FPS_RECORD_VECTORS,
    (const struct fps_setting[]){
        FPS_OP_SETTING,
        FPS_SETTING(fps_operator_params, branches, list,
                    .help = "lists of steps, each of which starts from this step's input"),
        {0}},
    .bind = bind,
    .apply = apply,
    .name_feature = name_feature};
