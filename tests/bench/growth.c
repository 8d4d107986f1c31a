/* Time for an iteration and peak memory at ten times the input, in which the parameters
 * grow tenfold too. Sizes take turns. */
#include "tests/bench/support/bench.h"

#define RUN(job)                                                                                   \
    "run", (job), "--local", "--state-dir", "state", "--plugin-dir", bench_build_path("plugins")

enum {
    REPEATS = 3
};

static const struct workload {
    const char *name;
    const char *members;       /* of its job file */
    const char *generators[2]; /* for `flexpsctl generate` */
} workloads[] = {
    {"mf",
     "\"app\": \"mf\", \"iterations\": 4",
     {"ratings --users 10000 --items 2000 --ratings 1000000",
      "ratings --users 100000 --items 20000 --ratings 10000000"}},
    {"lda",
     "\"app\": \"lda\", \"iterations\": 10, \"params\": {\"topics\": 50}",
     {"corpus --documents 10000 --words 5000", "corpus --documents 100000 --words 50000"}},
    {"plugin",
     "\"app\": \"plugin\", \"iterations\": 5, \"params\": {\"name\": \"labels\", \"stop_early\": "
     "false}",
     {"ratings --users 20000 --items 20000 --ratings 1000000",
      "ratings --users 200000 --items 200000 --ratings 10000000"}},
};

static const char *make_job(const struct workload *workload, size_t size)
{
    g_auto(GStrv) arguments = g_strsplit(
        bench_format("generate %s --output %zu.txt", workload->generators[size], size), " ", -1);
    json_decref(bench_flexpsctl((const char *const *)arguments, NULL));
    const char *job = bench_format("%zu.json", size);
    bench_write(job,
                bench_format("{%s, \"input\": {\"path\": \"%zu.txt\"}}", workload->members, size));
    return job;
}

static void measure(const struct workload *workload)
{
    const char *jobs[] = {make_job(workload, 0), make_job(workload, 1)};
    double peaks[2];
    for (size_t size = 0; size < 2; size++)
        peaks[size] = bench_peak_bytes(ARGV("flexpsctl", RUN(jobs[size]))) / 1e6;
    struct bench_samples times[2] = {0};
    for (size_t rep = 0; rep < 2 * (size_t)REPEATS; rep++) {
        g_autoptr(json_t) summary = bench_flexpsctl(ARGV(RUN(jobs[rep % 2])), NULL);
        bench_add(&times[rep % 2], 1e3 * fps_json_number_at(summary, "seconds.train") /
                                       fps_json_number_at(summary, "iterations"));
    }
    bench_report(bench_format("%s: an iteration", workload->name), "ms", bench_median(&times[1]),
                 bench_median(&times[0]), 12);
    bench_report(bench_format("%s: peak memory of all processes", workload->name), "MB", peaks[1],
                 peaks[0], 12);
    bench_remove("state");
}

int main(void)
{
    bench_start("Ten times the input, against the input");
    for (size_t i = 0; i < G_N_ELEMENTS(workloads); i++)
        measure(&workloads[i]);
    return 0;
}
