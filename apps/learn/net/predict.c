/* Predictions of a saved net: of a linear one in double precision, and of an mlp in single. */
#include "apps/learn/net/files.h"
#include "apps/learn/net/kernels_f32.h"
#include "apps/learn/net/kernels_f64.h"
#include "apps/learn/net/loss.h"
#include "apps/learn/net/saved.h"
#include "apps/learn/pipeline/fitted.h"
#include "apps/learn/tabular/tabular.h"
#include "apps/lib/tsv.h"

#include <inttypes.h>

enum {
    MIN_FEATURIZED = 1024, /* records */
    WAVE_CELLS = 1 << 20,  /* bounds the outputs and the text that wait to be printed */
};

typedef struct answer {
    const struct fps_predict_request *query;
    fps_saved_net model;
    fps_fitted *pipeline;     /* or NULL */
    fps_f32_kernels *trainer; /* NULL for linear */
    void *table;

    const struct fps_tabular_batch *batch;
    size_t first; /* the record of the batch at which `outputs` start */
    double *outputs;
} answer;

static void clear_answer(answer *a)
{
    fps_saved_clear(&a->model);
    g_clear_pointer(&a->pipeline, fps_fitted_free);
    g_clear_pointer(&a->trainer, fps_f32_kernels_free);
    g_free(a->table);
    g_free(a->outputs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(answer, clear_answer)

static void append_number(GString *text, double value)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(g_string_append_c(text, '\t'),
                    g_ascii_formatd(number, sizeof number, "%.9g", value));
}

static void append_class(GString *text, const answer *a, size_t class)
{
    fps_tsv_append_text(g_string_append_c(text, '\t'),
                        fps_tabular_class_name(a->model.schema, class));
}

static void append_id(GString *text, const struct fps_tabular_batch *batch, size_t record)
{
    char digits[FPS_NUMBER_BYTES];
    if (batch->ids != NULL)
        fps_tsv_append_text(text, batch->ids[record]);
    else
        g_string_append_len(text, digits,
                            fps_format_count(digits, batch->first + record + 1) - digits);
}

static void format_records(const void *context, size_t first, size_t end, GString *text)
{
    const answer *a = context;
    const struct fps_net *net = &a->model.net;
    g_autofree double *probabilities = g_new(double, net->classes);
    for (size_t r = first; r < end; r++) {
        const double *outputs = a->outputs + r * fps_net_outputs(net);
        append_id(text, a->batch, a->first + r);
        if (a->query->probabilities) {
            fps_loss_probabilities(net, outputs, probabilities);
            for (size_t k = 0; k < net->classes; k++)
                append_number(text, probabilities[k]);
        } else if (net->classes > 0) {
            append_class(text, a, fps_loss_class(net, outputs));
        } else if (net->loss == FPS_LOSS_NEAREST) {
            g_string_append_printf(text, "\t%zu", fps_loss_class(net, outputs));
        } else {
            append_number(text, outputs[0]);
        }
        g_string_append_c(text, '\n');
    }
}

static void print_header(const answer *a)
{
    g_autoptr(GString) header = g_string_new("id");
    if (!a->query->probabilities)
        g_string_append(header, a->model.net.classes > 0                ? "\tlabel"
                                : a->model.net.loss == FPS_LOSS_NEAREST ? "\tcluster"
                                                                        : "\tprediction");
    for (size_t k = 0; a->query->probabilities && k < a->model.net.classes; k++)
        append_class(header, a, k);
    fprintf(a->query->out, "%s\n", header->str);
}

static bool print_wave(answer *a, const void *local, size_t end, GError **error)
{
    const struct fps_net *net = &a->model.net;
    size_t width = fps_net_outputs(net);
    if (a->trainer != NULL)
        fps_f32_kernels_outputs(a->trainer, &a->batch->examples, local, a->first, end, a->outputs);
    else
        fps_f64_outputs(net, &a->batch->examples, local, a->first, end, a->outputs);
    for (size_t cell = 0; cell < (end - a->first) * width; cell++)
        if (!isfinite(a->outputs[cell]))
            return fps_fail(error, FPS_INVALID,
                            "record %" PRIu64 ": its values are too large for this model",
                            a->batch->first + a->first + cell / width + 1);
    if (a->query->header && a->batch->first + a->first == 0)
        print_header(a);
    struct fps_tsv_lines lines = {end - a->first, format_records, a,
                                  fps_source_resources(a->query->source)->threads};
    return fps_tsv_lines_write(&lines, a->query->out) ||
           fps_fail_errno(error, FPS_FAILED, "cannot write the predictions");
}

/* Free it with g_aligned_free. */
static void *gather(const answer *a, const struct fps_examples *examples)
{
    const struct fps_net *net = &a->model.net;
    size_t cells = (examples->columns + fps_net_tail_rows(net)) * net->widths[0];
    void *local = g_aligned_alloc(cells, a->trainer != NULL ? sizeof(float) : sizeof(double), 64);
    if (a->trainer != NULL)
        fps_net_gather_floats(net, examples, a->table, local);
    else
        fps_net_gather_doubles(net, examples, a->table, local);
    return local;
}

static bool print_batch(void *context, const struct fps_tabular_batch *batch, GError **error)
{
    answer *a = context;
    size_t wave = WAVE_CELLS / fps_net_outputs(&a->model.net), count = batch->examples.held_out;
    void *local = gather(a, &batch->examples);
    bool ok = true;
    a->batch = batch;
    for (a->first = 0; ok && a->first < count; a->first += wave)
        ok = print_wave(a, local, MIN(a->first + wave, count), error);
    g_aligned_free(local);
    return ok;
}

/* Some records at a time, since their features may be far larger than they are. */
static bool print_featurized(void *context, const struct fps_tabular_batch *batch, GError **error)
{
    answer *a = context;
    size_t step = MAX(WAVE_CELLS / a->model.net.features, MIN_FEATURIZED);
    for (size_t first = 0; first < batch->examples.held_out; first += step) {
        struct fps_examples some = fps_examples_slice(&batch->examples, first,
                                                      MIN(step, batch->examples.held_out - first));
        g_autoptr(fps_features) features = fps_fitted_apply(a->pipeline, &some, 0, error);
        if (features == NULL || !print_batch(a,
                                             &(struct fps_tabular_batch){
                                                 features->examples, batch->first + first,
                                                 batch->ids != NULL ? batch->ids + first : NULL},
                                             error))
            return false;
    }
    return true;
}

static bool read_pipeline(answer *a, GError **error)
{
    if (a->model.pipeline_features == 0)
        return true;
    if ((a->pipeline = fps_fitted_read(a->query->folder, 1, error)) == NULL)
        return false;
    return (fps_fitted_check_schema(a->pipeline, a->model.schema, error) &&
            (a->pipeline->pipeline->last->type.width == a->model.net.features ||
             fps_fail(error, FPS_INVALID, "pipeline.json does not go with model.json"))) ||
           fps_fail_within(error, "%s: ", a->query->folder);
}

static bool fill_table(answer *a, GError **error)
{
    const struct fps_net *net = &a->model.net;
    struct fps_table shape = {.type = net->layers > 1 ? FPS_F32 : FPS_F64,
                              .rows = net->features + fps_net_tail_rows(net),
                              .width = net->widths[0]};
    a->table = g_malloc0(fps_table_bytes(&shape));
    for (size_t l = 0; l < net->layers; l++) {
        struct fps_layer layer = fps_net_layer(net, net->features, l);
        size_t weights = layer.inputs * layer.outputs;
        for (size_t i = 0; i < weights + layer.outputs; i++)
            if (!fps_cell_set_checked(a->table, shape.type,
                                      i < weights ? layer.weights + i : layer.biases + i - weights,
                                      fps_npy_matrix_cell(&a->model.layers[l], i)))
                return fps_fail(error, FPS_INVALID, "%s/%s: a weight is too large for float32",
                                a->query->folder, fps_saved_file_name(net, FPS_SAVED_LAYERS + l));
    }
    return true;
}

bool fps_learner_predict(const struct fps_predict_request *query, GError **error)
{
    g_auto(answer) a = {.query = query};
    const struct fps_net *net = &a.model.net;
    if (!fps_saved_read(&a.model, query->folder, error) || !read_pipeline(&a, error))
        return false;
    if (query->probabilities && !fps_net_has_probabilities(net))
        return fps_fail(error, FPS_INVALID,
                        "--probabilities does not apply: %s was trained with %s loss, and only "
                        "logistic and softmax give any",
                        query->folder, fps_saved_loss_name(net));
    if (net->layers > 1 ? (a.trainer = fps_f32_kernels_new(net, error)) == NULL
                        : !fps_f64_load(net, error))
        return false;
    a.outputs = g_new(double, WAVE_CELLS);
    return fill_table(&a, error) &&
           fps_tabular_scan(query->source, a.model.schema,
                            a.pipeline != NULL ? print_featurized : print_batch, &a, error);
}
