/* A step changes the weights in place, from the last layer down, and never holds a gradient. A
 * batch too large for the scratch space goes in parts, which all read a copy of the model. */
#include "apps/learn/net/kernels_f32.h"

#include "apps/learn/net/layer.h"
#include "apps/learn/net/loss.h"

#include <math.h>
#include <string.h>

enum {
    PART_CELLS = 1 << 21, /* of the inputs and outputs of all layers */
    SCORED_AT_ONCE = 256,
};

/* Smaller slopes lead to subnormal numbers, on which some CPUs are a hundred times slower. */
#define MIN_SLOPE 1e-25

/* Aligned, and only ever growing. */
struct room {
    void *cells;
    size_t size_bytes;
};

struct fps_f32_kernels {
    struct fps_net net;
    const struct fps_blas *blas;
    struct fps_layer_batch layers[FPS_MAX_HIDDEN + 1];
    struct room inputs, outputs[FPS_MAX_HIDDEN + 1], slopes[2], labels, values, losses, copy;
};

static void *reserve(struct room *room, size_t count, size_t cell_bytes)
{
    if (room->cells == NULL || room->size_bytes < count * cell_bytes) {
        g_aligned_free(room->cells);
        room->size_bytes = count * cell_bytes;
        room->cells = g_aligned_alloc(MAX(count, 1), cell_bytes, 64);
    }
    return room->cells;
}

fps_f32_kernels *fps_f32_kernels_new(const struct fps_net *net, GError **error)
{
    const struct fps_blas *blas = NULL;
    if ((net->layers > 1 || net->widths[0] > 1) && (blas = fps_blas_load(error)) == NULL)
        return NULL;
    fps_f32_kernels *t = g_new0(fps_f32_kernels, 1);
    t->net = *net;
    t->blas = blas;
    return t;
}

void fps_f32_kernels_free(fps_f32_kernels *t)
{
    const struct room rooms[] = {t->inputs, t->slopes[0], t->slopes[1], t->labels,
                                 t->values, t->losses,    t->copy};
    for (size_t i = 0; i < G_N_ELEMENTS(rooms); i++)
        g_aligned_free(rooms[i].cells);
    for (size_t l = 0; l < t->net.layers; l++)
        g_aligned_free(t->outputs[l].cells);
    g_free(t);
}

static size_t records_per_part(const struct fps_net *net, const struct fps_examples *examples)
{
    size_t cells = examples->starts == NULL ? examples->columns : 0;
    for (size_t l = 0; l < net->layers; l++)
        cells += net->widths[l];
    return PART_CELLS / MAX(cells, 1) + 1;
}

static void run_layers(fps_f32_kernels *t, const struct fps_examples *examples,
                       struct fps_minibatch part, const float *local)
{
    float *inputs = examples->starts == NULL
                        ? reserve(&t->inputs, part.count * examples->columns, sizeof *inputs)
                        : NULL;
    for (size_t l = 0; l < t->net.layers; l++) {
        float *outputs = reserve(&t->outputs[l], part.count * t->net.widths[l], sizeof *outputs);
        struct fps_layer layer = fps_net_layer(&t->net, examples->columns, l);
        t->layers[l] = (struct fps_layer_batch){t->blas,  layer,        part.count, inputs,
                                                examples, part.records, outputs};
        if (l == 0 && inputs != NULL)
            fps_layer_load(&t->layers[l]);
        fps_layer_forward(&t->layers[l], local, l + 1 < t->net.layers);
        inputs = outputs;
    }
}

static struct fps_outputs forward(fps_f32_kernels *t, const struct fps_examples *examples,
                                  struct fps_minibatch part, const float *local)
{
    run_layers(t, examples, part, local);
    size_t cells = part.count * fps_net_outputs(&t->net);
    double *labels = reserve(&t->labels, part.count, sizeof(double));
    struct fps_outputs out = {part.count, labels, reserve(&t->values, cells, sizeof(double)),
                              reserve(&t->losses, cells, sizeof(double))};
    for (size_t r = 0; r < part.count; r++)
        labels[r] = examples->labels[part.records[r]];
    for (size_t cell = 0; cell < cells; cell++)
        out.values[cell] = t->layers[t->net.layers - 1].outputs[cell];
    return out;
}

