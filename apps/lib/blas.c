#include "apps/lib/blas.h"

#include <dlfcn.h>

#define LIBRARY "libopenblas.so.0"
#define THREADS_VARIABLE "OPENBLAS_NUM_THREADS"

void fps_blas_keep_single_threaded(void)
{
    /* The library starts a thread for each core as it loads, and only this stops it. */
    if (g_strcmp0(g_getenv(THREADS_VARIABLE), "1") != 0)
        g_setenv(THREADS_VARIABLE, "1", TRUE);
}

static bool load(struct fps_blas *blas, GError **error)
{
    fps_blas_keep_single_threaded();
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    return (library != NULL && (blas->ssyrk = dlsym(library, "ssyrk_")) != NULL &&
            (blas->spotrf = dlsym(library, "spotrf_")) != NULL &&
            (blas->sgemm = dlsym(library, "sgemm_")) != NULL &&
            (blas->dgemm = dlsym(library, "dgemm_")) != NULL &&
            (blas->dsyrk = dlsym(library, "dsyrk_")) != NULL &&
            (blas->dpotrf = dlsym(library, "dpotrf_")) != NULL &&
            (blas->dpotrs = dlsym(library, "dpotrs_")) != NULL &&
            (blas->dsyevr = dlsym(library, "dsyevr_")) != NULL &&
            (blas->dgeqrf = dlsym(library, "dgeqrf_")) != NULL &&
            (blas->dorgqr = dlsym(library, "dorgqr_")) != NULL &&
            (blas->strsv = dlsym(library, "strsv_")) != NULL) ||
           fps_fail(error, FPS_FAILED, "cannot load OpenBLAS, which each worker needs: %s",
                    dlerror());
}

const struct fps_blas *fps_blas_load(GError **error)
{
    static GMutex lock;
    static struct fps_blas blas;
    static bool loaded;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    loaded = loaded || load(&blas, error);
    return loaded ? &blas : NULL;
}

/* A row-major matrix is its transpose in column-major order, so Fortran computes Cᵀ = Bᵀ Aᵀ. */
struct layout {
    const char *trans_a, *trans_b;
    int rows, columns, depth, stride_a, stride_b;
};

static struct layout layout_of(const struct fps_product *p)
{
    return (struct layout){p->transpose_a ? "T" : "N",
                           p->transpose_b ? "T" : "N",
                           (int)p->rows,
                           (int)p->columns,
                           (int)p->depth,
                           (int)MAX(p->transpose_a ? p->rows : p->depth, 1),
                           (int)MAX(p->transpose_b ? p->depth : p->columns, 1)};
}

void fps_blas_multiply_floats(const struct fps_blas *blas, struct fps_product product,
                              const float *a, const float *b, float *c)
{
    struct layout l = layout_of(&product);
    float alpha = (float)product.alpha, beta = (float)product.beta;
    blas->sgemm(l.trans_b, l.trans_a, &l.columns, &l.rows, &l.depth, &alpha, b, &l.stride_b, a,
                &l.stride_a, &beta, c, &l.columns);
}

void fps_blas_multiply_doubles(const struct fps_blas *blas, struct fps_product product,
                               const double *a, const double *b, double *c)
{
    struct layout l = layout_of(&product);
    blas->dgemm(l.trans_b, l.trans_a, &l.columns, &l.rows, &l.depth, &product.alpha, b, &l.stride_b,
                a, &l.stride_a, &product.beta, c, &l.columns);
}
