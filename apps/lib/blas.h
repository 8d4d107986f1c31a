/* BLAS and LAPACK routines from OpenBLAS, which is loaded by the first job that needs it, so that
 * no other process pays for it.
 *
 * It runs on the calling thread alone, and any number of threads may call it. Its kernels choose
 * their code paths by address, so results repeat only if arguments keep their 64-byte alignment. */
#pragma once

#include "common/base/error.h"

/* The Fortran interface: matrices are column-major, and all arguments are pointers. */
struct fps_blas {
    void (*ssyrk)(const char *uplo, const char *trans, const int *n, const int *k,
                  const float *alpha, const float *a, const int *lda, const float *beta, float *c,
                  const int *ldc);
    int (*spotrf)(const char *uplo, const int *n, float *a, const int *lda, int *info);
    void (*strsv)(const char *uplo, const char *trans, const char *diag, const int *n,
                  const float *a, const int *lda, float *x, const int *incx);
    void (*sgemm)(const char *transa, const char *transb, const int *m, const int *n, const int *k,
                  const float *alpha, const float *a, const int *lda, const float *b,
                  const int *ldb, const float *beta, float *c, const int *ldc);
    void (*dgemm)(const char *transa, const char *transb, const int *m, const int *n, const int *k,
                  const double *alpha, const double *a, const int *lda, const double *b,
                  const int *ldb, const double *beta, double *c, const int *ldc);
    void (*dsyrk)(const char *uplo, const char *trans, const int *n, const int *k,
                  const double *alpha, const double *a, const int *lda, const double *beta,
                  double *c, const int *ldc);
    int (*dpotrf)(const char *uplo, const int *n, double *a, const int *lda, int *info);
    void (*dpotrs)(const char *uplo, const int *n, const int *nrhs, const double *a, const int *lda,
                   double *b, const int *ldb, int *info, size_t uplo_length);
    void (*dsyevr)(const char *jobz, const char *range, const char *uplo, const int *n, double *a,
                   const int *lda, const double *vl, const double *vu, const int *il, const int *iu,
                   const double *abstol, int *m, double *w, double *z, const int *ldz, int *isuppz,
                   double *work, const int *lwork, int *iwork, const int *liwork, int *info,
                   size_t jobz_length, size_t range_length, size_t uplo_length);
    void (*dgeqrf)(const int *m, const int *n, double *a, const int *lda, double *tau, double *work,
                   const int *lwork, int *info);
    void (*dorgqr)(const int *m, const int *n, const int *k, double *a, const int *lda,
                   const double *tau, double *work, const int *lwork, int *info);
};

/* The result lasts as long as the process. Sets OPENBLAS_NUM_THREADS to 1 unless it is that
 * already, so a program whose other threads read the environment should set it at its start. */
const struct fps_blas *fps_blas_load(GError **error);

/* Sets OPENBLAS_NUM_THREADS to 1. A program with threads should call this before they start. */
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
    g_aligned_free(*(void **)variable);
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
