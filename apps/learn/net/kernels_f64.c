/* Records are processed in blocks that fit in the CPU cache: outputs = X W + b, then their slopes
 * S, then gradient += Xᵀ S. OpenBLAS sees only aligned copies, so results do not depend on the
 * caller's addresses. */
#include "apps/learn/net/kernels_f64.h"

#include "apps/learn/net/loss.h"
#include "apps/learn/vectors.h"
#include "apps/lib/aligned.h"
#include "apps/lib/blas.h"
#include "common/base/yield.h"

enum {
    BLOCK_CELLS = 1 << 15,
    MIN_BLOCK = 16, /* records */
    MAX_BLOCK = 256,
    SPAN = 64, /* values that are widened at once */
};

typedef struct pass {
    const struct fps_examples *examples;
    const struct fps_blas *blas; /* if the unit is dense and there are several outputs */
    size_t columns, width, block;
    const double *weights, *biases;
    size_t first;           /* the block's first record */
    struct fps_outputs out; /* the block's */
    double *inputs;         /* the block's, if dense */
    double *aligned_weights;
} pass;

static void clear_pass(pass *p)
{
    fps_aligned_free(p->out.values);
    fps_aligned_free(p->out.losses);
    fps_aligned_free(p->inputs);
    fps_aligned_free(p->aligned_weights);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pass, clear_pass)

static double *new_cells(size_t count)
{
    return fps_aligned_alloc(count, sizeof(double));
}

bool fps_f64_load(const struct fps_net *net, GError **error)
{
    return net->widths[0] == 1 || fps_blas_load(error) != NULL;
}

static pass new_pass(const struct fps_net *net, const struct fps_examples *examples,
                     const double *local, size_t records)
{
    g_assert(net->layers == 1);
    bool dense = examples->starts == NULL;
    pass p = {examples, .columns = examples->columns, .width = net->widths[0], .weights = local};
    p.biases = local + p.columns * p.width;
    size_t fitting = BLOCK_CELLS / (p.width + (dense ? p.columns : 0));
    p.block = MIN(CLAMP(fitting, MIN_BLOCK, MAX_BLOCK), records);
    p.out.values = new_cells(p.block * p.width);
    p.out.losses = new_cells(p.block * p.width);
    p.inputs = dense ? new_cells(p.block * p.columns) : NULL;
    if (dense && p.width > 1) {
        p.blas = fps_blas_load(NULL);
        g_assert(p.blas != NULL);
        p.aligned_weights = new_cells(p.columns * p.width);
        p.weights = memcpy(p.aligned_weights, local, p.columns * p.width * sizeof *local);
    }
    return p;
}

FPS_IN_KERNEL void widen_inputs(const pass *p)
{
    size_t first = p->first * p->columns, count = p->out.count * p->columns, i = 0;
    double *inputs = p->inputs;
    float values[SPAN];
    for (; i + SPAN <= count; i += SPAN) {
        fps_dense_values(p->examples, first + i, SPAN, values);
        for (size_t k = 0; k < SPAN; k++)
            inputs[i + k] = values[k];
    }
    for (; i < count; i++) {
        fps_dense_values(p->examples, first + i, 1, values);
        inputs[i] = values[0];
    }
}

/* These two are compiled once for `values` and once for NULL. */
FPS_IN_KERNEL void single_outputs(const pass *p, const float *values)
{
    const uint32_t *starts = p->examples->starts + p->first, *indices = p->examples->indices;
    const double *weights = p->weights;
    for (size_t r = 0; r < p->out.count; r++) {
        size_t i = starts[r], end = starts[r + 1];
        double even = p->biases[0], odd = 0;
        for (; i + 2 <= end; i += 2) {
            even += weights[indices[i]] * fps_entry_value(values, i);
            odd += weights[indices[i + 1]] * fps_entry_value(values, i + 1);
        }
        if (i < end)
            even += weights[indices[i]] * fps_entry_value(values, i);
        p->out.values[r] = even + odd;
    }
}

FPS_IN_KERNEL void single_gradient(const pass *p, const float *values, double *gradient)
{
    const uint32_t *starts = p->examples->starts + p->first, *indices = p->examples->indices;
    for (size_t r = 0; r < p->out.count; r++) {
        size_t i = starts[r], end = starts[r + 1];
        double slope = p->out.values[r];
        for (; i + 2 <= end; i += 2) {
            gradient[indices[i]] += slope * fps_entry_value(values, i);
            gradient[indices[i + 1]] += slope * fps_entry_value(values, i + 1);
        }
        if (i < end)
            gradient[indices[i]] += slope * fps_entry_value(values, i);
    }
}

FPS_KERNEL(sparse_outputs, (const pass *p), (p))
{
    const struct fps_examples *e = p->examples;
    size_t width = p->width;
    if (width == 1 && e->values == NULL)
        single_outputs(p, NULL);
    else if (width == 1)
        single_outputs(p, e->values);
    for (size_t r = 0; width > 1 && r < p->out.count; r++) {
        double *row = memcpy(p->out.values + r * width, p->biases, width * sizeof *row);
        for (size_t i = e->starts[p->first + r]; i < e->starts[p->first + r + 1]; i++)
            fps_add_doubles(row, fps_entry_value(e->values, i), p->weights + e->indices[i] * width,
                            width);
    }
}

