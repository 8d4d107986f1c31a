/* The vectors of L-BFGS. The coordinator runs the recursion on their products alone, and no vector
 * ever leaves its shard (Chen, Wang and Zhou's vector-free form).
 *
 * With l1 this is OWL-QN: the gradient is the least subgradient, and no step crosses zero. */
#include "server/table/shard/optimizer.h"

#include <math.h>
#include <string.h>

enum {
    POINT,
    SCALES, /* P */
    BASE,
    BASE_GRADIENT, /* this and the next are of the smooth part */
    GRADIENT,
    PAIRS, /* s and y of each in turn */
};

enum {
    LANES = 4 /* sums that go on side by side */
};

static double least_subgradient(double cell, double gradient, double l1)
{
    if (cell != 0)
        return gradient + (cell > 0 ? l1 : -l1);
    return gradient > l1 ? gradient - l1 : gradient < -l1 ? gradient + l1 : 0;
}

static double factor_at(const struct fps_stride *stride, size_t cell)
{
    return stride->factors != NULL ? stride->factors[cell] : cell < stride->penalized;
}

static double l1_at(const struct fps_stride *stride, size_t cell)
{
    return stride->descent->l1 * factor_at(stride, cell);
}

static double l2_at(const struct fps_stride *stride, size_t cell)
{
    return stride->descent->l2 * (factor_at(stride, cell) * factor_at(stride, cell));
}

/* a·b and a·c */
static void two_products(const double *a, const double *b, const double *c, size_t count,
                         double *with_b, double *with_c)
{
    double first[LANES] = {0}, second[LANES] = {0};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        for (size_t queue = 0; queue < LANES; queue++) {
            first[queue] += a[i + queue] * b[i + queue];
            second[queue] += a[i + queue] * c[i + queue];
        }
    }
    for (; i < count; i++) {
        first[0] += a[i] * b[i];
        second[0] += a[i] * c[i];
    }
    *with_b = (first[0] + first[1]) + (first[2] + first[3]);
    *with_c = (second[0] + second[1]) + (second[2] + second[3]);
}

/* A cell that neither data nor penalty bears on stays where it is. */
static void scale(const struct fps_stride *stride)
{
    double *scales = fps_stride_edit(stride, SCALES);
    for (size_t i = 0; i < stride->count; i++) {
        double sum = stride->gradient[i] * (stride->descent->roots ? stride->gradient[i] : 1);
        double curvature = l2_at(stride, i) + stride->descent->rate * fmax(sum, 0);
        scales[i] = curvature > 0 ? 1 / curvature : 0;
    }
}

/* Leaves the least subgradient in stride->gradient. A cell that l1 holds at zero is left out of y,
 * so that the pairs describe the curvature among the cells that can move. */
static void note_pair(const struct fps_stride *stride, double *s, double *y)
{
    const double *point = fps_stride_view(stride, POINT), *base = fps_stride_view(stride, BASE);
    const double *base_gradient = fps_stride_view(stride, BASE_GRADIENT);
    double *gradient = fps_stride_edit(stride, GRADIENT), slope = 0;
    for (size_t i = 0; i < stride->count; i++) {
        double l1 = l1_at(stride, i);
        gradient[i] = stride->gradient[i] + l2_at(stride, i) * point[i];
        s[i] = point[i] - base[i];
        y[i] = l1 > 0 && point[i] == 0 && base[i] == 0 ? 0 : gradient[i] - base_gradient[i];
        slope += least_subgradient(base[i], base_gradient[i], l1) * s[i];
        stride->gradient[i] = least_subgradient(point[i], gradient[i], l1);
    }
    stride->work->optimizer_stats.slope = slope;
}

