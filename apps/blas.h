/* OpenBLAS, loaded by the first job that needs it, so that no other process pays for it.
 *
 * It runs on the calling thread alone, and any number of threads may call it. Its kernels choose
 * their paths by address, so results repeat only if arguments keep their 64-byte alignment. */
#pragma once

#include "common/error.h"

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
};

/* The result lasts as long as the process. Sets OPENBLAS_NUM_THREADS to 1 unless it is that
 * already, so a program whose other threads read the environment should set it at its start. */
const struct fps_blas *fps_blas_load(GError **error);

/* It sets the environment, so a program with threads should call it before they start. */
void fps_blas_keep_single_threaded(void);

/* C = alpha × A B + beta × C, for row-major matrices without gaps. C has `rows` × `columns` cells.
 * A factor that is flipped is stored as its transpose. */
struct fps_product {
    size_t rows, columns, depth;
    bool flip_a, flip_b;
    double alpha, beta;
};

void fps_blas_multiply_floats(const struct fps_blas *blas, struct fps_product product,
                              const float *a, const float *b, float *c);
void fps_blas_multiply_doubles(const struct fps_blas *blas, struct fps_product product,
                               const double *a, const double *b, double *c);
