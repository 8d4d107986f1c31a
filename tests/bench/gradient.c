/* linear beside LIBLINEAR, whose `train` is named by $LIBLINEAR, and mlp beside scikit-learn, which
 * the interpreter $PYTHON has. Peer and flexps take turns. */
#include "tests/bench/support/fashion.h"

#include <math.h>
#include <stdio.h>

#define A9A_OPTIMUM 10529.5626
#define CLOSE_ENOUGH 1e-5
#define FASHION_ACCURACY 0.87

enum {
    LINEAR_REPEATS = 11,
    MLP_REPEATS = 3,
};

/* A first run: nothing is cached. */
static json_t *run_afresh(const char *setting, struct bench_samples *whole)
{
    double seconds = 0;
    bench_remove("state");
    bench_remove("job-out");
    json_t *summary = bench_flexpsctl(
        ARGV("run", "job.json", "--local", "--state-dir", "state", "--set", setting), &seconds);
    bench_add(whole, seconds);
    return summary;
}

/* LIBLINEAR's log rounds the objective, so this recomputes it from the weights. */
static double objective_of_peer(void)
{
    g_auto(GStrv) weights = g_strsplit(g_strrstr(bench_read("peer.model"), "\nw\n") + 3, "\n", -1);
    g_auto(GStrv) lines = g_strsplit(bench_read("a9a"), "\n", -1);
    size_t count = g_strv_length(weights);
    double objective = 0, sign = bench_number_after(bench_read("peer.model"), "label ");
    for (size_t i = 0; i < count; i++)
        objective += pow(g_ascii_strtod(weights[i], NULL), 2) / 2;
    for (char **line = lines; *line != NULL && **line != '\0'; line++) {
        char *at = *line;
        double label = g_ascii_strtod(at, &at), margin = 0;
        for (size_t index; (index = g_ascii_strtoull(at, &at, 10)) - 1 < count;)
            margin += g_ascii_strtod(at + 1, &at) * g_ascii_strtod(weights[index - 1], NULL);
        objective += log1p(exp(-sign * label * margin));
    }
    return objective;
}

static double run_peer(const char *liblinear, const char *tolerance)
{
    return bench_run(ARGV(liblinear, "-q", "-s", "0", "-e", tolerance, "a9a", "peer.model"), NULL);
}

/* Each side gets the loosest of its tolerances that comes close enough to the optimum. */
static const char *const tolerances[] = {"1e-2", "3e-3", "1e-3", "3e-4", "1e-4", "3e-5",
                                         "1e-5", "3e-6", "1e-6", "3e-7", "1e-7", NULL};

static const char *loosest(const char *liblinear)
{
    for (const char *const *tolerance = tolerances; *tolerance != NULL; tolerance++) {
        struct bench_samples ignored = {0};
        g_autoptr(json_t) summary =
            liblinear == NULL
                ? run_afresh(bench_format("params.tolerance=%s", *tolerance), &ignored)
                : NULL;
        fps_list_clear(ignored.values);
        if (liblinear != NULL)
            run_peer(liblinear, *tolerance);
        double objective = liblinear != NULL ? objective_of_peer()
                                             : fps_json_number_at(summary, "metrics.objective");
        if (objective <= A9A_OPTIMUM * (1 + CLOSE_ENOUGH)) {
            printf("  %s has %.4f at a tolerance of %s\n",
                   liblinear != NULL ? "LIBLINEAR" : "flexps", objective, *tolerance);
            return *tolerance;
        }
    }
    bench_die("no tolerance reaches the optimum");
}

static void compare_linear(const char *liblinear, const char *data)
{
    bench_write("a9a", bench_read(bench_format("%s/tables/a9a", data)));
    bench_write("job.json", "{\"app\": \"linear\", \"input\": {\"path\": \"a9a\"}, \"params\": "
                            "{\"intercept\": false}}");
    const char *theirs = loosest(liblinear),
               *ours = bench_format("params.tolerance=%s", loosest(NULL));
    struct bench_samples peer = {0}, whole = {0};
    for (int rep = 0; rep < LINEAR_REPEATS; rep++) {
        bench_add(&peer, run_peer(liblinear, theirs));
        json_decref(run_afresh(ours, &whole));
    }
    bench_report("a9a to within 1e-5, whole process, first run", "s", bench_median(&whole),
                 bench_median(&peer), 1);
}

static unsigned passes_to_reach(void)
{
    for (unsigned passes = 1; passes <= 20; passes++) {
        struct bench_samples ignored = {0};
        g_autoptr(json_t) summary = run_afresh(bench_format("iterations=%u", passes), &ignored);
        fps_list_clear(ignored.values);
        double accuracy = fps_json_number_at(summary, "metrics.test_accuracy");
        if (accuracy >= FASHION_ACCURACY) {
            printf("  flexps has %.4f after %u passes\n", accuracy, passes);
            return passes;
        }
    }
    bench_die("flexps does not reach %g", FASHION_ACCURACY);
}

static void compare_mlp(const char *python)
{
    bench_write("job.json", bench_format("{\"app\": \"mlp\", %s}", fashion_members(false)));
    const char *setting = bench_format("iterations=%u", passes_to_reach()), *output = NULL;
    struct bench_samples peer = {0}, whole = {0}, train = {0};
    for (int rep = 0; rep < MLP_REPEATS; rep++) {
        bench_run(ARGV(python, bench_build_path(TEST_SOURCE_DIR "/tests/bench/peers/mlp_peer.py"),
                       fashion_folder(), G_STRINGIFY(FASHION_ACCURACY)),
                  &output);
        bench_add(&peer, bench_number_after(output, "seconds"));
        g_autoptr(json_t) summary = run_afresh(setting, &whole);
        bench_add(&train, fps_json_number_at(summary, "seconds.train"));
    }
    printf("  scikit-learn: %s", output);
    double peer_seconds = bench_median(&peer);
    bench_report("Fashion-MNIST to 0.87, training alone", "s", bench_median(&train), peer_seconds,
                 1);
    bench_report("the whole process, against its training alone", "s", bench_median(&whole),
                 peer_seconds, 1);
}

int main(void)
{
    bench_start("Gradient training on two cores");
    const char *liblinear = bench_env_path("LIBLINEAR"), *data = bench_env_path("FLEXPS_TEST_DATA"),
               *python = bench_env_path("PYTHON");
    if (liblinear != NULL && data != NULL)
        compare_linear(liblinear, data);
    else
        puts("  without LIBLINEAR and FLEXPS_TEST_DATA, linear is skipped");
    if (python != NULL && fashion_folder() != NULL)
        compare_mlp(python);
    else
        puts("  without PYTHON and FASHION_MNIST, mlp is skipped");
    return 0;
}
