/* Debian's three builds of OpenBLAS give the same right results on any number of threads. */
#include "tests/support/system/cluster.h"

#include "apps/lib/blas_locking.h"
#include "common/base/parallel.h"

#include <dlfcn.h>
#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>

static const char *const builds[] = {"pthread", "openmp", "serial"};

enum {
    BUILDS = G_N_ELEMENTS(builds),
    SERIAL = 2,
    SIDE = 48,
    CELLS = SIDE * SIDE,
    THREADS = 8,
    MANY_THREADS = 256, /* more than the library has buffers for */
    CALLS = 2000,
};

/* The folder of a build that is unpacked under $FLEXPS_TEST_OPENBLAS or installed, or NULL. */
static const char *find_build(const char *build)
{
    const char *roots[] = {g_getenv("FLEXPS_TEST_OPENBLAS"), ""}, *folder = NULL;
    for (size_t i = roots[0] == NULL; folder == NULL && i < G_N_ELEMENTS(roots); i++) {
        glob_t found = {0};
        if (glob(test_format("%s/usr/lib/*/openblas-%s/libopenblas.so.0", roots[i], build), 0, NULL,
                 &found) == 0) {
            g_autofree char *parent = g_path_get_dirname(found.gl_pathv[0]);
            folder = test_format("%s", parent);
        }
        globfree(&found);
    }
    return folder;
}

static const struct test_skip *lacks_build(const char *build)
{
    return find_build(build) == NULL
               ? test_skip_new("package", "libopenblas0-%s is not installed", build)
               : NULL;
}

/* fps_blas_load then finds this build under the library's name. */
static void *open_build(const char *build)
{
    fps_blas_keep_single_threaded();
    void *library = dlopen(test_format("%s/libopenblas.so.0", find_build(build)), RTLD_LAZY);
    ck_assert_ptr_nonnull(library);
    return library;
}

static pthread_barrier_t start;

/* With every cell of A equal to x, every cell of the lower triangle of AᵀA is SIDE × x², exactly.
 */
static bool check_gram_matrices(void *blas, size_t index, G_GNUC_UNUSED unsigned thread,
                                GError **error)
{
    fps_aligned float *a = fps_aligned_floats(CELLS), *gram = fps_aligned_floats(CELLS);
    float x = (float)index + 1;
    const int side = SIDE;
    for (size_t i = 0; i < CELLS; i++)
        a[i] = x;
    pthread_barrier_wait(&start);
    for (int call = 0; call < CALLS; call++) {
        ((const struct fps_blas *)blas)
            ->ssyrk("U", "N", &side, &side, &(float){1}, a, &side, &(float){0}, gram, &side);
        for (size_t row = 0; row < SIDE; row++)
            if (gram[row * SIDE + row / 2] != SIDE * x * x)
                return fps_fail(error, FPS_FAILED, "call %d gave a wrong product", call);
    }
    return true;
}

static void assert_threads_do_not_disturb_each_other(struct fps_blas blas, unsigned threads)
{
    g_autoptr(GError) error = NULL;
    pthread_barrier_init(&start, NULL, threads);
    assert_ok(fps_parallel_for(threads, threads, check_gram_matrices, &blas, &error), error);
}

START_TEST(many_threads_may_call_at_once)
{
    open_build(builds[_i]);
    assert_threads_do_not_disturb_each_other(*fps_blas_load(NULL), MANY_THREADS);
}
END_TEST

START_TEST(a_lock_on_its_pool_lets_the_serial_build_compute_in_parallel)
{
    void *library = open_build(builds[SERIAL]);
    struct fps_blas blas = {.ssyrk = dlsym(library, "ssyrk_")};
    ck_assert(fps_blas_lock_buffer_pool(library));
    assert_threads_do_not_disturb_each_other(blas, THREADS);
}
END_TEST

