#include "tests/bench/support/two_servers.h"

static bool is_complete(void)
{
    g_autoptr(json_t) status = two_servers_ctl("status");
    const json_t *shards = json_array_get(fps_json_at(status, "servers"), 1);
    return strcmp(fps_json_text_at(shards, "state"), "ready") == 0;
}

test_process *two_servers_start_coordinator(void)
{
    return bench_daemon((struct test_launch){
        ARGV("flexps-server", "--listen", TWO_SERVERS_URL, "--state-dir", "state"),
        .err_path = "server.log"});
}

void two_servers_start(struct two_servers *servers)
{
    if (servers->coordinator == NULL)
        servers->coordinator = two_servers_start_coordinator();
    if (servers->shards == NULL)
        servers->shards = bench_daemon((struct test_launch){
            ARGV("flexps-server", "--join", TWO_SERVERS_URL, "--listen", "ipc://shards.sock"),
            .err_path = "shards.log"});
    BENCH_AWAIT(is_complete());
}

void two_servers_stop(struct two_servers *servers, int signal_number)
{
    bench_stop(&servers->coordinator, signal_number);
    bench_stop(&servers->shards, signal_number);
}

test_process *two_servers_start_worker(const char *name, const char *threads)
{
    return bench_daemon(
        (struct test_launch){ARGV("flexps-worker", "--server", TWO_SERVERS_URL, "--name", name,
                                  "--threads", threads, "--cache-dir", "cache"),
                             .err_path = "worker.log"});
}

double two_servers_number(const char *job, const char *path)
{
    g_autoptr(json_t) document =
        job != NULL ? two_servers_ctl("show", job) : two_servers_ctl("status");
    if (*fps_json_text_at(document, "error") != '\0')
        bench_die("%s failed: %s", job, fps_json_text_at(document, "error"));
    return fps_json_number_at(document, path);
}
