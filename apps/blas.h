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
};

/* The result lasts as long as the process. Sets OPENBLAS_NUM_THREADS to 1 unless it is that
 * already, so a program whose other threads read the environment should set it at its start. */
const struct fps_blas *fps_blas_load(GError **error);

/* It sets the environment, so a program with threads should call it before they start. */
void fps_blas_keep_single_threaded(void);