START_TEST(routines_that_take_turns_are_safe_without_a_lock_on_the_pool)
{
    struct fps_blas blas = {.ssyrk = dlsym(open_build(builds[SERIAL]), "ssyrk_")};
    fps_blas_limit_calls(&blas, 1);
    assert_threads_do_not_disturb_each_other(blas, THREADS);
}
END_TEST

static atomic_uint running;

static void count_call(G_GNUC_UNUSED const char *uplo, G_GNUC_UNUSED const int *n,
                       G_GNUC_UNUSED float *a, G_GNUC_UNUSED const int *lda, int *info)
{
    *info = (int)++running;
    g_usleep(100);
    running--;
}

static bool check_calls_at_once(void *blas, G_GNUC_UNUSED size_t index,
                                G_GNUC_UNUSED unsigned thread, GError **error)
{
    int at_once = 0;
    ((const struct fps_blas *)blas)->spotrf("L", NULL, NULL, NULL, &at_once);
    return (at_once >= 1 && at_once <= 3) || fps_fail(error, FPS_FAILED, "%d at once", at_once);
}

START_TEST(no_more_calls_run_at_once_than_the_limit)
{
    struct fps_blas blas = {.spotrf = count_call};
    fps_blas_limit_calls(&blas, 3);
    g_autoptr(GError) error = NULL;
    assert_ok(fps_parallel_for(200, THREADS, check_calls_at_once, &blas, &error), error);
}
END_TEST

/* Its products are large enough for OpenBLAS to split them among threads. */
static void write_job(void)
{
    command_run(0, "flexpsctl generate table --output table.csv --features 100 --records 1500");
    test_write("job.json", "{\"app\": \"mlp\", \"input\": {\"path\": \"table.csv\"}, \"units\": 4,"
                           " \"iterations\": 2, \"params\": {\"hidden\": [200], \"batch\": 256}}");
}

static const char *digest_with(const char *build, unsigned threads)
{
    return summary_digest(system_json(
        command_run(0,
                    "LD_LIBRARY_PATH=%s OMP_NUM_THREADS=%u OPENBLAS_NUM_THREADS=%u flexpsctl run "
                    "job.json --local --threads %u --json",
                    find_build(build), threads, threads, threads)
            ->out));
}

START_TEST(a_model_depends_on_neither_the_build_nor_its_threads)
{
    write_job();
    ck_assert_str_eq(digest_with(builds[_i], 3), digest_with(builds[0], 1));
}
END_TEST

/* flexpsctl passes its own environment on to a local run's workers, so this starts one by hand. */
START_TEST(a_worker_ignores_the_openmp_threads_of_its_environment)
{
    write_job();
    struct cluster cluster = cluster_start(0, NULL);
    command_start(
        "LD_LIBRARY_PATH=%s OMP_NUM_THREADS=3 flexps-worker --server %s --cache-dir cache",
        find_build("openmp"), cluster.url);
    ck_assert_str_eq(cluster_digest(&cluster, "job.json"), digest_with("openmp", 1));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("blas");
    TCase *calls = test_case(suite, "calls"), *jobs = system_case(suite, "jobs");
    for (int i = 0; i < BUILDS; i++) {
        const struct test_skip *lack = lacks_build(builds[i]);
        test_add_loop_unless(lack, calls, many_threads_may_call_at_once, i, i + 1);
        test_add_loop_unless(lack != NULL ? lack : lacks_build(builds[0]), jobs,
                             a_model_depends_on_neither_the_build_nor_its_threads, i, i + 1);
    }
    tcase_add_test(calls, no_more_calls_run_at_once_than_the_limit);
    test_add_unless(lacks_build("serial"), calls,
                    a_lock_on_its_pool_lets_the_serial_build_compute_in_parallel);
    test_add_unless(lacks_build("serial"), calls,
                    routines_that_take_turns_are_safe_without_a_lock_on_the_pool);
    test_add_unless(lacks_build("openmp"), jobs,
                    a_worker_ignores_the_openmp_threads_of_its_environment);
    return suite;
}
