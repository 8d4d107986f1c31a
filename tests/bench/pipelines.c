/* The two examples on Fashion-MNIST beside scikit-learn, which the interpreter $PYTHON has, and
 * what each level of `optimize` gains. An argument names the one part to run. */
#include "tests/bench/support/fashion.h"

#include <stdio.h>

#define EXAMPLE_ACCURACY 0.87
#define SMALL_ACCURACY 0.87 /* from a fifth of the images */
#define PATCHES                                                                                    \
    "{'op': 'convolve', 'filters': 64}, {'op': 'relu', 'threshold': 0.25, 'both_signs': true}"

enum {
    REPEATS = 3,
    TEXT_REPEATS = 7,
};

struct result {
    double seconds, whole_seconds, accuracy, cached_bytes, feature_bytes;
    const char *digest;
};

/* A first run, with nothing to reuse. `settings` are for --set, with spaces between them. */
static struct result run(const char *job, const char *settings)
{
    g_auto(GStrv) words = g_strsplit(settings, " ", -1);
    const char *argv[32] = {"run", job, "--local", "--state-dir", "state", "--output", "out"};
    for (size_t i = 0; words[i] != NULL; i++) {
        argv[7 + 2 * i] = "--set";
        argv[8 + 2 * i] = words[i];
    }
    struct result result = {0};
    bench_remove("state");
    g_autoptr(json_t) summary = bench_flexpsctl(argv, &result.whole_seconds);
    const json_t *steps = fps_json_at(summary, "plan.steps");
    result.seconds = fps_json_number_at(summary, "seconds.train");
    result.accuracy = fps_json_number_at(summary, "metrics.test_accuracy");
    result.cached_bytes =
        fps_json_number_at(json_array_get(fps_json_at(summary, "workers"), 0), "cached_bytes");
    result.feature_bytes =
        fps_json_number_at(json_array_get(steps, json_array_size(steps) - 2), "bytes");
    result.digest = bench_format("%s", fps_json_text_at(summary, "model_digest"));
    return result;
}

static struct result run_example(const char *name, const char *settings, double min_accuracy)
{
    struct result result = run(
        bench_build_path(bench_format("%s/conf/examples/fashion/%s.json", TEST_SOURCE_DIR, name)),
        bench_format(
            "input.path=%s/train-images-idx3-ubyte.gz test.path=%s/t10k-images-idx3-ubyte.gz "
            "input.labels_file=%s/train-labels-idx1-ubyte.gz "
            "test.labels_file=%s/t10k-labels-idx1-ubyte.gz%s",
            fashion_folder(), fashion_folder(), fashion_folder(), fashion_folder(), settings));
    printf("  %s%s: %.4f in %.2f s\n", name, settings, result.accuracy, result.seconds);
    if (result.accuracy < min_accuracy)
        bench_die("that is below %.4f", min_accuracy);
    return result;
}

static double run_peer(const char *python, const char *type)
{
    const char *output = NULL;
    bench_run(ARGV(python, "-B",
                   bench_build_path(TEST_SOURCE_DIR "/tests/bench/peers/ridge_peer.py"),
                   fashion_folder(), type),
              &output);
    printf("  scikit-learn in %s: %s", type, output);
    return bench_number_after(output, "seconds");
}

static void examples(void)
{
    const char *python = bench_env_path("PYTHON");
    if (python == NULL) {
        puts("  without PYTHON, the examples are skipped");
        return;
    }
    struct bench_samples peer = {0}, train = {0}, whole = {0};
    for (int rep = 0; rep < REPEATS; rep++) {
        bench_add(&peer, run_peer(python, "float32"));
        struct result ours = run_example("cosine", "", EXAMPLE_ACCURACY);
        bench_add(&train, ours.seconds);
        bench_add(&whole, ours.whole_seconds);
    }
    double peer_seconds = bench_median(&peer);
    bench_report("cosine features to 0.87, training alone", "s", bench_median(&train), peer_seconds,
                 0.7);
    bench_report("the whole process, against its training alone", "s", bench_median(&whole),
                 peer_seconds, 1);
    struct result exact =
        run_example("cosine", " params.block=null params.solver=exact", EXAMPLE_ACCURACY);
    bench_report("to the exact solution", "s", exact.seconds, peer_seconds, 1);
    run_example("convolve", "", exact.accuracy);
}

static void write_job(const char *members, const char *pipeline)
{
    bench_write("job.json",
                g_strdelimit((char *)bench_format("{'app': 'linear', %s, 'pipeline': [%s]}",
                                                  members, pipeline),
                             "'", '"'));
}

static unsigned at_random(G_GNUC_UNUSED unsigned label, double uniform, unsigned sites)
{
    return (unsigned)(uniform * sites);
}

static void write_image_job(const char *pipeline)
{
    fashion_partition(5, at_random);
    write_job("'input': {'path': 'sites/w1/images', 'labels_file': 'sites/w1/labels', 'format': "
              "'idx', 'scale': 0.00392156862745098}, 'test': {'holdout_every': 6}, 'params': "
              "{'loss': 'squared', 'l2': 0.1}",
              pipeline);
}