/* `before` may be `local` itself. */
static void descend(fps_f32_kernels *t, const struct fps_outputs *out, const float *before,
                    float rate, float *local)
{
    size_t last = t->net.layers - 1;
    for (size_t cell = 0; cell < out->count * t->net.widths[last]; cell++)
        t->layers[last].outputs[cell] =
            fabs(out->values[cell]) < MIN_SLOPE ? 0 : (float)out->values[cell];
    for (size_t l = last; l > 0; l--) {
        float *slopes = reserve(&t->slopes[l % 2], out->count * t->net.widths[l - 1], sizeof rate);
        fps_layer_backward(&t->layers[l], before, slopes);
        fps_layer_descend(&t->layers[l], rate, t->net.intercept, local);
        t->layers[l - 1].outputs = slopes;
    }
    fps_layer_descend(&t->layers[0], rate, t->net.intercept, local);
}

/* Only the rows that the batch reads are valid in the result. */
static const float *copy_model(fps_f32_kernels *t, const struct fps_examples *e,
                               struct fps_minibatch batch, const float *local)
{
    size_t width = t->net.widths[0], cells = (e->columns + fps_net_tail_rows(&t->net)) * width;
    size_t first = e->starts != NULL ? e->columns * width : 0;
    float *copy = reserve(&t->copy, cells, sizeof *copy);
    memcpy(copy + first, local + first, (cells - first) * sizeof *copy);
    for (size_t r = 0; e->starts != NULL && r < batch.count; r++)
        for (size_t i = e->starts[batch.records[r]]; i < e->starts[batch.records[r] + 1]; i++)
            memcpy(copy + e->indices[i] * width, local + e->indices[i] * width,
                   width * sizeof *copy);
    return copy;
}

void fps_f32_kernels_step(fps_f32_kernels *trainer, const struct fps_examples *examples,
                          struct fps_minibatch batch, float rate, float *local,
                          struct fps_score *score)
{
    size_t max = records_per_part(&trainer->net, examples);
    const float *before = batch.count > max ? copy_model(trainer, examples, batch, local) : local;
    for (size_t done = 0; done < batch.count; done += max) {
        struct fps_minibatch part = {batch.records + done, MIN(max, batch.count - done)};
        struct fps_outputs out = forward(trainer, examples, part, before);
        fps_loss_slopes(&trainer->net, &out, 0, score);
        for (size_t r = 0; r < out.count; r++)
            score->squared_loss += out.losses[r] * out.losses[r];
        descend(trainer, &out, before, rate, local);
    }
}

/* The outputs of some records from `first` on. */
static struct fps_outputs forward_from(fps_f32_kernels *t, const struct fps_examples *examples,
                                       const float *local, size_t first, size_t end)
{
    uint32_t records[SCORED_AT_ONCE];
    size_t max = records_per_part(&t->net, examples), count = 0;
    for (; count < MIN(max, SCORED_AT_ONCE) && first + count < end; count++)
        records[count] = (uint32_t)(first + count);
    return forward(t, examples, (struct fps_minibatch){records, count}, local);
}

void fps_f32_kernels_score(fps_f32_kernels *trainer, const struct fps_examples *examples,
                           const float *local, size_t first, size_t end, struct fps_score *score)
{
    while (first < end) {
        struct fps_outputs out = forward_from(trainer, examples, local, first, end);
        fps_loss_score(&trainer->net, &out, score);
        first += out.count;
    }
}

void fps_f32_kernels_outputs(fps_f32_kernels *trainer, const struct fps_examples *examples,
                             const float *local, size_t first, size_t end, double *outputs)
{
    while (first < end) {
        struct fps_outputs out = forward_from(trainer, examples, local, first, end);
        size_t cells = out.count * fps_net_outputs(&trainer->net);
        memcpy(outputs, out.values, cells * sizeof *outputs);
        outputs += cells;
        first += out.count;
    }
}
