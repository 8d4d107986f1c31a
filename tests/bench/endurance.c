/* Checks for leaks: the memory and descriptors of daemons that have served many workers and jobs,
 * against what they held after a warm-up of the same kind. */
#include "tests/bench/support/two_servers.h"

#include <stdio.h>

enum {
    BURST_WORKERS = 200,
    BURSTS = 3,
    WARM_UP_JOBS = 500,
    JOBS = 500,
    DAEMONS = 3,
};

static const char *const names[DAEMONS] = {"coordinator", "shard server", "worker"};

struct footprint {
    double megabytes[DAEMONS], descriptors[DAEMONS];
};

static double count_descriptors(const test_process *daemon)
{
    g_autoptr(GDir) dir = g_dir_open(bench_format("/proc/%d/fd", test_process_id(daemon)), 0, NULL);
    double count = 0;
    while (g_dir_read_name(dir) != NULL)
        count++;
    return count;
}

/* A worker frees a run's session at its next heartbeat. */
static struct footprint measure(test_process *const daemons[DAEMONS])
{
    g_usleep(2 * G_TIME_SPAN_SECOND);
    struct footprint footprint;
    for (size_t d = 0; d < DAEMONS; d++) {
        const char *status =
            bench_read(bench_format("/proc/%d/status", test_process_id(daemons[d])));
        footprint.megabytes[d] = bench_number_after(status, "VmRSS:") * 1024 / 1e6;
        footprint.descriptors[d] = count_descriptors(daemons[d]);
    }
    return footprint;
}

static void compare(struct footprint after, struct footprint before)
{
    for (size_t d = 0; d < DAEMONS; d++) {
        bench_report(bench_format("%s: resident memory", names[d]), "MB", after.megabytes[d],
                     before.megabytes[d], 1.1);
        bench_report(bench_format("%s: descriptors", names[d]), "", after.descriptors[d],
                     before.descriptors[d], 1);
    }
}

static void run_jobs(unsigned count, unsigned workers)
{
    for (unsigned job = 0; job < count; job++)
        json_decref(two_servers_ctl("run", "job.json", "--output", "out", "--set",
                                    bench_format("min_workers=%u", workers), "--timeout", "600"));
}

/* A burst of workers joins and runs a job. Then half of them are killed, and half stop cleanly. */
static void run_burst(void)
{
    test_process *workers[BURST_WORKERS];
    for (unsigned w = 0; w < BURST_WORKERS; w++)
        workers[w] = two_servers_start_worker(bench_format("visitor%u", w), "1");
    run_jobs(1, BURST_WORKERS + 1);
    for (unsigned w = 0; w < BURST_WORKERS; w++)
        bench_stop(&workers[w], w % 2 == 0 ? SIGKILL : SIGTERM);
    BENCH_AWAIT(two_servers_number(NULL, "workers") == 1);
}

int main(void)
{
    bench_start("Memory and descriptors in the long run");
    json_decref(bench_flexpsctl(ARGV("generate", "graph", "--output", "graph.txt"), NULL));
    bench_write("job.json", "{\"app\": \"pagerank\", \"input\": {\"path\": \"graph.txt\"}, "
                            "\"iterations\": 5, \"units\": 256, \"checkpoint_seconds\": 0}");
    struct two_servers servers = {0};
    two_servers_start(&servers);
    test_process *daemons[DAEMONS] = {servers.coordinator, servers.shards,
                                      two_servers_start_worker("w1", "2")};

    run_jobs(WARM_UP_JOBS, 1);
    struct footprint before = measure(daemons);
    run_jobs(JOBS, 1);
    printf("after %d jobs, against after %d\n", WARM_UP_JOBS + JOBS, WARM_UP_JOBS);
    compare(measure(daemons), before);

    run_burst();
    before = measure(daemons);
    for (int burst = 0; burst < BURSTS; burst++)
        run_burst();
    printf("after %d crowds of %d workers have come, worked and gone, against after one\n",
           BURSTS + 1, BURST_WORKERS);
    compare(measure(daemons), before);
    bench_stop(&daemons[DAEMONS - 1], SIGTERM);
    two_servers_stop(&servers, SIGTERM);
    return 0;
}
