/* Symmetric matrices, on OpenBLAS. Our lower triangle is Fortran's upper one. */
#include "apps/lib/blas.h"

#include "apps/lib/aligned.h"

#include <math.h>
#include <string.h>

enum {
    WORK_PER_ROW = 96 /* enough for LAPACK's blocked methods */
};

float *fps_aligned_floats(size_t count)
{
    return fps_aligned_alloc0(count, sizeof(float));
}

double *fps_aligned_doubles(size_t count)
{
    return fps_aligned_alloc0(count, sizeof(double));
}

void fps_blas_add_gram_floats(const float *a, size_t count, struct fps_row_panel panel, float *rows)
{
    const struct fps_blas *blas = fps_blas_load(NULL);
    int side = (int)panel.side, top = (int)panel.top, end = (int)panel.end, n = end - top,
        k = (int)count;
    const float one = 1;
    blas->sgemm("N", "T", &top, &n, &k, &one, a, &side, a + top, &side, &one, rows, &end);
    blas->ssyrk("U", "N", &n, &k, &one, a + top, &side, &one, rows + top, &end);
}

void fps_blas_add_gram_doubles(const double *a, size_t count, struct fps_row_panel panel,
                               double *rows)
{
    const struct fps_blas *blas = fps_blas_load(NULL);
    int side = (int)panel.side, top = (int)panel.top, end = (int)panel.end, n = end - top,
        k = (int)count;
    const double one = 1;
    blas->dgemm("N", "T", &top, &n, &k, &one, a, &side, a + top, &side, &one, rows, &end);
    blas->dsyrk("U", "N", &n, &k, &one, a + top, &side, &one, rows + top, &end);
}

bool fps_blas_cholesky(double *matrix, size_t side)
{
    int n = (int)side, info = 0;
    fps_blas_load(NULL)->dpotrf("U", &n, matrix, &n, &info);
    return info == 0;
}

void fps_blas_cholesky_solve(const double *factor, size_t side, double *vectors, size_t count)
{
    int n = (int)side, info = 0;
    fps_blas_load(NULL)->dpotrs("U", &n, &(int){(int)count}, factor, &n, vectors, &n, &info, 1);
}

static bool is_finite(const double *matrix, size_t side)
{
    for (size_t i = 0; i < side; i++)
        for (size_t j = 0; j <= i; j++)
            if (!isfinite(matrix[i * side + j]))
                return false;
    return true;
}

bool fps_blas_eigenvectors(double *matrix, size_t side, size_t count, double *values,
                           double *vectors, GError **error)
{
    int n = (int)side, first = (int)(side - count) + 1, found = 0, info = 0,
        work_size = WORK_PER_ROW * n;
    fps_aligned double *ascending = fps_aligned_doubles(side);
    fps_aligned double *ascending_vectors = fps_aligned_doubles(count * side);
    fps_aligned double *work = fps_aligned_doubles((size_t)work_size);
    g_autofree int *integers = g_new(int, (size_t)work_size + 2 * side);
    const double zero = 0;
    if (is_finite(matrix, side))
        fps_blas_load(NULL)->dsyevr("V", "I", "U", &n, matrix, &n, &zero, &zero, &first, &n, &zero,
                                    &found, ascending, ascending_vectors, &n, integers + work_size,
                                    work, &work_size, integers, &work_size, &info, 1, 1, 1);
    if (info != 0 || (size_t)found != count)
        return fps_fail(error, FPS_FAILED,
                        "no eigenvectors were found; the values may be too large");
    for (size_t k = 0; k < count; k++) {
        values[k] = ascending[count - 1 - k];
        memcpy(vectors + k * side, ascending_vectors + (count - 1 - k) * side,
               side * sizeof *vectors);
    }
    return true;
}

void fps_blas_orthonormalize(double *rows, size_t count, size_t length)
{
    const struct fps_blas *blas = fps_blas_load(NULL);
    int m = (int)length, n = (int)count, info = 0, work_size = WORK_PER_ROW * n;
    fps_aligned double *reflections = fps_aligned_doubles(count);
    fps_aligned double *work = fps_aligned_doubles((size_t)work_size);
    blas->dgeqrf(&m, &n, rows, &m, reflections, work, &work_size, &info);
    blas->dorgqr(&m, &n, &n, rows, &m, reflections, work, &work_size, &info);
}
