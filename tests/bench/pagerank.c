/* PageRank beside GAP's pr_spmv, or beside a plain CSR loop if $GAP is unset; and the
 * cost of a round that has nothing to compute. Peer and flexps take turns. */
#include "tests/bench/support/bench.h"

#include <stdio.h>
#include <unistd.h>

#define RUN "run", "job.json", "--local", "--state-dir", "state"

enum {
    REPEATS = 5,
    ITERATIONS = 20,
};

/* Returns the wall seconds, and adds a sample of the milliseconds of an iteration. */
static double run_peer(const char *gap, struct bench_samples *iteration)
{
    const char *output = NULL;
    double seconds =
        gap != NULL
            ? bench_run(ARGV(gap, "-f", "graph.el", "-i", "20", "-t", "0", "-n", "1"), &output)
            : bench_run(ARGV("csr", "graph.el", "20"), &output);
    bench_add(iteration, 1e3 * bench_number_after(output, "Trial Time:") / ITERATIONS);
    return seconds;
}

static double run_flexps(struct bench_samples *iteration)
{
    double seconds = 0;
    g_autoptr(json_t) summary = bench_flexpsctl(ARGV(RUN), &seconds);
    if (fps_json_number_at(summary, "iterations") != ITERATIONS)
        bench_die("the job did not run every iteration");
    bench_add(iteration, 1e3 * fps_json_number_at(summary, "seconds.train") / ITERATIONS);
    return seconds;
}

static void compare_with_peer(void)
{
    const char *gap = bench_env_path("GAP");
    g_autoptr(json_t) graph =
        bench_flexpsctl(ARGV("generate", "graph", "--scale", "20", "--output", "graph.el"), NULL);
    double arcs = fps_json_number_at(graph, "records");
    bench_write("job.json", "{\"app\": \"pagerank\", \"input\": {\"path\": \"graph.el\"}, "
                            "\"iterations\": 20, \"params\": {\"tolerance\": 0}}");
    sync();
    printf("%.0f arcs, %d iterations, against %s; medians of %d turns\n", arcs, ITERATIONS,
           gap != NULL ? "GAP pr_spmv" : "a plain CSR loop", REPEATS);

    struct bench_samples peer_whole = {0}, peer_iteration = {0}, first = {0}, repeat = {0},
                         iteration = {0};
    for (int rep = 0; rep < REPEATS; rep++) {
        bench_add(&peer_whole, run_peer(gap, &peer_iteration));
        bench_add(&first, run_flexps(&iteration));
        bench_add(&repeat, run_flexps(&iteration));
        bench_remove("state");
        bench_remove("job-out");
    }
    double peer_seconds = bench_median(&peer_whole);
    bench_report("an iteration, network included", "ms", bench_median(&iteration),
                 bench_median(&peer_iteration), 1);
    bench_report("whole process, first run", "s", bench_median(&first), peer_seconds, 1);
    bench_report("whole process, repeated", "s", bench_median(&repeat), peer_seconds, 0.3);
    bench_report("peak bytes of all processes for each arc", "M",
                 bench_peak_bytes(ARGV("flexpsctl", RUN)) / 1e6, arcs / 1e6, 24);
}

/* Each of two workers has one vertex, and still pulls, pushes and reports. */
static void time_empty_rounds(void)
{
    bench_write("pair.txt", "1 2\n2 1\n");
    bench_write("job.json",
                "{\"app\": \"pagerank\", \"input\": {\"path\": \"pair.txt\"}, \"iterations\": "
                "2000, \"balance\": \"static\", \"params\": {\"tolerance\": 0}}");
    g_autoptr(test_process) echo = test_process_start(
        &(struct test_launch){.argv = ARGV("echo_nng", "serve", "ipc://echo")}, NULL);
    if (echo == NULL)
        bench_die("cannot start echo_nng");
    struct bench_samples trips = {0}, rounds = {0};
    for (int rep = 0; rep < REPEATS; rep++) {
        const char *output = NULL;
        bench_run(ARGV("echo_nng", "time", "ipc://echo"), &output);
        bench_add(&trips, 1e6 * bench_number_after(output, "Trip:"));
        g_autoptr(json_t) summary = bench_flexpsctl(ARGV(RUN, "--workers", "2"), NULL);
        bench_add(&rounds, 1e6 * fps_json_number_at(summary, "seconds.train") /
                               fps_json_number_at(summary, "rounds"));
    }
    bench_report("an empty round, in raw nng round trips", "us", bench_median(&rounds),
                 bench_median(&trips), 10);
}

int main(void)
{
    bench_start("PageRank on two cores");
    compare_with_peer();
    time_empty_rounds();
    return 0;
}
