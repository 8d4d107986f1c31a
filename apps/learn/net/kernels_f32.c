/* A step updates the weights in place, from the last layer down, and never stores a gradient. A
 * minibatch too large for the scratch space is split into parts, which all read one copy of the
 * model. */
#include "apps/learn/net/kernels_f32.h"

#include "apps/learn/net/layer.h"
#include "apps/learn/net/loss.h"
#include "apps/lib/aligned.h"
#include "common/base/yield.h"

#include <math.h>
#include <string.h>

enum {
    PART_CELLS = 1 << 21, /* of the inputs and outputs of all layers */
    SCORED_AT_ONCE = 256,
};

/* Smaller slopes lead to subnormal numbers, on which some CPUs are a hundred times slower. */
#define MIN_SLOPE 1e-25

/* An aligned buffer that only grows. */
struct buffer {
    void *cells;
    size_t size_bytes;
};

struct fps_f32_kernels {
    struct fps_net net;
    const struct fps_blas *blas;
    struct fps_layer_batch layers[FPS_MAX_HIDDEN + 1];
    struct buffer inputs, outputs[FPS_MAX_HIDDEN + 1], slopes[2], labels, values, losses, copy;
};

static void *reserve(struct buffer *buffer, size_t count, size_t cell_bytes)
{
    if (buffer->cells == NULL || buffer->size_bytes < count * cell_bytes) {
        fps_aligned_free(buffer->cells);
        buffer->size_bytes = count * cell_bytes;
        buffer->cells = fps_aligned_alloc(count, cell_bytes);
    }
    return buffer->cells;
}

fps_f32_kernels *fps_f32_kernels_new(const struct fps_net *net, GError **error)
{
    const struct fps_blas *blas = NULL;
    if ((net->layers > 1 || net->widths[0] > 1) && (blas = fps_blas_load(error)) == NULL)
        return NULL;
    fps_f32_kernels *kernels = g_new0(fps_f32_kernels, 1);
    kernels->net = *net;
    kernels->blas = blas;
    return kernels;
}

void fps_f32_kernels_free(fps_f32_kernels *kernels)
{
    const struct buffer buffers[] = {kernels->inputs, kernels->slopes[0], kernels->slopes[1],
                                     kernels->labels, kernels->values,    kernels->losses,
                                     kernels->copy};
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
        fps_aligned_free(buffers[i].cells);
    for (size_t l = 0; l < kernels->net.layers; l++)
        fps_aligned_free(kernels->outputs[l].cells);
    g_free(kernels);
}

static size_t records_per_part(const struct fps_net *net, const struct fps_examples *examples)
{
    size_t cells = examples->starts == NULL ? examples->columns : 0;
    for (size_t l = 0; l < net->layers; l++)
        cells += net->widths[l];
    return PART_CELLS / MAX(cells, 1) + 1;
}

/* Buffers grow from a minibatch to the records that are scored at once. */
double fps_f32_kernels_bytes(const struct fps_net *net, const struct fps_unit_shape *unit,
                             double batch)
{
    double cells = unit->may_be_dense ? unit->columns : 0, widest = 0;
    for (size_t l = 0; l < net->layers; l++) {
        cells += net->widths[l];
        widest = fmax(widest, net->widths[l]);
    }
    double part = floor(PART_CELLS / cells) + 1, stepped = fmin(fmin(batch, unit->records), part);
    double scored = fmin(fmin(SCORED_AT_ONCE, unit->records), part);
    double record_bytes =
        cells * sizeof(float) + (2 * (double)fps_net_outputs(net) + 1) * sizeof(double);
    double model_cells = (unit->columns + (double)fps_net_tail_rows(net)) * net->widths[0];
    return (stepped + scored) * record_bytes + 2 * stepped * widest * sizeof(float) +
           (fmin(batch, unit->records) > part ? model_cells * sizeof(float) : 0);
}

static void run_layers(fps_f32_kernels *kernels, const struct fps_examples *examples,
                       struct fps_minibatch part, const float *local)
{
    float *inputs = examples->starts == NULL
                        ? reserve(&kernels->inputs, part.count * examples->columns, sizeof *inputs)
                        : NULL;
    for (size_t l = 0; l < kernels->net.layers; l++) {
        float *outputs =
            reserve(&kernels->outputs[l], part.count * kernels->net.widths[l], sizeof *outputs);
        struct fps_layer layer = fps_net_layer(&kernels->net, examples->columns, l);
        kernels->layers[l] = (struct fps_layer_batch){
            kernels->blas, layer, part.count, inputs, examples, part.records, outputs};
        if (l == 0 && inputs != NULL)
            fps_layer_load(&kernels->layers[l]);
        fps_layer_forward(&kernels->layers[l], local, l + 1 < kernels->net.layers);
        inputs = outputs;
    }
}

static double output_scale(const fps_f32_kernels *kernels)
{
    return kernels->net.output_scale > 0 ? kernels->net.output_scale : 1;
}

static struct fps_outputs forward(fps_f32_kernels *kernels, const struct fps_examples *examples,
                                  struct fps_minibatch part, const float *local)
{
    fps_yield();
    run_layers(kernels, examples, part, local);
    size_t cells = part.count * fps_net_outputs(&kernels->net);
    double *labels = reserve(&kernels->labels, part.count, sizeof(double));
    struct fps_outputs out = {part.count, labels, reserve(&kernels->values, cells, sizeof(double)),
                              reserve(&kernels->losses, cells, sizeof(double))};
    for (size_t r = 0; r < part.count; r++)
        labels[r] = examples->labels[part.records[r]];
    for (size_t cell = 0; cell < cells; cell++)
        out.values[cell] =
            output_scale(kernels) * kernels->layers[kernels->net.layers - 1].outputs[cell];
    return out;
}