static void compare(const char *what, struct result slow, struct result fast, double target)
{
    printf("  %-50s %7.3f s over %.3f s = %5.1f", what, slow.seconds, fast.seconds,
           slow.seconds / fast.seconds);
    if (target > 0)
        printf("   target %g   %s", target,
               slow.seconds >= target * fast.seconds ? "met" : "MISSED");
    printf("\n      accuracies %.4f and %.4f, %s\n", slow.accuracy, fast.accuracy,
           strcmp(slow.digest, fast.digest) == 0 ? "one model" : "two models");
}

/* L-BFGS takes the same steps with or without the cache, so the search for the fewest iterations
 * uses the cache. */
static void levels(void)
{
    write_image_job(PATCHES ", {'op': 'pool', 'size': 9, 'stride': 7}");
    struct result full = run("job.json", ""), cached = {0};
    if (full.accuracy < SMALL_ACCURACY)
        bench_die("the pipeline reaches only %.4f", full.accuracy);
    unsigned iterations = 16;
    while (cached.accuracy < SMALL_ACCURACY) {
        iterations += iterations / 8;
        cached = run("job.json", bench_format("params.solver=lbfgs iterations=%u", iterations));
    }
    printf("  L-BFGS needs %u iterations to reach %g\n", iterations, SMALL_ACCURACY);
    compare("images: none over full",
            run("job.json", bench_format("optimize=none iterations=%u", iterations)), full, 15);
    compare("20 iterations of L-BFGS: operators over full",
            run("job.json", "optimize=operators params.solver=lbfgs iterations=20"),
            run("job.json", "params.solver=lbfgs iterations=20"), 3);
}

static void branches(void)
{
    write_image_job("{'op': 'concat', 'branches': [[" PATCHES
                    ", {'op': 'pool', 'size': 12}], [" PATCHES
                    ", {'op': 'pool', 'size': 12, 'method': 'max'}], [" PATCHES
                    ", {'op': 'pool', 'size': 23}]]}");
    compare("shared branches: operators over full", run("job.json", "optimize=operators"),
            run("job.json", ""), 3);
}

static void budget(void)
{
    write_image_job("{'op': 'cosine', 'features': 8192, 'gamma': 0.01}");
    const char *settings = "params.solver=lbfgs iterations=4";
    struct result all = run("job.json", settings);
    struct result some =
        run("job.json", bench_format("%s cache_bytes=%.0f", settings, all.feature_bytes / 4));
    compare("a quarter cached over all", some, all, 0);
    bench_report("cached, against a quarter of the features", "MB", some.cached_bytes / 1e6,
                 all.feature_bytes / 4e6, 1);
    double peaks[2];
    for (int i = 0; i < 2; i++)
        peaks[i] =
            bench_peak_bytes(ARGV("flexpsctl", "run", "job.json", "--local", "--state-dir", "state",
                                  "--set", "params.solver=lbfgs", "--set", "iterations=1", "--set",
                                  bench_format("cache_bytes=%.0f", i * all.feature_bytes / 4)));
    bench_report("resident beyond a run with no cache, against that", "MB",
                 (peaks[1] - peaks[0]) / 1e6, all.feature_bytes / 4e6, 1);
}

static void text(void)
{
    const char *data = bench_env_path("FLEXPS_TEST_DATA");
    if (data == NULL) {
        puts("  without FLEXPS_TEST_DATA, text is skipped");
        return;
    }
    write_job(bench_format(
                  "'input': {'path': '%s/text/sms/SMSSpamCollection', 'format': 'labelled-text'}, "
                  "'test': {'holdout_every': 10}, 'params': {'l2': 0.1}",
                  data),
              "{'op': 'lowercase'}, {'op': 'tokenize'}, {'op': 'ngrams'}, {'op': 'tfidf'}");
    struct bench_samples slow = {0}, fast = {0};
    struct result none, full;
    for (int rep = 0; rep < TEXT_REPEATS; rep++) {
        bench_add(&slow, (none = run("job.json", "optimize=none")).seconds);
        bench_add(&fast, (full = run("job.json", "")).seconds);
    }
    none.seconds = bench_median(&slow);
    full.seconds = bench_median(&fast);
    compare("text: none over full", none, full, 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {{"text", text},
                 {"examples", examples},
                 {"levels", levels},
                 {"branches", branches},
                 {"budget", budget}};
    bench_start("Pipelines on two cores");
    if (fashion_folder() == NULL)
        puts("  without FASHION_MNIST, images are skipped");
    for (size_t i = 0; i < (fashion_folder() != NULL ? G_N_ELEMENTS(parts) : 1); i++)
        if (argc < 2 || strcmp(argv[1], parts[i].name) == 0)
            parts[i].run();
    return 0;
}
