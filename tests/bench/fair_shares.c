/* How one worker of two threads divides its time between two users: a short job beside a long one
 * over the short job alone, and the CPU time of two long jobs whose owners' weights are 3 and 1. */
#include "common/base/clock.h"
#include "tests/bench/support/bench.h"

#include <math.h>
#include <signal.h>

#define SERVER "ipc://server.sock"

enum {
    TURNS = 5,
    WINDOW_SECONDS = 20,
};

/* A unit of "long units" takes seconds, and one of the others milliseconds. */
static const struct job {
    const char *name, *text;
} long_jobs[] =
    {
        {"mlp with long units",
         "{\"app\": \"mlp\", \"input\": {\"path\": \"table.csv\"}, \"units\": 2, "
         "\"params\": {\"hidden\": [768, 768]}, \"iterations\": 1000000}"},
        {"lda",
         "{\"app\": \"lda\", \"input\": {\"path\": \"corpus.txt\"}, \"params\": {\"topics\": 100}, "
         "\"iterations\": 1000000}"},
},
  short_jobs[] = {
      {"pagerank", "{\"app\": \"pagerank\", \"input\": {\"path\": \"graph.txt\"}}"},
      {"linear", "{\"app\": \"linear\", \"input\": {\"path\": \"table.csv\"}}"},
      {"mf", "{\"app\": \"mf\", \"input\": {\"path\": \"ratings.csv\"}}"},
      {"pagerank with short rounds",
       "{\"app\": \"pagerank\", \"input\": {\"path\": \"small.txt\"}, \"iterations\": 400, "
       "\"params\": {\"tolerance\": 0}}"},
};

#define AS(user, ...)                                                                              \
    ARGV("--server", SERVER, "--token-file", bench_format("%s.token", user), __VA_ARGS__)

static double number_of(const char *user, const char *id, const char *path)
{
    g_autoptr(json_t) summary = bench_flexpsctl(AS(user, "show", id), NULL);
    return fps_json_number_at(summary, path);
}

static const char *start_long_job(const char *user, const struct job *job)
{
    bench_write("long.json", job->text);
    g_autoptr(json_t) reply = bench_flexpsctl(AS(user, "run", "long.json", "--detach"), NULL);
    const char *id = bench_format("%s", fps_json_text_at(reply, "id"));
    BENCH_AWAIT(number_of(user, id, "rounds") > 0);
    return id;
}

static void cancel(const char *user, const char *id)
{
    json_decref(bench_flexpsctl(AS(user, "cancel", id), NULL));
}

/* The whole command, with its input already prepared by an earlier run. */
static double time_short_job(const struct job *job)
{
    struct bench_samples samples = {0};
    bench_write("short.json", job->text);
    for (int turn = 0; turn <= TURNS; turn++) {
        double seconds = 0;
        json_decref(bench_flexpsctl(AS("bo", "run", "short.json"), &seconds));
        if (turn > 0)
            bench_add(&samples, seconds);
    }
    return bench_median(&samples);
}

static void measure_short_jobs(const struct job *beside)
{
    double alone[G_N_ELEMENTS(short_jobs)];
    for (size_t i = 0; i < G_N_ELEMENTS(short_jobs); i++)
        alone[i] = time_short_job(&short_jobs[i]);
    const char *id = start_long_job("ada", beside);
    for (size_t i = 0; i < G_N_ELEMENTS(short_jobs); i++)
        bench_report(bench_format("%s beside %s, over alone", short_jobs[i].name, beside->name),
                     "s", time_short_job(&short_jobs[i]), alone[i], 2.5);
    cancel("ada", id);
}

struct reading {
    double cpu_seconds, wall_seconds;
};

/* A summary counts CPU time when a round ends, so it is read just after one has. */
static struct reading read_after_round(const char *user, const char *id)
{
    double before = number_of(user, id, "seconds.cpu");
    g_autoptr(json_t) summary = NULL;
    do {
        g_usleep(FPS_US_PER_SECOND / 10);
        json_decref(summary);
        summary = bench_flexpsctl(AS(user, "show", id), NULL);
    } while (fps_json_number_at(summary, "seconds.cpu") == before);
    return (struct reading){fps_json_number_at(summary, "seconds.cpu"), fps_wall_seconds()};
}

static double rate_since(struct reading start, const char *user, const char *id)
{
    struct reading end = read_after_round(user, id);
    return (end.cpu_seconds - start.cpu_seconds) / (end.wall_seconds - start.wall_seconds);
}

static void measure_weights(const struct job *heavy, const struct job *light)
{
    const char *first = start_long_job("ada", heavy), *second = start_long_job("bo", light);
    struct reading ada = read_after_round("ada", first), bo = read_after_round("bo", second);
    g_usleep(WINDOW_SECONDS * FPS_US_PER_SECOND);
    double ratio = rate_since(ada, "ada", first) / rate_since(bo, "bo", second);
    bench_report(
        bench_format("%s : %s is %.2f; its distance from 3", heavy->name, light->name, ratio), "",
        fabs(ratio - 3), 3, 0.1);
    cancel("ada", first);
    cancel("bo", second);
}

static void generate_inputs(void)
{
    bench_run(ARGV("flexpsctl", "generate", "table", "--records", "100000", "--features", "100",
                   "--output", "table.csv"),
              NULL);
    bench_run(ARGV("flexpsctl", "generate", "graph", "--scale", "18", "--output", "graph.txt"),
              NULL);
    bench_run(ARGV("flexpsctl", "generate", "graph", "--scale", "14", "--output", "small.txt"),
              NULL);
    bench_run(ARGV("flexpsctl", "generate", "ratings", "--output", "ratings.csv"), NULL);
    bench_run(
        ARGV("flexpsctl", "generate", "corpus", "--documents", "50000", "--output", "corpus.txt"),
        NULL);
}

int main(void)
{
    bench_start("Two users on one worker");
    generate_inputs();
    test_process *server = bench_daemon((struct test_launch){
        .argv = ARGV("flexps-server", "--listen", SERVER, "--state-dir", "state")});
    test_process *worker =
        bench_daemon((struct test_launch){.argv = ARGV("flexps-worker", "--server", SERVER,
                                                       "--threads", "2", "--cache-dir", "cache")});
    for (const char *const *user = ARGV("ada", "bo"); *user != NULL; user++)
        bench_run(ARGV("flexpsctl", "--server", SERVER, "users", "add", *user, "--output",
                       bench_format("%s.token", *user)),
                  NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(long_jobs); i++)
        measure_short_jobs(&long_jobs[i]);
    bench_run(ARGV("flexpsctl", "--server", SERVER, "users", "set", "ada", "--weight", "3"), NULL);
    for (size_t i = 0; i < 4; i++)
        measure_weights(&long_jobs[i / 2], &long_jobs[i % 2]);
    bench_stop(&worker, SIGTERM);
    bench_stop(&server, SIGTERM);
    return 0;
}
