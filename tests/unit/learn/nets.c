#include "tests/unit/learn/nets.h"

#include "common/base/random.h"
#include "tests/support/support.h"

struct test_shape test_shape_of(int variant)
{
    static const struct {
        enum fps_loss loss;
        uint32_t classes;
    } losses[TEST_LOSSES] = {{FPS_LOSS_LOGISTIC, 2}, {FPS_LOSS_LOGISTIC, 3}, {FPS_LOSS_SOFTMAX, 2},
                             {FPS_LOSS_SOFTMAX, 9},  {FPS_LOSS_HINGE, 2},    {FPS_LOSS_HINGE, 5},
                             {FPS_LOSS_SQUARED, 0}};
    return (struct test_shape){variant / TEST_LOSSES % TEST_LAYOUTS,
                               {.loss = losses[variant % TEST_LOSSES].loss, .intercept = true},
                               losses[variant % TEST_LOSSES].classes,
                               .columns = 11,
                               .records = 23};
}

static void *alloc_owned(test_net *t, size_t count, size_t cell_bytes)
{
    void *cells = g_aligned_alloc0(count + 1, cell_bytes, 64);
    g_ptr_array_add(t->owned, cells);
    return cells;
}

/* A sparse unit's first record is empty. */
static void make_records(test_net *t, enum test_layout layout, struct fps_random *random)
{
    struct fps_examples *e = &t->examples;
    size_t all = (size_t)e->records + e->held_out, cells = all * e->columns;
    uint32_t *starts = alloc_owned(t, all, sizeof *starts),
             *indices = alloc_owned(t, cells, sizeof *indices);
    float *values = alloc_owned(t, cells, sizeof *values);
    uint8_t *bytes = alloc_owned(t, cells, 1);
    bool sparse = layout == TEST_ONES || layout == TEST_SPARSE;
    uint32_t used = 0;
    for (size_t cell = 0; cell < cells; cell++) {
        if (!sparse || (cell >= e->columns && fps_random_real(random) < 0.4)) {
            bytes[used] = (uint8_t)fps_random_next(random);
            values[used] = layout == TEST_ONES    ? 1
                           : layout == TEST_BYTES ? (float)bytes[used] * e->scale
                                                  : (float)fps_random_normal(random);
            t->matrix[cell] = values[used];
            indices[used++] = (uint32_t)(cell % e->columns);
        }
        starts[cell / e->columns + 1] = used;
    }
    e->starts = sparse ? starts : NULL;
    e->indices = sparse ? indices : NULL;
    e->values = layout == TEST_SPARSE || layout == TEST_DENSE ? values : NULL;
    e->bytes = layout == TEST_BYTES ? bytes : NULL;
}

test_net test_net_new(struct test_shape shape)
{
    test_net t = {.owned = g_ptr_array_new_with_free_func(g_aligned_free)};
    shape.params.classify = shape.classes > 0;
    ck_assert(fps_net_init(&t.net, &shape.params, shape.columns, shape.classes, NULL));
    struct fps_random random = fps_random_stream(1, shape.layout, shape.classes);
    size_t all = (size_t)shape.records + TEST_HELD_OUT;
    t.labels = alloc_owned(&t, all, sizeof(double));
    for (size_t r = 0; r < all; r++)
        t.labels[r] = shape.classes > 0 ? (double)fps_random_below(&random, shape.classes)
                                        : (double)(r % 5) - 2;
    if (shape.classes > 0)
        t.labels[all - 2] = FPS_NO_CLASS;
    t.examples = (struct fps_examples){shape.records, TEST_HELD_OUT, shape.columns,
                                       .labels = t.labels, .scale = 1.0F / 255};
    t.matrix = alloc_owned(&t, all * shape.columns, sizeof(double));
    make_records(&t, shape.layout, &random);
    t.cells = (shape.columns + fps_net_tail_rows(&t.net)) * t.net.widths[0];
    t.local = alloc_owned(&t, t.cells, sizeof(double));
    t.floats = alloc_owned(&t, t.cells, sizeof(float));
    size_t drawn = shape.params.intercept ? t.cells : fps_net_penalized_cells(&t.net);
    for (size_t cell = 0; cell < drawn; cell++)
        t.local[cell] = t.floats[cell] = (float)(fps_random_real(&random) - 0.5);
    return t;
}

