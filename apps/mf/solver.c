/* Each rating gives a vector e = √weight·(z, target). The lower triangle of Σ e·eᵀ then holds the
 * normal equations, with their right-hand side as its last row. */
#include "apps/mf/solver.h"

#include "apps/lib/aligned.h"

#include <float.h>

enum {
    LANES = 8,
    PANEL_RATINGS = 128, /* at rank 32 they stay in the first-level cache */
    AHEAD_RATINGS = 24,
};

struct fps_mf_solver {
    const struct fps_blas *blas;
    struct fps_mf_problem problem;
    float alpha;
    size_t width;  /* of a row */
    size_t stride; /* between the columns of the matrices below */
    float *panel;  /* the vectors of some ratings */
    float *normal;
    float *base; /* what `normal` starts from */
    float *solution;
};

static float *new_columns(const fps_mf_solver *solver, size_t count)
{
    return fps_aligned_alloc0(count * solver->stride, sizeof(float));
}

fps_mf_solver *fps_mf_solver_new(const struct fps_blas *blas, struct fps_mf_problem problem)
{
    size_t size = problem.params->rank + 2;
    fps_mf_solver *solver = g_new(fps_mf_solver, 1);
    *solver = (fps_mf_solver){
        .blas = blas,
        .problem = problem,
        .alpha = problem.params->alpha > 0 ? (float)problem.params->alpha : 1,
        .width = size - 1,
        .stride = (size + LANES - 1) / LANES * LANES,
    };
    solver->panel = new_columns(solver, PANEL_RATINGS);
    solver->normal = new_columns(solver, solver->stride);
    solver->base = new_columns(solver, solver->stride);
    solver->solution = new_columns(solver, 1);
    for (size_t j = 0; problem.params->implicit && j < size; j++)
        for (size_t i = j; i < size; i++)
            solver->base[j * solver->stride + i] = (float)problem.gram[j * size + i];
    return solver;
}

double fps_mf_solver_bytes(size_t rank)
{
    double stride = (double)rank + 2 + LANES;
    return (PANEL_RATINGS + 2 * stride + 1) * stride * sizeof(float);
}

void fps_mf_solver_free(fps_mf_solver *solver)
{
    fps_aligned_free(solver->panel);
    fps_aligned_free(solver->normal);
    fps_aligned_free(solver->base);
    fps_aligned_free(solver->solution);
    g_free(solver);
}

/* The Gram matrix has counted this pair with weight 1 and preference 0. This adds the rest. */
static void apply_confidence(const fps_mf_solver *solver, float value, float bias, float *vector)
{
    float root = sqrtf(solver->alpha * fabsf(value));
    for (size_t k = 0; k < solver->width; k++)
        vector[k] *= root;
    vector[solver->width] = (value > 0 && root > 0 ? root + 1 / root : 0) - root * bias;
}

/* Rows are too short to repay a call of memcpy. */
static inline void copy_row(float *to, const float *from, size_t width)
{
    size_t k = 0;
    for (; k + LANES <= width; k += LANES)
        memcpy(to + k, from + k, LANES * sizeof *to);
    for (; k < width; k++)
        to[k] = from[k];
}

/* Fills the panel from the first `count` of `ratings`. */
static void gather(const fps_mf_solver *solver, struct fps_mf_span ratings, size_t count)
{
    const struct fps_mf_problem *problem = &solver->problem;
    size_t width = solver->width;
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD_RATINGS < ratings.count)
            fps_mf_prefetch(problem->others + ratings.at[i + AHEAD_RATINGS].other * width, width);
        const float *other = problem->others + ratings.at[i].other * width;
        float *vector = solver->panel + i * solver->stride;
        copy_row(vector, other, width);
        vector[0] = 1;
        if (problem->params->implicit)
            apply_confidence(solver, ratings.at[i].value, other[0], vector);
        else
            vector[width] = ratings.at[i].value - problem->mean - other[0];
    }
}

static void add_ratings(const fps_mf_solver *solver, struct fps_mf_span ratings)
{
    int size = (int)solver->width + 1, stride = (int)solver->stride;
    while (ratings.count > 0) {
        size_t count = MIN(ratings.count, PANEL_RATINGS);
        gather(solver, ratings, count);
        solver->blas->ssyrk("L", "N", &size, &(int){(int)count}, &(float){1}, solver->panel,
                            &stride, &(float){1}, solver->normal, &stride);
        ratings = (struct fps_mf_span){ratings.at + count, ratings.count - count};
    }
}

static void add_penalties(const fps_mf_solver *solver, size_t ratings)
{
    const struct fps_mf_params *params = solver->problem.params;
    float penalty = (float)(params->l2 + params->l2_per_rating * (double)ratings);
    solver->normal[0] += (float)params->l2_bias;
    for (size_t k = 1; k < solver->width; k++)
        solver->normal[k * solver->stride + k] += penalty;
}

static bool solve_normal(const fps_mf_solver *solver)
{
    const struct fps_blas *blas = solver->blas;
    int width = (int)solver->width, stride = (int)solver->stride, info = 0;
    for (size_t k = 0; k < solver->width; k++)
        solver->solution[k] = solver->normal[k * solver->stride + solver->width];
    blas->spotrf("L", &width, solver->normal, &stride, &info);
    if (info != 0)
        return false;
    blas->strsv("L", "N", "N", &width, solver->normal, &stride, solver->solution, &(int){1});
    blas->strsv("L", "T", "N", &width, solver->normal, &stride, solver->solution, &(int){1});
    return true;
}

bool fps_mf_solve(fps_mf_solver *solver, struct fps_mf_span ratings, float *row)
{
    if (ratings.count == 0) {
        memset(row, 0, solver->width * sizeof *row);
        return true;
    }
    memcpy(solver->normal, solver->base, solver->stride * solver->stride * sizeof(float));
    add_ratings(solver, ratings);
    add_penalties(solver, ratings.count);
    bool solved = solve_normal(solver);
    for (size_t k = 0; k < solver->width; k++) {
        row[k] = solver->solution[k];
        solved &= fabsf(row[k]) <= FLT_MAX;
    }
    return solved;
}
