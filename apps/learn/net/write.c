#include "apps/learn/net/write.h"

#include "apps/learn/model.h"
#include "apps/learn/net/raw_weights.h"
#include "apps/learn/net/saved.h"
#include "apps/learn/pipeline/fitted.h"
#include "apps/learn/sweep.h"
#include "apps/lib/tsv.h"
#include "common/base/text.h"

#include <inttypes.h>

/* A feature of this name gets a backslash before it. */
#define INTERCEPT "(intercept)"

const char *fps_net_feature_name(const struct fps_trained_net *trained, size_t feature,
                                 GString *name)
{
    g_string_truncate(name, 0);
    if (trained->pipeline != NULL)
        fps_fitted_name(trained->pipeline, trained->schema, feature, name);
    else
        fps_tabular_feature_name(trained->schema, feature, name);
    return name->str;
}

static void append_row_name(const struct fps_trained_net *trained, size_t row, GString *name,
                            GString *text)
{
    if (row == trained->net->features) {
        g_string_append(text, INTERCEPT);
        return;
    }
    if (strcmp(fps_net_feature_name(trained, row, name), INTERCEPT) == 0)
        g_string_append_c(text, '\\');
    fps_tsv_append_text(text, name->str);
}

static void format_rows(const void *context, size_t first, size_t end, GString *text)
{
    const struct fps_trained_net *trained = context;
    size_t width = trained->table.shape.width;
    int digits = trained->table.shape.type == FPS_F64 ? FPS_MAX_DIGITS : FPS_FLOAT_DIGITS;
    g_autoptr(GString) name = g_string_new(NULL);
    for (size_t row = first; row < end; row++) {
        append_row_name(trained, row, name, text);
        for (size_t cell = row * width; cell < (row + 1) * width; cell++)
            fps_tsv_append_number(
                text, fps_decimal_round(fps_npy_matrix_cell(&trained->table, cell), digits));
        g_string_append_c(text, '\n');
    }
}

/* Each column is named for the class that its weights favour. */
static bool write_tsv(const struct fps_trained_net *trained, GError **error)
{
    const struct fps_net *net = trained->net;
    g_autoptr(GString) header = g_string_new(net->classes > 0 ? "feature" : "feature\tweight");
    for (size_t k = net->widths[0] == 1; k < net->classes; k++)
        fps_tsv_append_text(g_string_append_c(header, '\t'),
                            fps_tabular_class_name(trained->schema, k));
    struct fps_tsv_lines lines = {net->features + net->intercept, format_rows, trained,
                                  trained->threads};
    return fps_tsv_write(trained->folder, "weights.tsv", header->str, &lines, error);
}

bool fps_net_write_weights(const struct fps_trained_net *trained, GString *headline, GError **error)
{
    uint64_t weights = fps_net_penalized_cells(trained->net), zeros = 0;
    for (size_t cell = 0; cell < weights; cell++)
        zeros += fps_npy_matrix_cell(&trained->table, cell) == 0;
    if (zeros > 0)
        g_string_append_printf(headline, "; %" PRIu64 " of %" PRIu64 " weights at zero", zeros,
                               weights);
    return trained->net->layers > 1 || write_tsv(trained, error);
}

bool fps_net_write_loss_and_weights(const struct fps_trained_net *trained, GString *headline,
                                    GError **error)
{
    g_string_append_printf(headline, ", %s loss", fps_saved_loss_name(trained->net));
    return fps_net_write_weights(trained, headline, error);
}

static bool write_layers(const struct fps_net *net, const struct fps_npy_matrix *table,
                         const char *folder, GError **error)
{
    size_t cell_bytes = fps_cell_bytes(&table->shape);
    for (size_t l = 0; l < net->layers; l++) {
        struct fps_layer layer = fps_net_layer(net, net->features, l);
        struct fps_table shape = {
            .type = table->shape.type, .rows = layer.inputs + 1, .width = layer.outputs};
        if (!fps_npy_write_split(folder, fps_saved_file_name(net, FPS_SAVED_LAYERS + l), &shape,
                                 table->cells + layer.weights * cell_bytes,
                                 table->cells + layer.biases * cell_bytes, error))
            return false;
    }
    return true;
}

static bool write_file(const char *folder, const char *name, const char *text, size_t size_bytes,
                       GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_set_contents_full(path, text, (gssize)size_bytes, G_FILE_SET_CONTENTS_NONE, 0666,
                                    error) ||
           fps_error_recode(error, FPS_FAILED);
}

static bool write_descriptions(const fps_job *job, const struct fps_net *net,
                               fps_plan_builder *builder, const char *folder, GError **error)
{
    g_autofree char *model = fps_saved_describe(job, net);
    GBytes *schema = fps_plan_builder_artifact(builder, FPS_SCHEMA_ARTIFACT, error);
    return schema != NULL &&
           write_file(folder, fps_saved_file_name(net, FPS_SAVED_SCHEMA),
                      g_bytes_get_data(schema, NULL), g_bytes_get_size(schema), error) &&
           write_file(folder, fps_saved_file_name(net, FPS_SAVED_MODEL), model, strlen(model),
                      error);
}

static void append_shape(const struct fps_net *net, GString *headline)
{
    g_string_append_printf(headline, "%" PRIu64 " feature%s", net->features,
                           fps_plural(net->features));
    for (size_t l = 0; l + 1 < net->layers; l++)
        g_string_append_printf(headline, "%s%" PRIu32 "%s", l == 0 ? ", " : " + ", net->widths[l],
                               l + 2 == net->layers ? " hidden" : "");
    if (net->classes > 0)
        g_string_append_printf(headline, ", %" PRIu64 " classes", net->classes);
}

bool fps_learner_write(const struct fps_model *model, const char *folder, GString *headline,
                       GError **error)
{
    const struct fps_plan *plan = &model->builder->plan;
    struct fps_net net = fps_net_of(model->job, plan);
    struct fps_npy_matrix table = {plan->tables.at[0], g_bytes_get_data(model->tables[0], NULL)};
    if (!fps_table_accepts(&table.shape, model->tables[0]) || !fps_npy_matrix_is_finite(&table))
        return fps_fail(error, FPS_FAILED,
                        "the model does not hold a finite value for each weight");
    const fps_job *job = model->job;
    g_autoptr(fps_tabular_schema) schema = fps_net_schema(job, &net, model->builder, error);
    g_autoptr(fps_fitted) pipeline = NULL;
    if (schema == NULL ||
        (job->pipeline != NULL && ((pipeline = fps_fitted_of_model(model, error)) == NULL ||
                                   !fps_fitted_write(pipeline, folder, error))))
        return false;
    g_auto(fps_row_codes) codes = {0};
    fps_row_codes_init(&codes, &net, schema, pipeline != NULL ? pipeline->pipeline : NULL);
    g_autoptr(GBytes) raw = fps_weights_to_raw(&codes, &net, &table);
    append_shape(&net, headline);
    struct fps_trained_net trained = {&net,     schema, table,         &codes,
                                      pipeline, folder, model->threads};
    if (!fps_learner_model_of(job)->write(&trained, headline, error))
        return false;
    g_string_append_c(headline, '\n');
    return (!fps_learner_sweeps(job->params) || fps_sweep_write(model, folder, headline, error)) &&
           write_layers(&net, &table, folder, error) &&
           write_descriptions(job, &net, model->builder, folder, error);
}
