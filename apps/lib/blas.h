/* BLAS and LAPACK routines from OpenBLAS, which is loaded by the first job that needs it, so that
 * no other process pays for it.
 *
 * It runs on the calling thread alone, and any number of threads may call it. Its kernels choose
 * their code paths by address, so results repeat only if arguments keep their 64-byte alignment. */
#pragma once

#include "apps/lib/aligned.h"
#include "apps/lib/blas_routines.h"
#include "common/base/error.h"

struct fps_blas {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `parameters` has its own */
#define FPS_BLAS_MEMBER(name, parameters, arguments) void(*name) parameters;
    FPS_BLAS_ROUTINES(FPS_BLAS_MEMBER)
    /* The version and the kernels, as in "OpenBLAS 0.3.21 Haswell". Two libraries that differ in
     * either may round differently. */
    char *description;
};

/* The result lasts as long as the process. Calls fps_blas_keep_single_threaded. */
const struct fps_blas *fps_blas_load(GError **error);

/* The library, if the calling thread has asked fps_blas_load for it since its last call of this
 * function, or else NULL. A worker learns in this way whether a job uses the library. */
const struct fps_blas *fps_blas_take_use(void);

/* Sets OPENBLAS_NUM_THREADS and OMP_NUM_THREADS to 1, unless they are that already. A program with
 * threads should call this before they start, since they may read the environment. */
void fps_blas_keep_single_threaded(void);

/* C = alpha × A B + beta × C, for row-major matrices without padding. C has `rows` × `columns`
 * cells. With `transpose_a` or `transpose_b`, that factor is stored as its transpose. */
struct fps_product {
    size_t rows, columns, depth;
    bool transpose_a, transpose_b;
    double alpha, beta;
};

void fps_blas_multiply_floats(const struct fps_blas *blas, struct fps_product product,
                              const float *a, const float *b, float *c);
void fps_blas_multiply_doubles(const struct fps_blas *blas, struct fps_product product,
                               const double *a, const double *b, double *c);

/* Zeroed arrays, 64-byte aligned for OpenBLAS. A variable that is declared `fps_aligned` frees its
 * array when it goes out of scope. */
float *fps_aligned_floats(size_t count);
double *fps_aligned_doubles(size_t count);

static inline void fps_aligned_clear(void *variable)
{
    fps_aligned_free(*(void **)variable);
}
#define fps_aligned __attribute__((cleanup(fps_aligned_clear)))

/* The rest need the library to have been loaded. Matrices are row-major and square, unless said
 * otherwise, and only the lower triangle of a symmetric one is used. */

/* The rows from `top` up to `end` of a symmetric matrix, each of which has `end` cells. */
struct fps_row_panel {
    size_t side, top, end;
};

/* Adds a panel of AᵀA to `rows`, where A has `count` rows. */
void fps_blas_add_gram_floats(const float *a, size_t count, struct fps_row_panel panel,
                              float *rows);
void fps_blas_add_gram_doubles(const double *a, size_t count, struct fps_row_panel panel,
                               double *rows);

/* Replaces a matrix with its Cholesky factor. False if it is not positive definite. */
bool fps_blas_cholesky(double *matrix, size_t side);

/* Solves M x = v in place for each of the `count` rows v of `vectors`, given M's Cholesky
 * factor. */
void fps_blas_cholesky_solve(const double *factor, size_t side, double *vectors, size_t count);

/* The `count` largest eigenvalues, descending, with a row of `vectors` for each. Overwrites
 * `matrix`. */
bool fps_blas_eigenvectors(double *matrix, size_t side, size_t count, double *values,
                           double *vectors, GError **error);

/* Replaces `count` rows with orthonormal ones that span them. */
void fps_blas_orthonormalize(double *rows, size_t count, size_t length);
