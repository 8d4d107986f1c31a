/* A live stream under each placement: an edge with a part of a core, and a cloud beyond a slow
 * link. Both are network namespaces, so it needs root. */
#include "tests/bench/support/bench.h"
#include "tests/bench/support/delay_proxy.h"
#include "tests/support/hosts.h"
#include "tests/support/quota.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SHAPING "tc qdisc add dev eth0 root tbf rate 2mbit burst 3kb latency 500ms"
#define CLOUD_URL "ipc://cloud.sock"

enum {
    HISTORY = 2000,
    STREAMED = 3000, /* the distribution changes after a third of them */
    WINDOW = 50,
    STEPS = 200,
    PERIOD_US = 20137, /* out of step with the periods of the quota */
    DELAY_US = 5000,
    EDGE_PERCENT = 20,
};

enum host {
    EDGE,
    CLOUD,
    HOSTS,
};

struct testbed {
    test_hosts *hosts;
    test_quota *quota;
    GStrv lines;
    test_process *server, *worker;
};

struct measurements {
    struct bench_samples all, idle, training, ages; /* latencies are in ms */
    double squares;
};

static double field(const char *line, const char *separator, size_t index)
{
    g_auto(GStrv) fields = g_strsplit(line, separator, -1);
    return g_ascii_strtod(fields[index], NULL);
}

static void write_job(struct testbed *testbed)
{
    const char *series = NULL;
    bench_run(ARGV("flexpsctl", "generate", "series", "--drift", "abrupt", "--records",
                   bench_format("%d", HISTORY + STREAMED + 1)),
              &series);
    testbed->lines = g_strsplit(series, "\n", -1);
    int history_bytes = (int)(strstr(series, testbed->lines[1 + HISTORY]) - series);
    bench_write("history.csv", bench_format("%.*s", history_bytes, series));
    bench_write("job.json",
                bench_format("{\"app\": \"forecast\", \"input\": {\"path\": \"history.csv\"}, "
                             "\"params\": {\"window\": %d, \"steps\": %d}}",
                             WINDOW, STEPS));
}

static void set_up(struct testbed *testbed)
{
    g_autoptr(GError) error = NULL;
    if ((testbed->hosts = test_hosts_new(HOSTS, &error)) == NULL ||
        (testbed->quota = test_quota_new(EDGE_PERCENT, &error)) == NULL ||
        !test_hosts_configure(testbed->hosts, EDGE, SHAPING, &error) ||
        !test_hosts_configure(testbed->hosts, CLOUD, SHAPING, &error) ||
        !test_hosts_enter(testbed->hosts, CLOUD, &error))
        bench_die("%s", error->message);
    testbed->server =
        bench_daemon((struct test_launch){ARGV("flexps-server", "--state-dir", "cloud", "--listen",
                                               CLOUD_URL, "--listen", "tcp://127.0.0.1:7421"),
                                          .err_path = "server.log"});
    testbed->worker = bench_daemon((struct test_launch){
        ARGV("flexps-worker", "--server", CLOUD_URL, "--threads", "1", "--cache-dir", "cache"),
        .err_path = "worker.log"});
    BENCH_AWAIT(g_file_test("cloud.sock", G_FILE_TEST_EXISTS));
    delay_proxy_start(7411, 7421, DELAY_US);
}

/* Records are due at a steady rate. Waiting for the previous forecast counts as latency. */
static void send_records(const struct testbed *testbed, int records, FILE *forecasts,
                         struct measurements *measurements)
{
    char line[256];
    double age = 0;
    int64_t due_us = g_get_monotonic_time() + G_TIME_SPAN_SECOND;
    for (char **record = testbed->lines + 1 + HISTORY;
         record <= testbed->lines + HISTORY + STREAMED; record++, due_us += PERIOD_US) {
        int64_t early_us = due_us - g_get_monotonic_time();
        g_usleep((gulong)MAX(early_us, 0));
        int64_t sent_us = early_us > 0 ? g_get_monotonic_time() : due_us;
        dprintf(records, "%s\n", *record);
        if (fgets(line, sizeof line, forecasts) == NULL)
            bench_die("the stream has ended: %s", bench_read("stream.log"));
        double latency_ms = (double)(g_get_monotonic_time() - sent_us) / 1000;
        /* From the record that fills a window, until the first that has the new model. */
        bench_add(age + 1 >= WINDOW ? &measurements->training : &measurements->idle, latency_ms);
        bench_add(&measurements->all, latency_ms);
        bench_add(&measurements->ages, age = field(line, "\t", 5));
        measurements->squares += pow(field(line, "\t", 4) - field(record[1], ",", 3), 2);
    }
}

static struct measurements run_stream(const struct testbed *testbed, const char *placement)
{
    const char *url = bench_format("tcp://%s:7411", test_hosts_address(testbed->hosts, CLOUD));
    int records = open("records", O_RDWR | O_CLOEXEC);
    int printed = open("forecasts", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    test_process *stream = bench_daemon((struct test_launch){
        ARGV("flexpsctl", "stream", "job.json", "--state-dir", placement, "--set",
             bench_format("params.placement=%s", placement),
             strcmp(placement, "edge") != 0 ? "--server" : NULL, url, "--token-file",
             "cloud/user.token"),
        .cgroup = test_quota_folder(testbed->quota),
        .network = test_hosts_network(testbed->hosts, EDGE), .in_path = "records",
        .out_path = "forecasts", .err_path = "stream.log"});
    fcntl(printed, F_SETFL, 0);
    FILE *forecasts = fdopen(printed, "r");
    struct measurements measurements = {0};
    if (fgets((char[64]){0}, 64, forecasts) == NULL)
        bench_die("the stream did not start: %s", bench_read("stream.log"));
    send_records(testbed, records, forecasts, &measurements);
    bench_stop(&stream, SIGTERM);
    fclose(forecasts);
    close(records);
    if (strstr(bench_read("stream.log"), "last models") != NULL)
        bench_die("the stream was cut off: %s", bench_read("stream.log"));
    return measurements;
}

static double percentile(const struct bench_samples *samples, double percent)
{
    struct bench_samples copy = {0};
    FPS_EACH (value, samples->values)
        bench_add(&copy, *value);
    return bench_quantile(&copy, percent / 100);
}

int main(void)
{
    bench_start("Placements of a stream: latency in ms, and age in records");
    struct testbed testbed = {0};
    write_job(&testbed);
    set_up(&testbed);
    if (mkfifo("records", 0600) != 0 || mkfifo("forecasts", 0600) != 0)
        bench_die("cannot make pipes");
    for (const char *const *placement = ARGV("hybrid", "edge", "cloud"); *placement != NULL;
         placement++) {
        struct measurements got = run_stream(&testbed, *placement);
        printf("%s: median %.3f, 99th percentile %.3f; median age %.0f, highest %.0f; RMSE %.4f; "
               "training during %zu of %d records\n",
               *placement, percentile(&got.all, 50), percentile(&got.all, 99),
               percentile(&got.ages, 50), percentile(&got.ages, 100), sqrt(got.squares / STREAMED),
               got.training.values.count, STREAMED);
        if (strcmp(*placement, "hybrid") == 0)
            bench_report("99th percentile while training, against idle", "ms",
                         percentile(&got.training, 99), percentile(&got.idle, 99), 2);
    }
    bench_stop(&testbed.worker, SIGTERM);
    bench_stop(&testbed.server, SIGTERM);
    test_quota_free(testbed.quota);
    test_hosts_free(testbed.hosts);
    g_strfreev(testbed.lines);
    return 0;
}
