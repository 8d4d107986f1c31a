/* Operators on the columns of a table: onehot and impute. */
#include "apps/learn/pipeline/operators/operator.h"

/* The reader gives each category a feature. Naming a column here has it read as categories. */
const struct fps_operator fps_op_onehot = {
    "onehot", FPS_TAKES(COLUMNS), FPS_RECORD_COLUMNS,
    (const struct fps_setting[]){
        FPS_OP_SETTING,
        FPS_SETTING(fps_operator_params, columns, list,
                    .help = "columns of numbers to take as categories too"),
        {0}},
    .apply = NULL};

/* The cells of impute, for each feature of the input. A column's empty cells have the feature that
 * follows that of its numbers. */
struct filling {
    double is_gap, mean;
};

static GBytes *study_gaps(struct fps_stats_pass *study, G_GNUC_UNUSED GError **error)
{
    size_t width = fps_tabular_feature_count(study->schema);
    struct filling *fillings = g_new0(struct filling, width);
    for (size_t i = 0; i < width; i++)
        fillings[i].is_gap = fps_tabular_feature_is_missing_flag(study->schema, i);
    return g_bytes_new_take(fillings, width * sizeof *fillings);
}

static uint64_t count_gaps(GBytes *cells)
{
    const struct filling *fillings = g_bytes_get_data(cells, NULL);
    uint64_t count = 0;
    for (size_t i = 1; i < g_bytes_get_size(cells) / sizeof *fillings; i++)
        count += fillings[i].is_gap != 0;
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
    node->passes = 1;
    node->sums = width;
    node->sums_widely = true;
    node->max_sum = MAX(node->type.norm, 1);
    node->type.width -= node->params.indicator ? 0 : MIN(node->found_count, width - 1);
    node->type.sparse = true;
    node->type.norm *= 0x1p16; /* a mean of few cells may stand in many */
    return has_raw_input(node) ||
           fps_fail(error, FPS_INVALID,
                    "it needs the table's own values, so only onehot may come before it");
}

static bool add_values(struct fps_fit_context *fitting, GError **error)
{
    return fps_sums_add_powers(fitting->sums, fitting->input, (const int[]){1}, 1, error);
}

static bool solve_impute(const struct fps_fit_context *fitting, G_GNUC_UNUSED GError **error)
{
    const fps_node *node = fitting->node;
    struct filling *fillings =
        memcpy(fitting->next_cells, fitting->cells, fps_table_bytes(&node->cells));
    for (size_t i = 1; i < node->cells.rows; i++)
        if (fillings[i].is_gap != 0)
            fillings[i].mean =
                fitting->totals[i - 1] / MAX(fitting->records - fitting->totals[i], 1);
    return true;
}

/* Where each feature of the input goes, and then where each of the output comes from. */
static void *open_impute(const fps_node *node, const void *cells)
{
    const struct filling *fillings = cells;
    size_t width = node->cells.rows, kept = 0;
    uint32_t *places = g_new0(uint32_t, 2 * width);
    for (uint32_t i = 0; i < width; i++) {
        if ((i == 0 || fillings[i].is_gap == 0 || node->params.indicator) &&
            kept < node->type.width)
            places[width + kept++] = i;
        places[i] = (uint32_t)kept - 1;
    }
    return places;
}

static void apply_impute(struct fps_fitted_node stage, const fps_batch *in, fps_batch *out)
{
    const struct filling *fillings = stage.cells;
    const uint32_t *places = stage.state;
    for (size_t r = 0; r < in->count; r++) {
        fps_batch_reserve(out, 2 * (size_t)(in->starts[r + 1] - in->starts[r]));
        for (size_t i = in->starts[r]; i < in->starts[r + 1]; i++) {
            uint32_t index = in->indices[i];
            bool is_gap = index > 0 && fillings[index].is_gap != 0;
            if (is_gap)
                fps_batch_put(out, places[index - 1], (float)fillings[index].mean);
            if (!is_gap || stage.node->params.indicator)
                fps_batch_put(out, places[index], in->values[i]);
        }
        fps_batch_end_record(out);
    }
}

static void name_imputed(const struct fps_feature_naming *naming, uint64_t feature, GString *name)
{
    const fps_node *node = naming->fitted.node;
    const uint32_t *places = naming->fitted.state;
    naming->name_of(naming->context, node->inputs.at[0], places[node->cells.rows + feature], name);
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
    .collect_stats = study_gaps,
    .count = count_gaps,
    .add = add_values,
    .solve = solve_impute,
    .open = open_impute,
    .close = g_free,
    .apply = apply_impute,
    .name_feature = name_imputed};
