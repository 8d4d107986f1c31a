/* What `flexpsctl check` says that a job takes, over the peak resident sizes of a server and a lone
 * worker that run it. Each job gets new daemons. An argument picks the jobs whose names start with
 * it. */
#include "tests/bench/support/bench.h"
#include "tests/support/data/memory_jobs.h"

#include <signal.h>
#include <stdio.h>

#define URL "ipc://server.sock"

static json_t *run_words(const char *words)
{
    g_auto(GStrv) arguments = g_strsplit(words, " ", -1);
    return bench_flexpsctl((const char *const *)arguments, NULL);
}

static test_process *start_worker(const struct memory_job *job, unsigned threads)
{
    return bench_daemon((struct test_launch){
        ARGV("flexps-worker", "--server", URL, "--threads", bench_format("%u", threads),
             "--cache-dir", "state/cache", "--plugin-dir", bench_build_path("plugins"), "--name",
             "site", job->is_federated ? "--dataset" : NULL,
             bench_format("data=%s", MEMORY_JOB_INPUT)),
        .err_path = "worker.log"});
}

static void print_ratio(const json_t *report, const char *key, const test_process *daemon)
{
    double estimate_bytes = fps_json_number_at(fps_json_at(report, "memory_bytes"), key);
    double peak_bytes = bench_peak_resident_bytes(daemon);
    printf("  %8.0f %8.0f %5.2f%s", estimate_bytes / 1e6, peak_bytes / 1e6,
           estimate_bytes / peak_bytes, estimate_bytes < peak_bytes ? "!" : " ");
}

static void measure(const struct memory_job *job, unsigned threads)
{
    g_autoptr(json_t) report =
        run_words(bench_format("check job.json --threads %u%s", threads,
                               job->is_federated ? " --dataset site=" MEMORY_JOB_INPUT : ""));
    test_process *server = bench_daemon((struct test_launch){
        ARGV("flexps-server", "--listen", URL, "--state-dir", "state"), .err_path = "server.log"});
    BENCH_AWAIT(g_file_test("server.sock", G_FILE_TEST_EXISTS));
    test_process *worker = start_worker(job, threads);
    json_decref(run_words("run job.json --output state/out --server " URL));
    printf("%-20s %7u", job->name, threads);
    print_ratio(report, "lone_worker", worker);
    print_ratio(report, "server", server);
    printf("\n");
    fflush(stdout);
    bench_stop(&worker, SIGTERM);
    bench_stop(&server, SIGTERM);
    bench_remove("state");
}

static void measure_all(const struct memory_job *jobs, const char *prefix)
{
    for (const struct memory_job *job = jobs; job->name != NULL; job++) {
        if (!g_str_has_prefix(job->name, prefix))
            continue;
        g_autofree char *text = memory_job_text(job);
        bench_write("job.json", text);
        json_decref(
            run_words(bench_format("generate %s --output " MEMORY_JOB_INPUT, job->generator)));
        measure(job, 1);
        measure(job, 4);
    }
}

int main(int argc, char **argv)
{
    const char *prefix = argc > 1 ? argv[1] : "";
    bench_start("Memory estimates, in MB, against peak resident sizes; \"!\" marks a broken bound");
    printf("%-20s %7s  %8s %8s %5s   %8s %8s %5s\n", "job", "threads", "worker", "peak", "ratio",
           "server", "peak", "ratio");
    measure_all(memory_app_jobs, prefix);
    measure_all(memory_factor_jobs, prefix);
    measure_all(memory_learner_jobs, prefix);
    measure_all(memory_further_jobs, prefix);
    return 0;
}
