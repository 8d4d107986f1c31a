/* The RMSE of hybrid forecasts in backtests, against fixed weights and persistence; and a stream's
 * memory over a million records. */
#include "tests/bench/support/bench.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SEEDS = 3,
    HISTORY = 5000,
    STREAMED = 1000000,
    DAEMONS = 2,
};

/* Writes history.csv with the first `history` records, and test.csv with the others. */
static void split(const char *text, size_t history)
{
    const char *rest = text;
    for (size_t line = 0; line <= history; line++)
        rest = strchr(rest, '\n') + 1;
    bench_write("history.csv", bench_format("%.*s", (int)(rest - text), text));
    bench_write("test.csv", bench_format("%.*s%s", (int)strcspn(text, "\n") + 1, text, rest));
}

static double best_fixed_rmse(void)
{
    static const double weights[] = {0, 0.3, 0.5, 0.7, 1};
    double squares[G_N_ELEMENTS(weights)] = {0}, count = 0, min = INFINITY;
    for (char *at = strchr(bench_read("job-out/forecasts.tsv"), '\n'); at[1] != '\0';
         at = strchr(at, '\n')) {
        double actual = strtod(strchr(at, '\t'), &at), batch = strtod(at, &at);
        double speed = strtod(at, &at);
        for (size_t w = 0; w < G_N_ELEMENTS(weights); w++)
            squares[w] += pow(weights[w] * speed + (1 - weights[w]) * batch - actual, 2);
        count++;
    }
    for (size_t w = 0; w < G_N_ELEMENTS(weights); w++)
        min = fmin(min, sqrt(squares[w] / count));
    return min;
}

static void backtest(const char *title, const char *label, bool has_drift)
{
    g_autoptr(json_t) summary = bench_flexpsctl(
        ARGV("run", "job.json", "--local", "--state-dir", "state", "--set", "test.path=test.csv",
             "--set", bench_format("input.columns.label=%s", label)),
        NULL);
    double hybrid = fps_json_number_at(summary, "metrics.hybrid_rmse");
    printf("%s: batch %.4g, speed %.4g, in %.1f s\n", title,
           fps_json_number_at(summary, "metrics.batch_rmse"),
           fps_json_number_at(summary, "metrics.speed_rmse"),
           fps_json_number_at(summary, "seconds.total"));
    if (has_drift)
        bench_report("hybrid against batch", "", hybrid,
                     fps_json_number_at(summary, "metrics.batch_rmse"), 0.75);
    bench_report("hybrid against the best fixed weight", "", hybrid, best_fixed_rmse(), 1.02);
    bench_report("hybrid against persistence", "", hybrid,
                 fps_json_number_at(summary, "metrics.persistence_rmse"), 1);
}

static void generate(const char *drift, unsigned records, unsigned seed)
{
    const char *text = NULL;
    bench_run(ARGV("flexpsctl", "generate", "series", "--drift", drift, "--records",
                   bench_format("%u", HISTORY + records), "--seed", bench_format("%u", seed)),
              &text);
    split(text, HISTORY);
}

static void backtest_public(const char *data, const char *file, const char *label)
{
    const char *text = bench_read(bench_format("%s/series/%s", data, file));
    size_t lines = 0;
    for (const char *at = text; (at = strchr(at, '\n')) != NULL; at++)
        lines++;
    split(text, (lines - 1) * 4 / 5);
    backtest(file, label, false);
}

static double resident_megabytes(long pid)
{
    return bench_number_after(bench_read(bench_format("/proc/%ld/status", pid)), "VmRSS:") / 1000;
}

/* The resident memory of the stream, its server and its worker, once it has printed `count` more
 * forecasts. */
static void measure(const test_process *stream, FILE *printed, unsigned count, double *megabytes)
{
    for (int c; count > 0; count -= c == '\n')
        for (int polls = 0; (clearerr(printed), c = getc(printed)) == EOF;)
            bench_pause("forecasts", &polls);
    long pid = test_process_id(stream);
    char *children = (char *)bench_read(bench_format("/proc/%ld/task/%ld/children", pid, pid));
    for (size_t i = 0; i <= DAEMONS; i++, pid = strtol(children, &children, 10))
        megabytes[i] = resident_megabytes(pid);
}

/* Training is made short, so that the server and the worker see thousands of windows. */
static void stream_a_million(void)
{
    static const char *const names[] = {"stream", "its server", "its worker"};
    double early[1 + DAEMONS], late[1 + DAEMONS];
    generate("gradual", STREAMED, 1);
    test_process *stream = bench_daemon((struct test_launch){
        ARGV("flexpsctl", "stream", "job.json", "--follow", "test.csv", "--local", "--state-dir",
             "state", "--set", "params.steps=2", "--output", "streamed"),
        .out_path = "forecasts.tsv", .err_path = "stream.log"});
    FILE *printed = fopen("forecasts.tsv", "re");
    measure(stream, printed, STREAMED / 5, early);
    int64_t began_us = g_get_monotonic_time();
    measure(stream, printed, STREAMED / 5 * 4, late);
    printf("a million records, at %.0f a second: memory at the end, against that after a fifth\n",
           0.8e6 * STREAMED / (double)(g_get_monotonic_time() - began_us));
    for (size_t i = 0; i <= DAEMONS; i++)
        bench_report(names[i], "MB", late[i], early[i], 1.1);
    bench_stop(&stream, SIGTERM);
    fclose(printed);
}

int main(void)
{
    bench_start("Forecasts: RMSE with default settings");
    bench_write("job.json", "{\"app\": \"forecast\", \"input\": {\"path\": \"history.csv\"}}");
    for (const char *const *drift = ARGV("none", "gradual", "abrupt"); *drift != NULL; drift++) {
        for (unsigned seed = 1; seed <= SEEDS; seed++) {
            generate(*drift, HISTORY, seed);
            backtest(bench_format("drift %s, seed %u", *drift, seed), "value",
                     strcmp(*drift, "none") != 0);
        }
    }
    const char *data = bench_env_path("FLEXPS_TEST_DATA");
    if (data != NULL) {
        backtest_public(data, "ett/ETTh1.csv", "OT");
        backtest_public(data, "bike/hour.csv", "cnt");
    }
    stream_a_million();
    return 0;
}
