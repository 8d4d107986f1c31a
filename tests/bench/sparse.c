/* usage: sparse [TURNS [rounds | threads | workers]]
 *
 * What a large model costs. A round's time should follow the features that its records use, a
 * worker's memory should not follow its threads, and a server's should not follow its workers. */
#include "tests/bench/support/sparse_job.h"
#include "tests/bench/support/two_servers.h"

#include <stdio.h>

#define FEW_FEATURES "100000"
#define MANY_FEATURES "30000000"

enum {
    DEFAULT_TURNS = 3,
    FEW_THREADS = 2,
    MANY_THREADS = 32,
    FEW_WORKERS = 4,
    MANY_WORKERS = 32,
    NPY_PREFIX_BYTES = 10, /* before the text of the header */
};

/* Writes job.json, and its input unless that is there already. */
static void write_sparse_job(const char *features, const char *members)
{
    const char *input = bench_format("%s.libsvm", features);
    if (!g_file_test(input, G_FILE_TEST_EXISTS))
        json_decref(bench_flexpsctl(ARGV("generate", "table", "--records", "400000", "--nonzeros",
                                         "30", "--features", features, "--output", input),
                                    NULL));
    bench_write("job.json", bench_format("{" SPARSE_JOB ", %s, \"input\": {\"path\": \"%s\"}}",
                                         members, input));
}

static void measure_rounds(int turns)
{
    static const char *const features[] = {FEW_FEATURES, MANY_FEATURES};
    struct bench_samples seconds[2] = {0};
    for (int run = 0; run < 2 * turns; run++) {
        write_sparse_job(features[run % 2], SPARSE_SGD);
        bench_remove("job-out");
        g_autoptr(json_t) summary =
            bench_flexpsctl(ARGV("run", "job.json", "--local", "--state-dir", "state"), NULL);
        bench_add(&seconds[run % 2], fps_json_number_at(summary, "seconds.train"));
        if (run < 2)
            printf("  %8s features: objective %.2f, %.0f rounds, %.1f MB pulled, %.1f MB pushed\n",
                   features[run], fps_json_number_at(summary, "metrics.objective"),
                   fps_json_number_at(summary, "rounds"),
                   fps_json_number_at(summary, "bytes.pulled") / 1e6,
                   fps_json_number_at(summary, "bytes.pushed") / 1e6);
    }
    bench_report("training with 30M features, with 100,000", "s", bench_median(&seconds[1]),
                 bench_median(&seconds[0]), 1.5);
}

/* `expected` is NULL before a job's first run. */
static void require_digest(const json_t *summary, const char **expected)
{
    const char *digest = fps_json_text_at(summary, "model_digest");
    if (*digest == '\0' || (*expected != NULL && strcmp(*expected, digest) != 0))
        bench_die("the runs of one job did not end on one model");
    *expected = bench_format("%s", digest);
}

/* The last job's weights as floats, without optimizer state. */
static double weights_megabytes(void)
{
    const char *header = bench_read("job-out/weights.npy") + NPY_PREFIX_BYTES;
    return bench_number_after(header, "'shape': (") * sizeof(float) / 1e6;
}

static void require_full_rounds(const json_t *summary, int workers)
{
    for (size_t i = 0; i < (size_t)workers; i++)
        if (fps_json_number_at(json_array_get(fps_json_at(summary, "workers"), i), "counted") !=
            fps_json_number_at(summary, "rounds"))
            bench_die("not all of the %d workers took part in every round", workers);
}

struct peaks {
    double server_megabytes, worker_megabytes; /* the latter of the first worker */
};

/* Runs job.json on daemons of its own, since a process's peak never falls. */
static struct peaks run_on_fresh_daemons(int count, int threads, const char **digest)
{
    test_process *server = two_servers_start_coordinator(), *workers[MANY_WORKERS] = {0};
    for (int i = 0; i < count; i++)
        workers[i] = two_servers_start_worker(bench_format("w%d", i), bench_format("%d", threads));
    bench_remove("job-out");
    g_autoptr(json_t) summary =
        two_servers_ctl("run", "job.json", "--set", bench_format("min_workers=%d", count));
    struct peaks peaks = {bench_peak_resident_bytes(server) / 1e6,
                          bench_peak_resident_bytes(workers[0]) / 1e6};
    for (int i = 0; i < count; i++)
        bench_stop(&workers[i], SIGTERM);
    bench_stop(&server, SIGTERM);
    bench_remove("cache");
    if (count > 1)
        require_full_rounds(summary, count);
    require_digest(summary, digest);
    return peaks;
}

