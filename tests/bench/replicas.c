/* The round time of four replicas, beside that of one server. Fifteen sites train a network on
 * Fashion-MNIST over loopback tcp, and all processes share two cores. */
#include "tests/bench/support/fashion.h"

#include <signal.h>
#include <stdio.h>

enum {
    SITES = 15,
    MAX_REPLICAS = 4,
    REPEATS = 3,
    FIRST_PORT = 17411,
};

#define JOB                                                                                        \
    "{\"app\": \"mlp\", \"iterations\": 12, \"test\": {\"holdout_every\": 10}, "                   \
    "\"input\": {\"dataset\": \"d\", \"format\": \"idx\", \"scale\": 0.00392156862745098}, "       \
    "\"min_workers\": 15, \"aggregate\": {\"rule\": \"median\", \"faulty\": 3}}"

static test_process *daemon_of(const char *const *argv)
{
    return bench_daemon((struct test_launch){.argv = argv});
}

static const char *url_of(unsigned replica)
{
    return bench_format("tcp://127.0.0.1:%u", FIRST_PORT + 2 * replica);
}

static void add_member(const char *name, const char *role, const char *url)
{
    const char *key = bench_format("%s.key", name), *public_key = bench_format("%s.pub", key);
    if (!g_file_test(key, G_FILE_TEST_EXISTS))
        bench_run(ARGV("flexpsctl", "members", "key", key), NULL);
    bench_run(ARGV("flexpsctl", "members", "add", "members.json", name, public_key, "--role", role,
                   url != NULL ? "--url" : NULL, url),
              NULL);
}

/* The median of the job's rounds of training, but for the first, in which sites read their data. */
static double round_seconds(test_process **daemons, size_t count)
{
    g_autoptr(json_t) rounds = fps_json_from_lines(bench_read("job-out/rounds.jsonl"));
    struct bench_samples seconds = {0};
    for (size_t r = 1; r + 1 < json_array_size(rounds); r++)
        bench_add(&seconds, fps_json_number_at(json_array_get(rounds, r), "seconds"));
    while (count > 0)
        bench_stop(&daemons[--count], SIGTERM);
    bench_remove("state");
    return bench_median(&seconds);
}

static double run_federation(unsigned replicas, const char *candidates)
{
    test_process *daemons[MAX_REPLICAS + SITES];
    bench_remove("members.json");
    add_member("ada", "submitter", NULL);
    for (unsigned m = 0; m < replicas + SITES; m++)
        add_member(bench_format("m%u", m), m < replicas ? "replica" : "site",
                   m < replicas ? url_of(m) : NULL);
    for (unsigned m = 0; m < replicas + SITES; m++)
        daemons[m] = daemon_of(
            ARGV(m < replicas ? "flexps-server" : "flexps-worker", "--members", "members.json",
                 "--key", bench_format("m%u.key", m), "--state-dir", bench_format("state/m%u", m),
                 m < replicas ? NULL : "--dataset", bench_format("d=sites/w%u", m - replicas + 1)));
    json_decref(bench_flexpsctl(ARGV("run", "job.json", "--members", "members.json", "--key",
                                     "ada.key", "--set", candidates),
                                NULL));
    return round_seconds(daemons, replicas + SITES);
}

static double run_plain_server(void)
{
    test_process *daemons[1 + SITES] = {
        daemon_of(ARGV("flexps-server", "--listen", url_of(0), "--state-dir", "state"))};
    BENCH_AWAIT(g_file_test("state/worker.token", G_FILE_TEST_EXISTS));
    for (unsigned s = 1; s <= SITES; s++)
        daemons[s] = daemon_of(ARGV("flexps-worker", "--server", url_of(0), "--token-file",
                                    "state/worker.token", "--threads", "1", "--cache-dir",
                                    bench_format("state/w%u", s), "--dataset",
                                    bench_format("d=sites/w%u", s)));
    json_decref(bench_flexpsctl(
        ARGV("run", "job.json", "--server", url_of(0), "--token-file", "state/user.token"), NULL));
    return round_seconds(daemons, 1 + SITES);
}

int main(void)
{
    bench_start("Replicas");
    if (fashion_folder() == NULL)
        bench_die("set FASHION_MNIST to the folder of its four files");
    fashion_partition(SITES, fashion_at_random);
    bench_write("job.json", JOB);
    const char *const settings[] = {"federation.candidates=null",
                                    "federation.candidates=[\"clipped\"]"};
    struct bench_samples plain = {0}, one[2] = {0}, four[2] = {0};
    for (int rep = 0; rep < REPEATS; rep++) {
        bench_add(&plain, run_plain_server());
        for (size_t i = 0; i < 2; i++) {
            bench_add(&one[i], run_federation(1, settings[i]));
            bench_add(&four[i], run_federation(MAX_REPLICAS, settings[i]));
        }
    }
    double alone = bench_median(&plain), fewest = bench_median(&four[0]),
           more = bench_median(&four[1]);
    bench_report("one rule: four replicas, one replica", "s", fewest, bench_median(&one[0]), 2);
    bench_report("two rules: four replicas, one replica", "s", more, bench_median(&one[1]), 2);
    bench_report("one rule: four replicas, a plain server", "s", fewest, alone, 2);
    bench_report("two rules: four replicas, a plain server with one", "s", more, alone, 2);
    return 0;
}
