#include "apps/blas.h"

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