static void try_point(const struct fps_stride *stride)
{
    size_t count = stride->count, newest = PAIRS + 2 * stride->descent->pair;
    double *y = fps_stride_edit(stride, newest + 1);
    note_pair(stride, fps_stride_edit(stride, newest), y);

    const double *scales = fps_stride_view(stride, SCALES), *g = stride->gradient;
    g_autofree double *scaled_y = g_new(double, count);
    g_autofree double *scaled_g = g_new(double, count);
    struct fps_optimizer_stats *measures = &stride->work->optimizer_stats;
    for (size_t i = 0; i < count; i++) {
        scaled_y[i] = scales[i] * y[i];
        scaled_g[i] = scales[i] * g[i];
        measures->gradient_norm += g[i] * scaled_g[i];
    }
    for (size_t p = 0; p < stride->descent->pairs; p++) {
        two_products(fps_stride_view(stride, PAIRS + 2 * p), y, g, count, &measures->pairs[p].s_y,
                     &measures->pairs[p].s_g);
        two_products(fps_stride_view(stride, PAIRS + 2 * p + 1), scaled_y, scaled_g, count,
                     &measures->pairs[p].y_y, &measures->pairs[p].y_g);
    }
}

static void add_pairs(const struct fps_stride *stride, double *restrict direction)
{
    const double *scales = fps_stride_view(stride, SCALES);
    for (size_t p = 0; p < stride->descent->pairs; p++) {
        const double *s = fps_stride_view(stride, PAIRS + 2 * p);
        const double *y = fps_stride_view(stride, PAIRS + 2 * p + 1);
        double along_s = stride->descent->along_s[p], along_y = stride->descent->along_y[p];
        for (size_t i = 0; (along_s != 0 || along_y != 0) && i < stride->count; i++)
            direction[i] += along_s * s[i] + along_y * scales[i] * y[i];
    }
}

static void copy_slot(const struct fps_stride *stride, size_t from, size_t to)
{
    memcpy(fps_stride_edit(stride, to), fps_stride_view(stride, from),
           stride->count * sizeof(double));
}

static void move(const struct fps_stride *stride)
{
    if (stride->descent->accept) {
        copy_slot(stride, POINT, BASE);
        copy_slot(stride, GRADIENT, BASE_GRADIENT);
    }
    double *direction = memset(stride->gradient, 0, stride->count * sizeof *direction);
    add_pairs(stride, direction);
    const double *base = fps_stride_view(stride, BASE), *scales = fps_stride_view(stride, SCALES);
    const double *gradient = fps_stride_view(stride, BASE_GRADIENT);
    double *point = fps_stride_edit(stride, POINT);
    for (size_t i = 0; i < stride->count; i++) {
        double min = least_subgradient(base[i], gradient[i], l1_at(stride, i));
        double side = base[i] != 0 ? base[i] : -min;
        point[i] = base[i] + direction[i] + stride->descent->along_gradient * scales[i] * min;
        if (l1_at(stride, i) > 0 && !(point[i] * side > 0))
            point[i] = 0;
    }
}

/* Sets `penalized`, and returns the factors, unless those cells all have 1. */
static double *find_factors(struct fps_stride *stride)
{
    double *factors = NULL;
    uint64_t first = stride->work->first, end = stride->descent->penalized;
    stride->penalized = MIN(end - MIN(end, first), stride->count);
    for (size_t i = 0; i < stride->penalized;) {
        struct fps_penalty_run run = fps_penalty_run_at(stride->work->plan, stride->descent,
                                                        first + i, stride->penalized - i);
        if (run.count == stride->penalized && run.factor == 1)
            break;
        factors = factors != NULL ? factors : g_new0(double, stride->count);
        for (size_t last = i + run.count; i < last; i++)
            factors[i] = run.factor;
    }
    return factors;
}

void fps_optimize_lbfgs(struct fps_stride stride)
{
    g_autofree double *factors = find_factors(&stride);
    stride.factors = factors;
    uint64_t rule = stride.descent->kind;
    (rule == FPS_OPTIMIZER_SCALE ? scale : rule == FPS_OPTIMIZER_TRY ? try_point : move)(&stride);
}