/* Backpropagates, and updates `local`. `before` has the weights of the forward pass, and may be
 * `local` itself. */
static void backward(fps_f32_kernels *kernels, const struct fps_outputs *out, const float *before,
                     float rate, float *local)
{
    size_t last = kernels->net.layers - 1;
    double factor = 1 / output_scale(kernels);
    for (size_t cell = 0; cell < out->count * kernels->net.widths[last]; cell++) {
        double slope = factor * out->values[cell];
        kernels->layers[last].outputs[cell] = fabs(slope) < MIN_SLOPE ? 0 : (float)slope;
    }
    for (size_t l = last; l > 0; l--) {
        float *slopes =
            reserve(&kernels->slopes[l % 2], out->count * kernels->net.widths[l - 1], sizeof rate);
        fps_layer_backward(&kernels->layers[l], before, slopes);
        fps_layer_apply_gradient(&kernels->layers[l], rate, kernels->net.intercept, local);
        kernels->layers[l - 1].outputs = slopes;
    }
    fps_layer_apply_gradient(&kernels->layers[0], rate, kernels->net.intercept, local);
}

/* Only the rows that the batch reads are valid in the result. */
static const float *copy_model(fps_f32_kernels *kernels, const struct fps_examples *e,
                               struct fps_minibatch batch, const float *local)
{
    size_t width = kernels->net.widths[0],
           cells = (e->columns + fps_net_tail_rows(&kernels->net)) * width;
    size_t first = e->starts != NULL ? e->columns * width : 0;
    float *copy = reserve(&kernels->copy, cells, sizeof *copy);
    memcpy(copy + first, local + first, (cells - first) * sizeof *copy);
    for (size_t r = 0; e->starts != NULL && r < batch.count; r++)
        for (size_t i = e->starts[batch.records[r]]; i < e->starts[batch.records[r] + 1]; i++)
            memcpy(copy + e->indices[i] * width, local + e->indices[i] * width,
                   width * sizeof *copy);
    return copy;
}

/* Scales down the slopes and the loss of each record that has a value beyond the net's clip value.
 */
static void clip_outliers(const struct fps_net *net, const struct fps_examples *examples,
                          struct fps_minibatch part, const struct fps_outputs *out)
{
    size_t width = fps_net_outputs(net);
    for (size_t r = 0; r < part.count; r++) {
        double largest = net->clip_value;
        size_t end = fps_examples_first_entry(examples, part.records[r] + 1);
        for (size_t i = fps_examples_first_entry(examples, part.records[r]); i < end; i++)
            largest = MAX(largest, fabsf(examples->values[i]));
        for (size_t k = 0; k < width; k++)
            out->values[r * width + k] *= net->clip_value / largest;
        out->losses[r] *= net->clip_value / largest;
    }
}

void fps_f32_kernels_step(fps_f32_kernels *kernels, const struct fps_examples *examples,
                          struct fps_minibatch batch, float rate, float *local,
                          struct fps_score *score)
{
    size_t max = records_per_part(&kernels->net, examples);
    const float *before = batch.count > max ? copy_model(kernels, examples, batch, local) : local;
    for (size_t done = 0; done < batch.count; done += max) {
        struct fps_minibatch part = {batch.records + done, MIN(max, batch.count - done)};
        struct fps_outputs out = forward(kernels, examples, part, before);
        double loss = score->loss;
        bool clips = kernels->net.clip_value > 0 && examples->values != NULL;
        fps_loss_slopes(&kernels->net, &out, 0, score);
        if (clips)
            clip_outliers(&kernels->net, examples, part, &out);
        for (size_t r = 0; r < out.count; r++) {
            loss += out.losses[r];
            score->squared_loss += out.losses[r] * out.losses[r];
        }
        score->loss = clips ? loss : score->loss;
        backward(kernels, &out, before, rate, local);
    }
}

/* The outputs of as many records from `first` on as fit in one part. */
static struct fps_outputs forward_from(fps_f32_kernels *kernels,
                                       const struct fps_examples *examples, const float *local,
                                       size_t first, size_t end)
{
    uint32_t records[SCORED_AT_ONCE];
    size_t max = records_per_part(&kernels->net, examples), count = 0;
    for (; count < MIN(max, SCORED_AT_ONCE) && first + count < end; count++)
        records[count] = (uint32_t)(first + count);
    return forward(kernels, examples, (struct fps_minibatch){records, count}, local);
}

void fps_f32_kernels_score(fps_f32_kernels *kernels, const struct fps_examples *examples,
                           const float *local, size_t first, size_t end, struct fps_score *score)
{
    while (first < end) {
        struct fps_outputs out = forward_from(kernels, examples, local, first, end);
        fps_loss_score(&kernels->net, &out, score);
        first += out.count;
    }
}

void fps_f32_kernels_outputs(fps_f32_kernels *kernels, const struct fps_examples *examples,
                             const float *local, size_t first, size_t end, double *outputs)
{
    while (first < end) {
        struct fps_outputs out = forward_from(kernels, examples, local, first, end);
        size_t cells = out.count * fps_net_outputs(&kernels->net);
        memcpy(outputs, out.values, cells * sizeof *outputs);
        outputs += cells;
        first += out.count;
    }
}
