#include "apps/learn/net/raw_weights.h"

#include "apps/learn/solvers/pivot.h"
#include "apps/learn/tabular/encoding/encoding.h"

/* A raw bias cancels each weight times its offset. Beyond this many spreads, floats would be off by
 * over 1e-5 of a weight's effect. */
#define MAX_FLOAT_OFFSET 128

void fps_row_codes_clear(fps_row_codes *codes)
{
    fps_list_clear(codes->rows);
}

/* Adds the codes of the input's features, which are the `width` rows from `first` on. */
static void add_columns(fps_row_codes *codes, const fps_tabular_schema *schema, uint64_t first,
                        uint64_t width)
{
    const struct fps_input_encoding *encoding = fps_tabular_encoding(schema);
    bool lacks_flags = width < fps_tabular_feature_count(schema); /* after impute */
    uint32_t feature = 0, row = 0;
    double scale = fps_tabular_scale(schema);
    FPS_EACH (code, encoding->codes) {
        for (; feature < code->feature; feature++)
            row += !lacks_flags || !fps_tabular_feature_is_missing_flag(schema, feature);
        if (row < width && (code->exponent != 0 || code->offset != 0 || feature == encoding->pivot))
            *fps_list_add(codes->rows) =
                (struct fps_row_code){(uint32_t)first + row, feature, ldexp(1, -code->exponent),
                                      code->offset * scale, code->mean * scale};
    }
}

static void add_node(fps_row_codes *codes, const fps_tabular_schema *schema, uint64_t first,
                     const fps_node *node)
{
    if (fps_node_keeps_columns(node))
        add_columns(codes, schema, first, node->type.width);
    for (size_t i = 0; node->op == &fps_op_concat && i < node->inputs.count; i++) {
        add_node(codes, schema, first, node->inputs.at[i]);
        first += node->inputs.at[i]->type.width;
    }
}

void fps_row_codes_init(fps_row_codes *codes, const struct fps_net *net,
                        const fps_tabular_schema *schema, const fps_pipeline *pipeline)
{
    const struct fps_input_encoding *encoding = fps_tabular_encoding(schema);
    codes->label_offset = encoding->label_offset;
    if (pipeline == NULL || pipeline->count == 1)
        add_columns(codes, schema, 0, net->features);
    else
        add_node(codes, schema, 0, pipeline->last);
    FPS_EACH (code, codes->rows)
        if (code->feature == encoding->pivot)
            codes->pivot = code;
}

void fps_row_codes_add_to_plan(const fps_row_codes *codes, struct fps_plan *plan)
{
    const struct fps_row_code *pivot = codes->pivot;
    fps_list_clear(plan->row_scales);
    FPS_EACH (code, codes->rows) {
        struct fps_row_scale scale = {code->row, code->factor,
                                      pivot != NULL ? -code->factor * code->offset / pivot->mean
                                                    : 0};
        if (code == pivot)
            scale = (struct fps_row_scale){code->row, 0, code->factor};
        if (scale.factor != 1 || scale.coupling != 0)
            *fps_list_add(plan->row_scales) = scale;
    }
    if (pivot != NULL)
        fps_plan_set_metadata(plan, FPS_META_PIVOT_BASE, codes->label_offset / pivot->mean);
}

/* The cells that an encoding bears on. */
struct view {
    const struct fps_net *net;
    double *weights, *biases; /* of the first layer */
    double *output_bias;
};

static void scale_rows(struct view v, const fps_row_codes *codes, bool to_raw)
{
    size_t width = v.net->widths[0];
    FPS_EACH (code, codes->rows)
        for (size_t k = 0; k < width; k++)
            v.weights[code->row * width + k] *= to_raw ? code->factor : 1 / code->factor;
}

/* The weights of k-means are centres, and each bias is −‖centre‖²/2. */
static void move_centres(struct view v, const fps_row_codes *codes, double sign)
{
    size_t width = v.net->widths[0];
    FPS_EACH (code, codes->rows)
        for (size_t k = 0; k < width; k++)
            v.weights[code->row * width + k] += sign * code->offset;
    memset(v.biases, 0, width * sizeof *v.biases);
    for (size_t i = 0; i < v.net->features * width; i++)
        v.biases[i % width] -= v.weights[i] * v.weights[i] / 2;
}