static void compare_threads(int turns, const char *solver, const char *members)
{
    write_sparse_job(MANY_FEATURES, members);
    const char *digest = NULL;
    struct bench_samples few = {0}, many = {0};
    for (int turn = 0; turn < turns; turn++) {
        bench_add(&few, run_on_fresh_daemons(1, FEW_THREADS, &digest).worker_megabytes);
        bench_add(&many, run_on_fresh_daemons(1, MANY_THREADS, &digest).worker_megabytes);
    }
    double low = bench_median(&few), high = bench_median(&many);
    printf("  %s: a worker's peak is %.1f MB with %d threads, and %.1f MB with %d\n", solver, low,
           FEW_THREADS, high, MANY_THREADS);
    bench_report(bench_format("%s: each further thread, the weights", solver), "MB",
                 (high - low) / (MANY_THREADS - FEW_THREADS), weights_megabytes(), 0.1);
}

static void measure_threads(int turns)
{
    /* By default an SGD round has too few units to give every thread one. */
    compare_threads(turns, "sgd", SPARSE_SGD ", \"select\": {\"count\": 128}");
    compare_threads(turns, "lbfgs", "\"iterations\": 3, \"params\": {\"solver\": \"lbfgs\"}");
}

/* Every unit's gradient is as large as the model, and every round takes all units. */
static void measure_workers(int turns)
{
    json_decref(bench_flexpsctl(ARGV("generate", "table", "--records", "2048", "--features", "200",
                                     "--output", "dense.csv"),
                                NULL));
    bench_write("job.json",
                bench_format("{\"app\": \"mlp\", \"input\": {\"path\": \"dense.csv\"}, "
                             "\"units\": %d, \"iterations\": 3, \"balance\": \"static\", "
                             "\"select\": {\"policy\": \"all\"}, "
                             "\"params\": {\"hidden\": [2048, 1024]}}",
                             MANY_WORKERS));
    const char *digest = NULL;
    struct bench_samples peaks[2] = {0};
    for (int run = 0; run < 2 * turns; run++) {
        bench_remove("state"); /* so that every server prepares the input */
        int workers = run % 2 == 0 ? FEW_WORKERS : MANY_WORKERS;
        bench_add(&peaks[run % 2], run_on_fresh_daemons(workers, 1, &digest).server_megabytes);
    }
    printf("  an mlp of 2.5M weights ends on one model with %d workers and with %d\n", FEW_WORKERS,
           MANY_WORKERS);
    bench_report(
        bench_format("the server's peak with %d workers, with %d", MANY_WORKERS, FEW_WORKERS), "MB",
        bench_median(&peaks[1]), bench_median(&peaks[0]), 1.25);
}

static const struct part {
    const char *name;
    void (*measure)(int turns);
} parts[] = {
    {"rounds", measure_rounds},
    {"threads", measure_threads},
    {"workers", measure_workers},
};

int main(int argc, char **argv)
{
    gint64 turns = DEFAULT_TURNS;
    const struct part *only = NULL;
    for (size_t i = 0; argc == 3 && i < G_N_ELEMENTS(parts); i++)
        if (strcmp(argv[2], parts[i].name) == 0)
            only = &parts[i];
    if ((argc > 1 && !g_ascii_string_to_signed(argv[1], 10, 1, 1000, &turns, NULL)) ||
        (argc > 2 && only == NULL))
        bench_die("usage: sparse [TURNS [rounds | threads | workers]]");
    bench_start("Large models: sparse rounds, and memory");
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (only == NULL || only == &parts[i])
            parts[i].measure((int)turns);
    return 0;
}
