/* Memory and descriptors of daemons that have served many workers and jobs, against what they
 * held after a first helping of the same. */
#include "tests/bench/support/two_servers.h"

#include <stdio.h>

enum {
    CROWD = 200,
    WAVES = 3,
    FIRST_JOBS = 500,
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
        json_decref(pair_ctl("run", "job.json", "--output", "out", "--set",
                             bench_format("min_workers=%u", workers), "--timeout", "600"));
}

/* Half of them crash, and half say goodbye. */
static void run_wave(void)
{
    test_process *crowd[CROWD];
    for (unsigned w = 0; w < CROWD; w++)
        crowd[w] = pair_start_worker(bench_format("visitor%u", w), "1");
    run_jobs(1, CROWD + 1);
    for (unsigned w = 0; w < CROWD; w++)
        bench_stop(&crowd[w], w % 2 == 0 ? SIGKILL : SIGTERM);
    BENCH_AWAIT(pair_number(NULL, "workers") == 1);
}

int main(void)
{
    bench_start("Memory and descriptors in the long run");
    json_decref(bench_flexpsctl(ARGV("generate", "graph", "--output", "graph.txt"), NULL));
    bench_write("job.json", "{\"app\": \"pagerank\", \"input\": {\"path\": \"graph.txt\"}, "
                            "\"iterations\": 5, \"units\": 256, \"checkpoint_seconds\": 0}");
    struct pair pair = {0};
    pair_start(&pair);
    test_process *daemons[DAEMONS] = {pair.coordinator, pair.shards, pair_start_worker("w1", "2")};

    run_jobs(FIRST_JOBS, 1);
    struct footprint before = measure(daemons);
    run_jobs(JOBS, 1);
    printf("after %d jobs, against after %d\n", FIRST_JOBS + JOBS, FIRST_JOBS);
    compare(measure(daemons), before);

    run_wave();
    before = measure(daemons);
    for (int wave = 0; wave < WAVES; wave++)
        run_wave();
    printf("after %d crowds of %d workers have come, worked and gone, against after one\n",
           WAVES + 1, CROWD);
    compare(measure(daemons), before);
    bench_stop(&daemons[DAEMONS - 1], SIGTERM);
    pair_stop(&pair, SIGTERM);
    return 0;
}
