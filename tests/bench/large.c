/* A table above 4 GiB on two servers: it trains, every daemon is stopped or killed, and it is
 * restored and ends on the model of an undisturbed run. This needs about 16 GB of memory and 10 GB
 * of disk. */
#include "common/base/clock.h"
#include "tests/bench/support/two_servers.h"

#include <stdio.h>

#define USERS "17000000" /* of 256 bytes each */

static json_t *event_of(const char *job, const char *type)
{
    g_autoptr(json_t) events = two_servers_ctl("events", job);
    for (size_t i = 0; i < json_array_size(events); i++)
        if (strcmp(fps_json_text_at(json_array_get(events, i), "type"), type) == 0)
            return json_incref(json_array_get(events, i));
    return NULL;
}

static bool has_event(const char *job, const char *type)
{
    g_autoptr(json_t) event = event_of(job, type);
    return event != NULL;
}

static void submit(const char *name)
{
    json_decref(
        two_servers_ctl("run", "job.json", "--detach", "--set", bench_format("name=%s", name)));
}

static const char *digest_of(const char *job)
{
    g_autoptr(json_t) summary = two_servers_ctl("wait", job);
    if (fps_json_number_at(summary, "servers") != 2)
        bench_die("%s did not end on two servers", job);
    return bench_format("%s", fps_json_text_at(summary, "model_digest"));
}

/* The users' table is full after the first round, and the second reads all of it. */
static void interrupt(struct two_servers *servers, test_process **worker)
{
    BENCH_AWAIT(two_servers_number("struck", "rounds") >= 1);
    bench_stop(worker, SIGKILL);
    bench_stop(&servers->coordinator, SIGTERM);
    bench_stop(&servers->shards, SIGKILL);
    two_servers_start(servers);
    double began = fps_wall_seconds();
    *worker = two_servers_start_worker("w1", "2");
    BENCH_AWAIT(has_event("struck", "job_restarted"));
    g_autoptr(json_t) checkpoint = event_of("struck", "checkpoint");
    g_autoptr(json_t) restart = event_of("struck", "job_restarted");
    if (fps_json_number_at(restart, "round") != 1 ||
        fps_json_number_at(checkpoint, "bytes") < 0x1p32)
        bench_die("the job did not go on from a checkpoint above 4 GiB");
    printf("  a checkpoint of %.2f GiB was written in %.1f s, and restored in %.1f s\n",
           fps_json_number_at(checkpoint, "bytes") / 0x1p30,
           fps_json_number_at(checkpoint, "seconds"), fps_wall_seconds() - began);
}

int main(void)
{
    bench_start("A table above 4 GiB on two servers");
    json_decref(bench_flexpsctl(ARGV("generate", "ratings", "--users", USERS, "--items", "1000",
                                     "--ratings", USERS, "--output", "ratings.txt"),
                                NULL));
    bench_write("job.json",
                "{\"app\": \"mf\", \"input\": {\"path\": \"ratings.txt\"}, \"iterations\": 1, "
                "\"params\": {\"rank\": 63}, \"checkpoint_seconds\": 3600}");
    struct two_servers servers = {0};
    two_servers_start(&servers);
    test_process *worker = two_servers_start_worker("w1", "2");
    submit("calm");
    const char *expected = digest_of("calm");
    printf("  an undisturbed iteration took %.1f s\n", two_servers_number("calm", "seconds.train"));
    submit("struck");
    interrupt(&servers, &worker);
    if (strcmp(digest_of("struck"), expected) != 0)
        bench_die("the restored job gave another model");
    puts("  the restored job ended on the same model");
    bench_stop(&worker, SIGTERM);
    two_servers_stop(&servers, SIGTERM);
    return 0;
}