FPS_KERNEL(sparse_gradient, (const pass *p, double *gradient), (p, gradient))
{
    const struct fps_examples *e = p->examples;
    size_t width = p->width;
    if (width == 1 && e->values == NULL)
        single_gradient(p, NULL, gradient);
    else if (width == 1)
        single_gradient(p, e->values, gradient);
    for (size_t r = 0; width > 1 && r < p->out.count; r++)
        for (size_t i = e->starts[p->first + r]; i < e->starts[p->first + r + 1]; i++)
            fps_add_doubles(gradient + e->indices[i] * width, fps_entry_value(e->values, i),
                            p->out.values + r * width, width);
}

FPS_KERNEL(dense_outputs, (const pass *p), (p))
{
    widen_inputs(p);
    if (p->blas == NULL) {
        for (size_t r = 0; r < p->out.count; r++)
            p->out.values[r] =
                p->biases[0] + fps_dot_doubles(p->inputs + r * p->columns, p->weights, p->columns);
        return;
    }
    for (size_t r = 0; r < p->out.count; r++)
        memcpy(p->out.values + r * p->width, p->biases, p->width * sizeof *p->biases);
    struct fps_product product = {p->out.count, p->width, p->columns, .alpha = 1, .beta = 1};
    fps_blas_multiply_doubles(p->blas, product, p->inputs, p->weights, p->out.values);
}

FPS_KERNEL(dense_gradient, (const pass *p, double *gradient), (p, gradient))
{
    if (p->blas == NULL) {
        for (size_t r = 0; r < p->out.count; r++)
            fps_add_doubles(gradient, p->out.values[r], p->inputs + r * p->columns, p->columns);
        return;
    }
    struct fps_product product = {p->columns,          p->width,   p->out.count,
                                  .transpose_a = true, .alpha = 1, .beta = 1};
    fps_blas_multiply_doubles(p->blas, product, p->inputs, p->out.values, gradient);
}

/* Computes the outputs of the block that starts at `first`. */
static void forward(pass *p, size_t first, size_t end)
{
    fps_yield();
    p->first = first;
    p->out.count = MIN(p->block, end - first);
    p->out.labels = p->examples->labels + first;
    if (p->inputs != NULL)
        dense_outputs(p);
    else
        sparse_outputs(p);
}

static void add_bias_gradient(const pass *p, double *gradient)
{
    for (size_t k = 0; k < p->width; k++) {
        double sum = 0;
        for (size_t r = 0; r < p->out.count; r++)
            sum += p->out.values[r * p->width + k];
        gradient[k] += sum;
    }
}

void fps_f64_gradient(const struct fps_net *net, const struct fps_examples *examples,
                      const double *local, double smoothing, double *gradient,
                      struct fps_score *score)
{
    g_auto(pass) p = new_pass(net, examples, local, examples->records);
    size_t cells = p.columns * p.width;
    double *sums =
        p.blas != NULL ? memcpy(new_cells(cells), gradient, cells * sizeof *sums) : gradient;
    for (size_t first = 0; first < examples->records; first += p.block) {
        forward(&p, first, examples->records);
        fps_loss_slopes(net, &p.out, smoothing, score);
        if (p.inputs != NULL)
            dense_gradient(&p, sums);
        else
            sparse_gradient(&p, sums);
        if (net->intercept)
            add_bias_gradient(&p, gradient + cells);
    }
    if (sums != gradient) {
        memcpy(gradient, sums, cells * sizeof *sums);
        fps_aligned_free(sums);
    }
}

static void add_column_squares(const struct fps_examples *e, double *sums)
{
    if (e->starts != NULL) {
        for (size_t i = e->starts[0]; i < e->starts[e->records]; i++) {
            double value = fps_entry_value(e->values, i);
            sums[e->indices[i]] += value * value;
        }
        return;
    }
    g_autofree float *row = g_new(float, (size_t)e->columns + 1);
    for (size_t r = 0; r < e->records; r++) {
        fps_dense_values(e, r * e->columns, e->columns, row);
        for (size_t c = 0; c < e->columns; c++)
            sums[c] += (double)row[c] * row[c];
    }
}

void fps_f64_squares(const struct fps_net *net, const struct fps_examples *examples,
                     double *squares)
{
    size_t columns = examples->columns, width = net->widths[0];
    g_autofree double *sums = g_new0(double, columns + 1);
    add_column_squares(examples, sums);
    sums[columns] = net->intercept ? examples->records : 0;
    for (size_t c = 0; c <= columns; c++)
        for (size_t k = 0; k < width; k++)
            squares[c * width + k] += sums[c];
}

void fps_f64_score(const struct fps_net *net, const struct fps_examples *examples,
                   const double *local, size_t first, size_t end, struct fps_score *score)
{
    g_auto(pass) p = new_pass(net, examples, local, end - first);
    for (; first < end; first += p.block) {
        forward(&p, first, end);
        fps_loss_score(net, &p.out, score);
    }
}

void fps_f64_outputs(const struct fps_net *net, const struct fps_examples *examples,
                     const double *local, size_t first, size_t end, double *outputs)
{
    g_auto(pass) p = new_pass(net, examples, local, end - first);
    for (; first < end; first += p.block, outputs += p.out.count * p.width) {
        forward(&p, first, end);
        memcpy(outputs, p.out.values, p.out.count * p.width * sizeof *outputs);
    }
}
