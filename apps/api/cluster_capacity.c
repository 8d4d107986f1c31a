#include "apps/api/cluster_capacity.h"

#include "apps/lib/blas.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/random.h"

#define LOCAL_LINK_BYTES_PER_SECOND 2e9
#define LOCAL_ROUND_TRIP_SECONDS 5e-5

enum {
    SIDE = 192,
    CELLS = 1 << 13,
};

struct benchmark {
    clockid_t clock;
    double seconds;
    struct fps_calibration *results; /* by thread */
};

static double measure_flops(clockid_t clock, double seconds)
{
    const struct fps_blas *blas = fps_blas_load(NULL);
    fps_aligned float *factor = fps_aligned_floats((size_t)SIDE * SIDE);
    fps_aligned float *product = fps_aligned_floats((size_t)SIDE * SIDE);
    struct fps_product shape = {SIDE, SIDE, SIDE, .alpha = 1};
    if (blas == NULL)
        return 0;
    fps_blas_multiply_floats(blas, shape, factor, factor, product);
    double began = fps_clock_seconds(clock), count = 0;
    for (; count == 0 || fps_clock_seconds(clock) - began < seconds; count++)
        fps_blas_multiply_floats(blas, shape, factor, factor, product);
    return count * 2 * SIDE * SIDE * SIDE / (fps_clock_seconds(clock) - began);
}

static double measure_scatter_rate(clockid_t clock, double seconds)
{
    g_autofree uint32_t *indices = g_new(uint32_t, CELLS);
    g_autofree double *cells = g_new0(double, CELLS);
    for (uint32_t i = 0; i < CELLS; i++)
        indices[i] = (uint32_t)(fps_mix64(i) % CELLS);
    double began = fps_clock_seconds(clock), count = 0;
    for (; count == 0 || fps_clock_seconds(clock) - began < seconds; count++)
        for (size_t i = 0; i < CELLS; i++)
            ((volatile double *)cells)[indices[i]] += count;
    return count * CELLS / (fps_clock_seconds(clock) - began);
}

static bool run_benchmark(void *context, size_t index, G_GNUC_UNUSED unsigned thread,
                          G_GNUC_UNUSED GError **error)
{
    const struct benchmark *benchmark = context;
    benchmark->results[index].flops = measure_flops(benchmark->clock, benchmark->seconds / 2);
    benchmark->results[index].scatter_rate =
        measure_scatter_rate(benchmark->clock, benchmark->seconds / 2);
    return true;
}

static struct fps_calibration calibrate(clockid_t clock, unsigned threads, double seconds)
{
    g_autofree struct fps_calibration *results = g_new0(struct fps_calibration, threads);
    struct fps_calibration total = {.link_bytes_per_second = LOCAL_LINK_BYTES_PER_SECOND,
                                    .round_trip_seconds = LOCAL_ROUND_TRIP_SECONDS};
    fps_blas_load(NULL);
    fps_parallel_for(threads, threads, run_benchmark, &(struct benchmark){clock, seconds, results},
                     NULL);
    for (unsigned t = 0; t < threads; t++) {
        total.flops += MAX(results[t].flops, results[t].scatter_rate);
        total.scatter_rate += results[t].scatter_rate;
    }
    return total;
}

/* Uses wall time, so that a CPU quota or a busy neighbour lowers the result. */
struct fps_calibration fps_calibrate(unsigned threads, double seconds)
{
    return calibrate(CLOCK_MONOTONIC, threads, seconds);
}

struct fps_calibration fps_calibrate_cpu(double seconds)
{
    return calibrate(CLOCK_THREAD_CPUTIME_ID, 1, seconds);
}

void fps_cluster_capacity_add(struct fps_cluster_capacity *cluster, unsigned threads,
                              uint64_t memory_bytes, struct fps_calibration calibration)
{
    bool is_first = cluster->workers++ == 0;
    cluster->threads += threads;
    cluster->memory_bytes = is_first ? memory_bytes : MIN(cluster->memory_bytes, memory_bytes);
    cluster->calibration.flops += calibration.flops;
    cluster->calibration.scatter_rate += calibration.scatter_rate;
    cluster->calibration.link_bytes_per_second =
        is_first
            ? calibration.link_bytes_per_second
            : MIN(cluster->calibration.link_bytes_per_second, calibration.link_bytes_per_second);
    cluster->calibration.round_trip_seconds =
        MAX(cluster->calibration.round_trip_seconds, calibration.round_trip_seconds);
}
