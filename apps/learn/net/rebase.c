#include "apps/learn/net/rebase.h"

#include "apps/learn/tabular/encoding/encoding.h"

static double mean_of(const fps_tabular_schema *schema, uint32_t feature)
{
    return fps_encoding_code(fps_tabular_encoding(schema), feature).mean *
           fps_tabular_scale(schema);
}

static void add_row(double *cells, size_t width, size_t to, double factor, size_t from)
{
    for (size_t k = 0; k < width; k++)
        cells[to * width + k] += factor * cells[from * width + k];
}

/* Only without a pipeline, where rows are features. An indicator makes up for the change in the
 * mean that stands for a missing value, and the biases for a dropped feature. */
static void carry_means(fps_saved_net *earlier, const fps_tabular_schema *schema,
                        const uint32_t *rows)
{
    size_t width = earlier->net.widths[0], biases = earlier->net.features;
    double *cells = fps_saved_edit_layer(earlier, 0);
    g_autofree bool *is_kept = g_new0(bool, biases + 1);
    for (uint32_t feature = 0; feature < fps_tabular_feature_count(schema); feature++) {
        is_kept[MIN(rows[feature], biases)] = true;
        if (feature > 0 && fps_tabular_feature_is_missing_flag(schema, feature) &&
            rows[feature] != UINT32_MAX && rows[feature - 1] != UINT32_MAX)
            add_row(cells, width, rows[feature],
                    mean_of(earlier->schema, rows[feature - 1]) - mean_of(schema, feature - 1),
                    rows[feature - 1]);
    }
    FPS_EACH (code, fps_tabular_encoding(earlier->schema)->codes)
        if (!is_kept[code->feature])
            add_row(cells, width, biases, mean_of(earlier->schema, code->feature), code->feature);
}

void fps_saved_rebase(fps_saved_net *earlier, const struct fps_net *net,
                      const fps_tabular_schema *schema, const fps_pipeline *pipeline,
                      const uint32_t *rows)
{
    if (pipeline == NULL && net->loss != FPS_LOSS_NEAREST &&
        fps_tabular_encoding(schema)->codes.count +
                fps_tabular_encoding(earlier->schema)->codes.count >
            0)
        carry_means(earlier, schema, rows);
    g_auto(fps_row_codes) ours = {0};
    fps_row_codes_init(&ours, net, schema, pipeline);
    g_auto(fps_row_codes) theirs = {.label_offset = ours.label_offset};
    FPS_EACH (code, ours.rows) {
        if (rows[code->row] != UINT32_MAX) {
            *fps_list_add(theirs.rows) = *code;
            theirs.rows.at[theirs.rows.count - 1].row = rows[code->row];
        }
    }
    FPS_EACH (code, theirs.rows)
        if (ours.pivot != NULL && code->feature == ours.pivot->feature)
            theirs.pivot = code;
    fps_saved_encode(earlier, &theirs);
}
