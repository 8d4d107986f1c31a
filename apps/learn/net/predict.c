/* Prediction with a saved net: in double precision for one layer, and in single for more. */
#include "apps/learn/net/files.h"
#include "apps/learn/net/kernels_f32.h"
#include "apps/learn/net/kernels_f64.h"
#include "apps/learn/net/loss.h"
#include "apps/learn/net/raw_weights.h"
#include "apps/learn/net/saved.h"
#include "apps/learn/pipeline/fitted.h"
#include "apps/learn/tabular/encoding/encoding.h"
#include "apps/learn/tabular/tabular.h"
#include "apps/lib/aligned.h"
#include "apps/lib/tsv.h"

#include <inttypes.h>

enum {
    MIN_FEATURIZED = 1024,      /* records */
    MAX_OUTPUT_CELLS = 1 << 20, /* bounds the outputs and the text that wait to be printed */
};

typedef struct predictor {
    const struct fps_predict_request *request;
    fps_saved_net model;
    fps_fitted *pipeline;     /* or NULL */
    fps_f32_kernels *kernels; /* NULL for a net of one layer */
    void *table;

    const struct fps_tabular_batch *batch;
    size_t first; /* the record of the batch at which `outputs` start */
    double *outputs;
} predictor;

static void clear_predictor(predictor *p)
{
    fps_saved_clear(&p->model);
    g_clear_pointer(&p->pipeline, fps_fitted_free);
    g_clear_pointer(&p->kernels, fps_f32_kernels_free);
    g_free(p->table);
    g_free(p->outputs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(predictor, clear_predictor)

static void append_number(GString *text, double value, const char *format)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(g_string_append_c(text, '\t'),
                    g_ascii_formatd(number, sizeof number, format, value));
}

static void append_class(GString *text, const predictor *p, size_t class)
{
    fps_tsv_append_text(g_string_append_c(text, '\t'),
                        fps_tabular_class_name(p->model.schema, class));
}

static void append_id(GString *text, const predictor *p, size_t record)
{
    const struct fps_tabular_batch *batch = p->batch;
    uint64_t number =
        fps_skip_log_number(fps_source_skips(p->request->source), batch->first + record);
    char digits[FPS_NUMBER_BYTES];
    if (batch->ids != NULL)
        fps_tsv_append_text(text, batch->ids[record]);
    else
        g_string_append_len(text, digits, fps_format_count(digits, number) - digits);
}

static void format_records(const void *context, size_t first, size_t end, GString *text)
{
    const predictor *p = context;
    const struct fps_net *net = &p->model.net;
    g_autofree double *probabilities = g_new(double, net->classes);
    for (size_t r = first; r < end; r++) {
        const double *outputs = p->outputs + r * fps_net_outputs(net);
        append_id(text, p, p->first + r);
        if (p->request->probabilities) {
            fps_loss_probabilities(net, outputs, probabilities);
            for (size_t k = 0; k < net->classes; k++)
                append_number(text, probabilities[k], "%.9g");
        } else if (net->classes > 0) {
            append_class(text, p, fps_loss_class(net, outputs));
        } else if (net->loss == FPS_LOSS_NEAREST) {
            g_string_append_printf(text, "\t%zu", fps_loss_class(net, outputs));
        } else {
            double offset = fps_tabular_encoding(p->model.schema)->label_offset;
            append_number(text, outputs[0] + offset, offset != 0 ? "%.15g" : "%.9g");
        }
        g_string_append_c(text, '\n');
    }
}

static void print_header(const predictor *p)
{
    g_autoptr(GString) header = g_string_new("id");
    if (!p->request->probabilities)
        g_string_append(header, p->model.net.classes > 0                ? "\tlabel"
                                : p->model.net.loss == FPS_LOSS_NEAREST ? "\tcluster"
                                                                        : "\tprediction");
    for (size_t k = 0; p->request->probabilities && k < p->model.net.classes; k++)
        append_class(header, p, k);
    fprintf(p->request->out, "%s\n", header->str);
}

static bool print_range(predictor *p, const void *local, size_t end, GError **error)
{
    const struct fps_net *net = &p->model.net;
    size_t width = fps_net_outputs(net);
    if (p->kernels != NULL)
        fps_f32_kernels_outputs(p->kernels, &p->batch->examples, local, p->first, end, p->outputs);
    else
        fps_f64_outputs(net, &p->batch->examples, local, p->first, end, p->outputs);
    for (size_t cell = 0; cell < (end - p->first) * width; cell++)
        if (!isfinite(p->outputs[cell]))
            return fps_fail(error, FPS_INVALID,
                            "record %" PRIu64 ": its values are too large for this model",
                            p->batch->first + p->first + cell / width + 1);
    if (p->request->header && p->batch->first + p->first == 0)
        print_header(p);
    struct fps_tsv_lines lines = {end - p->first, format_records, p,
                                  fps_source_resources(p->request->source)->threads};
    return fps_tsv_lines_write(&lines, p->request->out) ||
           fps_fail_errno(error, FPS_FAILED, "cannot write the predictions");
}

/* The local model for `examples`. Free it with fps_aligned_free. */
static void *gather(const predictor *p, const struct fps_examples *examples)
{
    const struct fps_net *net = &p->model.net;
    size_t cells = (examples->columns + fps_net_tail_rows(net)) * net->widths[0];
    void *local = fps_aligned_alloc(cells, p->kernels != NULL ? sizeof(float) : sizeof(double));
    if (p->kernels != NULL)
        fps_net_gather_floats(net, examples, p->table, local);
    else
        fps_net_gather_doubles(net, examples, p->table, local);
    return local;
}

static bool print_batch(void *context, const struct fps_tabular_batch *batch, GError **error)
{
    predictor *p = context;
    size_t range_records = MAX_OUTPUT_CELLS / fps_net_outputs(&p->model.net),
           count = batch->examples.held_out;
    void *local = gather(p, &batch->examples);
    bool ok = true;
    p->batch = batch;
    for (p->first = 0; ok && p->first < count; p->first += range_records)
        ok = print_range(p, local, MIN(p->first + range_records, count), error);
    fps_aligned_free(local);
    return ok;
}

/* Featurizes a slice at a time, since the features may be far larger than the records. */
static bool print_featurized(void *context, const struct fps_tabular_batch *batch, GError **error)
{
    predictor *p = context;
    size_t step = MAX(MAX_OUTPUT_CELLS / p->model.net.features, MIN_FEATURIZED);
    for (size_t first = 0; first < batch->examples.held_out; first += step) {
        struct fps_examples slice = fps_examples_slice(&batch->examples, first,
                                                       MIN(step, batch->examples.held_out - first));
        g_autoptr(fps_features) features = fps_fitted_apply(p->pipeline, &slice, 0, error);
        if (features == NULL || !print_batch(p,
                                             &(struct fps_tabular_batch){
                                                 features->examples, batch->first + first,
                                                 batch->ids != NULL ? batch->ids + first : NULL},
                                             error))
            return false;
    }
    return true;
}

static bool read_pipeline(predictor *p, GError **error)
{
    if (p->model.pipeline_features == 0)
        return true;
    if ((p->pipeline = fps_fitted_read(p->request->folder, 1, error)) == NULL)
        return false;
    return (fps_fitted_check_schema(p->pipeline, p->model.schema, error) &&
            (p->pipeline->pipeline->last->type.width == p->model.net.features ||
             fps_fail(error, FPS_INVALID, "pipeline.json does not go with model.json"))) ||
           fps_fail_within(error, "%s: ", p->request->folder);
}

static void encode_weights(predictor *p)
{
    g_auto(fps_row_codes) codes = {0};
    fps_tabular_drop_pivot(p->model.schema);
    fps_row_codes_init(&codes, &p->model.net, p->model.schema,
                       p->pipeline != NULL ? p->pipeline->pipeline : NULL);
    fps_saved_encode(&p->model, &codes);
}

static bool fill_table(predictor *p, GError **error)
{
    const struct fps_net *net = &p->model.net;
    struct fps_table shape = {.type = net->layers > 1 ? FPS_F32 : FPS_F64,
                              .rows = net->features + fps_net_tail_rows(net),
                              .width = net->widths[0]};
    p->table = g_malloc0(fps_table_bytes(&shape));
    for (size_t l = 0; l < net->layers; l++) {
        struct fps_layer layer = fps_net_layer(net, net->features, l);
        size_t weights = layer.inputs * layer.outputs;
        for (size_t i = 0; i < weights + layer.outputs; i++)
            if (!fps_cell_set_checked(p->table, shape.type,
                                      i < weights ? layer.weights + i : layer.biases + i - weights,
                                      fps_npy_matrix_cell(&p->model.layers[l], i)))
                return fps_fail(error, FPS_INVALID, "%s/%s: a weight is too large for float32",
                                p->request->folder, fps_saved_file_name(net, FPS_SAVED_LAYERS + l));
    }
    return true;
}

bool fps_learner_predict(const struct fps_predict_request *request, GError **error)
{
    g_auto(predictor) p = {.request = request};
    const struct fps_net *net = &p.model.net;
    if (!fps_saved_read(&p.model, request->folder, error) || !read_pipeline(&p, error))
        return false;
    if (request->probabilities && !fps_net_has_probabilities(net))
        return fps_fail(error, FPS_INVALID,
                        "--probabilities does not apply: %s was trained with %s loss, and only "
                        "logistic and softmax give any",
                        request->folder, fps_saved_loss_name(net));
    if (net->layers > 1 ? (p.kernels = fps_f32_kernels_new(net, error)) == NULL
                        : !fps_f64_load(net, error))
        return false;
    p.outputs = g_new(double, MAX_OUTPUT_CELLS);
    encode_weights(&p);
    return fill_table(&p, error) &&
           fps_tabular_scan(request->source, p.model.schema,
                            p.pipeline != NULL ? print_featurized : print_batch, &p, error);
}
