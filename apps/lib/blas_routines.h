/* The routines of BLAS and LAPACK that flexps calls, as X(name, parameters, arguments). This is the
 * Fortran interface: matrices are column-major, and all arguments are pointers. */
#pragma once

/* clang-format off */
#define FPS_BLAS_ROUTINES(X)                                                                       \
    X(sgemm,                                                                                       \
      (const char *transa, const char *transb, const int *m, const int *n, const int *k,           \
       const float *alpha, const float *a, const int *lda, const float *b, const int *ldb,         \
       const float *beta, float *c, const int *ldc),                                               \
      (transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc))                              \
    X(dgemm,                                                                                       \
      (const char *transa, const char *transb, const int *m, const int *n, const int *k,           \
       const double *alpha, const double *a, const int *lda, const double *b, const int *ldb,      \
       const double *beta, double *c, const int *ldc),                                             \
      (transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc))                              \
    X(ssyrk,                                                                                       \
      (const char *uplo, const char *trans, const int *n, const int *k, const float *alpha,        \
       const float *a, const int *lda, const float *beta, float *c, const int *ldc),               \
      (uplo, trans, n, k, alpha, a, lda, beta, c, ldc))                                            \
    X(dsyrk,                                                                                       \
      (const char *uplo, const char *trans, const int *n, const int *k, const double *alpha,       \
       const double *a, const int *lda, const double *beta, double *c, const int *ldc),            \
      (uplo, trans, n, k, alpha, a, lda, beta, c, ldc))                                            \
    X(strsv,                                                                                       \
      (const char *uplo, const char *trans, const char *diag, const int *n, const float *a,        \
       const int *lda, float *x, const int *incx),                                                 \
      (uplo, trans, diag, n, a, lda, x, incx))                                                     \
    X(spotrf,                                                                                      \
      (const char *uplo, const int *n, float *a, const int *lda, int *info),                       \
      (uplo, n, a, lda, info))                                                                     \
    X(dpotrf,                                                                                      \
      (const char *uplo, const int *n, double *a, const int *lda, int *info),                      \
      (uplo, n, a, lda, info))                                                                     \
    X(dpotrs,                                                                                      \
      (const char *uplo, const int *n, const int *nrhs, const double *a, const int *lda,           \
       double *b, const int *ldb, int *info, size_t uplo_length),                                  \
      (uplo, n, nrhs, a, lda, b, ldb, info, uplo_length))                                          \
    X(dsyevr,                                                                                      \
      (const char *jobz, const char *range, const char *uplo, const int *n, double *a,             \
       const int *lda, const double *vl, const double *vu, const int *il, const int *iu,           \
       const double *abstol, int *m, double *w, double *z, const int *ldz, int *isuppz,            \
       double *work, const int *lwork, int *iwork, const int *liwork, int *info,                   \
       size_t jobz_length, size_t range_length, size_t uplo_length),                               \
      (jobz, range, uplo, n, a, lda, vl, vu, il, iu, abstol, m, w, z, ldz, isuppz, work, lwork,    \
       iwork, liwork, info, jobz_length, range_length, uplo_length))                               \
    X(dgeqrf,                                                                                      \
      (const int *m, const int *n, double *a, const int *lda, double *tau, double *work,           \
       const int *lwork, int *info),                                                               \
      (m, n, a, lda, tau, work, lwork, info))                                                      \
    X(dorgqr,                                                                                      \
      (const int *m, const int *n, const int *k, double *a, const int *lda, const double *tau,     \
       double *work, const int *lwork, int *info),                                                 \
      (m, n, k, a, lda, tau, work, lwork, info))
/* clang-format on */
