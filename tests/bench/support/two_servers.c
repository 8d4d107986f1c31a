#include "tests/bench/support/two_servers.h"

static bool is_complete(void)
{
    g_autoptr(json_t) status = pair_ctl("status");
    const json_t *shards = json_array_get(fps_json_at(status, "servers"), 1);
    return strcmp(fps_json_text_at(shards, "state"), "ready") == 0;
}

void pair_start(struct pair *pair)
{
    if (pair->coordinator == NULL)
        pair->coordinator = bench_daemon((struct test_launch){
            ARGV("flexps-server", "--listen", PAIR_URL, "--state-dir", "state"),
            .err_path = "server.log"});
    if (pair->shards == NULL)
        pair->shards = bench_daemon((struct test_launch){
            ARGV("flexps-server", "--join", PAIR_URL, "--listen", "ipc://shards.sock"),
            .err_path = "shards.log"});
    BENCH_AWAIT(is_complete());
}

void pair_stop(struct pair *pair, int signal_number)
{
    bench_stop(&pair->coordinator, signal_number);
    bench_stop(&pair->shards, signal_number);
}

test_process *pair_start_worker(const char *name, const char *threads)
{
    return bench_daemon(
        (struct test_launch){ARGV("flexps-worker", "--server", PAIR_URL, "--name", name,
                                  "--threads", threads, "--cache-dir", "cache"),
                             .err_path = "worker.log"});
}

double pair_number(const char *job, const char *path)
{
    g_autoptr(json_t) document = job != NULL ? pair_ctl("show", job) : pair_ctl("status");
    if (*fps_json_text_at(document, "error") != '\0')
        bench_die("%s failed: %s", job, fps_json_text_at(document, "error"));
    return fps_json_number_at(document, path);
}