void test_net_clear(test_net *t)
{
    g_ptr_array_unref(t->owned);
}

double *test_net_outputs(const test_net *t, size_t record)
{
    size_t inputs = t->examples.columns;
    double *in = g_memdup2(t->matrix + record * inputs, (inputs + 1) * sizeof *in);
    const double *weights = t->local, *biases = t->local + fps_net_penalized_cells(&t->net);
    for (size_t l = 0; l < t->net.layers; l++) {
        size_t width = t->net.widths[l];
        double *out = g_memdup2(biases, width * sizeof *out);
        for (size_t i = 0; i < inputs; i++)
            for (size_t k = 0; k < width; k++)
                out[k] += (l > 0 ? fmax(in[i], 0) : in[i]) * *weights++;
        g_free(in);
        in = out;
        inputs = width;
        biases += width;
    }
    return in;
}

static double loss_of(const struct fps_net *net, const double *z, double label, double smoothing)
{
    if (net->loss == FPS_LOSS_SQUARED)
        return pow(z[0] - label, 2) / 2;
    size_t width = fps_net_outputs(net);
    double sum = 0;
    for (size_t k = 0; k < width; k++) {
        double margin = label == (width == 1 ? 1 : (double)k) ? z[k] : -z[k];
        double gap = fmax(1 - margin, 0);
        if (net->loss == FPS_LOSS_HINGE)
            sum += gap < smoothing ? gap * gap / (2 * smoothing) : gap - smoothing / 2;
        else
            sum += net->loss == FPS_LOSS_SOFTMAX ? exp(z[k]) : log1p(exp(-margin));
    }
    return net->loss == FPS_LOSS_SOFTMAX ? log(sum) - z[(size_t)label] : sum;
}

/* In proportion to the probability of class `k`. */
static double odds_of(const struct fps_net *net, const double *z, size_t k)
{
    double output = fps_net_outputs(net) > 1 ? z[k] : k == 1 ? z[0] : -z[0];
    return net->loss == FPS_LOSS_SOFTMAX ? exp(output) : 1 / (1 + exp(-output));
}

static void score_class(const struct fps_net *net, const double *z, double label,
                        struct fps_score *score)
{
    double sum = 0, own_odds = label >= 0 ? odds_of(net, z, (size_t)label) : 0;
    bool best = true;
    for (size_t k = 0; k < net->classes; k++) {
        sum += odds_of(net, z, k);
        best = best &&
               ((double)k < label ? odds_of(net, z, k) < own_odds : odds_of(net, z, k) <= own_odds);
    }
    score->correct += best;
    if (net->loss != FPS_LOSS_HINGE)
        score->log_loss -= log(fmax(own_odds / sum, 1e-15));
}

struct fps_score test_net_score(const test_net *t, size_t first, size_t end, double smoothing)
{
    struct fps_score score = {.records = (double)(end - first)};
    for (size_t r = first; r < end; r++) {
        g_autofree double *z = test_net_outputs(t, r);
        if (t->net.classes > 0)
            score_class(&t->net, z, t->labels[r], &score);
        if (t->net.classes > 0 && t->labels[r] == FPS_NO_CLASS)
            continue;
        double loss = loss_of(&t->net, z, t->labels[r], 0);
        score.loss += loss;
        score.squared_loss += loss * loss;
        score.smooth_loss += loss_of(&t->net, z, t->labels[r], smoothing);
    }
    return score;
}

double test_net_slope(const test_net *t, size_t cell, double smoothing)
{
    const double step = 1e-6, middle = t->local[cell];
    t->local[cell] = middle + step;
    double above = test_net_score(t, 0, t->examples.records, smoothing).smooth_loss;
    t->local[cell] = middle - step;
    double below = test_net_score(t, 0, t->examples.records, smoothing).smooth_loss;
    t->local[cell] = middle;
    return (above - below) / (2 * step);
}
