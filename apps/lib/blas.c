#include "apps/lib/blas.h"

#include "apps/lib/blas_locking.h"
#include "common/os/machine.h"
#include "common/os/memory/out_of_memory.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#define LIBRARY "libopenblas.so.0"
#define MAX_THREADS_OPTION "MAX_THREADS="

enum {
    SERIAL_BUILD = 0, /* from openblas_get_parallel */
    MIN_BUFFERS = 50,
    RESERVED_BUFFERS = 2, /* that the library may hold between calls */
};

/* What OpenBLAS says of itself. */
struct queries {
    int (*openblas_get_parallel)(void);
    char *(*openblas_get_config)(void);
    char *(*openblas_get_corename)(void);
};

static _Thread_local const struct fps_blas *used;

/* The library would split a call among a thread for each core, and its results would depend on
 * their number. Its pthread build obeys the first variable, and its OpenMP build only the second.
 * Both are read as it loads. */
void fps_blas_keep_single_threaded(void)
{
    static const char *const variables[] = {"OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        if (g_strcmp0(g_getenv(variables[i]), "1") != 0)
            g_setenv(variables[i], "1", TRUE);
}

static bool find_symbols(void *library, struct fps_blas *blas, struct queries *queries)
{
#define FIND_ROUTINE(name, parameters, arguments)                                                  \
    if ((blas->name = dlsym(library, #name "_")) == NULL)                                          \
        return false;
    FPS_BLAS_ROUTINES(FIND_ROUTINE)
    return (queries->openblas_get_parallel = dlsym(library, "openblas_get_parallel")) != NULL &&
           (queries->openblas_get_config = dlsym(library, "openblas_get_config")) != NULL &&
           (queries->openblas_get_corename = dlsym(library, "openblas_get_corename")) != NULL;
}

/* The configuration starts with the name and the version. The build options after them do not
 * change what one thread computes. */
static char *describe(const struct queries *queries)
{
    g_auto(GStrv) words = g_strsplit(queries->openblas_get_config(), " ", 3);
    const char *version = g_strv_length(words) > 1 ? words[1] : "";
    return g_strdup_printf("OpenBLAS %s %s", version, queries->openblas_get_corename());
}

/* A call takes one buffer. The pool has two for each thread that the library was compiled for. */
static size_t max_calls(const struct queries *queries)
{
    const char *option = strstr(queries->openblas_get_config(), MAX_THREADS_OPTION);
    size_t threads =
        option != NULL ? g_ascii_strtoull(option + strlen(MAX_THREADS_OPTION), NULL, 10) : 1;
    size_t pool = MAX(2 * threads, MIN_BUFFERS) - RESERVED_BUFFERS;
    return MIN(pool, fps_machine_blas_buffers());
}

/* OpenBLAS tries for ever to map a buffer, and keeps those that it has. So under a limit on address
 * space it gets them all now, if they fit. */
static void map_buffers(void *library, size_t count)
{
    void *(*take)(int) = dlsym(library, "blas_memory_alloc");
    void (*release)(void *) = dlsym(library, "blas_memory_free");
    if (fps_machine_address_space_bytes() == UINT64_MAX || take == NULL || release == NULL)
        return;
    size_t size_bytes = count * FPS_BLAS_BUFFER_BYTES;
    void *probe = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (probe == MAP_FAILED)
        fps_out_of_memory("OpenBLAS needs %zu MiB more of address space", size_bytes >> 20);
    munmap(probe, size_bytes);
    g_autoptr(GPtrArray) buffers = g_ptr_array_new_full((guint)count, release);
    while (buffers->len < count)
        g_ptr_array_add(buffers, take(0));
}

static bool load(struct fps_blas *blas, GError **error)
{
    fps_blas_keep_single_threaded();
    struct queries queries;
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL || !find_symbols(library, blas, &queries))
        return fps_fail(error, FPS_FAILED, "cannot load OpenBLAS, which each worker needs: %s",
                        dlerror());
    blas->description = describe(&queries);
    bool pool_has_lock =
        queries.openblas_get_parallel() != SERIAL_BUILD || fps_blas_lock_buffer_pool(library);
    size_t calls = pool_has_lock ? max_calls(&queries) : 1;
    map_buffers(library, calls);
    fps_blas_limit_calls(blas, calls);
    return true;
}

const struct fps_blas *fps_blas_load(GError **error)
{
    static GMutex lock;
    static struct fps_blas blas;
    static bool loaded;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    loaded = loaded || load(&blas, error);
    used = loaded ? &blas : NULL;
    return used;
}

const struct fps_blas *fps_blas_take_use(void)
{
    return g_steal_pointer(&used);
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