/* With a `sign` of 1, moves the offsets into the biases of raw weights. With −1, takes them out.
 * A pivot takes the place of the biases, which become zero. */
static void move_biases(struct view v, const fps_row_codes *codes, double sign)
{
    size_t width = v.net->widths[0];
    FPS_EACH (code, codes->rows)
        for (size_t k = 0; k < width; k++)
            v.biases[k] -= sign * code->offset * v.weights[code->row * width + k];
    *v.output_bias += sign * codes->label_offset;
    for (size_t k = 0; codes->pivot != NULL && k < width; k++) {
        v.weights[codes->pivot->row * width + k] += v.biases[k] / codes->pivot->mean;
        v.biases[k] = 0;
    }
}

static void move_offsets(struct view v, const fps_row_codes *codes, double sign)
{
    (v.net->loss == FPS_LOSS_NEAREST ? move_centres : move_biases)(v, codes, sign);
}

static bool changes_nothing(const fps_row_codes *codes)
{
    return codes->rows.count == 0 && codes->label_offset == 0;
}

static bool needs_doubles(const fps_row_codes *codes)
{
    FPS_EACH (code, codes->rows)
        if (fabs(code->offset * code->factor) > MAX_FLOAT_OFFSET || ABS(ilogb(code->factor)) > 64)
            return true;
    return codes->label_offset != 0;
}

/* Points `matrix` at a copy of its cells that has this type. */
static GBytes *convert(struct fps_npy_matrix *matrix, uint64_t type)
{
    struct fps_npy_matrix from = *matrix;
    matrix->shape.type = type;
    void *cells = g_malloc0(fps_table_bytes(&matrix->shape));
    for (size_t i = 0; i < fps_table_cells(&from.shape); i++)
        fps_cell_set_checked(cells, type, i, fps_npy_matrix_cell(&from, i));
    matrix->cells = cells;
    return g_bytes_new_take(cells, fps_table_bytes(&matrix->shape));
}

GBytes *fps_weights_to_raw(const fps_row_codes *codes, const struct fps_net *net,
                           struct fps_npy_matrix *table)
{
    if (changes_nothing(codes) && net->output_scale == 0)
        return NULL;
    bool narrows = table->shape.type == FPS_F32 && !needs_doubles(codes);
    g_autoptr(GBytes) raw = convert(table, FPS_F64);
    double *cells = (double *)table->cells;
    struct fps_layer last = fps_net_layer(net, net->features, net->layers - 1);
    struct view v = {net, cells, cells + fps_net_layer(net, net->features, 0).biases,
                     cells + last.biases};
    if (net->output_scale > 0) {
        for (size_t input = 0; input < last.inputs; input++)
            cells[last.weights + input] *= net->output_scale;
        *v.output_bias *= net->output_scale;
    }
    scale_rows(v, codes, true);
    move_offsets(v, codes, 1);
    return narrows ? convert(table, FPS_F32) : g_steal_pointer(&raw);
}

double *fps_saved_edit_layer(fps_saved_net *saved, size_t index)
{
    g_autoptr(GBytes) file = saved->files[FPS_SAVED_LAYERS + index];
    saved->files[FPS_SAVED_LAYERS + index] = convert(&saved->layers[index], FPS_F64);
    return (double *)saved->layers[index].cells;
}

static double *last_row(const struct fps_npy_matrix *layer, double *cells)
{
    return cells + (layer->shape.rows - 1) * layer->shape.width;
}

void fps_saved_encode(fps_saved_net *saved, const fps_row_codes *codes)
{
    if (changes_nothing(codes))
        return;
    size_t last = saved->net.layers - 1;
    double *first = fps_saved_edit_layer(saved, 0);
    struct view v = {
        &saved->net, first, last_row(saved->layers, first),
        last_row(&saved->layers[last], last > 0 ? fps_saved_edit_layer(saved, last) : first)};
    move_offsets(v, codes, -1);
    scale_rows(v, codes, false);
}
