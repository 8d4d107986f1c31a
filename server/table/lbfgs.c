/* The vectors of L-BFGS. The coordinator runs the recursion on their products alone, and no vector
 * ever leaves its shard (Chen, Wang and Zhou's vector-free form).
 *
 * With l1 this is OWL-QN: the gradient is the least subgradient, and no step crosses zero. */
#include "common/model/penalty.h"
#include "server/table/combine.h"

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

struct step {
    struct fps_combining *work;
    const struct fps_optimizer_step *optimizer;
    double *gradient;
    uint64_t first; /* the shard's first cell in the table */
    size_t count;
    /* The factor of each cell's penalty. If NULL, it is 1 for the first `penalized` cells, and 0
     * for the others. */
    const double *factors;
    size_t penalized;
};

static double *edit(const struct step *step, size_t column)
{
    return fps_column_at(fps_rows_edit(&step->work->shard->rows, column), 0);
}

static const double *view(const struct step *step, size_t column)
{
    return fps_column_at(fps_rows_view(&step->work->shard->rows, column), 0);
}

static double least_subgradient(double cell, double gradient, double l1)
{
    if (cell != 0)
        return gradient + (cell > 0 ? l1 : -l1);
    return gradient > l1 ? gradient - l1 : gradient < -l1 ? gradient + l1 : 0;
}

static double factor_at(const struct step *step, size_t cell)
{
    return step->factors != NULL ? step->factors[cell] : cell < step->penalized;
}

static double l1_at(const struct step *step, size_t cell)
{
    return step->optimizer->l1 * factor_at(step, cell);
}

static double l2_at(const struct step *step, size_t cell)
{
    return step->optimizer->l2 * (factor_at(step, cell) * factor_at(step, cell));
}

/* a·b and a·c */
static void two_products(const double *a, const double *b, const double *c, size_t count,
                         double *with_b, double *with_c)
{
    double first[LANES] = {0}, second[LANES] = {0};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        for (size_t lane = 0; lane < LANES; lane++) {
            first[lane] += a[i + lane] * b[i + lane];
            second[lane] += a[i + lane] * c[i + lane];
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
static void scale(const struct step *step)
{
    double *scales = edit(step, SCALES);
    for (size_t i = 0; i < step->count; i++) {
        double sum = step->gradient[i] * (step->optimizer->roots ? step->gradient[i] : 1);
        double curvature = l2_at(step, i) + step->optimizer->rate * fmax(sum, 0);
        scales[i] = curvature > 0 ? 1 / curvature : 0;
    }
}

/* Leaves the least subgradient in step->gradient. A cell that l1 holds at zero is left out of y,
 * so that the pairs describe the curvature among the cells that can move. */
static void note_pair(const struct step *step, double *s, double *y)
{
    const double *point = view(step, POINT), *base = view(step, BASE);
    const double *base_gradient = view(step, BASE_GRADIENT);
    double *gradient = edit(step, GRADIENT), slope = 0;
    for (size_t i = 0; i < step->count; i++) {
        double l1 = l1_at(step, i);
        gradient[i] = step->gradient[i] + l2_at(step, i) * point[i];
        s[i] = point[i] - base[i];
        y[i] = l1 > 0 && point[i] == 0 && base[i] == 0 ? 0 : gradient[i] - base_gradient[i];
        slope += least_subgradient(base[i], base_gradient[i], l1) * s[i];
        step->gradient[i] = least_subgradient(point[i], gradient[i], l1);
    }
    step->work->stats->slope = slope;
}

static void try_point(const struct step *step)
{
    size_t count = step->count, newest = PAIRS + 2 * step->optimizer->pair;
    double *y = edit(step, newest + 1);
    note_pair(step, edit(step, newest), y);

    const double *scales = view(step, SCALES), *g = step->gradient;
    g_autofree double *scaled_y = g_new(double, count);
    g_autofree double *scaled_g = g_new(double, count);
    struct fps_optimizer_stats *stats = step->work->stats;
    for (size_t i = 0; i < count; i++) {
        scaled_y[i] = scales[i] * y[i];
        scaled_g[i] = scales[i] * g[i];
        stats->gradient_norm += g[i] * scaled_g[i];
    }
    for (size_t p = 0; p < step->optimizer->pairs; p++) {
        two_products(view(step, PAIRS + 2 * p), y, g, count, &stats->pairs[p].s_y,
                     &stats->pairs[p].s_g);
        two_products(view(step, PAIRS + 2 * p + 1), scaled_y, scaled_g, count, &stats->pairs[p].y_y,
                     &stats->pairs[p].y_g);
    }
}

static void add_pairs(const struct step *step, double *restrict direction)
{
    const double *scales = view(step, SCALES);
    for (size_t p = 0; p < step->optimizer->pairs; p++) {
        const double *s = view(step, PAIRS + 2 * p);
        const double *y = view(step, PAIRS + 2 * p + 1);
        double along_s = step->optimizer->along_s[p], along_y = step->optimizer->along_y[p];
        for (size_t i = 0; (along_s != 0 || along_y != 0) && i < step->count; i++)
            direction[i] += along_s * s[i] + along_y * scales[i] * y[i];
    }
}

static void copy_slot(const struct step *step, size_t from, size_t to)
{
    memcpy(edit(step, to), view(step, from), step->count * sizeof(double));
}

static void move(const struct step *step)
{
    if (step->optimizer->accept) {
        copy_slot(step, POINT, BASE);
        copy_slot(step, GRADIENT, BASE_GRADIENT);
    }
    double *direction = memset(step->gradient, 0, step->count * sizeof *direction);
    add_pairs(step, direction);
    const double *base = view(step, BASE), *scales = view(step, SCALES);
    const double *gradient = view(step, BASE_GRADIENT);
    double *point = edit(step, POINT);
    for (size_t i = 0; i < step->count; i++) {
        double min = least_subgradient(base[i], gradient[i], l1_at(step, i));
        double side = base[i] != 0 ? base[i] : -min;
        point[i] = base[i] + direction[i] + step->optimizer->along_gradient * scales[i] * min;
        if (l1_at(step, i) > 0 && !(point[i] * side > 0))
            point[i] = 0;
    }
}

/* Sets `penalized`, and returns the factors, unless those cells all have 1. */
static double *find_factors(struct step *step)
{
    double *factors = NULL;
    uint64_t first = step->first, end = step->optimizer->penalized;
    step->penalized = MIN(end - MIN(end, first), step->count);
    for (size_t i = 0; i < step->penalized;) {
        struct fps_penalty_run run = fps_penalty_run_at(&step->work->set->plan, step->optimizer,
                                                        first + i, step->penalized - i);
        if (run.count == step->penalized && run.factor == 1)
            break;
        factors = factors != NULL ? factors : g_new0(double, step->count);
        for (size_t last = i + run.count; i < last; i++)
            factors[i] = run.factor;
    }
    return factors;
}

void fps_optimize_lbfgs(struct fps_combining *work, double *gradient)
{
    const struct fps_sharding *sharding = work->shard->sharding;
    struct step step = {work, &work->commit->step.optimizer, gradient,
                        work->shard->number * sharding->shard_rows * sharding->width,
                        .count = work->shard->rows.count * sharding->width};
    g_autofree double *factors = find_factors(&step);
    step.factors = factors;
    uint64_t rule = step.optimizer->kind;
    (rule == FPS_OPTIMIZER_SCALE ? scale : rule == FPS_OPTIMIZER_TRY ? try_point : move)(&step);
}
