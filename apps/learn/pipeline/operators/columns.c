/* Operators on the columns of a CSV file: onehot and impute. */
#include "apps/learn/pipeline/operators/operator.h"

/* The CSV reader already gives each category a feature, so this step only makes it read the listed
 * columns as categorical. */
const struct fps_operator fps_op_onehot = {
    "onehot", FPS_TAKES(COLUMNS), FPS_RECORD_COLUMNS,
    (const struct fps_setting[]){
        FPS_OP_SETTING,
        FPS_SETTING(fps_operator_params, columns, list,
                    .help = "columns of numbers to take as categories too"),
        {0}},
    .apply = NULL};

/* The cells of impute, one of these for each input feature. A column's missing-value flag is the
 * feature after its value. The schema's encoding fills missing values, so `mean` is 0 unless the
 * pipeline was fitted under a schema of version 1. */
struct imputation {
    double is_missing_flag, mean;
};

static GBytes *find_missing_flags(struct fps_stats_pass *pass, G_GNUC_UNUSED GError **error)
{
    size_t width = fps_tabular_feature_count(pass->schema);
    struct imputation *imputations = g_new0(struct imputation, width);
    for (size_t i = 0; i < width; i++)
        imputations[i].is_missing_flag = fps_tabular_feature_is_missing_flag(pass->schema, i);
    return g_bytes_new_take(imputations, width * sizeof *imputations);
}

static uint64_t count_missing_flags(GBytes *cells)
{
    const struct imputation *imputations = g_bytes_get_data(cells, NULL);
    uint64_t count = 0;
    for (size_t i = 1; i < g_bytes_get_size(cells) / sizeof *imputations; i++)
        count += imputations[i].is_missing_flag != 0;
    return count;
}

static bool has_raw_input(const fps_node *node)
{
    for (node = node->inputs.at[0]; node->op == &fps_op_onehot;)
        node = node->inputs.at[0];
    return node->op == NULL;
}

static bool bind_impute(fps_node *node, GError **error)
{
    size_t width = node->type.width;
    node->cells = (struct fps_table){.type = FPS_F64, .rows = width, .width = 2};
    node->type.width -= node->params.indicator ? 0 : MIN(node->found_count, width - 1);
    node->type.sparse = true;
    node->type.norm *= 0x1p16; /* a `mean` of few values may fill many missing ones */
    return has_raw_input(node) ||
           fps_fail(error, FPS_INVALID,
                    "it needs the table's own values, so only onehot may come before it");
}

/* Returns the output position of each input feature, followed by the input position of each output
 * feature. */
static void *open_impute(const fps_node *node, const void *cells)
{
    const struct imputation *imputations = cells;
    size_t width = node->cells.rows, kept = 0;
    uint32_t *positions = g_new0(uint32_t, 2 * width);
    for (uint32_t i = 0; i < width; i++) {
        if ((i == 0 || imputations[i].is_missing_flag == 0 || node->params.indicator) &&
            kept < node->type.width)
            positions[width + kept++] = i;
        positions[i] = (uint32_t)kept - 1;
    }
    return positions;
}

static void apply_impute(struct fps_fitted_node fitted, const fps_batch *in, fps_batch *out)
{
    const struct imputation *imputations = fitted.cells;
    const uint32_t *positions = fitted.state;
    for (size_t r = 0; r < in->count; r++) {
        fps_batch_reserve(out, 2 * (size_t)(in->starts[r + 1] - in->starts[r]));
        for (size_t i = in->starts[r]; i < in->starts[r + 1]; i++) {
            uint32_t index = in->indices[i];
            bool is_missing_flag = index > 0 && imputations[index].is_missing_flag != 0;
            if (is_missing_flag && imputations[index].mean != 0)
                fps_batch_put(out, positions[index - 1], (float)imputations[index].mean);
            if (!is_missing_flag || fitted.node->params.indicator)
                fps_batch_put(out, positions[index], in->values[i]);
        }
        fps_batch_end_record(out);
    }
}

static void name_imputed(const struct fps_feature_naming *naming, uint64_t feature, GString *name)
{
    const fps_node *node = naming->fitted.node;
    const uint32_t *positions = naming->fitted.state;
    naming->name_of(naming->context, node->inputs.at[0], positions[node->cells.rows + feature],
                    name);
}

const struct fps_operator fps_op_impute = {
    "impute",
    FPS_TAKES(COLUMNS),
    FPS_RECORD_COLUMNS,
    (const struct fps_setting[]){FPS_OP_SETTING,
                                 FPS_FLAG(fps_operator_params, indicator, false,
                                          "keep a feature that tells which cells were empty"),
                                 {0}},
    FPS_SPARSE_ENTRIES,

    .bind = bind_impute,
    .collect_stats = find_missing_flags,
    .count = count_missing_flags,
    .open = open_impute,
    .close = g_free,
    .apply = apply_impute,
    .name_feature = name_imputed};
